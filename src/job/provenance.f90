!> Where a result came from: the build, the libraries and the machine.
module gs_provenance
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_null_char
  use, intrinsic :: iso_fortran_env, only: compiler_version
  use gs_fabric, only: mpi_library
  use gs_json, only: json_t
  use gs_kinds, only: format_version
  use gs_machine, only: machine_t
  use gs_petsc, only: petsc_version
  use gs_precision, only: precision_name
  use gs_mpi_settings, only: add_settings
  use gs_text, only: newline, split, string_t
  implicit none (type, external)
  private
  public :: version_line, library_line, new_document

  integer, parameter :: version = 0, commit = 1, flags = 2, coarrays = 3, mpi_settings = 4

  interface
    subroutine gs_build_fact(which, text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: which, size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_build_fact
  end interface

contains

  function fact(which) result(text)
    integer, intent(in) :: which
    character(:), allocatable :: text
    character(2000) :: buffer

    call gs_build_fact(which, buffer, len(buffer))
    text = buffer(:index(buffer, c_null_char) - 1)
  end function fact

  function version_line() result(text)
    character(:), allocatable :: text

    text = "gyroshift "//fact(version)//" (commit "//fact(commit)//"), "//precision_name//" precision"
  end function version_line

  function library_line() result(text)
    character(:), allocatable :: text

    text = compiler_version()//"; "//mpi_library()//"; PETSc "//petsc_version()//"; coarrays: "//fact(coarrays)
  end function library_line

  !> The start of every JSON file.
  type(json_t) function new_document(content, machine, petsc_options) result(json)
    character(*), intent(in) :: content
    type(machine_t), intent(in) :: machine
    character(*), intent(in), optional :: petsc_options  !< those in force, if the command solves
    type(string_t), allocatable :: settings(:)
    character(:), allocatable :: command
    integer :: i

    call get_command(length=i)
    allocate (character(i) :: command)
    call get_command(command)
    call json%put("content", "gyroshift "//content)
    call json%put("format_version", format_version)
    call json%put("precision", precision_name)
    call json%open_object("provenance")
    call json%put("version", fact(version))
    call json%put("commit", fact(commit))
    call json%put("command", command)
    call json%put("compiler", compiler_version())
    call json%put("flags", fact(flags))
    call json%put("mpi", mpi_library())
    call json%put("coarrays", fact(coarrays))
    call json%put("petsc", petsc_version())
    if (present(petsc_options)) call json%put("petsc_options", petsc_options)
    call add_settings(json)
    call json%open_object("mpi_settings")
    allocate (settings, source=split(fact(mpi_settings), "="//newline))
    do i = 1, size(settings), 2
      call json%put(settings(i)%text, settings(i + 1)%text)
    end do
    call json%close()
    associate (fabric => machine%fabric)
      if (fabric%messages /= "") call json%put("message_component", trim(fabric%messages))
      if (fabric%one_sided /= "") call json%put("one_sided_component", trim(fabric%one_sided))
      if (fabric%probed) call json%put("one_sided_emulated", fabric%emulated)
    end associate
    call json%put("hosts", machine%hosts)
    call json%open_list("ranks_on_hosts")
    do i = 1, size(machine%ranks_on_hosts)
      call json%put("", machine%ranks_on_hosts(i))
    end do
    call json%close()
    call json%put("ranks_per_node", machine%most_ranks_per_node)
    call json%put("binding", "rank 0 on processors "//machine%binding)
    call json%put("oversubscribed", machine%oversubscribed)
    call json%close()
  end function new_document
end module gs_provenance
