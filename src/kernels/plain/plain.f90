!> The plain kernels, which define the deposit, the gather and the push: one loop over markers each.
module gs_plain
  use gs_gyro_ring, only: cell_t, cells_around, gyro_ring, point_count, point_t, ring_points, strip_of
  use gs_kinds, only: i8
  use gs_local, only: local_at, nearest_node, turned_back
  use gs_operands, only: along_line, by_psi, by_theta, by_time, drive_t, field_words, geometry_t, local_t, motion_t, &
                         mu, of_density_gradient, of_inverse_temperature, of_temperature_gradient, psi, rates_t, &
                         seen_t, start, state_after, state_before, theta, turns_per_radian, u, w, zeta
  use gs_precision, only: wp
  implicit none (type, external)
  private
  public :: plain_deposit, plain_push

contains

  !> Adds the markers' weights to the corners of cells. Each term is a whole number of quanta, so their order is free.
  subroutine plain_deposit(geometry, m, now, first, last, markers, quanta, origin, charge, astray)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    integer, intent(in) :: now, first, last            !< `now` is `start` or `midpoint`
    real(wp), intent(in) :: markers(:, :), quanta      !< so many quanta make a weight of 1
    integer, intent(in) :: origin(2)                   !< the slot and the plane at which `charge` starts
    integer(i8), intent(inout) :: charge(:, :, :, :)   !< (lower or upper node, behind or ahead, slot, plane)
    logical, intent(inout) :: astray                   !< set if a gyro-ring passes the rings that have slots
    integer :: i

    do i = first, last
      call deposit_marker(geometry, m, markers(i, now + psi), markers(i, now + theta), markers(i, now + zeta), &
                          markers(i, mu), quanta*markers(i, now + w), origin, charge, astray)
    end do
  end subroutine plain_deposit

  pure subroutine deposit_marker(geometry, m, psi, theta, zeta, mu, weight, origin, charge, astray)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    real(wp), intent(in) :: psi, theta, zeta, mu, weight
    integer, intent(in) :: origin(2)
    integer(i8), intent(inout) :: charge(:, :, origin(1):, origin(2):)
    logical, intent(inout) :: astray
    type(point_t) :: points(ring_points)
    type(cell_t) :: cells(2)
    integer :: p, c

    points = gyro_ring(geometry, m, psi, theta, mu)
    do p = 1, point_count(m)
      cells = cells_around(geometry, points(p), zeta)
      do c = 1, 2
        associate (corners => charge(:, :, cells(c)%slot, cells(c)%plane))
          corners = corners + nint(weight*cells(c)%share/point_count(m), i8)
        end associate
        astray = astray .or. cells(c)%astray
      end do
    end do
  end subroutine deposit_marker

  !> The field, averaged over a marker's gyro-ring with the shares of the deposit.
  pure subroutine gather(geometry, m, psi, theta, zeta, mu, field, average, astray)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    real(wp), intent(in) :: psi, theta, zeta, mu, field(:, :, 0:, 0:)
    real(wp), intent(out) :: average(field_words)
    logical, intent(inout) :: astray
    type(point_t) :: points(ring_points)
    type(cell_t) :: cells(2)
    integer :: p, c, node, side

    points = gyro_ring(geometry, m, psi, theta, mu)
    average = 0
    do p = 1, point_count(m)
      cells = cells_around(geometry, points(p), zeta)
      do c = 1, 2
        do node = 1, 2
          do side = 1, 2
            average = average + cells(c)%share(node, side)*field(:, side, cells(c)%slot + node - 1, cells(c)%plane)
          end do
        end do
        astray = astray .or. cells(c)%astray
      end do
    end do
    average = average/point_count(m)
  end subroutine gather

  !> One stage of the midpoint rule.
  subroutine plain_push(geometry, m, background, stage, first, last, markers, field, zonal, largest, astray, seen)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    integer, intent(in) :: stage, first, last
    real(wp), intent(inout) :: markers(:, :)
    real(wp), intent(in) :: background(:, :), field(:, :, 0:, 0:), zonal(0:)
    real(wp), intent(inout) :: largest  !< |w|; or the largest real, if a marker is not finite or has left the torus
    logical, intent(inout) :: astray
    type(seen_t), intent(out), optional :: seen(first:last)
    real(wp) :: now(psi:w), before(psi:w), after(psi:w), e(field_words)
    type(local_t) :: at
    type(drive_t) :: drive
    type(rates_t) :: rate
    integer :: i

    do i = first, last
      before = markers(i, start + psi:start + w)
      now = markers(i, state_before(stage) + psi:state_before(stage) + w)
      call gather(geometry, m, now(psi), now(theta), now(zeta), markers(i, mu), field, e, astray)
      at = local_at(geometry, now(psi), now(theta), m%rho_per_u*now(u))
      drive = drive_at(geometry, m, background, at%radius)
      rate = rates_of(m, at, drive, e(by_psi), e(by_theta), e(along_line), e(by_time), &
                      on_rings(geometry, zonal, at%radius), now(u), now(w), markers(i, mu))
      if (present(seen)) then
        seen(i) = seen_t(at%radius, now(w), rate%w, rate%radial_velocity, rate%excess_energy, drive%envelope)
      end if
      if (stage == 0) cycle
      after = moved(geometry, m, stage, before, rate)
      markers(i, state_after(stage) + psi:state_after(stage) + w) = after
      largest = max(largest, merge(abs(after(w)), huge(largest), is_sound(m, after)))
    end do
  end subroutine plain_push

  !> From the start of the step: by half of it in stage 1, and by all of it in stage 2.
  pure function moved(geometry, m, stage, before, rate) result(after)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    integer, intent(in) :: stage
    real(wp), intent(in) :: before(psi:w)
    type(rates_t), intent(in) :: rate
    real(wp) :: after(psi:w)

    after = before + (stage*m%dt/2)*[rate%psi, rate%theta, rate%zeta, rate%u, rate%w]
    after(theta:zeta) = modulo(after(theta:zeta), 1.0_wp)
    if (stage == 1) then  ! a midpoint may lie beyond a wall, but its radius stays real
      if (after(psi) < m%inner_psi/4) after(psi) = m%inner_psi/4
    else if (after(psi) < m%inner_psi .or. after(psi) > m%outer_psi) then
      after = before
      after(theta) = turned_back(geometry, before(psi), before(theta))
    end if
  end function moved

  pure logical function is_sound(m, state)
    type(motion_t), intent(in) :: m
    real(wp), intent(in) :: state(psi:w)

    is_sound = all(abs(state) <= huge(state)) .and. state(psi) < m%farthest_psi
  end function is_sound

  pure type(drive_t) function drive_at(geometry, m, background, r) result(drive)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    real(wp), intent(in) :: background(:, :), r
    integer :: node

    node = nearest_node(geometry, size(background, 2), r)
    drive = drive_t(background(of_inverse_temperature, node), background(of_density_gradient, node), &
                    background(of_temperature_gradient, node), exp(-envelope_power(m, r)))
  end function drive_at

  !> A quantity of the rings, at a radius between two.
  pure real(wp) function on_rings(geometry, values, r)
    type(geometry_t), intent(in) :: geometry
    real(wp), intent(in) :: values(0:), r
    real(wp) :: outward
    integer :: inner

    call strip_of(geometry, r, inner, outward)
    on_rings = (1 - outward)*values(inner) + outward*values(inner + 1)
  end function on_rings

  include "../rates.inc"
end module gs_plain
