"""quimb's tensors and networks as containers of their arrays. The names of indices and the tags are static."""

from __future__ import annotations

import sys
from typing import Any

from tfc.frontend.core.dispatch import Operators
from tfc.frontend.core.pytrees import register_family
from tfc.frontend.core.registry import Registration

# A network keeps these up to date as it gets its tensors.
_DERIVED = frozenset({"tensor_map", "tag_map", "ind_map", "_inner_inds", "_outer_inds", "_tid_counter"})


def _core() -> Any:
    return sys.modules["quimb.tensor.tensor_core"]


def _take_apart_tensor(tensor: Any) -> tuple[dict[str, Any], tuple[Any, ...]]:
    """`left_inds` tells quimb that the array is an isometry, which a gradient or an update of it is not."""
    left = tensor.left_inds if isinstance(tensor, _core().IsoTensor) else None
    return {"data": tensor._data}, (tensor.inds, tuple(tensor.tags), left)


def _rebuild_tensor(cls: Any, static: tuple[Any, ...], leaves: tuple[Any, ...]) -> Any:
    tensor, (names, tags, left) = cls.__new__(cls), static
    tensor.__setstate__((leaves[0], names, _core().oset(tags), left))
    return tensor


def _take_over_tensor(tensor: Any, new: Any) -> None:
    """Through `modify`, which tells the networks that hold it."""
    _core().Tensor.modify(tensor, data=new._data, inds=new.inds, tags=new.tags, left_inds=new.left_inds)


def _take_apart_network(network: Any) -> tuple[dict[Any, Any], tuple[Any, ...]]:
    """An exponent that is a Python number is static, since quimb's Python looks at it."""
    others = {name: value for name, value in sorted(vars(network).items()) if name not in _DERIVED}
    traced = {"exponent": others.pop("exponent")} if isinstance(network.exponent, Operators) else {}
    return network.tensor_map | traced, (tuple(network.tensor_map), others)


def _fill(network: Any, tensors: dict[int, Any], others: dict[str, Any]) -> Any:
    _core().TensorNetwork.__init__(network)
    vars(network).update(others)
    for number, tensor in tensors.items():
        network.add_tensor(tensor, tid=number, virtual=True)
    return network


def _rebuild_network(cls: Any, static: tuple[Any, ...], parts: tuple[Any, ...]) -> Any:
    numbers, others = static
    return _fill(cls.__new__(cls), dict(zip(numbers, parts)), others | dict(zip(["exponent"], parts[len(numbers) :])))


def _take_over_network(network: Any, new: Any) -> None:
    for tensor in network.tensor_map.values():
        tensor.remove_owner(network)
    _fill(network, new.tensor_map, {name: value for name, value in vars(new).items() if name not in _DERIVED})


def register(core: Any) -> None:
    tensors = Registration(
        _take_apart_tensor, _rebuild_tensor, is_own_key=True, take_over=_take_over_tensor, has_arbitrary_names=True
    )
    register_family(core.Tensor, tensors)
    register_family(
        core.TensorNetwork, Registration(_take_apart_network, _rebuild_network, take_over=_take_over_network)
    )
