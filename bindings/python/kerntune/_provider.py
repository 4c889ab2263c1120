"""kerntune as an execution provider of ONNX Runtime."""

import os
import threading
from typing import TYPE_CHECKING, Any

from . import _flags, _native
from ._errors import UsageError

if TYPE_CHECKING:
    import onnxruntime

_REGISTERING = threading.Lock()


def get_library_path() -> str:
    """The library for `onnxruntime.register_execution_provider_library`. It loads only into a Python process."""
    return os.path.abspath(_native.__file__)


def get_ep_name() -> str:
    """The name under which ONNX Runtime lists the provider."""
    return "KerntuneExecutionProvider"


def InferenceSession(
    model: str | bytes | os.PathLike[str], sess_options: "onnxruntime.SessionOptions | None" = None, **options: Any
) -> "onnxruntime.InferenceSession":
    """An `onnxruntime.InferenceSession` with the provider in it.

    `options` are the provider's: `db`, `strict`, `misses` and `winograd`. `threads` comes from `sess_options`, or else
    sets its `intra_op_num_threads`. `sess_options` stays as it is, so it may serve other sessions too.
    """
    try:
        import onnxruntime
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError("InferenceSession needs ONNX Runtime: pip install 'kerntune[onnxruntime]'") from error

    def devices() -> list[Any]:
        return [device for device in onnxruntime.get_ep_devices() if device.ep_name == get_ep_name()]

    with _REGISTERING:
        if not devices():
            onnxruntime.register_execution_provider_library(get_ep_name(), get_library_path())
    if sess_options is None:
        sess_options = onnxruntime.SessionOptions()
        sess_options.intra_op_num_threads = options.get("threads") or 0
    threads = sess_options.intra_op_num_threads
    if threads and options.get("threads") not in (None, threads):
        raise UsageError(f"threads is {options['threads']}, and sess_options has {threads}")
    given = {**options, "threads": options.get("threads") or threads}
    ours = {
        name: _flags.text(int(value) if isinstance(value, bool) else value) for name, value in given.items() if value is not None
    }
    # With a fallback, an error of the provider would be printed, and the model would run without it.
    try:
        return onnxruntime.InferenceSession(model, sess_options, providers=[(get_ep_name(), ours)], enable_fallback=False)
    except Exception as error:
        # ONNX Runtime's exceptions have no other base.
        if "kerntune: " in str(error):
            raise UsageError(str(error)) from error
        raise
