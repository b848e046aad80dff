"""Runs queries on a compiled search, for the one-line calls and for `Search` alike."""

import math
from typing import Any

import numpy as np

from . import _arguments as arguments
from . import _gradients
from ._arguments import is_wide
from ._errors import bad_value, described
from ._libraries import HOST, Array, ArrayLike
from ._particles import Particles, Targets

_RULES = ("target", "source", "mean", "max", "sum")
# No device holds this many, and the libraries' own sizes would soon overflow.
_TOO_MANY_ENTRIES = 2**44


class Query:
    """The particles, the cutoff and the targets of one call, in a type that rounds none of them."""

    def __init__(
        self,
        particles: Particles,
        cutoff: ArrayLike,
        targets: ArrayLike,
        target_indices: ArrayLike,
        target_radii: ArrayLike,
        target_batch: ArrayLike,
    ) -> None:
        # One cutoff for all is never rounded, unless radii join it.
        self.has_one_radius = target_radii is None and (cutoff is None or arguments.is_number(cutoff, "cutoff"))
        if particles.points.dtype == "float32":
            radii = None if self.has_one_radius else cutoff
            if is_wide(targets, "targets") or is_wide(radii, "cutoff") or is_wide(target_radii, "target_radii"):
                particles = particles.widened()
        self.particles, self.cutoff = particles, cutoff
        self.targets = Targets(particles.points, targets, target_indices, target_radii, target_batch)
        if targets is not None and (target_batch is None) != (particles.batch is None):
            complaint = "gives the system of each of `targets`; give it if and only if there is a batch"
            raise bad_value("target_batch", complaint)

    def _radius(self, cutoff: ArrayLike, rule: str | None) -> dict[str, object]:
        """One radius for all, or else one for each particle, as the compiled half takes it."""
        points, own = self.particles.points, self.targets.arrays.get("target_radii")
        if self.has_one_radius:
            return {"cutoff": arguments.number(cutoff, "cutoff", round_up=True)}
        if own is None and self.targets.points and rule != "source":
            complaint = "is missing: cutoff has the radii of the particles, and targets need their own"
            raise bad_value("target_radii", complaint)
        if own is None or rule != "target":
            radii = arguments.reals(cutoff, "cutoff", points, exact=True)
        elif cutoff is None:
            radii = own[:0]
        else:
            raise bad_value("cutoff", "has no effect where target_radii alone decide; pass None for it")
        return {"radii": points.library.capsule(radii), "rule": rule}

    def within(
        self, quantities: str, rule: str | None, at_most: int | None, *, half: bool, sorted: bool, with_self: bool
    ) -> Any:
        options = self._radius(self.cutoff, None if rule is None else arguments.choice(rule, "rule", _RULES))
        if rule is None and not self.has_one_radius:
            way_out = f"say by `rule` how two combine: {', '.join(_RULES)}"
            raise bad_value("cutoff", f"stands for a radius for each particle; {way_out}")
        if rule is not None and self.has_one_radius:
            raise bad_value("rule", "combines the radii of two particles, and cutoff is one number; give an array")
        most = None if at_most is None else arguments.count(at_most, "at_most")
        options.update(at_most=most, half=bool(half), sorted=bool(sorted), with_self=bool(with_self))
        try:
            return self._list(arguments.letters(quantities, "ijSDd"), None, options)
        except ValueError as error:
            if getattr(error, "argument", None) == "k":
                described(error, "at_most")
            raise

    def nearest(self, k: int, quantities: str, *, with_self: bool) -> Any:
        options = self._radius(math.inf if self.cutoff is None and self.has_one_radius else self.cutoff, "target")
        k = arguments.count(k, "k")
        options.update(at_most=k, half=False, sorted=False, with_self=bool(with_self))
        return self._list(arguments.letters(quantities, "jSDd"), k, options)

    def _list(self, quantities: str, width: int | None, options: dict[str, object]) -> Any:
        """`width` is that of padded rows, or None for edges."""
        particles, points, library = self.particles, self.particles.points, self.particles.points.library
        is_differentiable = quantities.strip("ijS") and _gradients.are_needed(particles, self.targets)
        options["quantities"] = wanted = ("ijS" if width is None else "jS") if is_differentiable else quantities
        with particles.search() as search:
            rows, pairs = particles.call(search.run, self.targets.arrays, options)
            if width and rows * width >= _TOO_MANY_ENTRIES:
                message = f"out of memory: k is {width}, so the results take over {4 * rows * width} bytes"
                raise described(MemoryError(message), "k", None, 4 * rows * width)
            each = (pairs,) if width is None else (rows, width)
            vector, index, real = (*each, points.dimensions), (each, "int64"), points.dtype
            layouts = {"i": index, "j": index, "S": (vector, "int32"), "D": (vector, real), "d": (each, real)}
            results = library.results({letter: layouts[letter] for letter in wanted})
            search.export(library.arguments(results, {"width": width}))
        if is_differentiable:
            _gradients.measure(particles, self.targets, results, quantities)
        if points.dtype != points.result_dtype:
            for letter in sorted({"D", "d"}.intersection(quantities)):
                results[letter] = points.result(results[letter], "a vector" if letter == "D" else "a distance")
        return arguments.pick(quantities, results)

    def histogram(self, edges: ArrayLike) -> Array:
        particles, edges = self.particles, arguments.host_reals(edges, "edges", exact=True)
        if edges.ndim != 1:
            way_out = "give the edges of the bins, such as linspace(0, 5, 101)"
            raise bad_value("edges", f"has the shape {edges.shape}; {way_out}")
        with particles.search() as search:
            counts = particles.call(search.histogram, self.targets.arrays, {"edges": HOST.capsule(edges)})
        return particles.points.library.from_numpy(np.frombuffer(counts, np.int64).copy())
