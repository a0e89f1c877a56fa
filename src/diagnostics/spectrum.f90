!> The share of each toroidal mode number in the mean square of phi.
!>
!> On a ring, exp(i (m theta - n zeta)) = exp(i m alpha) exp(i (m s_i/m_i - n) zeta). So each plane's ring is
!> transformed in alpha and untwisted; a transpose gives each domain some m on all planes; and a transform over the
!> planes gives the n that they resolve, which lie within half their number of m s_i/m_i. The shares sum to 1.
module gs_spectrum
  use gs_fft, only: fft_space_t, fft_t, new_fft, new_fft_space, to_spectrum, to_sums
  use gs_grid, only: grid_t, span_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_layout, only: layout_t, share_edge
  use gs_patch, only: patch_t
  implicit none (type, external)
  private
  public :: highest_n

  real(dp), parameter, public :: whole_share = 2.0_dp**61
  integer, parameter :: most_n = 32767
  integer, parameter, public :: nodes_at_once = 2**15  !< or one ring's; so the buffers stay in the cache

  type, public :: spectrum_t
    private
    type(patch_t) :: patch
    type(layout_t) :: layout
    type(span_t) :: span                  !< this rank's part of the patch
    type(fft_t), allocatable :: along_ring(:)
    type(fft_t) :: over_planes
  contains
    procedure, public :: prepare, own_shares, release
    procedure :: untwist, add_shares
  end type spectrum_t

