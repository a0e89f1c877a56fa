!> The electrons: their loading, their orbits, and a whole step of the hybrid scheme against the plain implementation.
program test_electrons
  use gs_errors, only: error_t
  use gs_kinds, only: dp, two_pi
  use gs_simulation, only: simulation_t
  use plain_grid, only: field_of, on_nodes, smoothed, smoothed_zonal, zonal_gradient
  use plain_markers, only: energy, field_strength, find_density, marker_t, midpoint, radial_velocity, radius, &
                           ring_means, step_end
  use plain_model, only: for_electrons, model_t
  use test_checks, only: check, check_close, check_mean, check_second_order, finish_tests, in_single, start_tests
  use test_fixtures, only: advance, check_moves, electrons, expect_no, field_in, markers_in, own_planes, push, &
                           set_markers, start
  implicit none (type, external)

  real(dp), parameter :: rounding = max(1.0e-7_dp, in_single)
  character(*), parameter :: no_field = "nhybrid=1 amplitude=0 r0=93.2 q1=0 flow0=0 flow1=0 flow2=0 "

  type :: solution_t
    real(dp), allocatable :: phi(:, :), gradient(:)
  end type solution_t

  call start_tests()
  call loading("umax=4")
  call loading("umax=0.8")
  call invariants()
  call bounce()
  call two_steps()
  call finish_tests()

