"""The order of particles along a space-filling curve."""

from . import _core
from ._arguments import Points, choice
from ._devices import borrow, choose_gpu
from ._libraries import Array, ArrayLike


def curve_order(positions: ArrayLike, *, curve: str = "hilbert", device: object = None) -> Array:
    """The indices, as int64, that put the particles in order along the "hilbert" or the "morton" curve.

    Particles that are close in `positions[order]` are close in space. The order is the same on every device.

    >>> nearkin.curve_order([[0.0], [3.0], [1.0]]).tolist()
    [0, 2, 1]
    """
    gpu = choose_gpu(device, positions)
    points = Points(positions, "positions", gpu)
    library, gpu = points.library, gpu if points.library.gpu is None else points.library.gpu
    curve = choice(curve, "curve", ("hilbert", "morton"))
    (order,) = library.results([((points.count,), "int32")])
    with borrow(_core.CurveOrder, gpu, (points.dimensions, curve)) as sorter:
        sorter.sort(library.stream(), library.capsule(points.array), library.capsule(order))
    return library.cast(order, "int64")
