// How the caller's positions come into the list.
#pragma once
#include "nearkin-pairlist/state/list.cuh"
#include "nearkin/block.cuh"
#include "nearkin/positions.cuh"

namespace nearkin {

// Raises a number of the status to the block's largest `value`. Neither is negative.
__device__ inline void raise(double* highest, double value, BlockScratch<double>& scratch) {
    u64 bits = bits_of(block_reduce(value, Max{}, scratch)), *to = reinterpret_cast<u64*>(highest);
    if (threadIdx.x == 0 && bits > 0) atomicMax(to, bits);
}

// Reads an atom, and finds its image around `center`. Returns false if it is at fault.
template <class T>
__device__ inline bool find_image(const PairListArgs<T>& list, const StridedPositions<T>& positions, u32 atom,
                                  Vec3<double> center, Vec3<T>& given, Vec3<T>& wrapped, Vec3<i32>& shift) {
    FaultSlot* fault = &list.status->position_fault;
    wrapped = given = {positions.at(atom, 0), positions.at(atom, 1), positions.at(atom, 2)};
    if (!(check_finite(given.x, atom, fault) & check_finite(given.y, atom, fault) & check_finite(given.z, atom, fault)))
        return false;
    if (list.lattice.wrap_around(center, wrapped, shift)) return true;
    record_fault(fault, TOO_FAR, atom);
    return false;
}

// Writes `given`, `points` and `wraps` of a slot, whose atom was at `start` at the build, from its image around
// `center`. Returns that image, and raises the `rounding`. An atom at fault stays where it was.
template <class T>
__device__ inline Vec3<T> take_atom(const PairListArgs<T>& list, const StridedPositions<T>& positions, u64 slot,
                                    Point<T> start, Vec3<double> center, double& rounding) {
    Vec3<T> given, wrapped;
    Vec3<i32> shift;
    if (!find_image(list, positions, start.tag, center, given, wrapped, shift))
        given = wrapped = start.position, shift = {0, 0, 0};
    list.given[slot] = {given, start.tag};
    list.points[slot] = {wrapped, start.tag};
    list.wraps[slot] = {shift, 0};
    rounding = fmax(rounding, list.lattice.rounding(wrapped, shift));
    return wrapped;
}

// Clears what the status has found since the last build, but for its faults. One thread calls it.
__device__ inline void begin_build(PairListStatus& status) {
    status.rounding = status.spread = status.moved[0] = status.moved[1] = 0;
    status.has_stale_mask = status.entries = status.items = status.masks = status.searched = status.partners = 0;
}

}  // namespace nearkin
