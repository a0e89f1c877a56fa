!> One call of a kernel on all of a rank's markers: its inputs, its results, and how far other results are from those.
module gs_kernel_call
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc, c_size_t
  use gs_gyro_ring, only: point_count
  use gs_kernels, only: kernels_t, most_weight_bits, run_length
  use gs_kinds, only: dp, i8
  use gs_operands, only: field_words, gathered_field_t, geometry_t, midpoint, motion_t, psi, state_after, theta, w, zeta
  use gs_precision, only: real_bytes, wp
  use gs_vector, only: aligned_alloc, c_free
  implicit none (type, external)
  private
  public :: perform, deviation, operations, bytes_moved

  type, public :: task_t
    character(7) :: kernel = "end"  !< deposit or push
    character(9) :: species = ""
    integer :: stage = 0, now = 0   !< of a push; and the state that the kernel starts from
    integer :: count = 0, nodes = 1 !< of the markers, and of their background
    real(wp) :: quanta = 0
    type(motion_t) :: motion = motion_t()
  end type task_t

  type, extends(task_t), public :: call_t
    real(wp), allocatable :: markers(:, :)  !< padded
    real(wp), allocatable :: background(:, :)
    type(gathered_field_t) :: field
    real(dp), allocatable :: results(:, :)  !< the state after a push; or the quanta on the nodes, as (slot, plane)
  end type call_t

contains

  !> On copies that start a cache line, as a run's arrays do.
  subroutine perform(kernels, c, results, seconds)
    type(kernels_t), intent(in) :: kernels
    type(call_t), intent(in) :: c
    real(dp), allocatable, intent(out) :: results(:, :)
    real(dp), intent(out) :: seconds
    real(wp), pointer, contiguous :: markers(:, :)
    integer(i8), pointer, contiguous :: cells(:, :, :, :)
    type(gathered_field_t) :: field
    integer(i8) :: began, ended, ticks
    real(wp) :: largest, quanta
    logical :: astray
    integer :: first

    associate (extent => [2, kernels%tables%slots, kernels%tables%planes], line => 64_c_size_t)
      call c_f_pointer(aligned_alloc(line, real_bytes*size(c%markers, kind=c_size_t)), markers, shape(c%markers))
      call c_f_pointer(aligned_alloc(line, 32*product(int(extent, c_size_t))), cells, [2, extent])
      call c_f_pointer(c_loc(cells), field%values, [field_words, extent])  ! a call needs one of the two
    end associate
    markers = c%markers
    cells = 0
    if (c%kernel == "push") field%values = c%field%values
    if (c%kernel == "push") field%zonal = c%field%zonal
    quanta = scale(c%quanta, min(0, most_weight_bits(c%motion%gyro_averaged) &  ! fewer if it is replayed in single
                                 - exponent(c%quanta*maxval(abs(markers(:, c%now + w))))))
    largest = 0
    astray = .false.
    call system_clock(began, ticks)
    do first = 1, c%count, run_length
      associate (last => min(first + run_length - 1, c%count))
        if (c%kernel == "push") then
          call kernels%push(c%motion, c%background, c%stage, first, last, markers, field, largest, astray)
        else
          call kernels%deposit(c%motion, c%now, first, last, markers, quanta, [0, 0], cells, astray)
        end if
      end associate
    end do
    call system_clock(ended)
    seconds = real(ended - began, dp)/ticks
    if (c%kernel == "push") then
      results = markers(:c%count, state_after(c%stage) + psi:state_after(c%stage) + w)
    else
      results = on_nodes(kernels%tables%geometry_t, real(cells, dp))*(c%quanta/quanta)
    end if
    call c_free(c_loc(markers))
    call c_free(c_loc(cells))
  end subroutine perform

  !> A point on the edge of two cells may fall to either, but gives the nodes the same.
  pure function on_nodes(geometry, cells) result(nodes)
    type(geometry_t), intent(in) :: geometry
    real(dp), intent(in) :: cells(:, :, :, :)
    real(dp), allocatable :: nodes(:, :)
    integer :: i, side

    allocate (nodes(geometry%slots, geometry%planes + 1), source=0.0_dp)
    do concurrent(i=geometry%first_reached:geometry%last_reached)
      do side = 1, 2
        associate (first => geometry%rings(i)%slot + 1, last => geometry%rings(i)%slot + geometry%rings(i)%nodes)
          nodes(first:last, side:side + geometry%planes - 1) = nodes(first:last, side:side + geometry%planes - 1) &
            + cells(1, side, first:last, :) + cshift(cells(2, side, first:last, :), -1)
        end associate
      end do
    end do
  end function on_nodes

  !> The largest difference from the call's results, as a share of the largest charge, or of the largest change in that
  !> quantity. A state may also be off by its own rounding, and a marker that ends that near a wall may turn or not.
  pure real(dp) function deviation(c, results, rounding)
    type(call_t), intent(in) :: c
    real(dp), intent(in) :: results(:, :), rounding
    real(dp), allocatable :: off(:), change(:)
    logical, allocatable :: clear(:), moved(:)
    integer :: k

    deviation = huge(deviation)
    if (.not. all(abs(results) <= huge(results))) return
    deviation = maxval(abs(results - c%results))/max(maxval(abs(c%results)), 1.0_dp)
    if (c%kernel /= "push") return
    associate (ends => c%results(:, psi), m => c%motion)
      moved = abs(ends - c%markers(:c%count, psi)) > 0 .or. c%stage == 1
      clear = min(abs(ends - m%inner_psi), abs(ends - m%outer_psi), abs(results(:, psi) - m%inner_psi), &
                  abs(results(:, psi) - m%outer_psi)) > 16*rounding*m%outer_psi
    end associate
    deviation = 0
    do k = psi, w
      off = results(:, k) - c%results(:, k)
      change = c%results(:, k) - c%markers(:c%count, k)
      if (k == theta .or. k == zeta) then
        off = off - anint(off)
        change = change - anint(change)
      end if
      off = abs(off) - 2*rounding*maxval(abs(c%results(:, k)))
      deviation = max(deviation, max(maxval(off, clear), 0.0_dp)/max(maxval(abs(change), moved), 1.0e-200_dp))
    end do
  end function deviation

  !> For a marker, counted in the formulas of the plain kernels: each sum, product, quotient, root or function is one.
  pure integer function operations(c, geometry, plain)
    type(call_t), intent(in) :: c
    type(geometry_t), intent(in) :: geometry
    logical, intent(in) :: plain
    integer, parameter :: ring = 10, point = 42, corners = 8, circles = 33, table = 200, rates = 96, step = 12

    operations = merge(point_count(c%motion), min(point_count(c%motion), 4), plain)
    operations = ring + operations*(point + 2*corners*merge(field_words, 1, c%kernel == "push"))
    if (c%kernel == "push") operations = operations + merge(table, circles, geometry%tabulated) + rates + step
  end function operations

  !> For a marker, the least that must pass between memory and the caches: its columns, and its share of the grid.
  pure real(dp) function bytes_moved(c, geometry)
    type(call_t), intent(in) :: c
    type(geometry_t), intent(in) :: geometry

    associate (cells => real(geometry%slots, dp)*geometry%planes/max(c%count, 1))
      bytes_moved = 5*real_bytes + 2*4*8*cells
      if (c%kernel == "push") bytes_moved = real_bytes*(merge(16, 11, c%now == midpoint) + 2*field_words*cells)
    end associate
  end function bytes_moved
end module gs_kernel_call
