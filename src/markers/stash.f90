!> A copy of a rank's markers between two steps, to which the store can be put back. It stays on its rank: the markers
!> that have left since then come back without a message, and those that have arrived are gone.
module gs_stash
  use gs_kinds, only: byte, i8
  use gs_markers, only: markers_t
  use gs_text, only: grouped
  implicit none (type, external)
  private

  type :: column_t
    integer(byte), allocatable :: bytes(:)
  end type column_t

  type, public :: stash_t
    integer, private :: count = 0
    type(column_t), allocatable, private :: columns(:)
  contains
    procedure :: keep, put_back
  end type stash_t

contains

  !> Sets the store's error if there is no memory.
  subroutine keep(self, markers)
    class(stash_t), intent(inout) :: self
    type(markers_t), intent(inout) :: markers
    integer(i8) :: bytes
    integer :: c, status

    if (.not. allocated(self%columns)) allocate (self%columns(markers%column_count()))
    self%count = 0
    do c = 1, size(self%columns)
      bytes = size(markers%column(c, 1, markers%count()), kind=i8)
      if (allocated(self%columns(c)%bytes)) then
        if (size(self%columns(c)%bytes, kind=i8) >= bytes) cycle
        deallocate (self%columns(c)%bytes)
      end if
      allocate (self%columns(c)%bytes(bytes + bytes/8), stat=status)
      if (status == 0) cycle
      call markers%error%fail("cannot allocate memory for a copy of "//grouped(int(markers%count(), i8))//" markers")
      return
    end do
    self%count = markers%count()
    !$omp parallel do
    do c = 1, size(self%columns)
      call copy_out(markers%column(c, 1, self%count), self%columns(c)%bytes)
    end do
  end subroutine keep

  subroutine put_back(self, markers)
    class(stash_t), intent(in) :: self
    type(markers_t), intent(inout) :: markers
    integer :: c

    call markers%shrink(0)
    if (.not. markers%extend(self%count)) return
    !$omp parallel do
    do c = 1, size(self%columns)
      if (self%count > 0) call copy_in(self%columns(c)%bytes, markers%column(c, 1, self%count))
    end do
  end subroutine put_back

  subroutine copy_out(column, kept)
    integer(byte), intent(in), contiguous :: column(:)
    integer(byte), intent(inout), contiguous :: kept(:)

    kept(:size(column, kind=i8)) = column
  end subroutine copy_out

  subroutine copy_in(kept, column)
    integer(byte), intent(in), contiguous :: kept(:)
    integer(byte), pointer, contiguous, intent(in) :: column(:)

    column = kept(:size(column, kind=i8))
  end subroutine copy_in
end module gs_stash
