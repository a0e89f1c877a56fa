!> What a job's node and environment are like, as rank 0 sees them.
module gs_mpi_settings
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_null_char
  use omp_lib, only: omp_get_num_places, omp_get_proc_bind
  use gs_errors, only: error_t
  use gs_group, only: group_t
  use gs_json, only: json_t
  use gs_kinds, only: i8
  use gs_memory, only: memory_limit, memory_limit_t, node_memory_bytes
  use gs_text, only: joined, split, str, string_t
  implicit none (type, external)
  private
  public :: add_settings, check_launcher

  !> The beginnings of the variables that steer MPI, OpenMP and PETSc; and of those among them by which a launcher
  !> tells a rank who it is.
  character(*), parameter :: steering = &
    "OMPI_MCA_ PRTE_MCA_ MPICH_ MPIR_CVAR_ I_MPI_ MV2_ UCX_ FI_ PSM2_ OMP_ GOMP_ KMP_ PETSC_OPTIONS"
  character(*), parameter :: of_launchers = &
    "OMPI_MCA_orte_ OMPI_MCA_ess OMPI_MCA_pmix OMPI_MCA_initial_ OMPI_MCA_shmem_RUNTIME OMPI_MCA_num_procs "// &
    "OMPI_MCA_cpu_type I_MPI_INFO_ I_MPI_PIN_INFO MPIR_CVAR_CH3_INTERFACE_HOSTNAME"

  interface
    subroutine gs_environment_entry(i, text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: i, size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_environment_entry
  end interface

contains

  subroutine add_settings(json)
    type(json_t), intent(inout) :: json
    character(7), parameter :: bindings(0:4) = [character(7) :: "false", "true", "primary", "close", "spread"]
    type(memory_limit_t) :: limit
    character(4096) :: entry
    integer :: i

    limit = memory_limit()
    call json%put("processor", processor_model())
    call json%put("memory_bytes", node_memory_bytes())
    call json%put("memory_limit_bytes", nint(limit%bytes, i8))
    call json%put("omp_proc_bind", trim(bindings(min(omp_get_proc_bind(), 4))))
    call json%put("omp_places", omp_get_num_places())
    call json%open_object("environment")
    i = 0
    do
      call gs_environment_entry(i, entry, len(entry))
      if (entry(1:1) == c_null_char) exit
      i = i + 1
      if (.not. begins_with(entry, steering) .or. begins_with(entry, of_launchers)) cycle
      call json%put(entry(:index(entry, "=") - 1), entry(index(entry, "=") + 1:index(entry, c_null_char) - 1))
    end do
    call json%close()
  end subroutine add_settings

  logical function begins_with(text, beginnings)
    character(*), intent(in) :: text, beginnings
    type(string_t), allocatable :: each(:)
    integer :: i

    allocate (each, source=split(beginnings, " "))
    begins_with = any([(text(:len(each(i)%text)) == each(i)%text, i=1, size(each))])
  end function begins_with

  !> x86 has a model name, POWER a cpu, and Arm only the number of its part.
  function processor_model() result(model)
    character(:), allocatable :: model
    character(200) :: line
    integer :: unit, status

    model = "unknown"
    open (newunit=unit, file="/proc/cpuinfo", action="read", status="old", iostat=status)
    if (status /= 0) return
    do
      read (unit, "(a)", iostat=status) line
      if (status /= 0) exit
      select case (line(:scan(line, achar(9)//":") - 1))
      case ("model name", "cpu", "CPU part")
        model = joined(split(line(index(line, ":") + 1:), " "), " ")
        exit
      case default
      end select
    end do
    close (unit)
  end function processor_model

  !> Under the launcher of another MPI, each process takes itself for a job of one rank. An mpirun within a Slurm job
  !> also has Slurm's variable, so its own comes first.
  subroutine check_launcher(world, error)
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    character(20), parameter :: names(3) = [character(20) :: "OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"]
    character(12) :: value
    integer :: i, status, started

    if (world%size > 1) return
    do i = 1, size(names)
      call get_environment_variable(trim(names(i)), value, status=status)
      if (status == 0) read (value, *, iostat=status) started
      if (status /= 0) cycle
      if (started <= 1) return
      call error%refuse("the launcher has started "//str(started)//" processes, but MPI gives this one a job of "// &
                        "one rank; start it with the mpirun of the MPI that `gyroshift --version` names, or with "// &
                        "the right --mpi of srun. For runs that are meant to be separate, unset "//trim(names(i)))
      return
    end do
  end subroutine check_launcher
end module gs_mpi_settings
