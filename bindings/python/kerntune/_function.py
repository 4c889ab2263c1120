"""Tunes a Python function, in this process and on the caller's thread."""

import contextlib
import inspect
import numbers
import pickle
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

from . import _devices
from ._arguments import Arguments
from ._command import Texts
from ._errors import Failure, UsageError
from ._fingerprint import fingerprint, surroundings
from ._measurer import Hooks, Measurer, crash
from ._result import Result
from ._rule import Knobs, Rule, Where
from ._snapshot import numbers_in, snapshot
from ._standard import Outcome, Standard

Timer = Callable[[Callable[[], Any]], float]

#: In a call of this many nanoseconds, what the schedule before left in the caches and predictors is lost.
_LONG_CALL = 500_000
#: Shorter calls warm up for this long, and are then timed for twice as long.
_WARM_UP = 60_000


def tune_function(
    workload: str,
    function: Callable[..., Any],
    knobs: Knobs,
    *,
    args: Sequence[Any] | Callable[[], Sequence[Any]] = (),
    where: Where = (),
    reference: Any = None,
    check: bool = True,
    metrics: Hooks | None = None,
    timer: Timer | None = None,
    sync: Callable[[], object] | None = None,
    **flags: Any,
) -> Result:
    """Times `function(*args, **schedule)` for the schedules of `knobs`, and stores the best.

        kerntune.tune_function("blur n=512", blur, {"tile": [8, 16, 32]}, args=(image,), budget="5s")

    A schedule's first call, which may compile, is not timed. An exception costs one trial.

    Args:
        workload: A name of your own, and the keys that the best schedule depends on.
        knobs: Each knob's values, the default first.
        args: The function works on copies of them. For what can't be copied, give a function that makes new ones.
        where: Conditions on the knobs and keys: `"tile <= n"`, `lambda tile, n: tile <= n`, or a list.
        reference: `reference(*args)` returns the right result, or leaves it in the arguments. It may also be the result
            itself. Without one, schedules are held against the default. `tolerance=` and `atol=` say how closely.
        check: False where the schedules' results are meant to differ.
        metrics: Further figures for `minimize=`, `maximize=` and `require=`. Each is a function that names what it needs
            of `time_us`, `result`, the knobs and the keys: `{"gflops": lambda time_us, n: 2e-3 * n**3 / time_us}`.
            The function may instead return a dict of its metrics, with its result under "result".
        timer: `timer(call)` makes the call, and returns its microseconds, as from a device's own clock.
        sync: Waits for a device. JAX, PyTorch, CuPy, Numba and PyOpenCL need none.
        flags: Those of `kerntune tune`, such as `db`, `budget`, `trials`, `seed`, `tag`, `log` and `resume`.
    """
    hooks = {"reference": reference, "check": check, "metrics": metrics, "timer": timer, "sync": sync}
    return Function(Rule(workload, knobs, where), function, args, {}, **hooks, **flags).run()


