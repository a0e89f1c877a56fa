!> A group of ranks and its collectives, timed and counted. Every procedure here is collective over the group.
module gs_group
  use, intrinsic :: iso_fortran_env, only: output_unit
  use mpi_f08, only: MPI_Allgatherv, MPI_Allreduce, MPI_Alltoallv, MPI_Barrier, MPI_Bcast, MPI_CHARACTER, MPI_Comm, &
                     MPI_Comm_free, MPI_Recv, MPI_Reduce_scatter, MPI_Send, &
                     MPI_Comm_rank, MPI_Comm_size, MPI_Comm_split, MPI_COMM_WORLD, MPI_DATATYPE_NULL, MPI_Exscan, &
                     MPI_Gather, MPI_Iallreduce, MPI_IN_PLACE, MPI_INTEGER, MPI_INTEGER8, MPI_MAX, MPI_MIN, &
                     MPI_REAL8, MPI_Request, MPI_REQUEST_NULL, MPI_STATUS_IGNORE, MPI_SUM, MPI_Wait, operator(==)
  use gs_errors, only: error_t
  use gs_kinds, only: dp, i8
  use gs_profile, only: profile_t
  implicit none (type, external)
  private
  public :: new_group, world_group

  integer, parameter :: in_order_tag = 300  !< above those of the shifters and the transports

  !> A reduction between its start and its finish.
  type, public :: pending_t
    type(MPI_Request), private :: request = MPI_REQUEST_NULL
  end type pending_t

  type, public :: group_t
    type(MPI_Comm) :: comm = MPI_COMM_WORLD
    integer :: rank = 0, size = 1
    logical :: overlap = .false.                   !< if false, an exchange has finished when its start returns
    type(profile_t), pointer :: profile => null()  !< this rank's, shared by all its groups
  contains
    procedure :: subgroup, release, start_sum, finish, add_up, sum_before, share_slices, barrier
    procedure :: sum_slices, deal, from_lower, to_higher
    procedure :: maximum, largest, mean, total, anywhere, share_error, gather, say
    generic :: broadcast => broadcast_text, broadcast_integer, broadcast_real
    procedure, private :: broadcast_text, broadcast_integer, broadcast_real, begin_collective
  end type group_t

