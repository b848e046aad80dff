// Counts of pairs by distance.
//
// Oracle: oracle::row, binned; matched exactly. A distance that rounding could move across an edge takes the pair
// formula.
#include "nearkin-nbr-search/answers/histogram/gpu.rs"
#include "nearkin-nbr-search/answers/visit.cuh"

using namespace nearkin;

// One warp's counts, of bins that are FEW if it keeps them all.
template <bool FEW>
class Counts {
  public:
    __device__ Counts(const BinsArgs& bins, Counter& all_pairs, u32* own)
        : bins(bins), all_pairs(all_pairs), own(own), first_own(FEW ? 0 : bins.axis.bins - OWN_BINS) {
        for (u32 k = lane_index(); k < OWN_BINS; k += WARP_SIZE) own[k] = 0;
    }

    __device__ void add(u32 bin) const {
        if (bin >= first_own) atomicAdd(own + (bin - first_own), 1u);
        if (!FEW && bin < first_own) atomicAdd(bins.counts + bin, bins.times);
    }

    // Adds each lane's `pairs` with a node, unless some lane's are not all in one bin. All lanes call it.
    template <class T>
    __device__ bool add_node(const WholeNode<T>& node, u64 pairs) const {
        u32 bin = bins.axis.find(node.nearest);
        if (!warp_all(node.is_known && bin == bins.axis.find(node.farthest))) return false;
        pairs = bin < bins.axis.bins ? pairs : 0;
        u64 of_warp = warp_sum(pairs);
        if (warp_all(bin == shuffle(bin, 0))) pairs = lane_index() == 0 ? of_warp : 0;
        if (pairs > 0) atomicAdd(bins.counts + bin, pairs * bins.times);
        if (lane_index() == 0) all_pairs.add(of_warp);
        return true;
    }

    // All lanes call it before they add this many each.
    __device__ void make_room(u32 pairs) {
        if ((held += warp_sum(pairs)) >= 1u << 31) flush();
    }

    __device__ void flush() {
        __syncwarp();
        for (u32 k = lane_index(); k < OWN_BINS; k += WARP_SIZE) {
            if (own[k]) atomicAdd(bins.counts + first_own + k, own[k] * bins.times);
            own[k] = 0;
        }
        if (lane_index() == 0) all_pairs.add(held);
        held = 0;
    }

  private:
    const BinsArgs& bins;
    Counter& all_pairs;
    u32* own;
    u32 first_own, held = 0;
};

// The bin of a pair by the pair formula.
template <class T>
__device__ __noinline__ u32 exact_bin(const SearchArgs<T>& search, const AxisArgs& axis, u32 target_index, u32 system,
                                      u32 id, Vec3<i32> shift) {
    return axis.find(pair_length(exact_vector(search, target_index, system, search.particle_of(id), shift)));
}

template <class V, bool EVEN, bool FEW, class T = typename V::Real>
__device__ inline void count_members(const SearchArgs<T>& search, const BinsArgs& bins, Counts<FEW>& counts,
                                     Members members, const Member<T>& member, u32 part) {
    __shared__ GroupScratch<V> scratch;
    __shared__ Point<T> points[V::TILES * WARP_SIZE];
    Group<V> group(search, scratch, members);
    if (!group.prepare(member)) return;
    Visit<V> visit(search, scratch, points, nullptr, member);

    auto empty_tiles = [&] {
        auto error = visit.length_error(group);
        counts.make_room(group.hits.count);
        visit.template empty<true>(
            group, [](u32, u32) {},
            [&](u32 slot, u32 id, Vec3<T> vector) {
                float distance = rough_length(dot(vector, vector));
                u32 bin;
                if (!bins.axis.guess<EVEN>(distance, error.at(distance), bin))
                    bin = exact_bin(search, bins.axis, member.target.index, member.target.system, id,
                                    visit.shift_at(slot));
                if (bin < bins.axis.bins) counts.add(bin);
            });
    };
    auto take_node = [&](const WholeNode<T>& node) {
        return counts.add_node(node, members.is_active() ? node.kept() : 0);
    };
    group.find_and_empty(part, search.wanted_parts, UNBOUNDED, empty_tiles, take_node);
}

// Launch:   any number of blocks of one warp.
// Requires: the search's radius is the last edge. The edges are EVEN if they have no hints.
// Writes:   adds to the counts; the status.
template <class V, bool EVEN, bool FEW>
__global__ void __launch_bounds__(WARP_SIZE, BLOCKS_FOR_PARTS<V>)
    count_pairs(const __grid_constant__ SearchArgs<typename V::Real> search, const __grid_constant__ BinsArgs bins) {
    __shared__ u32 own_bins[OWN_BINS];
    if (search.has_faulty_input()) return;
    Counts<FEW> counts(bins, search.status->pairs, own_bins);
    for_each_part<V>(search, [&](Members members, const Member<typename V::Real>& member, u32 part) {
        count_members<V, EVEN>(search, bins, counts, members, member, part);
    });
    counts.flush();
}
