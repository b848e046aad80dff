// What a group hands to an answer: tiles of candidates, with a mask of hits for each target.
#pragma once
#include "nearkin-sfc/space/vector.cuh"
#include "nearkin/warp.cuh"

namespace nearkin {

// The hits of a warp's 32 targets among up to TILES tiles of 32 candidates.
template <u32 TILES, bool SHIFTS>
struct HitTiles {
    // For a list these are ids, and otherwise sorted indices. A reader that is past its last hit may read the one more.
    u32 ids[TILES * WARP_SIZE + 1];
    u32 masks[TILES * WARP_SIZE];          // bit 31 - c of masks[tile * 32 + lane] is that lane's hit of candidate c
    Vec3<i32> shifts[SHIFTS ? TILES : 1];  // of each tile's image
};

// Reads one lane's hits in turn, last tile first, with no inner loop for the lanes to diverge in.
template <u32 TILES, bool SHIFTS>
class HitReader {
  public:
    // Bit t of `hit_tiles` is set if the lane has a hit in tile t. Tile 0 stays set, so the reader never runs dry.
    __device__ HitReader(const HitTiles<TILES, SHIFTS>& tiles, u32 hit_tiles) : tiles(&tiles), left(hit_tiles | 1) {}

    // The slot in `ids` of the next hit. Past the last hit it is some slot, and with SHIFTS one in tile 0.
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

}  // namespace nearkin
