// Oracle: periodic/finish.rs, matched to within rounding.
#include "nearkin-nbody/periodic/finish.rs"
#include "nearkin-nbody/periodic/sets.cuh"

using namespace nearkin;

// Launch: a thread for each row. Reading out of order is much faster than writing so.
// Writes: the row, from its target's sum less the excess.
template <class T, class W>
__global__ void finish(const __grid_constant__ SetArgs<W> sets, const u32* places, const FieldSum<W>* sums,
                       const T* masses, Excess excess, u32 takes_means, OutputArgs<T> out) {
    u64 row = thread_in_grid();
    if (row >= sets.targets.count) return;
    u32 target = places[row];
    FieldSum<W> sum = sums[target];
    if (out.potentials) {
        double own = sets.target_softening(target), length2 = takes_means ? pair2<Law::PlummerMean>(own, own) : own;
        W mass = sets.are_points ? 0 : W(masses[sets.indices ? sets.indices[row] : row] * out.units.mass_scale);
        sum.depth -= W(excess.mean + mass * excess.own + length2 * excess.tail);
    }
    out.write(row, sum);
}
