// Neighbor lists with no tree, for small systems: a warp for each target.
//
// Oracle: oracle::rows, matched exactly.
//
// The warp compares its target's probe with tiles of the particles' probes, axis by axis, and queues the few that
// pass. It then spreads the queued particles' images over its lanes, and gives each to the pair formula. A row that
// fits in shared memory is written from there; a longer one is counted, and searched again.
#include "nearkin/job.cuh"

using namespace nearkin;

// Mirrors gpu/search.rs.
constexpr u32 WARPS = 4;
// Tiles of 32 probes that are loaded before the first is used.
constexpr u32 IN_FLIGHT = 4;
constexpr u32 STAGED_PAIRS = 192;
// A long row tells the tally how far it has come after this many pairs, and gives up if the list is past its limit.
constexpr u32 PAIRS_BETWEEN_REPORTS = 1 << 14;
// Covers the rounding of two fractional coordinates: 2^-47 of at most MAX_CELLS_AWAY each, and their storage.
constexpr double FRACTION_MARGIN = 0x1p-16;
constexpr double RELATIVE_MARGIN = 1 + 0x1p-19;

struct Scratch {
    u32 queue[(IN_FLIGHT + 1) * WARP_SIZE];  // places
    u32 labels[STAGED_PAIRS];
    Vec3<i32> shifts[STAGED_PAIRS];
};

// Probes can only be a pair's if, on each axis, they differ by at most radius * slope + margin, modulo the period.
template <class T>
struct Window {
    Vec3<T> center, slope, margin, period;

    __device__ Window(const Job<T>& job, const Target& target) {
        center = load_record(job.targets.probes + target.index).position;
#pragma unroll
        for (int k = 0; k < 3; k++) {
            slope[k] = RELATIVE_MARGIN, margin[k] = TINY_LENGTH<T>, period[k] = infinity<T>();
            if (!job.lattices || job.lattices[target.system].inverse_height[k] == 0) continue;
            const Lattice& lattice = job.lattices[target.system];
            double reach = job.reach_of(target) + TINY_LENGTH<T>;
            Vec3<double> multiples =
                convert<double>(job.most_wraps()) * 2.0 + lattice.inverse_height * reach + Vec3<double>{2, 2, 2};
            double slack = FRACTION_MARGIN + 2 * dot(lattice.fraction_error[k], multiples);
            double steepness = lattice.inverse_height[k] * RELATIVE_MARGIN;
            // A slope that T cannot hold is replaced by what the largest radius would make of it.
            bool is_held = steepness > TINY_LENGTH<T> && steepness < HUGE_LENGTH<T> && reach < HUGE_LENGTH<T>;
            slope[k] = is_held ? steepness : 0, period[k] = 1;
            margin[k] = slack + steepness * (is_held ? TINY_LENGTH<T> : job.reach_of(target) + TINY_LENGTH<double>);
        }
    }

    __device__ Vec3<T> half_width(T radius) const {
        auto along = [&](int k) { return slope[k] > 0 ? radius * slope[k] + margin[k] : margin[k]; };
        return {along(0), along(1), along(2)};
    }

    __device__ bool admits(Vec3<T> probe, Vec3<T> half_width) const {
        Vec3<T> apart = absolute(probe - center);
        auto along = [&](int k) { return fmin(apart[k], period[k] - apart[k]) <= half_width[k]; };
        return along(0) & along(1) & along(2);
    }

    // The images in which a particle whose probe is `apart` from the target's may be a neighbor.
    __device__ ImageRange images(Vec3<T> apart, Vec3<T> half_width) const {
        ImageRange range = {};
#pragma unroll
        for (int k = 0; k < 3; k++) {
            if (period[k] != 1) continue;
            range.first[k] = __double2int_rd(ceil(-apart[k] - half_width[k]));
            range.last[k] = __double2int_rd(-apart[k] + half_width[k]);
        }
        return range;
    }
};

template <class T>
class RowSearch {
  public:
    u64 count = 0;

    __device__ RowSearch(const Job<T>& job, Scratch& scratch, Target target)
        : job(job),
          scratch(scratch),
          target(target),
          window(job, target),
          widest(window.half_width(job.reach_of(target))) {}

    __device__ bool can_count_images() const {
        return !job.lattices ||
               job.lattices[target.system].can_count(window.images({0, 0, 0}, widest + Vec3<T>{1, 1, 1}));
    }

    // Counts the row and stages its start or, if `is_writing`, writes it from `slot` on. Returns false if it gave up.
    __device__ bool run(bool is_writing, u64 slot) {
        uint2 places = job.places_of(target.system);
        u32 queued = 0;
        count = 0;
        for (u32 first = places.x; first < places.y; first += IN_FLIGHT * WARP_SIZE) {
            bool admitted[IN_FLIGHT];
#pragma unroll
            for (u32 tile = 0; tile < IN_FLIGHT; tile++) {
                u32 place = first + tile * WARP_SIZE + lane_index(), at = min(place, places.y - 1);
                admitted[tile] = window.admits(probe_at(at), half_width_at(at)) & (place < places.y);
            }
#pragma unroll
            for (u32 tile = 0; tile < IN_FLIGHT; tile++) {
                u32 votes = warp_ballot(admitted[tile]);
                if (admitted[tile])
                    scratch.queue[queued + __popc(votes & lanes_below())] = first + tile * WARP_SIZE + lane_index();
                queued += __popc(votes);
            }
            bool is_last = first + IN_FLIGHT * WARP_SIZE >= places.y;
            while (queued >= WARP_SIZE || (is_last && queued > 0)) {
                u32 taken = min(queued, WARP_SIZE);
                queued -= taken;
                __syncwarp();
                u32 place = scratch.queue[queued + min(lane_index(), taken - 1)];
                __syncwarp();
                if (!test_images(lane_index() < taken, place, is_writing, slot)) return false;
            }
        }
        return true;
    }

