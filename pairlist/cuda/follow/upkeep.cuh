// The automatic schedule, on the device. Oracle: `PairList::follow` and src/follow/strain.rs, which explain it.
#pragma once
#include "nearkin-pairlist/follow/gpu.rs"
#include "nearkin-pairlist/follow/images.cuh"

namespace nearkin {

struct Strain {
    Strain_FIELDS;

    __device__ static Strain between(const Lattice& old, const Lattice& now) {
        Strain strain = {};
#pragma unroll
        for (int k = 0; k < 3; k++) {
            Vec3<double> reduced = old.reduced_in_cell[k];
            Vec3<double> change = Lattice::combine(reduced, now.cell) - Lattice::combine(reduced, old.cell);
#pragma unroll
            for (int row = 0; row < 3; row++) strain.rows[row] = strain.rows[row] + change * old.dual[k][row];
        }
        return strain;
    }

    template <class T>
    __device__ Vec3<double> apply(Vec3<T> from) const {
        return convert<double>(from) + (rows[0] * double(from.x) + rows[1] * double(from.y) + rows[2] * double(from.z));
    }

    __device__ double least_stretch() const {
        Vec3<double> a = apply<double>({1, 0, 0}), b = apply<double>({0, 1, 0}), c = apply<double>({0, 0, 1});
        double ab = fabs(dot(a, b)), ac = fabs(dot(a, c)), bc = fabs(dot(b, c));
        return sqrt(fmax(fmin(fmin(dot(a, a) - ab - ac, dot(b, b) - ab - bc), dot(c, c) - ac - bc), 0.0));
    }
};

// Sets the status's `upkeep`, and starts what that is counted from. One thread calls it, once the moves are known.
template <class T>
__device__ inline void decide_upkeep(const PairListArgs<T>& list, const Strain (&strains)[2]) {
    PairListStatus& status = *list.status;
    double rounding = __ldcg(&status.rounding), moved[2] = {__ldcg(status.moved), __ldcg(status.moved + 1)};
    auto holds = [&](int since, double radius) {
        double most = sqrt(moved[since]) * (1 + CELL_MARGIN) + 2 * rounding;
        return radius * strains[since].least_stretch() * (1 - CELL_MARGIN) - 2 * most >= list.cutoff;
    };
    // A list that has overflowed has no prune to count on. After a bad position, none is of use.
    Upkeep upkeep = load_relaxed(&status.position_fault) != NO_FAULT ? Upkeep::None
                    : list.has_overflowed() || !holds(0, list.outer) ? Upkeep::Build
                    : !holds(1, list.inner)                          ? Upkeep::Prune
                                                                     : Upkeep::None;
    status.upkeep = u32(upkeep);
    if (upkeep == Upkeep::Build) begin_build(status), status.builds++;
    if (upkeep == Upkeep::Prune) status.moved[1] = 0, status.prunes++, list.earlier[1] = list.lattice;
}

}  // namespace nearkin
