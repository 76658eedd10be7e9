"""Reducers for numpy, pandas and torch. Unlike in a plain pickle, views stay views."""

import copyreg
import pickle
import sys
from typing import Any

_SMALL_BYTES = 2**20
_LARGEST_RATIO = 64


def reduce_array(array: Any) -> Any:
    ndarray, base = sys.modules["numpy"].ndarray, array.base
    if type(array) is not ndarray or type(base) is not ndarray or base.dtype.hasobject:
        return NotImplemented
    if not (base.flags.forc and _is_worth_saving(base.nbytes, array.nbytes)):
        return NotImplemented
    offset = array.ctypes.data - base.ctypes.data
    return ndarray, (array.shape, array.dtype, base, offset, array.strides)


def reduce_frame(frame: Any) -> Any:
    """Frames share memory until one is written to. Loaded ones would not know that they do."""
    return frame.copy().__reduce_ex__(pickle.HIGHEST_PROTOCOL)


def reduce_tensor(tensor: Any) -> Any:
    if tensor.layout != sys.modules["torch"].strided or tensor.is_quantized or tensor.is_conj():
        return NotImplemented
    # A computed tensor, such as a stored loss, loses its graph: a backward pass through it fails.
    requires_grad = tensor.requires_grad and tensor.is_leaf
    state = vars(tensor), tensor.grad if tensor.is_leaf else None
    data = tensor.detach()
    if not _is_worth_saving(data.untyped_storage().nbytes(), data.nbytes):
        data = data.clone()
    view = data.storage_offset(), tuple(data.shape), data.stride()
    arguments = type(tensor), data.untyped_storage(), data.dtype, view, requires_grad
    return _tensor, arguments, state, None, None, _set_tensor_state


def reduce_storage(storage: Any) -> Any:
    torch = sys.modules["torch"]
    return _storage, (torch.empty(0, dtype=torch.uint8).set_(storage.cpu()).numpy(), storage.device)


def reduce_optimizer(optimizer: Any) -> Any:
    """torch would leave out the attributes of a subclass, and a scheduler's wrapper of `step`."""
    return copyreg.__newobj__, (type(optimizer),), vars(optimizer)  # type: ignore[attr-defined]


def _is_worth_saving(buffer_bytes: int, view_bytes: int) -> bool:
    """A view of a far larger buffer, such as a data set, is saved as a copy."""
    return buffer_bytes <= max(_SMALL_BYTES, _LARGEST_RATIO * view_bytes)


def _tensor(cls: type, storage: Any, dtype: Any, view: tuple[Any, ...], requires_grad: bool) -> Any:
    torch = sys.modules["torch"]
    data = torch.empty(0, dtype=dtype, device=storage.device).set_(storage, *view)
    return torch.Tensor._make_subclass(cls, data, requires_grad)


def _set_tensor_state(tensor: Any, state: tuple[dict[str, Any], Any]) -> None:
    attributes, tensor.grad = state
    vars(tensor).update(attributes)


def _storage(content: Any, device: Any) -> Any:
    return sys.modules["torch"].tensor(content, device=device).untyped_storage()
