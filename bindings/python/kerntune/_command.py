"""A `kerntune` command that runs beside the interpreter, on a thread of this process."""

import json
import os
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from . import _flags, _native
from ._errors import Error, TuningError, UsageError, warn
from ._progress import Progress
from ._result import Result, Results

#: Starts this very package, whatever the working directory holds. Ctrl-C reaches the whole job, and is for the host to
#: act on: a worker that died of it first would pass for a crashed schedule.
_WORKER = """\
import signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
sys.path[:] = [*filter(None, sys.path), sys.argv.pop(1)]
from kerntune.__main__ import main
main()
"""
_native.set_own_command(sys.executable, ["-S", "-c", _WORKER, os.path.dirname(os.path.dirname(os.path.abspath(__file__)))])

#: A schedule as the text of each knob's value.
Texts = tuple[str, ...]


class Request(NamedTuple):
    """What the search asks of a measurer, and the seconds that this may take."""

    step: str
    schedules: list[Texts]
    limit: float


class Command:
    """Leaving its `with` block stops the command, if that is still running."""

    def __init__(self, name: str, operands: Sequence[str], flags: Mapping[str, Any], **hosted: Any) -> None:
        flags = dict(flags)
        self._progress = Progress(flags.pop("progress", None))
        self._said: dict[str, list[str]] = {"output": [], "warning": [], "error": [], "log": []}
        self._status: int | None = None
        args = ["kerntune", name, "--json", *_flags.words(flags), "--", *operands]
        self._native = _native.Command(args, self._progress.width, **hosted)

    def __enter__(self) -> "Command":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def next_request(self) -> Request | None:
        """Waits until the search needs its measurer, or the command has ended."""
        while self._status is None:
            message = self._native.receive()
            if message is None:
                self._status = -1
                raise Error("kerntune stopped on an internal error, which it printed on standard error")
            ((kind, content),) = json.loads(message).items()
            if kind == "request":
                return Request(content[0], [tuple(texts) for texts in content[1]], content[2])
            if kind == "status":
                self._status = content
            elif kind == "progress":
                self._progress.draw(content)
            elif kind == "note":
                self._progress.note(content)
            else:
                self._said[kind].append(content)
        return None

    def reply(self, answer: Mapping[str, Any]) -> None:
        self._native.reply(json.dumps(answer))

    def cancel(self) -> None:
        self._native.cancel()

    def close(self) -> None:
        """Returns once the command has let go of its files and processes."""
        self.cancel()
        while self.next_request():
            pass
        self._progress.draw("")

    @property
    def log(self) -> Path | None:
        return Path(self._said["log"][0]) if self._said["log"] else None

    def rows(self) -> list[dict[str, Any]]:
        """The JSON lines of a command that has ended, or else its error."""
        for warning in self._said["warning"]:
            warn(warning)
        rows = [json.loads(line) for line in "".join(self._said["output"]).split("\n") if line]
        message = "\n".join(self._said["error"] or self._said["warning"])
        if self._status == 1:
            raise TuningError(message, [Result(row, self.log) for row in rows])
        if self._status == 2:
            raise UsageError(message)
        if self._status != 0:
            raise KeyboardInterrupt
        return rows

    def results(self) -> Results:
        return Results(Result(row, self.log) for row in self.rows())


def run(name: str, operands: Sequence[str], flags: Mapping[str, Any]) -> Command:
    """Runs a command that needs no measurer to its end."""
    with Command(name, operands, flags) as command:
        command.next_request()
    return command
