!> The filters, the Poisson solve and the field: against the plain implementation, and against analytic answers.
program test_grid_phases
  use gs_errors, only: error_t
  use gs_kinds, only: dp, two_pi
  use gs_poisson, only: zonal_gradient_of
  use gs_problem, only: problem_t
  use gs_simulation, only: simulation_t
  use gs_smooth, only: smooth_zonal
  use gs_text, only: str
  use plain_grid, only: field_of, mode_filtered, on_nodes, phi_par, phi_psi, phi_theta, smoothed, smoothed_zonal, &
                        zonal_gradient
  use plain_model, only: model_t, new_model
  use test_checks, only: check_below, check_close, check_second_order, finish_tests, start_tests
  use test_fixtures, only: expect_no, field_in, grid_noise, noise, own_planes, problem_of, set_potential, start
  implicit none (type, external)

  real(dp), parameter :: round_off = 1.0e-12_dp, pi = two_pi/2
  integer :: planes, level

  call start_tests()
  do planes = 1, 5  ! with fewer than three, a plane's neighbours are both reached through the twist
    call smoothing("mzetamax="//str(planes))
    call field_of_noise("mzetamax="//str(planes))
  end do
  call mode_filter("nmode=2 mmode=3")
  call mode_filter("nmode=0,3,-1,3 mmode=0,4,-2,5 mzetamax=4")
  call mode_filter_separates_waves()
  call zonal_profiles()
  call check_second_order("the zonal solve", [(zonal_error(32*2**level), level=0, 2)])
  call check_second_order("the Poisson solve", [(poisson_error(2**level), level=0, 2)])
  call check_second_order("the field", [(field_error(2**level), level=0, 2)])
  call finish_tests()

contains

  subroutine smoothing(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model

    call start(keys, sim, model)
    sim%phi(:, 0:model%planes - 1) = grid_noise(model)
    call sim%smoother%smooth(sim%transport, sim%phi)
    call check_close(keys//": smoothing", own_planes(sim%phi), smoothed(model, grid_noise(model)), round_off)
    call sim%release()
  end subroutine smoothing

  subroutine field_of_noise(keys)
    character(*), intent(in) :: keys
    character(9), parameter :: names(3) = ["phi_psi  ", "phi_theta", "phi_par  "]
    type(simulation_t) :: sim
    type(model_t) :: model
    real(dp), allocatable :: actual(:, :, :), expected(:, :, :)
    integer :: c

    call start(keys, sim, model)
    call set_potential(sim, grid_noise(model), noise(model%mpsi + 1))
    actual = field_in(sim)
    expected = field_of(model, grid_noise(model), noise(model%mpsi + 1))
    do c = 1, 3
      call check_close(keys//": "//trim(names(c)), actual(:, :, c), expected(:, :, c), round_off)
    end do
    call sim%release()
  end subroutine field_of_noise

  subroutine mode_filter(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model
    real(dp), allocatable :: expected(:, :)

    call start("nonlinear=0 "//keys, sim, model)
    expected = mode_filtered(model, grid_noise(model), sim%deck%list("nmode"))
    sim%phi(:, 0:model%planes - 1) = grid_noise(model)
    call sim%mode_filter%filter(sim%transport, sim%phi)
    call check_close(keys//": the mode filter", own_planes(sim%phi), expected, round_off)
    call sim%mode_filter%filter(sim%transport, sim%phi)
    call check_close(keys//": a second pass changes nothing", own_planes(sim%phi), expected, round_off)
    call sim%release()
  end subroutine mode_filter

  !> Zero on the walls, with its first five derivatives.
  elemental real(dp) function bump(model, r)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r

    bump = sin(pi*(r - model%r_in)/(model%r_out - model%r_in))**6
  end function bump

  subroutine mode_filter_separates_waves()
    type(simulation_t) :: sim
    type(model_t) :: model
    real(dp), allocatable :: height(:, :), kept(:, :), others(:, :)

    call start("nonlinear=0 nmode=2 mmode=3 mzetamax=16", sim, model)
    height = bump(model, on_nodes(model, model%r))
    kept = height*(cos(model%node_angles(3, 2) + 1) + sin(model%node_angles(-1, 2)))
    others = height*(1 + cos(model%node_angles(3, 1)) + sin(model%node_angles(3, 3)) + cos(model%node_angles(2, 0)))
    sim%phi(:, 0:model%planes - 1) = kept + others
    call sim%mode_filter%filter(sim%transport, sim%phi)
    call check_close("the mode filter keeps n = 2 whole, and nothing else", own_planes(sim%phi), kept, round_off)
    call sim%release()
  end subroutine mode_filter_separates_waves

  subroutine zonal_profiles()
    type(problem_t) :: problem
    type(model_t) :: model
    real(dp), allocatable :: n00(:), gradient(:)

    problem = problem_of("mpsi=12")
    model = new_model(problem%deck)
    n00 = noise(model%mpsi + 1)
    call smooth_zonal(problem%plasma, problem%grid, n00)
    call check_close("the zonal filter", n00, smoothed_zonal(model, noise(model%mpsi + 1)), round_off)
    gradient = zonal_gradient_of(problem%plasma, problem%grid, n00)
    call check_close("the zonal solve", gradient, zonal_gradient(model, n00), round_off)
    call check_below("a neutral plasma has no zonal field on its walls", &
                     gradient([1, size(gradient)])/maxval(abs(gradient)), round_off)
  end subroutine zonal_profiles

  !> For n00 = cos(k (r - r_in)), whose integral is known.
  real(dp) function zonal_error(mpsi)
    integer, intent(in) :: mpsi
    type(problem_t) :: problem
    type(model_t) :: model
    real(dp) :: k, x(0:mpsi), exact(0:mpsi)

    problem = problem_of("mpsi="//str(mpsi))
    model = new_model(problem%deck)
    k = 3*pi/(model%r_out - model%r_in)
    x = k*(model%r - model%r_in)
    exact = -(model%r*sin(x)/k + (cos(x) - 1)/k**2)/(model%rho**2*model%r) - k*sin(x)
    zonal_error = norm2(zonal_gradient_of(problem%plasma, problem%grid, cos(x)) - exact)/norm2(exact)
  end function zonal_error

  !> For any g that is flat at the walls, dn = [tau + (1 + tau) b] g has the solution phi = (1 + b) g. The gyroradius
  !> is so large that b g is about as large as g.
  real(dp) function poisson_error(refinement)
    integer, intent(in) :: refinement
    type(simulation_t) :: sim
    type(model_t) :: model
    type(error_t) :: error
    real(dp), allocatable :: r(:, :), theta(:, :), g(:, :), b_g(:, :)

    call start("mzetamax=3 micell=1 r0=7 mpsi="//str(24*refinement)//" mthetamax="//str(96*refinement), sim, model)
    r = on_nodes(model, model%r)
    theta = model%node_angles(1, 0)
    g = pattern(model, r, theta)
    b_g = b_of_pattern(model, r, theta)
    sim%density(:, 0:model%planes - 1) = model%tau*g + (1 + model%tau)*b_g
    call sim%poisson%solve(sim%density, sim%phi, error)
    call expect_no(error)
    poisson_error = norm2(own_planes(sim%phi) - (g + b_g))/norm2(g + b_g)
    call sim%release()
  end function poisson_error

  elemental real(dp) function pattern(model, r, theta)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r, theta

    pattern = bump(model, r)*(cos(4*theta + 1) + sin(theta)/2)
  end function pattern

  !> b = -div (rho/B)^2 grad, by differences that are far finer than any grid of the test.
  elemental real(dp) function b_of_pattern(model, r, theta) result(b)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: r, theta
    real(dp), parameter :: h = 1.0e-5_dp
    real(dp) :: d
    integer :: side

    b = 0
    do side = -1, 1, 2
      d = side*h
      b = b + (1 + (r + d/2)*cos(theta))**2*(r + d/2)/r*(pattern(model, r + d, theta) - pattern(model, r, theta)) &
          + (1 + r*cos(theta + d/2))**2/r**2*(pattern(model, r, theta + d) - pattern(model, r, theta))
    end do
    b = -b*(model%rho/h)**2
  end function b_of_pattern

  !> For phi = bump(r) cos(m theta - n zeta); the sum of the three components' relative errors.
  real(dp) function field_error(refinement)
    integer, intent(in) :: refinement
    integer, parameter :: m = 2, n = 2
    real(dp), parameter :: h = 1.0e-6_dp
    type(simulation_t) :: sim
    type(model_t) :: model
    real(dp), allocatable :: r(:, :), angle(:, :), field(:, :, :), exact(:, :, :)
    integer :: c

    call start("micell=1 mpsi="//str(16*refinement)//" mthetamax="//str(48*refinement)//" mzetamax="// &
               str(6*refinement), sim, model)
    r = on_nodes(model, model%r)
    angle = model%node_angles(m, n)
    call set_potential(sim, bump(model, r)*cos(angle), 0*model%r)
    field = field_in(sim)
    allocate (exact, mold=field)
    exact(:, :, phi_psi) = (bump(model, r + h) - bump(model, r - h))/(2*h*r)*cos(angle)
    exact(:, :, phi_theta) = -m*bump(model, r)*sin(angle)
    exact(:, :, phi_par) = (n - m/model%q(r))*bump(model, r)*sin(angle)
    field_error = sum([(norm2(field(:, :, c) - exact(:, :, c))/norm2(exact(:, :, c)), c=1, 3)])
    call sim%release()
  end function field_error
end program test_grid_phases
