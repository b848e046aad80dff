// nearkin for C. docs/c.md is the guide. cbindgen makes this file from capi/src, so change it there.
//
// - A call returns NEARKIN_OK, or the kind of its error. nearkin_error_message() then says what to change.
// - A handle from a call is freed once, by the function for its type, in any order. One thread uses it at a time, but
//   any number may share a device. A call that fails to make one gives NULL, which may be freed too.
// - Start each struct from zeros, or from the function that makes it. An array of zeros is one that is left out.
// - Arrays are read and written during the call, or on a GPU in the order of the device's stream. They are not kept.
//   No result may share a number with another array of its call.
// clang-format off

#ifndef NEARKIN_H
#define NEARKIN_H

#include <stdbool.h>
#include <stdint.h>

// The type of an array's numbers.
#define NEARKIN_FLOAT32 1

#define NEARKIN_FLOAT64 2

#define NEARKIN_INT32 3

#define NEARKIN_INT64 4

// Plain bytes, such as those of a whole struct that moves between ranks.
#define NEARKIN_BYTES 5

// Where an array is. The host's memory works with every device.
#define NEARKIN_ON_HOST 0

#define NEARKIN_ON_GPU 1

// The curves.
#define NEARKIN_HILBERT 0

#define NEARKIN_MORTON 1

// How two atoms' sigmas make their pair's: by their arithmetic mean, or their geometric.
#define NEARKIN_LORENTZ_BERTHELOT 0

#define NEARKIN_GEOMETRIC 1

// What a switch brings to zero at the cutoff.
#define NEARKIN_SWITCH_POTENTIAL 0

#define NEARKIN_SWITCH_FORCE 1

// The Coulomb laws: a reaction field, the real-space part of an Ewald sum, or the whole sum with a mesh.
#define NEARKIN_REACTION_FIELD 1

#define NEARKIN_EWALD 2

#define NEARKIN_PME 3

// How gravity is summed.
#define NEARKIN_METHOD_AUTO 0

#define NEARKIN_METHOD_DIRECT 1

#define NEARKIN_METHOD_TREE 2

// The law of the softening: Plummer's, or the cubic spline, which is Newton's beyond its length.
#define NEARKIN_PLUMMER 1

#define NEARKIN_SPLINE 2

// The radius of a pair: the target's, its neighbor's, their mean, the larger, or their sum.
#define NEARKIN_RULE_TARGET 1

#define NEARKIN_RULE_SOURCE 2

#define NEARKIN_RULE_MEAN 3

#define NEARKIN_RULE_MAX 4

#define NEARKIN_RULE_SUM 5

// How a call has ended.
typedef enum {
    // It has worked.
    NEARKIN_OK = 0,
    // An argument, or the data that it points to, breaks a rule.
    NEARKIN_INVALID_INPUT = 1,
    // The device has too little free memory. The handles stay usable.
    NEARKIN_OUT_OF_MEMORY = 2,
    // There is no driver, NVRTC or suitable GPU, no thread starts, or MPI has failed.
    NEARKIN_UNAVAILABLE = 3,
    // A kernel did not compile, or the driver has reported a failure.
    NEARKIN_GPU_FAILED = 4,
    // A fault of nearkin's own. Free the handles of that call, and please report it.
    NEARKIN_INTERNAL = 5,
} nearkin_status;

// The CPU or one GPU. What is made on it keeps the settings that it had then.
typedef struct nearkin_device nearkin_device;

// A gravity solver. Keep it between steps, for its memory and for what it has learned of the accuracy.
typedef struct nearkin_gravity nearkin_gravity;

// The particles of other ranks that this one's may have as neighbors.
typedef struct nearkin_halo nearkin_halo;

// Where each particle goes in a balance.
typedef struct nearkin_migration nearkin_migration;

// A list that follows atoms through a molecular dynamics run, and computes their forces.
typedef struct nearkin_pair_list nearkin_pair_list;

