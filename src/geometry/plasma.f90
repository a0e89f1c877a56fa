!> The equilibrium and the constants that all species share, in the units of docs/model.md. The gradients have the
!> envelope S = exp(-((r - r_c)/r_w)^6).
module gs_plasma
  use gs_deck, only: deck_t
  use gs_equilibrium, only: equilibrium_t
  use gs_kinds, only: dp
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

  pure type(plasma_t) function new_plasma(deck, equilibrium) result(p)
    type(deck_t), intent(in) :: deck
    type(equilibrium_t), intent(in) :: equilibrium
    real(dp) :: a

    p%equilibrium = equilibrium
    a = equilibrium%minor_radius
    p%rho = 102*sqrt(deck%number("aion")*deck%number("temperature")) &
            /(deck%number("qion")*deck%number("b0")*deck%number("r0"))
    p%tau = deck%number("tite")/deck%number("qion")
    if (deck%whole("nhybrid") > 0) p%tau = -p%tau*deck%number("qelectron")
    p%minor_radius = a
    p%inner_wall = a*deck%number("a0")
    p%outer_wall = a*deck%number("a1")
    p%flow = [deck%number("flow0"), deck%number("flow1")/a, deck%number("flow2")/a**2]
    p%envelope_centre = deck%number("rc")*(p%inner_wall + p%outer_wall)
    p%envelope_sharpness = 0
    if (deck%whole("nbound") > 0) p%envelope_sharpness = 1/(deck%number("rw")*(p%outer_wall - p%inner_wall))
    p%velocity_cutoff = deck%number("umax")
    if (deck%is_set("dt")) then
      p%dt = deck%number("dt")
    else
      p%dt = deck%number("tstep")/max(deck%number("kappati"), tiny(a)**0.25_dp)  ! the checks refuse kappati <= 0
    end if
    p%nonlinear = deck%whole("nonlinear") == 1
    p%parallel_nonlinearity = merge(deck%number("paranl"), 0.0_dp, p%nonlinear)
    p%heat_bath_rate = merge(deck%number("heat_bath_rate"), 0.0_dp, p%nonlinear .and. deck%whole("fixed_Tprofile") > 0)
    p%collision_rate = 0
    if (deck%number("tauii") > 0) p%collision_rate = collision_rate(deck)
    p%collided = p%collision_rate > 0
    p%zonal_start = deck%text("perturbation") == "zonal"
    p%zonal_flow_acts = p%zonal_start .or. (p%nonlinear .and. deck%whole("mode00") == 1)
  end function new_plasma

  pure function wall_psi(self)
    class(plasma_t), intent(in) :: self
    real(dp) :: wall_psi(2)

    wall_psi = [self%inner_wall, self%outer_wall]**2/2
  end function wall_psi

  !> In seconds, eV and cm; the ions' density is n/z. It is not positive if the Coulomb logarithm is not.
  pure real(dp) function collision_rate(deck)
    type(deck_t), intent(in) :: deck
    real(dp) :: logarithm, thermal_speed

    associate (t => deck%number("temperature"), n => deck%number("edensity0"), z => deck%number("qion"), &
               a => deck%number("aion"))
      logarithm = 23 - log(z**2.5_dp*sqrt(n)/t**1.5_dp)
      thermal_speed = 102*9580*sqrt(t/a)
      collision_rate = n*logarithm*z**3/(2.09e7_dp*t**1.5_dp*sqrt(a))*(deck%number("r0")/thermal_speed) &
                       /max(deck%number("tauii"), 1.0e-100_dp)
    end associate
  end function collision_rate
end module gs_plasma
