"""An autotuner for Python functions, C kernels and ONNX models.

    result = kerntune.tune_function("blur n=512", blur, {"tile": [8, 16, 32]}, args=(image,))
    blur(image, **result.schedule)

The flags of the `kerntune` command are keywords here, such as `db=`, `budget="5s"` and `maximize="gflops"`.
"""

import importlib
from typing import TYPE_CHECKING

from ._commands import lookup, trials, tune
from ._errors import Error, TuningError, TuningWarning, UsageError
from ._native import __version__
from ._provider import InferenceSession, get_ep_name, get_library_path
from ._result import Result, Results

if TYPE_CHECKING:
    from ._autotune import autotune
    from ._function import tune_function
    from ._plan import Plan
    from ._source import tune_source
    from ._tuner import Tuner
else:
    # The command and its worker start here too, and have no use for NumPy or its threads.
    _LAZY = {"autotune": "_autotune", "tune_function": "_function", "Plan": "_plan", "tune_source": "_source", "Tuner": "_tuner"}

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise AttributeError(f"module 'kerntune' has no attribute {name!r}")
        globals()[name] = getattr(importlib.import_module(f".{_LAZY[name]}", __name__), name)
        return globals()[name]

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Error",
    "InferenceSession",
    "Plan",
    "Result",
    "Results",
    "Tuner",
    "TuningError",
    "TuningWarning",
    "UsageError",
    "__version__",
    "autotune",
    "get_ep_name",
    "get_library_path",
    "lookup",
    "trials",
    "tune",
    "tune_function",
    "tune_source",
]
