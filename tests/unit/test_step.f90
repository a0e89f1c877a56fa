!> A whole time step in each kind of run, and the row of diagnostics that follows it, against the plain implementation.
!> That borrows the program's solver for a plane, which test_grid_phases checks by itself.
program test_step
  use gs_errors, only: error_t
  use gs_history, only: row_t
  use gs_kinds, only: dp
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use plain_grid, only: field_of, mode_amplitude, mode_filtered, smoothed, smoothed_zonal, zonal_gradient
  use plain_markers, only: after_heat_bath, energy, find_density, marker_t, midpoint, radial_velocity, radius, &
                           ring_means, step_end
  use plain_model, only: model_t
  use test_checks, only: check, check_below, check_close, finish_tests, in_single, start_tests
  use test_fixtures, only: advance, check_moves, expect_no, field_in, markers_in, own_planes, start
  implicit none (type, external)

  !> The deposit may round each of a node's terms to 28 bits of the largest weight.
  real(dp), parameter :: rounding = max(1.0e-7_dp, in_single)

  type :: solution_t
    real(dp), allocatable :: phi(:, :), zonal_gradient(:), field(:, :, :)
  end type solution_t

  call start_tests()
  call one_step("nonlinear=1", zonal_flow=.true., heat_bath=.true.)
  call one_step("mode00=0", zonal_flow=.false., heat_bath=.true.)
  call one_step("fixed_Tprofile=0", zonal_flow=.true., heat_bath=.false.)
  call one_step("perturbation=zonal mode00=0", zonal_flow=.true., heat_bath=.true.)
  call one_step("nonlinear=0", zonal_flow=.false., heat_bath=.false., kept=[2, 3])
  call one_step("nonlinear=0 perturbation=zonal", zonal_flow=.true., heat_bath=.false., kept=[0])
  call diagnostics()
  call no_gradient_no_diffusivity()
  call finish_tests()

