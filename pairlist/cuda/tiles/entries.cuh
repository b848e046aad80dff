// From the quads near a super-cluster to entries: their tiles by the boxes, and the masks of those in which not every
// pair is live. Rounding is monotonic, so no two atoms come out closer than their boxes.
#pragma once
#include "nearkin-pairlist/state/list.cuh"

namespace nearkin {

template <class T>
struct EntryScratch {
    NodeBox<T> clusters[CLUSTERS];  // shifted
    u32 quads[MAX_ITEMS];
    u8 tiles[MAX_ITEMS];
    alignas(16) PairMask excluded[MAX_ITEMS];
};

template <class T>
__device__ inline Box<T> moved_back(const Box<T>& box, Vec3<T> offset) {
    return {box.lo - offset, box.hi - offset};
}

// `length2(a.gap(b))`. In float32 the bits of a side's two differences give its gap in one instruction.
__device__ inline double gap2(const Box<double>& a, const Box<double>& b) { return length2(a.gap(b)); }
__device__ inline float gap2(const Box<float>& a, const Box<float>& b) {
    Vec3<float> below = a.lo - b.hi, above = b.lo - a.hi;
    auto along = [&](int k) { return __int_as_float(max(max(__float_as_int(below[k]), __float_as_int(above[k])), 0)); };
    return length2(Vec3<float>{along(0), along(1), along(2)});
}

// The first quad that a super-cluster meets in the image with this `number`. Of two opposite images, it meets itself in
// the later.
__device__ inline u32 first_quad_in(const ImageRange& images, u32 number, u32 super_cluster) {
    return (super_cluster + (number < images.count() / 2)) * QUADS;
}

// Gathers the items of one super-cluster under one shift. All lanes make each call together.
template <class T>
class EntryWriter {
  public:
    // The items so far.
    u32 count = 0;

    __device__ EntryWriter(const PairListArgs<T>& list, EntryScratch<T>& scratch, u32 super_cluster, Vec3<i32> shift)
        : list(list), scratch(scratch), super_cluster(super_cluster), shift(shift) {
        __syncwarp();
        if (lane_index() < CLUSTERS) {
            const NodeBox<T>* halves = list.quad_boxes + super_cluster * QUADS + 2 * lane_index();
            Box<T> box =
                moved_back(load_record(halves).box().joined(load_record(halves + 1).box()), list.offset(shift));
            scratch.clusters[lane_index()] = {{box.lo, 0}, {box.hi, 0}};
        }
        __syncwarp();
    }

    // Each lane adds its `quad`, if that is valid and has a tile within the root of `reach2`.
    __device__ void add(Candidate quad, T reach2) {
        Box<T> box = load_record(list.quad_boxes + (quad.valid ? quad.index : 0)).box();
        u32 atoms = min(list.count - super_cluster * SUPER_CLUSTER, SUPER_CLUSTER);
        u32 tiles = 0, clusters = quad.valid ? (atoms + CLUSTER - 1) / CLUSTER : 0;
#pragma unroll
        for (u32 c = 0; c < CLUSTERS; c++) tiles |= u32(gap2(scratch.clusters[c].box(), box) <= reach2) << c;
        if (is_diagonal(quad.index)) clusters = min(clusters, quad.index % QUADS / 2 + 1);
        tiles &= (1u << clusters) - 1;
        u32 adding = warp_ballot(tiles != 0), index = count + __popc(adding & lanes_below());
        if (tiles) scratch.quads[index] = quad.index, scratch.tiles[index] = tiles;
        count += __popc(adding);
    }

    // Makes an entry of the items, of which there is at least one. `place(entry)` gives it its first item and its first
    // mask, and returns whether they have room.
    template <class Place>
    __device__ Entry flush(Place place) {
        __syncwarp();
        u32 quads[ITEMS_PER_LANE], is_masked = 0;  // a bit for each of the lane's items
#pragma unroll
        for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
            bool exists = item_of(r) < count;
            quads[r] = exists ? scratch.quads[item_of(r)] : ~0u;
            is_masked |= u32(exists && has_dead_slots(quads[r])) << r;
        }
        u32 has_exclusions = list.exclusion_rows ? mark_exclusions(quads) : 0;
        is_masked |= has_exclusions;

