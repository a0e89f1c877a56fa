!> `gyroshift compare`: the real time step, from the same state, with each shifter in turn.
module gs_compare
  use omp_lib, only: omp_get_max_threads
  use gs_arguments, only: arguments_t, shifters_named
  use gs_contest, only: begin_trial, contest_t, entrant_t
  use gs_errors, only: error_t
  use gs_factory, only: is_batched
  use gs_fairness, only: warn_of_emulation
  use gs_group, only: group_t
  use gs_header, only: begin_job, say_item, say_solver
  use gs_json, only: json_t
  use gs_kinds, only: dp, i8
  use gs_machine, only: machine_t
  use gs_problem, only: problem_t
  use gs_profile, only: no_phase
  use gs_provenance, only: new_document
  use gs_record, only: record_t
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_text, only: counted, only_if, str, string_t
  use gs_verdict, only: new_verdict, verdict_t
  use gs_writer, only: namelist_text
  implicit none (type, external)
  private
  public :: compare_command

contains

  subroutine compare_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: names(:)
    type(problem_t) :: problem
    type(machine_t) :: machine
    type(simulation_t) :: sim
    type(contest_t) :: contest
    type(record_t) :: record
    type(verdict_t) :: verdict
    integer :: steps, rounds, i

    call arguments%expect("a deck", "--shifters --steps --rounds --out", .true., error)
    steps = arguments%count("--steps", 10, error)
    rounds = arguments%count("--rounds", 5, error)
    names = shifters_named(arguments%option("--shifters"), error)
    call begin_job(world, arguments, names, problem, machine, error)
    if (error%raised()) return
    call say_item(world, "trials", counted(rounds, "round")//" of "//counted(steps, "step")// &
                  ", each after a step of warm-up")
    if (world%size == problem%settings%npartdom) then
      call world%say("warning: with one domain no marker is ever shifted")
    end if

    contest%whole_steps = .true.
    contest%two_directions = problem%settings%nradial_dom > 1
    contest%two_species = problem%electrons > 0
    do i = 1, size(names)
      call contest%enter(names(i)%text, names(i)%text, &
                         merge(problem%settings%shift_batch, 0, is_batched(names(i)%text)), omp_get_max_threads())
    end do
    call sim%prepare(problem, world, error)
    if (.not. error%raised()) call sim%use_shifter(names(1)%text, error)
    if (.not. error%raised()) call sim%load(error)
    if (.not. error%raised()) call say_solver(sim)
    if (.not. error%raised()) then
      if (world%rank == 0) record%head = head_of(sim, machine, steps, rounds, error)
      call world%share_error(error)
    end if
    if (.not. error%raised()) call record%begin(world, arguments%directory(problem%deck%path), "compare", error)
    if (.not. error%raised()) call hold_rounds(sim, contest, record, steps, rounds, verdict, error)
    if (.not. error%raised()) then
      call contest%say(world)
      call warn_of_emulation(world, machine%fabric)
      call say_item(world, "verdict", verdict%line())
      if (verdict%failed()) call error%fail(verdict%reason)
    end if
    call sim%release()
  end subroutine compare_command

  type(json_t) function head_of(sim, machine, steps, rounds, error) result(json)
    type(simulation_t), intent(in) :: sim
    type(machine_t), intent(in) :: machine
    integer, intent(in) :: steps, rounds
    type(error_t), intent(inout) :: error

    json = new_document("compare", machine, sim%solver_options%in_force(error))
    call json%put("deck", sim%deck%path)
    call json%put("input", namelist_text(sim%deck, .false.))
    call json%put("cautions", sim%deck%warnings)
    call json%put("markers", sim%species(ions)%count)
    call json%put("impurities", sum(sim%species(ions + 1:size(sim%plasma%ions))%count))
    call json%put("electrons", sum(sim%species%count, sim%species%hybrid))
    call json%put("mgrid", sim%grid%mgrid())
    call json%put("steps", steps)
    call json%put("rounds", rounds)
    call json%put("ranks", sim%layout%world%size)
    call json%put("threads", omp_get_max_threads())
    call json%put("ntoroidal", sim%layout%toroidal%size)
    call json%put("nradial_dom", sim%layout%radial%size)
    call json%put("npartdom", sim%layout%intradomain%size)
    call json%put("shift_sync", sim%settings%shift_sync)
  end function head_of

  subroutine hold_rounds(sim, contest, record, steps, rounds, verdict, error)
    type(simulation_t), intent(inout) :: sim
    type(contest_t), intent(inout) :: contest
    type(record_t), intent(in) :: record
    integer, intent(in) :: steps, rounds
    type(verdict_t), intent(out) :: verdict
    type(error_t), intent(inout) :: error
    type(json_t) :: json
    integer :: round, place

    do round = 1, rounds
      do place = 1, size(contest%entrants)
        associate (entrant => contest%entrants(contest%in_turn(round, place)))
          call sim%layout%world%say("round "//str(round)//" of "//str(rounds)//": "//entrant%name)
          call trial(sim, entrant, steps, error)
          call error%name_source(entrant%name)
          if (.not. error%raised()) call judge(sim, contest, entrant%name, verdict)
        end associate
        if (error%raised()) return
        json = record%head
        call contest%add_to(json)
        call verdict%add_to(json)
        call record%save(json, round == rounds .and. place == size(contest%entrants), error)
        if (error%raised()) return
      end do
    end do
  end subroutine hold_rounds

  !> After a trial. The verdict is that of the first trial that fails, or else of the last.
  subroutine judge(sim, contest, name, verdict)
    type(simulation_t), intent(in) :: sim
    type(contest_t), intent(in) :: contest
    character(*), intent(in) :: name
    type(verdict_t), intent(inout) :: verdict
    type(error_t) :: unlike

    if (verdict%failed()) return
    verdict = new_verdict(sim, only_if(sim%step /= sim%settings%mstep, "a trial has "//counted(sim%step, "step")))
    call contest%check(unlike)
    if (verdict%failed()) then
      call verdict%overrule("with "//name//", "//verdict%reason)
    else if (unlike%raised()) then
      call verdict%overrule(unlike%message)
    end if
  end subroutine judge

  !> The step of warm-up touches the new shifter's buffers and opens its connections. The steps then run twice: free,
  !> as in a real run, and with a barrier before each shift, which leaves only the shifter's own time in the shift.
  subroutine trial(sim, entrant, steps, error)
    type(simulation_t), intent(inout) :: sim
    type(entrant_t), intent(inout) :: entrant
    integer, intent(in) :: steps
    type(error_t), intent(inout) :: error
    real(dp) :: free_seconds
    integer(i8) :: checksum

    call sim%use_shifter(entrant%name, error)
    if (.not. error%raised()) call sim%advance_by(1, error)
    call time_steps(.false.)
    if (error%raised()) return
    free_seconds = sim%profile%loop_seconds()
    checksum = sim%checksum()
    call time_steps(.true.)
    if (error%raised()) return
    call entrant%record(sim%shifter, checksum, free_seconds)
    if (sim%checksum() /= checksum) call error%fail("the checksums differ with and without barriers")
  contains
    subroutine time_steps(barriers)
      logical, intent(in) :: barriers

      if (.not. error%raised()) call sim%load(error)
      if (error%raised()) return
      sim%barrier_before_shift = barriers
      call begin_trial(sim%shifter)
      call sim%advance_by(steps, error)
      call sim%profile%enter(no_phase)
    end subroutine time_steps
  end subroutine trial
end module gs_compare
