!> A species: what its markers' equations need, and the markers themselves.
!>
!> Charge, mass and temperature are over the main ion's. Velocities are in the species' own thermal speed.
module gs_species
  use gs_deck, only: deck_t
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_markers, only: markers_t
  use gs_plasma, only: plasma_t
  use gs_profile, only: charge_electrons_phase, charge_phase, push_electrons_phase, push_phase, &
                        shift_electrons_phase, shift_phase
  use gs_surface, only: surface_t
  implicit none (type, external)
  private
  public :: new_ions, new_electrons

  integer, parameter, public :: ions = 1, electrons = 2

  type, public :: species_t
    character(:), allocatable :: noun            !< for one of its markers, in messages
    integer :: index = ions                      !< among the species; it keys their random numbers
    real(dp) :: charge = 1, mass = 1, temperature = 1
    real(dp) :: density_gradient = 0, temperature_gradient = 0
    real(dp) :: dt = 0                           !< of one step of its midpoint rule
    logical :: gyro_averaged = .true.            !< if not, one point stands for the ring
    logical :: hybrid = .false.                  !< its markers carry only what is not adiabatic
    logical :: trapped = .false.                 !< only the trapped ones are loaded
    integer(i8) :: count = 0                     !< of its markers on all ranks
    real(dp) :: share = 1                        !< of the species that they stand for
    integer :: sort_every = 0                    !< steps
    integer :: push_phase = push_phase, shift_phase = shift_phase, charge_phase = charge_phase
    type(markers_t) :: markers
    !> After a push, on this rank; after a shift, on all ranks. It sets the quantum of every sum over the markers.
    real(dp) :: largest_weight = 0
  contains
    procedure, non_overridable :: speed
  end type species_t

contains

  type(species_t) function new_ions(deck, plasma, grid) result(self)
    type(deck_t), intent(in) :: deck
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid

    self%noun = "marker"
    self%density_gradient = deck%number("kappan")
    self%temperature_gradient = deck%number("kappati")
    self%dt = plasma%dt
    self%count = grid%marker_count(deck%whole("micell"))
    self%sort_every = deck%whole("sort_every")
  end function new_ions

  !> Of `mecell` electrons a cell, all or so many as are expected to be trapped.
  type(species_t) function new_electrons(deck, plasma, grid) result(self)
    type(deck_t), intent(in) :: deck
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid

    self%noun = "electron"
    self%index = electrons
    self%charge = deck%number("qelectron")/deck%number("qion")
    self%mass = deck%number("aelectron")/deck%number("aion")
    self%temperature = 1/deck%number("tite")
    self%density_gradient = deck%number("kappan")
    self%temperature_gradient = deck%number("kappate")
    self%dt = plasma%dt/(2*deck%whole("ncycle"))
    self%gyro_averaged = .false.
    self%hybrid = .true.
    self%trapped = deck%whole("etrap") == 1
    if (self%trapped) self%share = trapped_share(plasma)
    self%count = max(nint(self%share*deck%number("mecell")*(grid%node_count + 1), i8), 1_i8)*grid%plane_count
    ! They are pushed 3 ncycle nhybrid times as often as the ions, so a sort pays so much sooner.
    self%sort_every = ceiling(deck%number("sort_every")/(3*deck%number("ncycle")*deck%number("nhybrid")))
    self%push_phase = push_electrons_phase
    self%shift_phase = shift_electrons_phase
    self%charge_phase = charge_electrons_phase
  end function new_electrons

  !> The part of the loaded Maxwellian that has v_par^2/2 < y (B_max/B - 1), where y = mu B. It is the midpoint rule
  !> in psi, theta and sqrt(y), and good to 1e-3.
  pure real(dp) function trapped_share(plasma)
    type(plasma_t), intent(in) :: plasma
    integer, parameter :: n = 64
    integer :: i, j, half
    real(dp), parameter :: points(n) = [((i - 0.5_dp)/n, i=1, n)]
    type(surface_t) :: surface
    real(dp) :: root_y(n), maxwellian(n), r, inverse_b, most, trapped(2), volume(2)  ! in the two halves of theta

    most = plasma%velocity_cutoff/sqrt(2.0_dp)
    root_y = points*min(plasma%velocity_cutoff, 4.0_dp)
    maxwellian = root_y*exp(-root_y**2)
    trapped = 0
    volume = 0
    do i = 1, n
      r = sqrt(plasma%inner_wall**2 + points(i)*(plasma%outer_wall**2 - plasma%inner_wall**2))
      surface = plasma%equilibrium%surface(r)
      do half = 1, 2
        do j = 1, n
          inverse_b = plasma%equilibrium%inverse_b(r, (3 - 2*half)*two_pi/2*points(j))
          associate (markers => (1/surface%mean_inverse_b2)*inverse_b**2, &  ! which are uniform in psi
                     depth => max(inverse_b/surface%least_inverse_b - 1, 0.0_dp))
            trapped(half) = trapped(half) + markers*sum(maxwellian*erf(min(root_y*sqrt(depth), most)))
            volume(half) = volume(half) + markers
          end associate
        end do
      end do
    end do
    trapped_share = sum(trapped)/(sum(volume)*sum(maxwellian)*erf(most))
  end function trapped_share

  !> The thermal speed, in v_ti.
  elemental real(dp) function speed(self)
    class(species_t), intent(in) :: self

    speed = sqrt(self%temperature/self%mass)
  end function speed
end module gs_species
