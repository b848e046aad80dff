// The emulator's runtime. It is compiled once, without instrumentation, and linked into each kernel's module.
//
// A launch runs on the host thread that asked for it, with a fiber for each thread of each resident block.
#if defined(__clang__) || __GNUC__ < 11
#error "the emulator needs GCC 11 or newer; install g++, or set CXX"
#endif

#include "runtime/checks.hpp"
#include "runtime/scheduler.hpp"
#include "runtime/sync.hpp"
