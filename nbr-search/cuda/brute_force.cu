// Neighbor lists with no tree, for small systems: a warp for each target.
//
// Oracle: oracle::rows, matched exactly.
//
// The warp compares its target's probe with tiles of the particles' probes, and queues the few that
// pass. It then spreads the queued particles' images over its lanes, and gives each to the pair formula. A row that
// fits in shared memory is written from there; a longer one is counted, and searched again.
#include "nearkin/probe.cuh"

using namespace nearkin;

// Mirrors gpu/search.rs.
constexpr u32 WARPS = 4;
// Tiles of 32 probes that are loaded before the first is used.
constexpr u32 IN_FLIGHT = 8;
constexpr u32 STAGED_PAIRS = 192;
// The search waits mostly for memory, so more warps pay for a few spilled registers.
constexpr u32 BLOCKS_PER_MULTIPROCESSOR = 6;
// A long row tells the tally how far it has come after this many pairs, and gives up if that or the list is past
// its limit.
constexpr u32 PAIRS_BETWEEN_REPORTS = 1 << 14;

struct Scratch {
    u32 queue[2 * WARP_SIZE];  // places
    u32 labels[STAGED_PAIRS];
    Vec3<i32> shifts[STAGED_PAIRS];
};

// IN_ORDER says that places are indices.
template <class T, bool IN_ORDER>
class RowSearch {
  public:
    u64 count = 0;

    __device__ RowSearch(const Job<T>& job, Scratch& scratch, Target target, const Lattice* lattice,
                         const Window& window)
        : job(job), scratch(scratch), target(target), lattice(lattice), window(window) {}

    // Counts the row and stages its start or, if `is_writing`, writes it from `slot` on. Returns false if it gave up.
    __device__ bool run(bool is_writing, u64 slot) {
        uint2 places = job.places_of(target.system);
        count = 0;
        u32 queued = 0, admitted = 0, own_first = 0;
        // Each round moves one admitted particle of each lane to the queue, or else filters the next 32 tiles.
        for (u32 next = places.x;;) {
            u32 votes = warp_ballot(admitted != 0);
            if (!votes && next < places.y) {
                admitted = filter(next, places.y), own_first = next + lane_index(), next += WARP_SIZE * WARP_SIZE;
                continue;
            }
            if (admitted)
                scratch.queue[queued + __popc(votes & lanes_below())] = own_first + (__ffs(admitted) - 1) * WARP_SIZE;
            admitted &= admitted - 1, queued += __popc(votes);
            if (queued >= (votes ? WARP_SIZE : 1)) {
                u32 taken = min(queued, WARP_SIZE);
                queued -= taken;
                __syncwarp();
                u32 place = scratch.queue[queued + min(lane_index(), taken - 1)];
                __syncwarp();
                if (!test_images(lane_index() < taken, place, is_writing, slot)) return false;
            }
            if (!votes) return true;
        }
    }

  private:
    __device__ u32 particle_at(u32 place) const { return IN_ORDER ? place : __ldg(job.order + place); }

    // Bit t is set if the window admits this lane's particle of tile t, for up to 32 tiles from `first`.
    __device__ u32 filter(u32 first, u32 end) const {
        u32 admitted = 0;
        for (u32 tile = 0; tile < WARP_SIZE && first < end; tile += IN_FLIGHT, first += IN_FLIGHT * WARP_SIZE) {
            u32 bits = 0, own = first + lane_index();
            if (IN_ORDER && end - first >= IN_FLIGHT * WARP_SIZE) {
                const uint4* probes = job.sources.probes + own;
#pragma unroll
                for (u32 k = 0; k < IN_FLIGHT; k++) bits |= u32(window.admits(__ldg(probes + k * WARP_SIZE))) << k;
            } else {
#pragma unroll
                for (u32 k = 0; k < IN_FLIGHT; k++) {
                    u32 place = own + k * WARP_SIZE;
                    bits |=
                        u32(window.admits(__ldg(job.sources.probes + particle_at(min(place, end - 1)))) & (place < end))
                        << k;
                }
            }
            admitted |= bits << tile;
        }
        return admitted;
    }

