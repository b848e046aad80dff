// From the caller's arrays to clouds. Oracle: cpu/stage.rs, matched exactly.
#include "nearkin/block.cuh"
#include "nearkin/positions.cuh"
#include "nearkin/scene.cuh"

using namespace nearkin;

// Mirrors gpu/scene.rs.
template <class T>
struct Input {
    StridedPositions<T> positions, points;
    const T *masses, *softenings;
    const u32* indices;
    u64 index_count, takes_means;
};

// Mirrors frame.rs, where T is double.
template <class T>
struct Survey {
    Vec3<T> lo, hi;
    T largest_mass, largest_softening, least_softening;
    T finest_mass, finest_softening, finest_coordinate;
    u64 sources, particle_fault, target_fault;
};

struct Join {
    template <class T>
    __device__ Survey<T> operator()(const Survey<T>& a, const Survey<T>& b) const {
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

__device__ inline void note_fault(u64& slot, u8 code, u64 index) { slot = min(slot, index << 8 | code); }

template <class T>
__device__ inline Vec3<T> position_of(const StridedPositions<T>& positions, u64 i) {
    u64 at = i * positions.stride;
    return {__ldg(positions.axes[0] + at), __ldg(positions.axes[1] + at), __ldg(positions.axes[2] + at)};
}

// The less of two sizes, where a new one of zero does not count.
template <class T>
__device__ inline T finer(T finest, T size) {
    return size > 0 ? fmin(finest, size) : finest;
}

template <class T>
__device__ inline void enclose(Box<T>& box, T& finest, Vec3<T> position, u64 i, u64& fault) {
    finest = finer(finer(finer(finest, fabs(position.x)), fabs(position.y)), fabs(position.z));
    box = box.joined({position, position});
    if (dot(position, Vec3<T>{}) == 0) return;
    note_fault(fault, isnan(position.x) || isnan(position.y) || isnan(position.z) ? 0 : 1, i);
}

template <class T>
__device__ inline T checked_amount(T amount, u8 code, u64 i, u64& fault) {
    if (!(amount >= 0 && amount < infinity<T>())) note_fault(fault, code, i);
    return amount;
}

// Measures and checks the input.
//
// Launch: any grid of whole warps.
// Writes: one survey for each block, which the host joins.
template <class T>
__global__ void survey(Input<T> input, Survey<double>* of_blocks) {
    __shared__ BlockScratch<Survey<T>> scratch;
    Box<T> box = Box<T>::empty();
    Survey<T> found = {{}, {}, 0, 0, infinity<T>(), infinity<T>(), infinity<T>(), infinity<T>(), 0, NO_FAULT, NO_FAULT};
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
        if (input.indices[k] >= input.positions.count) note_fault(found.target_fault, NO_SUCH_PARTICLE, k);

    found.lo = box.lo, found.hi = box.hi;
    found = block_reduce(found, Join{}, scratch);
    if (threadIdx.x > 0) return;
    of_blocks[blockIdx.x] = {convert<double>(found.lo), convert<double>(found.hi), found.largest_mass,
                             found.largest_softening,   found.least_softening,     found.finest_mass,
                             found.finest_softening,    found.finest_coordinate,   found.sources,
                             found.particle_fault,      found.target_fault};
}

// Launch: a thread for each particle.
// Writes: its index, and whether it has mass.
template <class T>
__global__ void flag_sources(Input<T> input, u32* indices, u8* has_mass) {
    u64 i = thread_in_grid();
    if (i < input.positions.count) indices[i] = i, has_mass[i] = input.masses[i] > 0;
}

// Mirrors `Members` of scene.rs.
template <class T>
struct Members {
    u64 count, are_points;
    const u32 *selection, *order;
    StridedPositions<T> placed;  // empty if the positions are to be gathered
};

// Launch:   a thread for each member.
// Requires: the survey found no fault.
// Writes:   a cloud. `softenings` may be null.
template <class T>
__global__ void stage(Input<T> input, Frame frame, Members<T> members, Body<T>* bodies, T* softenings, u32* ids) {
    u64 place = thread_in_grid();
    if (place >= members.count) return;
    u32 member = members.order ? members.order[place] : place;
    u32 i = members.selection ? members.selection[member] : member;
    Vec3<T> position = members.placed.count ? position_of(members.placed, place)
                       : members.are_points ? position_of(input.points, i)
                                            : position_of(input.positions, i);
    double mass = members.are_points ? 0 : input.masses[i] * frame.mass_scale;
    bodies[place] = {convert<T>((convert<double>(position) - frame.origin) * frame.length_scale), T(mass)};
    ids[place] = members.are_points ? NOBODY : i;
    if (!softenings) return;
    double softening = input.softenings && !members.are_points ? input.softenings[i] * frame.length_scale : 0;
    double stored = input.takes_means ? 0.5 * softening : softening * softening;
    T rounded = T(members.are_points || input.softenings ? stored : frame.softening2);
    softenings[place] = rounded >= (sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022) ? rounded : 0;
}

// Mirrors classes.rs. They ascend, and end in at least one infinity.
struct Edges {
    static constexpr u32 COUNT = 64;
    double values[COUNT];
};

// Launch: a thread for each of `count` softenings.
// Writes: the number of edges below each.
template <class T>
__global__ void classify(const T* __restrict__ softenings, u64 count, const __grid_constant__ Edges edges,
                         u32* classes) {
    u64 i = thread_in_grid();
    if (i >= count) return;
    u32 below = 0;
    for (u32 step = Edges::COUNT / 2; step > 0; step /= 2)
        below += edges.values[below + step - 1] < softenings[i] ? step : 0;
    classes[i] = below;
}
