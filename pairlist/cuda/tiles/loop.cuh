// One warp runs over the inner tiles of one entry: the loop that forces, users' functions and the export share.
//
// A lane has one pair of every tile. Its atoms of the eight clusters, and their sums, stay in registers. Quads come in
// chunks, and what their atoms get is added up across the lanes once for each chunk.
//
// A visitor V has:
//     Real, Fields, HAS_FIELDS    `fields` has a record for each slot, unless HAS_FIELDS is false
//     OUTPUTS                     the sums of each atom; there may be none
//     IS_EXACT                    whether the pair formula decides near the cutoff
//     add(counts, pair, own, other)    adds to both atoms' sums if `counts`; all lanes call it together
//     end_chunk()                 follows the tiles of each chunk
#pragma once
#include "nearkin-pairlist/tiles/entries.cuh"
#include "nearkin-pairlist/tiles/sums.cuh"

namespace nearkin {

// The lane's pair of one tile.
template <class T, class Fields>
struct TilePair {
    u32 slot_i, slot_j, atom_i, atom_j;
    Vec3<T> vector;
    T distance2;
    const Fields &of_i, &of_j;
};

// The block must be one warp.
template <class V>
class TileLoop {
    using T = typename V::Real;
    using Fields = typename V::Fields;
    using Row = SumRow<T, V::OUTPUTS>;
    // Small fields of the lane's own atoms stay in registers too.
    static constexpr bool HOLDS_FIELDS = V::HAS_FIELDS && sizeof(Fields) <= 8;

    // The lane's atom of one cluster.
    struct Own {
        Vec3<T> position;
        Fields fields;
        Row sums;
    };

    // An item that has inner tiles.
    struct alignas(8) InnerItem {
        u32 quad;
        u16 tiles, index;  // its inner mask, and its index in the entry
    };

    // The first SUPER_CLUSTER atoms are the entry's own, shifted, and the rest those of the chunk.
    struct Scratch {
        Point<T> points[SUPER_CLUSTER + WARP_SIZE];
        // As bytes, in case the user's type has a constructor.
        alignas(16) u8 fields[(V::HAS_FIELDS ? SUPER_CLUSTER + WARP_SIZE : 1) * sizeof(Fields)];
        alignas(8) PairMask masks[CHUNK];
        InnerItem items[MAX_ITEMS];
        Reducer<T, V::OUTPUTS> reducer;
    };

  public:
    // It adds to `sums`, which has a row for each slot.
    __device__ TileLoop(const PairListArgs<T>& list, const Fields* fields, Row* sums, V& visitor)
        : list(list), fields(fields), sums(sums), visitor(visitor), scratch(shared_memory().loop) {
        __builtin_assume(threadIdx.x < WARP_SIZE);
        RadiusBounds<T> bounds = list.bounds(list.cutoff);
        sure = V::IS_EXACT ? bounds.sure : T(list.cutoff * list.cutoff), maybe = bounds.maybe;
    }

    // Claims entries by raising `next_entry`, which starts at zero. A block for each entry would leave a fifth of
    // the multiprocessors' warps idle. A stopped loop leaves `next_entry` below the list's `claims`.
    // Only a list that is ahead of its host MAY_OVERFLOW, which costs some registers.
    template <bool MAY_OVERFLOW = true>
    __device__ void run_all(u32* next_entry) {
        __shared__ PassingEntries passing;
        u32 claims = shuffle(list.claims(), 0);
        auto claim = [&] {
            if (list.watch.is_stopped()) return claims;
            u32 number = atomicAdd(next_entry, 1u);
            if (number % 1024 == 0) list.watch.report(number, claims);
            return number;
        };
        auto next = [&] { return warp_or(lane_index() == 0 ? claim() : 0); };
        bool has_overflowed = MAY_OVERFLOW && warp_any(list.has_overflowed());
        if (has_overflowed && !PassingEntries::has_room(list)) return;
        passing.begin();
        // Each round takes another entry.
        for (Entry taken;; run(taken)) {
            if (has_overflowed) {
                if (!passing.next(list, shared_memory().writer, next, taken)) return;
            } else if (u32 number = next(); number < claims) {
                taken = load_record(list.entries + number);
            } else {
                return;
            }
        }
    }

