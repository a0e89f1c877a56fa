!> The heat bath, which keeps the temperature profile from relaxing:
!>
!>   dT(ring) = (2/3) mean of w (E/T - 3/2) over the markers nearest the ring, smoothed by `mpsi` sweeps of (1, 2, 1)/4
!>   w        = w - rate dt (E/T - 3/2) dT(ring)
module gs_heat_bath
  use gs_exact_sum, only: add_terms, carry, quanta_per_unit, total
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t
  use gs_lookup, only: find_background, find_inverse_b
  use gs_markers, only: markers_t, view_t
  use gs_operands, only: background_words, of_inverse_temperature
  use gs_plasma, only: plasma_t
  use gs_precision, only: block_size, wp
  use gs_species, only: species_t
  use gs_tables, only: tables_t
  implicit none (type, external)
  private
  public :: apply_heat_bath

contains

  !> Collective, between steps. One reduction serves all species.
  subroutine apply_heat_bath(plasma, tables, grid, layout, species)
    type(plasma_t), intent(in) :: plasma
    type(tables_t), intent(in) :: tables
    type(grid_t), intent(in) :: grid
    type(layout_t), intent(in) :: layout
    type(species_t), intent(inout) :: species(:)
    integer(i8) :: sums(3*(grid%last_ring + 1)*size(species))
    real(dp) :: quanta(size(species)), mean(0:grid%last_ring)
    integer :: rings, s, i

    rings = grid%last_ring + 1
    do s = size(species), 1, -1
      call layout%profile%enter(species(s)%push_phase)
      quanta(s) = quanta_per_unit(species(s)%largest_weight/species(s)%markers%weight_unit, 44)  ! 18 bits for E
      sums(3*rings*(s - 1) + 1:3*rings*s) = binned(tables, grid, layout, quanta(s), species(s)%table, &
                                                   species(s)%markers)
    end do
    call layout%world%add_up(sums)
    do s = 1, size(species)
      call layout%profile%enter(species(s)%push_phase)
      associate (own => sums(3*rings*(s - 1) + 1:))
        mean = [(total(own(2*i - 1:2*i), quanta(s))/max(own(2*rings + i), 1_i8), i=1, rings)]
      end associate
      call cool(layout, real(plasma%heat_bath_rate*plasma%dt*smoothed(mean*(2.0_dp/3)), wp), species(s)%markers)
    end do
  end subroutine apply_heat_bath

  !> Each ring's exact sum, and then each ring's count. It leaves E/T - 3/2 and the ring in scratch space.
  function binned(tables, grid, layout, quanta, background, markers) result(sums)
    type(tables_t), intent(in) :: tables
    type(grid_t), intent(in) :: grid
    type(layout_t), intent(in) :: layout
    real(dp), intent(in) :: quanta
    real(wp), intent(in), contiguous :: background(:, :)
    type(markers_t), intent(inout), target :: markers
    integer(i8) :: sums(3*(grid%last_ring + 1))
    integer(i8), allocatable :: own(:)  ! a reduction clause would put this copy on the thread's stack
    type(view_t) :: view
    integer :: rings, piece, b, i

    rings = grid%last_ring + 1
    view = markers%view()
    piece = layout%piece_size(view%blocks)
    sums = 0
    !$omp parallel private(own)
    allocate (own(size(sums)), source=0_i8)
    !$omp do schedule(dynamic, piece)
    do b = 1, view%blocks
      call bin_block(tables, grid, background, view%in_block(b), view%psi(:, b), view%theta(:, b), view%u(:, b), &
                     view%mu(:, b), view%weight(:, b), quanta, view%spare_reals(:, b, 1), view%spare_integers(:, b), &
                     own(:2*rings), own(2*rings + 1:))
    end do
    !$omp end do nowait
    !$omp critical (heat_bath)
    sums = sums + own
    !$omp end critical (heat_bath)
    deallocate (own)
    !$omp end parallel
    sums(:2*rings) = [(carry(sums(2*i - 1:2*i)), i=1, rings)]
  end function binned

  subroutine cool(layout, change, markers)
    type(layout_t), intent(in) :: layout
    real(wp), intent(in), contiguous :: change(:)
    type(markers_t), intent(inout), target :: markers
    type(view_t) :: view
    integer :: piece, b

    view = markers%view()
    piece = layout%piece_size(view%blocks)
    !$omp parallel do schedule(dynamic, piece)
    do b = 1, view%blocks
      call cool_block(change, view%spare_reals(:, b, 1), view%spare_integers(:, b), view%weight(:, b))
    end do
  end subroutine cool

  pure subroutine bin_block(tables, grid, background, count, psi, theta, u, mu, w, quanta, excess_energy, ring, sums, &
                            counts)
    type(tables_t), intent(in) :: tables
    type(grid_t), intent(in) :: grid
    real(wp), intent(in), contiguous :: background(:, :)
    integer, intent(in) :: count
    real(wp), intent(in), dimension(block_size) :: psi, theta, u, mu, w
    real(dp), intent(in) :: quanta
    real(wp), intent(out) :: excess_energy(block_size)
    integer, intent(out) :: ring(block_size)
    integer(i8), intent(inout) :: sums(2, 0:grid%last_ring), counts(0:grid%last_ring)
    real(dp) :: heat(block_size)
    real(wp) :: r(block_size), inverse_b(block_size), local(block_size, background_words)
    real(wp) :: b, inner_wall, rings_per_radius
    integer :: i

    inner_wall = real(grid%radius(0), wp)
    rings_per_radius = real(1/grid%spacing, wp)
    r = sqrt(2*psi)
    call find_inverse_b(tables, r, theta, inverse_b)
    local(:, of_inverse_temperature) = 1
    if (size(background, 2) > 1) call find_background(tables, background, r, local)
    do i = 1, block_size
      b = 1/inverse_b(i)
      excess_energy(i) = (0.5_wp*(u(i)*b)**2 + mu(i)*b)*local(i, of_inverse_temperature) - 1.5_wp
      heat(i) = w(i)*excess_energy(i)
      ring(i) = min(max(int((r(i) - inner_wall)*rings_per_radius + 0.5_wp), 0), grid%last_ring)
    end do
    call add_terms(sums, ring(:count), heat(:count), quanta)
    do i = 1, count
      counts(ring(i)) = counts(ring(i)) + 1
    end do
  end subroutine bin_block

  pure function smoothed(profile)
    real(dp), intent(in) :: profile(:)
    real(dp) :: smoothed(size(profile))
    integer :: sweep, n

    n = size(profile)
    smoothed = profile
    do sweep = 1, n - 1
      smoothed = ([smoothed(2), smoothed(:n - 1)] + 2*smoothed + [smoothed(2:), smoothed(n - 1)])/4
    end do
  end function smoothed

  pure subroutine cool_block(change, excess_energy, ring, w)
    real(wp), intent(in), contiguous :: change(0:)
    real(wp), intent(in) :: excess_energy(block_size)
    integer, intent(in) :: ring(block_size)
    real(wp), intent(inout) :: w(block_size)
    integer :: i

    do i = 1, block_size
      w(i) = w(i) - excess_energy(i)*change(ring(i))
    end do
  end subroutine cool_block
end module gs_heat_bath
