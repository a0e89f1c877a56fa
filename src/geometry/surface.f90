!> What an equilibrium says of a flux surface, and of a point on it.
module gs_surface
  use gs_kinds, only: dp
  implicit none (type, external)
  private

  type, public :: surface_t
    real(dp) :: q
    real(dp) :: polarisation     !< the mean of |grad r|^2/B^2 over its volume, which shields a zonal density
    real(dp) :: least_inverse_b
    real(dp) :: most_inverse_b   !< on it or inside it
    real(dp) :: mean_inverse_b2  !< the mean of 1/B^2 over theta
    real(dp) :: most_stretch     !< the largest `across` or `along` on it or inside it
    real(dp) :: g = 1, i = 0     !< the currents
  end type surface_t

  !> The metric of a poloidal plane. A step of length l across the surfaces changes r by `across` l and r theta by
  !> `skew` l. One along a surface changes r theta by `along` l. So the area is r dr dtheta/(across along).
  type, public :: stretch_t
    real(dp) :: across, along, skew
  end type stretch_t

  !> In cylindrical coordinates.
  type, public :: place_t
    real(dp) :: major_radius, height, azimuth
  end type place_t
end module gs_surface
