// The k nearest, on the walk that makes lists.
//
// Oracle: oracle::row, sorted and cut; matched exactly.
//
// Each target guesses a radius that holds somewhat more than k particles. The warp sweeps with those radii, and each
// lane keeps the best k of its hits. The few targets that found less than k sweep again with larger radii.
#include "nearkin/guess.cuh"
#include "nearkin/heap.cuh"
#include "nearkin/schedule.cuh"

using namespace nearkin;

// Mirrors gpu/nearest.rs. The list's other arrays are in the job.
template <class T>
struct Nearest {
    T* distances;  // of a list; null unless wanted
    T* kth;        // for each target, in place of a list; null unless wanted
    uint2* heaps;  // one for each block; null if they are in shared memory
    u64 heap_entries;
    u32 k, unused;
};

template <class V, Storage STORAGE, class T = typename V::Real>
class Selection {
  public:
    Heap<T, V::GENERAL, STORAGE> heap;

    // `reach` is the radius of this sweep, and the member's own the limit.
    __device__ Selection(const Job<T>& job, GroupScratch<V>& scratch, uint2* memory, u32 k, const Member<T>& member,
                         double reach)
        : heap(memory, k, {job, scratch.group, member.target.index}),
          job(job),
          scratch(scratch),
          member(member),
          k(k),
          reach(reach),
          has_wraps(V::GENERAL && job.lattices && job.has_wraps()) {}

    // Takes this lane's hits out of the tiles. Filling and offering are apart, so that the lanes do each together.
    __device__ void take(Group<V>& group) {
        __syncwarp();
        if (u32 lanes = warp_ballot(group.hits > 0); __popc(lanes) <= MAX_LONERS)
            thin_out(group, lanes & warp_ballot(heap.size == k));
        HitReader<V::TILES, V::SHIFTS> hits(scratch.tiles, group.hit_tiles);
        u32 left = group.hits;
        // Each hit is loaded while the one before it is dealt with.
        Loaded next = {};
        if (left > 0) next = load(hits.next());
        auto measure_next = [&](Neighbor& neighbor) {
            Loaded hit = next;
            if (--left > 0) next = load(hits.next());
            double distance = measure(member, hit);
            u32 label = job.has(CURVE_ORDER) ? hit.place : hit.point.tag;
            neighbor = {distance, label, V::GENERAL ? scratch.tile_images[hit.tile] : 0};
            return distance <= reach && distance < member.target.radius;
        };
        Neighbor neighbor;
        while (left > 0 && heap.size < k)
            if (measure_next(neighbor)) heap.append(neighbor);
        __syncwarp();
        if (heap.size == k) heap.arrange();
        __syncwarp();
        while (left > 0)
            if (measure_next(neighbor)) heap.offer(neighbor);
        __syncwarp();
    }

    // The distance beyond which no neighbor is of use any more.
    __device__ double bound() const {
        return heap.size == k ? ruler(member.target.index).distance(heap.farthest()) : reach;
    }

    // Writes the rows of the `done` lanes, one after another so that each store is of adjacent entries.
    __device__ void write_rows(const Nearest<T>& nearest, u32 done) {
        if (done >> lane_index() & 1) heap.arrange(), heap.sort();
        __syncwarp();
        for (; done; done &= done - 1) {
            u32 owner = __ffs(done) - 1, size = shuffle(heap.size, owner);
            u64 start = u64(shuffle(member.target.row, owner)) * k;
            auto of_owner = ruler(shuffle(member.target.index, owner));
            for (u32 slot = lane_index(); slot < size; slot += WARP_SIZE) {
                Neighbor neighbor = heap.of_lane(owner, slot);
                __stcs(job.indices + start + slot, neighbor.label);
                if (nearest.distances) __stcs(nearest.distances + start + slot, T(of_owner.distance(neighbor)));
                if (Vec3<i32> shift; V::GENERAL && job.shifts)
                    of_owner.measure(neighbor, shift), job.store_shift(start + slot, shift);
            }
        }
        __syncwarp();
    }

  private:
    struct Loaded {
        u32 tile, place;
        Point<T> point;
    };

    __device__ typename decltype(heap)::Measure ruler(u32 target_index) const {
        return {job, scratch.group, target_index};
    }

    __device__ Loaded load(u32 slot) const {
        u32 place = scratch.tiles.labels[slot];
        return {slot / WARP_SIZE, place, load_record(job.sources.sorted + place)};
    }

