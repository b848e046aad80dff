#include "nearkin/walk.cuh"

using namespace nearkin;

// In a block, as the launch has it.
constexpr u32 WARPS = 4;

// Counts, for each particle, the others that are nearer than `radius`.
//
// Launch:   blocks of WARPS warps, a thread for each particle.
// Requires: `positions` are in the tree's curve order, so that the 32 targets of a warp are near each other.
// Writes:   counts[i], in the same order.
__global__ void count_neighbors(Tree<float> tree, const Vec3<float>* positions, u32 count, float radius, u32* counts) {
    __shared__ WalkStack<> stacks[WARPS];
    const u32 i = thread_in_grid();
    if (i - lane_index() >= count) return;

    // Every lane takes part in the walk, so those past the end repeat the last particle.
    const Vec3<float> target = positions[min(i, count - 1)];
    const Box<float> group = group_box(target);
    auto open = [&](bool, u32, const Box<float>& box) {
        const Vec3<float> gap = group.gap(box);
        return dot(gap, gap) < radius * radius;
    };

    u32 found = 0;
    Walk<float> walk(tree, stacks[warp_in_block()]);
    for (Candidate candidate; walk.next(open, candidate);) {
        // Each lane loads one candidate, and shows it to the others in turn.
        const Vec3<float> loaded = candidate.valid ? positions[candidate.index] : target;
        for (u32 left = warp_ballot(candidate.valid); left; left &= left - 1) {
            const u32 lane = __ffs(left) - 1, j = shuffle(candidate.index, lane);
            const Vec3<float> apart = shuffle(loaded, lane) - target;
            found += j != i && dot(apart, apart) < radius * radius;
        }
    }
    if (i < count) counts[i] = found;
}
