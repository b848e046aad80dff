// Cartesian Taylor series of the softened kernel 1 / sqrt(r^2 + softening^2). The tensors keep their traces, since
// that kernel is not harmonic. Every loop unrolls, so that a series lives in registers.
//
// With k = (x, y, z), and D[k] the kernel's k-th derivative:
//     moments about c:  M[k] = sum of m (c - position)^k / k!, for orders below P; at the center of mass order 1 is
//     zero local series:     L[n] = sum of M[k] D[n + k], for |n| + |k| <= P at offset v:      the depth is the sum of
//     L[n] v^n / n!, and the acceleration is its gradient
#pragma once
#include "nearkin/scene.cuh"

namespace nearkin {

// Runs what follows for each term (x, y, z) up to an order. A term comes after those below it on any axis.
// clang-format off
#define FOR_EACH_TERM(x, y, z, order)                                \
    _Pragma("unroll") for (int x = 0; x <= (order); x++)             \
    _Pragma("unroll") for (int y = 0; y <= (order) - x; y++)         \
    _Pragma("unroll") for (int z = 0; z <= (order) - x - y; z++)
// clang-format on

// The number of terms up to an order. Mirrors gpu/tuning.rs.
__device__ constexpr int terms(int order) { return (order + 1) * (order + 2) * (order + 3) / 6; }

// Terms are stored by order: 1, then x, y, z, then xx, xy, xz, yy, yz, zz, and so on.
__device__ constexpr int slot(int x, int y, int z) { return terms(x + y + z - 1) + (y + z) * (y + z + 1) / 2 + z; }

template <class T>
struct alignas(16) Quad {
    T values[4];
};

template <class T, int ORDER>
struct Series {
    static constexpr int SIZE = terms(ORDER), QUADS = (SIZE + 3) / 4;
    T c[4 * QUADS];

    __device__ T& operator()(int x, int y, int z) { return c[slot(x, y, z)]; }
    __device__ T operator()(int x, int y, int z) const { return c[slot(x, y, z)]; }

    // In memory, a series is a quad in each of several planes, so that siblings are read together.
    __device__ static Series load(const Quad<T>* from, u32 plane) {
        Series series;
#pragma unroll
        for (int q = 0; q < QUADS; q++) {
            Quad<T> quad = from[u64(q) * plane];
#pragma unroll
            for (int k = 0; k < 4; k++) series.c[4 * q + k] = quad.values[k];
        }
        return series;
    }

    __device__ void store(Quad<T>* to, u32 plane) const {
#pragma unroll
        for (int q = 0; q < QUADS; q++) to[u64(q) * plane] = {{c[4 * q], c[4 * q + 1], c[4 * q + 2], c[4 * q + 3]}};
    }

    __device__ void add(const Series& other) {
#pragma unroll
        for (int k = 0; k < SIZE; k++) c[k] += other.c[k];
    }

    // In stored moments, the slots of order 1 hold what the center of mass lost when it was rounded.
    __device__ Vec3<T> first_order() const { return {c[1], c[2], c[3]}; }
    __device__ void set_first_order(Vec3<T> v) { c[1] = v.x, c[2] = v.y, c[3] = v.z; }
};

// step^k / k!
template <class T, int ORDER>
struct Powers {
    T of[ORDER + 1];

    __device__ explicit Powers(T step) {
        of[0] = 1;
#pragma unroll
        for (int k = 1; k <= ORDER; k++) of[k] = of[k - 1] * (step * T(1.0 / k));
    }
};

// Adds the moments of one particle; `shift` leads from it to the center.
template <class T, int ORDER>
__device__ inline void add_particle(Series<T, ORDER>& moments, T mass, Vec3<T> shift) {
    Powers<T, ORDER> px(shift.x), py(shift.y), pz(shift.z);
    FOR_EACH_TERM(x, y, z, ORDER) moments(x, y, z) += mass * px.of[x] * py.of[y] * pz.of[z];
}

// The term that is `along` on `axis`, and `a` and `b` on the other two.
__device__ constexpr int slot_on(int axis, int along, int a, int b) {
    return axis == 0 ? slot(along, a, b) : axis == 1 ? slot(a, along, b) : slot(a, b, along);
}

// Moves moments by (new center - old center), one axis at a time.
template <class T, int ORDER>
__device__ inline void move_moments(Series<T, ORDER>& moments, Vec3<T> shift) {
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        Powers<T, ORDER> p(shift[axis]);
        FOR_EACH_TERM(a, b, down, ORDER) {
            int along = ORDER - a - b - down;
#pragma unroll
            for (int k = 1; k <= along; k++)
                moments.c[slot_on(axis, along, a, b)] += p.of[k] * moments.c[slot_on(axis, along - k, a, b)];
        }
    }
}

// Moves a local series by (new center - old center), one axis at a time.
template <class T, int ORDER>
__device__ inline void move_local(Series<T, ORDER>& local, Vec3<T> shift) {
#pragma unroll
    for (int axis = 0; axis < 3; axis++) {
        Powers<T, ORDER> p(shift[axis]);
        FOR_EACH_TERM(a, b, along, ORDER) {
#pragma unroll
            for (int k = 1; k <= ORDER - a - b - along; k++)
                local.c[slot_on(axis, along, a, b)] += p.of[k] * local.c[slot_on(axis, along + k, a, b)];
        }
    }
}

// The field of a local series at an offset from its center. The compiler drops the terms that this does not need.
template <class T, int ORDER>
__device__ inline Total<T> evaluate(Series<T, ORDER> local, Vec3<T> offset) {
    move_local(local, offset);
    return {local.first_order(), local.c[0]};
}

// Adds the field of `moments` at `d` from their center of mass, to a local series of order OUT.
//
// The derivatives come from the recurrence of McMurchie and Davidson (1978). It runs on d / distance, so that no power
// beyond distance^-(P + 1) appears.
template <int P, class T, int OUT>
__device__ inline void add_field(Series<T, OUT>& local, const Series<T, P - 1>& moments, Vec3<T> d, T softening2) {
    T inverse = quick_rsqrt(square(d, softening2));
    Vec3<T> unit = d * inverse;
    T table[P + 1][terms(P)];  // row 0 ends up holding D
    table[0][0] = inverse;
#pragma unroll
    for (int n = 0; n < P; n++) table[n + 1][0] = table[n][0] * (-(2 * n + 1) * inverse);

    FOR_EACH_TERM(x, y, z, P) {
        if (x + y + z == 0) continue;
        // Stepping down the axis with the least power that is not zero is cheapest.
        int axis = x && (!y || x <= y) && (!z || x <= z) ? 0 : y && (!z || y <= z) ? 1 : 2;
        int along = axis == 0 ? x : axis == 1 ? y : z, a = axis == 0 ? y : x, b = axis == 2 ? y : z;
#pragma unroll
        for (int n = 0; n <= P - x - y - z; n++) {
            T value = unit[axis] * table[n + 1][slot_on(axis, along - 1, a, b)];
            if (along > 1) value += (along - 1) * inverse * table[n + 1][slot_on(axis, along - 2, a, b)];
            table[n][slot(x, y, z)] = value;
        }
    }

    FOR_EACH_TERM(x, y, z, P - 1) {
        if (x + y + z == 1) continue;
        FOR_EACH_TERM(i, j, k, P - x - y - z < OUT ? P - x - y - z : OUT) {
            local(i, j, k) += moments(x, y, z) * table[0][slot(x + i, y + j, z + k)];
        }
    }
}

}  // namespace nearkin
