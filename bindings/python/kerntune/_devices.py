"""Arrays on devices, and work that a device finishes later. No library is imported that the user has not."""

import concurrent.futures
import sys
from collections.abc import Callable, Iterable, Mapping
from typing import Any


def is_a(value: object, module: str, name: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), name, ()))


def is_opencl(value: object) -> bool:
    return type(value).__module__.partition(".")[0] == "pyopencl"


def fetch(value: Any) -> Any:
    """The contents of a device's array, or None for any other value. A bare OpenCL buffer has no type, so it gives bytes."""
    if is_a(value, "pyopencl.array", "Array"):
        return value.get(value.queue or _queue(value.context))
    if is_a(value, "cupy", "ndarray"):
        return value.get()
    if hasattr(type(value), "copy_to_host"):
        return value.copy_to_host()
    if is_a(value, "pyopencl", "Buffer"):
        contents = bytearray(value.size)
        sys.modules["pyopencl"].enqueue_copy(_queue(value.context), contents, value)
        return bytes(contents)
    return None


def copy_opencl(value: Any) -> Any:
    """A copy of an array or a buffer. Queues, programs and kernels are shared."""
    opencl = sys.modules["pyopencl"]
    if is_a(value, "pyopencl.array", "Array"):
        twin = value.copy(value.queue or _queue(value.context))
        twin.finish()
        return twin
    if not isinstance(value, opencl.Buffer):
        return value
    twin = opencl.Buffer(value.context, opencl.mem_flags.READ_WRITE, value.size)
    opencl.enqueue_copy(_queue(value.context), twin, value).wait()
    return twin


def _queue(context: Any) -> Any:
    return sys.modules["pyopencl"].CommandQueue(context)


def is_pending(value: object) -> bool:
    """Whether a result stands for work that may not be done yet."""
    if isinstance(value, list | tuple | Mapping):
        return any(map(is_pending, value.values() if isinstance(value, Mapping) else value))
    return (
        isinstance(value, concurrent.futures.Future)
        or hasattr(type(value), "block_until_ready")
        or is_a(value, "pyopencl", "Event")
        or is_a(value, "pyopencl.array", "Array")
    )


def finished(value: Any) -> Any:
    """Waits for a pending result, and gives what it stands for."""
    if hasattr(type(value), "block_until_ready"):
        return value.block_until_ready()
    if isinstance(value, list | tuple):
        items = [finished(item) for item in value]
        return items if any(item is not None for item in items) else None
    if isinstance(value, Mapping):
        return {key: finished(item) for key, item in value.items()}
    if isinstance(value, concurrent.futures.Future):
        return finished(value.result())
    if is_a(value, "pyopencl", "Event"):
        value.wait()
        return None
    if is_a(value, "pyopencl.array", "Array"):
        value.finish()
    return value


def barriers(within_reach: Iterable[Any]) -> list[Callable[[], object]]:
    """What waits for each device in use, and for the OpenCL queues that these values are or have."""
    queues = (value.queue if is_a(value, "pyopencl.array", "Array") else value for value in within_reach)
    found = [queue.finish for queue in {queue for queue in queues if is_a(queue, "pyopencl", "CommandQueue")}]
    if torch := sys.modules.get("torch"):
        in_use = (getattr(torch, name, None) for name in ("cuda", "xpu"))
        found += [device.synchronize for device in in_use if device and device.is_initialized()]
        found += [torch.mps.synchronize] if torch.backends.mps.is_available() else []
    if (cupy := sys.modules.get("cupy")) and cupy.is_available():
        found.append(cupy.cuda.runtime.deviceSynchronize)
    if (cuda := sys.modules.get("numba.cuda")) and cuda.is_available():
        found.append(cuda.synchronize)
    return found
