!> The magnetic equilibrium, in Boozer coordinates: all that the program knows of the plasma's shape. The radius r
!> labels a surface by its toroidal flux, psi = r^2/2. Angles are in radians here.
!>
!> It is a table, or else concentric circles with B = 1/(1 + r cos(theta)) and q = q0 + q1 r/a + q2 (r/a)^2. The
!> kernels have a copy in their own precision.
module gs_equilibrium
  use gs_kinds, only: dp, two_pi
  use gs_settings, only: settings_t
  use gs_surface, only: place_t, stretch_t, surface_t
  use gs_table, only: new_table, nodes_t, table_t
  implicit none (type, external)
  private
  public :: circles, tabulated, quadratic

  type, public :: equilibrium_t
    real(dp) :: minor_radius               !< a
    real(dp) :: farthest_psi               !< beyond which a marker has left the torus
    real(dp) :: q_powers(0:2) = 0          !< of circles: the coefficients of powers of r
    type(table_t), allocatable :: table
  contains
    procedure, non_overridable :: surface, q, inverse_b, volume_shares, stretch, place
  end type equilibrium_t

contains

  pure type(equilibrium_t) function circles(settings) result(self)
    type(settings_t), intent(in) :: settings

    self%minor_radius = settings%a
    self%q_powers = settings%q/[1.0_dp, settings%a, settings%a**2]
    self%farthest_psi = 0.49_dp  ! B has no meaning from r = R0 on
  end function circles

  pure type(equilibrium_t) function tabulated(nodes) result(self)
    type(nodes_t), intent(in) :: nodes

    self%minor_radius = nodes%minor_radius
    self%farthest_psi = (2*nodes%minor_radius)**2/2
    self%table = new_table(nodes)
  end function tabulated

  !> As in GTC, the circles' polarisation is of lowest order in r.
  elemental type(surface_t) function surface(self, r)
    class(equilibrium_t), intent(in) :: self
    real(dp), intent(in) :: r

    if (allocated(self%table)) then
      surface = self%table%surface(r)
    else
      surface = surface_t(q=quadratic(self%q_powers, r), polarisation=1, least_inverse_b=1 - r, most_inverse_b=1 + r, &
                          mean_inverse_b2=1 + r**2/2, most_stretch=1)
    end if
  end function surface

  elemental real(dp) function q(self, r)
    class(equilibrium_t), intent(in) :: self
    real(dp), intent(in) :: r
    type(surface_t) :: whole

    whole = self%surface(r)
    q = whole%q
  end function q

  elemental real(dp) function inverse_b(self, r, theta)
    class(equilibrium_t), intent(in) :: self
    real(dp), intent(in) :: r, theta

    if (allocated(self%table)) then
      inverse_b = self%table%inverse_b(r, theta)
    else
      inverse_b = 1 + r*cos(theta)
    end if
  end function inverse_b

  !> Of the volume of a surface, for points at 2 pi (j + offset)/count. The Jacobian is (g q + I)/B^2.
  pure function volume_shares(self, r, count, offset) result(share)
    class(equilibrium_t), intent(in) :: self
    real(dp), intent(in) :: r, offset
    integer, intent(in) :: count
    real(dp) :: share(count)
    integer :: j

    if (allocated(self%table)) then
      share = self%table%inverse_b(r, [(two_pi*((j + offset)/count), j=0, count - 1)])**2
    else
      share = [((1 + r*cos(two_pi*((j + offset)/count)))**2, j=0, count - 1)]
    end if
    share = share/sum(share)
  end function volume_shares

  elemental type(stretch_t) function stretch(self, r, theta)
    class(equilibrium_t), intent(in) :: self
    real(dp), intent(in) :: r, theta

    if (allocated(self%table)) then
      stretch = self%table%stretch(r, theta)
    else
      stretch = stretch_t(across=1, along=1, skew=0)
    end if
  end function stretch

  elemental type(place_t) function place(self, r, theta, zeta)
    class(equilibrium_t), intent(in) :: self
    real(dp), intent(in) :: r, theta, zeta

    if (allocated(self%table)) then
      place = self%table%place(r, theta, zeta)
    else
      place = place_t(major_radius=1 + r*cos(theta), height=r*sin(theta), azimuth=zeta)
    end if
  end function place

  pure real(dp) function quadratic(coefficient, r)
    real(dp), intent(in) :: coefficient(0:2), r

    quadratic = coefficient(0) + r*(coefficient(1) + r*coefficient(2))
  end function quadratic
end module gs_equilibrium
