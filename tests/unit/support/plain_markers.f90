!> The marker operations of docs/model.md on lists of markers. The deposit and the push are the plain kernels, given
!> the constants and the grid of plain_model.
module plain_markers
  use gs_kinds, only: dp, i8, two_pi
  use gs_operands, only: all_columns, geometry_t, mesh_t, motion_t, ring_t, seen_t, start, state_after
  use gs_plain, only: plain_deposit, plain_push
  use gs_precision, only: wp
  use plain_grid, only: mirrored_filter, on_nodes
  use plain_model, only: model_t
  implicit none (type, external)
  private
  public :: radius, field_strength, energy, radial_velocity, deposited, ring_shares, node_shares, find_density
  public :: midpoint, step_end, ring_means, after_heat_bath

  type, public :: marker_t
    real(dp) :: psi = 0, theta = 0, zeta = 0, u = 0, w = 0, mu = 0
  end type marker_t

contains

  elemental real(dp) function radius(marker)
    type(marker_t), intent(in) :: marker

    radius = sqrt(2*marker%psi)
  end function radius

  elemental real(dp) function field_strength(marker)
    type(marker_t), intent(in) :: marker

    field_strength = 1/(1 + radius(marker)*cos(marker%theta))
  end function field_strength

  elemental real(dp) function energy(marker)
    type(marker_t), intent(in) :: marker

    energy = (marker%u*field_strength(marker))**2/2 + marker%mu*field_strength(marker)
  end function energy

  pure type(geometry_t) function geometry_of(model) result(geometry)
    type(model_t), intent(in) :: model
    integer :: i

    geometry%mesh_t = mesh_t(real(model%r_in, wp), real(1/model%dr, wp), model%mpsi, 0, model%mpsi, model%planes, 0, &
                             model%planes, model%nodes + model%mpsi + 1, real(model%q_terms/model%a**[0, 1, 2], wp))
    allocate (geometry%rings(0:model%mpsi))
    geometry%rings = [(ring_t(model%m(i), model%first(i) + i, real(model%s(i), wp)/model%m(i)), i=0, model%mpsi)]
  end function geometry_of

  pure type(motion_t) function motion_of(model) result(m)
    type(model_t), intent(in) :: model

    m = motion_t(.not. model%electrons, model%electrons, real(model%rho, wp), &
                 real(model%flow_terms/model%a**[0, 1, 2], wp), real(model%r_c, wp), &
                 real(merge(1/model%r_w, 0.0_dp, model%nbound > 0), wp), real(model%rho, wp), &
                 real(model%n, wp), real(model%p, wp), real(model%dt, wp), &
                 real(model%r_in**2/2, wp), real(model%r_out**2/2, wp), 1, real(model%c, wp), &
                 real(1/model%z_over_t, wp), real(model%c*model%p*model%z_over_t, wp), 0, &
                 real(merge([0.0_dp, 0.0_dp, model%z_over_t], [1.0_dp, model%rho, 0.0_dp], model%electrons), wp))
  end function motion_of

  pure function columns_of(first, middle) result(columns)
    type(marker_t), intent(in) :: first(:), middle(:)
    real(wp) :: columns(size(first), all_columns)

    columns = reshape(real([first%psi, first%theta/two_pi, first%zeta/two_pi, first%u, first%w, first%mu, middle%psi, &
                            middle%theta/two_pi, middle%zeta/two_pi, middle%u, middle%w], wp), shape(columns))
  end function columns_of

  function deposited(model, markers) result(charge)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: markers(:)
    real(dp) :: charge(0:model%nodes - 1, 0:model%planes - 1)
    real(wp), parameter :: quanta = 2.0_wp**44
    integer(i8), allocatable :: cells(:, :, :, :)
    logical :: astray
    integer :: i, j, k, upper, ahead

    allocate (cells(0:1, 0:1, 0:model%nodes + model%mpsi, 0:model%planes - 1), source=0_i8)
    astray = .false.
    call plain_deposit(geometry_of(model), motion_of(model), start, 1, size(markers), columns_of(markers, markers), &
                       quanta, [0, 0], cells, astray)
    charge = 0
    do concurrent(i=0:model%mpsi)
      do j = 0, model%m(i) - 1
        do k = 0, model%planes - 1
          do upper = 0, 1
            do ahead = 0, 1
              associate (at => model%place(i, j + upper, k + ahead))
                charge(at(1), at(2)) = charge(at(1), at(2)) + cells(upper, ahead, model%first(i) + i + j, k)
              end associate
            end do
          end do
        end do
      end do
    end do
    charge = charge/quanta
  end function deposited

  !> The part of all markers that is expected in each ring's shell.
  pure function ring_shares(model)
    type(model_t), intent(in) :: model
    real(dp) :: ring_shares(0:model%mpsi)

    ring_shares = (min(model%r + model%dr/2, model%r_out)**2 - max(model%r - model%dr/2, model%r_in)**2) &
                  /(model%r_out**2 - model%r_in**2)
  end function ring_shares

  !> The part of all markers that is expected on each node.
  pure function node_shares(model) result(share)
    type(model_t), intent(in) :: model
    real(dp) :: share(model%nodes, model%planes)
    integer :: i, k

    share = (1 + on_nodes(model, model%r)*cos(model%node_angles(1, 0)))**2
    do k = 1, model%planes
      do i = 0, model%mpsi
        associate (ring => share(model%first(i) + 1:model%first(i) + model%m(i), k))
          ring = ring/sum(ring)
        end associate
      end do
    end do
    share = share*on_nodes(model, ring_shares(model))/model%planes
  end function node_shares

  subroutine find_density(model, markers, dn, n00)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: markers(:)
    real(dp), intent(out) :: dn(model%nodes, model%planes), n00(0:model%mpsi)
    integer :: ring(model%nodes, model%planes), i

    ring = model%ring_of_nodes()
    dn = deposited(model, markers)/size(markers)
    if (model%nbound > 0) dn = dn*min(1.0_dp, min(ring, model%mpsi - ring)/real(model%nbound, dp))
    n00 = [(sum(dn, mask=ring == i), i=0, model%mpsi)]/ring_shares(model)
    dn = dn/node_shares(model) - on_nodes(model, n00)
    where (ring == 0 .or. ring == model%mpsi) dn = 0
  end subroutine find_density

  !> The field is (node, plane, component). For electrons it also has dphi/dt and dphi00/dpsi.
  function pushed(model, field, stage, first, middle, seen) result(after)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: field(:, :, :)
    integer, intent(in) :: stage
    type(marker_t), intent(in) :: first(:), middle(:)
    type(seen_t), intent(out), optional :: seen(size(first))
    type(marker_t) :: after(size(first))
    real(wp) :: cells(4, 0:1, 0:model%nodes + model%mpsi, 0:model%planes - 1), zonal(0:model%mpsi), largest
    real(wp) :: x(size(first), all_columns)
    logical :: astray
    integer :: i, j, k, ahead, word

    cells = 0
    do i = 0, model%mpsi
      do concurrent(j=0:model%m(i), k=0:model%planes - 1, ahead=0:1, word=1:min(size(field, 3), 4))
        cells(word, ahead, model%first(i) + i + j, k) = real(model%at(field(:, :, word), i, j, k + ahead), wp)
      end do
    end do
    zonal = 0
    if (size(field, 3) == 5) zonal = real(field(model%first + 1, 1, 5), wp)
    x = columns_of(first, middle)
    largest = 0
    astray = .false.
    call plain_push(geometry_of(model), motion_of(model), &
                    reshape(real([1.0_dp, model%kappan, model%kappati, 0.0_dp], wp), [4, 1]), stage, 1, size(first), &
                    x, cells, zonal, largest, astray, seen)
    associate (s => state_after(stage))
      after = [(marker_t(x(i, s + 1), two_pi*x(i, s + 2), two_pi*x(i, s + 3), x(i, s + 4), x(i, s + 5), first(i)%mu), &
                i=1, size(first))]
    end associate
  end function pushed

  function midpoint(model, field, first) result(middle)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: field(:, :, :)
    type(marker_t), intent(in) :: first(:)
    type(marker_t) :: middle(size(first))

    middle = pushed(model, field, 1, first, first)
  end function midpoint

  function step_end(model, field, first, middle) result(after)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: field(:, :, :)
    type(marker_t), intent(in) :: first(:), middle(:)
    type(marker_t) :: after(size(first))

    after = pushed(model, field, 2, first, middle)
  end function step_end

  function radial_velocity(model, field, markers)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: field(:, :, :)
    type(marker_t), intent(in) :: markers(:)
    real(dp) :: radial_velocity(size(markers))
    type(marker_t) :: unmoved(size(markers))
    type(seen_t) :: seen(size(markers))

    unmoved = pushed(model, field, 0, markers, markers, seen)
    radial_velocity = seen%radial_velocity
  end function radial_velocity

  !> The mean of a quantity over the markers nearest each ring, or zero if there are none.
  pure function ring_means(model, markers, quantity) result(mean)
    type(model_t), intent(in) :: model
    type(marker_t), intent(in) :: markers(:)
    real(dp), intent(in) :: quantity(:)
    real(dp) :: mean(0:model%mpsi)
    integer :: ring(size(markers)), i

    ring = model%nearest_ring(radius(markers))
    mean = [(sum(quantity, mask=ring == i)/max(count(ring == i), 1), i=0, model%mpsi)]
  end function ring_means

  pure function after_heat_bath(model, rate, markers) result(after)
    type(model_t), intent(in) :: model
    real(dp), intent(in) :: rate
    type(marker_t), intent(in) :: markers(:)
    type(marker_t) :: after(size(markers))
    real(dp) :: temperature(0:model%mpsi)
    integer :: sweep

    temperature = 2*ring_means(model, markers, markers%w*(energy(markers) - 1.5_dp))/3
    do sweep = 1, model%mpsi
      temperature = mirrored_filter([1, 2, 1]/4.0_dp, temperature)
    end do
    after = markers
    after%w = after%w - rate*model%dt*(energy(markers) - 1.5_dp)*temperature(model%nearest_ring(radius(markers)))
  end function after_heat_bath
end module plain_markers
