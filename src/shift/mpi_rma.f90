!> mpi-rma: caf-atom in MPI-3 one-sided calls, all within one passive epoch that lasts as long as the window.
module gs_mpi_rma
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use mpi_f08, only: MPI_ADDRESS_KIND, MPI_BYTE, MPI_Fetch_and_op, MPI_INFO_NULL, MPI_INTEGER8, MPI_Irecv, &
                     MPI_Isend, MPI_MODE_NOCHECK, MPI_Op, MPI_Put, MPI_REPLACE, MPI_Request, MPI_STATUSES_IGNORE, &
                     MPI_SUM, MPI_Waitall, MPI_Win, MPI_Win_allocate, MPI_Win_flush, MPI_Win_flush_all, &
                     MPI_Win_flush_local, MPI_Win_free, MPI_Win_lock_all, MPI_WIN_NULL, MPI_Win_sync, &
                     MPI_Win_unlock_all
  use gs_kinds, only: byte, i8
  use gs_markers, only: longest_record
  use gs_movers, only: max_reach
  use gs_queued, only: queued_shifter_t
  use gs_shifter, only: atomics, sends, synchronisations, traits_t
  implicit none (type, external)
  private

  integer, parameter :: header_bytes = 64  !< a queue starts with its counter, on a cache line of its own

  type, extends(queued_shifter_t), public :: mpi_rma_t
    type(MPI_Win), private :: window = MPI_WIN_NULL
    integer(byte), pointer, contiguous, private :: queues(:, :) => null()  !< (byte, turn + 1)
  contains
    procedure :: open, release, claim, put, end_epoch, take
    procedure, private :: update_counter
    procedure, nopass :: traits
  end type mpi_rma_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-rma", one_sided=.true., mpi_windows=.true., batched=.true., threads_send=.true.)
  end function traits

  !> The window spans all ranks: Open MPI 4.1 can crash when sibling communicators allocate windows at once.
  subroutine open(self)
    class(mpi_rma_t), intent(inout) :: self
    type(c_ptr) :: memory
    integer :: bytes

    bytes = header_bytes*(2 + longest_record*self%capacity/header_bytes)
    call MPI_Win_allocate(int(bytes, MPI_ADDRESS_KIND)*self%turn_count(), 1, MPI_INFO_NULL, self%layout%world%comm, &
                          memory, self%window)
    call c_f_pointer(memory, self%queues, [bytes, self%turn_count()])
    self%queues(:header_bytes, :) = 0
    call MPI_Win_lock_all(MPI_MODE_NOCHECK, self%window)
    call MPI_Win_sync(self%window)
    call self%layout%world%barrier()
  end subroutine open

  subroutine release(self)
    class(mpi_rma_t), intent(inout) :: self

    if (.not. associated(self%queues)) return
    call MPI_Win_unlock_all(self%window)
    call MPI_Win_free(self%window)
    nullify (self%queues)
  end subroutine release

  integer function update_counter(self, lane, operand, operation) result(before)
    class(mpi_rma_t), intent(inout) :: self
    integer, intent(in) :: lane, operand
    type(MPI_Op), intent(in) :: operation
    integer(i8), asynchronous :: new, old

    new = operand
    call MPI_Fetch_and_op(new, old, MPI_INTEGER8, self%route%world_rank_at(lane), &
                          self%turn*size(self%queues, 1, MPI_ADDRESS_KIND), operation, self%window)
    call MPI_Win_flush(self%route%world_rank_at(lane), self%window)
    call self%count_calls(atomics, 1)
    call self%count_calls(synchronisations, 1)
    before = int(min(old, int(huge(1), i8)))
  end function update_counter

  integer function claim(self, lane, count) result(before)
    class(mpi_rma_t), intent(inout) :: self
    integer, intent(in) :: lane, count

    before = self%update_counter(lane, count, MPI_SUM)
  end function claim

  subroutine put(self, lane, offset, bytes)
    class(mpi_rma_t), intent(inout) :: self
    integer, intent(in) :: lane, offset
    integer(byte), intent(in), contiguous :: bytes(:)

    call MPI_Put(bytes, size(bytes), MPI_BYTE, self%route%world_rank_at(lane), &
                 self%turn*size(self%queues, 1, MPI_ADDRESS_KIND) + header_bytes + offset, size(bytes), MPI_BYTE, &
                 self%window)
    call MPI_Win_flush_local(self%route%world_rank_at(lane), self%window)
    call self%count_calls(synchronisations, 1)
  end subroutine put

  !> Once its puts have landed, a rank says so to each neighbour with an empty message, or to all with a barrier.
  subroutine end_epoch(self)
    class(mpi_rma_t), intent(inout) :: self
    type(MPI_Request) :: requests(4*max_reach)
    integer(i8), asynchronous :: nothing(size(requests))
    integer, allocatable :: lanes(:)
    integer :: i

    allocate (lanes, source=self%route%lanes(max_reach))
    call self%layout%profile%begin_wait()
    call MPI_Win_flush_all(self%window)
    call self%count_calls(synchronisations, 1)
    if (.not. self%sync_all) then
      call self%count_calls(sends, size(lanes))
      do i = 1, size(lanes)
        call MPI_Irecv(nothing(2*i - 1), 0, MPI_INTEGER8, self%route%rank_at(-lanes(i)), i, &
                       self%route%comm, requests(2*i - 1))
        call MPI_Isend(nothing(2*i), 0, MPI_INTEGER8, self%route%rank_at(lanes(i)), i, &
                       self%route%comm, requests(2*i))
      end do
      call MPI_Waitall(2*size(lanes), requests, MPI_STATUSES_IGNORE)
    end if
    call self%layout%profile%end_wait()
    if (self%sync_all) call self%layout%world%barrier()
    call MPI_Win_sync(self%window)
  end subroutine end_epoch

  subroutine take(self, bytes, claimed)
    class(mpi_rma_t), intent(inout) :: self
    integer(byte), pointer, contiguous, intent(out) :: bytes(:)
    integer, intent(out) :: claimed

    claimed = self%update_counter(0, 0, MPI_REPLACE)
    bytes => self%queues(header_bytes + 1:, self%turn + 1)
  end subroutine take
end module gs_mpi_rma
