// The pull between two particles under each law of softening.
#pragma once
#include "nearkin/scene.cuh"

namespace nearkin {

// Mirrors input.rs.
enum Law { PLUMMER, PLUMMER_EACH, SPLINE };

// What a unit mass does. Unsoftened, these are 1 / r and 1 / r^3.
template <class T>
struct Pull {
    T depth, strength;
};

// Inside the support of the cubic spline (Monaghan and Lattanzio 1985).
template <class T>
__device__ __noinline__ Pull<T> inside_spline(T r2, T support2) {
    T inverse = quick_rsqrt(support2), u = sqrt(r2) * inverse, u2 = u * u, depth, strength;
    if (u < T(0.5)) {
        depth = T(2.8) - u2 * (T(16.0 / 3) + u2 * (T(6.4) * u - T(9.6)));
        strength = T(32.0 / 3) + u2 * (32 * u - T(38.4));
    } else {
        T tail = 1 / (15 * u);
        depth = T(3.2) - tail - u2 * (T(32.0 / 3) + u * (u * (T(9.6) - T(32.0 / 15) * u) - 16));
        strength = T(64.0 / 3) - tail / u2 + u * (u * (T(38.4) - T(32.0 / 3) * u) - 48);
    }
    return {depth * inverse, strength * inverse * inverse * inverse};
}

// The pull across `d`, between particles with these squared softenings. Under PLUMMER only the first is read.
template <Law LAW, class T>
__device__ inline Pull<T> unit_pull(Vec3<T> d, T softening2, T other_softening2) {
    if (LAW != PLUMMER) softening2 = fmax(softening2, other_softening2);
    T r2 = square(d, LAW == SPLINE ? 0 : softening2), inverse = quick_rsqrt(r2);
    if (LAW == SPLINE && r2 < softening2) return inside_spline(r2, softening2);
    return {inverse, inverse * inverse * inverse};
}

template <bool ACCELERATION = true, bool POTENTIAL = true, class T>
__device__ inline void add_pull(Total<T>& total, Pull<T> pull, Vec3<T> d, T mass) {
    T factor = mass * pull.strength;
    Vec3<T>& a = total.acceleration;
    if (ACCELERATION) a = {fma(factor, d.x, a.x), fma(factor, d.y, a.y), fma(factor, d.z, a.z)};
    if (POTENTIAL) total.depth = fma(mass, pull.depth, total.depth);
}

// The squared softening at a place in a cloud.
template <Law LAW, class T>
__device__ inline T softening2_at(const Cloud<T>& cloud, u32 place, T for_all) {
    return LAW == PLUMMER ? for_all : __ldg(cloud.softenings2 + place);
}

}  // namespace nearkin
