// Sorted keys to the linked tree and the leaf array, with no rebalancing loop.
//
// A node has children when it holds more than `bucket` particles. So particle i is the first of an internal node at
// exactly those levels where its key differs from key[i - 1] and agrees with key[i + bucket]. Counting those for each
// tile and level, and scanning the counts, numbers the internal nodes level by level; the children of internal node m
// are the nodes from 1 + (m << D).
//
// Oracle: oracle::tree, matched exactly.
#include "nearkin-octree/link/gpu.rs"

using namespace nearkin;

constexpr u32 WARPS = THREADS / WARP_SIZE, KEYS_PER_LANE = TILE / THREADS;

// The number of leading digits that two keys share.
template <class Key, int D>
__device__ inline int shared_levels(Key a, Key b) {
    constexpr int UNUSED_BITS = sizeof(Key) * 8 - D * KEY_LEVELS<Key, D>;
    return u32(max(int(detail::leading_zeros(Key(a ^ b))) - UNUSED_BITS, 0)) / D;
}

__device__ inline u32 tile_particle(u32 step) {
    return blockIdx.x * TILE + (warp_in_block() * KEYS_PER_LANE + step) * WARP_SIZE + lane_index();
}

// Finds each particle's span, counts the internal nodes, and checks the keys.
//
// Launch: a block of THREADS threads for each TILE keys.
// Writes: spans[i]; counts[level * tiles + tile], with one more row for all levels together; the status.
template <class Key, int D>
__global__ void __launch_bounds__(THREADS)
    find_spans(const Key* __restrict__ keys, u32 count, u32 bucket, LevelSpan* spans, u32* counts, LinkStatus* status) {
    constexpr int LEVELS = KEY_LEVELS<Key, D>;
    __shared__ u32 of_level[LEVELS + 1];
    if (threadIdx.x <= LEVELS) of_level[threadIdx.x] = 0;
    __syncthreads();

    Key own[KEYS_PER_LANE], before[KEYS_PER_LANE], ahead[KEYS_PER_LANE];
#pragma unroll
    for (u32 step = 0; step < KEYS_PER_LANE; step++) {
        u32 i = min(tile_particle(step), count - 1);
        own[step] = keys[i], before[step] = keys[max(i, 1u) - 1], ahead[step] = keys[min(i + bucket, count - 1)];
    }
#pragma unroll
    for (u32 step = 0; step < KEYS_PER_LANE; step++) {
        u32 i = tile_particle(step);
        if (i >= count) break;
        if (own[step] < before[step]) record_fault(&status->fault, DESCENDING, i);
        if (own[step] >> D * LEVELS) record_fault(&status->fault, OUT_OF_RANGE, i);
        int first = i == 0 ? 0 : shared_levels<Key, D>(before[step], own[step]) + 1;
        int last = i + bucket < count ? min(shared_levels<Key, D>(own[step], ahead[step]), LEVELS - 1) : -1;
        spans[i] = {u8(first), u8(max(last + 1 - first, 0))};
        for (int level = first; level <= last; level++)
            atomicAdd(&of_level[level], 1u), atomicAdd(&of_level[LEVELS], 1u);
        bool starts_full_run = first <= LEVELS && i + bucket < count && own[step] == ahead[step];
        if (starts_full_run) atomicAdd(&status->overfull_leaves, 1ull);
    }
    __syncthreads();
    if (u32 level = threadIdx.x; level <= LEVELS) {
        counts[u64(level) * gridDim.x + blockIdx.x] = of_level[level];
        if (level < LEVELS && of_level[level]) atomicAdd(&status->internal_nodes[level], u64(of_level[level]));
    }
}

