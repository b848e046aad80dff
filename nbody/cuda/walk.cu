// The dual-tree walk. A warp takes the sources that its target's parent left undecided, one a lane, and sorts them:
// into the target's series, to be opened, or left to the children or the near field.
#include "nearkin/warp-prims/grid.cuh"
#include "nearkin/lists.cuh"
#include "nearkin/rule.cuh"

using namespace nearkin;

// A row is staged in shared memory up to this length. A longer one is walked again, straight into its place.
constexpr u32 STAGED = 640;
// An inner cell has more sources to open, and goes faster with a deeper stack.
template <bool LEAF>
constexpr u32 STACK = LEAF ? 448 : 1024;
// Where the softening is most of the distance, the errors from its range all add up, and count this many times more.
constexpr float CORE_WEIGHT = 5;
// On the stack: this source may not enter the series.
constexpr u32 BARRED = 1u << 31;

// Target A may take an error of  allowed = share * weakest(A) * (32 / count(A))^taper  from each source B (compare
// Dehnen 2014). At distance R from A's middle, B enters A's series when
//     reach(A) + radius(B) < angle R   and   mass(B) / R^2 * ((reach(A) + spread(B)) / R)^P <= allowed.
// Failing that, at distance G from the box of a leaf A, B's quadrupole acts on each particle when
//     radius(B) < quadrupole_angle G   and   mass(B) / G^2 * (spread(B) / G)^3 <= quadrupole_share * allowed.
// R and G are softened in the errors only, so nothing meets itself through a series. Only parts of a pile are
// accepted at any distance, if they share no particle. rule.cuh adds the errors of softening. Mirrors gpu/tuning.rs.
struct Rule {
    float angle, quadrupole_angle;
    float share;  // infinite where the angles alone decide
    float taper, quadrupole_share;
    float softening_error;  // the most relative error that unequal softenings may cause
    float split;            // an inner target opens sources more than this many times its reach
    float bar;              // below a source under this many times a leaf's reach, nothing enters the leaf's series
};

enum Verdict { FAR, QUADRUPOLE, OPEN, REST };

template <class T, int P, Law LAW, bool PILES, bool LEAF>
struct Target {
    const Rule& rule;
    Extent<T> extent;
    Softenings<T> softenings;
    Ids ids;
    T allowed;

    __device__ Target(const Rule& rule, const Cells<T>& targets, u32 cell, T softening2)
        : rule(rule),
          extent(load_record(targets.extents + cell)),
          softenings(softenings_of<LAW>(targets, cell, softening2)),
          ids(PILES ? targets.ids[cell] : Ids{}) {
        float taper = exp2f(rule.taper * log2f(32.0f / max(targets.cells[cell].count, 8u)));
        allowed = isinf(rule.share) ? infinity<T>() : T(rule.share * taper) * __uint_as_float(targets.weakest[cell]);
    }

    __device__ T gap2_to(Vec3<T> position) const {
        Vec3<T> gap = absolute(position - extent.middle) - extent.half;
        return square(Vec3<T>{fmax(gap.x, T(0)), fmax(gap.y, T(0)), fmax(gap.z, T(0))});
    }

    // Whether a series is good enough at the squared distance r2: the target's own, or with AT_EACH a quadrupole at
    // each of its particles.
    template <bool AT_EACH>
    __device__ bool accepts(T mass, Shape<T> shape, Softenings<T> of_source, bool is_pile, T r2) const {
        T reach = AT_EACH ? 0 : extent.reach, radius = reach + shape.radius, size = reach + shape.spread;
        T angle = AT_EACH ? rule.quadrupole_angle : rule.angle,
          most = AT_EACH ? rule.quadrupole_share * allowed : allowed;
        auto softened =
            SoftenedError<T>::template of<LAW, AT_EACH>(softenings, of_source, r2, radius, size, shape.spread);
        T error = power<AT_EACH ? 3 : P>(size * softened.inverse), knots = AT_EACH ? 0 : softened.knots;
        bool is_sharp = true;
        if (LAW != PLUMMER) {
            error += softened.blur;
            is_sharp = softened.blur * (1 + CORE_WEIGHT * softened.core) <= rule.softening_error;
        }
        if (IS_SPLINE<LAW>) error += knots, is_sharp &= !isinf(rule.share) || softened.knots <= rule.softening_error;
        bool is_small = mass * softened.inverse * softened.inverse * error <= most;
        if (PILES && is_pile && reach == 0) {
            // Particles at one place have no pull to err in, and a quadrupole of no size has no high powers.
            bool is_exact = softened.blur == 0 || (r2 == 0 && extent.reach == 0);
            return is_sharp & (is_exact | is_small) & (AT_EACH || softened.fits_range);
        }
        return (radius * radius < angle * angle * r2) & softened.fits_range & is_sharp & is_small;
    }

