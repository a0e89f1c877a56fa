!> Files and directories. A file is written under its `draft` name and then published, so that a reader or a kill
!> finds either the old file or the new one, whole.
module gs_files
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_int64_t, c_null_char
  use gs_errors, only: error_t
  use gs_text, only: str, string_t
  implicit none (type, external)
  private
  public :: exists, draft, read_text, write_text, write_draft, make_directories, remove_files, claim_space, publish
  public :: set_aside, paths_matching, try_file, enter_directory_of, leave_directory, reason, real_path, last_name
  public :: file_bytes, free_bytes, check_write

  integer, parameter :: longest_path = 4096

  ! allow(assumed-size)
  interface
    subroutine gs_error_text(code, text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: code, size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_error_text

    integer(c_int) function gs_make_directory(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_make_directory

    integer(c_int) function gs_can_replace(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_can_replace

    integer(c_int) function gs_enter_directory(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_enter_directory

    !> Undoes `enter_directory_of`, if that is in force.
    subroutine leave_directory() bind(c, name="gs_leave_directory")
      implicit none (type, external)
    end subroutine leave_directory

    integer(c_int) function gs_find_paths(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_find_paths

    subroutine gs_found_path(i, text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: i, size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_found_path

    subroutine gs_real_path(path, text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int), value :: size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_real_path

    subroutine gs_remove_file(path) bind(c)
      import :: c_char
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end subroutine gs_remove_file

    integer(c_int) function gs_write_file(path, text, length) bind(c)
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*), text(*)
      integer(c_int64_t), value :: length
    end function gs_write_file

    integer(c_int) function gs_read_file(path, text, room, length) bind(c)
      import :: c_char, c_int, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
      integer(c_int64_t), value :: room
      character(kind=c_char), intent(out) :: text(room)
      integer(c_int64_t), intent(inout) :: length
    end function gs_read_file

    integer(c_int) function gs_claim_space(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_claim_space

    integer(c_int64_t) function gs_file_bytes(path) bind(c)
      import :: c_char, c_int64_t
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_file_bytes

    real(c_double) function gs_free_bytes(path) bind(c)
      import :: c_char, c_double
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_free_bytes

    integer(c_int) function gs_publish_file(from, to, durable) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: from(*), to(*)
      integer(c_int), value :: durable
    end function gs_publish_file
  end interface

contains

  logical function exists(path)
    character(*), intent(in) :: path

    inquire (file=path, exist=exists)
  end function exists

  !> 0 if there is no such file.
  real(c_double) function file_bytes(path)
    character(*), intent(in) :: path

    file_bytes = real(gs_file_bytes(path//c_null_char), c_double)
  end function file_bytes

  !> On the disk of a directory.
  real(c_double) function free_bytes(path)
    character(*), intent(in) :: path

    free_bytes = gs_free_bytes(path//c_null_char)
  end function free_bytes

  pure function draft(path)
    character(*), intent(in) :: path
    character(:), allocatable :: draft

    draft = path//".part"
  end function draft

  !> The first `most` bytes of a file.
  subroutine read_text(path, most, text, error)
    character(*), intent(in) :: path
    integer, intent(in) :: most
    character(:), allocatable, intent(out) :: text
    type(error_t), intent(inout) :: error
    integer(c_int64_t) :: length
    integer :: code

    allocate (character(most) :: text)
    length = 0
    code = gs_read_file(path//c_null_char, text, int(most, c_int64_t), length)
    text = text(:length)
    if (code /= 0) call error%refuse("cannot read "//path//": "//reason(code))
  end subroutine read_text

  subroutine write_text(path, text, error)
    character(*), intent(in) :: path, text
    type(error_t), intent(inout) :: error
    type(error_t) :: problem

    call write_draft(path, text, problem)
    call publish(path, .false., problem)
    call error%adopt(problem)
  end subroutine write_text

  subroutine write_draft(path, text, error)
    character(*), intent(in) :: path, text
    type(error_t), intent(inout) :: error

    call check_write(gs_write_file(draft(path)//c_null_char, text, len(text, c_int64_t)), path, error)
  end subroutine write_draft

  subroutine claim_space(path, error)
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error

    call check_write(gs_claim_space(draft(path)//c_null_char), path, error)
  end subroutine claim_space

  !> Renames a path's draft to the path, or removes the draft if there has been an error.
  subroutine publish(path, durable, error)
    character(*), intent(in) :: path
    logical, intent(in) :: durable  !< whether the file must survive a crash of the machine
    type(error_t), intent(inout) :: error

    if (.not. error%raised()) then
      call check_write(gs_publish_file(draft(path)//c_null_char, path//c_null_char, merge(1, 0, durable)), path, error)
    end if
    if (error%raised()) call remove_files(draft(path), "")
  end subroutine publish

  !> If the file `stem`//`ending` exists, renames it to the first free `stem`.N`ending`, and returns that; else nothing.
  function set_aside(stem, ending, error) result(kept_as)
    character(*), intent(in) :: stem, ending
    character(:), allocatable :: kept_as
    type(error_t), intent(inout) :: error
    integer :: n

    kept_as = ""
    if (.not. exists(stem//ending)) return
    n = 1
    do while (exists(stem//"."//str(n)//ending))
      n = n + 1
    end do
    kept_as = stem//"."//str(n)//ending
    call check_write(gs_publish_file(stem//ending//c_null_char, kept_as//c_null_char, 0), stem//ending, error)
  end function set_aside

  subroutine make_directories(path, error)
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error
    integer :: i, code

    do i = 2, len(path)
      if (path(i:i) == "/") code = gs_make_directory(path(:i - 1)//c_null_char)
    end do
    code = gs_make_directory(path//c_null_char)
    if (code /= 0) call error%fail("cannot create the directory "//path//": "//reason(code))
  end subroutine make_directories

  !> The paths that are `stem`, taken literally, followed by the shell pattern `ending`.
  function paths_matching(stem, ending) result(paths)
    character(*), intent(in) :: stem, ending
    type(string_t), allocatable :: paths(:)
    character(:), allocatable :: escaped
    character(longest_path) :: buffer
    integer :: i

    escaped = ""
    do i = 1, len(stem)
      if (scan(stem(i:i), "*?["//achar(92)) > 0) escaped = escaped//achar(92)
      escaped = escaped//stem(i:i)
    end do
    i = gs_find_paths(escaped//ending//c_null_char)
    allocate (paths(i))
    do i = 1, size(paths)
      call gs_found_path(i - 1, buffer, len(buffer))
      paths(i)%text = buffer(:index(buffer, c_null_char) - 1)
    end do
  end function paths_matching

  !> Absolute and without links; or as it is, if it does not exist.
  function real_path(path)
    character(*), intent(in) :: path
    character(:), allocatable :: real_path
    character(longest_path) :: buffer

    call gs_real_path(path//c_null_char, buffer, len(buffer))
    real_path = buffer(:index(buffer, c_null_char) - 1)
  end function real_path

  !> Of the file or directory that a path leads to.
  function last_name(path) result(name)
    character(*), intent(in) :: path
    character(:), allocatable :: name

    name = real_path(path)
    name = name(:verify(name, "/", back=.true.))
    name = name(index(name, "/", back=.true.) + 1:)
  end function last_name

  subroutine remove_files(stem, ending)
    character(*), intent(in) :: stem, ending
    type(string_t), allocatable :: paths(:)
    integer :: i

    allocate (paths, source=paths_matching(stem, ending))
    do i = 1, size(paths)
      call gs_remove_file(paths(i)%text//c_null_char)
    end do
  end subroutine remove_files

  !> Shows whether a file could be written and published, and leaves nothing behind.
  subroutine try_file(path, error)
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error

    if (.not. error%raised()) call check_write(gs_can_replace(path//c_null_char), path, error)
    if (.not. error%raised()) call write_draft(path, "", error)
    call remove_files(draft(path), "")
  end subroutine try_file

  subroutine enter_directory_of(path, error)
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error

    call check_write(gs_enter_directory(path(:index(path, "/", back=.true.))//"."//c_null_char), path, error)
  end subroutine enter_directory_of

  subroutine check_write(code, path, error)
    integer, intent(in) :: code
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error

    if (code /= 0) call error%fail("cannot write "//path//": "//reason(code))
  end subroutine check_write

  !> What an errno value means.
  function reason(code) result(text)
    integer, intent(in) :: code
    character(:), allocatable :: text
    character(200) :: buffer

    call gs_error_text(code, buffer, len(buffer))
    text = buffer(:index(buffer, c_null_char) - 1)
  end function reason
end module gs_files
