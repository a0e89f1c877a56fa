!> Makes the rows of the history. A row is begun from the grid at the end of a step, gets the markers' tally in the
!> next push, and is finished once its one reduction is.
module gs_diagnostics
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use gs_background, only: maxwellian_t
  use gs_errors, only: error_t
  use gs_exact_sum, only: add_wide, quanta_per_unit, wide_total, wide_words
  use gs_grid, only: span_t
  use gs_group, only: pending_t
  use gs_history, only: history_t, moments_t, row_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_layout, only: layout_t
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_species, only: ions, species_t
  use gs_spectrum, only: spectrum_t, whole_share
  use gs_tally, only: of_density, of_heat, of_heat_flux, of_particle_flux, tally_t
  use gs_tracers, only: own_tracers
  implicit none (type, external)
  private
  public :: new_diagnostics

  type, public :: diagnostics_t
    type(tally_t), allocatable :: tallies(:)         !< of each species
    type(history_t) :: history
    type(row_t) :: row                               !< the newest that is finished, on every rank
    type(row_t), private :: begun
    type(patch_t), private :: patch
    type(layout_t), private :: layout
    real(dp), allocatable, private :: chi_per_flux(:)
    real(dp), allocatable, private :: ions_per_marker(:)  !< of each species, if all of it had been loaded
    complex(dp), allocatable, private :: wave(:, :)  !< exp(-i m alpha) on the middle ring: (node, mode)
    type(spectrum_t), private :: spectrum
    integer(i8), allocatable, private :: shares(:)   !< of its modes
    !> By plane: each mode's amplitude now and a step earlier.
    complex(dp), allocatable, private :: amplitude(:, :), earlier(:, :)
    complex(dp), allocatable, private :: noted(:, :) !< the next row's `earlier`
    integer(i8), allocatable, private :: words(:)    !< the shares; the bits of amplitudes and tracers; the tallies
    type(pending_t), private :: reduction
    logical, private :: is_begun = .false., reducing = .false.
    integer, private :: every = 1                    !< steps
  contains
    procedure :: begin_step, begin_row, is_due, start_reduction, finish_row, release
    procedure, private :: amplitudes, norm_of, moments_of
  end type diagnostics_t

