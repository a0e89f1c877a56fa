!> The equations of motion, the orbits, the wall and the heat bath.
program test_push
  use gs_heat_bath, only: apply_heat_bath
  use gs_kinds, only: dp, two_pi
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use plain_markers, only: after_heat_bath, energy, field_strength, marker_t, midpoint, radius, step_end
  use plain_model, only: for_electrons, model_t
  use test_checks, only: check, check_below, check_close, check_second_order, finish_tests, in_single, start_tests, &
                         stored_in_single
  use test_fixtures, only: check_moves, electrons, field_in, grid_noise, markers_in, noise, push, set_markers, &
                           set_potential, set_uniform_field, start
  implicit none (type, external)

  real(dp), parameter :: round_off = max(1.0e-10_dp, in_single)

  call start_tests()
  call against_plain_push("nonlinear=1")
  call against_plain_push("nonlinear=1 paranl=0 nbound=0 mzetamax=1 dt=0.04")
  call against_plain_push("nonlinear=0 mzetamax=2")
  call against_plain_push("nonlinear=0 perturbation=zonal kappati=0 dt=0.05")
  call equations("nonlinear=1", ions)
  call equations("nonlinear=0 nbound=0", ions)
  call equations("nhybrid=1 aelectron=0.02 kappate=4.4", electrons)
  call orbits()
  call walls()
  call against_plain_heat_bath()
  call heat_bath_cools_at_its_rate()
  call finish_tests()

