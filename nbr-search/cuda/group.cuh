// One warp finds the neighbors of up to 32 nearby targets: walk, cull, tile.
//
// For each periodic image in reach, the warp walks the tree with the group's box, culls the particles of the leaves
// against that box, and packs those that remain into tiles of 32. Each lane tests a whole tile against its own target,
// which leaves one mask of hits. When the tiles are full, the caller is asked to empty them.
#pragma once
#include "nearkin/pile.cuh"
#include "nearkin/rows.cuh"
#include "nearkin/tile.cuh"

namespace nearkin {

// After this many rounds of 32 particles, the group's box is a poor guide, as where the curve jumps or the density
// changes fast. From then on a node is opened only if it is in reach of one of the targets themselves.
constexpr u32 ROUNDS_BEFORE_CARE = 96;
// An image counts as this many rounds.
constexpr u32 ROUNDS_PER_IMAGE = 2;
// The rounds whose particles are loaded together.
constexpr u32 LOADS = 2;
// A sweep with this limit on its rounds may take any time. So it asks whether to give up after each so many rounds and
// images, and reports its progress in so many steps.
constexpr u32 UNBOUNDED = ~0u, ROUNDS_PER_CHECK = 256, IMAGES_PER_CHECK = 64, PROGRESS_STEPS = 1024;
// Every other limit is below this.
constexpr u32 TOO_MANY_ROUNDS = 0xc0000000;

// What becomes of the hits. For the nearest they may include pairs at the radius or just beyond, and the radius
// shrinks.
enum Purpose { FOR_LIST, FOR_VISIT, FOR_NEAREST };

// What a kernel is compiled for.
template <class T, bool IS_GENERAL, bool HAS_SOURCE_RADII, bool HAS_SHIFTS, u32 TILE_COUNT, Purpose USE,
          bool TAKES_PILES>
struct Variant {
    using Real = T;
    static constexpr bool GENERAL = IS_GENERAL;  // periodic, or a batch
    static constexpr bool SOURCE_RADII = HAS_SOURCE_RADII, SHIFTS = HAS_SHIFTS;
    static constexpr u32 TILES = TILE_COUNT;  // at most 32
    static constexpr bool LIST = USE == FOR_LIST, NEAREST = USE == FOR_NEAREST, PILES = TAKES_PILES;
};

template <class V>
struct GroupScratch {
    // Candidates wait on a stack, whose top 32 make a tile.
    float4 waiting[(LOADS + 1) * WARP_SIZE];
    uint2 places_and_tags[(LOADS + 1) * WARP_SIZE];
    GroupScene<typename V::Real> group;
    ImageScene<typename V::Real> image;
    HitTiles<V::TILES, V::SHIFTS> tiles;
    u32 tile_images[V::NEAREST && V::GENERAL ? V::TILES : 1];  // numbers in group.images
    WalkStack<64> stack;
    u32 reported_steps;
};

template <class V>
class Group {
    using T = typename V::Real;

  public:
    // The hits of this lane in the tiles so far, and the tiles that have any.
    u32 hits = 0, hit_tiles = 0;
    // The work done by the last `sweep`.
    u32 candidates = 0, nodes = 0;
    // The tiles that are filled, and the largest slack of any image so far.
    u32 stored = 0;
    T most_slack = 0;

    __device__ Group(const Job<T>& job, GroupScratch<V>& scratch, Members members)
        : job(job), scratch(scratch), members(members) {}

    // Takes the members, which share one system. Returns false, with a fault, if they reach too many images.
    __device__ bool prepare(const Member<T>& member) {
        Box<T> box = group_box(member.position);
        T radius = warp_max(T(member.target.radius));
        GroupScene<T> group = {box, radius, Frame<T>(box, radius), {{0, 0, 0}, {0, 0, 0}}, member.target.system};
        // Only a sum in float32 has a range that ends before the frame's own.
        if (!V::LIST && !V::NEAREST && sizeof(T) == 4)
            group.frame.may_overflow |= job.reach_of({0, 0, 0, group.system, radius}) > job.longest;
        if (V::GENERAL && job.lattices && !find_images<V::NEAREST>(job, member, group.images)) return false;
        test = {group.frame.local(member.position), group.frame.scaled(member.target.radius), job.rule};
        label = member.target.label, shrunk_radius = member.target.radius;
        share(scratch.group, group);
        return true;
    }

