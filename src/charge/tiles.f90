!> Lists a rank's markers by tile: between two planes, and in a band of psi. A tile's gyro-rings reach only a few rings.
!>
!> Markers cross a plane every few steps, so the list is made for each deposit.
module gs_tiles
  use omp_lib, only: omp_get_max_threads
  use gs_grid, only: overlap, span_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  use gs_markers, only: view_t
  use gs_operands, only: mu, pad, psi, theta, w, zeta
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
    integer, allocatable, private :: order(:)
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

  !> A counting sort of the markers' places. False if there is no memory for it.
  logical function list(self, view) result(done)
    class(tiles_t), intent(inout) :: self
    type(view_t), intent(in) :: view
    integer, allocatable :: tally(:, :), edge(:)
    integer :: tile(block_size), slices, status, s, b, i
    real(wp) :: largest_mu

    status = 0
    if (allocated(self%order)) then
      if (size(self%order) < view%count) deallocate (self%order)
    end if
    if (.not. allocated(self%order)) allocate (self%order(view%count + view%count/8), stat=status)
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
          largest_mu = max(largest_mu, view%mu(i, b))
        end do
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
        do i = 1, view%in_block(b)
          tally(tile(i), s) = tally(tile(i), s) + 1
          self%order(tally(tile(i), s)) = (b - 1)*block_size + i
        end do
      end do
    end do
    !$omp end do nowait
    !$omp end parallel
    self%largest_mu = largest_mu
  end function list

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
  pure type(span_t) function rings(self, patch, gyro_averaged, tile)
    class(tiles_t), intent(in) :: self
    type(patch_t), intent(in) :: patch
    logical, intent(in) :: gyro_averaged
    integer, intent(in) :: tile

    associate (band => (tile - 1)/self%planes)
      rings = reached_from(self%plasma, patch%grid_t, [merge(self%plasma%inner_wall/2, self%edge(band), band == 0), &
                                                       self%edge(band + 1)], &
                           merge(1.2_dp*self%largest_mu, 0.0_dp, gyro_averaged))
      if (band == self%bands - 1) rings%last = patch%last_ring
    end associate
    rings = overlap(rings, patch%reached)
    rings = span_t(min(rings%first, patch%reached%last - 1), max(rings%last, patch%reached%first + 1))
  end function rings

  !> Copies the present state and mu of the listed markers from `first` to `last` to the start of a run.
  pure subroutine fetch(self, view, first, last, run)
    class(tiles_t), intent(in) :: self
    type(view_t), intent(in) :: view
    integer, intent(in) :: first, last
    real(wp), intent(inout), contiguous :: run(:, :)
    integer :: i

    do i = first, last
      run(i - first + 1, [psi, theta, zeta, w, mu]) = &
        view%columns(self%order(i), [view%now + [psi, theta, zeta, w], mu])
    end do
    call pad(run(:, :mu), last - first + 1)
  end subroutine fetch
end module gs_tiles
