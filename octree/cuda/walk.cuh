// One warp walks an octree for a group of up to 32 nearby targets, testing 32 nodes a round.
//
//     template <class T>
//     __global__ void my_kernel(nearkin::Tree<T> tree, ...) {     // `Octree::kernel_arg()` in Rust
//         __shared__ nearkin::WalkStack<> stacks[WARPS_IN_A_BLOCK];
//         nearkin::Box<T> group = nearkin::group_box(my_position);
//         nearkin::Walk<T> walk(tree, stacks[nearkin::warp_in_block()]);
//         auto open = [&](bool active, nearkin::u32 node, const nearkin::Box<T>& box) {
//             nearkin::Vec3<T> gap = group.gap(box);
//             return dot(gap, gap) < radius * radius;
//         };
//         for (nearkin::Candidate candidate; walk.next(open, candidate);) {
//             // Each lane with `candidate.valid` has another particle, `candidate.index` in curve order.
//         }
//     }
//
// For users: the names in this example, `Walk::keep_to`, the `lo` and `hi` of a `Box`, and the `x`, `y` and `z` of a
// `Vec3`. Axes beyond the tree's last dimension are zero. All 32 lanes must make every call, together.
#pragma once
#include "nearkin-octree/layout.cuh"
#include "nearkin/warp.cuh"

namespace nearkin {

// The box around the positions of the warp's lanes. A lane with no target repeats another's. Every lane gets it.
template <class T>
__device__ inline Box<T> group_box(Vec3<T> position) {
    return {{warp_min(position.x), warp_min(position.y), warp_min(position.z)},
            {warp_max(position.x), warp_max(position.y), warp_max(position.z)}};
}

// One warp's shared memory for a walk. It is free again once the walk has ended, or is abandoned.
//
// It cannot overflow. Opening one set of siblings at a time needs at most 2^dims - 1 entries a level, and the walk
// opens more than one only while that much room would be left. The default suits keys of any width.
template <u32 KEY_BITS = 128>
struct WalkStack {
    static constexpr u32 CAPACITY = (KEY_BITS - 1) / 3 * 7 + 2 * WARP_SIZE;
    u32 first_siblings[CAPACITY];
};

struct Candidate {
    bool valid;
    u32 index;
};

template <class T>
class Walk {
  public:
    template <u32 KEY_BITS>
    __device__ Walk(const Tree<T>& tree, WalkStack<KEY_BITS>& stack)
        : tree(tree),
          stack(stack.first_siblings),
          top(tree.node_count > 0),
          wide_limit(stack.CAPACITY - WARP_SIZE - tree.depth * ((1u << tree.dims) - 1)),
          end(tree.particle_count),
          leaves(0, 0) {
        __syncwarp();
        if (lane_index() == 0) this->stack[0] = tree.node_count > 1;  // the root's children, or else the root
    }

    // Leaves out every particle outside [first, last) in curve order. Call it before `next`.
    __device__ void keep_to(u32 first, u32 last) { begin = first, end = last; }

    // Gives the next 32 particles of the leaves that `open` accepts, one a lane, or returns false at the end.
    // Their order is the same on every run.
    //
    // `open(active, node, box)` is called by all lanes together, so it may use warp operations. Each `active` lane has
    // another node that is not empty, and returns whether to look inside it. The other lanes' answers are ignored.
    template <class Open>
    __device__ bool next(Open&& open, Candidate& candidate) {
        if (!find_leaves(open)) return false;
        candidate = take();
        return true;
    }

    // The two halves of `next`. After `find_leaves`, each `take` gives 32 particles, or no valid one once it runs out.
    template <class Open>
    __device__ bool find_leaves(Open&& open) {
        // Each round takes nodes off the stack for good, so there are no more rounds than nodes.
        while (leaves.done() && top > 0) test_nodes(open);
        return !leaves.done();
    }

    __device__ Candidate take() {
        Candidate candidate;
        candidate.valid = leaves.next(candidate.index);
        return candidate;
    }

  private:
    template <class Open>
    __device__ void test_nodes(Open& open) {
        u32 taken = top <= wide_limit ? min(top, WARP_SIZE >> tree.dims) : 1;
        u32 slot = lane_index() >> tree.dims, sibling = lane_index() - (slot << tree.dims);
        __syncwarp();
        u32 index = slot < taken ? stack[top - 1 - slot] + sibling : tree.node_count;
        bool active = index < tree.node_count;
        index = active ? index : 0;
        top -= taken;

        NodeBox<T> node = load_record(tree.boxes + index);
        bool is_internal = node.count() == INTERNAL_NODE;
        u32 first = node.first(), count = node.count();
        if (begin > 0 || end < tree.particle_count) {
            Link link = load_record(tree.links + index);
            u32 from = max(link.begin, begin), to = min(link.end, end);
            count = from < to ? to - from : 0;
            first = is_internal ? first : from;
        }
        active &= count > 0;
        bool opened = bool(open(active, index, node.box())) & active;

        u32 parents = warp_ballot(opened && is_internal);
        __syncwarp();
        if (opened && is_internal) stack[top + __popc(parents & lanes_below())] = first;
        top += __popc(parents);
        if (warp_any(opened && !is_internal)) leaves = RangeExpander(first, opened && !is_internal ? count : 0);
    }

    const Tree<T>& tree;
    u32* stack;
    u32 top, wide_limit, begin = 0, end;
    RangeExpander leaves;
};

}  // namespace nearkin