contains

  type(group_t) function world_group() result(group)
    type(profile_t), pointer :: profile

    allocate (profile)
    group = new_group(MPI_COMM_WORLD, profile, .false.)
    profile%ranks = group%size
  end function world_group

  type(group_t) function new_group(comm, profile, overlap) result(group)
    type(MPI_Comm), intent(in) :: comm
    type(profile_t), pointer, intent(in) :: profile
    logical, intent(in) :: overlap

    group%comm = comm
    group%profile => profile
    group%overlap = overlap
    call MPI_Comm_rank(comm, group%rank)
    call MPI_Comm_size(comm, group%size)
  end function new_group

  !> The ranks that give the same colour, in this group's order.
  type(group_t) function subgroup(self, colour)
    class(group_t), intent(in) :: self
    integer, intent(in) :: colour
    type(MPI_Comm) :: comm

    call MPI_Comm_split(self%comm, colour, self%rank, comm)
    subgroup = new_group(comm, self%profile, self%overlap)
  end function subgroup

  subroutine release(self)
    class(group_t), intent(inout) :: self

    call MPI_Comm_free(self%comm)
  end subroutine release

  subroutine begin_collective(self, words)
    class(group_t), intent(in) :: self
    integer, intent(in) :: words

    call self%profile%count_collective(self%size, words)
    call self%profile%begin_wait()
  end subroutine begin_collective

  !> Starts to sum integers in place. They must not be touched until `finish`.
  subroutine start_sum(self, count, values, pending)
    class(group_t), intent(in) :: self
    integer, intent(in) :: count
    integer(i8), intent(inout), asynchronous :: values(count)
    type(pending_t), intent(out) :: pending

    if (self%overlap .and. self%size > 1) then
      call self%profile%count_collective(self%size, count)
      call MPI_Iallreduce(MPI_IN_PLACE, values, count, MPI_INTEGER8, MPI_SUM, self%comm, pending%request)
    else
      call self%add_up(values)
    end if
  end subroutine start_sum

  subroutine finish(self, pending)
    class(group_t), intent(in) :: self
    type(pending_t), intent(inout) :: pending

    if (pending%request == MPI_REQUEST_NULL) return
    call self%profile%begin_wait()
    call MPI_Wait(pending%request, MPI_STATUS_IGNORE)
    call self%profile%end_wait()
  end subroutine finish

  subroutine add_up(self, values)
    class(group_t), intent(in) :: self
    integer(i8), intent(inout), contiguous :: values(:)

    if (self%size == 1) return
    call self%begin_collective(size(values))
    call MPI_Allreduce(MPI_IN_PLACE, values, size(values), MPI_INTEGER8, MPI_SUM, self%comm)
    call self%profile%end_wait()
  end subroutine add_up

  !> For timings only: the last bits depend on the layout.
  real(dp) function mean(self, value)
    class(group_t), intent(in) :: self
    real(dp), intent(in) :: value

    call MPI_Allreduce(value/self%size, mean, 1, MPI_REAL8, MPI_SUM, self%comm)
  end function mean

  !> The sums of the values on all lower ranks.
  function sum_before(self, values) result(before)
    class(group_t), intent(in) :: self
    integer(i8), intent(in), contiguous :: values(:)
    integer(i8) :: before(size(values))

    call MPI_Exscan(values, before, size(values), MPI_INTEGER8, MPI_SUM, self%comm)
    if (self%rank == 0) before = 0
  end function sum_before

  subroutine maximum(self, values)
    class(group_t), intent(in) :: self
    real(dp), intent(inout), contiguous :: values(:)

    if (self%size == 1) return
    call self%begin_collective(size(values))
    call MPI_Allreduce(MPI_IN_PLACE, values, size(values), MPI_REAL8, MPI_MAX, self%comm)
    call self%profile%end_wait()
  end subroutine maximum

  real(dp) function largest(self, value)
    class(group_t), intent(in) :: self
    real(dp), intent(in) :: value
    real(dp) :: values(1)

    values = value
    call self%maximum(values)
    largest = values(1)
  end function largest

  integer(i8) function total(self, value)
    class(group_t), intent(in) :: self
    integer(i8), intent(in) :: value
    integer(i8) :: values(1)

    values = value
    call self%add_up(values)
    total = values(1)
  end function total

  !> Whether something holds on any rank.
  logical function anywhere(self, holds)
    class(group_t), intent(in) :: self
    logical, intent(in) :: holds

    anywhere = self%total(merge(1_i8, 0_i8, holds)) > 0
  end function anywhere

  !> Rank r holds values(edge(r) + 1:edge(r + 1)); afterwards every rank holds them all.
  subroutine share_slices(self, edge, values)
    class(group_t), intent(in) :: self
    integer, intent(in) :: edge(0:)
    real(dp), intent(inout) :: values(edge(self%size))

    if (self%size == 1) return
    call self%begin_collective(size(values))
    if (edge(1) == size(values)) then
      call MPI_Bcast(values, size(values), MPI_REAL8, 0, self%comm)
    else
      call MPI_Allgatherv(MPI_IN_PLACE, 0, MPI_DATATYPE_NULL, values, edge(1:) - edge(:self%size - 1), edge, &
                          MPI_REAL8, self%comm)
    end if
    call self%profile%end_wait()
  end subroutine share_slices

  !> Rank r gets the sums of values(edge(r) + 1:edge(r + 1)), at the start of its values.
  subroutine sum_slices(self, edge, values)
    class(group_t), intent(in) :: self
    integer, intent(in) :: edge(0:)
    integer(i8), intent(inout) :: values(edge(self%size))

    if (self%size == 1) return
    call self%begin_collective(size(values))
    call MPI_Reduce_scatter(MPI_IN_PLACE, values, edge(1:) - edge(:self%size - 1), MPI_INTEGER8, MPI_SUM, self%comm)
    call self%profile%end_wait()
  end subroutine sum_slices

  !> Sends so many values, after so many others, to each rank, and receives likewise.
  ! allow(assumed-size)
  subroutine deal(self, sent, sent_count, sent_before, received, received_count, received_before)
    class(group_t), intent(in) :: self
    real(dp), intent(in) :: sent(*)
    integer, intent(in), dimension(self%size) :: sent_count, sent_before, received_count, received_before
    real(dp), intent(inout) :: received(*)

    if (self%size == 1) then
      received(received_before(1) + 1:received_before(1) + sent_count(1)) = &
        sent(sent_before(1) + 1:sent_before(1) + sent_count(1))
      return
    end if
    call self%begin_collective(sum(sent_count))
    call MPI_Alltoallv(sent, sent_count, sent_before, MPI_REAL8, received, received_count, received_before, MPI_REAL8, &
                       self%comm)
    call self%profile%end_wait()
  end subroutine deal

  !> With `to_higher`, passes values through the ranks in their order. Rank 0 keeps its own.
  subroutine from_lower(self, values)
    class(group_t), intent(in) :: self
    integer(i8), intent(inout), contiguous :: values(:)

    if (self%rank == 0) return
    call MPI_Recv(values, size(values), MPI_INTEGER8, self%rank - 1, in_order_tag, self%comm, MPI_STATUS_IGNORE)
  end subroutine from_lower

  subroutine to_higher(self, values)
    class(group_t), intent(in) :: self
    integer(i8), intent(in), contiguous :: values(:)

    if (self%rank == self%size - 1) return
    call MPI_Send(values, size(values), MPI_INTEGER8, self%rank + 1, in_order_tag, self%comm)
  end subroutine to_higher

  subroutine barrier(self)
    class(group_t), intent(in) :: self

    if (self%size == 1) return
    call self%begin_collective(0)
    call MPI_Barrier(self%comm)
    call self%profile%end_wait()
  end subroutine barrier

  subroutine broadcast_text(self, text, root)
    class(group_t), intent(in) :: self
    character(:), allocatable, intent(inout) :: text
    integer, intent(in) :: root
    integer :: length

    if (self%rank == root) length = len(text)
    call MPI_Bcast(length, 1, MPI_INTEGER, root, self%comm)
    if (self%rank /= root) text = repeat(" ", length)
    call MPI_Bcast(text, length, MPI_CHARACTER, root, self%comm)
  end subroutine broadcast_text

  subroutine broadcast_integer(self, value, root)
    class(group_t), intent(in) :: self
    integer, intent(inout) :: value
    integer, intent(in) :: root

    call MPI_Bcast(value, 1, MPI_INTEGER, root, self%comm)
  end subroutine broadcast_integer

  subroutine broadcast_real(self, value, root)
    class(group_t), intent(in) :: self
    real(dp), intent(inout) :: value
    integer, intent(in) :: root

    call MPI_Bcast(value, 1, MPI_REAL8, root, self%comm)
  end subroutine broadcast_real

  !> Gives every rank the error of the lowest rank that has one.
  subroutine share_error(self, error)
    class(group_t), intent(in) :: self
    type(error_t), intent(inout) :: error
    integer :: first

    first = merge(self%rank, self%size, error%raised())
    call MPI_Allreduce(MPI_IN_PLACE, first, 1, MPI_INTEGER, MPI_MIN, self%comm)
    if (first == self%size) return
    call self%broadcast(error%kind, first)
    call self%broadcast(error%step, first)
    call self%broadcast(error%message, first)
  end subroutine share_error

  !> On rank 0, every rank's values as (value, rank); elsewhere nothing. All ranks give equally many.
  function gather(self, values) result(gathered)
    class(group_t), intent(in) :: self
    real(dp), intent(in), contiguous :: values(:)
    real(dp), allocatable :: gathered(:, :)

    allocate (gathered(size(values), merge(self%size, 0, self%rank == 0)))
    call MPI_Gather(values, size(values), MPI_REAL8, gathered, size(values), MPI_REAL8, 0, self%comm)
  end function gather

  !> Prints a line on rank 0, at once. Not collective.
  subroutine say(self, line)
    class(group_t), intent(in) :: self
    character(*), intent(in) :: line
    integer :: lost

    if (self%rank /= 0) return
    write (output_unit, "(a)", iostat=lost) line  ! a terminal that has gone must not cost the checkpoint
    ! allow(unchecked-stat)
    if (lost == 0) flush (output_unit, iostat=lost)
  end subroutine say
end module gs_group
