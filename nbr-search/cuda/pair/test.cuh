// Tests a tile of 32 candidates against a warp's 32 targets in float32. local.cuh derives each band.
//
// A candidate is its position in the group's local coordinates, and a fourth value. `difference` gives distance^2 -
// radius^2, and a margin: the less that is, the more the sign is in doubt.
#pragma once
#include "nearkin-nbr-search/pair/local.cuh"

namespace nearkin {

// Where the radius is the target's. The fourth value is |v|^2.
template <bool SOURCE_RADII>
struct PairTest {
    float4 target;  // -2u, and |u|^2 - r^2

    PairTest() = default;
    __device__ PairTest(Vec3<float> u, float radius, Rule)
        : target{-2 * u.x, -2 * u.y, -2 * u.z, dot(u, u) - radius * radius} {}

    template <class T>
    __device__ static float band(const LocalCoords<T>& coords, float radius, float slack) {
        return coords.band(radius, slack);
    }
    __device__ static float4 padding() { return {0, 0, 0, HUGE_SCALED}; }
    __device__ static bool is_sure(float margin, float band) { return margin > band; }

    __device__ float difference(float4 v, float, float& margin) const {
        float t = fmaf(v.x, target.x, fmaf(v.y, target.y, fmaf(v.z, target.z, v.w + target.w)));
        margin = fabsf(t);
        return t;
    }
};

// Where the radius is the source's too. The fourth value is the source's part of it, and the band is p.
template <>
struct PairTest<true> {
    Vec3<float> u;
    float own_part, least;

    PairTest() = default;
    __device__ PairTest(Vec3<float> u, float radius, Rule rule)
        : u(u),
          own_part(rule == Rule::Max ? 0 : combine_radii(rule, radius, 0.f)),
          least(rule == Rule::Max ? radius : 0) {}

    template <class T>
    __device__ static float band(const LocalCoords<T>& coords, float, float slack) {
        return coords.displacement(slack);
    }
    __device__ static float4 padding() { return {HUGE_SCALED, 0, 0, 0}; }
    __device__ static bool is_sure(float margin, float band) { return margin > band * band; }

    __device__ float difference(float4 v, float band, float& margin) const {
        float x = v.x - u.x, y = v.y - u.y, z = v.z - u.z, radius = fmaxf(v.w + own_part, least);
        float t = fmaf(z, z, fmaf(y, y, fmaf(x, x, -radius * radius)));
        margin = fmaf(-radius, fmaf(16 * ROUNDING, radius, 2 * band), fabsf(t));
        return t;
    }
};

struct TileHits {
    u32 mask;          // this lane's; bit 31 - c is candidate c
    u32 unsure_lanes;  // those whose masks the band leaves in doubt
};

// All lanes call it, each with its own target's test.
template <class Test>
__device__ inline TileHits test_all(const Test& test, const float4* tile, float band) {
    u32 mask = 0;
    float least_margin = infinity<float>();
#pragma unroll
    for (u32 c = 0; c < WARP_SIZE; c++) {
        float margin, t = test.difference(tile[c], band, margin);
        mask = __funnelshift_l(__float_as_uint(t), mask, 1);
        least_margin = fminf(least_margin, margin);
    }
    return {mask, warp_ballot(!test.is_sure(least_margin, band))};
}

// The mask of the candidates that may be within the radius, or exactly at it.
__device__ inline u32 test_leniently(PairTest<false> test, const float4* tile, float band) {
    // The second band covers the rounding of this sum.
    test.target.w -= 2 * band;
    u32 mask = 0;
#pragma unroll
    for (u32 c = 0; c < WARP_SIZE; c++) {
        float margin;
        mask = __funnelshift_l(__float_as_uint(test.difference(tile[c], band, margin)), mask, 1);
    }
    return band < HUGE_SCALED ? mask : FULL_WARP;
}

}  // namespace nearkin
