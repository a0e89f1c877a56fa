!> Orders a rank's markers for the cache: by half of the torus, by band of rings, within a band by field line, and
!> with many planes by the slab of them in which a marker will be halfway to the next sort.
!>
!> Markers follow field lines, so this order decays slowly even when they cross a plane every few steps; few cross to
!> the other half between two sorts. No result depends on the order. The sort runs between steps.
module gs_sorting
  use omp_lib, only: omp_get_max_threads
  use gs_kinds, only: i8, two_pi
  use gs_layout, only: share_edge
  use gs_markers, only: view_t
  use gs_patch, only: patch_t
  use gs_precision, only: block_size, real_bytes, wp
  use gs_species, only: species_t
  implicit none (type, external)
  private
  public :: sort_markers, count_before

  !> Wider bands bring each cell from memory fewer times, but a bin's cells must stay in the cache.
  !> Slabs need fewer of them at a time, which gains 4% on 32 planes.
  integer, parameter :: narrow_band = 32/real_bytes, wide_band = 8, planes_per_slab = 4, most_slabs = 8

  type :: bands_t
    integer :: slabs
    real(wp) :: inner_wall, per_radius, slabs_per_turn, turns_per_u
    real(wp), allocatable :: pitch(:)
    integer, allocatable :: first_bin(:)
  end type bands_t

contains

  !> A counting sort, in which each thread counts one slice of the blocks.
  subroutine sort_markers(patch, planes, species)
    type(patch_t), intent(in) :: patch
    integer, intent(in) :: planes  !< of this rank
    type(species_t), intent(inout) :: species
    integer, allocatable :: tally(:, :), edge(:)
    integer, pointer, contiguous :: goal(:)
    type(bands_t) :: bands
    type(view_t) :: view
    integer :: slices, s, b

    view = species%markers%view()
    if (view%count == 0) return
    bands = bands_of(patch, planes, species)
    slices = omp_get_max_threads()
    edge = int(share_edge(int(view%blocks, i8), [(s, s=0, slices)], slices))
    allocate (tally(0:2*bands%slabs*bands%first_bin(size(bands%pitch)) - 1, slices), source=0)

    goal(1:size(view%spare_integers)) => view%spare_integers
    !$omp parallel private(b)
    !$omp do
    do s = 1, slices
      do b = edge(s) + 1, edge(s + 1)
        call find_bins(bands, view%in_block(b), view%psi(:, b), view%theta(:, b), view%zeta(:, b), view%u(:, b), &
                       view%spare_integers(:, b), tally(:, s))
      end do
    end do
    !$omp single
    call count_before(tally)
    !$omp end single
    !$omp do
    do s = 1, slices
      call bins_to_places(tally(:, s), goal(edge(s)*block_size + 1:min(edge(s + 1)*block_size, view%count)))
    end do
    !$omp end parallel
    call species%markers%permute(goal)
  end subroutine sort_markers

  pure type(bands_t) function bands_of(patch, planes, species) result(bands)
    type(patch_t), intent(in) :: patch
    integer, intent(in) :: planes
    type(species_t), intent(in) :: species
    integer :: rings_per_band, nodes_per_bin, first, b, middle

    bands%slabs = 1  ! electrons stay in none
    if (.not. species%hybrid .and. planes >= 4*planes_per_slab) bands%slabs = min(planes/planes_per_slab, most_slabs)
    bands%slabs_per_turn = real(patch%plane_count, wp)/planes_per_slab
    bands%turns_per_u = real(min(species%speed()*species%dt*species%sort_every/2, two_pi)/two_pi, wp)
    rings_per_band = merge(wide_band, narrow_band, bands%slabs > 1)
    nodes_per_bin = merge(8, 4, bands%slabs > 1)
    first = max(patch%own%first - 1, 0)
    bands%inner_wall = real(patch%radius(first), wp)
    bands%per_radius = real(1/(rings_per_band*patch%spacing), wp)
    allocate (bands%pitch(0:(patch%own%last - first)/rings_per_band))
    allocate (bands%first_bin(0:size(bands%pitch)), source=0)
    do b = 0, size(bands%pitch) - 1
      middle = min(first + b*rings_per_band + rings_per_band/2, patch%last_ring)
      bands%pitch(b) = real(patch%pitch(middle), wp)
      bands%first_bin(b + 1) = bands%first_bin(b) + patch%nodes(middle)/nodes_per_bin + 1
    end do
  end function bands_of

  pure subroutine find_bins(bands, count, psi, theta, zeta, u, bin, tally)
    type(bands_t), intent(in) :: bands
    integer, intent(in) :: count
    real(wp), intent(in), dimension(block_size) :: psi, theta, zeta, u
    integer, intent(out) :: bin(block_size)
    integer, intent(inout) :: tally(0:)
    real(wp) :: alpha
    integer :: i, band, bins, slab

    bin = min(max(int((sqrt(2*psi) - bands%inner_wall)*bands%per_radius), 0), size(bands%pitch) - 1)
    do i = 1, count
      band = bin(i)
      bins = bands%first_bin(band + 1) - bands%first_bin(band)
      alpha = theta(i) - zeta(i)*bands%pitch(band)
      bin(i) = bands%first_bin(band) + min(int((alpha - real(floor(alpha), wp))*real(bins, wp)), bins - 1)
      if (bands%slabs > 1) then
        slab = floor((zeta(i) + bands%turns_per_u*u(i))*bands%slabs_per_turn)
        bin(i) = bands%slabs*bin(i) + modulo(slab, bands%slabs)
      end if
      bin(i) = bin(i) + merge(size(tally)/2, 0, zeta(i) >= 0.5_wp)
      tally(bin(i)) = tally(bin(i)) + 1
    end do
  end subroutine find_bins

  !> Turns the count of each (bin, slice) into the number of markers that come before it.
  pure subroutine count_before(tally)
    integer, intent(inout) :: tally(:, :)
    integer :: b, s, before

    before = 0
    do b = 1, size(tally, 1)
      do s = 1, size(tally, 2)
        before = before + tally(b, s)
        tally(b, s) = before - tally(b, s)
      end do
    end do
  end subroutine count_before

  pure subroutine bins_to_places(before, goal)
    integer, intent(inout) :: before(0:)
    integer, intent(inout), contiguous :: goal(:)
    integer :: i, b

    do i = 1, size(goal)
      b = goal(i)
      before(b) = before(b) + 1
      goal(i) = before(b)
    end do
  end subroutine bins_to_places
end module gs_sorting
