// The k nearest for a large k, and for the targets that by_selection.cu has deferred.
//
// Oracle: oracle::row, sorted and cut; matched exactly.
//
// Each target guesses a radius that holds somewhat more than k particles. The warp searches with those radii, and each
// lane keeps the best k of its hits. The few targets that found less than k search again with larger radii. Where
// the guesses prove poor, as beside a crowd or among outliers, the group is deferred, and each of its targets walks
// the tree alone, best first.
#include "nearkin-nbr-search/answers/lists/rows.cuh"
#include "nearkin-nbr-search/answers/nearest/best_first.cuh"
#include "nearkin-nbr-search/answers/nearest/guess.cuh"
#include "nearkin-nbr-search/answers/nearest/output.cuh"
#include "nearkin-nbr-search/candidates/methods.cuh"

using namespace nearkin;

template <class V, Storage STORAGE, class T = typename V::Real>
class BestHits {
  public:
    Heap<T, V::GENERAL, STORAGE> heap;

    // `reach` is the radius of this attempt, and the member's own the limit.
    __device__ BestHits(const SearchArgs<T>& search, GroupScratch<V>& scratch, uint2* memory, u32 k,
                        const Member<T>& member, double reach)
        : heap(memory, k, {search, scratch.group, member.target.index}),
          search(search),
          scratch(scratch),
          member(member),
          k(k),
          reach(reach),
          has_wraps(V::GENERAL && scratch.group.has_wraps) {}

