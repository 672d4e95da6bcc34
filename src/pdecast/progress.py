"""Saying on stderr what a long call is doing. A short one says nothing."""

import sys
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

PATIENCE, LOG_PATIENCE = 2.0, 10.0
"""Seconds before anything shows in a terminal or a notebook, and between two lines in a log."""

_display: ContextVar["_Display | None"] = ContextVar("display", default=None)


def doing(what: str) -> None:
    """Name the work that starts now. Outside `shown`, this does nothing."""
    if display := _display.get():
        display.what = what


def counted[Item](items: Sequence[Item], noun: str) -> Iterator[Item]:
    """The items, with the number of each shown while it is worked on."""
    display = _display.get() or _Display("")
    outer = display.count
    try:
        for number, item in enumerate(items, 1):
            display.count = f"{outer}{noun} {number} of {len(items)}, "
            yield item
    finally:
        display.count = outer


@contextmanager
def shown(what: str, enabled: bool = True) -> Iterator[None]:
    """Within another, it only names its work."""
    if _display.get():
        doing(what)
        yield
        return
    display = _Display(what)
    token = _display.set(display)
    if enabled:
        display.start()
    try:
        yield
    finally:
        _display.reset(token)
        display.finished.set()
        if enabled:
            display.join()


class _Display(threading.Thread):
    def __init__(self, what: str) -> None:
        super().__init__(daemon=True)
        self.what, self.count, self.finished = what, "", threading.Event()
        self._began = time.monotonic()

    def run(self) -> None:
        if self.finished.wait(PATIENCE):
            return
        from rich.console import Console
        from rich.live import Live
        from rich.text import Text

        screen = Console(stderr=True)
        if screen.is_terminal or screen.is_jupyter:
            with Live(
                console=screen,
                get_renderable=lambda: Text(self._line()),
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            ):
                self.finished.wait()
        while not self.finished.wait(LOG_PATIENCE - self._seconds() % LOG_PATIENCE):
            print(self._line(), file=sys.stderr, flush=True)

    def _seconds(self) -> float:
        return time.monotonic() - self._began

    def _line(self) -> str:
        return f"{self._seconds():.0f} s: {self.count}{self.what}"
