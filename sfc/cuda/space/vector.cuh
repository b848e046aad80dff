// Vectors of three coordinates, and the pair formula in open space.
#pragma once
#include "nearkin/prelude.cuh"

namespace nearkin {

template <class T>
struct Vec3 {
    T x, y, z;

    __device__ T& operator[](int axis) { return axis == 0 ? x : axis == 1 ? y : z; }
    __device__ T operator[](int axis) const { return axis == 0 ? x : axis == 1 ? y : z; }
};

template <class T>
__device__ inline Vec3<T> operator+(Vec3<T> a, Vec3<T> b) {
    return {a.x + b.x, a.y + b.y, a.z + b.z};
}
template <class T>
__device__ inline Vec3<T> operator-(Vec3<T> a, Vec3<T> b) {
    return {a.x - b.x, a.y - b.y, a.z - b.z};
}
template <class T>
__device__ inline Vec3<T> operator*(Vec3<T> a, T factor) {
    return {a.x * factor, a.y * factor, a.z * factor};
}
template <class T>
__device__ inline T dot(Vec3<T> a, Vec3<T> b) {
    return a.x * b.x + a.y * b.y + a.z * b.z;
}
template <class T>
__device__ inline Vec3<T> absolute(Vec3<T> a) {
    return {fabs(a.x), fabs(a.y), fabs(a.z)};
}
template <class T>
__device__ inline bool are_equal(Vec3<T> a, Vec3<T> b) {
    return a.x == b.x && a.y == b.y && a.z == b.z;
}
template <class To, class From>
__device__ inline Vec3<To> convert(Vec3<From> a) {
    return {To(a.x), To(a.y), To(a.z)};
}

// The pair formula's length. Nothing may be fused: on a lattice that changes which pairs are in range.
__device__ inline double pair_length(Vec3<double> v) {
    return __dsqrt_rn(__dadd_rn(__dadd_rn(__dmul_rn(v.x, v.x), __dmul_rn(v.y, v.y)), __dmul_rn(v.z, v.z)));
}

// The pair formula's vector in open space.
template <class T>
__device__ inline Vec3<double> pair_vector(Vec3<T> from, Vec3<T> to) {
    return {__dsub_rn(to.x, from.x), __dsub_rn(to.y, from.y), __dsub_rn(to.z, from.z)};
}

}  // namespace nearkin
