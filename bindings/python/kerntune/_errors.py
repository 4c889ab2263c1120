"""The package's exceptions and its warning."""

import os
import sys
import warnings
from collections.abc import Sequence

from ._result import Result, Results


class Error(Exception):
    """The base of kerntune's exceptions."""

    __module__ = "kerntune"


class UsageError(Error, ValueError):
    """Bad usage or input, for which the command exits with status 2."""

    __module__ = "kerntune"


class TuningError(Error):
    """A workload has no working schedule or a check failed, for which the command exits with status 1.

    `results` has every workload, those that were tuned too.
    """

    __module__ = "kerntune"

    def __init__(self, message: str, results: Sequence[Result] = ()) -> None:
        super().__init__(message)
        self.results = Results(results)


class TuningWarning(UserWarning):
    """What the command would print as a warning, such as that some schedules failed."""

    __module__ = "kerntune"


class Failure(Exception):
    """Why a schedule can't win. `cause` is one of the log's: Build, Crash, Timeout, WrongResult or Fatal."""

    def __init__(self, cause: str, detail: str) -> None:
        super().__init__(detail)
        self.cause = cause

    def to_json(self) -> dict[str, str]:
        return {"cause": self.cause, "detail": str(self).encode(errors="replace").decode()}


def warn(message: str) -> None:
    """Warns at the line of the user's own code."""
    frame, level = sys._getframe(), 1
    while frame.f_back and os.path.dirname(frame.f_code.co_filename) == os.path.dirname(__file__):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, TuningWarning, stacklevel=level)
