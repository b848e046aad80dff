// From the caller's arrays to sorted points. Oracle: points/cpu.rs, matched to within a tick.
#include "nearkin-mesh/points/gpu.rs"
#include "nearkin/block.cuh"

using namespace nearkin;

// Nothing is fused, so that every kernel finds the same ticks.
template <class T, class S>
__device__ inline CellPoint<T> point_of(const Cell& cell, const EntryArgs<S>& entries, u32 entry) {
    u64 index = entries.selection ? min(u64(entries.selection[entry]), entries.positions.count - 1) : entry;
    const StridedPositions<S>& given = entries.positions;
    Vec3<double> position = Vec3<double>{given.at(index, 0), given.at(index, 1), given.at(index, 2)} * cell.scale;
    CellPoint<T> point;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        Vec3<double> dual = cell.duals[axis];
        double fraction = __dadd_rn(__dadd_rn(__dmul_rn(dual.x, position.x), __dmul_rn(dual.y, position.y)),
                                    __dmul_rn(dual.z, position.z));
        u64 ticks = __double2ll_rz((fraction - rint(fraction)) * 0x1p64);
        point.ticks[axis] = sizeof(T) == 4 ? (ticks + (1ull << 31)) >> 32 : ticks;
    }
    point.weight = entries.weights ? T(entries.weights[index] * entries.weight_scale) : 0;
    return point;
}

// Launch: a thread for each entry.
// Writes: its bin.
template <class S, class T>
__global__ void find_keys(EntryArgs<S> entries, const __grid_constant__ PointsArgs<T> set, u32* keys) {
    if (thread_in_grid() >= set.count) return;
    entries.weights = nullptr;
    CellPoint<T> point = point_of<T>(set.cell, entries, thread_in_grid());
    const u32* bins = set.shape.bins;
    keys[thread_in_grid()] =
        (point.part(0, bins[0]) * bins[1] + point.part(1, bins[1])) * bins[2] + point.part(2, bins[2]);
}

// Launch:   a block for each part of `gross`.
// Requires: `order` is known, unless the points `keep_order`.
// Writes:   the points, and the sums of their weights' sizes; with `keep_order` also `order`.
template <class S, class T>
__global__ void make_points(EntryArgs<S> entries, const __grid_constant__ PointsArgs<T> set, CellPoint<T>* points,
                            double* gross, u32* order, u32 keep_order) {
    __shared__ BlockScratch<double> scratch;
    double sum = 0;
#pragma unroll 2
    for (u64 k = thread_in_grid(); k < set.count; k += threads_in_grid()) {
        CellPoint<T> point = point_of<T>(set.cell, entries, keep_order ? order[k] = k : order[k]);
        points[k] = point, sum += fabs(point.weight);
    }
    sum = block_reduce(sum, Sum{}, scratch);
    if (threadIdx.x == 0) gross[blockIdx.x] = sum;
}

// Launch:   a block of STARTS_THREADS for each BINS_PER_BLOCK of `bins` starts.
// Requires: `keys` ascending.
// Writes:   the number of keys below each bin.
__global__ void find_starts(const u32* __restrict__ keys, u32 count, u32* starts, u32 bins) {
    // Some evenly spaced bins search all keys, and the others only those between two such.
    constexpr u32 STEP = BINS_PER_BLOCK / (STARTS_THREADS - 1);
    __shared__ u32 bounds[STARTS_THREADS];
    auto start_of = [&](u64 bin, u32 low, u32 high) {
        return partition_point(low, high, [&](u32 index) { return keys[index] < bin; });
    };
    u64 first = u64(blockIdx.x) * BINS_PER_BLOCK;
    bounds[threadIdx.x] = start_of(first + threadIdx.x * STEP, 0, count);
    __syncthreads();
    for (u32 k = threadIdx.x; k < BINS_PER_BLOCK && first + k < bins; k += blockDim.x)
        starts[first + k] = start_of(first + k, bounds[k / STEP], bounds[k / STEP + 1]);
}
