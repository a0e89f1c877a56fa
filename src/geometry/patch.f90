!> A patch: the rings that a rank owns, and the ghost rings that it holds beside them. Without radial domains it is the
!> whole plane.
!>
!> The patches cut the psi between the walls into equal parts, so they have equally many markers. A patch owns the rings
!> that lie in its part. Its arrays have the rings that it holds, one after the other.
module gs_patch
  use gs_grid, only: grid_t, overlap, span_t, widened
  use gs_kinds, only: dp, i8
  use gs_plasma, only: plasma_t
  use gs_surface, only: surface_t
  implicit none (type, external)
  private
  public :: new_patch, rings_of, reached_from

  integer, parameter, public :: filter_rings = 2  !< that the smoothing needs on each side

  !> The most mu B of a marker that collides. A Maxwellian has more with the chance 2e-22.
  real(dp), parameter :: hottest = 50

  type, public :: rings_t
    type(span_t) :: own
    type(span_t) :: interior  !< the own rings that are no wall
    type(span_t) :: reached   !< by the gyro-rings of its markers
    type(span_t) :: held
  end type rings_t

  type, extends(grid_t), public :: patch_t
    type(span_t) :: own, interior, reached, held
    integer :: size                       !< its nodes on a plane, with the ghosts
    integer, allocatable :: start(:)      !< node 0 of each ring in its arrays, from 0; start(held%last + 1) is the size
    !> In the marker kernels' arrays each ring is followed by its node 0 again.
    integer, allocatable :: slot(:)       !< as `start`, for those
    integer :: slots
  contains
    procedure, non_overridable :: finish, part_of, part_edges, add_ring_at_theta, turn
  end type patch_t

