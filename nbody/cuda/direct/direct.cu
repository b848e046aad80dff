// Direct sums. Oracle: oracle::System, matched to within rounding.
//
// The sums go to planes of partial totals, which `finish` or `compare` then adds up in order.
#include "nearkin-nbody/audit.cuh"
#include "nearkin-nbody/direct/gpu.rs"
#include "nearkin-nbody/output/output.cuh"
#include "nearkin-nbody/particles/particles.cuh"
#include "nearkin-octree/layout.cuh"
#include "nearkin/warp.cuh"

using namespace nearkin;

// The turns of the symmetric loop to unroll, and its blocks to fit on a multiprocessor.
constexpr int SYMMETRIC_UNROLL = 8, SYMMETRIC_BLOCKS = 4;

// A block of a one-sided sum asks whether it should stop once for this many sources.
constexpr u32 SOURCES_PER_WATCH = 256 * THREADS;

// Blocks start roughly in order, and all have about the same work.
__device__ inline void report_blocks(Watch watch) {
    if (threadIdx.x == 0 && blockIdx.x % 64 == 0) watch.report(blockIdx.x, gridDim.x);
}

template <class W>
struct PartialArgs {
    PartialArgs_FIELDS;

    __device__ W& at(u32 part, int component, u32 target) const {
        return planes[(u64(part) * 4 + component) * targets + target];
    }

    template <bool ACCELERATION, bool POTENTIAL>
    __device__ void add_atomically(u32 target, FieldSum<W> total) const {
        if (target >= targets) return;
#pragma unroll
        for (int axis = 0; ACCELERATION && axis < 3; axis++) atomicAdd(&at(0, axis, target), total.acceleration[axis]);
        if (POTENTIAL) atomicAdd(&at(0, 3, target), total.depth);
    }

    __device__ FieldSum<double> total(u32 target) const {
        FieldSum<double> sum = {};
#pragma unroll 4
        for (u32 part = 0; part < parts; part++) {
            Vec3<double> acceleration = {at(part, 0, target), at(part, 1, target), at(part, 2, target)};
            sum = sum + FieldSum<double>{acceleration, at(part, 3, target)};
        }
        return sum;
    }
};

// A particle in the type W that sums are done in.
template <class W>
struct HeldParticle {
    Body<W> body;
    W softening;
};

template <Law LAW, class W, class T>
__device__ inline HeldParticle<W> load_or_pad(const ParticleArgs<T>& particles, u64 index, W for_all) {
    if (index >= particles.count) return {padding_body<W>(), for_all};
    Body<T> body = load_record(particles.bodies + index);
    return {{convert<W>(body.position), body.mass}, LAW == Law::Plummer ? for_all : W(particles.softenings[index])};
}

