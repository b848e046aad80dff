// The weight that is spread to a node, in fixed point, so that the order of the additions does not matter.
#pragma once
#include "nearkin-mesh/transfer/gpu.rs"

namespace nearkin {

// Whole units, and in float64 also 2^-32 of one. All the weights together are under 2^62 units.
template <class T>
struct alignas(2 * sizeof(T)) NodeSum {
    i64 limbs[sizeof(T) / 4];

    __device__ void add(T units) {
        u64* to = reinterpret_cast<u64*>(limbs);
        atomicAdd(to, u64(i64(rint(units))));
        if constexpr (sizeof(T) == 8) atomicAdd(to + 1, u64(__double2ll_rn((units - rint(units)) * 0x1p32)));
    }

    __device__ double units() const {
        return sizeof(T) == 4 ? double(limbs[0]) : double(limbs[0]) + double(limbs[sizeof(T) / 8]) * 0x1p-32;
    }
};

template <class T>
struct SumsArgs {
    SumsArgs_FIELDS;

    __device__ NodeSum<T>* nodes() const { return reinterpret_cast<NodeSum<T>*>(words); }
};

}  // namespace nearkin