contains

  !> Of patch `index`, from 0, of `count`.
  pure type(rings_t) function rings_of(plasma, grid, index, count) result(rings)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: index, count
    type(span_t) :: all_rings
    type(surface_t) :: at_wall
    real(dp) :: edge(2), energy

    all_rings = span_t(0, grid%last_ring)
    edge = sqrt(plasma%inner_wall**2 + (plasma%outer_wall**2 - plasma%inner_wall**2)*[index, index + 1]/count)
    rings%own = span_t(ceiling(ring_at(plasma, grid, edge(1))), ceiling(ring_at(plasma, grid, edge(2))) - 1)
    if (index == 0) rings%own%first = 0
    if (index == count - 1) rings%own%last = grid%last_ring
    rings%interior = overlap(rings%own, widened(all_rings, -1))

    if (index == 0) edge(1) = plasma%inner_wall/2  ! where a midpoint may be
    energy = plasma%velocity_cutoff**2
    if (plasma%collided) energy = max(energy, hottest)
    at_wall = plasma%equilibrium%surface(plasma%outer_wall)
    rings%reached = reached_from(plasma, grid, edge, energy*at_wall%most_inverse_b, &
                                 plasma%rho*maxval(plasma%ions%gyroradius()*sqrt(plasma%ions%hottest())))
    rings%held = overlap(span_t(min(rings%reached%first - 1, rings%own%first - filter_rings), &
                                max(rings%reached%last + 1, rings%own%last + filter_rings)), all_rings)
  end function rings_of

  !> The rings that markers between two radii deposit on.
  pure type(span_t) function reached_from(plasma, grid, edge, largest_mu, thermal_gyroradius) result(rings)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    real(dp), intent(in) :: edge(2), largest_mu, thermal_gyroradius
    real(dp), parameter :: rounding = 0.02_dp  ! of a ring's number, in single precision
    type(surface_t) :: at_edge
    real(dp) :: gyroradius, reach(2)

    at_edge = plasma%equilibrium%surface(edge(2))
    gyroradius = thermal_gyroradius*sqrt(2*largest_mu*at_edge%most_inverse_b)*at_edge%most_stretch
    reach = ring_at(plasma, grid, [edge(1) - gyroradius, maxval(edge + max(gyroradius, gyroradius**2/(2*edge)))])
    rings = overlap(span_t(floor(reach(1) - rounding), floor(reach(2) + rounding) + 1), span_t(0, grid%last_ring))
  end function reached_from

  elemental real(dp) function ring_at(plasma, grid, r)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    real(dp), intent(in) :: r

    ring_at = min(max((r - plasma%inner_wall)/grid%spacing, 0.0_dp), real(grid%last_ring, dp))
  end function ring_at

  pure type(patch_t) function new_patch(plasma, grid, index, count) result(self)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: index, count
    type(rings_t) :: rings
    integer :: i

    rings = rings_of(plasma, grid, index, count)
    self%grid_t = grid
    self%own = rings%own
    self%interior = rings%interior
    self%reached = rings%reached
    self%held = rings%held
    associate (first => rings%held%first, after => rings%held%last + 1)
      allocate (self%start(first:after), self%slot(first:after))
      self%start = grid%first(first:after) - grid%first(first)
      self%slot = self%start + [(i, i=0, after - first)]
      self%size = self%start(after)
      self%slots = self%slot(after)
    end associate
  end function new_patch

  !> The last node of a ring in the patch's arrays.
  pure integer function finish(self, ring)
    class(patch_t), intent(in) :: self
    integer, intent(in) :: ring

    finish = self%start(ring + 1) - 1
  end function finish

  !> The rings of a span that fall to one of the ranks that share the patch, by about equal nodes. Some may get none.
  pure type(span_t) function part_of(self, span, part, parts)
    class(patch_t), intent(in) :: self
    type(span_t), intent(in) :: span
    integer, intent(in) :: part, parts

    part_of = span_t(first_of(part), first_of(part + 1) - 1)
  contains
    pure integer function first_of(which)
      integer, intent(in) :: which

      first_of = span%first + count(int(self%first(span%first:span%last) - self%first(span%first), i8)*parts &
                                    < int(which, i8)*self%nodes_in(span))
    end function first_of
  end function part_of

  !> The nodes of a span that come before each of those parts.
  pure function part_edges(self, span, parts) result(edge)
    class(patch_t), intent(in) :: self
    type(span_t), intent(in) :: span
    integer, intent(in) :: parts
    integer :: edge(0:parts), part

    edge(0) = 0
    do part = 1, parts
      edge(part) = edge(part - 1) + self%nodes_in(self%part_of(span, part - 1, parts))
    end do
  end function part_edges

  !> Adds `weight` times the values of ring `other`, interpolated to the angles of the nodes of `ring`.
  pure subroutine add_ring_at_theta(self, values, plane, other, ring, weight, total)
    class(patch_t), intent(in) :: self
    real(dp), intent(in) :: values(0:self%size - 1)
    integer, intent(in) :: plane, other, ring
    real(dp), intent(in) :: weight
    real(dp), intent(inout) :: total(0:self%nodes(ring) - 1)
    integer, parameter :: lanes = 8
    integer :: j, k, start, count, in_vectors, l
    real(dp) :: unrolled(0:self%nodes(other) + 3), offset, slip, x, at_first

    count = self%nodes(other)
    offset = count*(self%pitch(ring) - self%pitch(other))*plane/self%plane_count
    start = modulo(floor(offset), count)
    offset = offset - floor(offset)
    unrolled(1:count - start) = values(self%start(other) + start:self%finish(other))
    unrolled(count - start + 1:count) = values(self%start(other):self%start(other) + start - 1)
    unrolled(0) = unrolled(count)
    do j = 1, 3
      unrolled(count + j) = unrolled(j)
    end do
    ! Node j lies at j + offset + j slip on the other ring. Unless the slip is large, the nodes of one vector lie in
    ! two neighbouring intervals of a stretch that is as long, so they need no gather.
    slip = real(count - size(total), dp)/size(total)
    in_vectors = merge(size(total) - mod(size(total), lanes), 0, lanes*abs(slip) <= 1)
    do j = 0, in_vectors - 1, lanes
      at_first = 1 + offset + j*(1 + slip)
      k = int(at_first + min(slip, 0.0_dp)*lanes)
      !$omp simd private(x)
      do l = 0, lanes - 1
        x = (at_first - k) + l*slip
        total(j + l) = total(j + l) + weight*(unrolled(k + l + 1) &
                                              + min(x - 1, 0.0_dp)*(unrolled(k + l + 1) - unrolled(k + l)) &
                                              + max(x - 1, 0.0_dp)*(unrolled(k + l + 2) - unrolled(k + l + 1)))
      end do
    end do
    !GCC$ novector
    do j = in_vectors, size(total) - 1
      x = 1 + offset + j*(1 + slip)
      k = int(x)
      total(j) = total(j) + weight*(unrolled(k) + (x - k)*(unrolled(k + 1) - unrolled(k)))
    end do
  end subroutine add_ring_at_theta

  !> Renumbers the nodes of some rings for the same plane `laps` (1 or -1) turns further around the torus.
  pure subroutine turn(self, span, values, laps)
    class(patch_t), intent(in) :: self
    type(span_t), intent(in) :: span
    real(dp), intent(inout), contiguous :: values(self%start(span%first):)  !< from the span's first node on
    integer, intent(in) :: laps
    integer :: i

    do i = span%first, span%last
      associate (ring => values(self%start(i):self%finish(i)))
        ring = cshift(ring, modulo(laps*self%twist(i), self%nodes(i)))
      end associate
    end do
  end subroutine turn
end module gs_patch
