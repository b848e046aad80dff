// The near field: pairs, and quadrupoles that act on each particle.
//
// A warp serves one group. Its lanes form SLICES slices, which share out the sources; within a slice each lane holds
// up to SLICES targets in registers. Sources from many leaves are packed into one tile in shared memory.
#include "nearkin-nbody/tree/gpu/lists.rs"
#include "nearkin-nbody/tree/rule.cuh"

using namespace nearkin;

constexpr u32 SLICES = 4, WIDTH = WARP_SIZE / SLICES;
// The sources in a tile, and those that a slice takes in one turn of the loop.
constexpr u32 TILE = 256, UNROLL = 4;
// The blocks to fit on a multiprocessor: in float32 under one softening and no screen, in float32, and in float64.
template <class T, Law LAW, int DEGREE>
constexpr u32 RESIDENT_BLOCKS = sizeof(T) == 8                       ? 3
                                : LAW == Law::Plummer && DEGREE == 0 ? 7
                                                                     : 5;
// A warp asks whether it should stop once for this many entries of its list.
constexpr u32 ENTRIES_PER_WATCH = 1024;
static_assert(WARP_SIZE % (SLICES * UNROLL) == 0, "a tile is padded to whole warps");

// A node's mass and second moments S, ready to act on a particle.
template <class T>
struct alignas(16) Quadrupole {
    Body<T> center;
    Vec3<T> lost;      // by rounding the center
    T softening;       // the mean, as law.cuh stores it
    Vec3<T> diagonal;  // of 3 S
    T half_trace;      // of -S
    Vec3<T> mixed;     // xy, xz and yz of 3 S
    T unused;

    __device__ static Quadrupole of(const NodeArgs<T>& sources, u32 node, T softening) {
        auto m = Series<T, 2>::load(sources.moments + node, sources.node_count);
        Vec3<T> diagonal = {m(2, 0, 0), m(0, 2, 0), m(0, 0, 2)}, mixed = {m(1, 1, 0), m(1, 0, 1), m(0, 1, 1)};
        return {load_record(sources.centers + node),     m.first_order(), softening, diagonal * T(6),
                -(diagonal.x + diagonal.y + diagonal.z), mixed * T(3),    0};
    }

    template <Law LAW, int DEGREE>
    __device__ void act_on(Vec3<T> position, T own_softening, const Screen<T>& screen, FieldSum<T>& total) const {
        using Factors = SplineFactors<4, T>;
        Vec3<T> d = center.position - position + lost;
        T softening2 = pair2<LAW>(softening, own_softening);
        T r2 = IS_SPLINE<LAW> ? fmax(square(d), Factors::FLAT2 * softening2) : square(d, softening2);
        T inverse = quick_rsqrt(r2), inverse2 = inverse * inverse;
        Vec3<T> u = d * inverse;
        Vec3<T> v = {dot(Vec3<T>{diagonal.x, mixed.x, mixed.y}, u), dot(Vec3<T>{mixed.x, diagonal.y, mixed.z}, u),
                     dot(Vec3<T>{mixed.y, mixed.z, diagonal.z}, u)};
        T w = dot(u, v);
        // For the factors by which the kernel's derivatives differ from Newton's.
        auto add = [&](T zeroth, T first, T second, T third) {
            if constexpr (DEGREE > 0) {
                if (square(d) >= screen.cutoff2) return;
                T ratio = r2 * inverse * screen.per_cutoff;
                auto smooth = [&](int n) { return screen.template derivative<DEGREE>(n, square(d)); };
                zeroth -= smooth(0) * ratio, first += smooth(1) * power<3>(ratio);
                second -= smooth(2) * power<5>(ratio) * T(1.0 / 3), third += smooth(3) * power<7>(ratio) * T(1.0 / 15);
            }
            T along_u = first * center.mass + inverse2 * (T(2.5) * third * w + 3 * second * half_trace);
            total.acceleration = total.acceleration + (u * along_u - v * (second * inverse2)) * inverse2;
            total.depth += inverse * (zeroth * center.mass + inverse2 * (T(0.5) * second * w + first * half_trace));
        };
        if (!IS_SPLINE<LAW> || r2 >= softening2) return add(1, 1, 1, 1);
        Factors factors(r2 * inverse * quick_rsqrt(softening2));
        add(factors.of[0], factors.of[1], factors.of[2], factors.of[3]);
    }
};

template <class T, Law LAW>
union SourceTile {
    struct {
        Body<T> bodies[TILE];
        T softenings[LAW == Law::Plummer ? 1 : TILE];
    } pairs;
    Quadrupole<T> quadrupoles[WARP_SIZE];
    FieldSum<T> totals[WARP_SIZE];
};

// Whether every source of a tile is within the screen's core of all that lies in a node. All lanes call it.
template <class T, Law LAW>
__device__ inline bool is_in_core(const SourceTile<T, LAW>& tile, u32 filled, const NodeExtent<T>* node,
                                  const Screen<T>& screen) {
    NodeExtent<T> extent = load_record(node);
    bool is_beyond = false;
    for (u32 j = lane_index(); j < filled; j += WARP_SIZE)
        is_beyond |= !(square(absolute(tile.pairs.bodies[j].position - extent.middle) + extent.half) < screen.core2);
    return !warp_any(is_beyond);
}

