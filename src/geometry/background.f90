!> A species' background: the Maxwellian that its markers depart from, at every radius between the walls. Charge, mass
!> and temperature are over the main ion's in the middle, and the gradients are -d/dr of the logarithms.
module gs_background
  use gs_kinds, only: dp
  implicit none (type, external)
  private
  public :: new_background

  !> Every species has a number. The impurities have those between these two.
  integer, parameter, public :: main_ion = 0, most_impurities = 4, electron = most_impurities + 1

  type, public :: maxwellian_t
    real(dp) :: charge_density = 1  !< z n; the electrons' is -1 in the middle
    real(dp) :: temperature = 1, density_gradient = 0, temperature_gradient = 0
  end type maxwellian_t

  !> Its own values are those of the middle.
  type, extends(maxwellian_t), public :: background_t
    integer :: number = main_ion
    real(dp) :: charge = 1, mass = 1
    type(maxwellian_t), allocatable :: nodes(:)  !< in equal steps from wall to wall; a uniform plasma has only one
    real(dp) :: walls(2) = [0, 1]
  contains
    procedure, non_overridable :: at, hotness, hottest, speed, gyroradius
  end type background_t

contains

  !> The count of nodes is odd, so that one lies in the middle.
  pure type(background_t) function new_background(number, charge, mass, walls, nodes) result(self)
    integer, intent(in) :: number
    real(dp), intent(in) :: charge, mass, walls(2)
    type(maxwellian_t), intent(in) :: nodes(:)

    self%maxwellian_t = nodes(size(nodes)/2 + 1)
    self%number = number
    self%charge = charge
    self%mass = mass
    self%walls = walls
    allocate (self%nodes, source=nodes)
  end function new_background

  !> Beyond a wall, that of the wall.
  elemental type(maxwellian_t) function at(self, r)
    class(background_t), intent(in) :: self
    real(dp), intent(in) :: r
    real(dp) :: x

    x = min(max((r - self%walls(1))/(self%walls(2) - self%walls(1)), 0.0_dp), 1.0_dp)*(size(self%nodes) - 1)
    associate (a => self%nodes(int(x) + 1), b => self%nodes(min(int(x) + 2, size(self%nodes))), part => x - aint(x))
      at = maxwellian_t(a%charge_density + part*(b%charge_density - a%charge_density), &
                        a%temperature + part*(b%temperature - a%temperature), &
                        a%density_gradient + part*(b%density_gradient - a%density_gradient), &
                        a%temperature_gradient + part*(b%temperature_gradient - a%temperature_gradient))
    end associate
  end function at

  !> The temperature over that of the middle.
  elemental real(dp) function hotness(self, r)
    class(background_t), intent(in) :: self
    real(dp), intent(in) :: r
    type(maxwellian_t) :: there

    there = self%at(r)
    hotness = there%temperature/self%temperature
  end function hotness

  elemental real(dp) function hottest(self)
    class(background_t), intent(in) :: self

    hottest = maxval(self%nodes%temperature)/self%temperature
  end function hottest

  !> The thermal speed in the middle, in v_ti. The species' velocities count in it.
  elemental real(dp) function speed(self)
    class(background_t), intent(in) :: self

    speed = sqrt(self%temperature/self%mass)
  end function speed

  !> At that speed, over the main ion's.
  elemental real(dp) function gyroradius(self)
    class(background_t), intent(in) :: self

    gyroradius = sqrt(self%temperature*self%mass)/abs(self%charge)
  end function gyroradius
end module gs_background
