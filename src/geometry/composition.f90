!> Gives a uniform plasma its profiles and its impurities. The keys say what holds in the middle between the walls, and
!> a discharge how that varies. The main ions make up the charge that the impurities leave.
module gs_composition
  use gs_background, only: background_t, electron, main_ion, maxwellian_t, new_background
  use gs_discharge, only: curve_t, discharge_t
  use gs_kinds, only: dp
  use gs_plasma, only: plasma_t
  use gs_settings, only: settings_t
  implicit none (type, external)
  private
  public :: compose, impurity_count

  !> Of a background with profiles. A marker takes the nearest, which is right to a few parts in 10,000.
  integer, parameter :: node_count = 1025

contains

  !> Those that the deck names, or else the discharge's. Some may have no density.
  pure integer function impurity_count(settings, discharge)
    type(settings_t), intent(in) :: settings
    type(discharge_t), intent(in), optional :: discharge

    impurity_count = size(settings%impurity_mass)
    if (impurity_count == 0 .and. present(discharge)) impurity_count = size(discharge%impurity_density)
  end function impurity_count

  subroutine compose(plasma, settings, discharge)
    type(plasma_t), intent(inout) :: plasma
    type(settings_t), intent(in) :: settings
    type(discharge_t), intent(in), optional :: discharge
    type(background_t), allocatable :: ions(:)
    type(maxwellian_t), allocatable :: main(:)
    real(dp), allocatable :: slope(:)
    integer :: k

    if (present(discharge)) then
      associate (e => plasma%electrons, d => discharge)
        plasma%electrons = new_background(electron, (e%charge), (e%mass), (e%walls), &
                                          measured(plasma, e%maxwellian_t, d%electron_density, d%electron_temperature))
        plasma%ions(1) = new_background(main_ion, 1.0_dp, 1.0_dp, e%walls, &
                                        measured(plasma, maxwellian_t(), d%electron_density, d%temperature(1)))
      end associate
    end if
    allocate (ions(0:impurity_count(settings, discharge)))
    main = plasma%ions(1)%nodes
    slope = main%charge_density*main%density_gradient
    do k = 1, ubound(ions, 1)
      ions(k) = impurity(plasma, settings, k, discharge)
      main%charge_density = main%charge_density - ions(k)%nodes%charge_density
      slope = slope - ions(k)%nodes%charge_density*ions(k)%nodes%density_gradient
    end do
    main%density_gradient = slope/max(main%charge_density, 1.0e-9_dp)
    ions(0) = new_background(main_ion, 1.0_dp, 1.0_dp, plasma%electrons%walls, main)
    plasma%ions = ions(pack([(k, k=0, ubound(ions, 1))], ions%charge_density > 0 .or. ions%number == main_ion))
  end subroutine compose

  !> One that the deck names has the profiles of the pure plasma's ions.
  type(background_t) function impurity(plasma, s, k, discharge)
    type(plasma_t), intent(in) :: plasma
    type(settings_t), intent(in) :: s
    integer, intent(in) :: k
    type(discharge_t), intent(in), optional :: discharge
    type(maxwellian_t), allocatable :: nodes(:)
    real(dp) :: mass, charge, density, temperature

    if (size(s%impurity_mass) > 0) then
      mass = s%impurity_mass(k)
      charge = s%impurity_charge(k)
      density = 0
      temperature = 1
      nodes = plasma%ions(1)%nodes
    else
      associate (d => discharge, x => (s%a0 + s%a1)/2)
        mass = d%mass(k + 1)
        charge = d%charge(k + 1)
        density = d%impurity_density(k)%at(x)/d%electron_density%at(x)
        temperature = d%temperature(k + 1)%at(x)/d%temperature(1)%at(x)
        nodes = measured(plasma, maxwellian_t(), d%impurity_density(k), d%temperature(k + 1))
      end associate
    end if
    if (size(s%impurity_density) > 0) density = s%impurity_density(k)
    if (size(s%impurity_temperature) > 0) temperature = s%impurity_temperature(k)
    if (size(s%impurity_kappan) > 0) nodes%density_gradient = s%impurity_kappan(k)
    if (size(s%impurity_kappat) > 0) nodes%temperature_gradient = s%impurity_kappat(k)
    nodes%charge_density = nodes%charge_density*density*charge/(-plasma%electrons%charge*s%qion)
    nodes%temperature = nodes%temperature*temperature
    impurity = new_background(k, charge/s%qion, mass/s%aion, plasma%electrons%walls, nodes)
  end function impurity

  !> With the shapes of two curves, and that charge density and temperature in the middle.
  pure function measured(plasma, middle, density, temperature) result(nodes)
    type(plasma_t), intent(in) :: plasma
    type(maxwellian_t), intent(in) :: middle
    type(curve_t), intent(in) :: density, temperature
    type(maxwellian_t) :: nodes(node_count)
    real(dp) :: x(node_count)
    integer :: i

    x = [(plasma%inner_wall + (plasma%outer_wall - plasma%inner_wall)*i/(node_count - 1), i=0, node_count - 1)] &
        /plasma%minor_radius
    nodes%charge_density = density%at(x)
    nodes%temperature = temperature%at(x)
    nodes%charge_density = middle%charge_density*(nodes%charge_density/nodes((node_count + 1)/2)%charge_density)
    nodes%temperature = middle%temperature*(nodes%temperature/nodes((node_count + 1)/2)%temperature)
    nodes%density_gradient = density%steepness(x)/plasma%minor_radius
    nodes%temperature_gradient = temperature%steepness(x)/plasma%minor_radius
  end function measured
end module gs_composition