        Entry entry = {0, 0, super_cluster, shift, u16(count), u16(warp_sum(u32(__popc(is_masked))))};
        if (place(entry)) write_items(entry, quads, is_masked, has_exclusions);
        count = 0;
        __syncwarp();
        return entry;
    }

  private:
    __device__ static u32 item_of(u32 r) { return r * WARP_SIZE + lane_index(); }

    __device__ bool is_diagonal(u32 quad) const { return quad / QUADS == super_cluster && is_zero(shift); }

    // Whether a pair with this quad has padding, or is in the other half of the list.
    __device__ bool has_dead_slots(u32 quad) const {
        return is_diagonal(quad) || max((quad + 1) * QUAD, (super_cluster + 1) * SUPER_CLUSTER) > list.count;
    }

    // Marks the excluded pairs of the items in `scratch.excluded`, and returns which of the lane's items have any.
    __device__ u32 mark_exclusions(const u32 (&quads)[ITEMS_PER_LANE]) {
        u32 marked = 0, lowest = ~0u, highest = 0;
#pragma unroll
        for (u32 quad : quads) lowest = min(lowest, quad), highest = quad == ~0u ? highest : max(highest, quad);
        lowest = warp_min(lowest), highest = warp_max(highest);

        for (u32 first_member = 0; first_member < SUPER_CLUSTER; first_member += WARP_SIZE) {
            u32 slot = super_cluster * SUPER_CLUSTER + first_member + lane_index();
            PartnerRow row = list.partners_of(slot);
            for (u32 k = row.begin; warp_any(k < row.end); k++) {
                Partner partner = k < row.end ? load_record(list.partners + k) : Partner{~0u, shift};
                bool may_be_here = partner.slot / QUAD - lowest <= highest - lowest &&
                                   (list.masks_every_image || are_equal(partner.shift, shift)) &&
                                   (partner.slot > slot || !is_zero(shift));
                for (u32 lanes = warp_ballot(may_be_here); lanes; lanes &= lanes - 1) {
                    u32 lane = __ffs(lanes) - 1;
                    mark(quads, first_member + lane, shuffle(partner.slot, lane), marked);
                }
            }
        }
        __syncwarp();
        return marked;
    }

    // The lane that has the quad of slot `other`, if any does, marks its pair with this member of the super-cluster.
    __device__ void mark(const u32 (&quads)[ITEMS_PER_LANE], u32 member, u32 other, u32& marked) {
        u32 found = ITEMS_PER_LANE;
#pragma unroll
        for (u32 r = 0; r < ITEMS_PER_LANE; r++) found = quads[r] == other / QUAD ? r : found;
        if (found == ITEMS_PER_LANE) return;
        PairMask& mask = scratch.excluded[item_of(found)];
        if (!(marked >> found & 1)) mask = {};
        marked |= 1 << found;
        mask.live_clusters[member % CLUSTER * QUAD + other % QUAD] |= 1 << member / CLUSTER;
    }