    __device__ void run(const Entry& taken) {
        entry = taken;
        Vec3<T> offset = list.offset(entry.shift);
        __syncwarp();
        stage(lane_index(), first_slot() + lane_index(), offset);
        stage(WARP_SIZE + lane_index(), first_slot() + WARP_SIZE + lane_index(), offset);
        u32 masked_items = select_items();
        __syncwarp();
        if (item_count == 0) return;

        Own own[CLUSTERS];
#pragma unroll
        for (u32 c = 0; c < CLUSTERS; c++) own[c] = own_atom(c);
        u32 first = 0, to_recheck = 0;  // a bit for each chunk
        for (; first < masked_items; first += CHUNK) to_recheck |= run_chunk<true>(first, own) << first / CHUNK;
        for (; first < item_count; first += CHUNK) to_recheck |= run_chunk<false>(first, own) << first / CHUNK;

        __syncwarp();
#pragma unroll
        for (u32 c = 0; c < CLUSTERS; c++) scratch.reducer.add_to_cluster(sums + first_slot(), c, own[c].sums);
        scratch.reducer.finish_clusters(sums + first_slot());
        for (to_recheck = V::IS_EXACT ? warp_or(to_recheck) : 0; to_recheck; to_recheck &= to_recheck - 1)
            recheck_chunk((__ffs(to_recheck) - 1) * CHUNK);
    }

  private:
    union SharedMemory {
        Scratch loop;
        EntryScratch<T> writer;
    };

    __device__ static SharedMemory& shared_memory() {
        __shared__ SharedMemory memory;
        return memory;
    }

    __device__ u32 first_slot() const { return entry.super_cluster * SUPER_CLUSTER; }

    // Keeps the order, so the masked items still come first. Returns how many of those there are.
    __device__ u32 select_items() {
        Item items[ITEMS_PER_LANE];
#pragma unroll
        for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
            u32 index = r * WARP_SIZE + lane_index();
            items[r] = index < entry.items ? list.items[entry.first_item + index] : Item{};
        }
        u32 masked = item_count = 0;
#pragma unroll
        for (u32 r = 0; r < ITEMS_PER_LANE; r++) {
            u16 index = r * WARP_SIZE + lane_index();
            u32 has_tiles = warp_ballot(items[r].inner != 0), rank = item_count + __popc(has_tiles & lanes_below());
            if (items[r].inner) scratch.items[rank] = {items[r].quad, items[r].inner, index};
            item_count += __popc(has_tiles);
            masked += items[r].inner && index < entry.masked_items;
        }
        return warp_sum(masked);
    }

    // Past the last item it repeats that one.
    __device__ InnerItem inner_item(u32 item) const { return scratch.items[min(item, item_count - 1)]; }

    __device__ Fields& fields_at(u32 index) const {
        return reinterpret_cast<Fields*>(scratch.fields)[V::HAS_FIELDS ? index : 0];
    }

    __device__ void stage(u32 index, u32 slot, Vec3<T> offset) {
        Point<T> point = load_record(list.points + slot);
        if (V::HAS_FIELDS) fields_at(index) = fields[slot];
        scratch.points[index] = {point.position - offset, point.tag};
    }

    // Stages the items from `first` on, if IS_MASKED with their live pairs, and gives the slot of the lane's atom.
    // Returns their tiles, a byte each. Coming from a vote, those are known to be the same in all lanes, so branches on
    // them need no reconvergence.
    template <bool IS_MASKED>
    __device__ uint2 stage_chunk(u32 first, u32& slot) {
        u32 item = lane_index() / QUAD, quarter = lane_index() % QUAD;
        __syncwarp();
        InnerItem own = inner_item(first + item);
        uint2 live = {~0u, ~0u};
        if (IS_MASKED && own.index < entry.masked_items)
            live = reinterpret_cast<const uint2*>(list.masks + entry.first_mask + own.index)[quarter];
        slot = own.quad * QUAD + quarter;
        stage(SUPER_CLUSTER + lane_index(), slot, {0, 0, 0});
        if (IS_MASKED) reinterpret_cast<uint2*>(scratch.masks)[lane_index()] = live;
        u32 bits = first + item < item_count ? u32(own.tiles) << item % 4 * 8 : 0;
        __syncwarp();
        return {warp_or(item < 4 ? bits : 0), warp_or(item < 4 ? 0 : bits)};
    }

    // The clusters in which the lane's pair with an item of the chunk is live.
    __device__ u32 live_clusters(u32 item) const {
        return scratch.masks[item].live_clusters[i_of_lane() * QUAD + j_of_lane()];
    }

