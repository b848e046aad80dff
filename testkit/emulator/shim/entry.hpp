// Calls a kernel with arguments that arrive as pointers to their bytes.
#pragma once

namespace emulator {

template <u32... Positions>
struct Sequence {};

template <u32 Count, u32... Positions>
struct CountTo : CountTo<Count - 1, Count - 1, Positions...> {};

template <u32... Positions>
struct CountTo<0, Positions...> : Sequence<Positions...> {};

// The arguments are host memory, which a checked read would refuse.
template <auto Kernel, class... Parameters, u32... Positions>
__attribute__((no_sanitize("thread"))) void unpack(void (*)(Parameters...), Sequence<Positions...>,
                                                   Arguments arguments) {
    Kernel(*static_cast<const Parameters*>(arguments[Positions])...);
}

template <auto Kernel, class... Parameters>
void call(void (*kernel)(Parameters...), Arguments arguments) {
    unpack<Kernel>(kernel, CountTo<sizeof...(Parameters)>{}, arguments);
}

template <class... Parameters>
constexpr Signature signature_of(void (*)(Parameters...)) {
    return {sizeof...(Parameters), {sizeof(Parameters)...}};
}

}  // namespace emulator

// Makes the kernel that the expression names the module's own.
#define EMULATOR_ENTRY(...)                                                                               \
    constexpr auto emulator_kernel = &__VA_ARGS__;                                                        \
    void emulator::run_kernel(Arguments arguments) { call<emulator_kernel>(emulator_kernel, arguments); } \
    extern "C" __attribute__((visibility("default"))) constexpr emulator::Signature emulator_signature =  \
        emulator::signature_of(emulator_kernel);
