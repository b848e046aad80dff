// Device-wide sums, reductions and compaction, each in one launch that reads its input once.
#include "nearkin/warp-prims/grid.cuh"

using namespace nearkin;

// A lane takes QUAD neighboring values from each of ROWS rows, and a warp's rows follow each other.
// A tile is therefore blockDim.x * ROWS * QUAD values. Mirrored in src/gpu/scan.rs.
constexpr u32 QUAD = 4;
constexpr u32 ROWS = 4;

// What tiles tell each other. Mirrors `Chain` in src/gpu/scan.rs.
struct Chain {
    u32* tickets;  // Zero between launches.
    Note* notes;   // Two for each tile, none from this sweep or a later one.
    u64 sweep;
};

template <class T>
struct alignas(sizeof(T) * QUAD < 16 ? sizeof(T) * QUAD : 16) Quad {
    T at[QUAD];
};

template <class T>
__device__ Quad<T> load_quad(const T* values, u64 first, u64 count, T padding) {
    if (first + QUAD <= count) return *reinterpret_cast<const Quad<T>*>(values + first);
    Quad<T> quad;
#pragma unroll
    for (u32 k = 0; k < QUAD; ++k) quad.at[k] = first + k < count ? values[first + k] : padding;
    return quad;
}

template <class T>
__device__ void store_quad(T* values, u64 first, u64 count, Quad<T> quad) {
    if (first + QUAD <= count) {
        *reinterpret_cast<Quad<T>*>(values + first) = quad;
        return;
    }
#pragma unroll
    for (u32 k = 0; k < QUAD; ++k) {
        if (first + k < count) values[first + k] = quad.at[k];
    }
}

// The index of the calling lane's first value in a row.
__device__ u64 first_in_row(u32 tile, u32 row) {
    return (u64(tile) * blockDim.x * ROWS + (warp_in_block() * ROWS + row) * WARP_SIZE + lane_index()) * QUAD;
}

template <class T>
__device__ void publish(Chain chain, u32 tile, T total, bool is_running) {
    u32 halves[2] = {};
    memcpy(halves, &total, sizeof(T));
    for (u32 k = 0; k < sizeof(T) / 4; ++k) {
        const Note note = is_running ? Note::running(chain.sweep, halves[k]) : Note::own(chain.sweep, halves[k]);
        note.write(chain.notes + 2 * u64(tile) + k);
    }
}

// Waits for a tile's total. The halves of a wide one belong together when their tags agree.
template <class T>
__device__ T await_total(Chain chain, u32 tile, bool& is_running) {
    Note low, high;
    do {
        low = Note::read(chain.notes + 2 * u64(tile));
        high = sizeof(T) > 4 ? Note::read(chain.notes + 2 * u64(tile) + 1) : low;
    } while (!low.is_from(chain.sweep) || low.tag() != high.tag());
    is_running = low.is_running();
    const u32 halves[2] = {low.value(), high.value()};
    T total;
    memcpy(&total, halves, sizeof(T));
    return total;
}

// The sum of all earlier tiles. One warp calls it, and looks at 32 tiles a round.
template <class T>
__device__ T look_back(Chain chain, u32 tile, T own_total) {
    if (lane_index() == 0) publish(chain, tile, own_total, false);
    T before{};
    for (u32 unseen = tile;; unseen -= WARP_SIZE) {
        bool is_running = true;
        const T total = lane_index() < unseen ? await_total<T>(chain, unseen - 1 - lane_index(), is_running) : T{};
        const u32 running = warp_ballot(is_running);
        before += warp_sum(running & lanes_below() ? T{} : total);
        if (running) break;
    }
    if (lane_index() == 0) publish(chain, tile, T(before + own_total), true);
    return before;
}

// Replaces the sum of each of the caller's quads by the sum of everything before that quad in the whole input.
template <class T>
__device__ void scan_quads(Chain chain, u32 tile, T (&sums)[ROWS]) {
    __shared__ T of_warp[WARP_SIZE];
    T warp_total{};
#pragma unroll
    for (u32 row = 0; row < ROWS; ++row) {
        const T before = warp_total + warp_exclusive_sum(sums[row]);
        warp_total = shuffle(T(before + sums[row]), WARP_SIZE - 1);
        sums[row] = before;
    }
    if (lane_index() == 0) of_warp[warp_in_block()] = warp_total;
    __syncthreads();
    if (warp_in_block() == 0) {
        const T total = lane_index() < blockDim.x / WARP_SIZE ? of_warp[lane_index()] : T{};
        const T before = warp_exclusive_sum(total);
        of_warp[lane_index()] = before + look_back(chain, tile, warp_sum(total));
    }
    __syncthreads();
#pragma unroll
    for (u32 row = 0; row < ROWS; ++row) sums[row] += of_warp[warp_in_block()];
}

