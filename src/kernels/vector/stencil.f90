!> The gyro-rings of a block of markers, as plain/gyro_ring.f90 has one. Four points make eight pairs of nodes, and one
!> point two. The deposit and the gather each find them afresh, which is faster than storing them.
module gs_stencil
  use, intrinsic :: iso_c_binding, only: c_int, c_int32_t
  use gs_elementary, only: inverse_root
  use gs_lookup, only: fetch
  use gs_operands, only: motion_t, turns_per_radian
  use gs_precision, only: block_size, wi, wp
  use gs_tables, only: locals_t, strip_words, tables_t
  implicit none (type, external)
  private
  public :: locate, interpolate

  integer, parameter :: pair_count = 8

  !> stencil.h is its twin in C.
  type, bind(c), public :: stencil_t
    real(wp) :: share(2, block_size, pair_count)        !< the weights of a pair's two nodes
    integer(wi) :: cell(block_size, pair_count)         !< of the first, as an offset in 8 bytes
    real(wp) :: ahead(block_size)                       !< the weight of the plane ahead; the one behind has the rest
    integer(c_int32_t) :: pairs                         !< how many are filled
    integer(c_int32_t) :: strays                        !< not 0 if a point lay beyond the patch, and is misplaced
    integer(c_int32_t) :: unused(14)                    !< completes a cache line
  end type stencil_t

  interface
    !> In find_pairs.c.
    ! allow(assumed-size)
    pure subroutine find_pairs(strips, strip, outward, theta, arc, zeta, plane, cell_shift, s) &
      bind(c, name="gs_find_pairs")
      import :: block_size, c_int, stencil_t, wi, wp
      implicit none (type, external)
      integer(wi), intent(in) :: strips(*)
      integer(c_int), intent(in) :: strip(block_size, 3), plane(block_size)
      real(wp), intent(in) :: outward(block_size, 3), theta(block_size), arc(block_size, 2), zeta(block_size)
      integer(c_int), value :: cell_shift
      type(stencil_t), intent(inout) :: s
    end subroutine find_pairs
  end interface

contains

  !> In an array (slot, plane) of cells with so many bytes.
  pure subroutine locate(self, m, cell_bytes, count, local, theta, zeta, mu, s)
    type(tables_t), intent(in) :: self
    type(motion_t), intent(in) :: m
    integer, intent(in) :: cell_bytes, count
    type(locals_t), intent(in) :: local
    real(wp), intent(in), dimension(block_size) :: theta, zeta, mu
    type(stencil_t), intent(out) :: s
    real(wp), dimension(block_size) :: square, inverse  ! of the gyroradius over the thermal one
    real(wp) :: arc(block_size, 2)                      ! to the points along the surface, and to those across it
    real(wp) :: outward(block_size, 3), r, gyroradius, side, x
    integer :: plane(block_size), strip(block_size, 3), i

    do i = 1, block_size
      x = zeta(i)*real(self%plane_count, wp)
      plane(i) = min(max(int(x), self%first_plane), self%first_plane + self%planes - 1)
      s%ahead(i) = x - real(plane(i), wp)
      plane(i) = (plane(i) - self%first_plane)*self%slots
    end do
    s%pairs = merge(pair_count, 2, m%gyro_averaged)
    if (m%gyro_averaged) then
      square = 2*mu*local%inverse_b
      call inverse_root(square, inverse)
      do i = 1, block_size
        r = local%radius(i)
        gyroradius = m%gyroradius*square(i)*inverse(i)
        side = gyroradius*local%along(i)
        x = side*local%inverse_radius(i)
        arc(i, 1) = x*turns_per_radian
        arc(i, 2) = gyroradius*local%skew(i)*local%inverse_radius(i)*turns_per_radian
        call find_strip(self, r + gyroradius*local%across(i), strip(i, 1), outward(i, 1))
        call find_strip(self, r - gyroradius*local%across(i), strip(i, 2), outward(i, 2))
        call find_strip(self, r + 0.5_wp*side*x, strip(i, 3), outward(i, 3))
      end do
    else
      call find_strip(self, local%radius, strip(:, 1), outward(:, 1))
    end if
    s%strays = 0
    if (self%last_reached - self%first_reached < self%last_ring) then
      call keep_within(self, count, strip(:, :merge(3, 1, m%gyro_averaged)), s%strays)
    end if
    call find_pairs(self%strips, strip, outward, theta, arc, zeta, plane, trailz(cell_bytes/8), s)
  end subroutine locate

  pure subroutine keep_within(self, count, words_before, strays)
    type(tables_t), intent(in) :: self
    integer, intent(in) :: count
    integer, intent(inout), contiguous :: words_before(:, :)
    integer(c_int32_t), intent(inout) :: strays
    integer :: point, i, kept

    do point = 1, size(words_before, 2)
      do i = 1, block_size
        kept = min(max(words_before(i, point), strip_words*self%first_reached), strip_words*(self%last_reached - 1))
        strays = ior(strays, merge(kept - words_before(i, point), 0, i <= count))
        words_before(i, point) = kept
      end do
    end do
  end subroutine keep_within

  !> A quantity of the rings at the markers' own radii. It is read four at a time, and so has two to spare.
  pure subroutine interpolate(self, on_rings, radius, values)
    type(tables_t), intent(in) :: self
    real(wp), intent(in), contiguous :: on_rings(0:)
    real(wp), intent(in) :: radius(block_size)
    real(wp), intent(out) :: values(block_size)
    real(wp) :: outward(block_size), ends(block_size, 4)
    integer :: strip(block_size)

    call find_strip(self, radius, strip, outward)
    call fetch(on_rings, strip/strip_words, ends)
    values = ends(:, 1) + outward*(ends(:, 2) - ends(:, 1))
  end subroutine interpolate

  !> The strip of a radius, which is clamped to the walls, and how far outside the strip's inner ring it lies.
  elemental subroutine find_strip(self, r, words_before, outward)
    type(tables_t), intent(in) :: self
    real(wp), intent(in) :: r
    integer, intent(out) :: words_before
    real(wp), intent(out) :: outward

    outward = min(max((r - self%inner_wall)*self%rings_per_radius, 0.0_wp), self%last_place)
    words_before = strip_words*int(outward)
    outward = outward - aint(outward)
  end subroutine find_strip
end module gs_stencil
