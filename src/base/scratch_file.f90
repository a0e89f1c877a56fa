!> A file without a name, which the system removes however the job ends. It is made when it is first needed.
module gs_scratch_file
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_int64_t, c_loc, c_null_char, c_ptr
  use gs_errors, only: error_t
  use gs_files, only: check_write, reason
  use gs_kinds, only: dp, i8
  implicit none (type, external)
  private

  type, public :: scratch_file_t
    character(:), allocatable :: serves  !< the path of the file beside which it lies, and which its errors name
    integer(c_int), private :: id = -1
    real(dp), private :: claimed = 0
  contains
    procedure :: claim, write, read, close
    procedure, private :: opened
  end type scratch_file_t

  ! allow(assumed-size)
  interface
    integer(c_int) function gs_open_scratch(pattern, id) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      ! allow(assumed-size, assumed-size-character-intent)
      character(kind=c_char), intent(inout) :: pattern(*)
      integer(c_int), intent(out) :: id
    end function gs_open_scratch

    subroutine gs_close_scratch(id) bind(c)
      import :: c_int
      implicit none (type, external)
      integer(c_int), value :: id
    end subroutine gs_close_scratch

    integer(c_int) function gs_claim_blocks(id, bytes) bind(c)
      import :: c_int, c_int64_t
      implicit none (type, external)
      integer(c_int), value :: id
      integer(c_int64_t), value :: bytes
    end function gs_claim_blocks

    integer(c_int) function gs_move_bytes(id, writing, bytes, count, before) bind(c)
      import :: c_int, c_int64_t, c_ptr
      implicit none (type, external)
      integer(c_int), value :: id, writing
      type(c_ptr), value :: bytes
      integer(c_int64_t), value :: count, before
    end function gs_move_bytes
  end interface

contains

  logical function opened(self, error)
    class(scratch_file_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    character(:), allocatable :: pattern

    pattern = self%serves//".partXXXXXX"//c_null_char
    if (self%id < 0) call check_write(gs_open_scratch(pattern, self%id), self%serves, error)
    opened = self%id >= 0
  end function opened

  !> Keeps so many bytes of the disk from everyone else, until the file is closed. It claims whole blocks, so that
  !> a claim that grows slowly seldom reaches the file system.
  subroutine claim(self, bytes, error)
    class(scratch_file_t), intent(inout) :: self
    real(dp), intent(in) :: bytes
    type(error_t), intent(inout) :: error
    integer, parameter :: block = 2**16

    if (bytes <= self%claimed) return
    self%claimed = block*aint(bytes/block + 1)
    if (self%opened(error)) call check_write(gs_claim_blocks(self%id, nint(self%claimed, i8)), self%serves, error)
  end subroutine claim

  !> The file is a row of equal pages, which count from 1.
  subroutine write(self, page, numbers, error)
    class(scratch_file_t), intent(inout) :: self
    integer, intent(in) :: page
    real(dp), intent(in), contiguous, target :: numbers(:, :)
    type(error_t), intent(inout) :: error

    if (.not. self%opened(error)) return
    associate (bytes => 8*size(numbers, kind=i8))
      call check_write(gs_move_bytes(self%id, 1, c_loc(numbers), bytes, (page - 1)*bytes), self%serves, error)
    end associate
  end subroutine write

  subroutine read(self, page, numbers, error)
    class(scratch_file_t), intent(in) :: self
    integer, intent(in) :: page
    real(dp), intent(inout), contiguous, target :: numbers(:, :)
    type(error_t), intent(inout) :: error
    integer :: code

    associate (bytes => 8*size(numbers, kind=i8))
      code = gs_move_bytes(self%id, 0, c_loc(numbers), bytes, (page - 1)*bytes)
    end associate
    if (code /= 0) call error%fail("cannot read the scratch file beside "//self%serves//": "//reason(code))
  end subroutine read

  subroutine close(self)
    class(scratch_file_t), intent(inout) :: self

    if (self%id >= 0) call gs_close_scratch(self%id)
    self%id = -1
    self%claimed = 0
  end subroutine close
end module gs_scratch_file
