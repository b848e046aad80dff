"""A drop-in for `ase.neighborlist.neighbor_list`."""

from collections.abc import Mapping, Sized
from typing import Any, cast

import numpy as np

from . import _arguments, _neighbors
from ._errors import bad_type, described
from ._libraries import Array

__all__ = ["neighbor_list"]


def _atomic_number(element: Any) -> int:
    from ase.data import atomic_numbers

    if isinstance(element, str) and element not in atomic_numbers:
        raise ValueError(f"cutoff names the element {element!r}; use a symbol such as 'He', or an atomic number")
    return int(atomic_numbers[element]) if isinstance(element, str) else _arguments.count(element, "an element")


def _table(cutoffs: Mapping[Any, Any], elements: Array) -> Array:
    """The cutoff of each two of the `elements`. A later entry replaces an earlier one, as in ASE."""
    table = np.zeros((len(elements), len(elements)))
    for pair, value in cutoffs.items():
        if not isinstance(pair, Sized) or len(pair) != 2:
            raise ValueError(f"cutoff has the key {pair!r}; each must be a pair of elements, such as ('H', 'O')")
        radius = _arguments.number(value, f"cutoff[{pair!r}]")
        if not 0 <= radius < np.inf:
            raise ValueError(f"cutoff[{pair!r}] is {radius}; it must be finite, and not negative")
        first, second = (elements == _atomic_number(element) for element in cast(Any, pair))
        table[np.outer(first, second) | np.outer(second, first)] = radius
    return table


def neighbor_list(
    quantities: str,
    atoms: Any = None,
    cutoff: Any = None,
    self_interaction: bool = False,
    max_nbins: float = 1e6,
    *,
    a: Any = None,
    device: object = None,
) -> Any:
    """The pairs that ASE finds in an `ase.Atoms`, sorted by i as there.

    Args:
        quantities: Which arrays to return, of `i`, `j`, `S`, `D` and `d`.
        atoms: The positions, the cell and its periodic axes.
        cutoff: One radius for all; a radius for each atom, so that two are neighbors where their spheres overlap; or
            a dictionary by pair of elements, such as `{("H", "O"): 1.2, (8, 8): 3.0}`. A missing pair has no neighbors.
        self_interaction: Keeps the pair of each atom with itself.
        max_nbins: ASE's limit on its bins. There are none here, so it has no effect.
        a: ASE's name for `atoms`.
        device: "cuda" or such as "cuda:1" sends the work to a GPU.

    >>> from ase.build import molecule
    >>> i, j = nearkin.ase.neighbor_list("ij", molecule("H2O"), {("H", "O"): 1.2})
    >>> i.tolist(), j.tolist()
    ([0, 0, 1, 2], [1, 2, 0, 0])
    """
    atoms = a if atoms is None else atoms
    if not hasattr(atoms, "get_cell"):
        raise bad_type("atoms", f"must be an ase.Atoms, not {type(atoms).__name__}")
    quantities = _arguments.letters("".join(quantities), "ijSDd")

    def search(radii: Any, rule: str | None, letters: str) -> dict[str, Array]:
        arguments = (atoms.positions, radii, atoms.get_cell(complete=True).array, atoms.pbc, None, False, letters)
        found = _neighbors.neighbor_list(*arguments, rule=rule, with_self=self_interaction, device=device)
        return dict(zip(letters, found if len(letters) > 1 else [found], strict=True))

    if isinstance(cutoff, Mapping):
        elements, kinds = np.unique(atoms.numbers, return_inverse=True)
        try:
            table = _table(cutoff, elements)
        except (TypeError, ValueError) as error:
            described(error, "cutoff")
            raise
        found = search(table.max(axis=1, initial=0)[kinds], "target", quantities + "ijd")
        is_kept = found["d"] < table[kinds[found["i"]], kinds[found["j"]]]
        found = {letter: found[letter][is_kept] for letter in quantities}
    else:
        found = search(cutoff, None if _arguments.is_number(cutoff, "cutoff") else "sum", quantities)
    if "S" in found:
        found["S"] = found["S"].astype(int)
    return _arguments.pick(quantities, found)
