// The field of one pair under each law of softening. law/mod.rs says how a softening is stored.
#pragma once
#include "nearkin-mesh/split.cuh"
#include "nearkin-nbody/law/mod.rs"

namespace nearkin {

template <class T>
__device__ inline T square(Vec3<T> v, T plus = 0) {
    return fma(v.z, v.z, fma(v.y, v.y, fma(v.x, v.x, plus)));
}

// In float64, because the square of an acceleration can leave the range of float32.
template <class T>
__device__ inline double length(Vec3<T> v) {
    return sqrt(square(convert<double>(v)));
}

template <Law LAW>
constexpr bool IS_SPLINE = LAW == Law::SplineLarger || LAW == Law::SplineMean;
template <Law LAW>
constexpr bool IS_MEAN = LAW == Law::PlummerMean || LAW == Law::SplineMean;

// The squared length of a pair with these stored softenings. Under Law::Plummer only the first is read.
template <Law LAW, class T>
__device__ inline T pair2(T a, T b) {
    return LAW == Law::Plummer ? a : IS_MEAN<LAW> ? (a + b) * (a + b) : fmax(a, b);
}

// The stored form of a length. It is zero rather than short of digits.
template <class T>
__device__ inline T stored_softening(double length, bool takes_means) {
    T stored = T(takes_means ? 0.5 * length : length * length);
    return stored >= (sizeof(T) == 4 ? 0x1p-126 : 0x1p-1022) ? stored : 0;
}

// A unit mass's depth of potential, and its acceleration over the distance: unsoftened, 1 / r and 1 / r^3.
template <class T>
struct UnitField {
    T depth, strength;
};

// Inside the support of the cubic spline (Monaghan and Lattanzio 1985), given Newton's field there. It has no branch.
template <class T>
__device__ inline UnitField<T> inside_spline(UnitField<T> newton, T r2, T support2) {
    // At the center Newton's depth is not finite. Any finite u then does, as it only counts times u2.
    T inverse = quick_rsqrt(support2), u2 = r2 * inverse * inverse, u = fmin(r2 * newton.depth * inverse, T(1));
    T cube = inverse * inverse * inverse;
    UnitField<T> inner = {inverse * (T(2.8) - u2 * (T(16.0 / 3) + u2 * (T(6.4) * u - T(9.6)))),
                          cube * (T(32.0 / 3) + u2 * (32 * u - T(38.4)))};
    T depth = T(3.2) - u2 * (T(32.0 / 3) + u * (u * (T(9.6) - T(32.0 / 15) * u) - 16));
    T strength = T(64.0 / 3) + u * (u * (T(38.4) - T(32.0 / 3) * u) - 48);
    UnitField<T> outer = {depth * inverse - newton.depth * T(1.0 / 15),
                          strength * cube - newton.strength * T(1.0 / 15)};
    return {u2 < T(0.25) ? inner.depth : outer.depth, u2 < T(0.25) ? inner.strength : outer.strength};
}

// It keeps a rare case out of a loop.
template <class T>
__device__ __noinline__ UnitField<T> call_inside_spline(UnitField<T> newton, T r2, T support2) {
    return inside_spline(newton, r2, support2);
}

// The spline's first COUNT derivatives by r^2, from the zeroth on, each over that of Newton's law.
template <int COUNT, class T>
struct SplineFactors {
    T of[COUNT];

    // The spline is flat at its center, so a squared distance of this share of the support's may stand for any less.
    static constexpr T FLAT2 = sizeof(T) == 4 ? 0x1p-24 : 0x1p-53;

    // At `u` of the support, under one. A term in u^k gets the factor k - 2 n from derivative n, and Newton's law is
    // that in u^-1.
    __device__ explicit SplineFactors(T u) {
        constexpr double INNER[6] = {2.8, 0, -16.0 / 3, 0, 9.6, -6.4},
                         OUTER[6] = {3.2, 0, -32.0 / 3, 16, -9.6, 32.0 / 15};
        bool is_inner = u < T(0.5);
#pragma unroll
        for (int n = 0; n < COUNT; n++) of[n] = is_inner ? 0 : T(-1.0 / 15);
        T raised = 1;
#pragma unroll
        for (int k = 0; k < 6; k++) {
            raised *= u;
            T term = raised * (is_inner ? T(INNER[k]) : T(OUTER[k]));
            double weight = k == 1 ? 0 : 1;
#pragma unroll
            for (int n = 0; n < COUNT; n++) {
                if (weight != 0) of[n] += T(weight) * term;
                weight *= (2.0 * n - k) / (2 * n + 1);
            }
        }
    }
};

// The field across `d`, between particles with these stored softenings. Under Law::Plummer only the first is read.
// Where many pairs are inside a spline, it pays to say that this one IS_LIKELY_INSIDE.
template <Law LAW, bool IS_LIKELY_INSIDE = false, class T>
__device__ inline UnitField<T> unit_field(Vec3<T> d, T softening, T other_softening) {
    T softening2 = pair2<LAW>(softening, other_softening);
    T r2 = square(d, IS_SPLINE<LAW> ? 0 : softening2), inverse = quick_rsqrt(r2);
    UnitField<T> newton = {inverse, inverse * inverse * inverse};
    if (!IS_SPLINE<LAW>) return newton;
    if (!IS_LIKELY_INSIDE) return r2 < softening2 ? call_inside_spline(newton, r2, softening2) : newton;
    UnitField<T> inside = inside_spline(newton, r2, softening2);
    return {r2 < softening2 ? inside.depth : newton.depth, r2 < softening2 ? inside.strength : newton.strength};
}

// A unit field less the smooth part of a screen of this degree, at the squared distance r2. A degree of 0 is no screen.
template <int DEGREE, class T>
__device__ inline UnitField<T> screened(UnitField<T> unit, T r2, const Screen<T>& screen) {
    if (DEGREE == 0) return unit;
    T inverse = screen.per_cutoff, depth = fma(-inverse, screen.template derivative<DEGREE>(0, r2), unit.depth);
    T strength = fma(inverse * inverse * inverse, screen.template derivative<DEGREE>(1, r2), unit.strength);
    return {r2 < screen.cutoff2 ? depth : 0, r2 < screen.cutoff2 ? strength : 0};
}

// The same within the screen's core.
template <class T>
__device__ inline UnitField<T> screened_in_core(UnitField<T> unit, T r2, const Screen<T>& screen) {
    T inverse = screen.per_cutoff, t = r2 * (inverse * inverse);
    auto row = [&](int n) { return fma(fma(screen.core[n][2], t, screen.core[n][1]), t, screen.core[n][0]); };
    return {fma(-inverse, row(0), unit.depth), fma(inverse * inverse * inverse, row(1), unit.strength)};
}

}  // namespace nearkin
