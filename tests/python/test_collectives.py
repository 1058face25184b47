"""Every call on the host, with the standard library's arrays."""

import ctypes
import gc
import inspect
import itertools
import struct
import weakref
from array import array
from datetime import timedelta

from ranks import Case, main, on_ranks

import roundel
from roundel import Communicator


def ints(*values):
    return array("i", values)


def zeros(count):
    return array("i", [0] * count)


class Results(Case):
    def test_all_reduce_with_every_type_and_operator(self):
        inputs = [3, 6, 2]
        results = {"sum": 11, " Product": 36, "MIN": 2, "max": 6}
        bitwise = {"and": 2, "or": 7, "xor": 7, "avg": 3}

        def body(comm):
            for code in "bBhHiIlLqQfd":
                for op, result in (results if code in "fd" else results | bitwise).items():
                    send, recv = array(code, [inputs[comm.rank]] * 5), array(code, [0] * 5)
                    self.assertIs(comm.all_reduce(send, recv, op=op), recv)
                    self.assertEqual(send.tolist(), [inputs[comm.rank]] * 5)
                    self.assertIs(comm.all_reduce(send, op=op), send)
                    self.assertEqual(send.tolist() + recv.tolist(), [result] * 10, (code, op))

        on_ranks(3, body)

    def test_truth_values_stay_0_or_1(self):
        def body(comm):
            for op, result in (("sum", b"\0\1\1"), ("product", b"\0\0\1"), ("xor", b"\0\1\0")):
                flags = (ctypes.c_bool * 3)(False, comm.rank == 0, True)
                self.assertEqual(bytes(comm.all_reduce(flags, op=op)), result)

        on_ranks(2, body)

    def test_rooted_calls(self):
        def body(comm):
            own, is_root = ints(comm.rank, 10), comm.rank == 1
            total = comm.reduce(own, zeros(2), root=1)
            self.assertEqual(total, ints(3, 30) if is_root else None)
            self.assertEqual(comm.broadcast(own[:], root=2), ints(2, 10))
            self.assertEqual(
                comm.broadcast(own if is_root else None, zeros(2), root=1), ints(1, 10)
            )
            whole = comm.gather(own, zeros(6) if is_root else None, root=1)
            self.assertEqual(whole, ints(0, 10, 1, 10, 2, 10) if is_root else None)
            self.assertEqual(comm.scatter(whole, zeros(2), root=1), own)

        on_ranks(3, body)

    def test_calls_with_a_block_for_each_rank(self):
        def body(comm):
            r = comm.rank
            self.assertEqual(comm.all_gather(ints(r, -r), zeros(6)), ints(0, 0, 1, -1, 2, -2))
            self.assertEqual(comm.reduce_scatter(ints(r, 1, 2), zeros(1)), ints((3, 3, 6)[r]))
            dealt = comm.all_to_all(ints(10 * r, 10 * r + 1, 10 * r + 2), zeros(3))
            self.assertEqual(dealt, ints(r, 10 + r, 20 + r))
            comm.barrier()

        on_ranks(3, body)

    def test_one_array_is_in_place(self):
        def body(comm):
            r = comm.rank
            whole = zeros(3)
            whole[r] = r + 1
            self.assertEqual(comm.all_gather(whole[:]), ints(1, 2, 3))
            self.assertEqual(comm.reduce_scatter(ints(1, 2, 3))[r], 3 * (r + 1))
            self.assertEqual(comm.all_to_all(ints(r, r, r)), ints(0, 1, 2))
            gathered = comm.gather(whole if r == 2 else ints(r + 1), root=2)
            self.assertEqual(gathered, ints(1, 2, 3) if r == 2 else None)
            scattered = comm.scatter(ints(7, 8, 9) if r == 1 else zeros(1), root=1)
            self.assertEqual(scattered, ints(7, 8, 9) if r == 1 else ints(7 + r))
            uneven = ints(r, r, r)
            self.assertEqual(comm.all_gather_v(uneven, uneven, [0, 1, 2]), ints(1, 2, 2))

        on_ranks(3, body)

    def test_uneven_counts(self):
        def body(comm):
            r = comm.rank
            counts = comm.all_gather_counts(r)
            self.assertEqual(counts, [0, 1, 2])
            self.assertEqual(comm.all_gather_v(ints(*[r] * r), zeros(3), counts), ints(1, 2, 2))
            send = ints(10 + r, 20 + r, 20 + r)
            dealt = comm.all_to_all_v(send, zeros(3 * r), counts, [r] * 3)
            self.assertEqual(dealt.tolist(), [10 * r + s for s in range(3) for _ in range(r)])
            placed = {"send_offsets": (0, 0, 0), "recv_offsets": (4, 2, 0)}
            spread = comm.all_to_all_v(send, zeros(5), [1] * 3, [1] * 3, **placed)
            self.assertEqual(spread, ints(12, 0, 11, 0, 10))

        on_ranks(3, body)

    def test_premultiplied_sum(self):
        def body(comm):
            with comm.premul_sum(array("f", [comm.rank + 0.5])) as weighted:
                self.assertEqual(comm.all_reduce(array("f", [2, 4]), op=weighted).tolist(), [4, 8])
            self.assertRaisesRegex(ValueError, "closed", comm.all_reduce, zeros(1), op=weighted)
            self.assertRaisesRegex(ValueError, "one real", comm.premul_sum, zeros(2))

        on_ranks(2, body)

    def test_split(self):
        def body(comm):
            part = comm.split(None if comm.rank == 3 else comm.rank % 2, -comm.rank)
            return part and (part.rank, part.size, part.all_reduce(ints(comm.rank))[0])

        self.assertEqual(on_ranks(4, body), [(1, 2, 2), (0, 1, 1), (0, 2, 2), None])

    def test_settings_reach_the_library(self):
        typed = {"algorithm": " Tree", "check_pointers": True, "timeout": timedelta(minutes=1)}
        comm, _other = Communicator.create_all(2, **typed)
        self.assertEqual(comm.algorithm("all_reduce", 8), "tree")
        self.assertRaisesRegex(ValueError, "timeuot", Communicator.from_env, timeuot=1)
        self.assertRaisesRegex(ValueError, "NUL", Communicator.from_env, log="off\0x")