  private:
    __device__ u32 particle_at(u32 place) const { return job.order ? __ldg(job.order + place) : place; }
    __device__ Vec3<T> probe_at(u32 place) const {
        return load_record(job.sources.probes + particle_at(place)).position;
    }
    __device__ Vec3<T> half_width_at(u32 place) const {
        if (!job.sorted_radii) return widest;
        return window.half_width(combine_radii(job.rule, T(target.radius), __ldg(job.sorted_radii + place)));
    }

    // Tests every image of the particle in each valid lane.
    __device__ bool test_images(bool valid, u32 place, bool is_writing, u64 slot) {
        ImageRange range =
            job.lattices ? window.images(probe_at(place) - window.center, half_width_at(place)) : ImageRange{};
        u32 own = valid ? range.count() : 0;
        bool is_spread = warp_any(own > 1);
        u32 end = is_spread ? warp_inclusive_sum(own) : 0, total = is_spread ? shuffle(end, WARP_SIZE - 1) : 1;
        for (u32 done = 0; done < total; done += WARP_SIZE) {
            bool has_image = own > 0;
            u32 source = place;
            Vec3<i32> shift = range.first;
            if (is_spread) {
                u32 number = min(done + lane_index(), total - 1), owner = 0;
#pragma unroll
                for (u32 step = WARP_SIZE / 2; step > 0; step /= 2)
                    owner += shuffle(end, owner + step - 1) <= number ? step : 0;
                has_image = done + lane_index() < total, source = shuffle(place, owner);
                shift = shuffle(range, owner)[number - shuffle(end - own, owner)];
            }
            if (job.lattices) shift = job.lattices[target.system].shift_of(shift);
            u32 particle = particle_at(source), label = job.has(CURVE_ORDER) ? source : particle;
            bool hit = has_image && job.exclusion(target.label, shift).sign(label) >= 0 &&
                       job.is_pair(target.index, target.radius, target.system, particle, shift);
            if (!keep(hit, label, shift, is_writing, slot)) return false;
        }
        return true;
    }

    __device__ bool keep(bool hit, u32 label, Vec3<i32> shift, bool is_writing, u64 slot) {
        u32 hits = warp_ballot(hit);
        u64 at = count + __popc(hits & lanes_below()), before = count;
        count += __popc(hits);
        if (hit && is_writing) {
            job.indices[slot + at] = label;
            if (job.shifts) job.store_shift(slot + at, shift);
        } else if (hit && at < STAGED_PAIRS) {
            scratch.labels[at] = label, scratch.shifts[at] = shift;
        }
        if (is_writing || before / PAIRS_BETWEEN_REPORTS == count / PAIRS_BETWEEN_REPORTS) return true;
        if (count >= ~0u && lane_index() == 0) record_fault(&job.tally->fault, ROW_TOO_LONG, target.row);
        u64 seen = lane_index() == 0 ? job.tally->seen.add(PAIRS_BETWEEN_REPORTS) + PAIRS_BETWEEN_REPORTS : 0;
        return shuffle(seen, 0) <= job.limit && count < ~0u;
    }

    const Job<T>& job;
    Scratch& scratch;
    Target target;
    Window<T> window;
    Vec3<T> widest;
};

// Launch: blocks of WARPS warps, a warp for each target, and at least one block.
// Writes: the counts, starts and rows, with no room between rows; the tally.
template <class T>
__global__ void __launch_bounds__(WARPS* WARP_SIZE) search_targets(const __grid_constant__ Job<T> job) {
    __shared__ Scratch all_scratch[WARPS];
    Scratch& scratch = all_scratch[warp_in_block()];
    u32 place = blockIdx.x * WARPS + warp_in_block();
    if (job.has_faulty_input() || place >= job.targets.count) return;

    Target target = job.target_at(place, job.has(ALL_TARGETS) && job.order ? job.order[place] : place);
    RowSearch<T> search(job, scratch, target);
    if (!search.can_count_images()) return record_fault(&job.tally->fault, TOO_MANY_IMAGES, target.row);

    u64 slot = 0;
#pragma unroll 1
    for (bool is_writing = false;; is_writing = true) {
        if (!search.run(is_writing, slot) || is_writing) return;
        if (lane_index() == 0) {
            // Rows are dense, so the pairs so far are the row's first slot.
            slot = job.tally->pairs.add(search.count);
            job.tally->row.offer(search.count);
            job.counts[target.row] = search.count;
            if (job.has(LIST)) job.starts[target.row] = slot;
            if (uint2 places = job.places_of(target.system); job.has(STATS))
                job.record_stats(1, places.y - places.x, 0);
        }
        slot = shuffle(slot, 0);
        if (!job.has(LIST) || slot + search.count > job.capacity) return;
        if (search.count <= STAGED_PAIRS) break;
    }
    __syncwarp();
    for (u32 k = lane_index(); k < search.count; k += WARP_SIZE) {
        job.indices[slot + k] = scratch.labels[k];
        if (job.shifts) job.store_shift(slot + k, scratch.shifts[k]);
    }
}
