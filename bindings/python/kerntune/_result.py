"""What a call returns, and how it shows in a terminal and in a notebook."""

import html
import textwrap
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

WIDTH = 100


class Result:
    """One workload's answer. Its attributes are the fields of the command's JSON, and `log`.

    A figure that could not be had is None. A lookup has no figures, but `match` and `reason`.
    """

    __module__ = "kerntune"

    workload: str
    #: Each knob's value. For a function, `function(*args, **result.schedule)` runs the winner.
    schedule: dict[str, Any]
    #: The winner's time, and its 95% interval.
    median_us: float | None = None
    low_us: float | None = None
    high_us: float | None = None
    default_us: float | None = None
    #: The default's time over the winner's, and its 95% interval.
    gain: float | None = None
    gain_low: float | None = None
    gain_high: float | None = None
    #: Whether the winner was significantly better than the stored schedule and the default, or is one of them.
    confirmed: bool = False
    noisy: bool = False
    #: Whether no result was held against another.
    unchecked: bool = False
    timed_by: str | None = None
    trials: int = 0
    failed: int = 0
    #: The trials that worked, but broke a requirement.
    unmet: int = 0
    space_size: int | None = None
    objective: str | None = None
    maximized: bool = False
    #: The winner's value of the objective, and its 95% interval.
    value: float | None = None
    value_low: float | None = None
    value_high: float | None = None
    metrics: dict[str, float] | None = None
    #: Of a lookup: exact, range, nearest or default, and for the last two the reason.
    match: str | None = None
    reason: str | None = None
    #: The run's log, for `kerntune.trials`, `resume=True` and `kerntune report`.
    log: Path | None = None

    def __init__(self, fields: Mapping[str, Any], log: Path | None = None) -> None:
        self.__dict__.update(fields, log=log)

    def to_dict(self) -> dict[str, Any]:
        """The fields of the command's JSON."""
        return {name: value for name, value in vars(self).items() if name != "log"}

    def _cells(self) -> dict[str, str]:
        schedule = " ".join(f"{knob}={value}" for knob, value in (self.schedule or {}).items())
        cells = {"workload": self.workload, "schedule": schedule or "none"}
        if self.match:
            return {**cells, "match": self.match, "reason": self.reason or ""}
        if self.value is not None and self.objective not in (None, "time_us"):
            cells[str(self.objective)] = f"{self.value:.6g}"
        notes = {"unconfirmed": not self.confirmed, "noisy": self.noisy, "unchecked": self.unchecked}
        notes[f"{self.failed} failed"] = self.failed > 0
        return {
            **cells,
            "time": _time(self.median_us) + _margin(self.low_us, self.median_us, self.high_us) if self.median_us else "",
            "gain": f"{self.gain:.2f}×" + _margin(self.gain_low, self.gain, self.gain_high) if self.gain else "",
            "trials": f"{self.trials}/{self.space_size}" if self.space_size else str(self.trials),
            "notes": ", ".join(note for note, applies in notes.items() if applies),
        }

    def __repr__(self) -> str:
        return _text(_table([self]))

    def _repr_html_(self) -> str:
        return _html(_table([self]))


class Results(list[Result]):
    """A list of results, which shows as one table."""

    __module__ = "kerntune"

    def __repr__(self) -> str:
        return _text(_table(self)) if self else "[]"

    def _repr_html_(self) -> str:
        return _html(_table(self))


def _time(micros: float) -> str:
    scale, unit = next((unit for unit in [(1e6, "s"), (1e3, "ms"), (1, "µs")] if micros >= unit[0]), (1e-3, "ns"))
    return f"{micros / scale:.4g} {unit}"


def _margin(low: float | None, value: float, high: float | None) -> str:
    return "" if low is None or high is None else f" ±{max(value - low, high - value) / value:.1%}"


def _table(results: Sequence[Result]) -> list[list[str]]:
    """The headings and the rows, without the columns that are empty."""
    rows = [result._cells() for result in results]
    headings = list(dict.fromkeys(name for row in rows for name, cell in row.items() if cell))
    cells = [[row.get(name, "") for name in headings] for row in rows]
    return [[cell if cell.isprintable() else repr(cell) for cell in row] for row in [headings, *cells]]


def _text(table: list[list[str]]) -> str:
    """As the command prints it: where it is too wide, the long cells fold under their row, and the workload wraps."""
    headings = table[0]
    widths = [max(map(len, column)) for column in zip(*table, strict=True)]
    is_wide = sum(widths) + 2 * (len(widths) - 1) > WIDTH
    folded = [at for at, name in enumerate(headings) if is_wide and name in ("schedule", "reason", "notes")]
    kept = [at for at in range(1, len(headings)) if at not in folded]
    first = min(widths[0], max(24, WIDTH - sum(widths[at] + 2 for at in kept)))
    lines = []
    for row in table:
        start, *rest = _wrapped(row[0], first)
        lines += ["  ".join([start.ljust(first), *(row[at].ljust(widths[at]) for at in kept)]).rstrip(), *rest]
        for at in folded:
            if row[at] and row is not headings:
                lines += _wrapped(f"  {headings[at]}: {row[at]}", WIDTH)
    return "\n".join(lines)


def _wrapped(text: str, width: int) -> list[str]:
    return textwrap.wrap(text, width, subsequent_indent="    ", break_long_words=False, break_on_hyphens=False)


def _html(table: list[list[str]]) -> str:
    def row(cells: list[str], tag: str) -> str:
        return "<tr>" + "".join(f'<{tag} style="text-align:left">{html.escape(cell)}</{tag}>' for cell in cells) + "</tr>"

    return f"<table><thead>{row(table[0], 'th')}</thead><tbody>{''.join(row(cells, 'td') for cells in table[1:])}</tbody></table>"
