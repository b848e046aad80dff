// Finds a value's bin along one axis of a histogram.
#pragma once
#include "nearkin-nbr-search/answers/histogram/axis.rs"

namespace nearkin {

struct alignas(16) Hint {
    Hint_FIELDS;
};

// A bin that is not below `bins` stands for a value outside the edges.
struct AxisArgs {
    AxisArgs_FIELDS;

    // For a value that is not negative, and off by up to `error`, which is at least 2^-22 of it. Returns false if that
    // could change its bin, if it is NaN, or if the edges are too dense to tell.
    __device__ bool guess(float value, float error, u32& bin) const {
        return hints ? guess<false>(value, error, bin) : guess<true>(value, error, bin);
    }

    template <bool EVEN>
    __device__ bool guess(float value, float error, u32& bin) const {
        if (EVEN) {
            float position = fmaf(value, per_length, start), whole = floorf(position);
            bin = __float2int_rd(position);
            return fmaf(error, per_length, fabsf(position - whole - 0.5f)) < margin;
        }
        uint4 words = __ldg(reinterpret_cast<const uint4*>(hints) +
                            min((max(__float_as_uint(value), first_bits) - first_bits) >> cell_bits, last_cell));
        Hint hint = {__uint_as_float(words.x), __uint_as_float(words.y), __uint_as_float(words.z), i32(words.w)};
        bin = hint.bin + (value >= hint.edge);
        return (fabsf(value - hint.edge) > error) & (value - hint.lower > error) & (hint.upper - value > error);
    }

    // The number of edges up to a value.
    __device__ u32 passed(double value) const {
        return partition_point(0, bins + 1, [&](u32 at) { return __ldg(edges + at) <= value; });
    }

    __device__ u32 find(double value) const { return passed(value) - 1; }
};

}  // namespace nearkin
