// Measures and checks the caller's arrays. Oracle: input/cpu.rs, matched exactly.
#include "nearkin/block.cuh"
#include "nearkin/nbody/fault.rs"
#include "nearkin/nbody/input/input.cuh"
#include "nearkin/nbody/input/status.rs"

using namespace nearkin;

struct Join {
    template <class T>
    __device__ InputStatus<T> operator()(const InputStatus<T>& a, const InputStatus<T>& b) const {
        Box<T> box = Box<T>{a.lo, a.hi}.joined({b.lo, b.hi});
        return {box.lo,
                box.hi,
                fmax(a.largest_mass, b.largest_mass),
                fmax(a.largest_softening, b.largest_softening),
                fmin(a.least_softening, b.least_softening),
                fmin(a.finest_mass, b.finest_mass),
                fmin(a.finest_softening, b.finest_softening),
                fmin(a.finest_coordinate, b.finest_coordinate),
                a.sources + b.sources,
                min(a.particle_fault, b.particle_fault),
                min(a.target_fault, b.target_fault)};
    }
};

// As record_fault, in a thread's own slot.
__device__ inline void keep_lowest(FaultSlot& slot, u8 code, u64 index) { slot = min(slot, index << 8 | code); }

// The less of two sizes, where a new one of zero does not count.
template <class T>
__device__ inline T finer(T finest, T size) {
    return size > 0 ? fmin(finest, size) : finest;
}

template <class T>
__device__ inline void enclose(Box<T>& box, T& finest, Vec3<T> position, u64 i, FaultSlot& fault) {
    finest = finer(finer(finer(finest, fabs(position.x)), fabs(position.y)), fabs(position.z));
    box = box.joined({position, position});
    if (dot(position, Vec3<T>{}) == 0) return;
    keep_lowest(fault, isnan(position.x) || isnan(position.y) || isnan(position.z) ? 0 : 1, i);
}

template <class T>
__device__ inline T checked_amount(T amount, u8 code, u64 i, FaultSlot& fault) {
    if (!(amount >= 0 && amount < infinity<T>())) keep_lowest(fault, code, i);
    return amount;
}

// Measures and checks the input.
//
// Launch: any grid of whole warps.
// Writes: one status for each block, which the host joins.
template <class T>
__global__ void measure(InputArgs<T> input, InputStatus<double>* of_blocks) {
    __shared__ BlockScratch<InputStatus<T>> scratch;
    Box<T> box = Box<T>::empty();
    InputStatus<T> found = {{}, {},       0,       0, infinity<T>(), infinity<T>(), infinity<T>(), infinity<T>(),
                            0,  NO_FAULT, NO_FAULT};
#pragma unroll 4
    for (u64 i = thread_in_grid(); i < input.positions.count; i += threads_in_grid()) {
        T mass = __ldg(input.masses + i), softening = input.softenings ? __ldg(input.softenings + i) : 0;
        enclose(box, found.finest_coordinate, position_of(input.positions, i), i, found.particle_fault);
        found.largest_mass = fmax(found.largest_mass, checked_amount(mass, BAD_MASS, i, found.particle_fault));
        found.largest_softening =
            fmax(found.largest_softening, checked_amount(softening, BAD_SOFTENING, i, found.particle_fault));
        found.least_softening = fmin(found.least_softening, softening);
        found.finest_mass = finer(found.finest_mass, mass);
        found.finest_softening = finer(found.finest_softening, softening);
        found.sources += mass > 0;
    }
    for (u64 i = thread_in_grid(); i < input.points.count; i += threads_in_grid())
        enclose(box, found.finest_coordinate, position_of(input.points, i), i, found.target_fault);
    for (u64 k = thread_in_grid(); k < input.index_count; k += threads_in_grid())
        if (input.indices[k] >= input.positions.count) keep_lowest(found.target_fault, NO_SUCH_PARTICLE, k);

    found.lo = box.lo, found.hi = box.hi;
    found = block_reduce(found, Join{}, scratch);
    if (threadIdx.x > 0) return;
    of_blocks[blockIdx.x] = {convert<double>(found.lo), convert<double>(found.hi), found.largest_mass,
                             found.largest_softening,   found.least_softening,     found.finest_mass,
                             found.finest_softening,    found.finest_coordinate,   found.sources,
                             found.particle_fault,      found.target_fault};
}

// Prepares the compaction that lists the sources.
//
// Launch: a thread for each particle.
// Writes: its index, and whether it has mass.
template <class T>
__global__ void flag_sources(InputArgs<T> input, u32* indices, u8* has_mass) {
    u64 i = thread_in_grid();
    if (i < input.positions.count) indices[i] = i, has_mass[i] = input.masses[i] > 0;
}
