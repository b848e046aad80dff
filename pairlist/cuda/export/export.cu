// Counts and writes the exact atom pairs. Each entry has a row of them, and then each atom has one of its exclusions.
//
// Oracle: oracle::pairs, matched exactly.
#include "nearkin-pairlist/export/gpu.rs"
#include "nearkin-pairlist/tiles/loop.cuh"

using namespace nearkin;

struct ExportArgs {
    ExportArgs_FIELDS;

    // Turns the pair so that i < j, or for one atom so that the shift's first nonzero component is positive.
    __device__ void write(u64 index, u32 i, u32 j, Vec3<i32> shift) const {
        bool is_turned = i != j ? i > j : (shift.x ? shift.x : shift.y ? shift.y : shift.z) < 0;
        reinterpret_cast<uint2*>(atoms)[index] = {min(i, j), max(i, j)};
        shifts[index] = shift * (is_turned ? -1 : 1);
    }
};

// The visitor that counts or writes one entry's row.
template <class T>
struct PairWriter {
    using Real = T;
    struct Fields {};
    static constexpr int OUTPUTS = 0;
    static constexpr bool HAS_FIELDS = false, IS_EXACT = true;

    const PairListArgs<T>& list;
    const ExportArgs& rows;
    Vec3<i32> shift;
    u64 next;

    __device__ void add(bool counts, const TilePair<T, Fields>& pair, T*, T*) {
        u32 found = warp_ballot(counts);
        if (rows.starts && counts) {
            rows.write(next + __popc(found & lanes_below()), pair.atom_i, pair.atom_j,
                       list.given_shift(pair.slot_i, pair.slot_j, shift));
        }
        next += __popc(found);
    }

    __device__ void end_chunk() const {}
};

// Launch: a block of one warp for each entry.
// Writes: the count of its live pairs within the cutoff or, given `starts`, those pairs.
template <class T>
__global__ void __launch_bounds__(WARP_SIZE)
    list_live(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ ExportArgs rows) {
    PairWriter<T> writer = {list, rows, list.entries[blockIdx.x].shift, rows.starts ? rows.starts[blockIdx.x] : 0};
    if (blockIdx.x % 1024 == 0 && lane_index() == 0) list.watch.report(blockIdx.x, gridDim.x);
    if (!list.watch.warp_is_stopped())
        TileLoop<PairWriter<T>>(list, nullptr, nullptr, writer).run(load_record(list.entries + blockIdx.x));
    if (!rows.starts && lane_index() == 0) rows.counts[blockIdx.x] = writer.next;
}

// Launch: a thread for each row of exclusions, which follow the `entries` rows.
// Writes: likewise for the excluded pairs within the cutoff, each in the row of its lower atom.
template <class T>
__global__ void list_excluded(const __grid_constant__ PairListArgs<T> list, const __grid_constant__ ExportArgs rows,
                              u64 entries) {
    if (thread_in_grid() >= list.exclusion_rows) return;
    u32 atom = thread_in_grid(), slot = list.slots[atom], count = 0;
    list.for_each_excluded(slot, [&](const Excluded<T>& other) {
        if (other.atom < atom || !other.is_in_range) return;
        if (rows.starts)
            rows.write(rows.starts[entries + atom] + count, atom, other.atom,
                       list.given_shift(slot, other.slot, other.shift));
        count++;
    });
    if (!rows.starts) rows.counts[entries + atom] = count;
}

// Launch: any grid of whole warps.
// Writes: adds the tiles of the three masks to `totals`.
__global__ void count_tiles(const Item* items, u64 count, u64* totals) {
    Vec3<u64> tiles = {0, 0, 0};
    for (u64 k = thread_in_grid(); k < count; k += threads_in_grid()) {
        Item item = items[k];
        tiles = tiles + convert<u64>(Vec3<i32>{__popc(item.built), __popc(item.outer), __popc(item.inner)});
    }
    tiles = warp_sum(tiles);
    if (lane_index() < 3) atomicAdd(totals + lane_index(), tiles[lane_index()]);
}
