!> The filter of a linear run, which keeps chosen toroidal mode numbers n, exactly.
!>
!> On a ring, exp(i (m theta - n zeta)) = exp(i m alpha) exp(i (m s_i/m_i - n) zeta). So each plane's ring is
!> transformed in alpha, and each m is projected over the planes on the kept n that the planes resolve. That needs a
!> ring from every plane: a patch's rings are dealt out among its ranks, and theirs among the domains by a transpose.
module gs_mode_filter
  use gs_errors, only: error_t
  use gs_fft, only: fft_space_t, fft_t, new_fft, new_fft_space, to_spectrum, to_values
  use gs_grid, only: span_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_layout, only: layout_t
  use gs_patch, only: patch_t
  use gs_transport, only: transport_t
  implicit none (type, external)
  private
  public :: deal_rings

  type :: ring_filter_t
    type(fft_t) :: forward, backward
    integer, allocatable :: m(:)             !< of each kept (m, n), with m >= 0 and n of either sign
    complex(dp), allocatable :: advance(:)   !< its factor from one plane to the next
  end type ring_filter_t

  type, public :: mode_filter_t
    private
    type(patch_t) :: patch
    type(layout_t) :: layout
    type(span_t) :: span                          !< this rank's part of the patch
    integer, allocatable :: owner(:), offset(:)   !< of each ring of that: its domain, and its place in a block
    type(ring_filter_t), allocatable :: rings(:)  !< filled for this domain's rings
    real(dp), allocatable :: own(:, :), dealt(:, :)  !< (word, domain): own planes of all rings; all planes of own rings
  contains
    procedure, public :: prepare, filter, release
    procedure :: filter_ring
  end type mode_filter_t

