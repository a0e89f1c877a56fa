!> mpi-neighbor: mpi-ss as two neighbourhood collectives on a graph of the partners, for the counts and the markers.
module gs_mpi_neighbor
  use mpi_f08, only: MPI_BYTE, MPI_Comm, MPI_Comm_free, MPI_Datatype, MPI_Dist_graph_create_adjacent, MPI_INFO_NULL, &
                     MPI_INTEGER, MPI_Neighbor_alltoall, MPI_Neighbor_alltoallv, MPI_Type_commit, &
                     MPI_Type_contiguous, MPI_Type_free
  use gs_errors, only: error_t
  use gs_holes, only: holes_t
  use gs_kinds, only: i8
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: markers_t, shortest_record
  use gs_movers, only: max_reach, movers_t
  use gs_shifter, only: outcome_t, packing, partners, sends, shifter_t, traits_t, unpacking, waiting
  implicit none (type, external)
  private

  type, extends(shifter_t), public :: mpi_neighbor_t
    type(movers_t), private :: movers
    type(holes_t), private :: holes
    type(mailbox_t), private :: mail
    type(MPI_Comm), allocatable, private :: graphs(:)  !< of each route
  contains
    procedure :: reserve, release, shift
    procedure, private :: exchange
    procedure, nopass :: traits
  end type mpi_neighbor_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-neighbor", waits_within=2*max_reach)
  end function traits

  !> Displacements count records, so that they fit an integer; a lane must then hold a whole number of either length.
  subroutine reserve(self, error)
    class(mpi_neighbor_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    integer, allocatable :: lanes(:), alike(:)
    integer :: r, i

    call self%mail%reserve(self%route, max_reach, shortest_record*(self%capacity/shortest_record + 1), error)
    allocate (self%graphs(size(self%routes)))
    do r = 1, size(self%routes)
      associate (route => self%routes(r))
        lanes = route%lanes(max_reach)
        alike = spread(1, 1, size(lanes))
        call MPI_Dist_graph_create_adjacent(route%comm, size(lanes), [(route%rank_at(-lanes(i)), i=1, size(lanes))], &
                                            alike, size(lanes), [(route%rank_at(lanes(i)), i=1, size(lanes))], alike, &
                                            MPI_INFO_NULL, .false., self%graphs(r))
      end associate
    end do
  end subroutine reserve

  subroutine release(self)
    class(mpi_neighbor_t), intent(inout) :: self
    integer :: r

    if (.not. allocated(self%graphs)) return
    do r = 1, size(self%graphs)
      call MPI_Comm_free(self%graphs(r))
    end do
    deallocate (self%graphs)
  end subroutine release

  subroutine shift(self, markers, outcome)
    class(mpi_neighbor_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(out) :: outcome
    integer :: arrived(2*max_reach), i

    call self%mail%follow(self%route)
    call self%movers%find(self%layout, self%route, markers, 1, max_reach, self%capacity, self%holes, outcome)
    call self%movers%pack_all(markers, self%mail%outbox)
    call self%lap(packing)
    call self%exchange(self%movers%count(self%mail%lanes), markers%record_bytes(), arrived)
    call self%lap(waiting)
    do i = 1, size(self%mail%lanes)
      call self%holes%fill(markers, arrived(i), self%mail%inbox(:, self%mail%lanes(i)))
    end do
    call self%holes%close_up(markers)
    call self%lap(unpacking)
    outcome%misplaced = outcome%misplaced + self%movers%forwarded
    self%markers_sent = self%markers_sent + self%holes%count
  end subroutine shift

  !> The profile counts it as the messages that it stands for, which are no calls.
  subroutine exchange(self, counts, width, arrived)
    class(mpi_neighbor_t), intent(inout) :: self
    integer, intent(in) :: counts(:), width
    integer, intent(out) :: arrived(:)
    type(MPI_Datatype) :: record
    integer :: before(size(counts)), i

    before = (self%mail%lanes - lbound(self%mail%outbox, 2))*(size(self%mail%outbox, 1)/width)
    call MPI_Type_contiguous(width, MPI_BYTE, record)
    call MPI_Type_commit(record)
    call self%layout%profile%begin_wait()
    associate (graph => self%graphs(findloc(self%routes%direction, self%route%direction, dim=1)))
      call MPI_Neighbor_alltoall(counts, 1, MPI_INTEGER, arrived, 1, MPI_INTEGER, graph)
      call MPI_Neighbor_alltoallv(self%mail%outbox, counts, before, record, self%mail%inbox, arrived, before, record, &
                                  graph)
    end associate
    call self%layout%profile%end_wait()
    call MPI_Type_free(record)
    do i = 1, size(counts)
      call self%layout%profile%count_message(0_i8)
      call self%layout%profile%count_message(int(counts(i), i8)*width)
    end do
    call self%count_calls(sends, -2*size(counts))
    self%collectives(partners + self%route%direction) = self%collectives(partners + self%route%direction) + 2
  end subroutine exchange
end module gs_mpi_neighbor
