// Takes a private, checked copy of the caller's arrays.
#include "nearkin-nbr-search/particles/cells.cuh"
#include "nearkin-nbr-search/particles/gpu.rs"
#include "nearkin-warp-prims/grid.cuh"

using namespace nearkin;

// `image` is the one that wrapping took off the position.
template <class T>
__device__ inline void store_fractions(const IngestArgs<T>& args, const Lattice& lattice, u32 i, u32 system,
                                       Vec3<T> position, Vec3<i32> image) {
    Vec3<float> along = convert<float>(lattice.fractions(convert<double>(position)) - convert<double>(image));
    args.fractions[i] = {along, system};
    args.packed[packed_place(i)] = packed_field(packed_step(along.x), 0) | packed_field(packed_step(along.y), 1) |
                                   packed_field(packed_step(along.z), 2);
}

// All threads of the grid call it.
template <class T>
__device__ inline void pad_packed(const IngestArgs<T>& args) {
#pragma unroll 1
    for (u64 i = args.count + thread_in_grid(); i < args.packed_len; i += threads_in_grid())
        args.packed[packed_place(i)] = 0;
}

// Returns the point's system, and sets `most_wraps` to the reduced vectors that wrapping took off it.
template <class T>
__device__ inline u32 take_point(const IngestArgs<T>& args, const Lattice* lattices, u32 i, Vec3<u32>& most_wraps) {
    FaultSlot* fault = &args.open_status->fault;
    u32 id = args.picks ? args.picks[i] : args.first_pick + i, system = 0;
    u32 tag = args.are_particles ? id : NO_ID;
    if (id >= args.positions.count) record_fault(fault, NO_SUCH_PARTICLE, i), id = 0;
    u32 from = args.order ? args.order[id] : id;
    if (args.given_systems) system = args.given_systems[from];
    Vec3<T> position = {args.positions.at(from, 0), args.positions.at(from, 1), args.positions.at(from, 2)};
    bool is_finite = true;
#pragma unroll
    for (int axis = 0; axis < 3; axis++) is_finite &= check_finite(position[axis], i, fault);
    if (is_tiny(position.x) | is_tiny(position.y) | is_tiny(position.z))
        store_relaxed(&args.open_status->lacks_tiny_coordinate, 0ull);
    if (system >= args.system_count) record_fault(fault, NO_SUCH_SYSTEM, i), tag = system, system = 0;
    if (args.given_systems) args.systems[i] = system;
    args.given[i] = {position, tag};
    if (!args.lattices) return system;

    const Lattice& lattice = lattices[system];
    Vec3<T> wrapped = position;
    Vec3<i32> image = {0, 0, 0}, shift = {0, 0, 0};
    if (is_finite && !lattice.wrap(wrapped, image, shift)) record_fault(fault, TOO_FAR, i);
    args.wraps[i] = shift, args.derived[i] = {wrapped, i};
    if (args.fractions) store_fractions(args, lattice, i, system, position, image);
#pragma unroll
    for (int k = 0; k < 3; k++) most_wraps[k] = max(image[k], -image[k]);
    return system;
}

// All threads of the grid call it.
template <class T>
__device__ inline void pass_on_cells(const IngestArgs<T>& args, const CheckedCell* cells, const Lattice* lattices) {
#pragma unroll 1
    for (u64 system = thread_in_grid(); system < args.system_count; system += threads_in_grid()) {
        if (u32 code = cells[system].fault) record_fault(&args.open_status->cell_fault, code, system);
        bool has_tiny = false;
        for (Vec3<double> vector : lattices[system].cell)
            has_tiny |= is_tiny(vector.x) | is_tiny(vector.y) | is_tiny(vector.z);
        if (has_tiny) store_relaxed(&args.open_status->lacks_tiny_coordinate, 0ull);
    }
}

// Moves what was gathered to the status and the spans, and leaves all ones behind. All threads of one block call it.
template <class T>
__device__ inline void close_status(const IngestArgs<T>& args) {
    constexpr u32 GATHERED_WORDS = sizeof(PointSetStatus) / sizeof(u64) - 1;  // all but the tests
    __shared__ BlockScratch<double> scratch;
    if (warp_in_block() == 0) {
        u64* open = reinterpret_cast<u64*>(args.open_status) + lane_index();
        u64 word = lane_index() < GATHERED_WORDS ? load_relaxed(open) : 0;
        // The first two words are the faults, of which that of a cell counts first.
        if (FaultSlot of_cell = shuffle(word, 1); lane_index() == 0 && of_cell != NO_FAULT) word = of_cell;
        if (lane_index() < GATHERED_WORDS) reinterpret_cast<u64*>(args.status)[lane_index()] = word, *open = ~0ull;
    }
    double tests = 0;
    if (args.spans) {
#pragma unroll 4
        for (u64 system = threadIdx.x; system < args.system_count; system += blockDim.x) {
            uint2 words = __ldcg(reinterpret_cast<const uint2*>(args.open_spans + system));
            Span span = {words.x, words.y};
            double width = span.ids().y - span.ids().x;
            args.spans[system] = span, tests += width * width;
        }
        for (u64 system = threadIdx.x; system < args.system_count; system += blockDim.x)
            args.open_spans[system] = {~0u, ~0u};
        tests = block_reduce(tests, Sum{}, scratch);
    }
    if (threadIdx.x == 0) args.status->tests = tests;
}

