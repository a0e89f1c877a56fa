!> The time series of a run: what a row of its history holds.
module gs_history
  use gs_background, only: electron, main_ion
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8
  use gs_origin, only: origin_t
  use gs_plasma, only: plasma_t
  use gs_settings, only: settings_t
  use gs_spectrum, only: highest_n
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: name_of, new_history, numbers_of

  !> Of one species. Those by ring are over its own density and temperature there.
  type, public :: moments_t
    real(dp) :: chi = 0, weight_rms = 0
    real(dp), allocatable :: particle_flux(:), heat_flux(:), density_change(:), temperature_change(:)
  end type moments_t

  !> Its own moments are the main ions'.
  type, extends(moments_t), public :: row_t
    integer :: step = 0
    integer(i8) :: markers = 0
    real(dp) :: time = 0, phi_rms = 0, entropy_rate = 0
    real(dp), allocatable :: mode_real(:), mode_imag(:), zonal_gradient(:), mode_omega(:), phi_spectrum(:)
    type(moments_t), allocatable :: others(:)
    real(dp), allocatable :: tracers(:, :)  !< (tracer, series)
  end type row_t

  type, public :: series_t
    character(27) :: name
    character(10) :: across      !< its second dimension, if it has one
    logical :: whole
    character(24) :: units
    character(64) :: long_name
  end type series_t

  type(series_t), parameter :: of_the_run(*) = [ &
    series_t("time", "", .false., "R0/v_ti", "time"), &
    series_t("step", "", .true., "1", "time step"), &
    series_t("markers", "", .true., "1", "number of markers"), &
    series_t("phi_rms", "", .false., "T_i/(Z e)", "root mean square of the potential, without its zonal part"), &
    series_t("weight_rms", "", .false., "1", "root mean square of the marker weights"), &
    series_t("chi_i", "", .false., "rho_i^2 v_ti/a", "ion heat diffusivity in the central fifth of the radius"), &
    series_t("mode_real", "mode", .false., "T_i/(Z e)", "real part of the mode's amplitude on the middle ring"), &
    series_t("mode_imag", "mode", .false., "T_i/(Z e)", "imaginary part of the mode's amplitude on the middle ring"), &
    series_t("zonal_gradient", "radius", .false., "T_i/(Z e R0)", "radial gradient of the zonal potential"), &
    series_t("heat_flux", "radius", .false., "n0 T_i v_ti", "radial ion heat flux"), &
    series_t("mode_omega", "mode", .false., "v_ti/R0", "frequency of the mode over the step that ends at this row"), &
    series_t("particle_flux", "radius", .false., "n0 v_ti", "radial ion particle flux"), &
    series_t("density_change", "radius", .false., "n0", "change of the density of the ions' guiding centres"), &
    series_t("temperature_change", "radius", .false., "T_i", "change of the ion temperature"), &
    series_t("entropy_rate", "", .false., "v_ti/R0", "mean of w dw/dt over the ions"), &
    series_t("phi_spectrum", "spectrum_n", .false., "(T_i/(Z e))^2", "mean square of the potential in each n")]
  type(series_t), parameter :: of_an_impurity(*) = [ &
    series_t("chi", "", .false., "rho_i^2 v_ti/a", "its heat diffusivity in the central fifth"), &
    series_t("particle_flux", "radius", .false., "n_z v_ti", "its radial particle flux"), &
    series_t("heat_flux", "radius", .false., "n_z T_z v_ti", "its radial heat flux"), &
    series_t("weight_rms", "", .false., "1", "root mean square of its weights"), &
    series_t("density_change", "radius", .false., "n_z", "change of the density of its guiding centres"), &
    series_t("temperature_change", "radius", .false., "T_z", "change of its temperature")]
  type(series_t), parameter :: of_electrons(*) = [ &
    series_t("chi_e", "", .false., "rho_i^2 v_ti/a", "electron heat diffusivity in the central fifth"), &
    series_t("electron_particle_flux", "radius", .false., "n_e v_ti", "radial electron particle flux"), &
    series_t("electron_heat_flux", "radius", .false., "n_e T_e v_ti", "radial electron heat flux"), &
    series_t("electron_weight_rms", "", .false., "1", "root mean square of the electrons' weights"), &
    series_t("electron_density_change", "radius", .false., "n_e", "change of the electron density"), &
    series_t("electron_temperature_change", "radius", .false., "T_e", "change of the electron temperature")]
  type(series_t), parameter :: of_tracers(*) = [ &
    series_t("r", "tracer", .false., "a", "minor radius"), &
    series_t("theta", "tracer", .false., "rad", "poloidal angle"), &
    series_t("zeta", "tracer", .false., "rad", "toroidal angle"), &
    series_t("v_parallel", "tracer", .false., "v_ti", "velocity along the field"), &
    series_t("mu", "tracer", .false., "T_i/B0", "magnetic moment"), &
    series_t("weight", "tracer", .false., "1", "weight")]

  !> In the order of a row's numbers.
  type(series_t), parameter, public :: series(*) = [of_the_run, of_an_impurity, of_an_impurity, of_an_impurity, &
                                                    of_an_impurity, of_electrons, of_tracers]

  !> Every checkpoint has the first so many. A later series is NaN in rows that come from a file without it.
  integer, parameter, public :: original_series = 10

  type, public :: history_t
    integer, allocatable :: mode_n(:), mode_m(:)
    real(dp), allocatable :: radius(:)      !< r/a of each ring
    integer :: highest_n = 0                !< of the spectrum
    integer :: tracers = 0
    integer(i8) :: tracer_stride = 1        !< between their identities, which count plane by plane
    logical :: has(main_ion:electron) = .false.  !< markers of each species
    type(origin_t) :: origin
  contains
    procedure :: width, numbers_before, row_length
  end type history_t

