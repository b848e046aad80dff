! nearkin for Fortran 2018. Compile this file with your program. nearkin.h defines each call and each component.
!
! - Particles, systems, types and groups count from 1, and 0 is "none".
! - nearkin_host_array(x) describes an array, which is read and written in place. So is a section, or a component
!   such as particles%mass. It needs `target`, and has the particles or pairs on its last axis: positions(3, n).
! - With `stat` a call returns its status, and nearkin_error_message() says more. Without, an error stops the program.
! - A copy of an object shares its handle. Call `free` on one of them.
module nearkin
    use, intrinsic :: iso_c_binding
    implicit none
    private
    public :: nearkin_host_array, nearkin_gpu_array, nearkin_box, nearkin_nearest, nearkin_error_message
    public :: nearkin_curve_keys, nearkin_curve_order

    integer, parameter, public :: NEARKIN_OK = 0, NEARKIN_INVALID_INPUT = 1, NEARKIN_OUT_OF_MEMORY = 2, &
        NEARKIN_UNAVAILABLE = 3, NEARKIN_GPU_FAILED = 4, NEARKIN_INTERNAL = 5
    integer(c_int32_t), parameter, public :: &
        NEARKIN_FLOAT32 = 1, NEARKIN_FLOAT64 = 2, NEARKIN_INT32 = 3, NEARKIN_INT64 = 4, NEARKIN_BYTES = 5, &
        NEARKIN_ON_HOST = 0, NEARKIN_ON_GPU = 1, &
        NEARKIN_HILBERT = 0, NEARKIN_MORTON = 1, &
        NEARKIN_RULE_TARGET = 1, NEARKIN_RULE_SOURCE = 2, NEARKIN_RULE_MEAN = 3, NEARKIN_RULE_MAX = 4, &
        NEARKIN_RULE_SUM = 5, &
        NEARKIN_METHOD_AUTO = 0, NEARKIN_METHOD_DIRECT = 1, NEARKIN_METHOD_TREE = 2, &
        NEARKIN_PLUMMER = 1, NEARKIN_SPLINE = 2, &
        NEARKIN_LORENTZ_BERTHELOT = 0, NEARKIN_GEOMETRIC = 1, &
        NEARKIN_SWITCH_POTENTIAL = 0, NEARKIN_SWITCH_FORCE = 1, &
        NEARKIN_REACTION_FIELD = 1, NEARKIN_EWALD = 2, NEARKIN_PME = 3

    type, bind(c), public :: nearkin_array
        type(c_ptr) :: data = c_null_ptr
        integer(c_int32_t) :: element = 0, memory = NEARKIN_ON_HOST
        integer(c_int64_t) :: rows = 0, columns = 0, row_stride = 0, column_stride = 0
        type(c_ptr) :: other_columns(2) = c_null_ptr
    end type

    ! vectors(:, k) is the k-th vector.
    type, bind(c), public :: nearkin_cell
        real(c_double) :: vectors(3, 3)
        logical(c_bool) :: is_open(3) = .false.
    end type

    type, bind(c), public :: nearkin_query
        real(c_double) :: cutoff = 0
        type(nearkin_array) :: radii = nearkin_array()
        integer(c_int32_t) :: rule = 0
        integer(c_int64_t) :: at_most = 0, owned = 0
        type(nearkin_array) :: target_indices = nearkin_array(), targets = nearkin_array()
        type(nearkin_array) :: target_radii = nearkin_array(), target_batch = nearkin_array()
        logical(c_bool) :: half = .false., with_self = .false., sorted = .false., counts_only = .false.
        logical(c_bool) :: with_shifts = .false., with_vectors = .false., with_distances = .false., unordered = .false.
    end type

    type, bind(c) :: nearkin_pairs
        type(nearkin_array) :: i, j, shifts, vectors, distances, counts
        integer(c_int64_t) :: width = 0
    end type

    type, bind(c), public :: nearkin_gravity_options
        real(c_double) :: tolerance = 0, constant = 0
        integer(c_int32_t) :: method = NEARKIN_METHOD_AUTO
        logical(c_bool) :: reproducible = .false.
    end type

    type, bind(c), public :: nearkin_bodies
        type(nearkin_array) :: positions, masses
        real(c_double) :: softening = 0
        type(nearkin_array) :: softenings = nearkin_array()
        integer(c_int32_t) :: law
        logical(c_bool) :: combine_by_mean = .false.
        type(nearkin_array) :: target_indices = nearkin_array(), targets = nearkin_array(), batch = nearkin_array()
    end type

    type, bind(c), public :: nearkin_gravity_report
        real(c_double) :: error
        integer(c_int32_t) :: method, passes
    end type

    type, bind(c), public :: nearkin_pair_list_options
        type(nearkin_array) :: exclusions = nearkin_array()
        real(c_double) :: inner = 0, outer = 0
        integer(c_int64_t) :: build_every = 0, prune_every = 0, parts = 0
    end type

    type, bind(c), public :: nearkin_lennard_jones
        type(nearkin_array) :: sigma, epsilon
        type(nearkin_array) :: types = nearkin_array(), cutoffs = nearkin_array(), switch_from = nearkin_array()
        integer(c_int32_t) :: switched = NEARKIN_SWITCH_POTENTIAL, mixing = NEARKIN_LORENTZ_BERTHELOT
        logical(c_bool) :: shifted = .false., tail = .false.
    end type

    type, bind(c), public :: nearkin_coulomb
        type(nearkin_array) :: charges
        real(c_double) :: constant, permittivity = 0, beta = 0, tolerance = 0
        integer(c_int32_t) :: law
        logical(c_bool) :: shifted = .false., without_excluded_terms = .false.
    end type

    type, bind(c), public :: nearkin_tabulated
        type(nearkin_array) :: r, energy, types = nearkin_array()
    end type

    type, bind(c), public :: nearkin_energies
        real(c_double) :: total, lennard_jones, tail, table, coulomb
        real(c_double) :: coulomb_pairs, coulomb_excluded, coulomb_self, coulomb_mesh, virial(3, 3)
    end type

    type, bind(c), public :: nearkin_collectives
        type(c_ptr) :: context
        integer(c_int32_t) :: rank, size, node_rank, node_size
        type(c_funptr) :: sum, all_gather, all_to_all, exchange, release
    end type

    type, public :: nearkin_device
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: auto => device_auto
        procedure :: cpu => device_cpu
        procedure :: cuda => device_cuda
        procedure :: set_threads => device_set_threads
        procedure :: synchronize => device_synchronize
        procedure :: name => device_name
        procedure :: free => device_free
    end type

    type, public :: nearkin_ranks
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: new => ranks_new
        procedure :: free => ranks_free
    end type

    type, public :: nearkin_search
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: new => search_new
        procedure :: update => search_update
        procedure :: update_batch => search_update_batch
        procedure :: run => search_run
        procedure :: export => search_export
        procedure :: edges => search_edges
        procedure :: histogram => search_histogram
        procedure :: groups => search_groups
        procedure :: free => search_free
    end type

    type, public :: nearkin_gravity
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: new => gravity_new
        procedure :: run => gravity_run
        procedure :: free => gravity_free
    end type

    type, public :: nearkin_pair_list
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: new => pair_list_new
        procedure :: update => pair_list_update
        procedure :: set_force_field => pair_list_set_force_field
        procedure :: forces => pair_list_forces
        procedure :: forces_and_energies => pair_list_forces_and_energies
        procedure :: count => pair_list_count
        procedure :: export => pair_list_export
        procedure :: audit => pair_list_audit
        procedure :: free => pair_list_free
    end type

    type, public :: nearkin_partition
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: new => partition_new
        procedure :: balance => partition_balance
        procedure :: halo => partition_halo
        procedure :: groups => partition_groups
        procedure :: free => partition_free
    end type

    type, public :: nearkin_migration
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: apply => migration_apply
        procedure :: undo => migration_undo
        procedure :: free => migration_free
    end type

    type, public :: nearkin_halo
        type(c_ptr) :: handle = c_null_ptr
    contains
        procedure :: fill => halo_fill
        procedure :: add_back => halo_add_back
        procedure :: free => halo_free
    end type

    ! Its argument is a pointer, so that the compiler makes no copy, which would be gone before the array is used.
    ! Without `bind(c)`, gfortran 12 would point a component such as particles%mass at the start of the particle.
    interface nearkin_host_array
        module procedure float32_0, float32_1, float32_2, float32_3
        module procedure float64_0, float64_1, float64_2, float64_3
        module procedure int32_1, int32_2, int32_3
        module procedure int64_1, int64_2, int64_3
    end interface

    interface
        type(c_ptr) function c_error_message() bind(c, name='nearkin_error_message')
            import
        end function
        integer(c_int) function c_device_auto(out) bind(c, name='nearkin_device_auto')
            import
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_device_cpu(out) bind(c, name='nearkin_device_cpu')
            import
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_device_auto_for(ranks, out) bind(c, name='nearkin_device_auto_for')
            import
            type(c_ptr), value :: ranks
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_device_cuda(index, stream, out) bind(c, name='nearkin_device_cuda')
            import
            integer(c_int32_t), value :: index
            type(c_ptr), value :: stream
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_device_set_threads(device, threads) bind(c, name='nearkin_device_set_threads')
            import
            type(c_ptr), value :: device
            integer(c_int32_t), value :: threads
        end function
        integer(c_int) function c_device_set_index_base(device, base) bind(c, name='nearkin_device_set_index_base')
            import
            type(c_ptr), value :: device
            integer(c_int32_t), value :: base
        end function
        integer(c_int) function c_device_synchronize(device) bind(c, name='nearkin_device_synchronize')
            import
            type(c_ptr), value :: device
        end function
        type(c_ptr) function c_device_name(device) bind(c, name='nearkin_device_name')
            import
            type(c_ptr), value :: device
        end function
        integer(c_int) function c_search_new(device, out) bind(c, name='nearkin_search_new')
            import
            type(c_ptr), value :: device
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_search_update(search, positions, cell) bind(c, name='nearkin_search_update')
            import
            type(c_ptr), value :: search
            type(nearkin_array), value :: positions
            type(nearkin_cell), intent(in), optional :: cell
        end function
        integer(c_int) function c_search_update_batch(search, positions, batch, cells, systems) &
            bind(c, name='nearkin_search_update_batch')
            import
            type(c_ptr), value :: search
            type(nearkin_array), value :: positions, batch
            type(nearkin_cell), intent(in), optional :: cells(*)
            integer(c_int64_t), value :: systems
        end function
        integer(c_int) function c_search_run(search, query, pairs) bind(c, name='nearkin_search_run')
            import
            type(c_ptr), value :: search
            type(nearkin_query), intent(in) :: query
            integer(c_int64_t), intent(out) :: pairs
        end function
        integer(c_int) function c_search_export(search, out) bind(c, name='nearkin_search_export')
            import
            type(c_ptr), value :: search
            type(nearkin_pairs), intent(in) :: out
        end function
        integer(c_int) function c_search_edges(search, query, out, pairs) bind(c, name='nearkin_search_edges')
            import
            type(c_ptr), value :: search
            type(nearkin_query), intent(in) :: query
            type(nearkin_pairs), intent(in) :: out
            integer(c_int64_t), intent(out) :: pairs
        end function
        integer(c_int) function c_search_histogram(search, edges, counts) bind(c, name='nearkin_search_histogram')
            import
            type(c_ptr), value :: search
            type(nearkin_array), value :: edges, counts
        end function
        integer(c_int) function c_search_groups(search, cutoff, min_size, group, groups) &
            bind(c, name='nearkin_search_groups')
            import
            type(c_ptr), value :: search
            real(c_double), value :: cutoff
            integer(c_int64_t), value :: min_size
            type(nearkin_array), value :: group
            integer(c_int64_t), intent(out), optional :: groups
        end function
        integer(c_int) function c_gravity_new(device, cell, options, ranks, out) bind(c, name='nearkin_gravity_new')
            import
            type(c_ptr), value :: device
            type(nearkin_cell), intent(in), optional :: cell
            type(nearkin_gravity_options), intent(in), optional :: options
            type(c_ptr), value :: ranks
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_gravity_run(gravity, bodies, accelerations, potentials, report) &
            bind(c, name='nearkin_gravity_run')
            import
            type(c_ptr), value :: gravity
            type(nearkin_bodies), intent(in) :: bodies
            type(nearkin_array), value :: accelerations, potentials
            type(nearkin_gravity_report), intent(out), optional :: report
        end function
        integer(c_int) function c_pair_list_new(device, positions, cutoff, cell, options, out) &
            bind(c, name='nearkin_pair_list_new')
            import
            type(c_ptr), value :: device
            type(nearkin_array), value :: positions
            real(c_double), value :: cutoff
            type(nearkin_cell), intent(in), optional :: cell
            type(nearkin_pair_list_options), intent(in), optional :: options
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_pair_list_update(list, positions, cell) bind(c, name='nearkin_pair_list_update')
            import
            type(c_ptr), value :: list
            type(nearkin_array), value :: positions
            type(nearkin_cell), intent(in), optional :: cell
        end function
        integer(c_int) function c_pair_list_set_force_field(list, lennard_jones, coulomb, table) &
            bind(c, name='nearkin_pair_list_set_force_field')
            import
            type(c_ptr), value :: list
            type(nearkin_lennard_jones), intent(in), optional :: lennard_jones
            type(nearkin_coulomb), intent(in), optional :: coulomb
            type(nearkin_tabulated), intent(in), optional :: table
        end function
        integer(c_int) function c_pair_list_forces(list, forces) bind(c, name='nearkin_pair_list_forces')
            import
            type(c_ptr), value :: list
            type(nearkin_array), value :: forces
        end function
        integer(c_int) function c_pair_list_forces_and_energies(list, forces, per_atom, energies) &
            bind(c, name='nearkin_pair_list_forces_and_energies')
            import
            type(c_ptr), value :: list
            type(nearkin_array), value :: forces, per_atom
            type(nearkin_energies), intent(out) :: energies
        end function
        integer(c_int) function c_pair_list_count(list, pairs, excluded) bind(c, name='nearkin_pair_list_count')
            import
            type(c_ptr), value :: list
            integer(c_int64_t), intent(out) :: pairs
            integer(c_int64_t), intent(out), optional :: excluded
        end function
        integer(c_int) function c_pair_list_export(list, atoms, shifts) bind(c, name='nearkin_pair_list_export')
            import
            type(c_ptr), value :: list
            type(nearkin_array), value :: atoms, shifts
        end function
        integer(c_int) function c_pair_list_audit(list, missed) bind(c, name='nearkin_pair_list_audit')
            import
            type(c_ptr), value :: list
            integer(c_int64_t), intent(out) :: missed
        end function
        integer(c_int) function c_curve_keys(device, curve, positions, bounds, keys) bind(c, name='nearkin_curve_keys')
            import
            type(c_ptr), value :: device
            integer(c_int32_t), value :: curve
            type(nearkin_array), value :: positions, bounds, keys
        end function
        integer(c_int) function c_curve_order(device, curve, positions, order) bind(c, name='nearkin_curve_order')
            import
            type(c_ptr), value :: device
            integer(c_int32_t), value :: curve
            type(nearkin_array), value :: positions, order
        end function
        integer(c_int) function c_ranks_new(collectives, out) bind(c, name='nearkin_ranks_new')
            import
            type(nearkin_collectives), intent(in) :: collectives
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_partition_new(device, ranks, dimensions, cell, out) &
            bind(c, name='nearkin_partition_new')
            import
            type(c_ptr), value :: device, ranks
            integer(c_int32_t), value :: dimensions
            type(nearkin_cell), intent(in), optional :: cell
            type(c_ptr), intent(out) :: out
        end function
        integer(c_int) function c_partition_balance(partition, positions, ids, weights, out, count) &
            bind(c, name='nearkin_partition_balance')
            import
            type(c_ptr), value :: partition
            type(nearkin_array), value :: positions, ids, weights
            type(c_ptr), intent(out) :: out
            integer(c_int64_t), intent(out) :: count
        end function
        integer(c_int) function c_partition_halo(partition, positions, query, out, total) &
            bind(c, name='nearkin_partition_halo')
            import
            type(c_ptr), value :: partition
            type(nearkin_array), value :: positions
            type(nearkin_query), intent(in) :: query
            type(c_ptr), intent(out) :: out
            integer(c_int64_t), intent(out) :: total
        end function
        integer(c_int) function c_partition_groups(partition, positions, ids, cutoff, min_size, group, groups) &
            bind(c, name='nearkin_partition_groups')
            import
            type(c_ptr), value :: partition
            type(nearkin_array), value :: positions, ids
            real(c_double), value :: cutoff
            integer(c_int64_t), value :: min_size
            type(nearkin_array), value :: group
            integer(c_int64_t), intent(out), optional :: groups
        end function
        integer(c_int) function c_migration_apply(migration, from, to) bind(c, name='nearkin_migration_apply')
            import
            type(c_ptr), value :: migration
            type(nearkin_array), value :: from, to
        end function
        integer(c_int) function c_migration_undo(migration, from, to) bind(c, name='nearkin_migration_undo')
            import
            type(c_ptr), value :: migration
            type(nearkin_array), value :: from, to
        end function
        integer(c_int) function c_halo_fill(halo, field) bind(c, name='nearkin_halo_fill')
            import
            type(c_ptr), value :: halo
            type(nearkin_array), value :: field
        end function
        integer(c_int) function c_halo_add_back(halo, field) bind(c, name='nearkin_halo_add_back')
            import
            type(c_ptr), value :: halo
            type(nearkin_array), value :: field
        end function
        subroutine c_device_free(handle) bind(c, name='nearkin_device_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_ranks_free(handle) bind(c, name='nearkin_ranks_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_search_free(handle) bind(c, name='nearkin_search_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_gravity_free(handle) bind(c, name='nearkin_gravity_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_pair_list_free(handle) bind(c, name='nearkin_pair_list_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_partition_free(handle) bind(c, name='nearkin_partition_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_migration_free(handle) bind(c, name='nearkin_migration_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        subroutine c_halo_free(handle) bind(c, name='nearkin_halo_free')
            import
            type(c_ptr), value :: handle
        end subroutine
        integer(c_size_t) function c_strlen(text) bind(c, name='strlen')
            import
            type(c_ptr), value :: text
        end function
    end interface

contains

    type(nearkin_array) function float32_0(x) result(array) bind(c, name='')
        real(c_float), pointer, intent(in) :: x
        array = nearkin_array(c_loc(x), NEARKIN_FLOAT32, rows=1, columns=1)
    end function

    type(nearkin_array) function float32_1(x) result(array) bind(c, name='')
        real(c_float), pointer, intent(in) :: x(:)
        array = shaped(NEARKIN_FLOAT32, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x, 1), z => ubound(x, 1))
            call place(array, c_loc(x(a)), c_loc(x(a)), c_loc(x(z)))
        end associate
    end function

    type(nearkin_array) function float32_2(x) result(array) bind(c, name='')
        real(c_float), pointer, intent(in) :: x(:, :)
        array = shaped(NEARKIN_FLOAT32, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2))), c_loc(x(z(1), a(2))), c_loc(x(a(1), z(2))))
        end associate
    end function

    type(nearkin_array) function float32_3(x) result(array) bind(c, name='')
        real(c_float), pointer, intent(in) :: x(:, :, :)
        array = shaped(NEARKIN_FLOAT32, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2), a(3))), c_loc(x(z(1), z(2), a(3))), c_loc(x(a(1), a(2), z(3))))
            call expect_one_stride(array, c_loc(x(z(1), a(2), a(3))), z(1) - a(1))
        end associate
    end function

    type(nearkin_array) function float64_0(x) result(array) bind(c, name='')
        real(c_double), pointer, intent(in) :: x
        array = nearkin_array(c_loc(x), NEARKIN_FLOAT64, rows=1, columns=1)
    end function

    type(nearkin_array) function float64_1(x) result(array) bind(c, name='')
        real(c_double), pointer, intent(in) :: x(:)
        array = shaped(NEARKIN_FLOAT64, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x, 1), z => ubound(x, 1))
            call place(array, c_loc(x(a)), c_loc(x(a)), c_loc(x(z)))
        end associate
    end function

    type(nearkin_array) function float64_2(x) result(array) bind(c, name='')
        real(c_double), pointer, intent(in) :: x(:, :)
        array = shaped(NEARKIN_FLOAT64, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2))), c_loc(x(z(1), a(2))), c_loc(x(a(1), z(2))))
        end associate
    end function

    type(nearkin_array) function float64_3(x) result(array) bind(c, name='')
        real(c_double), pointer, intent(in) :: x(:, :, :)
        array = shaped(NEARKIN_FLOAT64, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2), a(3))), c_loc(x(z(1), z(2), a(3))), c_loc(x(a(1), a(2), z(3))))
            call expect_one_stride(array, c_loc(x(z(1), a(2), a(3))), z(1) - a(1))
        end associate
    end function

    type(nearkin_array) function int32_1(x) result(array) bind(c, name='')
        integer(c_int32_t), pointer, intent(in) :: x(:)
        array = shaped(NEARKIN_INT32, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x, 1), z => ubound(x, 1))
            call place(array, c_loc(x(a)), c_loc(x(a)), c_loc(x(z)))
        end associate
    end function

    type(nearkin_array) function int32_2(x) result(array) bind(c, name='')
        integer(c_int32_t), pointer, intent(in) :: x(:, :)
        array = shaped(NEARKIN_INT32, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2))), c_loc(x(z(1), a(2))), c_loc(x(a(1), z(2))))
        end associate
    end function

    type(nearkin_array) function int32_3(x) result(array) bind(c, name='')
        integer(c_int32_t), pointer, intent(in) :: x(:, :, :)
        array = shaped(NEARKIN_INT32, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2), a(3))), c_loc(x(z(1), z(2), a(3))), c_loc(x(a(1), a(2), z(3))))
            call expect_one_stride(array, c_loc(x(z(1), a(2), a(3))), z(1) - a(1))
        end associate
    end function

    type(nearkin_array) function int64_1(x) result(array) bind(c, name='')
        integer(c_int64_t), pointer, intent(in) :: x(:)
        array = shaped(NEARKIN_INT64, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x, 1), z => ubound(x, 1))
            call place(array, c_loc(x(a)), c_loc(x(a)), c_loc(x(z)))
        end associate
    end function

    type(nearkin_array) function int64_2(x) result(array) bind(c, name='')
        integer(c_int64_t), pointer, intent(in) :: x(:, :)
        array = shaped(NEARKIN_INT64, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2))), c_loc(x(z(1), a(2))), c_loc(x(a(1), z(2))))
        end associate
    end function

    type(nearkin_array) function int64_3(x) result(array) bind(c, name='')
        integer(c_int64_t), pointer, intent(in) :: x(:, :, :)
        array = shaped(NEARKIN_INT64, shape(x, c_int64_t))
        if (size(x) == 0) return
        associate (a => lbound(x), z => ubound(x))
            call place(array, c_loc(x(a(1), a(2), a(3))), c_loc(x(z(1), z(2), a(3))), c_loc(x(a(1), a(2), z(3))))
            call expect_one_stride(array, c_loc(x(z(1), a(2), a(3))), z(1) - a(1))
        end associate
    end function

    ! The last axis counts the rows, and the others make one row.
    type(nearkin_array) function shaped(element, sizes)
        integer(c_int32_t), intent(in) :: element
        integer(c_int64_t), intent(in) :: sizes(:)
        shaped = nearkin_array(element=element, rows=sizes(size(sizes)), columns=product(sizes(:size(sizes) - 1)))
    end function

    integer(c_int64_t) function bytes_between(first, second)
        type(c_ptr), intent(in) :: first, second
        bytes_between = transfer(second, 0_c_intptr_t) - transfer(first, 0_c_intptr_t)
    end function

    ! Takes the addresses of the first number, and of the last of the first row and of the first column.
    subroutine place(array, first, end_of_row, end_of_column)
        type(nearkin_array), intent(inout) :: array
        type(c_ptr), intent(in) :: first, end_of_row, end_of_column
        array%data = first
        if (array%columns > 1) array%column_stride = bytes_between(first, end_of_row) / (array%columns - 1)
        if (array%rows > 1) array%row_stride = bytes_between(first, end_of_column) / (array%rows - 1)
    end subroutine

    ! Two axes make one row only if they have one stride. If not, the library refuses the array.
    subroutine expect_one_stride(array, later, steps)
        type(nearkin_array), intent(inout) :: array
        type(c_ptr), intent(in) :: later
        integer, intent(in) :: steps
        if (bytes_between(array%data, later) /= steps * array%column_stride) array%column_stride = -1
    end subroutine

    ! An array (columns, rows) in the memory of the device's GPU.
    type(nearkin_array) function nearkin_gpu_array(address, element, rows, columns)
        type(c_ptr), intent(in) :: address
        integer(c_int32_t), intent(in) :: element
        integer, intent(in) :: rows, columns
        nearkin_gpu_array = nearkin_array(address, element, NEARKIN_ON_GPU, rows, columns)
    end function

    type(nearkin_array) function or_none(array)
        type(nearkin_array), intent(in), optional :: array
        or_none = nearkin_array()
        if (present(array)) or_none = array
    end function

    type(nearkin_cell) function nearkin_box(x, y, z)
        real(c_double), intent(in) :: x, y, z
        real(c_double), parameter :: o = 0
        nearkin_box = nearkin_cell(reshape([x, o, o, o, y, o, o, o, z], [3, 3]))
    end function

    type(nearkin_query) function nearkin_nearest(k)
        use, intrinsic :: ieee_arithmetic, only: ieee_value, ieee_positive_inf
        integer, intent(in) :: k
        nearkin_nearest = nearkin_query(ieee_value(0.0_c_double, ieee_positive_inf), at_most=k, with_distances=.true.)
    end function

    function text_at(address) result(text)
        type(c_ptr), intent(in) :: address
        character(:), allocatable :: text
        character(kind=c_char), pointer :: characters(:)
        call c_f_pointer(address, characters, [c_strlen(address)])
        allocate (character(size(characters)) :: text)
        text = transfer(characters, text)
    end function

    function nearkin_error_message() result(message)
        character(:), allocatable :: message
        message = text_at(c_error_message())
    end function

    subroutine check(status, stat)
        integer(c_int), intent(in) :: status
        integer, intent(out), optional :: stat
        character(:), allocatable :: message
        if (present(stat)) stat = status
        if (present(stat) .or. status == NEARKIN_OK) return
        message = 'nearkin: '//nearkin_error_message()
        error stop message
    end subroutine

    ! Ends a call that has made a device with this `status`.
    subroutine count_from_one(status, device, stat)
        integer(c_int), intent(in) :: status
        class(nearkin_device), intent(in) :: device
        integer, intent(out), optional :: stat
        call check(status, stat)
        if (status == NEARKIN_OK) call check(c_device_set_index_base(device%handle, 1_c_int32_t), stat)
    end subroutine

    function device_name(self) result(name)
        class(nearkin_device), intent(in) :: self
        character(:), allocatable :: name
        name = text_at(c_device_name(self%handle))
    end function

    ! The first GPU, or that of this rank, if it works. Otherwise the CPU.
    subroutine device_auto(self, ranks, stat)
        class(nearkin_device), intent(inout) :: self
        type(nearkin_ranks), intent(in), optional :: ranks
        integer, intent(out), optional :: stat
        call self%free()
        if (present(ranks)) then
            call count_from_one(c_device_auto_for(ranks%handle, self%handle), self, stat)
        else
            call count_from_one(c_device_auto(self%handle), self, stat)
        end if
    end subroutine

    subroutine device_cpu(self, stat)
        class(nearkin_device), intent(inout) :: self
        integer, intent(out), optional :: stat
        call self%free()
        call count_from_one(c_device_cpu(self%handle), self, stat)
    end subroutine

    ! GPUs count from 0, as in CUDA.
    subroutine device_cuda(self, index, stream, stat)
        class(nearkin_device), intent(inout) :: self
        integer, intent(in) :: index
        type(c_ptr), intent(in) :: stream
        integer, intent(out), optional :: stat
        call self%free()
        call count_from_one(c_device_cuda(int(index, c_int32_t), stream, self%handle), self, stat)
    end subroutine

    subroutine device_set_threads(self, threads, stat)
        class(nearkin_device), intent(inout) :: self
        integer, intent(in) :: threads
        integer, intent(out), optional :: stat
        call check(c_device_set_threads(self%handle, int(threads, c_int32_t)), stat)
    end subroutine

    subroutine device_synchronize(self, stat)
        class(nearkin_device), intent(inout) :: self
        integer, intent(out), optional :: stat
        call check(c_device_synchronize(self%handle), stat)
    end subroutine

    ! The module nearkin_mpi makes the collectives of a communicator.
    subroutine ranks_new(self, collectives, stat)
        class(nearkin_ranks), intent(inout) :: self
        type(nearkin_collectives), intent(in) :: collectives
        integer, intent(out), optional :: stat
        call self%free()
        call check(c_ranks_new(collectives, self%handle), stat)
    end subroutine

    subroutine search_new(self, device, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_device), intent(in) :: device
        integer, intent(out), optional :: stat
        call self%free()
        call check(c_search_new(device%handle, self%handle), stat)
    end subroutine

    subroutine search_update(self, positions, cell, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_array), intent(in) :: positions
        type(nearkin_cell), intent(in), optional :: cell
        integer, intent(out), optional :: stat
        call check(c_search_update(self%handle, positions, cell), stat)
    end subroutine

    subroutine search_update_batch(self, positions, batch, systems, cells, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_array), intent(in) :: positions, batch
        integer, intent(in) :: systems
        type(nearkin_cell), intent(in), optional :: cells(systems)
        integer, intent(out), optional :: stat
        call check(c_search_update_batch(self%handle, positions, batch, cells, int(systems, c_int64_t)), stat)
    end subroutine

    subroutine search_run(self, query, pairs, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_query), intent(in) :: query
        integer(c_int64_t), intent(out) :: pairs
        integer, intent(out), optional :: stat
        call check(c_search_run(self%handle, query, pairs), stat)
    end subroutine

    ! With a `width`, the arrays are j(width, targets), vectors(dimensions, width, targets) and so on.
    subroutine search_export(self, i, j, shifts, vectors, distances, counts, width, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_array), intent(in), optional :: i, j, shifts, vectors, distances, counts
        integer, intent(in), optional :: width
        integer, intent(out), optional :: stat
        type(nearkin_pairs) :: out
        out = nearkin_pairs(or_none(i), or_none(j), or_none(shifts), or_none(vectors), &
                            or_none(distances), or_none(counts))
        if (present(width)) out%width = width
        call check(c_search_export(self%handle, out), stat)
    end subroutine

    subroutine search_edges(self, query, pairs, i, j, shifts, vectors, distances, counts, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_query), intent(in) :: query
        integer(c_int64_t), intent(out) :: pairs
        type(nearkin_array), intent(in), optional :: i, j, shifts, vectors, distances, counts
        integer, intent(out), optional :: stat
        type(nearkin_pairs) :: out
        out = nearkin_pairs(or_none(i), or_none(j), or_none(shifts), or_none(vectors), &
                            or_none(distances), or_none(counts))
        call check(c_search_edges(self%handle, query, out, pairs), stat)
    end subroutine

    subroutine search_histogram(self, edges, counts, stat)
        class(nearkin_search), intent(inout) :: self
        type(nearkin_array), intent(in) :: edges, counts
        integer, intent(out), optional :: stat
        call check(c_search_histogram(self%handle, edges, counts), stat)
    end subroutine

    subroutine search_groups(self, cutoff, min_size, group, groups, stat)
        class(nearkin_search), intent(inout) :: self
        real(c_double), intent(in) :: cutoff
        integer, intent(in) :: min_size
        type(nearkin_array), intent(in) :: group
        integer(c_int64_t), intent(out), optional :: groups
        integer, intent(out), optional :: stat
        call check(c_search_groups(self%handle, cutoff, int(min_size, c_int64_t), group, groups), stat)
    end subroutine

    subroutine gravity_new(self, device, cell, options, ranks, stat)
        class(nearkin_gravity), intent(inout) :: self
        type(nearkin_device), intent(in) :: device
        type(nearkin_cell), intent(in), optional :: cell
        type(nearkin_gravity_options), intent(in), optional :: options
        type(nearkin_ranks), intent(in), optional :: ranks
        integer, intent(out), optional :: stat
        type(nearkin_ranks) :: among
        call self%free()
        if (present(ranks)) among = ranks
        call check(c_gravity_new(device%handle, cell, options, among%handle, self%handle), stat)
    end subroutine

    subroutine gravity_run(self, bodies, accelerations, potentials, report, stat)
        class(nearkin_gravity), intent(inout) :: self
        type(nearkin_bodies), intent(in) :: bodies
        type(nearkin_array), intent(in), optional :: accelerations, potentials
        type(nearkin_gravity_report), intent(out), optional :: report
        integer, intent(out), optional :: stat
        call check(c_gravity_run(self%handle, bodies, or_none(accelerations), or_none(potentials), report), stat)
    end subroutine

    subroutine pair_list_new(self, device, positions, cutoff, cell, options, stat)
        class(nearkin_pair_list), intent(inout) :: self
        type(nearkin_device), intent(in) :: device
        type(nearkin_array), intent(in) :: positions
        real(c_double), intent(in) :: cutoff
        type(nearkin_cell), intent(in), optional :: cell
        type(nearkin_pair_list_options), intent(in), optional :: options
        integer, intent(out), optional :: stat
        call self%free()
        call check(c_pair_list_new(device%handle, positions, cutoff, cell, options, self%handle), stat)
    end subroutine

    ! Without a cell, space is open.
    subroutine pair_list_update(self, positions, cell, stat)
        class(nearkin_pair_list), intent(inout) :: self
        type(nearkin_array), intent(in) :: positions
        type(nearkin_cell), intent(in), optional :: cell
        integer, intent(out), optional :: stat
        call check(c_pair_list_update(self%handle, positions, cell), stat)
    end subroutine

    subroutine pair_list_set_force_field(self, lennard_jones, coulomb, table, stat)
        class(nearkin_pair_list), intent(inout) :: self
        type(nearkin_lennard_jones), intent(in), optional :: lennard_jones
        type(nearkin_coulomb), intent(in), optional :: coulomb
        type(nearkin_tabulated), intent(in), optional :: table
        integer, intent(out), optional :: stat
        call check(c_pair_list_set_force_field(self%handle, lennard_jones, coulomb, table), stat)
    end subroutine

    subroutine pair_list_forces(self, forces, stat)
        class(nearkin_pair_list), intent(inout) :: self
        type(nearkin_array), intent(in) :: forces
        integer, intent(out), optional :: stat
        call check(c_pair_list_forces(self%handle, forces), stat)
    end subroutine

    subroutine pair_list_forces_and_energies(self, forces, energies, per_atom, stat)
        class(nearkin_pair_list), intent(inout) :: self
        type(nearkin_array), intent(in) :: forces
        type(nearkin_energies), intent(out) :: energies
        type(nearkin_array), intent(in), optional :: per_atom
        integer, intent(out), optional :: stat
        call check(c_pair_list_forces_and_energies(self%handle, forces, or_none(per_atom), energies), stat)
    end subroutine

    subroutine pair_list_count(self, pairs, excluded, stat)
        class(nearkin_pair_list), intent(inout) :: self
        integer(c_int64_t), intent(out) :: pairs
        integer(c_int64_t), intent(out), optional :: excluded
        integer, intent(out), optional :: stat
        call check(c_pair_list_count(self%handle, pairs, excluded), stat)
    end subroutine

    subroutine pair_list_export(self, atoms, shifts, stat)
        class(nearkin_pair_list), intent(inout) :: self
        type(nearkin_array), intent(in) :: atoms
        type(nearkin_array), intent(in), optional :: shifts
        integer, intent(out), optional :: stat
        call check(c_pair_list_export(self%handle, atoms, or_none(shifts)), stat)
    end subroutine

    subroutine pair_list_audit(self, missed, stat)
        class(nearkin_pair_list), intent(inout) :: self
        integer(c_int64_t), intent(out) :: missed
        integer, intent(out), optional :: stat
        call check(c_pair_list_audit(self%handle, missed), stat)
    end subroutine

    subroutine nearkin_curve_keys(device, curve, positions, keys, bounds, stat)
        type(nearkin_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: curve
        type(nearkin_array), intent(in) :: positions, keys
        type(nearkin_array), intent(in), optional :: bounds
        integer, intent(out), optional :: stat
        call check(c_curve_keys(device%handle, curve, positions, or_none(bounds), keys), stat)
    end subroutine

    subroutine nearkin_curve_order(device, curve, positions, order, stat)
        type(nearkin_device), intent(in) :: device
        integer(c_int32_t), intent(in) :: curve
        type(nearkin_array), intent(in) :: positions, order
        integer, intent(out), optional :: stat
        call check(c_curve_order(device%handle, curve, positions, order), stat)
    end subroutine

    subroutine partition_new(self, device, ranks, dimensions, cell, stat)
        class(nearkin_partition), intent(inout) :: self
        type(nearkin_device), intent(in) :: device
        type(nearkin_ranks), intent(in) :: ranks
        integer, intent(in) :: dimensions
        type(nearkin_cell), intent(in), optional :: cell
        integer, intent(out), optional :: stat
        call self%free()
        call check(c_partition_new(device%handle, ranks%handle, int(dimensions, c_int32_t), cell, self%handle), stat)
    end subroutine

    subroutine partition_balance(self, positions, ids, migration, count, weights, stat)
        class(nearkin_partition), intent(inout) :: self
        type(nearkin_array), intent(in) :: positions, ids
        type(nearkin_migration), intent(inout) :: migration
        integer(c_int64_t), intent(out) :: count
        type(nearkin_array), intent(in), optional :: weights
        integer, intent(out), optional :: stat
        call migration%free()
        call check(c_partition_balance(self%handle, positions, ids, or_none(weights), migration%handle, count), stat)
    end subroutine

    subroutine partition_halo(self, positions, query, halo, total, stat)
        class(nearkin_partition), intent(inout) :: self
        type(nearkin_array), intent(in) :: positions
        type(nearkin_query), intent(in) :: query
        type(nearkin_halo), intent(inout) :: halo
        integer(c_int64_t), intent(out) :: total
        integer, intent(out), optional :: stat
        call halo%free()
        call check(c_partition_halo(self%handle, positions, query, halo%handle, total), stat)
    end subroutine

    subroutine partition_groups(self, positions, ids, cutoff, min_size, group, groups, stat)
        class(nearkin_partition), intent(inout) :: self
        type(nearkin_array), intent(in) :: positions, ids
        real(c_double), intent(in) :: cutoff
        integer, intent(in) :: min_size
        type(nearkin_array), intent(in) :: group
        integer(c_int64_t), intent(out), optional :: groups
        integer, intent(out), optional :: stat
        call check(c_partition_groups(self%handle, positions, ids, cutoff, &
                                      int(min_size, c_int64_t), group, groups), stat)
    end subroutine

    subroutine migration_apply(self, from, to, stat)
        class(nearkin_migration), intent(inout) :: self
        type(nearkin_array), intent(in) :: from, to
        integer, intent(out), optional :: stat
        call check(c_migration_apply(self%handle, from, to), stat)
    end subroutine

    subroutine migration_undo(self, from, to, stat)
        class(nearkin_migration), intent(inout) :: self
        type(nearkin_array), intent(in) :: from, to
        integer, intent(out), optional :: stat
        call check(c_migration_undo(self%handle, from, to), stat)
    end subroutine

    subroutine halo_fill(self, field, stat)
        class(nearkin_halo), intent(inout) :: self
        type(nearkin_array), intent(in) :: field
        integer, intent(out), optional :: stat
        call check(c_halo_fill(self%handle, field), stat)
    end subroutine

    subroutine halo_add_back(self, field, stat)
        class(nearkin_halo), intent(inout) :: self
        type(nearkin_array), intent(in) :: field
        integer, intent(out), optional :: stat
        call check(c_halo_add_back(self%handle, field), stat)
    end subroutine

    subroutine device_free(self)
        class(nearkin_device), intent(inout) :: self
        call c_device_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine ranks_free(self)
        class(nearkin_ranks), intent(inout) :: self
        call c_ranks_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine search_free(self)
        class(nearkin_search), intent(inout) :: self
        call c_search_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine gravity_free(self)
        class(nearkin_gravity), intent(inout) :: self
        call c_gravity_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine pair_list_free(self)
        class(nearkin_pair_list), intent(inout) :: self
        call c_pair_list_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine partition_free(self)
        class(nearkin_partition), intent(inout) :: self
        call c_partition_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine migration_free(self)
        class(nearkin_migration), intent(inout) :: self
        call c_migration_free(self%handle)
        self%handle = c_null_ptr
    end subroutine

    subroutine halo_free(self)
        class(nearkin_halo), intent(inout) :: self
        call c_halo_free(self%handle)
        self%handle = c_null_ptr
    end subroutine
end module