class Groups(Case):
    def setUp(self):
        self.a, self.b = self.comms = Communicator.create_all(2)

    def test_one_thread_drives_every_rank(self):
        got = [zeros(50000), zeros(50000)]
        with roundel.group():
            for comm in self.comms:
                with roundel.group():
                    comm.send(ints(comm.rank + 1) * 50000, 1 - comm.rank)
                    comm.recv(got[comm.rank], 1 - comm.rank)
                gc.collect()
        self.assertEqual(got, [ints(2) * 50000, ints(1) * 50000])

    def test_an_exception_discards_the_group(self):
        for block in (roundel.group, roundel.background):
            with self.assertRaises(KeyError), block():
                self.a.all_reduce(ints(100))
                raise KeyError
        with roundel.group():
            totals = [comm.all_reduce(ints(1)) for comm in self.comms]
        self.assertEqual(totals, [ints(2), ints(2)])

    def test_a_refused_call_spoils_the_group_even_if_it_is_caught(self):
        with self.assertRaises(roundel.InvalidArgumentError), roundel.group():
            self.a.barrier()
            self.assertRaises(ValueError, self.a.all_reduce, b"read-only")

    def test_a_request_goes_on_by_itself_and_pins_its_arrays(self):
        values = bytearray([1, 2])
        with roundel.background() as request:
            self.a.all_reduce(values)
            self.assertRaises(roundel.InvalidUsageError, request.wait)
        self.assertFalse(request.done())
        self.assertRaises(TimeoutError, request.wait, 0.001)
        self.assertRaises(BufferError, values.append, 3)
        self.b.all_reduce(bytearray([10, 20]))
        request.wait()
        request.wait()
        self.assertTrue(request.done())
        values.append(3)
        self.assertEqual(list(values), [11, 22, 3])

    def test_a_dropped_request_keeps_its_array_until_it_is_done(self):
        sent = ints(5) * 100000
        alive = weakref.ref(sent)
        with roundel.background():
            self.a.send(sent, 1)
        del sent
        self.assertIsNotNone(alive())
        self.assertEqual(self.b.recv(zeros(100000), 0), ints(5) * 100000)
        self.a.synchronize()
        self.assertIsNone(alive())

    def test_closing_lets_go_of_a_dropped_requests_array(self):
        alive = weakref.ref(got := zeros(1))
        with roundel.background():
            self.a.recv(got, 1)
        del got
        self.b.send(ints(5), 0)
        self.a.close()
        self.assertIsNone(alive())

    def test_a_request_repeats_its_error(self):
        with roundel.background() as request:
            self.a.barrier()
        self.b.abort()
        for _ in range(2):
            self.assertRaisesRegex(roundel.AbortedError, "rank 1", request.wait)


