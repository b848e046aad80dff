// What every search kernel is given, and the rules that decide a pair. Mirrors job.rs and pair.rs.
#pragma once
#include "nearkin/octree/layout.cuh"
#include "nearkin/warp.cuh"

namespace nearkin {

// The label of a target that is none of the particles.
constexpr u32 NO_LABEL = 0x7fffffff;

// Codes 0 and 1 are those of check_finite. Mirrors fault.rs.
enum SearchFault : u8 {
    TOO_FAR = 2,
    NO_SUCH_SYSTEM,
    NO_SUCH_PARTICLE,
    BAD_RADIUS,
    BAD_TARGET_RADIUS,
    TOO_MANY_IMAGES,
    ROW_TOO_LONG,
    TOO_LONG,
    TOO_NEAR
};

enum class Rule : u32 { TARGET, SOURCE, MEAN, MAX, SUM };

enum Flag : u32 { HALF = 1, WITH_SELF = 2, CURVE_ORDER = 4, ALL_TARGETS = 8, STATS = 16, LIST = 32 };

// Lengths under TINY may underflow, and those over HUGE may overflow, in T or in the pair formula's squares.
template <class T>
constexpr double TINY_LENGTH = sizeof(T) == 4 ? 0x1p-120 : 0x1p-500;
template <class T>
constexpr double HUGE_LENGTH = 1 / TINY_LENGTH<T>;

// The range of the pair formula, and of squares in T. Mirrors range.rs.
template <class T>
constexpr double SHORTEST = sizeof(T) == 4 ? 1.1e-19 : 1.5e-154;
constexpr double LONGEST = 1.3e154;

// Whether a coordinate is so near zero that its difference from another may be too short to square in T.
template <class T>
__device__ inline bool is_tiny(T coordinate) {
    return coordinate != 0 && fabs(coordinate) < T(2 * SHORTEST<T> * (sizeof(T) == 4 ? 0x1p23 : 0x1p52));
}

// Everything that the host clears is filled with ones, as fault slots are. So a sum counts from minus one...
struct Counter {
    u64 less_one;

    __device__ u64 add(u64 amount) { return atomicAdd(&less_one, amount) + 1; }
    __device__ u64 read() const { return load_relaxed(&less_one) + 1; }
};

// ...and a maximum is kept as its complement.
struct Largest {
    u64 complement;

    __device__ void offer(u64 value) {
        if (~value < load_relaxed(&complement)) atomicMin(&complement, ~value);
    }
    __device__ u64 get() const { return ~complement; }
};

struct CloudStatus {
    u64 fault;
    Largest wraps[3];  // along each reduced vector
    u64 lacks_tiny_coordinate;
};

// The bits, as doubles, of the extreme radii of a system's particles.
struct SystemRadii {
    Largest largest;
    u64 least;
};

// The particles, or the targets. Arrays are in the order given, except for `sorted`.
template <class T>
struct Cloud {
    const Point<T>* given;   // tagged with a label
    const uint4* probes;     // for brute force
    const Point<T>* sorted;  // for the tree: wrapped, in curve order, tagged with an index into `given`
    const Vec3<i32>* wraps;  // null in open space
    const u32* systems;      // null for one system
    const CloudStatus* status;
    u64 count;
};

// What the host waits for.
struct Tally {
    u64 source_fault, target_fault, fault;
    u64 long_row;  // a fault slot for the rows that reach the job's limit
    u64 lacks_tiny_coordinate;
    Counter pairs, slots, deferred, deferred_targets, progress, seen, candidates, nodes;
    Largest row, most_candidates, most_nodes;
};

// Some lanes of a group whose search is too long for one warp.
struct Deferred {
    u32 first_place, lanes;
    u64 candidates, nodes;
};

struct Target {
    u32 index;  // into the targets' arrays
    u32 row;    // in the list
    u32 label;  // what the list calls it as a neighbor
    u32 system;
    double radius;  // its own
};

// The labels that one target leaves out in one image: `count` of them from `first`.
struct Exclusion {
    u32 first, count;

