"""Where an array lives: its library and its device. PyTorch and CuPy are used only once the caller has loaded them."""

import math
import sys
from contextlib import nullcontext
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._errors import bad_type, bad_value, described

Array: TypeAlias = Any
"""A NumPy array, a PyTorch tensor or a CuPy array."""

ArrayLike: TypeAlias = Any
"""An `Array`, or anything that NumPy makes one of."""

Layout: TypeAlias = tuple[tuple[int, ...], str]
"""A shape, and the name of a type."""

_BYTES = {"float32": 4, "float64": 8, "int32": 4, "int64": 8, "bool": 1}
_TRACED = (
    "is being traced or transformed, as by torch.jit.trace, make_fx or torch.func, which cannot follow a search; find "
    "i, j and S outside, and pass those in"
)
_EXPORTS_READ_ONLY = np.lib.NumpyVersion(np.__version__) >= "2.1.0"


class Library:
    """An array library, on one device: NumPy, unless a subclass says otherwise. There is a single object for each."""

    description = "a NumPy array on the CPU"
    gpu: int | None = None

    def kind(self, array: Array) -> Any:
        """NumPy's letter for the kind of the array's numbers."""
        return array.dtype.kind

    def plain_type(self, array: Array) -> str | None:
        """The name of the array's type, if `cast` takes it."""
        return next((name for name in _BYTES if array.dtype == name), None)

    def cast(self, array: Array, dtype: str, *, may_stride: bool = False) -> Array:
        """The values in a type and a layout that the compiled half can read. It copies only if it must."""
        flags = array.flags
        is_usable = flags.c_contiguous or (
            may_stride and all(s >= 0 and s % array.itemsize == 0 for s in array.strides)
        )
        if is_usable and array.dtype == dtype and flags.aligned and (flags.writeable or _EXPORTS_READ_ONLY):
            return array
        with np.errstate(over="ignore"):  # the compiled half names a value that has become infinite
            return array.astype(dtype, order="C")

    def rounded(self, array: Array, dtype: str) -> Array:
        """As `cast`, but it keeps a gradient."""
        return self.cast(array, dtype)

    def copy(self, array: Array) -> Array:
        with self.current():
            return array.copy()

    def capsule(self, array: Array) -> object:
        """A DLPack capsule, made without a wait."""
        return array.__dlpack__() if array.flags.writeable else array.__dlpack__(max_version=(1, 0))

    def from_numpy(self, array: Array) -> Array:
        return array

    def to_numpy(self, array: Array) -> Array:
        return array

    def stream(self) -> int | None:
        """The calling thread's current stream, on a GPU."""
        return None

    def needs_gradient(self, array: Array) -> bool:
        return False

    def current(self) -> Any:
        """A context in which the methods of our arrays may be called."""
        return nullcontext()

    def arguments(self, arrays: dict[str, Array], others: dict[str, object] | None = None) -> dict[str, object]:
        """Those of a call of the compiled half, on the current stream. An array that is None is left out."""
        arguments = {"stream": self.stream(), **(others or {})}
        for name, array in arrays.items():
            if array is not None:
                arguments[name] = self.capsule(array)
        return arguments

    def results(self, layouts: dict[str, Layout]) -> dict[str, Array]:
        """New arrays for the compiled half to fill."""
        if self.gpu is None:
            size = sum([math.prod(shape) * _BYTES[dtype] for shape, dtype in layouts.values()])
            if not _core.fits_on_host(size):
                message = f"out of memory: the results take {size} bytes, which do not fit on the CPU"
                raise described(MemoryError(message), bytes_needed=size)
        return {name: self._empty(shape, dtype) for name, (shape, dtype) in layouts.items()}

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        return np.empty(shape, dtype)


class TorchLibrary(Library):
    def __init__(self, gpu: int | None) -> None:
        self.torch = torch = sys.modules["torch"]
        self.device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        self.gpu, self.description = gpu, f"a PyTorch tensor on {self.device}"
        self.to_dlpack = torch.utils.dlpack.to_dlpack
        self.dtypes = {name: getattr(torch, name) for name in _BYTES}
        self.names = {dtype: name for name, dtype in self.dtypes.items()}

    def kind(self, array: Array) -> str:
        dtype = array.dtype
        return "f" if dtype.is_floating_point else "c" if dtype.is_complex else "b" if dtype == self.torch.bool else "i"

    def cast(self, array: Array, dtype: str, *, may_stride: bool = False) -> Array:
        if array.requires_grad or array.is_neg():
            array = array.detach().resolve_neg()
        if array.dtype != self.dtypes[dtype]:
            array = array.to(self.dtypes[dtype])
        return array if may_stride else array.contiguous()

    def rounded(self, array: Array, dtype: str) -> Array:
        return array.to(self.dtypes[dtype])

    def copy(self, array: Array) -> Array:
        return array.clone()

    def capsule(self, array: Array) -> object:
        return self.to_dlpack(array)

    def from_numpy(self, array: Array) -> Array:
        return self.torch.tensor(array, device=self.device)

    def to_numpy(self, array: Array) -> Array:
        is_foreign = array.dtype.is_floating_point and array.dtype.itemsize < 4
        return (array.float() if is_foreign else array).numpy(force=True)

    def results(self, layouts: dict[str, Layout]) -> dict[str, Array]:
        if _is_recording(self.torch):
            raise described(ValueError(f"this call {_TRACED}"))
        return super().results(layouts)

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        try:
            return self.torch.empty(*shape, dtype=self.dtypes[dtype], device=self.device)
        except self.torch.cuda.OutOfMemoryError as error:
            raise described(MemoryError(str(error)), bytes_needed=math.prod(shape) * _BYTES[dtype]) from None

    def plain_type(self, array: Array) -> str | None:
        return self.names.get(array.dtype)

    def stream(self) -> int | None:
        # Triton asks in the same way. `torch.cuda.current_stream` takes a twentieth of a small search.
        return None if self.gpu is None else self.torch._C._cuda_getCurrentRawStream(self.gpu)

    def needs_gradient(self, array: Array) -> bool:
        return (array.requires_grad and self.torch.is_grad_enabled()) or _has_tangent(self.torch, array)