// Space, shared out among ranks. The calls on it, on a migration and on a halo are collective, and an error on one rank is
// the same error on all. Only a null handle is not.
typedef struct nearkin_partition nearkin_partition;

// The processes that share some particles. Free it, and all that is made with it, before MPI ends.
typedef struct nearkin_ranks nearkin_ranks;

// Particles that are sorted for queries, and the list of the last run. Keep it between steps, for its memory.
typedef struct nearkin_search nearkin_search;

// Rows of numbers in your memory, as input or as room for a result.
//
// Reals have the type of the positions, and indices and counts are integers of either width.
typedef struct {
    // The first number.
    const void *data;
    // Such as NEARKIN_FLOAT64.
    int32_t element;
    // NEARKIN_ON_HOST or NEARKIN_ON_GPU.
    int32_t memory;
    int64_t rows;
    int64_t columns;
    // The bytes from one row to the next, such as the size of your struct. With 0 there is no gap.
    int64_t row_stride;
    // The same from one column to the next.
    int64_t column_stride;
    // The first numbers of the second and the third column, if each is an array of its own, as y and z often are.
    const void *other_columns[2];
} nearkin_array;

// A periodic cell. A null pointer to one stands for open space. Positions need not be inside it.
typedef struct {
    // One vector a row. In D dimensions only the first D rows and columns count, and the other rows are zero or open.
    double vectors[3][3];
    // The vectors along which space is not periodic.
    bool is_open[3];
} nearkin_cell;

typedef struct {
    // The bound on the relative error, which each run checks on a sample. With 0 it is 1e-3.
    double tolerance;
    // The gravitational constant. With 0 it is 1.
    double constant;
    // Such as NEARKIN_METHOD_TREE.
    int32_t method;
    // Makes the same input give the same bits.
    bool reproducible;
} nearkin_gravity_options;

// The masses, and where their field is wanted: by default at all of them.
typedef struct {
    // In three dimensions.
    nearkin_array positions;
    nearkin_array masses;
    // One length for all. With 0 the force is Newton's.
    double softening;
    // Or one for each particle.
    nearkin_array softenings;
    // NEARKIN_PLUMMER or NEARKIN_SPLINE. It has no default.
    int32_t law;
    // Gives a pair the mean of its two lengths, and not the larger.
    bool combine_by_mean;
    // The field at only these particles.
    nearkin_array target_indices;
    // Or at separate points.
    nearkin_array targets;
    // Or at all, each from only those of its own system.
    nearkin_array batch;
} nearkin_bodies;

// What a run has done.
typedef struct {
    // The error that the sample has shown, or NaN if none was taken.
    double error;
    // The method that ran.
    int32_t method;
    // How many times it computed the field.
    int32_t passes;
} nearkin_gravity_report;

typedef struct {
    // The excluded pairs, two atoms a row.
    nearkin_array exclusions;
    // The radii of the prunes. With both 0 they are 1.05 and 1.2 times the cutoff.
    double inner;
    double outer;
    // A fixed schedule, which misses pairs if atoms outrun it. With all three 0 the list never misses one.
    int64_t build_every;
    int64_t prune_every;
    int64_t parts;
} nearkin_pair_list_options;

// The energy 4 epsilon ((sigma / r)^12 - (sigma / r)^6) of each pair that is not excluded.
typedef struct {
    // One for all atoms or one for each. With `types`, symmetric tables with a row and a column for each type.
    nearkin_array sigma;
    nearkin_array epsilon;
    nearkin_array types;
    // With `types`, a table of each pair's cutoff, up to the list's.
    nearkin_array cutoffs;
    // Where the term starts to be switched off: one distance, or with `types` a table.
    nearkin_array switch_from;
    // NEARKIN_SWITCH_POTENTIAL or NEARKIN_SWITCH_FORCE.
    int32_t switched;
    // NEARKIN_LORENTZ_BERTHELOT or NEARKIN_GEOMETRIC.
    int32_t mixing;
    // Subtracts each pair's energy at its cutoff.
    bool shifted;
    // Adds to the energy and the virial what the cutoff takes from a uniform fluid.
    bool tail;
} nearkin_lennard_jones;

