"""nearkin on CUDA tensors, beside vesin and beside the same output from Rust."""

import math
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import torch
import vesin
from measure import Call, Row, fingerprint, plummer, timed, uniform

import nearkin

# The rows of a large result that are compared with brute force.
SAMPLE = 16


def on_gpu(call: Call) -> tuple[float, Any]:
    return timed(call, torch.cuda.current_stream().synchronize, math.inf)


def upload(array: Any) -> Any:
    return torch.tensor(array.astype(np.float32), device="cuda")


def beside_vesin(name: str, count: int) -> Iterator[Row]:
    """vesin works in float64 and keeps its output, so it gets that type and makes no copy."""
    points, radius = uniform(count, 32)
    points, cell = upload(points), torch.eye(3, dtype=torch.float64, device="cuda")
    calculator, pbc = vesin.NeighborList(cutoff=radius, full_list=True), torch.ones(3, dtype=torch.bool, device="cuda")
    peer_ms, expected = on_gpu(partial(calculator.compute, points.double(), cell, pbc, "ij", copy=False))
    for suffix, box in [("", np.eye(3)), ("-cuda-cell", cell)]:
        ms, pairs = on_gpu(partial(nearkin.neighbor_list, points, radius, box, quantities="ij"))
        yield Row(name + suffix, ms, "vesin", peer_ms, fingerprint(*pairs) == fingerprint(*expected))


def sampled_vectors(points: Any) -> Iterator[tuple[int, Any]]:
    for row in range(0, len(points), len(points) // SAMPLE):
        yield row, points.double() - points[row].double()


def edges(cell: float | None) -> tuple[float, bool]:
    points, radius = uniform(2**22, 100)
    points = upload(points)
    ms, (i, j, _) = on_gpu(lambda: nearkin.neighbor_list(points, radius, cell))

    def is_right(row: int, vectors: Any) -> bool:
        is_near = (vectors - vectors.round() if cell else vectors).norm(dim=1) < radius
        is_near[row] = False
        start, end = torch.searchsorted(i, torch.tensor([row, row + 1], device="cuda")).tolist()
        return bool(j[start:end].sort().values.equal(is_near.nonzero()[:, 0]))

    return ms, all(is_right(*each) for each in sampled_vectors(points))


def nearest() -> tuple[float, bool]:
    points = upload(uniform(2**22, 0)[0])
    ms, (_, j) = on_gpu(lambda: nearkin.nearest(points, 32))
    sample = sampled_vectors(points)
    return ms, all(j[row].equal(vectors.norm(dim=1).topk(33, largest=False).indices[1:]) for row, vectors in sample)


def gravity() -> tuple[float, bool]:
    """The tolerance bounds a percentile, which so small a sample cannot show: none may be over three times it."""
    count, length = 2**23, 1e-4
    points, masses = upload(plummer(count)), upload(np.full(count, 1 / count))
    ms, (found, _) = on_gpu(lambda: nearkin.gravity(points, masses, nearkin.Plummer(length)))

    def error(row: int, vectors: Any) -> float:
        exact = (vectors / (vectors.square().sum(dim=1, keepdim=True) + length**2) ** 1.5).mean(dim=0)
        return float((found[row] - exact).norm() / exact.norm())

    return ms, all(error(*each) < 3e-3 for each in sampled_vectors(points))


def rows(rust_ms: dict[str, float]) -> Iterator[Row]:
    for name, count in [("1k", 2**10), ("8k", 2**13), ("64k", 2**16)]:
        yield from beside_vesin(f"search/periodic-32-{name}", count)
    large: dict[str, Call] = {
        "export/uniform-100-edges": partial(edges, None),
        "export/periodic-100-edges": partial(edges, 1.0),
        "export/knn-32-padded": nearest,
        "gravity/tree-8m": gravity,
    }
    for name, workload in large.items():
        ms, is_right = workload()
        yield Row(name, ms, "nearkin from Rust", rust_ms.get(name), is_right)