    // From here on, this lane's target needs only what is within `radius`, which is no more than before.
    __device__ void shrink(double radius) {
        const Frame<T>& frame = scratch.group.frame;
        test = {frame.local(members.load(job).position), frame.scaled(radius), job.rule};
        shrunk_radius = radius;
    }

    // Ends a sweep whose rounds are limited.
    __device__ void give_up() { rounds = TOO_MANY_ROUNDS; }

    // Searches one of `parts` equal parts of all images of all particles, calling `empty_tiles()` when those are full.
    // What is in the tiles at the end is left there. Returns false if it gave up, as it does after `max_rounds`.
    // If the variant takes piles, all lanes call `take_pile(pile)` for each, and it returns whether it is done with.
    template <class EmptyTiles, class TakePile = NoPiles>
    __device__ bool sweep(u32 part, u32 parts, u32 max_rounds, EmptyTiles empty_tiles, TakePile take_pile = {}) {
        return sweep_tiles(part, parts, max_rounds, take_pile, [&](u32 first, u32 size, bool) {
            if (stored == V::TILES) empty_tiles(), stored = hits = hit_tiles = 0;
            test_tile(first, size);
        });
    }

    // As `sweep`, but not for a list, and the tiles are emptied at the end too. So the code for that is there only
    // once.
    template <class EmptyTiles, class TakePile = NoPiles>
    __device__ bool sweep_to_end(u32 part, u32 parts, u32 max_rounds, EmptyTiles empty_tiles, TakePile take_pile = {}) {
        return sweep_tiles(part, parts, max_rounds, take_pile, [&](u32 first, u32 size, bool is_end) {
            if (size > 0) test_tile(first, size);
            if (stored == V::TILES || is_end) empty_tiles(), stored = hits = hit_tiles = 0;
        });
    }

    // As `sweep`, for a group of one target. Each lane takes a candidate, and all call `keep(hit, label, shift)`.
    template <class Keep, class TakePile>
    __device__ void sweep_alone(u32 part, u32 parts, Keep keep, TakePile take_pile) {
        sweep_tiles(part, parts, UNBOUNDED, take_pile, [&](u32 first, u32 size, bool) {
            u32 at = first + min(lane_index(), size - 1), found = label_of(scratch.places_and_tags[at]);
            float margin;
            bool hit = test.difference(scratch.waiting[at], band, margin) < 0;
            if (!test.is_sure(margin, band)) hit = is_pair(lane_index(), found);
            keep(hit && lane_index() < size && exclusion().sign(found) >= 0, found, scratch.image.shift);
        });
    }

  private:
    // Calls `take_tile(first, size, is_end)` for each tile of waiting candidates. Except for a list, the last call has
    // `is_end` set, and may have no candidates.
    template <class TakePile, class TakeTile>
    __device__ bool sweep_tiles(u32 part, u32 parts, u32 max_rounds, TakePile take_pile, TakeTile take_tile) {
        hits = hit_tiles = candidates = nodes = rounds = stored = 0;
        bool is_unbounded = !V::NEAREST && max_rounds == UNBOUNDED;
        if (is_unbounded && lane_index() == 0) scratch.reported_steps = 0;
        uint2 places = V::GENERAL ? job.places_of(scratch.group.system) : uint2{0, u32(job.sources.count)};
        if (!V::LIST && job.has(HALF) && job.has(CURVE_ORDER)) places.x = max(places.x, members.first_place);
        u32 size = places.y - places.x, number = 0;
        u64 from = 0, to = u64(V::GENERAL ? scratch.group.images.count() : 1) * size;
        if (parts > 1 && size > 0) {
            u64 share = (to + parts - 1) / parts;
            from = min(part * share, to), to = min(from + share, to), number = from / size;
        }
        for (u64 start = u64(number) * size; start < to && from < to; start += size, number++) {
            u32 begin = places.x + (max(from, start) - start), end = places.x + min(to - start, u64(size));
            image_number = number;
            if (V::GENERAL && rounds > max_rounds) return false;
            if (V::GENERAL && (is_unbounded || V::NEAREST) && (number + 1) % IMAGES_PER_CHECK == 0) {
                if (is_unbounded) report(PROGRESS_STEPS * float(max(start, from) - from) / float(to - from));
                if (job.should_give_up()) return false;
            }
            if (!sweep_image(V::GENERAL ? scratch.group.images[number] : Vec3<i32>{0, 0, 0}, begin, end,
                             start + size >= to, max_rounds, take_pile, take_tile))
                return false;
            if (!V::GENERAL) break;
        }
        if (is_unbounded) report(PROGRESS_STEPS);
        return true;
    }

