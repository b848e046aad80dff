// Barriers, fences and warp operations.
#pragma once

inline void __syncthreads(unsigned line = __builtin_LINE()) { emulator::barrier(false, line); }
inline int __syncthreads_count(int vote, unsigned line = __builtin_LINE()) { return emulator::barrier(vote, line).yes; }
inline int __syncthreads_or(int vote, unsigned line = __builtin_LINE()) {
    return emulator::barrier(vote, line).yes > 0;
}
inline int __syncthreads_and(int vote, unsigned line = __builtin_LINE()) {
    const emulator::Votes votes = emulator::barrier(vote, line);
    return votes.yes == votes.threads;
}

// Memory is sequentially consistent here, so a fence has only the compiler to hold back.
inline void __threadfence() { asm volatile("" ::: "memory"); }
inline void __threadfence_block() { __threadfence(); }
inline void __nanosleep(unsigned) { emulator::yield(); }

#define EMULATOR_WARP(op, mask, value) emulator::warp_operation(emulator::WarpOp::op, mask, value)

inline void __syncwarp(unsigned mask = ~0u) { EMULATOR_WARP(Sync, mask, 0); }
inline unsigned __ballot_sync(unsigned mask, int vote) { return EMULATOR_WARP(Ballot, mask, vote != 0); }
inline int __any_sync(unsigned mask, int vote) { return EMULATOR_WARP(Any, mask, vote != 0); }
inline int __all_sync(unsigned mask, int vote) { return EMULATOR_WARP(All, mask, vote != 0); }

#if __CUDA_ARCH__ >= 800
#define EMULATOR_REDUCTIONS(T)                                                                     \
    inline T __reduce_add_sync(unsigned mask, T value) { return EMULATOR_WARP(Add, mask, value); } \
    inline T __reduce_min_sync(unsigned mask, T value) { return EMULATOR_WARP(Min, mask, value); } \
    inline T __reduce_max_sync(unsigned mask, T value) { return EMULATOR_WARP(Max, mask, value); }

EMULATOR_REDUCTIONS(int)
EMULATOR_REDUCTIONS(unsigned)
inline unsigned __reduce_or_sync(unsigned mask, unsigned value) { return EMULATOR_WARP(Or, mask, value); }
inline unsigned __reduce_and_sync(unsigned mask, unsigned value) { return EMULATOR_WARP(And, mask, value); }
#endif

#define EMULATOR_SHUFFLE(name, op, T, Bits)                                                                      \
    inline T name(unsigned mask, T value, unsigned operand, int width = 32) {                                    \
        const Bits bits = __builtin_bit_cast(Bits, value);                                                       \
        return __builtin_bit_cast(T, Bits(emulator::shuffle(emulator::WarpOp::op, mask, bits, operand, width))); \
    }

// The operations that CUDA has for each scalar of 32 or 64 bits.
#define EMULATOR_LANE_VALUE(T, Bits)                                           \
    EMULATOR_SHUFFLE(__shfl_sync, Shuffle, T, Bits)                            \
    EMULATOR_SHUFFLE(__shfl_up_sync, ShuffleUp, T, Bits)                       \
    EMULATOR_SHUFFLE(__shfl_down_sync, ShuffleDown, T, Bits)                   \
    EMULATOR_SHUFFLE(__shfl_xor_sync, ShuffleXor, T, Bits)                     \
    inline unsigned __match_any_sync(unsigned mask, T value) {                 \
        return EMULATOR_WARP(MatchAny, mask, __builtin_bit_cast(Bits, value)); \
    }

EMULATOR_LANE_VALUE(int, emulator::u32)
EMULATOR_LANE_VALUE(unsigned, emulator::u32)
EMULATOR_LANE_VALUE(float, emulator::u32)
EMULATOR_LANE_VALUE(long, emulator::u64)
EMULATOR_LANE_VALUE(unsigned long, emulator::u64)
EMULATOR_LANE_VALUE(long long, emulator::u64)
EMULATOR_LANE_VALUE(unsigned long long, emulator::u64)
EMULATOR_LANE_VALUE(double, emulator::u64)
