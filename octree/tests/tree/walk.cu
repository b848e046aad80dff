// Walks a tree for one box, and reports what the walk did.
#include "nearkin/walk.cuh"

using namespace nearkin;

constexpr u32 UNTOUCHED = 0xfefefefe, STACK_WORDS = sizeof(WalkStack<>) / 4, GUARD_WORDS = 64;

// Launch: one warp.
// Writes: adds to visits[i] each time that particle i is a candidate. stack_use[0] is the stack's size in words, and
//         stack_use[1] is one past the last word that the walk wrote, counting some that lie behind the stack.
template <class T>
__global__ void visit_box(Tree<T> tree, Box<T> wanted, u32 first, u32 last, u32* visits, u32* stack_use) {
    __shared__ union {
        WalkStack<> stack;
        u32 words[STACK_WORDS + GUARD_WORDS];
    } memory;
    for (u32 k = lane_index(); k < STACK_WORDS + GUARD_WORDS; k += WARP_SIZE) memory.words[k] = UNTOUCHED;

    Walk<T> walk(tree, memory.stack);
    walk.keep_to(first, last);
    auto open = [&](bool, u32, const Box<T>& box) {
        Vec3<T> gap = wanted.gap(box);
        return gap.x + gap.y + gap.z == 0;
    };
    for (Candidate candidate; walk.next(open, candidate);)
        if (candidate.valid) atomicAdd(visits + candidate.index, 1u);

    __syncwarp();
    if (lane_index() == 0) stack_use[0] = STACK_WORDS;
    for (u32 k = lane_index(); k < STACK_WORDS + GUARD_WORDS; k += WARP_SIZE)
        if (memory.words[k] != UNTOUCHED) atomicMax(stack_use + 1, k + 1);
}
