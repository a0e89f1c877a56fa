!> A tabulated equilibrium: splines through values at equal steps of r, from the axis on, and of Boozer's theta.
module gs_table
  use gs_kinds, only: dp, two_pi
  use gs_spline, only: new_spline, slopes_at, spline_t, value_at
  use gs_surface, only: place_t, stretch_t, surface_t
  implicit none (type, external)
  private
  public :: new_table

  !> The numbers of an equilibrium file; see docs/equilibrium.md.
  type, public :: nodes_t
    real(dp) :: minor_radius = 0, last_radius = 0
    real(dp), allocatable, dimension(:) :: q, g, i, polarisation           !< (surface)
    real(dp), allocatable, dimension(:, :) :: b, major_radius, height, nu  !< (angle, surface)
  end type nodes_t

  type, public :: table_t
    real(dp) :: last_radius, spacing
    real(dp) :: sense  !< 1 if theta runs anticlockwise in (R, Z), and -1 if not
    type(spline_t) :: inverse_q, g, i, b
    type(spline_t), private :: polarisation, least_inverse_b, mean_inverse_b2, major_radius, height, nu
    real(dp), allocatable, private :: most_inverse_b(:), most_stretch(:)
  contains
    procedure, non_overridable :: surface, inverse_b, stretch, place, area
    procedure, non_overridable, private :: value_of, find_tangents
  end type table_t

contains

  !> The caller has seen that B and q are positive. If `area` is not, the surfaces cross.
  pure type(table_t) function new_table(nodes) result(self)
    type(nodes_t), intent(in) :: nodes
    type(stretch_t) :: metric(256)
    integer :: last, j, k

    last = size(nodes%q) - 1
    self%last_radius = nodes%last_radius
    self%spacing = nodes%last_radius/last
    self%inverse_q = profile(1/nodes%q)
    self%g = profile(nodes%g)
    self%i = profile(nodes%i)
    self%polarisation = profile(nodes%polarisation)
    self%least_inverse_b = profile(1/maxval(nodes%b, dim=1))
    self%mean_inverse_b2 = profile(sum(1/nodes%b**2, dim=1)/size(nodes%b, 1))
    self%b = new_spline(nodes%b)
    self%major_radius = new_spline(nodes%major_radius)
    self%height = new_spline(nodes%height)
    self%nu = new_spline(nodes%nu)
    self%sense = sign(1.0_dp, sum(nodes%major_radius(:, last)*(cshift(nodes%height(:, last), 1) &
                                                               - cshift(nodes%height(:, last), -1))))
    allocate (self%most_inverse_b(0:last), self%most_stretch(0:last))
    do k = 0, last
      metric = self%stretch(k*self%spacing, [(two_pi*j/size(metric), j=1, size(metric))])
      self%most_stretch(k) = 1.02_dp*maxval(max(metric%across, metric%along))  ! for what lies between
      self%most_inverse_b(k) = 1/minval(nodes%b(:, k + 1))
      self%most_stretch(k) = maxval(self%most_stretch(max(k - 1, 0):k))
      self%most_inverse_b(k) = maxval(self%most_inverse_b(max(k - 1, 0):k))
    end do
  end function new_table

  pure type(spline_t) function profile(values)
    real(dp), intent(in) :: values(:)

    profile = new_spline(reshape(values, [1, size(values)]))
  end function profile

  elemental real(dp) function value_of(self, spline, r, theta)
    class(table_t), intent(in) :: self
    type(spline_t), intent(in) :: spline
    real(dp), intent(in) :: r, theta

    value_of = value_at(spline, theta*(spline%angles/two_pi), r/self%spacing)
  end function value_of

  elemental type(surface_t) function surface(self, r)
    class(table_t), intent(in) :: self
    real(dp), intent(in) :: r
    real(dp) :: outward
    integer :: k

    surface%q = 1/self%value_of(self%inverse_q, r, 0.0_dp)
    surface%g = self%value_of(self%g, r, 0.0_dp)
    surface%i = self%value_of(self%i, r, 0.0_dp)
    surface%polarisation = self%value_of(self%polarisation, r, 0.0_dp)
    surface%least_inverse_b = self%value_of(self%least_inverse_b, r, 0.0_dp)
    surface%mean_inverse_b2 = self%value_of(self%mean_inverse_b2, r, 0.0_dp)
    k = min(int(r/self%spacing), self%b%last - 1)
    outward = min(r/self%spacing - k, 1.0_dp)
    surface%most_inverse_b = dot_product([1 - outward, outward], self%most_inverse_b(k:k + 1))
    surface%most_stretch = self%most_stretch(k + 1)
  end function surface

  elemental real(dp) function inverse_b(self, r, theta)
    class(table_t), intent(in) :: self
    real(dp), intent(in) :: r, theta

    inverse_b = 1/self%value_of(self%b, r, theta)
  end function inverse_b

  !> Of (R, Z), with r and with r theta. On the axis they are those just beside it.
  pure subroutine find_tangents(self, r, theta, outward, around)
    class(table_t), intent(in) :: self
    real(dp), intent(in) :: r, theta
    real(dp), intent(out) :: outward(2), around(2)
    real(dp) :: x, per_radian, of_radius(2), of_height(2)

    x = min(max(r/self%spacing, 1.0_dp/16), real(self%b%last, dp))
    per_radian = self%b%angles/two_pi
    of_radius = slopes_at(self%major_radius, theta*per_radian, x)
    of_height = slopes_at(self%height, theta*per_radian, x)
    outward = [of_radius(2), of_height(2)]/self%spacing
    around = [of_radius(1), of_height(1)]*per_radian/(x*self%spacing)
  end subroutine find_tangents

  !> Of a poloidal plane, over r dr dtheta.
  elemental real(dp) function area(self, r, theta)
    class(table_t), intent(in) :: self
    real(dp), intent(in) :: r, theta
    real(dp) :: outward(2), around(2)

    call self%find_tangents(r, theta, outward, around)
    area = self%sense*(outward(1)*around(2) - outward(2)*around(1))
  end function area

  elemental type(stretch_t) function stretch(self, r, theta)
    class(table_t), intent(in) :: self
    real(dp), intent(in) :: r, theta
    real(dp), parameter :: least = 1.0e-12_dp  ! so that a table can be made before it is judged
    real(dp) :: outward(2), around(2), length, area

    call self%find_tangents(r, theta, outward, around)
    length = max(norm2(around), least)
    area = max(abs(outward(1)*around(2) - outward(2)*around(1)), least)
    stretch = stretch_t(across=length/area, along=1/length, skew=-dot_product(outward, around)/(length*area))
  end function stretch

  !> The azimuth has the sense that makes (r, theta, zeta) as handed as in circles.
  elemental type(place_t) function place(self, r, theta, zeta)
    class(table_t), intent(in) :: self
    real(dp), intent(in) :: r, theta, zeta

    place = place_t(self%value_of(self%major_radius, r, theta), self%value_of(self%height, r, theta), &
                    self%sense*(zeta - self%value_of(self%nu, r, theta)))
  end function place
end module gs_table
