!> Each phase in a plasma with profiles, an impurity and electrons, against the equations of docs/model.md.
program test_profiles
  use gs_discharge, only: curve_t, discharge_t, new_curve
  use gs_errors, only: error_t
  use gs_heat_bath, only: apply_heat_bath
  use gs_kinds, only: dp, two_pi
  use gs_poisson, only: zonal_gradient_of
  use gs_simulation, only: simulation_t
  use gs_smooth, only: smooth_zonal
  use gs_species, only: ions
  use gs_text, only: str
  use plain_grid, only: on_nodes
  use plain_markers, only: energy, field_strength, marker_t, radius
  use plain_model, only: model_t
  use test_checks, only: check, check_below, check_close, check_mean, check_second_order, finish_tests, in_single, &
                         start_tests
  use test_fixtures, only: check_moves, expect_no, markers_in, own_planes, push, set_markers, set_uniform_field, start
  implicit none (type, external)

  integer, parameter :: impurity = 2, electrons = 3
  !> Of the three species. The fixture's minor radius is 0.4, and its middle r = 0.21.
  real(dp), parameter :: z(3) = [1.0_dp, 2.5_dp, -0.5_dp], mass(3) = [1.0_dp, 4.4_dp, 0.008_dp], middle = 0.21_dp
  real(dp), parameter :: at_nodes = max(2.0e-3_dp, in_single)  !< a marker takes the nearest node of its background
  integer :: s, level

  call start_tests()
  do s = 1, 3
    call equations(s)
  end do
  call loading_and_heat_bath()
  call charge()
  call check_second_order("the Poisson solve", [(poisson_error(2**level), level=0, 2)])
  call check_second_order("the zonal solve", [(zonal_error(32*2**level), level=0, 2)])
  call collisions()
  call finish_tests()

