!> The coarray that the multi-hop coarray shifters put into: for each lane, a count and then the markers.
!>
!> The coarray belongs to the module because a type extension may hold one only if its parent does; so one such
!> shifter exists at a time.
module gs_caf_inbox
  use gs_caf_images, only: image_at, sync_within
  use gs_kinds, only: byte, i8
  use gs_markers, only: longest_record
  use gs_shifter, only: shifter_t, synchronisations, transferring, waiting
  implicit none (type, external)
  private
  public :: reserve_inbox, release_inbox, put_bytes, end_hop, any_image_moves, as_bytes, arrivals_in

  integer, parameter, public :: count_bytes = 8  !< the records start at byte 1, after their count

  !> (byte, lane, turn)
  integer(byte), allocatable, public, protected :: inbox(:, :, :)[:]

contains

  subroutine reserve_inbox(shifter)
    class(shifter_t), intent(in) :: shifter

    allocate (inbox(1 - count_bytes:8*(longest_record*shifter%capacity/8 + 1), -1:1, 0:shifter%turn_count() - 1)[*])
  end subroutine reserve_inbox

  subroutine release_inbox()
    if (allocated(inbox)) deallocate (inbox)
  end subroutine release_inbox

  !> One contiguous put; strided ones are hundreds of times slower in OpenCoarrays.
  subroutine put_bytes(shifter, lane, first, bytes)
    class(shifter_t), intent(in) :: shifter
    integer, intent(in) :: lane, first
    integer(byte), intent(in), contiguous :: bytes(:)
    integer :: image, turn

    image = image_at(shifter%route, lane)
    turn = shifter%turn
    inbox(first:first + size(bytes) - 1, lane, turn)[image] = bytes
    call shifter%layout%profile%count_message(size(bytes, kind=i8))
  end subroutine put_bytes

  pure function as_bytes(count)
    integer, intent(in) :: count
    integer(byte) :: as_bytes(count_bytes)

    as_bytes = transfer(int(count, i8), as_bytes)
  end function as_bytes

  !> How many markers the last hop brought in a lane.
  integer function arrivals_in(lane, turn)
    integer, intent(in) :: lane, turn
    integer(byte) :: count(count_bytes)

    count = inbox(:0, lane, turn)
    arrivals_in = int(transfer(count, 0_i8))
  end function arrivals_in

  subroutine end_hop(shifter)
    class(shifter_t), intent(inout) :: shifter

    call shifter%lap(transferring)
    call sync_within(shifter%route, 1, shifter%sync_all)
    if (.not. shifter%sync_all) call shifter%count_calls(synchronisations, 1)
    call shifter%lap(waiting)
  end subroutine end_hop

  !> A coarray reduction spans all images. So it serves only if every hop ends with all of them anyway, and
  !> otherwise the route's ranks reduce by MPI.
  logical function any_image_moves(shifter, movers)
    class(shifter_t), intent(in) :: shifter
    integer, intent(in) :: movers
    integer :: most

    if (.not. shifter%sync_all) then
      any_image_moves = shifter%route%anywhere(movers > 0)
      return
    end if
    most = movers
    call shifter%layout%profile%count_collective(shifter%layout%world%size, 1)
    call shifter%layout%profile%begin_wait()
    call co_max(most)
    call shifter%layout%profile%end_wait()
    any_image_moves = most > 0
  end function any_image_moves
end module gs_caf_inbox
