"""Keywords as the command's flags."""

import datetime
import numbers
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

#: A flag that may repeat is also known by its plural.
_SINGULAR = {"knobs": "knob", "tags": "tag", "dims": "dim", "sources": "source", "priors": "prior", "rtol": "tolerance"}
_TIMES = ("budget", "timeout")


def text(value: object) -> str:
    """A value as the command line, the database and the log spell it."""
    if getattr(value, "shape", None) == () and hasattr(value, "item") and not isinstance(value, type):
        value = value.item()
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, os.PathLike):
        return os.fsdecode(value)
    if isinstance(value, tuple | list) and value and all(isinstance(item, numbers.Integral) for item in value):
        return "x".join(map(str, value))
    # The text of a function or a class has an address or a path, which differ between runs.
    return str(getattr(value, "__name__", value) if callable(value) else value)


def listed(value: Any) -> list[Any]:
    """The items of what may be one item, several or none."""
    if value is None:
        return []
    return list(value) if isinstance(value, Iterable) and not isinstance(value, str | bytes) else [value]


def words(flags: Mapping[str, Any]) -> Iterator[str]:
    """`budget="5s"` is `--budget=5s`. True is a bare flag, a list repeats it, and a dict gives `NAME=VALUE`s."""
    for keyword, value in flags.items():
        name = _SINGULAR.get(keyword, keyword).replace("_", "-")
        if value is True:
            yield f"--{name}"
        elif isinstance(value, Mapping):
            spell = _knob_values if name == "knob" else _extent if name == "dim" else text
            yield from (f"--{name}={key}={spell(item)}" for key, item in value.items())
        elif value is not False:
            yield from (f"--{name}={_duration(item) if name in _TIMES else text(item)}" for item in listed(value))


def _duration(value: object) -> str:
    """A number is seconds."""
    seconds = value.total_seconds() if isinstance(value, datetime.timedelta) else value
    return f"{float(seconds) * 1e6:.0f}us" if isinstance(seconds, numbers.Real) else str(value)


def _extent(value: object) -> str:
    return f"{value.start}..{value.stop - 1}" if isinstance(value, range) else text(value)


def _knob_values(values: object) -> str:
    """A string is a formula already. In a list of strings, no value can be taken for a range or for two."""
    return values if isinstance(values, str) else repr([text(value) for value in listed(values)])
