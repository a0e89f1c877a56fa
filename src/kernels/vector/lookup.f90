!> The equilibrium at a block of markers, as plain/local.f90 has it at one. Each public procedure chooses between
!> circles and a table once for the block.
module gs_lookup
  use, intrinsic :: iso_c_binding, only: c_int
  use gs_elementary, only: cos_turns, inverse_root, sin_turns
  use gs_kinds, only: dp, two_pi
  use gs_operands, only: background_words
  use gs_precision, only: block_size, wp
  use gs_tables, only: locals_t, tables_t
  implicit none (type, external)
  private
  public :: find_shape, find_field, find_inverse_b, find_background, fetch

  interface
    !> In fetch.c: the four words from table(before + 1) on.
    ! allow(assumed-size)
    pure subroutine fetch(table, before, run) bind(c, name="gs_fetch")
      import :: block_size, c_int, wp
      implicit none (type, external)
      real(wp), intent(in) :: table(*)
      integer(c_int), intent(in) :: before(block_size)
      real(wp), intent(out) :: run(block_size, 4)
    end subroutine fetch
  end interface

contains

  !> The first part of `local`: the radius, and what a gyro-ring needs if the markers have one.
  pure subroutine find_shape(self, gyro_averaged, psi, theta, local)
    type(tables_t), intent(in) :: self
    logical, intent(in) :: gyro_averaged
    real(wp), intent(in), dimension(block_size) :: psi, theta
    type(locals_t), intent(inout) :: local

    call inverse_root(2*psi, local%inverse_radius)
    local%radius = 2*psi*local%inverse_radius
    if (.not. self%tabulated) then
      call cos_turns(theta, local%cosine)
      local%inverse_b = 1 + local%radius*local%cosine
    else if (gyro_averaged) then
      call find_ring(self, theta, local)
    end if
  end subroutine find_shape

  !> The second part, after the first. A marker's rho_par is `rho_per_u` times its u.
  pure subroutine find_field(self, rho_per_u, theta, u, local)
    type(tables_t), intent(in) :: self
    real(wp), intent(in) :: rho_per_u, theta(block_size), u(block_size)
    type(locals_t), intent(inout) :: local
    real(wp) :: sine(block_size), r, q, x
    integer :: i

    if (self%tabulated) then
      call find_table_field(self, rho_per_u, theta, u, local)
      return
    end if
    call sin_turns(theta, sine)
    do i = 1, block_size
      r = local%radius(i)
      q = self%q(0) + r*(self%q(1) + r*self%q(2))
      x = 1/(local%inverse_b(i)*q)  ! one division gives both B and 1/q
      local%b(i) = x*q
      local%inverse_q(i) = x*local%inverse_b(i)
      local%line_theta(i) = local%inverse_q(i)
      local%db_dpsi(i) = -local%b(i)**2*local%cosine(i)*local%inverse_radius(i)
      local%db_dtheta(i) = local%b(i)**2*r*sine(i)
    end do
  end subroutine find_field

  pure subroutine find_inverse_b(self, radius, theta, inverse_b)
    type(tables_t), intent(in) :: self
    real(wp), intent(in), dimension(block_size) :: radius, theta
    real(wp), intent(out) :: inverse_b(block_size)
    real(wp), dimension(block_size) :: db_dr, db_dtheta, outward
    integer :: strip(block_size)

    if (self%tabulated) then
      call find_b(self, radius, theta, inverse_b, db_dr, db_dtheta, strip, outward)
      inverse_b = 1/inverse_b
    else
      call cos_turns(theta, inverse_b)
      inverse_b = 1 + radius*inverse_b
    end if
  end subroutine find_inverse_b

  pure subroutine find_background(self, background, radius, found)
    type(tables_t), intent(in) :: self
    real(wp), intent(in), contiguous :: background(:, :)
    real(wp), intent(in) :: radius(block_size)
    real(wp), intent(out) :: found(block_size, background_words)
    real(wp) :: last, per_radius

    last = real(size(background, 2) - 1, wp)
    per_radius = last*self%rings_per_radius/real(self%last_ring, wp)
    call fetch(background, background_words*int(min(max((radius - self%inner_wall)*per_radius, 0.0_wp), last) &
                                                + 0.5_wp), found)
  end subroutine find_background

  !> The markers' cells, and how far they lie within them. Outside the table they are on its last surface.
  pure subroutine find_cells(self, cells, radius, theta, angle, strip, around, outward)
    type(tables_t), intent(in) :: self
    integer, intent(in) :: cells(2)
    real(wp), intent(in), dimension(block_size) :: radius, theta
    integer, intent(out), dimension(block_size) :: angle, strip
    real(wp), intent(out), dimension(block_size) :: around, outward
    integer :: i

    do i = 1, block_size
      around(i) = theta(i)*real(cells(1), wp)
      angle(i) = min(max(int(around(i)), 0), cells(1) - 1)
      around(i) = around(i) - real(angle(i), wp)
      outward(i) = min(radius(i)*self%inverse_last_radius, 1.0_wp)*real(cells(2), wp)
      strip(i) = min(max(int(outward(i)), 0), cells(2) - 1)
      outward(i) = outward(i) - real(strip(i), wp)
    end do
  end subroutine find_cells

  pure subroutine find_ring(self, theta, local)
    type(tables_t), intent(in) :: self
    real(wp), intent(in) :: theta(block_size)
    type(locals_t), intent(inout) :: local
    real(wp) :: around(block_size), outward(block_size), ring(block_size, 4)
    integer :: angle(block_size), strip(block_size)

    call find_cells(self, [size(self%shapes, 2), size(self%shapes, 3)], local%radius, theta, angle, strip, around, &
                    outward)
    call fetch(self%shapes, 4*(angle + size(self%shapes, 2)*strip), ring)
    local%inverse_b = ring(:, 1)
    local%across = ring(:, 2)
    local%along = ring(:, 3)
    local%skew = ring(:, 4)
  end subroutine find_ring

  !> With its derivatives by r and by theta, and the markers' places across the strips.
  pure subroutine find_b(self, radius, theta, b, db_dr, db_dtheta, strip, outward)
    type(tables_t), intent(in) :: self
    real(wp), intent(in), dimension(block_size) :: radius, theta
    real(wp), intent(out), dimension(block_size) :: b, db_dr, db_dtheta, outward
    integer, intent(out) :: strip(block_size)
    real(wp) :: c(block_size, 4, 4), around(block_size), row(4), per_radius, per_radian
    integer :: angle(block_size), i

    call find_cells(self, [self%b%angles, self%b%last], radius, theta, angle, strip, around, outward)
    angle = angle + size(self%b_less_1, 1)*strip
    do i = 1, 4
      call fetch(self%b_less_1(1, i), angle, c(:, :, i))
    end do
    per_radian = real(self%b%angles/two_pi, wp)
    per_radius = real(self%b%last, wp)*self%inverse_last_radius
    do i = 1, block_size
      row = cubic(around(i), c(i, 1, :), c(i, 2, :), c(i, 3, :), c(i, 4, :))
      b(i) = 1 + cubic(outward(i), row(1), row(2), row(3), row(4))
      db_dr(i) = per_radius*slope(outward(i), row(1), row(2), row(3), row(4))
      row = slope(around(i), c(i, 1, :), c(i, 2, :), c(i, 3, :), c(i, 4, :))
      db_dtheta(i) = per_radian*cubic(outward(i), row(1), row(2), row(3), row(4))
    end do
  end subroutine find_b

  pure subroutine find_table_field(self, rho_per_u, theta, u, local)
    type(tables_t), intent(in) :: self
    real(wp), intent(in) :: rho_per_u, theta(block_size), u(block_size)
    type(locals_t), intent(inout) :: local
    real(wp) :: c(block_size, 4, 3), outward(block_size), per_cell, x, g, current, dg, di, inverse_d
    integer :: strip(block_size), i

    call find_b(self, local%radius, theta, local%b, local%db_dpsi, local%db_dtheta, strip, outward)
    do i = 1, 3
      call fetch(self%profiles(1, i), strip, c(:, :, i))
    end do
    per_cell = rho_per_u*real(self%b%last, wp)*self%inverse_last_radius
    do i = 1, block_size
      local%db_dpsi(i) = local%db_dpsi(i)*local%inverse_radius(i)
      local%inverse_q(i) = cubic(outward(i), c(i, 1, 1), c(i, 2, 1), c(i, 3, 1), c(i, 4, 1))
      g = 1 + cubic(outward(i), c(i, 1, 2), c(i, 2, 2), c(i, 3, 2), c(i, 4, 2))
      current = cubic(outward(i), c(i, 1, 3), c(i, 2, 3), c(i, 3, 3), c(i, 4, 3))
      x = per_cell*u(i)*local%inverse_radius(i)
      dg = x*slope(outward(i), c(i, 1, 2), c(i, 2, 2), c(i, 3, 2), c(i, 4, 2))  ! rho_par g'
      di = x*slope(outward(i), c(i, 1, 3), c(i, 2, 3), c(i, 3, 3), c(i, 4, 3))
      inverse_d = 1/(g*(1 + di) + current*(local%inverse_q(i) - dg))
      local%line_theta(i) = (local%inverse_q(i) - dg)*inverse_d
      local%line_zeta(i) = (1 + di)*inverse_d
      local%g_over_d(i) = g*inverse_d
      local%i_over_d(i) = current*inverse_d
    end do
  end subroutine find_table_field

  !> The B-spline with these four coefficients, at t between 0 and 1.
  elemental real(wp) function cubic(t, c1, c2, c3, c4)
    real(wp), intent(in) :: t, c1, c2, c3, c4
    real(wp), parameter :: sixth = real(1/6.0_dp, wp)

    cubic = (sixth*(1 - t)**3)*c1 + (4*sixth - 0.5_wp*t**2*(2 - t))*c2 + (4*sixth - 0.5_wp*(1 - t)**2*(1 + t))*c3 &
            + (sixth*t**3)*c4
  end function cubic

  elemental real(wp) function slope(t, c1, c2, c3, c4)
    real(wp), intent(in) :: t, c1, c2, c3, c4

    slope = (0.5_wp*(1 - t)**2)*(c2 - c1) + (0.5_wp + t*(1 - t))*(c3 - c2) + (0.5_wp*t**2)*(c4 - c3)
  end function slope
end module gs_lookup
