!> A bicubic B-spline through values on a uniform grid, which is periodic in its first direction. It is good to fourth
!> order. Places count in nodes, from 0.
module gs_spline
  use gs_kinds, only: dp
  implicit none (type, external)
  private
  public :: new_spline, value_at, slopes_at, across_well

  type, public :: spline_t
    integer :: angles = 0, last = 0            !< the nodes of a period, and the last node of the other direction
    real(dp), allocatable :: coefficient(:, :) !< (-1:angles + 1, -1:last + 1)
  end type spline_t

contains

  !> The values go on beyond both ends as the cubic through the last four.
  pure type(spline_t) function new_spline(values) result(self)
    real(dp), intent(in) :: values(0:, 0:)
    real(dp), allocatable :: wide(:, :)
    integer :: j, k

    self%angles = size(values, 1)
    self%last = ubound(values, 2)
    associate (m => self%angles, n => self%last)
      allocate (wide(-2:m + 2, -2:n + 2), self%coefficient(-1:m + 1, -1:n + 1))
      wide(:, 0:n) = values([(modulo(j, m), j=-2, m + 2)], :)
      do k = 1, 2
        wide(:, -k) = 4*wide(:, 1 - k) - 6*wide(:, 2 - k) + 4*wide(:, 3 - k) - wide(:, 4 - k)
        wide(:, n + k) = 4*wide(:, n + k - 1) - 6*wide(:, n + k - 2) + 4*wide(:, n + k - 3) - wide(:, n + k - 4)
      end do
      wide(-1:m + 1, :) = (8*wide(-1:m + 1, :) - wide(-2:m, :) - wide(0:m + 2, :))/6
      self%coefficient(:, :) = (8*wide(-1:m + 1, -1:n + 1) - wide(-1:m + 1, -2:n) - wide(-1:m + 1, 0:n + 2))/6
    end associate
  end function new_spline

  elemental real(dp) function value_at(self, angle, x)
    type(spline_t), intent(in) :: self
    real(dp), intent(in) :: angle, x
    real(dp) :: within(2)
    integer :: node(2)

    call find_cell(self, angle, x, node, within)
    value_at = dot_product(weights(within(1)), row_at(self, node, weights(within(2))))
  end function value_at

  !> The derivatives in both directions.
  pure function slopes_at(self, angle, x) result(slopes)
    type(spline_t), intent(in) :: self
    real(dp), intent(in) :: angle, x
    real(dp) :: slopes(2), within(2)
    integer :: node(2)

    call find_cell(self, angle, x, node, within)
    slopes = [dot_product(slope_weights(within(1)), row_at(self, node, weights(within(2)))), &
              dot_product(weights(within(1)), row_at(self, node, slope_weights(within(2))))]
  end function slopes_at

  !> The first place, downhill from an angle and at the same x, where the spline is as high again.
  elemental real(dp) function across_well(self, angle, x) result(other)
    type(spline_t), intent(in) :: self
    real(dp), intent(in) :: angle, x
    real(dp) :: level, gradient(2), step
    integer :: k

    level = value_at(self, angle, x)
    gradient = slopes_at(self, angle, x)
    step = -sign(self%angles/32.0_dp, gradient(1))
    other = angle
    do k = 1, 31
      if (value_at(self, other + step, x) >= level) exit
      other = other + step
    end do
    do k = 1, 24
      step = step/2
      if (value_at(self, other + step, x) < level) other = other + step
    end do
    other = modulo(other, real(self%angles, dp))
  end function across_well

  !> Beyond an end, the spline keeps that end's values.
  pure subroutine find_cell(self, angle, x, node, within)
    type(spline_t), intent(in) :: self
    real(dp), intent(in) :: angle, x
    integer, intent(out) :: node(2)
    real(dp), intent(out) :: within(2)

    within(1) = angle
    if (angle < 0 .or. angle > self%angles) within(1) = modulo(angle, real(self%angles, dp))
    within(2) = min(max(x, 0.0_dp), real(self%last, dp))
    node(1) = min(max(int(within(1)), 0), self%angles - 1)
    node(2) = min(max(int(within(2)), 0), self%last - 1)
    within = within - node
  end subroutine find_cell

  !> The weighted sum of a cell's four rows of coefficients.
  pure function row_at(self, node, weight) result(row)
    type(spline_t), intent(in) :: self
    integer, intent(in) :: node(2)
    real(dp), intent(in) :: weight(4)
    real(dp) :: row(4)
    integer :: k

    row = 0
    do k = 1, 4
      row = row + weight(k)*self%coefficient(node(1) - 1:node(1) + 2, node(2) + k - 2)
    end do
  end function row_at

  pure function weights(t)
    real(dp), intent(in) :: t
    real(dp) :: weights(4)

    weights = [(1 - t)**3, 4 - 3*t**2*(2 - t), 4 - 3*(1 - t)**2*(1 + t), t**3]*(1/6.0_dp)
  end function weights

  pure function slope_weights(t)
    real(dp), intent(in) :: t
    real(dp) :: slope_weights(4)

    slope_weights = [-(1 - t)**2, t*(3*t - 4), (1 - t)*(1 + 3*t), t**2]/2
  end function slope_weights
end module gs_spline
