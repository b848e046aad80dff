// One warp runs over the inner tiles of one entry: the loop that forces, users' functions and the export share.
//
// A lane has one pair of every tile. Its sums for the eight clusters stay in registers. Quads come in batches of eight,
// an atom a lane, and what their atoms get is added up across the lanes once for each batch.
//
// A visitor V has:
//     Real, Fields, HAS_FIELDS    `fields` has a record for each slot, unless HAS_FIELDS is false
//     OUTPUTS                     the sums of each atom; there may be none
//     IS_EXACT                    whether the pair formula decides near the cutoff
//     add(counts, meeting, own, other)    adds to both atoms' sums if `counts`; all lanes call it together
//     end_item()                  follows the tiles of each quad
#pragma once
#include "nearkin/pair_scene.cuh"

namespace nearkin {

// An atom's sums take this many reals, so that three are added in one instruction. Mirrors gpu/sweep.rs.
template <int OUTPUTS>
constexpr int SUM_STRIDE = OUTPUTS == 3 ? 4 : OUTPUTS;

template <class T, class Fields>
struct Meeting {
    u32 slot_i, slot_j, atom_i, atom_j;
    Vec3<T> vector;
    T distance2;
    const Fields &of_i, &of_j;
};

// Reads an atom's sums, and leaves zeros for the next sweep.
template <int OUTPUTS, class T>
__device__ inline void take_sums(T* sums, u32 slot, T (&out)[OUTPUTS]) {
    constexpr int STRIDE = SUM_STRIDE<OUTPUTS>;
    struct alignas(STRIDE % 4 == 0 ? 16 : sizeof(T)) Row {
        T of[STRIDE];
    };
    Row row = reinterpret_cast<Row*>(sums)[slot];
    reinterpret_cast<Row*>(sums)[slot] = {};
#pragma unroll
    for (int k = 0; k < OUTPUTS; k++) out[k] = row.of[k];
}

template <class V>
class Sweep {
    using T = typename V::Real;
    using Fields = typename V::Fields;
    static constexpr int OUTPUTS = V::OUTPUTS, ROOM = OUTPUTS ? OUTPUTS : 1;
    static constexpr u32 BATCH = WARP_SIZE / QUAD;
    // Sums cross the lanes through shared memory where they fit, which takes a fifth of the instructions of shuffles.
    static constexpr bool HAS_PLANES = OUTPUTS > 0 && OUTPUTS * sizeof(T) <= 32;

    struct alignas(16) Four {
        T of[4];
    };

    // The first SUPER_CLUSTER atoms are the entry's own, shifted, and the rest those of the batch.
    struct Scratch {
        Point<T> points[SUPER_CLUSTER + WARP_SIZE];
        Four planes[HAS_PLANES ? OUTPUTS : 1][HAS_PLANES ? BATCH * WARP_SIZE / 4 : 1];
        // As bytes, in case the user's type has a constructor.
        alignas(16) u8 fields[(V::HAS_FIELDS ? SUPER_CLUSTER + WARP_SIZE : 1) * sizeof(Fields)];
        // The items that have inner tiles: the quad, and the tiles below the item's place in the entry.
        uint2 items[MAX_ITEMS];
    };

  public:
    // Launch: blocks of one warp. It adds to `sums`, which has a row for each slot.
    __device__ static void run(const Scene<T>& scene, const Entry& entry, const Fields* fields, T* sums, V& visitor) {
        __shared__ Scratch scratch;
        Sweep(scene, entry, fields, sums, visitor, scratch).sweep();
    }

  private:
    __device__ Sweep(const Scene<T>& scene, const Entry& entry, const Fields* fields, T* sums, V& visitor,
                     Scratch& scratch)
        : scene(scene), entry(entry), fields(fields), sums(sums), visitor(visitor), scratch(scratch) {
        if (V::IS_EXACT) {
            Reach<T> reach = scene.reach(scene.cutoff);
            sure = reach.sure, maybe = reach.maybe;
        } else {
            sure = maybe = T(scene.cutoff * scene.cutoff);
        }
    }

    // The lane's atoms in a tile. A wide load from shared memory takes half the time where lanes that differ only in
    // bit 0, or only in bit 1, share their address, so each of those two bits picks only one of the atoms.
    __device__ static u32 i_of_lane() { return (lane_index() >> 1 & 1) | (lane_index() >> 3) << 1; }
    __device__ static u32 j_of_lane() { return (lane_index() & 1) | (lane_index() >> 1 & 2); }
    static constexpr u32 LANE_BITS_OF_I = 0b11010, LANE_BITS_OF_J = 0b00101;

