!> Whether the shifters of a job run safely on its fabric, and are timed fairly.
module gs_fairness
  use gs_errors, only: error_t
  use gs_fabric, only: fabric_t, mpi_library, survey_fabric, thread_safe_since
  use gs_factory, only: traits_of
  use gs_group, only: group_t
  use gs_shifter, only: traits_t
  use gs_text, only: append, joined, only_if, string_t
  implicit none (type, external)
  private
  public :: fabric_for, check_threads, is_thread_safe, fabric_line, warn_of_emulation

contains

  !> Collective.
  type(fabric_t) function fabric_for(world, shifters, transport) result(fabric)
    type(group_t), intent(in) :: world
    type(string_t), intent(in) :: shifters(:)
    character(*), intent(in) :: transport
    type(traits_t) :: traits(size(shifters))
    integer :: i

    traits = [(traits_of(shifters(i)%text), i=1, size(shifters))]
    fabric = survey_fabric(world, transport == "caf" .or. any(traits%mpi_windows))
  end function fabric_for

  logical function is_thread_safe(fabric, shifter)
    type(fabric_t), intent(in) :: fabric
    character(*), intent(in) :: shifter

    is_thread_safe = len(remedy(fabric, shifter)) == 0
  end function is_thread_safe

  function remedy(fabric, shifter) result(release)
    type(fabric_t), intent(in) :: fabric
    character(*), intent(in) :: shifter
    character(:), allocatable :: release
    type(fabric_t) :: used
    type(traits_t) :: traits

    traits = traits_of(shifter)
    used = fabric
    if (.not. traits%mpi_windows) used%one_sided = ""
    release = only_if(traits%threads_send, thread_safe_since(mpi_library(), used))
  end function remedy

  !> Collective.
  subroutine check_threads(world, fabric, shifters, threads, error)
    type(group_t), intent(in) :: world
    type(fabric_t), intent(in) :: fabric
    type(string_t), intent(in) :: shifters(:)
    integer, intent(in) :: threads
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: unsafe(:)
    integer :: i

    do i = 1, size(shifters)
      if (threads == 1 .or. world%size == 1) exit
      if (.not. is_thread_safe(fabric, shifters(i)%text)) call append(unsafe, shifters(i)%text)
    end do
    if (allocated(unsafe)) then
      call error%refuse("with "//joined(unsafe, ", ")//" any thread may call MPI, which can corrupt data in "// &
                        mpi_library()//" over UCX; set OMP_NUM_THREADS=1, use Open MPI "// &
                        remedy(fabric, unsafe(size(unsafe))%text)//" or later, or name other shifters")
    end if
    call world%share_error(error)
  end subroutine check_threads

  !> Empty if nothing is known.
  function fabric_line(fabric) result(line)
    type(fabric_t), intent(in) :: fabric
    character(:), allocatable :: line

    line = only_if(fabric%messages /= "", "messages by pml/"//trim(fabric%messages))
    if (.not. fabric%probed) return
    line = line//only_if(len(line) > 0, "; ")//"one-sided calls"// &
           only_if(fabric%one_sided /= "", " by osc/"//trim(fabric%one_sided)//",")
    line = line//only_if(fabric%emulated, " emulated")//only_if(.not. fabric%emulated, " direct")
  end function fabric_line

  subroutine warn_of_emulation(world, fabric)
    type(group_t), intent(in) :: world
    type(fabric_t), intent(in) :: fabric

    if (.not. fabric%emulated) return
    call world%say("warning: one-sided calls are an emulation here"// &
                   only_if(fabric%one_sided /= "", " (osc/"//trim(fabric%one_sided)//")")//": each waits until its "// &
                   "target enters MPI, so the times of shifters on MPI's windows or coarrays say nothing of "// &
                   "hardware puts")
  end subroutine warn_of_emulation
end module gs_fairness
