!> The one-sided batched shifters. A thread claims slots for a full batch in the destination's queue, and puts it there.
module gs_queued
  use gs_batched, only: batched_shifter_t
  use gs_errors, only: error_t
  use gs_kinds, only: byte
  use gs_markers, only: markers_t
  use gs_shifter, only: waiting
  implicit none (type, external)
  private

  type, abstract, extends(batched_shifter_t), public :: queued_shifter_t
  contains
    procedure :: reserve, begin, send, receive
    procedure(open_queues), deferred :: open
    procedure(claim_slots), deferred :: claim
    procedure(put_bytes), deferred :: put
    procedure(end_of_epoch), deferred :: end_epoch
    procedure(own_queue), deferred :: take
  end type queued_shifter_t

  abstract interface
    !> Collective. Makes `turn_count` queues of `capacity` longest records, and their counters at zero.
    subroutine open_queues(self)
      import :: queued_shifter_t
      implicit none (type, external)
      class(queued_shifter_t), intent(inout) :: self
    end subroutine open_queues

    !> Adds to the counter of the queue at the end of a lane, indivisibly, and returns its value before.
    integer function claim_slots(self, lane, count)
      import :: queued_shifter_t
      implicit none (type, external)
      class(queued_shifter_t), intent(inout) :: self
      integer, intent(in) :: lane, count
    end function claim_slots

    !> Writes into that queue after its first `offset` bytes. The bytes may be overwritten once this returns.
    subroutine put_bytes(self, lane, offset, bytes)
      import :: byte, queued_shifter_t
      implicit none (type, external)
      class(queued_shifter_t), intent(inout) :: self
      integer, intent(in) :: lane, offset
      integer(byte), intent(in), contiguous :: bytes(:)
    end subroutine put_bytes

    !> Returns when every put of this shift into this rank's queue has landed.
    subroutine end_of_epoch(self)
      import :: queued_shifter_t
      implicit none (type, external)
      class(queued_shifter_t), intent(inout) :: self
    end subroutine end_of_epoch

    !> This rank's queue, and its counter, which may have passed the capacity. The counter goes back to zero.
    subroutine own_queue(self, bytes, claimed)
      import :: byte, queued_shifter_t
      implicit none (type, external)
      class(queued_shifter_t), intent(inout) :: self
      integer(byte), pointer, contiguous, intent(out) :: bytes(:)
      integer, intent(out) :: claimed
    end subroutine own_queue
  end interface

contains

  subroutine reserve(self, error)
    class(queued_shifter_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    call self%reserve_batches(error)
    if (.not. error%raised()) call self%open()
  end subroutine reserve

  subroutine begin(self)
    class(queued_shifter_t), intent(inout), asynchronous :: self

    call self%next_turn()
  end subroutine begin

  integer function send(self, lane, count, width, records) result(granted)
    class(queued_shifter_t), intent(inout) :: self
    integer, intent(in) :: lane, count, width
    integer(byte), intent(in), contiguous :: records(:)
    integer :: before

    before = self%claim(lane, count)
    granted = min(count, max(self%capacity - before, 0))
    if (granted > 0) call self%put(lane, before*width, records(:granted*width))
  end function send

  subroutine receive(self, markers, needed)
    class(queued_shifter_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    integer, intent(out) :: needed
    integer(byte), pointer, contiguous :: arrivals(:)

    call self%end_epoch()
    call self%lap(waiting)
    call self%take(arrivals, needed)
    call self%holes%fill(markers, min(needed, self%capacity), arrivals)
  end subroutine receive
end module gs_queued
