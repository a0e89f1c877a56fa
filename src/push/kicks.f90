!> What a Maxwellian background does to an ion's velocity in a short time dt. With x = v/sqrt(2), at most 10,
!>
!>   Phi' = 2 x exp(-x^2)/sqrt(pi),   Phi = erf(x) - Phi',   nu = 1.88 dt/(tau_ii x^3),
!>   F = 2 Phi,   G = (1 - 1/(2 x^2)) Phi + Phi',   H = Phi/x^2,
!>
!> the velocity loses nu F of itself, and gets random kicks of variance nu H v^2 along it and nu G v^2 in each direction
!> across. Taken in three dimensions the kicks stay small as v goes to 0, and v_perp^2 stays positive. The loss has a
!> term of second order, so that the mean energy changes at its exact rate.
module gs_kicks
  use gs_elementary, only: inverse_root
  use gs_kinds, only: dp, i8, two_pi
  use gs_precision, only: block_size, wp
  implicit none (type, external)
  private
  public :: new_kicks

  !> The functions of x are polynomials in t = 2 (1 + knee/10) x/(x + knee) - 1, through their values at Chebyshev's
  !> points. They are good to 0.3% up to x = 4.
  integer, parameter :: terms = 12, along = 1, across = 2, energy = 3
  real(dp), parameter :: knee = 3, fastest = 10, stretch = 2*(1 + knee/fastest)

  type, public :: kicks_t
    private
    real(wp) :: fit(terms, 3)  !< of t^0, t^1, ...: the kicks' deviations over sqrt(rate), and (Phi - Phi')/x
  contains
    procedure, non_overridable, public :: apply
  end type kicks_t

contains

  pure type(kicks_t) function new_kicks() result(self)
    real(dp) :: t(terms), basis(terms), fit(terms, 3), x, phi, phi_prime
    integer :: i, j

    t = [(cos(two_pi*(i - 0.5_dp)/(2*terms)), i=1, terms)]
    fit = 0
    do i = 1, terms
      basis = [1.0_dp, (0.0_dp, j=2, terms)]  ! Lagrange's
      do j = 1, terms
        if (j /= i) basis = (eoshift(basis, -1) - t(j)*basis)/(t(i) - t(j))
      end do
      x = knee*(t(i) + 1)/(stretch - (t(i) + 1))
      phi_prime = 2*x*exp(-x**2)/sqrt(two_pi/2)
      phi = erf(x) - phi_prime
      fit(:, along) = fit(:, along) + basis*sqrt(2*phi/x**3)
      fit(:, across) = fit(:, across) + basis*sqrt(2*((1 - 0.5_dp/x**2)*phi + phi_prime)/x)
      fit(:, energy) = fit(:, energy) + basis*(phi - phi_prime)/x
    end do
    self%fit = real(fit, wp)
  end function new_kicks

  !> `rate` is nu x^3, `size` its root, and `square` v_perp^2. The shapes are 2 Phi v_par/x^3 and (Phi - Phi')/x,
  !> before the kick.
  pure subroutine apply(self, bits, rate, size, parallel, square, new_parallel, new_square, momentum_shape, &
                        energy_shape)
    class(kicks_t), intent(in) :: self
    integer(i8), intent(in) :: bits(block_size)
    real(wp), intent(in), dimension(block_size) :: rate, size, parallel, square
    real(wp), intent(out), dimension(block_size) :: new_parallel, new_square, momentum_shape, energy_shape
    real(wp), dimension(block_size) :: speed, per_speed, per_v_perp
    real(wp) :: fit(terms, 3), f(3), x, t, drag, forward, sideways, outward, v_perp
    integer :: i, k

    fit = self%fit
    speed = parallel**2 + square
    call inverse_root(speed, per_speed)
    call inverse_root(square, per_v_perp)
    speed = speed*per_speed
    do i = 1, block_size
      x = min(speed(i)*sqrt(0.5_wp), real(fastest, wp))
      t = real(stretch, wp)*x/(x + real(knee, wp)) - 1
      f = fit(terms, :)
      !GCC$ unroll 16
      do k = terms - 1, 1, -1
        f = fit(k, :) + t*f
      end do
      drag = f(along)**2  ! nu H v^2 is nu F, as the Maxwellian's balance requires
      forward = speed(i)*(1 - rate(i)*drag*(1 + 0.5_wp*rate(i)*drag)) + size(i)*f(along)*uniform(bits(i), 0)
      sideways = size(i)*f(across)*uniform(bits(i), 1)
      outward = size(i)*f(across)*uniform(bits(i), 2)
      v_perp = square(i)*per_v_perp(i)
      new_parallel(i) = (forward*parallel(i) - sideways*v_perp)*per_speed(i)
      new_square(i) = ((forward*v_perp + sideways*parallel(i))*per_speed(i))**2 + outward**2
      momentum_shape(i) = drag*parallel(i)
      energy_shape(i) = f(energy)
    end do
  end subroutine apply

  !> One of three numbers in 64 bits, with mean 0 and variance 1.
  pure real(wp) function uniform(bits, which)
    integer(i8), intent(in) :: bits
    integer, intent(in) :: which

    uniform = (real(int(ibits(bits, 21*which, 21)), wp) - (2.0_wp**20 - 0.5_wp))*(sqrt(12.0_wp)/2.0_wp**21)
  end function uniform
end module gs_kicks
