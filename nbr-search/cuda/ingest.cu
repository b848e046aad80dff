// Takes a private, checked copy of the caller's arrays. Mirrors cpu/ingest.rs.
#include "nearkin/positions.cuh"
#include "nearkin/probe.cuh"

using namespace nearkin;

// Mirrors `Ingest` in gpu/ingest.rs.
template <class T>
struct Ingest {
    StridedPositions<T> positions;
    const u32* given_systems;  // one for each position, or null
    const u32* picks;          // the labels to take, or null for `count` from `first_pick`
    const u32* order;          // from a label to a position, or null if they are the same
    const Lattice* lattices;   // null in open space

    Point<T>* given;
    Point<T>* derived;  // probes, or else wrapped positions unless in open space
    Vec3<i32>* wraps;
    u32* systems;
    u32* system_sizes;  // zeroed; null if nobody needs them
    CloudStatus* status;

    u32 count, first_pick, system_count, flags;
};

enum IngestFlag : u32 { LABELED = 1, PROBES = 2 };

// Wraps one position, and derives what the method in use needs: a probe, or the wrapped position.
template <class T>
__device__ inline Vec3<i32> derive(const Ingest<T>& job, u32 i, Vec3<T> position, u32 system, bool is_finite) {
    const Lattice* lattice = job.lattices ? job.lattices + system : nullptr;
    Vec3<T> wrapped = position;
    Vec3<i32> image = {0, 0, 0}, shift = {0, 0, 0};
    if (lattice) {
        if (is_finite && !lattice->wrap(wrapped, image, shift)) record_fault(&job.status->fault, TOO_FAR, i);
        job.wraps[i] = shift;
    }
    if (job.flags & PROBES) {
        auto along = [&](int axis) { return probe_of(position, axis, lattice, image[axis]); };
        reinterpret_cast<uint4*>(job.derived)[i] = {along(0), along(1), along(2), 0};
    } else if (lattice) {
        job.derived[i] = {wrapped, i};
    }
    return image;
}

// Launch: whole warps, a thread for each of `count`.
// Writes: every output of `job`. Whatever has a fault is recorded and replaced by something in range, except that a
//         coordinate stays as it is. A bad pick or system is left in the tag, for the message.
template <class T>
__global__ void ingest(Ingest<T> job) {
    u32 i = thread_in_grid(), system = 0;
    Vec3<i32> image = {0, 0, 0};
    if (i < job.count) {
        u32 label = job.picks ? job.picks[i] : job.first_pick + i;
        u32 tag = job.flags & LABELED ? label : NO_LABEL;
        if (label >= job.positions.count) record_fault(&job.status->fault, NO_SUCH_PARTICLE, i), label = 0;
        u32 from = job.order ? job.order[label] : label;
        Vec3<T> position = {job.positions.at(from, 0), job.positions.at(from, 1), job.positions.at(from, 2)};
        bool is_finite = true;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) is_finite &= check_finite(position[axis], i, &job.status->fault);
        if (is_tiny(position.x) | is_tiny(position.y) | is_tiny(position.z))
            store_relaxed(&job.status->lacks_tiny_coordinate, 0ull);

        if (job.given_systems) {
            system = job.given_systems[from];
            if (system >= job.system_count)
                record_fault(&job.status->fault, NO_SUCH_SYSTEM, i), tag = system, system = 0;
            job.systems[i] = system;
        }
        job.given[i] = {position, tag};
        image = derive(job, i, position, system, is_finite);
    }

    if (job.system_sizes) {
        u32 peers = __match_any_sync(FULL_WARP, i < job.count ? system : ~0u);
        if (i < job.count && !(peers & lanes_below())) atomicAdd(job.system_sizes + system, u32(__popc(peers)));
    }
    if (warp_any(image.x | image.y | image.z)) {
#pragma unroll
        for (int k = 0; k < 3; k++) {
            u32 most = warp_max(u32(max(image[k], -image[k])));
            if (lane_index() == 0) job.status->wraps[k].offer(most);
        }
    }
}

// Derives the other kind of `derived` from a cloud that was ingested before.
//
// Launch: a thread for each of `count`.
template <class T>
__global__ void derive_again(Ingest<T> job) {
    u32 i = thread_in_grid();
    if (i >= job.count) return;
    Vec3<T> position = job.given[i].position;
    derive(job, i, position, job.systems ? job.systems[i] : 0,
           isfinite(position.x * 0 + position.y * 0 + position.z * 0));
}

// Checks the particles' radii. If the rule reads them, it also puts them in order and finds each system's extremes.
//
// Launch: whole warps, a thread for each particle.
template <class T>
__global__ void prepare_radii(Job<T> job, T* sorted_radii, SystemRadii* system_radii) {
    u32 place = min(thread_in_grid(), job.sources.count - 1);
    u32 particle = sorted_radii && job.order ? job.order[place] : place;
    T radius = job.radii[particle];
    if (!is_valid_radius(radius)) record_fault(&job.tally->fault, BAD_RADIUS, particle), radius = 0;
    if (!sorted_radii) return;

    radius = fabs(radius);  // the bits of minus zero would be the largest
    if (place == thread_in_grid()) sorted_radii[place] = radius;
    u32 system = job.sources.systems ? job.sources.systems[particle] : 0;
    bool is_one_system = warp_all(system == shuffle(system, 0));
    T largest = is_one_system ? warp_max(radius) : radius, least = is_one_system ? warp_min(radius) : radius;
    if (is_one_system && lane_index() > 0) return;
    system_radii[system].largest.offer(__double_as_longlong(largest));
    u64 bits = __double_as_longlong(least);
    if (bits < load_relaxed(&system_radii[system].least)) atomicMin(&system_radii[system].least, bits);
}

// Launch: a thread for each particle.
// Writes: one at each place whose particle was wrapped to the position of the one before it, from another; else zero.
// Oracle: cpu::pile::mark_mixed, matched exactly.
template <class T>
__global__ void mark_mixed(Job<T> job, T* marks) {
    u64 place = thread_in_grid();
    if (place >= job.sources.count) return;
    Point<T> own = job.sources.sorted[place], before = job.sources.sorted[place - (place > 0)];
    marks[place] = are_equal(own.position, before.position) &&
                   !are_equal(job.sources.given[own.tag].position, job.sources.given[before.tag].position);
}
