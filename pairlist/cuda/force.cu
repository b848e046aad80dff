// The built-in forces. model.rs gives the scaled parameters and their formulas.
//
// Oracle: oracle::forces, to within rounding.
#include "nearkin/sweep.cuh"

using namespace nearkin;

// Blocks add their totals to one of this many copies. Mirrors gpu/sweep.rs.
constexpr u32 TOTAL_COPIES = 32;

constexpr double TWO_OVER_ROOT_PI = 1.1283791670955126;

// These mirror model.rs.
enum class Dispersion { None, Arithmetic, Geometric, Table };
enum class Electrostatics { None, ReactionField, Ewald };
enum Total { LENNARD_JONES, COULOMB, VIRIAL, EXCLUDED = VIRIAL + 6, TOTALS };

template <class T>
struct alignas(16) Parameters {
    T charge, sigma, epsilon;
    u32 type;
};

struct Constants {
    double shift, k, c, beta;
    u32 types, has_excluded_terms;
};

template <class T>
struct alignas(2 * sizeof(T)) TableEntry {
    T sigma2, epsilon;
};

template <class T>
__device__ inline void add_virial(T* virial, Vec3<T> vector, T force_over_r) {
    Vec3<T> force = vector * force_over_r;
    virial[0] += force.x * vector.x, virial[1] += force.y * vector.y, virial[2] += force.z * vector.z;
    virial[3] += force.x * vector.y, virial[4] += force.x * vector.z, virial[5] += force.y * vector.z;
}

// All lanes call it.
__device__ inline void add_totals(const double (&totals)[TOTALS], double* copies) {
#pragma unroll
    for (int k = 0; k < TOTALS; k++) {
        double total = warp_sum(totals[k]);
        if (lane_index() == 0 && total != 0) atomicAdd(copies + blockIdx.x % TOTAL_COPIES * TOTALS + k, total);
    }
}

// erfc(x), and exp(-x^2) beside it. In float32 it is Abramowitz and Stegun's 7.1.26, which errs by under 1.5e-7.
__device__ inline double erfc_and_gaussian(double x, double& gaussian) { return gaussian = exp(-x * x), erfc(x); }
__device__ inline float erfc_and_gaussian(float x, float& gaussian) {
    float root = quick_rsqrt(1 + 0.3275911f * x), t = root * root;
    gaussian = exp2f(x * x * -1.442695041f);
    return gaussian * t *
           (0.254829592f + t * (-0.284496736f + t * (1.421413741f + t * (-1.453152027f + t * 1.061405429f))));
}

template <class T, Dispersion DISPERSION, Electrostatics ELECTROSTATICS, bool WITH_TOTALS>
struct Forces {
    using Real = T;
    using Fields = Parameters<T>;
    static constexpr int OUTPUTS = 3;
    static constexpr bool HAS_FIELDS = true, IS_EXACT = sizeof(T) == 8;

    const TableEntry<T>* table;
    u32 types;
    T shift, minus_two_k, c, beta;
    // The lane's terms with one quad, and with all so far.
    T recent[EXCLUDED];
    double totals[TOTALS];

