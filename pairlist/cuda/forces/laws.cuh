// The force laws. src/forces/model/layout.rs gives the scaled parameters and their formulas.
#pragma once
#include "nearkin-pairlist/forces/gpu.rs"
#include "nearkin-pairlist/state/list.cuh"

namespace nearkin {

constexpr double TWO_OVER_ROOT_PI = 1.1283791670955126;

__device__ inline u32 types_of(float bits) { return __float_as_uint(bits); }
__device__ inline u32 types_of(double bits) { return u32(__double_as_longlong(bits)); }

template <class T>
__device__ inline void add_virial(T* virial, Vec3<T> vector, T force_over_r, bool counts = true) {
    Vec3<T> force = vector * force_over_r;
    auto add = [&](int k, T a, T b) { virial[k] = counts ? fma(a, b, virial[k]) : virial[k]; };
    add(0, force.x, vector.x), add(1, force.y, vector.y), add(2, force.z, vector.z);
    add(3, force.x, vector.y), add(4, force.x, vector.z), add(5, force.y, vector.z);
}

// One of the polynomials of a `Smooth`. A DEGREE of zero leaves it to run time.
template <int DEGREE, class T, class U>
__device__ inline U polynomial(const T (&terms)[SCREEN_TERMS], u32 degree, U t) {
    U sum = terms[DEGREE ? DEGREE : degree];
    if constexpr (DEGREE > 0) {
#pragma unroll
        for (int power = DEGREE - 1; power >= 0; power--) sum = fma(sum, t, U(terms[power]));
    } else {
#pragma unroll 2
        while (degree-- > 0) sum = fma(sum, t, U(terms[degree]));
    }
    return sum;
}

// erfc(x), and exp(-x^2) beside it. In float32 it is Abramowitz and Stegun's 7.1.26, which errs by under 1.5e-7.
__device__ inline double erfc_and_gaussian(double x, double& gaussian) { return gaussian = exp(-x * x), erfc(x); }
__device__ inline float erfc_and_gaussian(float x, float& gaussian) {
    float root = quick_rsqrt(1 + 0.3275911f * x), t = root * root;
    gaussian = exp2f(x * x * -1.442695041f);
    return gaussian * t *
           (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
}

// The terms of a pair that is not excluded. Any distance stays within the tables, even NaN. MAY_SHIFT is false
// only if the Lennard-Jones energy is not shifted, or not read.
template <class T, Dispersion DISPERSION, Ending ENDING, bool MAY_SHIFT, Electrostatics ELECTROSTATICS, int DEGREE,
          Steps STEPS>
struct ForceLaws {
    using Real = T;

    const ModelArgs<T>& model;
    T shift, minus_two_k, c, beta, stretch;

    __device__ explicit ForceLaws(const ModelArgs<T>& model)
        : model(model),
          shift(model.constants.shift),
          minus_two_k(-2 * model.constants.k),
          c(model.constants.c),
          beta(model.constants.beta),
          stretch(model.smooth.stretch) {}

    __device__ static constexpr bool has_energy(u32 term) {
        return term == LENNARD_JONES ? DISPERSION != Dispersion::None
               : term == COULOMB     ? ELECTROSTATICS != Electrostatics::None
                                     : STEPS != Steps::None;
    }

    // Returns the force over r, and writes the energy of each term that there is.
    __device__ T between(const AtomParameters<T> a, const AtomParameters<T>& b, T distance2,
                         T (&energies)[VIRIAL]) const {
        T inverse = quick_rsqrt(distance2), inverse2 = inverse * inverse, charges = a.charge * b.charge;
        T force = 0;
        if (ELECTROSTATICS != Electrostatics::None) {
            force = charges * coulomb(distance2, inverse, inverse2, energies[COULOMB]);
            energies[COULOMB] *= charges;
        }
        if (DISPERSION != Dispersion::None) {
            T times_r = lennard_jones(a, b, distance2, inverse, energies[LENNARD_JONES]);
            force = ELECTROSTATICS == Electrostatics::None ? times_r * inverse2 : fma(times_r, inverse2, force);
        }
        if (STEPS != Steps::None) force -= slope_in_table(a, b, distance2, inverse, energies[TABLE]) * inverse;
        return force;
    }

  private:
    __device__ static u32 dispersion_type(const AtomParameters<T>& atom) {
        return STEPS == Steps::None ? types_of(atom.type_bits) : types_of(atom.type_bits) % (1u << TYPE_BITS);
    }

    // Returns the force times r.
    __device__ T lennard_jones(const AtomParameters<T>& a, const AtomParameters<T>& b, T distance2, T inverse,
                               T& energy) const {
        T sigma2 = a.sigma * b.sigma, epsilon = a.epsilon * b.epsilon;
        u32 index = 0;
        if (DISPERSION == Dispersion::Arithmetic) sigma2 = (a.sigma + b.sigma) * (a.sigma + b.sigma);
        if (DISPERSION == Dispersion::ByType) {
            index = dispersion_type(a) * model.constants.types + dispersion_type(b);
            TypeEntry<T> entry = model.by_type[index];
            sigma2 = entry.sigma2, epsilon = entry.epsilon;
        }
        T s2 = sigma2 * (inverse * inverse), s = s2 * s2 * s2, scaled = epsilon * s, force = fma(scaled, s, -scaled);
        if (ENDING == Ending::WithList) {
            if (!MAY_SHIFT) return energy = scaled * fma(s, T(1.0 / 12), T(-1.0 / 6)), force;
            // It is s (s - 2) less the same at the end, in the fewest steps.
            T end2 = sigma2 * shift, end4 = end2 * end2;
            energy = epsilon * fma(-end4, end2, s) * fma(fma(end4, end2, s), T(1.0 / 12), T(-1.0 / 6));
            return force;
        }
        EndEntry<T> ends = load_record(model.ends + index);
        energy = scaled * (s - 2) * T(1.0 / 12);
        end_early(ends, sigma2, epsilon, distance2 * inverse * ends.per_cutoff, energy, force);
        bool is_beyond = distance2 >= ends.cutoff2;
        energy = is_beyond ? 0 : energy;
        return is_beyond ? 0 : force;
    }

    // Shifts or switches the energy and the force times r. `z` is r over the cutoff.
    __device__ void end_early(const EndEntry<T>& ends, T sigma2, T epsilon, T z, T& energy, T& force) const {
        T end2 = sigma2 * ends.per_cutoff * ends.per_cutoff, end = end2 * end2 * end2, scaled = epsilon * end;
        T at_end = scaled * (end - 2) * T(1.0 / 12), x = fmax(fma(z - 1, ends.per_width, T(1)), T(0)), x2 = x * x;
        if (ENDING == Ending::OwnCutoff) {
            energy -= shift > 0 ? at_end : 0;
        } else if (ENDING == Ending::PotentialSwitch) {
            T kept = 1 - x2 * x * (10 + x * (6 * x - 15)), fall = 30 * x2 * (1 - x) * (1 - x);
            force = force * kept + energy * fall * z * ends.per_width;
            energy *= kept;
        } else {
            T m = ends.width * scaled * (end - 1), n = ends.width * ends.width * scaled * (13 * end - 7);
            T a = -3 * m - n, b = 2 * m + n;
            force += (a + b * x) * x2 * z * ends.per_width;
            energy += a * (1 - x2 * x) * T(1.0 / 3) + b * (1 - x2 * x2) * T(0.25) - at_end;
        }
    }

    // Returns the force over r, for unit charges.
    __device__ T coulomb(T distance2, T inverse, T inverse2, T& energy) const {
        if (ELECTROSTATICS == Electrostatics::ReactionField) {
            energy = inverse - T(0.5) * minus_two_k * distance2 - c;
            return fma(inverse, inverse2, minus_two_k);
        }
        if (ELECTROSTATICS == Electrostatics::Pme) {
            T t = fma(distance2, stretch, T(-1));
            energy = inverse - polynomial<DEGREE>(model.smooth.values, model.smooth.degree, t);
            return fma(inverse, inverse2, polynomial<DEGREE>(model.smooth.slopes, model.smooth.degree, t));
        }
        T gaussian, whole = erfc_and_gaussian(beta * distance2 * inverse, gaussian) * inverse;
        energy = whole - c;
        return fma(T(TWO_OVER_ROOT_PI) * beta, gaussian, whole) * inverse2;
    }

    // Returns the derivative of the energy by r, which is infinite below the table's start.
    __device__ T slope_in_table(const AtomParameters<T>& a, const AtomParameters<T>& b, T distance2, T inverse,
                                T& energy) const {
        const TableShape<T>& table = model.table;
        T r = distance2 * inverse, per_step = table.per_step, t = (r - table.start) * per_step;
        u32 segment = u32(fmin(fmax(t, T(0)), table.last));
        t -= T(segment);
        if (STEPS == Steps::Uneven) {
            segment =
                partition_point(0, table.segments - 1, [&](u32 k) { return __ldg(model.distances + k + 1) <= r; });
            T from = __ldg(model.distances + segment);
            per_step = 1 / (__ldg(model.distances + segment + 1) - from), t = (r - from) * per_step;
        }
        u32 row = (types_of(a.type_bits) >> TYPE_BITS) * table.types + (types_of(b.type_bits) >> TYPE_BITS);
        Segment<T> own = load_record(model.segments + row * table.segments + segment);
        const T* p = own.powers;
        energy = p[0] + t * (p[1] + t * (p[2] + t * p[3]));
        return distance2 < table.least2 ? infinity<T>() : (p[1] + t * (2 * p[2] + 3 * t * p[3])) * per_step;
    }
};

// The force over r and the energy of an excluded pair of unit charges.
template <Electrostatics ELECTROSTATICS, class T>
__device__ inline double excluded_term(const ModelArgs<T>& model, double distance2, double& energy) {
    const ForceConstants& constants = model.constants;
    if (ELECTROSTATICS == Electrostatics::Pme) {
        double t = distance2 * model.smooth.stretch - 1;
        if (t >= 1) return energy = -1 / sqrt(distance2), energy / distance2;
        energy = -polynomial<0>(model.smooth.values, model.smooth.degree, t);
        return polynomial<0>(model.smooth.slopes, model.smooth.degree, t);
    }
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
