!> The rates of a block of markers, and the two stages of the midpoint rule. No loop has a branch.
module gs_stages
  use gs_elementary, only: exp_negative
  use gs_operands, only: background_words, drive_t, field_words, local_t, motion_t, of_density_gradient, &
                         of_inverse_temperature, of_temperature_gradient, rates_t, turns_per_radian
  use gs_precision, only: block_size, wp
  use gs_tables, only: locals_t
  implicit none (type, external)
  private
  public :: find_rates, half_step, full_step

  type, public :: block_rates_t
    real(wp), dimension(block_size) :: psi, theta, zeta, u, weight, envelope, excess_energy, radial_velocity
  end type block_rates_t

contains

  pure subroutine find_rates(m, at, background, field, zonal, u_now, w_now, mu_now, rates)
    type(motion_t), intent(in) :: m
    type(locals_t), intent(in) :: at
    real(wp), intent(in) :: background(block_size, background_words), field(field_words, block_size)
    real(wp), intent(in), dimension(block_size) :: zonal, u_now, w_now, mu_now
    type(block_rates_t), intent(out) :: rates
    real(wp) :: power(block_size)
    type(rates_t) :: one
    integer :: i

    do i = 1, block_size
      power(i) = envelope_power(m, at%radius(i))
    end do
    call exp_negative(power, rates%envelope)
    do i = 1, block_size
      one = rates_of(m, local_t(at%radius(i), at%inverse_radius(i), at%b(i), at%db_dpsi(i), at%db_dtheta(i), &
                                at%inverse_q(i), at%line_theta(i), at%line_zeta(i), at%g_over_d(i), at%i_over_d(i)), &
                     drive_t(background(i, of_inverse_temperature), background(i, of_density_gradient), &
                             background(i, of_temperature_gradient), rates%envelope(i)), &
                     field(1, i), field(2, i), field(3, i), field(4, i), zonal(i), u_now(i), w_now(i), mu_now(i))
      rates%psi(i) = one%psi
      rates%theta(i) = one%theta
      rates%zeta(i) = one%zeta
      rates%u(i) = one%u
      rates%weight(i) = one%w
      rates%excess_energy(i) = one%excess_energy
      rates%radial_velocity(i) = one%radial_velocity
    end do
  contains
    include "../rates.inc"
  end subroutine find_rates

  !> Stage 1: the midpoint, half a step from the start. It may lie outside the walls, but its radius stays real.
  pure subroutine half_step(m, rate, psi_0, theta_0, zeta_0, u_0, w_0, psi_1, theta_1, zeta_1, u_1, w_1, largest)
    type(motion_t), intent(in) :: m
    type(block_rates_t), intent(in) :: rate
    real(wp), intent(in), dimension(block_size) :: psi_0, theta_0, zeta_0, u_0, w_0
    real(wp), intent(out), dimension(block_size) :: psi_1, theta_1, zeta_1, u_1, w_1
    real(wp), intent(inout) :: largest(block_size)  !< see `watched`
    real(wp) :: dt, moved
    integer :: i

    dt = m%dt/2
    do i = 1, block_size
      moved = psi_0(i) + dt*rate%psi(i)
      psi_1(i) = max(moved, m%inner_psi/4)
      theta_1(i) = wrapped(theta_0(i) + dt*rate%theta(i))
      zeta_1(i) = wrapped(zeta_0(i) + dt*rate%zeta(i))
      u_1(i) = u_0(i) + dt*rate%u(i)
      w_1(i) = w_0(i) + dt*rate%weight(i)
      largest(i) = max(largest(i), watched(m, moved, theta_1(i) + zeta_1(i) + u_1(i), w_1(i)))
    end do
  end subroutine half_step

  !> Stage 2: a whole step from the start, with the rates at the midpoint. A marker that would end outside the walls
  !> stays at its start, and has `inside` = 0.
  pure subroutine full_step(m, rate, psi_0, theta_0, zeta_0, u_0, w_0, inside, largest)
    type(motion_t), intent(in) :: m
    type(block_rates_t), intent(in) :: rate
    real(wp), intent(inout), dimension(block_size) :: psi_0, theta_0, zeta_0, u_0, w_0
    real(wp), intent(out) :: inside(block_size)
    real(wp), intent(inout) :: largest(block_size)
    real(wp) :: moved, dt
    integer :: i

    do i = 1, block_size
      moved = psi_0(i) + m%dt*rate%psi(i)
      inside(i) = merge(1.0_wp, 0.0_wp, moved >= m%inner_psi)*merge(1.0_wp, 0.0_wp, moved <= m%outer_psi)
      dt = inside(i)*m%dt
      psi_0(i) = psi_0(i) + dt*rate%psi(i)
      theta_0(i) = wrapped(inside(i)*theta_0(i) + dt*rate%theta(i)) + (1 - inside(i))*theta_0(i)
      zeta_0(i) = wrapped(zeta_0(i) + dt*rate%zeta(i))
      u_0(i) = u_0(i) + dt*rate%u(i)
      w_0(i) = w_0(i) + dt*rate%weight(i)
      largest(i) = max(largest(i), watched(m, psi_0(i), theta_0(i) + zeta_0(i) + u_0(i), w_0(i)))
    end do
  end subroutine full_step

  elemental real(wp) function wrapped(turns)
    real(wp), intent(in) :: turns

    wrapped = turns - aint(turns)
    wrapped = wrapped + merge(1.0_wp, 0.0_wp, wrapped < 0)
  end function wrapped

  !> |w|, or the largest real if the marker is not finite or has left the torus: 0 times an infinity is NaN, and NaN
  !> is less than nothing.
  elemental real(wp) function watched(m, psi_now, others, w)
    type(motion_t), intent(in) :: m
    real(wp), intent(in) :: psi_now, others, w

    watched = merge(abs(w), huge(w), psi_now + 0*(others + w) < m%farthest_psi)
  end function watched
end module gs_stages
