!> The vector kernels: those of plain/plain.f90, with the same arguments, on blocks of markers. The first marker must
!> begin a block, and the last block must be padded.
module gs_vector
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_int, c_int64_t, c_loc, c_ptr, c_size_t
  use gs_local, only: turned_back
  use gs_lookup, only: find_background, find_field, find_shape
  use gs_operands, only: all_columns, background_words, field_words, midpoint, motion_t, mu, psi, seen_t, &
                         state_before, theta, u, w, zeta
  use gs_precision, only: block_size, real_bytes, wp
  use gs_stages, only: block_rates_t, find_rates, full_step, half_step
  use gs_stencil, only: interpolate, locate, stencil_t
  use gs_tables, only: locals_t, tables_t
  implicit none (type, external)
  private
  public :: vector_deposit, vector_push, aligned_alloc, c_free

  !> Fortran cannot align a variable, and a vector that straddles two cache lines costs double. So C allocates it.
  type :: workspace_t
    type(stencil_t) :: stencil
    type(locals_t) :: local
    type(block_rates_t) :: rates
    real(wp) :: at_marker(field_words, block_size), zonal(block_size), largest(block_size), inside(block_size)
    real(wp) :: background(block_size, background_words)
  end type workspace_t

  ! allow(assumed-size)
  interface
    pure subroutine deposit_block(count, s, lead, weight, quanta, first_cell, cells) bind(c, name="gs_deposit_block")
      import
      implicit none (type, external)
      integer(c_int), value :: count, lead, first_cell
      type(stencil_t), intent(in) :: s
      real(wp), intent(in) :: weight(block_size)
      real(wp), value :: quanta
      integer(c_int64_t), intent(inout) :: cells(*)
    end subroutine deposit_block

    pure subroutine gather_block(count, s, lead, field, at_marker) bind(c, name="gs_gather_block")
      import
      implicit none (type, external)
      integer(c_int), value :: count, lead
      type(stencil_t), intent(in) :: s
      real(wp), intent(in) :: field(*)
      real(wp), intent(out) :: at_marker(field_words, block_size)
    end subroutine gather_block

    subroutine prefetch_after(block) bind(c, name="gs_prefetch_after")
      import
      implicit none (type, external)
      real(wp), intent(in) :: block(block_size)
    end subroutine prefetch_after

    type(c_ptr) function aligned_alloc(alignment, bytes) bind(c)
      import
      implicit none (type, external)
      integer(c_size_t), value :: alignment, bytes
    end function aligned_alloc

    subroutine c_free(memory) bind(c, name="free")
      import
      implicit none (type, external)
      type(c_ptr), value :: memory
    end subroutine c_free
  end interface

