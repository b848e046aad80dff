// Makes and checks arrays that are too large to copy to the host. Each kernel takes one thread for each element.
#include "nearkin/prelude.cuh"

using namespace nearkin;

__device__ u64 key_of(u64 index, u32 bits) {
    u64 mixed = index * 0x9e3779b97f4a7c15ull;
    mixed = (mixed ^ mixed >> 29) * 0xbf58476d1ce4e5b9ull;
    return (mixed ^ mixed << 31) >> (64 - bits);
}

__global__ void make_keys(u64* keys, u64 count, u32 bits) {
    const u64 i = thread_in_grid();
    if (i < count) keys[i] = key_of(i, bits);
}

// If each key is that of its index and the (key, index) pairs strictly ascend, this is the stable order.
__global__ void check_sorted(const u64* keys, const u32* order, u64 count, u32 bits, u64* wrong) {
    const u64 i = thread_in_grid();
    if (i >= count) return;
    const bool ascends = i == 0 || keys[i - 1] < keys[i] || (keys[i - 1] == keys[i] && order[i - 1] < order[i]);
    if (!ascends || order[i] >= count || keys[i] != key_of(order[i], bits)) atomicAdd(wrong, 1ull);
}

__global__ void make_counts(u32* counts, u64 count) {
    const u64 i = thread_in_grid();
    if (i < count) counts[i] = i;
}

__global__ void check_starts(const u64* starts, u64 count, u64* wrong) {
    const u64 i = thread_in_grid();
    if (i < count && (starts[0] != 0 || starts[i + 1] != i * (i + 1) / 2)) atomicAdd(wrong, 1ull);
}