    __device__ Own own_atom(u32 cluster) const {
        u32 member = cluster * CLUSTER + i_of_lane();
        return {scratch.points[member].position, HOLDS_FIELDS ? fields_at(member) : Fields{}, {}};
    }

    __device__ u32 slot_j(u32 item) const { return inner_item(item).quad * QUAD + j_of_lane(); }

    __device__ TilePair<T, Fields> pair_of(u32 cluster, const Own& own, u32 item, const Point<T>& other,
                                           const Fields& of_other) const {
        u32 member = cluster * CLUSTER + i_of_lane(), atom_i = scratch.points[member].tag;
        Vec3<T> vector = other.position - own.position;
        const Fields& of_own = HOLDS_FIELDS ? own.fields : fields_at(member);
        return {first_slot() + member, slot_j(item), atom_i, other.tag, vector, length2(vector), of_own, of_other};
    }

    // One below `sure` wraps around to a huge number.
    __device__ auto bits_past_sure(T distance2) const { return bits_of(distance2) - bits_of(sure); }

    // Adds the pairs that are surely in range. Returns 1 if the lane may have met one that needs a recheck.
    template <bool IS_MASKED>
    __device__ u32 run_chunk(u32 first, Own (&own)[CLUSTERS]) {
        u32 slot, item = 0;
        auto least_past_sure = ~decltype(bits_past_sure(sure))(0);
        uint2 tiles = stage_chunk<IS_MASKED>(first, slot);
        // Stepping these takes fewer instructions than indexing by `item`.
        const Point<T>* next_other = scratch.points + SUPER_CLUSTER + j_of_lane();
        const Fields* next_fields = &fields_at(SUPER_CLUSTER + j_of_lane());
        T* next_address = scratch.reducer.first_address();
#pragma unroll 1
        do {
            const Point<T> other = *next_other;
            const Fields of_other = V::HAS_FIELDS ? *next_fields : Fields{};
            Row other_sums = {};
            u32 live = IS_MASKED ? live_clusters(item) : ~0u;
#pragma unroll
            for (u32 c = 0; c < CLUSTERS; c++) {
                if (!(tiles.x & 1 << c)) continue;
                TilePair<T, Fields> pair = pair_of(c, own[c], first + item, other, of_other);
                if (V::IS_EXACT) least_past_sure = min(least_past_sure, bits_past_sure(pair.distance2));
                visitor.add(bool(live & 1 << c) & (pair.distance2 < sure), pair, own[c].sums.of, other_sums.of);
            }
            scratch.reducer.add_to_quad(next_address, sums + slot_j(first + item), other_sums);
            item++, next_other += QUAD, next_fields += V::HAS_FIELDS * QUAD, next_address += scratch.reducer.QUAD_STEP;
            tiles = {__funnelshift_r(tiles.x, tiles.y, 8), tiles.y >> 8};
        } while (tiles.x);
        visitor.end_chunk();
        scratch.reducer.finish_quads(first + lane_index() / QUAD < item_count, sums + slot);
        return V::IS_EXACT && least_past_sure <= bits_past_sure(maybe);
    }

    // Runs over a chunk again, for the pairs that only the pair formula can decide.
    __device__ void recheck_chunk(u32 first) {
        u32 slot;
        uint2 staged = stage_chunk<true>(first, slot);
#pragma unroll 1
        for (u64 tiles = u64(staged.y) << 32 | staged.x; tiles; tiles &= tiles - 1) {
            u32 bit = __ffsll(tiles) - 1, item = bit / CLUSTERS, c = bit % CLUSTERS;
            u32 index = SUPER_CLUSTER + item * QUAD + j_of_lane();
            Own own = own_atom(c);
            TilePair<T, Fields> pair = pair_of(c, own, first + item, scratch.points[index], fields_at(index));
            bool counts = pair.distance2 >= sure && pair.distance2 <= maybe && (live_clusters(item) >> c & 1) &&
                          list.is_pair(pair.slot_i, pair.slot_j, entry.shift);
            if (!warp_any(counts)) continue;
            Row other_sums = {};
            visitor.add(counts, pair, own.sums.of, other_sums.of);
            visitor.end_chunk();
            if (counts) sums[pair.slot_i].add_atomically(own.sums), sums[pair.slot_j].add_atomically(other_sums);
        }
    }

    const PairListArgs<T>& list;
    const Fields* fields;
    Row* sums;
    V& visitor;
    Scratch& scratch;
    T sure, maybe;
    Entry entry;
    u32 item_count;
};

}  // namespace nearkin
