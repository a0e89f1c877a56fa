!> One job at a time writes a run, a comparison or a benchmark to a directory. Rank 0 holds the lock.
module gs_lock
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_null_char
  use gs_errors, only: error_t
  use gs_files, only: check_write
  implicit none (type, external)
  private
  public :: check_lock, take_lock, drop_lock

  integer, parameter :: held_by_another = -1

  ! allow(assumed-size)
  interface
    integer(c_int) function gs_take_lock(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_take_lock

    integer(c_int) function gs_lock_is_held(path) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: path(*)
    end function gs_lock_is_held

    subroutine drop_lock() bind(c, name="gs_drop_lock")
      implicit none (type, external)
    end subroutine drop_lock
  end interface

contains

  !> Refuses a directory that is in use. It writes nothing.
  subroutine check_lock(directory, command, error)
    character(*), intent(in) :: directory, command
    type(error_t), intent(inout) :: error

    if (gs_lock_is_held(lock_file(directory, command)) /= 0) call refuse(directory, command, error)
  end subroutine check_lock

  subroutine take_lock(directory, command, error)
    character(*), intent(in) :: directory, command
    type(error_t), intent(inout) :: error
    integer :: code

    code = gs_take_lock(lock_file(directory, command))
    if (code == held_by_another) then
      call refuse(directory, command, error)
    else
      call check_write(code, "to "//directory, error)
    end if
  end subroutine take_lock

  pure function lock_file(directory, command)
    character(*), intent(in) :: directory, command
    character(:), allocatable :: lock_file

    lock_file = directory//"/."//command//".lock"//c_null_char
  end function lock_file

  subroutine refuse(directory, command, error)
    character(*), intent(in) :: directory, command
    type(error_t), intent(inout) :: error

    call error%refuse(directory//" is in use: another `gyroshift "//command//"` is writing to it; wait for that "// &
                      "job or stop it, or name another directory with --out")
  end subroutine refuse
end module gs_lock
