// What the kernels of the sort share. src/sort/gpu.rs tells how they work together.
//
// Digits are bytes counted from the top of the chosen bits: digit 0 is the most significant, and the last may be short.
#pragma once

#include "nearkin-warp-prims/sort/gpu.rs"

namespace nearkin {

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

// In a kernel, the range is not empty.
struct Bits {
    Bits_FIELDS;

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

template <class Key, class Value>
struct SortArgs {
    SortArgs_FIELDS;

    __device__ Pairs<Key, Value> data() const { return {keys, values}; }
    __device__ Pairs<Key, Value> spare() const { return {spare_keys, spare_values}; }
};

// Finishing a key takes one comparison with each key of its run. These bound the mean of that over all keys.
constexpr u32 MAX_PLANNED_RUN = 24;  // Beyond this estimate, the plan sorts another digit.
constexpr u32 MAX_ACTUAL_RUN = 96;   // Beyond this, the estimate was wrong and `finish` gives up.

__device__ inline bool is_over_budget(u64 finish_work, u32 count) { return finish_work > u64(count) * MAX_ACTUAL_RUN; }

}  // namespace nearkin
