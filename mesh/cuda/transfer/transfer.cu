// Between the points and the nodes. Oracle: transfer/cpu.rs, matched to within rounding.
#include "nearkin-mesh/transfer/sums.cuh"
#include "nearkin/block.cuh"

using namespace nearkin;

constexpr u32 MOST_COLUMNS = WIDE_TILE / COLUMN_WIDTH * (WIDE_TILE / COLUMN_WIDTH);

// The loop along x is unrolled while that keeps the code short.
template <int ORDER>
constexpr int UNROLLED = ORDER <= 6 ? ORDER : 1;

// Along one axis: a point's first node, the weights of that and the next ones, and their slopes.
template <class T, int ORDER>
struct Spline {
    u32 first;
    T weights[ORDER], slopes[ORDER];

    // By the recurrence of Cox and de Boor.
    __device__ Spline(const CellPoint<T>& point, int axis, u32 side) : first(point.part(axis, side)), weights{1} {
        T within = point.within_part(axis, side);
#pragma unroll
        for (int degree = 1; degree < ORDER; degree++) {
#pragma unroll
            for (int node = degree; node >= 0; node--) {
                T below = node > 0 ? weights[node - 1] : 0, own = weights[node];
                slopes[node] = below - own;
                weights[node] = ((within + (degree - node)) * below + (node + 1 - within) * own) * T(1.0 / degree);
            }
        }
    }
};

// The points of a tile are a run from each of its columns.
struct Tile {
    const Shape& shape;
    Vec3<u32> corner;

    __device__ Tile(const Shape& shape, u32 number) : shape(shape) {
#pragma unroll
        for (int axis = 2; axis >= 0; axis--) {
            u32 width = shape.tile_widths[axis], tiles = shape.sides[axis] / width;
            corner[axis] = number % tiles * width, number /= tiles;
        }
    }

    __device__ bool exists(u64 number) const {
        return number * (shape.tile_widths[0] * shape.tile_widths[1] * shape.tile_widths[2]) <
               u64(shape.sides[0] * shape.sides[1]) * shape.sides[2];
    }

    // The first point of a run and their number, which is zero past the last column.
    __device__ uint2 run(const u32* all_starts, u32 column) const {
        u32 along_y = shape.tile_widths[1] / COLUMN_WIDTH;
        if (column >= shape.tile_widths[0] / COLUMN_WIDTH * along_y) return {0, 0};
        u32 x = corner.x / COLUMN_WIDTH + column / along_y, y = corner.y / COLUMN_WIDTH + column % along_y;
        const u32* starts = all_starts + (x * shape.bins[1] + y) * shape.bins[2] + corner.z;
        return {starts[0], starts[shape.tile_widths[2]] - starts[0]};
    }
};

// Those runs, laid end to end. It lives in shared memory.
struct TileRuns {
    u32 begins[MOST_COLUMNS], ends[MOST_COLUMNS];

    // All threads must call it. Returns the number of points.
    __device__ u32 load(const Tile& tile, const u32* starts) {
        __shared__ BlockScratch<u32> scratch;
        uint2 run = tile.run(starts, threadIdx.x);
        u32 total, end = block_inclusive_sum(run.y, scratch, &total);
        if (threadIdx.x < MOST_COLUMNS) begins[threadIdx.x] = run.x - (end - run.y), ends[threadIdx.x] = end;
        __syncthreads();
        return total;
    }

    __device__ u32 point(u32 k) const {
        return begins[partition_point(0, MOST_COLUMNS, [&](u32 column) { return ends[column] <= k; })] + k;
    }
};

__device__ inline void add_rounded(i32* sum, float value) { atomicAdd(sum, __float2int_rn(value)); }
__device__ inline void add_rounded(i64* sum, double value) {
    atomicAdd(reinterpret_cast<u64*>(sum), u64(__double2ll_rn(value)));
}

// Of a sum of sizes, kept where a power of two that scales it is in range.
template <class T>
__device__ inline int exponent_of(double gross) {
    return sizeof(T) == 4 ? min(max(ilogb(gross), -60), 128) : min(max(ilogb(gross), -900), 1024);
}