    // Returns the force times r.
    __device__ T lennard_jones(const Fields& a, const Fields& b, T inverse2, T& energy) const {
        T sigma2 = a.sigma * b.sigma, epsilon = a.epsilon * b.epsilon;
        if (DISPERSION == Dispersion::Arithmetic) sigma2 = (a.sigma + b.sigma) * (a.sigma + b.sigma);
        if (DISPERSION == Dispersion::Table) {
            TableEntry<T> entry = table[a.type * types + b.type];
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

    __device__ void add(bool counts, const Meeting<T, Fields>& pair, T* own, T* other) {
        const Fields a = pair.of_i;
        T inverse = quick_rsqrt(pair.distance2), inverse2 = inverse * inverse, charges = a.charge * pair.of_j.charge;
        T force = 0, energies[2] = {};
        if (ELECTROSTATICS != Electrostatics::None) {
            force = charges * coulomb(pair.distance2, inverse, inverse2, energies[COULOMB]);
            energies[COULOMB] *= charges;
        }
        if (DISPERSION != Dispersion::None) {
            T times_r = lennard_jones(a, pair.of_j, inverse2, energies[LENNARD_JONES]);
            force = ELECTROSTATICS == Electrostatics::None ? times_r * inverse2 : fma(times_r, inverse2, force);
        }
        // This late, the compiler predicates the sums instead of branching.
        if (!counts) return;
#pragma unroll
        for (int k = 0; k < 3; k++) {
            own[k] = fma(-force, pair.vector[k], own[k]);
            other[k] = fma(force, pair.vector[k], other[k]);
        }
        if (!WITH_TOTALS) return;
        recent[LENNARD_JONES] += energies[LENNARD_JONES];
        recent[COULOMB] += energies[COULOMB];
        add_virial(recent + VIRIAL, pair.vector, force);
    }

    __device__ void end_item() {
#pragma unroll
        for (int k = 0; k < EXCLUDED * WITH_TOTALS; k++) totals[k] += recent[k], recent[k] = 0;
    }
};

// Launch:   blocks of one warp, BLOCKS of which fit on a multiprocessor.
// Requires: `begin_forces` has run.
// Writes:   adds the forces of the live pairs to `sums`, and WITH_TOTALS their energies and virial to `totals`.
template <class T, Dispersion DISPERSION, Electrostatics ELECTROSTATICS, bool WITH_TOTALS, u32 BLOCKS>
__global__ void __launch_bounds__(WARP_SIZE, BLOCKS)
    sweep_forces(const __grid_constant__ Scene<T> scene, Constants constants, const Parameters<T>* parameters,
                 double* totals, SumRow<T, 3>* sums, u32* tickets, u32 entries, const TableEntry<T>* table) {
    using Visitor = Forces<T, DISPERSION, ELECTROSTATICS, WITH_TOTALS>;
    Visitor visitor = {
        table, constants.types, T(constants.shift), T(-2 * constants.k), T(constants.c), T(constants.beta), {}, {}};
    Sweep<Visitor>(scene, parameters, sums, visitor).run_all(entries, tickets);
    if (WITH_TOTALS) add_totals(visitor.totals, totals);
}

// The force over r and the energy of an excluded pair of unit charges.
template <Electrostatics ELECTROSTATICS>
__device__ inline double excluded_term(const Constants& constants, double distance2, double& energy) {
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

// What one atom's excluded pairs add to its force and to the totals.
template <class T, Electrostatics ELECTROSTATICS>
struct ExcludedTerms {
    Vec3<T> force;
    double totals[TOTALS];

    __device__ void add(const Constants& constants, double charges, Vec3<T> vector) {
        double energy, force_over_r = charges * excluded_term<ELECTROSTATICS>(constants, length2(vector), energy);
        force = force - vector * T(force_over_r);
        totals[EXCLUDED] += 0.5 * charges * energy;
        add_virial(totals + VIRIAL, convert<double>(vector), 0.5 * force_over_r);
    }
};

// Adds the exclusions of `slot` that are no plain bonds to its row of `sums` and to `totals`, if there are any. It is a
// call of its own, so that the kernel need spare no registers for it.
template <class T, Electrostatics ELECTROSTATICS>
__device__ __noinline__ void add_far_exclusions(const Scene<T>& scene, const Constants& constants, u32 slot,
                                                const Parameters<T>* parameters, double* totals, SumRow<T, 3>* sums,
                                                u64* fault) {
    ExcludedTerms<T, ELECTROSTATICS> terms = {};
    u32 atom = scene.order[slot];
    scene.template for_some_excluded<false>(slot, [&](const Excluded<T>& other) {
        double charges = double(parameters[slot].charge) * parameters[other.slot].charge;
        if (ELECTROSTATICS == Electrostatics::Ewald || other.is_in_range) {
            terms.add(constants, charges, other.vector);
        } else if (charges != 0 && atom < other.atom) {
            u64 both = u64(atom) << GAP_BITS | min(other.atom - atom, (1u << GAP_BITS) - 1);
            record_fault(fault, EXCLUDED_BEYOND_CUTOFF, both);
            record_fault(&scene.status->force_fault, EXCLUDED_BEYOND_CUTOFF, both);
        }
    });
    for (int k = 0; k < 3; k++) sums[slot].of[k] += terms.force[k];
    for (int k = VIRIAL; k < TOTALS && totals; k++)
        atomicAdd(totals + blockIdx.x % TOTAL_COPIES * TOTALS + k, terms.totals[k]);
}

// Launch: a block for each super-cluster, with a thread for each slot.
// Writes: the forces of each slot's excluded pairs in `sums`, and WITH_TOTALS their part of `totals`; zero in
//         `tickets`; in `fault` and the status, two charges that the reaction field has no term for.
template <class T, Electrostatics ELECTROSTATICS, bool WITH_TOTALS>
__global__ void __launch_bounds__(SUPER_CLUSTER, WITH_TOTALS ? 8 : 24)
    begin_forces(const __grid_constant__ Scene<T> scene, const __grid_constant__ Constants constants,
                 const Parameters<T>* parameters, double* totals, SumRow<T, 3>* sums, u32* tickets, u64* fault) {
    u32 slot = thread_in_grid();
    ExcludedTerms<T, ELECTROSTATICS> terms = {};
    auto add_bond = [&](const Excluded<T>& other) {
        terms.add(constants, double(parameters[slot].charge) * parameters[other.slot].charge, other.vector);
    };
    bool has_terms = ELECTROSTATICS != Electrostatics::None && constants.has_excluded_terms;
    bool has_far_ones = has_terms && scene.template for_some_excluded<true>(slot, add_bond);
    sums[slot] = {{terms.force.x, terms.force.y, terms.force.z, 0}};
    if (slot == 0) *tickets = 0;
    if (WITH_TOTALS) add_totals(terms.totals, totals);
    if (has_far_ones)
        add_far_exclusions<T, ELECTROSTATICS>(scene, constants, slot, parameters, WITH_TOTALS ? totals : nullptr, sums,
                                              fault);
}
