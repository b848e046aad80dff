// Takes a private, checked copy of the caller's arrays.
#include "nearkin-nbr-search/particles/gpu.rs"

using namespace nearkin;

// Wraps one position, and derives what the method in use needs: the quantized or the wrapped position.
template <class T>
__device__ inline Vec3<i32> derive(const IngestArgs<T>& args, u32 i, Vec3<T> position, u32 system, bool is_finite) {
    const Lattice* lattice = args.lattices ? args.lattices + system : nullptr;
    Vec3<T> wrapped = position;
    Vec3<i32> image = {0, 0, 0}, shift = {0, 0, 0};
    if (lattice) {
        if (is_finite && !lattice->wrap(wrapped, image, shift)) record_fault(&args.status->fault, TOO_FAR, i);
        args.wraps[i] = shift;
    }
    if (args.flags & QUANTIZE) {
        auto along = [&](int axis) { return quantize(position, axis, lattice, image[axis]); };
        reinterpret_cast<uint4*>(args.derived)[i] = {along(0), along(1), along(2), 0};
    } else if (lattice) {
        args.derived[i] = {wrapped, i};
    }
    return image;
}

// Launch: whole warps, a thread for each of `count`.
// Writes: every output of `args`. Whatever has a fault is recorded and replaced by something in range, except that a
//         coordinate stays as it is. A bad pick or system is left in the tag, for the message.
template <class T>
__global__ void ingest(IngestArgs<T> args) {
    u32 i = thread_in_grid(), system = 0;
    Vec3<i32> image = {0, 0, 0};
    if (i < args.count) {
        u32 id = args.picks ? args.picks[i] : args.first_pick + i;
        u32 tag = args.flags & ARE_PARTICLES ? id : NO_ID;
        if (id >= args.positions.count) record_fault(&args.status->fault, NO_SUCH_PARTICLE, i), id = 0;
        u32 from = args.order ? args.order[id] : id;
        Vec3<T> position = {args.positions.at(from, 0), args.positions.at(from, 1), args.positions.at(from, 2)};
        bool is_finite = true;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) is_finite &= check_finite(position[axis], i, &args.status->fault);
        if (is_tiny(position.x) | is_tiny(position.y) | is_tiny(position.z))
            store_relaxed(&args.status->lacks_tiny_coordinate, 0ull);

        if (args.given_systems) {
            system = args.given_systems[from];
            if (system >= args.system_count)
                record_fault(&args.status->fault, NO_SUCH_SYSTEM, i), tag = system, system = 0;
            args.systems[i] = system;
        }
        args.given[i] = {position, tag};
        image = derive(args, i, position, system, is_finite);
    }

    if (args.system_sizes) {
        u32 peers = __match_any_sync(FULL_WARP, i < args.count ? system : ~0u);
        if (i < args.count && !(peers & lanes_below())) atomicAdd(args.system_sizes + system, u32(__popc(peers)));
    }
    if (warp_any(image.x | image.y | image.z)) {
#pragma unroll
        for (int k = 0; k < 3; k++) {
            u32 most = warp_max(u32(max(image[k], -image[k])));
            if (lane_index() == 0) args.status->wraps[k].offer(most);
        }
    }
}

// Derives the other kind of `derived` from a point set that was ingested before.
//
// Launch: a thread for each of `count`.
template <class T>
__global__ void derive_again(IngestArgs<T> args) {
    u32 i = thread_in_grid();
    if (i >= args.count) return;
    Vec3<T> position = args.given[i].position;
    derive(args, i, position, args.systems ? args.systems[i] : 0,
           isfinite(position.x * 0 + position.y * 0 + position.z * 0));
}

// Launch: a thread for each particle.
// Writes: one at each sorted index whose particle was wrapped to the position of the one before it, from another; else
// zero. Oracle: cpu::mark_mixed, matched exactly.
template <class T>
__global__ void mark_mixed(PointSetArgs<T> sources, T* marks) {
    u64 sorted_index = thread_in_grid();
    if (sorted_index >= sources.count) return;
    Point<T> own = sources.sorted[sorted_index], before = sources.sorted[sorted_index - (sorted_index > 0)];
    marks[sorted_index] = are_equal(own.position, before.position) &&
                          !are_equal(sources.given[own.tag].position, sources.given[before.tag].position);
}