    __device__ Verdict judge(Body<T> center, Shape<T> shape, Softenings<T> of_source, bool is_pile,
                             bool is_barred) const {
        bool is_far = accepts<false>(center.mass, shape, of_source, is_pile, square(center.position - extent.middle));
        if (is_far & !is_barred) return FAR;
        if (!LEAF) return shape.children && shape.radius > rule.split * extent.reach ? OPEN : REST;
        // Without this, a wide and sparse leaf beside a dense cluster would meet all of its particles.
        bool is_whole = accepts<true>(center.mass, shape, of_source, is_pile, gap2_to(center.position));
        bool is_cheaper = shape.children || shape.first_child_or_count > 2;
        return is_whole & is_cheaper ? QUADRUPOLE : shape.children ? OPEN : REST;
    }
};

// Which sources can hold one of a group's own particles. Mirrors gpu/lists.rs.
enum Overlap : u32 { NO_SOURCE, SAME_CELL, ANY_THAT_TOUCHES };

// One warp writes the row of one target cell, and returns it. After a stop, or if it does not fit the pool, it is
// empty.
template <class T, int P, Law LAW, bool PILES, bool LEAF>
__device__ inline Row walk(const Cells<T>& sources, const Cells<T>& targets, u32 cell, Row given, const Rule& rule,
                           T softening2, Overlap overlap, const Lists& lists, Watch watch) {
    __shared__ u32 staged_rows[WARPS][STAGED], stacks[WARPS][STACK<LEAF>];
    const Target<T, P, LAW, PILES, LEAF> target(rule, targets, cell, softening2);
    u32 above = given.above == Row::NO_ROW ? NONE : targets.parents[cell];
    if (watch.warp_is_stopped()) return {0, 0, 0, above};
    const u32* inherited = lists.pool + given.start + given.far;
    u32 *staged = staged_rows[warp_in_block()], lane = lane_index(), far, rest;

    // Far sources go in from the front, and the rest from the back.
    auto sort_into = [&](u32* row, u32 room) {
        CellStack<STACK<LEAF>, PILES> stack = {stacks[warp_in_block()], above == NONE};
        u32 read = far = rest = 0;
        if (lane == 0) stack.entries[0] = 0;
        __syncwarp();
        // Each round decides at least one source, and none comes up twice.
        while (stack.top > 0 || read < given.rest) {
            u32 most = min(stack.may_open(), WARP_SIZE), taken = min(stack.top, most);
            u32 fresh = min(most - taken, given.rest - read);
            bool is_live = lane < taken + fresh;
            stack.top -= taken;
            u32 entry = lane < taken ? stack.entries[stack.top + lane]
                        : is_live    ? __ldcg(inherited + read + lane - taken)
                                     : 0;
            read += fresh;

            u32 source = entry & CELL_BITS;
            Body<T> center = load_record(sources.centers + source);
            Shape<T> shape = load_record(sources.shapes + source);
            Softenings<T> softenings = softenings_of<LAW>(sources, source, softening2);
            bool is_pile =
                PILES && is_other_part_of_pile(sources, source, shape, softenings, target.ids, target.softenings);
            Verdict verdict = target.judge(center, shape, softenings, is_pile, entry & BARRED);

            bool is_far = is_live & (verdict == FAR), is_kept = is_live & (verdict == QUADRUPOLE || verdict == REST);
            u32 far_lanes = warp_ballot(is_far), kept_lanes = warp_ballot(is_kept);
            u32 at =
                is_far ? far + __popc(far_lanes & lanes_below()) : room - 1 - rest - __popc(kept_lanes & lanes_below());
            far += __popc(far_lanes), rest += __popc(kept_lanes);
            u32 tag = verdict == QUADRUPOLE ? AS_QUADRUPOLE : 0;
            if (LEAF && verdict == REST) {
                // The margin is for rounding.
                bool touches = target.gap2_to(center.position) <= T(1.01) * shape.radius * shape.radius;
                if (overlap == SAME_CELL ? source == cell : overlap == ANY_THAT_TOUCHES && touches)
                    tag = MAY_HOLD_TARGET;
            }
            if ((is_far | is_kept) && far + rest <= room) row[at] = source | tag;

            // Splitting a source that is no larger than the target does not shrink the series' error: the pieces
            // would each pass, and all err the same way.
            bool bars = LEAF && ((entry & BARRED) || shape.radius < rule.bar * target.extent.reach);
            stack.push_children(is_live & (verdict == OPEN), shape, bars ? BARRED : 0);
        }
        __syncwarp();
    };

    sort_into(staged, STAGED);
    u32 total = far + rest;
    u64 start = 0;
    if (lane == 0 && LEAF) start = (*lists.inner_entries + 1) + (atomicAdd(lists.batch_entries, u64(total)) + 1);
    if (lane == 0 && !LEAF) start = atomicAdd(lists.inner_entries, u64(total)) + 1;
    start = shuffle(start, 0);
    if (start + total > lists.capacity) return {0, 0, 0, above};
    u32* row = lists.pool + start;
    if (total > STAGED) {
        sort_into(row, total);
    } else {
        for (u32 k = lane; k < total; k += WARP_SIZE) row[k] = staged[k < far ? k : STAGED - total + k];
    }
    return {u32(start), far, rest, above};
}

