!> Each phase in a tabulated equilibrium: a D that leans, with no symmetry, with both currents, and with a q that is no
!> polynomial. What is expected comes from the closed forms that the table is made of.
program test_shaped
  use gs_equilibrium, only: equilibrium_t, tabulated
  use gs_errors, only: error_t
  use gs_kinds, only: dp, two_pi
  use gs_simulation, only: simulation_t
  use gs_table, only: nodes_t
  use gs_text, only: str
  use plain_markers, only: marker_t, radius
  use plain_model, only: model_t
  use test_checks, only: check, check_below, check_close, check_mean, check_second_order, finish_tests, in_single, &
                         start_tests, stored_in_single
  use test_fixtures, only: check_moves, compute_charge, expect_no, markers_in, own_planes, push, set_markers, &
                           set_uniform_field, start
  implicit none (type, external)

  real(dp), parameter :: a = 0.4_dp, h = 1.0e-5_dp  ! the minor radius of the deck, and the step of differences
  character(*), parameter :: still = " flow0=0 flow1=0 flow2=0 amplitude=0 "
  type(equilibrium_t) :: table
  integer :: level

  call start_tests()
  table = sampled(129, 256)
  call against_white_and_chance()
  call orbits()
  call walls()
  call uniform_plasma_stays_uniform()
  call gyro_ring_is_a_circle()
  call check_second_order("the Poisson solve", [(poisson_error(2**level), level=0, 2)])
  call finish_tests()

