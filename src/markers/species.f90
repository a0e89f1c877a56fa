!> A species: its background, what its markers' equations need, and the markers themselves.
module gs_species
  use gs_background, only: background_t, main_ion
  use gs_errors, only: error_t
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_markers, only: markers_t
  use gs_operands, only: background_words, motion_t, of_density_gradient, of_inverse_temperature, &
                         of_temperature_gradient
  use gs_plasma, only: plasma_t
  use gs_precision, only: wp
  use gs_profile, only: charge_electrons_phase, charge_phase, push_electrons_phase, push_impurity_phases, push_phase, &
                        shift_electrons_phase, shift_phase
  use gs_settings, only: settings_t
  use gs_surface, only: surface_t
  use gs_text, only: grouped, only_if, rounded, str
  implicit none (type, external)
  private
  public :: species_of, markers_a_cell, weight_limit

  integer, parameter, public :: ions = 1  !< the main ones come first in every list of species

  type, extends(background_t), public :: species_t
    character(:), allocatable :: name, prefix    !< the second begins its names in files
    character(:), allocatable :: noun            !< for one of its markers, in messages
    integer :: stream = 0                        !< it keys their random numbers
    real(wp), allocatable :: table(:, :)         !< the background, as the kernels take it
    real(dp) :: dt = 0                           !< of one step of its midpoint rule
    logical :: gyro_averaged = .true.            !< if not, one point stands for the ring
    logical :: hybrid = .false.                  !< its markers carry only what is not adiabatic
    logical :: trapped = .false.                 !< only the trapped ones are loaded
    integer(i8) :: count = 0                     !< of its markers on all ranks
    real(dp) :: share = 1                        !< of the species that they stand for
    integer :: sort_every = 0                    !< steps
    integer :: push_phase = push_phase, shift_phase = shift_phase, charge_phase = charge_phase
    type(markers_t) :: markers
    real(dp) :: own_largest = 0                  !< |w| on this rank, since the last push
    real(dp) :: largest_weight = 0               !< |w| on all ranks, as last agreed; it sets the quanta of all sums
  contains
    procedure, non_overridable :: motion, check_count, judge_weights
  end type species_t

