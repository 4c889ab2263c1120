"""Compiles C and C++ text, several builds at once, and keeps what was built."""

import contextlib
import hashlib
import json
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from pathlib import Path
from typing import IO, NamedTuple

from . import _native
from ._errors import Failure, UsageError

#: A build that nothing has used for this many seconds is deleted.
_KEPT = 30 * 24 * 3600
#: The variables through which a compiler finds other headers and libraries.
_SEARCH_PATHS = ("CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH")


class Job(NamedTuple):
    """Source text, and the flags that follow it."""

    text: str
    flags: Sequence[str]


class Compiler:
    """GCC, Clang, or any other that takes their flags."""

    def __init__(self, command: Sequence[str], language: str) -> None:
        if not command or not shutil.which(command[0]):
            raise UsageError(f"there is no compiler `{' '.join(command)}`; install one, or name it with compiler=")
        self._command, self._language = list(command), language
        self.version = subprocess.run([*command, "--version"], capture_output=True, text=True, check=False).stdout
        cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
        self._folder = Path(os.environ.get("KERNTUNE_CACHE") or Path(cache, "kerntune")).absolute() / "builds"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self._folder).close()
        except OSError as error:
            raise UsageError(f"cannot keep builds in {self._folder}: {error.strerror}; set KERNTUNE_CACHE to a folder") from None
        for entry in self._folder.iterdir():
            with contextlib.suppress(OSError):
                if time.time() - entry.stat().st_mtime > _KEPT:
                    entry.unlink()

    def files(self, job: Job) -> list[str]:
        """The user's headers that a job includes, and the files that its flags name."""
        command = [*self._command, "-MM", "-x", self._language, "-", "-x", "none", *job.flags]
        rule = subprocess.run(command, input=job.text.encode(errors="surrogateescape"), capture_output=True, check=False).stdout
        return _files(os.fsdecode(rule), job.flags)

    def build(self, jobs: Sequence[Job], limit: float) -> list[Path | Failure]:
        """Each job's product. Those that are not in the cache are compiled side by side."""
        deadline = time.monotonic() + limit
        with contextlib.ExitStack() as stack:
            builds = [self._cached(job) or self._start(job, stack) for job in jobs]
            return [build if isinstance(build, Path) else self._finish(*build, deadline) for build in builds]

    def _index(self, job: Job) -> Path:
        """The file that lists what a job's build read. The host counts, as `-march=native` depends on it."""
        paths = [os.environ.get(name) for name in _SEARCH_PATHS]
        key = [self._command, self.version, self._language, job.text, list(job.flags), _native.host(), paths, os.getcwd()]
        return self._folder / f"{_digest(key)}.json"

    def _product(self, index: Path, files: list[str]) -> Path:
        contents = [hashlib.sha256(Path(file).read_bytes()).hexdigest() for file in files]
        return self._folder / f"{_digest([index.name, contents])}.bin"

    def _cached(self, job: Job) -> Path | None:
        index = self._index(job)
        try:
            product = self._product(index, json.loads(index.read_text()))
            for file in (index, product):
                os.utime(file)
        except (OSError, ValueError):
            return None
        return product

    def _start(self, job: Job, stack: contextlib.ExitStack) -> tuple[Job, Path, "subprocess.Popen[bytes]", IO[bytes]]:
        scratch = Path(stack.enter_context(tempfile.TemporaryDirectory(dir=self._folder)))
        text, messages = (stack.enter_context(tempfile.TemporaryFile()) for _ in range(2))  # noqa: SIM115
        text.write(job.text.encode(errors="surrogateescape"))
        text.seek(0)
        outputs = ["-MMD", "-MF", str(scratch / "rule"), "-o", str(scratch / "product")]
        # Each source writes the rule anew, so ours comes last of them. Libraries must follow it.
        others = [flag for flag in job.flags if flag.endswith((".c", ".cc", ".cpp")) and os.path.isfile(flag)]
        flags = [flag for flag in job.flags if flag not in others]
        command = [*self._command, *outputs, *others, "-x", self._language, "-", "-x", "none", *flags]
        environment = {**os.environ, "TMPDIR": str(scratch)}
        process = subprocess.Popen(command, stdin=text, stdout=messages, stderr=messages, env=environment, start_new_session=True)
        stack.callback(end, process)
        return job, scratch, process, messages

    def _finish(
        self, job: Job, scratch: Path, process: "subprocess.Popen[bytes]", messages: IO[bytes], deadline: float
    ) -> Path | Failure:
        # `wait` with a time-out would sleep for up to 50 ms too long.
        while process.poll() is None:
            if time.monotonic() > deadline:
                return Failure("Timeout", "the compiler ran past its limit")
            time.sleep(0.002)
        if process.returncode != 0 or not (scratch / "product").exists():
            messages.seek(0)
            said = messages.read(1 << 16).decode(errors="replace")
            first_error = said.rfind("\n", 0, max(said.find("error"), 0)) + 1
            return Failure(
                "Build", f"{self._command[0]} ended with status {process.returncode}\n{said[first_error:]:.1000}".rstrip()
            )
        index, files = self._index(job), _files(os.fsdecode((scratch / "rule").read_bytes()), job.flags)
        product = (scratch / "product").replace(self._product(index, files))
        (scratch / "index").write_text(json.dumps(files))
        (scratch / "index").replace(index)
        return product


def end(process: "subprocess.Popen[bytes]") -> int:
    """Ends a process that leads a group, with all that it started, and gives its status."""
    if process.returncode is None:
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    return process.wait()


def tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - 1000, 0))
    return file.read().decode(errors="replace").strip()


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:32]


def _files(rule: str, flags: Sequence[str]) -> list[str]:
    """The files among the words of a rule for make, and among the flags."""
    words = [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in re.findall(r"(?:\\[ #]|\S)+", rule)]
    return sorted({word for word in [*words, *flags] if os.path.isfile(word)})
