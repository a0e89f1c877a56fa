!> A route says which rank owns a marker along one direction, zeta or the radius, and who this rank's partners are.
!> A shifter follows a route without knowing which it is. The radial one closes into a circle as the toroidal one does.
module gs_route
  use, intrinsic :: ieee_arithmetic, only: ieee_positive_inf, ieee_value
  use gs_circle, only: circle_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t
  use gs_markers, only: markers_t
  use gs_precision, only: block_size, wi, wp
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
    real(wp), private :: last = 0  !< of this rank's places
  contains
    procedure, non_overridable :: owner, leaving, hops_to
  end type route_t

contains

  !> The plane at or behind zeta, which is in turns, in [0, 1]. The stencil computes it in the same way.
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
      both(k)%last = both(k)%edge(both(k)%rank + 1)
      if (both(k)%rank < both(k)%size - 1) both(k)%last = nearest(both(k)%last, -1.0_wp)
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

  !> Of a block's first `count` markers, those that another rank owns: bit i - 1 stands for its marker i.
  pure integer(i8) function leaving(self, psi, zeta, count)
    class(route_t), intent(in) :: self
    real(wp), intent(in), dimension(block_size) :: psi, zeta
    integer, intent(in) :: count

    if (self%direction == along_zeta) then
      leaving = outside(zeta, self%edge(self%rank), self%last)
    else
      leaving = outside(psi, self%edge(self%rank), self%last)
    end if
    leaving = iand(leaving, maskr(count, i8))
  end function leaving

  pure integer(i8) function outside(place, low, high)
    real(wp), intent(in) :: place(block_size)
    real(wp), value :: low, high
    integer, parameter :: lanes = min(bit_size(0_wi), block_size)
    integer :: i, before
    integer(wi), parameter :: bit(lanes) = [(shiftl(1_wi, i), i=0, lanes - 1)]
    integer(wi) :: bits

    outside = 0
    do before = 0, block_size - 1, lanes
      bits = 0
      do i = 1, lanes
        bits = ior(bits, iand(bit(i), ior(merge(-1_wi, 0_wi, place(before + i) < low), &
                                          merge(-1_wi, 0_wi, place(before + i) > high))))
      end do
      outside = ior(outside, shiftl(iand(int(bits, i8), maskr(lanes, i8)), before))
    end do
  end function outside

  !> The shortest way to the owner of marker i: positive to the right, which also takes a tie.
  pure integer function hops_to(self, markers, i) result(hops)
    class(route_t), intent(in) :: self
    type(markers_t), intent(in) :: markers
    integer, intent(in) :: i

    if (self%direction == along_zeta) then
      hops = self%owner(markers%zeta_of(i)) - self%rank
    else
      hops = self%owner(markers%psi_of(i)) - self%rank
    end if
    if (hops < 0) hops = hops + self%size
    if (hops > self%size/2) hops = hops - self%size
  end function hops_to
end module gs_route