    // Masked items come first.
    __device__ void write_items(const Entry& entry, const u32 (&quads)[ITEMS_PER_LANE], u32 is_masked,
                                u32 has_exclusions) {
        u32 masked_so_far = 0;
#pragma unroll
        for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
            u32 masked = warp_ballot(is_masked >> r & 1), excluded = warp_ballot(has_exclusions >> r & 1);
            u32 masked_before = masked_so_far + __popc(masked & lanes_below());
            u32 index = is_masked >> r & 1 ? masked_before : entry.masked_items + item_of(r) - masked_before;
            if (item_of(r) < count) {
                u8 tiles = scratch.tiles[item_of(r)];
                list.items[entry.first_item + index] = {quads[r], tiles, tiles, tiles, 0};
            }
            for (; masked; masked &= masked - 1) {
                u32 lane = __ffs(masked) - 1, item = r * WARP_SIZE + lane;
                u32 dead = excluded >> lane & 1 ? scratch.excluded[item].live_clusters[lane_index()] : 0;
                PairMask& mask = list.masks[u64(entry.first_mask) + masked_so_far++];
                mask.live_clusters[lane_index()] = live_clusters(scratch.quads[item], lane_index()) & ~dead;
            }
        }
    }

    // The clusters in which this pair of a tile with `quad` has no padding and is in the list's half.
    __device__ u32 live_clusters(u32 quad, u32 pair) const {
        u32 j = quad * QUAD + pair % QUAD, first_i = super_cluster * SUPER_CLUSTER + pair / QUAD;
        u32 end_i = j >= list.count ? 0 : is_diagonal(quad) ? j : list.count;
        return end_i > first_i ? (1u << min((end_i - first_i + CLUSTER - 1) / CLUSTER, CLUSTERS)) - 1 : 0;
    }

    const PairListArgs<T>& list;
    EntryScratch<T>& scratch;
    u32 super_cluster;
    Vec3<i32> shift;
};

// The entries of a list that has outgrown its arrays in a build which nobody waited for. A warp makes them one by one,
// each in its own part of those arrays, and uses it before it makes the next. It lives in shared memory.
struct PassingEntries {
    // How far the warp has come. A run is the quads of eight super-clusters, which fit an entry.
    u32 super_cluster, image, run;

    // Whether the arrays have a part for this block.
    template <class T>
    __device__ static bool has_room(const PairListArgs<T>& list) {
        return (blockIdx.x + 1) * u64(MAX_ITEMS) <= min(list.room[1], list.room[2]);
    }

    // All lanes call these two. `claim()` gives the number of another super-cluster.
    __device__ void begin() {
        if (lane_index() == 0) *this = {0, ~0u, 0};
        __syncwarp();
    }

    template <class T, class Claim>
    __device__ bool next(const PairListArgs<T>& list, EntryScratch<T>& scratch, Claim claim, Entry& entry) {
        static_assert(8 * QUADS == MAX_ITEMS, "a run is a node above the leaves");
        PassingEntries at = shuffle(*this, 0);
        ImageRange images = {list.images * -1, list.images};
        u32 quads = (list.count + QUAD - 1) / QUAD, runs = (quads + MAX_ITEMS - 1) / MAX_ITEMS;
        T reach2 = list.bounds(list.outer).maybe;
        // Each round moves on by at least one run.
        for (;;) {
            if (at.run >= runs) at.image++, at.run = 0;
            if (at.image >= images.count()) at = {claim(), 0, 0};
            if (at.super_cluster >= list.super_clusters()) return false;
            Vec3<i32> shift = list.lattice.shift_of(images[at.image]);
            u32 first_quad = first_quad_in(images, at.image, at.super_cluster),
                first = max(at.run, first_quad / MAX_ITEMS);
            Box<T> whole = moved_back(load_record(list.leaf_boxes + at.super_cluster).box(), list.offset(shift));
            Box<T> box = load_record(list.run_boxes + min(first + lane_index(), runs - 1)).box();
            u32 near = warp_ballot(first + lane_index() < runs && length2(whole.gap(box)) <= reach2);
            at.run = first + (near ? __ffs(near) : WARP_SIZE);
            if (!near) continue;

            EntryWriter<T> writer(list, scratch, at.super_cluster, shift);
#pragma unroll 1
            for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
                u32 quad = (at.run - 1) * MAX_ITEMS + r * WARP_SIZE + lane_index();
                writer.add({quad >= first_quad && quad < quads, quad}, reach2);
            }
            if (writer.count == 0) continue;
            if (lane_index() == 0) *this = at;
            entry =
                writer.flush([](Entry& own) { return own.first_item = own.first_mask = blockIdx.x * MAX_ITEMS, true; });
            return true;
        }
    }
};

}  // namespace nearkin
