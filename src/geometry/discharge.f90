!> A discharge's profiles against r/a, in the units of their file; see docs/profiles.md.
module gs_discharge
  use gs_kinds, only: dp
  use gs_spline, only: new_spline, slopes_at, spline_t, value_at
  implicit none (type, external)
  private
  public :: new_curve

  !> A positive quantity, as a spline of its logarithm.
  type, public :: curve_t
    real(dp), private :: first, step
    type(spline_t), private :: logarithm
  contains
    procedure, non_overridable :: at, steepness
  end type curve_t

  type, public :: discharge_t
    real(dp) :: ends(2)
    real(dp), allocatable :: mass(:), charge(:)   !< of the main ions, and then of the impurities
    type(curve_t), allocatable :: temperature(:)  !< likewise
    type(curve_t), allocatable :: impurity_density(:)
    type(curve_t) :: electron_density, electron_temperature
    real(dp) :: minor_radius = 0                  !< of the equilibrium that they belong to; 0 if they suit any
    type(curve_t) :: q                            !< likewise
  end type discharge_t

contains

  pure type(curve_t) function new_curve(ends, values) result(self)
    real(dp), intent(in) :: ends(2), values(:)

    self%first = ends(1)
    self%step = (ends(2) - ends(1))/(size(values) - 1)
    self%logarithm = new_spline(reshape(log(values), [1, size(values)]))
  end function new_curve

  elemental real(dp) function at(self, x)
    class(curve_t), intent(in) :: self
    real(dp), intent(in) :: x

    at = exp(value_at(self%logarithm, 0.0_dp, (x - self%first)/self%step))
  end function at

  !> a/L
  elemental real(dp) function steepness(self, x)
    class(curve_t), intent(in) :: self
    real(dp), intent(in) :: x
    real(dp) :: slopes(2)

    slopes = slopes_at(self%logarithm, 0.0_dp, (x - self%first)/self%step)
    steepness = -slopes(2)/self%step
  end function steepness
end module gs_discharge
