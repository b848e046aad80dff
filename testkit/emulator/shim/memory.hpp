// Atomics, loads and stores with cache hints, and memcpy.
#pragma once

// A launch runs on one host thread, which changes fibers before a read but never before a write.
// So a read followed by a write is atomic.
#define EMULATOR_ATOMIC(name, T, updated) \
    inline T name(T* at, T value) {       \
        volatile T* word = at;            \
        const T old = *word;              \
        *word = (updated);                \
        return old;                       \
    }

// These two build locks: one that changes nothing is waiting for another thread.
#define EMULATOR_EXCHANGES(T)                                               \
    inline T atomicCAS(T* at, T expected, T value) {                        \
        volatile T* word = at;                                              \
        const T old = *word;                                                \
        if (old != expected || old == value) return emulator::yield(), old; \
        return *word = value, old;                                          \
    }                                                                       \
    inline T atomicExch(T* at, T value) {                                   \
        volatile T* word = at;                                              \
        const T old = emulator::load_unwritten(at);                         \
        *word = value;                                                      \
        if (old == value) emulator::yield();                                \
        return old;                                                         \
    }

#define EMULATOR_INTEGER_ATOMICS(T)                \
    EMULATOR_ATOMIC(atomicMin, T, min(old, value)) \
    EMULATOR_ATOMIC(atomicMax, T, max(old, value)) \
    EMULATOR_ATOMIC(atomicAnd, T, (old & value))   \
    EMULATOR_ATOMIC(atomicOr, T, (old | value))    \
    EMULATOR_ATOMIC(atomicXor, T, (old ^ value))

namespace emulator {

// Loads a value that may never have been written, for a kernel that then ignores it. Bounds are still checked.
template <class T>
__attribute__((no_sanitize("thread"), noinline)) T load_unwritten(const T* from) {
    check_bounds(from, sizeof(T));
    return *from;
}

}  // namespace emulator

EMULATOR_INTEGER_ATOMICS(int)
EMULATOR_INTEGER_ATOMICS(unsigned)
EMULATOR_INTEGER_ATOMICS(long long)
EMULATOR_INTEGER_ATOMICS(unsigned long long)
EMULATOR_EXCHANGES(int)
EMULATOR_EXCHANGES(unsigned)
EMULATOR_EXCHANGES(unsigned long long)
EMULATOR_ATOMIC(atomicExch, float, value)
EMULATOR_ATOMIC(atomicAdd, int, unsigned(old) + value)
EMULATOR_ATOMIC(atomicAdd, unsigned, old + value)
EMULATOR_ATOMIC(atomicAdd, unsigned long long, old + value)
EMULATOR_ATOMIC(atomicAdd, float, old + value)
EMULATOR_ATOMIC(atomicAdd, double, old + value)
EMULATOR_ATOMIC(atomicSub, int, unsigned(old) - value)
EMULATOR_ATOMIC(atomicSub, unsigned, old - value)
EMULATOR_ATOMIC(atomicInc, unsigned, old >= value ? 0 : old + 1)
EMULATOR_ATOMIC(atomicDec, unsigned, old == 0 || old > value ? value : old - 1)

namespace emulator {

// Keeps a parameter out of template deduction.
template <class T>
struct Exactly {
    using Type = T;
};

}  // namespace emulator

#define EMULATOR_LOAD(name) \
    template <class T>      \
    T name(const T* from) { \
        return *from;       \
    }

#define EMULATOR_STORE(name)                                      \
    template <class T>                                            \
    void name(T* to, typename emulator::Exactly<T>::Type value) { \
        *to = value;                                              \
    }

EMULATOR_LOAD(__ldg)
EMULATOR_LOAD(__ldca)
EMULATOR_LOAD(__ldcg)
EMULATOR_LOAD(__ldcs)
EMULATOR_STORE(__stcg)
EMULATOR_STORE(__stcs)

inline void* memcpy(void* to, const void* from, size_t bytes) {
    emulator::check_read(from, bytes);
    emulator::check_write(to, bytes);
    return __builtin_memcpy(to, from, bytes);
}

inline void* memset(void* to, int byte, size_t bytes) {
    emulator::check_write(to, bytes);
    return __builtin_memset(to, byte, bytes);
}

extern "C" int printf(const char* format, ...);
