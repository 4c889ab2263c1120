"""The process in which builds of a user's source run, so that a crash or a hang spares the interpreter."""

import contextlib
import math
import os
import select
import signal
import struct
import subprocess
import tempfile
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ._builds import end, tail
from ._errors import Failure

#: The types of a returned value, by the kind that `_calls.py` gives it.
_RETURNED = {1: np.int64, 2: np.uint64, 3: np.float32, 4: np.float64}
_NOT_LOADED, _OUT_OF_BOUNDS = 1, 2
#: Libraries are never unloaded, so the process is replaced before it runs out of mappings.
_MOST_LIBRARIES = 2000
#: A wait is made of such parts, in milliseconds. Time that passes while the job is suspended counts as one.
_TICK = 100


class Driver:
    """It speaks to `driver.c`, which it starts when needed, and again after any failure."""

    def __init__(self, program: Path, arrays: Mapping[str, np.ndarray]) -> None:
        self._program, self._arrays = program, arrays
        self._running: contextlib.ExitStack | None = None
        self._loaded: set[Path] = set()
        self._seconds_left = math.inf

    def outcome(self, library: Path, limit: float) -> tuple[Any, dict[str, np.ndarray]]:
        """What one call returned, and the arguments that it changed."""
        with self._asking(library, limit, wants_sample=False) as (_, returned):
            sent = {name: self._receive(*struct.unpack("Q", self._receive(8))) for name in self._arrays}
        like = self._arrays
        return returned, {
            name: np.frombuffer(sent[name], like[name].dtype).reshape(like[name].shape) for name in like if sent[name]
        }

    def sample(self, library: Path, limit: float) -> tuple[float, Any]:
        """The microseconds of one call, and what it returned."""
        with self._asking(library, limit, wants_sample=True) as (nanoseconds, returned):
            return nanoseconds / 1e3, returned

    def stop(self) -> None:
        if self._running:
            self._running.close()
        self._running, self._loaded = None, set()

    @contextlib.contextmanager
    def _asking(self, library: Path, limit: float, *, wants_sample: bool) -> Iterator[tuple[float, Any]]:
        if len(self._loaded) >= _MOST_LIBRARIES:
            self.stop()
        try:
            if not self._running:
                self._start()
            self._loaded.add(library)
            self._seconds_left = limit
            self._errors.truncate(0)
            path = os.fsencode(library)
            self._send(struct.pack("QQ", wants_sample, len(path)) + path)
            status, nanoseconds, kind, bits = struct.unpack("QdQ8s", self._receive(32))
            if status == _NOT_LOADED:
                raise Failure("Build", tail(self._errors))
            if status >= _OUT_OF_BOUNDS:
                raise Failure("Crash", f"it wrote outside {list(self._arrays)[status - _OUT_OF_BOUNDS]}")
            yield nanoseconds, np.frombuffer(bits, _RETURNED[kind])[0] if kind in _RETURNED else None
        except BaseException as error:
            self.stop()
            if isinstance(error, TimeoutError):
                raise Failure("Timeout", f"no answer within {limit:.3g} s") from None
            raise

    def _start(self) -> None:
        running = self._running = contextlib.ExitStack()
        self._errors = running.enter_context(tempfile.TemporaryFile("a+b", buffering=0))  # noqa: SIM115
        (requests, self._requests), (self._replies, replies) = os.pipe(), os.pipe()
        with contextlib.ExitStack() as theirs:
            for stack, ends in ((running, (self._requests, self._replies)), (theirs, (requests, replies))):
                for descriptor in ends:
                    stack.callback(os.close, descriptor)
            self._process = subprocess.Popen(
                [self._program, str(requests), str(replies)],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=self._errors,
                pass_fds=(requests, replies),
                start_new_session=True,
            )
        running.callback(end, self._process)
        self._readable = select.poll()
        self._readable.register(self._replies, select.POLLIN)
        self._send(struct.pack("Q", len(self._arrays)))
        for array in self._arrays.values():
            self._send(struct.pack("QQ", array.nbytes, array.ctypes.data) + array.tobytes())

    def _send(self, message: bytes) -> None:
        left = memoryview(message)
        try:
            while left:
                left = left[os.write(self._requests, left) :]
        except BrokenPipeError:
            raise self._crash() from None

    def _receive(self, size: int) -> bytearray:
        message = bytearray(size)
        left = memoryview(message)
        while left:
            began = time.monotonic()
            if not self._readable.poll(min(_TICK, max(1, self._seconds_left * 1e3))):
                self._seconds_left -= min(time.monotonic() - began, 2e-3 * _TICK)
                if self._seconds_left <= 0:
                    raise TimeoutError
            elif count := os.readv(self._replies, [left]):
                left = left[count:]
            else:
                raise self._crash()
        return message

    def _crash(self) -> Failure:
        status = end(self._process)
        how = f"signal {-status} ({signal.strsignal(-status)})" if status < 0 else f"exit status {status}"
        return Failure("Crash", f"it ended with {how}\n{tail(self._errors)}".rstrip())