    __device__ void sweep() {
        u32 masked_items;
        item_count = list_items(masked_items);
        if (item_count == 0) return;
        Vec3<T> offset = scene.offset(entry.shift);
        stage(lane_index(), first_slot() + lane_index(), offset);
        stage(WARP_SIZE + lane_index(), first_slot() + WARP_SIZE + lane_index(), offset);
        __syncwarp();

        Vec3<T> own[CLUSTERS];
        T own_sums[CLUSTERS][ROOM] = {};
#pragma unroll
        for (u32 c = 0; c < CLUSTERS; c++) own[c] = scratch.points[c * CLUSTER + i_of_lane()].position;
        u32 first = 0, in_doubt = 0;  // a bit for each batch
        for (; first < masked_items; first += BATCH) in_doubt |= run_batch<true>(first, own, own_sums) << first / BATCH;
        for (; first < item_count; first += BATCH) in_doubt |= run_batch<false>(first, own, own_sums) << first / BATCH;
        add_own_sums(own_sums);

        if (V::IS_EXACT) {
            for (in_doubt = warp_or(in_doubt); in_doubt; in_doubt &= in_doubt - 1)
                settle_doubts((__ffs(in_doubt) - 1) * BATCH);
        }
    }

    __device__ u32 first_slot() const { return entry.super_cluster * SUPER_CLUSTER; }

    // Keeps the order, so the masked items still come first. Returns how many there are in all.
    __device__ u32 list_items(u32& masked_items) {
        Item items[MAX_ITEMS / WARP_SIZE];
#pragma unroll
        for (u32 r = 0; r < MAX_ITEMS / WARP_SIZE; r++) {
            u32 place = r * WARP_SIZE + lane_index();
            items[r] = place < entry.items ? scene.items[entry.first_item + place] : Item{};
        }
        u32 count = 0, masked = 0;
#pragma unroll
        for (u32 r = 0; r < MAX_ITEMS / WARP_SIZE; r++) {
            u32 place = r * WARP_SIZE + lane_index(), listed = warp_ballot(items[r].inner != 0);
            if (items[r].inner)
                scratch.items[count + __popc(listed & lanes_below())] = {items[r].quad, place << 8 | items[r].inner};
            count += __popc(listed);
            masked += items[r].inner && place < entry.masked_items;
        }
        masked_items = warp_sum(masked);
        return count;
    }

    __device__ Fields& fields_at(u32 place) const {
        return reinterpret_cast<Fields*>(scratch.fields)[V::HAS_FIELDS ? place : 0];
    }

    __device__ void stage(u32 place, u32 slot, Vec3<T> offset) {
        Point<T> point = load_record(scene.points + slot);
        if (V::HAS_FIELDS) fields_at(place) = fields[slot];
        scratch.points[place] = {point.position - offset, point.tag};
    }

    // Stages the atoms of the items from `first` on. Returns their tiles, a byte each, and gives the lane's slot.
    __device__ u64 stage_batch(u32 first, u32& slot) {
        u32 item = lane_index() / QUAD, tiles = 0;
        __syncwarp();
        if (first + item < item_count) {
            uint2 listed = scratch.items[first + item];
            slot = listed.x * QUAD + lane_index() % QUAD;
            tiles = (listed.y & 0xff) << item % 4 * 8;
            stage(SUPER_CLUSTER + lane_index(), slot, {0, 0, 0});
        }
        __syncwarp();
        return warp_or(item < 4 ? tiles : 0) | u64(warp_or(item < 4 ? 0 : tiles)) << 32;
    }

    // The clusters in which the lane's pair with a listed item is live.
    __device__ u32 live_clusters(u32 listed) const {
        u32 place = scratch.items[listed].y >> 8;
        if (place >= entry.masked_items) return ~0u;
        return __ldg(scene.masks[u64(entry.first_mask) + place].live_clusters + i_of_lane() * QUAD + j_of_lane());
    }

    __device__ Meeting<T, Fields> meet(u32 cluster, Vec3<T> own, u32 listed, const Point<T>& other,
                                       const Fields& of_other) const {
        u32 member = cluster * CLUSTER + i_of_lane(), slot_j = scratch.items[listed].x * QUAD + j_of_lane();
        Vec3<T> vector = other.position - own;
        return {first_slot() + member, slot_j,  scratch.points[member].tag, other.tag, vector, length2(vector),
                fields_at(member),     of_other};
    }

    // Squared distances are not negative, so their bits order them. One below `sure` wraps around to a huge number.
    __device__ u32 bits_past_sure(float distance2) const { return __float_as_uint(distance2) - __float_as_uint(sure); }
    __device__ u64 bits_past_sure(double distance2) const {
        return u64(__double_as_longlong(distance2)) - u64(__double_as_longlong(sure));
    }

