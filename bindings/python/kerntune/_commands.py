"""The commands that are functions here."""

import os
from collections.abc import Iterable
from typing import Any

from . import _command, _flags
from ._errors import UsageError
from ._result import Result, Results

Source = str | os.PathLike[str]


def tune(workloads: Source | Iterable[Source], **flags: Any) -> Results:
    """Searches, confirms and stores the best schedule of each workload, as `kerntune tune` does.

    `workloads` are workload lines, files of them, CSV tables, ONNX models or names of suites:

        kerntune.tune("model.onnx", dim={"batch": 1}, threads=2, budget="10s")

    A flag that may repeat takes a list, or a dict for `NAME=VALUE`. A time may be a number of seconds.
    `progress=False` hides the bar. Raises `TuningError` if a workload has no working schedule.
    """
    return _command.run("tune", [_flags.text(source) for source in _flags.listed(workloads)], flags).results()


def lookup(workload: Source, **flags: Any) -> Result:
    """The schedule that a program would get, as `kerntune lookup` prints it.

    With `strict=True`, raises `TuningError` unless it was tuned for this workload.
    """
    results = _command.run("lookup", [_flags.text(workload)], {"progress": False, **flags}).results()
    if len(results) != 1:
        raise UsageError(f"lookup takes one workload, and `{workload}` has {len(results)}")
    return results[0]


def trials(log: Source | Result, **flags: Any) -> list[dict[str, Any]]:
    """A dict for each trial of a log, or of a result's run: `workload`, each knob, `status` and each metric.

    `top=N` keeps the best of each workload, and `front=True` the Pareto front. `pandas.DataFrame` takes the list.
    """
    path = log.log if isinstance(log, Result) else log
    if path is None:
        raise UsageError("this result was looked up, so it has no log")
    return _command.run("trials", [_flags.text(path)], flags).rows()