    // Notes that an unbounded sweep has come this many steps. A kernel that makes those gives each of its targets,
    // which are the deferred ones if it has any, `job.parts` of them; a list takes that twice, to count and to write.
    __device__ void report(u32 steps) const {
        if (!job.watch.words || lane_index() > 0) return;
        u64 targets = job.deferred ? job.tally->deferred_targets.read() : job.targets.count;
        u64 added = u64(steps - scratch.reported_steps) * __popc(members.lanes);
        scratch.reported_steps = steps;
        job.watch.report(job.tally->progress.add(added) + added,
                         targets * job.parts * PROGRESS_STEPS << (V::LIST && job.has(LIST)));
    }

    // A particle on its way from memory. Its place is NO_LABEL if there is none.
    struct Loaded {
        u32 place;
        Point<T> point;
        T radius;
    };

    template <class TakePile, class TakeTile>
    __device__ bool sweep_image(Vec3<i32> image, u32 begin, u32 end, bool is_last, u32 max_rounds, TakePile& take_pile,
                                TakeTile& take_tile) {
        enter_image(image);
        Cull<T> cull = scratch.image.cull;
        Walk<T> walk(job.tree, scratch.stack);
        walk.keep_to(begin, end);
        auto open = [&](bool is_node, u32 node, const Box<T>& node_box) {
            bool is_opened = opens(is_node, node, node_box);
            if constexpr (V::PILES)
                is_opened &= !take_piles(is_opened && are_equal(node_box.lo, node_box.hi), node, begin, end, take_pile);
            return is_opened;
        };

        // Particles are loaded before the tiles of earlier ones are tested, which hides the wait for them.
        for (u32 waiting = 0;;) {
            bool has_more = walk.find_leaves(open);
            Loaded loaded[LOADS];
#pragma unroll
            for (u32 k = 0; k < LOADS; k++) loaded[k] = load(walk.take(), begin);
            for (bool must_end = !V::LIST && is_last && !has_more; must_end || waiting >= (has_more ? WARP_SIZE : 1);) {
                u32 size = min(waiting, WARP_SIZE);
                waiting -= size, candidates += size;
                __syncwarp();
                take_tile(waiting, size, must_end && waiting == 0);
                must_end &= waiting > 0;
                __syncwarp();
            }
            if (!has_more) return true;
            if ((rounds += LOADS) > max_rounds) return false;
            if (!V::NEAREST && max_rounds == UNBOUNDED && rounds % ROUNDS_PER_CHECK == 0 && job.should_give_up())
                return false;
#pragma unroll
            for (u32 k = 0; k < LOADS; k++) keep_if_near(cull, loaded[k], waiting);
        }
    }

    __device__ Loaded load(Candidate candidate, u32 any_place) const {
        u32 place = candidate.valid ? candidate.index : any_place;
        T own_radius = V::SOURCE_RADII ? __ldg(job.sorted_radii + place) : 0;
        return {candidate.valid ? place : NO_LABEL, load_record(job.sources.sorted + place), own_radius};
    }

