// What a user's pair function is given. `Pair` of function/pair.rs documents the members.
//
// A kernel takes the function as a type F, which function/source.rs writes around the user's text:
//     F::Parameters, F::Fields     the user's types; Fields holds nothing unless F::HAS_FIELDS
//     F::OUTPUTS                   the number of outputs
//     F::call(parameters, pair, out)
#pragma once
#include "nearkin-nbr-search/function/source.rs"
#include "nearkin-sfc/space/lattice.cuh"

namespace nearkin {

template <class T, class Fields>
struct Pair {
    u32 i, j;
    Vec3<T> vector;
    T distance2;
    const Fields &target, &source;
    bool is_excluded;
    const Tables<T>& tables;

    __device__ T table(u64 number, u64 index) const {
        bool exists = number < MAX_TABLES && index < tables.lengths[number];
        return exists ? __ldg(tables.entries[number] + index) : T(__uint_as_float(0x7fc00000u));
    }
};

}  // namespace nearkin
