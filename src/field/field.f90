!> The field phase: centred differences of the potential on the interior rings, and zero on the walls.
!>
!>   phi_psi   = (dphi/dr at fixed theta + dphi00/dr)/r
!>   phi_theta = dphi/dtheta along the ring
!>   phi_par   = dphi/dzeta along the grid line + (1/q - s_i/m_i) phi_theta
!>
!> The result is laid out for the gather: (component, behind or ahead, slot, plane). So each plane is there twice, and
!> the last is followed by the next domain's first.
module gs_field
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc, c_ptr
  use gs_errors, only: error_t
  use gs_grid, only: overlap, span_t
  use gs_halo, only: finish_halos, finish_planes, start_halos
  use gs_kinds, only: dp, i8, two_pi
  use gs_layout, only: layout_t
  use gs_operands, only: field_words, gathered_field_t
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_precision, only: real_bytes, wp
  use gs_system, only: map_pages, unmap_pages
  use gs_transport, only: left, right, transport_t
  implicit none (type, external)
  private

  integer, parameter :: component_count = 3, rate_word = 4, behind = 1, ahead = 2

  type, extends(gathered_field_t), public :: field_t
    type(patch_t), private :: patch
    type(layout_t), private :: layout
    type(span_t), private :: rings                              !< those that markers reach, but for the walls
    real(dp), allocatable, private :: pitch_error(:)            !< 1/q - s_i/m_i
  contains
    procedure :: prepare, compute, set_rate, release
    procedure, private :: differentiate, share_first_plane
  end type field_t

