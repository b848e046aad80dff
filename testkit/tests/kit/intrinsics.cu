// What CUDA's intrinsics return. The same expectations hold the emulator and a real GPU.
//
// Launch: one block of 64 threads.
// Writes: failed[line] = 1 for each check that fails; failed[0] = 1 at the end.
#include "nearkin/prelude.cuh"
using namespace nearkin;

#define CHECK(...) \
    if (!(__VA_ARGS__)) failed[__LINE__] = 1

// Hides a value from the compiler, so that the instruction runs.
template <class T>
__device__ T opaque(T value) {
    volatile T hidden = value;
    return hidden;
}

__global__ void bits(u32* failed) {
    const u32 word = opaque(0x00f01200u), zero = opaque(0u);
    const u64 wide = u64(word) << 32;
    CHECK(__popc(word) == 6 && __popcll(wide | 1) == 7);
    CHECK(__ffs(word) == 10 && __ffsll(wide) == 42 && __ffs(zero) == 0 && __ffsll(zero) == 0);
    CHECK(__clz(word) == 8 && __clzll(word) == 40 && __clz(zero) == 32 && __clzll(zero) == 64);
    CHECK(__brev(word) == 0x00480f00u && __brevll(wide | 1) == 0x8000000000480f00ull);
    CHECK(__fns(word, 0, 1) == 9 && __fns(word, 9, 3) == 20 && __fns(word, 0, 7) == ~0u);
    CHECK(__fns(word, 20, -2) == 12 && __fns(word, 9, 0) == 9 && __fns(word, 10, 0) == ~0u);

    const u32 low = opaque(0x33221100u), high = opaque(0x77665544u);
    CHECK(__funnelshift_l(low, high, zero + 40) == 0x66554433u && __funnelshift_l(low, high, zero) == high);
    CHECK(__funnelshift_r(low, high, zero + 40) == 0x44332211u && __funnelshift_r(low, high, zero) == low);
    CHECK(__funnelshift_lc(low, high, zero + 40) == low && __funnelshift_rc(low, high, zero + 40) == high);
    CHECK(__byte_perm(low, high, 0x1725) == 0x11772255u);
    CHECK(__umulhi(high, 256) == 0x77 && __umul64hi(wide, 1ull << 32) == word);

    CHECK(__float_as_uint(opaque(1.0f)) == 0x3f800000u && __uint_as_float(opaque(0xc0000000u)) == -2.0f);
    CHECK(__float_as_int(opaque(-0.0f)) < 0 && __int_as_float(opaque(0x3f000000)) == 0.5f);
    CHECK(__double_as_longlong(opaque(2.0)) == 1ll << 62 && __longlong_as_double(opaque(1ll << 62)) == 2.0);
    CHECK(__double2hiint(opaque(2.0)) == 1 << 30 && __double2loint(__hiloint2double(1 << 30, opaque(-5))) == -5);

    CHECK(min(opaque(-1), 1) == -1 && max(opaque(-1), 1u) == ~0u && min(wide, 5ull) == 5 && abs(opaque(-3)) == 3);
    CHECK(alignof(float2) == 8 && alignof(float3) == 4 && alignof(float4) == 16 && alignof(double2) == 16);
    CHECK(alignof(int2) == 8 && sizeof(int3) == 12 && alignof(uint4) == 16 && alignof(ulonglong2) == 16);
    CHECK(make_int3(1, 2, 3).z == 3 && make_float4(1, 2, 3, 4).w == 4 && make_uint2(1, 2).x == 1);
    failed[0] = 1;
}