    // Negative if the label is left out.
    __device__ i32 sign(u32 label) const { return i32((label - first) & 0x7fffffff) - i32(count); }
};

template <class R>
__device__ inline R combine_radii(Rule rule, R target, R source) {
    if (rule == Rule::MEAN) return (target + source) * R(0.5);
    if (rule == Rule::SUM) return target + source;
    if (rule == Rule::MAX) return fmax(target, source);
    return rule == Rule::SOURCE ? source : target;
}

template <class T>
__device__ inline bool is_valid_radius(T radius) {
    return radius >= 0 && isfinite(radius);
}

template <class T>
struct Job {
    Cloud<T> sources, targets;
    Tree<T> tree;
    const u32* order;          // from a place to a particle, with each system's together; null if they are the same
    const u64* system_starts;  // in places
    const Lattice* lattices;   // null in open space

    double radius;          // unless there are arrays
    const T* radii;         // of the particles
    const T* target_radii;  // of separate targets
    const T* sorted_radii;  // by place; this and the next two only if the rule reads a source's radius
    const T* node_radii;    // the largest in each node
    const SystemRadii* system_radii;

    u64* starts;
    u32* counts;
    u32* indices;
    i32* shifts;   // null unless wanted
    u64 capacity;  // rows that end past it are only counted
    u64 limit;     // a search that has seen more pairs gives up
    Tally* tally;
    Deferred* deferred;
    u32* part_counts;
    Watch watch;
    double longest;  // a pair that is longer is a fault

    // These are null unless piles are in use, and where piles.rs has them empty.
    const T* mixed_nodes;
    const u32* by_radius[10];

    Rule rule;
    u32 flags, dims, parts;
    u32 row_limit, unused;  // a search gives up once a row has this many pairs

    __device__ bool has(Flag flag) const { return flags & flag; }

    // Passes on the faults of earlier kernels, and tells whether there is any. Every thread calls it first.
    __device__ bool has_faulty_input() const {
        u64 of_sources = sources.status->fault, of_targets = targets.status->fault;
        if (thread_in_grid() == 0) {
            tally->source_fault = of_sources, tally->target_fault = of_targets;
            tally->lacks_tiny_coordinate =
                sources.status->lacks_tiny_coordinate & targets.status->lacks_tiny_coordinate;
        }
        return (of_sources & of_targets) != NO_FAULT;
    }

    // For a warp that starts item `number` of `count` short ones. Returns whether to go on. All lanes call it.
    __device__ bool begin_item(u64 number, u64 count) const {
        if (number % 64 == 0 && lane_index() == 0) watch.report(number, count);
        return !watch.warp_is_stopped();
    }

    // Whether the rest of a search by radius is of no use. All lanes call it.
    __device__ bool should_give_up() const {
        return warp_any(load_relaxed(&tally->long_row) != NO_FAULT || watch.is_stopped());
    }

    __device__ void note_long_row(u32 row) const { record_fault(&tally->long_row, ROW_TOO_LONG, row); }

    __device__ u32 particle_of(u32 label) const { return has(CURVE_ORDER) ? order[label] : label; }

    __device__ Target target_at(u32 place, u32 index) const {
        Target target = {index, index, 0, targets.systems ? targets.systems[index] : 0, radius};
        if (has(ALL_TARGETS)) {
            target.label = target.row = has(CURVE_ORDER) ? place : index;
        } else {
            target.label = targets.given[index].tag;
        }
        if (target.label != NO_LABEL && radii)
            target.radius = radii[has(ALL_TARGETS) ? index : particle_of(target.label)];
        if (target.label == NO_LABEL && target_radii) target.radius = target_radii[index];
        if (!is_valid_radius(target.radius)) {
            if (target.label == NO_LABEL) record_fault(&tally->fault, BAD_TARGET_RADIUS, index);
            target.radius = 0;
        }
        return target;
    }

