// The best neighbors so far of each lane's target, in a binary heap with the farthest on top.
#pragma once
#include "nearkin/scene.cuh"

namespace nearkin {

// Entry s of lane l is at s * HEAP_STRIDE + l, so that both a lane's entries and a slot's spread over the banks.
// Mirrors gpu/nearest.rs.
constexpr u32 HEAP_STRIDE = WARP_SIZE + 1;

// Small heaps hold whole distances. Larger ones hold only the upper half of each, which never orders two wrongly, and
// ask the pair formula where those are equal. Mirrors gpu/nearest.rs.
enum Storage { WHOLE_IN_SHARED, HALF_IN_SHARED, HALF_IN_GLOBAL };

struct Neighbor {
    double distance;  // or only its upper half
    u32 label;
    u32 image;  // its number in the group's range
};

// Measures the neighbors of one target.
template <class T, bool GENERAL, bool WHOLE>
struct Ruler {
    const Job<T>& job;
    const GroupScene<T>& group;
    u32 target_index;

    // The pair formula. It also gives the pair's shift.
    __device__ double measure(Neighbor neighbor, Vec3<i32>& shift) const {
        shift = {0, 0, 0};
        if (GENERAL && job.lattices) shift = job.lattices[group.system].shift_of(group.images[neighbor.image]);
        return job.distance(target_index, group.system, job.particle_of(neighbor.label), shift);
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
        if (GENERAL && (a.label == b.label) & (a.distance == b.distance)) return breaks_tie(*this, a, b);
        return (a.distance < b.distance) | ((a.distance == b.distance) & (a.label < b.label));
    }

  private:
    __device__ __noinline__ static bool breaks_tie(Ruler ruler, Neighbor a, Neighbor b) {
        Vec3<i32> s, t;
        double first = ruler.measure(a, s), second = ruler.measure(b, t);
        if (first != second) return first < second;
        if (a.label != b.label) return a.label < b.label;
        return s.x != t.x ? s.x < t.x : s.y != t.y ? s.y < t.y : s.z < t.z;
    }
};

template <Storage STORAGE>
struct OffsetIn {
    using Type = u32;
};
template <>
struct OffsetIn<HALF_IN_GLOBAL> {
    using Type = u64;
};

template <class T, bool GENERAL, Storage STORAGE>
class Heap {
    static constexpr bool WHOLE = STORAGE == WHOLE_IN_SHARED;
    // A slot times HEAP_STRIDE, which spares the inner loop its multiplications.
    using Offset = typename OffsetIn<STORAGE>::Type;

  public:
    using Measure = Ruler<T, GENERAL, WHOLE>;

    u32 size = 0;

    // `memory` has HEAP_STRIDE * k entries of 8 bytes, with 4 more for whole distances and 4 more if GENERAL.
    __device__ Heap(uint2* memory, u32 k, Measure ruler)
        : wide(memory + lane_index()),
          labels(reinterpret_cast<u32*>(memory + offset(k)) + lane_index()),
          images(labels + (WHOLE ? offset(k) : 0)),
          ruler(ruler) {}

    __device__ double farthest_distance() const { return ruler.distance(get(0)); }

    __device__ Neighbor of_lane(u32 lane, u32 slot) const {
        Heap other = *this;
        i32 step = lane - lane_index();
        other.wide += step, other.labels += step, other.images += step;
        return other.get(offset(slot));
    }

    // Entries are in no order until `arrange`, and none is appended after it.
    __device__ void append(Neighbor neighbor) { set(offset(size++), neighbor); }

    __device__ void arrange() {
        for (u32 slot = is_arranged ? 0 : size / 2; slot-- > 0 && !is_stopped(offset(slot));)
            sink(get(offset(slot)), offset(slot), offset(size));
        is_arranged = true;
    }

    // Takes a neighbor in place of the farthest, if it comes before that.
    __device__ void offer(Neighbor neighbor) {
        if (ruler.is_before(neighbor, get(0))) sink(neighbor, 0, offset(size));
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
        return STORAGE == HALF_IN_GLOBAL && at % 256 == 0 && ruler.job.watch.is_stopped();
    }

    __device__ Neighbor get(Offset at) const {
        uint2 words = wide[at];
        u32 image = GENERAL ? images[at] : 0;
        if (WHOLE) return {__hiloint2double(words.y, words.x), labels[at], image};
        return {__hiloint2double(words.y, 0), words.x, image};
    }

    __device__ void set(Offset at, Neighbor neighbor) {
        wide[at] = {WHOLE ? u32(__double2loint(neighbor.distance)) : neighbor.label,
                    u32(__double2hiint(neighbor.distance))};
        if (WHOLE) labels[at] = neighbor.label;
        if (GENERAL) images[at] = neighbor.image;
    }

    // Puts a neighbor at `hole` or below it, among the entries before `end`.
    __device__ void sink(Neighbor neighbor, Offset hole, Offset end) {
        Offset child = 2 * hole + HEAP_STRIDE;
#pragma unroll 1
        for (; child + HEAP_STRIDE < end; child = 2 * hole + HEAP_STRIDE) {
            Neighbor left = get(child), right = get(child + HEAP_STRIDE);
            bool is_right = ruler.is_before(left, right);
            Neighbor farther = {is_right ? right.distance : left.distance, is_right ? right.label : left.label,
                                is_right ? right.image : left.image};
            if (!ruler.is_before(neighbor, farther)) break;
            set(hole, farther);
            hole = is_right ? child + HEAP_STRIDE : child;
        }
        // The last entry may be an only child.
        if (child + HEAP_STRIDE == end && ruler.is_before(neighbor, get(child))) set(hole, get(child)), hole = child;
        set(hole, neighbor);
    }

    // These start at the lane's own first entry.
    uint2* wide;
    u32 *labels, *images;
    Measure ruler;
    bool is_arranged = false;
};

}  // namespace nearkin
