!> Linear finite elements for one plane's matrix. With A, M and t as in poisson.f90, and the first term lumped, it is
!>
!>   the integral of A v w + (A t + M) (rho/B)^2 grad v . grad w over the plane.
!>
!> The triangles are straight in (r, theta), with the metric and B taken at the centroid; Cartesian ones turn inside
!> out on coarse rings. The unknowns are the nodes of the interior rings. A rank makes the triangles that touch its
!> rings, each row's in the same order.
module gs_elements
  use gs_grid, only: grid_t, span_t
  use gs_kinds, only: dp, two_pi
  use gs_plasma, only: plasma_t, shielding_t
  use gs_surface, only: stretch_t
  use gs_triangles, only: triangle_t, triangulate_strip
  implicit none (type, external)
  private

  type, public :: elements_t
    integer, allocatable :: corners(:, :)      !< (corner, triangle): an unknown, from 0, or -1 on a wall
    real(dp), allocatable :: entries(:, :, :)  !< (corner, corner, triangle)
    real(dp), allocatable :: mass(:)           !< of the rings' unknowns
    type(span_t), private :: rings
  contains
    procedure :: reserve, build
  end type elements_t

contains

  logical function reserve(self, grid, rings) result(done)
    class(elements_t), intent(out) :: self
    type(grid_t), intent(in) :: grid
    type(span_t), intent(in) :: rings
    integer :: triangles, status

    self%rings = rings
    triangles = 0
    if (rings%last >= rings%first) triangles = 2*grid%nodes_in(rings) &
      + sum(grid%nodes([rings%first - 1, rings%last + 1]))
    allocate (self%entries(3, 3, triangles), stat=status)
    if (status == 0) allocate (self%corners(3, triangles), stat=status)
    if (status == 0) allocate (self%mass(grid%first(rings%first):grid%first(rings%last + 1) - 1), stat=status)
    done = status == 0
  end function reserve

  subroutine build(self, plasma, grid, plane)
    class(elements_t), intent(inout) :: self
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: plane
    type(triangle_t), allocatable :: strip(:)
    type(shielding_t) :: on_ring(0:grid%last_ring)
    real(dp) :: corner_mass
    integer :: parity, ring, before, t, c

    if (size(self%mass) == 0) return
    self%mass = 0
    on_ring = plasma%shielding(grid%radius)
    do parity = 0, 1  ! strips of one parity share no node
      !$omp parallel do private(strip, corner_mass, before, t, c) schedule(dynamic)
      do ring = self%rings%first - 1 + modulo(parity - self%rings%first + 1, 2), self%rings%last, 2
        strip = triangulate_strip(grid, ring, plane)
        before = sum(grid%first(ring:ring + 1) - grid%first(self%rings%first - 1:self%rings%first))
        do t = 1, size(strip)
          call integrate(plasma, grid%radius(strip(t)%ring), two_pi*strip(t)%theta, on_ring(strip(t)%ring), &
                         self%entries(:, :, before + t), corner_mass)
          do c = 1, 3
            self%corners(c, before + t) = -1
            if (strip(t)%ring(c) == 0 .or. strip(t)%ring(c) == grid%last_ring) cycle
            self%corners(c, before + t) = strip(t)%node(c) - grid%nodes(0)
            if (strip(t)%ring(c) < self%rings%first .or. strip(t)%ring(c) > self%rings%last) cycle
            self%mass(strip(t)%node(c)) = self%mass(strip(t)%node(c)) + corner_mass
          end do
        end do
      end do
    end do
  end subroutine build

  pure subroutine integrate(plasma, r, theta, corners, entries, corner_mass)
    type(plasma_t), intent(in) :: plasma
    real(dp), intent(in) :: r(3), theta(3)
    type(shielding_t), intent(in) :: corners(3)
    real(dp), intent(out) :: entries(3, 3), corner_mass
    real(dp) :: d_dr(3), d_dtheta(3), across(3), along(3), twice_area, centre, middle, jacobian, stiffness, factor(3)
    type(stretch_t) :: metric
    integer :: c

    ! The gradients of the three hat functions, times twice the area in (r, theta).
    d_dr = [theta(2) - theta(3), theta(3) - theta(1), theta(1) - theta(2)]
    d_dtheta = [r(3) - r(2), r(1) - r(3), r(2) - r(1)]
    twice_area = d_dr(2)*d_dtheta(3) - d_dr(3)*d_dtheta(2)
    centre = sum(r)/3
    middle = sum(theta)/3
    metric = plasma%equilibrium%stretch(centre, middle)
    across = metric%across*d_dr + metric%skew*d_dtheta/centre
    along = metric%along*d_dtheta/centre
    jacobian = centre/(metric%across*metric%along)
    corner_mass = jacobian*twice_area/6
    stiffness = (plasma%rho*plasma%equilibrium%inverse_b(centre, middle))**2*jacobian/(2*twice_area)
    factor = corners%adiabatic*corners%temperature + corners%mass
    stiffness = (factor(1) + sum(factor - factor(1))/3)*stiffness
    do c = 1, 3
      entries(:, c) = stiffness*(across*across(c) + along*along(c))
      entries(c, c) = entries(c, c) + corners(c)%adiabatic*corner_mass
    end do
  end subroutine integrate
end module gs_elements