    __device__ void enter_image(Vec3<i32> number) {
        ImageScene<T> image(job, scratch.group,
                            V::GENERAL && job.lattices ? job.lattices + scratch.group.system : nullptr, number);
        share(scratch.image, image);
        band = test.band(scratch.group.frame, image.scaled_radius, image.scaled_slack);
        rounds += ROUNDS_PER_IMAGE, most_slack = fmax(most_slack, image.slack);

        // A full list of all particles only has to leave out each target itself, which is cheaper to find by place.
        bool by_place = job.has(ALL_TARGETS) && !job.has(HALF), excludes = exclusion().count > 0 && label != NO_LABEL;
        excludes_by_label = !by_place && warp_any(excludes);
        own_places = by_place && excludes ? WARP_SIZE : 0;
    }

    __device__ Exclusion exclusion() const { return job.exclusion(label, scratch.image.shift); }

    __device__ bool opens(bool is_node, u32 node, const Box<T>& node_box) {
        const ImageScene<T>& image = scratch.image;
        auto reach_at = [&](T own, u32 at) {
            return Reach<T>(combine_radii(job.rule, own, __ldg(job.node_radii + at)) + image.slack);
        };
        if (job.has(STATS)) nodes += warp_count(is_node);
        bool is_near =
            is_node &
            (V::SOURCE_RADII ? reach_at(scratch.group.radius, node) : image.reach).spans(image.box.gap(node_box));
        if (rounds < ROUNDS_BEFORE_CARE || (!V::NEAREST && __popc(members.lanes) == 1)) return is_near;

        Member<T> member = members.load(job);
        Vec3<T> position = V::GENERAL ? image.moved(member.position) : member.position;
        T radius = member.target.radius;
        Reach<T> own_reach(radius + image.slack);
        // Seen from far away, a whole cluster is within float32's margin of the k-th nearest.
        Reach<double> fine_reach(shrunk_radius + image.slack + TINY_LENGTH<double>);
        for (u32 left = warp_ballot(is_near); left; left &= left - 1) {
            u32 owner = __ffs(left) - 1, asked = shuffle(node, owner);
            Box<T> box = load_record(job.tree.boxes + asked).box();
            Box<double> fine_box = {convert<double>(box.lo), convert<double>(box.hi)};
            Vec3<double> fine = convert<double>(position);
            bool is_reached = warp_any(
                V::NEAREST
                    ? members.is_active() && fine_reach.spans(fine_box.gap({fine, fine}), FINE_MARGIN)
                    : (V::SOURCE_RADII ? reach_at(radius, asked) : own_reach).spans(box.gap({position, position})));
            if (lane_index() == owner) is_near = is_reached;
        }
        return is_near;
    }

    // Offers each lane's node, if it `is_point` and has many of the places in [begin, end). Returns whether it was
    // taken.
    template <class TakePile>
    __device__ bool take_piles(bool is_point, u32 node, u32 begin, u32 end, TakePile& take_pile) {
        Link link = is_point ? load_record(job.tree.links + node) : Link{0, 0, 0, 0};
        uint2 places = {max(link.begin, begin), min(link.end, end)};
        bool is_taken = false;
        for (u32 left = warp_ballot(places.y > places.x + LEAST_PILE); left; left &= left - 1) {
            u32 owner = __ffs(left) - 1;
            Pile<T> pile(job, members.load(job).target, shuffle(node, owner), shuffle(places, owner), scratch.image);
            bool is_whole = take_pile(pile);
            candidates += is_whole, is_taken |= is_whole && lane_index() == owner;
        }
        return is_taken;
    }