// A lane's targets: number k is particle `first + k * WIDTH`, or a repeat of the group's last.
template <class T, Law LAW, int DEGREE>
struct HeldTargets {
    const Screen<T>& screen;
    u32 first, last, count;
    Vec3<T> positions[SLICES];
    T softenings[SLICES];
    FieldSum<T> totals[SLICES];

    __device__ static u32 slice() { return lane_index() / WIDTH; }
    __device__ u32 index(u32 k) const { return min(first + k * WIDTH, last); }

    // With IN_CORE, the source is within the screen's core of every target.
    template <Law AS = LAW, bool IN_CORE = false>
    __device__ void add_pair(u32 k, Body<T> source, T softening, bool is_self = false) {
        Vec3<T> d = source.position - positions[k];
        UnitField<T> unit = unit_field<AS, true>(d, softening, softenings[k]);
        unit = IN_CORE ? screened_in_core(unit, square(d), screen) : screened<DEGREE>(unit, square(d), screen);
        add_mass(totals[k], is_self ? UnitField<T>{} : unit, d, source.mass);
    }

    // Most sources are outside the support of a spline for all the warp's targets. All lanes call it.
    template <u32 COUNT, bool IN_CORE>
    __device__ void add_source(Body<T> source, T softening) {
        bool is_inside = false;
#pragma unroll
        for (u32 k = 0; k < COUNT; k++)
            is_inside |= square(source.position - positions[k]) < pair2<LAW>(softening, softenings[k]);
        if (IS_SPLINE<LAW> && !warp_any(is_inside)) {
#pragma unroll
            for (u32 k = 0; k < COUNT; k++) add_pair<Law::Plummer, IN_CORE>(k, source, 0);
        } else {
#pragma unroll
            for (u32 k = 0; k < COUNT; k++) add_pair<LAW, IN_CORE>(k, source, softening);
        }
    }

    // Only this loop has a copy for each number of targets, which spares the instruction cache.
    template <bool IN_CORE, u32 COUNT = SLICES>
    __device__ void add_tile(const SourceTile<T, LAW>& tile, u32 filled, T for_all) {
        constexpr u32 TURNS = IS_SPLINE<LAW> ? 1 : UNROLL;
        if constexpr (COUNT > 1)
            if (count < COUNT) return add_tile<IN_CORE, COUNT - 1>(tile, filled, for_all);
#pragma unroll 1
        for (u32 first = 0; first < filled; first += SLICES * TURNS) {
#pragma unroll
            for (u32 turn = 0; turn < TURNS; turn++) {
                u32 j = first + slice() + turn * SLICES;
                Body<T> source = tile.pairs.bodies[j];
                T softening = LAW == Law::Plummer ? for_all : tile.pairs.softenings[j];
                add_source<COUNT, IN_CORE>(source, softening);
            }
        }
    }

    // A leaf in which a target may meet itself.
    __device__ void add_leaf(const ParticleArgs<T>& sources, const ParticleArgs<T>& targets, u32 begin, u32 end,
                             T for_all) {
        u32 ids[SLICES];
#pragma unroll
        for (u32 k = 0; k < SLICES; k++) ids[k] = __ldg(targets.ids + index(k));
#pragma unroll 1
        for (u32 j = begin + slice(); j < end; j += SLICES) {
            Body<T> source = load_record(sources.bodies + j);
            T softening = softening_at<LAW>(sources, j, for_all);
            u32 id = __ldg(sources.ids + j);
#pragma unroll
            for (u32 k = 0; k < SLICES; k++)
                if (k < count) add_pair(k, source, softening, id == ids[k]);
        }
    }

    __device__ void add_quadrupoles(const SourceTile<T, LAW>& tile, u32 filled) {
#pragma unroll 1
        for (u32 j = slice(); j < filled; j += SLICES) {
            Quadrupole<T> source = tile.quadrupoles[j];
#pragma unroll
            for (u32 k = 0; k < SLICES; k++)
                if (k < count) source.template act_on<LAW, DEGREE>(positions[k], softenings[k], screen, totals[k]);
        }
    }

    // Sums over the slices. Slice k ends with the totals of target k, so lane i has those of the group's i-th particle.
    __device__ FieldSum<T> fold() {
#pragma unroll
        for (u32 left = SLICES / 2, bit = WIDTH; left > 0; left /= 2, bit *= 2) {
#pragma unroll
            for (u32 k = 0; k < left; k++) {
                FieldSum<T> even = totals[2 * k], odd = totals[2 * k + 1];
                totals[k] = (lane_index() & bit ? odd : even) + shuffle_xor(lane_index() & bit ? even : odd, bit);
            }
        }
        return totals[0];
    }
};

