!> The polynomial elementary functions against the compiler's, and the exact sums.
program test_arithmetic
  use gs_elementary, only: cos_turns, exp_negative, inverse_root, sin_turns
  use gs_exact_sum, only: add_lanes, add_terms, carry, lanes, quanta_per_unit, total
  use gs_kinds, only: dp, i8, two_pi
  use gs_precision, only: block_size, is_single, wp
  use test_checks, only: check, check_below, check_close, finish_tests, start_tests, stored_in_single
  use test_fixtures, only: noise
  implicit none (type, external)

  integer, parameter :: count = 200*block_size

  call start_tests()
  call sine_and_cosine()
  call exponential()
  call roots()
  call sums_ignore_order()
  call sums_keep_small_terms()
  call sums_by_bin()
  call finish_tests()

contains

  subroutine sine_and_cosine()
    real(wp), dimension(count) :: turns, sine, cosine
    integer :: i

    turns = real(2*noise(count), wp)
    turns(:33) = [(i/8.0_wp, i=-16, 16)]  ! where the range reduction changes branch
    do i = 1, count, block_size
      call sin_turns(turns(i:), sine(i:))
      call cos_turns(turns(i:), cosine(i:))
    end do
    call check_close("sine", real(sine, dp), sin(two_pi*turns), max(1.0e-14_dp, 4*stored_in_single))
    call check_close("cosine", real(cosine, dp), cos(two_pi*turns), max(1.0e-14_dp, 4*stored_in_single))
  end subroutine sine_and_cosine

  subroutine exponential()
    real(wp), dimension(count) :: x, decay
    integer :: i

    x = real(merge(30, 200, is_single)*noise(count)**4, wp)
    x(:3) = [0.0_wp, 1.0e3_wp, 1.0e30_wp]
    do i = 1, count, block_size
      call exp_negative(x(i:), decay(i:))
    end do
    call check_below("exp(-x), relative to its value", decay(4:)*exp(real(x(4:), dp)) - 1, &
                     max(1.0e-13_dp, 4*stored_in_single))
    call check_close("exp(0)", real(decay(1), dp), 1.0_dp, real(epsilon(x), dp))
    call check_below("exp(-x) far below its range", real(decay(2:3), dp), merge(1.0e-15_dp, 1.0e-99_dp, is_single))
  end subroutine exponential

  subroutine roots()
    real(wp), dimension(count) :: x, y
    integer :: i

    x = real(exp(60*noise(count)), wp)
    x(1) = 0
    do i = 1, count, block_size
      call inverse_root(x(i:), y(i:))
    end do
    call check_below("1/sqrt(x), relative to its value", y(2:)*sqrt(real(x(2:), dp)) - 1, &
                     max(1.0e-15_dp, stored_in_single))
    call check("it is finite at 0", y(1) < huge(y))
  end subroutine roots

  !> To one sum, through the last lane.
  subroutine add_all(words, terms, quanta)
    integer(i8), intent(inout) :: words(2)
    real(dp), intent(in) :: terms(:), quanta
    integer(i8) :: sums(lanes, 2, 1)

    sums(:, :, 1) = spread(words, 1, lanes)
    call add_lanes(sums, spread(0, 1, size(terms)), spread(terms, 1, lanes), quanta)
    words = sums(lanes, :, 1)
  end subroutine add_all

  subroutine sums_ignore_order()
    real(dp) :: terms(count), quanta
    integer(i8) :: forward(2), backward(2), parts(2, 3)
    integer :: part

    terms = noise(count)**9
    quanta = quanta_per_unit(maxval(abs(terms)), 60)
    forward = 0
    backward = 0
    parts = 0
    call add_all(forward, terms, quanta)
    call add_all(backward, terms(count:1:-1), quanta)
    do part = 1, 3
      call add_all(parts(:, part), terms(part::3), quanta)
      parts(:, part) = carry(parts(:, part))
    end do
    call check_close("an exact sum is the sum", total(forward, quanta), sum(terms), 1.0e-12_dp)
    call check("backwards, it has the same bits", all(carry(backward) == carry(forward)))
    call check("in three parts, it has the same bits", all(carry(sum(parts, dim=2)) == carry(forward)))
  end subroutine sums_ignore_order

  !> In floating point the small term would be lost, and the large ones would overflow one 64-bit integer.
  subroutine sums_keep_small_terms()
    real(dp), parameter :: small = -2.0_dp**(-55)
    real(dp) :: quanta
    integer(i8) :: words(2)

    quanta = quanta_per_unit(0.75_dp, 60)
    call check_close("the quantum is a power of two", quanta, 2.0_dp**60, 0.0_dp)
    words = 0
    call add_all(words, [spread(0.75_dp, 1, count), small], quanta)
    call check_close("a sum past 2^63 quanta", total(words, quanta), 0.75_dp*count, 0.0_dp)
    call add_all(words, spread(-0.75_dp, 1, count), quanta)
    call check_close("large terms cancel exactly", total(words, quanta), small, 0.0_dp)
    call check("weights of zero have a finite quantum", quanta_per_unit(0.0_dp, 60) < huge(quanta))
  end subroutine sums_keep_small_terms

  subroutine sums_by_bin()
    real(dp) :: terms(count), quanta
    integer(i8) :: sums(2, 0:4)
    integer :: bin(count), i

    terms = noise(count)
    bin = [(mod(i, 5), i=1, count)]
    quanta = quanta_per_unit(1.0_dp, 50)
    sums = 0
    call add_terms(sums, bin, terms, quanta)
    call check_close("sums by bin", [(total(sums(:, i), quanta), i=0, 4)], [(sum(terms, bin == i), i=0, 4)], 1.0e-12_dp)
  end subroutine sums_by_bin
end program test_arithmetic
