"""The arrays of NumPy, PyTorch, JAX and CuPy. Each class skips without its library."""

from ranks import Case, main, need, need_gpu, on_ranks

import roundel
from roundel import Communicator
from roundel._foreign import is_on_gpu

INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
USUAL = [*INTEGERS, "float16", "float32", "float64", "complex64", "complex128"]
NARROW = ["bfloat16", "float8_e4m3fn", "float8_e5m2"]


class WithLibrary(Case):
    def refuses(self, kind, cause, *arrays, device=None):
        self.assertRaisesRegex(kind, cause, Communicator.from_env(device).all_reduce, *arrays)


class NumPy(WithLibrary):
    def setUp(self):
        self.np = need("numpy")

    def sums(self, dtypes):
        def body(comm):
            for dtype in dtypes:
                with roundel.group():
                    values = comm.all_reduce(self.np.full((2, 3), comm.rank + 1).astype(dtype))
                self.assertEqual(values.tolist(), [[3] * 3] * 2, dtype)

        on_ranks(2, body)

    def test_every_dtype(self):
        self.sums([*USUAL, "longlong"])

    def test_narrow_floats(self):
        self.sums([getattr(need("ml_dtypes"), name) for name in NARROW])

    def test_sums_follow_the_one_order(self):
        inputs = self.np.random.default_rng(1).standard_normal((5, 9999)).astype("float32")
        expected = ((inputs[0] + inputs[1]) + (inputs[2] + inputs[3])) + inputs[4]
        for total in on_ranks(5, lambda comm: comm.all_reduce(inputs[comm.rank].copy())):
            self.assertEqual(total.tobytes(), expected.tobytes())

    def test_it_shares_our_arrays(self):
        made = roundel.empty((2, 3), self.np.int16)
        for shared in (self.np.asarray(made), self.np.from_dlpack(made)):
            self.assertEqual((shared.shape, shared.dtype), ((2, 3), "int16"))
            self.assertEqual(shared.ctypes.data, made.address)
            shared[...] += 1
        self.assertEqual(made.tolist(), [[2] * 3] * 2)
        self.assertRaises(TypeError, self.np.asarray, roundel.empty(1, device="cpu"))

    def test_its_integers_serve_as_ranks_and_counts(self):
        np, comm = self.np, Communicator.from_env()
        self.assertEqual(comm.broadcast(np.ones(1), root=np.int64(0)), 1)
        self.assertEqual(comm.all_gather_v(np.ones(1), np.zeros(1), np.array([1])), 1)
        self.assertEqual(comm.all_gather_counts(np.int32(4)), [4])

    def test_refusals(self):
        np = self.np
        square = np.zeros((4, 4))
        for scattered in (square[:, 0], square.T, square[::-1], np.broadcast_to(square[0, 0], 16)):
            self.refuses(ValueError, "`send` is not contiguous", scattered, square.copy())
        for dtype in (">f4", "longdouble", "O", "U3", "S1", "datetime64[s]", "f4,f4"):
            self.refuses(TypeError, "no type for the dtype", np.zeros(2, dtype))
        self.refuses(ValueError, "read-only", np.float32(1))
        square.flags.writeable = False
        self.refuses(ValueError, "`recv` is read-only", square.copy(), square)


