"""Has the compiled half write edges whose number is not known beforehand.

They are found as a list and then copied. A GPU instead guesses their number from the last such query and writes them at
once, which saves it a pass and its caller a wait.
"""

from typing import Any, NamedTuple, TypeAlias

from . import _core
from ._libraries import Array, Layouts, Library

Arrays: TypeAlias = dict[str, Array]

_MOST_GUESSES = 256

# By a query's options: its last number of rows, and the pairs to expect in each.
_guesses: dict[object, tuple[int, float]] = {}


class Wanted(NamedTuple):
    """Some quantities by their letters, and what else settles their shapes and types."""

    letters: str
    rows: int
    dimensions: int
    real: str
    ends: str

    def layouts(self, *each: int) -> Layouts:
        """`each` is the shape of what has one number for a pair."""
        letters, rows, dimensions, real, ends = self
        layouts: Layouts = {}
        for letter in letters:
            if letter in "ij":
                layouts[letter] = each, ends
            elif letter in "SD":
                layouts[letter] = (*each, dimensions), "int32" if letter == "S" else real
            elif letter == "d":
                layouts[letter] = each, real
            else:
                layouts[letter] = ((), "int64") if letter == "n" else ((rows,), "int32")
        return layouts


def find(
    search: _core.Search, library: Library, arrays: Arrays, options: dict[str, Any], wanted: Wanted
) -> tuple[Arrays, int]:
    """The results, and the number of pairs."""
    if not (library.can_shorten and options["quantities"]) or "at_most" in options:
        return _listed(search, library, arrays, options, wanted)
    key, rows = (options.get("cutoff"), options["half"], arrays.get("batch") is None), wanted.rows
    last_rows, expected = _guesses.get(key, (0, 0.0))
    room, found = int(1.03 * expected * rows) + 64, None
    if 0 < rows <= 2 * last_rows:
        found = _within(room, search, library, arrays, options, wanted)
    found = found or _listed(search, library, arrays, options, wanted)
    if len(_guesses) >= _MOST_GUESSES:
        _guesses.clear()
    # Batches differ, so the guess comes down slowly.
    each = found[1] / (rows or 1)
    _guesses[key] = rows, max(each, min(0.995 * expected, 1.2 * each))
    return found


def _listed(
    search: _core.Search, library: Library, arrays: Arrays, options: dict[str, Any], wanted: Wanted
) -> tuple[Arrays, int]:
    pairs = search.run(library.arguments(arrays, options))
    results = library.results(wanted.layouts(pairs))
    search.export(library.arguments(results))
    return results, pairs


def _within(
    room: int, search: _core.Search, library: Library, arrays: Arrays, options: dict[str, Any], wanted: Wanted
) -> tuple[Arrays, int] | None:
    """None unless the pairs fit in that `room`, and that in the memory."""
    try:
        results = library.results(wanted.layouts(room))
        pairs = search.edges(library.arguments(arrays | results, options))
    except MemoryError:
        return None
    if pairs is None:
        return None
    is_wasteful = 4 * pairs < 3 * (room - 64)
    for letter in wanted.letters:
        if letter != "c":
            short = library.shortened(results[letter], pairs)
            results[letter] = library.copy(short) if is_wasteful else short
    return results, pairs