    // The pair formula. Unless some were wrapped, sorted positions are as given.
    __device__ double measure(const Member<T>& from, const Loaded& hit) const {
        Vec3<i32> shift = V::GENERAL ? scratch.tiles.shifts[hit.tile] : Vec3<i32>{0, 0, 0};
        if (has_wraps) return job.distance(from.target.index, from.target.system, hit.point.tag, shift);
        if (!(shift.x | shift.y | shift.z)) return pair_length(pair_vector(from.position, hit.point.position));
        return pair_length(job.lattices[from.target.system].vector(from.position, hit.point.position, shift));
    }

    // The whole warp drops the hits of a few full lanes that are beyond their bounds. Float32 cannot do that for a far
    // outlier, which would then go through a whole cluster alone.
    __device__ void thin_out(Group<V>& group, u32 lanes) const {
        for (double own_bound = lanes >> lane_index() & 1 ? bound() : 0; lanes; lanes &= lanes - 1) {
            u32 owner = __ffs(lanes) - 1, hits = 0, hit_tiles = 0;
            Member<T> from = shuffle(member, owner);
            double limit = shuffle(own_bound, owner);
#pragma unroll 1
            for (u32 tile = 0; tile < group.stored; tile++) {
                u32 near = __brev(warp_ballot(measure(from, load(tile * WARP_SIZE + lane_index())) <= limit));
                if (lane_index() != owner) continue;
                u32 mask = scratch.tiles.masks[tile * WARP_SIZE + owner] &= near;
                hits += __popc(mask), hit_tiles |= min(mask, 1u) << tile;
            }
            if (lane_index() == owner) group.hits = hits, group.hit_tiles = hit_tiles;
        }
    }

    const Job<T>& job;
    GroupScratch<V>& scratch;
    const Member<T>& member;
    u32 k;
    double reach;
    bool has_wraps;
};

template <class V, Storage STORAGE, class T = typename V::Real>
__device__ inline void find_members(const Job<T>& job, const Nearest<T>& nearest, GroupScratch<V>& scratch,
                                    uint2* memory, Members members, Member<T> member) {
    Guess<T, V::GENERAL> guess(job, member, nearest.k);
    // Each round grows the radii that remain, up to their limit or to the fault of too many images.
    for (u32 round = 0; members.lanes; round++) {
        Member<T> reaching = member;
        reaching.target.radius = guess.radius();
        narrow(members, reaching, FULL_WARP);
        Group<V> group(job, scratch, members);
        if (!group.prepare(reaching)) return;
        Selection<V, STORAGE> selection(job, scratch, memory, nearest.k, member, guess.radius());
        group.sweep_to_end(0, 1, ~0u, [&] { selection.take(group), group.shrink(selection.bound()); });

        u32 found = selection.heap.size, row = member.target.row;
        bool is_done = members.is_active() && (found == nearest.k || guess.is_last());
        u32 done = warp_ballot(is_done);
        if (job.has(STATS) && lane_index() == 0) job.record_stats(__popc(members.lanes), group.candidates, group.nodes);
        members.lanes &= ~done;
        if (members.is_active()) guess.grow(found, round);

        if (nearest.kth) {
            if (is_done) nearest.kth[row] = found == nearest.k ? T(selection.bound()) : infinity<T>();
            continue;
        }
        tally_rows(job, is_done, row, found);
        if (!job.has(LIST)) continue;
        if (is_done) job.starts[row] = u64(row) * nearest.k;
        selection.write_rows(nearest, done);
    }
}

// Launch: any number of blocks of one warp, which take the groups in turn. Each has room for a heap, in dynamic shared
//         memory unless the storage is global.
// Writes: each target's row or k-th distance; the tally.
template <class V, Storage STORAGE>
__global__ void __launch_bounds__(WARP_SIZE, V::GENERAL ? 12 : 16)
    find_nearest(const __grid_constant__ Job<typename V::Real> job,
                 const __grid_constant__ Nearest<typename V::Real> nearest) {
    __shared__ GroupScratch<V> scratch;
    if (job.has_faulty_input()) return;
    uint2* memory =
        STORAGE != HALF_IN_GLOBAL ? dynamic_shared<uint2>() : nearest.heaps + blockIdx.x * nearest.heap_entries;
    for (u64 place = u64(blockIdx.x) * WARP_SIZE; place < job.targets.count; place += threads_in_grid()) {
        for_each_system<V>(job, place, [&](Members members, const Member<typename V::Real>& member) {
            find_members<V, STORAGE>(job, nearest, scratch, memory, members, member);
        });
    }
}
