"""Stand-ins for the caller's arguments, which a function may change, and which can be put back."""

import copy
import functools
import pickle
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from . import _devices
from ._errors import UsageError
from ._snapshot import Numbers, have_same_bits, snapshot
from ._tolerance import EXACT

#: A stand-in starts where its original does within a page, as that decides alignment and cache conflicts.
_PAGE = 4096
_IMMUTABLE = (bool, int, float, complex, str, bytes, type(None))


class Arguments:
    def __init__(self, args: Sequence[Any] | Callable[[], Sequence[Any]], kwargs: Mapping[str, Any]) -> None:
        """`args` may be a function that makes new ones."""
        self._make = args if callable(args) else None
        given = args() if callable(args) else args
        if not isinstance(given, tuple | list):
            raise UsageError(f"args is a tuple, such as (x,), and not {type(given).__name__}")
        self._positional = {f"args[{place}]": value for place, value in enumerate(given)}
        self._keywords = list(kwargs)
        self._originals = {**self._positional, **kwargs}
        self._mirrors = {} if self._make else _mirrors(self._originals.values())
        self.values = dict(self._originals)
        #: The names of those that a call has been seen to change.
        self.written: set[str] = set()
        self.restore(self.values)
        #: The caller's plain arrays are never written to, so they serve as their own snapshots.
        self._plain = {name: value for name, value in self._originals.items() if _is_plain(value) and not self._make}
        self.initial = {
            name: Numbers.of(self._plain[name], copy=False) if name in self._plain else snapshot(value)
            for name, value in self.values.items()
        }

    def bind(self, function: Callable[..., Any], schedule: Mapping[str, Any]) -> Callable[[], Any]:
        keywords = {name: self.values[name] for name in self._keywords}
        return functools.partial(function, *(self.values[name] for name in self._positional), **keywords, **schedule)

    def restore(self, names: Iterable[str]) -> None:
        if self._make:
            self.values.update(zip(self._positional, self._make(), strict=True))
            return
        twins: dict[int, Any] = dict(self._mirrors)
        for name in list(names):
            original = self._originals[name]
            if id(original) in self._mirrors:
                np.copyto(self._mirrors[id(original)], original)
            self.values[name] = _twin(original, twins)

    def watch(self, call: Callable[[], Any]) -> tuple[Any, dict[str, Any]]:
        """What `call` returns, and snapshots of the arguments that it changed."""
        before = {name: _state(value) for name, value in self.values.items()}
        returned = call()
        changed = {}
        for name, value in self.values.items():
            if name in self._plain:
                if value is not self._plain[name] and not have_same_bits(value, self._plain[name]):
                    changed[name] = snapshot(value)
            elif EXACT.difference(after := snapshot(value), self.initial[name], name):
                changed[name] = after
            if name in changed or _state(value) != before[name]:
                self.written.add(name)
        return returned, changed


def _state(value: Any) -> bytes | None:
    """What a snapshot leaves out, such as how far an iterator has come."""
    if hasattr(type(value), "__array__") or _devices.is_opencl(value):
        return None
    try:
        return pickle.dumps(value)
    except Exception:  # noqa: BLE001 - a class may refuse with any exception
        return None


def _is_plain(value: Any) -> bool:
    return type(value) in (np.ndarray, np.memmap) and not value.dtype.hasobject


def _bounds(array: np.ndarray) -> tuple[int, int]:
    reaches = [(extent - 1) * stride for extent, stride in zip(array.shape, array.strides, strict=True)]
    start = array.ctypes.data
    return start + sum(min(reach, 0) for reach in reaches), start + sum(max(reach, 0) for reach in reaches) + array.itemsize


def _mirrors(values: Iterable[Any]) -> dict[int, np.ndarray]:
    """New memory for the arrays, by their ids, with the same strides, alignment and overlaps."""
    arrays = [value for value in values if _is_plain(value) and value.size and value.flags.writeable]
    groups: list[list[np.ndarray]] = []
    end = 0
    for array in sorted(arrays, key=_bounds):
        low, high = _bounds(array)
        if low >= end:
            groups.append([])
        groups[-1].append(array)
        end = max(end, high)
    mirrors = {}
    for group in groups:
        low, high = _bounds(group[0])[0], max(_bounds(array)[1] for array in group)
        memory = np.empty(high - low + _PAGE, np.uint8)
        shift = (low - memory.ctypes.data) % _PAGE - low
        for array in group:
            mirrors[id(array)] = np.ndarray(array.shape, array.dtype, memory.data, array.ctypes.data + shift, array.strides)
    return mirrors


def _twin(value: Any, twins: dict[int, Any]) -> Any:
    """A deep copy, as far as there can be one. `twins` has the copies so far, by the ids of their originals."""
    if type(value) in _IMMUTABLE or (isinstance(value, np.ndarray) and not value.flags.writeable):
        return value
    if id(value) not in twins:
        twins[id(value)] = _new_twin(value, twins)
    return twins[id(value)]


def _new_twin(value: Any, twins: dict[int, Any]) -> Any:
    if _devices.is_opencl(value):
        return _devices.copy_opencl(value)
    if _devices.is_a(value, "torch", "Tensor") and not value.is_leaf:
        return copy.deepcopy(value.detach()).requires_grad_()
    if type(value) is tuple:
        return tuple(_twin(item, twins) for item in value)
    if type(value) is list:
        items: list[Any] = twins.setdefault(id(value), [])
        items.extend(_twin(item, twins) for item in value)
        return items
    if type(value) is dict:
        entries: dict[Any, Any] = twins.setdefault(id(value), {})
        entries.update((key, _twin(item, twins)) for key, item in value.items())
        return entries
    known = len(twins)
    try:
        return copy.deepcopy(value, twins)
    except Exception:  # noqa: BLE001 - a class may refuse with any exception
        # A copy that fails halfway leaves its parts behind.
        while len(twins) > known:
            twins.popitem()
    return _around_handles(value, twins)


def _around_handles(value: Any, twins: dict[int, Any]) -> Any:
    """For what can't be copied whole. A lock, a file or a pool is shared, but the arrays beside it are not."""
    kind = type(value)
    if hasattr(kind, "__setitem__") or hasattr(kind, "__cuda_array_interface__"):
        if hasattr(kind, "copy"):
            return value.copy()
        raise UsageError(
            f"an argument of the type {kind.__name__} can't be copied, and tuning must not change it; "
            "give tune_function a function as `args`, which makes new ones"
        )
    if not hasattr(value, "__dict__") or snapshot(value) is None:
        return value
    twin = twins[id(value)] = copy.copy(value)
    vars(twin).update((name, _twin(item, twins)) for name, item in vars(value).items())
    return twin
