// From tiles of hit masks to pairs, for those that use each pair at once instead of listing it.
//
// The tiles' candidates are staged in shared memory, and then each lane goes through its own hits. Doing that for many
// tiles at a time evens out the lanes' work.
#pragma once
#include "nearkin-nbr-search/candidates/methods.cuh"

namespace nearkin {

// Tiles are dense if some lane has more hits than this in each.
constexpr u32 DENSE_HITS = 22;

// What a point's wrapped position lost when it was rounded to T.
template <class T>
__device__ inline Vec3<double> lost_by_wrapping(const SearchArgs<T>& search, const PointSetArgs<T>& set, u32 index,
                                                Vec3<T> wrapped) {
    Vec3<double> offset = search.lattices[set.systems ? set.systems[index] : 0].offset(set.wraps[index]);
    return convert<double>(load_record(set.given + index).position) - (convert<double>(wrapped) + offset);
}

// A point whose subtraction from nearby ones is exact, even if it is the sum of two far larger vectors.
struct Origin {
    Vec3<double> rounded, rest;

    // Knuth's two-sum.
    __device__ Origin(Vec3<double> a, Vec3<double> b) : rounded(a + b) {
        Vec3<double> of_b = rounded - a;
        rest = (a - (rounded - of_b)) + (b - of_b);
    }

    template <class T>
    __device__ Vec3<T> to(Vec3<T> wrapped, Vec3<double> lost) const {
        return convert<T>((convert<double>(wrapped) - rounded) + (lost - rest));
    }
};

// The length of a vector from its square, to within the error that a visit gives.
template <class T>
__device__ inline float rough_length(T square) {
    return float(square) * quick_rsqrt(float(square));
}

// In open space, staged positions are those given, so that a difference is rounded once. In a cell they are taken from
// the group's center.
template <class V, class T = typename V::Real>
class Visit {
  public:
    // `lost` has what wrapping lost of each particle, in sorted order. If it is null, that stays lost.
    __device__ Visit(const SearchArgs<T>& search, GroupScratch<V>& scratch, Point<T>* staged, const Point<T>* lost,
                     const Member<T>& member)
        : search(search),
          scratch(scratch),
          staged(staged),
          lost(is_periodic() && scratch.group.has_wraps ? lost : nullptr) {
        from = member.position;
        if (!is_periodic()) return;
        Vec3<double> own =
            this->lost ? lost_by_wrapping(search, search.targets, member.target.index, from) : Vec3<double>{};
        from = origin({0, 0, 0}).to(from, own);
    }

    __device__ bool is_periodic() const { return V::GENERAL && search.lattices; }

    // Calls stage_more(slot, sorted_index) for each candidate in the group's tiles, and then use(slot, id, vector) for
    // each hit of this lane. All lanes call it, after `prepare`. If `use` IS_SHORT, it is worth having twice.
    template <bool IS_SHORT = false, class StageMore, class Use>
    __device__ void empty(const Group<V>& group, StageMore stage_more, Use use) const {
        __syncwarp();
#pragma unroll(V::GENERAL ? 2 : 4)
        for (u32 tile = 0; tile < group.stored; tile++) {
            u32 slot = tile * WARP_SIZE + lane_index(), sorted_index = scratch.tiles.ids[slot];
            Point<T> point = load_record(search.sources.sorted + sorted_index);
            if (is_periodic() && !lost && are_equal(scratch.tiles.shifts[tile], {0, 0, 0})) {
                point.position = point.position - scratch.group.coords.center;
            } else if (is_periodic()) {
                Vec3<double> own = lost ? convert<double>(load_record(lost + sorted_index).position) : Vec3<double>{};
                Vec3<double> offset = search.lattices[scratch.group.system].offset(scratch.tiles.shifts[tile]);
                point.position = origin(offset).to(point.position, own);
            }
            staged[slot] = {point.position, search.has(CURVE_ORDER) ? sorted_index : point.tag};
            stage_more(slot, sorted_index);
        }
        __syncwarp();

        u32 most = warp_max(group.hits.count);
        if (IS_SHORT && most > DENSE_HITS * group.stored) return use_in_step(group, use);
        HitReader hits(scratch.tiles, group.hits);
#pragma unroll 2
        for (u32 done = 0; done < most; done++) {
            u32 slot = hits.next();
            if (done >= group.hits.count) continue;
            Point<T> point = staged[slot];
            use(slot, point.tag, point.position - from);
        }
        __syncwarp();
    }

    // A bound on the error of the length of a pair's vector, or of any part of it, as a float.
    struct LengthError {
        float floor;

        __device__ float at(float length) const { return fmaf(length, 0x1.4p-20f, floor); }
    };

    // A length in T is within 16 roundings of itself and, in a cell, of the group's size; unless wrapping moved it, or
    // its square is zero or leaves the range of float32, which may give NaN.
    __device__ LengthError length_error(const Group<V>& group) const {
        Vec3<double> size = convert<double>(scratch.group.box.hi) - convert<double>(scratch.group.box.lo);
        double of_size = is_periodic() ? (sizeof(T) == 4 ? 0x1p-20 : 0x1p-49) * (size.x + size.y + size.z) : 0;
        return {float((of_size + group.most_slack) * (1 + 0x1p-20) + 0x1p-60)};
    }

    // The shift of the image that a slot is in.
    __device__ Vec3<i32> shift_at(u32 slot) const {
        return V::SHIFTS ? scratch.tiles.shifts[slot / WARP_SIZE] : Vec3<i32>{0, 0, 0};
    }

  private:
    // Where most candidates are hits, all lanes take the same one, which is then read once.
    template <class Use>
    __device__ void use_in_step(const Group<V>& group, Use use) const {
#pragma unroll 1
        for (u32 tile = 0, at = lane_index(); tile < group.stored; tile++) {
            bool has_hits = at < group.hits.end && scratch.tiles.tile_of[at] == tile;
            u32 mask = has_hits ? scratch.tiles.masks[at] : 0;
            at += has_hits ? WARP_SIZE : 0;
#pragma unroll 4
            for (u32 slot = tile * WARP_SIZE; slot < (tile + 1) * WARP_SIZE; slot++, mask >>= 1) {
                Point<T> point = staged[slot];
                if (mask & 1) use(slot, point.tag, point.position - from);
            }
        }
        __syncwarp();
    }

    __device__ Origin origin(Vec3<double> offset) const {
        return {convert<double>(scratch.group.coords.center), offset * -1.0};
    }

    const SearchArgs<T>& search;
    GroupScratch<V>& scratch;
    Point<T>* staged;
    const Point<T>* lost;
    Vec3<T> from;
};

}  // namespace nearkin