class CuPyLibrary(Library):
    """CuPy works on the thread's current GPU, so each method that makes an array chooses ours."""

    gpu: int

    def __init__(self, gpu: int) -> None:
        self.cupy = sys.modules["cupy"]
        self.gpu, self.description = gpu, f"a CuPy array on cuda:{gpu}"

    def current(self) -> Any:
        return self.cupy.cuda.Device(self.gpu)

    def cast(self, array: Array, dtype: str, *, may_stride: bool = False) -> Array:
        if array.dtype == dtype and (array.flags.c_contiguous or (may_stride and min(array.strides) >= 0)):
            return array
        with self.current():
            return array.astype(dtype, order="C")

    def capsule(self, array: Array) -> object:
        with self.current():
            return array.__dlpack__(stream=-1)

    def from_numpy(self, array: Array) -> Array:
        with self.current():
            return self.cupy.asarray(array)

    def to_numpy(self, array: Array) -> Array:
        with self.current():
            return array.get()

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        try:
            with self.current():
                return self.cupy.empty(shape, dtype)
        except MemoryError as error:
            described(error, bytes_needed=math.prod(shape) * _BYTES[dtype])
            raise

    def stream(self) -> int | None:
        return int(self.cupy.cuda.get_current_stream(self.gpu).ptr)


HOST = Library()
_torch_library, _cupy_library = cache(TorchLibrary), cache(CuPyLibrary)


def _is_recording(torch: Any) -> bool:
    """Whether a tracer is recording operations on real tensors. It would see our results made, but not filled."""
    if torch.jit.is_tracing():
        return True
    is_in_a_mode = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
    make_fx = sys.modules.get("torch.fx.experimental.proxy_tensor") if is_in_a_mode else None
    return make_fx is not None and make_fx.get_innermost_proxy_mode() is not None


def _library_of_tensor(torch: Any, tensor: Array, name: str) -> Library:
    is_cuda = tensor.is_cuda and not torch.version.hip
    if not (is_cuda or tensor.is_cpu):
        raise bad_value(name, f"is on {tensor.device}; move it to the CPU or an NVIDIA GPU")
    if tensor.layout != torch.strided:
        raise bad_type(name, f"has the layout {tensor.layout}; make it dense")
    try:
        is_real = (tensor.data_ptr() or not tensor.numel()) and not _is_recording(torch)
    except RuntimeError:
        is_real = False
    if not is_real:
        raise bad_value(name, _TRACED)
    return _torch_library(tensor.get_device() if is_cuda else None)


def _has_tangent(torch: Any, value: ArrayLike) -> bool:
    """Whether a tensor, or any in some lists, is differentiated in forward mode."""
    if torch.autograd.forward_ad._current_level < 0:
        return False
    if isinstance(value, (list, tuple)):
        return any(_has_tangent(torch, entry) for entry in value)
    return torch.is_tensor(value) and torch.autograd.forward_ad.unpack_dual(value).tangent is not None


def locate(value: ArrayLike, name: str) -> tuple[Library, Array]:
    """The library of an argument, and the argument as an array of that library."""
    if type(value) is np.ndarray:
        return HOST, value
    torch, cupy = sys.modules.get("torch"), sys.modules.get("cupy")
    if torch and isinstance(value, torch.Tensor):
        return _library_of_tensor(torch, value, name), value
    if cupy and isinstance(value, cupy.ndarray):
        return _cupy_library(value.device.id), value
    if isinstance(value, np.ndarray) and np.ma.is_masked(value):
        raise bad_value(name, "has masked entries; fill or remove them")
    # PyTorch itself keeps NumPy from reading a tensor that requires a gradient, but not one in forward mode.
    if torch and _has_tangent(torch, value):
        raise bad_value(name, "is a list of tensors, which would lose their gradients; make it one by torch.stack")
    try:
        return HOST, np.asarray(value)
    except (ValueError, TypeError, RuntimeError) as error:
        raise bad_value(name, f"is not an array of numbers: {error}") from None
