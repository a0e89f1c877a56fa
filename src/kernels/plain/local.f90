!> The equilibrium and the background at one marker. Orbits take a table's splines with their own derivatives, so they
!> keep their invariants on any table.
module gs_local
  use gs_kinds, only: dp
  use gs_operands, only: geometry_t, local_t, turns_per_radian
  use gs_precision, only: wp
  use gs_spline, only: across_well, slopes_at, spline_t, value_at
  implicit none (type, external)
  private
  public :: shape_at, local_at, nearest_node, turned_back

  !> A step of length l across the surfaces changes r by `across` l and r theta by `skew` l. One along a surface
  !> changes r theta by `along` l.
  type, public :: shape_t
    real(wp) :: inverse_b, across, along, skew
  end type shape_t

contains

  !> For a gyro-ring. In a table it is that of the middle of a small cell, and good to a few parts in a thousand.
  pure type(shape_t) function shape_at(geometry, r, theta) result(shape)
    type(geometry_t), intent(in) :: geometry
    real(wp), intent(in) :: r, theta
    integer :: j, k

    if (geometry%tabulated) then
      associate (shapes => geometry%shapes)
        j = min(max(int(theta*size(shapes, 2)), 0), size(shapes, 2) - 1) + 1
        k = min(max(int(r*geometry%inverse_last_radius*size(shapes, 3)), 0), size(shapes, 3) - 1) + 1
        shape = shape_t(shapes(1, j, k), shapes(2, j, k), shapes(3, j, k), shapes(4, j, k))
      end associate
    else
      shape = shape_t(1 + r*cos(theta/turns_per_radian), 1, 1, 0)
    end if
  end function shape_at

  pure type(local_t) function local_at(geometry, psi, theta, rho_par) result(at)
    type(geometry_t), intent(in) :: geometry
    real(wp), intent(in) :: psi, theta, rho_par
    real(wp) :: r, b(0:2), inverse_q(0:2), g(0:2), i(0:2), d  ! each with its derivatives by psi and by theta

    r = sqrt(2*psi)
    if (geometry%tabulated) then
      b = from_table(geometry, geometry%b, r, theta)
      inverse_q = from_table(geometry, geometry%inverse_q, r, theta)
      g = from_table(geometry, geometry%g, r, theta)
      i = from_table(geometry, geometry%i, r, theta)
    else
      b(0) = 1/(1 + r*cos(theta/turns_per_radian))
      b(1:2) = b(0)**2*[-cos(theta/turns_per_radian)/r, r*sin(theta/turns_per_radian)]
      inverse_q(0) = 1/(geometry%q(0) + geometry%q(1)*r + geometry%q(2)*r**2)
      g = [1, 0, 0]
      i = 0
    end if
    d = g(0) + i(0)*inverse_q(0) + rho_par*(g(0)*i(1) - i(0)*g(1))
    at = local_t(radius=r, inverse_radius=1/r, b=b(0), db_dpsi=b(1), db_dtheta=b(2), inverse_q=inverse_q(0), &
                 line_theta=(inverse_q(0) - rho_par*g(1))/d, line_zeta=(1 + rho_par*i(1))/d, g_over_d=g(0)/d, &
                 i_over_d=i(0)/d)
  end function local_at

  !> A spline's value, and its derivatives by psi and by theta in radians.
  pure function from_table(geometry, spline, r, theta) result(found)
    type(geometry_t), intent(in) :: geometry
    type(spline_t), intent(in) :: spline
    real(wp), intent(in) :: r, theta
    real(wp) :: found(0:2)
    real(dp) :: angle, x, slopes(2)

    angle = real(theta, dp)*spline%angles
    x = real(r*geometry%inverse_last_radius, dp)*spline%last
    slopes = slopes_at(spline, angle, x)
    found(0) = real(value_at(spline, angle, x), wp)
    found(1) = real(slopes(2), wp)*spline%last*geometry%inverse_last_radius/r
    found(2) = real(slopes(1), wp)*spline%angles*turns_per_radian
  end function from_table

  !> Of a background with so many.
  pure integer function nearest_node(geometry, nodes, r)
    type(geometry_t), intent(in) :: geometry
    integer, intent(in) :: nodes
    real(wp), intent(in) :: r
    real(wp) :: outward

    outward = (r - geometry%inner_wall)*geometry%rings_per_radius/geometry%last_ring
    nearest_node = 1 + nint(min(max(outward, 0.0_wp), 1.0_wp)*(nodes - 1))
  end function nearest_node

  !> The theta on the other side of a marker's orbit: at the same psi and B, across the well.
  pure real(wp) function turned_back(geometry, psi, theta)
    type(geometry_t), intent(in) :: geometry
    real(wp), intent(in) :: psi, theta

    if (geometry%tabulated) then
      associate (b => geometry%b, x => real(sqrt(2*psi)*geometry%inverse_last_radius, dp))
        turned_back = real(across_well(b, real(theta, dp)*b%angles, x*b%last)/b%angles, wp)
      end associate
    else
      turned_back = merge(1 - theta, theta, theta > 0)
    end if
  end function turned_back
end module gs_local
