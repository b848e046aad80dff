// Retests tiles by their atoms' distances.
#include "nearkin/pair_scene.cuh"

using namespace nearkin;

// Launch: a block of one warp for each entry of the part, which has entries `part`, `part + parts` and so on.
// Writes: if IS_FRESH, the outer and the inner masks; otherwise it adds to the inner ones. See `Prune` in backend.rs.
// Oracle: a tile is kept if two of its atoms are within the radius, and dropped if none are to within rounding.
//
// A lane has a quad to itself and tests only its own tiles, so nothing is shuffled or voted on.
template <class T, bool IS_FRESH>
__global__ void __launch_bounds__(WARP_SIZE) prune(const __grid_constant__ Scene<T> scene, u64 part, u64 parts) {
    // The spare point puts different clusters in different banks.
    __shared__ Point<T> clusters[CLUSTERS][CLUSTER + 1];
    Entry entry = load_record(scene.entries + part + blockIdx.x * parts);
    Vec3<T> offset = scene.offset(entry.shift);
    for (u32 member = lane_index(); member < SUPER_CLUSTER; member += WARP_SIZE) {
        Point<T> point = load_record(scene.points + entry.super_cluster * SUPER_CLUSTER + member);
        clusters[member / CLUSTER][member % CLUSTER] = {point.position - offset, 0};
    }
    T inner2 = scene.reach(scene.inner).maybe, outer2 = scene.reach(scene.outer).maybe;
    __syncwarp();

    for (u32 k = lane_index(); k < entry.items; k += WARP_SIZE) {
        Item item = scene.items[entry.first_item + k];
        u32 left = IS_FRESH ? item.outer : item.outer & ~item.inner, within_inner = 0, within_outer = 0;
        if (!left) continue;
        Vec3<T> quad[QUAD];
#pragma unroll
        for (u32 j = 0; j < QUAD; j++) quad[j] = load_record(scene.points + item.quad * QUAD + j).position;
        for (; left; left &= left - 1) {
            u32 cluster = __ffs(left) - 1;
            T least = infinity<T>();
#pragma unroll
            for (u32 i = 0; i < CLUSTER; i++) {
                Point<T> own = clusters[cluster][i];
#pragma unroll
                for (u32 j = 0; j < QUAD; j++) least = fmin(least, length2(quad[j] - own.position));
            }
            within_inner |= u32(least <= inner2) << cluster;
            within_outer |= u32(least <= outer2) << cluster;
        }
        if (IS_FRESH) item.outer = within_outer, item.inner = 0;
        item.inner |= within_inner;
        if (IS_FRESH || within_inner) scene.items[entry.first_item + k] = item;
    }
}

// Launch: any grid of whole warps.
// Writes: adds the tiles of the three masks to `totals`.
__global__ void count_tiles(const Item* items, u64 count, u64* totals) {
    Vec3<u64> tiles = {0, 0, 0};
    for (u64 k = thread_in_grid(); k < count; k += threads_in_grid()) {
        Item item = items[k];
        tiles = tiles + convert<u64>(Vec3<i32>{__popc(item.built), __popc(item.outer), __popc(item.inner)});
    }
    tiles = warp_sum(tiles);
    if (lane_index() < 3) atomicAdd(totals + lane_index(), tiles[lane_index()]);
}
