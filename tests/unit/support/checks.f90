!> Assertions. Each prints one line, and `finish_tests` ends the program with status 1 if any has failed.
module test_checks
  use gs_kinds, only: dp
  use gs_launch, only: exit_program, start_mpi
  use gs_petsc, only: stop_petsc
  use gs_precision, only: is_single
  implicit none (type, external)
  private
  public :: start_tests, finish_tests, check, check_close, check_below, check_mean, check_second_order

  !> Every value is as expected, to a tolerance relative to the largest expected one, which must not be zero.
  interface check_close
    module procedure close_scalar, close_list, close_table
  end interface check_close

  !> In single precision no figure that passes through the markers is held closer than this. It is the tolerance of
  !> gyroshift-kernels: rounding to 1e-7, of a move that is 1e-3 of the place, or of a place among 1000 nodes.
  real(dp), parameter, public :: in_single = merge(2.0e-3_dp, 0.0_dp, is_single)

  !> And a stored number no closer than this.
  real(dp), parameter, public :: stored_in_single = merge(4.0e-7_dp, 0.0_dp, is_single)

  integer :: failures = 0

contains

  subroutine start_tests()
    call start_mpi()
  end subroutine start_tests

  subroutine finish_tests()
    use, intrinsic :: iso_fortran_env, only: output_unit

    print "(i0, a)", failures, " failed"
    flush (output_unit)
    call stop_petsc()
    call exit_program(min(failures, 1))
  end subroutine finish_tests

  subroutine check(name, holds)
    character(*), intent(in) :: name
    logical, intent(in) :: holds

    print "(2a)", merge("pass  ", "FAIL  ", holds), name
    if (.not. holds) failures = failures + 1
  end subroutine check

  !> No value is further from zero than the limit.
  subroutine check_below(name, values, limit)
    character(*), intent(in) :: name
    real(dp), intent(in) :: values(:), limit
    character(40) :: figures

    write (figures, "(a, es9.2, a, es9.2, a)") " (", maxval(abs(values)), ", limit", limit, ")"
    call check(name//trim(figures), size(values) > 0 .and. all(abs(values) <= limit))
  end subroutine check_below

  subroutine close_list(name, actual, expected, tolerance)
    character(*), intent(in) :: name
    real(dp), intent(in) :: actual(:), expected(:), tolerance

    if (size(actual) == size(expected) .and. any(abs(expected) > 0)) then
      call check_below(name, (actual - expected)/maxval(abs(expected)), tolerance)
    else
      call check(name//" (the sizes differ, or nothing but zero is expected)", .false.)
    end if
  end subroutine close_list

  subroutine close_scalar(name, actual, expected, tolerance)
    character(*), intent(in) :: name
    real(dp), intent(in) :: actual, expected, tolerance

    call close_list(name, [actual], [expected], tolerance)
  end subroutine close_scalar

  subroutine close_table(name, actual, expected, tolerance)
    character(*), intent(in) :: name
    real(dp), intent(in) :: actual(:, :), expected(:, :), tolerance

    call close_list(name, [actual], [expected], tolerance)
  end subroutine close_table

  !> The mean of independent samples is within four standard errors of its expectation.
  subroutine check_mean(name, samples, expected)
    character(*), intent(in) :: name
    real(dp), intent(in) :: samples(:), expected
    real(dp) :: mean

    mean = sum(samples)/size(samples)
    call check_below(name, [mean - expected], 4*norm2(samples - mean)/size(samples))
  end subroutine check_mean

  !> Each error is that of half the step of the one before it, and the order that they show is 2 +- 0.2. In single
  !> precision the rounding of a thousand steps hides the order, and they must only be no larger than that.
  subroutine check_second_order(name, errors)
    character(*), intent(in) :: name
    real(dp), intent(in) :: errors(:)
    real(dp), parameter :: rounding = 1000*epsilon(1.0)
    character(10*size(errors)) :: figures

    write (figures, "(*(es10.2))") errors
    if (is_single .and. maxval(errors) < rounding) then
      call check_below(name//" is lost in rounding:"//figures, errors, rounding)
      return
    end if
    call check_below(name//" is of second order:"//figures, &
                     log(errors(:size(errors) - 1)/max(errors(2:), tiny(errors)))/log(2.0_dp) - 2, 0.2_dp)
  end subroutine check_second_order
end module test_checks
