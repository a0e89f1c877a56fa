!> The interface of petsc_bridge.c, which describes each function.
module gs_petsc
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int, c_null_char, c_ptr
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: list_options, start_petsc, stop_petsc, option_used, petsc_message, petsc_version
  public :: create_plane, begin_plane, solve_plane, destroy_plane, describe_plane

  !> A rank's share of a plane's unknowns; ring_matrix.h is its twin in C.
  type, bind(c), public :: rows_t
    integer(c_int) :: all_rows, first_row, rows, all_rings, first_ring, rings  !< the firsts count from 0
    integer(c_int) :: by_rings     !< 1 if the matrix is kept by rings, and not assembled
    integer(c_int) :: distributed  !< 1 if the plane may be cut among ranks
  end type rows_t

  type, bind(c), public :: solve_outcome_t
    integer(c_int) :: iterations = 0, converged = 0
    real(c_double) :: residual = 0, allowed = 0  !< both relative to the right side
  end type solve_outcome_t

  ! allow(assumed-size)
  interface
    integer(c_int) function gs_petsc_start(options) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: options(*)
    end function gs_petsc_start

    integer(c_int) function gs_petsc_list_options(given, text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: given(*)
      integer(c_int), value :: size
      character(kind=c_char), intent(inout) :: text(size)
    end function gs_petsc_list_options

    subroutine stop_petsc() bind(c, name="gs_petsc_stop")
      implicit none (type, external)
    end subroutine stop_petsc

    integer(c_int) function gs_petsc_option_used(name) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      character(kind=c_char), intent(in) :: name(*)
    end function gs_petsc_option_used

    subroutine gs_petsc_message(text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_petsc_message

    subroutine gs_petsc_version(version) bind(c)
      import :: c_int
      implicit none (type, external)
      integer(c_int), intent(out) :: version(3)
    end subroutine gs_petsc_version

    integer(c_int) function create_plane(comm, share, triangles, corners, entries, mass, factors, tolerance, &
                                         ring_nodes, sibling, plane) bind(c, name="gs_plane_create")
      import :: c_double, c_int, c_ptr, rows_t
      implicit none (type, external)
      integer(c_int), value :: comm, triangles
      type(rows_t), intent(in) :: share
      integer(c_int), intent(in) :: corners(3, triangles), ring_nodes(*)
      real(c_double), intent(in) :: entries(3, 3, triangles), mass(*), factors(3, *)
      real(c_double), value :: tolerance
      type(c_ptr), value :: sibling
      type(c_ptr), intent(inout) :: plane
    end function create_plane

    integer(c_int) function solve_plane(plane, density, phi, outcome) bind(c, name="gs_plane_solve")
      import :: c_double, c_int, c_ptr, solve_outcome_t
      implicit none (type, external)
      type(c_ptr), value :: plane
      real(c_double), intent(in) :: density(*)
      real(c_double), intent(inout) :: phi(*)
      type(solve_outcome_t), intent(inout) :: outcome
    end function solve_plane

    ! allow(assumed-size)
    subroutine begin_plane(plane, density, phi) bind(c, name="gs_plane_begin")
      import :: c_double, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: plane
      real(c_double), intent(in) :: density(*)
      real(c_double), intent(inout) :: phi(*)
    end subroutine begin_plane

    subroutine gs_plane_describe(plane, text, size) bind(c)
      import :: c_char, c_int, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: plane
      integer(c_int), value :: size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_plane_describe

    subroutine destroy_plane(plane) bind(c, name="gs_plane_destroy")
      import :: c_ptr
      implicit none (type, external)
      type(c_ptr), value :: plane
    end subroutine destroy_plane
  end interface

contains

  integer function list_options(given, lines) result(code)
    character(*), intent(in) :: given
    character(:), allocatable, intent(out) :: lines

    lines = repeat(c_null_char, 2**16)
    code = gs_petsc_list_options(given//c_null_char, lines, len(lines))
    lines = lines(:index(lines, c_null_char) - 1)
  end function list_options

  integer function start_petsc(options) result(code)
    character(*), intent(in) :: options

    code = gs_petsc_start(options//c_null_char)
  end function start_petsc

  logical function option_used(name)
    character(*), intent(in) :: name

    option_used = gs_petsc_option_used(name//c_null_char) /= 0
  end function option_used

  !> The first line of what PETSc said about its last error.
  function petsc_message() result(text)
    character(:), allocatable :: text
    character(1024) :: buffer

    call gs_petsc_message(buffer, len(buffer))
    text = buffer(:scan(buffer, c_null_char//new_line("a")) - 1)
  end function petsc_message

  function petsc_version() result(text)
    character(:), allocatable :: text
    integer(c_int) :: version(3)

    call gs_petsc_version(version)
    text = str(version(1))//"."//str(version(2))//"."//str(version(3))
  end function petsc_version

  function describe_plane(plane) result(text)
    type(c_ptr), intent(in) :: plane
    character(:), allocatable :: text
    character(200) :: buffer

    call gs_plane_describe(plane, buffer, len(buffer))
    text = buffer(:index(buffer, c_null_char) - 1)
  end function describe_plane
end module gs_petsc
