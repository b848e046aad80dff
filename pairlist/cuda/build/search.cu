// Finds the tiles whose boxes are within the outer radius.
#include "nearkin-pairlist/build/gpu.rs"
#include "nearkin-pairlist/tiles/entries.cuh"

using namespace nearkin;

// Claims room for an entry, its items and its masks, and stores the entry. Returns whether they have room. All lanes
// call it.
template <class T>
__device__ inline bool claim_room(const PairListArgs<T>& list, Entry& entry) {
    u64 wanted = lane_index() == 0 ? 1 : lane_index() == 1 ? entry.items : entry.masked_items, claimed = 0;
    if (lane_index() < 3 && wanted) claimed = atomicAdd(&list.status->entries + lane_index(), wanted);
    u64 room = lane_index() == 0 ? list.room[0] : lane_index() == 1 ? list.room[1] : list.room[2];
    entry.first_item = shuffle(claimed, 1), entry.first_mask = shuffle(u32(claimed), 2);
    bool fits = warp_all(lane_index() >= 3 || claimed + wanted <= room);
    if (fits && lane_index() == 0) list.entries[claimed] = entry;
    return fits;
}

// Writes the entries of one super-cluster, whose box is `whole`, with one `slice` of the quads from `first_quad` on
// under one shift. Returns false if the list is too long to go on.
template <class T>
__device__ inline bool search_image(const PairListArgs<T>& list, const Tree<T>& tree, const TileSearchArgs& args,
                                    u32 super_cluster, u32 slice, Box<T> whole, Vec3<i32> shift, u32 first_quad,
                                    T reach2) {
    __shared__ WalkStack<32> stack;
    __shared__ EntryScratch<T> scratch;
    Vec3<T> offset = list.offset(shift), sides = whole.hi - whole.lo;
    whole = moved_back(whole, offset);
    u32 first_slot = super_cluster * SUPER_CLUSTER, atoms = min(list.count - first_slot, SUPER_CLUSTER);
    bool is_wide = fmax(fmax(sides.x, sides.y), sides.z) > WIDE_SIDE * list.outer;
    auto open = [&](bool, u32 node, const Box<T>& box) {
        bool is_near = length2(whole.gap(box)) <= reach2;
        is_near &= tree.boxes + node < list.leaf_boxes || (node & (args.leaf_slices - 1)) == slice;
        if (!is_wide || !is_near) return is_near;
        is_near = false;
        for (u32 member = 0; member < atoms; member++) {
            Vec3<T> position = load_record(list.points + first_slot + member).position - offset;
            is_near |= length2(box.gap({position, position})) <= reach2;
        }
        return is_near;
    };

    EntryWriter<T> writer(list, scratch, super_cluster, shift);
    auto flush = [&] {
        return writer.flush([&](Entry& entry) { return claim_room(list, entry); }).first_item <= args.most_items;
    };
    Walk<T> walk(tree, stack);
    walk.keep_to(first_quad, tree.particle_count);
    for (Candidate quad; walk.next(open, quad);) {
        writer.add(quad, reach2);
        if (writer.count >= args.entry_items && !flush()) return false;
    }
    return writer.count == 0 || flush();
}

// A slice is some of the leaves, under some of the images, for one super-cluster. Returns false to give up.
template <class T>
__device__ inline bool search_slice(const PairListArgs<T>& list, const Tree<T>& tree, const TileSearchArgs& args,
                                    u32 slice) {
    u32 leaf_slice = slice % args.leaf_slices, image_slice = slice / args.leaf_slices % args.image_slices;
    u32 super_cluster = slice / args.leaf_slices / args.image_slices;
    Box<T> whole = load_record(list.leaf_boxes + super_cluster).box(), root = load_record(tree.boxes).box();
    T reach2 = list.bounds(list.outer).maybe;
    ImageRange images = {list.images * -1, list.images};

    for (u32 first = image_slice; first < images.count(); first += WARP_SIZE * args.image_slices) {
        u32 number = first + lane_index() * args.image_slices;
        Vec3<i32> shift = list.lattice.shift_of(images[min(number, images.count() - 1)]);
        bool is_near = number < images.count() && length2(moved_back(whole, list.offset(shift)).gap(root)) <= reach2;
        if (slice % 64 == 0 && lane_index() == 0) {
            // Either the slices are many and short, or all run at once through many images.
            bool are_many = args.image_slices == 1;
            list.watch.report(are_many ? slice : first, are_many ? args.slices : images.count());
        }
        if (list.watch.warp_is_stopped()) return false;
        for (u32 lanes = warp_ballot(is_near); lanes; lanes &= lanes - 1) {
            u32 lane = __ffs(lanes) - 1;
            u32 first_quad = first_quad_in(images, shuffle(number, lane), super_cluster);
            if (first_quad < tree.particle_count && !search_image(list, tree, args, super_cluster, leaf_slice, whole,
                                                                  shuffle(shift, lane), first_quad, reach2))
                return false;
        }
    }
    return true;
}

// Launch:   any number of blocks of one warp, which claim the slices.
// Requires: the status's counts are zero.
// Writes:   those counts, and the entries, items and masks if all have room. After a bad position it finds none.
// Oracle:   every tile with two atoms within the outer radius is found, and none whose boxes are beyond it.
template <class T>
__global__ void __launch_bounds__(WARP_SIZE, SEARCH_BLOCKS)
    search(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ Tree<T> tree,
           const __grid_constant__ TileSearchArgs args) {
    await_earlier_kernels();
    if (list.skips_build() || list.status->position_fault != NO_FAULT) return;
    auto claim = [&] { return gridDim.x + warp_or(lane_index() == 0 ? atomicAdd(&list.status->searched, 1ull) : 0); };
    for (u32 slice = blockIdx.x; slice < args.slices && search_slice(list, tree, args, slice);) slice = claim();
}
