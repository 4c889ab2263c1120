"""A built-in kernel on NumPy arrays. Arrays that are in its form never come through here."""

import json
from typing import Any

import numpy as np
import numpy.typing as npt

from . import _flags, _native
from ._commands import lookup
from ._errors import UsageError

#: NumPy has no `bf16`, so that travels as `float32`, as in `kerntune run`.
_TYPES = {"f32": "float32", "f16": "float16", "bf16": "float32", "i8": "int8", "u8": "uint8", "i32": "int32", "i64": "int64"}

_Tensor = tuple[str, str, list[int]]


class Plan(_native.Plan):
    """A built-in kernel with its tuned schedule, called as `plan(x)`, `plan(x, residual)` or `plan(x, out=y)`.

        plan = kerntune.Plan("depthwise_conv shape=1x56x56x144 kernel=3 pad=1", weights=w)

    Shapes are those of `kerntune run`. An array of the workload's type in C's order is read where it is, and any other
    is converted. Other threads run meanwhile, and may call the same plan.

    The flags are those of `lookup`, such as `db`, `threads` and `strict`. `schedule=` overrides the database.
    """

    __module__ = "kerntune"

    workload: str
    schedule: dict[str, Any]
    #: exact, range, nearest or default, or else given.
    match: str
    _inputs: list[_Tensor]
    _output: _Tensor
    _block: list[int] | None

    def __new__(
        cls,
        workload: str,
        *,
        weights: npt.ArrayLike | None = None,
        bias: npt.ArrayLike | None = None,
        scales: npt.ArrayLike | None = None,
        zero_points: npt.ArrayLike | None = None,
        schedule: dict[str, Any] | str | None = None,
        **flags: Any,
    ) -> "Plan":
        if str(flags.get("device", "cpu")).lower() != "cpu":
            raise UsageError("a Plan runs on the CPU")
        inputs, constants, output, block = _native.tensors(workload)
        found = lookup(workload, **flags)
        given = {"weights": weights, "bias": bias, "scales": scales, "zero_points": zero_points}
        specs = {spec[0]: spec for spec in constants}
        for name, value in given.items():
            if value is not None and name not in specs:
                raise UsageError(f"`{found.workload}` takes no {name}")
            if value is None and name in specs and name in ("weights", "scales"):
                raise UsageError(f"`{found.workload}` needs {name}, of the shape {tuple(specs[name][2])}")
            if value is not None and name in ("scales", "zero_points") and np.shape(value) in ((), (1,)):
                given[name] = np.broadcast_to(value, specs[name][2])
        if weights is not None:
            given["weights"] = _from_onnx(found.workload, np.asarray(weights), specs["weights"][2])
        arrays = [None if value is None else _converted(value, specs[name]) for name, value in given.items()]
        chosen = found.schedule if schedule is None else schedule
        text = (
            chosen if isinstance(chosen, str) else " ".join(f"{knob}={json.dumps(_flags.text(chosen[knob]))}" for knob in chosen)
        )
        plan = super().__new__(cls, workload, text, int(flags.get("threads") or 1), flags.get("isa"), arrays)
        plan.workload, plan.match = found.workload, str(found.match) if schedule is None else "given"
        plan.schedule = dict(pair.split("=", 1) for pair in chosen.split()) if isinstance(chosen, str) else dict(chosen)
        plan._inputs, plan._output, plan._block = inputs, output, block
        return plan

    def _convert_and_run(self, inputs: tuple[Any, ...], named: dict[str, Any] | None, out: Any) -> np.ndarray:
        names = [name for name, _, _ in self._inputs]
        given = {**dict(zip(names, inputs, strict=False)), **(named or {})}
        if given.keys() != set(names) or len(inputs) + len(named or {}) != len(names):
            raise UsageError(f"`{self.workload}` takes {' and '.join(names)}")
        arrays = [_converted(given[spec[0]], spec) for spec in self._inputs]
        if self._block:
            arrays[0] = _in_blocks(arrays[0], self._block)
        _, dtype, shape = self._output
        if out is not None:
            fits = isinstance(out, np.ndarray) and out.shape == tuple(shape) and out.dtype.name == _TYPES[dtype]
            if not fits or not out.flags.writeable:
                raise UsageError(f"out must be a writeable {_TYPES[dtype]} array of the shape {tuple(shape)}")
            if self._run(tuple(arrays), out) is not None:
                return out
        output = self._run(tuple(arrays))
        assert output is not None
        if dtype == "bf16":
            output = np.asarray(output.astype(np.uint32) << np.uint32(16)).view(np.float32)
        if out is None:
            return output
        out[...] = output
        return out

    def __repr__(self) -> str:
        return f"<kerntune.Plan of `{self.workload}` with {self.schedule} ({self.match})>"


def _converted(value: Any, spec: _Tensor) -> np.ndarray:
    """The same numbers in the kernel's form. A float may be rounded, but a whole number must stay what it is."""
    name, dtype, shape = spec
    array, wanted = np.asarray(value), np.dtype(_TYPES[dtype])
    if array.shape != tuple(shape):
        raise UsageError(f"{name} has the shape {array.shape}, and the workload needs {tuple(shape)}")
    if np.ma.is_masked(value):
        raise UsageError(f"{name} has masked values; fill them first")
    if array.dtype.kind not in ("biuf" if wanted.kind == "f" else "biu") and (array.dtype.name, wanted.kind) != ("bfloat16", "f"):
        raise UsageError(f"{name} holds {array.dtype.name}, and the workload needs {wanted.name}")
    converted = np.require(array, wanted, ["C", "A"])
    if wanted.kind != "f" and not np.can_cast(array.dtype, wanted) and not np.array_equal(converted, array):
        raise UsageError(f"{name} has values that {wanted.name} can't hold")
    if dtype != "bf16":
        return converted
    bits = converted.view(np.uint32)
    nearest_even = (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16
    return np.where(np.isnan(converted), 0x7FC0, nearest_even).astype(np.uint16)


def _from_onnx(workload: str, weights: np.ndarray, shape: list[int]) -> np.ndarray:
    """A convolution also takes its weights as ONNX and PyTorch hold them: [filters, channels / groups, kernel...]."""
    if weights.shape == tuple(shape) or weights.ndim < 3:
        return weights
    moved = np.moveaxis(weights, [0, 1], [-1, -2])
    if workload.startswith("depthwise_conv ") and moved.shape[-2] == 1:
        moved = moved[..., 0, :]
    return moved if moved.shape == tuple(shape) else weights


def _in_blocks(array: np.ndarray, block: list[int]) -> np.ndarray:
    extents = list(zip(array.shape[1:], block, strict=True))
    padded = np.pad(array, [(0, 0), *((0, -extent % size) for extent, size in extents)])
    split = padded.reshape(len(array), *(part for extent, size in extents for part in (-(-extent // size), size)))
    return split.transpose(0, 1, 3, 5, 2, 4, 6).ravel()