// Lists the internal nodes: level by level, and then again depth first.
//
// Launch:   as find_spans.
// Requires: `offsets` is the exclusive sum of its `counts`.
// Writes:   parents[0 .. 2 * internal nodes).
__global__ void __launch_bounds__(THREADS)
    list_parents(const LevelSpan* __restrict__ spans, u32 count, u32 levels, const u64* offsets, Parent* parents) {
    __shared__ u32 next[WARPS][MAX_LEVELS];
    u32* own_next = next[warp_in_block()];
    for (u32 level = lane_index(); level <= levels; level += WARP_SIZE) own_next[level] = 0;
    __syncwarp();

    LevelSpan own[KEYS_PER_LANE];
#pragma unroll
    for (u32 step = 0; step < KEYS_PER_LANE; step++)
        own[step] = tile_particle(step) < count ? spans[tile_particle(step)] : LevelSpan{0, 0};
#pragma unroll
    for (u32 step = 0; step < KEYS_PER_LANE; step++) {
        for (u32 k = 0; k < own[step].count; k++)
            atomicAdd(own_next + own[step].first + k, 1u), atomicAdd(own_next + levels, 1u);
    }
    __syncthreads();
    if (u32 level = threadIdx.x; level <= levels) {
        u32 offset = offsets[u64(level) * gridDim.x + blockIdx.x];
        for (u32 warp = 0; warp < WARPS; warp++) {
            u32 of_warp = next[warp][level];
            next[warp][level] = offset;
            offset += of_warp;
        }
    }
    __syncthreads();

    // Few particles have a span, so the warp takes them in turn, with a lane for each level.
    u32 depth_first = own_next[levels];
#pragma unroll
    for (u32 step = 0; step < KEYS_PER_LANE; step++) {
        for (u32 left = warp_ballot(own[step].count > 0); left; left &= left - 1) {
            u32 owner = __ffs(left) - 1, begin = tile_particle(step) - lane_index() + owner;
            LevelSpan span = shuffle(own[step], owner);
            for (u32 k = lane_index(); k < span.count; k += WARP_SIZE) {
                u32 level = span.first + k;
                parents[own_next[level]++] = parents[depth_first + k] = {begin, level};
            }
            depth_first += span.count;
            __syncwarp();
        }
    }
}

template <class LeafKey>
struct LeafArgs {
    LeafArgs_FIELDS;
};

// Links each internal node's children, and enters those that are leaves in the leaf array.
//
// Launch:   whole warps, a thread for each node but the root.
// Requires: the keys had no fault, and there is an internal node.
// Writes:   every link; parent_nodes[m], the node that is internal node m; the leaf array with its end.
template <class Key, int D>
__global__ void link_children(const Key* __restrict__ keys, u32 count, u32 bucket, const u64* __restrict__ offsets,
                              const Parent* __restrict__ parents, u32 parent_count, Link* links, u32* parent_nodes,
                              LeafArgs<Key> leaves) {
    constexpr u32 LEVELS = KEY_LEVELS<Key, D>, LAST_CHILD = (1 << D) - 1;
    u32 node = thread_in_grid() + 1, child = threadIdx.x & LAST_CHILD, tiles = (count + TILE - 1) / TILE;
    Parent parent = parents[min((node - 1) >> D, parent_count - 1)];
    u32 level = parent.level + 1, below = D * (LEVELS - level);
    Key start = ((keys[parent.begin] >> below >> D << D) + child) << below, stop = start + (Key(1) << below);

    // Most nodes are small, so gallop to the child's end before bisecting.
    u32 low = parent.begin, high = count;
    for (u64 step = 256; low + step < count; low += step, step *= 16) {
        if (keys[low + step] < stop) continue;
        high = low + step;
        break;
    }
    u32 end = partition_point(low, high, [&](u32 i) { return keys[i] < stop; });
    u32 previous_end = shuffle_up(end, 1), begin = child == 0 ? parent.begin : previous_end;
    if ((node - 1) >> D >= parent_count) return;

    // The first parent in a row of `offsets` that begins at or after this child.
    auto first_from_here = [&](u32 row) {
        const u64* of_tile = offsets + u64(row) * tiles + min(begin / TILE, tiles - 1);
        return partition_point(of_tile[0], of_tile[1], [&](u32 m) { return parents[m].begin < begin; });
    };
    Link link = {begin, end, 0, level};
    if (end - begin > bucket && level < LEVELS) {
        u32 m = first_from_here(level);
        link.first_child = 1 + (m << D);
        parent_nodes[m] = node;
    } else if (leaves.keys) {
        // Each internal node wholly before this leaf adds LAST_CHILD leaves, and each ancestor adds its digit.
        u32 ancestors_before = begin == 0 ? 0 : min(u32(shared_levels<Key, D>(keys[begin - 1], start)) + 1, level);
        u32 rank = LAST_CHILD * (first_from_here(LEVELS) - parent_count - ancestors_before);
        for (Key digits = start >> below; digits; digits >>= D) rank += u32(digits) & LAST_CHILD;
        leaves.keys[rank] = start, leaves.offsets[rank] = begin, leaves.nodes[rank] = node;
        if (stop >> D * LEVELS) leaves.keys[rank + 1] = stop, leaves.offsets[rank + 1] = count;
    }
    links[node] = link;
    if (node == 1) links[0] = {0, count, 1, 0}, parent_nodes[0] = 0;
}