contains

  subroutine prepare(self, patch, layout, kept_n, error)
    class(mode_filter_t), intent(out) :: self
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    integer, intent(in) :: kept_n(:)
    type(error_t), intent(inout) :: error
    integer :: load(0:layout%toroidal%size - 1), i, status

    self%patch = patch
    self%layout = layout
    self%span = patch%part_of(patch%interior, layout%intradomain%rank, layout%intradomain%size)
    allocate (self%owner(self%span%first:self%span%last), self%offset(self%span%first:self%span%last))
    allocate (self%rings(self%span%first:self%span%last))
    call deal_rings(patch%nodes(self%span%first:self%span%last)*layout%own_planes, self%owner, self%offset, load)
    do i = self%span%first, self%span%last
      if (self%owner(i) == layout%toroidal%rank) self%rings(i) = new_ring_filter(patch, i, [kept_n, -kept_n])
    end do
    allocate (self%own(max(maxval(load), 1), 0:ubound(load, 1)), source=0.0_dp, stat=status)
    if (status == 0) allocate (self%dealt, source=self%own, stat=status)
    if (status /= 0) call error%fail("cannot allocate memory for the mode filter; use more domains")
  end subroutine prepare

  !> Rings of so many words go, the last first, to the domain that has least.
  pure subroutine deal_rings(words, owner, offset, load)
    integer, intent(in) :: words(:)
    integer, intent(out) :: owner(:), offset(:), load(0:)
    integer :: i

    load = 0
    do i = size(words), 1, -1
      owner(i) = minloc(load, dim=1) - 1
      offset(i) = load(owner(i))
      load(owner(i)) = load(owner(i)) + words(i)
    end do
  end subroutine deal_rings

  type(ring_filter_t) function new_ring_filter(patch, ring, signed_n) result(self)
    type(patch_t), intent(in) :: patch
    integer, intent(in) :: ring, signed_n(:)
    integer, allocatable :: kept(:)
    integer :: nodes, i, m

    nodes = patch%nodes(ring)
    self%forward = new_fft(to_spectrum, nodes)
    self%backward = new_fft(to_values, nodes)
    allocate (self%m(0), self%advance(0))
    do i = 1, size(signed_n)
      if (any(signed_n(:i - 1) == signed_n(i))) cycle
      kept = [(m, m=0, nodes/2)]
      kept = pack(kept, patch%resolves(ring, signed_n(i), kept))
      self%m = [self%m, kept]
      self%advance = [self%advance, exp(cmplx(0, two_pi*(int(kept, i8)*patch%twist(ring) - int(signed_n(i), i8)*nodes) &
                                              /(real(nodes, dp)*patch%plane_count), dp))]
    end do
  end function new_ring_filter

  subroutine release(self)
    class(mode_filter_t), intent(inout) :: self

    if (.not. allocated(self%rings)) return
    call self%rings%forward%release()
    call self%rings%backward%release()
    deallocate (self%rings)
  end subroutine release

  !> Collective.
  subroutine filter(self, transport, values)
    class(mode_filter_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    real(dp), intent(inout), contiguous :: values(0:, -1:)
    integer :: i, k, start

    !$omp parallel do private(k, start) schedule(dynamic)
    do i = self%span%first, self%span%last
      do k = 0, self%layout%own_planes - 1
        start = self%offset(i) + k*self%patch%nodes(i)
        self%own(start + 1:start + self%patch%nodes(i), self%owner(i)) = &
          values(self%patch%start(i):self%patch%finish(i), k)
      end do
    end do
    call transport%transpose(self%own, self%dealt)
    !$omp parallel
    call self%layout%profile%thread_starts()
    !$omp do schedule(dynamic)
    do i = self%span%last, self%span%first, -1
      if (self%owner(i) == self%layout%toroidal%rank) call self%filter_ring(i)
    end do
    !$omp end parallel
    call transport%transpose(self%dealt, self%own)
    !$omp parallel do private(k, start) schedule(dynamic)
    do i = self%span%first, self%span%last
      do k = 0, self%layout%own_planes - 1
        start = self%offset(i) + k*self%patch%nodes(i)
        values(self%patch%start(i):self%patch%finish(i), k) = self%own(start + 1:start + self%patch%nodes(i), &
                                                                       self%owner(i))
      end do
    end do
    associate (patch => self%patch, parts => self%layout%intradomain)
      do k = 0, self%layout%own_planes - 1
        call parts%share_slices(patch%part_edges(patch%interior, parts%size), &
                                values(patch%start(patch%interior%first):, k))
      end do
    end associate
  end subroutine filter

  !> Sums over the planes in their order, so the bits do not depend on the layout.
  subroutine filter_ring(self, ring)
    class(mode_filter_t), intent(inout) :: self
    integer, intent(in) :: ring
    type(fft_space_t) :: space
    complex(dp), dimension(size(self%rings(ring)%m)) :: amplitude, wave
    integer :: nodes, plane, start, i

    nodes = self%patch%nodes(ring)
    space = new_fft_space(nodes)
    associate (kept => self%rings(ring), planes => self%layout%own_planes)
      amplitude = 0
      wave = 1
      do plane = 0, self%patch%plane_count - 1
        start = self%offset(ring) + mod(plane, planes)*nodes
        space%values = self%dealt(start + 1:start + nodes, plane/planes)
        call kept%forward%apply(space)
        amplitude = amplitude + space%spectrum(kept%m + 1)*conjg(wave)
        wave = wave*kept%advance
      end do
      wave = amplitude/(real(nodes, dp)*self%patch%plane_count)
      do plane = 0, self%patch%plane_count - 1
        space%spectrum(:nodes/2 + 1) = 0
        do i = 1, size(wave)
          space%spectrum(kept%m(i) + 1) = space%spectrum(kept%m(i) + 1) + wave(i)
        end do
        call kept%backward%apply(space)
        start = self%offset(ring) + mod(plane, planes)*nodes
        self%dealt(start + 1:start + nodes, plane/planes) = space%values
        wave = wave*kept%advance
      end do
    end associate
    call space%release()
  end subroutine filter_ring
end module gs_mode_filter
