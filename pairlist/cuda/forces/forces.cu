// The kernels of the built-in forces: first each atom's excluded pairs, then the live pairs.
//
// Oracle: oracle::forces, to within rounding.
#include "nearkin-pairlist/forces/laws.cuh"
#include "nearkin-pairlist/tiles/loop.cuh"

using namespace nearkin;

// Adds the warp's sum of each `total(k)`, from FIRST to END, to the block's copy of the totals. All lanes call it.
template <u32 FIRST, u32 END, class Total>
__device__ inline void add_totals(double* copies, Total total) {
    double own = 0;
#pragma unroll
    for (u32 k = FIRST; k < END; k++) {
        auto sum = warp_sum(total(k));
        own = lane_index() == k ? sum : own;
    }
    if (own != 0) atomicAdd(copies + blockIdx.x % TOTAL_COPIES * TOTALS + lane_index(), own);
}

// The visitor that adds up the live pairs.
template <class Laws, bool WITH_TOTALS, class T = typename Laws::Real>
struct ForceSums {
    using Real = T;
    using Fields = AtomParameters<T>;
    static constexpr int OUTPUTS = 3;
    static constexpr bool HAS_FIELDS = true, IS_EXACT = sizeof(T) == 8;

    Laws laws;
    // The lane's terms in one chunk.
    T recent[EXCLUDED];

    // Its terms in all earlier ones. In registers they would cost a fifth of the warps.
    __device__ static double& total(u32 k) {
        __shared__ double totals[EXCLUDED][WARP_SIZE];
        return totals[k][lane_index()];
    }

    __device__ void add(bool counts, const TilePair<T, Fields>& pair, T* own, T* other) {
        T energies[VIRIAL] = {};
        T force = laws.between(pair.of_i, pair.of_j, pair.distance2, energies);
        // The compiler predicates these, where one `if` around them all would be a branch.
        auto add_product = [&](T& sum, T a, T b) { sum = counts ? fma(a, b, sum) : sum; };
#pragma unroll
        for (int k = 0; k < 3; k++) {
            add_product(own[k], -force, pair.vector[k]);
            add_product(other[k], force, pair.vector[k]);
        }
        if (!WITH_TOTALS) return;
#pragma unroll
        for (u32 k = 0; k < VIRIAL; k++)
            recent[k] = counts && Laws::has_energy(k) ? recent[k] + energies[k] : recent[k];
        add_virial(recent + VIRIAL, pair.vector, force, counts);
    }

    __device__ void end_chunk() {
#pragma unroll
        for (int k = 0; k < int(EXCLUDED) * WITH_TOTALS; k++) {
            if (k >= VIRIAL || Laws::has_energy(k)) total(k) += recent[k], recent[k] = 0;
        }
    }
};

// Launch:   blocks of one warp, BLOCKS of which fit on a multiprocessor.
// Requires: `begin_forces` has run.
// Writes:   adds the forces of the live pairs to `sums`, and WITH_TOTALS their energies and virial to `totals`.
template <class Laws, bool WITH_TOTALS, u32 BLOCKS, class T = typename Laws::Real>
__global__ void __launch_bounds__(WARP_SIZE, BLOCKS)
    add_forces(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ ModelArgs<T> model,
               const AtomParameters<T>* parameters, double* totals, SumRow<T, 3>* sums, u32* next_entry) {
    await_earlier_kernels();
    using Visitor = ForceSums<Laws, WITH_TOTALS>;
    Visitor visitor = {Laws(model), {}};
    for (int k = 0; k < int(EXCLUDED) * WITH_TOTALS; k++) Visitor::total(k) = 0;
    TileLoop<Visitor>(list, parameters, sums, visitor).run_all(next_entry);
    if (WITH_TOTALS) add_totals<0, EXCLUDED>(totals, [](u32 k) { return Visitor::total(k); });
}

