!> The filters of a nonlinear run, with F = (-1, 4, 10, 4, -1)/16: F across rings at fixed theta, F along each ring,
!> and (1, 2, 1)/4 along the grid lines. The wall rings stay zero.
module gs_smooth
  use gs_background, only: maxwellian_t
  use gs_errors, only: error_t
  use gs_grid, only: grid_t
  use gs_halo, only: finish_halos, start_halos
  use gs_kinds, only: dp
  use gs_layout, only: layout_t
  use gs_patch, only: filter_rings, patch_t
  use gs_plasma, only: plasma_t
  use gs_transport, only: transport_t
  implicit none (type, external)
  private
  public :: smooth_zonal

  real(dp), parameter :: f(-2:2) = [-1, 4, 10, 4, -1]/16.0_dp

  type, public :: smoother_t
    private
    type(patch_t) :: patch
    type(layout_t) :: layout
    real(dp), allocatable :: work(:, :)  !< a grid quantity, after the two sweeps within its planes
  contains
    procedure, public :: prepare, smooth
    procedure :: filter_planes
  end type smoother_t

contains

  subroutine prepare(self, patch, layout, error)
    class(smoother_t), intent(out) :: self
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    type(error_t), intent(inout) :: error
    integer :: status

    self%patch = patch
    self%layout = layout
    allocate (self%work(0:patch%size - 1, -1:layout%own_planes), source=0.0_dp, stat=status)
    if (status /= 0) call error%fail("cannot allocate memory for the filters' grid; use more domains")
  end subroutine prepare

  !> Collective. The domain's two end planes go first, so that they travel while the others are filtered.
  subroutine smooth(self, transport, values)
    class(smoother_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    real(dp), intent(inout), contiguous :: values(0:, -1:)
    integer :: last, k, i, j

    last = self%layout%own_planes - 1
    call transport%ghosts%fill(values(:, 0:last), filter_rings)
    call self%filter_planes(values, 0, last, max(last, 1))
    call start_halos(transport, self%patch, self%patch%own, self%work)
    if (last > 1) call self%filter_planes(values, 1, last - 1, 1)
    call finish_halos(transport, self%patch, self%patch%own, self%work)
    !$omp parallel do collapse(2) private(j) schedule(dynamic, 8)
    do k = 0, last
      do i = self%patch%interior%first, self%patch%interior%last
        do j = self%patch%start(i), self%patch%finish(i)
          values(j, k) = 0.5_dp*self%work(j, k) + 0.25_dp*(self%work(j, k - 1) + self%work(j, k + 1))
        end do
      end do
    end do
  end subroutine smooth

  subroutine filter_planes(self, values, first, last, step)
    class(smoother_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: values(0:, -1:)
    integer, intent(in) :: first, last, step
    integer :: k, i

    !$omp parallel
    call self%layout%profile%thread_starts()
    !$omp do collapse(2) schedule(dynamic, 8)
    do k = first, last, step
      do i = self%patch%interior%first, self%patch%interior%last
        call filter_ring(self%patch, values(:, k), self%layout%first_plane + k, i, self%patch%nodes(i), &
                         self%work(self%patch%start(i):self%patch%finish(i), k))
      end do
    end do
    !$omp end parallel
  end subroutine filter_planes

  pure subroutine filter_ring(patch, values, plane, ring, n, filtered)
    type(patch_t), intent(in) :: patch
    real(dp), intent(in) :: values(0:patch%size - 1)
    integer, intent(in) :: plane, ring, n
    real(dp), intent(out) :: filtered(0:n - 1)
    real(dp) :: across(-2:n + 1)
    integer :: d

    across(0:n - 1) = f(0)*values(patch%start(ring):patch%finish(ring))
    do d = -2, 2
      ! A ring at or beyond a wall counts as the wall's, which is zero.
      if (d == 0 .or. ring + d <= 0 .or. ring + d >= patch%last_ring) cycle
      call patch%add_ring_at_theta(values, plane, ring + d, ring, f(d), across(0:n - 1))
    end do
    across(-2:-1) = across(n - 2:n - 1)
    across(n:n + 1) = across(0:1)
    filtered = f(0)*across(0:n - 1) + f(1)*(across(-1:n - 2) + across(1:n)) + f(2)*(across(-2:n - 3) + across(2:n + 1))
  end subroutine filter_ring

  !> F once, with the end values mirrored. Then it removes the net charge in proportion to the plasma's density, so that
  !> the field does not see an offset of all weights.
  pure subroutine smooth_zonal(plasma, grid, zonal_density)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    real(dp), intent(inout) :: zonal_density(0:grid%last_ring)
    real(dp) :: wide(-2:grid%last_ring + 2), weight(0:grid%last_ring)
    type(maxwellian_t) :: electrons(0:grid%last_ring)
    integer :: i, n

    n = grid%last_ring
    wide = [zonal_density(2:1:-1), zonal_density, zonal_density(n - 1:n - 2:-1)]
    zonal_density = [(sum(f*wide(i - 2:i + 2)), i=0, n)]
    weight = grid%radius
    weight([0, n]) = weight([0, n])/2
    electrons = plasma%electrons%at(grid%radius)
    associate (density => -electrons%charge_density)
      zonal_density = zonal_density - density*(sum(weight*zonal_density)/sum(weight*density))
    end associate
  end subroutine smooth_zonal
end module gs_smooth
