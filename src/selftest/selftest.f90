!> `gyroshift selftest`: is this build right on this machine, on these ranks?
module gs_selftest
  use omp_lib, only: omp_get_max_threads, omp_get_thread_limit, omp_set_num_threads
  use gs_arguments, only: arguments_t, shifters_named
  use gs_conformance, only: check_conformance
  use gs_cut, only: cut_t
  use gs_deck, only: deck_t
  use gs_errors, only: error_t
  use gs_fairness, only: fabric_for, is_thread_safe
  use gs_group, only: group_t
  use gs_header, only: check_machine, say_layout
  use gs_independence, only: check_independence
  use gs_keys, only: selftest_keys
  use gs_kinds, only: dp
  use gs_machine, only: machine_t, survey_machine
  use gs_stored_values, only: check_stored_values
  use gs_text, only: append, counted, joined, only_if, padded, string_t
  implicit none (type, external)
  private
  public :: selftest_command

contains

  subroutine selftest_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: names(:), failed(:)
    type(deck_t) :: keys
    type(machine_t) :: machine
    integer :: usual_threads, i
    logical :: threaded

    call arguments%expect("", "--shifters", .true., error)
    keys = arguments%settings(selftest_keys(), error)
    names = shifters_named(arguments%option("--shifters"), error)
    if (error%raised()) return
    machine = survey_machine(world)
    call check_machine(world, machine, 0.0_dp, min(3, omp_get_thread_limit()), error)
    if (error%raised()) return
    machine%fabric = fabric_for(world, names, "mpi")
    if (keys%whole("print_values") == 1) then
      call check_stored_values(world, names(1)%text, keys%text("kernels"), .true., error)
      return
    end if
    call say_layout(world, machine, cut_t(domains=world%size))
    if (world%size == 1) then
      call world%say("warning: on one rank no marker is ever shifted; start this with mpirun or srun")
    end if
    usual_threads = omp_get_max_threads()
    do i = 1, size(names)
      threaded = is_thread_safe(machine%fabric, names(i)%text)
      call omp_set_num_threads(merge(usual_threads, 1, threaded))
      if (.not. passes(world, names(i)%text, keys, threaded)) call append(failed, names(i)%text)
    end do
    if (allocated(failed)) call error%fail("the self-test failed with "//joined(failed, ", "))
  end subroutine selftest_command

  logical function passes(world, name, keys, threaded)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: name
    type(deck_t), intent(in) :: keys
    logical, intent(in) :: threaded
    type(error_t) :: problem

    call world%say("testing "//name)  ! a broken stack may hang or crash before there is a verdict
    call check_conformance(world, name, keys%whole("cases"), keys%whole("seed"), merge(3, 1, threaded), problem)
    if (.not. problem%raised()) call check_independence(world, name, problem)
    if (.not. problem%raised()) call check_stored_values(world, name, keys%text("kernels"), .false., problem)
    passes = .not. problem%raised()
    if (passes) then
      call world%say(padded(name, 15)//" pass: "//counted(keys%whole("cases"), "conformance case")// &
                     ", and the physics against stored values"// &
                     only_if(.not. threaded, "; on one thread, since this MPI over UCX is unsafe with more"))
    else
      call world%say(padded(name, 15)//" FAIL: "//problem%text())
    end if
  end function passes
end module gs_selftest
