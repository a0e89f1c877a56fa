!> From a rank's markers to the quanta on its nodes.
!>
!> Each thread deposits on cells of its own, so there are no atomics, and adds them to the nodes ring by ring. With
!> many markers to a cell it has cells for the whole grid. With few, that would take more memory and time than the
!> markers do, and it has them for one tile at a time.
module gs_cells
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc, c_ptr
  use omp_lib, only: omp_get_max_threads, omp_get_thread_num, omp_init_lock, omp_lock_kind, omp_set_lock, &
                     omp_unset_lock
  use gs_errors, only: error_t
  use gs_grid, only: span_t
  use gs_kernels, only: beyond_ghosts, kernels_t, run_length
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t
  use gs_ledger, only: rough_sum
  use gs_markers, only: view_t
  use gs_operands, only: all_columns, motion_t, start, w
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_precision, only: real_bytes, wp
  use gs_system, only: keep_pages_small, map_pages, unmap_pages
  use gs_tiles, only: new_tiles, tiles_t
  implicit none (type, external)
  private
  public :: needs_tiles

  character(*), parameter :: no_memory = "cannot allocate memory for the charge grid; use more domains or fewer threads"

  type, public :: cells_t
    integer(i8), allocatable :: node_sum(:, :)  !< (node, plane), with the next domain's first plane
    integer(i8), allocatable :: ring_sum(:)
    type(patch_t), private :: patch
    type(layout_t), private :: layout
    type(tiles_t), allocatable, private :: tiles
    integer(i8), pointer, contiguous, private :: cells(:, :, :, :, :) => null()  !< (node, side, slot, plane, thread)
    integer(omp_lock_kind), allocatable, private :: lock(:)                      !< of each ring
  contains
    procedure :: prepare, deposit, release
    procedure, private :: collect
  end type cells_t

