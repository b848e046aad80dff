// One warp finds the neighbors of up to 32 nearby targets: walk, cull, tile.
//
// For each periodic image in reach, the warp walks the tree with the group's box, culls the particles of the leaves
// against that box, and packs those that remain into tiles of 32. Each lane tests a whole tile against its own target,
// which leaves one mask of hits. When the tiles are full, the caller is asked to empty them.
#pragma once
#include "nearkin/frame.cuh"
#include "nearkin/rows.cuh"
#include "nearkin/walk.cuh"

namespace nearkin {

// After this many rounds of 32 particles, the group's box is a poor guide, as where the curve jumps or the density
// changes fast. From then on a node is opened only if it is in reach of one of the targets themselves.
constexpr u32 ROUNDS_BEFORE_CARE = 96;
// An image counts as this many rounds.
constexpr u32 ROUNDS_PER_IMAGE = 2;

// What a kernel is compiled for.
template <class T, bool IS_GENERAL, bool HAS_SOURCE_RADII, bool HAS_SHIFTS, u32 TILE_COUNT>
struct Variant {
    using Real = T;
    static constexpr bool GENERAL = IS_GENERAL;  // periodic, or a batch
    static constexpr bool SOURCE_RADII = HAS_SOURCE_RADII, SHIFTS = HAS_SHIFTS;
    static constexpr u32 TILES = TILE_COUNT;  // at most 32
};

template <class V>
struct GroupScratch {
    float4 waiting[2 * WARP_SIZE];  // local position, and its square or the source's part of the radius
    u32 own_candidate[WARP_SIZE];   // the number of the candidate that is each lane's own target
    HitTiles<V::TILES, V::SHIFTS> tiles;
    WalkStack<64> stack;
};

template <class V>
class Group {
    using T = typename V::Real;

  public:
    // The hits of this lane in the tiles so far, and the tiles that have any.
    u32 hits = 0, hit_tiles = 0;
    // The work done by the last `sweep`.
    u32 candidates = 0, nodes = 0;

    // The targets are those in curve order from `first_place`, for the lanes in the mask. They share one system, and
    // every other lane is given the first one's `target` and `position`.
    __device__ Group(const Job<T>& job, GroupScratch<V>& scratch, u32 first_place, u32 lanes, Target target,
                     Vec3<T> position)
        : job(job),
          scratch(scratch),
          first_place(first_place),
          active(lanes >> lane_index() & 1),
          target(target),
          position(position) {
        box = group_box(position);
        radius = warp_max(T(target.radius));
        frame = Frame<T>(box, radius);
        Vec3<float> u = frame.local(position, frame.center);
        float own = frame.scaled(target.radius);
        if (V::SOURCE_RADII) {
            probe = {u.x, u.y, u.z, job.rule == Rule::MAX ? 0 : combine_radii(job.rule, own, 0.f)};
            least_radius = job.rule == Rule::MAX ? own : 0;
        } else {
            probe = {-2 * u.x, -2 * u.y, -2 * u.z, dot(u, u) - own * own};
        }
    }

    // Finds the images in reach. Returns false, with a fault, if they are too many.
    __device__ bool find_images() {
        images = {};
        if (!V::GENERAL || !job.lattices) return true;
        const Lattice& lattice = job.lattices[target.system];
        ImageRange own = lattice.images_near(position, job.reach_of(target) + TINY_LENGTH<double>, job.most_wraps());
#pragma unroll
        for (int k = 0; k < 3; k++) images.first[k] = warp_min(own.first[k]), images.last[k] = warp_max(own.last[k]);
        if (lattice.can_count(images)) return true;
        bool is_to_blame = !lattice.can_count(own);
        bool is_shared = !warp_any(is_to_blame);
        if (is_to_blame || is_shared) record_fault(&job.tally->fault, TOO_MANY_IMAGES, target.row);
        return false;
    }

    // Searches one of `parts` equal parts of all images of all particles, calling `empty_tiles()` when those are full.
    // What is in the tiles at the end is left there. Returns false if it gave up, after `max_rounds`.
    template <class EmptyTiles>
    __device__ bool sweep(u32 part, u32 parts, u32 max_rounds, EmptyTiles empty_tiles) {
        hits = hit_tiles = candidates = nodes = rounds = stored = 0;
        uint2 places = V::GENERAL ? job.places_of(target.system) : uint2{0, u32(job.sources.count)};
        u32 size = places.y - places.x, number = 0;
        u64 from = 0, to = u64(images.count()) * size;
        if (parts > 1 && size > 0) {
            u64 share = (to + parts - 1) / parts;
            from = min(part * share, to), to = min(from + share, to), number = from / size;
        }
        for (u64 start = u64(number) * size; start < to && from < to; start += size, number++) {
            u32 begin = places.x + (max(from, start) - start), end = places.x + min(to - start, u64(size));
            if (!sweep_image(images[number], begin, end, max_rounds, empty_tiles)) return false;
            if (!V::GENERAL) break;
        }
        return true;
    }

