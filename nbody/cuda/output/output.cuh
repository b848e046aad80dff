// The field at a target, and its way back to the caller's rows and units.
#pragma once
#include "nearkin-nbody/law/law.cuh"
#include "nearkin-nbody/output/gpu.rs"

namespace nearkin {

// The field at one target, in scaled units.
template <class T>
struct alignas(16) FieldSum {
    Vec3<T> acceleration;
    T depth;  // minus the potential
};

template <class T>
__device__ inline FieldSum<T> operator+(FieldSum<T> a, FieldSum<T> b) {
    return {a.acceleration + b.acceleration, a.depth + b.depth};
}

// Adds the field of a mass at the offset `d`.
template <bool ACCELERATION = true, bool POTENTIAL = true, class T>
__device__ inline void add_mass(FieldSum<T>& total, UnitField<T> unit, Vec3<T> d, T mass) {
    T factor = mass * unit.strength;
    Vec3<T>& a = total.acceleration;
    if (ACCELERATION) a = {fma(factor, d.x, a.x), fma(factor, d.y, a.y), fma(factor, d.z, a.z)};
    if (POTENTIAL) total.depth = fma(mass, unit.depth, total.depth);
}

// The caller's result. A value that is not finite is written too, as the leapfrog relies on.
template <class T>
struct OutputArgs {
    OutputArgs_FIELDS;

    template <class W>
    __device__ void write(u32 index, FieldSum<W> total) const {
        u32 row = rows ? rows[index] : index;
        // A product with zero is NaN exactly where the value is not finite.
        W before = 0;
        T after = 0;
        if (accelerations) {
            Vec3<T> a =
                convert<T>(convert<double>(total.acceleration) * units.to_acceleration[0] * units.to_acceleration[1]);
            before += dot(total.acceleration, Vec3<W>{}), after += dot(a, Vec3<T>{});
            accelerations[row] = a;
        }
        if (potentials) {
            T potential = T(0.0 - total.depth * units.to_potential[0] * units.to_potential[1]);
            before += total.depth * 0, after += potential * 0;
            potentials[row] = potential;
        }
        if (after != 0) record_fault(fault, before != 0 ? TOO_CLOSE : FIELD_OVERFLOW, row);
    }
};

}  // namespace nearkin
