// Wraps the atoms around the origin and, in a cell that voxels serve, sorts them. See src/build/voxels.rs.
#include "nearkin-pairlist/build/voxels.rs"
#include "nearkin-pairlist/follow/images.cuh"
#include "nearkin-warp-prims/grid.cuh"

using namespace nearkin;

// Launch: one thread.
__global__ void begin(PairListStatus* status) { begin_build(*status); }

// Turns the counts of the bins into their starts. All threads of one block call it.
__device__ inline void start_bins(const VoxelArgs& voxels) {
    __shared__ BlockScratch<u32> scratch;
    u32 bins = voxels.count / VOXELS_PER_BIN, each = (bins + blockDim.x - 1) / blockDim.x, sum = 0;
    u32 first = min(threadIdx.x * each, bins), end = min(first + each, bins);
    const u32* counts = voxels.counts + voxels.count;
#pragma unroll 8
    for (u32 bin = first; bin < end; bin++) sum += __ldcg(counts + bin);
    u32 start = block_exclusive_sum(sum, scratch);
#pragma unroll 8
    for (u32 bin = first; bin < end; bin++) voxels.bin_starts[bin] = start, start += __ldcg(counts + bin);
}

// Launch:   any number of blocks of WRAP_THREADS.
// Requires: `begin_build` has run. Any counts of `voxels` are zero.
// Writes:   each position wrapped around the origin, or zeros if it is at fault; the status's rounding and spread; the
//           list's `earlier` cells. With voxels, a point's tag is its voxel, and it counts them and starts the bins.
template <class T>
__global__ void __launch_bounds__(WRAP_THREADS, WRAP_BLOCKS)
    wrap(const __grid_constant__ PairListArgs<T> list, StridedPositions<T> positions,
         const __grid_constant__ VoxelArgs voxels, Point<T>* out) {
    __shared__ BlockScratch<double> scratch;
    await_earlier_kernels();
    if (list.skips_build()) return;
    if (thread_in_grid() < 2) list.earlier[thread_in_grid()] = list.lattice;
    CellGrid grid(voxels.corner * -1.0, voxels.corner);
    double rounding = 0, spread = 0;
    for (u64 atom = thread_in_grid(); atom < list.count; atom += threads_in_grid()) {
        Vec3<T> given, wrapped;
        Vec3<i32> shift;
        if (!find_image(list, positions, atom, {0, 0, 0}, given, wrapped, shift))
            wrapped = {0, 0, 0}, shift = {0, 0, 0};
        u32 voxel = 0;
        if (voxels.count) {
            voxel = encode_key<u32, 3>(convert<double>(wrapped), grid, voxels.curve) >> voxels.spare_bits;
            voxels.ranks[atom] = atomicAdd(voxels.counts + voxel, 1u);
            atomicAdd(voxels.counts + voxels.count + voxel / VOXELS_PER_BIN, 1u);
        }
        out[atom] = {wrapped, voxel};
        Vec3<double> fractions = absolute(list.lattice.fractions(convert<double>(wrapped)));
        spread = fmax(fmax(spread, fractions.x), fmax(fractions.y, fractions.z));
        rounding = fmax(rounding, list.lattice.rounding(wrapped, shift));
    }
    raise(&list.status->rounding, rounding, scratch);
    raise(&list.status->spread, spread, scratch);
    if (voxels.count && is_last_to_arrive(&list.status->arrivals)) start_bins(voxels);
}

// Launch:   any grid.
// Requires: `wrap` has written `points`, with voxels.
// Writes:   the points along the curve, tagged with their atoms, and their seats.
template <class T>
__global__ void fill_voxels(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ VoxelArgs voxels,
                            const Point<T>* points, Point<T>* sorted) {
    await_earlier_kernels();
    if (list.skips_build()) return;
    for (u64 atom = thread_in_grid(); atom < list.count; atom += threads_in_grid()) {
        Point<T> point = load_record(points + atom);
        u32 bin = point.tag / VOXELS_PER_BIN, before = point.tag % VOXELS_PER_BIN;
        u32 rank = voxels.ranks[atom], at = voxels.bin_starts[bin] + rank, count = __ldg(voxels.counts + point.tag);
#pragma unroll
        for (u32 k = 0; k < VOXELS_PER_BIN; k += 4) {
            uint4 four =
                k < before ? __ldg(reinterpret_cast<const uint4*>(voxels.counts + bin * VOXELS_PER_BIN + k)) : uint4{};
            at +=
                four.x + (k + 1 < before ? four.y : 0) + (k + 2 < before ? four.z : 0) + (k + 3 < before ? four.w : 0);
        }
        sorted[at] = {point.position, u32(atom)};
        voxels.seats[at] = count <= MOST_ORDERED ? rank + MOST_ORDERED * (count - 1) : 0;
    }
}