template <class T>
__global__ void reals(u32* failed) {
    const T one = opaque(T(1)), zero = opaque(T(0)), inf = opaque(infinity<T>()), nan = inf * zero;
    const auto is_close = [](T x, double expected) { return fabs(x / expected - 1) < 1e-6; };
    CHECK(sizeof(sqrt(one)) == sizeof(T) && sizeof(fmin(one, one)) == sizeof(T));
    CHECK(fabs(-one) == 1 && copysign(one, -zero) == -1 && signbit(-zero) && !signbit(zero));
    CHECK(fmin(nan, one) == 1 && fmin(one, nan) == 1 && fmax(nan, one) == 1 && fmax(one, nan) == 1);
    CHECK(min(one, nan) == 1 && max(one, -one) == 1 && min(one, -one) == -1);
    CHECK(signbit(fmin(zero, -zero)) && signbit(fmin(-zero, zero)) && !signbit(fmax(-zero, zero)));
    CHECK(floor(-one / 2) == -1 && ceil(one / 2) == 1 && trunc(one * T(-1.5)) == -1);
    CHECK(rint(one * T(2.5)) == 2 && rint(one * T(3.5)) == 4 && round(one * T(2.5)) == 3);
    CHECK(isfinite(one) && !isfinite(inf) && !isfinite(nan) && isnan(nan) && !isnan(inf) && isinf(-inf));
    CHECK(ldexp(one, -3) == 0.125 && ilogb(one * 12) == 3 && ilogb(zero) == -0x7fffffff - 1 &&
          ilogb(inf) == 0x7fffffff);
    CHECK(sqrt(one * 9) == 3 && is_close(rsqrt(one * 4), 0.5));
    CHECK(is_close(exp(one), 2.718281828459045) && is_close(erfc(one), 0.15729920705028513));
    const T small = ldexp(one, sizeof(T) == 4 ? -13 : -30);
    CHECK(fma(one + small, one - small, -one) == -small * small);
    failed[0] = 1;
}

__global__ void rounding(u32* failed) {
    const double small = opaque(0x1p-30), half = opaque(0.5), huge = opaque(1e300), nan = huge * huge * opaque(0.0);
    const float tiny = opaque(0x1p-13f);
    CHECK(__dadd_rn(__dmul_rn(1 + small, 1 - small), -1) == 0 && __dsub_rn(1, small) == 1 - small);
    CHECK(__fadd_rn(__fmul_rn(1 + tiny, 1 - tiny), -1) == 0 && __fmaf_rn(1 + tiny, 1 - tiny, -1) == -tiny * tiny);
    CHECK(__dsqrt_rn(half * 4) == 0x1.6a09e667f3bcdp0);
    CHECK(__double2float_ru(1 + small) == 1 + 0x1p-23f && __double2float_rd(1 + small) == 1);
    CHECK(__double2float_rd(-1 - small) == -1 - 0x1p-23f && __double2float_ru(-1 - small) == -1);
    CHECK(__double2float_rn(1 + small) == 1 && __double2float_ru(half) == 0.5f && __double2float_rd(half) == 0.5f);
    CHECK(__double2float_rd(huge) == 0x1.fffffep127f && isinf(__double2float_ru(huge)));
    CHECK(__double2float_ru(1 / huge) > 0 && __double2float_rd(1 / huge) == 0);
    CHECK(__double2int_rd(-half) == -1 && __double2int_rn(2 + half) == 2 && __double2int_ru(half) == 1);
    CHECK(__double2int_rd(huge) == 0x7fffffff && __double2int_rn(-huge) == -0x7fffffff - 1);
    CHECK(__double2ll_rd(-half) == -1 && __double2ll_rn(huge) == 0x7fffffffffffffff);
    CHECK(__double2uint_rz(-huge) == 0 && __double2uint_rz(huge) == ~0u && __double2uint_rz(1 + half) == 1);
    CHECK(__double2ull_rz(huge) == ~0ull && __double2ull_rz(half * 0x1p64) == 1ull << 63);
    CHECK(__double2int_rd(nan) == -0x7fffffff - 1 && __double2uint_rz(nan) == 1u << 31);
    CHECK(__double2ull_rz(nan) == 1ull << 63 && __float2int_rn(float(nan)) == 0);
    failed[0] = 1;
}