    __device__ ImageRange images_of(u32 place, u32 particle) const {
        if (!lattice) return {};
        uint4 probe = __ldg(job.sources.probes + particle);
        if (!job.sorted_radii) return window.images(probe);
        return window.images(probe, combine_radii(job.rule, target.radius, double(job.sorted_radii[place])));
    }

    // Tests every image of the particle in each valid lane.
    __device__ bool test_images(bool valid, u32 place, bool is_writing, u64 slot) {
        u32 own_particle = particle_at(place);
        ImageRange range = images_of(place, own_particle);
        u32 own = valid ? range.count() : 0;
        bool is_spread = warp_any(own > 1);
        u32 end = is_spread ? warp_inclusive_sum(own) : 0, total = is_spread ? shuffle(end, WARP_SIZE - 1) : 1;
        for (u32 done = 0; done < total; done += WARP_SIZE) {
            bool has_image = own > 0;
            u32 particle = own_particle, label = job.has(CURVE_ORDER) ? place : particle;
            Vec3<i32> shift = range.first;
            if (is_spread) {
                u32 number = min(done + lane_index(), total - 1), owner = 0;
#pragma unroll
                for (u32 step = WARP_SIZE / 2; step > 0; step /= 2)
                    owner += shuffle(end, owner + step - 1) <= number ? step : 0;
                has_image = done + lane_index() < total, particle = shuffle(particle, owner),
                label = shuffle(label, owner);
                shift = shuffle(range, owner)[number - shuffle(end - own, owner)];
            }
            if (lattice) shift = lattice->shift_of(shift);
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
        if (before / PAIRS_BETWEEN_REPORTS == count / PAIRS_BETWEEN_REPORTS) return true;
        if (is_writing) return !job.watch.warp_is_stopped();
        if (count >= job.row_limit && lane_index() == 0) job.note_long_row(target.row);
        u64 seen = lane_index() == 0 ? job.tally->seen.add(PAIRS_BETWEEN_REPORTS) + PAIRS_BETWEEN_REPORTS : 0;
        return shuffle(seen, 0) <= job.limit && count < job.row_limit && !job.should_give_up();
    }

    const Job<T>& job;
    Scratch& scratch;
    Target target;
    const Lattice* lattice;
    const Window& window;
};

// Launch: blocks of WARPS warps, a warp for each target, and at least one block.
// Writes: the counts, starts and rows, with no room between rows; the tally.
template <class T, bool IN_ORDER>
__global__ void __launch_bounds__(WARPS* WARP_SIZE, BLOCKS_PER_MULTIPROCESSOR)
    search_targets(const __grid_constant__ Job<T> job) {
    __shared__ Scratch all_scratch[WARPS];
    Scratch& scratch = all_scratch[warp_in_block()];
    u32 place = blockIdx.x * WARPS + warp_in_block();
    if (job.has_faulty_input() || place >= job.targets.count || !job.begin_item(place, job.targets.count)) return;

    Target target = job.target_at(place, job.has(ALL_TARGETS) && job.order ? job.order[place] : place);
    const Lattice* lattice = job.lattices ? job.lattices + target.system : nullptr;
    Window window(job, target, lattice);
    if (!window.can_count_images()) return record_fault(&job.tally->fault, TOO_MANY_IMAGES, target.row);
    RowSearch<T, IN_ORDER> search(job, scratch, target, lattice, window);

    u64 slot = 0;
#pragma unroll 1
    for (bool is_writing = false;; is_writing = true) {
        if (!search.run(is_writing, slot) || is_writing) return;
        if (lane_index() == 0) {
            if (search.count >= job.row_limit) job.note_long_row(target.row);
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