contains

  function new_workspace() result(own)
    type(workspace_t), pointer :: own

    call c_f_pointer(aligned_alloc(64_c_size_t, storage_size(own, c_size_t)/8), own)
    own%local = locals_t()
    own%zonal = 0
    own%largest = 0
  end function new_workspace

  subroutine vector_deposit(tables, m, now, first, last, blocks, markers, quanta, origin, charge, astray)
    type(tables_t), intent(in) :: tables
    type(motion_t), intent(in) :: m
    integer, intent(in) :: now, first, last, blocks, origin(2)
    real(wp), intent(in) :: markers(block_size, blocks, all_columns), quanta
    integer(c_int64_t), intent(inout), contiguous :: charge(:, :, :, :)
    logical, intent(inout) :: astray
    type(workspace_t), pointer :: own
    integer :: b, count

    own => new_workspace()
    do b = first/block_size + 1, (last - 1)/block_size + 1
      count = min(last - (b - 1)*block_size, block_size)
      call find_stencil(tables, m, 4*8, count, markers(:, b, now + psi), markers(:, b, now + theta), &
                        markers(:, b, now + zeta), markers(:, b, mu), own, astray)
      call deposit_block(count, own%stencil, tables%lead, markers(:, b, now + w), quanta, &
                         origin(1) + origin(2)*tables%slots, charge)
    end do
    call c_free(c_loc(own))
  end subroutine vector_deposit

  subroutine vector_push(tables, m, background, stage, first, last, blocks, x, field, zonal, largest, astray, seen)
    type(tables_t), intent(in) :: tables
    type(motion_t), intent(in) :: m
    integer, intent(in) :: stage, first, last, blocks
    real(wp), intent(inout) :: x(block_size, blocks, all_columns), largest  !< x is the markers
    real(wp), intent(in), contiguous :: background(:, :), field(:, :, :, :), zonal(:)
    logical, intent(inout) :: astray
    type(seen_t), intent(out), optional :: seen(first:last)
    type(workspace_t), pointer :: own
    integer :: now, b, count, i

    own => new_workspace()
    now = state_before(stage)
    do i = 1, background_words
      own%background(:, i) = background(i, 1)
    end do
    do b = first/block_size + 1, (last - 1)/block_size + 1
      count = min(last - (b - 1)*block_size, block_size)
      call find_stencil(tables, m, 2*field_words*real_bytes, count, x(:, b, now + psi), x(:, b, now + theta), &
                        x(:, b, now + zeta), x(:, b, mu), own, astray)
      call gather_block(count, own%stencil, tables%lead, field, own%at_marker)
      if (m%hybrid) call interpolate(tables, zonal, own%local%radius, own%zonal)
      call find_field(tables, m%rho_per_u, x(:, b, now + theta), x(:, b, now + u), own%local)
      if (size(background, 2) > 1) call find_background(tables, background, own%local%radius, own%background)
      call find_rates(m, own%local, own%background, own%at_marker, own%zonal, x(:, b, now + u), x(:, b, now + w), &
                      x(:, b, mu), own%rates)
      if (present(seen)) then
        do i = 1, count
          seen((b - 1)*block_size + i) = seen_t(own%local%radius(i), x(i, b, now + w), own%rates%weight(i), &
                                                own%rates%radial_velocity(i), own%rates%excess_energy(i), &
                                                own%rates%envelope(i))
        end do
      end if
      if (stage == 1) then
        call half_step(m, own%rates, x(:, b, psi), x(:, b, theta), x(:, b, zeta), x(:, b, u), x(:, b, w), &
                       x(:, b, midpoint + psi), x(:, b, midpoint + theta), x(:, b, midpoint + zeta), &
                       x(:, b, midpoint + u), x(:, b, midpoint + w), own%largest)
      else if (stage == 2) then
        call full_step(m, own%rates, x(:, b, psi), x(:, b, theta), x(:, b, zeta), x(:, b, u), x(:, b, w), own%inside, &
                       own%largest)
        call turn_back(tables, own%inside, x(:, b, psi), x(:, b, theta))
      end if
    end do
    largest = max(largest, maxval(own%largest))
    call c_free(c_loc(own))
  end subroutine vector_push

  !> It also asks for the places of the next block's markers.
  subroutine find_stencil(tables, m, cell_bytes, count, psi, theta, zeta, mu, own, astray)
    type(tables_t), intent(in) :: tables
    type(motion_t), intent(in) :: m
    integer, intent(in) :: cell_bytes, count
    real(wp), intent(in), dimension(block_size) :: psi, theta, zeta, mu
    type(workspace_t), intent(inout) :: own
    logical, intent(inout) :: astray

    call find_shape(tables, m%gyro_averaged, psi, theta, own%local)
    call locate(tables, m, cell_bytes, count, own%local, theta, zeta, mu, own%stencil)
    astray = astray .or. own%stencil%strays /= 0
    call prefetch_after(psi)
    call prefetch_after(theta)
    call prefetch_after(zeta)
    call prefetch_after(mu)
  end subroutine find_stencil

  pure subroutine turn_back(tables, inside, psi, theta)
    type(tables_t), intent(in) :: tables
    real(wp), intent(in), dimension(block_size) :: inside, psi
    real(wp), intent(inout) :: theta(block_size)
    integer :: i

    if (count(inside < 1) == 0) return
    do i = 1, block_size
      if (inside(i) < 1) theta(i) = turned_back(tables%geometry_t, psi(i), theta(i))
    end do
  end subroutine turn_back
end module gs_vector
