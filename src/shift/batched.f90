!> The batched family. Threads scan the markers, each with a small buffer for every destination. When one fills, that
!> thread sends it, so sending overlaps scanning.
module gs_batched
  use omp_lib, only: omp_get_max_threads, omp_get_thread_num
  use gs_errors, only: error_t
  use gs_holes, only: holes_t
  use gs_kinds, only: byte, dp, i8
  use gs_markers, only: longest_record, markers_t
  use gs_movers, only: chunk_size, chunks_in, max_reach, scan_chunk
  use gs_profile, only: now
  use gs_shifter, only: check_queues, outcome_t, packing, shifter_t, transferring, unpacking
  implicit none (type, external)
  private

  type :: batches_t
    integer(byte), allocatable :: records(:, :)  !< (byte, lane)
    integer, allocatable :: places(:, :)    !< (marker, lane): where each came from
    integer :: count(-max_reach:max_reach) = 0
    integer :: movers(chunk_size) = 0       !< of the chunk being scanned; a thread's stack may be small
  end type batches_t

  type, abstract, extends(shifter_t), public :: batched_shifter_t
    type(holes_t) :: holes
    type(batches_t), allocatable, private :: of_thread(:)
    integer, private :: refused = 0
  contains
    procedure :: shift
    procedure(begin_sending), deferred :: begin
    procedure(send_records), deferred :: send
    procedure(receive_all), deferred :: receive
    procedure, non_overridable :: reserve_batches
    procedure, non_overridable, private :: add_to_batch, send_batch
  end type batched_shifter_t

  abstract interface
    !> Before the first batch of a shift.
    subroutine begin_sending(self)
      import :: batched_shifter_t
      implicit none (type, external)
      class(batched_shifter_t), intent(inout), asynchronous :: self
    end subroutine begin_sending

    !> Sends as many of the records as there is room for, and returns that number. The bytes may then be overwritten.
    integer function send_records(self, lane, count, width, records)
      import :: batched_shifter_t, byte
      implicit none (type, external)
      class(batched_shifter_t), intent(inout) :: self
      integer, intent(in) :: lane, count, width
      integer(byte), intent(in), contiguous :: records(:)
    end function send_records

    !> After the last batch: puts all arrivals into `self%holes`, and says what capacity would have refused no marker.
    subroutine receive_all(self, markers, needed)
      import :: batched_shifter_t, markers_t
      implicit none (type, external)
      class(batched_shifter_t), intent(inout), asynchronous :: self
      type(markers_t), intent(inout) :: markers
      integer, intent(out) :: needed
    end subroutine receive_all
  end interface

contains

  !> Collective.
  subroutine reserve_batches(self, error)
    class(batched_shifter_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    integer :: t, status

    if (.not. allocated(self%of_thread)) then
      allocate (self%of_thread(0:omp_get_max_threads() - 1))
      status = 0
      do t = 0, ubound(self%of_thread, 1)
        if (status == 0) allocate (self%of_thread(t)%places(self%batch, -max_reach:max_reach), stat=status)
        if (status /= 0) exit
        allocate (self%of_thread(t)%records(longest_record*self%batch, -max_reach:max_reach), stat=status)
      end do
      call check_queues(status, self%batch, error)
    end if
    call self%layout%world%share_error(error)
  end subroutine reserve_batches

  subroutine shift(self, markers, outcome)
    class(batched_shifter_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(out) :: outcome
    integer :: found(-max_reach:max_reach), forwarded, chunks, c, lane, start, thread

    call self%begin()
    self%refused = 0
    call self%holes%clear(markers)
    forwarded = 0
    chunks = chunks_in(markers%count())
    if (markers%error%raised()) chunks = 0
    !$omp parallel private(found, lane, start, thread) reduction(+:forwarded)
    thread = omp_get_thread_num()
    call self%layout%profile%thread_starts()
    !$omp do schedule(dynamic, chunks/100 + 1)
    do c = 1, chunks
      call scan_chunk(self%route, markers, (c - 1)*chunk_size + 1, max_reach, self%of_thread(thread)%movers, found, &
                      forwarded)
      start = 0
      do lane = -max_reach, max_reach
        call self%add_to_batch(thread, lane, markers, self%of_thread(thread)%movers(start + 1:start + found(lane)))
        start = start + found(lane)
      end do
    end do
    !$omp end do nowait
    do lane = -max_reach, max_reach
      call self%send_batch(thread, lane, markers%record_bytes())
    end do
    !$omp end parallel
    call self%lap(packing)
    call self%receive(markers, outcome%capacity)
    call self%holes%close_up(markers)
    call self%lap(unpacking)
    outcome%misplaced = self%refused + forwarded
    self%markers_sent = self%markers_sent + self%holes%count
  end subroutine shift

  subroutine add_to_batch(self, thread, lane, markers, places)
    class(batched_shifter_t), intent(inout) :: self
    integer, intent(in) :: thread, lane
    type(markers_t), intent(in) :: markers
    integer, intent(in), contiguous :: places(:)
    integer :: done, held, taken

    done = 0
    do while (done < size(places))
      held = self%of_thread(thread)%count(lane)
      taken = min(size(places) - done, self%batch - held)
      call markers%pack(places(done + 1:done + taken), &
                        self%of_thread(thread)%records(held*markers%record_bytes() + 1:, lane))
      self%of_thread(thread)%places(held + 1:held + taken, lane) = places(done + 1:done + taken)
      self%of_thread(thread)%count(lane) = held + taken
      done = done + taken
      if (held + taken == self%batch) call self%send_batch(thread, lane, markers%record_bytes())
    end do
  end subroutine add_to_batch

  !> The runtimes are not thread-safe, so one thread sends at a time. Markers that find no room stay here.
  subroutine send_batch(self, thread, lane, width)
    class(batched_shifter_t), intent(inout) :: self
    integer, intent(in) :: thread, lane, width
    real(dp) :: sending
    integer :: held, granted

    held = self%of_thread(thread)%count(lane)
    if (held == 0) return
    !$omp critical (one_sender)
    sending = now()
    granted = self%send(lane, held, width, self%of_thread(thread)%records(:, lane))
    if (granted > 0) call self%layout%profile%count_message(int(granted, i8)*width)
    call self%holes%add(self%of_thread(thread)%places(:granted, lane))
    self%refused = self%refused + held - granted
    sending = now() - sending
    self%seconds([packing, transferring]) = self%seconds([packing, transferring]) + [-sending, sending]
    !$omp end critical (one_sender)
    self%of_thread(thread)%count(lane) = 0
  end subroutine send_batch
end module gs_batched
