!> A route says which rank owns a marker along one direction, zeta or the radius, and who this rank's partners are.
!> A shifter follows a route without knowing which it is. The radial one closes into a circle as the toroidal one does.
module gs_route
  use, intrinsic :: ieee_arithmetic, only: ieee_positive_inf, ieee_value
  use gs_circle, only: circle_t
  use gs_kinds, only: dp
  use gs_layout, only: layout_t
  use gs_markers, only: bounds_t, markers_t
  use gs_operands, only: psi_column => psi, zeta_column => zeta
  use gs_precision, only: wp
  implicit none (type, external)
  private
  public :: routes_of, plane_of

  integer, parameter, public :: along_zeta = 1, along_radius = 2, direction_count = 2

  type, extends(circle_t), public :: route_t
    integer :: direction = along_zeta
    logical :: keeps_far = .false.  !< no pass follows this one, so a marker beyond a single hop's reach must stay
    !> Rank k owns from edge(k) up to edge(k + 1), in zeta or psi. They are about evenly spaced, and the two ends are
    !> infinitely far.
    real(wp), allocatable, private :: edge(:)
    real(wp), private :: origin = 0, ranks_per_unit = 0
    type(bounds_t) :: bounds  !< this rank's
  contains
    procedure, non_overridable :: owner, hops_to
  end type route_t

contains

  !> The plane at or behind zeta, which is in turns, in [0, 1]. The kernels compute it in the same way.
  elemental integer function plane_of(layout, zeta)
    type(layout_t), intent(in) :: layout
    real(wp), intent(in) :: zeta

    plane_of = min(int(zeta*layout%plane_count), layout%plane_count - 1)
  end function plane_of

  !> Those that have more than one rank. The patches cut the psi between the walls into equal parts.
  function routes_of(layout, psi) result(routes)
    type(layout_t), intent(in) :: layout
    real(dp), intent(in) :: psi(2)
    type(route_t), allocatable :: routes(:)
    type(route_t) :: both(direction_count)
    integer :: k

    call lay_out(both(along_zeta), layout%toroidal, along_zeta, [0.0_dp, 1.0_dp])
    call lay_out(both(along_radius), layout%radial, along_radius, psi)
    associate (edge => both(along_zeta)%edge)
      do k = 1, layout%toroidal%size - 1  ! to the first zeta whose plane is the domain's
        do while (plane_of(layout, edge(k)) >= k*layout%own_planes)
          edge(k) = nearest(edge(k), -1.0_wp)
        end do
        do while (plane_of(layout, edge(k)) < k*layout%own_planes)
          edge(k) = nearest(edge(k), 1.0_wp)
        end do
      end do
    end associate
    do k = 1, direction_count
      associate (own => both(k)%bounds, edge => both(k)%edge, rank => both(k)%rank)
        own = bounds_t(merge(zeta_column, psi_column, k == along_zeta), edge(rank), edge(rank + 1))
        if (rank < both(k)%size - 1) own%high = nearest(own%high, -1.0_wp)
      end associate
    end do
    routes = both(pack([along_zeta, along_radius], both%size > 1))
  end function routes_of

  subroutine lay_out(route, circle, direction, ends)
    type(route_t), intent(out) :: route
    type(circle_t), intent(in) :: circle
    integer, intent(in) :: direction
    real(dp), intent(in) :: ends(2)
    real(wp) :: infinity
    integer :: k

    infinity = ieee_value(infinity, ieee_positive_inf)
    route%circle_t = circle
    route%direction = direction
    route%origin = real(ends(1), wp)
    route%ranks_per_unit = real(circle%size/(ends(2) - ends(1)), wp)
    allocate (route%edge(0:circle%size))
    route%edge = [-infinity, (real(ends(1) + (ends(2) - ends(1))*k/circle%size, wp), k=1, circle%size - 1), &
                  infinity]
  end subroutine lay_out

  !> Of a place that is a number. One that is not never counts as leaving.
  elemental integer function owner(self, place)
    class(route_t), intent(in) :: self
    real(wp), intent(in) :: place

    owner = int(min(max((place - self%origin)*self%ranks_per_unit, 0.0_wp), real(self%size - 1, wp)))
    do while (owner > 0 .and. place < self%edge(owner))
      owner = owner - 1
    end do
    do while (owner < self%size - 1 .and. place >= self%edge(owner + 1))
      owner = owner + 1
    end do
  end function owner

  !> The shortest way to the owner of marker i: positive to the right, which also takes a tie.
  pure integer function hops_to(self, markers, i) result(hops)
    class(route_t), intent(in) :: self
    type(markers_t), intent(in) :: markers
    integer, intent(in) :: i

    hops = self%owner(markers%value_of(self%bounds%column, i)) - self%rank
    if (hops < 0) hops = hops + self%size
    if (hops > self%size/2) hops = hops - self%size
  end function hops_to
end module gs_route
