"""PyTorch's tensors."""

import sys
from functools import cache
from typing import Any

from .._errors import bad_type, bad_value, described
from ._host import BYTES, Array, ArrayLike, Library, out_of_memory

_TRACED = (
    "is being traced or transformed, as by torch.compile, make_fx or torch.func; those can follow only "
    "nearkin.neighbor_list and nearkin.nearest, on positions that are a tensor"
)


class TorchLibrary(Library):
    def __init__(self, gpu: int | None) -> None:
        self.torch = self.functions = torch = sys.modules["torch"]
        self.device = torch.device("cpu" if gpu is None else f"cuda:{gpu}")
        self.gpu, self.description = gpu, f"a PyTorch tensor on {self.device}"
        self.is_remote = self.can_shorten = gpu is not None
        self.takes_host_arrays = gpu is None
        self.capsule = torch.utils.dlpack.to_dlpack  # type: ignore[method-assign]
        self.dtypes = {name: getattr(torch, name) for name in BYTES}

    def kind(self, array: Array) -> str:
        dtype = array.dtype
        return "f" if dtype.is_floating_point else "c" if dtype.is_complex else "b" if dtype is self.torch.bool else "i"

    def cast(self, array: Array, dtype: str, may_stride: bool = False) -> Array:
        if array.requires_grad or array.is_neg():
            array = array.detach().resolve_neg()
        if array.dtype is not self.dtypes[dtype]:
            array = array.to(self.dtypes[dtype])
        return array if may_stride else array.contiguous()

    def rounded(self, array: Array, dtype: str) -> Array:
        return array.to(self.dtypes[dtype])

    def copy(self, array: Array) -> Array:
        return array.clone()

    def detached(self, array: Array) -> Array:
        return array.detach()

    def shortened(self, array: Array, length: int) -> Array:
        # A slice would be a view, which autograd and the operators treat apart.
        return array.resize_(length) if array.ndim == 1 else array.resize_(length, array.shape[1])

    def full(self, shape: tuple[int, ...], value: float, dtype: str) -> Array:
        return self.torch.full(shape, value, dtype=self.dtypes[dtype], device=self.device)

    def from_numpy(self, array: Array) -> Array:
        return self.torch.tensor(array, device=self.device)

    def to_numpy(self, array: Array) -> Array:
        is_foreign = array.dtype.is_floating_point and array.dtype.itemsize < 4
        return (array.float() if is_foreign else array).numpy(force=True)

    def ordering(self) -> dict[str, object]:
        # Triton asks in the same way. `torch.cuda.current_stream` takes a twentieth of a small search.
        return {} if self.gpu is None else {"stream": self.torch._C._cuda_getCurrentRawStream(self.gpu)}

    def needs_gradient(self, array: Array) -> bool:
        return (array.requires_grad and self.torch.is_grad_enabled()) or has_tangent(self.torch, array)

    def expect_untraced(self) -> None:
        if is_recording(self.torch):
            raise described(ValueError(f"this call {_TRACED}"))

    def _empty(self, shape: tuple[int, ...], dtype: str) -> Array:
        try:
            # PyTorch parses a shape by keyword faster.
            return self.torch.empty(size=shape, dtype=self.dtypes[dtype], device=self.device)
        except self.torch.cuda.OutOfMemoryError as error:
            raise out_of_memory(error, shape, dtype) from None


library_on = cache(TorchLibrary)


def is_recording(torch: Any) -> bool:
    """Whether a tracer is recording operations on real tensors."""
    if torch._C._is_tracing():
        return True
    is_in_a_mode = torch._C._len_torch_dispatch_stack() or torch._C._len_torch_function_stack()
    make_fx = sys.modules.get("torch.fx.experimental.proxy_tensor") if is_in_a_mode else None
    return make_fx is not None and make_fx.get_innermost_proxy_mode() is not None


def has_memory(tensor: Array) -> bool:
    """Whether it is more than a tracer's or a transform's stand-in."""
    try:
        return bool(tensor.data_ptr() or not tensor.numel())
    except RuntimeError:
        return False


def is_traced(torch: Any, tensor: Array) -> bool:
    """Whether operations on it are recorded or transformed, or might be."""
    if torch._C._len_torch_dispatch_stack() or torch._C._are_functorch_transforms_active() or is_recording(torch):
        return True
    return type(tensor).__torch_dispatch__ is not torch.Tensor.__torch_dispatch__


def library_of(torch: Any, tensor: Array, name: str) -> Library:
    is_cuda = tensor.is_cuda and not torch.version.hip
    if not (is_cuda or tensor.is_cpu):
        raise bad_value(name, f"is on {tensor.device}; move it to the CPU or an NVIDIA GPU")
    if tensor.layout is not torch.strided:
        raise bad_type(name, f"has the layout {tensor.layout}; make it dense")
    if not has_memory(tensor):
        raise bad_value(name, _TRACED)
    return library_on(tensor.get_device() if is_cuda else None)


def has_tangent(torch: Any, value: ArrayLike) -> bool:
    """Whether a tensor, or any in some lists, is differentiated in forward mode."""
    if torch.autograd.forward_ad._current_level < 0:
        return False
    if isinstance(value, (list, tuple)):
        return any(has_tangent(torch, entry) for entry in value)
    return torch.is_tensor(value) and torch.autograd.forward_ad.unpack_dual(value).tangent is not None
