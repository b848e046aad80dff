// Checks and reduces cells that are on the device.
//
// Oracle: Domain::new and Lattice::check_range, matched but for rounding.
#pragma once
#include "nearkin-nbr-search/particles/points.cuh"
#include "nearkin-sfc/space/reduce.cuh"

namespace nearkin {

// A system's cell as it was given, with the fault that its entries show.
__device__ inline CheckedCell read_cell(const CellArgs& args, u64 system) {
    auto entry_at = [&](u64 at) {
        const u32* words = args.words + at * args.real_words;
        return args.real_words == 1 ? __uint_as_float(words[0]) : __hiloint2double(words[1], words[0]);
    };
    CheckedCell checked = {};
#pragma unroll
    for (u32 row = 0; row < 3; row++) {
        if (row >= args.dims) break;
        Vec3<double>& vector = checked.vectors[row];
#pragma unroll
        for (u32 k = 0; k < 3; k++)
            if (k < args.dims) vector[k] = entry_at((system * args.dims + row) * args.dims + k);
        bool is_periodic = args.flags ? args.flags[system * args.flag_stride + row] : args.periodic >> row & 1;
        checked.periodic |= is_periodic << row;
        if (checked.fault) continue;
        if (!(isfinite(vector.x) && isfinite(vector.y) && isfinite(vector.z))) checked.fault = CELL_NOT_FINITE;
        if (is_periodic && are_equal(vector, {0, 0, 0})) checked.fault = CELL_SINGULAR;
    }
    return checked;
}

// Makes `lattice`, which is all zeros or that of an earlier cell, that of this one for positions of the type T. If the
// cell has a fault, which this adds to it, the lattice is open.
template <class T>
__device__ inline void renew_lattice(CheckedCell& checked, Lattice& lattice) {
    CellMatrix periodic = {};
    bool is_unchanged = !checked.fault && checked.periodic;
#pragma unroll
    for (u32 row = 0; row < 3; row++) {
        if (checked.periodic >> row & 1) periodic[row] = checked.vectors[row];
        is_unchanged &= are_equal(periodic[row], lattice.cell[row]);
    }
    if (is_unchanged) return;
    Lattice made = {};
    if (!checked.fault && !make_lattice(periodic, made)) checked.fault = CELL_SINGULAR;
    if (!checked.fault && !is_in_range<T>(made)) checked.fault = CELL_OUT_OF_RANGE;
    lattice = checked.fault ? Lattice{} : made;
}

}  // namespace nearkin
