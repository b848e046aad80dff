// Times CUB's radix sort on the workload `sort/pairs`, and prints one line of JSON.
//
//     nvcc -O3 -arch=native cub_sort.cu -o cub_sort && ./cub_sort [LOG2_PAIRS]
//
// CUB gets its best case: a double buffer, scratch allocated beforehand, and only the 63 bits that the keys use.
// As for our own rows, the clock is the host's and the time includes the wait. The result is checked.
#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cub/device/device_radix_sort.cuh>
#include <numeric>
#include <random>
#include <vector>

namespace {

constexpr int KEY_BITS = 63;
constexpr int WARM_UP_RUNS = 3;
constexpr int TIMED_RUNS = 21;

[[noreturn]] void fail(const char* problem) {
    std::fprintf(stderr, "cub_sort: %s\n", problem);
    std::exit(1);
}

void check(cudaError_t status) {
    if (status != cudaSuccess) fail(cudaGetErrorString(status));
}

template <class T>
T* allocate(size_t count) {
    T* array;
    check(cudaMalloc(&array, count * sizeof(T)));
    return array;
}

template <class T>
void copy(T* to, const T* from, size_t count) {
    check(cudaMemcpy(to, from, count * sizeof(T), cudaMemcpyDefault));
}

}  // namespace

int main(int argc, char** argv) {
    const int log2_pairs = argc > 1 ? std::atoi(argv[1]) : 24;
    if (log2_pairs < 1 || log2_pairs > 30) fail("LOG2_PAIRS must be a number from 1 to 30");
    const int count = 1 << log2_pairs;

    std::vector<uint64_t> input_keys(count);
    std::vector<uint32_t> input_values(count);
    std::mt19937_64 random(1);
    for (uint64_t& key : input_keys) key = random() >> (64 - KEY_BITS);
    std::iota(input_values.begin(), input_values.end(), 0);

    uint64_t* unsorted_keys = allocate<uint64_t>(count);
    uint32_t* unsorted_values = allocate<uint32_t>(count);
    copy(unsorted_keys, input_keys.data(), count);
    copy(unsorted_values, input_values.data(), count);

    cub::DoubleBuffer<uint64_t> keys(allocate<uint64_t>(count), allocate<uint64_t>(count));
    cub::DoubleBuffer<uint32_t> values(allocate<uint32_t>(count), allocate<uint32_t>(count));
    size_t scratch_bytes = 0;
    check(cub::DeviceRadixSort::SortPairs(nullptr, scratch_bytes, keys, values, count, 0, KEY_BITS));
    char* scratch = allocate<char>(scratch_bytes);

    std::vector<double> times;
    for (int run = 0; run < WARM_UP_RUNS + TIMED_RUNS; ++run) {
        copy(keys.Current(), unsorted_keys, count);
        copy(values.Current(), unsorted_values, count);
        check(cudaDeviceSynchronize());
        const auto start = std::chrono::steady_clock::now();
        check(cub::DeviceRadixSort::SortPairs(scratch, scratch_bytes, keys, values, count, 0, KEY_BITS));
        check(cudaDeviceSynchronize());
        const std::chrono::duration<double, std::milli> time = std::chrono::steady_clock::now() - start;
        if (run >= WARM_UP_RUNS) times.push_back(time.count());
    }

    std::vector<uint64_t> sorted_keys(count);
    std::vector<uint32_t> sorted_values(count);
    copy(sorted_keys.data(), keys.Current(), count);
    copy(sorted_values.data(), values.Current(), count);
    if (!std::is_sorted(sorted_keys.begin(), sorted_keys.end())) fail("the keys came out unsorted");
    for (int i = 0; i < count; ++i) {
        if (input_keys.at(sorted_values[i]) != sorted_keys[i]) fail("a value parted from its key");
    }

    std::sort(times.begin(), times.end());
    std::printf("{\"name\":\"sort/pairs\",\"peer\":\"CUB\",\"ms\":%.4f}\n", times[times.size() / 2]);
}
