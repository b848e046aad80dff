// When a source node is far enough from a target to act through a series, and the stack that a warp walks with.
#pragma once
#include "nearkin-nbody/tree/nodes.cuh"

namespace nearkin {

template <Law LAW, class T>
__device__ inline Softenings<T> softenings_of(const NodeArgs<T>& tree, u32 node, T for_all) {
    return LAW == Law::Plummer ? one_softening(for_all) : load_record(tree.softenings + node);
}

// The squared length that a series between them is for: the source's mean, with the middle of the targets' range.
template <Law LAW, class T>
__device__ inline T series_softening2(Softenings<T> targets, Softenings<T> source) {
    if (LAW == Law::Plummer) return targets.least;
    return T(0.5) * (pair2<LAW>(targets.least, source.mean) + pair2<LAW>(targets.largest, source.mean));
}

// Whether the high powers of a series stay in range at this squared distance. See input/units.rs.
__device__ inline bool is_in_range(float r2) { return r2 >= LEAST_DISTANCE2_F32; }
__device__ inline bool is_in_range(double r2) { return r2 >= LEAST_DISTANCE2_F64; }

// What the softening does to the error of a series. Errors are relative to the source's mass times `inverse` squared.
template <class T>
struct SoftenedError {
    T inverse;      // of the softened distance
    T range_error;  // from the ranges of softening
    T core;         // the share of the squared distance that is softening
    T knots;        // within a spline's support, whose potential has a jump in its fifth derivative
    bool fits_range;

    // At the squared distance r2, for offsets of at most `radius` and typically `size`, of which the source's share is
    // `spread`. With AT_EACH, each target has a series for its own softening. Otherwise the targets' range counts
    // `target_weight` times: see solve/classes.rs.
    template <Law LAW, bool AT_EACH>
    __device__ static SoftenedError of(Softenings<T> targets, Softenings<T> source, T r2, T radius, T size, T spread,
                                       T target_weight) {
        T least2 = pair2<LAW>(targets.least, source.least);
        SoftenedError error = {quick_rsqrt(IS_SPLINE<LAW> ? r2 : r2 + least2), 0, 0, 0,
                               is_in_range(IS_SPLINE<LAW> ? r2 : r2 + least2)};
        if (LAW == Law::Plummer) return error;
        T per_length = error.inverse;
        if (IS_SPLINE<LAW>) {
            T clear = radius + sqrt(pair2<LAW>(targets.largest, source.largest));
            if (clear * clear <= r2) return error;
            T softened2 = fmax(r2, float(PLUMMER_PER_SPLINE2) * least2);
            per_length = quick_rsqrt(least2), error.inverse = quick_rsqrt(softened2);
            error.knots = T(KNOT_WEIGHT) * power<4>(size * per_length) * (softened2 * per_length * per_length);
            error.fits_range = is_in_range(fmax(r2, SplineFactors<1, T>::FLAT2 * least2));
        }
        // The change in a force from the middle of a range to either end.
        auto change = [&](T from2, T to2) {
            return from2 < to2 ? T(0.75) * (to2 - from2) * per_length * per_length : 0;
        };
        T own = IS_MEAN<LAW> ? targets.largest : targets.least;
        error.range_error = change(pair2<LAW>(own, source.least), pair2<LAW>(own, source.largest));
        // Where a pair's length is smooth in the source's, the mean leaves only an error of second order.
        if (IS_MEAN<LAW> || targets.largest <= source.least)
            error.range_error *= fmin(2 * (error.range_error + spread * per_length), T(1));
        if (!AT_EACH)
            error.range_error += target_weight * change(pair2<LAW>(targets.least, source.mean),
                                                        pair2<LAW>(targets.largest, source.mean));
        error.core = fmin(least2 * per_length * per_length, T(1));
        return error;
    }
};

// Whether a source is a part of a pile, and holds none of some targets. Then it may act on them at any distance.
template <class T>
__device__ inline bool is_other_part_of_pile(const NodeArgs<T>& sources, u32 source, NodeShape<T> shape,
                                             Softenings<T> of_source, IdRange targets, Softenings<T> of_targets) {
    if (shape.radius > 0) return false;
    IdRange ids = sources.ids[source];
    return targets.largest < ids.least || ids.largest < targets.least || of_targets.largest < of_source.least ||
           of_source.largest < of_targets.least;
}

// A warp's depth-first stack of nodes. It cannot overflow: as it fills, fewer nodes leave it each round, down to one,
// and opening one at a time adds at most 7 for each level.
template <u32 CAPACITY, bool PILES>
struct NodeStack {
    static constexpr u32 RESERVE = 7 * ((PILES ? MAX_DEPTH : OCTREE_DEPTH) + 1);
    u32* entries;
    u32 top;

    // How many nodes may be opened in the next round.
    __device__ u32 may_open() const { return max((i32(CAPACITY - RESERVE) - i32(top)) / 7, 1); }

    // All lanes must call it. `tag` is added to each child.
    template <class T>
    __device__ void push_children(bool opens, const NodeShape<T>& shape, u32 tag = 0) {
        if (!warp_any(opens)) return;
        u32 children = opens ? shape.children : 0, end = warp_inclusive_sum(children);
        u32* to = entries + top + end - children;
        __syncwarp();
#pragma unroll
        for (u32 k = 0; k < 8; k++)
            if (k < children) to[k] = (shape.first_child_or_count | tag) + k;
        top += shuffle(end, WARP_SIZE - 1);
        __syncwarp();
    }
};

}  // namespace nearkin
