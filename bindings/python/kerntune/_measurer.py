"""The Python side of the search: it answers requests to build, check and time schedules."""

import abc
import contextlib
import hashlib
import math
import numbers
import os
import re
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _flags
from ._command import Command, Request, Texts
from ._errors import Failure, TuningError, UsageError
from ._fingerprint import fingerprint
from ._result import Result
from ._rule import Rule, by_name
from ._standard import Outcome, Standard
from ._tolerance import Tolerance

Hooks = Mapping[str, Callable[..., float]]

#: Without a budget, choosing among the trials takes about as long as this many samples of the best.
DECIDING_SAMPLES = 500


def start(rule: Rule, flags: Mapping[str, Any], *, code: str = "", files: Sequence[str] = (), **hosted: Any) -> Command:
    """Starts `tune` on a rule whose records are stale once `code` or one of `files` has changed."""
    flags = dict(flags)
    sources = [*files, *_flags.listed(flags.pop("sources", None)), *_flags.listed(flags.pop("source", None))]
    native = rule.native.depending_on(code + fingerprint(*rule.predicates), sources)
    return Command("tune", [native.workload()], flags, rule=native, **hosted)


def result_of(command: Command, rule: Rule) -> Result:
    (result,) = command.results()
    result.schedule = rule.from_json(result.schedule)
    return result


def sample_reply(time_us: Any, metrics: Mapping[str, Any]) -> dict[str, Any]:
    """A metric that is not finite is left out, so it fails the schedule only where it is needed."""
    if not isinstance(time_us, numbers.Real) or not 0 < float(time_us) < math.inf:
        raise Failure("WrongResult", f"a time of {time_us!r} us can't be right")
    finite = {name: float(value) for name, value in metrics.items() if math.isfinite(value) and name != "time_us"}
    return {"time_us": float(time_us), "metrics": finite}


def crash(error: BaseException) -> Failure:
    """An exception, and where it was raised."""
    frames = traceback.extract_tb(error.__traceback__)
    place = f" ({os.path.basename(frames[-1].filename)}, line {frames[-1].lineno}, in {frames[-1].name})" if frames else ""
    return Failure("Crash", f"{type(error).__name__}: {error!s:.1000}{place}")


