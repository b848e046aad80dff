// Positions to keys. It must give the bits that bounds.rs (the grid of cells) and table.rs (the curve) give.
#pragma once
#include "nearkin-sfc/curve/table.rs"
#include "nearkin-sfc/space/vector.cuh"

namespace nearkin {

template <class Key, int D>
constexpr int KEY_LEVELS = (sizeof(Key) * 8 - 1) / D;

struct CellGrid {
    Vec3<double> half_lo;
    double inverse;

    __device__ CellGrid(Vec3<double> lo, Vec3<double> hi) {
        double half_side = 0;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            half_lo[axis] = __dmul_rn(lo[axis], 0.5);
            half_side = fmax(half_side, __dsub_rn(__dmul_rn(hi[axis], 0.5), half_lo[axis]));
        }
        inverse = half_side > 0 ? fmin(1 / half_side, 1.7976931348623157e308) : 0;
    }

    // The coordinate, among 2^LEVELS, of the cell that holds `x`, or of the nearest. NaN gives 0.
    template <class Cell, int LEVELS>
    __device__ Cell cell(double x, int axis) const {
        constexpr Cell CELLS = Cell(1) << LEVELS;
        constexpr double SCALE = double(1ull << LEVELS / 2) * double(1ull << LEVELS / 2) * (1 + LEVELS % 2);
        double fraction = __dmul_rn(__dsub_rn(__dmul_rn(x, 0.5), half_lo[axis]), inverse);
        Cell cell;
        if constexpr (sizeof(Cell) == 4) {
            cell = __double2uint_rz(fraction * SCALE);  // saturates
        } else {
            cell = Cell(fmin(fmax(fraction, 0.0), 1.0) * SCALE);
        }
        return cell < CELLS ? cell : CELLS - 1;
    }
};

// The narrowest type that holds a cell's coordinate.
template <int LEVELS>
__device__ inline auto cell_type() {
    if constexpr (LEVELS < 32) {
        return u32();
    } else if constexpr (LEVELS < 64) {
        return u64();
    } else {
        return u128();
    }
}

// The key of a position, on the curve whose steps are in `table`.
template <class Key, int D>
__device__ inline Key encode_key(Vec3<double> position, const CellGrid& grid, const u16* table) {
    constexpr int LEVELS = KEY_LEVELS<Key, D>, STEP = STEP_LEVELS[D - 1];
    constexpr u32 STEP_MASK = (1u << D * STEP) - 1;
    using Cell = decltype(cell_type<LEVELS>());

    Cell cell[D];
#pragma unroll
    for (int axis = 0; axis < D; axis++) cell[axis] = grid.cell<Cell, LEVELS>(position[axis], axis);
    if (D == 1) return cell[0];

    Key key = 0;
    u32 entry = 0;
#pragma unroll
    for (int left = LEVELS; left > 0; left -= STEP) {
        int levels = left < STEP ? left : STEP, unused = STEP - levels;
        u32 index = entry & ~STEP_MASK;
#pragma unroll
        for (int axis = 0; axis < D; axis++)
            index |= (u32(cell[axis] >> (left - levels)) & ((1u << levels) - 1)) << (unused + axis * STEP);
        entry = table[index];
        key |= Key((entry & STEP_MASK) >> D * unused) << D * (left - levels);
    }
    return key;
}

}  // namespace nearkin
