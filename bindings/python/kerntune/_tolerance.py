"""Holds one snapshot against another."""

import dataclasses
import math
import numbers
from typing import Any

import numpy as np

from ._errors import UsageError
from ._snapshot import Numbers, have_same_bits, numbers_in

#: The typical size comes from at most this many of an array's numbers.
_SAMPLED = 4096


@dataclasses.dataclass(frozen=True)
class Tolerance:
    """With `absolute`, as in `numpy.allclose`. Without, a number that is small for its array counts as of typical size."""

    relative: float | None = None
    absolute: float | None = None
    #: The least default for a lone number. A sum of `float32`s comes back as a Python float.
    scalars: float = 0.0

    def __post_init__(self) -> None:
        for name, error in (("tolerance", self.relative), ("atol", self.absolute)):
            if error is not None and not (isinstance(error, numbers.Real) and 0 <= error < math.inf):
                raise UsageError(f"{name} must be a number of 0 or more, not {error!r}")

    def for_arguments(self, arguments: list[Any]) -> "Tolerance":
        return dataclasses.replace(self, scalars=max((part.tolerance for part in numbers_in(arguments)), default=0.0))

    def difference(self, got: Any, wanted: Any, place: str) -> str | None:
        """How `got` differs, if it does."""
        if isinstance(got, Numbers) or isinstance(wanted, Numbers):
            got, wanted = _as_numbers(got, wanted), _as_numbers(wanted, got)
        if isinstance(got, Numbers) and isinstance(wanted, Numbers):
            return self._between_numbers(got, wanted, place)
        if isinstance(got, list) and isinstance(wanted, list):
            if len(got) != len(wanted):
                return f"{place} has {len(got)} items, not {len(wanted)}"
            got, wanted = dict(enumerate(got)), dict(enumerate(wanted))
        if isinstance(got, dict) and isinstance(wanted, dict):
            if got.keys() != wanted.keys():
                return f"{place} has the keys {_shown(list(got))}, not {_shown(list(wanted))}"
            found = (self.difference(got[key], wanted[key], f"{place}[{key!r}]") for key in wanted)
            return next(filter(None, found), None)
        return None if got == wanted else f"{place} is {_shown(got)}, not {_shown(wanted)}"

    def _between_numbers(self, got: Numbers, wanted: Numbers, place: str) -> str | None:
        ours, theirs = got.array, wanted.array
        if ours.shape != theirs.shape and (ours.size, theirs.size) != (1, 1):
            return f"{place} has the shape {ours.shape}, not {theirs.shape}"
        if have_same_bits(ours, theirs):
            return None
        relative = self.relative
        if relative is None:
            relative = max(got.tolerance, wanted.tolerance)
            relative = max(relative, self.scalars) if relative and not theirs.ndim else relative
        shape, ours, theirs = theirs.shape, ours.ravel(), theirs.ravel()
        # Only the numbers that are neither equal nor plainly close need a closer look.
        doubtful = ours != theirs
        if ours.dtype.kind == theirs.dtype.kind == "f":
            with np.errstate(all="ignore"):
                doubtful &= ~(np.abs(ours - theirs) < relative * np.abs(theirs))
        wrong, limit = np.flatnonzero(doubtful), ""
        if wrong.size and ours.dtype.kind in "biufc" and theirs.dtype.kind in "biufc":
            wrong, limit = self._beyond(ours, theirs, wrong, relative)
        if not wrong.size:
            return None
        at = wrong[0]
        index = str([int(part) for part in np.unravel_index(at, shape)]) if shape else ""
        count = f"; {wrong.size} of {theirs.size} values differ" if shape else ""
        return f"{place}{index} is {ours[at]!s:.80}, not {theirs[at]!s:.80}{limit}{count}"

    def _beyond(self, ours: np.ndarray, theirs: np.ndarray, unequal: np.ndarray, relative: float) -> tuple[np.ndarray, str]:
        """Those of the `unequal` places where the error is too large, and a few words on the first."""
        are_whole = ours.dtype.kind in "biu" and theirs.dtype.kind in "biu"
        if are_whole and not relative and not self.absolute:
            return unequal, ""
        wide = np.result_type(ours, theirs, np.float64)
        got, wanted = ours[unequal].astype(wide), theirs[unequal].astype(wide)
        with np.errstate(all="ignore"):
            error, size = np.abs(got - wanted), np.abs(wanted)
            if self.absolute is None:
                allowed = relative * np.maximum(size, _typical(theirs))
            else:
                allowed = self.absolute + relative * size
            is_right = ((error <= allowed) & np.isfinite(error)) | (np.isnan(got) & np.isnan(wanted))
        wrong = np.flatnonzero(~is_right)
        if not wrong.size or not np.isfinite(error[wrong[0]]):
            return unequal[wrong], ""
        return unequal[wrong], f", an error of {error[wrong[0]]:.2e} where {allowed[wrong[0]]:.2e} is allowed"


EXACT = Tolerance(0.0, 0.0)


def _typical(values: np.ndarray) -> float:
    """The median size, which neither a huge checksum nor a sum that cancels can move. That of zeros is 1."""
    values = values[values != 0]
    sizes = np.abs(values[:: values.size // _SAMPLED | 1].astype(np.result_type(values, np.float64)))
    sizes = np.sort(sizes[np.isfinite(sizes)])
    return float(sizes[(sizes.size - 1) // 2]) if sizes.size else 1.0


def _as_numbers(tree: Any, other: Any) -> Any:
    """A list of numbers is as good as an array, and so are the bytes of a device's buffer."""
    if isinstance(tree, bytes) and len(tree) == other.array.nbytes:
        return Numbers(np.frombuffer(tree, other.array.dtype).reshape(other.array.shape), other.tolerance)
    if isinstance(tree, list):
        items = [_as_numbers(item, other) if isinstance(item, list) else item for item in tree]
        if all(isinstance(item, Numbers) and item.array.shape == items[0].array.shape for item in items):
            return Numbers.of([item.array for item in items])
    return tree


def _shown(value: Any) -> str:
    if isinstance(value, Numbers):
        return f"an array of the shape {value.array.shape}" if value.array.ndim else str(value.array)
    return f"{value!r:.80}"
