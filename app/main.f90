!> The program: obeys its command line, prints any error once, and ends with that error's status on every rank.
program gyroshift
  use, intrinsic :: ieee_arithmetic, only: ieee_set_underflow_mode
  use, intrinsic :: iso_fortran_env, only: error_unit
  use gs_commands, only: obey_command_line
  use gs_errors, only: error_t
  use gs_factory, only: finish_shifters
  use gs_group, only: group_t, world_group
  use gs_launch, only: exit_program, start_mpi
  use gs_precision, only: is_single
  use gs_text, only: newline, split, string_t
  implicit none (type, external)

  type(group_t) :: world
  type(error_t) :: error
  type(string_t), allocatable :: lines(:)
  integer :: i

  ! A subnormal number can slow a loop a hundredfold, and matters to no result. Threads inherit the mode.
  if (is_single) call ieee_set_underflow_mode(gradual=.false.)
  call start_mpi()
  world = world_group()
  call obey_command_line(world, error)
  if (error%raised() .and. world%rank == 0) then
    lines = split(error%text(), newline)
    write (error_unit, "(2a)") ("gyroshift: error: ", lines(i)%text, i=1, size(lines))
    flush (error_unit)
  end if
  call world%barrier()
  call exit_program(error%kind, finish_shifters)
end program gyroshift
