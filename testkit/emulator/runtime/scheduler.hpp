// Runs a grid: a few blocks at a time, their warps and their lanes all in seeded order.
//
// In a round, each ready lane of one warp runs until it next waits. A warp's turn is a few rounds, and a block's
// turn is a few turns for each of its warps.
#pragma once
#include <stddef.h>
#include <string.h>
#include <time.h>

#include "runtime/checks.hpp"

namespace emulator {

constexpr u32 MAX_ROUNDS_IN_TURN = 32;
constexpr u32 MAX_PASSES_IN_TURN = 8;
constexpr u32 ROUNDS_BETWEEN_CLOCKS = 1024;

// It is a deadlock when every resident block has waited for this many rounds without progress.
constexpr u32 MAX_IDLE_ROUNDS = 50'000;

constexpr u64 STACKS_BYTES = STACK_BYTES * RESIDENT_BLOCKS * MAX_WARPS * LANES;

// The rest of the module's thread-local storage is the kernel's __shared__ variables. They follow this one,
// because it alone has an initial value.
alignas(16) thread_local char before_shared[16] = {1};

Index thread_index() { return {self().index}; }
Index block_index() { return {self().block->index}; }
Index block_size() { return {self().launch->request->threads}; }
Index grid_size() { return {self().launch->request->blocks}; }
void* dynamic_shared() { return self().block->dynamic_shared; }

inline u64 static_shared_bytes() {
    return find_segment([](const Elf64_Phdr& segment) { return segment.p_type == PT_TLS; })->p_memsz -
           sizeof before_shared;
}

// Processor time, so that a busy machine fails no launch.
inline double seconds_used() {
    timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return now.tv_sec + 1e-9 * now.tv_nsec;
}

inline void shuffled_range(Launch& launch, u32* order, u32 count) {
    for (u32 k = 0; k < count; k++) {
        const u32 other = u64(launch.draw()) * (k + 1) >> 32;
        order[k] = k;
        order[k] = order[other];
        order[other] = k;
    }
}

inline void thread_main() {
    Thread& thread = self();
    run_kernel(thread.launch->request->arguments);
    exit_thread(thread);
}

inline void start_block(Launch& launch, Block& block, u32 index) {
    const u32 threads = launch.request->threads;
    memset(&block, 0, offsetof(Block, warps));
    block.index = index;
    block.live = threads;
    memset(block.dynamic_shared, POISON, launch.request->dynamic_shared_bytes);
    memset(block.saved_shared, POISON, launch.static_shared.bytes);
    const uintptr_t stacks = launch.stacks.start + (&block - launch.blocks) * threads * STACK_BYTES;
    for (u32 k = 0; k < threads; k++) {
        Warp& warp = block.warps[k / LANES];
        if (k % LANES == 0) memset(&warp, 0, offsetof(Warp, threads));
        Thread& thread = thread_of_stack(stacks + k * STACK_BYTES);
        thread = {nullptr, &launch, &block, &warp, nullptr, k, FUEL};
        prepare_fiber(thread, thread_main);
        warp.threads[k % LANES] = &thread;
        warp.ready = warp.live |= 1u << k % LANES;
    }
}

inline void swap_in_shared(Launch& launch, Block& block) {
    if (launch.owner_of_shared == &block) return;
    void* shared = reinterpret_cast<void*>(launch.static_shared.start);
    if (launch.owner_of_shared) memcpy(launch.owner_of_shared->saved_shared, shared, launch.static_shared.bytes);
    memcpy(shared, block.saved_shared, launch.static_shared.bytes);
    launch.owner_of_shared = &block;
}

inline void note_idle_round(Launch& launch, Block& block) {
    if (block.progress_seen != launch.progress) block.idle_rounds = 0;
    block.progress_seen = launch.progress;
    block.idle_rounds++;
    for (const Block& other : launch.blocks) {
        if (other.live > 0 && (other.progress_seen != launch.progress || other.idle_rounds < MAX_IDLE_ROUNDS)) return;
    }
    fail(*block.last_to_yield, block.last_to_yield->site,
         "deadlock: this thread spins, and no running block writes to a buffer; %u blocks run at a time",
         RESIDENT_BLOCKS);
}

inline void check_clock(Launch& launch, const Thread& thread) {
    if (launch.deadline == 0) launch.deadline = seconds_used() + launch.request->seconds;
    if (seconds_used() > launch.deadline) {
        fail(thread, thread.site, "deadlock or endless loop: still running after %g seconds", launch.request->seconds);
    }
}

// Gives a warp its turn, and returns whether it ended with a thread waiting for some other warp or block.
inline bool run_warp(Launch& launch, Block& block, Warp& warp) {
    for (u32 rounds = 1 + launch.draw() % MAX_ROUNDS_IN_TURN; rounds > 0 && warp.ready && !launch.failed; rounds--) {
        if (++launch.rounds % ROUNDS_BETWEEN_CLOCKS == 0) check_clock(launch, *warp.threads[lowest(warp.ready)]);
        if (launch.failed) break;
        const u32 order = launch.draw();
        warp.cursor = order % LANES;
        warp.stride = order / LANES % LANES | 1;
        warp.round = warp.ready;
        warp.ready = 0;
        launch.yielded = launch.preempted = false;
        emulator_switch(&launch.scheduler, next_in_round(warp).stack_pointer);
        if (launch.failed) break;
        if (warp.waiting && !warp.ready) fail_stuck_warp(warp);
        if (launch.yielded) note_idle_round(launch, block);
        if (launch.yielded || launch.preempted) return true;
    }
    return false;
}

inline void run_block(Launch& launch, Block& block) {
    swap_in_shared(launch, block);
    bool waits = false;
    for (u32 passes = 1 + launch.draw() % MAX_PASSES_IN_TURN; passes > 0 && block.live > 0 && !waits; passes--) {
        u32 order[MAX_WARPS];
        shuffled_range(launch, order, launch.warps());
        for (u32 k = 0; k < launch.warps(); k++) waits |= run_warp(launch, block, block.warps[order[k]]);
    }
    if (block.live == 0) launch.owner_of_shared = nullptr;
}

// Blocks start in shuffled groups of as many as are resident. So, as on a GPU, a block may start before one with
// a lower index, but can wait for it.
inline void run_grid(Launch& launch) {
    const u32 blocks = launch.request->blocks;
    u32 started = 0, running = 0, order[RESIDENT_BLOCKS];
    while ((started < blocks || running > 0) && !launch.failed) {
        Block& block = launch.blocks[launch.draw() % RESIDENT_BLOCKS];
        if (block.live == 0) {
            if (started == blocks) continue;
            const u32 place = started % RESIDENT_BLOCKS, left = blocks - started;
            if (place == 0) shuffled_range(launch, order, left < RESIDENT_BLOCKS ? left : RESIDENT_BLOCKS);
            start_block(launch, block, started - place + order[place]);
            started++, running++;
        }
        run_block(launch, block);
        running -= block.live == 0;
    }
}

#pragma GCC visibility push(default)
extern "C" {

u64 emulator_workspace_bytes() { return sizeof(Launch) + STACK_BYTES + STACKS_BYTES; }
u64 emulator_static_shared_bytes() { return static_shared_bytes(); }

// Runs the module's kernel, and returns whether it finished without a failure.
bool emulator_launch(Request* request) {
    Launch& launch = *reinterpret_cast<Launch*>(request->workspace);
    memset(&launch, 0, offsetof(Launch, blocks));
    for (Block& block : launch.blocks) block.live = 0;
    launch.request = request;
    launch.random = request->seed;
    launch.stacks = {(uintptr_t(&launch + 1) / STACK_BYTES + 1) * STACK_BYTES, STACKS_BYTES};
    launch.static_shared = {uintptr_t(before_shared) + sizeof before_shared, static_shared_bytes()};
    run_grid(launch);
    return !launch.failed;
}

}  // extern "C"
#pragma GCC visibility pop

}  // namespace emulator
