// Wraps the atoms around the origin and, in a cell that voxels serve, sorts them. See src/build/voxels.rs.
#include "nearkin-pairlist/build/voxels.rs"
#include "nearkin-pairlist/follow/images.cuh"
#include "nearkin-warp-prims/grid.cuh"

using namespace nearkin;

// Launch: one thread.
__global__ void begin(PairListStatus* status) { begin_build(*status); }

// Launch:   any number of blocks of WRAP_THREADS.
// Requires: `begin_build` has run. Any counts of `voxels` are zero.
// Writes:   each position wrapped around the origin, or zeros if it is at fault; the status's rounding and spread; the
//           list's `earlier` cells. With voxels, a point's tag is its voxel, and it counts them.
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
        }
        out[atom] = {wrapped, voxel};
        Vec3<double> fractions = absolute(list.lattice.fractions(convert<double>(wrapped)));
        spread = fmax(fmax(spread, fractions.x), fmax(fractions.y, fractions.z));
        rounding = fmax(rounding, list.lattice.rounding(wrapped, shift));
    }
    raise(&list.status->rounding, rounding, scratch);
    raise(&list.status->spread, spread, scratch);
}

// Turns the atoms of each of the `bins` into its start. All threads of one block call it.
__device__ inline void start_bins(u32* starts, u32 bins, BlockScratch<u32>& scratch) {
    u32 before = 0;
    for (u32 first = 0; first < bins; first += WRAP_THREADS) {
        u32 bin = first + threadIdx.x, total;
        u32 start = before + block_exclusive_sum(bin < bins ? __ldcg(starts + bin) : 0, scratch, &total);
        if (bin < bins) starts[bin] = start;
        before += total;
    }
}

// Launch:   any number of blocks of WRAP_THREADS.
// Requires: `wrap` has counted the voxels.
// Writes:   in place of each count, the sum of its bin's up to and with it; the starts of the bins.
template <class T>
__global__ void __launch_bounds__(WRAP_THREADS)
    start_voxels(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ VoxelArgs voxels) {
    static_assert(VOXELS_PER_BIN == WRAP_THREADS * VOXELS_PER_THREAD, "a block takes a bin");
    struct alignas(16) Counts {
        u32 of[VOXELS_PER_THREAD];
    };
    __shared__ BlockScratch<u32> scratch;
    await_earlier_kernels();
    if (list.skips_build()) return;
    u32 bins = (voxels.count + VOXELS_PER_BIN - 1) / VOXELS_PER_BIN;
    for (u32 bin = blockIdx.x; bin < bins; bin += gridDim.x) {
        u32 first = bin * VOXELS_PER_BIN + threadIdx.x * VOXELS_PER_THREAD, sum = 0, total;
        Counts* place = reinterpret_cast<Counts*>(voxels.counts + first);
        Counts own = first < voxels.count ? *place : Counts{};
        for (u32 count : own.of) sum += count;
        u32 end = block_exclusive_sum(sum, scratch, &total);
        for (u32& count : own.of) count = end += count;
        if (first < voxels.count) *place = own;
        if (threadIdx.x == 0) voxels.bin_starts[bin] = total;
    }
    if (is_last_to_arrive(&list.status->arrivals)) start_bins(voxels.bin_starts, bins, scratch);
}

// Launch:   any grid.
// Requires: `wrap` has written `points`, and `start_voxels` has run.
// Writes:   the points along the curve, tagged with their atoms, and their seats.
template <class T>
__global__ void fill_voxels(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ VoxelArgs voxels,
                            const Point<T>* points, Point<T>* sorted) {
    await_earlier_kernels();
    if (list.skips_build()) return;
    for (u64 atom = thread_in_grid(); atom < list.count; atom += threads_in_grid()) {
        Point<T> point = load_record(points + atom);
        u32 voxel = point.tag, before = voxel % VOXELS_PER_BIN ? __ldg(voxels.counts + voxel - 1) : 0;
        u32 count = __ldg(voxels.counts + voxel) - before, rank = voxels.ranks[atom];
        u32 at = __ldg(voxels.bin_starts + voxel / VOXELS_PER_BIN) + before + rank;
        sorted[at] = {point.position, u32(atom)};
        voxels.seats[at] = count <= MOST_ORDERED ? rank + MOST_ORDERED * (count - 1) : 0;
    }
}