// Chooses the sums' unit, and returns the units in a weight of one. All threads of a block call it.
template <class T>
__device__ inline double choose_unit(const PointsArgs<T>& set, const SumsArgs<T>& sums) {
    __shared__ BlockScratch<double> scratch;
    double gross = 0;
    for (u32 part = threadIdx.x; part < set.gross_parts; part += blockDim.x) gross += set.gross[part];
    double scale = ldexp(1.0, 61 - exponent_of<T>(block_reduce(gross, Sum{}, scratch)));
    if (thread_in_grid() == 0) sums.status->unit = 1 / scale;
    return scale;
}

// Adds the weights of points in any order to the sums.
//
// Launch: ORDER threads for each point.
template <class T, int ORDER>
__global__ void spread_each(const __grid_constant__ PointsArgs<T> set, SumsArgs<T> sums) {
    T scale = choose_unit(set, sums);
    u32 index = thread_in_grid() / ORDER, own = thread_in_grid() % ORDER;
    if (index >= set.count) return;
    const u32* sides = set.shape.sides;
    CellPoint<T> point = set.points[index];
    Spline<T, ORDER> x(point, 0, sides[0]), y(point, 1, sides[1]), z(point, 2, sides[2]);
    T share = 0;
#pragma unroll
    for (int l = 0; l < ORDER; l++) share = l == own ? point.weight * scale * z.weights[l] : share;
    NodeSum<T>* nodes = sums.nodes() + wrapped(z.first + own, sides[2]);
#pragma unroll UNROLLED < ORDER>
    for (int i = 0; i < ORDER; i++) {
#pragma unroll
        for (int j = 0; j < ORDER; j++) {
            u32 row = wrapped(x.first + i, sides[0]) * sides[1] + wrapped(y.first + j, sides[1]);
            nodes[u64(row) * sides[2]].add(share * x.weights[i] * y.weights[j]);
        }
    }
}

// Launch:   a warp for each tile.
// Requires: the starts are known.
// Writes:   the chunks, in any order, and the status.
template <class T>
__global__ void list_chunks(const __grid_constant__ PointsArgs<T> set, SumsArgs<T> sums, TileChunk* chunks) {
    if (blockIdx.x == 0) choose_unit(set, sums);
    u32 number = thread_in_grid() / WARP_SIZE, total = 0;
    Tile tile(set.shape, number);
    if (!tile.exists(number)) return;
    for (u32 column = lane_index(); column < MOST_COLUMNS; column += WARP_SIZE) total += tile.run(set.starts, column).y;
    u32 count = (u64(warp_sum(total)) + CHUNK - 1) / CHUNK;
    u64 start = shuffle(lane_index() == 0 && count > 0 ? atomicAdd(&sums.status->chunks, u64(count)) : 0, 0);
    for (u32 k = lane_index(); k < count; k += WARP_SIZE) chunks[start + k] = {number, k * u32(CHUNK)};
}

