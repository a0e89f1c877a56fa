!> The equilibrium and the constants that all species share, in the units of docs/model.md. The gradients have the
!> envelope S = exp(-((r - r_c)/r_w)^6).
module gs_plasma
  use gs_equilibrium, only: equilibrium_t
  use gs_kinds, only: dp
  use gs_settings, only: settings_t
  implicit none (type, external)
  private
  public :: new_plasma

  type, public :: plasma_t
    type(equilibrium_t) :: equilibrium
    real(dp) :: rho                          !< thermal gyroradius
    real(dp) :: tau                          !< T_i/(Z T_e), for electrons of unit charge
    real(dp) :: minor_radius, inner_wall, outer_wall
    real(dp) :: flow(0:2)                    !< coefficients of powers of r
    real(dp) :: envelope_centre              !< r_c
    real(dp) :: envelope_sharpness           !< 1/r_w, or 0 for S = 1
    real(dp) :: velocity_cutoff
    real(dp) :: dt
    logical :: nonlinear
    real(dp) :: parallel_nonlinearity        !< P: `paranl` in a nonlinear run, else 0
    real(dp) :: heat_bath_rate               !< 0 if there is no heat bath
    real(dp) :: collision_rate               !< 1/tau_ii, or 0 without collisions
    logical :: collided                      !< now or earlier, so that markers may be hotter than any loaded
    logical :: zonal_start                   !< the initial weights are a zonal wave, not noise
    logical :: zonal_flow_acts
  contains
    procedure, non_overridable :: wall_psi
  end type plasma_t

contains

  pure type(plasma_t) function new_plasma(settings, equilibrium) result(p)
    type(settings_t), intent(in) :: settings
    type(equilibrium_t), intent(in) :: equilibrium
    real(dp) :: a

    p%equilibrium = equilibrium
    a = equilibrium%minor_radius
    p%rho = 102*sqrt(settings%aion*settings%temperature)/(settings%qion*settings%b0*settings%r0)
    p%tau = settings%tite/settings%qion
    if (settings%nhybrid > 0) p%tau = -p%tau*settings%qelectron
    p%minor_radius = a
    p%inner_wall = a*settings%a0
    p%outer_wall = a*settings%a1
    p%flow = settings%flow/[1.0_dp, a, a**2]
    p%envelope_centre = settings%rc*(p%inner_wall + p%outer_wall)
    p%envelope_sharpness = 0
    if (settings%nbound > 0) p%envelope_sharpness = 1/(settings%rw*(p%outer_wall - p%inner_wall))
    p%velocity_cutoff = settings%umax
    if (allocated(settings%dt)) then
      p%dt = settings%dt
    else
      p%dt = settings%tstep/max(settings%kappati, tiny(a)**0.25_dp)  ! the checks refuse kappati <= 0
    end if
    p%nonlinear = settings%nonlinear
    p%parallel_nonlinearity = merge(settings%paranl, 0.0_dp, p%nonlinear)
    p%heat_bath_rate = merge(settings%heat_bath_rate, 0.0_dp, p%nonlinear .and. settings%fixed_tprofile)
    p%collision_rate = 0
    if (settings%tauii > 0) p%collision_rate = collision_rate(settings)
    p%collided = p%collision_rate > 0
    p%zonal_start = settings%perturbation == "zonal"
    p%zonal_flow_acts = p%zonal_start .or. (p%nonlinear .and. settings%mode00)
  end function new_plasma

  pure function wall_psi(self)
    class(plasma_t), intent(in) :: self
    real(dp) :: wall_psi(2)

    wall_psi = [self%inner_wall, self%outer_wall]**2/2
  end function wall_psi

  !> In seconds, eV and cm; the ions' density is n/z. It is not positive if the Coulomb logarithm is not.
  pure real(dp) function collision_rate(settings)
    type(settings_t), intent(in) :: settings
    real(dp) :: logarithm, thermal_speed

    associate (t => settings%temperature, n => settings%edensity0, z => settings%qion, a => settings%aion)
      logarithm = 23 - log(z**2.5_dp*sqrt(n)/t**1.5_dp)
      thermal_speed = 102*9580*sqrt(t/a)
      collision_rate = n*logarithm*z**3/(2.09e7_dp*t**1.5_dp*sqrt(a))*(settings%r0/thermal_speed) &
                       /max(settings%tauii, 1.0e-100_dp)
    end associate
  end function collision_rate
end module gs_plasma