contains

  !> If the grids beyond the first four would take more memory than the tiles' copy, which costs as much time as five.
  elemental logical function needs_tiles(threads, markers_a_cell)
    integer, intent(in) :: threads
    real(dp), intent(in) :: markers_a_cell  !< on one rank

    needs_tiles = 32*(threads - 4) > 5*real_bytes*markers_a_cell
  end function needs_tiles

  subroutine prepare(self, plasma, patch, layout, markers_a_cell, error)
    class(cells_t), intent(out) :: self
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    real(dp), intent(in) :: markers_a_cell
    type(error_t), intent(inout) :: error
    type(c_ptr) :: pages
    integer :: extent(5), status, i

    self%patch = patch
    self%layout = layout
    if (needs_tiles(omp_get_max_threads(), markers_a_cell)) self%tiles = new_tiles(plasma, patch, layout)
    extent = [2, 2, patch%slots, merge(1, layout%own_planes, allocated(self%tiles)), omp_get_max_threads()]
    pages = map_pages(8*product(int(extent, i8)))
    allocate (self%node_sum(0:patch%size - 1, 0:layout%own_planes), stat=status)
    if (status /= 0 .or. .not. c_associated(pages)) then
      call error%fail(no_memory)
      return
    end if
    if (allocated(self%tiles)) call keep_pages_small(pages, 8*product(int(extent, i8)))  ! a tile touches only the first
    call c_f_pointer(pages, self%cells, extent)
    allocate (self%ring_sum(0:patch%last_ring), self%lock(0:patch%last_ring))
    do i = 0, patch%last_ring
      call omp_init_lock(self%lock(i))
    end do
  end subroutine prepare

  subroutine release(self)
    class(cells_t), intent(inout) :: self

    if (associated(self%cells)) call unmap_pages(c_loc(self%cells), 8*size(self%cells, kind=i8))
    nullify (self%cells)
  end subroutine release

  !> Fills the sums. If `weighing`, it also adds the weights up apart from the kernel.
  subroutine deposit(self, kernels, motion, view, quanta, weighing, weights, error)
    class(cells_t), intent(inout) :: self
    type(kernels_t), intent(in) :: kernels
    type(motion_t), intent(in) :: motion
    type(view_t), intent(in) :: view
    real(wp), intent(in) :: quanta
    logical, intent(in) :: weighing
    real(dp), intent(out) :: weights
    type(error_t), intent(inout) :: error
    integer(i8), pointer, contiguous :: own(:, :, :, :)
    real(wp), allocatable :: run(:, :)
    type(span_t) :: rings
    logical :: astray, listed
    integer :: tile, first, last, i, k

    listed = .false.
    if (allocated(self%tiles)) listed = self%tiles%list(view)
    if (allocated(self%tiles) .and. .not. listed) call error%fail(no_memory)
    weights = 0
    astray = .false.
    self%ring_sum = 0
    !$omp parallel private(own, run, rings, first, last) reduction(.or.:astray) reduction(+:weights)
    call self%layout%profile%thread_starts()
    own => self%cells(:, :, :, :, omp_get_thread_num() + 1)
    !$omp do collapse(2) schedule(dynamic, 16)
    do k = 0, self%layout%own_planes
      do i = self%patch%held%first, self%patch%held%last
        self%node_sum(self%patch%start(i):self%patch%finish(i), k) = 0
      end do
    end do
    if (listed) then
      allocate (run(run_length, all_columns))
      !$omp do schedule(dynamic)
      do tile = self%tiles%count, 1, -1
        rings = self%tiles%rings(self%patch, motion, tile)
        do first = self%tiles%before(tile) + 1, self%tiles%before(tile + 1), run_length
          last = min(first + run_length - 1, self%tiles%before(tile + 1))
          call self%tiles%fetch(first, last, run)
          call kernels%deposit(motion, start, 1, last - first + 1, run, quanta, &
                               [self%patch%slot(rings%first), self%tiles%plane(tile)], own, astray)
          if (weighing) weights = weights + rough_sum(run(:last - first + 1, w))
        end do
        call self%collect(rings, self%patch%slot(rings%first), self%tiles%plane(tile), own)
      end do
      !$omp end do nowait
      deallocate (run)
    else if (.not. allocated(self%tiles)) then
      !$omp do schedule(dynamic, self%layout%piece_size(view%count/run_length))
      do first = 1, view%count, run_length
        last = min(first + run_length - 1, view%count)
        call kernels%deposit(motion, view%now, first, last, view%columns, quanta, [0, 0], own, astray)
        if (weighing) weights = weights + rough_sum(view%columns(first:last, view%now + w))
      end do
      !$omp end do nowait
      call self%collect(self%patch%reached, 0, 0, own)
    end if
    !$omp end parallel
    if (astray) call error%fail(beyond_ghosts)
  end subroutine deposit

  !> Adds a thread's cells to the nodes at their corners, and empties them. Each thread begins at another ring.
  subroutine collect(self, rings, first_slot, first_plane, cells)
    class(cells_t), intent(inout) :: self
    type(span_t), intent(in) :: rings
    integer, intent(in) :: first_slot, first_plane
    integer(i8), intent(inout), contiguous :: cells(:, :, first_slot:, first_plane:)
    integer :: count, turn, i, k

    count = rings%last - rings%first + 1
    do turn = 0, count - 1
      i = rings%last - mod(turn + omp_get_thread_num()*count/size(self%cells, 5), count)
      associate (first => self%patch%start(i), last => self%patch%finish(i), slot => self%patch%slot(i))
        call omp_set_lock(self%lock(i))
        do k = first_plane, ubound(cells, 4)
          call collect_ring(last - first + 1, cells(:, :, slot:slot + last - first, k), self%node_sum(first:last, k), &
                            self%node_sum(first:last, k + 1), self%ring_sum(i))
        end do
        call omp_unset_lock(self%lock(i))
      end associate
    end do
  end subroutine collect

  pure subroutine collect_ring(nodes, cells, behind, ahead, total)
    integer, intent(in) :: nodes
    integer(i8), intent(inout) :: cells(2, 2, nodes), behind(nodes), ahead(nodes), total
    integer :: j

    behind(1) = behind(1) + cells(1, 1, 1) + cells(2, 1, nodes)
    ahead(1) = ahead(1) + cells(1, 2, 1) + cells(2, 2, nodes)
    do j = 2, nodes
      behind(j) = behind(j) + cells(1, 1, j) + cells(2, 1, j - 1)
      ahead(j) = ahead(j) + cells(1, 2, j) + cells(2, 2, j - 1)
    end do
    call empty(4*nodes, cells, total)
  end subroutine collect_ring

  pure subroutine empty(count, corners, total)
    integer, intent(in) :: count
    integer(i8), intent(inout) :: corners(count), total

    total = total + sum(corners)
    corners = 0
  end subroutine empty
end module gs_cells
