// Brute force's first test, on quantized positions.
#pragma once
#include "nearkin-nbr-search/plan/search.cuh"

namespace nearkin {

// Covers the rounding of two fractional coordinates: 2^-47 of at most MAX_CELLS_AWAY each, and narrowing to float.
constexpr double FRACTION_MARGIN = 0x1p-16;
constexpr double RELATIVE_MARGIN = 1 + 0x1p-19;

// The quantized positions that may be in a pair with one target.
class Window {
  public:
    // All lanes call it, with the same target. Each of the first three works out one axis.
    template <class T>
    __device__ Window(const SearchArgs<T>& search, const Target& target, const Lattice* lattice) : lattice(lattice) {
        int axis = min(lane_index(), 2u);
        u32 quantized = reinterpret_cast<const u32*>(search.targets.quantized + target.index)[axis], low = 0,
            span = ~0u;
        double reach = search.reach_of(target) * RELATIVE_MARGIN + TINY_LENGTH<double>;
        float slack = -1, cells = -1;
        if (lattice && lattice->inverse_height[axis] > 0) {
            Vec3<double> multiples =
                convert<double>(search.most_wraps()) * 2.0 + lattice->inverse_height * reach + Vec3<double>{2, 2, 2};
            slack = FRACTION_MARGIN + 3 * dot(lattice->fraction_error[axis], multiples);
            cells = float(reach * lattice->inverse_height[axis]) + slack;
            if (cells < 0.49f) span = 2 * __double2uint_rz(cells * 0x1p32), low = quantized - span / 2;
        } else if (!lattice || lattice->wrapped_axes[axis] == 0) {
            double coordinate = reinterpret_cast<const T*>(search.targets.given + target.index)[axis];
            low = ordered_bits(coordinate - reach), span = ordered_bits(coordinate + reach) - low;
        }
#pragma unroll
        for (int k = 0; k < 3; k++) {
            first[k] = shuffle(low, k), width[k] = shuffle(span, k);
            center[k] = shuffle(quantized * 0x1p-32f, k), margin[k] = shuffle(slack, k), widest[k] = shuffle(cells, k);
        }
    }

    __device__ bool admits(Quantized quantized) const {
        return (quantized.x - first.x <= width.x) & (quantized.y - first.y <= width.y) &
               (quantized.z - first.z <= width.z);
    }

    // Whether the images in reach are few enough, with short enough shifts. A few cells always are.
    __device__ bool can_count_images() const {
        if (widest.x < 4 && widest.y < 4 && widest.z < 4) return true;
        return lattice->can_count(images({0, 0, 0}, widest + Vec3<float>{1, 1, 1}));
    }

    // The images in which a particle may be a neighbor...
    __device__ ImageRange images(Quantized quantized) const { return images(apart(quantized), widest); }

    // ...if the radius of their pair is known.
    __device__ ImageRange images(Quantized quantized, double radius) const {
        return images(
            apart(quantized),
            convert<float>(lattice->inverse_height * (radius * RELATIVE_MARGIN + TINY_LENGTH<double>)) + margin);
    }

  private:
    __device__ Vec3<float> apart(Quantized quantized) const {
        return Vec3<float>{float(quantized.x), float(quantized.y), float(quantized.z)} * 0x1p-32f - center;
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
