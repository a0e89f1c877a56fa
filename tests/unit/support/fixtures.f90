!> Sets up a simulation on one rank, and passes its state to and from the plain implementation. The tests reach into
!> the marker store and the field's layout only through this module, so a port that changes them adapts it alone.
module test_fixtures
  use gs_discharge, only: discharge_t
  use gs_equilibrium, only: equilibrium_t
  use gs_errors, only: error_t
  use gs_group, only: world_group
  use gs_kinds, only: dp, i8, two_pi
  use gs_marker, only: stored_t => marker_t
  use gs_markers, only: view_t
  use gs_operands, only: at_start => start, midpoint
  use gs_precision, only: wp
  use gs_problem, only: problem_t
  use gs_random, only: new_stream, stream_t
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_text, only: split
  use plain_markers, only: marker_t
  use plain_model, only: model_t, new_model
  use test_checks, only: check_close
  implicit none (type, external)
  private
  public :: problem_of, start, expect_no, advance, markers_in, set_markers, check_moves
  public :: own_planes, field_in, set_potential, set_uniform_field, push, compute_charge, noise, grid_noise

  integer, parameter, public :: electrons = 2  !< among the species of a pure plasma

  !> A small plasma in which no key has a value that would hide a term: none is 0 or 1, and no two are equal.
  character(*), parameter :: deck = "&input_parameters mpsi=12 mthetamax=44 mzetamax=5 micell=2 nbound=3 "// &
                             "a=0.4 a0=0.2 a1=0.85 q0=0.9 q1=0.3 q2=1.7 rc=0.48 rw=0.37 r0=17 aion=2.5 qion=2 "// &
                             "tite=1.4 kappan=2.1 kappati=6.3 flow0=0.11 flow1=-0.23 flow2=0.31 paranl=0.7 "// &
                             "heat_bath_rate=0.6 tstep=0.35 amplitude=0.2 nmode=2,3 mmode=3,4 ndiag=1 "// &
                             "poisson_rtol=1e-12 sort_every=0 /"

