"""Runs queries on a compiled search, for the one-line calls and for `Search` alike."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import _arguments as arguments
from . import _core, _gradients
from ._particles import Particles, Targets
from ._places import HOST, Array, ArrayLike, TorchPlace

_RULES = ("target", "source", "mean", "max", "sum")
# No device holds this many, and the libraries' own sizes would soon overflow.
_TOO_MANY_ENTRIES = 2**44


class Query(NamedTuple):
    """`width` is that of padded rows, or None for edges."""

    quantities: str
    radius: float
    radii: Array | None
    rule: str
    most: int | None
    width: int | None
    targets: Targets | None
    half: bool
    with_self: bool
    is_sorted: bool


def _reach(particles: Particles, targets: Targets | None, cutoff: ArrayLike, rule: str) -> tuple[float, Array | None]:
    """One radius for all, or else one for each particle."""
    own = None if targets is None else targets.radii
    if own is not None and rule == "target":
        if cutoff is not None:
            raise ValueError("cutoff has no effect where target_radii alone decide; pass None for it")
        return 0.0, own[:0]
    if own is None and arguments.is_number(cutoff, "cutoff"):
        return arguments.number(cutoff, "cutoff"), None
    if own is None and targets and targets.points and rule != "source":
        raise ValueError("target_radii is missing: cutoff has the radii of the particles, and targets need their own")
    return 0.0, arguments.reals(cutoff, "cutoff", particles.points)


def within(
    particles: Particles,
    targets: Targets | None,
    cutoff: ArrayLike,
    rule: str | None,
    at_most: int | None,
    quantities: str,
    form: tuple[bool, bool, bool],
) -> Query:
    """`form` says whether the list is half, keeps the self pairs and is sorted."""
    word = "" if rule is None else arguments.choice(rule, "rule", _RULES)
    radius, radii = _reach(particles, targets, cutoff, word)
    if radii is not None and rule is None:
        raise ValueError(
            f"cutoff stands for a radius for each particle; say by `rule` how two combine: {', '.join(_RULES)}"
        )
    if radii is None and rule is not None:
        raise ValueError("rule combines the radii of two particles, and cutoff is one number; give an array")
    most = None if at_most is None else arguments.count(at_most, "at_most")
    return Query(arguments.letters(quantities, "ijSDd"), radius, radii, word, most, None, targets, *form)


def nearest(
    particles: Particles, targets: Targets | None, k: int, cutoff: ArrayLike | None, with_self: bool, quantities: str
) -> Query:
    is_unbounded = cutoff is None and not (targets and targets.radii is not None)
    radius, radii = _reach(particles, targets, math.inf if is_unbounded else cutoff, "target")
    k, quantities = arguments.count(k, "k"), arguments.letters(quantities, "jSDd")
    return Query(quantities, radius, radii, "target", k, k, targets, False, with_self, False)


def _is_differentiable(particles: Particles, query: Query) -> bool:
    if not query.quantities.strip("ijS"):
        return False
    points = query.targets and query.targets.points
    if not isinstance(particles.points.place, TorchPlace):
        results = f"{particles.points.place.description}, like the positions,"
        arguments.refuse_gradients(results, cell=particles.cells.tensor, targets=points and points.given)
        return False
    return particles.needs_gradient() or bool(points and arguments.needs_gradient(points.given, "targets"))


def run(search: _core.Search, particles: Particles, query: Query, *, is_new: bool) -> Any:
    """The query's quantities. The search takes the particles first if they are new to it."""
    points, place, width = particles.points, particles.points.place, query.width
    is_differentiable = _is_differentiable(particles, query)
    wanted = ("ijS" if width is None else "jS") if is_differentiable else query.quantities
    reach = (query.radius, None if query.radii is None else (place.capsule(query.radii), query.rule), query.most)
    targets = None if query.targets is None else place.capsules(*query.targets.arrays())
    form = (bool(query.half), bool(query.with_self), bool(query.is_sorted), "S" in wanted, "D" in wanted, "d" in wanted)
    news, stream = particles.capsules() if is_new else None, place.stream()
    try:
        rows, pairs = search.run(stream, news, reach, targets, form)
    except ValueError as error:
        raise arguments.named(error) from None

    if width and rows * width >= _TOO_MANY_ENTRIES:
        raise MemoryError(f"out of memory: k is {width}, so the results take over {4 * rows * width} bytes")
    each = (pairs,) if width is None else (rows, width)
    vector = (*each, points.dimensions)
    i, j, shifts, vectors, distances = arrays = place.results(
        (
            (each, "int64") if "i" in wanted else None,
            (each, "int64") if "j" in wanted else None,
            (vector, "int32") if "S" in wanted else None,
            (vector, points.dtype) if "D" in wanted else None,
            (each, points.dtype) if "d" in wanted else None,
        )
    )
    search.export(stream, width, place.capsules(*arrays))
    results = {"i": i, "j": j, "S": shifts, "D": vectors, "d": distances}
    if is_differentiable:
        _gradients.measure(particles, query.targets, results, query.quantities)
    if points.dtype != points.result_dtype:
        results.update(D=points.result(results["D"], "a vector"), d=points.result(results["d"], "a distance"))
    return arguments.pick(query.quantities, results)


def histogram(
    search: _core.Search, particles: Particles, targets: Targets | None, edges: ArrayLike, *, is_new: bool
) -> Array:
    place, edges = particles.points.place, arguments.host_reals(edges, "edges")
    if edges.ndim != 1:
        raise ValueError(f"edges has the shape {edges.shape}; give the edges of the bins, such as linspace(0, 5, 101)")
    news = particles.capsules() if is_new else None
    capsules = None if targets is None else place.capsules(*targets.arrays())
    try:
        counts = search.histogram(place.stream(), news, HOST.capsule(edges), capsules)
    except ValueError as error:
        raise arguments.named(error, cutoff="edges") from None
    return place.from_numpy(np.frombuffer(counts, np.int64).copy())
