!> Kinds and constants.
module gs_kinds
  use, intrinsic :: iso_fortran_env, only: int8, int64, real64
  implicit none (type, external)
  private

  integer, parameter, public :: dp = real64
  integer, parameter, public :: i8 = int64
  integer, parameter, public :: byte = int8
  real(dp), parameter, public :: two_pi = 6.283185307179586476925286766559_dp

  !> Of every file that the program writes.
  integer, parameter, public :: format_version = 1

#ifdef GYROSHIFT_COARRAYS
  logical, parameter, public :: has_coarrays = .true.
#else
  logical, parameter, public :: has_coarrays = .false.
#endif
end module gs_kinds
