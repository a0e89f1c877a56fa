!> Loads the markers. Each is a function of the seed, its species and its identity, and not of the layout.
!>
!> Markers are uniform in psi and zeta, with density 1/B^2 in theta, and up to the cut-off they
!> have the Maxwellian of the local temperature.
!> Identities count from 0, plane by plane, so a rank computes only a share.
module gs_loading
  use gs_delivery, only: deliver
  use gs_kinds, only: dp, i8, two_pi
  use gs_layout, only: layout_t, share_edge
  use gs_marker, only: marker_t
  use gs_operands, only: start
  use gs_pieces, only: in_pieces, piece_t
  use gs_plasma, only: plasma_t
  use gs_random, only: for_loading, new_stream, stream_key, stream_t
  use gs_route, only: route_t, routes_of
  use gs_species, only: species_t
  use gs_surface, only: surface_t
  implicit none (type, external)
  private

  type, public :: loading_t
    integer :: seed
    real(dp) :: amplitude
    integer :: radial_mode
  contains
    procedure, non_overridable :: load, marker
  end type loading_t

contains

  !> Collective. Replaces the markers: each rank makes a share of each plane of its domain. A marker whose zeta rounds
  !> onto the domain's end belongs to the neighbour, so a shift must follow.
  subroutine load(self, plasma, layout, species)
    class(loading_t), intent(in) :: self
    type(plasma_t), intent(in) :: plasma
    type(layout_t), intent(in) :: layout
    type(species_t), intent(inout) :: species
    integer, parameter :: markers_at_once = 8192
    type(route_t), allocatable :: routes(:)
    type(piece_t), allocatable :: pieces(:)
    type(marker_t), allocatable :: some(:)
    integer(i8) :: per_plane, edge(2)
    integer :: k, i

    per_plane = species%count/layout%plane_count
    edge = share_edge(per_plane, layout%section%rank + [0, 1], layout%section%size)
    pieces = in_pieces(layout%radial, [((layout%first_plane + k)*per_plane + edge(1), k=0, layout%own_planes - 1)], &
                       spread(edge(2) - edge(1), 1, layout%own_planes), markers_at_once)
    routes = routes_of(layout, plasma%wall_psi())
    call species%markers%shrink(0)
    species%markers%weight_unit = 1
    call species%markers%set_state(start)
    call species%markers%fit_unit(self%amplitude)
    call species%markers%reserve((edge(2) - edge(1))*layout%own_planes)
    if (layout%radial%anywhere(species%markers%error%raised())) return
    allocate (some(markers_at_once))
    do k = 1, size(pieces)
      !$omp parallel do
      do i = 1, pieces(k)%count
        some(i) = self%marker(plasma, species, layout%plane_count, pieces(k)%before + i - 1)
      end do
      call deliver(layout, routes, some(:pieces(k)%count), species%markers)
    end do
    species%own_largest = species%markers%largest_weight()
  end subroutine load

  pure type(marker_t) function marker(self, plasma, species, plane_count, number) result(m)
    class(loading_t), intent(in) :: self
    type(plasma_t), intent(in) :: plasma
    type(species_t), intent(in) :: species
    integer, intent(in) :: plane_count
    integer(i8), intent(in) :: number
    type(stream_t) :: stream
    type(surface_t) :: surface
    real(dp) :: x, r, inverse_b

    stream = new_stream(stream_key(self%seed, species%stream, for_loading, 0), number)
    m%identity = number
    call stream%draw(x)
    m%zeta = (number/(species%count/plane_count) + x)/plane_count
    do
      call stream%draw(x)
      m%psi = (plasma%inner_wall**2 + x*(plasma%outer_wall**2 - plasma%inner_wall**2))/2
      r = sqrt(2*m%psi)
      surface = plasma%equilibrium%surface(r)
      do
        call stream%draw(m%theta)
        call stream%draw(x)
        inverse_b = plasma%equilibrium%inverse_b(r, two_pi*m%theta)
        if (x*surface%most_inverse_b**2 <= inverse_b**2) exit
      end do
      call draw_maxwellian(stream, plasma%velocity_cutoff, m%u, m%mu)
      if (.not. species%trapped .or. m%u**2/2 < m%mu*(inverse_b/surface%least_inverse_b - 1)) exit  ! it is trapped
    end do
    m%u = m%u*inverse_b*sqrt(species%hotness(r))
    m%mu = m%mu*inverse_b*species%hotness(r)
    if (plasma%zonal_start .and. species%hybrid) then
      m%weight = 0
    else if (plasma%zonal_start) then
      x = (r - plasma%inner_wall)/(plasma%outer_wall - plasma%inner_wall)
      m%weight = self%amplitude*cos(two_pi*self%radial_mode*x)
    else
      call stream%draw(x)
      m%weight = self%amplitude*(2*x - 1)*(1 + cos(two_pi*m%theta))
    end if
  end function marker

  !> A unit Gaussian cut at +-cutoff, by the polar method, and a unit exponential cut at cutoff^2.
  pure subroutine draw_maxwellian(stream, cutoff, parallel_velocity, perpendicular_energy)
    type(stream_t), intent(inout) :: stream
    real(dp), intent(in) :: cutoff
    real(dp), intent(out) :: parallel_velocity, perpendicular_energy
    real(dp) :: x, y, square

    do
      call stream%draw(x)
      call stream%draw(y)
      square = (2*x - 1)**2 + (2*y - 1)**2
      if (square >= 1) cycle
      parallel_velocity = (2*x - 1)*sqrt(-2*log(square)/square)
      if (abs(parallel_velocity) <= cutoff) exit
    end do
    do
      call stream%draw(x)
      perpendicular_energy = -log(x)
      if (perpendicular_energy <= cutoff**2) exit
    end do
  end subroutine draw_maxwellian
end module gs_loading