class Function(Measurer):
    def __init__(
        self,
        rule: Rule,
        function: Callable[..., Any],
        args: Sequence[Any] | Callable[[], Sequence[Any]],
        kwargs: Mapping[str, Any],
        /,
        *,
        reference: Any = None,
        check: bool = True,
        metrics: Hooks | None = None,
        timer: Timer | None = None,
        sync: Callable[[], object] | None = None,
        **flags: Any,
    ) -> None:
        super().__init__(rule, flags, metrics, check)
        if not callable(function):
            raise UsageError(f"the function to tune is {function!r:.80}, which can't be called")
        if inspect.iscoroutinefunction(function) or inspect.isgeneratorfunction(function):
            raise UsageError("a call of a generator or a coroutine does no work; tune a function that runs it to its end")
        self._function, self._given = function, (args, kwargs)
        self._reference, self._timer, self._sync = reference, timer, sync
        self._barriers: list[Callable[[], object]] = []
        #: The schedules that return before their work is done.
        self._pending: set[Texts] = set()
        self._last: tuple[Texts, Outcome] | None = None

    def run(self, *, reuse: bool = False) -> Result:
        if callable(self._reference):
            right = fingerprint(self._reference)
        else:
            right = repr([pickle.dumps(part.array) for part in numbers_in(snapshot(self._reference))])
        args, kwargs = self._given
        classes = map(type, [*(args if isinstance(args, tuple | list) else ()), *kwargs.values()])
        return self.tune(fingerprint(self._function, self._timer, classes=classes), right, reuse=reuse)

    def open(self, limit: float) -> None:
        self._find_barriers(() if callable(self._given[0]) else self._given[0])
        self._wait()
        self._arguments = Arguments(*self._given)
        right = None
        if callable(self._reference):
            right = self._observe(self._reference, {})[0]
            self._arguments.written.clear()
        elif self._reference is not None:
            right = Outcome(snapshot(self._reference), {})
        if right and right.is_empty():
            raise UsageError("the reference returned nothing that can be compared, and changed no argument")
        self.standard = Standard(self.tolerance, self._arguments.initial, right, "reference")

    def build(self, schedules: list[Texts], limit: float) -> dict[int, Failure]:
        """The first call, whose outcome serves the check that follows."""
        (schedule,) = schedules
        with self._guarded():
            outcome, is_pending = self._observe(self._function, self.rule.schedule(schedule))
        self._last = (schedule, outcome)
        self._pending.update([schedule] if is_pending else [])
        return {}

    def outcome(self, schedule: Texts, limit: float) -> Outcome:
        if self._last is None or self._last[0] != schedule:
            self.build([schedule], limit)
        assert self._last
        return self._last[1]

    def sample(self, schedule: Texts, limit: float) -> tuple[float, Any, dict[str, float], str]:
        values, is_pending = self.rule.schedule(schedule), schedule in self._pending
        with self._guarded():
            wall, cpu, returned = self._time(values, is_pending)
            result, metrics = self._split(returned)
            own = metrics.pop("time_us", None)
            if self._timer:
                own = float(self._timer(self._ready(values)))
                self._wait()
            clocks = {"wall_us": wall, "cpu_us": cpu}
            metrics = {**{name: clocks[name] for name in clocks.keys() & self.needed}, **metrics}
            if "peak_bytes" in self.needed - metrics.keys():
                metrics["peak_bytes"] = _peak_bytes(self._ready(values))
        # A call in this process can't be cut short.
        if self.flags.get("timeout") and wall > limit * 1e6:
            raise Failure("Timeout", f"a call took {wall / 1e6:.3g} s")
        return (wall, result, metrics, "clock") if own is None else (own, result, metrics, "program")

    def _time(self, values: dict[str, Any], is_pending: bool) -> tuple[float, float, Any]:
        """The wall and the processor time of a call, in microseconds, and what it returned."""
        clock, barriers = time.perf_counter_ns, self._barriers
        walls: list[int] = []
        cpus: list[int] = []
        began = clock()
        while not walls or clock() - began < 3 * _WARM_UP:
            # Freeing the last result is no part of this call.
            returned = None
            call = self._ready(values)
            cpu, start = time.process_time_ns(), clock()
            returned = call()
            if is_pending:
                returned = _devices.finished(returned)
            for barrier in barriers:
                barrier()
            wall = clock() - start
            if wall >= _LONG_CALL or (cpus and start - began >= _WARM_UP):
                walls.append(wall)
            cpus.append(time.process_time_ns() - cpu)
        middle = len(walls) // 2
        return max(sorted(walls)[middle], 1) / 1e3, sorted(cpus[-len(walls) :])[middle] / 1e3, returned

    def _ready(self, values: dict[str, Any]) -> Callable[[], Any]:
        """The call, on arguments that are as they were given."""
        if self._arguments.written:
            self._arguments.restore(self._arguments.written)
            _devices.finished([value for value in self._arguments.values.values() if hasattr(value, "block_until_ready")])
            self._wait()
        return self._arguments.bind(self._function, values)

    def _observe(self, function: Callable[..., Any], values: dict[str, Any]) -> tuple[Outcome, bool]:
        """A call's outcome, and whether its result had to be waited for."""

        def call() -> tuple[Any, bool]:
            returned = self._arguments.bind(function, values)()
            is_pending = _devices.is_pending(returned)
            returned = _devices.finished(returned) if is_pending else returned
            # The call may be the first to use a device.
            self._find_barriers(list(self._arguments.values.values()))
            self._wait()
            return returned, is_pending

        self._arguments.restore(self._arguments.values)
        (returned, is_pending), changed = self._arguments.watch(call)
        return Outcome(snapshot(self._split(returned)[0]), changed), is_pending

    def _split(self, returned: Any) -> tuple[Any, dict[str, float]]:
        """The result and the metrics. A dict has metrics only if one is asked for, as any other must be checked."""
        if not isinstance(returned, Mapping) or not (self.needed | {"time_us", "result"}) & returned.keys():
            return returned, {}
        scalars = {name: value.item() if getattr(value, "shape", None) == () else value for name, value in returned.items()}
        metrics = {name: float(value) for name, value in scalars.items() if isinstance(value, numbers.Real) and name != "result"}
        rest = {name: value for name, value in returned.items() if name not in metrics}
        return (rest["result"] if rest.keys() == {"result"} else rest or None), metrics

    def _find_barriers(self, args: Any) -> None:
        within_reach = [*(args if isinstance(args, tuple | list) else ()), *surroundings(self._function).values()]
        self._barriers = [*_devices.barriers(within_reach), *([self._sync] if self._sync else [])]

    def _wait(self) -> None:
        for barrier in self._barriers:
            barrier()

    @contextlib.contextmanager
    def _guarded(self) -> Iterator[None]:
        try:
            yield
        except (Exception, SystemExit) as error:  # noqa: BLE001 - it is the user's code
            self.first_exception = self.first_exception or error
            # It may have stopped halfway through any argument.
            self._arguments.restore(self._arguments.values)
            raise crash(error) from None


def _peak_bytes(call: Callable[[], Any]) -> float:
    """The most that Python and NumPy allocate at once during the call."""
    with contextlib.ExitStack() as stack:
        if not tracemalloc.is_tracing():
            tracemalloc.start()
            stack.callback(tracemalloc.stop)
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        call()
        return tracemalloc.get_traced_memory()[1] - before
