// Finds the tiles whose boxes are within the outer radius, and the masks of those in which not every pair is live.
#include "nearkin-pairlist/build/gpu.rs"
#include "nearkin-pairlist/state/list.cuh"

using namespace nearkin;

template <class T>
struct TileSearchScratch {
    WalkStack<32> stack;
    NodeBox<T> clusters[CLUSTERS];  // shifted
    u32 quads[MAX_ITEMS];
    u8 tiles[MAX_ITEMS];
    alignas(16) PairMask excluded[MAX_ITEMS];
};

// Gathers the items of one super-cluster under one shift into entries. All lanes make each call together.
template <class T>
class EntryWriter {
  public:
    __device__ EntryWriter(const PairListArgs<T>& list, const TileSearchArgs& args, TileSearchScratch<T>& scratch,
                           u32 super_cluster, Vec3<i32> shift)
        : list(list), args(args), scratch(scratch), super_cluster(super_cluster), shift(shift) {}

    // Each lane adds its quad unless it has no tiles. Returns false if the list is too long to go on.
    __device__ bool add(u32 quad, u32 tiles) {
        u32 adding = warp_ballot(tiles != 0), index = count + __popc(adding & lanes_below());
        if (tiles) scratch.quads[index] = quad, scratch.tiles[index] = tiles;
        count += __popc(adding);
        return count < args.entry_items || flush();
    }

    __device__ bool flush() {
        if (count == 0) return true;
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
        // Lanes 0 to 2 claim the entry, its items and its masks.
        u64 wanted = lane_index() == 0 ? 1 : lane_index() == 1 ? entry.items : entry.masked_items, claimed = 0;
        if (lane_index() < 3 && wanted) claimed = atomicAdd(&list.status->entries + lane_index(), wanted);
        u64 room = lane_index() == 0 ? args.room[0] : lane_index() == 1 ? args.room[1] : args.room[2];
        entry.first_item = shuffle(claimed, 1), entry.first_mask = shuffle(u32(claimed), 2);
        if (warp_all(lane_index() >= 3 || claimed + wanted <= room)) {
            if (lane_index() == 0) list.entries[claimed] = entry;
            write_items(entry, quads, is_masked, has_exclusions);
        }
        count = 0;
        __syncwarp();
        return entry.first_item <= args.most_items;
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
    const TileSearchArgs& args;
    TileSearchScratch<T>& scratch;
    u32 super_cluster, count = 0;
    Vec3<i32> shift;
};

template <class T>
__device__ inline Box<T> moved_back(const Box<T>& box, Vec3<T> offset) {
    return {box.lo - offset, box.hi - offset};
}

// Writes the entries of one super-cluster, whose box is `whole`, with the quads from `first_quad` on under one shift.
// Rounding is monotonic, so no two atoms come out closer than their boxes.
template <class T>
__device__ inline bool search_image(const PairListArgs<T>& list, const Tree<T>& tree, const NodeBox<T>* quad_boxes,
                                    const TileSearchArgs& args, TileSearchScratch<T>& scratch, u32 super_cluster,
                                    Box<T> whole, Vec3<i32> shift, u32 first_quad, T reach2) {
    Vec3<T> offset = list.offset(shift), sides = whole.hi - whole.lo;
    whole = moved_back(whole, offset);
    u32 first_slot = super_cluster * SUPER_CLUSTER, atoms = min(list.count - first_slot, SUPER_CLUSTER);
    __syncwarp();
    if (lane_index() < CLUSTERS) {
        const NodeBox<T>* halves = quad_boxes + super_cluster * QUADS + 2 * lane_index();
        Box<T> box = moved_back(load_record(halves).box().joined(load_record(halves + 1).box()), offset);
        scratch.clusters[lane_index()] = {{box.lo, 0}, {box.hi, 0}};
    }
    __syncwarp();

    bool is_wide = fmax(fmax(sides.x, sides.y), sides.z) > WIDE_SIDE * list.outer;
    auto open = [&](bool, u32, const Box<T>& box) {
        bool is_near = length2(whole.gap(box)) <= reach2;
        if (!is_wide || !is_near) return is_near;
        is_near = false;
        for (u32 member = 0; member < atoms; member++) {
            Vec3<T> position = load_record(list.points + first_slot + member).position - offset;
            is_near |= length2(box.gap({position, position})) <= reach2;
        }
        return is_near;
    };

    EntryWriter<T> writer(list, args, scratch, super_cluster, shift);
    Walk<T> walk(tree, scratch.stack);
    walk.keep_to(first_quad, tree.particle_count);
    for (Candidate quad; walk.next(open, quad);) {
        Box<T> box = load_record(quad_boxes + (quad.valid ? quad.index : 0)).box();
        u32 tiles = 0, clusters = quad.valid ? (atoms + CLUSTER - 1) / CLUSTER : 0;
#pragma unroll
        for (u32 c = 0; c < CLUSTERS; c++) tiles |= u32(length2(scratch.clusters[c].box().gap(box)) <= reach2) << c;
        if (quad.index / QUADS == super_cluster && is_zero(shift)) clusters = min(clusters, quad.index % QUADS / 2 + 1);
        if (!writer.add(quad.index, tiles & ((1u << clusters) - 1))) return false;
    }
    return writer.flush();
}

// Launch:   a block of one warp for each slice of each super-cluster.
// Requires: the status's counts are zero.
// Writes:   those counts, and the entries, items and masks if all have room.
// Oracle:   every tile with two atoms within the outer radius is found, and none whose boxes are beyond it.
template <class T>
__global__ void __launch_bounds__(WARP_SIZE, 24)
    search(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ Tree<T> tree,
           const NodeBox<T>* quad_boxes, const __grid_constant__ TileSearchArgs args, u32 first_leaf) {
    __shared__ TileSearchScratch<T> scratch;
    u32 super_cluster = blockIdx.x / args.slices, slice = blockIdx.x % args.slices;
    Box<T> whole = load_record(tree.boxes + first_leaf + super_cluster).box(), root = load_record(tree.boxes).box();
    T reach2 = list.bounds(list.outer).maybe;
    ImageRange images = {args.images * -1, args.images};

    for (u32 first = slice; first < images.count(); first += WARP_SIZE * args.slices) {
        u32 number = first + lane_index() * args.slices;
        Vec3<i32> shift = list.lattice.shift_of(images[min(number, images.count() - 1)]);
        bool is_near = number < images.count() && length2(moved_back(whole, list.offset(shift)).gap(root)) <= reach2;
        if (blockIdx.x % 64 == 0 && lane_index() == 0) {
            // Either the blocks are many and short, or all run at once through many images.
            bool are_many = args.slices == 1;
            list.watch.report(are_many ? blockIdx.x : first, are_many ? gridDim.x : images.count());
        }
        if (list.watch.warp_is_stopped()) return;
        for (u32 lanes = warp_ballot(is_near); lanes; lanes &= lanes - 1) {
            u32 lane = __ffs(lanes) - 1;
            // Of two opposite images, the super-cluster meets itself in the later.
            u32 first_quad = (super_cluster + (shuffle(number, lane) < images.count() / 2)) * QUADS;
            if (first_quad < tree.particle_count && !search_image(list, tree, quad_boxes, args, scratch, super_cluster,
                                                                  whole, shuffle(shift, lane), first_quad, reach2))
                return;
        }
    }
}
