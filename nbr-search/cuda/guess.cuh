// The radius at which to look for a target's k nearest. It affects only speed: one that is too small is grown.
#pragma once
#include "nearkin/scene.cuh"

namespace nearkin {

// A first radius should hold k particles and this many standard deviations more...
constexpr float SPARE_DEVIATIONS = 3.5f;
// ...by the density of the nearest node that has at least 2k particles, and at least this many.
constexpr u32 LEAST_SAMPLE = 128;
// A radius that held too few grows by a factor in this range, and after some rounds by ever more.
constexpr float LEAST_GROWTH = 1.2f, MOST_GROWTH = 2;
constexpr u32 PATIENT_ROUNDS = 8;

template <class T, bool GENERAL>
class Guess {
  public:
    // For a target whose own radius is the most that it may reach.
    __device__ Guess(const Job<T>& job, const Member<T>& member, u32 k)
        : wanted(k + 1 + SPARE_DEVIATIONS * sqrtf(k + 1.0f)), dims(job.dims) {
        uint2 places = job.places_of(member.target.system);
        const Lattice* lattice = job.lattices ? job.lattices + member.target.system : nullptr;
        Vec3<double> per_height = lattice ? lattice->inverse_height : Vec3<double>{0, 0, 0};
        double most_per_height = fmax(fmax(per_height.x, per_height.y), per_height.z);
        Box<T> box = load_record(job.tree.boxes).box();

        // Without images, nothing is beyond the far corner of the root.
        Vec3<double> position = convert<double>(member.position);
        Vec3<double> below = absolute(position - convert<double>(box.lo)),
                     above = absolute(position - convert<double>(box.hi));
        double whole = (fmax(below.x, above.x) + fmax(below.y, above.y) + fmax(below.z, above.z)) * (1 + FINE_MARGIN);
        limit = places.x == places.y  ? 0
                : most_per_height > 0 ? member.target.radius
                                      : fmin(whole, member.target.radius);
        cell_height = 1 / most_per_height;
        span = GENERAL && most_per_height > 0 ? open_span(job, *lattice, member.position) : 0;

        u32 all = places.y - places.x,
            count = descend(job, member.position, places, max(2 * u64(k), u64(LEAST_SAMPLE)), box);
        Vec3<double> sides = convert<double>(box.hi) - convert<double>(box.lo),
                     gap = convert<double>(box.gap({member.position, member.position}));
        // A small system is sized by its cell, and has images beyond it.
        u32 periodic_axes = 0;
        for (int axis = 0; axis < 3 && count == all; axis++)
            if (per_height[axis] > 0) sides[axis] = 1 / per_height[axis], gap[axis] = 0, periodic_axes |= 1 << axis;
        double ball = holding(wanted / count, sides, periodic_axes), way = fmax(fmax(gap.x, gap.y), gap.z);
        across = fmin(ball + (span > 0 ? fmin(way, ball) : way), limit);
    }

    __device__ double radius() const {
        return GENERAL && span > 0 ? fmin(pair_length({span, across, 0}), limit) : across;
    }

    // Whether a larger radius would find nothing more.
    __device__ bool is_last() const { return radius() >= limit; }

    // After this round found too few.
    __device__ void grow(u32 found, u32 round) {
        float factor = fminf(fmaxf(powf(wanted / (found + 0.5f), 1.0f / dims), LEAST_GROWTH), MOST_GROWTH);
        double patient = fmax(across, TINY_LENGTH<double>) * factor;
        // Leaps stop at the cell, beyond which they would multiply the images.
        double leap =
            round < PATIENT_ROUNDS ? 0 : fmin(ldexp(patient, 1 << min(round - PATIENT_ROUNDS, 8u)), cell_height);
        across = fmin(fmax(patient, leap), limit);
    }

  private:
    // Goes to the nearest child as long as that has `least` of the system's particles. Returns how many `box` has.
    __device__ static u32 descend(const Job<T>& job, Vec3<T> position, uint2 places, u64 least, Box<T>& box) {
        auto count_in = [&](Link link) {
            return max(min(link.end, places.y), places.x) - min(max(link.begin, places.x), places.y);
        };
        Link link = load_record(job.tree.links);
        for (u32 level = 0; link.first_child && level < job.tree.depth; level++) {
            u32 nearest = 0;
            T least_gap = infinity<T>();
#pragma unroll 4
            for (u32 child = link.first_child; child < link.first_child + (1u << job.dims); child++) {
                Vec3<T> gap = load_record(job.tree.boxes + child).box().gap({position, position});
                T sum = gap.x + gap.y + gap.z;
                if (sum < least_gap && (!job.system_starts || count_in(load_record(job.tree.links + child)) > 0))
                    nearest = child, least_gap = sum;
            }
            Link below = load_record(job.tree.links + nearest);
            // In a batch, the way to a small system leads through nodes that hold all of it.
            if (nearest == 0 || count_in(below) < min(least, u64(places.y - places.x))) break;
            link = below, box = load_record(job.tree.boxes + nearest).box();
        }
        return count_in(link);
    }

    // The radius of a ball that covers this share of a box. Along an axis that is not periodic it may stick out, which
    // is how flat and thin boxes come out right.
    __device__ static double holding(float share, Vec3<double> sides, u32 periodic_axes) {
        double unit = fmax(fmax(sides.x, sides.y), sides.z);
        if (!(unit > 0 && unit < infinity<double>())) return unit > 0 ? unit : 0;
        Vec3<float> logs = {log2f(sides.x / unit), log2f(sides.y / unit), log2f(sides.z / unit)};
        float widest = -infinity<float>();
#pragma unroll
        for (u32 axes = 1; axes < 8; axes++) {
            int dims = __popc(axes);
            float unit_ball = dims == 1 ? 2 : dims == 2 ? 3.14f : 4.19f;
            float volume =
                log2f(share / unit_ball) + (axes & 1 ? logs.x : 0) + (axes & 2 ? logs.y : 0) + (axes & 4 ? logs.z : 0);
            if ((axes & periodic_axes) == periodic_axes) widest = fmaxf(widest, volume / dims);
        }
        return unit * exp2f(widest);
    }

    float wanted;
    u32 dims;
    double limit, cell_height;
    // The radius is made of the target's open span and a length at right angles to it. Only that is guessed and grown:
    // far above a slab, a slightly larger radius would cover vastly more images.
    double span, across;
};

}  // namespace nearkin
