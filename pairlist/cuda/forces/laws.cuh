// The force laws. src/forces/model.rs gives the scaled parameters and their formulas.
#pragma once
#include "nearkin-pairlist/forces/model.rs"

namespace nearkin {

constexpr double TWO_OVER_ROOT_PI = 1.1283791670955126;

// Aligned so that one instruction loads it.
template <class T>
struct alignas(2 * sizeof(T)) TableEntry {
    TableEntry_FIELDS;
};

__device__ inline u32 type_of(float bits) { return __float_as_uint(bits); }
__device__ inline u32 type_of(double bits) { return u32(__double_as_longlong(bits)); }

// erfc(x), and exp(-x^2) beside it. In float32 it is Abramowitz and Stegun's 7.1.26, which errs by under 1.5e-7.
__device__ inline double erfc_and_gaussian(double x, double& gaussian) { return gaussian = exp(-x * x), erfc(x); }
__device__ inline float erfc_and_gaussian(float x, float& gaussian) {
    float root = quick_rsqrt(1 + 0.3275911f * x), t = root * root;
    gaussian = exp2f(x * x * -1.442695041f);
    return gaussian * t *
           (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
}

// The terms of a pair that is not excluded.
template <class T, Dispersion DISPERSION, Electrostatics ELECTROSTATICS>
struct ForceLaws {
    const TableEntry<T>* table;
    u32 types;
    T shift, minus_two_k, c, beta;

    // Returns the force times r.
    __device__ T lennard_jones(const AtomParameters<T>& a, const AtomParameters<T>& b, T inverse2, T& energy) const {
        T sigma2 = a.sigma * b.sigma, epsilon = a.epsilon * b.epsilon;
        if (DISPERSION == Dispersion::Arithmetic) sigma2 = (a.sigma + b.sigma) * (a.sigma + b.sigma);
        if (DISPERSION == Dispersion::Table) {
            TableEntry<T> entry = table[type_of(a.type_bits) * types + type_of(b.type_bits)];
            sigma2 = entry.sigma2, epsilon = entry.epsilon;
        }
        T s2 = sigma2 * inverse2, s = s2 * s2 * s2, scaled = epsilon * s;
        T end2 = sigma2 * shift, end = end2 * end2 * end2;
        energy = (scaled * (s - 2) - epsilon * end * (end - 2)) * T(1.0 / 12);
        return fma(scaled, s, -scaled);
    }

    // Returns the force over r, for unit charges.
    __device__ T coulomb(T distance2, T inverse, T inverse2, T& energy) const {
        if (ELECTROSTATICS == Electrostatics::ReactionField) {
            energy = inverse - T(0.5) * minus_two_k * distance2 - c;
            return fma(inverse, inverse2, minus_two_k);
        }
        T gaussian;
        energy = erfc_and_gaussian(beta * distance2 * inverse, gaussian) * inverse;
        return fma(T(TWO_OVER_ROOT_PI) * beta, gaussian, energy) * inverse2;
    }

    // Returns the force over r, and writes the energy of each term that there is.
    __device__ T between(const AtomParameters<T> a, const AtomParameters<T>& b, T distance2, T (&energies)[2]) const {
        T inverse = quick_rsqrt(distance2), inverse2 = inverse * inverse, charges = a.charge * b.charge;
        T force = 0;
        if (ELECTROSTATICS != Electrostatics::None) {
            force = charges * coulomb(distance2, inverse, inverse2, energies[COULOMB]);
            energies[COULOMB] *= charges;
        }
        if (DISPERSION != Dispersion::None) {
            T times_r = lennard_jones(a, b, inverse2, energies[LENNARD_JONES]);
            force = ELECTROSTATICS == Electrostatics::None ? times_r * inverse2 : fma(times_r, inverse2, force);
        }
        return force;
    }
};

// The force over r and the energy of an excluded pair of unit charges.
template <Electrostatics ELECTROSTATICS>
__device__ inline double excluded_term(const ForceConstants& constants, double distance2, double& energy) {
    if (ELECTROSTATICS != Electrostatics::Ewald)
        return energy = constants.k * distance2 - constants.c, -2 * constants.k;
    double beta = constants.beta, z = beta * beta * distance2;
    if (z >= 0.01) {
        energy = -beta * erf(sqrt(z)) / sqrt(z);
        return (energy + TWO_OVER_ROOT_PI * beta * exp(-z)) / distance2;
    }
    // Near zero those two cancel, so sum their Taylor series.
    double term = -TWO_OVER_ROOT_PI * beta, slope = energy = 0;
#pragma unroll
    for (int n = 0; n < 8; n++) {
        energy += term * (1.0 / (2 * n + 1)), slope += term * (2.0 / (2 * n + 3));
        term *= z * (-1.0 / (n + 1));
    }
    return slope * beta * beta;
}

}  // namespace nearkin