    // Adds the pairs that are surely in range. Returns 1 if the lane may have met one in doubt.
    template <bool IS_MASKED>
    __device__ u32 run_batch(u32 first, const Vec3<T> (&own)[CLUSTERS], T (&own_sums)[CLUSTERS][ROOM]) {
        u32 slot = 0, item = 0;
        auto closest_call = ~decltype(bits_past_sure(sure))(0);
#pragma unroll 1
        for (u64 tiles = stage_batch(first, slot); tiles; tiles >>= 8, item++) {
            u32 live = IS_MASKED ? live_clusters(first + item) : ~0u, place = SUPER_CLUSTER + item * QUAD + j_of_lane();
            const Point<T> other = scratch.points[place];
            const Fields of_other = V::HAS_FIELDS ? fields_at(place) : Fields{};
            T other_sums[ROOM] = {};
#pragma unroll
            for (u32 c = 0; c < CLUSTERS; c++) {
                if (!(u32(tiles) >> c & 1)) continue;
                Meeting<T, Fields> meeting = meet(c, own[c], first + item, other, of_other);
                if (V::IS_EXACT) closest_call = min(closest_call, bits_past_sure(meeting.distance2));
                visitor.add((live >> c & 1) & (meeting.distance2 < sure), meeting, own_sums[c], other_sums);
            }
            visitor.end_item();
            if (HAS_PLANES)
                put(item * WARP_SIZE + j_of_lane() * CLUSTER + i_of_lane(), other_sums);
            else
                add_across<LANE_BITS_OF_I>(scratch.items[first + item].x * QUAD + j_of_lane(), other_sums);
        }
        if (HAS_PLANES) {
            __syncwarp();
            if (lane_index() / QUAD < item) add_from_planes<2>(slot, 2 * lane_index());
        }
        return V::IS_EXACT && closest_call <= bits_past_sure(maybe);
    }

    __device__ void add_own_sums(T (&own_sums)[CLUSTERS][ROOM]) {
        __syncwarp();
#pragma unroll
        for (u32 c = 0; c < CLUSTERS; c++) {
            u32 member = c * CLUSTER + i_of_lane();
            if (HAS_PLANES)
                put(member * QUAD + j_of_lane(), own_sums[c]);
            else
                add_across<LANE_BITS_OF_J>(first_slot() + member, own_sums[c]);
        }
        if (!HAS_PLANES) return;
        __syncwarp();
        add_from_planes<1>(first_slot() + lane_index(), lane_index());
        add_from_planes<1>(first_slot() + WARP_SIZE + lane_index(), WARP_SIZE + lane_index());
    }

    // Runs over a batch again, for the pairs that only the pair formula can decide.
    __device__ void settle_doubts(u32 first) {
        u32 slot;
#pragma unroll 1
        for (u64 tiles = stage_batch(first, slot); tiles; tiles &= tiles - 1) {
            u32 bit = __ffsll(tiles) - 1, item = bit / CLUSTERS, c = bit % CLUSTERS;
            u32 place = SUPER_CLUSTER + item * QUAD + j_of_lane();
            Vec3<T> own = scratch.points[c * CLUSTER + i_of_lane()].position;
            Meeting<T, Fields> meeting = meet(c, own, first + item, scratch.points[place], fields_at(place));
            bool counts = meeting.distance2 >= sure && meeting.distance2 <= maybe &&
                          (live_clusters(first + item) >> c & 1) &&
                          scene.is_pair(meeting.slot_i, meeting.slot_j, entry.shift);
            if (!warp_any(counts)) continue;
            T own_sums[ROOM] = {}, other_sums[ROOM] = {};
            visitor.add(counts, meeting, own_sums, other_sums);
            visitor.end_item();
            if (counts) add_to(meeting.slot_i, own_sums), add_to(meeting.slot_j, other_sums);
        }
    }

    __device__ void put(u32 place, const T (&values)[ROOM]) {
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) reinterpret_cast<T*>(scratch.planes[k])[place] = values[k];
    }

    // Adds FOURS fours of each plane, from `first` on, to a slot. The lanes start at different ones, in different
    // banks.
    template <u32 FOURS>
    __device__ void add_from_planes(u32 slot, u32 first) {
        T values[ROOM] = {};
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
#pragma unroll
            for (u32 step = 0; step < FOURS; step++) {
                Four four = scratch.planes[k][first + (step + lane_index() / 4) % FOURS];
                T sum = (four.of[0] + four.of[1]) + (four.of[2] + four.of[3]);
                values[k] = step ? values[k] + sum : sum;
            }
        }
        add_to(slot, values);
    }

    // Adds the values of the lanes that differ only in these bits to their slot.
    template <u32 LANE_BITS>
    __device__ void add_across(u32 slot, T (&values)[ROOM]) {
#pragma unroll
        for (int k = 0; k < OUTPUTS; k++) {
#pragma unroll
            for (u32 bit = 1; bit < WARP_SIZE; bit *= 2) {
                if (bit & LANE_BITS) values[k] += shuffle_xor(values[k], bit);
            }
        }
        if (!(lane_index() & LANE_BITS)) add_to(slot, values);
    }

    __device__ void add_to(u32 slot, const T (&values)[ROOM]) {
        constexpr int STRIDE = SUM_STRIDE<OUTPUTS>;
        T* row = sums + u64(slot) * STRIDE;
        if constexpr (sizeof(T) == 4 && STRIDE % 4 == 0) {
#pragma unroll
            for (int k = 0; k < STRIDE; k += 4)
                atomic_add_four(row + k,
                                {values[k], values[k + 1], values[k + 2], k + 3 < OUTPUTS ? values[k + 3] : 0});
        } else {
#pragma unroll
            for (int k = 0; k < OUTPUTS; k++) atomicAdd(row + k, values[k]);
        }
    }

    const Scene<T>& scene;
    const Entry& entry;
    const Fields* fields;
    T* sums;
    V& visitor;
    Scratch& scratch;
    T sure, maybe;
    u32 item_count;
};

}  // namespace nearkin