__global__ void warps(u32* failed) {
    const u32 lane = lane_index();
    const u64 wide = u64(lane) << 40 | 1;
    CHECK(__shfl_sync(FULL_WARP, lane, 37) == 5);
    CHECK(__shfl_sync(FULL_WARP, wide, 31 - lane) == (u64(31 - lane) << 40 | 1));
    CHECK(__shfl_sync(FULL_WARP, lane * 0.5, 11, 8) == (lane / 8 * 8 + 3) * 0.5);
    CHECK(__shfl_up_sync(FULL_WARP, lane, 3) == (lane >= 3 ? lane - 3 : lane));
    CHECK(__shfl_up_sync(FULL_WARP, lane, 3, 8) == (lane % 8 >= 3 ? lane - 3 : lane));
    CHECK(__shfl_down_sync(FULL_WARP, float(lane), 5) == (lane < 27 ? lane + 5 : lane));
    CHECK(__shfl_down_sync(FULL_WARP, lane, 5, 16) == (lane % 16 < 11 ? lane + 5 : lane));
    CHECK(__shfl_xor_sync(FULL_WARP, -i32(lane), 21) == -i32(lane ^ 21));
    CHECK(__shfl_xor_sync(FULL_WARP, lane, 8, 8) == (lane & ~8u));
    CHECK(__ballot_sync(FULL_WARP, lane & 2) == 0xccccccccu);
    CHECK(__any_sync(FULL_WARP, lane == 31) && !__any_sync(FULL_WARP, lane == 32));
    CHECK(__all_sync(FULL_WARP, lane + 1) && !__all_sync(FULL_WARP, lane));
    CHECK(__match_any_sync(FULL_WARP, lane % 4) == 0x11111111u << lane % 4);
    CHECK(__match_any_sync(FULL_WARP, wide >> 43 << 43) == 0xffu << lane / 8 * 8);

    const u32 half = lane % 2 ? 0xaaaaaaaau : 0x55555555u;
    if (lane % 2) {
        CHECK(__ballot_sync(half, lane < 8) == 0xaa);
        CHECK(__shfl_xor_sync(half, lane, 2) == (lane ^ 2));
    } else {
        CHECK(__all_sync(half, lane % 2 == 0));
        CHECK(__match_any_sync(half, 7) == half);
    }
    __syncwarp();

#if __CUDA_ARCH__ >= 800
    CHECK(__reduce_add_sync(FULL_WARP, lane) == 496 && __reduce_add_sync(FULL_WARP, -1) == -32);
    CHECK(__reduce_min_sync(FULL_WARP, i32(lane) - 4) == -4 && __reduce_max_sync(FULL_WARP, i32(lane) - 4) == 27);
    CHECK(__reduce_min_sync(FULL_WARP, lane - 4) == 0 && __reduce_max_sync(FULL_WARP, lane - 4) == ~0u);
    CHECK(__reduce_or_sync(FULL_WARP, lane) == 31 && __reduce_and_sync(FULL_WARP, lane | 64) == 64);
#endif

    CHECK(__syncthreads_count(threadIdx.x % 4) == 48);
    CHECK(__syncthreads_or(threadIdx.x == 63) && !__syncthreads_or(0));
    CHECK(__syncthreads_and(threadIdx.x + 1) && !__syncthreads_and(threadIdx.x));
    failed[0] = 1;
}

__global__ void memory(u32* failed) {
    struct Totals {
        u32 sum, wrapping, bits_or, bits_and, winner, winners, exchanged;
        i32 difference, lowest;
        u64 highest;
        float halves;
        double quarters;
    };
    __shared__ Totals totals;
    const u32 thread = threadIdx.x;
    if (thread == 0) totals = {0, 0, 0, ~0u, 0, 0, 0, 0, 0, 0, 0, 0};
    __syncthreads();
    atomicAdd(&totals.sum, thread);
    atomicInc(&totals.wrapping, 9u);
    atomicOr(&totals.bits_or, thread);
    atomicAnd(&totals.bits_and, ~thread);
    if (atomicCAS(&totals.winner, 0u, thread + 1) == 0) atomicAdd(&totals.winners, 1u);
    if (atomicExch(&totals.exchanged, 7u) == 0) atomicAdd(&totals.winners, 1u);
    atomicSub(&totals.difference, 2);
    atomicMin(&totals.lowest, 10 - i32(thread));
    atomicMax(&totals.highest, u64(thread) << 58);
    atomicAdd(&totals.halves, 0.5f);
    atomicAdd(&totals.quarters, 0.25);
    __syncthreads();
    CHECK(totals.sum == 2016 && totals.wrapping == 4 && totals.bits_or == 63 && totals.bits_and == ~63u);
    CHECK(totals.winner > 0 && totals.winners == 2 && totals.exchanged == 7);
    CHECK(totals.difference == -128 && totals.lowest == -53 && totals.highest == 63ull << 58);
    CHECK(totals.halves == 32 && totals.quarters == 16);

    u32 copy;
    memcpy(&copy, &totals.halves, sizeof copy);
    CHECK(copy == 0x42000000u);
    CHECK(__ldg(failed + 1) == 0 && __ldcs(failed + 1) == 0);
    if (thread > 0) return;
    __stcs(failed, 2u);
    CHECK(__ldcg(failed) == 2);
    __stcg(failed, 1u);
}
