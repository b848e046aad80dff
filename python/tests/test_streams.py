"""Work on a GPU is ordered on the caller's current stream."""

import numpy as np
from numpy.testing import assert_allclose
from systems import assert_same_pairs

import nearkin

POSITIONS = np.random.default_rng(0).random((4096, 3), np.float32)
CYCLES = 100_000_000
SPIN = """extern "C" __global__ void spin(long long cycles) {
    for (long long start = clock64(); clock64() - start < cycles;) {}
}"""


def behind_a_slow_kernel(kind, work):
    """Runs `work` on a new stream, on positions that are NaN until a slow kernel ends, and are so again just after."""
    source = kind.put(POSITIONS)
    positions = source * np.nan
    if kind.name == "cupy":
        stream, spin = kind.cupy.cuda.Stream(non_blocking=True), kind.cupy.RawKernel(SPIN, "spin")
        current, synchronize = stream, kind.cupy.cuda.runtime.deviceSynchronize
    else:
        stream, synchronize = kind.torch.cuda.Stream(), kind.torch.cuda.synchronize
        current = kind.torch.cuda.stream(stream)
    with current:
        # The first round loads every kernel, which would wait for the slow one.
        for cycles in [0, CYCLES]:
            synchronize()
            spin((1,), (1,), (np.int64(cycles),)) if kind.name == "cupy" else kind.torch.cuda._sleep(cycles)
            positions[:] = source
            is_pending = not (stream.done if kind.name == "cupy" else stream.query())
            found = work(positions)
            results = tuple(result + 0 for result in found)
            positions[:] = np.nan
            # The next round may get the same memory, which must not hold the answer already.
            for result in found:
                result[:] = 0
            del found, result
        assert is_pending
        return kind.get(results)


def test_a_list_waits_for_the_stream_and_the_stream_for_the_list(on_gpu):
    found = behind_a_slow_kernel(on_gpu, lambda x: nearkin.neighbor_list(x, 0.2, 1.0, quantities="ijSd"))
    assert_same_pairs(found, nearkin.neighbor_list(POSITIONS, 0.2, 1.0, quantities="ijSd"))


def test_so_does_gravity(on_gpu):
    (found,) = behind_a_slow_kernel(on_gpu, lambda x: [nearkin.gravity(x, x[:, 0], method="direct", quantities="p")])
    assert_allclose(found, nearkin.gravity(POSITIONS, POSITIONS[:, 0], method="direct", quantities="p"), rtol=1e-4)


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