// Each pair once. A warp holds a tile of 32 * HELD particles in registers. Strips of 32 others pass by, and their
// reactions rotate through the lanes, so that a source costs one set of atomics for 32 * HELD pairs.
// A tile meets itself and the half of the other tiles that follow it, around the end, so all have the same work.
//
// Launch:   blocks of THREADS; `slices` warps for each tile, which take `strips_per_slice` strips each.
// Requires: one part of zeros in `out`. After a stop it is unfinished.
template <class T, Law LAW, int HELD, bool ACCELERATION, bool POTENTIAL>
__global__ void __launch_bounds__(THREADS, SYMMETRIC_BLOCKS)
    symmetric(ParticleArgs<T> particles, T softening2, u32 slices, u32 strips_per_slice, PartialArgs<T> out,
              Watch watch) {
    // Each strip is stored twice in a row, so that a rotation is an offset.
    __shared__ Body<T> bodies_of_warps[THREADS / WARP_SIZE][2 * WARP_SIZE];
    __shared__ T softenings_of_warps[THREADS / WARP_SIZE][2 * WARP_SIZE];
    Body<T>* bodies = bodies_of_warps[warp_in_block()] + lane_index();
    T* softenings = softenings_of_warps[warp_in_block()] + lane_index();

    u32 tiles = (particles.count + WARP_SIZE * HELD - 1) / (WARP_SIZE * HELD);
    u64 warp = thread_in_grid() / WARP_SIZE;
    u32 tile = warp % tiles, slice = warp / tiles;
    u32 tiles_met = (tiles + 1) / 2 + (tiles % 2 == 0 && tile < tiles / 2);
    u32 begin = slice * strips_per_slice, end = min(begin + strips_per_slice, tiles_met * HELD);
    report_blocks(watch);
    if (slice >= slices || begin >= end || watch.warp_is_stopped()) return;
    auto index_in = [&](u32 strip) { return (tile * HELD + strip) % (tiles * HELD) * WARP_SIZE + lane_index(); };

    HeldParticle<T> held[HELD];
    FieldSum<T> totals[HELD] = {};
#pragma unroll
    for (int k = 0; k < HELD; k++) held[k] = load_or_pad<LAW>(particles, index_in(k), softening2);

    HeldParticle<T> next = load_or_pad<LAW>(particles, index_in(begin), softening2);
    for (u32 strip = begin; strip < end; strip++) {
        __syncwarp();
        bodies[0] = bodies[WARP_SIZE] = next.body;
        if (LAW != Law::Plummer) softenings[0] = softenings[WARP_SIZE] = next.softening;
        __syncwarp();
        next = load_or_pad<LAW>(particles, index_in(strip + 1), softening2);

        if (strip < HELD) {  // within the tile, both sides of each pair come by
#pragma unroll 1
            for (u32 turn = 0; turn < WARP_SIZE; turn++) {
#pragma unroll
                for (int k = 0; k < HELD; k++) {
                    Vec3<T> d = bodies[turn].position - held[k].body.position;
                    UnitField<T> unit =
                        unit_field<LAW>(d, held[k].softening, LAW == Law::Plummer ? 0 : softenings[turn]);
                    if (turn > 0 || k != strip)
                        add_mass<ACCELERATION, POTENTIAL>(totals[k], unit, d, bodies[turn].mass);
                }
            }
            continue;
        }

        FieldSum<T> reaction = {};
#pragma unroll SYMMETRIC_UNROLL
        for (u32 turn = 0; turn < WARP_SIZE; turn++) {
            Body<T> source = bodies[turn];
#pragma unroll
            for (int k = 0; k < HELD; k++) {
                Vec3<T> d = source.position - held[k].body.position;
                UnitField<T> unit = LAW == Law::Plummer ? unit_field<LAW>(d, softening2, T(0))
                                                        : unit_field<LAW>(d, held[k].softening, softenings[turn]);
                add_mass<ACCELERATION, POTENTIAL>(totals[k], unit, d, source.mass);
                add_mass<ACCELERATION, POTENTIAL>(reaction, unit, d, held[k].body.mass);
            }
            if (ACCELERATION) reaction.acceleration = shuffle(reaction.acceleration, lane_index() + 1);
            if (POTENTIAL) reaction.depth = shuffle(reaction.depth, lane_index() + 1);
        }
        reaction.acceleration = reaction.acceleration * T(-1);
        out.template add_atomically<ACCELERATION, POTENTIAL>(index_in(strip), reaction);
    }
#pragma unroll
    for (int k = 0; k < HELD; k++) out.template add_atomically<ACCELERATION, POTENTIAL>(index_in(k), totals[k]);
}

