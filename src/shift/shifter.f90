!> What a shifter is. It moves the markers that have left this rank to their owners along a route.
!> docs/shifters.md lists its promises, and `gyroshift selftest` checks them.
module gs_shifter
  use gs_errors, only: error_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t
  use gs_markers, only: markers_t
  use gs_profile, only: now, shift_phase
  use gs_route, only: direction_count, route_t
  use gs_text, only: grouped
  implicit none (type, external)
  private
  public :: check_queues

  !> The parts of a shifter's time.
  integer, parameter, public :: packing = 1, transferring = 2, waiting = 3, unpacking = 4, part_count = 4
  character(9), parameter, public :: part_names(part_count) = [character(9) :: "find_pack", "transfer", "wait", &
                                                               "unpack"]

  !> The kinds of call that it makes. A synchronisation waits for a partner, and moves no marker.
  integer, parameter, public :: sends = 1, puts = 2, gets = 3, atomics = 4, synchronisations = 5, call_kinds = 5
  character(16), parameter, public :: call_names(call_kinds) = [character(16) :: "sends", "puts", "gets", "atomics", &
                                                                "synchronisations"]

  !> Who takes part in a collective: all ranks, the route along each direction, or the partners along each.
  integer, parameter, public :: all_ranks = 0, partners = direction_count, last_group = 2*direction_count

  integer, parameter, public :: max_reach = 3  !< of a single hop, in ranks

  !> So that a queue's bytes fit MPI's counts. More markers than this move in several passes.
  integer, parameter, public :: largest_capacity = 2**24

  !> All that the rest of the program knows of a shifter.
  type, public :: traits_t
    character(16) :: algorithm = "mpi-ss"  !< the shifter whose traffic the performance model assumes for it
    logical :: one_sided = .false.         !< its markers travel by puts
    logical :: mpi_windows = .false.       !< those are MPI's, which the fabric may only emulate
    logical :: batched = .false.           !< it heeds `batch`
    logical :: threads_send = .false.      !< any thread may call MPI, one at a time
    integer :: waits_within = max_reach    !< a late rank holds up those so far along the route, in one shift
  end type traits_t

  !> What a shift leaves undone.
  type, public :: outcome_t
    integer :: misplaced = 0  !< markers that this rank kept for want of room, or sent only part of their way
    integer :: capacity = 0   !< the queue length that this rank knows to be needed
  end type outcome_t

  type, abstract, public :: shifter_t
    type(layout_t) :: layout
    type(route_t) :: route              !< of this shift; while queues are reserved, the one with the most ranks
    type(route_t), allocatable :: routes(:)
    integer :: capacity = 0             !< markers in one message or queue; the same on all ranks
    integer :: batch = 1                !< markers in one put
    logical :: sync_all = .false.       !< end an epoch with all ranks, not only the neighbours
    integer :: passes = 1               !< along each route, of a shift that no reduction follows
    integer :: route_number = 1         !< of `route` among `routes`
    integer :: turn = 0                 !< see `next_turn`
    integer :: phase = shift_phase      !< to which its time and traffic are booked
    real(dp) :: seconds(part_count) = 0
    integer(i8) :: markers_sent = 0     !< a marker that makes two hops in two messages counts twice
    real(dp) :: route_seconds(direction_count) = 0
    integer(i8) :: route_markers(direction_count) = 0  !< the parts of `markers_sent`
    integer(i8) :: shifts = 0, calls(call_kinds) = 0, collectives(all_ranks:last_group) = 0
    real(dp), private :: lap_began = 0
    integer, private :: parity(direction_count) = 0
  contains
    procedure(reserve_queues), deferred :: reserve
    procedure(shift_markers), deferred :: shift
    procedure :: release, start
    procedure, nopass :: traits, finish
    procedure, non_overridable :: start_clock, lap, count_calls, clear_counts, next_turn, turn_count
  end type shifter_t

  abstract interface
    !> Collective over all ranks. Makes the buffers, coarrays and windows for `self%capacity` markers.
    subroutine reserve_queues(self, error)
      import :: error_t, shifter_t
      implicit none (type, external)
      class(shifter_t), intent(inout) :: self
      type(error_t), intent(inout) :: error
    end subroutine reserve_queues

    !> Collective over all ranks, along a route of at least two. Moves what fits.
    subroutine shift_markers(self, markers, outcome)
      import :: markers_t, outcome_t, shifter_t
      implicit none (type, external)
      class(shifter_t), intent(inout), asynchronous :: self
      type(markers_t), intent(inout) :: markers
      type(outcome_t), intent(out) :: outcome
    end subroutine shift_markers
  end interface

contains

  !> Collective. A shifter that holds a coarray or a window frees it here.
  subroutine release(self)
    class(shifter_t), intent(inout) :: self

    self%capacity = 0
  end subroutine release

  pure type(traits_t) function traits()
    traits = traits_t()
  end function traits

  !> Collective. Once in a program, before the first `reserve` of a shifter of this name.
  subroutine start(self)
    class(shifter_t), intent(inout) :: self

    call self%clear_counts()
  end subroutine start

  !> Collective. Once, if `start` was called, when only MPI is left to end. It may end MPI.
  subroutine finish()
  end subroutine finish

  !> For a shifter that writes into its partners' memory: picks the queue, from 0, for the next epoch. Each route has
  !> two, used in turn. A partner that runs ahead writes to another queue, and cannot come back to this one before the
  !> route's next epoch has ended, which this rank reaches only after it has unpacked.
  subroutine next_turn(self)
    class(shifter_t), intent(inout) :: self

    self%parity(self%route_number) = 1 - self%parity(self%route_number)
    self%turn = 2*(self%route_number - 1) + self%parity(self%route_number)
  end subroutine next_turn

  pure integer function turn_count(self)
    class(shifter_t), intent(in) :: self

    turn_count = 2*size(self%routes)
  end function turn_count

  !> Those that the profile does not see. Its messages become sends or puts, and its collectives are taken over.
  subroutine count_calls(self, kind, count)
    class(shifter_t), intent(inout) :: self
    integer, intent(in) :: kind, count

    self%calls(kind) = self%calls(kind) + count
  end subroutine count_calls

  subroutine clear_counts(self)
    class(shifter_t), intent(inout) :: self

    self%seconds = 0
    self%markers_sent = 0
    self%route_seconds = 0
    self%route_markers = 0
    self%shifts = 0
    self%calls = 0
    self%collectives = 0
  end subroutine clear_counts

  subroutine start_clock(self)
    class(shifter_t), intent(inout) :: self

    self%lap_began = now()
  end subroutine start_clock

  !> Books the time since the last lap to one part.
  subroutine lap(self, part)
    class(shifter_t), intent(inout) :: self
    integer, intent(in) :: part
    real(dp) :: time

    time = now()
    self%seconds(part) = self%seconds(part) + (time - self%lap_began)
    self%lap_began = time
  end subroutine lap

  subroutine check_queues(status, capacity, error)
    integer, intent(in) :: status, capacity
    type(error_t), intent(inout) :: error

    if (status /= 0) then
      call error%fail("cannot allocate memory for shift queues of "//grouped(int(capacity, i8))//" markers")
    end if
  end subroutine check_queues
end module gs_shifter