contains

  !> Both stages, each in a field of its own. In noise every term is far above the tolerance, and so is every one of
  !> the gather's 32 weights.
  subroutine against_plain_push(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), middle(:), after(:)

    call start(keys, sim, model)
    before = markers_in(sim)
    call set_potential(sim, 0.1_dp*grid_noise(model), noise(model%mpsi + 1))
    call push(sim)
    middle = markers_in(sim)
    call check_moves(keys//", stage 1", before, middle, midpoint(model, field_in(sim), before), round_off)
    call check_bookkeeping(keys//", stage 1", sim, before, middle)
    call set_potential(sim, -0.07_dp*grid_noise(model), 2*noise(model%mpsi + 1))
    call push(sim)
    after = markers_in(sim)
    call check_moves(keys//", stage 2", before, after, step_end(model, field_in(sim), before, middle), round_off)
    call check_bookkeeping(keys//", stage 2", sim, before, after)
    call sim%release()
  end subroutine against_plain_push

  !> Both kinds of kernel have one text of the equations. These are model.md's, for circles in a uniform field.
  subroutine equations(keys, species)
    character(*), intent(in) :: keys
    integer, intent(in) :: species
    real(dp), parameter :: e(4) = [3.0_dp, -0.7_dp, 0.4_dp, 1.9_dp], zonal = -2.3_dp
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), expected(:)
    real(dp) :: r, b, h, db_dpsi, db_dtheta, kappa, rate(5)
    integer :: i

    call start(keys, sim, model)
    if (species == electrons) model = for_electrons(model, sim%deck)
    before = markers_in(sim, species)
    call set_uniform_field(sim, e, zonal)
    call push(sim, species)
    expected = before
    do i = 1, size(before)
      r = radius(before(i))
      associate (m => expected(i), rho => model%rho, n => model%n, p => model%p, q => model%q(r), c => model%c, &
                 z_t => model%z_over_t)
        b = field_strength(m)
        h = m%u**2*b + m%mu
        db_dpsi = -b**2*cos(m%theta)/r
        db_dtheta = b**2*r*sin(m%theta)
        kappa = model%envelope(r)*(model%kappan + (energy(m) - 1.5_dp)*model%kappati)
        rate(:4) = [-rho*(h*db_dtheta/z_t + n*e(2)), c*m%u*b**2/q + rho*(h*db_dpsi/z_t + n*e(1)) + model%flow(r), &
                    c*m%u*b**2, -c*(h/q*db_dtheta + p*z_t*e(3))]
        rate(5) = -m%u*b**2*e(3) + rho*h*(e(1)*db_dtheta - e(2)*db_dpsi)
        if (model%electrons) rate(5) = z_t*(e(4) + model%flow(r)*e(2) - rate(1)*zonal)
        rate(5) = (1 - p*m%w)*(-rho*e(2)*kappa/r + rate(5))
        rate = [m%psi, m%theta, m%zeta, m%u, m%w] + rate*model%dt/2
        m = marker_t(max(rate(1), model%r_in**2/8), rate(2), rate(3), rate(4), rate(5), m%mu)
      end associate
    end do
    call check_moves(keys//": the equations", before, markers_in(sim, species), expected, round_off)
    call sim%release()
  end subroutine equations

  subroutine check_bookkeeping(name, sim, before, now)
    character(*), intent(in) :: name
    type(simulation_t), intent(in) :: sim
    type(marker_t), intent(in) :: before(:), now(:)

    call check(name//": angles stay within a turn", all(abs([now%theta, now%zeta] - two_pi/2) <= two_pi/2))
    call check_close(name//": mu is constant", now%mu, before%mu, 0.0_dp)
    call check_close(name//": the largest weight", sim%species(ions)%own_largest, maxval(abs(now%w)), 0.0_dp)
  end subroutine check_bookkeeping

  !> Without a field, energy and canonical momentum are invariants. No marker comes near a wall.
  subroutine orbits()
    character(6), parameter :: steps(3) = ["0.058 ", "0.029 ", "0.0145"]
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    real(dp) :: energy_error(3), momentum_error(3)
    integer :: level, stage

    do level = 1, 3
      call start("r0=93.2 q1=0 flow0=0 flow1=0 flow2=0 amplitude=0 dt="//trim(steps(level)), sim, model)
      before = markers_in(sim)
      before = pack(before, abs(radius(before) - model%r(6)) < 2*model%dr)
      call set_markers(sim, before)
      do stage = 1, 100*2**level
        call push(sim)
      end do
      after = markers_in(sim)
      energy_error(level) = norm2(energy(after)/energy(before) - 1)/sqrt(real(size(after), dp))
      momentum_error(level) = norm2(momentum(model, after) - momentum(model, before))/norm2(model%rho*before%u)
      call sim%release()
    end do
    call check_second_order("the energy's error", energy_error)
    call check_second_order("the canonical momentum's error", momentum_error)
  end subroutine orbits

  !> rho u minus the integral of dpsi/q, which is a logarithm when q1 = 0.
  elemental real(dp) function momentum(model, marker)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: marker

    momentum = model%rho*marker%u - model%a**2/(2*model%q_terms(2))*log(model%q(radius(marker)))
  end function momentum

  !> Markers drift inwards above the midplane and outwards below it. Of those that start just inside a wall, the first
  !> three run into it, the third so fast that its midpoint would be beyond the axis, and the last two leave it.
  subroutine walls()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t) :: before(5), middle(5), after(5)
    real(dp) :: inner, outer

    call start("a0=0.02 dt=0.1", sim, model)
    inner = 1.001_dp*model%r_in**2/2
    outer = 0.9999_dp*model%r_out**2/2
    before = marker_t(zeta=0.01_dp, u=-0.5_dp, w=0.1_dp, mu=1)
    before%psi = [inner, outer, inner, inner, outer]
    before%theta = [1.0_dp, 4.0_dp, 1.5_dp, 4.0_dp, 1.0_dp]
    before(3)%mu = 16
    call set_markers(sim, before)
    call set_potential(sim, 1.0e-4_dp*grid_noise(model), 0*model%r)
    call push(sim)
    middle = markers_in(sim)
    call check("a midpoint may lie outside", middle(1)%psi < model%r_in**2/2 .and. middle(2)%psi > model%r_out**2/2)
    call check_close("but no nearer the axis than r_in/2", radius(middle(3)), model%r_in/2, round_off)
    call push(sim)
    after = markers_in(sim)
    associate (old => before(:2), new => after(:2))
      call check_below("a marker that meets a wall goes back to its start", &
                       [new%psi - old%psi, new%zeta - old%zeta, new%u - old%u, new%w - old%w], &
                       max(1.0e-15_dp, stored_in_single))
      call check_close("on the other side of its orbit", new%theta, two_pi - old%theta, round_off)
    end associate
    call check("a marker that leaves a wall goes on", after(4)%psi > inner .and. after(5)%psi < outer)
    call check_moves("at the walls", before, after, step_end(model, field_in(sim), before, middle), round_off)
    call sim%release()
  end subroutine walls

  subroutine against_plain_heat_bath()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:), expected(:)

    call start("heat_bath_rate=0.6", sim, model)
    before = markers_in(sim)
    before = pack(before, model%nearest_ring(radius(before)) /= 4)
    call set_markers(sim, before)
    call apply_heat_bath(sim%plasma, sim%kernels%tables, sim%grid, sim%layout, sim%species)
    after = markers_in(sim)
    expected = after_heat_bath(model, 0.6_dp, before)
    call check_close("the heat bath, with one ring empty", after%w - before%w, expected%w - before%w, &
                     max(1.0e-7_dp, in_single))
    call check_below("it moves no marker", [after%psi - before%psi, after%theta - before%theta, &
                                            after%zeta - before%zeta, after%u - before%u], 0.0_dp)
    call sim%release()
  end subroutine against_plain_heat_bath

  !> w = dT (E - 3/2) is a Maxwellian that is hotter by dT. The tolerance is four times the sampling error.
  subroutine heat_bath_cools_at_its_rate()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)

    call start("heat_bath_rate=0.6 micell=100 umax=8", sim, model)
    before = markers_in(sim)
    before%w = 0.01_dp*(energy(before) - 1.5_dp)
    call set_markers(sim, before)
    call apply_heat_bath(sim%plasma, sim%kernels%tables, sim%grid, sim%layout, sim%species)
    after = markers_in(sim)
    call check_close("a uniform excess temperature decays at heat_bath_rate", &
                     (1 - norm2(after%w)/norm2(before%w))/model%dt, 0.6_dp, 4*sqrt(6.0_dp/size(after)))
    call sim%release()
  end subroutine heat_bath_cools_at_its_rate
end program test_push
