// The best neighbors so far of each lane's target, in a binary heap with the farthest on top.
//
// An entry keeps only 32 bits of its distance. Those never order two distances wrongly, and where they are equal the
// pair formula decides.
#pragma once
#include "nearkin/scene.cuh"

namespace nearkin {

// Entry s of lane l is at s * HEAP_STRIDE + l, so that both a lane's entries and a slot's spread over the banks.
// Mirrors gpu/nearest.rs.
constexpr u32 HEAP_STRIDE = WARP_SIZE + 1;

struct Neighbor {
    u32 key, label;
    u32 image;  // its number in the group's range
};

// In float32 the key is the distance as the list has it.
template <class T>
__device__ inline u32 key_of(double distance) {
    return sizeof(T) == 4 ? __float_as_uint(float(distance)) : __double2hiint(distance);
}

// Measures the neighbors of one target exactly.
template <class T, bool GENERAL>
struct Ruler {
    const Job<T>& job;
    const GroupScene<T>& group;
    u32 target_index;

    // Also gives the pair's shift.
    __device__ double distance(Neighbor neighbor, Vec3<i32>& shift) const {
        shift = {0, 0, 0};
        if (GENERAL && job.lattices) shift = job.lattices[group.system].shift_of(group.images[neighbor.image]);
        return job.distance(target_index, group.system, job.particle_of(neighbor.label), shift);
    }

    __device__ bool is_before(Neighbor a, Neighbor b) const {
        return a.key == b.key ? breaks_tie(*this, a, b) : a.key < b.key;
    }

  private:
    __device__ __noinline__ static bool breaks_tie(Ruler ruler, Neighbor a, Neighbor b) {
        Vec3<i32> s, t;
        double first = ruler.distance(a, s), second = ruler.distance(b, t);
        if (first != second) return first < second;
        if (a.label != b.label) return a.label < b.label;
        return s.x != t.x ? s.x < t.x : s.y != t.y ? s.y < t.y : s.z < t.z;
    }
};

template <class T, bool GENERAL>
class Heap {
  public:
    u32 size = 0;

    // `memory` has HEAP_STRIDE * k entries of 8 bytes, or of 12 if GENERAL.
    __device__ Heap(uint2* memory, u32 k, Ruler<T, GENERAL> ruler)
        : pairs(memory), images(reinterpret_cast<u32*>(memory + u64(k) * HEAP_STRIDE)), ruler(ruler) {}

    __device__ Neighbor get(u32 slot, u32 lane = lane_index()) const {
        uint2 pair = pairs[at(slot, lane)];
        return {pair.x, pair.y, GENERAL ? images[at(slot, lane)] : 0};
    }

    // Entries are in no order until `arrange`, and none is appended after it.
    __device__ void append(Neighbor neighbor) { set(size++, neighbor); }

    __device__ void arrange() {
        for (u32 slot = is_arranged ? 0 : size / 2; slot-- > 0;) sink(get(slot), slot, size);
        is_arranged = true;
    }

    // Takes a neighbor in place of the farthest, if it comes before that.
    __device__ void offer(Neighbor neighbor) {
        if (ruler.is_before(neighbor, get(0))) sink(neighbor, 0, size);
    }

    // Leaves the arranged entries in order, nearest first.
    __device__ void sort() {
        for (u32 last = size; last-- > 1;) {
            Neighbor moved = get(last);
            set(last, get(0));
            sink(moved, 0, last);
        }
    }

  private:
    __device__ static u64 at(u32 slot, u32 lane) { return u64(slot) * HEAP_STRIDE + lane; }

    __device__ void set(u32 slot, Neighbor neighbor) {
        pairs[at(slot, lane_index())] = {neighbor.key, neighbor.label};
        if (GENERAL) images[at(slot, lane_index())] = neighbor.image;
    }

    // Puts a neighbor at `hole` or below it, among the first `end` slots.
    __device__ void sink(Neighbor neighbor, u32 hole, u32 end) {
        while (hole < end / 2) {
            u32 child = 2 * hole + 1;
            bool has_right = child + 1 < end;
            Neighbor left = get(child), right = get(child + has_right);
            if (has_right && ruler.is_before(left, right)) left = right, child++;
            if (!ruler.is_before(neighbor, left)) break;
            set(hole, left);
            hole = child;
        }
        set(hole, neighbor);
    }

    uint2* pairs;
    u32* images;
    Ruler<T, GENERAL> ruler;
    bool is_arranged = false;
};

}  // namespace nearkin