contains

  !> The deck above, with overrides that are separated by blanks.
  type(problem_t) function problem_of(overrides, table, discharge) result(problem)
    character(*), intent(in) :: overrides
    type(equilibrium_t), intent(in), optional :: table
    type(discharge_t), intent(in), optional :: discharge
    type(error_t) :: error

    if (present(discharge)) problem%discharge = discharge
    if (problem%parse_keys("unit test", deck, split(overrides, " "), error)) call problem%derive(1, error, table)
    call expect_no(error)
  end function problem_of

  !> The state of step 0, with any key that the test's command line has. The caller releases it.
  subroutine start(overrides, sim, model, table, discharge)
    character(*), intent(in) :: overrides
    type(simulation_t), intent(out) :: sim
    type(model_t), intent(out) :: model
    type(equilibrium_t), intent(in), optional :: table
    type(discharge_t), intent(in), optional :: discharge
    type(error_t) :: error
    character(32) :: kernels

    call get_command_argument(1, kernels)
    call sim%prepare(problem_of(overrides//" "//trim(kernels), table, discharge), world_group(), error)
    if (.not. error%raised()) call sim%use_shifter("mpi-ss", error)
    if (.not. error%raised()) call sim%load(error)
    call expect_no(error)
    model = new_model(sim%deck)
  end subroutine start

  subroutine expect_no(error)
    type(error_t), intent(in) :: error

    if (.not. error%raised()) return
    print "(2a)", "FAIL  ", error%message
    error stop 1
  end subroutine expect_no

  subroutine advance(sim, steps)
    type(simulation_t), intent(inout) :: sim
    integer, intent(in) :: steps
    type(error_t) :: error

    call sim%advance_by(steps, error)
    call expect_no(error)
  end subroutine advance

  !> The ions, unless a species is named.
  pure integer function chosen(species)
    integer, intent(in), optional :: species

    chosen = ions
    if (present(species)) chosen = species
  end function chosen

  !> One Runge-Kutta stage in the present field.
  subroutine push(sim, species)
    type(simulation_t), intent(inout) :: sim
    integer, intent(in), optional :: species
    type(view_t) :: view

    view = sim%species(chosen(species))%markers%view()
    call sim%push(chosen(species), merge(2, 1, view%now == midpoint))
    sim%species(chosen(species))%largest_weight = sim%species(chosen(species))%own_largest
  end subroutine push

  subroutine compute_charge(sim)
    type(simulation_t), intent(inout) :: sim
    type(error_t) :: error

    call sim%charge%compute(sim%kernels, sim%species(ions)%motion(sim%plasma), sim%species(ions), sim%transport, &
                            sim%density, sim%zonal_density, error)
    call expect_no(error)
  end subroutine compute_charge

  !> The present state: the midpoint after stage 1.
  function markers_in(sim, species) result(markers)
    type(simulation_t), intent(in) :: sim
    integer, intent(in), optional :: species
    type(marker_t), allocatable :: markers(:)
    integer :: i

    allocate (markers(sim%species(chosen(species))%markers%count()))
    do i = 1, size(markers)
      associate (m => sim%species(chosen(species))%markers%get(i))
        markers(i) = marker_t(psi=m%psi, theta=m%theta*two_pi, zeta=m%zeta*two_pi, u=m%u, w=m%weight, mu=m%mu)
      end associate
    end do
  end function markers_in

  !> Replaces the markers, at the start of a step.
  subroutine set_markers(sim, markers, species)
    type(simulation_t), intent(inout) :: sim
    type(marker_t), intent(in) :: markers(:)
    integer, intent(in), optional :: species
    integer :: i

    associate (own => sim%species(chosen(species)))
      call own%markers%shrink(0)
      if (.not. own%markers%extend(size(markers))) error stop "no memory"
      call own%markers%set_state(at_start)
      do i = 1, size(markers)
        associate (m => markers(i))
          call own%markers%set(i, stored_t(m%psi, m%theta/two_pi, m%zeta/two_pi, m%u, m%w, m%mu, i))
        end associate
      end do
      own%largest_weight = maxval(abs(markers%w))
    end associate
  end subroutine set_markers

  !> Compares how far the markers have come from `before`, which is a much finer test than where they are.
  subroutine check_moves(name, before, actual, expected, tolerance)
    character(*), intent(in) :: name
    type(marker_t), intent(in) :: before(:), actual(:), expected(:)
    real(dp), intent(in) :: tolerance

    call check_close(name//": psi", actual%psi - before%psi, expected%psi - before%psi, tolerance)
    call check_close(name//": theta", unwrapped(actual%theta, expected%theta) - before%theta, &
                     expected%theta - before%theta, tolerance)
    call check_close(name//": zeta", unwrapped(actual%zeta, expected%zeta) - before%zeta, &
                     expected%zeta - before%zeta, tolerance)
    call check_close(name//": u", actual%u - before%u, expected%u - before%u, tolerance)
    call check_close(name//": w", actual%w - before%w, expected%w - before%w, tolerance)
  end subroutine check_moves

  elemental real(dp) function unwrapped(angle, near)
    real(dp), intent(in) :: angle, near

    unwrapped = angle - two_pi*anint((angle - near)/two_pi)
  end function unwrapped

  !> A grid quantity of the simulation without its two halo planes.
  pure function own_planes(values)
    real(dp), intent(in) :: values(:, :)
    real(dp) :: own_planes(size(values, 1), size(values, 2) - 2)

    own_planes = values(:, 2:size(values, 2) - 1)
  end function own_planes

  !> (node, plane, component)
  function field_in(sim) result(field)
    type(simulation_t), intent(in) :: sim
    real(dp) :: field(0:sim%grid%node_count - 1, sim%grid%plane_count, 3)
    integer :: i, j

    do i = 0, sim%grid%last_ring
      do j = 0, sim%grid%nodes(i) - 1
        field(sim%grid%first(i) + j, :, :) = transpose(sim%field%values(:3, 1, sim%patch%slot(i) + j + 1, :)) &
                                             *sim%species(ions)%markers%weight_unit
      end do
    end do
  end function field_in

  !> Sets phi and dphi00/dr, and has the field phase differentiate them.
  subroutine set_potential(sim, phi, zonal_gradient)
    type(simulation_t), intent(inout) :: sim
    real(dp), intent(in) :: phi(:, :), zonal_gradient(:)

    sim%phi(:, 0:size(phi, 2) - 1) = phi
    sim%zonal_gradient(:) = zonal_gradient
    call sim%differentiate()
  end subroutine set_potential

  !> The markers then gather these components and this dphi00/dpsi wherever they are.
  subroutine set_uniform_field(sim, components, zonal)
    type(simulation_t), intent(inout) :: sim
    real(dp), intent(in) :: components(:), zonal
    integer :: c

    sim%field%zonal = real(zonal/sim%species(ions)%markers%weight_unit, wp)
    do c = 1, size(components)
      sim%field%values(c, :, :, :) = real(components(c)/sim%species(ions)%markers%weight_unit, wp)
    end do
  end subroutine set_uniform_field

  !> Uniform on (-1, 1), and the same in every run.
  pure function noise(count)
    integer, intent(in) :: count
    real(dp) :: noise(count)
    type(stream_t) :: stream
    integer :: i

    stream = new_stream(-1_i8, int(count, i8))
    do i = 1, count
      call stream%draw(noise(i))
    end do
    noise = 2*noise - 1
  end function noise

  !> A grid quantity that is noise on the interior rings and zero on the walls.
  pure function grid_noise(model) result(values)
    type(model_t), intent(in) :: model
    real(dp) :: values(model%nodes, model%planes)

    values = reshape(noise(size(values)), shape(values))
    values(:model%first(1), :) = 0
    values(model%first(model%mpsi) + 1:, :) = 0
  end function grid_noise
end module test_fixtures
