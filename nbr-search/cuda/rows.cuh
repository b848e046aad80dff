// From tiles of hit masks to rows of the list.
#pragma once
#include "nearkin/job.cuh"

namespace nearkin {

// A row's room is a multiple of this many entries: one 32-byte sector, which a lane writes whole. Mirrors list.rs.
constexpr u32 ROW_STEP = 8;

// The hits of a warp's 32 targets among up to TILES tiles of 32 candidates.
template <u32 TILES, bool SHIFTS>
struct HitTiles {
    // For a list these are labels, and otherwise places. A reader that is past its last hit may read the one more.
    u32 labels[TILES * WARP_SIZE + 1];
    u32 masks[TILES * WARP_SIZE];          // bit 31 - c of masks[tile * 32 + lane] is that lane's hit of candidate c
    Vec3<i32> shifts[SHIFTS ? TILES : 1];  // of each tile's image
};

// Gives each active lane's row its count, and adds those to the tally. All lanes call it.
template <class T>
__device__ inline void tally_rows(const Job<T>& job, bool active, u32 row, u32 count) {
    u32 kept = active ? count : 0, longest = warp_max(kept);
    u64 pairs = u64(warp_sum(kept >> 16)) * 0x10000 + warp_sum(kept & 0xffff);
    if (lane_index() == 0) job.tally->pairs.add(pairs), job.tally->row.offer(longest);
    if (active) job.counts[row] = kept;
}

// Gives each active lane's row its count and, in a list, its room. All lanes call it.
// Returns the lane's first slot, and sets `fits` if the list has room for all of the warp's rows.
template <class T>
__device__ inline u64 claim_rows(const Job<T>& job, bool active, u32 row, u64 count, bool& fits) {
    if (active && count >= job.row_limit) job.note_long_row(row);
    u32 kept = active && count < ~0u ? count : 0;
    tally_rows(job, active, row, kept);
    fits = false;
    if (!job.has(LIST)) return 0;

    u64 room = (u64(kept) + ROW_STEP - 1) / ROW_STEP * ROW_STEP, end = warp_inclusive_sum(room);
    u64 first = lane_index() == WARP_SIZE - 1 ? job.tally->slots.add(end) : 0;
    fits = shuffle(first + end <= job.capacity, WARP_SIZE - 1) && warp_all(!active || count < ~0u);
    first = shuffle(first, WARP_SIZE - 1) + end - room;
    if (active) job.starts[row] = first;
    return first;
}

// Reads one lane's hits in turn, last tile first, with no inner loop for the lanes to diverge in.
template <u32 TILES, bool SHIFTS>
class HitReader {
  public:
    // Bit t of `hit_tiles` is set if the lane has a hit in tile t. Tile 0 stays set, so the reader never runs dry.
    __device__ HitReader(const HitTiles<TILES, SHIFTS>& tiles, u32 hit_tiles) : tiles(&tiles), left(hit_tiles | 1) {}

    // The place in `labels` of the next hit. Past the last hit it is some place, and with SHIFTS one in tile 0.
    __device__ u32 next() {
        tile = mask ? tile : 31 - __clz(left);
        left = (left & ~(1u << tile)) | 1;
        u32 fresh = tiles->masks[tile * WARP_SIZE + lane_index()];
        mask = mask ? mask : fresh;
        u32 zeros = __clz(mask);
        mask ^= bit_or_zero(31 - zeros);
        return tile * WARP_SIZE + (SHIFTS ? zeros % WARP_SIZE : zeros);
    }

  private:
    const HitTiles<TILES, SHIFTS>* tiles;
    u32 left, mask = 0, tile = 0;
};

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
    const Job<T>& job;
    bool has_wraps = false;
    Vec3<i32> own_wrap = {0, 0, 0};

    __device__ ShiftFinder(const Job<T>& job, u32 target_index, bool is_needed) : job(job) {
        if (!is_needed) return;
        has_wraps = job.has_wraps(), own_wrap = job.targets.wraps[target_index];
    }

    __device__ Vec3<i32> operator()(Vec3<i32> of_image, u32 label) const {
        return has_wraps ? of_image + own_wrap - job.sources.wraps[job.particle_of(label)] : of_image;
    }
};

// Writes each lane's `count` hits from its `slot` on. All lanes call it. If the hits end the row, it may fill the rest
// of the row's room too.
template <class T, u32 TILES, bool SHIFTS>
__device__ inline void write_hits(const Job<T>& job, const HitTiles<TILES, SHIFTS>& tiles, u32 hit_tiles, u32 count,
                                  u64 slot, bool ends_row, u32 target_index) {
    __syncwarp();
    HitReader<TILES, SHIFTS> hits(tiles, hit_tiles);
    ShiftFinder<T> find_shift(job, target_index, SHIFTS);
    auto write_singly = [&](u32 how_many) {
#pragma unroll 1
        for (u32 k = 0; k < how_many; k++, slot++) {
            u32 place = hits.next(), label = tiles.labels[place];
            job.indices[slot] = label;
            if (SHIFTS) job.store_shift(slot, find_shift(tiles.shifts[place / WARP_SIZE], label));
        }
    };

    u32 head = min(count, u32(-slot) % ROW_STEP);
    write_singly(head);
    count -= head;
    u32 sectors = (count + (ends_row ? ROW_STEP - 1 : 0)) / ROW_STEP;
    bool has_wide_shifts = SHIFTS && job.dims == 3;
    SectorWriter label_writer(job.indices + slot, sectors), shift_writer = label_writer;
    if (has_wide_shifts) shift_writer = SectorWriter(job.shifts + 3 * slot, 3 * sectors);
    // A lane that runs out of whole sectors before the others reads on, so it keeps its place for the rest.
    HitReader<TILES, SHIFTS> ahead = hits;
    for (u32 sector = 0, most = warp_max(sectors); sector < most; sector++) {
        bool has = sector < sectors;
        u32 labels[ROW_STEP], shifts[3 * ROW_STEP];
#pragma unroll
        for (u32 k = 0; k < ROW_STEP; k++) {
            u32 place = ahead.next();
            labels[k] = tiles.labels[place];
            if (!SHIFTS) continue;
            Vec3<i32> shift = find_shift(tiles.shifts[place / WARP_SIZE], labels[k]);
            shifts[3 * k] = shift.x, shifts[3 * k + 1] = shift.y, shifts[3 * k + 2] = shift.z;
            if (job.dims < 3 && has) job.store_shift(slot + sector * ROW_STEP + k, shift);
        }
        label_writer.write(sector, labels);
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
