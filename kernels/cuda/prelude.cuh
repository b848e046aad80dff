// The names that every nearkin kernel starts from. NVRTC has no standard headers, so this stands in for them.
//
// All inline PTX lives here, each piece beside a portable twin that a host compiler takes when
// NEARKIN_EMULATED is defined.
#pragma once
#include "nearkin/u128.cuh"

namespace nearkin {

using u8 = unsigned char;
using u16 = unsigned short;
using u32 = unsigned int;
using u64 = unsigned long long;
using i32 = int;
using i64 = long long;

constexpr u32 WARP_SIZE = 32;
constexpr u32 FULL_WARP = 0xffffffffu;

// Grids and blocks are one-dimensional, and blocks are whole warps.
__device__ inline u32 lane_index() { return threadIdx.x % WARP_SIZE; }
__device__ inline u32 warp_in_block() { return threadIdx.x / WARP_SIZE; }
__device__ inline u64 thread_in_grid() { return u64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline u64 threads_in_grid() { return u64(gridDim.x) * blockDim.x; }

// The mask of the lanes before the calling one.
__device__ inline u32 lanes_below() { return (1u << lane_index()) - 1; }

template <class T>
__device__ inline T infinity() {
    return T(__uint_as_float(0x7f800000u));
}

// The first index in [low, high) for which `is_before` is false, given that it is true for a prefix.
template <class IsBefore>
__device__ inline u32 partition_point(u32 low, u32 high, IsBefore is_before) {
    while (low < high) {
        u32 middle = low + (high - low) / 2;
        if (is_before(middle)) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

// Holds NO_FAULT, or the fault with the lowest index that any thread has met. It is `FaultSlot` of data/fault.rs.
using FaultSlot = u64;
constexpr FaultSlot NO_FAULT = ~0ull;

// Notes that element `index` (below 2^56) broke the rule numbered `code`.
__device__ inline void record_fault(FaultSlot* slot, u8 code, u64 index) { atomicMin(slot, index << 8 | code); }

#ifdef NEARKIN_EMULATED

template <class T>
inline T* dynamic_shared() {
    return static_cast<T*>(::emulator::dynamic_shared());
}

inline u32 load_relaxed(const u32* from) { return ::emulator::yield(), *static_cast<const volatile u32*>(from); }
inline u64 load_relaxed(const u64* from) { return ::emulator::yield(), *static_cast<const volatile u64*>(from); }
inline void store_relaxed(u32* to, u32 value) { ::emulator::yield(), *static_cast<volatile u32*>(to) = value; }
inline void store_relaxed(u64* to, u64 value) { ::emulator::yield(), *static_cast<volatile u64*>(to) = value; }

inline void await_earlier_kernels() {}

inline u32 bit_or_zero(u32 position) { return position < 32 ? 1u << position : 0; }
inline u32 match_low_byte(u32 word) { return __match_any_sync(FULL_WARP, word & 0xff); }

inline float quick_rsqrt(float value) { return rsqrt(fabs(value) < 0x1p-126f ? 0.0f : value); }

template <class Record>
inline void start_copy(Record* to_shared, const Record* from) {
    *to_shared = *from;
}
inline void finish_copies() {}

inline void atomic_add_four(float* to, const float (&values)[4]) {
    for (int k = 0; k < 4; k++) atomicAdd(to + k, values[k]);
}

#else

// The block's shared memory whose size the launch gave, aligned to 16 bytes.
template <class T>
__device__ inline T* dynamic_shared() {
    extern __shared__ __align__(16) u8 dynamic_shared_bytes[];
    return reinterpret_cast<T*>(dynamic_shared_bytes);
}

// Loads and stores of one word that other blocks see while the kernel runs. They order nothing else.
__device__ inline u32 load_relaxed(const u32* from) {
    u32 value;
    asm volatile("ld.relaxed.gpu.u32 %0, [%1];" : "=r"(value) : "l"(from) : "memory");
    return value;
}
__device__ inline u64 load_relaxed(const u64* from) {
    u64 value;
    asm volatile("ld.relaxed.gpu.u64 %0, [%1];" : "=l"(value) : "l"(from) : "memory");
    return value;
}
__device__ inline void store_relaxed(u32* to, u32 value) {
    asm volatile("st.relaxed.gpu.u32 [%0], %1;" : : "l"(to), "r"(value) : "memory");
}
__device__ inline void store_relaxed(u64* to, u64 value) {
    asm volatile("st.relaxed.gpu.u64 [%0], %1;" : : "l"(to), "l"(value) : "memory");
}

// The first statement of a kernel whose grid is `starting_early`. It returns when the writes of the kernel before are
// visible. The compiler may move an `__ldg` above it, unless its address or its branch needs a plain load.
__device__ inline void await_earlier_kernels() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" : : : "memory");
#endif
}

// The word with only this bit set, or zero from position 32 on, where a shift in C++ is undefined.
__device__ inline u32 bit_or_zero(u32 position) {
    u32 word;
    asm("shl.b32 %0, 1, %1;" : "=r"(word) : "r"(position));
    return word;
}

// The lanes whose word has the same low byte as the caller's. All 32 lanes must call it.
// It votes on each bit. Written in C++, that compiles to twice the instructions.
__device__ inline u32 match_low_byte(u32 word) {
    u32 same = FULL_WARP;
#pragma unroll
    for (u32 bit = 1; bit < 0x100; bit *= 2) {
        u32 agreeing;
        asm volatile(
            "{ .reg .pred is_set; setp.ne.u32 is_set, %1, 0; vote.sync.ballot.b32 %0, is_set, -1;"
            "  @!is_set not.b32 %0, %0; }"
            : "=r"(agreeing)
            : "r"(word & bit));
        same &= agreeing;
    }
    return same;
}

// One instruction, good to two units in the last place. It takes a subnormal value for zero.
__device__ inline float quick_rsqrt(float value) {
    float result;
    asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(value));
    return result;
}

// Copies a record of whole, aligned 16-byte words from global to shared memory, without passing through registers.
// The calling thread may read it after `finish_copies`, and others after a barrier that follows that.
template <class Record>
__device__ inline void start_copy(Record* to_shared, const Record* from) {
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (u32 offset = 0; offset < sizeof(Record); offset += 16) {
        asm volatile("cp.async.ca.shared.global [%0], [%1], 16;"
                     :
                     : "r"(u32(__cvta_generic_to_shared(to_shared)) + offset), "l"((const u8*)from + offset)
                     : "memory");
    }
#else
    *to_shared = *from;
#endif
}
__device__ inline void finish_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" : : : "memory");
#endif
}

// Adds atomically to each of four floats in global memory, which are aligned to 16 bytes. It flushes subnormals.
__device__ inline void atomic_add_four(float* to, const float (&values)[4]) {
#if __CUDA_ARCH__ >= 900 && __CUDACC_VER_MAJOR__ * 100 + __CUDACC_VER_MINOR__ >= 1201
    asm volatile("red.global.add.v4.f32 [%0], {%1, %2, %3, %4};"
                 :
                 : "l"(__cvta_generic_to_global(to)), "f"(values[0]), "f"(values[1]), "f"(values[2]), "f"(values[3])
                 : "memory");
#else
#pragma unroll
    for (int k = 0; k < 4; k++) atomicAdd(to + k, values[k]);
#endif
}

#endif

__device__ inline double quick_rsqrt(double value) { return rsqrt(value); }

// How a kernel that may run long tells the waiting host how far it is, and learns that it should stop.
// It is `Watch` of device/progress.rs, which says what a stopped kernel owes those behind it.
struct Watch {
    static constexpr u32 STOP_WORDS = 16;
    u64* words;  // Null if nobody is watching.
    u64 ticket;

    // The last report counts, so let one thread of a few make it, for work that is taken roughly in order.
    __device__ void report(u64 done, u64 total) const {
        if (words)
            store_relaxed(words + STOP_WORDS, ticket << 32 | __float_as_uint(float(done) / float(total ? total : 1)));
    }

    // One load from the L2 cache. The answer can change between two threads' calls, so threads that must stay
    // together take it from one of them, or from `warp_is_stopped` or `block_is_stopped`, which all of them must call.
    __device__ bool is_stopped() const { return words && load_relaxed(words + ticket % STOP_WORDS) == ticket; }
    __device__ bool warp_is_stopped() const { return words && __any_sync(FULL_WARP, is_stopped()); }
    __device__ bool block_is_stopped() const { return words && __syncthreads_or(threadIdx.x == 0 && is_stopped()); }
};

// Marks an output that a stopped kernel leaves unfinished.
__device__ inline void record_stop(FaultSlot* slot) { atomicMin(slot, NO_FAULT - 1); }

}  // namespace nearkin
