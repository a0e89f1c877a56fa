!> Ion-ion collisions (Xu and Rosenbluth 1991; Lin, Tang and Lee 1995): random kicks, as kicks.f90 describes them, and
!> then a change of the weights that gives back the momentum and energy that the kicks took, and no number:
!>
!>   w = w + alpha + beta Phi v_par/x^3 + gamma (Phi - Phi')/x,
!>
!> with one alpha, beta and gamma in each bin of (r, theta), from exact sums over its markers. Velocities count
!> in the thermal speed of their bin.
module gs_collisions
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t
  use gs_elementary, only: inverse_root
  use gs_exact_sum, only: quanta_per_unit
  use gs_ghosts, only: ghosts_t, new_ghosts
  use gs_grid, only: grid_t, span_t
  use gs_kicks, only: kicks_t, new_kicks
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t
  use gs_lookup, only: fetch, find_inverse_b
  use gs_markers, only: view_t
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_precision, only: block_size, wp
  use gs_random, only: for_collisions, random_bits, stream_key
  use gs_species, only: species_t
  use gs_tables, only: tables_t
  implicit none (type, external)
  private
  public :: new_collider, markers_in_strip, kicks_a_step, strip_words

  !> A bin lies between two rings, and is one of up to 16 sectors.
  integer, parameter :: most_sectors = 16, expected_markers = 256

  !> A step is made of kicks for at most so many collision times, which keep the temperature within 0.3%.
  real(dp), parameter :: longest_kick = 0.01_dp

  !> A bin's equations, as (term, moment): the moments are 1, v_par and v^2, and the terms those of alpha, beta, gamma
  !> and the kicks. No term is larger than 2^spare_bits.
  integer, parameter :: terms = 4, moments = 3, spare_bits = 12

  type, public :: collider_t
    private
    type(layout_t) :: layout
    type(kicks_t) :: kicks
    type(ghosts_t) :: ghosts
    type(span_t) :: own, held  !< the patch's rings; a strip goes with the ring inside it
    integer :: seed, kick_count, sectors, strips, bits
    real(wp) :: inner_wall, strips_per_radius
    !> (word, strip): nu x^3 of one kick, its root, the thermal speed and its inverse. A uniform plasma has one strip.
    real(wp), allocatable :: local(:, :)
  contains
    procedure, public :: collide
    procedure, non_overridable :: kick_block, add_up
  end type collider_t

  ! allow(assumed-size)
  interface
    !> In moments.c, as is the next.
    pure subroutine add_moments(count, bin, quanta, momentum_shape, energy_shape, w, values, sums) &
      bind(c, name="gs_add_moments")
      import :: block_size, c_double, c_int, c_int64_t, terms, wp
      implicit none (type, external)
      integer(c_int), value :: count
      integer(c_int), intent(in) :: bin(block_size)
      real(c_double), intent(in) :: quanta(terms)
      real(wp), intent(in) :: momentum_shape(block_size), energy_shape(block_size), w(block_size), values(block_size, 4)
      integer(c_int64_t), intent(inout) :: sums(*)
    end subroutine add_moments

    pure subroutine restore(factors, bin, momentum_shape, energy_shape, w) bind(c, name="gs_restore")
      import :: block_size, c_int, terms, wp
      implicit none (type, external)
      real(wp), intent(in) :: factors(terms, *), momentum_shape(block_size), energy_shape(block_size)
      integer(c_int), intent(in) :: bin(block_size)
      real(wp), intent(inout) :: w(block_size)
    end subroutine restore
  end interface

contains

  !> Those that are expected between a ring and the next.
  pure real(dp) function markers_in_strip(grid, marker_count, ring)
    class(grid_t), intent(in) :: grid
    integer(i8), intent(in) :: marker_count
    integer, intent(in) :: ring

    associate (r => grid%radius)
      markers_in_strip = marker_count*(r(ring + 1)**2 - r(ring)**2)/(r(grid%last_ring)**2 - r(0)**2)
    end associate
  end function markers_in_strip

  pure integer function kicks_a_step(plasma, grid)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid

    kicks_a_step = ceiling(plasma%dt*maxval(plasma%collision_rate_at(grid%radius))/longest_kick)
  end function kicks_a_step

  !> The sums of all bins between two rings.
  pure integer function strip_words(grid, marker_count)
    type(grid_t), intent(in) :: grid
    integer(i8), intent(in) :: marker_count

    strip_words = terms*moments*int(min(max(markers_in_strip(grid, marker_count, 0)/expected_markers, 1.0_dp), &
                                        real(most_sectors, dp)))
  end function strip_words

  type(collider_t) function new_collider(plasma, patch, layout, marker_count, seed) result(self)
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    integer(i8), intent(in) :: marker_count
    integer, intent(in) :: seed
    integer :: i

    self%layout = layout
    self%kick_count = kicks_a_step(plasma, patch%grid_t)
    self%kicks = new_kicks()
    allocate (self%local(4, merge(patch%last_ring, 1, size(plasma%ions(1)%nodes) > 1)))
    do i = 1, size(self%local, 2)
      associate (r => patch%radius(i) - patch%spacing/2, local => self%local(:, i))
        local(1) = real(1.88_dp*(plasma%dt*plasma%collision_rate_at(r)/self%kick_count), wp)
        local(2:) = [sqrt(local(1)), real(sqrt(plasma%ions(1)%hotness(r))**[1, -1], wp)]
      end associate
    end do
    self%ghosts = new_ghosts(plasma, patch%grid_t, layout)
    self%own = patch%own
    self%held = patch%held
    self%seed = seed
    self%strips = patch%last_ring
    self%inner_wall = real(plasma%inner_wall, wp)
    self%strips_per_radius = real(1/patch%spacing, wp)
    self%sectors = strip_words(patch%grid_t, marker_count)/(terms*moments)
    self%bits = min(62 - exponent(markers_in_strip(patch, marker_count, patch%last_ring - 1)), 50) - spare_bits
  end function new_collider

  !> Collective, between steps. A marker's kicks depend on its identity and the step alone.
  subroutine collide(self, tables, step, species)
    class(collider_t), intent(in) :: self
    type(tables_t), intent(in) :: tables
    integer, intent(in) :: step
    type(species_t), intent(inout) :: species
    integer(i8), allocatable :: sums(:), own(:)
    real(wp), allocatable :: factors(:, :)
    real(dp) :: quanta(terms)
    type(view_t) :: view
    integer(i8) :: key
    integer :: bins, piece, b

    bins = (self%held%last - self%held%first + 1)*self%sectors
    key = stream_key(self%seed, species%stream, for_collisions, step)
    quanta = 2.0_dp**self%bits
    quanta(terms) = quanta_per_unit(species%largest_weight/species%markers%weight_unit, self%bits)
    view = species%markers%view()
    piece = self%layout%piece_size(view%blocks)
    allocate (sums(terms*moments*bins), source=0_i8)
    !$omp parallel private(own)
    allocate (own(size(sums)), source=0_i8)
    !$omp do schedule(dynamic, piece)
    do b = 1, view%blocks
      call self%kick_block(tables, key, quanta, view%in_block(b), view%identity(:, b), view%psi(:, b), &
                           view%theta(:, b), view%weight(:, b), view%u(:, b), view%mu(:, b), &
                           view%spare_integers(:, b), view%spare_reals(:, b, 1), view%spare_reals(:, b, 2), own)
    end do
    !$omp end do nowait
    !$omp critical (collisions)
    sums = sums + own
    !$omp end critical (collisions)
    deallocate (own)
    !$omp end parallel
    call self%add_up(sums)

    allocate (factors(terms, 0:bins - 1))
    do b = 0, bins - 1
      factors(:, b) = restoring(sums(terms*moments*b + 1:terms*moments*(b + 1)), quanta)
    end do
    !$omp parallel do schedule(dynamic, piece)
    do b = 1, view%blocks
      call restore(factors, view%spare_integers(:, b), view%spare_reals(:, b, 1), view%spare_reals(:, b, 2), &
                   view%weight(:, b))
    end do
  end subroutine collide

  !> Collective. Sums the bins over all ranks, two patches' too where their edge cuts a strip.
  subroutine add_up(self, sums)
    class(collider_t), intent(in) :: self
    integer(i8), intent(inout) :: sums(terms*moments*self%sectors*self%held%first: &
                                       terms*moments*self%sectors*(self%held%last + 1) - 1, 1)
    integer :: before(0:self%strips + 1), i

    before = terms*moments*self%sectors*[(i, i=0, self%strips + 1)]
    call self%ghosts%exchange(sums, before, 2, adding=.true.)
    call self%layout%shell%add_up(sums(before(self%own%first):before(self%own%last + 1) - 1, 1))
    call self%ghosts%exchange(sums, before, 2, adding=.false.)
  end subroutine add_up

  !> Changes u and mu, and adds the markers' terms to their bins' equations.
  pure subroutine kick_block(self, tables, key, quanta, count, identity, psi, theta, w, u, mu, bin, momentum_shape, &
                             energy_shape, sums)
    class(collider_t), intent(in) :: self
    type(tables_t), intent(in) :: tables
    integer(i8), intent(in) :: key, identity(block_size)
    real(dp), intent(in) :: quanta(terms)
    integer, intent(in) :: count
    real(wp), intent(in), dimension(block_size) :: psi, theta, w
    real(wp), intent(inout), dimension(block_size) :: u, mu
    integer, intent(out) :: bin(block_size)
    real(wp), intent(out), dimension(block_size) :: momentum_shape, energy_shape
    integer(i8), intent(inout), contiguous :: sums(:)
    real(wp), dimension(block_size) :: r, b, inverse_b, parallel, across, new_across
    real(wp) :: values(block_size, 4)  ! v_par, its change, v^2 and its change
    real(wp) :: local(block_size, 4)
    integer(i8) :: bits(block_size)
    integer :: kick, k

    call inverse_root(2*psi, r)
    r = 2*psi*r
    bin = min(max(int((r - self%inner_wall)*self%strips_per_radius), self%held%first), &
              min(self%held%last, self%strips - 1))
    do k = 1, 4
      local(:, k) = self%local(k, 1)
    end do
    if (size(self%local, 2) > 1) call fetch(self%local, 4*bin, local)
    bin = (bin - self%held%first)*self%sectors + min(int(theta*real(self%sectors, wp)), self%sectors - 1)
    call find_inverse_b(tables, r, theta, inverse_b)
    b = 1/inverse_b
    parallel = u*(b*local(:, 4))
    across = 2*mu*(b*local(:, 4)**2)
    call random_bits(key, identity, bits)
    call self%kicks%apply(bits, local(:, 1), local(:, 2), parallel, across, values(:, 1), new_across, momentum_shape, &
                          energy_shape)
    do kick = 2, self%kick_count
      call random_bits(key + kick, identity, bits)
      call self%kicks%apply(bits, local(:, 1), local(:, 2), (values(:, 1)), (new_across), values(:, 1), new_across, &
                            momentum_shape, energy_shape)
    end do
    u = values(:, 1)*(inverse_b*local(:, 3))
    mu = 0.5_wp*new_across*(inverse_b*local(:, 3)**2)
    values(:, 2) = values(:, 1) - parallel
    values(:, 3) = values(:, 1)**2 + new_across
    values(:, 4) = values(:, 3) - (parallel**2 + across)
    call add_moments(count, bin, quanta, momentum_shape, energy_shape, w, values, sums)
  end subroutine kick_block

  !> alpha, beta and gamma by Cramer's rule. A bin of one or two markers cannot give three moments back.
  pure function restoring(sums, quanta) result(factors)
    integer(i8), intent(in) :: sums(terms, moments)
    real(dp), intent(in) :: quanta(terms)
    real(wp) :: factors(terms)
    real(dp) :: a(moments, terms), whole
    integer :: t

    do t = 1, terms
      a(:, t) = real(sums(t, :), dp)/quanta(t)
    end do
    a(1, terms) = 0  ! the kicks keep the number
    whole = volume(a(:, 1), a(:, 2), a(:, 3))
    factors = 0
    if (abs(whole) <= 1.0e-4_dp*a(1, 1)**3) return
    factors(:3) = real(-[volume(a(:, 4), a(:, 2), a(:, 3)), volume(a(:, 1), a(:, 4), a(:, 3)), &
                         volume(a(:, 1), a(:, 2), a(:, 4))]/whole, wp)
  end function restoring

  pure real(dp) function volume(a, b, c)
    real(dp), intent(in) :: a(3), b(3), c(3)

    volume = sum(a*(b([2, 3, 1])*c([3, 1, 2]) - b([3, 1, 2])*c([2, 3, 1])))
  end function volume
end module gs_collisions