// Each target sums a part of the sources in order, in the type W. Each tile of sources is summed apart first, which
// keeps long sums accurate.
//
// Launch:   blocks of THREADS: out.parts of them for each THREADS * HELD of out.targets.
// Requires: the sources' ids ascend. If out.targets is less than their count, the targets are a sample.
template <class T, class W, Law LAW, int HELD, bool ACCELERATION, bool POTENTIAL>
__global__ void __launch_bounds__(THREADS) one_sided(ParticleArgs<T> sources, ParticleArgs<T> targets, W softening2,
                                                     u32 tiles_per_part, PartialArgs<W> out, Watch watch) {
    __shared__ Body<W> bodies[THREADS];
    __shared__ W softenings[THREADS];
    __shared__ u32 ids[THREADS];
    u32 part = blockIdx.x % out.parts, first_target = blockIdx.x / out.parts * THREADS * HELD + threadIdx.x;

    HeldParticle<W> held[HELD];
    u32 held_ids[HELD];
    FieldSum<W> totals[HELD] = {};
#pragma unroll
    for (int k = 0; k < HELD; k++) {
        u32 index = sampled_index(min(first_target + k * THREADS, out.targets - 1), out.targets, targets.count);
        held[k] = load_or_pad<LAW>(targets, index, softening2);
        held_ids[k] = targets.ids[index];
    }

    report_blocks(watch);
    u64 begin = u64(part) * tiles_per_part * THREADS, end = min(begin + u64(tiles_per_part) * THREADS, sources.count);
    for (u64 first = begin; first < end; first += THREADS) {
        if ((first - begin) % SOURCES_PER_WATCH == 0 && watch.block_is_stopped()) break;
        HeldParticle<W> loaded = load_or_pad<LAW>(sources, first + threadIdx.x, softening2);
        u32 id = sources.ids[min(first + threadIdx.x, end - 1)], filled = min(end - first, u64(THREADS));
        __syncthreads();
        bodies[threadIdx.x] = loaded.body, softenings[threadIdx.x] = loaded.softening, ids[threadIdx.x] = id;
        __syncthreads();

        FieldSum<W> of_tile[HELD] = {};
        auto add_source = [&](u32 j, bool may_be_self) {
#pragma unroll
            for (int k = 0; k < HELD; k++) {
                Vec3<W> d = bodies[j].position - held[k].body.position;
                UnitField<W> unit =
                    unit_field<LAW>(d, LAW == Law::Plummer ? softening2 : held[k].softening, softenings[j]);
                if (may_be_self && ids[j] == held_ids[k]) unit = {};
                add_mass<ACCELERATION, POTENTIAL>(of_tile[k], unit, d, bodies[j].mass);
            }
        };
        bool may_be_self = false;
#pragma unroll
        for (int k = 0; k < HELD; k++) may_be_self |= held_ids[k] >= ids[0] && held_ids[k] <= ids[THREADS - 1];
        if (warp_any(may_be_self) || filled < THREADS) {
#pragma unroll 1
            for (u32 j = 0; j < filled; j++) add_source(j, true);
        } else {
#pragma unroll 8
            for (u32 j = 0; j < THREADS; j++) add_source(j, false);
        }
#pragma unroll
        for (int k = 0; k < HELD; k++) totals[k] = totals[k] + of_tile[k];
    }

#pragma unroll
    for (int k = 0; k < HELD; k++) {
        u32 target = first_target + k * THREADS;
        if (target >= out.targets) continue;
#pragma unroll
        for (int axis = 0; axis < 3; axis++) out.at(part, axis, target) = totals[k].acceleration[axis];
        out.at(part, 3, target) = totals[k].depth;
    }
}

// Adds up the parts of each target, and writes its row.
//
// Launch: a thread for each target.
template <class T, class W>
__global__ void finish(PartialArgs<W> partials, OutputArgs<T> out) {
    if (thread_in_grid() < partials.targets) out.write(thread_in_grid(), partials.total(thread_in_grid()));
}

// The audit of a sum in float32.
//
// Launch: a thread for each sample.
// Writes: how far each sampled acceleration of `out`, which has `targets` rows, is from the right one.
template <class T>
__global__ void compare(PartialArgs<double> right, OutputArgs<T> out, u64 targets, AuditSample* samples) {
    u32 sample = thread_in_grid();
    if (sample >= right.targets) return;
    Vec3<double> got = convert<double>(out.accelerations[sampled_index(sample, right.targets, targets)]);
    got = got * (1 / out.units.to_acceleration[1]) * (1 / out.units.to_acceleration[0]);
    Vec3<double> wanted = right.total(sample).acceleration;
    samples[sample] = {length(wanted), length(got - wanted)};
}