contains

  pure type(history_t) function new_history(settings, plasma, grid) result(self)
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid

    self%mode_n = settings%nmode
    self%mode_m = settings%mmode
    self%radius = grid%radius(:)/plasma%minor_radius
    self%highest_n = highest_n(grid)
    self%tracers = settings%nptrack
    self%tracer_stride = max(grid%marker_count(settings%micell)/max(self%tracers, 1), 1_i8)
    self%has(plasma%ions%number) = .true.
    self%has(electron) = settings%nhybrid > 0
  end function new_history

  !> The number of the species that a series is of.
  pure integer function species_in(s)
    integer, intent(in) :: s

    species_in = (s - size(of_the_run) - 1)/size(of_an_impurity) + 1
    if (s <= size(of_the_run) .or. species_in > electron) species_in = main_ion
  end function species_in

  pure function name_of(s) result(name)
    integer, intent(in) :: s
    character(:), allocatable :: name

    name = trim(series(s)%name)
    if (all(species_in(s) /= [main_ion, electron])) name = "impurity"//str(species_in(s))//"_"//name
  end function name_of

  !> The numbers that series s has in a row; none if the run lacks it.
  pure integer function width(self, s)
    class(history_t), intent(in) :: self
    integer, intent(in) :: s

    width = 1
    if (series(s)%across == "mode") width = size(self%mode_n)
    if (series(s)%across == "radius") width = size(self%radius)
    if (series(s)%across == "spectrum_n") width = self%highest_n + 1
    if (series(s)%across == "tracer") width = self%tracers
    if (.not. self%has(species_in(s))) width = 0
  end function width

  pure integer function numbers_before(self, s)
    class(history_t), intent(in) :: self
    integer, intent(in) :: s
    integer :: i

    numbers_before = sum([(self%width(i), i=1, s - 1)])
  end function numbers_before

  pure integer function row_length(self)
    class(history_t), intent(in) :: self

    row_length = self%numbers_before(size(series) + 1)
  end function row_length

  pure function numbers_of(row) result(numbers)
    type(row_t), intent(in) :: row
    real(dp), allocatable :: numbers(:)
    integer :: s

    numbers = [row%time, real(row%step, dp), real(row%markers, dp), row%phi_rms, row%weight_rms, row%chi, &
               row%mode_real, row%mode_imag, row%zonal_gradient, row%heat_flux, row%mode_omega, row%particle_flux, &
               row%density_change, row%temperature_change, row%entropy_rate, row%phi_spectrum]
    do s = 1, size(row%others)
      associate (m => row%others(s))
        numbers = [numbers, m%chi, m%particle_flux, m%heat_flux, m%weight_rms, m%density_change, m%temperature_change]
      end associate
    end do
    numbers = [numbers, row%tracers]
  end function numbers_of
end module gs_history
