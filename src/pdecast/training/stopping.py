"""Turning a request to stop into a flag, so that a run can save its state before it does."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from pdecast.errors import PdecastError

# SLURM's cancel, time limit and pre-emption all arrive as SIGTERM.
SIGNALS = (signal.SIGTERM, signal.SIGINT)


class StoppedError(PdecastError):
    """A run was told to stop, and has saved a checkpoint."""


@contextmanager
def stop_requests() -> Iterator[threading.Event]:
    requested = threading.Event()
    # Python delivers signals to its main thread only.
    handled = SIGNALS if threading.current_thread() is threading.main_thread() else ()
    before = {each: signal.signal(each, lambda *_: requested.set()) for each in handled}
    try:
        yield requested
    finally:
        for each, handler in before.items():
            signal.signal(each, handler)