contains

  elemental logical function is_trapped(marker)
    type(marker_t), intent(in) :: marker

    is_trapped = marker%mu/(1 - radius(marker)) > energy(marker)
  end function is_trapped

  !> The ions are a sample of the whole Maxwellian.
  subroutine loading(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: ions(:), loaded(:)

    call start("nhybrid=1 micell=300 mecell=30 "//keys, sim, model)
    ions = markers_in(sim)
    loaded = markers_in(sim, electrons)
    call check(keys//": every electron is trapped", all(is_trapped(loaded)))
    call check_mean("they are the trapped part of mecell a cell", merge(1.0_dp, 0.0_dp, is_trapped(ions)), &
                    size(loaded)/(size(ions)/10.0_dp))
    ions = pack(ions, is_trapped(ions))
    call check_mean("and lie where trapped ions do, in r", radius(loaded), sum(radius(ions))/size(ions))
    call check_mean("and in theta", cos(loaded%theta), sum(cos(ions%theta))/size(ions))
    call sim%release()
  end subroutine loading

  !> Energy, and canonical momentum: (t/z) rho u/c less the integral of dpsi/q. The run is about a bounce long.
  subroutine invariants()
    character(3), parameter :: cycles(3) = ["40 ", "80 ", "160"]
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    real(dp) :: energy_error(3), momentum_error(3)
    integer :: level, half

    do level = 1, 3
      call start(no_field//"dt=0.02 ncycle="//trim(cycles(level)), sim, model)
      model = for_electrons(model, sim%deck)
      before = markers_in(sim, electrons)
      before = pack(before, abs(radius(before) - model%r(6)) < 2*model%dr)
      call set_markers(sim, before, electrons)
      do half = 1, 2000*2**level
        call push(sim, electrons)
      end do
      after = markers_in(sim, electrons)
      energy_error(level) = norm2(energy(after)/energy(before) - 1)
      momentum_error(level) = norm2(model%rho*(after%u - before%u)/(model%z_over_t*model%c) - model%a**2 &
                                    /(2*model%q_terms(2))*log(model%q(radius(after))/model%q(radius(before))))
      call sim%release()
    end do
    call check("trapped electrons stay trapped", count(is_trapped(after)) > 0.99_dp*size(after))
    call check_second_order("their energy's error", energy_error)
    call check_second_order("their canonical momentum's error", momentum_error)
  end subroutine invariants

  !> Deeply trapped, an electron is a pendulum: omega^2 = c^2 mu r B^4/q^2, with B that of the outboard midplane.
  subroutine bounce()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t) :: now(1), earlier(1)
    real(dp) :: time, first_crossing, crossing
    integer :: crossings

    call start(no_field//"dt=0.01", sim, model)
    model = for_electrons(model, sim%deck)
    now = marker_t(psi=model%r(6)**2/2, theta=0.02_dp, zeta=1, mu=1.3_dp)
    call set_markers(sim, now, electrons)
    crossings = 0
    time = 0
    do while (crossings < 5 .and. time < 10)
      earlier = now
      call push(sim, electrons)
      call push(sim, electrons)
      now = markers_in(sim, electrons)
      time = time + model%dt
      if (earlier(1)%u*now(1)%u >= 0) cycle
      crossing = time - model%dt*now(1)%u/(now(1)%u - earlier(1)%u)
      if (crossings == 0) first_crossing = crossing
      crossings = crossings + 1
    end do
    associate (r => model%r(6))
      call check_close("the bounce frequency", 2*two_pi/(crossing - first_crossing), &
                       model%c*sqrt(1.3_dp*r*field_strength(now(1))**4)/model%q(r), 1.0e-3_dp)
    end associate
    call sim%release()
  end subroutine bounce

  !> The first step takes dphi/dt from step 0, and the second from the saved potentials.
  subroutine two_steps()
    integer, parameter :: iterations = 2, cycles = 2
    type(simulation_t) :: sim
    type(model_t) :: model, of_electrons
    type(marker_t), allocatable, dimension(:) :: ions_0, electrons_0, ions, moved_ions, at_start, moved
    type(solution_t) :: felt, latest, saved(iterations, 2)
    real(dp), allocatable :: field(:, :, :)
    integer :: step, stage, iteration, substep

    call start("nhybrid=2 ncycle=2 mecell=3 aelectron=0.02 kappate=4.4 fixed_Tprofile=0", sim, model)
    of_electrons = for_electrons(model, sim%deck)
    ions_0 = markers_in(sim)
    electrons_0 = markers_in(sim, electrons)
    ions = ions_0
    at_start = electrons_0
    saved(1, :) = solved(sim, model, ions, at_start(:0))
    latest = solved(sim, model, ions, at_start)
    saved(2, :) = latest
    do step = 1, 2
      do stage = 1, 2
        felt = latest
        field = field_of(model, felt%phi, felt%gradient)
        if (stage == 1) moved_ions = midpoint(model, field, ions)
        if (stage == 2) moved_ions = step_end(model, field, ions, moved_ions)
        latest = solved(sim, model, moved_ions, at_start(:0))
        do iteration = 1, iterations
          field = hybrid_field(model, felt, (latest%phi - saved(iteration, stage)%phi) &
                               /merge(stage*model%dt/2, model%dt, step == 1))
          saved(iteration, stage) = latest
          moved = at_start
          do substep = 1, stage*cycles
            moved = step_end(of_electrons, field, moved, midpoint(of_electrons, field, moved))
          end do
          latest = solved(sim, model, moved_ions, moved)
        end do
      end do
      ions = moved_ions
      at_start = moved
    end do
    call advance(sim, 2)
    call check_moves("the ions", ions_0, markers_in(sim), ions, rounding)
    call check_moves("the electrons", electrons_0, markers_in(sim, electrons), moved, rounding)
    call check_close("phi", own_planes(sim%phi), latest%phi, rounding)
    call check_close("dphi00/dr", sim%zonal_gradient, latest%gradient, rounding)
    call check_fluxes(sim, model, of_electrons, ions, moved)
    call sim%release()
  end subroutine two_steps

  function hybrid_field(model, felt, rate) result(field)
    type(model_t), intent(in) :: model
    type(solution_t), intent(in) :: felt
    real(dp), intent(in) :: rate(:, :)
    real(dp) :: field(model%nodes, model%planes, 5), zonal(0:model%mpsi)

    zonal = felt%gradient/model%r
    zonal([0, model%mpsi]) = 0
    field(:, :, :3) = field_of(model, felt%phi, felt%gradient)
    field(:, :, 4) = rate
    field(:, :, 5) = on_nodes(model, zonal)
  end function hybrid_field

  type(solution_t) function solved(sim, model, ions, trapped) result(solution)
    type(simulation_t), intent(inout) :: sim
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: ions(:), trapped(:)
    real(dp), dimension(model%nodes, -1:model%planes) :: dn, phi
    real(dp) :: n00(0:model%mpsi), dn_e(model%nodes, model%planes), n00_e(0:model%mpsi)
    type(error_t) :: error

    dn = 0
    phi = 0
    call find_density(model, ions, dn(:, 0:model%planes - 1), n00)
    if (size(trapped) > 0) then
      call find_density(for_electrons(model, sim%deck), trapped, dn_e, n00_e)
      dn(:, 0:model%planes - 1) = own_planes(dn) - sim%species(electrons)%share*dn_e
      n00 = n00 - sim%species(electrons)%share*n00_e
    end if
    dn(:, 0:model%planes - 1) = smoothed(model, own_planes(dn))
    call sim%poisson%solve(dn, phi, error)
    call expect_no(error)
    solution%phi = smoothed(model, own_planes(phi))
    solution%gradient = zonal_gradient(model, smoothed_zonal(model, n00))
  end function solved

  subroutine check_fluxes(sim, model, of_electrons, ions, trapped)
    type(simulation_t), intent(in) :: sim
    type(model_t), intent(in) :: model, of_electrons
    type(marker_t), intent(in) :: ions(:), trapped(:)
    real(dp) :: flux(size(trapped)), all_per_ion

    all_per_ion = size(trapped)/sim%species(electrons)%share/size(ions)
    flux = trapped%w*radial_velocity(of_electrons, field_in(sim), trapped)
    associate (row => sim%diagnostics%row, middle => (model%r_in + model%r_out)/2, &
               tenth => (model%r_out - model%r_in)/10)
      call check_close("particle_flux", row%particle_flux, &
                       ring_means(model, ions, ions%w*radial_velocity(model, field_in(sim), ions)), rounding)
      call check_close("electron_particle_flux", row%others(1)%particle_flux, &
                       per_electron(model, ions, trapped, all_per_ion, flux), rounding)
      call check_close("electron_density_change", row%others(1)%density_change, &
                       per_electron(model, ions, trapped, all_per_ion, trapped%w), rounding)
      call check_close("electron_temperature_change", row%others(1)%temperature_change, &
                       per_electron(model, ions, trapped, all_per_ion, trapped%w*(energy(trapped)/1.5_dp - 1)), &
                       rounding)
      call check_close("electron_weight_rms", row%others(1)%weight_rms, &
                       sqrt(sum(trapped%w**2)/size(trapped)), rounding)
      call check_close("chi_e", row%others(1)%chi, model%a/model%rho**2/of_electrons%kappati &
                       *sum(flux*(energy(trapped) - 1.5_dp), abs(radius(trapped) - middle) <= tenth) &
                       /(all_per_ion*sum(model%envelope(radius(ions)), abs(radius(ions) - middle) <= tenth)), rounding)
    end associate
  end subroutine check_fluxes

  !> Each ring's sum, over the electrons that would be nearest to it if all were loaded.
  function per_electron(model, ions, trapped, all_per_ion, terms)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: ions(:), trapped(:)
    real(dp), intent(in) :: all_per_ion, terms(:)
    real(dp) :: per_electron(0:model%mpsi)
    integer :: i

    per_electron = [(sum(terms, model%nearest_ring(radius(trapped)) == i) &
                     /(all_per_ion*count(model%nearest_ring(radius(ions)) == i)), i=0, model%mpsi)]
  end function per_electron
end program test_electrons
