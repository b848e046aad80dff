// The pairs of each lane's target with a whole pile, in one image. Mirrors cpu/pile.rs, and piles.rs has the idea.
#pragma once
#include "nearkin/scene.cuh"

namespace nearkin {

// These mirror piles.rs.
constexpr u32 LEAST_PILE = 128, BLOCK_BITS = 3;

// The first number in [low, high) for which `is_before` is false, given that it is true for a prefix.
template <class IsBefore>
__device__ inline u32 bisect(u32 low, u32 high, IsBefore is_before) {
    while (low < high) {
        u32 middle = low + (high - low) / 2;
        if (is_before(middle)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

template <class T>
class Pile {
  public:
    // The least and the greatest distance of its particles. They differ only if wrapping made the pile.
    double nearest, farthest;

    // `places` are those of the node that the search takes, and `image` is the one that it is in.
    __device__ Pile(const Job<T>& job, const Target& target, u32 node, uint2 places, const ImageScene<T>& image)
        : job(job), target(target), before(places), after{places.y, places.y} {
        Vec3<i32> shift = image.shift;
        Vec3<double> vector = job.vector(target.index, target.system, job.sources.sorted[places.x].tag, shift);
        double radius = combine_radii(job.rule, target.radius, job.node_radii ? double(job.node_radii[node]) : 0.0);
        nearest = farthest = job.checked_length(target.index, vector, radius);
        if (job.mixed_nodes && job.mixed_nodes[node] != 0) {
            double error = 4.0 * image.slack + FINE_MARGIN * nearest;
            farthest += error, nearest = fmax(nearest - error, 0.0);
        }

        // A full row leaves out only the target itself.
        Exclusion left_out = job.exclusion(target.label, image.shift);
        if (left_out.count == 0 || (!job.has(HALF) && nearest > 0)) return;
        auto place_of = [&](u32 label) {
            if (job.has(CURVE_ORDER)) return min(max(label, places.x), places.y);
            return bisect(places.x, places.y, [&](u32 place) { return job.sources.sorted[place].tag < label; });
        };
        before.y = left_out.first == 0 ? places.x : place_of(left_out.first);
        after.x = place_of(left_out.first + left_out.count);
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
    // How many of some places make a radius with the target's that is over `distance`.
    __device__ u32 count_reaching(double distance, uint2 places) const {
        auto reaches = [&](double radius) { return distance < combine_radii(job.rule, target.radius, radius); };
        if (!(distance < job.reach_of(target))) return 0;
        if (!job.system_radii || reaches(__longlong_as_double(job.system_radii[target.system].least)))
            return places.y - places.x;
        u32 count = 0;
        for (u32 start = places.x; start < places.y;) {
            // The largest block that starts here and ends in time.
            u32 level = min(u32(__ffs(start) - 1), u32(31 - __clz(places.y - start))) / BLOCK_BITS;
            u32 end = start + (1u << level * BLOCK_BITS);
            count += end - bisect(start, end, [&](u32 at) {
                         return !reaches(job.sorted_radii[level == 0 ? at : job.by_radius[level - 1][at]]);
                     });
            start = end;
        }
        return count;
    }

    const Job<T>& job;
    Target target;
    // The places before and after those that the target leaves out.
    uint2 before, after;
};

// For a sweep that takes no pile as a whole.
struct NoPiles {
    template <class T>
    __device__ bool operator()(const Pile<T>&) const {
        return false;
    }
};

}  // namespace nearkin
