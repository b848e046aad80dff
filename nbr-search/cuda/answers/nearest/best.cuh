// The best neighbors so far of one target that a whole warp serves. All lanes make every call.
#pragma once
#include "nearkin-nbr-search/answers/nearest/heap.cuh"
#include "nearkin-nbr-search/answers/nearest/output.cuh"

namespace nearkin {

// For any k: in the first lane's heap.
template <class T, bool GENERAL, Storage STORAGE>
class Best {
  public:
    __device__ Best(const SearchArgs<T>& search, const NearestArgs<T>& nearest, const GroupBounds<T>& group, u32 index)
        : heap(heap_memory<STORAGE>(nearest), nearest.k, {search, group, index}), k(nearest.k) {}

    __device__ u32 size() const { return shuffle(heap.size, 0); }

    __device__ void offer(Neighbor neighbor) {
        if (lane_index() > 0) return;
        if (heap.size == k) {
            heap.offer(neighbor);
        } else if (heap.append(neighbor); heap.size == k) {
            heap.arrange();
        }
    }

    // There is at least one. None is offered afterward, unless there are k.
    __device__ double farthest_distance() {
        if (lane_index() == 0) heap.arrange();
        return shuffle(lane_index() == 0 ? heap.farthest_distance() : 0, 0);
    }

    __device__ void write(const SearchArgs<T>& search, const NearestArgs<T>& nearest, const GroupBounds<T>& group,
                          const Target& target) {
        write_heaps(search, nearest, group, heap, target, 1);
    }

  private:
    Heap<T, GENERAL, STORAGE> heap;
    u32 k;
};

// For a k of up to 32: in order, one in each lane.
template <class T, bool GENERAL>
class Best<T, GENERAL, Storage::InLanes> {
  public:
    __device__ Best(const SearchArgs<T>& search, const NearestArgs<T>& nearest, const GroupBounds<T>& group, u32 index)
        : order{search, group, index}, k(nearest.k) {}

    __device__ u32 size() const { return held; }

    __device__ void offer(Neighbor neighbor) {
        bool moves_up = lane_index() >= held || order.is_before(neighbor, own);
        Neighbor below = shuffle_up(own, 1);
        bool is_its_place = !(warp_ballot(moves_up) & lanes_below());
        if (moves_up) own = is_its_place ? neighbor : below;
        held = min(held + 1, k);
    }

    __device__ double farthest_distance() const { return shuffle(own.distance, held - 1); }

    __device__ void write(const SearchArgs<T>& search, const NearestArgs<T>& nearest, const GroupBounds<T>&,
                          const Target& target) const {
        finish_rows(search, nearest, lane_index() == 0, target.row, held);
        if (lane_index() >= held) return;
        if (nearest.kth && lane_index() == k - 1) nearest.kth[target.row] = own.distance;
        if (!nearest.kth && search.has(LIST)) store_neighbor(nearest, order, u64(target.row) * k + lane_index(), own);
    }

  private:
    NeighborOrder<T, GENERAL, true> order;
    Neighbor own = {};
    u32 k, held = 0;
};

}  // namespace nearkin
