"""What each schedule's outcome is held against: a reference, the default schedule, or most schedules."""

import dataclasses
from collections import Counter
from typing import Any

import numpy as np

from ._command import Texts
from ._errors import Failure
from ._snapshot import numbers_in
from ._tolerance import Tolerance

#: An outcome that is this many votes ahead of all others together has won.
_DECISIVE_LEAD = 12
#: The most distinct outcomes that are kept for a vote.
_MOST_CANDIDATES = 16


@dataclasses.dataclass
class Outcome:
    """Snapshots of what a call returned, and of the arguments that it changed, by their names."""

    returned: Any
    changed: dict[str, Any]

    def is_empty(self) -> bool:
        return self.returned is None and not self.changed

    def is_all_nan(self) -> bool:
        arrays = [part.array for part in numbers_in([self.returned, self.changed]) if part.array.size]
        return bool(arrays) and all(array.dtype.kind in "fc" and np.isnan(array).all() for array in arrays)


class Standard:
    def __init__(self, tolerance: Tolerance, arguments: dict[str, Any], reference: Outcome | None, remedy: str) -> None:
        """`arguments` are snapshots from before a call. `remedy` is the keyword that gives a reference."""
        self._tolerance = tolerance.for_arguments(list(arguments.values()))
        self._arguments = arguments
        self._remedy = remedy
        self._has_reference = reference is not None
        self._right, self._whose = reference, "the reference"
        #: Whether the arguments are right before any call, so that a schedule which does nothing would pass.
        self._is_given = bool(reference and reference.returned is None and not self._difference(Outcome(None, {}), reference))
        #: The argument in which a function leaves what its reference returns.
        self._output: str | None = None
        self._candidates: list[Outcome] = []
        self.votes: dict[Texts, int | None] = {}

    @property
    def is_settled(self) -> bool:
        return self._right is not None

    @property
    def is_unchecked(self) -> bool:
        return self._right.is_empty() or self._is_given if self._right else len(self.votes) < 2

    def judge(self, schedule: Texts, outcome: Outcome, *, is_default: bool) -> None:
        """Lets an outcome pass, for now, or raises what is wrong with it."""
        if self._right is not None:
            if how := self._difference(outcome, self._right):
                hint = "" if self._has_reference else f". If that may differ, give {self._remedy}= or check=False"
                raise Failure("WrongResult", f"against {self._whose}, {how}{hint}")
        elif outcome.is_all_nan():
            raise Failure("WrongResult", "every number of its result is NaN")
        elif is_default:
            self._right, self._whose = outcome, "the default schedule"
        else:
            self.votes[schedule] = self._candidate(outcome)

    def _candidate(self, outcome: Outcome) -> int | None:
        for place, known in enumerate(self._candidates):
            if not self._difference(outcome, known):
                return place
        if len(self._candidates) == _MOST_CANDIDATES:
            return None
        self._candidates.append(outcome)
        return len(self._candidates) - 1

    def review(self, working: list[Texts], *, is_last: bool) -> dict[int, Failure]:
        """Closes the vote once it is clear, and gives the places of the schedules that lost it."""
        tally = Counter(self.votes.get(schedule) for schedule in working)
        del tally[None]
        leader, ayes = max(tally.items(), key=lambda item: item[1], default=(0, 0))
        noes = len(working) - ayes
        if self.is_settled or len(working) < 2 or not (is_last or ayes >= noes + _DECISIVE_LEAD):
            return {}
        if ayes <= noes or leader is None:
            raise Failure(
                "WrongResult",
                f"the default schedule gave no result, and of {len(working)} others at most {ayes} agree on one. "
                f"Give {self._remedy}=, or a tolerance= if they differ only by rounding",
            )
        self._right, self._whose = self._candidates[leader], "most schedules"
        self._candidates = []
        failure = Failure("WrongResult", f"its result is not that of {ayes} of {len(working)} schedules")
        return {place: failure for place, schedule in enumerate(working) if self.votes.get(schedule) != leader}

    def _difference(self, got: Outcome, wanted: Outcome) -> str | None:
        if not self._has_reference:
            names = {**wanted.changed, **got.changed}
        elif got.returned is None and not wanted.changed:
            return self._in_place(got, wanted.returned)
        else:
            # Any other argument may be scratch memory.
            names = wanted.changed
        pairs = {name: (self._after(got, name), self._after(wanted, name)) for name in names}
        if not self._has_reference or (got.returned is not None and wanted.returned is not None):
            pairs["the result"] = (got.returned, wanted.returned)
        if not pairs:
            return None
        return next(filter(None, (self._tolerance.difference(*pair, name) for name, pair in pairs.items())), None)

    def _in_place(self, got: Outcome, wanted: Any) -> str | None:
        """For a function that writes to its arguments what the reference returns."""
        if isinstance(wanted, list) and len(wanted) == len(got.changed) > 1:
            return self._tolerance.difference(list(got.changed.values()), wanted, "the changed arguments")
        how = "it returned nothing, and changed no argument. If one holds the right result already, clear it first"
        for name in [self._output] if self._output else got.changed:
            if not (difference := self._tolerance.difference(self._after(got, name), wanted, name)):
                self._output = name
                return None
            how = difference
        return how

    def _after(self, outcome: Outcome, name: str) -> Any:
        return outcome.changed.get(name, self._arguments[name])
