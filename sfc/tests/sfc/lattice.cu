// Hands the results of lattice.cuh back to the tests. Launch each as one block with a thread for each entry.
#include "nearkin-sfc/space/lattice.cuh"

using namespace nearkin;

struct Measured {
    Vec3<double> vector;
    double length;
};

template <class T>
__global__ void measure_pairs(Lattice lattice, const Vec3<T>* ends, const Vec3<i32>* shifts, Measured* measured) {
    u32 i = threadIdx.x;
    Vec3<double> vector = lattice.vector(ends[2 * i], ends[2 * i + 1], shifts[i]);
    measured[i] = {vector, pair_length(vector)};
}

// Wraps positions in place, and writes the image and then the shift of each. One that is too far becomes infinite.
template <class T>
__global__ void wrap_all(Lattice lattice, Vec3<T>* positions, Vec3<i32>* moves) {
    u32 i = threadIdx.x;
    if (!lattice.wrap(positions[i], moves[2 * i], moves[2 * i + 1])) positions[i].x = infinity<T>();
}

template <class T>
__global__ void find_ranges(Lattice lattice, const Vec3<T>* wrapped, double radius, Vec3<u32> most_wraps,
                            ImageRange* ranges) {
    ranges[threadIdx.x] = lattice.images_near(wrapped[threadIdx.x], radius, most_wraps);
}
