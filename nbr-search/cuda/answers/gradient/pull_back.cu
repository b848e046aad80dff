// Spreads each edge's gradient over its two ends and its cell.
#include "nearkin-nbr-search/answers/gradient/gpu.rs"
#include "nearkin-sfc/space/vector.cuh"
#include "nearkin/warp.cuh"

using namespace nearkin;

constexpr u64 NO_END = ~0ull;

template <class T>
__device__ inline u64 load_end(const GradientArgs<T>& args, const u32* ends, u64 edge) {
    return args.end_words == 1 ? i64(i32(ends[edge])) : reinterpret_cast<const i64*>(ends)[edge];
}

template <class V>
__device__ inline Vec3<V> load_row(const V* rows, u64 row, u32 dims) {
    const V* first = rows + row * dims;
    return {first[0], dims > 1 ? first[1] : 0, dims > 2 ? first[2] : 0};
}

template <class T>
__device__ inline void add_to_row(T* rows, u64 row, u32 dims, Vec3<T> term) {
#pragma unroll
    for (u32 k = 0; k < 3; k++)
        if (k < dims && term[k] != 0) atomicAdd(rows + row * dims + k, term[k]);
}

template <class T>
__device__ inline Vec3<T> gradient_of(const GradientArgs<T>& args, u64 edge) {
    Vec3<T> gradient = args.by_vectors ? load_row(args.by_vectors, edge, args.dims) : Vec3<T>{0, 0, 0};
    if (!args.by_distances) return gradient;
    Vec3<double> vector = convert<double>(load_row(args.vectors, edge, args.dims));
    double squared = dot(vector, vector);
    T slope = args.by_distances[edge];
    return squared > 0 ? gradient + convert<T>(vector * rsqrt(squared)) * slope : gradient;
}

template <class T>
struct Staged {
    T gradients[3 * WARP_SIZE];
    u32 sources[WARP_SIZE];
};

// Adjacent lanes take the axes of one source, which then cost the cache one addition. All lanes call it.
template <class T>
__device__ inline void add_to_sources(const GradientArgs<T>& args, Staged<T>& staged, u32 source, Vec3<T> gradient) {
#pragma unroll
    for (u32 k = 0; k < 3; k++) staged.gradients[3 * lane_index() + k] = gradient[k];
    staged.sources[lane_index()] = source;
    __syncwarp();
#pragma unroll
    for (u32 word = lane_index(); word < 3 * WARP_SIZE; word += WARP_SIZE) {
        T term = staged.gradients[word];
        if (word % 3 < args.dims && term != 0)
            atomicAdd(args.positions + u64(staged.sources[word / 3]) * args.dims + word % 3, term);
    }
    __syncwarp();
}

// The first of some adjacent lanes with one target takes their sum off it. All lanes call it.
template <class T>
__device__ inline void take_off_targets(const GradientArgs<T>& args, u32 target, Vec3<T> gradient) {
    bool is_first = shuffle_up(target, 1) != target || lane_index() == 0;
    u32 later_firsts = warp_ballot(is_first) >> lane_index() >> 1;
    u32 run = later_firsts ? __ffs(later_firsts) : WARP_SIZE - lane_index();
#pragma unroll
    for (u32 step = 1; step < WARP_SIZE; step *= 2) {
        Vec3<T> other = shuffle_down(gradient, step);
        if (step < run) gradient = gradient + other;
    }
    if (is_first) add_to_row(args.targets, target, args.dims, gradient * T(-1));
}

// What a lane has summed for the cell of one system.
template <class T>
struct CellSum {
    Vec3<T> rows[3] = {};
    u32 system = 0;

    __device__ void add(const GradientArgs<T>& args, u32 of_system, Vec3<i32> shift, Vec3<T> gradient) {
        if (of_system != system) store(args), *this = {}, system = of_system;
#pragma unroll
        for (u32 k = 0; k < 3; k++) rows[k] = rows[k] + gradient * T(shift[k]);
    }

    // All lanes call it.
    __device__ void finish(const GradientArgs<T>& args) {
        // A lane that has met no shift has only zeros, in system 0.
        u32 last = warp_max(system);
        if (system != last) store(args), *this = {}, system = last;
        // A lane adds each entry, since the cache takes the additions of one instruction together.
        u32 row = lane_index() / 3, column = lane_index() % 3;
        T entry = 0;
#pragma unroll
        for (u32 k = 0; k < 9; k++)
            if (T sum = warp_sum(rows[k / 3][k % 3]); lane_index() == k) entry = sum;
        if (row < args.dims && column < args.dims && entry != 0)
            atomicAdd(args.cells + (u64(system) * args.dims + row) * args.dims + column, entry);
    }

  private:
    __device__ void store(const GradientArgs<T>& args) const {
#pragma unroll
        for (u32 k = 0; k < 3; k++)
            if (k < args.dims) add_to_row(args.cells, u64(system) * args.dims + k, args.dims, rows[k]);
    }
};

template <class T>
__device__ inline void fill(T* values, u64 count, T value) {
    for (u64 at = thread_in_grid(); at < count; at += threads_in_grid()) values[at] = value;
}

// Launch:   blocks of GRADIENT_WARPS, a warp for each `edges_per_warp`, and at least one edge.
// Requires: the outputs are zero.
// Writes:   adds to them. They are all NaN if the first vector is, and the first position if an index is out of range.
// Oracle:   the CPU's loop, matched but for the order of the sums.
template <class T>
__global__ void __launch_bounds__(GRADIENT_WARPS* WARP_SIZE) pull_back(const __grid_constant__ GradientArgs<T> args) {
    __shared__ Staged<T> staged[GRADIENT_WARPS];
    const T nan = __uint_as_float(0x7fc00000);
    if (isnan(args.vectors[0])) {
        fill(args.positions, args.particle_count * args.dims, nan),
            fill(args.targets, args.target_count * args.dims, nan);
        return fill(args.cells, args.cell_count * args.dims * args.dims, nan);
    }
    CellSum<T> of_cell;
    u64 first = thread_in_grid() / WARP_SIZE * args.edges_per_warp, end = min(first + args.edges_per_warp, args.edges);
    for (; first < end; first += WARP_SIZE) {
        u64 edge = min(first + lane_index(), end - 1);
        u64 target = load_end(args, args.i, edge), source = load_end(args, args.j, edge);
        Vec3<T> gradient = gradient_of(args, edge);
        Vec3<i32> shift = args.shifts ? load_row(args.shifts, edge, args.dims) : Vec3<i32>{0, 0, 0};
        bool is_pair = first + lane_index() < end && source != NO_END, is_shifted = shift.x | shift.y | shift.z;
        bool is_sound = source < args.particle_count && target < args.target_count;
        u32 system = is_sound && is_shifted && args.systems ? args.systems[source] : 0;
        is_sound &= !is_shifted || system < args.cell_count;
        if (is_pair && !is_sound && args.particle_count > 0) add_to_row(args.positions, 0, args.dims, {nan, nan, nan});
        if (!(is_pair && is_sound)) gradient = {0, 0, 0}, is_shifted = false;

        add_to_sources(args, staged[warp_in_block()], source, gradient);
        take_off_targets(args, target, gradient);
        if (is_shifted) of_cell.add(args, system, shift, gradient);
    }
    if (args.shifts) of_cell.finish(args);
}
