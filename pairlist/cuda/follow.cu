// Takes the caller's positions into the list: wrapped at a build, and as their nearest images at each step after it.
#include "nearkin/block.cuh"
#include "nearkin/pair_scene.cuh"
#include "nearkin/positions.cuh"

using namespace nearkin;

// The kernels that raise the status have this many blocks on each multiprocessor. Mirrors gpu/atoms.rs.
constexpr u32 THREADS = 256, BLOCKS = 4;

// Mirrors strain.rs.
struct Strain {
    Vec3<double> rows[3];

    template <class T>
    __device__ Vec3<double> apply(Vec3<T> from) const {
        return convert<double>(from) + (rows[0] * double(from.x) + rows[1] * double(from.y) + rows[2] * double(from.z));
    }
};

struct Strains {
    Strain since_build, since_prune;
};

// Raises a number of the status to the block's largest `value`. Neither is negative, so their bits order them.
__device__ inline void raise(double* highest, double value, BlockScratch<double>& scratch) {
    value = block_reduce(value, Max{}, scratch);
    if (threadIdx.x == 0 && value > 0) atomicMax(reinterpret_cast<u64*>(highest), u64(__double_as_longlong(value)));
}

// Reads an atom, and finds its image around `center`. Returns false if it is at fault.
template <class T>
__device__ inline bool place(const Scene<T>& scene, const StridedPositions<T>& positions, u32 atom, Vec3<double> center,
                             Vec3<T>& given, Vec3<T>& wrapped, Vec3<i32>& shift) {
    u64* fault = &scene.status->position_fault;
    wrapped = given = {positions.at(atom, 0), positions.at(atom, 1), positions.at(atom, 2)};
    if (!(check_finite(given.x, atom, fault) & check_finite(given.y, atom, fault) & check_finite(given.z, atom, fault)))
        return false;
    if (scene.lattice.wrap_around(center, wrapped, shift)) return true;
    record_fault(fault, TOO_FAR, atom);
    return false;
}

// Launch: any number of blocks of THREADS.
// Writes: each position wrapped around the origin, or zeros if it is at fault; the status's rounding and spread.
template <class T>
__global__ void __launch_bounds__(THREADS, BLOCKS)
    wrap(const __grid_constant__ Scene<T> scene, StridedPositions<T> positions, Point<T>* out) {
    __shared__ BlockScratch<double> scratch;
    double rounding = 0, spread = 0;
    for (u64 atom = thread_in_grid(); atom < scene.count; atom += threads_in_grid()) {
        Vec3<T> given, wrapped;
        Vec3<i32> shift;
        if (!place(scene, positions, atom, {0, 0, 0}, given, wrapped, shift)) wrapped = {0, 0, 0}, shift = {0, 0, 0};
        out[atom] = {wrapped, 0};
        Vec3<double> fractions = absolute(scene.lattice.fractions(convert<double>(wrapped)));
        spread = fmax(fmax(spread, fractions.x), fmax(fractions.y, fractions.z));
        rounding = fmax(rounding, scene.lattice.rounding(wrapped, shift));
    }
    raise(&scene.status->rounding, rounding, scratch);
    raise(&scene.status->spread, spread, scratch);
}

// Launch: any number of blocks of THREADS.
// Writes: `given`, `wraps` and `points` of every slot; the status's rounding, and the moves if there is an `at_prune`.
template <class T>
__global__ void __launch_bounds__(THREADS, BLOCKS)
    follow(const __grid_constant__ Scene<T> scene, StridedPositions<T> positions,
           const __grid_constant__ Strains strains, u32 slots) {
    __shared__ BlockScratch<double> scratch;
    double rounding = 0, since_build = 0, since_prune = 0;
    for (u64 slot = thread_in_grid(); slot < slots; slot += threads_in_grid()) {
        Point<T> start = load_record(scene.at_build + slot);
        Vec3<double> center = strains.since_build.apply(start.position);
        Vec3<T> given, wrapped;
        Vec3<i32> shift;
        if (!place(scene, positions, start.tag, center, given, wrapped, shift))
            given = wrapped = start.position, shift = {0, 0, 0};
        scene.given[slot] = {given, start.tag};
        scene.points[slot] = {wrapped, start.tag};
        scene.wraps[slot] = {shift, 0};
        rounding = fmax(rounding, scene.lattice.rounding(wrapped, shift));
        if (!scene.at_prune) continue;
        Vec3<double> now = convert<double>(wrapped);
        Vec3<double> expected = strains.since_prune.apply(load_record(scene.at_prune + slot).position);
        since_build = fmax(since_build, length2(now - center));
        since_prune = fmax(since_prune, length2(now - expected));
    }
    raise(&scene.status->rounding, rounding, scratch);
    if (!scene.at_prune) return;
    raise(&scene.status->moved[0], since_build, scratch);
    raise(&scene.status->moved[1], since_prune, scratch);
}

// Launch:   a thread for each slot, in whole warps.
// Requires: `used` is zero.
// Writes:   `partner_rows`, and `partners` with each block's rows together. The two entries of one exclusion have
//           opposite shifts.
template <class T>
__global__ void find_partners(const __grid_constant__ Scene<T> scene, u32 slots, u32* used) {
    __shared__ BlockScratch<u32> scratch;
    __shared__ u32 first_of_block;
    u32 slot = thread_in_grid(), atom = slot < scene.count ? scene.order[slot] : ~0u, from = 0, count = 0, total;
    if (atom < scene.exclusion_rows)
        from = scene.exclusion_starts[atom], count = scene.exclusion_starts[atom + 1] - from;
    u32 first = block_exclusive_sum(count, scratch, &total);
    if (threadIdx.x == 0) first_of_block = atomicAdd(used, total);
    __syncthreads();
    first += first_of_block;
    if (slot < slots) scene.partner_rows[slot] = {first, first + count};

    for (u32 k = 0; k < count; k++) {
        u32 other = scene.slots[scene.excluded_atoms[from + k]];
        // Most exclusions are bonds, which no rounding could take to another image.
        Vec3<T> plain = load_record(scene.points + other).position - load_record(scene.points + slot).position;
        bool is_bond = length2(plain) < scene.reach(scene.half_spacing).sure;
        scene.partners[first + k] = {other, is_bond ? Vec3<i32>{0, 0, 0} : scene.nearest_shift(slot, other)};
    }
}

// Launch: a thread for each atom's slot.
// Writes: the status's `has_stale_mask`, if that holds.
template <class T>
__global__ void check_partners(const __grid_constant__ Scene<T> scene) {
    if (thread_in_grid() >= scene.count) return;
    scene.template for_some_excluded<false>(thread_in_grid(), [&](const Excluded<T>& excluded) {
        if (excluded.has_changed && excluded.is_in_range) atomicMax(&scene.status->has_stale_mask, 1ull);
    });
}

// Launch: a thread for each slot.
// Writes: `width` words of each slot's record, from `first_word` on: its atom's entry of the column.
__global__ void arrange(const u32* order, u32 slots, const u32* column, u32 width, u32* records, u32 record_words,
                        u32 first_word) {
    if (thread_in_grid() >= slots) return;
    const u32* from = column + u64(order[thread_in_grid()]) * width;
    u32* to = records + thread_in_grid() * record_words + first_word;
    for (u32 word = 0; word < width; word++) to[word] = __ldg(from + word);
}