// Launch: a thread for each cell.
// Writes: each cell with its fault, and its lattice.
template <class T>
__global__ void make_lattices(const __grid_constant__ CellArgs args) {
    u64 system = thread_in_grid();
    if (system >= args.count) return;
    CheckedCell checked = read_cell(args, system);
    renew_lattice<T>(checked, args.lattices[system]);
    args.checked[system] = checked;
}

// A block's copy of the one cell and its lattice, which spares a small search the launch of `make_lattices`.
struct OwnCell {
    static constexpr u32 WORDS = sizeof(Lattice) / sizeof(u64);
    CheckedCell checked;
    Lattice lattice;

    // All threads of the block call these two.
    template <class T>
    __device__ void make(const CellArgs& args) {
        for (u32 k = threadIdx.x; k < WORDS; k += blockDim.x) words_of(&lattice)[k] = words_of(args.lattices)[k];
        if (threadIdx.x == blockDim.x - 1) checked = read_cell(args, 0);
        __syncthreads();
        if (threadIdx.x == 0) renew_lattice<T>(checked, lattice);
        __syncthreads();
    }

    __device__ void store(const CellArgs& args) {
        for (u32 k = threadIdx.x; k < WORDS; k += blockDim.x) words_of(args.lattices)[k] = words_of(&lattice)[k];
        if (threadIdx.x == blockDim.x - 1) *args.checked = checked;
    }

  private:
    __device__ static u64* words_of(Lattice* of) { return reinterpret_cast<u64*>(of); }
};

// Launch:   whole warps, a thread for each of `count`, and at least one block. If `arrivals` is null, `close_ingest`
//           follows. Only otherwise, and for one cell, may it do the work of `make_lattices`, which it does WITH_CELL.
// Requires: the open status and spans are all ones and `arrivals` is zero, as they are again afterward.
// Writes:   every output of `args`. Whatever has a fault is recorded and replaced by something in range, except that a
//           coordinate stays as it is. A bad pick or system is left in the tag, for the message.
template <class T, bool WITH_CELL>
__global__ void ingest(const __grid_constant__ IngestArgs<T> args) {
    __shared__ OwnCell own;
    if constexpr (WITH_CELL) own.make<T>(args.cells);
    const Lattice* lattices = WITH_CELL ? &own.lattice : args.lattices;
    Vec3<u32> most_wraps = {0, 0, 0};
    u32 i = thread_in_grid(), system = i < args.count ? take_point(args, lattices, i, most_wraps) : ~0u;
    if (args.spans) {
        bool is_first = shuffle_up(system, 1) != system || lane_index() == 0;
        bool is_last = shuffle_down(system, 1) != system || lane_index() == WARP_SIZE - 1;
        if (i < args.count && is_first) atomicMin(&args.open_spans[system].first, i);
        if (i < args.count && is_last) atomicMin(&args.open_spans[system].end_complement, ~(i + 1));
    }
    if (warp_any(most_wraps.x | most_wraps.y | most_wraps.z)) {
        Vec3<u32> most = {warp_max(most_wraps.x), warp_max(most_wraps.y), warp_max(most_wraps.z)};
        if (lane_index() < 3) args.open_status->wraps[lane_index()].offer(most[lane_index()]);
    }
    pad_packed(args);
    if (args.cells.count) pass_on_cells(args, WITH_CELL ? &own.checked : args.cells.checked, lattices);
    if (thread_in_grid() < args.search_status_words) args.search_status[thread_in_grid()] = ~0ull;
    if (!args.arrivals || !is_last_to_arrive(args.arrivals)) return;
    if constexpr (WITH_CELL) own.store(args.cells);
    close_status(args);
}

// Launch: one block of whole warps.
template <class T>
__global__ void close_ingest(const __grid_constant__ IngestArgs<T> args) {
    close_status(args);
}

// Adds the fractions and the packed positions to a point set that was ingested without them.
//
// Launch: a thread for each of `count`.
template <class T>
__global__ void find_fractions(const __grid_constant__ IngestArgs<T> args) {
    pad_packed(args);
    u32 i = thread_in_grid();
    if (i >= args.count) return;
    u32 system = args.systems ? args.systems[i] : 0;
    Vec3<T> position = args.given[i].position, wrapped = position;
    Vec3<i32> image = {0, 0, 0}, shift;
    args.lattices[system].wrap(wrapped, image, shift);
    store_fractions(args, args.lattices[system], i, system, position, image);
}

// Launch:   a thread for each of `count` starts.
// Requires: `order` sorts the points by system.
// Writes:   the first sorted index whose system is at least the start's number.
__global__ void find_system_starts(const u32* systems, const u32* order, u32 points, u64* starts, u64 count) {
    u64 system = thread_in_grid();
    if (system < count)
        starts[system] = partition_point(0, points, [&](u32 at) { return systems[order[at]] < system; });
}

// Launch: a thread for each particle.
// Writes: one at each sorted index whose particle was wrapped to the position of the one before it, from another; else
// zero. Oracle: cpu::mark_mixed, matched exactly.
template <class T>
__global__ void mark_mixed(PointSetArgs<T> sources, T* marks) {
    u64 sorted_index = thread_in_grid();
    if (sorted_index >= sources.count) return;
    Point<T> own = sources.sorted[sorted_index], before = sources.sorted[sorted_index - (sorted_index > 0)];
    marks[sorted_index] = are_equal(own.position, before.position) &&
                          !are_equal(sources.given[own.tag].position, sources.given[before.tag].position);
}
