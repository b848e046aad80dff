// Each atom's sums, by slot, and how a warp adds to them.
#pragma once
#include "nearkin-pairlist/state/list.cuh"

namespace nearkin {

// A lane's atoms in a tile. A wide load from shared memory takes half the time where lanes that differ only in bit 0,
// or only in bit 1, share their address, so each of those two bits picks only one of the atoms.
__device__ inline u32 i_of_lane() { return (lane_index() >> 1 & 1) | (lane_index() >> 3) << 1; }
__device__ inline u32 j_of_lane() { return (lane_index() & 1) | (lane_index() >> 1 & 2); }
constexpr u32 LANE_BITS_OF_I = 0b11010, LANE_BITS_OF_J = 0b00101;

// The quads that a warp stages at once, an atom a lane.
constexpr u32 CHUNK = WARP_SIZE / QUAD;

// One atom's outputs. Three take the room of four, so that one instruction adds them.
template <class T, int OUTPUTS>
struct alignas(OUTPUTS == 3 || OUTPUTS % 4 == 0 ? 16 : sizeof(T)) SumRow {
    static constexpr int STRIDE = OUTPUTS == 3 ? 4 : OUTPUTS ? OUTPUTS : 1;
    T of[STRIDE];

    __device__ void add_atomically(const SumRow& values) {
        if constexpr (sizeof(T) == 4 && STRIDE % 4 == 0) {
#pragma unroll
            for (int k = 0; k < STRIDE; k += 4)
                atomic_add_four(of + k, {values.of[k], values.of[k + 1], values.of[k + 2], values.of[k + 3]});
        } else {
#pragma unroll
            for (int k = 0; k < OUTPUTS; k++) atomicAdd(of + k, values.of[k]);
        }
    }
};

// Adds up what the lanes have for one atom, and adds that to its row. It lives in shared memory, and all lanes make
// each call together. A few outputs cross the lanes through it, at a fifth of the instructions of shuffles.
template <class T, int OUTPUTS>
class Reducer {
    using Row = SumRow<T, OUTPUTS>;
    static constexpr bool HAS_PLANES = OUTPUTS > 0 && OUTPUTS * sizeof(T) <= 32;
    static constexpr u32 PLANE = CHUNK * WARP_SIZE;

  public:
    // Where the lane's part of the chunk's first quad goes. That of each later quad is QUAD_STEP further on.
    __device__ T* first_address() { return values + HAS_PLANES * (j_of_lane() * CLUSTER + i_of_lane()); }
    static constexpr u32 QUAD_STEP = HAS_PLANES * WARP_SIZE;

    // Takes the lane's part for its atom j, whose row is `row`.
    __device__ static void add_to_quad(T* address, Row* row, Row part) {
        HAS_PLANES ? put(address, part) : add_across<LANE_BITS_OF_I>(row, part);
    }

    // Ends a chunk. `row` is that of the atom which the lane staged, if that `exists`.
    __device__ void finish_quads(bool exists, Row* row) {
        if (!HAS_PLANES) return;
        __syncwarp();
        if (exists) row->add_atomically(take<CLUSTER>(lane_index()));
    }

    // Takes the lane's part for its atom i of each cluster, between `__syncwarp` and `finish_clusters`.
    __device__ void add_to_cluster(Row* rows, u32 cluster, Row part) {
        u32 member = cluster * CLUSTER + i_of_lane();
        HAS_PLANES ? put(values + member * QUAD + j_of_lane(), part) : add_across<LANE_BITS_OF_J>(rows + member, part);
    }

    __device__ void finish_clusters(Row* rows) {
        if (!HAS_PLANES) return;
        __syncwarp();
#pragma unroll
        for (u32 first = 0; first < SUPER_CLUSTER; first += WARP_SIZE)
            rows[first + lane_index()].add_atomically(take<QUAD>(first + lane_index()));
    }

  private:
    __device__ static void put(T* address, const Row& part) {
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) address[k * PLANE] = part.of[k];
    }

    // The sum of an atom's PARTS values in each plane. The lanes start at different fours, in different banks.
    template <u32 PARTS>
    __device__ Row take(u32 atom) const {
        struct alignas(16) Four {
            T a, b, c, d;
        };
        constexpr u32 FOURS = PARTS / 4;
        Row total = {};
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
            const Four* fours = reinterpret_cast<const Four*>(values + k * PLANE) + atom * FOURS;
#pragma unroll
            for (u32 step = 0; step < FOURS; step++) {
                Four four = fours[(step + lane_index() / 4) % FOURS];
                T sum = (four.a + four.b) + (four.c + four.d);
                total.of[k] = step ? total.of[k] + sum : sum;
            }
        }
        return total;
    }

    template <u32 LANE_BITS>
    __device__ static void add_across(Row* row, Row part) {
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
#pragma unroll
            for (u32 bit = 1; bit < WARP_SIZE; bit *= 2) {
                if (bit & LANE_BITS) part.of[k] += shuffle_xor(part.of[k], bit);
            }
        }
        if (!(lane_index() & LANE_BITS)) row->add_atomically(part);
    }

    alignas(16) T values[HAS_PLANES ? OUTPUTS * PLANE : 1];
};

}  // namespace nearkin
