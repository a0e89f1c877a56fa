!> The geometry, with tables of it in the form that the vector kernels fetch; and their workspace for a block.
module gs_tables
  use gs_operands, only: geometry_t
  use gs_precision, only: block_size, wi, wp
  implicit none (type, external)
  private
  public :: new_tables

  !> A strip's four words hold all that a point needs of the rings inside and outside it: their pitches as bits, the
  !> inner one's slot, and half their nodes in 16 bits each. A marker fetches them as one short vector, since gather
  !> instructions are slow on many processors.
  integer, parameter, public :: strip_words = 4

  type, extends(geometry_t), public :: tables_t
    integer :: lead                          !< cells by which to prefetch ahead; 0 if that does not pay
    real(wp) :: last_place                   !< just short of the last ring, so that a point there has a next one
    integer(wi), allocatable :: strips(:, :)
    real(wp), allocatable :: b_less_1(:, :)  !< the coefficients of its spline
    real(wp), allocatable :: profiles(:, :)  !< those of 1/q, g - 1 and I
  end type tables_t

  !> The parts of `shape_t` and `local_t`, for a block. What is constant in circles has that value from the start.
  type, public :: locals_t
    real(wp), dimension(block_size) :: radius = 0, inverse_radius = 0, inverse_b = 0, across = 1, along = 1, skew = 0
    real(wp), dimension(block_size) :: cosine = 0, b = 0, db_dpsi = 0, db_dtheta = 0, inverse_q = 0
    real(wp), dimension(block_size) :: line_theta = 0, line_zeta = 1, g_over_d = 1, i_over_d = 0
  end type locals_t

contains

  !> Sorted markers sweep along the rings, so the cells some nodes further on are needed soon. With many planes on a
  !> rank they are in no cache, and too scattered for the processor to guess.
  pure type(tables_t) function new_tables(geometry) result(self)
    type(geometry_t), intent(in) :: geometry
    integer, parameter :: nodes_ahead = 12, many_planes = 3
    integer :: i

    self%geometry_t = geometry
    self%lead = merge(nodes_ahead, 0, geometry%planes >= many_planes)
    self%last_place = nearest(real(geometry%last_ring, wp), -1.0_wp)
    allocate (self%strips(strip_words, 0:geometry%last_ring + 31), source=0_wi)  ! find_pairs.c reads 32 at a time
    do i = 0, geometry%last_ring - 1
      associate (inner => geometry%rings(i), outer => geometry%rings(i + 1))
        self%strips(:, i) = [transfer(inner%pitch, 0_wi), transfer(outer%pitch, 0_wi), int(inner%slot, wi), &
                             int(ior(inner%nodes/2, shiftl(outer%nodes/2, 16)), wi)]
      end associate
    end do
    if (.not. geometry%tabulated) return
    ! B and g are less their values on the axis, so that their differences survive in single precision.
    self%b_less_1 = real(geometry%b%coefficient - 1, wp)
    self%profiles = real(reshape([geometry%inverse_q%coefficient(0, :), geometry%g%coefficient(0, :) - 1, &
                                  geometry%i%coefficient(0, :)], [geometry%b%last + 3, 3]), wp)
  end function new_tables
end module gs_tables