// Launch:   blocks of THREADS, with a warp for each inner cell of `targets`. Blocks take their cells in order from
//           `tickets`, which counts from minus one, so a warp may wait for its parent.
// Requires: lists.of_inner is pending.
template <class T, int P, Law LAW, bool PILES>
__global__ void __launch_bounds__(THREADS)
    walk_inner(Cells<T> sources, Cells<T> targets, Rule rule, T softening2, Lists lists, u32* tickets, Watch watch) {
    u32 inner = (take_ticket(tickets) + 1) * WARPS + warp_in_block();
    if (inner >= targets.inner_count) return;
    u32 cell = targets.inner_cells[inner], parent = targets.parents[cell];

    Row row = {0, 0, 0, Row::NO_ROW};
    if (targets.cells[cell].count <= lists.top_count) {
        if (parent != NONE) {
            const Row* from = lists.of_inner + parent;
            while (load_relaxed(&from->above) == Row::PENDING) __nanosleep(100);
            __threadfence();
            row = {load_relaxed(&from->start), load_relaxed(&from->far), load_relaxed(&from->rest),
                   load_relaxed(&from->above)};
        }
        row = walk<T, P, LAW, PILES, false>(sources, targets, cell, row, rule, softening2, NO_SOURCE, lists, watch);
    }
    Row* to = lists.of_inner + inner;
    if (lane_index() == 0) to->start = row.start, to->far = row.far, to->rest = row.rest;
    __threadfence();
    __syncwarp();
    if (lane_index() == 0) store_relaxed(&to->above, row.above);
}

// Launch:   blocks of THREADS, with a warp for each group of the batch.
// Requires: walk_inner has run.
template <class T, int P, Law LAW, bool PILES>
__global__ void __launch_bounds__(THREADS) walk_groups(Cells<T> sources, Cells<T> targets, Rule rule, T softening2,
                                                       Overlap overlap, Lists lists, Watch watch) {
    u64 index = thread_in_grid() / WARP_SIZE;
    if (index >= lists.group_count) return;
    u32 cell = targets.groups[lists.first_group + index].cell, parent = targets.parents[cell];
    Row given = parent == NONE ? Row{0, 0, 0, Row::NO_ROW} : lists.of_inner[parent];
    Row row = walk<T, P, LAW, PILES, true>(sources, targets, cell, given, rule, softening2, overlap, lists, watch);
    if (lane_index() == 0) lists.of_groups[index] = row;
}
