// Calls every function of the public headers, and writes each result to the next column of the thread's row.
#include "nearkin/block.cuh"

using namespace nearkin;

struct Row {
    u64* next;

    __device__ Row(u64* rows, u32 columns) : next(rows + thread_in_grid() * columns) {}
    __device__ void put(u64 value) { *next++ = value; }
};

// Its size is no multiple of a word.
struct Odd {
    u8 bytes[7];

    __device__ static Odd from(u64 value) {
        Odd odd;
        memcpy(&odd, &value, sizeof odd);
        return odd;
    }
    __device__ u64 value() const {
        u64 value = 0;
        memcpy(&value, this, sizeof *this);
        return value;
    }
};

// A value holds the map x -> high * x + low. Applying one after another is associative, and does not commute.
struct Compose {
    __device__ u64 operator()(u64 first, u64 second) const {
        const u32 scale = second >> 32;
        return u64(u32(first >> 32) * scale) << 32 | u32(u32(first) * scale + u32(second));
    }
};
constexpr u64 SAME = 1ull << 32;

__global__ void call_warp(const u64* values, const u8* flags, u64* rows, u32 columns) {
    const u64 value = values[thread_in_grid()];
    const bool flag = flags[thread_in_grid()];
    const float real = flag ? float(i32(value)) : __uint_as_float(u32(value) | 0x7fc00000);
    const auto put_real = [](Row& row, double real) { row.put(real == real ? i64(real) : 1ll << 40); };
    Row row(rows, columns);

    row.put(shuffle(Odd::from(value), u32(value)).value());
    row.put(shuffle_xor(value, 21));
    row.put(shuffle_up(u8(value), 3));
    row.put(shuffle_down(value, 5));

    row.put(warp_ballot(flag));
    row.put(warp_any(flag));
    row.put(warp_all(flag));
    row.put(warp_count(flag));
    row.put(warp_rank(flag));

    row.put(warp_sum(value));
    row.put(warp_min(value));
    row.put(warp_max(value));
    row.put(warp_sum(u32(value)));
    row.put(warp_min(u32(value)));
    row.put(warp_max(u32(value)));
    row.put(warp_sum(i32(value) >> 8));
    row.put(warp_min(i32(value)));
    row.put(warp_max(i32(value)));
    put_real(row, warp_min(real));
    put_real(row, warp_max(real));
    put_real(row, warp_min(double(real)));
    put_real(row, warp_max(double(real)));
    row.put(warp_or(flag ? 1u << value % 32 : 0));
    row.put(warp_reduce(value, [](u64 a, u64 b) { return a ^ b; }));

    row.put(warp_inclusive_sum(value));
    row.put(warp_exclusive_sum(value));
    row.put(warp_inclusive_scan(value, Compose{}));
    row.put(warp_exclusive_scan(value, Compose{}, SAME));
    row.put(warp_segmented_inclusive_scan(value, flag, Compose{}));
    row.put(warp_segmented_exclusive_scan(value, flag, Compose{}, SAME));

    const u64 compacted = warp_compact(value, flag);
    row.put(lane_index() < warp_count(flag) ? compacted : 0);
    row.put(warp_spread<8>(value));
    row.put(warp_spread<3>(value, 20));
}

// All calls share one scratch, with no barrier between them.
__global__ void call_block(const u64* values, u64* rows, u32 columns) {
    __shared__ BlockScratch<u64> scratch;
    const u64 value = values[thread_in_grid()];
    Row row(rows, columns);
    u64 total;
    row.put(block_reduce(value, Min{}, scratch));
    row.put(block_reduce(value, Sum{}, scratch));
    row.put(block_inclusive_sum(value, scratch));
    row.put(block_exclusive_sum(value, scratch, &total));
    row.put(total);
    row.put(block_inclusive_scan(value, Compose{}, scratch, &total));
    row.put(total);
    row.put(block_exclusive_scan(value, Compose{}, SAME, scratch));
}

// One warp writes, for each round and lane: the total, done before the round, valid, and the index or zero.
__global__ void expand(const u32* firsts, const u32* counts, u32 rounds, u32* out) {
    RangeExpander ranges(firsts[lane_index()], counts[lane_index()]);
    for (u32 round = 0; round < rounds; ++round) {
        u32* row = out + (round * WARP_SIZE + lane_index()) * 4;
        u32 index;
        row[0] = ranges.total();
        row[1] = ranges.done();
        row[2] = ranges.next(index);
        row[3] = row[2] ? index : 0;
    }
}
