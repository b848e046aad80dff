// Takes the caller's positions into the list: wrapped at a build, and as their nearest images at each step after it.
#include "nearkin-pairlist/follow/gpu.rs"
#include "nearkin-pairlist/state/list.cuh"
#include "nearkin/block.cuh"
#include "nearkin/positions.cuh"

using namespace nearkin;

struct Strain {
    Strain_FIELDS;

    template <class T>
    __device__ Vec3<double> apply(Vec3<T> from) const {
        return convert<double>(from) + (rows[0] * double(from.x) + rows[1] * double(from.y) + rows[2] * double(from.z));
    }
};

// Raises a number of the status to the block's largest `value`. Neither is negative, so their bits order them.
__device__ inline void raise(double* highest, double value, BlockScratch<double>& scratch) {
    value = block_reduce(value, Max{}, scratch);
    if (threadIdx.x == 0 && value > 0) atomicMax(reinterpret_cast<u64*>(highest), u64(__double_as_longlong(value)));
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

// Launch: any number of blocks of FOLLOW_THREADS.
// Writes: each position wrapped around the origin, or zeros if it is at fault; the status's rounding and spread.
template <class T>
__global__ void __launch_bounds__(FOLLOW_THREADS, FOLLOW_BLOCKS)
    wrap(const __grid_constant__ PairListArgs<T> list, StridedPositions<T> positions, Point<T>* out) {
    __shared__ BlockScratch<double> scratch;
    double rounding = 0, spread = 0;
    for (u64 atom = thread_in_grid(); atom < list.count; atom += threads_in_grid()) {
        Vec3<T> given, wrapped;
        Vec3<i32> shift;
        if (!find_image(list, positions, atom, {0, 0, 0}, given, wrapped, shift))
            wrapped = {0, 0, 0}, shift = {0, 0, 0};
        out[atom] = {wrapped, 0};
        Vec3<double> fractions = absolute(list.lattice.fractions(convert<double>(wrapped)));
        spread = fmax(fmax(spread, fractions.x), fmax(fractions.y, fractions.z));
        rounding = fmax(rounding, list.lattice.rounding(wrapped, shift));
    }
    raise(&list.status->rounding, rounding, scratch);
    raise(&list.status->spread, spread, scratch);
}

// Launch: any number of blocks of FOLLOW_THREADS.
// Writes: `given`, `wraps` and `points` of every slot; the status's rounding, and the moves if there is an `at_prune`.
template <class T>
__global__ void __launch_bounds__(FOLLOW_THREADS, FOLLOW_BLOCKS)
    follow(const __grid_constant__ PairListArgs<T> list, StridedPositions<T> positions,
           const __grid_constant__ Strain build_strain, const __grid_constant__ Strain prune_strain, u32 slots) {
    __shared__ BlockScratch<double> scratch;
    double rounding = 0, since_build = 0, since_prune = 0;
    for (u64 slot = thread_in_grid(); slot < slots; slot += threads_in_grid()) {
        Point<T> start = load_record(list.at_build + slot);
        Vec3<double> center = build_strain.apply(start.position);
        Vec3<T> given, wrapped;
        Vec3<i32> shift;
        if (!find_image(list, positions, start.tag, center, given, wrapped, shift))
            given = wrapped = start.position, shift = {0, 0, 0};
        list.given[slot] = {given, start.tag};
        list.points[slot] = {wrapped, start.tag};
        list.wraps[slot] = {shift, 0};
        rounding = fmax(rounding, list.lattice.rounding(wrapped, shift));
        if (!list.at_prune) continue;
        Vec3<double> now = convert<double>(wrapped);
        Vec3<double> expected = prune_strain.apply(load_record(list.at_prune + slot).position);
        since_build = fmax(since_build, length2(now - center));
        since_prune = fmax(since_prune, length2(now - expected));
    }
    raise(&list.status->rounding, rounding, scratch);
    if (!list.at_prune) return;
    raise(&list.status->moved[0], since_build, scratch);
    raise(&list.status->moved[1], since_prune, scratch);
}
