#include "precision.h"

!> The one kind by which gyroshift-single differs from gyroshift.
module gs_precision
  use, intrinsic :: iso_c_binding, only: c_double, c_float, c_int32_t, c_int64_t
  implicit none (type, external)
  private

  integer, parameter, public :: real_bytes = REAL_BYTES
  logical, parameter, public :: is_single = real_bytes == 4
  character(6), parameter, public :: precision_name = merge("single", "double", is_single)

  !> The markers' reals, and integers of the same size.
  integer, parameter, public :: wp = merge(c_float, c_double, is_single), wi = merge(c_int32_t, c_int64_t, is_single)

  integer, parameter, public :: block_size = BLOCK_SIZE
end module gs_precision
