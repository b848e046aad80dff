// Counts and writes the exact atom pairs. Each entry has a row of them, and then each atom has one of its exclusions.
//
// Oracle: oracle::pairs, matched exactly.
#include "nearkin/sweep.cuh"

using namespace nearkin;

// Mirrors gpu/export.rs. With no `starts` the kernels write `counts`, and otherwise the pairs.
struct Rows {
    u32* counts;
    const u64* starts;
    uint2* atoms;
    Vec3<i32>* shifts;

    // Turns the pair so that i < j, or for one atom so that the shift's first nonzero component is positive.
    __device__ void write(u64 place, u32 i, u32 j, Vec3<i32> shift) const {
        bool is_turned = i != j ? i > j : (shift.x ? shift.x : shift.y ? shift.y : shift.z) < 0;
        atoms[place] = {min(i, j), max(i, j)};
        shifts[place] = shift * (is_turned ? -1 : 1);
    }
};

template <class T>
struct Lister {
    using Real = T;
    struct Fields {};
    static constexpr int OUTPUTS = 0;
    static constexpr bool HAS_FIELDS = false, IS_EXACT = true;

    const Scene<T>& scene;
    const Rows& rows;
    Vec3<i32> shift;
    u64 next;

    __device__ void add(bool counts, const Meeting<T, Fields>& pair, T*, T*) {
        u32 found = warp_ballot(counts);
        if (rows.starts && counts) {
            rows.write(next + __popc(found & lanes_below()), pair.atom_i, pair.atom_j,
                       scene.given_shift(pair.slot_i, pair.slot_j, shift));
        }
        next += __popc(found);
    }

    __device__ void end_item() const {}
};

// Launch: a block of one warp for each entry.
template <class T>
__global__ void __launch_bounds__(WARP_SIZE)
    list_live(const __grid_constant__ Scene<T> scene, const __grid_constant__ Rows rows) {
    Lister<T> lister = {scene, rows, scene.entries[blockIdx.x].shift, rows.starts ? rows.starts[blockIdx.x] : 0};
    if (blockIdx.x % 1024 == 0 && lane_index() == 0) scene.watch.report(blockIdx.x, gridDim.x);
    if (!scene.watch.warp_is_stopped()) Sweep<Lister<T>>(scene, nullptr, nullptr, lister).run(blockIdx.x);
    if (!rows.starts && lane_index() == 0) rows.counts[blockIdx.x] = lister.next;
}

// Launch: a thread for each row of exclusions, which follow the `entries` rows.
template <class T>
__global__ void list_excluded(const __grid_constant__ Scene<T> scene, const __grid_constant__ Rows rows, u64 entries) {
    if (thread_in_grid() >= scene.exclusion_rows) return;
    u32 atom = thread_in_grid(), slot = scene.slots[atom], count = 0;
    scene.for_each_excluded(slot, [&](const Excluded<T>& other) {
        if (other.atom < atom || !other.is_in_range) return;
        if (rows.starts)
            rows.write(rows.starts[entries + atom] + count, atom, other.atom,
                       scene.given_shift(slot, other.slot, other.shift));
        count++;
    });
    if (!rows.starts) rows.counts[entries + atom] = count;
}
