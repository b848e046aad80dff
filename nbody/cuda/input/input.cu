// Measures and checks the caller's arrays. Oracle: input/cpu.rs, matched exactly.
#include "nearkin-nbody/fault.rs"
#include "nearkin-nbody/input/gpu.rs"
#include "nearkin-nbody/input/status.rs"
#include "nearkin/block.cuh"

using namespace nearkin;

template <class T>
__device__ inline ValueRange<T> joined(ValueRange<T> a, ValueRange<T> b) {
    return {fmin(a.least, b.least), fmax(a.largest, b.largest), fmin(a.finest, b.finest)};
}

template <class T>
__device__ inline void add(ValueRange<T>& range, T value) {
    range = joined(range, {value, value, value == 0 ? infinity<T>() : fabs(value)});
}

// An atomic minimum or maximum. A double's bits ascend with it as a signed integer, and if it is negative they descend
// as an unsigned one.
template <bool LEAST>
__device__ inline void keep_extreme(double* to, double value) {
    i64 bits = __double_as_longlong(value), *as_signed = reinterpret_cast<i64*>(to);
    u64* as_unsigned = reinterpret_cast<u64*>(to);
    if (bits >= 0) LEAST ? atomicMin(as_signed, bits) : atomicMax(as_signed, bits);
    if (bits < 0) LEAST ? atomicMax(as_unsigned, u64(bits)) : atomicMin(as_unsigned, u64(bits));
}

// Measures and checks the input.
//
// Launch:   any grid of whole warps.
// Requires: `status` is fresh.
// Writes:   all of it.
template <class T>
__global__ void measure(InputArgs<T> input, InputStatus* status) {
    ValueRange<T> empty = {infinity<T>(), -infinity<T>(), infinity<T>()};
    ValueRange<T> axes[3] = {empty, empty, empty}, masses = empty, softenings = empty;
    FaultSlot particle_fault = NO_FAULT, target_fault = NO_FAULT;
    u32 sources = 0;

    // Faults are kept in registers, so that no store lies between the loads.
    auto check = [](bool is_sound, FaultSlot& slot, u8 code, u64 i) {
        slot = is_sound ? slot : min(slot, i << 8 | code);
    };
    auto enclose = [&](const StridedPositions<T>& positions, u64 i, FaultSlot& slot) {
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            T x = __ldg(positions.axes[axis] + i * positions.stride);
            add(axes[axis], x), check(isfinite(x), slot, x != x ? 0 : 1, i);
        }
    };
#pragma unroll 4
    for (u64 i = thread_in_grid(); i < input.positions.count; i += threads_in_grid()) {
        T mass = __ldg(input.masses + i), softening = input.softenings ? __ldg(input.softenings + i) : 0;
        enclose(input.positions, i, particle_fault);
        add(masses, mass), check(mass >= 0 && isfinite(mass), particle_fault, BAD_MASS, i);
        add(softenings, softening), check(softening >= 0 && isfinite(softening), particle_fault, BAD_SOFTENING, i);
        sources += mass > 0;
    }
    for (u64 i = thread_in_grid(); i < input.points.count; i += threads_in_grid())
        enclose(input.points, i, target_fault);
    for (u64 k = thread_in_grid(); k < input.index_count; k += threads_in_grid())
        check(input.indices[k] < input.positions.count, target_fault, NO_SUCH_PARTICLE, k);

    __shared__ BlockScratch<ValueRange<T>> for_ranges;
    __shared__ BlockScratch<u32> for_counts;
    auto publish = [&](ValueRange<T> range, ValueRange<double>& to) {
        range = block_reduce(range, [](ValueRange<T> a, ValueRange<T> b) { return joined(a, b); }, for_ranges);
        if (threadIdx.x > 0) return;
        keep_extreme<true>(&to.least, range.least), keep_extreme<false>(&to.largest, range.largest);
        keep_extreme<true>(&to.finest, range.finest);
    };
#pragma unroll
    for (int axis = 0; axis < 3; axis++) publish(axes[axis], status->axes[axis]);
    publish(masses, status->masses), publish(softenings, status->softenings);
    sources = block_reduce(sources, Sum{}, for_counts);
    if (threadIdx.x == 0) atomicAdd(&status->sources, u64(sources));
    if (particle_fault != NO_FAULT) atomicMin(&status->particle_fault, particle_fault);
    if (target_fault != NO_FAULT) atomicMin(&status->target_fault, target_fault);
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