// Adds the weights of sorted points to the sums.
//
// Launch:   a block of at least MOST_COLUMNS threads for each chunk or more, with shared memory for `planes` planes
//           of a tile's nodes.
// Requires: list_chunks has run.
template <class T, int ORDER>
__global__ void spread(const __grid_constant__ PointsArgs<T> set, SumsArgs<T> sums, const TileChunk* chunks,
                       u32 planes) {
    using Integer = typename CellPoint<T>::Step;
    __shared__ TileRuns runs;
    __shared__ BlockScratch<T> scratch;
    if (blockIdx.x >= sums.status->chunks) return;
    const u32 *sides = set.shape.sides, *widths = set.shape.tile_widths;
    Tile tile(set.shape, chunks[blockIdx.x].tile);
    Vec3<u32> corner = tile.corner, edges = {widths[0] + ORDER - 1, widths[1] + ORDER - 1, widths[2] + ORDER - 1};
    u32 first = chunks[blockIdx.x].first, count = min(u32(CHUNK), runs.load(tile, set.starts) - first);
    Integer* own_sums = dynamic_shared<Integer>();

    // Choose the chunk's own unit. No node takes even half of a point's weight.
    T gross = 0;
    for (u32 k = threadIdx.x; k < count; k += blockDim.x) gross += fabs(set.points[runs.point(first + k)].weight);
    T scale = ldexp(T(1), 8 * int(sizeof(T)) - 1 - exponent_of<T>(block_reduce(gross, Sum{}, scratch)));
    T to_units = 1 / (scale * sums.status->unit);

    for (u32 first_plane = 0; first_plane < edges.x; first_plane += planes) {
        u32 own_planes = min(planes, edges.x - first_plane), size = own_planes * edges.y * edges.z;
        for (u32 node = threadIdx.x; node < size; node += blockDim.x) own_sums[node] = 0;
        __syncthreads();

        // Sum the points in shared memory.
        for (u32 k = threadIdx.x; k < count; k += blockDim.x) {
            CellPoint<T> point = set.points[runs.point(first + k)];
            Spline<T, ORDER> x(point, 0, sides[0]), y(point, 1, sides[1]), z(point, 2, sides[2]);
#pragma unroll UNROLLED < ORDER>
            for (int i = 0; i < ORDER; i++) {
                u32 plane = x.first - corner.x + i - first_plane;
                if (plane >= own_planes) continue;
                Integer* line = own_sums + (plane * edges.y + y.first - corner.y) * edges.z + z.first - corner.z;
#pragma unroll
                for (int j = 0; j < ORDER; j++, line += edges.z) {
                    T share = point.weight * scale * x.weights[i] * y.weights[j];
#pragma unroll
                    for (int l = 0; l < ORDER; l++) add_rounded(line + l, share * z.weights[l]);
                }
            }
        }
        __syncthreads();

        // Add those to the nodes' sums. The quotients are exact, as the dividends are small.
        float per_line = 1.0f / edges.z, per_plane = 1.0f / edges.y;
        for (u32 node = threadIdx.x; node < size; node += blockDim.x) {
            if (own_sums[node] == 0) continue;
            u32 line = (node + 0.5f) * per_line, plane = (line + 0.5f) * per_plane;
            u32 x = wrapped(corner.x + first_plane + plane, sides[0]);
            u32 y = wrapped(corner.y + line - plane * edges.y, sides[1]);
            u32 z = wrapped(corner.z + node - line * edges.z, sides[2]);
            sums.nodes()[u64(x * sides[1] + y) * sides[2] + z].add(T(own_sums[node]) * to_units);
        }
        __syncthreads();
    }
}

template <class T>
struct alignas(16) Gathered {
    Vec3<T> gradient;
    T value;
};

// Interpolates the nodes. Sorted points share them in the cache, so this needs no tile.
//
// Launch: a thread for each of `count` results.
// Writes: the gradient and the value at point `chosen[k]`, or at point k if that is null.
template <class T, int ORDER>
__global__ void gather(const __grid_constant__ PointsArgs<T> set, const u32* chosen, u32 count,
                       const T* __restrict__ nodes, Gathered<T>* out) {
    u64 k = thread_in_grid();
    if (k >= count) return;
    const u32* sides = set.shape.sides;
    CellPoint<T> point = set.points[chosen ? min(chosen[k], set.count - 1) : k];
    Spline<T, ORDER> x(point, 0, sides[0]), y(point, 1, sides[1]), z(point, 2, sides[2]);
    Vec3<T> slopes = {};
    T value = 0;
#pragma unroll UNROLLED < ORDER>
    for (int i = 0; i < ORDER; i++) {
        T plane = 0, plane_by_y = 0, plane_by_z = 0;
#pragma unroll
        for (int j = 0; j < ORDER; j++) {
            const T* row =
                nodes + u64(wrapped(x.first + i, sides[0]) * sides[1] + wrapped(y.first + j, sides[1])) * sides[2];
            T line = 0, line_by_z = 0;
#pragma unroll
            for (int l = 0; l < ORDER; l++) {
                T node = row[wrapped(z.first + l, sides[2])];
                line += node * z.weights[l], line_by_z += node * z.slopes[l];
            }
            plane += line * y.weights[j], plane_by_y += line * y.slopes[j], plane_by_z += line_by_z * y.weights[j];
        }
        value += plane * x.weights[i];
        slopes = slopes + Vec3<T>{plane * x.slopes[i], plane_by_y * x.weights[i], plane_by_z * x.weights[i]};
    }
    Vec3<double> by_fractions = {double(slopes.x) * sides[0], double(slopes.y) * sides[1], double(slopes.z) * sides[2]};
    out[k] = {convert<T>(combine(by_fractions, set.cell.duals)), value};
}
