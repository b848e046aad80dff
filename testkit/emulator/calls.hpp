// The calls through which a kernel reaches the emulator's runtime. Both sides include this.
#pragma once

namespace emulator {

using u32 = unsigned int;
using u64 = unsigned long long;

struct Index {
    u32 x;
};

// Each is fixed for the life of a thread.
__attribute__((const)) Index thread_index();
__attribute__((const)) Index block_index();
__attribute__((const)) Index block_size();
__attribute__((const)) Index grid_size();
__attribute__((const)) void* dynamic_shared();

// Lets other threads and blocks run. A thread calls it while it waits for one of them.
void yield();

enum class WarpOp : u32 {
    Sync,
    Shuffle,
    ShuffleUp,
    ShuffleDown,
    ShuffleXor,
    Ballot,
    Any,
    All,
    MatchAny,
    Add,
    Min,
    Max,
    Or,
    And,
};

// Waits for the live lanes of `mask`, and returns the caller's result. Min and Max compare as signed 64-bit values.
u64 warp_operation(WarpOp op, u32 mask, u64 value);
u64 shuffle(WarpOp op, u32 mask, u64 value, u32 operand, u32 width);

struct Votes {
    u32 yes;
    u32 threads;
};

// Waits for the live threads of the block, which must all come from the same `line`.
Votes barrier(bool vote, u32 line);

// Checks an access that the compiler does not instrument.
void check_read(const void* from, u64 bytes);
void check_write(void* to, u64 bytes);
void check_bounds(const void* at, u64 bytes);

constexpr u32 MAX_PARAMETERS = 64;

// The one kernel of a module. Mirrors `Signature` in module.rs.
struct Signature {
    u32 parameters;
    u32 sizes[MAX_PARAMETERS];
};

using Arguments = const void* const*;
void run_kernel(Arguments arguments);

}  // namespace emulator