class BadInput(Case):
    def test_each_is_refused_and_harms_nothing(self):
        a, b = Communicator.create_all(2)
        four, view = zeros(4), memoryview(zeros(8))
        for kind, cause, call in [
            (ValueError, "`send` is read-only", lambda: a.all_reduce(b"1234")),
            (ValueError, "`recv` is read-only", lambda: a.all_reduce(four, view[:4].toreadonly())),
            (ValueError, "not contiguous", lambda: a.all_reduce(view[::2], four)),
            (TypeError, "format is '>f'", lambda: a.all_reduce(ctypes.c_float.__ctype_be__())),
            (TypeError, "format is '<g'", lambda: a.all_reduce(ctypes.c_longdouble())),
            (TypeError, "is a list", lambda: a.all_reduce([1, 2])),
            (TypeError, "of int32, but `recv` of float32", lambda: a.all_reduce(four, array("f"))),
            (ValueError, "has 3 elements, but the call needs 4", lambda: a.reduce(four, zeros(3))),
            (ValueError, "needs 8", lambda: a.all_gather(four, zeros(4))),
            (ValueError, "cannot share evenly", lambda: a.reduce_scatter(zeros(3), zeros(1))),
            (ValueError, "needs 5", lambda: a.all_gather_v(zeros(1), four, [1, 4])),
            (ValueError, "`send` has 2", lambda: a.all_gather_v(zeros(2), four, [1, 3])),
            (ValueError, "1 entries", lambda: a.all_gather_v(four, four, [4])),
            (ValueError, r"counts\[1\] is -1", lambda: a.all_gather_v(four, four, [5, -1])),
            (ValueError, "ends at 5", lambda: a.all_to_all_v(four, zeros(4), [2, 2], [2, 3])),
            (ValueError, "overlap", lambda: a.all_reduce(view[:4], view[1:5])),
            (ValueError, "not an operator", lambda: a.all_reduce(four, op="median")),
            (ValueError, "bitwise", lambda: a.all_reduce(array("f", [1]), op="xor")),
            (TypeError, "apply to bool", lambda: a.all_reduce(ctypes.c_bool(), op="average")),
            (ValueError, "the root is 2", lambda: a.broadcast(four, root=2)),
            (OverflowError, "range", lambda: a.broadcast(four, root=2**32)),
            (TypeError, "needs `send` on rank 0", lambda: a.scatter(None, four)),
            (TypeError, "needs `peer`", lambda: a.send(four)),
            (TypeError, "unknown argument 'root'", lambda: a.all_reduce(four, root=0)),
            (TypeError, "second value", lambda: a.all_reduce(four, send=four)),
            (TypeError, "at most 2 positional", lambda: a.all_reduce(four, four, "sum")),
            (ValueError, "no stream", lambda: a.barrier(stream=0)),
            (ValueError, "needs host memory", lambda: a.all_reduce(roundel.empty(1, device="cpu"))),
            (TypeError, "from_env", Communicator),
            (ValueError, "128 bytes", lambda: Communicator.from_id(b"short", rank=0, size=1)),
            (ValueError, "range", lambda: a.split(0, 2**32)),
        ]:
            with self.subTest(cause):
                self.assertRaisesRegex(kind, cause, call)
        with roundel.group():
            totals = [comm.all_reduce(ints(1)) for comm in (a, b)]
        self.assertEqual(totals, [ints(2), ints(2)])

    def test_a_closed_communicator(self):
        with Communicator.from_env() as comm:
            self.assertEqual((comm.rank, comm.size, comm.device), (0, 1, None))
        comm.close()
        for call in (comm.barrier, comm.synchronize, comm.check):
            self.assertRaisesRegex(ValueError, "closed", call)

    def test_a_mismatch_names_both_calls(self):
        def body(comm):
            with self.assertRaisesRegex(roundel.MismatchError, "rank 0 called .* 1 int32"):
                comm.all_reduce(zeros(1 + comm.rank))

        on_ranks(2, body)

    def test_help_shows_signatures(self):
        shown = str(inspect.signature(Communicator.from_env().reduce))
        self.assertEqual(shown, "(send, recv=None, *, op='sum', root=0, stream=None)")


