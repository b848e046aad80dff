"""What the objects that are kept between calls share."""

import os
import threading
import weakref
from typing import NoReturn

from ._errors import described

_objects: "weakref.WeakSet[Locked]" = weakref.WeakSet()


class Locked:
    """Threads take turns on it, and it cannot be copied."""

    def __init__(self) -> None:
        self._lock, self._was_locked_at_fork = threading.Lock(), False
        _objects.add(self)

    def _locked(self) -> "threading.Lock":
        if self._was_locked_at_fork:
            name = type(self).__name__
            message = f"another thread was using this {name} when the process forked; make a new one"
            raise described(RuntimeError(message))
        return self._lock

    def __reduce__(self) -> NoReturn:
        message = f"a {type(self).__name__} cannot be copied or pickled; make a new one from the positions"
        raise described(TypeError(message))


def _mark_locked() -> None:
    """The thread that holds an object's lock does not exist in a forked child, so it would never be released."""
    for each in _objects:
        each._was_locked_at_fork = each._lock.locked()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_mark_locked)
