!> The collision operator: its kicks against the Fokker-Planck coefficients, and what it keeps.
program test_collisions
  use gs_kinds, only: dp, two_pi
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use plain_markers, only: energy, field_strength, marker_t, radius
  use plain_model, only: model_t
  use test_checks, only: check, check_below, check_close, check_mean, finish_tests, in_single, start_tests
  use test_fixtures, only: markers_in, set_markers, start
  implicit none (type, external)

  real(dp), parameter :: round_off = max(1.0e-11_dp, in_single)

  call start_tests()
  call collision_time()
  call coefficients(0.1_dp, 0.2_dp)
  call coefficients(-1.1_dp, 0.7_dp)
  call coefficients(1.5_dp, 3.0_dp)
  call conservation("micell=1")
  call conservation("micell=40")
  call maxwellian("tauii=0.0037")
  call maxwellian("tauii=0.00015")
  call finish_tests()

contains

  elemental real(dp) function parallel(marker)
    type(marker_t), intent(in) :: marker

    parallel = marker%u*field_strength(marker)
  end function parallel

  !> v_perp^2
  elemental real(dp) function across(marker)
    type(marker_t), intent(in) :: marker

    across = 2*marker%mu*field_strength(marker)
  end function across

  subroutine collision_time()
    type(simulation_t) :: sim
    type(model_t) :: model

    call start("tauii=1 r0=93.2 aion=1 qion=1", sim, model)
    call check_close("tau_ii is that of GTC", 1/sim%plasma%collision_rate, 1566.0_dp, 1.0e-3_dp)
    call sim%release()
    call start("tauii=1 r0=93.2 aion=1 qion=2", sim, model)
    call check_close("and 0.14 of it at twice the charge", 1/sim%plasma%collision_rate, 0.14_dp*1566, 0.03_dp)
    call sim%release()
  end subroutine collision_time

  !> The first two moments of the change in v_par and v_perp^2, of markers that all have one velocity.
  subroutine coefficients(v_par, v_perp)
    real(dp), intent(in) :: v_par, v_perp
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)
    real(dp) :: x, phi, phi_prime, f, g, h, nu

    call start("micell=300 tauii=0.015", sim, model)
    markers = markers_in(sim)
    markers%u = v_par/field_strength(markers)
    markers%mu = v_perp**2/2/field_strength(markers)
    call set_markers(sim, markers)
    call sim%collider%collide(sim%kernels%tables, 1, sim%species(ions))
    markers = markers_in(sim)
    x = hypot(v_par, v_perp)/sqrt(2.0_dp)
    phi_prime = 2*x*exp(-x**2)/sqrt(two_pi/2)
    phi = erf(x) - phi_prime
    f = 2*phi
    g = (1 - 1/(2*x**2))*phi + phi_prime
    h = phi/x**2
    nu = 1.88_dp*model%dt*sim%plasma%collision_rate/x**3
    associate (d_par => parallel(markers) - v_par, d_across => across(markers) - v_perp**2)
      call check_mean("the drag on v_par", d_par, -nu*f*v_par)
      call check_mean("the drift of v_perp^2", d_across, -nu*((2*f - g - h)*v_perp**2 - 2*g*v_par**2))
      call check_close("the diffusion of v_par", sum(d_par**2)/size(markers), nu*(h*v_par**2 + g*v_perp**2), 0.02_dp)
      if (v_perp > 0.5_dp) then
        call check_close("and of v_perp^2", sum(d_across**2)/size(markers), &
                         4*nu*v_perp**2*(h*v_perp**2 + g*v_par**2), 0.02_dp)
      end if
    end associate
    call sim%release()
  end subroutine coefficients

  !> Between any two rings, of a perturbation that has all three moments.
  subroutine conservation(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    integer, allocatable :: strip(:)
    integer :: i

    call start("tauii=0.0037 "//keys, sim, model)
    before = markers_in(sim)
    before%w = before%w + 0.1_dp*(1 + parallel(before) + energy(before))
    call set_markers(sim, before)
    call sim%collider%collide(sim%kernels%tables, 7, sim%species(ions))
    after = markers_in(sim)
    strip = int((radius(before) - model%r_in)/model%dr)
    call check(keys//": velocities and weights change", all(abs(after%u - before%u)*abs(after%w - before%w) > 0))
    call check_below("places do not", [after%psi - before%psi, after%theta - before%theta, after%zeta - before%zeta], &
                     0.0_dp)
    call check_close("number", [(sum(after%w, strip == i), i=0, model%mpsi - 1)], &
                     [(sum(before%w, strip == i), i=0, model%mpsi - 1)], round_off)
    call check_close("momentum", [(sum(after%w*parallel(after), strip == i), i=0, model%mpsi - 1)], &
                     [(sum(before%w*parallel(before), strip == i), i=0, model%mpsi - 1)], round_off)
    call check_close("energy", [(sum(after%w*energy(after), strip == i), i=0, model%mpsi - 1)], &
                     [(sum(before%w*energy(before), strip == i), i=0, model%mpsi - 1)], round_off)
    call sim%release()
  end subroutine conservation

  !> Over five collision times. The weights are those of a Maxwellian that flows, which is steady too.
  subroutine maxwellian(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)
    integer :: step

    call start("micell=30 umax=8 "//keys, sim, model)
    markers = markers_in(sim)
    markers%w = 0.01_dp*parallel(markers)
    call set_markers(sim, markers)
    do step = 1, nint(5/(model%dt*sim%plasma%collision_rate))
      call sim%collider%collide(sim%kernels%tables, step, sim%species(ions))
    end do
    markers = markers_in(sim)
    call check_mean(keys//": a Maxwellian keeps its parallel temperature", parallel(markers)**2, 1.0_dp)
    call check_mean("its perpendicular one", across(markers), 2.0_dp)
    call check_mean("its tail", energy(markers)**2, 3.75_dp)
    call check_mean("and its slowest markers", merge(1.0_dp, 0.0_dp, energy(markers) < 0.1_dp), &
                    erf(sqrt(0.1_dp)) - 2*sqrt(0.1_dp)*exp(-0.1_dp)/sqrt(two_pi/2))
    call check_mean("and its flow has no heat flux", markers%w*parallel(markers)*(energy(markers) - 2.5_dp), 0.0_dp)
    call sim%release()
  end subroutine maxwellian
end program test_collisions
