!> caf-sort: partitions the store in place into staying, left and right markers, and puts the two tails straight from
!> its columns, with no send buffer.
module gs_caf_sort
  use gs_caf_inbox, only: any_image_moves, arrivals_in, as_bytes, count_bytes, end_hop, inbox, &
                          put_bytes, release_inbox, reserve_inbox
  use gs_errors, only: error_t
  use gs_kinds, only: byte
  use gs_markers, only: markers_t
  use gs_shifter, only: packing, traits_t, unpacking, waiting
  use gs_multihop, only: multihop_shifter_t
  implicit none (type, external)
  private

  type, extends(multihop_shifter_t), public :: caf_sort_t
    integer, allocatable, private :: lanes(:)
  contains
    procedure :: reserve, release, hop
    procedure, private :: partition
    procedure, nopass :: traits
  end type caf_sort_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("caf-sort", one_sided=.true., mpi_windows=.true., waits_within=huge(1))
  end function traits

  subroutine reserve(self, error)
    class(caf_sort_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    if (.not. error%raised()) call reserve_inbox(self)
  end subroutine reserve

  subroutine release(self)
    class(caf_sort_t), intent(inout) :: self

    self%capacity = 0
    call release_inbox()
  end subroutine release

  logical function hop(self, markers) result(moved)
    class(caf_sort_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    integer(byte), pointer, contiguous :: column(:)
    integer :: i, first, count, c, sent

    moved = .true.
    if (self%hop_number > 1) moved = any_image_moves(self, self%holes%count)
    call self%lap(waiting)
    if (.not. moved) return
    self%lanes = self%route%lanes(1)
    call self%next_turn()
    call self%partition(markers)
    call self%lap(packing)
    first = self%staying + 1
    do i = 1, size(self%lanes)
      count = self%movers%count(self%lanes(i))
      call put_bytes(self, self%lanes(i), 1 - count_bytes, as_bytes(count))
      if (count == 0) cycle
      sent = 0
      do c = 1, markers%column_count()
        column => markers%column(c, first, count)
        call put_bytes(self, self%lanes(i), sent + 1, column)
        sent = sent + size(column)
      end do
      first = first + count
    end do
    call end_hop(self)
    call markers%shrink(self%staying)
    do i = 1, size(self%lanes)
      call markers%append_columns(arrivals_in(self%lanes(i), self%turn), inbox(1:, self%lanes(i), self%turn))
    end do
    call self%lap(unpacking)
  end function hop

  !> First the movers change places with the staying markers at the end, and then the left ones with the right ones.
  subroutine partition(self, markers)
    class(caf_sort_t), intent(in) :: self
    type(markers_t), intent(inout) :: markers
    integer, allocatable :: these(:), those(:), places(:)
    logical, allocatable :: goes_left(:)
    integer :: i, lefts

    call self%holes%pair_with_tail(markers%count(), these, those)
    call markers%swap(these, those)
    lefts = self%movers%count(-1)
    places = [(i, i=self%staying + 1, markers%count())]
    goes_left = [(self%route%hops_to(markers, i) < 0, i=self%staying + 1, markers%count())]
    call markers%swap(pack(places(:lefts), .not. goes_left(:lefts)), pack(places(lefts + 1:), goes_left(lefts + 1:)))
  end subroutine partition
end module gs_caf_sort