// The energy constant * qi * qj * law(r).
typedef struct {
    nearkin_array charges;
    // 1 / (4 pi eps0 eps_r), in your units.
    double constant;
    // That beyond the cutoff, for NEARKIN_REACTION_FIELD. It may be INFINITY.
    double permittivity;
    // The inverse length of NEARKIN_EWALD.
    double beta;
    // The relative RMS error of the forces under NEARKIN_PME. With 0 it is 1e-4.
    double tolerance;
    // One of those three.
    int32_t law;
    // Subtracts the energy of Ewald's law at the cutoff.
    bool shifted;
    // Leaves out the terms of excluded pairs and each atom's self energy.
    bool without_excluded_terms;
} nearkin_coulomb;

// Any energy of a pair, from a table.
typedef struct {
    // Ascending distances, which reach the cutoff. A pair below the first is an error.
    nearkin_array r;
    // The energy at each. With n `types`, it has such a row for each of the n * n pairs of types.
    nearkin_array energy;
    nearkin_array types;
} nearkin_tabulated;

// The energies of a force field, summed in double precision.
typedef struct {
    // The sum of the next four.
    double total;
    double lennard_jones;
    double tail;
    double table;
    double coulomb;
    // The parts of `coulomb`.
    double coulomb_pairs;
    double coulomb_excluded;
    double coulomb_self;
    double coulomb_mesh;
    // The sum over pairs of the outer product of r[i] - r[j] and the force on i.
    double virial[3][3];
} nearkin_energies;

// Which pairs to find. One counts if it is strictly closer than its radius, and each periodic image is one of its own.
typedef struct {
    // One radius for all. With `at_most` it may be INFINITY.
    double cutoff;
    // Or one for each particle, with a `rule` such as NEARKIN_RULE_MAX.
    nearkin_array radii;
    int32_t rule;
    // Unless it is 0, each target keeps only this many, the nearest first.
    int64_t at_most;
    // Unless it is 0, only the first this many particles are targets, as those that a rank owns.
    int64_t owned;
    // Or the targets are these particles.
    nearkin_array target_indices;
    // Or they are separate points, with radii if the rule needs them, and with their systems in a batch.
    nearkin_array targets;
    nearkin_array target_radii;
    nearkin_array target_batch;
    // Keeps each pair once.
    bool half;
    // Keeps the pair of a particle with itself.
    bool with_self;
    // Sorts each target's neighbors by index, and then by shift.
    bool sorted;
    // Keeps only each target's number of neighbors.
    bool counts_only;
    // What `nearkin_search_run` keeps for the export, beside the neighbors.
    bool with_shifts;
    bool with_vectors;
    bool with_distances;
    // Lets the targets of `nearkin_search_edges` come in any order, which is faster on a GPU.
    bool unordered;
} nearkin_query;

// Bytes on their way to or from another rank.
typedef struct {
    void *data;
    int32_t bytes;
    int32_t rank;
} nearkin_message;

// The collective steps of a communicator that nothing else uses. nearkin_mpi.h fills it in for MPI.
//
// Each function gets `context`, runs on the thread that has called the library, and returns 0 if it has worked.
typedef struct {
    void *context;
    int32_t rank;
    int32_t size;
    // The same two among the ranks of this node.
    int32_t node_rank;
    int32_t node_size;
    // Replaces each value by its sum over the ranks. `element` is NEARKIN_INT64 or NEARKIN_FLOAT64.
    int32_t (*sum)(void *context, void *values, int32_t count, int32_t element);
    // Fills `all` with the `own` bytes of one rank after another.
    int32_t (*all_gather)(void *context, const void *own, void *all, int32_t bytes);
    // Sends `sent[k]` to rank k, and fills `received[k]` from it.
    int32_t (*all_to_all)(void *context, const int64_t *sent, int64_t *received);
    // Receives the first `receives` of the messages and sends the next `sends`, all at once and in their order.
    int32_t (*exchange)(void *context, const nearkin_message *messages, int32_t receives, int32_t sends);
    // Frees the context, once nothing needs it. It may be NULL.
    void (*release)(void *context);
} nearkin_collectives;

