!> The list of shifters. One that is named here gets every test and benchmark.
module gs_factory
  use gs_errors, only: error_t
  use gs_layout, only: layout_t
  use gs_mpi_bsend, only: mpi_bsend_t
  use gs_mpi_ms, only: mpi_ms_t
  use gs_mpi_neighbor, only: mpi_neighbor_t
  use gs_mpi_ring, only: mpi_ring_t
  use gs_mpi_rma, only: mpi_rma_t
  use gs_mpi_shared, only: mpi_shared_t
  use gs_mpi_ss, only: mpi_ss_t
  use gs_mpi_type, only: mpi_type_t
#ifdef GYROSHIFT_PARTITIONED
  use gs_mpi_partitioned, only: mpi_partitioned_t
#endif
#ifdef GYROSHIFT_SHMEM
  use gs_shmem, only: shmem_t
#endif
#ifdef GYROSHIFT_COARRAYS
  use gs_caf_atom, only: caf_atom_t
  use gs_caf_event, only: caf_event_t
  use gs_caf_lock, only: caf_lock_t
  use gs_caf_ms, only: caf_ms_t
  use gs_caf_sort, only: caf_sort_t
#endif
  use gs_route, only: route_t
  use gs_shift, only: set_capacity
  use gs_shifter, only: shifter_t, traits_t
  use gs_text, only: append, joined, string_t
  implicit none (type, external)
  private
  public :: catalogue, check_shifter_name, traits_of, is_batched, algorithm_of
  public :: make_shifter, discard_shifter, finish_shifters

  type, public :: catalogue_t
    type(string_t), allocatable :: names(:), descriptions(:)
    character(:), allocatable, private :: wanted
    character(:), allocatable, private :: lack  !< what this build would need for that one
    logical, private :: is_wanted = .false.  !< the one offered last
    class(shifter_t), allocatable, private :: made
  contains
    procedure, private :: fill, offer, lacks
  end type catalogue_t

  type, public :: shifter_options_t
    integer :: capacity = 1, batch = 1
    logical :: sync_all = .false.
  end type shifter_options_t

  type(string_t), allocatable :: started(:)

contains

  subroutine fill(c)
    class(catalogue_t), intent(inout) :: c

    call c%offer("mpi-ring", "multi-hop: GTC's original, with an allreduce and blocking exchanges")
    if (c%is_wanted) allocate (mpi_ring_t :: c%made)
    call c%offer("mpi-ms", "multi-hop: OpenMP tasks pack during the allreduce; non-blocking messages")
    if (c%is_wanted) allocate (mpi_ms_t :: c%made)
    call c%offer("mpi-ss", "single-hop: one message to each domain within three, and no collective")
    if (c%is_wanted) allocate (mpi_ss_t :: c%made)
    call c%offer("mpi-type", "single-hop: mpi-ss with datatypes that send straight from the store")
    if (c%is_wanted) allocate (mpi_type_t :: c%made)
    call c%offer("mpi-neighbor", "single-hop: neighbourhood collectives on a graph of the partners")
    if (c%is_wanted) allocate (mpi_neighbor_t :: c%made)
#ifdef GYROSHIFT_PARTITIONED
    call c%offer("mpi-partitioned", "single-hop: partitioned sends, of which each thread marks its part ready")
    if (c%is_wanted) allocate (mpi_partitioned_t :: c%made)
#else
    call c%lacks(["mpi-partitioned"], "the partitioned sends of MPI 4, as in Open MPI 5 and MPICH 4")
#endif
    call c%offer("mpi-shared", "single-hop: mpi-ss, but packed into the shared window of a partner on the node")
    if (c%is_wanted) allocate (mpi_shared_t :: c%made)
    call c%offer("mpi-bsend", "single-hop: buffered sends of batches, while the threads scan on")
    if (c%is_wanted) allocate (mpi_bsend_t :: c%made)
    call c%offer("mpi-rma", "single-hop: batches put into remote queues by MPI-3 fetch-and-op and put")
    if (c%is_wanted) allocate (mpi_rma_t :: c%made)
#ifdef GYROSHIFT_COARRAYS
    call c%offer("caf-ms", "multi-hop: mpi-ms with coarray puts")
    if (c%is_wanted) allocate (caf_ms_t :: c%made)
    call c%offer("caf-sort", "multi-hop: partitions the markers in place, and puts from their array")
    if (c%is_wanted) allocate (caf_sort_t :: c%made)
    call c%offer("caf-atom", "single-hop: batches put into coarray queues at slots claimed atomically")
    if (c%is_wanted) allocate (caf_atom_t :: c%made)
    call c%offer("caf-lock", "single-hop: caf-atom with a lock around the counter")
    if (c%is_wanted) allocate (caf_lock_t :: c%made)
    call c%offer("caf-event", "single-hop: caf-atom with events in place of sync images")
    if (c%is_wanted) allocate (caf_event_t :: c%made)