class PyTorch(WithLibrary):
    device = None

    def setUp(self):
        self.torch = need("torch")

    def test_every_dtype(self):
        def body(comm):
            for name in USUAL + NARROW:
                values = self.torch.full((5,), comm.rank + 1.0).to(getattr(self.torch, name))
                values = comm.all_reduce(values.to(self.device)[1:])
                self.assertEqual(values.cpu().tolist(), [3] * 4, name)

        on_ranks(2, body, self.device)

    def test_a_parameter(self):
        def body(comm):
            weight = self.torch.nn.Parameter(self.torch.full((2,), 1.0, device=self.device))
            return comm.all_reduce(weight).tolist()

        self.assertEqual(on_ranks(2, body, self.device), [[2, 2]] * 2)

    def test_it_shares_our_arrays(self):
        made = roundel.empty((2, 3), self.torch.bfloat16, self.device)
        shared = self.torch.from_dlpack(made)
        self.assertEqual((shared.shape, shared.dtype), ((2, 3), self.torch.bfloat16))
        self.assertEqual(shared.data_ptr(), made.address)

    def test_refusals(self):
        torch = self.torch
        square = torch.zeros(4, 4, device=self.device)
        number = torch.tensor(1 + 2j, device=self.device)
        for kind, cause, tensor in [
            (ValueError, "not contiguous", square.t()),
            (ValueError, "not contiguous", square[0, 0].expand(4)),
            (ValueError, "conjugate", number.conj()),
            (ValueError, "negative", number.conj().imag),
            (TypeError, "dense", square.to_sparse()),
            (TypeError, "dense", torch.zeros(1, device="meta")),
            (TypeError, "no type", square.to(torch.float8_e4m3fnuz)),
        ]:
            self.refuses(kind, cause, tensor, device=self.device)
        self.assertFalse(is_on_gpu(torch.zeros(1, device="meta")))


class PyTorchOnCuda(PyTorch):
    device = "cuda"

    def setUp(self):
        need_gpu()
        super().setUp()

    def test_streams(self):
        torch, comm = self.torch, Communicator.from_env("cuda")
        for other in (None, torch.cuda.Stream(), roundel.Stream("cuda"), 0):
            with torch.cuda.stream(torch.cuda.Stream()):
                values, copy = (torch.zeros(1 << 20, device="cuda") for _ in range(2))
                torch.cuda._sleep(100_000_000)
                comm.all_reduce(values.add_(1), copy, stream=other)
                if other is not None:
                    comm.synchronize()
                self.assertEqual(copy.sum().item(), 1 << 20)

    def test_the_host_refuses_its_tensors(self):
        self.refuses(ValueError, "needs host memory", self.torch.zeros(1, device="cuda"))


class Jax(WithLibrary):
    def setUp(self):
        self.jax = need("jax")
        self.jax.config.update("jax_platforms", "cpu")

    def test_it_gives_inputs_and_takes_results(self):
        jnp = self.jax.numpy

        def body(comm):
            for dtype in (jnp.int32, jnp.float32, jnp.bfloat16):
                made = comm.all_reduce(jnp.arange(4, dtype=dtype) * 2, roundel.empty(4, dtype))
                total = jnp.from_dlpack(made)
                self.assertEqual((total.tolist(), total.dtype), ([0, 4, 8, 12], dtype))
                self.assertEqual(total.unsafe_buffer_pointer(), made.address)

        on_ranks(2, body)

    def test_its_arrays_are_never_written_to(self):
        for dtype in ("float32", "bfloat16"):
            self.refuses(ValueError, "read-only", self.jax.numpy.ones(4, dtype))


class CuPy(WithLibrary):
    def setUp(self):
        need_gpu()
        self.cupy = need("cupy")

    def test_every_dtype(self):
        def body(comm):
            for dtype in USUAL:
                values = self.cupy.asarray(need("numpy").full(5, comm.rank + 1, dtype))
                self.assertEqual(comm.all_reduce(values[1:]).tolist(), [3] * 4, dtype)

        on_ranks(2, body, "cuda")

    def test_streams(self):
        cupy, comm = self.cupy, Communicator.from_env("cuda")
        for other in (None, cupy.cuda.Stream(non_blocking=True)):
            with cupy.cuda.Stream(non_blocking=True):
                values = cupy.zeros(1 << 26, "int32")
                for _ in range(100):
                    values += 1
                made = comm.all_reduce(
                    values, roundel.empty(1 << 26, "int32", "cuda"), stream=other
                )
                shared = cupy.from_dlpack(made)
                self.assertEqual((shared.data.ptr, int(shared.min())), (made.address, 100))

    def test_refusals(self):
        square = self.cupy.zeros((4, 4))
        self.refuses(ValueError, "not contiguous", square.T, device="cuda")
        self.refuses(ValueError, "another kind of device", square, device="cpu")


if __name__ == "__main__":
    main()
