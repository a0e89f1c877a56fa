!> Puts new markers into the store of the patch that owns them. They are made or read by shares of a whole plane.
module gs_delivery
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc
  use gs_kinds, only: dp
  use gs_layout, only: layout_t
  use gs_marker, only: marker_t
  use gs_markers, only: markers_t
  use gs_precision, only: wp
  use gs_route, only: route_t
  implicit none (type, external)
  private
  public :: deliver

  integer, parameter :: marker_words = storage_size(marker_t())/storage_size(1.0_dp)

contains

  !> Collective over the radial circle, whose route is the last if it has one.
  subroutine deliver(layout, routes, some, markers)
    type(layout_t), intent(in) :: layout
    type(route_t), intent(in) :: routes(:)
    type(marker_t), intent(in) :: some(:)
    type(markers_t), intent(inout) :: markers

    if (layout%radial%size == 1) then
      call append(some, markers)
    else
      call append(exchanged(routes(size(routes)), some), markers)
    end if
  end subroutine deliver

  subroutine append(some, markers)
    type(marker_t), intent(in) :: some(:)
    type(markers_t), intent(inout) :: markers
    integer :: i

    if (.not. markers%extend(size(some))) return
    !$omp parallel do
    do i = 1, size(some)
      call markers%set(markers%count() - size(some) + i, some(i))
    end do
  end subroutine append

  function exchanged(route, some) result(own)
    type(route_t), intent(in) :: route
    type(marker_t), intent(in) :: some(:)
    type(marker_t), allocatable, target :: own(:), by_owner(:)
    integer, dimension(0:route%size - 1) :: sent, received, next, ones, each
    real(dp) :: arriving(0:route%size - 1)
    real(dp), pointer, contiguous :: outgoing(:), incoming(:)
    integer, allocatable :: owner(:)
    integer :: i

    allocate (owner, source=route%owner(real(merge(some%psi, 0.0_dp, abs(some%psi) < 1), wp)))  ! a file may be damaged
    sent = 0
    do i = 1, size(some)
      sent(owner(i)) = sent(owner(i)) + 1
    end do
    ones = 1
    each = before(ones)
    call route%deal(real(sent, dp), ones, each, arriving, ones, each)
    received = nint(arriving)
    allocate (by_owner(size(some) + 1), own(sum(received) + 1))  ! so that neither is empty
    next = before(sent)
    do i = 1, size(some)
      next(owner(i)) = next(owner(i)) + 1
      by_owner(next(owner(i))) = some(i)
    end do
    call c_f_pointer(c_loc(by_owner), outgoing, [marker_words*size(by_owner)])
    call c_f_pointer(c_loc(own), incoming, [marker_words*size(own)])
    call route%deal(outgoing, marker_words*sent, marker_words*before(sent), incoming, marker_words*received, &
                    marker_words*before(received))
    own = own(:sum(received))
  end function exchanged

  pure function before(counts)
    integer, intent(in) :: counts(:)
    integer :: before(size(counts)), i

    before(1) = 0
    do i = 2, size(counts)
      before(i) = before(i - 1) + counts(i - 1)
    end do
  end function before
end module gs_delivery
