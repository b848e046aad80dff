// Takes the caller's positions into the list at each step after a build, as their nearest images.
#include "nearkin-pairlist/follow/upkeep.cuh"
#include "nearkin-warp-prims/grid.cuh"

using namespace nearkin;

// Launch: any number of blocks of FOLLOW_THREADS.
// Writes: `given`, `wraps` and `points` of every slot; the status's rounding, and the moves if there is an `at_prune`.
//         If the list `is_conditional`, it decides on the upkeep, and the strains are from its own `earlier` cells.
template <class T>
__global__ void __launch_bounds__(FOLLOW_THREADS, FOLLOW_BLOCKS)
    follow(const __grid_constant__ PairListArgs<T> list, StridedPositions<T> positions,
           const __grid_constant__ Strain build_strain, const __grid_constant__ Strain prune_strain, u32 slots) {
    __shared__ BlockScratch<double> scratch;
    __shared__ Strain strains[2];
    await_earlier_kernels();
    if (u32 since = threadIdx.x; since < 2)
        strains[since] = list.is_conditional ? Strain::between(list.earlier[since], list.lattice)
                         : since == 0        ? build_strain
                                             : prune_strain;
    __syncthreads();
    double rounding = 0, since_build = 0, since_prune = 0;
    auto start_of = [&](u64 slot) { return load_record(list.at_build + min(slot, u64(slots - 1))); };
    Point<T> next = start_of(thread_in_grid());
    for (u64 slot = thread_in_grid(); slot < slots; slot += threads_in_grid()) {
        // All loads of a round start together.
        Point<T> start = next;
        next = start_of(slot + threads_in_grid());
        Vec3<T> at_prune = list.at_prune ? load_record(list.at_prune + slot).position : start.position;
        Vec3<double> center = strains[0].apply(start.position);
        Vec3<double> now = convert<double>(take_atom(list, positions, slot, start, center, rounding));
        if (!list.at_prune) continue;
        since_build = fmax(since_build, length2(now - center));
        since_prune = fmax(since_prune, length2(now - strains[1].apply(at_prune)));
    }
    raise(&list.status->rounding, rounding, scratch);
    if (!list.at_prune) return;
    raise(&list.status->moved[0], since_build, scratch);
    raise(&list.status->moved[1], since_prune, scratch);
    if (list.is_conditional && is_last_to_arrive(&list.status->arrivals) && threadIdx.x == 0)
        decide_upkeep(list, strains);
}