contains

  type(diagnostics_t) function new_diagnostics(every, plasma, patch, layout, history, species) result(self)
    integer, intent(in) :: every
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    type(history_t), intent(in) :: history
    type(species_t), intent(in) :: species(:)
    real(dp) :: gradient(size(species))
    integer :: nodes, mode, j

    gradient = central_gradient(plasma, species)
    self%every = every
    self%patch = patch
    self%layout = layout
    allocate (self%tallies(size(gradient)))
    allocate (self%chi_per_flux(size(gradient)), source=0.0_dp)
    where (abs(gradient) > 0) self%chi_per_flux = plasma%minor_radius/(plasma%rho**2*gradient)
    self%ions_per_marker = species(ions)%count/(species%count/species%share)
    self%history = history
    call self%spectrum%prepare(patch, layout)
    nodes = patch%nodes(patch%last_ring/2)
    allocate (self%wave(nodes, size(history%mode_m)))
    allocate (self%noted(size(history%mode_m), patch%plane_count))
    do mode = 1, size(history%mode_m)
      self%wave(:, mode) = [(phase_factor(-int(history%mode_m(mode), i8)*j, int(nodes, i8)), j=0, nodes - 1)]
    end do
  end function new_diagnostics

  !> The mean of the temperature's over the central fifth between the walls.
  elemental real(dp) function central_gradient(plasma, species)
    type(plasma_t), intent(in) :: plasma
    type(species_t), intent(in) :: species
    type(maxwellian_t) :: there(20)
    real(dp) :: r(size(there))
    integer :: i

    r = plasma%inner_wall + (plasma%outer_wall - plasma%inner_wall)*[(0.395_dp + 0.01_dp*i, i=1, size(r))]
    there = species%at(r)
    central_gradient = species%temperature_gradient &
                       + sum(r*(there%temperature_gradient - species%temperature_gradient))/sum(r)
  end function central_gradient

  subroutine release(self)
    class(diagnostics_t), intent(inout) :: self

    call self%spectrum%release()
  end subroutine release

  !> exp(2 pi i numerator/denominator)
  pure complex(dp) function phase_factor(numerator, denominator)
    integer(i8), intent(in) :: numerator, denominator

    phase_factor = exp(cmplx(0, two_pi*modulo(numerator, denominator)/denominator, dp))
  end function phase_factor

  !> Collective. A plane's amplitudes and a tracer's numbers come from one rank and are zero on the others, so summing
  !> their bits gathers them.
  subroutine begin_row(self, step, plasma, phi, zonal_gradient, species)
    class(diagnostics_t), intent(inout) :: self
    integer, intent(in) :: step
    type(plasma_t), intent(in) :: plasma
    real(dp), intent(in), contiguous :: phi(0:, -1:), zonal_gradient(:)
    type(species_t), intent(inout) :: species(:)
    real(dp) :: norm, largest_weight
    integer :: k

    largest_weight = maxval(species%largest_weight)
    self%is_begun = .true.
    self%begun%step = step
    self%begun%time = self%history%origin%clock%time_at(step)
    self%begun%zonal_gradient = zonal_gradient
    self%begun%tracers = own_tracers(plasma, species(ions)%markers, self%history%tracers, self%history%tracer_stride)
    norm = self%norm_of(phi, quanta_per_unit(largest_weight, 0))
    self%begun%phi_rms = norm/sqrt(real(self%patch%plane_count, dp)*self%patch%node_count)
    self%shares = self%spectrum%own_shares(phi, norm)
    self%amplitude = self%amplitudes(phi)
    if (step == self%history%origin%step) self%noted = 0
    self%earlier = self%noted
    do k = 1, size(self%tallies)
      call self%tallies(k)%begin(self%patch%grid_t, largest_weight)
    end do
  end subroutine begin_row

  !> Collective. The root of the sum of the squares, which `factor`, a power of two, keeps within range.
  real(dp) function norm_of(self, phi, factor) result(norm)
    class(diagnostics_t), intent(in) :: self
    real(dp), intent(in), contiguous :: phi(0:, -1:)
    real(dp), intent(in) :: factor
    integer(i8) :: squares(wide_words)
    type(span_t) :: rings
    integer :: k, i

    rings = self%patch%part_of(self%patch%own, self%layout%intradomain%rank, self%layout%intradomain%size)
    squares = 0
    !$omp parallel do collapse(2) reduction(+:squares)
    do k = 0, self%layout%own_planes - 1
      do i = rings%first, rings%last
        call add_wide(squares, sum((factor*phi(self%patch%start(i):self%patch%finish(i), k))**2))
      end do
    end do
    call self%layout%world%add_up(squares)
    norm = sqrt(wide_total(squares))/factor
  end function norm_of

  !> Whether this step ends with a row.
  pure logical function is_due(self, step)
    class(diagnostics_t), intent(in) :: self
    integer, intent(in) :: step

    is_due = mod(step, self%every) == 0
  end function is_due

  !> Notes the modes a step before their row. Rows may be too far apart to show a frequency; one step never is.
  subroutine begin_step(self, step, phi)
    class(diagnostics_t), intent(inout) :: self
    integer, intent(in) :: step
    real(dp), intent(in), contiguous :: phi(0:, -1:)

    if (self%is_due(step)) self%noted = self%amplitudes(phi)
  end subroutine begin_step

  !> (mode, plane), on the middle ring.
  function amplitudes(self, phi)
    class(diagnostics_t), intent(in) :: self
    real(dp), intent(in), contiguous :: phi(0:, -1:)
    complex(dp) :: amplitudes(size(self%wave, 2), 0:self%patch%plane_count - 1)
    integer(i8) :: nodes
    integer :: ring, k, plane, mode

    ring = self%patch%last_ring/2
    nodes = self%patch%nodes(ring)
    amplitudes = 0
    if (ring < self%patch%own%first .or. ring > self%patch%own%last) return
    !$omp parallel do private(plane, mode)
    do k = self%layout%intradomain%rank, self%layout%own_planes - 1, self%layout%intradomain%size
      plane = self%layout%first_plane + k
      do mode = 1, size(self%wave, 2)
        amplitudes(mode, plane) = sum(phi(self%patch%start(ring):self%patch%finish(ring), k)*self%wave(:, mode)) &
                                  *phase_factor(plane*(self%history%mode_n(mode)*nodes &
                                                       - int(self%history%mode_m(mode), i8)*self%patch%twist(ring)), &
                                                nodes*self%patch%plane_count)
      end do
    end do
  end function amplitudes

  !> The omega of exp(-i omega t) that turns one amplitude into the other in the time dt; NaN if either is zero.
  elemental real(dp) function frequency(earlier, later, dt)
    complex(dp), intent(in) :: earlier, later
    real(dp), intent(in) :: dt
    real(dp) :: turn

    frequency = ieee_value(dt, ieee_quiet_nan)
    if (min(abs(earlier), abs(later)) <= 0) return
    turn = atan2(earlier%im, earlier%re) - atan2(later%im, later%re)
    frequency = (turn - two_pi*nint(turn/two_pi))/dt
  end function frequency

  !> Collective, once pushes have filled the tallies, if a row has been begun.
  subroutine start_reduction(self)
    class(diagnostics_t), intent(inout), asynchronous :: self
    integer :: s

    if (.not. self%is_begun) return
    self%is_begun = .false.
    self%words = [self%shares, transfer(self%amplitude, [0_i8]), transfer(self%earlier, [0_i8]), &
                  transfer(self%begun%tracers, [0_i8])]
    do s = 1, size(self%tallies)
      self%words = [self%words, pack(self%tallies(s)%words, .true.)]
    end do
    call self%layout%world%start_sum(size(self%words), self%words, self%reduction)
    self%reducing = .true.
  end subroutine start_reduction

  !> Collective, if a reduction has been started. It fails if the row counts other markers than there should be.
  subroutine finish_row(self, species, error)
    class(diagnostics_t), intent(inout), asynchronous :: self
    type(species_t), intent(in) :: species(:)
    type(error_t), intent(inout) :: error
    complex(dp) :: mean(size(self%wave, 2))
    type(row_t) :: row
    integer :: taken, s

    if (.not. self%reducing) return
    call self%layout%world%finish(self%reduction)
    self%reducing = .false.
    taken = 0
    row = self%begun
    row%phi_spectrum = take(size(self%shares))/whole_share*row%phi_rms**2
    self%amplitude(:, :) = reshape(transfer(take(2*size(self%amplitude)), mean), shape(self%amplitude))
    self%earlier(:, :) = reshape(transfer(take(2*size(self%earlier)), mean), shape(self%earlier))
    row%tracers(:, :) = reshape(transfer(take(size(row%tracers)), [0.0_dp]), shape(row%tracers))
    do s = 1, size(self%tallies)
      self%tallies(s)%words(:, :) = reshape(take(size(self%tallies(s)%words)), shape(self%tallies(s)%words))
      call species(s)%check_count(nint(self%tallies(s)%marker_count(), i8), error)
    end do
    mean = sum(self%amplitude, dim=2)
    row%mode_real = real(mean)/self%patch%plane_count/size(self%wave, 1)
    row%mode_imag = aimag(mean)/self%patch%plane_count/size(self%wave, 1)
    row%mode_omega = frequency(sum(self%earlier, dim=2), mean, self%history%origin%clock%dt)
    row%markers = nint(self%tallies(ions)%marker_count(), i8)
    row%entropy_rate = self%tallies(ions)%entropy_rate()
    row%moments_t = self%moments_of(ions)
    allocate (row%others(size(species) - 1))
    do s = ions + 1, size(species)
      row%others(s - 1) = self%moments_of(s)
    end do
    self%row = row
  contains
    function take(count) result(words)
      integer, intent(in) :: count
      integer(i8) :: words(count)

      words = self%words(taken + 1:taken + count)
      taken = taken + count
    end function take
  end subroutine finish_row

  !> The main ions' markers measure the volume for all species, since the electrons' fill only the trapped part of it.
  type(moments_t) function moments_of(self, s) result(m)
    class(diagnostics_t), intent(in) :: self
    integer, intent(in) :: s

    associate (own => self%tallies(s), counted => self%tallies(ions), factor => self%ions_per_marker(s))
      m%weight_rms = own%weight_rms()
      m%chi = factor*self%chi_per_flux(s)*own%central_flux(counted)
      m%heat_flux = factor*own%by_ring(of_heat_flux, counted)
      m%particle_flux = factor*own%by_ring(of_particle_flux, counted)
      m%density_change = factor*own%by_ring(of_density, counted)
      m%temperature_change = factor*own%by_ring(of_heat, counted)/1.5_dp
    end associate
  end function moments_of
end module gs_diagnostics
