"""Other libraries' arrays, where the extension's quick ways do not reach them.

None of those libraries is imported here: if one of its arrays exists, it is loaded already.
"""

import sys
from typing import Any

from roundel import _core

# DLPack's numbers for kinds of device.
DL_CPU, DL_CUDA, DL_ROCM, DL_CUDA_MANAGED = 1, 2, 10, 13
DL_GPUS = {"cuda": DL_CUDA, "hip": DL_ROCM}

_ALIASES = {
    "float": "float64",
    "double": "float64",
    "half": "float16",
    "int": "int64",
    "bool_": "bool",
    "complex": "complex128",
}


def dtype_name(dtype: object) -> str:
    """Takes a name, or a dtype or scalar type of NumPy, PyTorch, CuPy or JAX."""
    typed = str(getattr(dtype, "__name__", dtype)).strip().lower().removeprefix("torch.")
    if (name := _ALIASES.get(typed, typed)) not in _core.ELEMENTS:
        known = ", ".join(_core.ELEMENTS)
        raise TypeError(f"Roundel has no type for the dtype {typed}. It has {known}")
    return name


def dlpack_stream(array: Any, stream: int) -> int:
    """DLPack calls the default stream 1 on CUDA, and 0 on ROCm."""
    return stream or int(array.__dlpack_device__()[0] != DL_ROCM)


def torch_gpu_kind() -> str:
    """PyTorch for ROCm says "cuda" for AMD's GPUs."""
    return "hip" if sys.modules["torch"].version.hip else "cuda"


def _is_a(array: object, module: str, name: str) -> bool:
    return isinstance(array, getattr(sys.modules.get(module), name, ()))


def _check_access(name: str, contiguous: bool, refuses_writing: bool) -> None:
    if not contiguous:
        raise ValueError(f"`{name}` is not contiguous in C order, and Roundel makes no copy")
    if refuses_writing:
        raise ValueError(f"`{name}` is read-only, but this call writes to it")


def _torch_block(tensor: Any, name: str) -> _core.Block:
    torch = sys.modules["torch"]
    _core.learn_tensor_type(torch.Tensor)
    if tensor.layout is not torch.strided or not (tensor.is_cpu or tensor.is_cuda):
        raise TypeError(f"`{name}` must be a dense tensor on a CPU or a GPU")
    if tensor.is_conj() or tensor.is_neg():
        raise ValueError(f"`{name}` is a lazy conjugate or negative: resolve it first")
    _check_access(name, tensor.is_contiguous(), False)
    address, count = tensor.data_ptr(), tensor.numel()
    if count and not address:
        raise ValueError(f"`{name}` has no memory of its own")
    return _core.Block(tensor, address, dtype_name(tensor.dtype), (count,), _place(tensor), False)


def _numpy_block(array: Any, name: str, writable: bool) -> _core.Block:
    """NumPy offers bfloat16 and fp8 neither as a buffer nor by DLPack."""
    dtype = dtype_name(array.dtype)
    _check_access(name, array.flags.c_contiguous, writable and not array.flags.writeable)
    return _core.Block(array, array.ctypes.data, dtype, (array.size,), (DL_CPU, 0), False)


def _capsule(array: Any, name: str, writable: bool, stream: int | None) -> object:
    # JAX's arrays never change, but its capsules are of a version that cannot say so.
    _check_access(name, True, writable and _is_a(array, "jax", "Array"))
    try:
        return array.__dlpack__(stream=stream, max_version=(1, 1), copy=False)
    except TypeError:
        return array.__dlpack__(stream=stream)


def adapt(array: Any, name: str, writable: bool) -> object:
    """Returns a block or a DLPack capsule on the array's own memory."""
    if _is_a(array, "torch", "Tensor"):
        return _torch_block(array, name)
    if _is_a(array, "numpy", "ndarray"):
        return _numpy_block(array, name, writable)
    if hasattr(array, "__dlpack__"):
        return _capsule(array, name, writable, None)
    try:
        letters = memoryview(array).format
    except TypeError:
        kind = type(array).__name__
        raise TypeError(f"`{name}` is a {kind}, not an array with a buffer or DLPack") from None
    raise TypeError(f"Roundel has no type for `{name}`, whose format is {letters!r}")


def _place(array: Any) -> tuple[int, int]:
    if _is_a(array, "torch", "Tensor"):
        # PyTorch's own answer is slow, and raises for some devices, which get our refusal later.
        return (DL_GPUS[torch_gpu_kind()], array.get_device()) if array.is_cuda else (DL_CPU, 0)
    find = getattr(array, "__dlpack_device__", None)
    return find() if find else (DL_CPU, 0)


def is_on_gpu(array: Any) -> bool:
    return _place(array)[0] in (DL_CUDA, DL_ROCM, DL_CUDA_MANAGED)


def check_gpu(array: Any, name: str, kind: str, ordinal: int) -> None:
    """Another GPU's array would bring a stream of that GPU with it."""
    dl_kind, found = _place(array)
    if dl_kind == DL_GPUS[kind] and found != ordinal:
        raise ValueError(f"`{name}` is on {kind}:{found}, but the communicator on {kind}:{ordinal}")


def torch_stream(ordinal: int) -> int:
    """As Triton asks for it. torch.cuda.current_stream() takes longer than a small call."""
    return int(sys.modules["torch"]._C._cuda_getCurrentRawStream(ordinal))


def current_stream(array: Any) -> int | None:
    """The stream on which the array's library now works, if it has such a thing."""
    if _is_a(array, "torch", "Tensor") and array.is_cuda:
        return torch_stream(array.get_device())
    if _is_a(array, "cupy", "ndarray"):
        return int(sys.modules["cupy"].cuda.get_current_stream(array.device.id).ptr)
    return None


def for_stream(array: Any, name: str, writable: bool, stream: int) -> object:
    """Has `stream` wait for the work that makes the array, and returns what stands for it."""
    if not _is_a(array, "torch", "Tensor"):
        on_gpu = is_on_gpu(array)
        return _capsule(array, name, writable, dlpack_stream(array, stream)) if on_gpu else array
    if current_stream(array) not in (None, stream):
        cuda, device = sys.modules["torch"].cuda, array.device
        ours = cuda.ExternalStream(stream, device) if stream else cuda.default_stream(device)
        ours.wait_stream(cuda.current_stream(device))
    return array
