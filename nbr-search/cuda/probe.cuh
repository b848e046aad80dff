// What brute force compares before it asks the pair formula: three integers for each particle.
//
// On a periodic axis that is the fractional coordinate in 32-bit fixed point, and on a Cartesian axis that wrapping
// leaves alone it is the coordinate as a float, in an encoding that orders like the value. Either way, a target's
// reach is one interval modulo 2^32, and a test is a subtraction and a comparison.
#pragma once
#include "nearkin/job.cuh"

namespace nearkin {

// Covers the rounding of two fractional coordinates: 2^-47 of at most MAX_CELLS_AWAY each, and narrowing to float.
constexpr double FRACTION_MARGIN = 0x1p-16;
constexpr double RELATIVE_MARGIN = 1 + 0x1p-19;

__device__ inline u32 ordered_bits(double coordinate) {
    u32 bits = __float_as_uint(__fadd_rn(float(coordinate), 0));  // the sum makes both zeros one
    return bits >> 31 ? ~bits : bits | 1u << 31;
}

// `lattice` is null in open space. `image` is the one that wrapping took off on this axis.
template <class T>
__device__ inline u32 probe_of(Vec3<T> position, int axis, const Lattice* lattice, i32 image) {
    if (lattice && lattice->inverse_height[axis] > 0)
        return __double2uint_rz((dot(lattice->dual[axis], convert<double>(position)) - image) * 0x1p32);
    return lattice && lattice->wrapped_axes[axis] > 0 ? 0 : ordered_bits(position[axis]);
}

// The probes that may be in a pair with one target.
class Window {
  public:
    // All lanes call it, with the same target. Each of the first three works out one axis.
    template <class T>
    __device__ Window(const Job<T>& job, const Target& target, const Lattice* lattice) : lattice(lattice) {
        int axis = min(lane_index(), 2u);
        u32 probe = reinterpret_cast<const u32*>(job.targets.probes + target.index)[axis], low = 0, span = ~0u;
        double reach = job.reach_of(target) * RELATIVE_MARGIN + TINY_LENGTH<double>;
        float slack = -1, cells = -1;
        if (lattice && lattice->inverse_height[axis] > 0) {
            Vec3<double> multiples =
                convert<double>(job.most_wraps()) * 2.0 + lattice->inverse_height * reach + Vec3<double>{2, 2, 2};
            slack = FRACTION_MARGIN + 3 * dot(lattice->fraction_error[axis], multiples);
            cells = float(reach * lattice->inverse_height[axis]) + slack;
            if (cells < 0.49f) span = 2 * __double2uint_rz(cells * 0x1p32), low = probe - span / 2;
        } else if (!lattice || lattice->wrapped_axes[axis] == 0) {
            double coordinate = reinterpret_cast<const T*>(job.targets.given + target.index)[axis];
            low = ordered_bits(coordinate - reach), span = ordered_bits(coordinate + reach) - low;
        }
#pragma unroll
        for (int k = 0; k < 3; k++) {
            first[k] = shuffle(low, k), width[k] = shuffle(span, k);
            center[k] = shuffle(probe * 0x1p-32f, k), margin[k] = shuffle(slack, k), widest[k] = shuffle(cells, k);
        }
    }

    __device__ bool admits(uint4 probe) const {
        return (probe.x - first.x <= width.x) & (probe.y - first.y <= width.y) & (probe.z - first.z <= width.z);
    }

    // Whether the images in reach are few enough, with short enough shifts. A few cells always are.
    __device__ bool can_count_images() const {
        if (widest.x < 4 && widest.y < 4 && widest.z < 4) return true;
        return lattice->can_count(images({0, 0, 0}, widest + Vec3<float>{1, 1, 1}));
    }

    // The images in which a particle may be a neighbor...
    __device__ ImageRange images(uint4 probe) const { return images(apart(probe), widest); }

    // ...if the radius of their pair is known.
    __device__ ImageRange images(uint4 probe, double radius) const {
        return images(
            apart(probe),
            convert<float>(lattice->inverse_height * (radius * RELATIVE_MARGIN + TINY_LENGTH<double>)) + margin);
    }

  private:
    __device__ Vec3<float> apart(uint4 probe) const {
        return Vec3<float>{float(probe.x), float(probe.y), float(probe.z)} * 0x1p-32f - center;
    }

    __device__ ImageRange images(Vec3<float> apart, Vec3<float> cells) const {
        ImageRange range;
#pragma unroll
        for (int k = 0; k < 3; k++) {
            float most = fminf(cells[k], 0x1p30f);
            range.first[k] = margin[k] < 0 ? 0 : i32(ceilf(-apart[k] - most));
            range.last[k] = margin[k] < 0 ? 0 : i32(floorf(-apart[k] + most));
        }
        return range;
    }

    const Lattice* lattice;
    Vec3<u32> first, width;
    // In cells. The last two are negative on an open axis.
    Vec3<float> center, margin, widest;
};

}  // namespace nearkin