#else
    call c%lacks([character(9) :: "caf-ms", "caf-sort", "caf-atom", "caf-lock", "caf-event"], "coarrays")
#endif
#ifdef GYROSHIFT_SHMEM
    call c%offer("shmem", "single-hop: caf-atom on OpenSHMEM, with a true fetch-and-add")
    if (c%is_wanted) allocate (shmem_t :: c%made)
#else
    call c%lacks(["shmem"], "OpenSHMEM, which comes with an Open MPI that has UCX")
#endif
  end subroutine fill

  subroutine offer(self, name, description)
    class(catalogue_t), intent(inout) :: self
    character(*), intent(in) :: name, description

    call append(self%names, name)
    call append(self%descriptions, description)
    self%is_wanted = name == self%wanted
  end subroutine offer

  subroutine lacks(self, names, what)
    class(catalogue_t), intent(inout) :: self
    character(*), intent(in) :: names(:), what

    if (any(names == self%wanted)) self%lack = what
  end subroutine lacks

  type(catalogue_t) function catalogue()
    catalogue%wanted = ""
    call catalogue%fill()
  end function catalogue

  !> Of a name that has been checked.
  type(traits_t) function traits_of(name) result(traits)
    character(*), intent(in) :: name
    type(catalogue_t) :: known

    known%wanted = name
    call known%fill()
    traits = known%made%traits()
  end function traits_of

  logical function is_batched(name)
    character(*), intent(in) :: name
    type(traits_t) :: traits

    traits = traits_of(name)
    is_batched = traits%batched
  end function is_batched

  function algorithm_of(name) result(algorithm)
    character(*), intent(in) :: name
    character(:), allocatable :: algorithm
    type(traits_t) :: traits

    traits = traits_of(name)
    algorithm = trim(traits%algorithm)
  end function algorithm_of

  !> `place` begins the message.
  subroutine check_shifter_name(place, name, error)
    character(*), intent(in) :: place, name
    type(error_t), intent(inout) :: error
    type(catalogue_t) :: known

    known%wanted = name
    call known%fill()
    if (allocated(known%lack)) then
      call error%refuse(place//"the shifter "//name//" needs "//known%lack//", and this build has none; it has "// &
                        joined(known%names, ", "))
    else if (.not. allocated(known%made)) then
      call error%refuse(place//"unknown shifter '"//name//"'; the shifters are "//joined(known%names, ", "))
    end if
  end subroutine check_shifter_name

  !> Collective. The name must have been checked, and any earlier shifter discarded.
  subroutine make_shifter(name, layout, routes, options, shifter, error)
    character(*), intent(in) :: name
    type(layout_t), intent(in) :: layout
    type(route_t), intent(in) :: routes(:)
    type(shifter_options_t), intent(in) :: options
    class(shifter_t), allocatable, intent(out) :: shifter
    type(error_t), intent(inout) :: error
    type(catalogue_t) :: known
    integer :: i

    known%wanted = name
    call known%fill()
    call move_alloc(known%made, shifter)
    shifter%layout = layout
    shifter%routes = routes
    shifter%batch = options%batch
    shifter%sync_all = options%sync_all
    shifter%capacity = options%capacity
    if (.not. allocated(started)) allocate (started(0))
    if (size(routes) > 0 .and. all([(started(i)%text /= name, i=1, size(started))])) then
      call shifter%start()
      call append(started, name)
    end if
    call set_capacity(shifter, options%capacity, error)
  end subroutine make_shifter

  !> Collective.
  subroutine discard_shifter(shifter)
    class(shifter_t), allocatable, intent(inout) :: shifter

    if (.not. allocated(shifter)) return
    call shifter%release()
    deallocate (shifter)
  end subroutine discard_shifter

  !> Collective, for `exit_program`.
  subroutine finish_shifters() bind(c, name="")
    integer :: i

    if (.not. allocated(started)) return
    do i = 1, size(started)
      block
        type(catalogue_t) :: known

        known%wanted = started(i)%text
        call known%fill()
        call known%made%finish()
      end block
    end do
  end subroutine finish_shifters
end module gs_factory
