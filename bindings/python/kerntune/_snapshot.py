"""Copies what a call produced into host memory, where later calls can't change it."""

import dataclasses
import numbers
import sys
import types
from collections import deque
from collections.abc import Mapping
from typing import Any

import numpy as np

from . import _devices

#: The relative error that each type may have by default: what a sum of thousands of terms loses in another order.
_TOLERANCES = {"bfloat16": 3e-2, "float16": 5e-3, "float32": 1e-4, "complex64": 1e-4}
_DOUBLE_TOLERANCE = 1e-6
#: A list of more numbers than this is compared as an array.
_LONG = 8


@dataclasses.dataclass(frozen=True, eq=False)
class Numbers:
    """An array or a scalar, and the relative error that its type may have."""

    array: np.ndarray
    tolerance: float

    @staticmethod
    def of(value: Any, type_name: str | None = None, *, copy: bool = True) -> "Numbers":
        array = np.array(value) if copy else np.asarray(value)
        type_name = type_name or array.dtype.name
        if array.dtype.name == "bfloat16":
            array = array.astype(np.float32)
        return Numbers(array, _TOLERANCES.get(type_name, _DOUBLE_TOLERANCE if array.dtype.kind in "fc" else 0.0))


def snapshot(value: Any, above: tuple[int, ...] = ()) -> Any:
    """`Numbers`, a list or dict of snapshots, a value that compares exactly, or None where there is nothing to compare."""
    if value is None or id(value) in above or isinstance(value, type | types.ModuleType | types.FunctionType):
        return None
    above += (id(value),)
    if isinstance(value, str | bytes):
        return value
    if isinstance(value, int | float | complex | np.generic | np.ndarray):
        return Numbers.of(value)
    if isinstance(value, list | tuple | deque):
        if len(value) > _LONG and all(isinstance(item, int | float | np.number) for item in value):
            return Numbers.of(value)
        return [snapshot(item, above) for item in value]
    if isinstance(value, Mapping):
        return {key: snapshot(item, above) for key, item in value.items()}
    if isinstance(value, set | frozenset):
        return frozenset(value)
    if _devices.is_a(value, "torch", "Tensor"):
        tensor, name = value.detach().cpu().to_dense(), str(value.dtype).removeprefix("torch.")
        return Numbers.of((tensor.float() if name == "bfloat16" else tensor).numpy(force=True), name)
    if _devices.is_a(value, "jax", "Array") and value.is_deleted():
        return "donated"
    if (fetched := _devices.fetch(value)) is not None:
        return snapshot(fetched)
    if "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(value):
        return Numbers.of(value.toarray())
    if hasattr(type(value), "__array__"):
        return Numbers.of(np.asarray(value))
    if dataclasses.is_dataclass(value):
        return {field.name: snapshot(getattr(value, field.name, None), above) for field in dataclasses.fields(value)}
    if isinstance(value, types.SimpleNamespace):
        return snapshot(vars(value), above)
    try:
        return Numbers.of(memoryview(value))
    except (TypeError, ValueError):
        return _of_object(value, above)


def _of_object(value: Any, above: tuple[int, ...]) -> Any:
    """Of an object's attributes only the arrays count. The others may hold caches, counters and times."""
    if isinstance(value, numbers.Number):
        return value
    if _devices.is_opencl(value):
        return None
    attributes = {name: snapshot(item, above) for name, item in getattr(value, "__dict__", {}).items()}
    return {name: item for name, item in attributes.items() if any(part.array.ndim for part in numbers_in(item))} or None


def numbers_in(tree: Any) -> list[Numbers]:
    """All the arrays and scalars of a snapshot."""
    if isinstance(tree, dict | list):
        return [found for item in (tree.values() if isinstance(tree, dict) else tree) for found in numbers_in(item)]
    return [tree] if isinstance(tree, Numbers) else []


def have_same_bits(one: np.ndarray, other: np.ndarray) -> bool:
    if one.dtype != other.dtype or one.shape != other.shape or one.dtype.hasobject:
        return False
    return np.array_equal(one.ravel().view(np.uint8), other.ravel().view(np.uint8))
