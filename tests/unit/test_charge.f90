!> The deposit and the gyro-average.
program test_charge
  use gs_gyro_ring, only: ring_points
  use gs_kinds, only: dp, two_pi
  use gs_simulation, only: simulation_t
  use gs_text, only: str
  use plain_grid, only: on_nodes, phi_par
  use plain_markers, only: field_strength, find_density, marker_t, node_shares, radius, ring_shares
  use plain_model, only: model_t
  use test_checks, only: check_below, check_close, finish_tests, in_single, start_tests
  use test_fixtures, only: compute_charge, field_in, grid_noise, markers_in, noise, own_planes, push, set_markers, &
                           set_potential, start
  implicit none (type, external)

  !> The deposit may round each of a node's terms to 28 bits of the largest weight.
  real(dp), parameter :: rounding = max(1.0e-7_dp, in_single)

  call start_tests()
  call against_plain_deposit("nbound=3")
  call against_plain_deposit("nbound=0 mzetamax=1")
  call against_plain_deposit("nbound=0 mzetamax=2 a0=0.02 r0=8")  ! gyro-rings that reach across the axis
  call round_decks()
  call markers_on_edges()
  call charge_is_conserved()
  call uniform_plasma_is_flat()
  call gather_is_the_transpose()
  call gyro_average_is_bessel()
  call finish_tests()

