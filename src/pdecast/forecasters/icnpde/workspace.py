"""Memory for the CPU kernel's activations, which is used again from one training step to the next.

Touching fresh memory costs more than recomputing what it would hold.
"""

import threading
from typing import ClassVar, Self
from weakref import WeakKeyDictionary, WeakValueDictionary

import numpy as np

# Only as much of it as is used takes up memory.
KEPT_BYTES = 2**30


class Workspace:
    """A stack. A part of it is free again once no array or tensor refers to it or a later one."""

    _of_user: ClassVar[WeakKeyDictionary[object, Self]] = WeakKeyDictionary()

    def __init__(self) -> None:
        self._memory, self._lock = np.empty(KEPT_BYTES, np.uint8), threading.Lock()
        self._taken_up_to: WeakValueDictionary[int, np.ndarray] = WeakValueDictionary()

    @classmethod
    def shared_by(cls, user: object) -> Self:
        """All users have the same one, and it is freed with the last of them."""
        return cls._of_user.setdefault(user, next(cls._of_user.values(), None) or cls())

    @classmethod
    def release(cls) -> None:
        cls._of_user.clear()

    def take(self, shape: tuple[int, int], dtype: np.dtype) -> np.ndarray | None:
        """None if there is no room for it."""
        with self._lock:
            start = max(self._taken_up_to, default=0)
            end = start + shape[0] * shape[1] * dtype.itemsize
            if end > len(self._memory):
                return None
            self._taken_up_to[end] = part = np.ndarray(shape, dtype, self._memory, start)
            return part