    // Takes this lane's hits out of the tiles. Filling and offering are apart, so that the lanes do each together.
    __device__ void take(Group<V>& group) {
        __syncwarp();
        if (u32 lanes = warp_ballot(group.hits.count > 0); __popc(lanes) <= MAX_SINGLE_TARGETS)
            thin_out(group, lanes & warp_ballot(heap.size == k));
        HitReader hits(scratch.tiles, group.hits);
        u32 left = group.hits.count;
        // Each hit is loaded while the one before it is dealt with.
        Loaded next = {};
        if (left > 0) next = load(hits.next());
        auto measure_next = [&](Neighbor& neighbor) {
            Loaded hit = next;
            if (--left > 0) next = load(hits.next());
            double distance = measure(member, hit);
            u32 id = search.has(CURVE_ORDER) ? hit.sorted_index : hit.point.tag;
            neighbor = {distance, id, V::GENERAL ? scratch.tile_images[hit.tile] : 0};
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
    __device__ double bound() const { return heap.size == k ? heap.farthest_distance() : reach; }

  private:
    struct Loaded {
        u32 tile, sorted_index;
        Point<T> point;
    };

    __device__ Loaded load(u32 slot) const {
        u32 sorted_index = scratch.tiles.ids[slot];
        return {slot / WARP_SIZE, sorted_index, load_record(search.sources.sorted + sorted_index)};
    }

    __device__ double measure(const Member<T>& from, const Loaded& hit) const {
        Vec3<i32> shift = V::GENERAL ? scratch.tiles.shifts[hit.tile] : Vec3<i32>{0, 0, 0};
        return nearkin::measure(search, from, hit.point, shift, has_wraps);
    }

    // The whole warp drops the hits of a few full lanes that are beyond their bounds. Float32 cannot do that for a far
    // outlier, which would then go through a whole cluster alone.
    __device__ void thin_out(Group<V>& group, u32 lanes) const {
        for (double own_bound = lanes >> lane_index() & 1 ? bound() : 0; lanes; lanes &= lanes - 1) {
            u32 owner = __ffs(lanes) - 1;
            Member<T> from = shuffle(member, owner);
            double limit = shuffle(own_bound, owner);
            Hits kept;
#pragma unroll 1
            for (u32 at = owner, end = shuffle(group.hits.end, owner); at < end; at += WARP_SIZE) {
                u32 tile = scratch.tiles.tile_of[at];
                u32 near = warp_ballot(measure(from, load(tile * WARP_SIZE + lane_index())) <= limit);
                __syncwarp();
                if (lane_index() == owner) kept.add(scratch.tiles, tile, scratch.tiles.masks[at] & near);
            }
            if (lane_index() == owner) group.hits = kept;
        }
    }

    const SearchArgs<T>& search;
    GroupScratch<V>& scratch;
    const Member<T>& member;
    u32 k;
    double reach;
    bool has_wraps;
};

template <class V, Storage STORAGE, class T = typename V::Real>
__device__ inline void find_members(const SearchArgs<T>& search, const NearestArgs<T>& nearest,
                                    GroupScratch<V>& scratch, uint2* memory, Members members, Member<T> member) {
    Guess<T, V::GENERAL> guess(search, member, members.sorted_index(), nearest.k, TreeKind{});
    // Each attempt grows the radii that remain, up to their limit or to the fault of too many images.
    for (u32 attempt = 0; members.lanes; attempt++) {
        Member<T> reaching = member;
        reaching.target.radius = guess.radius();
        narrow(members, reaching, FULL_WARP);
        // Only a best-first walk checks the range of its distances.
        if (attempt == nearest.most_attempts || warp_any(reaching.target.radius > search.longest)) break;
        Group<V> group(search, scratch, members);
        if (!group.prepare(reaching)) return;
        BestHits<V, STORAGE> best(search, scratch, memory, nearest.k, member, guess.radius());
        u32 hits = 0,
            max_rounds = nearest.most_rounds + (V::GENERAL ? ROUNDS_FOR_IMAGE * scratch.group.images.count() : 0);
        bool is_finished = group.find_and_empty(0, 1, max_rounds, [&] {
            if (STORAGE == Storage::HalfInGlobal && search.watch.warp_is_stopped()) hits = nearest.most_hits + 1;
            if (warp_any((hits += group.hits.count) > nearest.most_hits)) return group.give_up();
            best.take(group), group.shrink(best.bound());
        });
        if (search.has(STATS) && lane_index() == 0)
            search.record_stats(__popc(members.lanes), group.candidates, group.nodes);
        if (!is_finished || warp_any(hits > nearest.most_hits)) break;

        u32 found = best.heap.size;
        u32 done = warp_ballot(members.is_active() && (found == nearest.k || guess.is_last()));
        members.lanes &= ~done;
        if (members.is_active()) guess.grow(found, attempt);
        write_heaps(search, nearest, scratch.group, best.heap, member.target, done);
    }
    if (members.lanes) defer(search, members, false);
}

// Launch: any number of blocks of one warp, which take the groups in turn. Each has room for a heap, in dynamic shared
//         memory unless the storage is global.
// Writes: the row or k-th distance of each target that is not deferred; the status.
template <class Any, Storage STORAGE, class V = typename Any::WithFloatTest>
__global__ void __launch_bounds__(WARP_SIZE, V::GENERAL ? 12 : 16)
    find_in_groups(const __grid_constant__ SearchArgs<typename V::Real> search,
                   const __grid_constant__ NearestArgs<typename V::Real> nearest) {
    __shared__ GroupScratch<V> scratch;
    if (search.has_faulty_input()) return;
    for (u64 first_target = u64(blockIdx.x) * WARP_SIZE; first_target < search.targets.count;
         first_target += threads_in_grid()) {
        if (!search.begin_item(first_target / WARP_SIZE, search.targets.count / WARP_SIZE + 1)) return;
        for_each_system<V>(search, first_target, [&](Members members, const Member<typename V::Real>& member) {
            find_members<V, STORAGE>(search, nearest, scratch, heap_memory<STORAGE>(nearest), members, member);
        });
    }
}

// Whether `count` pairs are all that a target has at any radius.
template <class T>
__device__ inline bool is_everything(const SearchArgs<T>& search, const Target& target, u32 count) {
    uint2 sorted_range = search.range_of(target.system);
    bool is_periodic =
        search.lattices && !are_equal(search.lattices[target.system].inverse_height, Vec3<double>{0, 0, 0});
    return !is_periodic && count + (target.id != NO_ID && !search.has(WITH_SELF)) == sorted_range.y - sorted_range.x;
}

// Launch: as find_in_groups. The blocks take the lanes of the deferred groups in turn.
// Writes: the row or k-th distance of each deferred target; the status.
template <class V, Storage STORAGE, class T = typename V::Real>
__global__ void __launch_bounds__(WARP_SIZE)
    find_alone(const __grid_constant__ SearchArgs<T> search, const __grid_constant__ NearestArgs<T> nearest) {
    __shared__ GroupBounds<T> group;
    __shared__ Pending stack[Pending::MOST];
    for (u64 item = blockIdx.x, items = search.status->deferred.read() * WARP_SIZE; item < items; item += gridDim.x) {
        if (!search.begin_item(item, items)) return;
        Deferred deferred = search.deferred[item / WARP_SIZE];
        u32 lane = item % WARP_SIZE;
        if (!(deferred.lanes >> lane & 1)) continue;
        Member<T> member = Members{deferred.first_target, 1u << lane}.load(search), reaching = member;
        Guess<T, V::GENERAL> guess(search, member, deferred.first_target + lane, nearest.k, TreeKind{});
        guess.cover_cell();
        // Each round grows the radius, up to its limit or to the fault of too many images.
        for (u32 round = 0;; round++) {
            GroupBounds<T> bounds = {};
            bounds.system = member.target.system, reaching.target.radius = fmin(guess.radius(), LONGEST);
            if (V::GENERAL && search.lattices && !find_images<true>(search, reaching, bounds.images)) break;
            share(group, bounds);
            BestFirstWalk<T, V::GENERAL, STORAGE> walk(search, nearest, group, stack, member, reaching.target.radius);
            if (!walk.run()) return;
            if (search.has(STATS) && lane_index() == 0) search.record_stats(1, walk.candidates, walk.nodes);
            u32 found = walk.best.size();
            if (found < nearest.k && !guess.is_last() && guess.radius() < LONGEST) {
                guess.grow(found, round);
                continue;
            }
            bool is_cut_short = found < nearest.k && guess.radius() >= LONGEST && member.target.radius > LONGEST &&
                                !is_everything(search, member.target, found);
            if (is_cut_short || (found > 0 && walk.best.farthest_distance() > search.longest))
                record_fault(&search.status->fault, TOO_LONG, member.target.index);
            walk.best.write(search, nearest, group, member.target);
            break;
        }
    }
}

// Gives every row its start and a count of k. Both are adjacent here, and would be scattered in a search.
//
// Launch: a thread for each of `count` rows.
__global__ void begin_rows(const __grid_constant__ RowsArgs rows, u32 count, u32 k) {
    u64 row = thread_in_grid();
    if (row < count) rows.counts[row] = k;
    if (row < count && rows.starts) rows.starts[row] = row * k;
}