contains

  !> R + i Z
  elemental complex(dp) function point(r, theta)
    real(dp), intent(in) :: r, theta

    point = cmplx(1 + r*(0.8_dp*cos(theta) + 0.2_dp*sin(theta)) + 0.35_dp*r**2*(cos(2*theta) - 1), &
                  1.3_dp*r*sin(theta) + 0.25_dp*r**2*cos(2*theta + 0.4_dp), dp)
  end function point

  elemental real(dp) function b(r, theta)
    real(dp), intent(in) :: r, theta

    b = (1 + 0.3_dp*r**2*sin(2*theta))/real(point(r, theta))
  end function b

  elemental real(dp) function q(r)
    real(dp), intent(in) :: r

    q = 0.9_dp*exp(6*r**2)
  end function q

  elemental real(dp) function poloidal_flux(r)
    real(dp), intent(in) :: r

    poloidal_flux = -1/(12*q(r))
  end function poloidal_flux

  elemental real(dp) function g(r)
    real(dp), intent(in) :: r

    g = 1 - 0.4_dp*r**2
  end function g

  elemental real(dp) function current(r)
    real(dp), intent(in) :: r

    current = 1.2_dp*r**2/q(r)
  end function current

  elemental real(dp) function energy(m)
    type(marker_t), intent(in) :: m

    energy = (m%u*b(radius(m), m%theta))**2/2 + m%mu*b(radius(m), m%theta)
  end function energy

  type(equilibrium_t) function sampled(surfaces, angles)
    integer, intent(in) :: surfaces, angles
    real(dp), allocatable :: r(:, :), theta(:, :)
    integer :: k

    allocate (r, source=spread([(a*k/(surfaces - 1), k=0, surfaces - 1)], 1, angles))
    allocate (theta, source=spread([(two_pi*k/angles, k=0, angles - 1)], 2, surfaces))
    sampled = tabulated(nodes_t(a, a, q(r(1, :)), g(r(1, :)), current(r(1, :)), 1 + 0*r(1, :), b(r, theta), &
                                real(point(r, theta)), aimag(point(r, theta)), 0*r))
  end function sampled

  !> Of the nodes, as (node, plane).
  subroutine find_nodes(sim, r, theta)
    type(simulation_t), intent(in) :: sim
    real(dp), allocatable, intent(out) :: r(:, :), theta(:, :)
    integer :: i, j, k

    allocate (r(sim%grid%node_count, sim%grid%plane_count), theta(sim%grid%node_count, sim%grid%plane_count))
    do i = 0, sim%grid%last_ring
      do j = 0, sim%grid%nodes(i) - 1
        r(sim%grid%first(i) + j + 1, :) = sim%grid%radius(i)
        theta(sim%grid%first(i) + j + 1, :) = [(two_pi*sim%grid%theta(i, j, k), k=0, sim%grid%plane_count - 1)]
      end do
    end do
  end subroutine find_nodes

  !> Their equations are in the poloidal flux. The weight gains what the energy loses, and the drive.
  subroutine against_white_and_chance()
    real(dp), parameter :: phi_psi = 3, phi_theta = -0.7_dp, phi_par = 0.4_dp
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), expected(:)
    real(dp) :: r, per_flux, dg, di, d, db(2), force(2), phi_zeta, rate(4), drive
    integer :: i

    call start("paranl=1 nbound=0 dt=0.02"//still, sim, model, table)
    before = markers_in(sim)
    before%w = 0.1_dp
    call set_markers(sim, before)
    call set_uniform_field(sim, [phi_psi, phi_theta, phi_par], 0.0_dp)
    call push(sim)
    expected = before
    do i = 1, size(before)
      associate (m => expected(i), rho => model%rho)
        r = radius(m)
        per_flux = 1/(poloidal_flux(r + h) - poloidal_flux(r - h))
        dg = (g(r + h) - g(r - h))*per_flux
        di = (current(r + h) - current(r - h))*per_flux
        db = [(b(r + h, m%theta) - b(r - h, m%theta))*per_flux, (b(r, m%theta + h) - b(r, m%theta - h))/(2*h)]
        d = g(r)*q(r) + current(r) + rho*m%u*(g(r)*di - current(r)*dg)
        force = (m%u**2*b(r, m%theta) + m%mu)*db + [q(r)*phi_psi, phi_theta]
        phi_zeta = phi_par - phi_theta/q(r)
        rate = [-rho*(g(r)*force(2) - current(r)*phi_zeta), &
                m%u*b(r, m%theta)**2*(1 - rho*m%u*dg) + rho*g(r)*force(1), &
                m%u*b(r, m%theta)**2*(q(r) + rho*m%u*di) - rho*current(r)*force(1), &
                -(1 - rho*m%u*dg)*force(2) - (q(r) + rho*m%u*di)*phi_zeta]/d
        drive = -rho*(g(r)*phi_theta - current(r)*phi_zeta)*q(r)/(d*r)*(2.1_dp + 6.3_dp*(energy(m) - 1.5_dp))
        rate = rate*model%dt/2
        m = marker_t(psi=m%psi + q(r)*rate(1), theta=m%theta + rate(2), zeta=m%zeta + rate(3), u=m%u + rate(4), &
                     mu=m%mu, &
                     w=m%w + (1 - m%w)*(drive*model%dt/2 - dot_product([q(r)*phi_psi, phi_theta, phi_zeta], rate(:3))))
      end associate
    end do
    call check_moves("a stage in a uniform field", before, markers_in(sim), expected, max(1.0e-5_dp, in_single))
    call sim%release()
  end subroutine against_white_and_chance

  subroutine orbits()
    character(6), parameter :: steps(3) = ["0.058 ", "0.029 ", "0.0145"]
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    real(dp) :: energy_error(3), momentum_error(3)
    integer :: level, stage

    do level = 1, 3
      call start("r0=93.2 dt="//trim(steps(level))//still, sim, model, table)
      before = markers_in(sim)
      before = pack(before, abs(radius(before) - model%r(6)) < 2*model%dr)
      call set_markers(sim, before)
      do stage = 1, 20*2**level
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

  elemental real(dp) function momentum(model, m)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: m

    momentum = model%rho*g(radius(m))*m%u - poloidal_flux(radius(m))
  end function momentum

  !> The markers start on the outer wall. A few of them change the sense of their drift within the step.
  subroutine walls()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    logical, allocatable :: turned(:)

    call start("dt=0.01"//still, sim, model, table)
    before = markers_in(sim)
    before%psi = (1 - max(1.0e-12_dp, stored_in_single))*model%r_out**2/2
    call set_markers(sim, before)
    before = markers_in(sim)
    call push(sim)
    call push(sim)
    after = markers_in(sim)
    turned = abs(after%psi - before%psi) < tiny(a)
    call check("those that drift outwards are turned", count(turned .neqv. drifts_out(before)) < size(turned)/50)
    before = pack(before, turned)
    after = pack(after, turned)
    call check_close("they keep their energy", energy(after), energy(before), max(1.0e-7_dp, in_single))
    call check("and then drift inwards", count(drifts_out(after)) < size(after)/50)
    call sim%release()
  end subroutine walls

  elemental logical function drifts_out(m)
    type(marker_t), intent(in) :: m

    drifts_out = b(radius(m), m%theta + h) < b(radius(m), m%theta)
  end function drifts_out

  !> Over two transits, walls included. A node's charge is over what a uniform plasma would put there.
  subroutine uniform_plasma_stays_uniform()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)
    real(dp), allocatable :: r(:, :), theta(:, :)
    integer :: stage, m

    call start("nbound=0 micell=2 mzetamax=64 r0=300 dt=0.1"//still, sim, model, table)
    do stage = 1, 300
      call push(sim)
    end do
    markers = markers_in(sim)
    call check_mean("the markers stay uniform in psi", markers%psi, (model%r_in**2 + model%r_out**2)/4)
    markers%w = 1
    call set_markers(sim, markers)
    call compute_charge(sim)
    call find_nodes(sim, r, theta)
    do m = 1, 2
      associate (weight => b(r, theta)**2*cmplx(cos(m*theta), sin(m*theta), dp))
        call check_below("the density has no harmonic "//str(m), [abs(sum(own_planes(sim%density)*weight))/size(r)], &
                         4/sqrt(real(size(markers), dp)))
      end associate
    end do
    call sim%release()
  end subroutine uniform_plasma_stays_uniform

  !> In (R, Z), the charge of one marker has the variance of a circle of its gyroradius, in every direction.
  subroutine gyro_ring_is_a_circle()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t) :: m
    real(dp), allocatable :: r(:, :), theta(:, :), charge(:, :)
    complex(dp), allocatable :: away(:, :)
    integer :: i

    call start("nbound=0 a0=0.47 a1=0.53 r0=93.2 mzetamax=1 mpsi=100 mthetamax=6000 micell=1", sim, model, table)
    call find_nodes(sim, r, theta)
    do i = 1, 4
      m = marker_t(psi=0.2_dp**2/2, theta=1.4_dp*i, mu=2, w=1)
      call set_markers(sim, [m])
      call compute_charge(sim)
      charge = own_planes(sim%density) + spread(sim%zonal_density(nint((r(:, 1) - model%r_in)/model%dr)), 2, 1)
      charge = charge/b(r, theta)**2
      away = (point(r, theta) - point(radius(m), m%theta))/(model%rho*sqrt(2*m%mu/b(radius(m), m%theta)))
      call check_below("the gyro-ring is centred, of the right size, and round", &
                       abs([sum(charge*away), sum(charge*(abs(away)**2 - (1, 0))), sum(charge*away**2)])/sum(charge), &
                       0.02_dp)
    end do
    call sim%release()
  end subroutine gyro_ring_is_a_circle

  !> As in unit.grid_phases: dn = [tau + (1 + tau) b] f has the solution phi = (1 + b) f.
  real(dp) function poisson_error(refinement)
    integer, intent(in) :: refinement
    type(simulation_t) :: sim
    type(model_t) :: model
    type(error_t) :: error
    real(dp), allocatable :: r(:, :), theta(:, :), f(:, :), b_f(:, :)

    call start("mzetamax=2 micell=1 r0=7 mpsi="//str(24*refinement)//" mthetamax="//str(96*refinement), sim, model, &
               table)
    call find_nodes(sim, r, theta)
    f = pattern(model, r, theta)
    b_f = -(flux(model, r + h, theta, 1) - flux(model, r - h, theta, 1) + flux(model, r, theta + h, 2) &
            - flux(model, r, theta - h, 2))/(2*h*aimag(conjg(tangent(r, theta, 1))*tangent(r, theta, 2)))
    sim%density(:, 0:model%planes - 1) = model%tau*f + (1 + model%tau)*b_f
    call sim%poisson%solve(sim%density, sim%phi, error)
    call expect_no(error)
    poisson_error = norm2(own_planes(sim%phi) - (f + b_f))/norm2(f + b_f)
    call sim%release()
  end function poisson_error

  elemental real(dp) function pattern(model, r, theta)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r, theta

    pattern = sin(two_pi/2*(r - model%r_in)/(model%r_out - model%r_in))**6*(cos(4*theta + 1) + sin(theta)/2)
  end function pattern

  !> Of `point`, with r (1) or theta (2).
  elemental complex(dp) function tangent(r, theta, way)
    real(dp), intent(in) :: r, theta
    integer, intent(in) :: way

    tangent = (point(r + (2 - way)*h, theta + (way - 1)*h) - point(r - (2 - way)*h, theta - (way - 1)*h))/(2*h)
  end function tangent

  !> Of (rho/B)^2 grad f, through a line of constant r (1) or theta (2).
  elemental real(dp) function flux(model, r, theta, way)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r, theta
    integer, intent(in) :: way
    complex(dp) :: normal(2)
    real(dp) :: slope(2)

    normal = (0, 1)*[-tangent(r, theta, 2), tangent(r, theta, 1)]
    slope = [pattern(model, r + h, theta) - pattern(model, r - h, theta), &
             pattern(model, r, theta + h) - pattern(model, r, theta - h)]/(2*h)
    flux = (model%rho/b(r, theta))**2*real(conjg(normal(way))*sum(slope*normal))/aimag(conjg(normal(1))*normal(2))
  end function flux
end program test_shaped
