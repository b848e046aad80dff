// Where threads meet: warp operations, the block's barrier, and a thread's exit.
#pragma once
#include "runtime/fiber.hpp"

namespace emulator {

inline u64 meeting_of(WarpOp op, u32 mask) { return u64(op) << 32 | mask; }
inline WarpOp op_of(u64 meeting) { return WarpOp(meeting >> 32); }
inline u32 mask_of(u64 meeting) { return u32(meeting); }

inline const char* name_of(WarpOp op) {
    static const char* const NAMES[] = {
        "__syncwarp",        "__shfl_sync",       "__shfl_up_sync",   "__shfl_down_sync",  "__shfl_xor_sync",
        "__ballot_sync",     "__any_sync",        "__all_sync",       "__match_any_sync",  "__reduce_add_sync",
        "__reduce_min_sync", "__reduce_max_sync", "__reduce_or_sync", "__reduce_and_sync",
    };
    return NAMES[u32(op)];
}

template <class Visit>
inline void for_each_lane(u32 lanes, Visit visit) {
    for (; lanes; lanes &= lanes - 1) visit(lowest(lanes));
}

// Gives each of `lanes` the same result: their values, folded.
template <class Fold>
inline void fold_lanes(Warp& warp, u32 lanes, u64 total, Fold fold) {
    for_each_lane(lanes, [&](u32 lane) { total = fold(total, warp.value[lane], lane); });
    for_each_lane(lanes, [&](u32 lane) { warp.result[lane] = total; });
}

inline void exchange(Warp& warp, u32 lanes, u64 meeting) {
    for_each_lane(lanes, [&](u32 lane) {
        const u32 source = warp.source[lane];
        if (!(lanes >> source & 1)) {
            fail(*warp.threads[lane], warp.threads[lane]->site,
                 "wrong lane mask: %s with mask 0x%08x reads lane %u, which %s", name_of(op_of(meeting)),
                 mask_of(meeting), source, warp.live >> source & 1 ? "is outside the mask" : "has exited");
        }
        warp.result[lane] = warp.value[source];
    });
}

inline void compute_results(Warp& warp, u32 lanes, u64 meeting) {
    switch (op_of(meeting)) {
        case WarpOp::Sync:
            return;
        case WarpOp::Shuffle:
        case WarpOp::ShuffleUp:
        case WarpOp::ShuffleDown:
        case WarpOp::ShuffleXor:
            return exchange(warp, lanes, meeting);
        case WarpOp::Ballot:
            return fold_lanes(warp, lanes, 0, [](u64 a, u64 b, u32 lane) { return a | b << lane; });
        case WarpOp::Any:
        case WarpOp::Or:
            return fold_lanes(warp, lanes, 0, [](u64 a, u64 b, u32) { return a | b; });
        case WarpOp::All:
        case WarpOp::And:
            return fold_lanes(warp, lanes, ~0ull, [](u64 a, u64 b, u32) { return a & b; });
        case WarpOp::Add:
            return fold_lanes(warp, lanes, 0, [](u64 a, u64 b, u32) { return a + b; });
        case WarpOp::Min:
            return fold_lanes(warp, lanes, INT64_MAX, [](int64_t a, int64_t b, u32) { return a < b ? a : b; });
        case WarpOp::Max:
            return fold_lanes(warp, lanes, INT64_MIN, [](int64_t a, int64_t b, u32) { return a > b ? a : b; });
        case WarpOp::MatchAny:
            while (lanes) {
                const u64 value = warp.value[lowest(lanes)];
                u32 peers = 0;
                for_each_lane(lanes, [&](u32 lane) { peers |= u32(warp.value[lane] == value) << lane; });
                for_each_lane(peers, [&](u32 lane) { warp.result[lane] = peers; });
                lanes ^= peers;
            }
    }
}

// Completes a meeting if all of its live lanes have come. Some may be held up in another, which is no error yet.
__attribute__((noinline)) inline void try_to_meet(Warp& warp, u64 meeting) {
    const u32 lanes = mask_of(meeting) & warp.live;
    if (lanes & ~warp.waiting) return;
    u64 differences = 0;
    for_each_lane(lanes, [&](u32 lane) { differences |= warp.meeting[lane] ^ meeting; });
    if (differences) return;
    compute_results(warp, lanes, meeting);
    warp.waiting &= ~lanes;
    warp.ready |= lanes;
}

__attribute__((always_inline)) inline u64 meet(Thread& thread, const void* site, WarpOp op, u32 mask, u64 value) {
    Warp& warp = *thread.warp;
    const u32 lane = thread.lane();
    if (!(mask >> lane & 1)) {
        fail(thread, site, "wrong lane mask: lane %u calls %s with mask 0x%08x, which leaves it out", lane, name_of(op),
             mask);
    }
    thread.site = site;
    warp.meeting[lane] = meeting_of(op, mask);
    warp.value[lane] = value;
    warp.waiting |= 1u << lane;
    if (!(mask & warp.live & ~warp.waiting)) try_to_meet(warp, meeting_of(op, mask));
    suspend(thread);
    return warp.result[lane];
}

u64 warp_operation(WarpOp op, u32 mask, u64 value) { return meet(self(), CALLER, op, mask, value); }

// A lane whose source would lie beyond its segment of `width` lanes keeps its own value.
inline u32 source_lane(WarpOp op, u32 lane, u32 operand, u32 width) {
    const u32 first = lane & -width, last = first + width - 1;
    operand %= LANES;
    if (op == WarpOp::Shuffle) return first + (operand & (width - 1));
    if (op == WarpOp::ShuffleUp) return lane >= first + operand ? lane - operand : lane;
    const u32 source = op == WarpOp::ShuffleDown ? lane + operand : lane ^ operand;
    return source <= last ? source : lane;
}

u64 shuffle(WarpOp op, u32 mask, u64 value, u32 operand, u32 width) {
    Thread& thread = self();
    if (width - 1 >= LANES || (width & (width - 1))) {
        fail(thread, CALLER, "%s has width %d; use a power of two up to 32", name_of(op), int(width));
    }
    thread.warp->source[thread.lane()] = source_lane(op, thread.lane(), operand, width);
    return meet(thread, CALLER, op, mask, value);
}

// Explains a warp in which some lanes wait for a warp operation and none can run.
inline void fail_stuck_warp(const Warp& warp) {
    const u32 lane = lowest(warp.waiting);
    const Thread& thread = *warp.threads[lane];
    const u64 own = warp.meeting[lane];
    for (u32 others = mask_of(own) & warp.live; others; others &= others - 1) {
        const u32 other = lowest(others);
        if (warp.at_barrier >> other & 1) {
            return fail(thread, thread.site,
                        "deadlock: %s with mask 0x%08x waits for lane %u, which is at __syncthreads",
                        name_of(op_of(own)), mask_of(own), other);
        }
        if (const u64 theirs = warp.meeting[other]; theirs != own) {
            return fail(thread, thread.site,
                        "wrong lane mask: %s with mask 0x%08x meets lane %u in %s with mask 0x%08x",
                        name_of(op_of(own)), mask_of(own), other, name_of(op_of(theirs)), mask_of(theirs));
        }
    }
}

inline void try_to_open_barrier(Block& block, u32 warps) {
    if (block.at_barrier == 0 || block.at_barrier < block.live) return;
    block.last_votes = {block.votes, block.at_barrier};
    block.votes = block.at_barrier = 0;
    for (u32 k = 0; k < warps; k++) {
        block.warps[k].ready |= block.warps[k].at_barrier;
        block.warps[k].at_barrier = 0;
    }
}

Votes barrier(bool vote, u32 line) {
    Thread& thread = self();
    Block& block = *thread.block;
    if (block.at_barrier > 0 && block.barrier_line != line) {
        fail(thread, CALLER, "deadlock: divergent barrier; this thread is at the one on line %u, and others on line %u",
             line, block.barrier_line);
    }
    block.barrier_line = line;
    block.at_barrier++;
    block.votes += vote;
    thread.warp->at_barrier |= 1u << thread.lane();
    try_to_open_barrier(block, thread.launch->warps());
    suspend(thread);
    return block.last_votes;
}

// Suspends a thread that could go on.
inline void step_aside(Thread& thread, const void* site) {
    thread.site = site;
    thread.warp->ready |= 1u << thread.lane();
    suspend(thread);
}

void yield() {
    Thread& thread = self();
    thread.launch->yielded = true;
    thread.block->last_to_yield = &thread;
    step_aside(thread, CALLER);
}

// Whoever waited only for this thread goes on without it.
inline void exit_thread(Thread& thread) {
    Warp& warp = *thread.warp;
    warp.live &= ~(1u << thread.lane());
    thread.block->live--;
    thread.launch->progress++;
    for_each_lane(warp.waiting, [&](u32 lane) {
        if (warp.waiting >> lane & 1) try_to_meet(warp, warp.meeting[lane]);
    });
    try_to_open_barrier(*thread.block, thread.launch->warps());
    suspend(thread);
}

}  // namespace emulator
