"""The progress bar, in a terminal or a notebook."""

import shutil
import sys
from typing import Any


class Progress:
    """One line that is drawn over itself. By default it shows only where somebody watches."""

    def __init__(self, wanted: bool | None) -> None:
        ipython = sys.modules.get("IPython")
        self._in_notebook = hasattr(ipython and ipython.get_ipython(), "kernel")
        is_watched = self._in_notebook or bool(sys.stderr and sys.stderr.isatty())
        self._shows = is_watched if wanted is None else wanted
        self._drawn = 0
        self._display: Any = None
        # A line that fills the last column would wrap.
        self.width = 100 if self._in_notebook else min(max(shutil.get_terminal_size().columns - 1, 20), 1000)

    def draw(self, line: str) -> None:
        if not self._shows or not (line or self._drawn):
            return
        if not self._in_notebook:
            print("\r" + line.ljust(self._drawn), end="" if line else "\r", file=sys.stderr, flush=True)
        elif self._display is None:
            from IPython.display import display

            self._display = display({"text/plain": line}, raw=True, display_id=True)
        else:
            self._display.update({"text/plain": line}, raw=True)
        self._drawn = len(line)

    def note(self, text: str) -> None:
        """Says something that stays."""
        if self._shows:
            self.draw("")
            # A notebook shows standard error as an alarm.
            print(text, file=sys.stdout if self._in_notebook else sys.stderr, flush=True)
