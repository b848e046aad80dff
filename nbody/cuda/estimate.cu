// The weakest acceleration to expect in each target cell, which sets the error that it may take from a source.
#include "nearkin/cells.cuh"

using namespace nearkin;

// Where pulls cancel, this share of their scalar sum stands in.
constexpr float LEAST_SHARE_OF_PULLS = 0.01f;
// A later pass lowers an estimate to no less than this share.
constexpr float LEAST_SHARE_OF_ESTIMATE = 0.01f;

// Lowers the estimate of a leaf and of its ancestors. The result does not depend on the order of the calls.
template <class T>
__device__ inline void lower_weakest(const Cells<T>& tree, u32 cell, double acceleration) {
    u32 bits = __float_as_uint(fminf(float(acceleration), 0x1p127f));
    for (u32 up = 0; up <= MAX_DEPTH; up++) {
        if (load_relaxed(tree.weakest + cell) <= bits || atomicMin(tree.weakest + cell, bits) <= bits || cell == 0)
            break;
        cell = tree.inner_cells[tree.parents[cell]];
    }
}

// A rough acceleration at each leaf, smoothed over its size, from a walk with monopoles at an opening angle of 1.
//
// Launch: a thread for each group of `targets`.
template <class T>
__global__ void __launch_bounds__(THREADS)
    estimate(Cells<T> sources, Cells<T> targets, T softening2, T share_of_length2, u32 takes_means) {
    if (thread_in_grid() >= targets.group_count) return;
    u32 leaf = targets.groups[thread_in_grid()].cell;
    Extent<T> extent = load_record(targets.extents + leaf);
    if (targets.softenings) {
        T own = targets.softenings[leaf].largest;
        softening2 = share_of_length2 * (takes_means ? pair2<PLUMMER_MEAN>(own, own) : own);
    }
    T reach2 = extent.reach * extent.reach, pulls = 0;
    Vec3<T> acceleration = {};
    for (u32 cell = 0, steps = 0; cell != NONE && steps < sources.cell_count; steps++) {
        Body<T> center = load_record(sources.centers + cell);
        Shape<T> shape = load_record(sources.shapes + cell);
        u32 skip = __ldg(sources.skips + cell);
        Vec3<T> d = center.position - extent.middle;
        T d2 = square(d), r2 = d2 + reach2 + softening2;
        bool opens = shape.children && shape.radius * shape.radius >= r2;
        // What lies within the leaf may be the target itself.
        if (!opens && (d2 > reach2 || (shape.children && r2 > 0))) {
            T inverse = quick_rsqrt(r2), pull = center.mass * inverse * inverse;
            pulls += pull * (d2 * inverse * inverse), acceleration = acceleration + d * inverse * pull;
        }
        cell = opens ? shape.first_child_or_count : skip;
    }
    lower_weakest(targets, leaf, fmax(length(acceleration), double(LEAST_SHARE_OF_PULLS * pulls)));
}

// For another pass: lowers the estimates to the accelerations just computed, but not below `floor`.
//
// Launch: a thread for each group.
template <class T>
__global__ void __launch_bounds__(THREADS) refine(Cells<T> targets, const Total<T>* __restrict__ totals, double floor) {
    if (thread_in_grid() >= targets.group_count) return;
    Group group = targets.groups[thread_in_grid()];
    Cell leaf = targets.cells[group.cell];
    if (group.begin != leaf.begin) return;
    double least = infinity<double>();
    for (u32 i = leaf.begin; i < leaf.begin + leaf.count; i++) least = fmin(least, length(totals[i].acceleration));
    double lowest = fmax(floor, double(LEAST_SHARE_OF_ESTIMATE * __uint_as_float(targets.weakest[group.cell])));
    lower_weakest(targets, group.cell, fmax(least, lowest));
}
