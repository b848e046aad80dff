"""What the objects that are kept between calls share."""

import os
import threading
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NoReturn

_objects: "weakref.WeakSet[Kept]" = weakref.WeakSet()


class Kept:
    """Threads take turns on it, and it cannot be copied."""

    def __init__(self) -> None:
        self._lock, self._is_torn = threading.Lock(), False
        _objects.add(self)

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if self._is_torn:
            name = type(self).__name__
            raise RuntimeError(f"another thread was using this {name} when the process forked; make a new one")
        with self._lock:
            yield

    def __reduce__(self) -> NoReturn:
        raise TypeError(f"a {type(self).__name__} cannot be copied or pickled; make a new one from the positions")


def _mark_torn() -> None:
    """The thread that has an object's turn does not exist in a forked child, so the turn would never end."""
    for kept in _objects:
        kept._is_torn = kept._lock.locked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mark_torn)
