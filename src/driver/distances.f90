!> How far markers go in one push: the shares that go 1, 2, ... ranks along a route, half of them each way. These are
!> integrals over the loaded distribution, by the midpoint rule.
module gs_distances
  use gs_kinds, only: dp, two_pi
  use gs_plasma, only: plasma_t
  use gs_species, only: species_t
  use gs_surface, only: surface_t
  implicit none (type, external)
  private
  public :: toroidal_shares, radial_shares

  integer, parameter :: points = 32, speeds = 100

  !> The markers at one place, by their parallel speed.
  type :: place_t
    real(dp) :: streaming, drift  !< B/D and |dB/dtheta| g/(D B), as in kernels/rates.inc, for the local speeds
    real(dp) :: speed(speeds), density(speeds)
    real(dp) :: least(speeds)     !< the least mu B that is loaded
  end type place_t

contains

  !> A marker advances by c v (B/D) dt/2.
  pure function toroidal_shares(plasma, species, domains) result(shares)
    type(plasma_t), intent(in) :: plasma
    type(species_t), intent(in) :: species
    integer, intent(in) :: domains
    real(dp) :: shares(domains - 1), all(0:domains - 1)
    type(place_t) :: at
    integer :: i, j

    if (domains == 1) return
    all = 0
    do i = 1, points
      do j = 1, 2*points
        at = place(plasma, species, (i - 0.5_dp)/points, j)
        call add(species%speed()*at%speed*at%streaming*species%dt/2*domains/two_pi, at%density, all)
      end do
    end do
    shares = all(1:)/sum(all)
  end function toroidal_shares

  !> By the magnetic drift on each edge between two patches. The ExB drift depends on the turbulence, and is left out.
  pure function radial_shares(plasma, species, patches) result(shares)
    type(plasma_t), intent(in) :: plasma
    type(species_t), intent(in) :: species
    integer, intent(in) :: patches
    real(dp) :: shares(patches - 1), all(0:patches - 1), total, per_energy
    type(place_t) :: at
    integer :: edge, i, j

    all = 0
    total = 0
    per_energy = plasma%rho*species%temperature/abs(species%charge)*species%dt*patches &
                 /(plasma%outer_wall**2 - plasma%inner_wall**2)
    do j = 1, merge(2*points, 0, patches > 1)
      do i = 1, points
        at = place(plasma, species, (i - 0.5_dp)/points, j)
        total = total + sum(at%density)*patches
      end do
      do edge = 1, patches - 1
        at = place(plasma, species, real(edge, dp)/patches, j)
        do i = 1, points
          call add(per_energy*at%drift*(at%speed**2 + min(at%least - log((i - 0.5_dp)/points), &
                                                          plasma%velocity_cutoff**2)), at%density, all)
        end do
      end do
    end do
    shares = all(1:)/max(total, tiny(total))
  end function radial_shares

  !> On the surface that encloses a share of the markers, at the j-th angle.
  pure type(place_t) function place(plasma, species, enclosed, j) result(at)
    type(plasma_t), intent(in) :: plasma
    type(species_t), intent(in) :: species
    real(dp), intent(in) :: enclosed
    integer, intent(in) :: j
    real(dp), parameter :: h = 1.0e-4_dp
    type(surface_t) :: surface
    real(dp) :: r, b(-1:1)
    integer :: k

    r = sqrt(plasma%inner_wall**2 + enclosed*(plasma%outer_wall**2 - plasma%inner_wall**2))
    surface = plasma%equilibrium%surface(r)
    b = 1/plasma%equilibrium%inverse_b(r, two_pi*(j - 0.5_dp)/(2*points) + [-h, 0.0_dp, h])
    at%streaming = b(0)/(surface%g + surface%i/surface%q)
    at%drift = abs(b(1) - b(-1))/(2*h)*surface%g*at%streaming/b(0)**2*species%hotness(r)
    at%streaming = at%streaming*sqrt(species%hotness(r))
    at%speed = min(plasma%velocity_cutoff, 8.0_dp)*[(k - 0.5_dp, k=1, speeds)]/speeds
    at%least = 0
    if (species%trapped) at%least = min(at%speed**2/2/max(1/(b(0)*surface%least_inverse_b) - 1, 1.0e-9_dp), 600.0_dp)
    at%density = exp(-at%speed**2/2)*max(exp(-at%least) - exp(-min(plasma%velocity_cutoff**2, 600.0_dp)), 0.0_dp) &
                 /(b(0)**2*surface%mean_inverse_b2)
  end function place

  !> Markers that start anywhere on their rank, and advance by so many ranks.
  pure subroutine add(advance, density, shares)
    real(dp), intent(in) :: advance(speeds), density(speeds)
    real(dp), intent(inout) :: shares(0:)
    integer :: k, whole

    do k = 1, speeds
      whole = int(min(advance(k), 1.0e9_dp))
      associate (part => advance(k) - aint(advance(k)), near => mod(whole, size(shares)), &
                 far => mod(whole + 1, size(shares)))
        shares(near) = shares(near) + (1 - part)*density(k)
        shares(far) = shares(far) + part*density(k)
      end associate
    end do
  end subroutine add
end module gs_distances
