"""Any layout and type of array gives the right answer."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from systems import assert_same_pairs, brute_force

import nearkin

GRID = np.random.default_rng(0).integers(0, 12, (50, 3))
PAIRS = brute_force(GRID, 4.0)


def read_only(array):
    array.flags.writeable = False
    return array


def in_records(array, *other):
    records = np.zeros(len(array), [*other, ("position", float, 3)])
    records["position"] = array
    return records["position"]


HOST_FORMS = {
    "list": lambda grid: grid.tolist(),
    "tuples": lambda grid: tuple(map(tuple, grid.astype(float))),
    "uint8": lambda grid: grid.astype(np.uint8),
    "longdouble": lambda grid: grid.astype(np.longdouble),
    "big-endian": lambda grid: grid.astype(">f4"),
    "read-only": lambda grid: read_only(grid.astype(float)),
    "read-only view": lambda grid: read_only(np.asfortranarray(grid, float)),
    "backward": lambda grid: grid[::-1, ::-1].astype(float, order="C")[::-1, ::-1],
    "field": lambda grid: in_records(grid, ("mass", float)),
    "unaligned field": lambda grid: in_records(grid, ("flag", np.uint8)),
    "unmasked": lambda grid: np.ma.array(grid, float),
}

FORMS = {
    "integers": lambda put: put(GRID),
    "float16": lambda put: put(GRID.astype(np.float16)),
    "fortran": lambda put: put(np.ascontiguousarray(GRID.T, np.float32)).T,
    "every other row": lambda put: put(np.repeat(GRID, 2, axis=0).astype(float))[1::2],
    "columns of a table": lambda put: put(np.repeat(GRID, 2, axis=1).astype(np.float32))[:, 1::2],
    "xyzw": lambda put: put(np.pad(GRID, ((1, 0), (1, 0))).astype(np.float32))[1:, 1:],
}


@pytest.mark.parametrize("form", HOST_FORMS)
def test_what_numpy_can_read_works(form):
    positions = HOST_FORMS[form](GRID)
    assert_same_pairs(nearkin.neighbor_list(positions, 4, quantities="ijSD"), PAIRS)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64, np.int32, np.uint8])
def test_a_cell_and_its_flags_may_be_strided_and_of_any_type(kind, dtype):
    cell, pbc = np.array([[12, 0, 0], [3, 13, 0], [1, 2, 14]]), np.array([True, False, True])
    views = kind.put(cell.T.astype(dtype, order="C")).T, kind.put(np.repeat(pbc, 2))[::2]
    found = kind.get(nearkin.neighbor_list(kind.put(GRID), 4.0, *views, **kind.options))
    assert_same_pairs(found, nearkin.neighbor_list(GRID, 4.0, cell, pbc))


@pytest.mark.parametrize("form", FORMS)
def test_strides_and_types_do_not_change_any_result(kind, form):
    positions, plain = FORMS[form](kind.put), GRID.astype(np.float32)
    found = kind.get(nearkin.neighbor_list(positions, 4.0, quantities="ijSD", **kind.options))
    assert found[3].dtype == (np.float64 if form in ("integers", "every other row") else np.float32)
    assert_same_pairs(found, PAIRS)
    found = nearkin.nearest(positions, 3, targets=positions, quantities="j", **kind.options)
    assert_array_equal(kind.get(found), nearkin.nearest(plain, 3, targets=plain, quantities="j"))
    assert_array_equal(kind.get(nearkin.curve_order(positions, **kind.options)), nearkin.curve_order(plain))
    found = nearkin.gravity(positions, positions[:, 0], 1.0, quantities="p", **kind.options)
    np.testing.assert_allclose(kind.get(found), nearkin.gravity(plain, plain[:, 0], 1.0, quantities="p"), rtol=1e-5)
    assert nearkin.PairList(positions, 4.0, **kind.options).stats().pairs == len(PAIRS[0]) // 2


def test_one_row_and_broadcast_rows_work():
    assert nearkin.neighbor_list(np.ones((3, 8))[:, :1].T, 1.5, [1, 9, 9], quantities="j").tolist() == [0, 0]
    pile = np.broadcast_to([1.0, 2.0, 3.0], (3, 3))
    radii = np.broadcast_to(1.0, 3)
    assert nearkin.neighbor_list(pile, radii, rule="sum", quantities="i").tolist() == [0, 0, 1, 1, 2, 2]


def test_a_backward_cupy_view_works(on_gpu):
    flipped = on_gpu.put(GRID[::-1].astype(np.float32))
    positions = flipped[::-1] if on_gpu.name == "cupy" else flipped.flip(0)
    assert_same_pairs(on_gpu.get(nearkin.neighbor_list(positions, 4.0)), PAIRS)


def test_a_lazily_negated_tensor_has_its_sign(tensors):
    real = tensors.put(GRID.astype(np.float32))
    positions = tensors.torch.complex(real, -real).conj().imag
    assert positions.is_neg()
    assert_same_pairs(tensors.get(nearkin.neighbor_list(positions, 4.0, quantities="ijSD")), PAIRS)


def test_lists_and_numbers_go_with_any_kind_of_positions(kind):
    positions, options = kind.put(GRID.astype(np.float32)), kind.options
    found = nearkin.neighbor_list(positions, [2] * 50, batch=[0] * 50, rule="sum", target_indices=range(50), **options)
    assert_same_pairs(kind.get(found), PAIRS)
    for cutoff in [np.float32(4), np.array(4), kind.put(4.0)]:
        assert_same_pairs(kind.get(nearkin.neighbor_list(positions, cutoff, np.eye(3) * 99, **options)), PAIRS)


def test_strided_positions_are_not_copied():
    table = np.random.default_rng(0).random((100_000, 5))
    tracemalloc.start()
    pairs = nearkin.neighbor_list(table[:, 1:4], 0.0, quantities="i")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(pairs) == 0 and peak < table.nbytes // 100
