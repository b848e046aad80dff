// From tiles of hit masks to rows of the list.
#pragma once
#include "nearkin/job.cuh"

namespace nearkin {

// A row's room is a multiple of this many entries: one 32-byte sector, which a lane writes whole. Mirrors list.rs.
constexpr u32 ROW_STEP = 8;

// The hits of a warp's 32 targets among up to TILES tiles of 32 candidates.
template <u32 TILES, bool SHIFTS>
struct HitTiles {
    u32 labels[(TILES + 2) * WARP_SIZE];   // with room for the candidates that wait for a tile
    u32 masks[TILES * WARP_SIZE];          // bit 31 - c of masks[tile * 32 + lane] is that lane's hit of candidate c
    Vec3<i32> shifts[SHIFTS ? TILES : 1];  // of each tile's image
};

// Gives each active lane's row its count and, in a list, its room. All lanes call it.
// Returns the lane's first slot, and sets `fits` if the list has room for all of the warp's rows.
template <class T>
__device__ inline u64 claim_rows(const Job<T>& job, bool active, u32 row, u64 count, bool& fits) {
    if (active && count >= ~0u) record_fault(&job.tally->fault, ROW_TOO_LONG, row);
    u32 kept = active && count < ~0u ? count : 0, longest = warp_max(kept);
    u64 pairs = u64(warp_sum(kept >> 16)) * 0x10000 + warp_sum(kept & 0xffff);
    if (lane_index() == 0) job.tally->pairs.add(pairs), job.tally->row.offer(longest);
    if (active) job.counts[row] = kept;
    fits = false;
    if (!job.has(LIST)) return 0;

    u64 room = (u64(kept) + ROW_STEP - 1) / ROW_STEP * ROW_STEP, end = warp_inclusive_sum(room);
    u64 first = lane_index() == WARP_SIZE - 1 ? job.tally->slots.add(end) : 0;
    fits = shuffle(first + end <= job.capacity, WARP_SIZE - 1) && warp_all(!active || count < ~0u);
    first = shuffle(first, WARP_SIZE - 1) + end - room;
    if (active) job.starts[row] = first;
    return first;
}

// Reads one lane's hits in turn, with no inner loop for the lanes to diverge in.
template <u32 TILES, bool SHIFTS>
class HitReader {
  public:
    // Bit t of `hit_tiles` is set if the lane has a hit in tile t.
    __device__ HitReader(const HitTiles<TILES, SHIFTS>& tiles, u32 hit_tiles) : tiles(tiles), left(hit_tiles) {}

    // The place in `labels` of the next hit. Past the last hit it is some place in the last tile.
    __device__ u32 next() {
        if (!mask && left) {
            u32 tile = 31 - __clz(left);
            left ^= 1u << tile;
            mask = tiles.masks[tile * WARP_SIZE + lane_index()];
            last_place = tile * WARP_SIZE + 31;
        }
        u32 bit = (31 - __clz(mask)) & 31;
        mask &= ~(1u << bit);
        return last_place - bit;
    }

  private:
    const HitTiles<TILES, SHIFTS>& tiles;
    u32 left, mask = 0, last_place = 31;
};

// Writes one lane's `count` hits from `slot` on. If they end the row, it may fill the rest of the row's room too.
// `wrap` is the target's.
template <class T, u32 TILES, bool SHIFTS>
__device__ inline void write_hits(const Job<T>& job, const HitTiles<TILES, SHIFTS>& tiles, u32 hit_tiles, u32 count,
                                  u64 slot, bool ends_row, Vec3<i32> wrap) {
    HitReader<TILES, SHIFTS> hits(tiles, hit_tiles);
    auto shift_at = [&](u32 place, u32 label) {
        return tiles.shifts[place / WARP_SIZE] + wrap - job.sources.wraps[job.particle_of(label)];
    };
    auto write_singly = [&](u32 how_many) {
#pragma unroll 1
        for (u32 k = 0; k < how_many; k++, slot++) {
            u32 place = hits.next(), label = tiles.labels[place];
            job.indices[slot] = label;
            if (SHIFTS) job.store_shift(slot, shift_at(place, label));
        }
    };
    auto write_sector = [](void* to, const u32* words) {
        __stcs(static_cast<uint4*>(to), make_uint4(words[0], words[1], words[2], words[3]));
        __stcs(static_cast<uint4*>(to) + 1, make_uint4(words[4], words[5], words[6], words[7]));
    };

    u32 head = min(count, u32(-slot) % ROW_STEP);
    write_singly(head);
    count -= head;
    for (u32 sectors = (count + (ends_row ? ROW_STEP - 1 : 0)) / ROW_STEP; sectors; sectors--, slot += ROW_STEP) {
        u32 labels[ROW_STEP], shifts[3 * ROW_STEP];
#pragma unroll
        for (u32 k = 0; k < ROW_STEP; k++) {
            u32 place = hits.next();
            labels[k] = tiles.labels[place];
            if (!SHIFTS) continue;
            Vec3<i32> shift = shift_at(place, labels[k]);
            shifts[3 * k] = shift.x, shifts[3 * k + 1] = shift.y, shifts[3 * k + 2] = shift.z;
            if (job.dims < 3) job.store_shift(slot + k, shift);
        }
        write_sector(job.indices + slot, labels);
        if (SHIFTS && job.dims == 3) {
#pragma unroll
            for (u32 k = 0; k < 3; k++) write_sector(job.shifts + 3 * slot + k * ROW_STEP, shifts + k * ROW_STEP);
        }
    }
    if (!ends_row) write_singly(count % ROW_STEP);
}

}  // namespace nearkin
