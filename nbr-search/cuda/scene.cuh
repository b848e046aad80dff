// A group of up to 32 nearby targets, and how it sees one periodic image of the particles.
//
// All of this is the same for the whole warp and is seldom read, so it is kept in shared memory. In registers it would
// crowd out the search's inner loops.
#pragma once
#include "nearkin/frame.cuh"
#include "nearkin/walk.cuh"

namespace nearkin {

template <class T>
struct Member {
    Target target;
    Vec3<T> position;  // wrapped
};

// Some of the 32 targets from `first_place` along the curve, one in each of `lanes`.
struct Members {
    u32 first_place, lanes;

    __device__ bool is_active() const { return lanes >> lane_index() & 1; }

    // A lane that is not active repeats the first that is.
    template <class T>
    __device__ Member<T> load(const Job<T>& job, u32 lane = lane_index()) const {
        u32 place = first_place + (lanes >> lane & 1 ? lane : __ffs(lanes) - 1);
        Point<T> point = load_record(job.targets.sorted + place);
        return {job.target_at(place, point.tag), point.position};
    }
};

template <class T>
struct alignas(16) GroupScene {
    Box<T> box;
    T radius;  // the largest of the targets' own
    Frame<T> frame;
    ImageRange images;
    u32 system;
};

// The least that any pair of a target spans along the Cartesian axes that are at right angles to every periodic vector,
// as its height above a slab. Mirrors cpu/nearest/lone.rs.
template <class T>
__device__ inline double open_span(const Job<T>& job, const Lattice& lattice, Vec3<T> position) {
    Box<T> root = load_record(job.tree.boxes).box();
    Vec3<double> point = convert<double>(position);
    Vec3<double> gap = Box<double>{convert<double>(root.lo), convert<double>(root.hi)}.gap({point, point});
#pragma unroll
    for (int k = 0; k < 3; k++)
        if (lattice.cell[0][k] != 0 || lattice.cell[1][k] != 0 || lattice.cell[2][k] != 0) gap[k] = 0;
    return pair_length(gap);
}

// The most that a pair within `radius` spans at right angles to `span`.
__device__ inline double reach_across(double radius, double span) {
    if (span == 0) return radius;
    return fmax(sqrt(fmax(radius * (1 + FINE_MARGIN) - span, 0.0)) * sqrt(radius + span), 0.0) * (1 + FINE_MARGIN);
}

// The images that a group reaches. Returns false, with a fault, if they are too many. All lanes call it.
// A radius that holds the NEAREST may be spent almost wholly on the way to the particles, and then reaches few images.
template <bool NEAREST, class T>
__device__ inline bool find_images(const Job<T>& job, const Member<T>& member, ImageRange& images) {
    const Lattice& lattice = job.lattices[member.target.system];
    double reach = job.reach_of(member.target);
    if constexpr (NEAREST) reach = reach_across(reach, open_span(job, lattice, member.position));
    ImageRange own = lattice.images_near(member.position, reach + TINY_LENGTH<double>, job.most_wraps());
#pragma unroll
    for (int k = 0; k < 3; k++) images.first[k] = warp_min(own.first[k]), images.last[k] = warp_max(own.last[k]);
    if (lattice.can_count(images)) return true;
    bool is_to_blame = !lattice.can_count(own), is_shared = !warp_any(is_to_blame);
    if (is_to_blame || is_shared) record_fault(&job.tally->fault, TOO_MANY_IMAGES, member.target.row);
    return false;
}

// A lower bound on the length of a target's row, from the images that every particle has within its reach.
// Mirrors cpu/job.rs.
template <class T>
__device__ inline double least_row(const Job<T>& job, const Member<T>& member) {
    const Target& target = member.target;
    const Lattice& lattice = job.lattices[target.system];
    double least_radius = job.system_radii ? __longlong_as_double(job.system_radii[target.system].least) : 0;
    double across = combine_radii(job.rule, target.radius, least_radius);
    Box<T> root = load_record(job.tree.boxes).box();
    Vec3<double> to_corner;
    bool has_open_axis = false;
#pragma unroll
    for (u32 k = 0; k < 3; k++) {
        to_corner[k] = fmax(member.position[k] - root.lo[k], root.hi[k] - member.position[k]);
        has_open_axis |= k < job.dims && lattice.inverse_height[k] == 0;
    }
    if (has_open_axis) across -= pair_length(to_corner);
    uint2 places = job.places_of(target.system);
    double particles = double(places.y - places.x) - (job.has(HALF) ? target.label + 1 : 1);
    return across > 0 && particles > 0 ? particles * lattice.least_images(across) : 0;
}

// The group is moved by the image's offset, rather than the particles.
template <class T>
struct alignas(16) ImageScene {
    Box<T> box;
    Reach<T> reach;
    T slack;  // how far wrapping and underflow may have changed a distance
    Cull<T> cull;
    Vec3<double> offset;
    Vec3<i32> shift;
    float scaled_radius, scaled_slack;

    ImageScene() = default;

    // `lattice` is null in open space.
    __device__ ImageScene(const Job<T>& job, const GroupScene<T>& group, const Lattice* lattice, Vec3<i32> image) {
        double error = TINY_LENGTH<T>;
        Vec3<T> origin = group.frame.center;
        box = group.box, offset = {0, 0, 0}, shift = {0, 0, 0};
        if (lattice) {
            shift = lattice->shift_of(image), offset = lattice->offset(shift);
            double widest = job.reach_of({0, 0, 0, group.system, group.radius});
            Vec3<double> farthest;
#pragma unroll
            for (int k = 0; k < 3; k++) farthest[k] = fmax(fabs(box.lo[k]), fabs(box.hi[k])) + widest;
            error += lattice->wrap_error<T>(farthest, image, offset, job.most_wraps());
            box = {moved(box.lo), moved(box.hi)}, origin = moved(origin);
        }
        slack = error, reach = Reach<T>(group.radius + slack);
        const Frame<T>& frame = group.frame;
        scaled_radius = frame.scaled(group.radius), scaled_slack = frame.scaled(slack);
        cull = {origin, frame.scale, frame.half_extent, frame.cull_radius(scaled_radius, scaled_slack)};
    }

    __device__ Vec3<T> moved(Vec3<T> position) const { return convert<T>(convert<double>(position) - offset); }
};

// Gives every lane, through shared memory, a value that all of them have.
template <class Value>
__device__ inline void share(Value& shared, const Value& value) {
    __syncwarp();
    if (lane_index() == 0) shared = value;
    __syncwarp();
}

}  // namespace nearkin
