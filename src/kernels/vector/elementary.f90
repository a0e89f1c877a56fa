!> Elementary functions of a block of markers, as polynomials that vectorise and need no math library.
!> Each is good to about 1e-14 in double precision, and to a few roundings in single.
module gs_elementary
  use gs_kinds, only: dp
  use gs_precision, only: block_size, is_single, wp
  implicit none (type, external)
  private
  public :: cos_turns, sin_turns, exp_negative, inverse_root

  !> (x + rounder) - rounder is x rounded to a whole number, and the low bits of x + rounder are that number.
  real(wp), parameter :: rounder = 1.5_wp*2.0_wp**(digits(1.0_wp) - 1)

  !> In elementary_bits.c.
  interface
    pure subroutine inverse_root(x, y) bind(c, name="gs_inverse_root")
      import :: block_size, wp
      implicit none (type, external)
      real(wp), intent(in) :: x(block_size)
      real(wp), intent(out) :: y(block_size)
    end subroutine inverse_root

    pure subroutine exp_negative(x, decay) bind(c, name="gs_exp_negative")
      import :: block_size, wp
      implicit none (type, external)
      real(wp), intent(in) :: x(block_size)
      real(wp), intent(out) :: decay(block_size)
    end subroutine exp_negative
  end interface

contains

  !> cos(2 pi t)
  pure subroutine cos_turns(t, cosine)
    real(wp), intent(in) :: t(block_size)
    real(wp), intent(out) :: cosine(block_size)
    integer :: i

    do i = 1, block_size
      cosine(i) = quarter_sine(0.25_wp - abs(t(i) - ((t(i) + rounder) - rounder)))
    end do
  end subroutine cos_turns

  !> sin(2 pi t)
  pure subroutine sin_turns(t, sine)
    real(wp), intent(in) :: t(block_size)
    real(wp), intent(out) :: sine(block_size)

    call cos_turns(t - 0.25_wp, sine)
  end subroutine sin_turns

  !> sin(2 pi t) for |t| <= 1/4: a Chebyshev fit in t^2.
  pure real(wp) function quarter_sine(t)
    real(wp), intent(in) :: t
    real(dp), parameter :: fine(8) = [6.283185307179585_dp, -41.341702240398284_dp, 81.60524927557977_dp, &
                                      -76.70585968962867_dp, 42.05868995395094_dp, -15.09450614073429_dp, &
                                      3.817365633469135_dp, -0.6925067010720717_dp]
    real(dp), parameter :: coarse(8) = [6.28318528_dp, -41.34168067_dp, 81.60248074_dp, -76.58128456_dp, &
                                        39.76072208_dp, 0.0_dp, 0.0_dp, 0.0_dp]
    real(wp), parameter :: c(8) = real(merge(coarse, fine, is_single), wp)
    integer, parameter :: terms = merge(5, 8, is_single)
    integer :: k

    quarter_sine = c(terms)
    do k = terms - 1, 1, -1
      quarter_sine = c(k) + (t*t)*quarter_sine
    end do
    quarter_sine = t*quarter_sine
  end function quarter_sine
end module gs_elementary
