// The kernels of each atom's energy and virial: first what it has of its own and from its excluded pairs, then half of
// each live pair.
//
// Oracle: oracle::atom_terms, to within rounding.
#include "nearkin-pairlist/forces/laws.cuh"
#include "nearkin-pairlist/tiles/loop.cuh"

using namespace nearkin;

// Launch:   a block for each super-cluster, with a thread for each slot.
// Requires: `tails` is null, or has two numbers for each atom.
// Writes:   each slot's row of `sums`; zero in `next_entry`.
template <class T, Electrostatics ELECTROSTATICS>
__global__ void begin_atom_terms(const __grid_constant__ PairListArgs<T> list,
                                 const __grid_constant__ ModelArgs<T> model, const AtomParameters<T>* parameters,
                                 SumRow<T, ATOM_TERMS>* sums, u32* next_entry, OwnTerms own, const double* tails) {
    u32 slot = thread_in_grid();
    double charge = parameters[slot].charge, terms[ATOM_TERMS] = {}, background = own.of_charge * charge;
    auto tail = [&](int part) { return tails ? own.of_tail * tails[2 * u64(list.order[slot]) + part] : 0; };
    terms[0] = own.of_square * charge * charge + background + tail(0);
    terms[1] = terms[2] = terms[3] = background + tail(1);
    if (ELECTROSTATICS != Electrostatics::None && model.constants.has_excluded_terms) {
        list.for_each_excluded(slot, [&](const Excluded<T>& other) {
            if (ELECTROSTATICS == Electrostatics::ReactionField && !other.is_in_range) return;
            double energy, force_over_r = excluded_term<ELECTROSTATICS>(model, length2(other.vector), energy);
            double half = 0.5 * charge * parameters[other.slot].charge;
            terms[0] += half * energy;
            add_virial(terms + 1, convert<double>(other.vector), half * force_over_r);
        });
    }
#pragma unroll
    for (u32 k = 0; k < ATOM_TERMS; k++) sums[slot].of[k] = T(terms[k]);
    if (slot == 0) *next_entry = 0;
}

template <class Laws>
struct AtomTermSums {
    using Real = typename Laws::Real;
    using Fields = AtomParameters<Real>;
    static constexpr int OUTPUTS = ATOM_TERMS;
    static constexpr bool HAS_FIELDS = true, IS_EXACT = sizeof(Real) == 8;

    Laws laws;

    __device__ void add(bool counts, const TilePair<Real, Fields>& pair, Real* own, Real* other) {
        Real energies[VIRIAL] = {}, force = laws.between(pair.of_i, pair.of_j, pair.distance2, energies);
        if (!counts) return;
        Real halves[OUTPUTS] = {(energies[LENNARD_JONES] + energies[COULOMB] + energies[TABLE]) / 2};
        add_virial(halves + 1, pair.vector, force / 2);
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) own[k] += halves[k], other[k] += halves[k];
    }

    __device__ void end_chunk() {}
};

// Launch:   blocks of one warp, BLOCKS of which fit on a multiprocessor.
// Requires: `begin_atom_terms` has run.
// Writes:   adds half of each live pair's energy and virial to the rows of both its atoms.
template <class Laws, u32 BLOCKS, class T = typename Laws::Real>
__global__ void __launch_bounds__(WARP_SIZE, BLOCKS)
    add_atom_terms(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ ModelArgs<T> model,
                   const AtomParameters<T>* parameters, SumRow<T, ATOM_TERMS>* sums, u32* next_entry) {
    AtomTermSums<Laws> visitor = {Laws(model)};
    TileLoop<AtomTermSums<Laws>>(list, parameters, sums, visitor).run_all(next_entry);
}
