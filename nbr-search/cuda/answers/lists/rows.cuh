// From tiles of hit masks to rows of the list.
#pragma once
#include "nearkin-nbr-search/answers/lists/gpu/search.rs"
#include "nearkin-nbr-search/candidates/group/hits.cuh"
#include "nearkin-nbr-search/plan/search.cuh"

namespace nearkin {

// A row's room is a multiple of this many entries: one 32-byte sector, which a lane writes whole.
constexpr u32 ROW_STEP = 8;

struct RowsArgs {
    RowsArgs_FIELDS;

    __device__ void store_shift(u64 slot, Vec3<i32> shift) const {
        shifts[slot * dims] = shift.x;
        if (dims > 1) shifts[slot * dims + 1] = shift.y;
        if (dims > 2) shifts[slot * dims + 2] = shift.z;
    }
};

// Gives each active lane's row its count, and adds those to the status. All lanes call it.
template <class T>
__device__ inline void count_rows(const SearchArgs<T>& search, const RowsArgs& rows, bool active, u32 row, u32 count) {
    u32 kept = active ? count : 0, longest = warp_max(kept);
    u64 pairs = u64(warp_sum(kept >> 16)) * 0x10000 + warp_sum(kept & 0xffff);
    if (lane_index() == 0) search.status->pairs.add(pairs), search.status->row.offer(longest);
    if (active) rows.counts[row] = kept;
}

// Gives each active lane's row its count and, in a list, its room. All lanes call it.
// Returns the lane's first slot, and sets `fits` if the list has room for all of the warp's rows.
template <class T>
__device__ inline u64 claim_rows(const SearchArgs<T>& search, const RowsArgs& rows, bool active, u32 row, u64 count,
                                 bool& fits) {
    if (active && count >= search.row_limit) search.record_long_row(row);
    u32 kept = active && count < ~0u ? count : 0;
    count_rows(search, rows, active, row, kept);
    fits = false;
    if (!search.has(LIST)) return 0;

    u64 room = (u64(kept) + ROW_STEP - 1) / ROW_STEP * ROW_STEP, end = warp_inclusive_sum(room);
    u64 first = lane_index() == WARP_SIZE - 1 ? search.status->slots.add(end) : 0;
    fits = shuffle(first + end <= rows.capacity, WARP_SIZE - 1) && warp_all(!active || count < ~0u);
    first = shuffle(first, WARP_SIZE - 1) + end - room;
    if (active) rows.starts[row] = first;
    return first;
}

// Writes each lane's next 32-byte sector, as long as the lane has one. Neighboring lanes share each store, first of
// one's sector and then of the other's, since the cache takes as long for half a sector as for a whole one.
class SectorWriter {
  public:
    // All lanes make each call.
    __device__ SectorWriter(void* own, u32 sectors) {
        u32 even = lane_index() & ~1u;
        for_even = shuffle(static_cast<uint4*>(own), even) + is_odd(),
        for_odd = shuffle(static_cast<uint4*>(own), even + 1) + is_odd();
        even_halves = 2 * shuffle(sectors, even), odd_halves = 2 * shuffle(sectors, even + 1);
    }

    __device__ void write(u32 sector, const u32* words) const {
        uint4 first = {words[0], words[1], words[2], words[3]}, second = {words[4], words[5], words[6], words[7]};
        uint4 received = shuffle_xor(is_odd() ? first : second, 1);
        first = is_odd() ? received : first, second = is_odd() ? second : received;
        if (2 * sector < even_halves) __stcs(for_even + 2 * sector, first);
        if (2 * sector < odd_halves) __stcs(for_odd + 2 * sector, second);
    }

  private:
    __device__ static bool is_odd() { return lane_index() & 1; }

    uint4 *for_even, *for_odd;
    u32 even_halves, odd_halves;
};

// Finds the shift of a pair from that of its image.
template <class T>
struct ShiftFinder {
    const SearchArgs<T>& search;
    bool has_wraps = false;
    Vec3<i32> own_wrap = {0, 0, 0};

    __device__ ShiftFinder(const SearchArgs<T>& search, u32 target_index, bool is_needed) : search(search) {
        if (!is_needed) return;
        has_wraps = search.has_wraps(), own_wrap = search.targets.wraps[target_index];
    }

    __device__ Vec3<i32> operator()(Vec3<i32> of_image, u32 id) const {
        return has_wraps ? of_image + own_wrap - search.sources.wraps[search.particle_of(id)] : of_image;
    }
};

// Writes each lane's `count` hits from its `slot` on. All lanes call it. If the hits end the row, it may fill the rest
// of the row's room too.
template <class T, u32 TILES, bool SHIFTS>
__device__ inline void write_hits(const SearchArgs<T>& search, const RowsArgs& rows,
                                  const HitTiles<TILES, SHIFTS>& tiles, u32 hit_tiles, u32 count, u64 slot,
                                  bool ends_row, u32 target_index) {
    __syncwarp();
    HitReader<TILES, SHIFTS> hits(tiles, hit_tiles);
    ShiftFinder<T> find_shift(search, target_index, SHIFTS);
    auto write_singly = [&](u32 how_many) {
#pragma unroll 1
        for (u32 k = 0; k < how_many; k++, slot++) {
            u32 hit = hits.next(), id = tiles.ids[hit];
            rows.indices[slot] = id;
            if (SHIFTS) rows.store_shift(slot, find_shift(tiles.shifts[hit / WARP_SIZE], id));
        }
    };

    u32 head = min(count, u32(-slot) % ROW_STEP);
    write_singly(head);
    count -= head;
    u32 sectors = (count + (ends_row ? ROW_STEP - 1 : 0)) / ROW_STEP;
    bool has_wide_shifts = SHIFTS && rows.dims == 3;
    SectorWriter id_writer(rows.indices + slot, sectors), shift_writer = id_writer;
    if (has_wide_shifts) shift_writer = SectorWriter(rows.shifts + 3 * slot, 3 * sectors);
    // A lane that runs out of whole sectors before the others reads on, so it keeps its reader for the rest.
    HitReader<TILES, SHIFTS> ahead = hits;
    for (u32 sector = 0, most = warp_max(sectors); sector < most; sector++) {
        bool has = sector < sectors;
        u32 ids[ROW_STEP], shifts[3 * ROW_STEP];
#pragma unroll
        for (u32 k = 0; k < ROW_STEP; k++) {
            u32 hit = ahead.next();
            ids[k] = tiles.ids[hit];
            if (!SHIFTS) continue;
            Vec3<i32> shift = find_shift(tiles.shifts[hit / WARP_SIZE], ids[k]);
            shifts[3 * k] = shift.x, shifts[3 * k + 1] = shift.y, shifts[3 * k + 2] = shift.z;
            if (rows.dims < 3 && has) rows.store_shift(slot + sector * ROW_STEP + k, shift);
        }
        id_writer.write(sector, ids);
        if (has_wide_shifts) {
#pragma unroll
            for (u32 k = 0; k < 3; k++) shift_writer.write(3 * sector + k, shifts + k * ROW_STEP);
        }
        if (!ends_row && has) hits = ahead;
    }
    slot += sectors * ROW_STEP;
    if (!ends_row) write_singly(count % ROW_STEP);
    __syncwarp();
}

}  // namespace nearkin
