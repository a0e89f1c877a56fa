!> caf-ms: mpi-ms with coarray puts for its messages.
module gs_caf_ms
  use gs_caf_inbox, only: any_image_moves, arrivals_in, as_bytes, count_bytes, end_hop, inbox, &
                          put_bytes, release_inbox, reserve_inbox
  use gs_errors, only: error_t
  use gs_markers, only: longest_record, markers_t
  use gs_mpi_ms, only: mpi_ms_t
  use gs_shifter, only: check_queues, traits_t, transferring, unpacking
  implicit none (type, external)
  private

  type, extends(mpi_ms_t), public :: caf_ms_t
  contains
    procedure :: reserve, release, anyone_moves, post_receives, exchange
    procedure, nopass :: traits
  end type caf_ms_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("caf-ms", one_sided=.true., mpi_windows=.true., waits_within=huge(1))
  end function traits

  !> A lane's outbox starts with its count, as the inbox does.
  subroutine reserve(self, error)
    class(caf_ms_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    integer :: status

    allocate (self%mail%outbox(1 - count_bytes:8*(longest_record*self%capacity/8 + 1), -1:1), stat=status)
    call check_queues(status, self%capacity, error)
    call reserve_inbox(self)
  end subroutine reserve

  subroutine release(self)
    class(caf_ms_t), intent(inout) :: self

    if (allocated(self%mail%outbox)) deallocate (self%mail%outbox)
    call release_inbox()
  end subroutine release

  logical function anyone_moves(self)
    class(caf_ms_t), intent(inout) :: self

    anyone_moves = any_image_moves(self, self%holes%count)
  end function anyone_moves

  !> A put needs no receive.
  subroutine post_receives(self)
    class(caf_ms_t), intent(inout), asynchronous :: self

    call self%mail%follow(self%route)
    call self%next_turn()
    call self%lap(transferring)
  end subroutine post_receives

  subroutine exchange(self, markers)
    class(caf_ms_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    integer :: i, lane

    do i = 1, size(self%mail%lanes)
      lane = self%mail%lanes(i)
      self%mail%outbox(:0, lane) = as_bytes(self%movers%count(lane))
      call put_bytes(self, lane, 1 - count_bytes, &
                     self%mail%outbox(:self%movers%count(lane)*markers%record_bytes(), lane))
    end do
    call end_hop(self)
    do i = 1, size(self%mail%lanes)
      lane = self%mail%lanes(i)
      call self%holes%fill(markers, arrivals_in(lane, self%turn), inbox(1:, lane, self%turn))
    end do
    call self%lap(unpacking)
  end subroutine exchange
end module gs_caf_ms
