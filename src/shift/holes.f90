!> The places that departed markers leave in the store, and how they are filled.
module gs_holes
  use gs_kinds, only: byte
  use gs_markers, only: markers_t, record_bytes
  use gs_shifter, only: check_queues
  implicit none (type, external)
  private

  integer, parameter :: piece = 512  !< markers that a thread moves at a time

  type, public :: holes_t
    integer, allocatable :: place(:)  !< in any order
    integer :: count = 0
    integer :: filled = 0             !< the first so many have been filled
  contains
    procedure, non_overridable :: clear, add, fill, close_up, pair_with_tail
  end type holes_t

contains

  !> Empties the list, and makes room for every marker to leave. Room that is not used is never touched.
  subroutine clear(self, markers)
    class(holes_t), intent(inout) :: self
    type(markers_t), intent(inout) :: markers
    integer :: status

    self%count = 0
    self%filled = 0
    if (allocated(self%place)) then
      if (size(self%place) >= markers%count()) return
      deallocate (self%place)
    end if
    allocate (self%place(markers%count() + markers%count()/8), stat=status)
    call check_queues(status, markers%count(), markers%error)
  end subroutine clear

  subroutine add(self, places)
    class(holes_t), intent(inout) :: self
    integer, intent(in) :: places(:)

    self%place(self%count + 1:self%count + size(places)) = places
    self%count = self%count + size(places)
  end subroutine add

  !> Puts arrivals into the open holes, and appends the rest. Threaded.
  subroutine fill(self, markers, count, records)
    class(holes_t), intent(inout) :: self
    type(markers_t), intent(inout) :: markers
    integer, intent(in) :: count
    integer(byte), intent(in) :: records(record_bytes(markers), count)
    integer :: places(piece), in_holes, old_count, first, last, i

    in_holes = min(count, self%count - self%filled)
    old_count = markers%count()
    if (.not. markers%extend(count - in_holes)) return
    !$omp parallel do private(places, last, i) if (count > piece)
    do first = 1, count, piece
      last = min(first + piece - 1, count)
      do i = first, min(last, in_holes)
        places(i - first + 1) = self%place(self%filled + i)
      end do
      do i = max(first, in_holes + 1), last
        places(i - first + 1) = old_count + i - in_holes
      end do
      call markers%unpack(places(:last - first + 1), records(:, first:last))
    end do
    self%filled = self%filled + in_holes
  end subroutine fill

  !> Fills the open holes with markers from the end of the store, which shrinks. Threaded.
  subroutine close_up(self, markers)
    class(holes_t), intent(inout) :: self
    type(markers_t), intent(inout) :: markers
    integer, allocatable :: low_holes(:), tail(:)

    call self%pair_with_tail(markers%count(), low_holes, tail)
    call markers%move(tail, low_holes)
    call markers%shrink(markers%count() - (self%count - self%filled))
    self%filled = self%count
  end subroutine close_up

  !> With the open holes gone, the store would end earlier. These are the holes before that end, and the equally many
  !> markers beyond it.
  pure subroutine pair_with_tail(self, marker_count, low_holes, tail)
    class(holes_t), intent(in) :: self
    integer, intent(in) :: marker_count
    integer, allocatable, intent(out) :: low_holes(:), tail(:)
    logical, allocatable :: stays(:)
    integer :: new_count, i, n

    new_count = marker_count - (self%count - self%filled)
    allocate (stays(new_count + 1:marker_count), source=.true.)
    allocate (low_holes(size(stays)), tail(size(stays)))
    n = 0
    do i = self%filled + 1, self%count
      if (self%place(i) > new_count) then
        stays(self%place(i)) = .false.
      else
        n = n + 1
        low_holes(n) = self%place(i)
      end if
    end do
    n = 0
    do i = new_count + 1, marker_count
      tail(n + 1) = i
      n = n + merge(1, 0, stays(i))
    end do
    low_holes = low_holes(:n)
    tail = tail(:n)
  end subroutine pair_with_tail
end module gs_holes