  private:
    template <class EmptyTiles>
    __device__ bool sweep_image(Vec3<i32> image, u32 begin, u32 end, u32 max_rounds, EmptyTiles& empty_tiles) {
        enter_image(image);
        Walk<T> walk(job.tree, scratch.stack);
        walk.keep_to(begin, end);
        auto open = [&](bool is_node, u32 node, const Box<T>& node_box) { return opens(is_node, node, node_box); };

        // Each round loads the next particles before it culls the last, which hides the wait for them.
        Candidate loaded = {false, 0};
        Point<T> point = {};
        T point_radius = 0;
        for (bool has_more = true; has_more || waiting > 0;) {
            if (has_more) {
                Candidate next = {false, 0};
                has_more = walk.next(open, next);
                next.index = next.valid ? next.index : begin;
                Point<T> next_point = load_record(job.sources.sorted + next.index);
                T next_radius = V::SOURCE_RADII ? __ldg(job.sorted_radii + next.index) : 0;
                cull(loaded, point, point_radius);
                loaded = next, point = next_point, point_radius = next_radius;
                if (++rounds > max_rounds) return false;
            }
            if (waiting >= WARP_SIZE || (!has_more && waiting > 0)) {
                if (stored == V::TILES) empty_tiles(), restart_tiles();
                test_tile();
            }
        }
        return true;
    }

    // Moves the group, rather than the particles, by the image's offset.
    __device__ void enter_image(Vec3<i32> image) {
        double error = TINY_LENGTH<T>;
        shift = {0, 0, 0}, moved_box = box, moved_center = frame.center, moved_position = position;
        if (V::GENERAL && job.lattices) {
            const Lattice& lattice = job.lattices[target.system];
            shift = lattice.shift_of(image);
            Vec3<double> offset = lattice.offset(shift), farthest;
            double reach = job.reach_of({0, 0, 0, target.system, radius});
#pragma unroll
            for (int k = 0; k < 3; k++) farthest[k] = fmax(fabs(box.lo[k]), fabs(box.hi[k])) + reach;
            error += lattice.wrap_error<T>(farthest, image, offset, job.most_wraps());
            auto move = [&](Vec3<T> x) { return convert<T>(convert<double>(x) - offset); };
            moved_box = {move(box.lo), move(box.hi)}, moved_center = move(frame.center),
            moved_position = move(position);
            rounds += ROUNDS_PER_IMAGE;
        }
        slack = error;
        reach = Reach<T>(radius + slack);
        scaled_radius = frame.scaled(radius), scaled_slack = frame.scaled(slack);
        cull_radius = frame.cull_radius(scaled_radius, scaled_slack);
        band = V::SOURCE_RADII ? frame.displacement(scaled_slack) : frame.band(scaled_radius, scaled_slack);

        // A full list of all particles only has to leave out each target itself, which is cheaper to find by place.
        exclusion = job.exclusion(target.label, shift);
        bool by_place = job.has(ALL_TARGETS) && !job.has(HALF);
        excludes_by_label = !by_place && warp_any(exclusion.count > 0 && target.label != NO_LABEL);
        own_places = by_place && exclusion.count > 0 ? WARP_SIZE : 0;
        waiting = 0;
        __syncwarp();
        scratch.own_candidate[lane_index()] = candidates - WARP_SIZE;
    }

    __device__ bool opens(bool is_node, u32 node, const Box<T>& node_box) {
        auto reach_at = [&](T own, u32 at) {
            return Reach<T>(combine_radii(job.rule, own, __ldg(job.node_radii + at)) + slack);
        };
        if (job.has(STATS)) nodes += warp_count(is_node);
        bool is_near = is_node && (V::SOURCE_RADII ? reach_at(radius, node) : reach).spans(moved_box.gap(node_box));
        if (rounds < ROUNDS_BEFORE_CARE) return is_near;

        Reach<T> own_reach(T(target.radius) + slack);
        for (u32 left = warp_ballot(is_near); left; left &= left - 1) {
            u32 owner = __ffs(left) - 1, asked = shuffle(node, owner);
            Vec3<T> gap = load_record(job.tree.boxes + asked).box().gap({moved_position, moved_position});
            bool is_reached = warp_any((V::SOURCE_RADII ? reach_at(target.radius, asked) : own_reach).spans(gap));
            if (lane_index() == owner) is_near = is_reached;
        }
        return is_near;
    }

    __device__ void cull(Candidate candidate, Point<T> point, T point_radius) {
        Vec3<float> v = frame.local(point.position, moved_center);
        float limit = cull_radius, fourth = dot(v, v);
        if (V::SOURCE_RADII) {
            float own = frame.scaled(point_radius);
            limit = frame.cull_radius(combine_radii(job.rule, scaled_radius, own), scaled_slack);
            fourth = combine_radii(job.rule, 0.f, own);
            if (warp_any(candidate.valid && !(limit < HUGE_SCALED))) band = infinity<float>();
        }
        bool keep = candidate.valid && frame.is_near(v, limit);
        u32 kept = warp_ballot(keep), at = waiting + __popc(kept & lanes_below());
        if (keep) {
            scratch.waiting[at] = {v.x, v.y, v.z, fourth};
            scratch.tiles.labels[stored * WARP_SIZE + at] = job.has(CURVE_ORDER) ? candidate.index : point.tag;
            if (candidate.index - first_place < own_places)
                scratch.own_candidate[candidate.index - first_place] = candidates + at;
        }
        waiting += __popc(kept);
    }

