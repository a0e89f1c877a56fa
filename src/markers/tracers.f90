!> Tracers: the markers whose orbits a run records. Their identities are the first multiples of a stride.
module gs_tracers
  use gs_kinds, only: dp, i8, two_pi
  use gs_marker, only: marker_t
  use gs_markers, only: markers_t, view_t
  use gs_plasma, only: plasma_t
  implicit none (type, external)
  private
  public :: own_tracers

contains

  !> As (tracer, quantity): r/a, theta, zeta, v_par, mu and w; all 0 for a tracer that is on another rank.
  function own_tracers(plasma, markers, count, stride) result(values)
    type(plasma_t), intent(in) :: plasma
    type(markers_t), intent(inout) :: markers
    integer, intent(in) :: count
    integer(i8), intent(in) :: stride
    real(dp), allocatable :: values(:, :)
    integer(i8), pointer, contiguous :: identity(:)
    type(view_t) :: view
    type(marker_t) :: m
    real(dp) :: r
    integer :: i

    allocate (values(count, 6), source=0.0_dp)
    if (count == 0 .or. markers%count() == 0) return
    view = markers%view()
    identity(1:size(view%identity)) => view%identity
    !$omp parallel do private(m, r)
    do i = 1, markers%count()
      if (mod(identity(i), stride) /= 0 .or. identity(i) >= count*stride) cycle
      m = markers%get(i)
      r = sqrt(2*m%psi)
      values(m%identity/stride + 1, :) = [r/plasma%minor_radius, two_pi*m%theta, two_pi*m%zeta, &
                                          m%u/plasma%equilibrium%inverse_b(r, two_pi*m%theta), m%mu, m%weight]
    end do
  end function own_tracers
end module gs_tracers
