"""The order of particles along a space-filling curve."""

from . import _core
from ._arguments import Points, choice, named
from ._devices import borrow, choose_gpu
from ._places import Array, ArrayLike


def curve_order(positions: ArrayLike, *, curve: str = "hilbert", device: object = None) -> Array:
    """The indices, as int64, that put the particles in order along the "hilbert" or the "morton" curve.

    Particles that are close in `positions[order]` are close in space. The order is the same on every device.

    >>> nearkin.curve_order([[0.0], [3.0], [1.0]]).tolist()
    [0, 2, 1]
    """
    gpu = choose_gpu(device, positions)
    points = Points(positions, "positions", gpu)
    place, gpu = points.place, gpu if points.place.gpu is None else points.place.gpu
    is_hilbert = choice(curve, "curve", ("hilbert", "morton")) == "hilbert"
    arguments = (points.dtype == "float64", points.dimensions, is_hilbert)
    (order,) = place.results([((points.count,), "int32")])
    try:
        with borrow(_core.Order, gpu, arguments) as sorter:
            sorter.run(place.stream(), place.capsule(points.array), place.capsule(order))
    except ValueError as error:
        raise named(error) from None
    return place.cast(order, "int64")
