// Moving values by index. A value is a few words, and a thread moves one word, so neighbors touch the same sectors.
#include "nearkin-warp-prims/permute/gpu.rs"

using namespace nearkin;

struct PermuteArgs {
    PermuteArgs_FIELDS;

    __device__ u64 first_value() const { return u64(blockIdx.x) * values_per_block; }
    __device__ u32 words_in_block() const {
        const u64 left = count - first_value();
        return (left < values_per_block ? u32(left) : values_per_block) * words;
    }
};

// Picks values by index.
//
// Launch:   one block for each args.values_per_block indices.
// Writes:   out[i] = source[indices[i]]; or zero, and a fault, where that is not below source_count.
// Oracle:   oracle::gather, matched exactly.
template <class Word>
__global__ void gather(const Word* source, u64 source_count, const u32* indices, PermuteArgs args, Word* out,
                       FaultSlot* fault) {
    const u32 end = args.words_in_block();
    indices += args.first_value();
    out += args.first_value() * args.words;
    for (u32 first = threadIdx.x; first < end; first += BATCH * blockDim.x) {
        u32 from[BATCH];
        Word moved[BATCH];
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; ++k, at += blockDim.x) from[k] = at < end ? indices[at / args.words] : 0;
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; ++k, at += blockDim.x) {
            const bool is_valid = at < end && from[k] < source_count;
            moved[k] = is_valid ? source[u64(from[k]) * args.words + at % args.words] : Word{};
        }
#pragma unroll
        for (u32 k = 0, at = first; k < BATCH; ++k, at += blockDim.x) {
            if (at >= end) break;
            out[at] = moved[k];
            if (from[k] >= source_count) record_fault(fault, OUT_OF_RANGE, args.first_value() + at / args.words);
        }
    }
}

// Sends values to the indices that a permutation names.
//
// Launch:   one block for each args.values_per_block indices.
// Requires: `seen` has a zero bit for each index. A null `source` stands for 0, 1, 2 and so on.
// Writes:   out[indices[i]] = source[i]; a fault for an index that is out of range or repeated.
// Oracle:   oracle::scatter, matched exactly.
template <class Word>
__global__ void scatter(const Word* source, const u32* indices, PermuteArgs args, Word* out, u32* seen,
                        FaultSlot* fault) {
    for (u32 at = threadIdx.x; at < args.words_in_block(); at += blockDim.x) {
        const u64 i = args.first_value() + at / args.words;
        const u32 word = at % args.words;
        const u32 to = indices[i];
        if (to >= args.count) {
            record_fault(fault, OUT_OF_RANGE, i);
            continue;
        }
        out[u64(to) * args.words + word] = source ? source[i * args.words + word] : Word(i);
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

// Launch: a thread for each of `count`.
// Writes: each index in 32 bits, or all ones where it is negative or does not fit.
__global__ void narrow(const i64* indices, u64 count, u32* out) {
    if (u64 k = thread_in_grid(); k < count) out[k] = min(u64(indices[k]), u64(~0u));
}
