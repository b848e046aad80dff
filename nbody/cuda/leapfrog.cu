// The integrator's kernels: load a state, kick, drift, and sum what is conserved.
//
// Each update is done in float64 and rounded once, so a step need not be in the range of float32.
#include "nearkin/block.cuh"
#include "nearkin/positions.cuh"

using namespace nearkin;

// Mirror fault.rs and leapfrog/fault.rs.
constexpr u8 TOO_CLOSE = 5, FIELD_OVERFLOW = 6, BAD_VELOCITY = 16, BAD_POSITION = 17;

// Mirrors `StateArg` in leapfrog/gpu.rs. Vectors are three values each.
template <class T>
struct State {
    T* positions;
    T* velocities;
    T* masses;
    T* softenings;  // null if one length serves all
    u32* ids;
    u64 count;
};

// Adds `rate * time` to a vector, and tells whether it is still finite.
template <class T>
__device__ inline bool advance(T* vector, const T* rate, double time) {
    bool is_finite = true;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const T sum = T(double(vector[axis]) + double(rate[axis]) * time);
        vector[axis] = sum;
        is_finite = is_finite && isfinite(sum);
    }
    return is_finite;
}

// Copies the caller's arrays into a state, and numbers the particles.
//
// Launch:   one thread per particle, any block size.
// Requires: `state.count` entries in every array; `softenings` is null just if the state's are.
// Writes:   the state, and to `fault` the first velocity that is not finite.
template <class T>
__global__ void load_state(State<T> state, StridedPositions<T> positions, StridedPositions<T> velocities,
                           const T* masses, const T* softenings, u64* fault) {
    const u64 i = thread_in_grid();
    if (i >= state.count) return;
#pragma unroll
    for (int axis = 0; axis < 3; ++axis) {
        const T velocity = velocities.at(i, axis);
        if (!isfinite(velocity)) record_fault(fault, BAD_VELOCITY, i);
        state.velocities[3 * i + axis] = velocity;
        state.positions[3 * i + axis] = positions.at(i, axis);
    }
    state.masses[i] = masses[i];
    if (softenings) state.softenings[i] = softenings[i];
    state.ids[i] = u32(i);
}

// Kicks for half of the step `dt` and then, if `drifts`, drifts for all of it.
//
// Launch:   one thread per particle, any block size.
// Requires: an acceleration for each particle.
// Writes:   the velocities and positions, and to `fault` the lowest id for which one is no longer finite.
template <class T>
__global__ void kick(State<T> state, const T* accelerations, double dt, u32 drifts, u64* fault) {
    const u64 i = thread_in_grid();
    if (i >= state.count) return;
    const T* a = accelerations + 3 * i;
    const bool has_velocity = advance(state.velocities + 3 * i, a, 0.5 * dt);
    const bool has_position = !drifts || advance(state.positions + 3 * i, state.velocities + 3 * i, dt);
    if (has_velocity && has_position) return;
    u8 code = has_velocity ? BAD_POSITION : BAD_VELOCITY;
    if (!(isfinite(a[0]) && isfinite(a[1]) && isfinite(a[2]))) code = FIELD_OVERFLOW;
    if (a[0] != a[0] || a[1] != a[1] || a[2] != a[2]) code = TOO_CLOSE;
    record_fault(fault, code, state.ids[i]);
}

// Mirrors `Sums` in leapfrog/totals.rs.
constexpr int SUMS = 8;

// Sums kinetic and potential energy, momentum and angular momentum.
//
// Launch:   any number of blocks of whole warps; threads stride over the particles.
// Requires: a potential for each particle, and SUMS values in `sums` for each block.
// Writes:   each block's sums. Their bits depend on the grid alone, never on timing.
template <class T>
__global__ void sum_totals(State<T> state, const T* potentials, double* sums) {
    __shared__ BlockScratch<double> scratch;
    double own[SUMS] = {};
    for (u64 i = thread_in_grid(); i < state.count; i += threads_in_grid()) {
        const double mass = state.masses[i];
        own[1] += 0.5 * mass * double(potentials[i]);
#pragma unroll
        for (int axis = 0; axis < 3; ++axis) {
            const T *x = state.positions + 3 * i, *v = state.velocities + 3 * i;
            const int next = (axis + 1) % 3, last = (axis + 2) % 3;
            own[0] += 0.5 * mass * double(v[axis]) * double(v[axis]);
            own[2 + axis] += mass * double(v[axis]);
            own[5 + axis] += mass * double(v[last]) * double(x[next]) - mass * double(v[next]) * double(x[last]);
        }
    }
#pragma unroll
    for (int k = 0; k < SUMS; ++k) {
        const double total = block_reduce(own[k], Sum{}, scratch);
        if (threadIdx.x == 0) sums[SUMS * blockIdx.x + k] = total;
    }
}