// Room for the quantities that you want of each pair, one pair a row.
typedef struct {
    // The target.
    nearkin_array i;
    // Its neighbor.
    nearkin_array j;
    // The shift, in cell vectors.
    nearkin_array shifts;
    // The vector from i to j, with that shift.
    nearkin_array vectors;
    // Its length.
    nearkin_array distances;
    // Each target's number of neighbors, one target a row.
    nearkin_array counts;
    // Unless it is 0, an export gives each target one row with this many pairs, and there is no `i`. A short one ends in
    // a `j` of "none", infinite distances and zeros.
    int64_t width;
} nearkin_pairs;

#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

// An array on the host. For a member of your structs, give `&particles[0].member` and `sizeof particles[0]`.
nearkin_array nearkin_host_array(const void *data, int32_t element, int64_t rows, int64_t columns, int64_t row_stride);

// The same in the memory of the device's GPU.
nearkin_array nearkin_gpu_array(const void *data, int32_t element, int64_t rows, int64_t columns, int64_t row_stride);

// A box with these sides, which is periodic along all.
nearkin_cell nearkin_box(double x, double y, double z);

// The first GPU with its default stream if that works, and otherwise the CPU.
nearkin_status nearkin_device_auto(nearkin_device **out);

// The CPU.
nearkin_status nearkin_device_cpu(nearkin_device **out);

// The GPU with this index, in its primary context, which the CUDA runtime uses too. All work is queued on `stream`: a
// `cudaStream_t` that outlives what is made on this device, or NULL for the default stream. It never falls back.
nearkin_status nearkin_device_cuda(int32_t index, void *stream, nearkin_device **out);

// Gives the work on the host this many threads. Without it, all devices share one for each core, or `RAYON_NUM_THREADS`.
nearkin_status nearkin_device_set_threads(nearkin_device *device,
                                          int32_t threads);

// Makes particles, systems, types and groups count from 0, as at first, or from 1. "None" is one less than that.
nearkin_status nearkin_device_set_index_base(nearkin_device *device, int32_t base);

// What it is, and why it is no GPU if `nearkin_device_auto` found none. The text lasts as long as the handle.
const char *nearkin_device_name(const nearkin_device *device);

// Waits for all work that is queued on it.
nearkin_status nearkin_device_synchronize(const nearkin_device *device);

void nearkin_device_free(nearkin_device *device);

// Gives each particle's key, as a `uint64_t` in an array of NEARKIN_INT64. Keys never change between releases.
//
// `bounds` has two rows: the lowest corner and the highest. If it is left out, they are those of the particles.
nearkin_status nearkin_curve_keys(const nearkin_device *device,
                                  int32_t curve,
                                  nearkin_array positions,
                                  nearkin_array bounds,
                                  nearkin_array keys);

// Gives the indices of the particles, in their order along the curve.
nearkin_status nearkin_curve_order(const nearkin_device *device,
                                   int32_t curve,
                                   nearkin_array positions,
                                   nearkin_array order);

// A solver for open space, or for a `cell` that is periodic on all three axes. With `ranks`, this call and the runs
// are collective, and each rank gives any share of the bodies. All three pointers may be NULL.
nearkin_status nearkin_gravity_new(const nearkin_device *device,
                                   const nearkin_cell *cell,
                                   const nearkin_gravity_options *options,
                                   const nearkin_ranks *ranks,
                                   nearkin_gravity **out);