    // The largest radius of any pair of this target.
    __device__ double reach_of(const Target& target) const {
        if (!system_radii) return target.radius;
        return combine_radii(rule, target.radius, __longlong_as_double(system_radii[target.system].largest.get()));
    }

    __device__ uint2 places_of(u32 system) const {
        if (!system_starts) return {0, u32(sources.count)};
        return {u32(system_starts[system]), u32(system_starts[system + 1])};
    }

    __device__ Vec3<u32> most_wraps() const {
        auto most = [&](int k) { return u32(max(sources.status->wraps[k].get(), targets.status->wraps[k].get())); };
        return {most(0), most(1), most(2)};
    }

    // Whether wrapping moved any particle or target.
    __device__ bool has_wraps() const {
        Vec3<u32> most = most_wraps();
        return most.x | most.y | most.z;
    }

    // `shift` is that of the image; a particle's wraps cancel in a pair with itself.
    __device__ Exclusion exclusion(u32 label, Vec3<i32> shift) const {
        i32 leading = shift.x ? shift.x : shift.y ? shift.y : shift.z;
        bool keeps_self = leading == 0 ? has(WITH_SELF) : leading > 0 || !has(HALF);
        return has(HALF) ? Exclusion{0, label + !keeps_self} : Exclusion{label, !keeps_self};
    }

    // The pair formula. `shift` comes in as the image's, and leaves as the pair's.
    __device__ Vec3<double> vector(u32 target_index, u32 system, u32 particle, Vec3<i32>& shift) const {
        Vec3<T> from = load_record(targets.given + target_index).position,
                to = load_record(sources.given + particle).position;
        if (!lattices) return pair_vector(from, to);
        shift = shift + targets.wraps[target_index] - sources.wraps[particle];
        return lattices[system].vector(from, to, shift);
    }

    __device__ double distance(u32 target_index, u32 system, u32 particle, Vec3<i32>& shift) const {
        return pair_length(vector(target_index, system, particle, shift));
    }

    // The length of a pair's vector, for comparing with its radius. It records a fault if that is out of range.
    __device__ double checked_length(u32 target_index, Vec3<double> vector, double pair_radius) const {
        constexpr double SHRINK = 1e-180;
        double length = pair_length(vector);
        if (length > longest && pair_radius > longest) {
            bool overflows = sizeof(T) == 8 && !isfinite(length);
            if (overflows ? pair_length(vector * SHRINK) <= pair_radius * SHRINK : length < pair_radius)
                record_fault(&tally->fault, TOO_LONG, target_index);
        }
        if (sizeof(T) == 8 && pair_radius <= SHORTEST<double> && pair_radius > 0 && length < SHORTEST<double> &&
            (vector.x != 0 || vector.y != 0 || vector.z != 0))
            record_fault(&tally->fault, TOO_NEAR, target_index);
        return length;
    }

    __device__ bool is_pair(u32 target_index, double target_radius, u32 system, u32 particle, Vec3<i32>& shift) const {
        double limit = system_radii ? combine_radii(rule, target_radius, double(radii[particle])) : target_radius;
        return checked_length(target_index, vector(target_index, system, particle, shift), limit) < limit;
    }

    __device__ void store_shift(u64 slot, Vec3<i32> shift) const {
        shifts[slot * dims] = shift.x;
        if (dims > 1) shifts[slot * dims + 1] = shift.y;
        if (dims > 2) shifts[slot * dims + 2] = shift.z;
    }

    // One lane notes the work done for `target_count` targets.
    __device__ void record_stats(u32 target_count, u64 candidates, u64 nodes) const {
        tally->candidates.add(candidates * target_count), tally->most_candidates.offer(candidates);
        tally->nodes.add(nodes * target_count), tally->most_nodes.offer(nodes);
    }
};

static_assert(sizeof(Job<float>) == 53 * 8 && sizeof(Tally) == 16 * 8 && sizeof(Deferred) == 24, "mirrors job.rs");

}  // namespace nearkin