// Adds the near field of one batch of groups to their far field.
//
// Launch:   blocks of THREADS, with a warp for each group of the batch, or if it IS_SHARED a block.
// Requires: `totals` holds the far field.
// Writes:   the whole field at each of their particles, to `totals` and to `out`. After a stop it is unfinished.
template <class T, Law LAW, int DEGREE, bool IS_SHARED>
__global__ void __launch_bounds__(THREADS, (RESIDENT_BLOCKS<T, LAW, DEGREE>))
    near_groups(NodeArgs<T> sources, NodeArgs<T> targets, T softening2, ListArgs lists, FieldSum<T>* totals,
                OutputArgs<T> out, Watch watch, const __grid_constant__ Screen<T> screen) {
    __shared__ SourceTile<T, LAW> tiles[WARPS];
    SourceTile<T, LAW>& tile = tiles[warp_in_block()];
    u64 index = IS_SHARED ? blockIdx.x : thread_in_grid() / WARP_SIZE;
    if (index >= lists.group_count) return;
    if (IS_SHARED ? watch.block_is_stopped() : watch.warp_is_stopped()) return;
    if (thread_in_grid() % (256 * WARP_SIZE) == 0) watch.report(lists.first_group + index, targets.group_count);
    LeafGroup group = targets.groups[lists.first_group + index];
    ListRow row = load_record(lists.of_groups + index);
    const u32* list = lists.pool + row.start + row.far;
    u32 lane = lane_index(), count = targets.count_of(group);

    HeldTargets<T, LAW, DEGREE> held = {
        screen, group.begin + lane % WIDTH, group.begin + count - 1, (count + WIDTH - 1) / WIDTH, {}, {}, {}};
#pragma unroll
    for (u32 k = 0; k < SLICES; k++) {
        held.positions[k] = load_record(targets.particles.bodies + held.index(k)).position;
        held.softenings[k] = softening_at<LAW>(targets.particles, held.index(k), softening2);
    }

    constexpr u32 STEP = IS_SHARED ? THREADS : WARP_SIZE;
    for (u32 done = IS_SHARED ? warp_in_block() * WARP_SIZE : 0; done < row.rest; done += STEP) {
        if (done % ENTRIES_PER_WATCH >= ENTRIES_PER_WATCH - STEP && watch.warp_is_stopped()) break;
        bool is_live = done + lane < row.rest;
        u32 entry = is_live ? __ldg(list + done + lane) : 0, source = entry & NODE_BITS;
        Node leaf = is_live && !(entry & AS_QUADRUPOLE) ? load_record(sources.nodes + source) : Node{};

        // The nodes that act as quadrupoles.
        if (u32 whole = warp_ballot(entry & AS_QUADRUPOLE)) {
            if (entry & AS_QUADRUPOLE) {
                T softening = softenings_of<LAW>(sources, source, softening2).mean;
                tile.quadrupoles[__popc(whole & lanes_below())] = Quadrupole<T>::of(sources, source, softening);
            }
            __syncwarp();
            held.add_quadrupoles(tile, __popc(whole));
            __syncwarp();
        }

        // The leaves in which a target may meet itself.
        for (u32 left = warp_ballot(entry & MAY_HOLD_TARGET); left; left &= left - 1) {
            u32 begin = shuffle(leaf.begin, __ffs(left) - 1), end = begin + shuffle(leaf.count, __ffs(left) - 1);
            held.add_leaf(sources.particles, targets.particles, begin, end, softening2);
        }

        // The other leaves, packed into tiles.
        RangeExpander particles(leaf.begin, entry & MAY_HOLD_TARGET ? 0 : leaf.count);
        for (u32 left = particles.total(); left > 0; left -= min(left, TILE)) {
            u32 filled = min(left, TILE);
#pragma unroll 1
            for (u32 first = 0, j; first < filled; first += WARP_SIZE) {
                bool is_valid = particles.next(j);
                if (is_valid) start_copy(tile.pairs.bodies + first + lane, sources.particles.bodies + j);
                if (!is_valid) tile.pairs.bodies[first + lane] = padding_body<T>();
                if (LAW != Law::Plummer)
                    tile.pairs.softenings[first + lane] = is_valid ? sources.particles.softenings[j] : 0;
            }
            finish_copies();
            __syncwarp();
            if (DEGREE > 0 && is_in_core(tile, filled, targets.extents + group.node, screen)) {
                held.template add_tile<DEGREE != 0>(tile, filled, softening2);
            } else {
                held.template add_tile<false>(tile, filled, softening2);
            }
            __syncwarp();
        }
    }

    FieldSum<T> total = held.fold();
    if (IS_SHARED) {
        tile.totals[lane] = total;
        __syncthreads();
        if (warp_in_block() > 0) return;
        for (u32 warp = 1; warp < WARPS; warp++) total = total + tiles[warp].totals[lane];
    }
    if (lane >= count) return;
    totals[group.begin + lane] = total = total + totals[group.begin + lane];
    out.write(group.begin + lane, total);
}
