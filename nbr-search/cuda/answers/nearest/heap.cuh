// The best neighbors so far of each lane's target, in a binary heap with the farthest on top.
#pragma once
#include "nearkin-nbr-search/answers/nearest/output.cuh"
#include "nearkin-nbr-search/candidates/group/targets.cuh"
#include "nearkin-nbr-search/pair/recheck.cuh"

namespace nearkin {

struct Neighbor {
    double distance;  // or only its upper half
    u32 id;
    u32 image;  // its number in the group's range
};

// Measures and compares the neighbors of one target.
template <class T, bool GENERAL, bool WHOLE>
struct NeighborOrder {
    const SearchArgs<T>& search;
    const GroupBounds<T>& group;
    u32 target_index;

    // The pair formula. It also gives the pair's shift.
    __device__ double measure(Neighbor neighbor, Vec3<i32>& shift) const {
        shift = {0, 0, 0};
        if (GENERAL && search.lattices) shift = search.lattices[group.system].shift_of(group.images[neighbor.image]);
        return pair_length(exact_vector(search, target_index, group.system, search.particle_of(neighbor.id), shift));
    }

    __device__ double distance(Neighbor neighbor) const {
        Vec3<i32> shift;
        return WHOLE ? neighbor.distance : measure(neighbor, shift);
    }

    __device__ bool is_before(Neighbor a, Neighbor b) const {
        if (!WHOLE) {
            i32 first = __double2hiint(a.distance), second = __double2hiint(b.distance);
            return first == second ? breaks_tie(*this, a, b) : first < second;
        }
        if (GENERAL && (a.id == b.id) & (a.distance == b.distance)) return breaks_tie(*this, a, b);
        return (a.distance < b.distance) | ((a.distance == b.distance) & (a.id < b.id));
    }

  private:
    __device__ __noinline__ static bool breaks_tie(NeighborOrder order, Neighbor a, Neighbor b) {
        Vec3<i32> s, t;
        double first = order.measure(a, s), second = order.measure(b, t);
        if (first != second) return first < second;
        if (a.id != b.id) return a.id < b.id;
        return s.x != t.x ? s.x < t.x : s.y != t.y ? s.y < t.y : s.z < t.z;
    }
};

template <class T, bool GENERAL, bool WHOLE>
__device__ inline void store_neighbor(const NearestArgs<T>& nearest, const NeighborOrder<T, GENERAL, WHOLE>& order,
                                      u64 slot, Neighbor neighbor) {
    __stcs(nearest.rows.arrays.indices + slot, neighbor.id);
    if (nearest.distances) __stcs(nearest.distances + slot, T(order.distance(neighbor)));
    if (Vec3<i32> shift; GENERAL && nearest.rows.arrays.shifts)
        order.measure(neighbor, shift), nearest.rows.arrays.store_shift(slot, shift);
}

template <Storage STORAGE>
struct OffsetIn {
    using Type = u32;
};
template <>
struct OffsetIn<Storage::HalfInGlobal> {
    using Type = u64;
};

template <class T, bool GENERAL, Storage STORAGE>
class Heap {
    static constexpr bool WHOLE = STORAGE == Storage::WholeInShared;
    // A slot times HEAP_STRIDE, which spares the inner loop its multiplications.
    using Offset = typename OffsetIn<STORAGE>::Type;

  public:
    using Measure = NeighborOrder<T, GENERAL, WHOLE>;

    u32 size = 0;

    // `memory` has HEAP_STRIDE * k entries of 8 bytes, with 4 more for whole distances and 4 more if GENERAL.
    __device__ Heap(uint2* memory, u32 k, Measure order)
        : wide(memory + lane_index()),
          ids(reinterpret_cast<u32*>(memory + offset(k)) + lane_index()),
          images(ids + (WHOLE ? offset(k) : 0)),
          order(order) {}

    __device__ double farthest_distance() const { return order.distance(get(0)); }

    __device__ Neighbor of_lane(u32 lane, u32 slot) const {
        Heap other = *this;
        i32 step = lane - lane_index();
        other.wide += step, other.ids += step, other.images += step;
        return other.get(offset(slot));
    }

    // Entries are in no order until `arrange`, and none is appended after it.
    __device__ void append(Neighbor neighbor) { set(offset(size++), neighbor); }

    __device__ void arrange() {
        for (u32 slot = is_arranged ? 0 : size / 2; slot-- > 0 && !is_stopped(offset(slot));)
            sink(get(offset(slot)), offset(slot), offset(size));
        is_arranged = true;
    }