    // The waiting candidates' labels lie past the last tile; they move to the front.
    __device__ void restart_tiles() {
        __syncwarp();
        u32 first = scratch.tiles.labels[stored * WARP_SIZE + lane_index()];
        u32 second = scratch.tiles.labels[(stored + 1) * WARP_SIZE + lane_index()];
        __syncwarp();
        scratch.tiles.labels[lane_index()] = first, scratch.tiles.labels[WARP_SIZE + lane_index()] = second;
        stored = hits = hit_tiles = 0;
    }

    // The sign of distance^2 - radius^2 for each candidate, and how near to zero any of them came.
    __device__ u32 test_in_float(bool& is_unsure) const {
        u32 mask = 0;
        float nearest = infinity<float>();
#pragma unroll
        for (u32 c = 0; c < WARP_SIZE; c++) {
            float4 v = scratch.waiting[c];
            float t, doubt;
            if (V::SOURCE_RADII) {
                float x = v.x - probe.x, y = v.y - probe.y, z = v.z - probe.z,
                      limit = fmaxf(v.w + probe.w, least_radius);
                t = fmaf(z, z, fmaf(y, y, fmaf(x, x, -limit * limit)));
                doubt = fmaf(-limit, fmaf(16 * ROUNDING, limit, 2 * band), fabsf(t));
            } else {
                t = fmaf(v.x, probe.x, fmaf(v.y, probe.y, fmaf(v.z, probe.z, v.w + probe.w)));
                doubt = fabsf(t);
            }
            mask = __funnelshift_l(__float_as_uint(t), mask, 1);
            nearest = fminf(nearest, doubt);
        }
        is_unsure = active && !(nearest > (V::SOURCE_RADII ? band * band : band));
        return mask;
    }

    __device__ void test_tile() {
        u32 size = min(waiting, WARP_SIZE), lane = lane_index();
        u32* labels = scratch.tiles.labels + stored * WARP_SIZE;
        if (lane >= size)
            scratch.waiting[lane] = V::SOURCE_RADII ? float4{HUGE_SCALED, 0, 0, 0} : float4{0, 0, 0, HUGE_SCALED},
            labels[lane] = 0;
        __syncwarp();

        bool is_unsure;
        u32 mask = test_in_float(is_unsure);
        // The whole warp redoes an unsure target's tile by the pair formula, a candidate in each lane.
        for (u32 left = warp_ballot(is_unsure); left; left &= left - 1) {
            u32 owner = __ffs(left) - 1, index = shuffle(target.index, owner);
            double own_radius = shuffle(target.radius, owner);
            Vec3<i32> pair_shift = shift;
            bool hit =
                lane < size && job.is_pair(index, own_radius, target.system, job.particle_of(labels[lane]), pair_shift);
            u32 exact = __brev(warp_ballot(hit));
            if (lane == owner) mask = exact;
        }

        if (u32 own = scratch.own_candidate[lane] - candidates; own < size) mask &= ~(0x80000000u >> own);
        if (excludes_by_label) {
            u32 excluded = 0;
#pragma unroll 8
            for (u32 c = 0; c < WARP_SIZE; c++) excluded = __funnelshift_l(exclusion.sign(labels[c]), excluded, 1);
            mask &= ~excluded;
        }
        mask = active ? mask : 0;

        scratch.tiles.masks[stored * WARP_SIZE + lane] = mask;
        if (V::SHIFTS && lane == 0) scratch.tiles.shifts[stored] = shift;
        hits += __popc(mask), hit_tiles |= u32(mask != 0) << stored;
        stored++, candidates += size, waiting -= size;

        float4 later = scratch.waiting[WARP_SIZE + lane];
        __syncwarp();
        scratch.waiting[lane] = later;
        __syncwarp();
    }

    const Job<T>& job;
    GroupScratch<V>& scratch;
    u32 first_place;

    // This lane's.
    bool active;
    Target target;
    Vec3<T> position, moved_position;
    float4 probe;  // -2u and |u|^2 - r^2; or, where sources have radii, u and the target's part of the radius
    float least_radius;
    Exclusion exclusion;

    // The group's.
    Box<T> box;
    T radius;
    Frame<T> frame;
    ImageRange images;
    u32 rounds, stored, waiting;

    // The image's.
    Vec3<i32> shift;
    Box<T> moved_box;
    Vec3<T> moved_center;
    T slack;
    Reach<T> reach = Reach<T>(1);
    float scaled_radius, scaled_slack, cull_radius, band;
    bool excludes_by_label;
    u32 own_places;
};

}  // namespace nearkin
