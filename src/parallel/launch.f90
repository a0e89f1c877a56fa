!> The start and end of a program, which must have app/mpi_start.c among its sources.
module gs_launch
  use, intrinsic :: iso_c_binding, only: c_int
  implicit none (type, external)
  private
  public :: start_mpi, exit_program

  interface
    subroutine start_mpi() bind(c, name="gs_start_mpi")
      implicit none (type, external)
    end subroutine start_mpi

    !> Collective, after PETSc has been stopped. `last` is called when only MPI is left to end, and may end it.
    subroutine exit_program(status, last) bind(c, name="gs_exit")
      import :: c_int, start_mpi
      implicit none (type, external)
      integer(c_int), value :: status
      procedure(start_mpi), optional :: last
    end subroutine exit_program
  end interface
end module gs_launch