class ByDlpack:
    """Offers an array by DLPack alone, in the current form or in the first one."""

    def __init__(self, inner, versioned):
        self.inner, self.versioned = inner, versioned

    def __dlpack__(self, stream=None, **newer):
        if newer and not self.versioned:
            raise TypeError("unexpected keyword")
        return self.inner.__dlpack__(stream=stream, **newer)


class Arrays(Case):
    def test_a_new_array_is_zeros_of_its_shape(self):
        made = roundel.empty((2, 3), " Int16")
        self.assertEqual((made.shape, made.dtype, made.size, made.nbytes), ((2, 3), "int16", 6, 12))
        self.assertEqual(made.tolist(), [[0] * 3] * 2)
        self.assertEqual(roundel.empty((), float).tolist(), 0.0)
        self.assertEqual(roundel.empty(0).tolist(), [])

    def test_impossible_arrays(self):
        self.assertRaisesRegex(ValueError, "shape", roundel.empty, (-1, -1))
        self.assertRaisesRegex(ValueError, "dimensions", roundel.empty, [1] * 33)
        self.assertRaisesRegex(ValueError, "range", roundel.empty, 2**70)
        self.assertRaisesRegex(TypeError, "no type", roundel.empty, 1, "float128")
        self.assertRaisesRegex(ValueError, "8 bytes", roundel.empty(1, "int32").copy_from, zeros(2))

    def test_its_memory_lasts_as_long_as_any_view(self):
        for share in (memoryview, lambda made: made.__dlpack__(max_version=(1, 0))):
            made = roundel.empty(4)
            alive, shared = weakref.ref(made), share(made)
            del made
            self.assertIsNotNone(alive())
            del shared
            self.assertIsNone(alive())

    def test_dlpack_reaches_the_same_memory(self):
        def body(comm):
            for versioned, count in itertools.product((True, False), (1, 100000)):
                made = roundel.array(ints(comm.rank + 1) * count)
                comm.all_reduce(ByDlpack(made, versioned))
                self.assertEqual(made.tolist(), [3] * count)

        on_ranks(2, body)

    def test_complex_counts_are_in_whole_numbers(self):
        def body(comm):
            own, whole = roundel.empty(comm.rank + 1, "complex64"), roundel.empty(3, "complex64")
            struct.pack_into("2f", own, 0, comm.rank + 1, -1)
            comm.all_reduce(comm.all_gather_v(own, whole, [1, 2]))
            self.assertEqual(struct.unpack("6f", whole), (2, -2, 4, -2, 0, 0))
            self.assertRaisesRegex(TypeError, "complex64", comm.all_reduce, whole, op="max")

        on_ranks(2, body)


if __name__ == "__main__":
    main()