contains

  subroutine check_density(name, sim, model)
    character(*), intent(in) :: name
    type(simulation_t), intent(inout) :: sim
    type(model_t), intent(in) :: model
    real(dp) :: dn(model%nodes, model%planes), n00(0:model%mpsi)

    call compute_charge(sim)
    call find_density(model, markers_in(sim), dn, n00)
    call check_close(name//": dn", own_planes(sim%density), dn, rounding)
    call check_close(name//": n00", sim%zonal_density, n00, rounding)
  end subroutine check_density

  !> The weight on each interior node: the density without its normalisation. It needs nbound = 0.
  function node_charge(sim, model) result(charge)
    type(simulation_t), intent(inout) :: sim
    type(model_t), intent(in) :: model
    real(dp) :: charge(model%nodes, model%planes)

    call compute_charge(sim)
    charge = (own_planes(sim%density) + on_nodes(model, sim%zonal_density))*node_shares(model)*sim%species(1)%count
  end function node_charge

  subroutine against_plain_deposit(keys)
    character(*), intent(in) :: keys
    type(simulation_t) :: sim
    type(model_t) :: model

    call start(keys, sim, model)
    call check_density(keys, sim, model)
    call push(sim)
    call check_density(keys//", at the midpoint", sim, model)
    call sim%release()
  end subroutine against_plain_deposit

  !> In these decks many of the rings' m_i and s_i fall exactly on a half before they are rounded, so the last bit
  !> would decide if nothing else did. The first is GTC's own grid.
  subroutine round_decks()
    character(*), parameter :: round = "a=0.358 a0=0.1 a1=0.9 q1=0 micell=1 mzetamax=1 "
    character(17), parameter :: shears(3) = ["q0=4 q2=0        ", "q0=0.8 q2=0      ", "q0=0.4 q1=4 q2=0 "]
    integer :: shear, mpsi

    call against_plain_deposit(round//"q0=0.854 q2=2.184 r0=93.2 mpsi=90 mthetamax=640")
    do shear = 1, size(shears)
      do mpsi = 16, 64, 16
        call against_plain_deposit(round//trim(shears(shear))//" mpsi="//str(mpsi)//" mthetamax="//str(9*mpsi/8))
      end do
    end do
  end subroutine round_decks

  !> Every combination of a wall, a ring or a place beyond a wall; either end of each angle; and no gyroradius.
  subroutine markers_on_edges()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)
    real(dp) :: radii(5), angles(3)
    integer :: i, j, k, mu

    call start("nbound=0", sim, model)
    markers = markers_in(sim)
    radii = [model%r_in/2, model%r_in, model%r(5), model%r_out, 1.1_dp*model%r_out]
    angles = two_pi*[0.0_dp, nearest(1.0_dp, -1.0_dp), 1.0_dp]
    markers(:90) = [((((marker_t(psi=radii(i)**2/2, theta=angles(j), zeta=angles(k), mu=mu), &
                        i=1, 5), j=1, 3), k=1, 3), mu=0, 1)]
    markers(:90)%w = 0.2_dp*noise(90)
    call set_markers(sim, markers)
    call check_density("markers on edges", sim, model)
    call sim%release()
  end subroutine markers_on_edges

  subroutine charge_is_conserved()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)

    call start("nbound=0", sim, model)
    markers = markers_in(sim)
    markers%w = abs(markers%w)
    call set_markers(sim, markers)
    call compute_charge(sim)
    call check_close("the rings hold all the charge", sum(sim%zonal_density*ring_shares(model))*size(markers), &
                     sum(markers%w), rounding)
    markers = pack(markers, abs(radius(markers) - model%r(6)) < 2*model%dr .and. markers%mu < 2)
    call set_markers(sim, markers)
    call check_close("interior nodes hold all the charge of markers far from the walls", &
                     sum(node_charge(sim, model)), sum(markers%w), rounding)
    call sim%release()
  end subroutine charge_is_conserved

  !> The loading and the expected counts must agree on the volume of a node. It takes many planes, since theta changes
  !> along a grid line, and interpolating between distant planes blurs it.
  subroutine uniform_plasma_is_flat()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:)

    call start("nbound=0 micell=8 mzetamax=64 r0=1000", sim, model)
    markers = markers_in(sim)
    markers%w = 1
    call set_markers(sim, markers)
    call compute_charge(sim)
    call check_below("weights of 1 give n00 = 1, to 4 standard errors", &
                     (sim%zonal_density(1:model%mpsi - 1) - 1)*sqrt(size(markers)*interior(ring_shares(model))), 4.0_dp)
    call check_below("and no in-out asymmetry", [sum(own_planes(sim%density)*node_shares(model) &
                                                     *cos(model%node_angles(1, 0)))], 4/sqrt(2.0_dp*size(markers)))
    call sim%release()
  end subroutine uniform_plasma_is_flat

  pure function interior(profile)
    real(dp), intent(in) :: profile(:)
    real(dp) :: interior(size(profile) - 2)

    interior = profile(2:size(profile) - 1)
  end function interior

  !> The sum of w <phi_par> over the markers is that of charge times phi_par over the nodes. The gathered value shows
  !> in what the field adds to du/dt.
  subroutine gather_is_the_transpose()
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t), allocatable :: markers(:), free(:), driven(:)
    real(dp), allocatable :: charge(:, :), field(:, :, :)

    call start("nbound=0", sim, model)
    markers = markers_in(sim)
    charge = node_charge(sim, model)
    call set_potential(sim, 0*grid_noise(model), 0*model%r)
    call push(sim)
    free = markers_in(sim)
    call set_markers(sim, markers)
    call set_potential(sim, grid_noise(model), 0*model%r)
    call push(sim)
    driven = markers_in(sim)
    field = field_in(sim)
    call check_close("the gather is the deposit's transpose", sum(markers%w*(free%u - driven%u))/(model%p*model%dt/2), &
                     sum(charge*field(:, :, phi_par)), rounding)
    call sim%release()
  end subroutine gather_is_the_transpose

  !> A plane wave averaged over a circle is J0(k rho) times its value at the centre. N points miss that by at most
  !> 2 JN(k rho). Linear interpolation adds (k cell)^2/8, and two of the points lie (rho/r)^2/3 too far out.
  subroutine gyro_average_is_bessel()
    real(dp), parameter :: k_rho = 1
    type(simulation_t) :: sim
    type(model_t) :: model
    type(marker_t) :: marker
    real(dp), allocatable :: charge(:, :), phase(:, :)
    real(dp) :: k, direction, average(8), lean(8)
    integer :: i

    call start("nbound=0 mzetamax=1 mpsi=100 mthetamax=800 micell=1", sim, model)
    marker = marker_t(psi=0.2_dp**2/2, theta=0.7_dp, mu=3, w=1)
    call set_markers(sim, [marker])
    charge = node_charge(sim, model)
    k = k_rho/(model%rho*sqrt(2*marker%mu/field_strength(marker)))
    do i = 1, size(average)
      direction = marker%theta + i*two_pi/16
      phase = k*(on_nodes(model, model%r)*cos(model%node_angles(1, 0) - direction) &
                 - radius(marker)*cos(marker%theta - direction))
      average(i) = sum(charge*cos(phase))
      lean(i) = sum(charge*phase)
    end do
    call check_below("the gyro-average of a plane wave is J0", average - bessel_j0(k_rho), &
                     2*bessel_jn(merge(ring_points, 4, sim%kernels%plain), k_rho) &
                     + (k*max(model%dr, two_pi*model%r_out/800))**2/8 &
                     + k_rho*(k_rho/(k*radius(marker)))**2/6)
    call check_below("the gyro-ring is centred on the marker", lean, 1.0e-3_dp)
    call sim%release()
  end subroutine gyro_average_is_bessel
end program test_charge
