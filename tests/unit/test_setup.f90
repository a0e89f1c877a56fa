!> The constants, the grid with its twist and triangles, and the distribution of the loaded markers.
program test_setup
  use gs_kinds, only: dp, two_pi
  use gs_markers, only: view_t
  use gs_patch, only: new_patch, patch_t
  use gs_problem, only: problem_t
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_triangles, only: triangle_t, triangulate_strip
  use plain_markers, only: field_strength, marker_t, radius
  use plain_model, only: model_t, new_model
  use test_checks, only: check, check_below, check_close, check_mean, finish_tests, start_tests
  use test_fixtures, only: markers_in, problem_of, start
  implicit none (type, external)

  call start_tests()
  call sizes_of_gtc()
  call rings("mpsi=12")
  call rings("a0=0.001 mthetamax=8 q0=9")  ! with rings of two nodes, and rings without twist
  call loaded_markers()
  call zonal_weights()
  call finish_tests()

contains

  subroutine sizes_of_gtc()
    type(problem_t) :: problem

    problem = problem_of("a=0.358 a0=0.1 a1=0.9 mpsi=90 mthetamax=640 mzetamax=64 r0=93.2 aion=1 qion=1")
    call check("GTC's grid has 32,449 nodes", problem%grid%mgrid() == 32449)
    call check("and 4,141,952 markers", problem%species(ions)%count == 4141952)
    call check_close("and its gyroradius", problem%plasma%rho, 2.864975e-3_dp, 1.0e-6_dp)
  end subroutine sizes_of_gtc

  subroutine rings(keys)
    character(*), intent(in) :: keys
    type(problem_t) :: problem
    type(model_t) :: model
    type(patch_t) :: whole
    real(dp), allocatable :: angle(:, :), turned(:)
    integer :: i, j, k

    problem = problem_of(keys)
    model = new_model(problem%deck)
    whole = new_patch(problem%plasma, problem%grid, 0, 1)
    associate (grid => problem%grid)
      call check_close(keys//": radii", grid%radius, model%r, 1.0e-14_dp)
      call check(keys//": nodes and twist of each ring", all(grid%nodes == model%m .and. grid%twist == model%s))
      allocate (angle(model%nodes, -model%planes:model%planes))
      do k = -model%planes, model%planes
        angle(:, k) = two_pi*[((grid%theta(i, j, k), j=0, model%m(i) - 1), i=0, model%mpsi)]
      end do
      call check_close(keys//": angles of the nodes", angle(:, 0:model%planes - 1), model%node_angles(1, 0), 1.0e-14_dp)
      do k = -1, 1, 2
        turned = angle(:, 0)
        call whole%turn(whole%own, turned, k)
        call check_below(keys//": the grid closes on itself", sin((turned - angle(:, k*model%planes))/2), 1.0e-13_dp)
      end do
    end associate
    call triangles(keys, problem, model)
  end subroutine rings

  !> Triangles of positive area that add up to the strip leave no gap and no overlap.
  subroutine triangles(keys, problem, model)
    character(*), intent(in) :: keys
    type(problem_t), intent(in) :: problem
    type(model_t), intent(in) :: model
    type(triangle_t), allocatable :: strip(:)
    real(dp) :: angle(model%nodes, model%planes), area, covered(0:model%mpsi - 1, 0:model%planes - 1)
    logical :: anticlockwise, on_nodes
    integer :: i, k, t

    angle = model%node_angles(1, 0)
    covered = 0
    anticlockwise = .true.
    on_nodes = .true.
    do k = 0, model%planes - 1
      do i = 0, model%mpsi - 1
        strip = triangulate_strip(problem%grid, i, k)
        do t = 1, size(strip)
          associate (x => strip(t)%ring, y => strip(t)%theta)
            area = ((x(2) - x(1))*(y(3) - y(1)) - (x(3) - x(1))*(y(2) - y(1)))/2
            on_nodes = on_nodes .and. all(abs(sin((two_pi*y - angle(strip(t)%node + 1, k + 1))/2)) < 1.0e-13_dp)
          end associate
          anticlockwise = anticlockwise .and. area > 0
          covered(i, k) = covered(i, k) + area
        end do
      end do
    end do
    call check(keys//": triangles are anticlockwise, with their corners on nodes", anticlockwise .and. on_nodes)
    call check_below(keys//": triangles cover each strip once", [covered - 1], 1.0e-13_dp)
  end subroutine triangles

  subroutine loaded_markers()
    character(*), parameter :: keys = "micell=100 umax=2 amplitude=0.3"
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:), others(:)
    logical, allocatable :: seen(:)
    type(view_t) :: view

    call start(keys, sim, model)
    markers = markers_in(sim)
    call check("the marker count", size(markers) == 100*(model%nodes + 1)*model%planes)
    allocate (seen(0:size(markers) - 1), source=.false.)
    view = sim%species(ions)%markers%view()
    seen(reshape(view%identity, shape(markers))) = .true.
    call check("every marker has its own identity", all(seen))
    call sim%release()
    call positions(model, markers)
    call velocities(markers, cutoff=2.0_dp)
    call uniform("w/(amplitude (1 + cos(theta)))", (markers%w/(0.3_dp*(1 + cos(markers%theta))) + 1)/2)

    call start(keys//" seed=2", sim, model)
    others = markers_in(sim)
    call check_mean("another seed gives unrelated markers", markers%u*others%u, 0.0_dp)
    call check_mean("successive markers are unrelated", markers(2:)%u*markers(:size(markers) - 1)%u, 0.0_dp)
    call sim%release()
  end subroutine loaded_markers

  subroutine uniform(name, x)
    character(*), intent(in) :: name
    real(dp), intent(in) :: x(:)

    call check(name//" stays in its range", all(x >= 0 .and. x <= 1))
    call check_mean(name//" is uniform: mean", x, 1/2.0_dp)
    call check_mean(name//" is uniform: variance", (x - 0.5_dp)**2, 1/12.0_dp)
  end subroutine uniform

  subroutine positions(model, markers)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: markers(:)

    call uniform("r^2", (2*markers%psi - model%r_in**2)/(model%r_out**2 - model%r_in**2))
    call uniform("zeta", markers%zeta/two_pi)
    call uniform("zeta between two planes", modulo(markers%zeta/two_pi*model%planes, 1.0_dp))
    ! The Fourier coefficients of the density (1 + r cos(theta))^2.
    associate (r => radius(markers), theta => markers%theta)
      call check_mean("cos(theta)", cos(theta) - r/(1 + r**2/2), 0.0_dp)
      call check_mean("cos(2 theta)", cos(2*theta) - r**2/4/(1 + r**2/2), 0.0_dp)
      call check_mean("sin(theta)", sin(theta), 0.0_dp)
      call check_mean("theta and zeta are unrelated", cos(theta - markers%zeta), 0.0_dp)
    end associate
  end subroutine positions

  subroutine velocities(markers, cutoff)
    type(marker_t), intent(in) :: markers(:)
    real(dp), intent(in) :: cutoff
    real(dp) :: gaussian_tail, exponential_tail

    gaussian_tail = 2*cutoff*exp(-cutoff**2/2)/(sqrt(two_pi)*erf(cutoff/sqrt(2.0_dp)))
    exponential_tail = cutoff**2/(exp(cutoff**2) - 1)
    associate (v => markers%u*field_strength(markers), mu_b => markers%mu*field_strength(markers))
      call check_close("v_par reaches the cut-off", [minval(v), maxval(v)], [-cutoff, cutoff], 1.0e-3_dp)
      call check_mean("v_par", v, 0.0_dp)
      call check_mean("v_par^2", v**2, 1 - gaussian_tail)
      call check_mean("v_par^4", v**4, 3 - (3 + cutoff**2)*gaussian_tail)
      call check_close("mu B reaches the cut-off", [minval(mu_b), maxval(mu_b)], [0.0_dp, cutoff**2], 1.0e-3_dp)
      call check_mean("mu B", mu_b, 1 - exponential_tail)
      call check_mean("(mu B)^2", mu_b**2, 2 - (2 + cutoff**2)*exponential_tail)
      call check_mean("v_par^2 does not vary with B", (v**2 - 1 + gaussian_tail)*cos(markers%theta), 0.0_dp)
      call check_mean("mu B does not vary with B", (mu_b - 1 + exponential_tail)*cos(markers%theta), 0.0_dp)
    end associate
  end subroutine velocities

  subroutine zonal_weights()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)

    call start("perturbation=zonal radial_mode=3 amplitude=0.3", sim, model)
    markers = markers_in(sim)
    call check_close("zonal weights", markers%w, &
                     0.3_dp*cos(3*two_pi*(radius(markers) - model%r_in)/(model%r_out - model%r_in)), 1.0e-13_dp)
    call sim%release()
  end subroutine zonal_weights
end program test_setup
