// Fibers: finding the current one, switching between them, and abandoning them all on a failure.
#pragma once
#include <elf.h>
#include <stdarg.h>
#include <stdio.h>

#include "runtime/state.hpp"

// The linker's name for the start of this module.
extern "C" __attribute__((visibility("hidden"))) const Elf64_Ehdr __ehdr_start;

// Pushes the registers that a call preserves, stores the stack pointer in `from`, and resumes the stack `to`.
extern "C" __attribute__((visibility("hidden"))) void emulator_switch(void** from, void* to);

// clang-format off
#if defined(__x86_64__)
asm(R"(
    .pushsection .text
    .p2align 4
emulator_switch:
    push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15
    mov %rsp, (%rdi)
    mov %rsi, %rsp
    pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp
    ret
    .popsection
)");
// The last word stands for a caller's return address, which aligns the stack as a function expects.
constexpr int FIRST_FRAME_WORDS = 8, RESUME_WORD = 6;
#elif defined(__aarch64__)
asm(R"(
    .pushsection .text
    .p2align 4
emulator_switch:
    sub sp, sp, #160
    stp x19, x20, [sp, #0];  stp x21, x22, [sp, #16];  stp x23, x24, [sp, #32]
    stp x25, x26, [sp, #48]; stp x27, x28, [sp, #64];  stp x29, x30, [sp, #80]
    stp d8, d9, [sp, #96];   stp d10, d11, [sp, #112]; stp d12, d13, [sp, #128]; stp d14, d15, [sp, #144]
    mov x9, sp
    str x9, [x0]
    mov sp, x1
    ldp x19, x20, [sp, #0];  ldp x21, x22, [sp, #16];  ldp x23, x24, [sp, #32]
    ldp x25, x26, [sp, #48]; ldp x27, x28, [sp, #64];  ldp x29, x30, [sp, #80]
    ldp d8, d9, [sp, #96];   ldp d10, d11, [sp, #112]; ldp d12, d13, [sp, #128]; ldp d14, d15, [sp, #144]
    add sp, sp, #160
    ret
    .popsection
)");
constexpr int FIRST_FRAME_WORDS = 20, RESUME_WORD = 11;
#endif
// clang-format on

#define CALLER __builtin_return_address(0)

namespace emulator {

inline uintptr_t stack_address() { return reinterpret_cast<uintptr_t>(__builtin_frame_address(0)); }

inline Thread& thread_of_stack(uintptr_t inside) {
    return reinterpret_cast<Thread*>((inside / STACK_BYTES + 1) * STACK_BYTES)[-1];
}

// The running thread. Only a fiber may call this.
inline Thread& self() { return thread_of_stack(stack_address()); }

// Makes the next switch to `thread` call `main`, which must not return.
inline void prepare_fiber(Thread& thread, void (*main)()) {
    void** frame = reinterpret_cast<void**>(&thread) - FIRST_FRAME_WORDS;
    frame[RESUME_WORD] = reinterpret_cast<void*>(main);
    thread.stack_pointer = frame;
}

// Takes the next lane out of a round that is not over.
inline Thread& next_in_round(Warp& warp) {
    u32 lane = warp.cursor;
    do lane = (lane + warp.stride) % LANES;
    while (!(warp.round >> lane & 1));
    warp.cursor = lane;
    warp.round ^= 1u << lane;
    return *warp.threads[lane];
}

// Passes control to the next lane of the round, or after the last one to the scheduler.
inline void suspend(Thread& thread) {
    Warp& warp = *thread.warp;
    emulator_switch(&thread.stack_pointer, warp.round ? next_in_round(warp).stack_pointer : thread.launch->scheduler);
}

// Fails the launch, blaming `thread` at the return address `site`. On a fiber, it does not return.
__attribute__((cold, format(printf, 3, 4))) inline void fail(const Thread& thread, const void* site, const char* format,
                                                             ...) {
    Launch& launch = *thread.launch;
    Request& request = *launch.request;
    va_list values;
    va_start(values, format);
    vsnprintf(request.failure, sizeof request.failure, format, values);
    va_end(values);
    request.failed_block = thread.block->index;
    request.failed_thread = thread.index;
    request.failed_offset = site ? uintptr_t(site) - 1 - uintptr_t(&__ehdr_start) : 0;
    launch.failed = true;
    if (launch.stacks.holds(stack_address(), 1)) emulator_switch(&self().stack_pointer, launch.scheduler);
}

// The first segment of this module that `matches`, or null.
template <class Predicate>
const Elf64_Phdr* find_segment(Predicate matches) {
    const auto* segments = reinterpret_cast<const Elf64_Phdr*>(uintptr_t(&__ehdr_start) + __ehdr_start.e_phoff);
    for (int k = 0; k < __ehdr_start.e_phnum; k++) {
        if (matches(segments[k])) return &segments[k];
    }
    return nullptr;
}

}  // namespace emulator