// What one atom's excluded pairs add to its force and to the totals.
template <class T, Electrostatics ELECTROSTATICS>
struct ExcludedTerms {
    Vec3<T> force;
    T virial[EXCLUDED - VIRIAL];
    double energy;

    __device__ void add(const ModelArgs<T>& model, double charges, Vec3<T> vector) {
        double of_units;
        T force_over_r = charges * excluded_term<ELECTROSTATICS>(model, length2(vector), of_units);
        force = force - vector * force_over_r;
        energy += 0.5 * charges * of_units;
        add_virial(virial, vector, force_over_r / 2);
    }

    __device__ double total(u32 k) const { return k == EXCLUDED ? energy : virial[k - VIRIAL]; }
};

// Adds the exclusions of `slot` that are no plain bonds to its row of `sums` and to `totals`, if there are any. It is a
// call of its own, so that the kernel's loop over the bonds keeps its registers, and spills none.
template <class T, Electrostatics ELECTROSTATICS>
__device__ __noinline__ void add_far_exclusions(const PairListArgs<T>& list, const ModelArgs<T>& model, u32 slot,
                                                const AtomParameters<T>* parameters, double* totals, SumRow<T, 3>* sums,
                                                FaultSlot* fault) {
    ExcludedTerms<T, ELECTROSTATICS> terms = {};
    u32 atom = list.order[slot];
    list.template for_some_excluded<false>(slot, [&](const Excluded<T>& other) {
        double charges = double(parameters[slot].charge) * parameters[other.slot].charge;
        if (ELECTROSTATICS != Electrostatics::ReactionField || other.is_in_range) {
            terms.add(model, charges, other.vector);
        } else if (charges != 0 && atom < other.atom) {
            u64 both = u64(atom) << GAP_BITS | min(other.atom - atom, (1u << GAP_BITS) - 1);
            record_fault(fault, EXCLUDED_BEYOND_CUTOFF, both);
            record_fault(&list.status->force_fault, EXCLUDED_BEYOND_CUTOFF, both);
        }
    });
    for (int k = 0; k < 3; k++) sums[slot].of[k] += terms.force[k];
    for (u32 k = VIRIAL; k < TOTALS && totals; k++)
        atomicAdd(totals + blockIdx.x % TOTAL_COPIES * TOTALS + k, terms.total(k));
}

// Launch: a block for each super-cluster, with a thread for each slot.
// Writes: the forces of each slot's excluded pairs in `sums`, and WITH_TOTALS their part of `totals`; zero in
//         `next_entry`; in `fault` and the status, two charges that the reaction field has no term for.
template <class T, Electrostatics ELECTROSTATICS, bool WITH_TOTALS>
__global__ void __launch_bounds__(SUPER_CLUSTER, WITH_TOTALS ? 16 : 24)
    begin_forces(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ ModelArgs<T> model,
                 const AtomParameters<T>* parameters, double* totals, SumRow<T, 3>* sums, u32* next_entry,
                 FaultSlot* fault) {
    await_earlier_kernels();
    u32 slot = thread_in_grid();
    ExcludedTerms<T, ELECTROSTATICS> terms = {};
    auto add_bond = [&](const Excluded<T>& other) {
        terms.add(model, double(parameters[slot].charge) * parameters[other.slot].charge, other.vector);
    };
    bool has_terms = ELECTROSTATICS != Electrostatics::None && model.constants.has_excluded_terms;
    bool has_far_ones = has_terms && list.template for_some_excluded<true>(slot, add_bond);
    sums[slot] = {{terms.force.x, terms.force.y, terms.force.z, 0}};
    if (slot == 0) *next_entry = 0;
    if (WITH_TOTALS) add_totals<VIRIAL, TOTALS>(totals, [&](u32 k) { return terms.total(k); });
    if (has_far_ones)
        add_far_exclusions<T, ELECTROSTATICS>(list, model, slot, parameters, WITH_TOTALS ? totals : nullptr, sums,
                                              fault);
}
