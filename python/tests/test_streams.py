"""Work on a GPU is ordered on the caller's current stream."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from systems import assert_same_pairs

import nearkin

POSITIONS = np.random.default_rng(0).random((4096, 3), np.float32)
CYCLES = 100_000_000
SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""


class Stream:
    """A new stream, or the default one."""

    def __init__(self, kind, is_default=False):
        if kind.name == "cupy":
            cuda, spin = kind.cupy.cuda, kind.cupy.RawKernel(SPIN, "spin")
            stream = cuda.Stream.null if is_default else cuda.Stream(non_blocking=True)
            self.current, self.is_done, self.wait_for_all = stream, lambda: stream.done, cuda.runtime.deviceSynchronize
            self.spin = lambda cycles: spin((1,), (1,), (np.int64(cycles),))
        else:
            cuda = kind.torch.cuda
            stream = cuda.default_stream() if is_default else cuda.Stream()
            self.current, self.is_done, self.wait_for_all = cuda.stream(stream), stream.query, cuda.synchronize
            self.spin = cuda._sleep


def behind_a_slow_kernel(kind, work, is_default=False):
    """Runs `work` on a stream, on positions that are NaN until a slow kernel ends, and are so again just after."""
    source, stream = kind.put(POSITIONS), Stream(kind, is_default)
    positions = source * np.nan
    with stream.current:
        # The first round loads every kernel, which would wait for the slow one.
        for cycles in [0, CYCLES]:
            stream.wait_for_all()
            stream.spin(cycles)
            positions[:] = source
            is_pending = not stream.is_done()
            found = work(positions)
            results = tuple(result + 0 for result in found)
            positions[:] = np.nan
            # The next round may get the same memory, which must not hold the answer already.
            for result in found:
                result[:] = 0
            del found, result
        assert is_pending
        return kind.get(results)


@pytest.mark.parametrize("is_default", [False, True])
def test_a_list_waits_for_the_stream_and_the_stream_for_the_list(on_gpu, is_default):
    found = behind_a_slow_kernel(on_gpu, lambda x: nearkin.neighbor_list(x, 0.2, 1.0, quantities="ijSd"), is_default)
    assert_same_pairs(found, nearkin.neighbor_list(POSITIONS, 0.2, 1.0, quantities="ijSd"))


def test_so_does_gravity(on_gpu):
    (found,) = behind_a_slow_kernel(
        on_gpu, lambda x: [nearkin.gravity(x, x[:, 0], 0.01, method="direct", quantities="p")]
    )
    assert_allclose(
        found, nearkin.gravity(POSITIONS, POSITIONS[:, 0], 0.01, method="direct", quantities="p"), rtol=1e-4
    )


def test_a_cell_is_read_in_the_order_of_the_stream(on_gpu):
    ready = on_gpu.put(POSITIONS)
    found = behind_a_slow_kernel(on_gpu, lambda x: nearkin.neighbor_list(ready, 0.05, x[0] + 1))
    assert_same_pairs(found, nearkin.neighbor_list(POSITIONS, 0.05, POSITIONS[0] + 1))


@pytest.mark.parametrize("is_default_first", [False, True])
def test_a_query_waits_for_an_update_on_another_stream(on_gpu, is_default_first):
    first, then = Stream(on_gpu, is_default_first), Stream(on_gpu, not is_default_first)
    search = nearkin.Search(on_gpu.put(POSITIONS))
    for cycles, points in [(0, POSITIONS[::-1] / 2), (CYCLES, POSITIONS)]:
        positions = on_gpu.put(points)
        first.wait_for_all()
        with first.current:
            first.spin(cycles)
            search.update(positions)
        is_pending = not first.is_done()
        with then.current:
            found = on_gpu.get(search.neighbor_list(0.1))
    assert is_pending
    assert_same_pairs(found, nearkin.neighbor_list(POSITIONS, 0.1))


def test_objects_follow_the_caller_from_stream_to_stream_and_outlive_each(on_gpu):
    start, term = on_gpu.put(POSITIONS[::-1] / 2), nearkin.ReactionField(1, 1, 1)
    search, pairs = nearkin.Search(start), nearkin.PairList(start, 0.1, coulomb=term)

    def step(positions):
        search.update(positions)
        pairs.update(positions)
        return *search.neighbor_list(0.1), pairs.forces()

    expected = nearkin.PairList(POSITIONS, 0.1, coulomb=term).forces()
    for _ in range(2):
        *found, forces = behind_a_slow_kernel(on_gpu, step)
        assert_same_pairs(found, nearkin.neighbor_list(POSITIONS, 0.1))
        assert np.linalg.norm(forces - expected) < 1e-3 * np.linalg.norm(expected)