class Measurer(abc.ABC):
    """What functions and C source share. It takes the flags that are its own out of `flags`."""

    jobs = 1

    def __init__(self, rule: Rule, flags: dict[str, Any], metrics: Hooks | None, check: bool) -> None:
        self.rule, self.flags, self.checks = rule, flags, check
        self.tolerance = Tolerance(flags.pop("tolerance", flags.pop("rtol", None)), flags.pop("atol", None))
        if not isinstance(metrics or {}, Mapping) or not all(map(callable, (metrics or {}).values())):
            raise UsageError("metrics is a dict of functions, such as {'gflops': lambda time_us: flops / time_us / 1e3}")
        self._metrics = dict(metrics or {})
        self._hooks = {name: by_name(hook) for name, hook in self._metrics.items()}
        goals = [goal for flag in ("minimize", "maximize", "require") for goal in _flags.listed(flags.get(flag))]
        #: The metrics that an objective or a requirement needs.
        self.needed = set(re.findall(r"[A-Za-z_]\w*", " ".join(map(str, goals))))
        self.first_exception: BaseException | None = None
        self.standard: Standard
        self._has_tried_default = False

    @abc.abstractmethod
    def open(self, limit: float) -> None:
        """Sets the arguments and `standard` up."""

    @abc.abstractmethod
    def build(self, schedules: list[Texts], limit: float) -> dict[int, Failure]:
        """Gets the schedules ready, and gives the places of those that failed."""

    @abc.abstractmethod
    def outcome(self, schedule: Texts, limit: float) -> Outcome:
        """What one call makes of the arguments as they were given."""

    @abc.abstractmethod
    def sample(self, schedule: Texts, limit: float) -> tuple[float, Any, dict[str, float], str]:
        """The microseconds of one call, what it returned, its metrics, and what timed it."""

    def tune(self, code: str, right: str, files: Sequence[str] = (), *, reuse: bool = False) -> Result:
        """`code` and `files` are what is tuned, and `right` stands for what it is held against."""
        digest = hashlib.sha256(repr([right, self.tolerance, self.checks]).encode()).digest()
        hosted = {"jobs": self.jobs, "check_digest": int.from_bytes(digest[:8], "little"), "deciding_samples": DECIDING_SAMPLES}
        code += fingerprint(*(hook for name, hook in self._metrics.items() if self.needed))
        with start(self.rule, self.flags, code=code, files=files, reuse=reuse, **hosted) as command, _cancelling(command):
            while request := command.next_request():
                try:
                    command.reply(self._answer(request))
                except Failure as failure:
                    command.reply({"failure": failure.to_json()})
        try:
            return result_of(command, self.rule)
        except TuningError as error:
            raise error from self.first_exception

    def _answer(self, request: Request) -> dict[str, Any]:
        step, schedules, limit = request
        if step == "open":
            self.open(limit)
            return {}
        if step == "build":
            return _failures(self.build(schedules, limit))
        if step == "check":
            self._check(schedules[0], limit)
            return {}
        if step == "sample":
            return self._sample(schedules[0], limit)
        return self._review(schedules, limit, is_last=step == "last_review")

    def _check(self, schedule: Texts, limit: float) -> None:
        is_default = schedule == self.rule.default
        self._has_tried_default |= is_default
        outcome = self.outcome(schedule, limit)
        if self.checks:
            self._catch_up([self.rule.default], limit)
            self.standard.judge(schedule, outcome, is_default=is_default)

    def _catch_up(self, schedules: list[Texts], limit: float) -> None:
        """Sees the outcomes that a resumed run needs again, while the right one is open."""
        for schedule in schedules:
            is_known = self._has_tried_default if schedule == self.rule.default else schedule in self.standard.votes
            if self.checks and not is_known and not self.standard.is_settled:
                self._has_tried_default |= schedule == self.rule.default
                with contextlib.suppress(Failure):
                    if not self.build([schedule], limit):
                        self._check(schedule, limit)

    def _review(self, working: list[Texts], limit: float, *, is_last: bool) -> dict[str, Any]:
        if not self.checks:
            return {}
        self._catch_up([self.rule.default, *working], limit)
        wrong = self.standard.review(working, is_last=is_last)
        return {**_failures(wrong), "undecided": not self.standard.is_settled}

    def _sample(self, schedule: Texts, limit: float) -> dict[str, Any]:
        self._catch_up([self.rule.default], limit)
        time_us, returned, metrics, timed_by = self.sample(schedule, limit)
        for name, hook in self._hooks.items():
            known = {**self.rule.keys, **self.rule.schedule(schedule), **metrics, "time_us": time_us, "result": returned}
            try:
                metrics[name] = float(hook(known))
            except ArithmeticError:
                continue
        unchecked = not self.checks or self.standard.is_unchecked
        return {**sample_reply(time_us, metrics), "timed_by": timed_by, "unchecked": unchecked}


def _failures(failures: Mapping[int, Failure]) -> dict[str, Any]:
    return {"failures": [[place, failure.to_json()] for place, failure in failures.items()]}


@contextlib.contextmanager
def _cancelling(command: Command) -> Iterator[None]:
    """Ctrl-C stops the search even where the user's code, or a compiler within it, swallows the exception."""

    def interrupt(*_: object) -> None:
        command.cancel()
        raise KeyboardInterrupt

    is_main = threading.current_thread() is threading.main_thread()
    if not is_main or signal.getsignal(signal.SIGINT) is not signal.default_int_handler:
        yield
        return
    signal.signal(signal.SIGINT, interrupt)
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, signal.default_int_handler)
