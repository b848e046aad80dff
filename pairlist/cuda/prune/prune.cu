// Retests tiles by their atoms' distances.
#include "nearkin-pairlist/state/list.cuh"

using namespace nearkin;

// Loads limit the speed of a prune, so these have no tags. The spare room puts different clusters in different banks.
template <class T>
struct alignas(16) PackedCluster {
    Vec3<T> positions[CLUSTER];
    u32 spare[4];
};

template <class T>
struct PruneScratch {
    PackedCluster<T> clusters[CLUSTERS];
    u32 quads[MAX_ITEMS];
    // For each item, its tested tiles that are within the inner radius, and a byte higher those within the outer.
    u32 found[MAX_ITEMS];
    // The tiles to test, as item * CLUSTERS + cluster.
    u16 tiles[MAX_ITEMS * CLUSTERS];
};

template <class T>
__device__ inline auto least_distance2_bits(const PackedCluster<T>& cluster, const Point<T>* quad) {
    Vec3<T> others[QUAD];
#pragma unroll
    for (u32 j = 0; j < QUAD; j++) others[j] = load_record(quad + j).position;
    auto least = bits_of(infinity<T>());
#pragma unroll
    for (u32 i = 0; i < CLUSTER; i++) {
#pragma unroll
        for (u32 j = 0; j < QUAD; j++) least = min(least, bits_of(length2(others[j] - cluster.positions[i])));
    }
    return least;
}

// The tiles to test are listed first, and then each lane takes a whole one, so that sparse masks leave no lane idle.
template <bool IS_FRESH, class T>
__device__ inline void prune_entry(const PairListArgs<T>& list, PruneScratch<T>& scratch, const Entry entry) {
    Item items[ITEMS_PER_LANE];
    u32 wanted = 0;  // a byte for each of the lane's items
#pragma unroll
    for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
        u32 k = lane_index() * ITEMS_PER_LANE + r;
        items[r] = k < entry.items ? list.items[entry.first_item + k] : Item{};
        wanted |= u32(IS_FRESH ? items[r].outer : items[r].outer & ~items[r].inner) << r * CLUSTERS;
    }
    Vec3<T> offset = list.offset(entry.shift);
    for (u32 member = lane_index(); member < SUPER_CLUSTER; member += WARP_SIZE) {
        Point<T> point = load_record(list.points + entry.super_cluster * SUPER_CLUSTER + member);
        scratch.clusters[member / CLUSTER].positions[member % CLUSTER] = point.position - offset;
    }
#pragma unroll
    for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
        u32 k = lane_index() * ITEMS_PER_LANE + r;
        scratch.quads[k] = items[r].quad, scratch.found[k] = 0;
    }
    u32 end = warp_inclusive_sum(u32(__popc(wanted))), count = shuffle(end, WARP_SIZE - 1);
    for (u32 left = wanted; left;) {
        u32 bit = 31 - __clz(left);
        scratch.tiles[--end] = lane_index() * ITEMS_PER_LANE * CLUSTERS + bit;
        left ^= 1u << bit;
    }
    auto inner2 = bits_of(list.bounds(list.inner).maybe), outer2 = bits_of(list.bounds(list.outer).maybe);
    __syncwarp();

    for (u32 index = lane_index(); index < count; index += WARP_SIZE) {
        u32 item = scratch.tiles[index] / CLUSTERS, cluster = scratch.tiles[index] % CLUSTERS;
        auto least = least_distance2_bits(scratch.clusters[cluster], list.points + scratch.quads[item] * QUAD);
        u32 within = u32(least <= inner2) | u32(IS_FRESH && least <= outer2) << CLUSTERS;
        if (within) atomicOr(scratch.found + item, within << cluster);
    }
    __syncwarp();

#pragma unroll
    for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
        u32 k = lane_index() * ITEMS_PER_LANE + r, found = scratch.found[k];
        if (IS_FRESH) items[r].outer = found >> CLUSTERS, items[r].inner = 0;
        items[r].inner |= found;
        if (IS_FRESH ? k < entry.items : found != 0) list.items[entry.first_item + k] = items[r];
    }
}

// The blocks, of one warp each, take the entries `part`, `part + parts` and so on in turn. Zero `entries` leaves their
// number to the status.
template <bool IS_FRESH, class T>
__device__ inline void prune_part(const PairListArgs<T>& list, PruneScratch<T>& scratch, u64 part, u64 parts,
                                  u64 entries = 0) {
    if (entries == 0) entries = shuffle(list.has_overflowed() ? 0 : list.status->entries, 0);
    for (u64 entry = part + blockIdx.x * parts; entry < entries; entry += gridDim.x * parts) {
        if (blockIdx.x % 1024 == 0 && lane_index() == 0) list.watch.report(entry, entries);
        if (list.watch.warp_is_stopped()) return;
        prune_entry<IS_FRESH>(list, scratch, load_record(list.entries + entry));
        __syncwarp();
    }
}

// Launch: any number of blocks of one warp.
// Writes: if IS_FRESH, the outer and the inner masks; otherwise it adds to the inner ones. See `Prune` in layout.rs.
// Oracle: a tile is kept if two of its atoms are within the radius, and dropped if none are to within rounding.
template <class T, bool IS_FRESH>
__global__ void __launch_bounds__(WARP_SIZE)
    prune(const __grid_constant__ PairListArgs<T> list, u64 part, u64 parts, u64 entries) {
    __shared__ PruneScratch<T> scratch;
    prune_part<IS_FRESH>(list, scratch, part, parts, entries);
}

// The prune that the device has decided on, if any.
//
// Launch: any number of blocks of one warp.
// Writes: as `prune` of the whole list; `at_prune`.
template <class T>
__global__ void __launch_bounds__(WARP_SIZE, 32) prune_if_due(const __grid_constant__ PairListArgs<T> list) {
    __shared__ PruneScratch<T> scratch;
    await_earlier_kernels();
    Upkeep upkeep = Upkeep(shuffle(list.status->upkeep, 0));
    if (upkeep == Upkeep::Build) prune_part<true>(list, scratch, 0, 1);
    if (upkeep != Upkeep::Prune) return;
    prune_part<false>(list, scratch, 0, 1);
    for (u64 slot = thread_in_grid(); slot < list.super_clusters() * SUPER_CLUSTER; slot += threads_in_grid())
        list.at_prune[slot] = load_record(list.points + slot);
}
