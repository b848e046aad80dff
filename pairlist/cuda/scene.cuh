// The records of a list, and what every kernel knows about it. Mirrors layout.rs, which explains slots and tiles.
#pragma once
#include "nearkin/walk.cuh"

namespace nearkin {

constexpr u32 QUAD = 4, CLUSTER = 8, SUPER_CLUSTER = 64;
constexpr u32 CLUSTERS = SUPER_CLUSTER / CLUSTER, QUADS = SUPER_CLUSTER / QUAD;  // in a super-cluster
constexpr u32 MAX_ITEMS = 128;

// Mirrors fault.rs.
constexpr u8 TOO_FAR = 2, FORCE_NOT_FINITE = 3, EXCLUDED_BEYOND_CUTOFF = 4;
constexpr u32 GAP_BITS = 24;

struct alignas(16) Entry {
    u64 first_item;
    u32 first_mask, super_cluster;
    Vec3<i32> shift;
    u16 items, masked_items;
};

struct alignas(8) Item {
    u32 quad;
    u8 built, outer, inner, unused;
};

struct PairMask {
    u8 live_clusters[CLUSTER * QUAD];
};

struct alignas(16) Partner {
    u32 slot;
    Vec3<i32> shift;
};

struct alignas(16) Wrap {
    Vec3<i32> shift;
    i32 unused;
};

struct Status {
    u64 position_fault, force_fault;
    double rounding, spread, moved[2];
    u64 has_stale_mask, entries, items, masks;
};

// Mirrors reach.rs.
template <class T>
struct Reach {
    T sure, maybe;

    __device__ Reach(double radius, double slack) {
        constexpr bool IS_FLOAT = sizeof(T) == 4;
        constexpr double RELATIVE = IS_FLOAT ? 0x1p-20 : 0x1p-46, FLOOR = IS_FLOAT ? 1e-30 : 1e-290;
        constexpr double CEILING = IS_FLOAT ? 0x1p126 : 0x1p1022;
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

__device__ inline bool operator==(Vec3<i32> a, Vec3<i32> b) { return a.x == b.x && a.y == b.y && a.z == b.z; }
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

// Mirrors gpu/scene.rs. state.rs explains the arrays.
template <class T>
struct Scene {
    Lattice lattice;
    double cutoff, inner, outer, shift_rounding, half_spacing;
    Watch watch;
    u32 *order, *slots;
    Point<T>*given, *points, *at_build, *at_prune;
    Wrap* wraps;
    const u32 *exclusion_starts, *excluded_atoms;
    Partner* partners;
    uint2* partner_rows;
    Entry* entries;
    Item* items;
    PairMask* masks;
    Status* status;
    u32 count, exclusion_rows;
    u64 masks_every_image;

    __device__ Reach<T> reach(double radius) const { return {radius, 3 * status->rounding + shift_rounding}; }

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

    // The slot's entries of `partners` are from .x up to .y.
    __device__ uint2 partners_of(u32 slot) const { return exclusion_rows ? partner_rows[slot] : uint2{0, 0}; }

    // Calls `visit(excluded)` with the nearest image of exclusions of the atom in `slot`. If BONDS, with those that are
    // in range and nearest beyond doubt, as nearly all are; otherwise with the others. Returns whether it left any out.
    template <bool BONDS, class Visit>
    __device__ bool for_some_excluded(u32 slot, Visit visit) const {
        uint2 row = partners_of(slot);
        if (row.x == row.y) return false;
        T bond2 = reach(fmin(cutoff, half_spacing)).sure;
        Vec3<T> own = load_record(points + slot).position;
        bool has_left_any = false;
        for (u32 k = row.x; k < row.y; k++) {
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
                                  is_pair(slot, partner.slot, shift), !(shift == partner.shift)});
            }
        }
        return has_left_any;
    }

    template <class Visit>
    __device__ void for_each_excluded(u32 slot, Visit visit) const {
        if (for_some_excluded<true>(slot, visit)) for_some_excluded<false>(slot, visit);
    }
};

static_assert(sizeof(Entry) == 32 && sizeof(Item) == 8 && sizeof(Status) == 80, "layout.rs");

}  // namespace nearkin