// Gives each target its acceleration and its potential. One of the two may be left out, and `report` may be NULL.
nearkin_status nearkin_gravity_run(nearkin_gravity *gravity,
                                   const nearkin_bodies *bodies,
                                   nearkin_array accelerations,
                                   nearkin_array potentials,
                                   nearkin_gravity_report *report);

void nearkin_gravity_free(nearkin_gravity *gravity);

// Builds a list of atoms in three dimensions, whose precision it keeps. `cell` and `options` may be NULL.
nearkin_status nearkin_pair_list_new(const nearkin_device *device,
                                     nearkin_array positions,
                                     double cutoff,
                                     const nearkin_cell *cell,
                                     const nearkin_pair_list_options *options,
                                     nearkin_pair_list **out);

// Takes the positions and the cell of the next step. As always, a `cell` of NULL is open space.
nearkin_status nearkin_pair_list_update(nearkin_pair_list *list, nearkin_array positions, const nearkin_cell *cell);

// Sets what the forces are: the sum of those terms that are not NULL.
nearkin_status nearkin_pair_list_set_force_field(nearkin_pair_list *list,
                                                 const nearkin_lennard_jones *lennard_jones,
                                                 const nearkin_coulomb *coulomb,
                                                 const nearkin_tabulated *table);

// Gives the force on each atom.
nearkin_status nearkin_pair_list_forces(nearkin_pair_list *list, nearkin_array forces);

// The same with the energies. `per_atom` may be left out. Its rows get each atom's share of the energy, and then of the
// virial's xx, yy, zz, xy, xz and yz.
nearkin_status nearkin_pair_list_forces_and_energies(nearkin_pair_list *list,
                                                     nearkin_array forces,
                                                     nearkin_array per_atom,
                                                     nearkin_energies *energies);

// Gives the number of pairs within the cutoff, each once, and how many of them are excluded.
nearkin_status nearkin_pair_list_count(nearkin_pair_list *list, int64_t *pairs, int64_t *excluded);

// Writes those pairs, two `atoms` a row and the excluded ones last. `shifts` may be left out.
nearkin_status nearkin_pair_list_export(nearkin_pair_list *list, nearkin_array atoms, nearkin_array shifts);

// Counts, exactly, the pairs within the cutoff that a list with a fixed schedule lacks now.
nearkin_status nearkin_pair_list_audit(nearkin_pair_list *list, int64_t *missed);

void nearkin_pair_list_free(nearkin_pair_list *list);

// One for particles in 1 to 3 `dimensions`. `cell` may be NULL.
nearkin_status nearkin_partition_new(const nearkin_device *device,
                                     const nearkin_ranks *ranks,
                                     int32_t dimensions,
                                     const nearkin_cell *cell,
                                     nearkin_partition **out);

// Finds owners that give all ranks an equal share of the particles, or of their `weights` unless those are left out.
// Each particle has an id of its own. It also gives the number that this rank will have.
nearkin_status nearkin_partition_balance(nearkin_partition *partition,
                                         nearkin_array positions,
                                         nearkin_array ids,
                                         nearkin_array weights,
                                         nearkin_migration **out,
                                         int64_t *count);

// Moves a field of any type to its owners, where it is in curve order. `from` and `to` may be the same memory.
nearkin_status nearkin_migration_apply(const nearkin_migration *migration, nearkin_array from, nearkin_array to);

// Moves one back, to the ranks and the order that the particles came from.
nearkin_status nearkin_migration_undo(const nearkin_migration *migration, nearkin_array from, nearkin_array to);

// Finds the halo that completes a query for this rank's `positions`, and gives the `total` of the two.
//
// A search of all those, with the query's `owned` set, then finds the pairs that one rank would.
nearkin_status nearkin_partition_halo(const nearkin_partition *partition,
                                      nearkin_array positions,
                                      const nearkin_query *query,
                                      nearkin_halo **out,
                                      int64_t *total);

// Fills the halo's rows of a field of any type, which follow the owned, from their owners.
nearkin_status nearkin_halo_fill(const nearkin_halo *halo, nearkin_array field);

