// Vectors and distances of a list's pairs, and copies of a list in other layouts.
#include "nearkin-nbr-search/answers/lists/finished.cuh"
#include "nearkin-nbr-search/plan/search.cuh"

using namespace nearkin;

// Launch:   a warp for each `list.pairs_per_warp` pairs.
// Requires: `search` is the one that made the list, which has shifts unless space is open.
// Writes:   whichever of the vectors and the distances the list has: the pair formula's, rounded to T.
template <class T>
__global__ void measure_pairs(const __grid_constant__ SearchArgs<T> search, ListArgs list) {
    for_each_pair(list, [&](u32 row, u64 slot, u64) {
        u32 index = search.has(ALL_TARGETS) ? search.particle_of(row) : row;
        Vec3<T> from = load_record(search.targets.given + index).position;
        Vec3<T> to = load_record(search.sources.given + search.particle_of(list.arrays.indices[slot])).position;
        Vec3<double> vector = pair_vector(from, to);
        if (search.lattices) {
            const i32* shift = list.arrays.shifts + slot * list.dims;
            const Lattice& lattice = search.lattices[search.targets.systems ? search.targets.systems[index] : 0];
            vector = lattice.vector(from, to, {shift[0], list.dims > 1 ? shift[1] : 0, list.dims > 2 ? shift[2] : 0});
        }
        if (list.arrays.distances) reinterpret_cast<T*>(list.arrays.distances)[slot] = pair_length(vector);
#pragma unroll
        for (u32 k = 0; k < 3; k++)
            if (list.arrays.vectors && k < list.dims)
                reinterpret_cast<T*>(list.arrays.vectors)[slot * list.dims + k] = vector[k];
    });
}

// The last word of the distance in a slot that holds no pair.
constexpr u32 FLOAT_INFINITY = 0x7f800000, DOUBLE_INFINITY = 0x7ff00000;

// Copies the pair in `slot` to entry `at` of `j` and of each array of `out`, where they are not null.
// With no pair, it writes padding.
__device__ inline void copy_pair(const ListArgs& list, bool has_pair, u64 slot, const ListArraysArgs& out, i64* j,
                                 u64 at) {
    auto copy = [&](const u32* from, u32* to, u32 words, u32 last_filler) {
        for (u32 k = 0; to && k < words; k++)
            to[at * words + k] = has_pair ? from[slot * words + k] : k + 1 == words ? last_filler : 0;
    };
    if (out.indices) out.indices[at] = has_pair ? list.arrays.indices[slot] : PADDING;
    if (j) j[at] = has_pair ? i64(list.arrays.indices[slot]) : -1;
    copy(reinterpret_cast<const u32*>(list.arrays.shifts), reinterpret_cast<u32*>(out.shifts), list.dims, 0);
    copy(list.arrays.vectors, out.vectors, list.dims * list.real_words, 0);
    copy(list.arrays.distances, out.distances, list.real_words,
         list.real_words == 1 ? FLOAT_INFINITY : DOUBLE_INFINITY);
}

// Launch: a warp for each `list.pairs_per_warp` pairs.
// Writes: the rows end to end, and each pair's row and index as `i` and `j` unless those are null.
__global__ void export_dense(ListArgs list, ListArraysArgs out, i64* i, i64* j) {
    for_each_pair(list, [&](u32 row, u64 slot, u64 number) {
        if (i) i[number] = row;
        copy_pair(list, true, slot, out, j, number);
    });
}

// Launch: any grid.
// Writes: all `slots` of rows that are `width` wide, in blocks of `interleaved` rows whose k-th entries are adjacent.
__global__ void export_padded(ListArgs list, ListArraysArgs out, i64* j, u64 slots, u64 width, u32 interleaved) {
    for (u64 at = thread_in_grid(); at < slots; at += threads_in_grid()) {
        u64 line = at / interleaved, block = line / width, k = line - block * width;
        u64 row = block * interleaved + (at - line * interleaved);
        bool has_pair = row < list.rows && k < list.counts[row];
        copy_pair(list, has_pair, has_pair ? list.starts[row] + k : 0, out, j, at);
    }
}