contains

  !> That the grid resolves. If it resolves more than the most, that stands for all above it.
  pure integer function highest_n(grid)
    type(grid_t), intent(in) :: grid

    highest_n = min((maxval(grid%twist) + grid%plane_count)/2, most_n)
  end function highest_n

  subroutine prepare(self, patch, layout)
    class(spectrum_t), intent(out) :: self
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    integer :: i

    self%patch = patch
    self%layout = layout
    self%span = patch%part_of(patch%interior, layout%intradomain%rank, layout%intradomain%size)
    allocate (self%along_ring(self%span%first:self%span%last))
    do i = self%span%first, self%span%last
      self%along_ring(i) = new_fft(to_spectrum, patch%nodes(i))
    end do
    self%over_planes = new_fft(to_sums, patch%plane_count)
  end subroutine prepare

  subroutine release(self)
    class(spectrum_t), intent(inout) :: self

    if (allocated(self%along_ring)) call self%along_ring%release()
    call self%over_planes%release()
  end subroutine release

  !> Collective. Summed over all ranks, these are the shares of each n from 0, in units of 1/whole_share. `norm` is
  !> the root of the sum of phi's squares over the whole grid.
  function own_shares(self, phi, norm) result(shares)
    class(spectrum_t), intent(in) :: self
    real(dp), intent(in), contiguous :: phi(0:, -1:)
    real(dp), intent(in) :: norm
    integer(i8), allocatable :: shares(:)
    real(dp), allocatable :: sent(:, :, :), received(:, :, :, :)
    integer, allocatable :: before(:)
    integer :: edge(0:self%layout%toroidal%size), at_once, first, last, own, i, d

    allocate (shares(0:highest_n(self%patch%grid_t)), source=0_i8)
    associate (planes => self%layout%own_planes, domains => self%layout%toroidal)
      at_once = max(nodes_at_once/planes/maxval(self%patch%nodes), 1)
      do first = self%span%first, self%span%last, at_once
        last = min(first + at_once - 1, self%span%last)
        ! The rings' m, from 0 to m_i/2, stand in one list, of which each domain gets a slice.
        before = [(self%patch%nodes_in(span_t(first, i - 1))/2 + i - first, i=first, last + 1)]
        edge = int(share_edge(int(maxval(before), i8), [(d, d=0, domains%size)], domains%size))
        own = edge(domains%rank + 1) - edge(domains%rank)
        allocate (sent(2, planes, maxval(before)), received(2, planes, own, domains%size))
        call self%untwist(phi, 1/max(norm, tiny(norm)), first, before, sent)
        call domains%deal(sent, 2*planes*(edge(1:) - edge(:domains%size - 1)), 2*planes*edge(:domains%size - 1), &
                          received, spread(2*planes*own, 1, domains%size), [(2*planes*own*d, d=0, domains%size - 1)])
        call self%add_shares(received, first, before - edge(domains%rank), shares)
        deallocate (sent, received)
      end do
    end associate
  end function own_shares

  !> For the rings from `first` on, and the own planes: the coefficients of exp(i m theta) in phi*factor.
  subroutine untwist(self, phi, factor, first, before, coefficients)
    class(spectrum_t), intent(in) :: self
    real(dp), intent(in), contiguous :: phi(0:, -1:)
    real(dp), intent(in) :: factor
    integer, intent(in) :: first, before(first:)
    real(dp), intent(out), contiguous :: coefficients(:, 0:, 0:)  !< (real or imaginary, plane, place in the list)
    type(fft_space_t) :: space
    complex(dp) :: turn, wave, untwisted
    integer :: i, k, m

    !$omp parallel private(space, turn, wave, untwisted, m)
    space = new_fft_space(maxval(self%patch%nodes))
    !$omp do collapse(2)
    do i = first, ubound(before, 1) - 1
      do k = 0, self%layout%own_planes - 1
        space%values(:self%patch%nodes(i)) = factor*phi(self%patch%start(i):self%patch%finish(i), k)
        call self%along_ring(i)%apply(space)
        turn = exp(cmplx(0, -two_pi*self%patch%theta(i, 0, self%layout%first_plane + k), dp))
        wave = 1
        do m = 0, self%patch%nodes(i)/2
          untwisted = space%spectrum(m + 1)*wave
          coefficients(1, k, before(i) + m) = untwisted%re
          coefficients(2, k, before(i) + m) = untwisted%im
          wave = wave*turn
        end do
      end do
    end do
    call space%release()
    !$omp end parallel
  end subroutine untwist

  !> `before` counts from the start of this domain's slice of the list.
  subroutine add_shares(self, coefficients, first, before, shares)
    class(spectrum_t), intent(in) :: self
    real(dp), intent(in), contiguous :: coefficients(:, :, 0:, 0:)  !< (..., plane of a domain, place, domain)
    integer, intent(in) :: first, before(first:)
    integer(i8), intent(inout) :: shares(0:)
    integer(i8), allocatable :: own(:)
    type(fft_space_t) :: space
    integer(i8) :: nodes, lowest
    real(dp) :: quanta
    integer :: planes, place, ring, m, d, j, bin, n

    planes = self%patch%plane_count
    !$omp parallel private(own, space, nodes, lowest, quanta, ring, m, d, j, bin, n)
    allocate (own(0:ubound(shares, 1)), source=0_i8)
    space = new_fft_space(planes)
    !$omp do
    do place = 0, size(coefficients, 3) - 1
      ring = first + count(before <= place) - 1
      m = place - before(ring)
      nodes = self%patch%nodes(ring)
      do d = 0, size(coefficients, 4) - 1
        space%spectrum(d*size(coefficients, 2) + 1:(d + 1)*size(coefficients, 2)) = &
          cmplx(coefficients(1, :, place, d), coefficients(2, :, place, d), dp)
      end do
      call self%over_planes%apply(space)
      quanta = merge(1, 2, m == 0 .or. 2*m == nodes)*whole_share/(nodes*planes)  ! -m has as much as m
      lowest = (2_i8*m*self%patch%twist(ring) + planes*nodes)/(2*nodes) - planes + 1
      bin = int(modulo(lowest, int(planes, i8)))
      do j = 0, planes - 1
        n = int(min(abs(lowest + j), ubound(shares, 1, i8)))
        own(n) = own(n) + int(quanta*(space%sums(bin + 1)%re**2 + space%sums(bin + 1)%im**2), i8)
        bin = merge(0, bin + 1, bin == planes - 1)
      end do
    end do
    !$omp end do nowait
    !$omp critical (spectrum)
    shares = shares + own
    !$omp end critical (spectrum)
    call space%release()
    deallocate (own)
    !$omp end parallel
  end subroutine add_shares
end module gs_spectrum
