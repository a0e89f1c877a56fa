!> A marker's gyro-ring as a few points of equal weight, and the nodes that share each point.
module gs_gyro_ring
  use gs_local, only: shape_at, shape_t
  use gs_operands, only: geometry_t, motion_t, turns_per_radian
  use gs_precision, only: wp
  implicit none (type, external)
  private
  public :: gyro_ring, point_count, cells_around, strip_of

  integer, parameter, public :: ring_points = 4

  !> In the marker's poloidal plane.
  type, public :: point_t
    real(wp) :: r, theta
  end type point_t

  !> A cell lies on a ring, between two nodes and two planes.
  type, public :: cell_t
    integer :: slot, plane    !< of its lower node, and of the plane behind it among the rank's; both from 0
    real(wp) :: share(2, 2)   !< of its corners: (lower or upper node, behind or ahead)
    logical :: astray         !< the point lies beyond the rings that have slots
  end type cell_t

contains

  !> Without a gyro-average, the first point stands for all.
  pure integer function point_count(m)
    type(motion_t), intent(in) :: m

    point_count = merge(ring_points, 1, m%gyro_averaged)
  end function point_count

  !> Two points lie across the flux surface, and two along it.
  pure function gyro_ring(geometry, m, psi, theta, mu) result(points)
    type(geometry_t), intent(in) :: geometry
    type(motion_t), intent(in) :: m
    real(wp), intent(in) :: psi, theta, mu
    type(point_t) :: points(ring_points)
    type(shape_t) :: shape
    real(wp) :: r, gyroradius

    r = sqrt(2*psi)
    shape = shape_at(geometry, r, theta)
    gyroradius = merge(m%gyroradius*sqrt(2*mu*shape%inverse_b), 0.0_wp, m%gyro_averaged)
    points(1) = point_at(shape, r, theta, gyroradius, 0.0_wp)
    points(2) = point_at(shape, r, theta, -gyroradius, 0.0_wp)
    points(3) = point_at(shape, r, theta, 0.0_wp, gyroradius)
    points(4) = point_at(shape, r, theta, 0.0_wp, -gyroradius)
  end function gyro_ring

  !> So far across the surface and along it from (r, theta). The surface curves away from a straight step along it.
  pure type(point_t) function point_at(shape, r, theta, across, along) result(point)
    type(shape_t), intent(in) :: shape
    real(wp), intent(in) :: r, theta, across, along

    point%r = r + shape%across*across + (shape%along*along)**2/(2*r)
    point%theta = theta + (shape%skew*across + shape%along*along)/r*turns_per_radian
  end function point_at

  !> On the rings inside and outside a point. It is shared linearly between the two rings, on each between two grid
  !> lines, and along each line between two planes.
  pure function cells_around(geometry, point, zeta) result(cells)
    type(geometry_t), intent(in) :: geometry
    type(point_t), intent(in) :: point
    real(wp), intent(in) :: zeta
    type(cell_t) :: cells(2)
    real(wp) :: outward, upper, ahead, of_ring, x
    integer :: wanted, inner, plane, node, c

    call strip_of(geometry, point%r, wanted, outward)
    inner = min(max(wanted, geometry%first_reached), geometry%last_reached - 1)
    x = zeta*geometry%plane_count
    plane = min(max(int(x), geometry%first_plane), geometry%first_plane + geometry%planes - 1)
    ahead = x - plane
    do c = 1, 2
      associate (ring => geometry%rings(inner + c - 1), cell => cells(c))
        x = (point%theta - zeta*ring%pitch)*ring%nodes
        node = floor(x)
        upper = x - node
        of_ring = merge(1 - outward, outward, c == 1)
        cell%slot = ring%slot + modulo(node, ring%nodes)
        cell%plane = plane - geometry%first_plane
        cell%share(:, 1) = of_ring*[1 - upper, upper]*(1 - ahead)
        cell%share(:, 2) = of_ring*[1 - upper, upper]*ahead
        cell%astray = inner /= wanted
      end associate
    end do
  end function cells_around

  !> The ring inside a radius, and the share of the way from it to the next. Beyond a wall, those of the wall.
  pure subroutine strip_of(geometry, r, inner, outward)
    type(geometry_t), intent(in) :: geometry
    real(wp), intent(in) :: r
    integer, intent(out) :: inner
    real(wp), intent(out) :: outward

    outward = min(max((r - geometry%inner_wall)*geometry%rings_per_radius, 0.0_wp), real(geometry%last_ring, wp))
    inner = min(max(int(outward), 0), geometry%last_ring - 1)
    outward = outward - inner
  end subroutine strip_of
end module gs_gyro_ring