contains

  subroutine one_step(keys, zonal_flow, heat_bath, kept)
    character(*), intent(in) :: keys
    logical, intent(in) :: zonal_flow, heat_bath
    integer, intent(in), optional :: kept(:)  !< the toroidal mode numbers, in a linear run
    type(simulation_t) :: sim
    type(model_t) :: model
    type(solution_t) :: solution
    type(marker_t), allocatable :: before(:), middle(:), after(:)

    call start(keys, sim, model)
    before = markers_in(sim)
    call advance(sim, 1)
    solution = solved(sim, model, before, zonal_flow, kept)
    middle = midpoint(model, solution%field, before)
    solution = solved(sim, model, middle, zonal_flow, kept)
    after = step_end(model, solution%field, before, middle)
    solution = solved(sim, model, after, zonal_flow, kept)
    if (heat_bath) after = after_heat_bath(model, sim%deck%number("heat_bath_rate"), after)
    call check_moves(keys, before, markers_in(sim), after, rounding)
    call check_close(keys//": phi", own_planes(sim%phi), solution%phi, rounding)
    call check_close(keys//": dphi00/dr", sim%zonal_gradient, solution%zonal_gradient, rounding)
    call sim%release()
  end subroutine one_step

  type(solution_t) function solved(sim, model, markers, zonal_flow, kept) result(solution)
    type(simulation_t), intent(inout) :: sim
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: markers(:)
    logical, intent(in) :: zonal_flow
    integer, intent(in), optional :: kept(:)
    real(dp), dimension(model%nodes, -1:model%planes) :: dn, phi
    real(dp) :: n00(0:model%mpsi)
    type(error_t) :: error

    dn = 0
    phi = 0
    call find_density(model, markers, dn(:, 0:model%planes - 1), n00)
    if (.not. present(kept)) dn(:, 0:model%planes - 1) = smoothed(model, own_planes(dn))
    call sim%poisson%solve(dn, phi, error)
    call expect_no(error)
    if (present(kept)) then
      solution%phi = mode_filtered(model, own_planes(phi), kept)
    else
      solution%phi = smoothed(model, own_planes(phi))
    end if
    solution%zonal_gradient = zonal_gradient(model, smoothed_zonal(model, n00))
    solution%field = field_of(model, solution%phi, merge(1, 0, zonal_flow)*solution%zonal_gradient)
  end function solved

  subroutine diagnostics()
    character(*), parameter :: keys = "ndiag=2 rw=0.15 nmode=2,3,0 mmode=3,-1,1"  ! S varies within the central fifth
    type(simulation_t) :: sim
    type(model_t) :: model
    type(row_t) :: at_end

    call start(keys, sim, model)
    call advance(sim, 2)
    at_end = sim%diagnostics%row
    call check("the row's step and marker count", &
               at_end%step == 2 .and. at_end%markers == sim%species(ions)%markers%count())
    call check_close("its time", at_end%time, 2*model%dt, 1.0e-14_dp)
    call check_close("its dphi00/dr", at_end%zonal_gradient, sim%zonal_gradient, 0.0_dp)
    call check_grid_sums(model, at_end, own_planes(sim%phi), sim%deck%list("nmode"), sim%deck%list("mmode"))
    call check_marker_sums(model, at_end, field_in(sim), markers_in(sim))
    call sim%release()

    call start(keys, sim, model)
    call advance(sim, 3)
    associate (row => sim%diagnostics%row)
      call check_below("a row that the next push fills is the same", [row%heat_flux - at_end%heat_flux, &
                       row%chi - at_end%chi, row%weight_rms - at_end%weight_rms, row%time - at_end%time], 0.0_dp)
    end associate
    call sim%release()
  end subroutine diagnostics

  subroutine check_grid_sums(model, row, phi, n, m)
    type(model_t), intent(in) :: model
    type(row_t), intent(in) :: row
    real(dp), intent(in) :: phi(:, :)
    integer, intent(in) :: n(:), m(:)
    complex(dp) :: amplitudes(size(n))
    integer :: i

    amplitudes = [(mode_amplitude(model, phi, model%mpsi/2, n(i), m(i)), i=1, size(n))]
    call check_close("phi_rms", row%phi_rms, sqrt(sum(phi**2)/size(phi)), 1.0e-12_dp)
    call check_close("the modes", [row%mode_real, row%mode_imag], [real(amplitudes), aimag(amplitudes)], 1.0e-12_dp)
  end subroutine check_grid_sums

  subroutine check_marker_sums(model, row, field, markers)
    type(model_t), intent(in) :: model
    type(row_t), intent(in) :: row
    real(dp), intent(in) :: field(:, :, :)
    type(marker_t), intent(in) :: markers(:)
    real(dp), dimension(size(markers)) :: r, v_r, flux
    logical :: central(size(markers))

    r = radius(markers)
    v_r = radial_velocity(model, field, markers)
    flux = markers%w*(energy(markers) - 1.5_dp)*v_r
    central = abs(r - (model%r_in + model%r_out)/2) <= (model%r_out - model%r_in)/10
    call check_close("weight_rms", row%weight_rms, sqrt(sum(markers%w**2)/size(markers)), rounding)
    call check_close("heat_flux", row%heat_flux, ring_means(model, markers, flux), rounding)
    call check_close("density_change", row%density_change, ring_means(model, markers, markers%w), rounding)
    call check_close("temperature_change", row%temperature_change, &
                     ring_means(model, markers, markers%w*(energy(markers) - 1.5_dp))/1.5_dp, rounding)
    call check_close("chi_i", row%chi, &
                     model%a/model%rho**2*sum(flux, central)/(model%kappati*sum(model%envelope(r), central)), rounding)
  end subroutine check_marker_sums

  subroutine no_gradient_no_diffusivity()
    type(simulation_t) :: sim
    type(model_t) :: model

    call start("kappati=0 dt=0.05", sim, model)
    call check_below("chi_i is zero when kappati is", [sim%diagnostics%row%chi], 0.0_dp)
    call sim%release()
  end subroutine no_gradient_no_diffusivity
end program test_step
