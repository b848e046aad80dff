// One warp finds the nearest of one target, by a walk that goes to the nearest nodes first, and whose radius shrinks as
// it finds particles. It needs no guess, so it suits any target.
#pragma once
#include "nearkin-nbr-search/answers/nearest/best.cuh"

namespace nearkin {

// The pair formula for a particle of the tree, in the image that has `shift`.
template <class T>
__device__ inline double measure(const SearchArgs<T>& search, const Member<T>& from, const Point<T>& to,
                                 Vec3<i32> shift, bool has_wraps) {
    return pair_length(exact_vector(search, from.target, from.position, to, shift, has_wraps));
}

// A node that the walk has yet to look at.
struct Pending {
    static constexpr u32 INTERNAL = ~0u;
    // Each level of keys leaves all but one of a node's children waiting.
    static constexpr u32 MOST = 21 * 7 + 1;

    double distance;
    u32 first, count;  // of its children, or of its particles
};

// All lanes make every call, for the same target.
template <class T, bool GENERAL, Storage STORAGE>
class BestFirstWalk {
  public:
    Best<T, GENERAL, STORAGE> best;
    // No particle beyond this is of use any more.
    double bound;
    u32 candidates = 0, nodes = 0;

    // `group` has the target's system and the images to search, and `stack` has room for Pending::MOST.
    __device__ BestFirstWalk(const SearchArgs<T>& search, const NearestArgs<T>& nearest, const GroupBounds<T>& group,
                             Pending* stack, const Member<T>& member, double reach)
        : best(search, nearest, group, member.target.index),
          bound(reach),
          search(search),
          group(group),
          stack(stack),
          member(member),
          k(nearest.k),
          has_wraps(GENERAL && search.lattices && search.has_wraps()) {}

    // Returns false if it was stopped.
    __device__ bool run() {
        // The target's own image comes first, since it leaves the least bound.
        const ImageRange& images = group.images;
        u32 count = GENERAL ? images.count() : 1;
        u32 own = GENERAL ? (-images.first.x * images.width(1) - images.first.y) * images.width(2) - images.first.z : 0;
        for (u32 step = 0; step < count; step++) {
            enter_image((own % count + step) % count);
            push(0, 1);
            if (is_stopped()) return false;
            while (top > 0) {
                Pending node = stack[--top];
                __syncwarp();
                if (node.distance > bound) continue;
                if (node.count == Pending::INTERNAL) push(node.first, 1 << search.dims);
                for (u32 done = 0; node.count != Pending::INTERNAL && done < node.count; done += WARP_SIZE) {
                    visit(node.first + done, min(node.count - done, WARP_SIZE));
                    if (is_stopped()) return false;
                }
            }
        }
        return true;
    }

  private:
    __device__ bool is_stopped() { return ++steps % 256 == 0 && search.watch.warp_is_stopped(); }

    __device__ void enter_image(u32 number) {
        image = number, shift = {0, 0, 0}, moved = convert<double>(member.position), slack = 0;
        if (!GENERAL || !search.lattices) return;
        const Lattice& lattice = search.lattices[group.system];
        shift = lattice.shift_of(group.images[number]);
        Vec3<double> offset = lattice.offset(shift), farthest = absolute(moved);
        Box<T> root = load_record(search.tree.boxes).box();
#pragma unroll
        for (int axis = 0; axis < 3; axis++) {
            double of_root = fmax(fabs(root.lo[axis]), fabs(root.hi[axis]));
            farthest[axis] = fmin(fmax(of_root, farthest[axis]), farthest[axis] + bound);
        }
        moved = moved - offset;
        slack = lattice.wrap_error<T>(farthest, group.images[number], offset, search.most_wraps()) + TINY_LENGTH<T>;
    }

    // Stacks those of some siblings that are within the bound, with the nearest on top.
    __device__ void push(u32 first, u32 count) {
        u32 node = first + min(lane_index(), count - 1);
        Box<T> box = load_record(search.tree.boxes + node).box();
        Link link = load_record(search.tree.links + node);
        uint2 sorted_range = search.range_of(group.system);
        sorted_range = {max(sorted_range.x, link.begin), min(sorted_range.y, link.end)};

        // Each step of the pair formula keeps the order of its inputs, so no particle is nearer than its box's gaps
        // say.
        Vec3<double> gap = Box<double>{convert<double>(box.lo), convert<double>(box.hi)}.gap({moved, moved});
        Pending own = {pair_length({fmax(gap.x - slack, 0.0), fmax(gap.y - slack, 0.0), fmax(gap.z - slack, 0.0)}),
                       sorted_range.x, sorted_range.y - sorted_range.x};
        if (are_equal(box.lo, box.hi) && (!has_wraps || (search.mixed_nodes && search.mixed_nodes[node] == 0))) {
            // Of a pile only the first k by id matter, and one more in case the target is among them.
            own.count = min(own.count, k + 1);
        } else if (link.first_child) {
            own.first = link.first_child, own.count = Pending::INTERNAL;
        }

        bool is_kept = lane_index() < count && sorted_range.x < sorted_range.y && own.distance <= bound;
        u32 kept = warp_ballot(is_kept), below = 0;
        for (u32 left = kept; left; left &= left - 1) {
            u32 other = __ffs(left) - 1;
            double distance = shuffle(own.distance, other);
            below += distance > own.distance || (distance == own.distance && other > lane_index());
        }
        if (is_kept) stack[top + below] = own;
        top += __popc(kept), nodes += count;
        __syncwarp();
    }

    // Offers up to 32 particles.
    __device__ void visit(u32 first, u32 count) {
        u32 sorted_index = first + min(lane_index(), count - 1);
        Point<T> point = load_record(search.sources.sorted + sorted_index);
        Neighbor own = {measure(search, member, point, shift, has_wraps),
                        search.has(CURVE_ORDER) ? sorted_index : point.tag, image};
        u32 hits = warp_ballot(lane_index() < count && own.distance <= bound && own.distance < member.target.radius &&
                               search.exclusion(member.target.id, shift).sign(own.id) >= 0);
        candidates += count;
        if (!hits) return;
        for (; hits; hits &= hits - 1) best.offer(shuffle(own, __ffs(hits) - 1));
        if (best.size() == k) bound = best.farthest_distance();
    }

    const SearchArgs<T>& search;
    const GroupBounds<T>& group;
    Pending* stack;
    const Member<T>& member;
    u32 k, top = 0, steps = 0;
    bool has_wraps;

    // These belong to the image.
    u32 image;
    Vec3<i32> shift;
    Vec3<double> moved;  // the target, less the image's offset
    double slack;        // how far a vector between wrapped positions can be from the pair formula's
};

}  // namespace nearkin
