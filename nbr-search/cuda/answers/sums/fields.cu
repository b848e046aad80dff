// Puts what a pair function reads in curve order, where a group finds it in a few cache lines.
#include "nearkin-nbr-search/answers/sums/gpu.rs"
#include "nearkin-nbr-search/answers/visit.cuh"

using namespace nearkin;

// Launch: a thread for each particle, or for each target.
// Writes: these arrays' words of each record, in sorted order.
template <class T>
__global__ void pack_fields(const __grid_constant__ SearchArgs<T> search, const __grid_constant__ FieldsArgs arrays,
                            Owner kind, u32* records) {
    const PointSetArgs<T>& set = kind == Owner::Particle ? search.sources : search.targets;
    u64 sorted_index = thread_in_grid();
    if (sorted_index >= set.count || search.has_faulty_input()) return;
    u64 entry = kind == Owner::Particle ? (search.has(CURVE_ORDER) ? sorted_index : search.order[sorted_index])
                                        : set.sorted[sorted_index].tag;
    if (kind == Owner::TargetedParticle) entry = set.given[entry].tag;
    u32* to = records + sorted_index * arrays.record_words + arrays.first_word;
    for (u32 array = 0; array < arrays.count; array++) {
        const u32* from = arrays.words[array] + entry * arrays.widths[array];
        for (u32 word = 0; word < arrays.widths[array]; word++) *to++ = __ldg(from + word);
    }
}

// Launch: a thread for each particle, in a periodic space.
// Writes: what wrapping lost at each sorted index, unless nothing was wrapped.
template <class T>
__global__ void find_losses(const __grid_constant__ SearchArgs<T> search, Point<T>* lost) {
    u64 sorted_index = thread_in_grid();
    if (sorted_index >= search.sources.count || search.has_faulty_input() || !search.has_wraps()) return;
    Point<T> point = load_record(search.sources.sorted + sorted_index);
    lost[sorted_index] = {convert<T>(lost_by_wrapping(search, search.sources, point.tag, point.position)), 0};
}
