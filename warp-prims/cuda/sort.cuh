// What the kernels of the sort share. src/gpu/sort.rs tells how they work together.
//
// Digits are bytes counted from the top of the chosen bits: digit 0 is the most significant, and the last may be short.
#pragma once

#include "nearkin/warp-prims/grid.cuh"

namespace nearkin {

constexpr u32 DIGIT_BITS = 8;
constexpr u32 BINS = 1 << DIGIT_BITS;
constexpr u32 MAX_DIGITS = 128 / DIGIT_BITS;

// The value type of a sort of keys alone.
struct NoValue {};
template <class V>
constexpr bool HAS_VALUES = sizeof(V) > sizeof(NoValue);

template <class K, class V>
struct Pairs {
    K* keys;
    V* values;
};

struct Digit {
    u32 shift;
    u32 mask;

    template <class K>
    __device__ u32 of(K key) const {
        return u32(key >> shift) & mask;
    }
};

// The bits that order the keys. The range is not empty.
struct Bits {
    u32 begin;
    u32 end;

    __device__ u32 digits() const { return (end - begin + DIGIT_BITS - 1) / DIGIT_BITS; }

    // The lowest bit of the first `depth` digits.
    __device__ u32 floor(u32 depth) const { return depth < digits() ? end - depth * DIGIT_BITS : begin; }

    __device__ Digit digit(u32 d) const { return {floor(d + 1), (1u << (floor(d) - floor(d + 1))) - 1}; }

    // The bits of the first `depth` digits, for a depth of one or more.
    template <class K>
    __device__ K mask(u32 depth = MAX_DIGITS) const {
        return ~K(0) >> (8 * sizeof(K) - end) & ~K(0) << floor(depth);
    }
};

// One sort. Mirrors `Job` in src/gpu/sort.rs.
template <class K, class V>
struct Job {
    Pairs<K, V> data;
    Pairs<K, V> scratch;
    Bits bits;
    u32 count;
    u32 numbers_values;  // If set, the values start as 0, 1, 2 and so on, whatever data.values holds.
};

// The counters of one launch of `sweep`.
struct Progress {
    u32 tickets;
    u32 tiles_done;
};

// What the first launch of `sweep` does. Every stage moves the pairs from one array to the other.
struct Plan {
    u32 digits;        // A mask of the digits to sweep, the least significant first.
    u32 stages;        // One for each digit, and then a copy if the pairs would end in the wrong array.
    u32 finish_depth;  // The leading digits that are then sorted; zero if nothing is left for `finish`.
};

// What the kernels of one sort tell each other. It starts as zeros. Mirrors `Control` in src/gpu/sort.rs.
struct Control {
    u32 histogram[MAX_DIGITS][BINS];
    u64 pairs_sharing[MAX_DIGITS];  // [d]: sampled pairs of keys that agree in exactly d + 1 leading digits.
    u64 finish_work;                // Comparisons that `finish` spent on long runs.
    u32 varying_digits;             // Bit d is set unless all keys agree in digit d.
    Plan plan;
    Progress progress[2];
};
static_assert(sizeof(Control) == 16552);

// Finishing a key takes one comparison with each key of its run. These bound the mean of that over all keys.
constexpr u32 MAX_PLANNED_RUN = 24;  // Beyond this estimate, the plan sorts another digit.
constexpr u32 MAX_ACTUAL_RUN = 96;   // Beyond this, the estimate was wrong and `finish` gives up.

__device__ inline bool is_over_budget(u64 finish_work, u32 count) { return finish_work > u64(count) * MAX_ACTUAL_RUN; }

}  // namespace nearkin
