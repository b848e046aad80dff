// Puts what a pair function reads in curve order, where a group finds it in a few cache lines.
#include "nearkin/visit.cuh"

using namespace nearkin;

// Mirrors gpu/sums.rs.
constexpr u32 MAX_COLUMNS = 16;

struct Columns {
    const u32* words[MAX_COLUMNS];
    u32 widths[MAX_COLUMNS];
    u32 count, first_word, record_words, unused;
};

// Which entry of the arrays a place takes. Mirrors gpu/sums.rs.
enum Entry : u32 { OF_PARTICLE, OF_TARGETED_PARTICLE, OF_POINT };

// Launch: a thread for each particle, or for each target.
// Writes: these columns' words of each place's record.
template <class T>
__global__ void pack_fields(const __grid_constant__ Job<T> job, const __grid_constant__ Columns columns, Entry kind,
                            u32* records) {
    const Cloud<T>& cloud = kind == OF_PARTICLE ? job.sources : job.targets;
    u64 place = thread_in_grid();
    if (place >= cloud.count || job.has_faulty_input()) return;
    u64 entry = kind == OF_PARTICLE ? (job.has(CURVE_ORDER) ? place : job.order[place]) : cloud.sorted[place].tag;
    if (kind == OF_TARGETED_PARTICLE) entry = cloud.given[entry].tag;
    u32* to = records + place * columns.record_words + columns.first_word;
    for (u32 column = 0; column < columns.count; column++) {
        const u32* from = columns.words[column] + entry * columns.widths[column];
        for (u32 word = 0; word < columns.widths[column]; word++) *to++ = __ldg(from + word);
    }
}

// Launch: a thread for each particle, in a periodic space.
// Writes: what wrapping lost at each place, unless nothing was wrapped.
template <class T>
__global__ void find_losses(const __grid_constant__ Job<T> job, Point<T>* lost) {
    u64 place = thread_in_grid();
    if (place >= job.sources.count || job.has_faulty_input() || !job.has_wraps()) return;
    Point<T> point = load_record(job.sources.sorted + place);
    lost[place] = {convert<T>(lost_by_wrapping(job, job.sources, point.tag, point.position)), 0};
}
