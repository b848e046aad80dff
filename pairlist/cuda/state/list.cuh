// What every kernel knows about a list. src/state/layout.rs explains slots and tiles, and src/state/mod.rs the arrays.
#pragma once
#include "nearkin-pairlist/state/gpu.rs"

namespace nearkin {

constexpr u32 ITEMS_PER_LANE = MAX_ITEMS / WARP_SIZE;

// Bounds on a computed squared distance, between which the pair formula decides. src/state/radii.rs derives them.
template <class T>
struct RadiusBounds {
    T sure, maybe;

    __device__ RadiusBounds(double radius, double slack) {
        constexpr double RELATIVE = RADIUS_MARGINS[sizeof(T) / 8], FLOOR = LEAST_SQUARES[sizeof(T) / 8];
        constexpr double CEILING = sizeof(T) == 4 ? 0x1p126 : 0x1p1022;
        double near = fmax(radius * (1 - RELATIVE) - slack, 0.0), far = radius * (1 + RELATIVE) + slack;
        sure = T(near * near < FLOOR ? 0 : fmin(near * near, CEILING));
        maybe = T(fmax(far * far, FLOOR));
    }
};

// The fusing is spelled out, so that two computations of one pair agree.
template <class T>
__device__ inline T length2(Vec3<T> v) {
    return fma(v.z, v.z, fma(v.y, v.y, v.x * v.x));
}

// Of numbers that are not negative, these have the same order, with NaN last. One instruction finds the least of three.
__device__ inline u32 bits_of(float x) { return __float_as_uint(x); }
__device__ inline u64 bits_of(double x) { return __double_as_longlong(x); }

__device__ inline bool comes_before(Vec3<i32> a, Vec3<i32> b) {
    return a.x != b.x ? a.x < b.x : a.y != b.y ? a.y < b.y : a.z < b.z;
}
__device__ inline bool is_zero(Vec3<i32> shift) { return (shift.x | shift.y | shift.z) == 0; }

// The nearest image of the other atom of an exclusion.
template <class T>
struct Excluded {
    u32 slot, atom;
    Vec3<i32> shift;
    Vec3<T> vector;
    bool is_in_range;  // within the cutoff
    bool has_changed;  // since the build
};

template <class T>
struct PairListArgs {
    PairListArgs_FIELDS;

    __device__ u32 super_clusters() const { return (count + SUPER_CLUSTER - 1) / SUPER_CLUSTER; }

    // Whether a kernel of a build was launched only in case the device decides on one, and it has not.
    __device__ bool skips_build() const { return is_conditional && status->upkeep != u32(Upkeep::Build); }

    // Whether the last build found more than its arrays hold.
    __device__ bool has_overflowed() const {
        return (status->entries > room[0]) | (status->items > room[1]) | (status->masks > room[2]);
    }

    // What the warps of a tile loop claim: the entries or, after an overflow, the super-clusters.
    __device__ u32 claims() const { return has_overflowed() ? super_clusters() : u32(status->entries); }

    __device__ RadiusBounds<T> bounds(double radius) const { return {radius, 3 * status->rounding + shift_rounding}; }

    // What is taken off atom i of a pair with this shift.
    __device__ Vec3<T> offset(Vec3<i32> shift) const {
        return is_zero(shift) ? Vec3<T>{0, 0, 0} : convert<T>(lattice.offset(shift));
    }

    // The shift of a pair of slots, as the given positions need it.
    __device__ Vec3<i32> given_shift(u32 i, u32 j, Vec3<i32> shift) const {
        return shift - load_record(wraps + j).shift + load_record(wraps + i).shift;
    }

    // The distance of a pair of slots, by the pair formula.
    __device__ double distance(u32 i, u32 j, Vec3<i32> shift) const {
        Vec3<T> from = load_record(given + i).position, to = load_record(given + j).position;
        return pair_length(lattice.vector(from, to, given_shift(i, j, shift)));
    }

    __device__ bool is_pair(u32 i, u32 j, Vec3<i32> shift) const { return distance(i, j, shift) < cutoff; }

    // The shift to the nearest image of slot j from slot i. Among equals it is the least from the lower atom.
    __device__ __noinline__ Vec3<i32> nearest_shift(u32 i, u32 j) const {
        bool is_turned = order[i] > order[j];
        u32 from = is_turned ? j : i, to = is_turned ? i : j;
        auto fractions = [&](u32 slot) {
            return lattice.fractions(convert<double>(load_record(points + slot).position));
        };
        Vec3<double> back = fractions(from) - fractions(to);
        Vec3<i32> rounded = {__double2int_rn(back.x), __double2int_rn(back.y), __double2int_rn(back.z)};
        Vec3<i32> best = lattice.shift_of(rounded);
        double least = distance(from, to, best);
        ImageRange around = {rounded - Vec3<i32>{1, 1, 1}, rounded + Vec3<i32>{1, 1, 1}};
#pragma unroll 1
        for (u32 number = 0; number < 27 && !(least < half_spacing); number++) {
            Vec3<i32> shift = lattice.shift_of(around[number]);
            double tried = distance(from, to, shift);
            if (tried < least || (tried == least && comes_before(shift, best))) least = tried, best = shift;
        }
        return best * (is_turned ? -1 : 1);
    }

    __device__ PartnerRow partners_of(u32 slot) const { return exclusion_rows ? partner_rows[slot] : PartnerRow{0, 0}; }

    // Calls `visit(excluded)` with the nearest image of exclusions of the atom in `slot`. If BONDS, with those that are
    // in range and nearest beyond doubt, as nearly all are; otherwise with the others. Returns whether it left any out.
    template <bool BONDS, class Visit>
    __device__ bool for_some_excluded(u32 slot, Visit visit) const {
        PartnerRow row = partners_of(slot);
        if (row.begin == row.end) return false;
        T bond2 = bounds(fmin(cutoff, half_spacing)).sure;
        Vec3<T> own = load_record(points + slot).position;
        bool has_left_any = false;
        for (u32 k = row.begin; k < row.end; k++) {
            Partner partner = load_record(partners + k);
            Point<T> other = load_record(points + partner.slot);
            Vec3<T> vector = other.position - (own - offset(partner.shift));
            if ((length2(vector) < bond2) != BONDS) {
                has_left_any = true;
            } else if (BONDS) {
                visit(Excluded<T>{partner.slot, other.tag, partner.shift, vector, true, false});
            } else {
                Vec3<i32> shift = nearest_shift(slot, partner.slot);
                visit(Excluded<T>{partner.slot, other.tag, shift, other.position - (own - offset(shift)),
                                  is_pair(slot, partner.slot, shift), !are_equal(shift, partner.shift)});
            }
        }
        return has_left_any;
    }

    template <class Visit>
    __device__ void for_each_excluded(u32 slot, Visit visit) const {
        if (for_some_excluded<true>(slot, visit)) for_some_excluded<false>(slot, visit);
    }
};

}  // namespace nearkin
