// The particles of a call in the frame's units, and the way back to the caller's. Mirrors gpu/scene.rs.
#pragma once
#include "nearkin/octree/layout.cuh"
#include "nearkin/warp.cuh"

namespace nearkin {

// Mirrors fault.rs and scene.rs.
constexpr u8 BAD_MASS = 2, BAD_SOFTENING = 3, NO_SUCH_PARTICLE = 4, TOO_CLOSE = 5, OVERFLOWED = 6;
constexpr u32 NOBODY = ~0u;

// Mirrors frame.rs.
struct Frame {
    Vec3<double> origin;
    double length_scale, mass_scale, softening2, to_acceleration[2], to_potential[2];
};

template <class T>
struct alignas(16) Body {
    Vec3<T> position;
    T mass;

    // Fills a tile without effect: it has no mass, and is outside the frame's span, so that no distance to it is zero.
    __device__ static Body padding() { return {{T(1 << 22), 0, 0}, 0}; }
};

template <class T>
struct Cloud {
    const Body<T>* bodies;
    const T* softenings;  // as law.cuh stores them; null where one length serves all
    const u32* ids;
    u64 count;
};

// The field at one target, in the frame's units.
template <class T>
struct alignas(16) Total {
    Vec3<T> acceleration;
    T depth;  // minus the potential
};

template <class T>
__device__ inline Total<T> operator+(Total<T> a, Total<T> b) {
    return {a.acceleration + b.acceleration, a.depth + b.depth};
}

template <class T>
__device__ inline T square(Vec3<T> v, T plus = 0) {
    return fma(v.z, v.z, fma(v.y, v.y, fma(v.x, v.x, plus)));
}

// In float64, because the square of an acceleration can leave the range of float32.
template <class T>
__device__ inline double length(Vec3<T> v) {
    return sqrt(square(convert<double>(v)));
}

// The caller's result. A value that is not finite is written too, as the leapfrog relies on.
template <class T>
struct Output {
    Vec3<T>* accelerations;  // null if not wanted
    T* potentials;           // null if not wanted
    const u32* rows;         // from a target's place to its row; null if they are the same
    u64* fault;
    Frame frame;

    template <class W>
    __device__ void write(u32 place, Total<W> total) const {
        u32 row = rows ? rows[place] : place;
        // A product with zero is NaN exactly where the value is not finite.
        W before = 0;
        T after = 0;
        if (accelerations) {
            Vec3<T> a =
                convert<T>(convert<double>(total.acceleration) * frame.to_acceleration[0] * frame.to_acceleration[1]);
            before += dot(total.acceleration, Vec3<W>{}), after += dot(a, Vec3<T>{});
            accelerations[row] = a;
        }
        if (potentials) {
            T potential = T(0.0 - total.depth * frame.to_potential[0] * frame.to_potential[1]);
            before += total.depth * 0, after += potential * 0;
            potentials[row] = potential;
        }
        if (after != 0) record_fault(fault, before != 0 ? TOO_CLOSE : OVERFLOWED, row);
    }
};

}  // namespace nearkin