    // A particle that is not near is stored too, past those that are, which spares the warp a branch.
    __device__ void keep_if_near(const Cull<T>& cull, const Loaded& particle, u32& waiting) {
        Vec3<float> v = cull.local(particle.point.position);
        float limit = cull.radius, fourth = dot(v, v);
        if (V::SOURCE_RADII) {
            const Frame<T>& frame = scratch.group.frame;
            float own = frame.scaled(particle.radius);
            limit = frame.cull_radius(combine_radii(job.rule, scratch.image.scaled_radius, own),
                                      scratch.image.scaled_slack);
            fourth = combine_radii(job.rule, 0.f, own);
            if (warp_any(!(limit < HUGE_SCALED))) band = infinity<float>();
        }
        bool keep = cull.is_near(v, limit) & (particle.place != NO_LABEL);
        u32 kept = warp_ballot(keep), before = __popc(kept & lanes_below());
        u32 at = waiting + before + (keep ? 0 : WARP_SIZE - 1 - lane_index());
        __syncwarp();
        scratch.waiting[at] = {v.x, v.y, v.z, fourth};
        scratch.places_and_tags[at] = {particle.place, particle.point.tag};
        waiting += __popc(kept);
    }

    __device__ u32 label_of(uint2 place_and_tag) const {
        return job.has(CURVE_ORDER) ? place_and_tag.x : place_and_tag.y;
    }

    // The pair formula, for the target of any lane.
    __device__ bool is_pair(u32 lane, u32 candidate_label) const {
        Target target = members.load(job, lane).target;
        Vec3<i32> shift = scratch.image.shift;
        return job.is_pair(target.index, target.radius, target.system, job.particle_of(candidate_label), shift);
    }

    // Stores the masks and labels of the `size` waiting candidates from `first`, which is zero unless they are 32.
    __device__ void test_tile(u32 first, u32 size) {
        u32 lane = lane_index();
        if (size < WARP_SIZE) {
            if (lane >= size) scratch.waiting[lane] = test.padding(), scratch.places_and_tags[lane] = {0, 0};
            __syncwarp();
        }
        uint2 candidate = scratch.places_and_tags[first + lane];
        u32 *labels = scratch.tiles.labels + stored * WARP_SIZE, *masks = scratch.tiles.masks + stored * WARP_SIZE;
        labels[lane] = label_of(candidate);
        TileHits found;
        if constexpr (V::NEAREST) {
            found = {test_leniently(test, scratch.waiting + first, band) & ~(~0u >> 1 >> (size - 1)), 0};
        } else {
            found = test_all(test, scratch.waiting + first, band);
        }
        auto [mask, unsure_lanes] = found;

        // The whole warp redoes an unsure target's tile by the pair formula, a candidate in each lane.
        for (u32 left = unsure_lanes & members.lanes; left; left &= left - 1) {
            u32 owner = __ffs(left) - 1, exact = __brev(warp_ballot(lane < size && is_pair(owner, labels[lane])));
            if (lane == owner) mask = exact;
        }
        mask = members.is_active() ? mask : 0;

        if (excludes_by_label) {
            Exclusion left_out = exclusion();
            u32 excluded = 0;
            __syncwarp();
#pragma unroll 8
            for (u32 c = 0; c < WARP_SIZE; c++) excluded = __funnelshift_l(left_out.sign(labels[c]), excluded, 1);
            mask &= ~excluded;
        }
        masks[lane] = mask;
        if (bool is_target = (lane < size) & (candidate.x - members.first_place < own_places); warp_any(is_target)) {
            __syncwarp();
            if (is_target) masks[candidate.x - members.first_place] &= ~(0x80000000u >> lane);
            __syncwarp();
            mask = masks[lane];
        }
        if (V::SHIFTS && lane == 0) scratch.tiles.shifts[stored] = scratch.image.shift;
        if (V::NEAREST && V::GENERAL && lane == 0) scratch.tile_images[stored] = image_number;
        if (!V::LIST) __syncwarp(), labels[lane] = candidate.x;
        hits += __popc(mask), hit_tiles |= min(mask, 1u) << stored;
        stored++;
    }

    const Job<T>& job;
    GroupScratch<V>& scratch;
    Members members;
    PairTest<V::SOURCE_RADII> test;
    u32 label;  // of this lane's target
    double shrunk_radius;
    u32 rounds, image_number;

    // These belong to the image.
    float band;
    u32 excludes_by_label, own_places;
};

}  // namespace nearkin
