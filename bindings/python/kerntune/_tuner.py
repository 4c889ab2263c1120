"""Ask and tell, for a loop of the user's own."""

import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from . import _measurer
from ._command import Texts
from ._errors import Failure, UsageError
from ._result import Result
from ._rule import Knobs, Rule, Where

#: Without a budget, choosing among the trials takes about as long as this many samples of the best.
_DECIDING_SAMPLES = 100


class Tuner:
    """A search whose schedules you measure yourself, here or on another device.

        with kerntune.Tuner("blur n=512", {"tile": [8, 16, 32]}, trials=20) as tuner:
            for schedule in tuner:
                tuner.tell(time_us=measure(**schedule))
        print(tuner.result)

    `trials` counts distinct schedules. Good ones are asked for again, so that luck doesn't pick the winner. The flags are
    those of `kerntune tune`; `tag={"board": "pi5"}` keeps another device's records apart. Leaving the block early stores
    nothing, and `resume=True` goes on from there.
    """

    __module__ = "kerntune"

    def __init__(self, workload: str, knobs: Knobs, *, where: Where = (), **flags: Any) -> None:
        self._rule = Rule(workload, knobs, where)
        self._command = _measurer.start(self._rule, flags, deciding_samples=_DECIDING_SAMPLES)
        self._asked: Texts | None = None
        self._asked_at = 0
        self._result: Result | None = None
        self._is_closed = False

    def ask(self) -> dict[str, Any] | None:
        """The schedule to measure once, or None when the search is over. It stays the same until `tell` or `fail`."""
        if self._is_closed and self._result is None:
            raise UsageError("the tuner was closed before its search was over")
        while self._asked is None and self._result is None:
            request = self._command.next_request()
            if request is None:
                self.close()
                self._result = _measurer.result_of(self._command, self._rule)
            elif request.step == "sample":
                self._asked = request.schedules[0]
            else:
                self._command.reply({})
        schedule = None if self._asked is None else self._rule.schedule(self._asked)
        self._asked_at = time.perf_counter_ns()
        return schedule

    def tell(self, time_us: float | None = None, **metrics: float) -> None:
        """Reports one sample of the schedule that was asked for. Without `time_us`, that is the time since `ask`."""
        elapsed = max(time.perf_counter_ns() - self._asked_at, 1) / 1e3
        try:
            reply = _measurer.sample_reply(elapsed if time_us is None else float(time_us), metrics)
        except Failure as failure:
            reply = {"failure": failure.to_json()}
        self._reply({**reply, "timed_by": "clock" if time_us is None else "program", "unchecked": True})

    def fail(self, why: str | BaseException) -> None:
        """Reports that the schedule doesn't work. It is not asked for again."""
        failure = _measurer.crash(why) if isinstance(why, BaseException) else Failure("Crash", why)
        self._reply({"failure": failure.to_json()})

    def _reply(self, reply: dict[str, Any]) -> None:
        if self._asked is None:
            raise UsageError("no schedule is waiting for an answer; call ask() first")
        self._asked = None
        self._command.reply(reply)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while (schedule := self.ask()) is not None:
            yield schedule
            if self._asked is not None:
                raise UsageError("call tell() or fail() for each schedule")

    @property
    def result(self) -> Result:
        """The winner, once the search is over."""
        if self.ask() is not None or self._result is None:
            raise UsageError("the search is not over; go on until ask() gives None, or limit it with trials= or budget=")
        return self._result

    @property
    def log(self) -> Path | None:
        """The run's log, from the first `ask` on."""
        return self._command.log

    def close(self) -> None:
        """Stops the search, if it is not over."""
        self._is_closed, self._asked = True, None
        self._command.close()

    def __enter__(self) -> "Tuner":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