contains

  !> The main ions, any impurities, and last any kinetic electrons.
  function species_of(settings, plasma, grid) result(species)
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(species_t), allocatable :: species(:)
    integer :: s

    allocate (species(size(plasma%ions) + min(settings%nhybrid, 1)))
    do s = 1, size(plasma%ions)
      species(s) = new_ions(settings, plasma, plasma%ions(s), grid)
    end do
    if (settings%nhybrid > 0) species(size(species)) = new_electrons(settings, plasma, grid)
  end function species_of

  pure type(species_t) function new_species(background, name, prefix, noun, stream) result(self)
    type(background_t), intent(in) :: background
    character(*), intent(in) :: name, prefix, noun
    integer, intent(in) :: stream

    self%background_t = background
    self%name = name
    self%prefix = prefix
    self%noun = noun
    self%stream = stream
    allocate (self%table(background_words, size(self%nodes)), source=0.0_wp)
    self%table(of_inverse_temperature, :) = real(self%temperature/self%nodes%temperature, wp)
    self%table(of_density_gradient, :) = real(self%nodes%density_gradient, wp)
    self%table(of_temperature_gradient, :) = real(self%nodes%temperature_gradient, wp)
  end function new_species

  type(species_t) function new_ions(settings, plasma, background, grid) result(self)
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(background_t), intent(in) :: background
    type(grid_t), intent(in) :: grid
    character(:), allocatable :: name

    if (background%number == main_ion) then
      self = new_species(background, "ions", "", "marker", 0)
    else
      name = "impurity"//str(background%number)
      self = new_species(background, name, name//"_", name//" marker", 1 + background%number)
      self%push_phase = push_impurity_phases(self%number)
      self%shift_phase = self%push_phase + 1
      self%charge_phase = self%push_phase + 2
    end if
    self%dt = plasma%dt
    self%count = grid%marker_count(markers_a_cell(settings, self%number))
    self%sort_every = settings%sort_every
  end function new_ions

  !> Of the ions with this number.
  elemental integer function markers_a_cell(settings, number)
    type(settings_t), intent(in) :: settings
    integer, intent(in) :: number

    markers_a_cell = settings%micell
    if (number /= main_ion .and. size(settings%impurity_micell) > 0) markers_a_cell = settings%impurity_micell(number)
  end function markers_a_cell

  !> Of `mecell` electrons a cell, all or so many as are expected to be trapped.
  type(species_t) function new_electrons(settings, plasma, grid) result(self)
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid

    self = new_species(plasma%electrons, "electrons", "electron_", "electron", 1)
    self%dt = plasma%dt/(2*settings%ncycle)
    self%gyro_averaged = .false.
    self%hybrid = .true.
    self%trapped = settings%etrap == 1
    if (self%trapped) self%share = trapped_share(plasma)
    self%count = max(nint(self%share*settings%mecell*(grid%node_count + 1), i8), 1_i8)*grid%plane_count
    ! They are pushed 3 ncycle nhybrid times as often as the ions, so a sort pays so much sooner.
    self%sort_every = ceiling(settings%sort_every/(3.0_dp*settings%ncycle*settings%nhybrid))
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

  !> The constants of its equations, in the present unit of weight.
  pure type(motion_t) function motion(self, plasma) result(m)
    class(species_t), intent(in) :: self
    type(plasma_t), intent(in) :: plasma

    associate (unit => self%markers%weight_unit, z_over_t => self%charge/self%temperature, c => self%speed())
      m = motion_t(self%gyro_averaged, self%hybrid, real(plasma%rho, wp), real(plasma%flow, wp), &
                   real(plasma%envelope_centre, wp), real(plasma%envelope_sharpness, wp), &
                   real(plasma%rho*self%gyroradius(), wp), &
                   n=real(merge(unit, 0.0_dp, plasma%nonlinear), wp), p=real(unit*plasma%parallel_nonlinearity, wp), &
                   dt=real(self%dt, wp), inner_psi=real(plasma%inner_wall**2/2, wp), &
                   outer_psi=real(plasma%outer_wall**2/2, wp), farthest_psi=real(plasma%equilibrium%farthest_psi, wp), &
                   speed=real(c, wp), drift=real(1/z_over_t, wp), force=real(c*z_over_t, wp), &
                   rho_per_u=real(plasma%rho/(z_over_t*c), wp), work=real([z_over_t*c, plasma%rho, 0.0_dp], wp))
      m%force = m%force*m%p
      if (self%hybrid) m%work = real([0.0_dp, 0.0_dp, z_over_t], wp)
    end associate
  end function motion

  !> Of all ranks.
  subroutine check_count(self, found, error)
    class(species_t), intent(in) :: self
    integer(i8), intent(in) :: found
    type(error_t), intent(inout) :: error

    if (found == self%count .or. error%raised()) return
    call error%fail("the "//self%noun//" count has changed from "//grouped(self%count)//" to "//grouped(found)// &
                    "; the likely cause is the shifter or the network under it: try `gyroshift selftest`")
  end subroutine check_count

  !> The most |w|. In a linear run, its square must still fit a double.
  pure real(dp) function weight_limit(plasma)
    type(plasma_t), intent(in) :: plasma

    weight_limit = merge(1000.0_dp, 1.0e140_dp, plasma%nonlinear)
  end function weight_limit

  !> Takes the largest of all ranks, and fails if the run cannot go on with it.
  subroutine judge_weights(self, plasma, largest, error)
    class(species_t), intent(inout) :: self
    type(plasma_t), intent(in) :: plasma
    real(dp), intent(in) :: largest
    type(error_t), intent(inout) :: error

    self%largest_weight = largest
    if (error%raised() .or. largest <= weight_limit(plasma)) return
    if (largest >= huge(largest)) then
      call error%fail("a marker is NaN or infinite, or has left the torus; the likely cause is a time step too "// &
                      "long for the field: lower tstep, dt or amplitude"//only_if(self%hybrid, ", or raise ncycle"))
    else if (plasma%nonlinear) then
      call error%fail("the weights have run away to "//rounded(largest, 3)//"; the likely cause is too long a "// &
                      "time step, too large an amplitude or too few markers: lower tstep or amplitude, or raise micell")
    else
      call error%fail("the weights have grown to "//rounded(largest, 3)//", where double precision soon "// &
                      "overflows; start from a smaller amplitude, or lower tstep if the growth is numerical")
    end if
  end subroutine judge_weights
end module gs_species
