// Moving values by index. A value is a few words, and a thread moves one word, so neighbors touch the same sectors.
#include "nearkin/prelude.cuh"

using namespace nearkin;

// Mirrored in src/fault.rs.
constexpr u8 OUT_OF_RANGE = 0;
constexpr u8 REPEATED = 1;

// Loads that each thread keeps in flight.
constexpr u32 BATCH = 4;

// How values are cut into words and shared out. Mirrors `Layout` in src/gpu/permute.rs.
struct Layout {
    u64 count;
    u32 words;  // In each value.
    u32 values_per_block;

    __device__ u64 first_value() const { return u64(blockIdx.x) * values_per_block; }
    __device__ u32 words_in_block() const {
        const u64 left = count - first_value();
        return (left < values_per_block ? u32(left) : values_per_block) * words;
    }
};

// Picks values by index.
//
// Launch:   one block for each layout.values_per_block indices.
// Writes:   out[i] = source[indices[i]]; or zero, and a fault, where that is not below source_count.
// Oracle:   oracle::gather, matched exactly.
template <class Word>
__global__ void gather(const Word* source, u64 source_count, const u32* indices, Layout layout, Word* out, u64* fault) {
    const u32 end = layout.words_in_block();
    indices += layout.first_value();
    out += layout.first_value() * layout.words;
    for (u32 first = threadIdx.x; first < end; first += BATCH * blockDim.x) {
        u32 from[BATCH];
        Word moved[BATCH];
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; ++k, at += blockDim.x)
            from[k] = at < end ? indices[at / layout.words] : 0;
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; ++k, at += blockDim.x) {
            const bool is_valid = at < end && from[k] < source_count;
            moved[k] = is_valid ? source[u64(from[k]) * layout.words + at % layout.words] : Word{};
        }
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; ++k, at += blockDim.x) {
            if (at >= end) break;
            out[at] = moved[k];
            if (from[k] >= source_count) record_fault(fault, OUT_OF_RANGE, layout.first_value() + at / layout.words);
        }
    }
}

// Sends values to the places that a permutation names.
//
// Launch:   one block for each layout.values_per_block indices.
// Requires: `seen` has a zero bit for each index. A null `source` stands for 0, 1, 2 and so on.
// Writes:   out[indices[i]] = source[i]; a fault for an index that is out of range or repeated.
// Oracle:   oracle::scatter, matched exactly.
template <class Word>
__global__ void scatter(const Word* source, const u32* indices, Layout layout, Word* out, u32* seen, u64* fault) {
    for (u32 at = threadIdx.x; at < layout.words_in_block(); at += blockDim.x) {
        const u64 i = layout.first_value() + at / layout.words;
        const u32 word = at % layout.words;
        const u32 to = indices[i];
        if (to >= layout.count) {
            record_fault(fault, OUT_OF_RANGE, i);
            continue;
        }
        out[u64(to) * layout.words + word] = source ? source[i * layout.words + word] : Word(i);
        const u32 bit = 1u << to % 32;
        if (word == 0 && atomicOr(seen + to / 32, bit) & bit) record_fault(fault, REPEATED, to);
    }
}

// Copies `count` words, or with a null `from` clears them.
//
// Launch:   any grid.
template <class Word>
__global__ void copy_words(const Word* __restrict__ from, u64 count, Word* __restrict__ to) {
#pragma unroll BATCH
    for (u64 i = thread_in_grid(); i < count; i += threads_in_grid()) to[i] = from ? from[i] : Word{};
}
