// The k nearest, on the walk that makes lists.
//
// Oracle: oracle::row, sorted and cut; matched exactly.
//
// Each target guesses a radius that holds somewhat more than k particles. The warp sweeps with those radii, and each
// lane keeps the best k of its hits. The few targets that found less than k sweep again with larger radii. Where
// the guesses prove poor, as beside a crowd or among outliers, the group is deferred, and each of its targets walks
// alone.
#include "nearkin/guess.cuh"
#include "nearkin/lone.cuh"
#include "nearkin/schedule.cuh"

using namespace nearkin;

// The rounds that each image adds to the limit of a sweep.
constexpr u32 ROUNDS_FOR_IMAGE = 8;

// Mirrors gpu/nearest.rs. The list's other arrays are in the job.
template <class T>
struct Nearest {
    T* distances;  // of a list; null unless wanted
    T* kth;        // for each target, in place of a list; null unless wanted
    uint2* heaps;  // one for each block; null if they are in shared memory
    u64 heap_entries;
    u32 k;
    u32 most_rounds, most_hits, most_sweeps;  // before a group is deferred
};

// Gives the targets of the `done` lanes their answers. Rows are written one after another, so that each store is of
// adjacent entries. All lanes call it.
template <class V, Storage STORAGE, class T = typename V::Real>
__device__ inline void answer(const Job<T>& job, const Nearest<T>& nearest, const GroupScene<T>& group,
                              Heap<T, V::GENERAL, STORAGE>& heap, const Target& target, u32 done) {
    bool is_done = done >> lane_index() & 1;
    if (nearest.kth) {
        if (is_done) nearest.kth[target.row] = heap.size == nearest.k ? T(heap.farthest_distance()) : infinity<T>();
        return;
    }
    tally_rows(job, is_done, target.row, heap.size);
    if (!job.has(LIST)) return;
    if (is_done) job.starts[target.row] = u64(target.row) * nearest.k, heap.arrange(), heap.sort();
    __syncwarp();
    for (; done; done &= done - 1) {
        u32 owner = __ffs(done) - 1, size = shuffle(heap.size, owner);
        u64 start = u64(shuffle(target.row, owner)) * nearest.k;
        typename Heap<T, V::GENERAL, STORAGE>::Measure of_owner = {job, group, shuffle(target.index, owner)};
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
    __device__ double bound() const { return heap.size == k ? heap.farthest_distance() : reach; }

  private:
    struct Loaded {
        u32 tile, place;
        Point<T> point;
    };

    __device__ Loaded load(u32 slot) const {
        u32 place = scratch.tiles.labels[slot];
        return {slot / WARP_SIZE, place, load_record(job.sources.sorted + place)};
    }

    __device__ double measure(const Member<T>& from, const Loaded& hit) const {
        Vec3<i32> shift = V::GENERAL ? scratch.tiles.shifts[hit.tile] : Vec3<i32>{0, 0, 0};
        return nearkin::measure(job, from, hit.point, shift, has_wraps);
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
    u32 lane = members.is_active() ? lane_index() : __ffs(members.lanes) - 1;
    Guess<T, V::GENERAL> guess(job, member, members.first_place + lane, nearest.k);
    // Each sweep grows the radii that remain, up to their limit or to the fault of too many images.
    for (u32 sweep = 0; members.lanes; sweep++) {
        Member<T> reaching = member;
        reaching.target.radius = guess.radius();
        narrow(members, reaching, FULL_WARP);
        // Only a lone walk checks the range of its distances.
        if (sweep == nearest.most_sweeps || warp_any(reaching.target.radius > job.longest)) break;
        Group<V> group(job, scratch, members);
        if (!group.prepare(reaching)) return;
        Selection<V, STORAGE> selection(job, scratch, memory, nearest.k, member, guess.radius());
        u32 hits = 0,
            max_rounds = nearest.most_rounds + (V::GENERAL ? ROUNDS_FOR_IMAGE * scratch.group.images.count() : 0);
        bool is_finished = group.sweep_to_end(0, 1, max_rounds, [&] {
            if (STORAGE == HALF_IN_GLOBAL && job.watch.warp_is_stopped()) hits = nearest.most_hits + 1;
            if (warp_any((hits += group.hits) > nearest.most_hits)) return group.give_up();
            selection.take(group), group.shrink(selection.bound());
        });
        if (job.has(STATS) && lane_index() == 0) job.record_stats(__popc(members.lanes), group.candidates, group.nodes);
        if (!is_finished || warp_any(hits > nearest.most_hits)) break;

        u32 found = selection.heap.size;
        u32 done = warp_ballot(members.is_active() && (found == nearest.k || guess.is_last()));
        members.lanes &= ~done;
        if (members.is_active()) guess.grow(found, sweep);
        answer<V>(job, nearest, scratch.group, selection.heap, member.target, done);
    }
    if (members.lanes) defer(job, members, false);
}

template <Storage STORAGE, class T>
__device__ inline uint2* heap_memory(const Nearest<T>& nearest) {
    return STORAGE != HALF_IN_GLOBAL ? dynamic_shared<uint2>() : nearest.heaps + blockIdx.x * nearest.heap_entries;
}

// Launch: any number of blocks of one warp, which take the groups in turn. Each has room for a heap, in dynamic shared
//         memory unless the storage is global.
// Writes: the row or k-th distance of each target that is not deferred; the tally.
template <class V, Storage STORAGE>
__global__ void __launch_bounds__(WARP_SIZE, V::GENERAL ? 12 : 16)
    find_in_groups(const __grid_constant__ Job<typename V::Real> job,
                   const __grid_constant__ Nearest<typename V::Real> nearest) {
    __shared__ GroupScratch<V> scratch;
    if (job.has_faulty_input()) return;
    for (u64 place = u64(blockIdx.x) * WARP_SIZE; place < job.targets.count; place += threads_in_grid()) {
        if (!job.begin_item(place / WARP_SIZE, job.targets.count / WARP_SIZE + 1)) return;
        for_each_system<V>(job, place, [&](Members members, const Member<typename V::Real>& member) {
            find_members<V, STORAGE>(job, nearest, scratch, heap_memory<STORAGE>(nearest), members, member);
        });
    }
}

// Whether `count` pairs are all that a target has at any radius.
template <class T>
__device__ inline bool is_everything(const Job<T>& job, const Target& target, u32 count) {
    uint2 places = job.places_of(target.system);
    bool is_periodic = job.lattices && !are_equal(job.lattices[target.system].inverse_height, Vec3<double>{0, 0, 0});
    return !is_periodic && count + (target.label != NO_LABEL && !job.has(WITH_SELF)) == places.y - places.x;
}

// Launch: as find_in_groups. The blocks take the lanes of the deferred groups in turn.
// Writes: the row or k-th distance of each deferred target; the tally.
template <class V, Storage STORAGE, class T = typename V::Real>
__global__ void __launch_bounds__(WARP_SIZE)
    find_alone(const __grid_constant__ Job<T> job, const __grid_constant__ Nearest<T> nearest) {
    __shared__ GroupScene<T> group;
    __shared__ Pending stack[Pending::MOST];
    for (u64 item = blockIdx.x, items = job.tally->deferred.read() * WARP_SIZE; item < items; item += gridDim.x) {
        if (!job.begin_item(item, items)) return;
        Deferred deferred = job.deferred[item / WARP_SIZE];
        u32 lane = item % WARP_SIZE;
        if (!(deferred.lanes >> lane & 1)) continue;
        Member<T> member = Members{deferred.first_place, 1u << lane}.load(job), reaching = member;
        Guess<T, V::GENERAL> guess(job, member, deferred.first_place + lane, nearest.k);
        guess.cover_cell();
        // Each round grows the radius, up to its limit or to the fault of too many images.
        for (u32 round = 0;; round++) {
            GroupScene<T> scene = {};
            scene.system = member.target.system, reaching.target.radius = fmin(guess.radius(), LONGEST);
            if (V::GENERAL && job.lattices && !find_images<true>(job, reaching, scene.images)) break;
            share(group, scene);
            LoneWalk<T, V::GENERAL, STORAGE> walk(job, group, stack, heap_memory<STORAGE>(nearest), nearest.k, member,
                                                  reaching.target.radius);
            if (!walk.run()) return;
            if (job.has(STATS) && lane_index() == 0) job.record_stats(1, walk.candidates, walk.nodes);
            u32 found = shuffle(walk.heap.size, 0);
            if (found < nearest.k && !guess.is_last() && guess.radius() < LONGEST) {
                guess.grow(found, round);
                continue;
            }
            if (lane_index() == 0) {
                walk.heap.arrange();
                bool is_cut_short = found < nearest.k && guess.radius() >= LONGEST && member.target.radius > LONGEST &&
                                    !is_everything(job, member.target, found);
                if (is_cut_short || (found > 0 && walk.heap.farthest_distance() > job.longest))
                    record_fault(&job.tally->fault, TOO_LONG, member.target.index);
            }
            answer<V>(job, nearest, group, walk.heap, member.target, 1);
            break;
        }
    }
}