    // Takes a neighbor instead of the farthest, if it comes before that.
    __device__ void offer(Neighbor neighbor) {
        if (order.is_before(neighbor, get(0))) sink(neighbor, 0, offset(size));
    }

    // Leaves the arranged entries in order, nearest first.
    __device__ void sort() {
        for (Offset last = offset(size); last > HEAP_STRIDE && !is_stopped(last);) {
            last -= HEAP_STRIDE;
            Neighbor moved = get(last);
            set(last, get(0));
            sink(moved, 0, last);
        }
    }

  private:
    __device__ static Offset offset(u32 slot) { return Offset(slot) * HEAP_STRIDE; }

    // Only heaps in global memory are large enough to ask, and those ask at every so many slots.
    __device__ bool is_stopped(Offset at) const {
        return STORAGE == Storage::HalfInGlobal && at % 256 == 0 && order.search.watch.is_stopped();
    }

    __device__ Neighbor get(Offset at) const {
        uint2 words = wide[at];
        u32 image = GENERAL ? images[at] : 0;
        if (WHOLE) return {__hiloint2double(words.y, words.x), ids[at], image};
        return {__hiloint2double(words.y, 0), words.x, image};
    }

    __device__ void set(Offset at, Neighbor neighbor) {
        wide[at] = {WHOLE ? u32(__double2loint(neighbor.distance)) : neighbor.id,
                    u32(__double2hiint(neighbor.distance))};
        if (WHOLE) ids[at] = neighbor.id;
        if (GENERAL) images[at] = neighbor.image;
    }

    // Puts a neighbor at `hole` or below it, among the entries before `end`.
    __device__ void sink(Neighbor neighbor, Offset hole, Offset end) {
        Offset child = 2 * hole + HEAP_STRIDE;
#pragma unroll 1
        for (; child + HEAP_STRIDE < end; child = 2 * hole + HEAP_STRIDE) {
            Neighbor left = get(child), right = get(child + HEAP_STRIDE);
            bool is_right = order.is_before(left, right);
            Neighbor farther = {is_right ? right.distance : left.distance, is_right ? right.id : left.id,
                                is_right ? right.image : left.image};
            if (!order.is_before(neighbor, farther)) break;
            set(hole, farther);
            hole = is_right ? child + HEAP_STRIDE : child;
        }
        // The last entry may be an only child.
        if (child + HEAP_STRIDE == end && order.is_before(neighbor, get(child))) set(hole, get(child)), hole = child;
        set(hole, neighbor);
    }

    // These start at the lane's own first entry.
    uint2* wide;
    u32 *ids, *images;
    Measure order;
    bool is_arranged = false;
};

template <Storage STORAGE, class T>
__device__ inline uint2* heap_memory(const NearestArgs<T>& nearest) {
    return STORAGE != Storage::HalfInGlobal
               ? dynamic_shared<uint2>()
               : reinterpret_cast<uint2*>(nearest.heaps) + blockIdx.x * nearest.heap_entries;
}

// Gives the targets of the `done` lanes their answers. Rows are written one after another, so that each store is of
// adjacent entries. All lanes call it.
template <class T, bool GENERAL, Storage STORAGE>
__device__ inline void write_heaps(const SearchArgs<T>& search, const NearestArgs<T>& nearest,
                                   const GroupBounds<T>& group, Heap<T, GENERAL, STORAGE>& heap, const Target& target,
                                   u32 done) {
    bool is_done = done >> lane_index() & 1;
    finish_rows(search, nearest, is_done, target.row, heap.size);
    if (nearest.kth && is_done && heap.size == nearest.k) nearest.kth[target.row] = heap.farthest_distance();
    if (nearest.kth || !search.has(LIST)) return;
    if (is_done) heap.arrange(), heap.sort();
    __syncwarp();
    for (; done; done &= done - 1) {
        u32 owner = __ffs(done) - 1, size = shuffle(heap.size, owner);
        u64 start = u64(shuffle(target.row, owner)) * nearest.k;
        typename Heap<T, GENERAL, STORAGE>::Measure of_owner = {search, group, shuffle(target.index, owner)};
        for (u32 slot = lane_index(); slot < size; slot += WARP_SIZE)
            store_neighbor(nearest, of_owner, start + slot, heap.of_lane(owner, slot));
    }
    __syncwarp();
}

}  // namespace nearkin