contains

  elemental real(dp) function n(s, r)
    integer, intent(in) :: s
    real(dp), intent(in) :: r
    real(dp) :: each(3)

    each(2:) = [0.1_dp*exp(1.5_dp*(r - middle)), 2*exp(-2*(r - middle) - 5*(r - middle)**2)]
    each(1) = -sum(z(2:)*each(2:))
    n = each(s)
  end function n

  elemental real(dp) function t(s, r)
    integer, intent(in) :: s
    real(dp), intent(in) :: r
    real(dp) :: each(3)

    each = [1.0_dp, 1.3_dp, 0.7_dp]*exp(-[5, 3, 4]*(r - middle) + [4, -6, 2]*(r - middle)**2)
    t = each(s)
  end function t

  type(curve_t) function curve(values)
    real(dp), intent(in) :: values(:)

    curve = new_curve([0.0_dp, 0.9_dp], values)
  end function curve

  subroutine begin(keys, sim, model)
    character(*), intent(in) :: keys
    type(simulation_t), intent(out) :: sim
    type(model_t), intent(out) :: model
    type(discharge_t) :: discharge
    integer :: i
    real(dp), parameter :: r(*) = [(0.01_dp*i, i=0, 36)]

    discharge%ends = [0.0_dp, 0.9_dp]
    discharge%mass = 2.5_dp*mass(:2)
    discharge%charge = 2*z(:2)
    discharge%electron_density = curve(2.0e19_dp*n(electrons, r))
    discharge%electron_temperature = curve(2500*t(electrons, r))
    allocate (discharge%temperature(2), discharge%impurity_density(1))
    discharge%temperature(1) = curve(2500*t(ions, r))
    discharge%temperature(2) = curve(2500*t(impurity, r))
    discharge%impurity_density(1) = curve(2.0e19_dp*n(impurity, r))
    call start("dt=0.05 "//keys, sim, model, discharge=discharge)
  end subroutine begin

  !> In a uniform field, with velocities in the species' own thermal speed in the middle.
  subroutine equations(s)
    integer, intent(in) :: s
    real(dp), parameter :: e(4) = [3.0_dp, -0.7_dp, 0.4_dp, 1.9_dp], zonal = -2.3_dp, d = 1.0e-6_dp
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), expected(:)
    real(dp) :: r, b, h, c, db_dpsi, db_dtheta, kappa, rate(5), drift(2)
    integer :: i

    call begin("nhybrid=1 ncycle=1 aelectron=0.02", sim, model)
    before = markers_in(sim, s)
    call set_uniform_field(sim, e, zonal)
    call push(sim, s)
    expected = before
    c = sqrt(t(s, middle)/mass(s))
    do i = 1, size(before)
      r = radius(before(i))
      associate (m => expected(i), rho => model%rho, p => model%p, q => model%q(r))
        b = field_strength(m)
        h = m%u**2*b + m%mu
        db_dpsi = -b**2*cos(m%theta)/r
        db_dtheta = b**2*r*sin(m%theta)
        drift = rho*h*t(s, middle)/z(s)*[-db_dtheta, db_dpsi]
        kappa = model%envelope(r)*(log(n(s, r - d)/n(s, r + d)) &
                                   + (energy(m)*t(s, middle)/t(s, r) - 1.5_dp)*log(t(s, r - d)/t(s, r + d)))/(2*d)
        rate(:4) = [drift(1) - rho*e(2), c*m%u*b**2/q + drift(2) + rho*e(1) + model%flow(r), c*m%u*b**2, &
                    -c*(h/q*db_dtheta + p*z(s)/t(s, middle)*e(3))]
        rate(5) = -(rate(3)*e(3) + sum(drift*e(:2)))
        if (s == electrons) rate(5) = e(4) + model%flow(r)*e(2) - rate(1)*zonal
        rate(5) = (1 - p*m%w)*(-rho*e(2)*kappa/r + z(s)/t(s, r)*rate(5))
        rate = [m%psi, m%theta, m%zeta, m%u, m%w] + rate*model%dt/merge(4, 2, s == electrons)
        m = marker_t(max(rate(1), model%r_in**2/8), rate(2), rate(3), rate(4), rate(5), m%mu)
      end associate
    end do
    call check_moves(sim%species(s)%name, before, markers_in(sim, s), expected, at_nodes)
    call sim%release()
  end subroutine equations

  subroutine loading_and_heat_bath()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    real(dp), allocatable :: excess(:)

    call begin("micell=100 umax=8", sim, model)
    before = markers_in(sim, impurity)
    excess = energy(before)*t(impurity, middle)/t(impurity, radius(before)) - 1.5_dp
    call check_mean("the loaded temperature is the local one, inside", pack(excess, radius(before) < middle), 0.0_dp)
    call check_mean("and outside", pack(excess, radius(before) > middle), 0.0_dp)
    before%w = 0.01_dp*excess
    call set_markers(sim, before, impurity)
    call apply_heat_bath(sim%plasma, sim%kernels%tables, sim%grid, sim%layout, sim%species)
    after = markers_in(sim, impurity)
    call check_close("the heat bath cools each marker by its local excess", (before%w - after%w)/(0.6_dp*model%dt), &
                     before%w, 0.05_dp)
    call sim%release()
  end subroutine loading_and_heat_bath

  !> An impurity deposits as a main ion of the same gyroradius does.
  subroutine charge()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(error_t) :: error
    type(marker_t), allocatable :: markers(:)
    real(dp), allocatable :: density(:, :), zonal(:), factor(:)

    call begin("nhybrid=0", sim, model)
    markers = markers_in(sim)
    call sim%deposit(ions, error)
    density = own_planes(sim%density)
    zonal = sim%zonal_density
    markers%mu = markers%mu*z(impurity)**2/(mass(impurity)*t(impurity, middle))
    call set_markers(sim, markers, impurity)
    call sim%deposit(impurity, error)
    call expect_no(error)
    factor = -z(electrons)*n(electrons, model%r)/n(ions, model%r)
    call check_close("the species' charges add up", own_planes(sim%density), density*on_nodes(model, factor), at_nodes)
    call check_close("and so do their zonal parts", sim%zonal_density, zonal*factor, at_nodes)
    markers%w = 1
    call set_markers(sim, markers)
    call sim%deposit(ions, error)
    call check_close("markers count with their density", sum(sim%zonal_density(3:5))/sum(sim%zonal_density(7:9)), &
                     sum(n(ions, model%r(3:5)))/sum(n(ions, model%r(7:9))), 0.1_dp)
    zonal = n(electrons, model%r)
    call smooth_zonal(sim%plasma, sim%grid, zonal)
    call check_below("an offset of all weights leaves no zonal charge", zonal(2:10), 1.0e-3_dp)
    call sim%release()
  end subroutine charge

  elemental real(dp) function adiabatic(r)
    real(dp), intent(in) :: r

    adiabatic = z(electrons)**2*n(electrons, r)/t(electrons, r)
  end function adiabatic

  elemental real(dp) function mass_density(r)
    real(dp), intent(in) :: r

    mass_density = sum(mass(:2)*n([ions, impurity], r))
  end function mass_density

  elemental real(dp) function shielding(r)
    real(dp), intent(in) :: r

    shielding = adiabatic(r)*t(ions, r) + mass_density(r)
  end function shielding

  elemental real(dp) function pattern(model, r, theta)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r, theta

    pattern = sin(two_pi/2*(r - model%r_in)/(model%r_out - model%r_in))**6*(cos(4*theta + 1) + sin(theta)/2)
  end function pattern

  !> The left side of the Poisson equation, by differences that are far finer than any grid of the test.
  elemental real(dp) function left_side(model, r, theta)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r, theta
    real(dp), parameter :: h = 1.0e-5_dp
    real(dp) :: d, here
    integer :: side

    here = pattern(model, r, theta)
    left_side = adiabatic(r)*here
    do side = -1, 1, 2
      d = side*h
      left_side = left_side - (model%rho/h)**2 &
                  *(shielding(r + d/2)*(1 + (r + d/2)*cos(theta))**2*(r + d/2)/r*(pattern(model, r + d, theta) - here) &
                    + shielding(r)*(1/r + cos(theta + d/2))**2*(pattern(model, r, theta + d) - here))
    end do
  end function left_side

  real(dp) function poisson_error(refinement)
    integer, intent(in) :: refinement
    type(simulation_t) :: sim
    type(model_t) :: model
    type(error_t) :: error
    real(dp), allocatable :: r(:, :), theta(:, :), source(:, :), exact(:, :)

    call begin("mzetamax=3 micell=1 r0=7 mpsi="//str(24*refinement)//" mthetamax="//str(96*refinement), sim, model)
    r = on_nodes(model, model%r)
    theta = model%node_angles(1, 0)
    source = left_side(model, r, theta)*shielding(r)/mass_density(r)
    exact = t(ions, r)*source/shielding(r) + pattern(model, r, theta)
    sim%density(:, 0:model%planes - 1) = source
    call sim%poisson%solve(sim%density, sim%phi, error)
    call expect_no(error)
    poisson_error = norm2(own_planes(sim%phi) - exact)/norm2(exact)
    call sim%release()
  end function poisson_error

  !> For n00 = cos(k (r - r_in)), whose integral is known.
  real(dp) function zonal_error(mpsi)
    integer, intent(in) :: mpsi
    type(simulation_t) :: sim
    type(model_t) :: model
    real(dp) :: k, x(0:mpsi), exact(0:mpsi)

    call begin("micell=1 r0=7 mpsi="//str(mpsi), sim, model)
    k = 1.5_dp*two_pi/(model%r_out - model%r_in)
    x = k*(model%r - model%r_in)
    exact = (-(model%r*sin(x)/k + (cos(x) - 1)/k**2)/(model%rho**2*model%r) - t(ions, model%r)*k*sin(x)) &
            /mass_density(model%r)
    zonal_error = norm2(zonal_gradient_of(sim%plasma, sim%grid, cos(x)) - exact)/norm2(exact)
    call sim%release()
  end function zonal_error

  !> Markers with the same velocity, in the thermal speed of their strip, diffuse at that strip's rate.
  subroutine collisions()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: before(:), after(:)
    real(dp), allocatable :: r(:), change(:)
    real(dp) :: ends(2), density(2), rate(2)

    call begin("micell=600 tauii=0.05 impurity_density=0", sim, model)
    call check("an impurity without density is left out", size(sim%species) == 1)
    before = markers_in(sim)
    call sim%collider%collide(sim%kernels%tables, 2, sim%species(ions))
    after = markers_in(sim)
    call check_below("collisions keep the energy", [sum(after%w*energy(after)) - sum(before%w*energy(before))] &
                     /sum(abs(before%w)), max(1.0e-10_dp, in_single/1000))
    r = model%r_in + (aint((radius(before) - model%r_in)/model%dr) + 0.5_dp)*model%dr
    before%u = 1.1_dp*sqrt(t(ions, r))/field_strength(before)
    before%mu = 0.4_dp*t(ions, r)/field_strength(before)
    call set_markers(sim, before)
    call sim%collider%collide(sim%kernels%tables, 1, sim%species(ions))
    after = markers_in(sim)
    change = ((after%u - before%u)*field_strength(before))**2/t(ions, r)
    ends = [minval(r), maxval(r)]
    density = 2.0e13_dp*n(electrons, ends)
    rate = density/t(ions, ends)**1.5_dp*(23 - log(2**2.5_dp*sqrt(density)/(2500*t(ions, ends))**1.5_dp))
    call check_close("and go at the local rate", &
                     (sum(change, r <= ends(1))/count(r <= ends(1)))/(sum(change, r >= ends(2))/count(r >= ends(2))), &
                     rate(1)/rate(2), 0.03_dp)
    call sim%release()
  end subroutine collisions
end program test_profiles