contains

  subroutine prepare(self, plasma, patch, layout, error)
    class(field_t), intent(out) :: self
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    type(error_t), intent(inout) :: error
    type(c_ptr) :: pages
    integer :: extent(4), i

    self%patch = patch
    self%layout = layout
    self%rings = overlap(patch%reached, span_t(1, patch%last_ring - 1))
    self%pitch_error = [(1/plasma%equilibrium%q(patch%radius(i)) - patch%pitch(i), i=1, patch%last_ring - 1)]
    extent = [field_words, ahead, patch%slots, layout%own_planes]
    pages = map_pages(real_bytes*product(int(extent, i8)))
    if (.not. c_associated(pages)) then
      call error%fail("cannot allocate memory for the field; use more domains")
      return
    end if
    call c_f_pointer(pages, self%values, extent)
  end subroutine prepare

  subroutine release(self)
    class(field_t), intent(inout) :: self

    if (associated(self%values)) call unmap_pages(c_loc(self%values), real_bytes*size(self%values, kind=i8))
    nullify (self%values)
  end subroutine release

  !> Collective. The halos of phi travel while the planes that do not need them are computed. Its ghosts must be
  !> filled, since the field is computed on every ring that markers reach.
  subroutine compute(self, transport, phi, zonal_gradient, unit)
    class(field_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    real(dp), intent(inout), contiguous :: phi(0:, -1:)
    real(dp), intent(in) :: zonal_gradient(0:)  !< zero if the zonal flow does not act
    real(dp), intent(in) :: unit                !< the markers' unit of weight
    integer :: last

    last = self%layout%own_planes - 1
    self%zonal = real([zonal_gradient/(self%patch%radius*unit), 0.0_dp, 0.0_dp], wp)
    self%zonal([1, size(zonal_gradient)]) = 0
    call start_halos(transport, self%patch, self%patch%held, phi)
    if (last > 1) call self%differentiate(phi, zonal_gradient, 1/unit, 1, last - 1, 1)
    call finish_halos(transport, self%patch, self%patch%held, phi)
    call self%differentiate(phi, zonal_gradient, 1/unit, 0, last, max(last, 1))
    call self%share_first_plane(transport, 1, component_count)
  end subroutine compute

  !> Collective. Adds dphi/dt = (phi - earlier)/time to the field, whose gradients stay. Then phi becomes the earlier.
  subroutine set_rate(self, transport, phi, earlier, time, unit)
    class(field_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    real(dp), intent(in), contiguous :: phi(0:, -1:)
    real(dp), intent(inout), contiguous :: earlier(0:, 0:)
    real(dp), intent(in) :: time, unit
    integer :: i, k

    !$omp parallel do collapse(2) schedule(dynamic, 8)
    do k = 0, self%layout%own_planes - 1
      do i = self%rings%first, self%rings%last
        associate (now => phi(self%patch%start(i):self%patch%finish(i), k), n => self%patch%nodes(i), &
                   before => earlier(self%patch%start(i):self%patch%finish(i), k), &
                   rate => self%values(rate_word, :, self%patch%slot(i) + 1:self%patch%slot(i + 1), :))
          rate(behind, :n, k + 1) = real((now - before)*(1/(time*unit)), wp)
          rate(behind, n + 1, k + 1) = rate(behind, 1, k + 1)
          if (k > 0) rate(ahead, :, k) = rate(behind, :, k + 1)
          before = now
        end associate
      end do
    end do
    call self%share_first_plane(transport, rate_word, rate_word)
  end subroutine set_rate

  subroutine differentiate(self, phi, zonal_gradient, scale, first, last, step)
    class(field_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: phi(0:, -1:)
    real(dp), intent(in) :: zonal_gradient(0:), scale
    integer, intent(in) :: first, last, step
    real(wp), allocatable :: ring(:, :)
    integer :: k, i

    !$omp parallel private(ring, k)
    call self%layout%profile%thread_starts()
    allocate (ring(field_words, 0:maxval(self%patch%nodes)))
    !$omp do schedule(dynamic)
    do i = self%rings%last, self%rings%first, -1
      do k = first, last, step
        call on_ring(self%patch, phi(:, k - 1:k + 1), self%layout%first_plane + k, i, self%patch%nodes(i), &
                     zonal_gradient(i), self%pitch_error(i), scale, ring)
        call place(self%patch%nodes(i), ring, behind, self%values(:, :, self%patch%slot(i) + 1:, k + 1))
        if (k > 0) call place(self%patch%nodes(i), ring, ahead, self%values(:, :, self%patch%slot(i) + 1:, k))
      end do
    end do
    deallocate (ring)
    !$omp end parallel
  end subroutine differentiate

  pure subroutine place(n, ring, side, cells)
    integer, intent(in) :: n, side
    real(wp), intent(in) :: ring(field_words, 0:n)
    real(wp), intent(inout) :: cells(field_words, 2, 0:n)
    integer :: j

    !GCC$ novector
    do j = 0, n
      cells(:, side, j) = ring(:, j)
    end do
  end subroutine place

  pure subroutine on_ring(patch, phi, plane, ring, n, zonal_gradient, pitch_error, scale, field)
    type(patch_t), intent(in) :: patch
    real(dp), intent(in) :: phi(0:patch%size - 1, -1:1), zonal_gradient, pitch_error, scale
    integer, intent(in) :: plane, ring, n
    real(wp), intent(out) :: field(field_words, 0:n)
    real(dp) :: radial(0:n - 1), wrapped(-1:n), poloidal, along_line, across_rings
    integer :: j, first

    first = patch%start(ring)
    across_rings = scale/(2*patch%spacing*patch%radius(ring))
    radial = scale*zonal_gradient/patch%radius(ring)
    call patch%add_ring_at_theta(phi(:, 0), plane, ring + 1, ring, across_rings, radial)
    call patch%add_ring_at_theta(phi(:, 0), plane, ring - 1, ring, -across_rings, radial)
    wrapped(0:n - 1) = phi(first:first + n - 1, 0)
    wrapped([-1, n]) = phi([first + n - 1, first], 0)
    do j = 0, n - 1
      poloidal = (wrapped(j + 1) - wrapped(j - 1))*(scale*n/(2*two_pi))
      along_line = (phi(first + j, 1) - phi(first + j, -1))*(scale*patch%plane_count/(2*two_pi))
      field(1, j) = real(radial(j), wp)
      field(2, j) = real(poloidal, wp)
      field(3, j) = real(along_line + pitch_error*poloidal, wp)
      field(4, j) = 0
    end do
    field(:, n) = field(:, 0)
  end subroutine on_ring

  !> These words of the first plane go to the left neighbour, and become those of its last.
  subroutine share_first_plane(self, transport, first, last)
    class(field_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    integer, intent(in) :: first, last
    integer :: far, nodes, i, c, word, slot, n

    nodes = self%patch%nodes_in(self%rings)
    far = self%layout%own_planes
    !$omp parallel do private(c, word, slot, n) schedule(dynamic, 8)
    do i = self%rings%first, self%rings%last
      slot = self%patch%slot(i)
      n = self%patch%nodes(i)
      do c = first, last
        word = (c - first)*nodes + self%patch%start(i) - self%patch%start(self%rings%first)
        transport%outbox(word + 1:word + n, left) = self%values(c, behind, slot + 1:slot + n, 1)
      end do
    end do
    call transport%start_in_slices([(last - first + 1)*nodes, 0])
    call finish_planes(transport, self%patch, self%rings, [0, last - first + 1])
    !$omp parallel do private(c, word, slot, n) schedule(dynamic, 8)
    do i = self%rings%first, self%rings%last
      slot = self%patch%slot(i)
      n = self%patch%nodes(i)
      do c = first, last
        word = (c - first)*nodes + self%patch%start(i) - self%patch%start(self%rings%first)
        self%values(c, ahead, slot + 1:slot + n, far) = real(transport%inbox(word + 1:word + n, right), wp)
      end do
      self%values(:, ahead, slot + n + 1, far) = self%values(:, ahead, slot + 1, far)
    end do
  end subroutine share_first_plane
end module gs_field
