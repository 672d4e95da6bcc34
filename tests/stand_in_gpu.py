"""A stand-in GPU, which computes on the CPU and refuses to mix its tensors with the CPU's.

Its tensors say that they are on `meta`, the one other device that every build of torch has.
"""

from contextlib import contextmanager

import torch
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_flatten, tree_map

DEVICE, CPU = torch.device("meta"), torch.device("cpu")
aten = torch.ops.aten
# A GPU takes the CPU's tensors in these, as a source or as an index.
MAY_MIX = {aten.copy_, aten.index, aten.index_put_, aten.index_put, aten._index_put_impl_}


class OnDevice(torch.Tensor):
    # Libraries choose their backend by a tensor's module.
    __module__ = "torch"
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = cls._make_wrapper_subclass(
            cls,
            values.shape,
            strides=values.stride(),
            storage_offset=values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.held = values
        return tensor

    def __repr__(self):
        return f"OnDevice({self.held})"

    def tolist(self):
        return self.held.tolist()

    @classmethod
    def __torch_dispatch__(cls, function, types, args=(), kwargs=None):
        return _compute(function, args, kwargs or {})


def _compute(function, args, kwargs):
    if function is aten._has_compatible_shallow_copy_type.default:
        return False
    tensors = [each for each in tree_flatten((args, kwargs))[0] if isinstance(each, torch.Tensor)]
    ours = [each for each in tensors if isinstance(each, OnDevice)]
    stray = [each for each in tensors if each.is_cpu and each.ndim]
    if ours and stray and function.overloadpacket not in MAY_MIX:
        raise RuntimeError(f"{function} was given tensors on two devices")
    named = [each for each in tree_flatten((args, kwargs))[0] if isinstance(each, torch.device)]
    lands_on_device = DEVICE in named if named else bool(ours)
    if lands_on_device and kwargs.get("generator"):
        raise RuntimeError(f"{function} was given the CPU's generator")
    args, kwargs = tree_map(_on_cpu, (args, kwargs))
    result = function(*args, **kwargs)
    # An operation in place returns the tensor that it was given.
    given = {id(_on_cpu(each)): each for each in tensors}

    def placed(value):
        if function._schema.is_mutable and id(value) in given:
            return given[id(value)]
        return OnDevice(value) if lands_on_device and isinstance(value, torch.Tensor) else value

    return tree_map(placed, result)


def _on_cpu(value):
    if isinstance(value, torch.device):
        return CPU
    return value.held if isinstance(value, OnDevice) else value


class _Factories(TorchDispatchMode):
    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        return _compute(function, args, kwargs or {})


class _Constructors(TorchFunctionMode):
    """These would make a true `meta` tensor, which holds no values, without being dispatched."""

    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs = kwargs or {}
        if function in (torch.tensor, torch.as_tensor) and kwargs.get("device") == DEVICE:
            return function(*args, **kwargs | {"device": None}).to(DEVICE)
        if function is torch.Tensor.new_tensor and args[0].is_meta:
            return torch.tensor(args[1], dtype=args[0].dtype).to(DEVICE)
        if function is torch.Tensor.__getitem__ and args[0].is_meta and isinstance(args[1], tuple):
            index = tuple(torch.tensor(x) if isinstance(x, list) else x for x in args[1])
            return function(args[0], index)
        return function(*args, **kwargs)


@contextmanager
def stand_in_gpu():
    with _Constructors(), _Factories():
        yield DEVICE
