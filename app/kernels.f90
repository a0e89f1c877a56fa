!> gyroshift-kernels: replays the calls that `gyroshift capture` has saved, on one thread, and checks and times them.
program gyroshift_kernels
  use, intrinsic :: ieee_arithmetic, only: ieee_set_underflow_mode
  use, intrinsic :: iso_fortran_env, only: error_unit
  use gs_capture_file, only: capture_file_t, capture_name
  use gs_kernel_call, only: bytes_moved, call_t, deviation, operations, perform
  use gs_kernels, only: kernels_t
  use gs_kinds, only: dp
  use gs_operands, only: geometry_t
  use gs_precision, only: is_single, precision_name
  use gs_tables, only: new_tables
  implicit none (type, external)

  character(*), parameter :: usage = "gyroshift-kernels DIR [--kernels plain|vector], with a DIR of `gyroshift capture`"
  character(:), allocatable :: path, wanted
  type(capture_file_t) :: file
  type(geometry_t) :: geometry
  type(kernels_t) :: kernels
  type(call_t) :: c
  real(dp) :: tolerance, rounding
  logical :: all_right = .true.

  if (is_single) call ieee_set_underflow_mode(gradual=.false.)
  call read_arguments()
  call file%open(path, reading=.true.)
  call file%pass_geometry(geometry)
  if (allocated(file%problem)) call give_up(2, path//" "//file%problem)
  kernels%tables = new_tables(geometry)
  tolerance = merge(2.0e-3_dp, 1.0e-8_dp, is_single .or. file%real_bytes == 4)
  rounding = merge(real(epsilon(1.0), dp), epsilon(1.0_dp), is_single .or. file%real_bytes == 4)
  print "(5a, es7.1)", "captured in ", merge("single", "double", file%real_bytes == 4), " precision, replayed in ", &
    precision_name, "; tolerance ", tolerance
  print "(a)", "kernel     species    kind      markers  ns/marker  operations/marker  bytes/marker  deviation"
  do
    call file%pass_call(geometry%mesh_t, c)
    if (allocated(file%problem) .or. c%kernel == "end") exit
    if (wanted /= "vector") call replay(plain=.true.)
    if (wanted /= "plain") call replay(plain=.false.)
  end do
  call file%close()
  if (allocated(file%problem)) call give_up(2, path//" "//file%problem)
  if (.not. all_right) call give_up(1, "a result is wrong")

contains

  subroutine read_arguments()
    character(4096) :: word
    integer :: i

    path = ""
    wanted = "both"
    do i = 1, command_argument_count()
      call get_command_argument(i, word)
      if (word == "--help" .or. word == "-h") then
        print "(a)", usage
        stop
      else if (index(word, "--kernels=") == 1 .or. word == "--kernels") then
        wanted = trim(word(len("--kernels=") + 1:))
      else if (len(wanted) == 0) then
        wanted = trim(word)
      else if (len(path) == 0 .and. word(1:1) /= "-") then
        path = trim(word)//"/"//capture_name
      else
        call give_up(2, "'"//trim(word)//"' has no place in: "//usage)
      end if
    end do
    if (len(path) == 0) call give_up(2, "no directory was given: "//usage)
    if (wanted /= "plain" .and. wanted /= "vector" .and. wanted /= "both") then
      call give_up(2, "the kernels are plain or vector, not '"//wanted//"'")
    end if
  end subroutine read_arguments

  !> The time is the least of up to five tries, as many as a second allows.
  subroutine replay(plain)
    logical, intent(in) :: plain
    real(dp), allocatable :: results(:, :)
    real(dp) :: seconds(5), off
    integer :: try

    kernels%plain = plain
    do try = 1, size(seconds)
      call perform(kernels, c, results, seconds(try))
      if (sum(seconds(:try)) > 1 .or. try == size(seconds)) exit
    end do
    off = deviation(c, results, rounding)
    all_right = all_right .and. off <= tolerance
    print "(a11, a11, a6, i11, f11.2, i19, f14.1, es11.1, 2x, a)", &
      merge("push "//achar(iachar("0") + c%stage)//" ", "deposit", c%kernel == "push")//"    ", c%species//"  ", &
      merge("plain ", "vector", plain), c%count, 1.0e9_dp*minval(seconds(:try))/max(c%count, 1), &
      operations(c, geometry, kernels%plain), bytes_moved(c, geometry), min(off, 9.9e99_dp), &
      merge("right", "WRONG", off <= tolerance)
  end subroutine replay

  subroutine give_up(status, message)
    integer, intent(in) :: status
    character(*), intent(in) :: message

    write (error_unit, "(2a)") "gyroshift-kernels: error: ", message
    stop status, quiet=.true.
  end subroutine give_up
end program gyroshift_kernels
