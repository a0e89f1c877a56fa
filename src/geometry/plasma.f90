!> The equilibrium, the species' backgrounds and the constants that they share, in the units of docs/model.md. The
!> gradients have the envelope S = exp(-((r - r_c)/r_w)^6).
module gs_plasma
  use gs_background, only: background_t, electron, main_ion, maxwellian_t, new_background
  use gs_equilibrium, only: equilibrium_t
  use gs_kinds, only: dp
  use gs_settings, only: settings_t
  implicit none (type, external)
  private
  public :: new_plasma

  type, public :: plasma_t
    type(equilibrium_t) :: equilibrium
    type(background_t), allocatable :: ions(:)  !< the main ones first
    type(background_t) :: electrons
    real(dp) :: rho                          !< the main ions' thermal gyroradius, in the middle
    real(dp) :: tau                          !< T_i/(Z T_e) there, for electrons of unit charge
    real(dp) :: electron_density             !< there, in cm^-3
    real(dp) :: minor_radius, inner_wall, outer_wall
    real(dp) :: flow(0:2)                    !< coefficients of powers of r
    real(dp) :: envelope_centre              !< r_c
    real(dp) :: envelope_sharpness           !< 1/r_w, or 0 for S = 1
    real(dp) :: velocity_cutoff
    real(dp) :: dt
    logical :: nonlinear
    real(dp) :: parallel_nonlinearity        !< P: `paranl` in a nonlinear run, else 0
    real(dp) :: heat_bath_rate               !< 0 if there is no heat bath
    real(dp) :: collision_rate               !< 1/tau_ii in the middle, or 0 without collisions
    real(dp) :: coulomb_logarithm = 1        !< there
    logical :: collided                      !< now or earlier, so that markers may be hotter than any loaded
    logical :: zonal_start                   !< the initial weights are a zonal wave, not noise
    logical :: zonal_flow_acts
  contains
    procedure, non_overridable :: wall_psi, shielding, collision_rate_at
  end type plasma_t

  !> How the plasma shields a charge at one radius; poisson.f90 has the equation.
  type, public :: shielding_t
    real(dp) :: adiabatic    !< A, the electrons' z^2 n/t
    real(dp) :: mass         !< M, the sum of m n over the ions
    real(dp) :: temperature  !< t, the main ions'
  end type shielding_t

contains

  !> A uniform one, of the main ions and electrons.
  pure type(plasma_t) function new_plasma(settings, equilibrium) result(p)
    type(settings_t), intent(in) :: settings
    type(equilibrium_t), intent(in) :: equilibrium
    real(dp) :: a

    p%equilibrium = equilibrium
    a = equilibrium%minor_radius
    p%rho = 102*sqrt(settings%aion*settings%temperature)/(settings%qion*settings%b0*settings%r0)
    p%tau = settings%tite/settings%qion
    if (settings%nhybrid > 0) p%tau = -p%tau*settings%qelectron
    p%electron_density = settings%edensity0
    p%minor_radius = a
    p%inner_wall = a*settings%a0
    p%outer_wall = a*settings%a1
    associate (s => settings, walls => [p%inner_wall, p%outer_wall])
      allocate (p%ions(1))
      p%ions(1) = new_background(main_ion, 1.0_dp, 1.0_dp, walls, [maxwellian_t(1, 1, s%kappan, s%kappati)])
      p%electrons = new_background(electron, merge(s%qelectron, -1.0_dp, s%nhybrid > 0)/s%qion, s%aelectron/s%aion, &
                                   walls, [maxwellian_t(-1, 1/s%tite, s%kappan, s%kappate)])
    end associate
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
    if (settings%tauii > 0) then
      p%coulomb_logarithm = 23 - log(settings%qion**2.5_dp*sqrt(settings%edensity0)/settings%temperature**1.5_dp)
      p%collision_rate = collision_rate(settings, p%coulomb_logarithm)
    end if
    p%collided = p%collision_rate > 0
    p%zonal_start = settings%perturbation == "zonal"
    p%zonal_flow_acts = p%zonal_start .or. (p%nonlinear .and. settings%mode00)
  end function new_plasma

  pure function wall_psi(self)
    class(plasma_t), intent(in) :: self
    real(dp) :: wall_psi(2)

    wall_psi = [self%inner_wall, self%outer_wall]**2/2
  end function wall_psi

  elemental type(shielding_t) function shielding(self, r)
    class(plasma_t), intent(in) :: self
    real(dp), intent(in) :: r
    type(maxwellian_t) :: ions(size(self%ions)), electrons

    ions = self%ions%at(r)
    electrons = self%electrons%at(r)
    shielding = shielding_t(-electrons%charge_density*self%tau/self%electrons%hotness(r), &
                            sum(ions%charge_density*self%ions%mass/self%ions%charge), ions(1)%temperature)
  end function shielding

  elemental real(dp) function collision_rate_at(self, r) result(rate)
    class(plasma_t), intent(in) :: self
    real(dp), intent(in) :: r
    type(maxwellian_t) :: ions

    ions = self%ions(1)%at(r)
    associate (n => ions%charge_density, t => ions%temperature)
      rate = self%collision_rate*n/t**1.5_dp*(1 - log(sqrt(n)/t**1.5_dp)/self%coulomb_logarithm)
    end associate
  end function collision_rate_at

  !> In seconds, eV and cm; the ions' density is n/z. It is not positive if the Coulomb logarithm is not.
  pure real(dp) function collision_rate(settings, logarithm)
    type(settings_t), intent(in) :: settings
    real(dp), intent(in) :: logarithm
    real(dp) :: thermal_speed

    associate (t => settings%temperature, n => settings%edensity0, z => settings%qion, a => settings%aion)
      thermal_speed = 102*9580*sqrt(t/a)
      collision_rate = n*logarithm*z**3/(2.09e7_dp*t**1.5_dp*sqrt(a))*(settings%r0/thermal_speed) &
                       /max(settings%tauii, 1.0e-100_dp)
    end associate
  end function collision_rate
end module gs_plasma
