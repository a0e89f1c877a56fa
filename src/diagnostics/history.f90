!> The time series of a run: what a row of its history holds.
module gs_history
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8
  use gs_origin, only: origin_t
  use gs_plasma, only: plasma_t
  use gs_settings, only: settings_t
  use gs_spectrum, only: highest_n
  implicit none (type, external)
  private
  public :: new_history, numbers_of

  type, public :: row_t
    integer :: step = 0
    integer(i8) :: markers = 0
    real(dp) :: time = 0, phi_rms = 0, weight_rms = 0, chi_i = 0, entropy_rate = 0
    real(dp), allocatable :: mode_real(:), mode_imag(:), zonal_gradient(:), heat_flux(:), mode_omega(:)
    real(dp), allocatable :: particle_flux(:), density_change(:), temperature_change(:), phi_spectrum(:)
    !> These are empty without electrons.
    real(dp), allocatable :: chi_e(:), electron_particle_flux(:), electron_heat_flux(:), electron_weight_rms(:), &
                             electron_density_change(:), electron_temperature_change(:)
    real(dp), allocatable :: tracers(:, :)  !< (tracer, series)
  end type row_t

  type, public :: series_t
    character(27) :: name
    character(10) :: across      !< its second dimension, if it has one
    logical :: whole
    character(24) :: units
    character(64) :: long_name
    logical :: of_electrons = .false.
  end type series_t

  !> In the order of a row's numbers.
  type(series_t), parameter, public :: series(*) = [ &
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
    series_t("chi_e", "", .false., "rho_i^2 v_ti/a", "electron heat diffusivity in the central fifth", .true.), &
    series_t("electron_particle_flux", "radius", .false., "n_e v_ti", "radial electron particle flux", .true.), &
    series_t("electron_heat_flux", "radius", .false., "n_e T_e v_ti", "radial electron heat flux", .true.), &
    series_t("electron_weight_rms", "", .false., "1", "root mean square of the electrons' weights", .true.), &
    series_t("electron_density_change", "radius", .false., "n_e", "change of the electron density", .true.), &
    series_t("electron_temperature_change", "radius", .false., "T_e", "change of the electron temperature", .true.), &
    series_t("density_change", "radius", .false., "n0", "change of the density of the ions' guiding centres"), &
    series_t("temperature_change", "radius", .false., "T_i", "change of the ion temperature"), &
    series_t("entropy_rate", "", .false., "v_ti/R0", "mean of w dw/dt over the ions"), &
    series_t("phi_spectrum", "spectrum_n", .false., "(T_i/(Z e))^2", "mean square of the potential in each n"), &
    series_t("r", "tracer", .false., "a", "minor radius"), &
    series_t("theta", "tracer", .false., "rad", "poloidal angle"), &
    series_t("zeta", "tracer", .false., "rad", "toroidal angle"), &
    series_t("v_parallel", "tracer", .false., "v_ti", "velocity along the field"), &
    series_t("mu", "tracer", .false., "T_i/B0", "magnetic moment"), &
    series_t("weight", "tracer", .false., "1", "weight")]

  !> Every checkpoint has the first so many. A later series is NaN in rows that come from a file without it.
  integer, parameter, public :: original_series = 10

  type, public :: history_t
    integer, allocatable :: mode_n(:), mode_m(:)
    real(dp), allocatable :: radius(:)      !< r/a of each ring
    integer :: highest_n = 0                !< of the spectrum
    integer :: tracers = 0
    integer(i8) :: tracer_stride = 1        !< between their identities, which count plane by plane
    logical :: has_electrons = .false.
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
    self%has_electrons = settings%nhybrid > 0
  end function new_history

  !> The numbers that series s has in a row; none if the run lacks it.
  pure integer function width(self, s)
    class(history_t), intent(in) :: self
    integer, intent(in) :: s

    width = 1
    if (series(s)%across == "mode") width = size(self%mode_n)
    if (series(s)%across == "radius") width = size(self%radius)
    if (series(s)%across == "spectrum_n") width = self%highest_n + 1
    if (series(s)%across == "tracer") width = self%tracers
    if (series(s)%of_electrons .and. .not. self%has_electrons) width = 0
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

    numbers = [row%time, real(row%step, dp), real(row%markers, dp), row%phi_rms, row%weight_rms, row%chi_i, &
               row%mode_real, row%mode_imag, row%zonal_gradient, row%heat_flux, row%mode_omega, row%particle_flux, &
               row%chi_e, row%electron_particle_flux, row%electron_heat_flux, row%electron_weight_rms, &
               row%electron_density_change, row%electron_temperature_change, row%density_change, &
               row%temperature_change, row%entropy_rate, row%phi_spectrum, row%tracers]
  end function numbers_of
end module gs_history
