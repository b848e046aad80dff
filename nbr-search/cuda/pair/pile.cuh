// The pairs of each lane's target with a whole pile, in one image. plan/piles.rs has the idea.
#pragma once
#include "nearkin-nbr-search/pair/local.cuh"
#include "nearkin-nbr-search/pair/recheck.cuh"

namespace nearkin {

template <class T>
class Pile {
  public:
    // The least and the greatest distance of its particles. They differ only if wrapping made the pile.
    double nearest, farthest;

    // `sorted_range` are those of the node that the search takes, in the image that has `image_shift` and `slack`.
    __device__ Pile(const SearchArgs<T>& search, const Target& target, u32 node, uint2 sorted_range,
                    Vec3<i32> image_shift, T slack)
        : search(search), target(target), before(sorted_range), after{sorted_range.y, sorted_range.y} {
        Vec3<i32> shift = image_shift;
        Vec3<double> vector =
            exact_vector(search, target.index, target.system, search.sources.sorted[sorted_range.x].tag, shift);
        double radius =
            combine_radii(search.rule(), target.radius, search.node_radii ? double(search.node_radii[node]) : 0.0);
        nearest = farthest = checked_length(search, target.index, vector, radius);
        if (search.mixed_nodes && search.mixed_nodes[node] != 0) {
            double error = 4.0 * slack + FINE_MARGIN * nearest;
            farthest += error, nearest = fmax(nearest - error, 0.0);
        }

        // A full row leaves out only the target itself.
        Exclusion left_out = search.exclusion(target.id, image_shift);
        if (left_out.count == 0 || (!search.has(HALF) && nearest > 0)) return;
        auto sorted_index_of = [&](u32 id) {
            if (search.has(CURVE_ORDER)) return min(max(id, sorted_range.x), sorted_range.y);
            return partition_point(sorted_range.x, sorted_range.y,
                                   [&](u32 sorted_index) { return search.sources.sorted[sorted_index].tag < id; });
        };
        before.y = left_out.first == 0 ? sorted_range.x : sorted_index_of(left_out.first);
        after.x = sorted_index_of(left_out.first + left_out.count);
    }

    // The particles that the target does not leave out.
    __device__ u32 kept() const { return before.y - before.x + after.y - after.x; }

    // Adds each lane's pairs to its `total`, unless some lane has to test them one by one. All lanes call it.
    __device__ bool count_into(u64& total) const {
        auto within = [&](double distance) {
            return count_reaching(distance, before) + count_reaching(distance, after);
        };
        u32 count = within(nearest);
        if (warp_any(nearest != farthest && count != within(farthest))) return false;
        total += count;
        return true;
    }

  private:
    // How many of some sorted indices make a radius with the target's that is over `distance`.
    __device__ u32 count_reaching(double distance, uint2 sorted_range) const {
        auto reaches = [&](double radius) { return distance < combine_radii(search.rule(), target.radius, radius); };
        if (!(distance < search.reach_of(target))) return 0;
        if (!search.system_radii || reaches(__longlong_as_double(search.system_radii[target.system].least)))
            return sorted_range.y - sorted_range.x;
        u32 count = 0;
        for (u32 start = sorted_range.x; start < sorted_range.y;) {
            // The largest block that starts here and ends in time.
            u32 level = min(u32(__ffs(start) - 1), u32(31 - __clz(sorted_range.y - start))) / BLOCK_BITS;
            u32 end = start + (1u << level * BLOCK_BITS);
            count += end - partition_point(start, end, [&](u32 at) {
                         return !reaches(search.sorted_radii[level == 0 ? at : search.by_radius[level - 1][at]]);
                     });
            start = end;
        }
        return count;
    }

    const SearchArgs<T>& search;
    Target target;
    // The sorted indices before and after those that the target leaves out.
    uint2 before, after;
};

// For a search that takes no pile as a whole.
struct NoPiles {
    template <class T>
    __device__ bool operator()(const Pile<T>&) const {
        return false;
    }
};

}  // namespace nearkin
