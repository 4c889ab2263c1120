"""A user's workload, knobs and conditions. The search knows a knob's value by its text."""

import contextlib
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from . import _flags, _native
from ._command import Texts
from ._errors import UsageError

Knobs = Mapping[str, Iterable[Any]]
Condition = str | Callable[..., object]
Where = Condition | Iterable[Condition]

#: The most schedules that a callable condition is asked about.
_MOST_FILTERED = 1_000_000
#: As in the search, which refuses a knob with more.
_MOST_VALUES = 1 << 20


class Rule:
    """The space of one workload."""

    def __init__(self, workload: str, knobs: Knobs, where: Where) -> None:
        if not isinstance(workload, str):
            raise UsageError(f"the workload is a line such as 'blur n=512', not {workload!r}")
        if not isinstance(knobs, Mapping):
            raise UsageError("knobs is a dict from each name to its values, such as {'tile': [8, 16]}")
        given = {name: values if isinstance(values, str) else _by_text(name, values) for name, values in knobs.items()}
        conditions = _flags.listed(where)
        for condition in conditions:
            if not isinstance(condition, str) and not callable(condition):
                raise UsageError(f"a condition is a string or a callable, not {condition!r}")
        self.predicates = [condition for condition in conditions if callable(condition)]
        self.native = _native.Rule(
            workload,
            [(name, values if isinstance(values, str) else list(values)) for name, values in given.items()],
            [condition for condition in conditions if isinstance(condition, str)],
        )
        self.keys = {key: _parsed(text) for key, text in self.native.keys()}  # noqa: SIM118
        # The canonical line has them in lower case, and a callable may name them as they were written.
        self.keys |= {key: self.keys[key.lower()] for key in re.findall(r"(\w+)\s*=", workload) if key.lower() in self.keys}
        self.values: dict[str, dict[str, Any]] = {
            name: {text: _parsed(text) for text in texts} if isinstance(values, str) else values
            for (name, values), texts in zip(given.items(), self.native.values(), strict=True)
        }
        if self.predicates:
            self._filter()
        self.default: Texts = tuple(self.native.default())

    def _filter(self) -> None:
        count = self.native.count()
        if count is None or count > _MOST_FILTERED:
            raise UsageError(
                f"a callable in `where` is asked about every schedule, and there are more than {_MOST_FILTERED:,}; "
                "write some of the conditions as strings"
            )
        predicates = [by_name(predicate, [*self.keys, *self.values]) for predicate in self.predicates]

        def allows(texts: list[str]) -> bool:
            values = {**self.keys, **self.schedule(texts)}
            return all(predicate(values) for predicate in predicates)

        self.native = self.native.filtered(allows)

    def schedule(self, texts: Iterable[str]) -> dict[str, Any]:
        """The user's own values."""
        return {name: values[text] for (name, values), text in zip(self.values.items(), texts, strict=True)}

    def from_json(self, schedule: Mapping[str, Any]) -> dict[str, Any]:
        """The same for a schedule that the command printed."""
        return self.schedule(_flags.text(schedule[name]) for name in self.values)


def by_name(function: Callable[..., Any], names: Iterable[str] | None = None) -> Callable[[dict[str, Any]], Any]:
    """Calls `lambda tile, n: ...` with the values that it names, and `lambda p: ...` with the dict of all.

    Where the `names` are known beforehand, a parameter that is none of them is an error at once.
    """
    parameters = inspect.signature(function).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return lambda values: function(**values)
    wanted = [parameter.name for parameter in parameters]
    needed = [parameter.name for parameter in parameters if parameter.default is parameter.empty]

    def refuse_unknown(known: list[str]) -> None:
        if len(needed) > 1 and (unknown := [name for name in needed if name not in known]):
            name = getattr(function, "__name__", "a callable")
            raise UsageError(f"{name} takes `{unknown[0]}`, and there are only {', '.join(known)}")

    def call(values: dict[str, Any]) -> Any:
        if all(name in values for name in needed):
            return function(**{name: values[name] for name in wanted if name in values})
        refuse_unknown(list(values))
        return function(values)

    if names is not None:
        refuse_unknown(list(names))
    return call


def _by_text(name: str, values: Iterable[Any]) -> dict[str, Any]:
    known: dict[str, Any] = {}
    for count, value in enumerate(values if isinstance(values, Iterable) else [values]):
        text = _flags.text(value)
        if count >= _MOST_VALUES:
            raise UsageError(f"the knob `{name}` has more than {_MOST_VALUES:,} values")
        if " at 0x" in text or known.setdefault(text, value) is not value and known[text] != value:
            raise UsageError(
                f"the database can't tell the knob `{name}`'s value {text} from others by its text; "
                "list names, and look each up in the function"
            )
    return known


def _parsed(text: str) -> Any:
    for kind in (int, float):
        with contextlib.suppress(ValueError):
            return kind(text)
    return {"true": True, "false": False}.get(text, text)
