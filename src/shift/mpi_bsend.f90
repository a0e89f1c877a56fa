!> mpi-bsend: the batches go out as buffered sends while the threads scan on, and an empty message ends each lane.
module gs_mpi_bsend
  use, intrinsic :: iso_c_binding, only: c_ptr
  use mpi_f08, only: MPI_Bsend, MPI_BSEND_OVERHEAD, MPI_Buffer_attach, MPI_Buffer_detach, MPI_BYTE
  use omp_lib, only: omp_get_max_threads
  use gs_batched, only: batched_shifter_t
  use gs_errors, only: error_t
  use gs_kinds, only: byte, i8
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: longest_record, markers_t
  use gs_movers, only: max_reach
  use gs_shifter, only: check_queues, traits_t, transferring, unpacking, waiting
  implicit none (type, external)
  private

  integer, parameter :: envelope = MPI_BSEND_OVERHEAD + 16  !< of a message in the buffer, with its alignment

  type, extends(batched_shifter_t), public :: mpi_bsend_t
    type(mailbox_t), private :: mail               !< for one batch from each lane
    integer(byte), allocatable, private :: buffer(:)
    integer, private :: room = 0, offered = 0      !< in this shift: the bytes left, and the markers so far
  contains
    procedure :: reserve, begin, send, receive
    procedure, nopass :: traits
  end type mpi_bsend_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-bsend", batched=.true., threads_send=.true.)
  end function traits

  !> The capacity counts what a rank sends. Each thread may end each lane with a short batch.
  subroutine reserve(self, error)
    class(mpi_bsend_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    integer(i8) :: messages
    integer :: status

    messages = self%capacity/self%batch + 2*max_reach*(omp_get_max_threads() + 2)
    if (allocated(self%buffer)) deallocate (self%buffer)
    allocate (self%buffer(min(longest_record*self%capacity + envelope*messages, int(huge(1), i8))), stat=status)
    call check_queues(status, self%capacity, error)
    call self%mail%reserve(self%route, max_reach, self%batch, error)
    call self%reserve_batches(error)
  end subroutine reserve

  subroutine begin(self)
    class(mpi_bsend_t), intent(inout), asynchronous :: self

    call MPI_Buffer_attach(self%buffer, size(self%buffer))
    self%room = size(self%buffer) - 2*max_reach*envelope
    self%offered = 0
    call self%mail%post_receives(self%route)
    call self%lap(transferring)
  end subroutine begin

  integer function send(self, lane, count, width, records) result(granted)
    class(mpi_bsend_t), intent(inout) :: self
    integer, intent(in) :: lane, count, width
    integer(byte), intent(in), contiguous :: records(:)

    self%offered = self%offered + count
    granted = min(count, max(self%room - envelope, 0)/width)
    if (granted == 0) return
    self%room = self%room - envelope - granted*width
    call MPI_Bsend(records, granted*width, MPI_BYTE, self%route%rank_at(lane), findloc(self%mail%lanes, lane, dim=1), &
                   self%route%comm)
  end function send

  !> Detaching waits until the buffer is empty, so the next shift has all of it.
  subroutine receive(self, markers, needed)
    class(mpi_bsend_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    integer, intent(out) :: needed
    type(c_ptr) :: detached
    integer :: i, bytes

    do i = 1, size(self%mail%lanes)
      call MPI_Bsend(self%mail%outbox, 0, MPI_BYTE, self%route%rank_at(self%mail%lanes(i)), i, self%route%comm)
      call self%layout%profile%count_message(0_i8)
    end do
    call self%lap(transferring)
    do while (self%mail%arrives(self, i, bytes))
      if (bytes == 0) cycle
      call self%holes%fill(markers, bytes/markers%record_bytes(), self%mail%inbox(:, self%mail%lanes(i)))
      call self%mail%post_receive(self%route, i)
      call self%lap(unpacking)
    end do
    call MPI_Buffer_detach(detached, bytes)
    call self%lap(waiting)
    needed = self%offered
  end subroutine receive
end module gs_mpi_bsend
