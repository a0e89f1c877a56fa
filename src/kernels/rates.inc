!> The equations of motion. Both kinds of kernel include this text, since a compiler vectorises only what it can inline.
!>
!> With z, t and c the species' charge, temperature and thermal speed over the main ion's in the middle, T(r) its
!> temperature over t, h = u^2 B + mu, E = u^2 B^2/2 + mu B, N = 1 in a nonlinear run and P = N paranl:
!>
!>   A_psi     = (t/z) h dB/dpsi + N phi_psi,   A_theta = (t/z) h dB/dtheta + N phi_theta
!>   phi_line  = line_theta phi_theta + line_zeta phi_zeta,   phi_cross = (g phi_theta - I phi_zeta)/D
!>
!>   dpsi/dt   = -rho (g A_theta - I N phi_zeta)/D
!>   dtheta/dt = c u B^2 line_theta + rho g A_psi/D + flow(r)
!>   dzeta/dt  = c u B^2 line_zeta - rho I A_psi/D
!>   du/dt     = -c (h line_theta dB/dtheta + P (z/t) phi_line)
!>   dw/dt     = (1 - P w) (kappa v_r + work/T),   v_r = -rho phi_cross/r,   kappa = S (kappan + (E/T - 3/2) kappat)
!>   work      = -(z/t) c u B^2 phi_line + rho h (phi_psi (g/D) dB/dtheta - phi_cross dB/dpsi)
!>
!> The markers of a hybrid species carry only what is not adiabatic. With phi less its zonal part phi00, they have
!>
!>   work      = (z/t) (dphi/dt + flow phi_theta - (dpsi/dt) dphi00/dpsi)
pure type(rates_t) function rates_of(m, at, drive, phi_psi, phi_theta, phi_par, phi_t, zonal, u, w, mu) result(rate)
  type(motion_t), intent(in) :: m
  type(local_t), intent(in) :: at
  type(drive_t), intent(in) :: drive
  real(wp), intent(in) :: phi_psi, phi_theta, phi_par, phi_t, zonal  !< the gathered field, and dphi00/dpsi
  real(wp), intent(in) :: u, w, mu
  real(wp) :: h, streaming, kappa, rotation, phi_zeta, phi_line, phi_cross, a_psi, a_theta, work(3)

  h = u**2*at%b + mu
  streaming = u*at%b**2
  rate%excess_energy = (0.5_wp*u*streaming + mu*at%b)*drive%inverse_temperature - 1.5_wp
  phi_zeta = phi_par - at%inverse_q*phi_theta
  phi_line = at%line_zeta*phi_par + (at%line_theta - at%line_zeta*at%inverse_q)*phi_theta
  phi_cross = at%g_over_d*phi_theta - at%i_over_d*phi_zeta
  rate%radial_velocity = -m%rho*phi_cross*at%inverse_radius
  kappa = drive%envelope*(drive%density_gradient + rate%excess_energy*drive%temperature_gradient)
  work = m%work*drive%inverse_temperature
  rotation = m%flow(0) + at%radius*(m%flow(1) + at%radius*m%flow(2))
  a_theta = (m%drift*h)*at%db_dtheta + m%n*phi_theta
  a_psi = (m%drift*h)*at%db_dpsi + m%n*phi_psi

  rate%psi = -m%rho*(at%g_over_d*a_theta - at%i_over_d*m%n*phi_zeta)
  rate%theta = ((m%speed*streaming)*at%line_theta + m%rho*(at%g_over_d*a_psi) + rotation)*turns_per_radian
  rate%zeta = ((m%speed*streaming)*at%line_zeta - m%rho*at%i_over_d*a_psi)*turns_per_radian
  rate%u = -(m%speed*h)*at%line_theta*at%db_dtheta - m%force*phi_line
  rate%w = (1 - m%p*w)*(rate%radial_velocity*kappa - (work(1)*streaming)*phi_line &
                        + work(2)*h*(phi_psi*(at%g_over_d*at%db_dtheta) - phi_cross*at%db_dpsi) &
                        + work(3)*(phi_t + rotation*phi_theta - rate%psi*zonal))
end function rates_of

!> The envelope of the gradients is S(r) = exp(-this).
pure real(wp) function envelope_power(m, r)
  type(motion_t), intent(in) :: m
  real(wp), intent(in) :: r
  real(wp) :: x

  x = min(abs(r - m%envelope_centre)*m%envelope_sharpness, 10.0_wp)**2
  envelope_power = x*x*x
end function envelope_power
