!> Copies what the deposit needs of a rank's markers, tile by tile. A tile lies between two planes and in a band of psi,
!> so its gyro-rings reach only a few rings.
!>
!> Markers cross a plane every few steps, so the copy is made for each deposit. A list of their places would be
!> smaller, but fetching by it takes as long as the deposit.
module gs_tiles
  use omp_lib, only: omp_get_max_threads
  use gs_grid, only: overlap, span_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  use gs_markers, only: view_t
  use gs_operands, only: motion_t, mu, pad, u, w
  use gs_patch, only: patch_t, reached_from
  use gs_plasma, only: plasma_t
  use gs_precision, only: block_size, wp
  use gs_sorting, only: count_before
  implicit none (type, external)
  private
  public :: new_tiles, bands_for

  type, public :: tiles_t
    integer :: count
    integer, allocatable :: before(:)  !< (tile): the markers of earlier tiles
    integer, private :: bands, plane_count, first_plane, planes
    real(wp), allocatable, private :: copy(:, :)  !< (marker, psi to w or mu in the place of u)
    real(dp), allocatable, private :: edge(:)  !< (from 0): the bands' radii
    real(wp), private :: first_psi, bands_per_psi, largest_mu
    type(plasma_t), private :: plasma
  contains
    procedure, non_overridable :: list, plane, rings, fetch
    procedure, non_overridable, private :: of_block
  end type tiles_t

contains

  !> Two tiles for each thread balance the work. More would have more rings in common.
  elemental integer function bands_for(threads, planes)
    integer, intent(in) :: threads, planes

    bands_for = (2*threads + planes - 1)/planes
  end function bands_for

  type(tiles_t) function new_tiles(plasma, patch, layout) result(self)
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    real(dp) :: width
    integer :: b

    self%plasma = plasma
    self%plane_count = patch%plane_count
    self%first_plane = layout%first_plane
    self%planes = layout%own_planes
    self%bands = bands_for(omp_get_max_threads(), self%planes)
    self%count = self%bands*self%planes
    width = (plasma%outer_wall**2 - plasma%inner_wall**2)/(2*layout%radial%size)
    allocate (self%edge(0:self%bands))
    self%edge = sqrt(plasma%inner_wall**2 + 2*width*(layout%radial%rank + [(b, b=0, self%bands)]/real(self%bands, dp)))
    self%first_psi = real(self%edge(0)**2/2, wp)
    self%bands_per_psi = real(self%bands/width, wp)
  end function new_tiles

  !> A counting sort. False if there is no memory for it.
  logical function list(self, view) result(done)
    class(tiles_t), intent(inout) :: self
    type(view_t), intent(in) :: view
    integer, allocatable :: tally(:, :), edge(:)
    integer :: tile(block_size), slices, status, s, b, i
    real(wp) :: largest_mu

    status = 0
    if (allocated(self%copy)) then
      if (size(self%copy, 1) < view%count) deallocate (self%copy)
    end if
    if (.not. allocated(self%copy)) allocate (self%copy(view%count + view%count/8, w), stat=status)
    done = status == 0
    if (.not. done) return
    slices = omp_get_max_threads()
    edge = int(share_edge(int(view%blocks, i8), [(s, s=0, slices)], slices))
    allocate (tally(self%count + 16, slices), source=0)  ! a cache line apart
    largest_mu = 0
    !$omp parallel private(tile, b, i)
    !$omp do reduction(max:largest_mu)
    do s = 1, slices
      do b = edge(s) + 1, edge(s + 1)
        tile = self%of_block(view%psi(:, b), view%zeta(:, b))
        do i = 1, view%in_block(b)
          tally(tile(i), s) = tally(tile(i), s) + 1
        end do
        largest_mu = max(largest_mu, largest_of(view%mu(:, b)))
      end do
    end do
    !$omp single
    call count_before(tally)
    self%before = tally(:self%count + 1, 1)
    !$omp end single
    !$omp do
    do s = 1, slices
      do b = edge(s) + 1, edge(s + 1)
        tile = self%of_block(view%psi(:, b), view%zeta(:, b))
        call deal(view%in_block(b), tile, view%psi(:, b), view%theta(:, b), view%zeta(:, b), view%mu(:, b), &
                  view%weight(:, b), tally(:, s), self%copy)
      end do
    end do
    !$omp end do nowait
    !$omp end parallel
    self%largest_mu = largest_mu
  end function list

  pure subroutine deal(count, tile, psi, theta, zeta, mu, weight, before, copy)
    integer, intent(in) :: count, tile(block_size)
    real(wp), intent(in), dimension(block_size) :: psi, theta, zeta, mu, weight
    integer, intent(inout), contiguous :: before(:)
    real(wp), intent(inout), contiguous :: copy(:, :)
    integer :: i, place

    do i = 1, count
      place = before(tile(i)) + 1
      before(tile(i)) = place
      copy(place, :w) = [psi(i), theta(i), zeta(i), mu(i), weight(i)]
    end do
  end subroutine deal

  pure real(wp) function largest_of(values) result(largest)
    real(wp), intent(in) :: values(block_size)
    integer :: i

    largest = 0
    !$omp simd reduction(max:largest)
    do i = 1, block_size
      largest = max(largest, values(i))
    end do
  end function largest_of

  !> The plane is found as the kernels find it.
  pure function of_block(self, psi, zeta) result(tile)
    class(tiles_t), intent(in) :: self
    real(wp), intent(in) :: psi(block_size), zeta(block_size)
    integer :: tile(block_size)

    tile = 1 + min(max(int(zeta*real(self%plane_count, wp)) - self%first_plane, 0), self%planes - 1) &
           + self%planes*int(min(max((psi - self%first_psi)*self%bands_per_psi, 0.0_wp), self%bands - 0.5_wp))
  end function of_block

  !> Among the rank's, from 0.
  pure integer function plane(self, tile)
    class(tiles_t), intent(in) :: self
    integer, intent(in) :: tile

    plane = mod(tile - 1, self%planes)
  end function plane

  !> Those that its markers can reach, with a margin for the small cells of a tabulated shape.
  pure type(span_t) function rings(self, patch, motion, tile)
    class(tiles_t), intent(in) :: self
    type(patch_t), intent(in) :: patch
    type(motion_t), intent(in) :: motion
    integer, intent(in) :: tile

    associate (band => (tile - 1)/self%planes)
      rings = reached_from(self%plasma, patch%grid_t, [merge(self%plasma%inner_wall/2, self%edge(band), band == 0), &
                                                       self%edge(band + 1)], &
                           merge(1.2_dp*self%largest_mu, 0.0_dp, motion%gyro_averaged), real(motion%gyroradius, dp))
      if (band == self%bands - 1) rings%last = patch%last_ring
    end associate
    rings = overlap(rings, patch%reached)
    rings = span_t(min(rings%first, patch%reached%last - 1), max(rings%last, patch%reached%first + 1))
  end function rings

  !> Brings these markers of the copy to the start of a run.
  pure subroutine fetch(self, first, last, run)
    class(tiles_t), intent(in) :: self
    integer, intent(in) :: first, last
    real(wp), intent(inout), contiguous :: run(:, :)

    run(:last - first + 1, :w) = self%copy(first:last, :)
    run(:last - first + 1, mu) = self%copy(first:last, u)
    call pad(run(:, :mu), last - first + 1)
  end subroutine fetch
end module gs_tiles
