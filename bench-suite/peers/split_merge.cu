// Times the other way to keep an octree current: splitting and merging the leaves of the step before until none
// changes (Keller et al. 2023). It times the leaf array alone, with no links and no boxes, so it is a lower bound.
//
//     nvcc -O3 -std=c++17 -arch=native split_merge.cu -o split_merge && ./split_merge
//
// The workload is 2^24 uniform points with a bucket of 64, each moved by up to a twentieth of their spacing.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cub/device/device_radix_sort.cuh>
#include <cub/device/device_scan.cuh>
#include <vector>

using u32 = unsigned;
using u64 = unsigned long long;

constexpr u32 COUNT = 1 << 24, BUCKET = 64, MAX_LEAVES = 1 << 22, MAX_ROUNDS = 32, THREADS = 256;
constexpr u64 KEY_END = 1ull << 63;

__device__ double random_fraction(u64 x) {
    x = (x + 1) * 0x9e3779b97f4a7c15ull;
    x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9ull;
    x = (x ^ x >> 27) * 0x94d049bb133111ebull;
    return ((x ^ x >> 31) >> 11) * 0x1p-53;
}

__global__ void morton_keys(double step, u64* keys) {
    u64 i = blockIdx.x * THREADS + threadIdx.x, key = 0;
    for (int axis = 0; axis < 3; axis++) {
        double x = random_fraction(6 * i + axis) + step * (2 * random_fraction(6 * i + 3 + axis) - 1);
        u64 cell = (x - floor(x)) * (1 << 21);
        for (int bit = 0; bit < 21; bit++) key |= (cell >> bit & 1) << (3 * bit + axis);
    }
    keys[i] = key;
}

// Each leaf's first particle, found by galloping from where it was.
__global__ void recount(const u64* keys, const u64* leaves, u32 leaf_count, u32* offsets) {
    u32 leaf = blockIdx.x * THREADS + threadIdx.x;
    if (leaf > leaf_count) return;
    u32 low = offsets[leaf], high = low;
    for (u32 step = 8; low > 0 && keys[low - 1] >= leaves[leaf]; step *= 4) high = low, low -= min(step, low);
    for (u32 step = 8; high < COUNT && keys[high] < leaves[leaf]; step *= 4) low = high, high = min(high + step, COUNT);
    while (low < high) {
        u32 middle = (low + high) / 2;
        keys[middle] < leaves[leaf] ? low = middle + 1 : high = middle;
    }
    offsets[leaf] = low;
}

// The leaves that each one becomes: 8 if it splits, 0 if it merges into its first sibling, and otherwise 1.
__global__ void decide(const u64* leaves, const u32* offsets, u32 leaf_count, u32* successors, u32* has_changed) {
    u32 leaf = blockIdx.x * THREADS + threadIdx.x;
    if (leaf >= leaf_count) return;
    u64 span = leaves[leaf + 1] - leaves[leaf];
    u32 sibling = leaves[leaf] >> (__ffsll(span) - 1) & 7, first = leaf - sibling;
    bool merges = sibling > 0 && first + 8 <= leaf_count && leaves[first] == leaves[leaf] - sibling * span &&
                  leaves[first + 8] - leaves[first] == 8 * span && offsets[first + 8] - offsets[first] <= BUCKET;
    successors[leaf] = merges ? 0 : offsets[leaf + 1] - offsets[leaf] > BUCKET && span > 1 ? 8 : 1;
    if (successors[leaf] != 1) *has_changed = 1;
}

__global__ void rebalance(const u64* leaves, const u32* offsets, const u32* places, u32 leaf_count, u64* new_leaves,
                          u32* new_offsets) {
    u32 leaf = blockIdx.x * THREADS + threadIdx.x;
    if (leaf == leaf_count) new_leaves[places[leaf]] = KEY_END, new_offsets[places[leaf]] = COUNT;
    if (leaf >= leaf_count) return;
    for (u32 k = 0; k < places[leaf + 1] - places[leaf]; k++) {
        new_leaves[places[leaf] + k] = leaves[leaf] + k * ((leaves[leaf + 1] - leaves[leaf]) / 8);
        new_offsets[places[leaf] + k] = offsets[leaf] + k * ((offsets[leaf + 1] - offsets[leaf]) / 8);
    }
}

template <class T>
T* allocate(size_t count) {
    T* pointer;
    cudaMalloc(&pointer, count * sizeof(T));
    cudaMemset(pointer, 0, count * sizeof(T));
    return pointer;
}

int main() {
    size_t scratch_bytes = 16ull * COUNT;
    char* scratch = allocate<char>(scratch_bytes);
    u64 *unsorted = allocate<u64>(COUNT), *keys[2] = {allocate<u64>(COUNT), allocate<u64>(COUNT)};
    for (int moved = 0; moved < 2; moved++) {
        morton_keys<<<COUNT / THREADS, THREADS>>>(moved * 0.05 / 256, unsorted);
        cub::DeviceRadixSort::SortKeys(scratch, scratch_bytes, unsorted, keys[moved], COUNT);
    }

    u64 *leaves = allocate<u64>(MAX_LEAVES), *new_leaves = allocate<u64>(MAX_LEAVES);
    u32 *offsets = allocate<u32>(MAX_LEAVES), *new_offsets = allocate<u32>(MAX_LEAVES);
    u32 *successors = allocate<u32>(MAX_LEAVES), *places = allocate<u32>(MAX_LEAVES + 1), leaf_count = 1;
    cudaMemcpy(leaves + 1, &KEY_END, sizeof KEY_END, cudaMemcpyDefault);
    auto update = [&](const u64* sorted) {
        for (u32 round = 1; round < MAX_ROUNDS; round++) {
            u32 blocks = leaf_count / THREADS + 1, total_and_changed[2];
            cudaMemsetAsync(places + leaf_count + 1, 0, sizeof(u32));
            recount<<<blocks, THREADS>>>(sorted, leaves, leaf_count, offsets);
            decide<<<blocks, THREADS>>>(leaves, offsets, leaf_count, successors, places + leaf_count + 1);
            cub::DeviceScan::ExclusiveSum(scratch, scratch_bytes, successors, places, leaf_count + 1);
            cudaMemcpy(total_and_changed, places + leaf_count, sizeof total_and_changed, cudaMemcpyDefault);
            if (!total_and_changed[1]) return round;
            rebalance<<<blocks, THREADS>>>(leaves, offsets, places, leaf_count, new_leaves, new_offsets);
            std::swap(leaves, new_leaves), std::swap(offsets, new_offsets), leaf_count = total_and_changed[0];
        }
        return MAX_ROUNDS;
    };

    u32 rounds = update(keys[0]);
    std::vector<double> times;
    for (int run = 1; run <= 21; run++) {
        auto start = std::chrono::steady_clock::now();
        rounds = update(keys[run % 2]);
        times.push_back(std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count());
    }
    if (cudaError_t error = cudaGetLastError(); error || rounds == MAX_ROUNDS)
        return fprintf(stderr, "failed: %s\n", error ? cudaGetErrorString(error) : "no convergence"), 1;
    std::sort(times.begin(), times.end());
    printf("%u leaves, %u rounds, %.3f ms\n", leaf_count, rounds, times[times.size() / 2]);
}
