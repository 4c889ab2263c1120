"""The `kerntune` command."""

import glob
import importlib.util
import os
import signal
import sys

from . import _native


def main() -> None:
    """Runs the command on this process's arguments, and exits with its status."""
    # Python's handler would wait for the command to end. A command that cleans up sets its own.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # The environment that has this command may not be the active one.
    if library := _onnxruntime():
        os.environ.setdefault("ORT_DYLIB_PATH", library)
    sys.exit(_native.main(["kerntune", *sys.argv[1:]]))


def _onnxruntime() -> str | None:
    """The shared library in ONNX Runtime's package."""
    package = importlib.util.find_spec("onnxruntime")
    if package is None or package.origin is None:
        return None
    folder = os.path.join(glob.escape(os.path.dirname(package.origin)), "capi")
    names = ("libonnxruntime.so*", "libonnxruntime.*dylib", "onnxruntime.dll")
    return next((path for name in names for path in glob.glob(os.path.join(folder, name))), None)


if __name__ == "__main__":
    main()