// Adds the halo's rows of such a field, as of forces, to those of their owners.
nearkin_status nearkin_halo_add_back(const nearkin_halo *halo, nearkin_array field);

// As `nearkin_search_groups`, among the particles of all ranks. The labels do not depend on the ranks.
nearkin_status nearkin_partition_groups(const nearkin_partition *partition,
                                        nearkin_array positions,
                                        nearkin_array ids,
                                        double cutoff,
                                        int64_t min_size,
                                        nearkin_array group,
                                        int64_t *groups);

void nearkin_migration_free(nearkin_migration *migration);

void nearkin_halo_free(nearkin_halo *halo);

void nearkin_partition_free(nearkin_partition *partition);

// The query for all pairs that are closer than `cutoff`.
nearkin_query nearkin_within(double cutoff);

// The same with a radius for each particle.
nearkin_query nearkin_within_radii(nearkin_array radii, int32_t rule);

// The query for the `k` nearest of each target, with their distances.
nearkin_query nearkin_nearest(int64_t k);

// The ranks of these collectives. It takes over their context, even if it fails.
nearkin_status nearkin_ranks_new(const nearkin_collectives *collectives, nearkin_ranks **out);

// As `nearkin_device_auto`, with the GPU that falls to this rank. The ranks on a node take its GPUs in turn.
nearkin_status nearkin_device_auto_for(const nearkin_ranks *ranks, nearkin_device **out);

void nearkin_ranks_free(nearkin_ranks *ranks);

// A search that has no particles until it is updated.
nearkin_status nearkin_search_new(const nearkin_device *device, nearkin_search **out);

// Copies new positions: 1 to 3 columns of either precision. On a GPU, the next query may be the one to report a bad one.
nearkin_status nearkin_search_update(nearkin_search *search,
                                     nearkin_array positions,
                                     const nearkin_cell *cell);

// The same for many `systems` at once. `batch` has the system of each particle, and `cells` one for each system or is NULL.
nearkin_status nearkin_search_update_batch(nearkin_search *search,
                                           nearkin_array positions,
                                           nearkin_array batch,
                                           const nearkin_cell *cells,
                                           int64_t systems);

// Finds the pairs of a query, keeps them for the export, and gives their number.
nearkin_status nearkin_search_run(nearkin_search *search, const nearkin_query *query, int64_t *pairs);

// Writes the pairs of the last run, in ascending order of their targets. Each array has exactly the size of its result.
nearkin_status nearkin_search_export(nearkin_search *search, const nearkin_pairs *out);

// Searches straight into arrays with room to spare, which is faster than a run and an export. They have the same rows.
//
// It gives the number of pairs, which are at their start. If they lack room it fails, and still gives that number.
nearkin_status nearkin_search_edges(nearkin_search *search,
                                    const nearkin_query *query,
                                    const nearkin_pairs *out,
                                    int64_t *pairs);

// Counts the pairs, each once, between each two of the ascending `edges`. `counts` is of NEARKIN_INT64.
nearkin_status nearkin_search_histogram(nearkin_search *search, nearkin_array edges, nearkin_array counts);

// Gives each particle its friends-of-friends `group`, by falling size, or "none" if that is under `min_size`. It also
// gives the number of groups.
nearkin_status nearkin_search_groups(nearkin_search *search,
                                     double cutoff,
                                     int64_t min_size,
                                     nearkin_array group,
                                     int64_t *groups);

void nearkin_search_free(nearkin_search *search);

// The version of the library, such as "0.2.0".
const char *nearkin_version(void);

// The last error of this thread: the value, the rule and the way out. The text lasts until its next one.
const char *nearkin_error_message(void);

// The argument at fault in that error, such as "positions", or else "".
const char *nearkin_error_argument(void);

// The first row of that argument that is at fault, from 0, or else -1.
int64_t nearkin_error_index(void);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* NEARKIN_H */
