// Wraps the particles into one cell, and makes their ghosts. Oracle: periodic/ghosts/cpu.rs, matched to within
// rounding.
#include "nearkin-nbody/input/gpu.rs"
#include "nearkin-nbody/output/output.cuh"
#include "nearkin-nbody/periodic/ghosts/gpu.rs"
#include "nearkin/block.cuh"

using namespace nearkin;

// A position, and where its ghosts are.
struct Images {
    Vec3<double> position, cells;  // the whole cells that it is beyond the one that it is wrapped into
    Vec3<double> steps;            // to a ghost: 1 near the lower face of an axis, -1 near the upper, and otherwise 0
    u32 axes = 0;                  // those with a step

    // Nothing is fused, so that every kernel finds the same ghosts.
    template <class T>
    __device__ Images(const Wrapping& wrapping, const StridedPositions<T>& given, u64 i) {
        position = (Vec3<double>{given.at(i, 0), given.at(i, 1), given.at(i, 2)} - wrapping.units.origin) *
                   wrapping.units.length_scale;
#pragma unroll
        for (int k = 0; k < 3; k++) {
            Vec3<double> dual = wrapping.cell.duals[k];
            double fraction = __fma_rn(dual.x, position.x,
                                       __fma_rn(dual.y, position.y, __fma_rn(dual.z, position.z, -wrapping.corner[k])));
            cells[k] = floor(fraction), fraction -= cells[k];
            steps[k] = int(fraction < wrapping.margins[k]) - int(fraction > 1 - wrapping.margins[k]);
            axes |= u32(steps[k] != 0) << k;
        }
    }

    // The image with a step along some of the axes.
    __device__ Vec3<double> along(u32 some, const Cell& cell) const {
        Vec3<double> taken = {some & 1 ? steps.x : 0, some & 2 ? steps.y : 0, some & 4 ? steps.z : 0};
        return position + combine(taken - cells, cell.vectors);
    }
};

// A tracer has no ghosts.
template <class T>
__device__ inline u32 ghosts_of(const InputArgs<T>& input, const Wrapping& wrapping, u64 i) {
    bool has_mass = i < input.positions.count && input.masses[i] > 0;
    return has_mass ? (1u << __popc(Images(wrapping, input.positions, i).axes)) - 1 : 0;
}

// Launch: a warp for each run of 32 particles.
// Writes: its number of ghosts.
template <class T>
__global__ void count_ghosts(InputArgs<T> input, const __grid_constant__ Wrapping wrapping, u32* counts) {
    u64 i = thread_in_grid();
    u32 count = warp_sum(ghosts_of(input, wrapping, i));
    if (lane_index() == 0 && i < input.positions.count) counts[i / WARP_SIZE] = count;
}

// Launch:   whole warps, with a thread for each particle and each separate point, whichever are more.
// Requires: `before` is the exclusive sum of the counts. `softenings` is null just if the input's are.
// Writes:   in scaled units, the wrapped particles and after them the ghosts, and the wrapped points.
template <class T, class W>
__global__ void wrap(InputArgs<T> input, const __grid_constant__ Wrapping wrapping, const u64* before,
                     Vec3<W>* positions, W* masses, W* softenings, Vec3<W>* points) {
    u64 i = thread_in_grid(), count = input.positions.count;
    if (i < input.points.count) points[i] = convert<W>(Images(wrapping, input.points, i).along(0, wrapping.cell));
    u32 ghosts = ghosts_of(input, wrapping, i), in_run = warp_inclusive_sum(ghosts) - ghosts;
    if (i >= count) return;
    Images images(wrapping, input.positions, i);
    auto write = [&](u64 slot, u32 axes) {
        positions[slot] = convert<W>(images.along(axes, wrapping.cell));
        masses[slot] = W(input.masses[i] * wrapping.units.mass_scale);
        if (softenings) softenings[slot] = W(input.softenings[i] * wrapping.units.length_scale);
    };
    write(i, 0);
    for (u32 ghost = 0, some = images.axes; ghost < ghosts; ghost++, some = (some - 1) & images.axes)
        write(count + before[i / WARP_SIZE] + in_run + ghost, some);
}

// Launch: a thread for each of `count` sorted targets.
// Writes: its sum, plus the tree's field in its row. `potentials` may be null.
template <class W>
__global__ void add_rows(const Vec3<W>* accelerations, const W* potentials, const u32* rows, u32 count,
                         FieldSum<W>* sums) {
    u64 k = thread_in_grid();
    if (k < count) sums[k] = sums[k] + FieldSum<W>{accelerations[rows[k]], potentials ? -potentials[rows[k]] : 0};
}
