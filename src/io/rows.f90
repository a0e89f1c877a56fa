!> The rows of a run's history, on rank 0. Only the newest page of them is in memory, so that a run's memory does not
!> grow with its length. The others wait in a scratch file, from which each new history.h5 and checkpoint is written.
module gs_rows
  use gs_errors, only: error_t
  use gs_history, only: history_t, original_series, series
  use gs_kinds, only: dp, i8
  use gs_random, only: hash_reals
  use gs_scratch_file, only: scratch_file_t
  implicit none (type, external)
  private
  public :: new_rows

  integer, parameter :: numbers_a_page = 2**17
  integer, parameter, public :: spare_rows = 2  !< for those that a run still makes once its disk is full

  type, extends(history_t), public :: rows_t
    integer :: count = 0
    integer :: last_step = -1
    integer :: rows_a_page = 1
    logical :: mixed = .false.  !< earlier rows come from the program of the other precision
    !> Hashes by which a checkpoint's copy is known to be whole: of the original series together, and of each other.
    integer(i8) :: digest(original_series:size(series)) = 0
    integer, private :: edge(0:size(series)) = 0  !< the numbers of a row up to the end of each series
    integer, private :: filed_pages = 0
    real(dp), allocatable, private :: newest(:, :)  !< (number, row)
    type(scratch_file_t), private :: file
  contains
    procedure :: add, page_count, read_page, release
  end type rows_t

contains

  !> The scratch file will lie beside `path`. Without one, the rows are only counted and hashed.
  type(rows_t) function new_rows(history, path) result(self)
    type(history_t), intent(in) :: history
    character(*), intent(in), optional :: path
    integer :: s

    self%history_t = history
    self%edge = [(history%numbers_before(s + 1), s=0, size(series))]
    self%rows_a_page = max(numbers_a_page/history%row_length(), 1)
    if (present(path)) self%file%serves = path
  end function new_rows

  subroutine add(self, numbers, error)
    class(rows_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: numbers(:)
    type(error_t), intent(inout) :: error
    type(error_t) :: problem
    integer :: s, held

    self%count = self%count + 1
    do s = original_series, size(series)
      self%digest(s) = hash_reals(self%digest(s), numbers(merge(0, self%edge(s - 1), s == original_series) + 1: &
                                                          self%edge(s)))
    end do
    if (.not. allocated(self%file%serves)) return
    if (.not. allocated(self%newest)) allocate (self%newest(size(numbers), self%rows_a_page + spare_rows))
    held = self%count - self%filed_pages*self%rows_a_page
    self%newest(:, held) = numbers
    if (held /= self%rows_a_page) return
    call self%file%write(self%filed_pages + 1, self%newest(:, :held), problem)
    if (.not. problem%raised()) self%filed_pages = self%filed_pages + 1
    if (.not. error%raised()) call error%adopt(problem)
  end subroutine add

  pure integer function page_count(self)
    class(rows_t), intent(in) :: self

    page_count = self%filed_pages + merge(1, 0, self%count > self%filed_pages*self%rows_a_page)
  end function page_count

  subroutine read_page(self, page, numbers, error)
    class(rows_t), intent(in) :: self
    integer, intent(in) :: page
    real(dp), allocatable, intent(out) :: numbers(:, :)  !< (number, row)
    type(error_t), intent(inout) :: error

    if (page > self%filed_pages) then
      numbers = self%newest(:, :self%count - self%filed_pages*self%rows_a_page)
    else
      allocate (numbers(size(self%newest, 1), self%rows_a_page))
      call self%file%read(page, numbers, error)
    end if
  end subroutine read_page

  subroutine release(self)
    class(rows_t), intent(inout) :: self

    call self%file%close()
  end subroutine release
end module gs_rows
