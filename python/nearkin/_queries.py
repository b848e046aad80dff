"""Runs queries on a compiled search, for the one-line calls and for `Search` alike."""

import math
from typing import Any, NamedTuple, TypedDict

import numpy as np

from . import _arguments as arguments
from . import _core, _gradients
from ._errors import bad_value, described
from ._libraries import HOST, Array, ArrayLike, TorchLibrary
from ._particles import Particles, Targets

_RULES = ("target", "source", "mean", "max", "sum")
# No device holds this many, and the libraries' own sizes would soon overflow.
_TOO_MANY_ENTRIES = 2**44


class Options(TypedDict):
    """The keywords of `neighbor_list` that choose among the pairs and order them."""

    half: bool
    with_self: bool
    sorted: bool


class Query(NamedTuple):
    """`width` is that of padded rows, or None for edges."""

    quantities: str
    radius: float
    radii: Array | None
    rule: str
    most: int | None
    width: int | None
    targets: Targets | None
    options: Options


def _radius(particles: Particles, targets: Targets | None, cutoff: ArrayLike, rule: str) -> tuple[float, Array | None]:
    """One radius for all, or else one for each particle."""
    own = None if targets is None else targets.radii
    if own is not None and rule == "target":
        if cutoff is not None:
            raise bad_value("cutoff", "has no effect where target_radii alone decide; pass None for it")
        return 0.0, own[:0]
    if own is None and arguments.is_number(cutoff, "cutoff"):
        return arguments.number(cutoff, "cutoff"), None
    if own is None and targets and targets.points and rule != "source":
        raise bad_value("target_radii", "is missing: cutoff has the radii of the particles, and targets need their own")
    return 0.0, arguments.reals(cutoff, "cutoff", particles.points)


def within(
    particles: Particles,
    targets: Targets | None,
    cutoff: ArrayLike,
    rule: str | None,
    at_most: int | None,
    quantities: str,
    options: Options,
) -> Query:
    word = "" if rule is None else arguments.choice(rule, "rule", _RULES)
    radius, radii = _radius(particles, targets, cutoff, word)
    if radii is not None and rule is None:
        raise bad_value(
            "cutoff", f"stands for a radius for each particle; say by `rule` how two combine: {', '.join(_RULES)}"
        )
    if radii is None and rule is not None:
        raise bad_value("rule", "combines the radii of two particles, and cutoff is one number; give an array")
    most = None if at_most is None else arguments.count(at_most, "at_most")
    return Query(arguments.letters(quantities, "ijSDd"), radius, radii, word, most, None, targets, options)


def nearest(
    particles: Particles, targets: Targets | None, k: int, cutoff: ArrayLike | None, with_self: bool, quantities: str
) -> Query:
    is_unbounded = cutoff is None and not (targets and targets.radii is not None)
    radius, radii = _radius(particles, targets, math.inf if is_unbounded else cutoff, "target")
    k, quantities = arguments.count(k, "k"), arguments.letters(quantities, "jSDd")
    options: Options = {"half": False, "with_self": bool(with_self), "sorted": False}
    return Query(quantities, radius, radii, "target", k, k, targets, options)


def _is_differentiable(particles: Particles, query: Query) -> bool:
    if not query.quantities.strip("ijS"):
        return False
    points = query.targets and query.targets.points
    if not isinstance(particles.points.library, TorchLibrary):
        results = f"{particles.points.library.description}, like the positions,"
        arguments.refuse_gradients(results, cell=particles.cells.tensor, targets=points and points.given)
        return False
    return particles.needs_gradient() or bool(points and arguments.needs_gradient(points.given, "targets"))


def _explain_clipped(error: ValueError, particles: Particles, targets: Targets | None) -> None:
    of_targets = {"target_indices": targets.indices, "target_batch": targets.batch} if targets else {}
    arguments.explain_clipped(error, particles.points.library, batch=particles.batch, **of_targets)


def run(search: _core.Search, particles: Particles, query: Query, *, is_new: bool) -> Any:
    """The query's quantities. The search takes the particles first if they are new to it."""
    points, library, width = particles.points, particles.points.library, query.width
    is_differentiable = _is_differentiable(particles, query)
    wanted = ("ijS" if width is None else "jS") if is_differentiable else query.quantities
    fields = {
        "cutoff": query.radius,
        "radii": None if query.radii is None else (library.capsule(query.radii), query.rule),
        "at_most": query.most,
        "shifts": "S" in wanted,
        "vectors": "D" in wanted,
        "distances": "d" in wanted,
        **query.options,
    }
    new, stream = particles.capsules() if is_new else None, library.stream()
    try:
        rows, pairs = search.run(stream, new, fields, query.targets.capsules(library) if query.targets else None)
    except ValueError as error:
        _explain_clipped(error, particles, query.targets)
        if width is None and getattr(error, "argument", None) == "k":
            described(error, "at_most")
        raise

    if width and rows * width >= _TOO_MANY_ENTRIES:
        size = 4 * rows * width
        raise described(
            MemoryError(f"out of memory: k is {width}, so the results take over {size} bytes"), "k", None, size
        )
    each = (pairs,) if width is None else (rows, width)
    vector = (*each, points.dimensions)
    i, j, shifts, vectors, distances = library.results(
        (
            (each, "int64") if "i" in wanted else None,
            (each, "int64") if "j" in wanted else None,
            (vector, "int32") if "S" in wanted else None,
            (vector, points.dtype) if "D" in wanted else None,
            (each, points.dtype) if "d" in wanted else None,
        )
    )
    outputs = {
        "width": width,
        "i": None if i is None else library.capsule(i),
        "j": None if j is None else library.capsule(j),
        "shifts": None if shifts is None else library.capsule(shifts),
        "vectors": None if vectors is None else library.capsule(vectors),
        "distances": None if distances is None else library.capsule(distances),
    }
    search.export(stream, outputs)
    results = {"i": i, "j": j, "S": shifts, "D": vectors, "d": distances}
    if is_differentiable:
        _gradients.measure(particles, query.targets, results, query.quantities)
    if points.dtype != points.result_dtype:
        results.update(D=points.result(results["D"], "a vector"), d=points.result(results["d"], "a distance"))
    return arguments.pick(query.quantities, results)


def histogram(
    search: _core.Search, particles: Particles, targets: Targets | None, edges: ArrayLike, *, is_new: bool
) -> Array:
    library, edges = particles.points.library, arguments.host_reals(edges, "edges")
    if edges.ndim != 1:
        raise bad_value(
            "edges", f"has the shape {edges.shape}; give the edges of the bins, such as linspace(0, 5, 101)"
        )
    new = particles.capsules() if is_new else None
    try:
        counts = search.histogram(
            library.stream(), new, HOST.capsule(edges), targets.capsules(library) if targets else None
        )
    except ValueError as error:
        _explain_clipped(error, particles, targets)
        raise
    return library.from_numpy(np.frombuffer(counts, np.int64).copy())