// Running sums, in the type of the output.
//
// Launch:   one block for each tile of the output.
// Requires: both arrays aligned to 16 bytes. Input past `count` is taken as zero.
// Writes:   out[i] = the sum of input[0 .. i), with input[i] too if INCLUSIVE, for i < out_count.
// Oracle:   oracle::exclusive_sum, inclusive_sum and offsets; integers exactly.
template <class In, class Out, bool INCLUSIVE>
__global__ void running_sums(const In* input, u64 count, Out* out, u64 out_count, Chain chain) {
    const u32 tile = take_only_ticket(chain.tickets);
    Quad<In> quads[ROWS];
    Out sums[ROWS] = {};
#pragma unroll
    for (u32 row = 0; row < ROWS; ++row) quads[row] = load_quad(input, first_in_row(tile, row), count, In{});
#pragma unroll
    for (u32 k = 0; k < ROWS * QUAD; ++k) sums[k / QUAD] += quads[k / QUAD].at[k % QUAD];
    scan_quads(chain, tile, sums);
#pragma unroll
    for (u32 row = 0; row < ROWS; ++row) {
        Quad<Out> result;
#pragma unroll
        for (u32 k = 0; k < QUAD; ++k) {
            const Out before = sums[row];
            sums[row] += quads[row].at[k];
            result.at[k] = INCLUSIVE ? sums[row] : before;
        }
        store_quad(out, first_in_row(tile, row), out_count, result);
    }
}

// Moves the kept values, each `words` words long, to the front.
//
// Launch:   one block for each tile.
// Requires: count > 0.
// Writes:   *kept = how many keep[i] are not zero; out = those values in order, then zeros up to `count`.
// Oracle:   oracle::compact, matched exactly.
//
// The n-th dropped value clears the n-th place from the end, so every place is written once.
template <class Word>
__global__ void compact(const Word* values, u64 words, const u8* keep, u64 count, Word* out, u64* kept, Chain chain) {
    const u32 tile = take_only_ticket(chain.tickets);
    Quad<u8> flags[ROWS];
    u64 sums[ROWS] = {};
#pragma unroll
    for (u32 row = 0; row < ROWS; ++row) flags[row] = load_quad(keep, first_in_row(tile, row), count, u8{});
#pragma unroll
    for (u32 k = 0; k < ROWS * QUAD; ++k) sums[k / QUAD] += flags[k / QUAD].at[k % QUAD] != 0;
    scan_quads(chain, tile, sums);
#pragma unroll
    for (u32 k = 0; k < ROWS * QUAD; ++k) {
        const u64 i = first_in_row(tile, k / QUAD) + k % QUAD;
        if (i >= count) break;
        const bool is_kept = flags[k / QUAD].at[k % QUAD] != 0;
        u64& kept_before = sums[k / QUAD];
        const u64 place = is_kept ? kept_before++ : count - 1 - (i - kept_before);
#pragma unroll 1
        for (u64 w = 0; w < words; ++w) out[place * words + w] = is_kept ? values[i * words + w] : Word{};
        if (i == count - 1) *kept = kept_before;
    }
}

// Combines all values.
//
// Launch:   any grid that is not empty.
// Requires: room in `partials` for each block; *arrivals zero, as it is again afterwards.
// Writes:   *out = identity and all of input, combined by Op.
// Oracle:   oracle::reduce; exactly but for sums of floats.
template <class T, class Op>
__global__ void reduce(const T* input, u64 count, T identity, T* partials, u32* arrivals, T* out) {
    __shared__ BlockScratch<T> scratch;
    const Op op;
    T value = identity;
#pragma unroll 4
    for (u64 first = thread_in_grid() * QUAD; first < count; first += threads_in_grid() * QUAD) {
        const Quad<T> quad = load_quad(input, first, count, identity);
        value = op(value, op(op(quad.at[0], quad.at[1]), op(quad.at[2], quad.at[3])));
    }
    value = block_reduce(value, op, scratch);
    if (threadIdx.x == 0) partials[blockIdx.x] = value;
    if (!is_last_to_arrive(arrivals)) return;

    value = identity;
    for (u32 block = threadIdx.x; block < gridDim.x; block += blockDim.x) value = op(value, partials[block]);
    value = block_reduce(value, op, scratch);
    if (threadIdx.x == 0) *out = value;
}
