!> `gyroshift run`: sets a simulation up, steps it to its end or to a request to stop, and reports.
module gs_run
  use gs_arguments, only: arguments_t, default_directory
  use gs_cautions, only: cautions_of, machine_cautions
  use gs_cut, only: cut_of
  use gs_earlier_run, only: is_finished, none
  use gs_errors, only: error_t, failure
  use gs_files, only: paths_matching
  use gs_group, only: group_t
  use gs_header, only: check_problem_fits, say_item, say_layout, say_problem, say_solver, say_warnings
  use gs_json, only: json_t
  use gs_kinds, only: dp
  use gs_machine, only: machine_t, survey_machine
  use gs_markers, only: shortest_record
  use gs_plan, only: add_plan
  use gs_precision, only: is_single, precision_name
  use gs_problem, only: problem_t
  use gs_problem_files, only: read_problem
  use gs_profile, only: io_phase, no_phase, now, setup_phase, time_of_day
  use gs_provenance, only: new_document
  use gs_report, only: new_report, report_t
  use gs_restart, only: request_t
  use gs_results, only: results_t
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_system, only: catch_stop_signals, stop_signal
  use gs_text, only: duration_text, fixed, newline, only_if, right, rounded, split, str, string_t
  use gs_trace, only: add_trace, start_trace
  use gs_verdict, only: new_verdict, verdict_t
  implicit none (type, external)
  private
  public :: run_command

  integer, parameter :: by_walltime = 1, by_signal = 2, by_disk = 3  !< the last ends as an error
  character(14), parameter :: stop_reasons(2) = [character(14) :: "walltime_limit", "a signal"]
  real(dp), parameter :: slow_disk_rate = 2.0e8_dp  !< bytes a second and node, unless a write proves slower

contains

  subroutine run_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error
    type(problem_t) :: problem
    type(machine_t) :: machine
    type(results_t) :: results
    type(simulation_t) :: sim
    type(verdict_t) :: verdict
    type(request_t) :: asked
    real(dp) :: began

    began = now()
    call catch_stop_signals()
    call arguments%expect("a deck", "--out --from --force --resume", .true., error)
    if (arguments%has("--force") .and. arguments%has("--resume")) then
      call error%refuse("give --force or --resume, not both")
    end if
    if (error%raised()) return
    call read_problem(world, arguments%words(1)%text, arguments%overrides, world%size, problem, error)
    if (error%raised()) return
    machine = survey_machine(world)
    call check_problem_fits(world, machine, problem, split(problem%settings%shifter, " "), error)
    if (error%raised()) return
    asked%from = arguments%option("--from")
    asked%force = arguments%has("--force")
    asked%resume = arguments%has("--resume")
    call results%plan(world, problem, arguments%directory(problem%deck%path), asked, error)
    if (error%raised()) return
    call problem%begin_at(results%origin)
    if (results%nothing_to_do) then
      call world%say(results%directory//" has already reached step "//str(results%earlier%last_step)//"; nothing to do")
      return
    end if

    call say_layout(world, machine, cut_of(problem%settings, world%size))
    call say_problem(world, problem)
    call say_warnings(world, problem%deck%warnings)
    if (arguments%has("--resume") .and. world%rank == 0) call say_what_is_resumed(world, arguments, problem, results)
    call sim%prepare(problem, world, error)
    if (.not. error%raised()) call set_up(sim, results, began, error)
    if (.not. error%raised()) then
      results%write_seconds = shortest_record*(real(sum(problem%species%count), dp)/world%size) &
                              *machine%most_ranks_per_node/slow_disk_rate
      call time_loop(sim, results, began, error)
      call save_end(sim, results, verdict, error)
    end if
    call results%release()
    call error%name_step(sim%step)
    if (error%kind == failure) call report_failure(sim, results, machine, error)
    if (.not. error%raised()) call conclude(sim, results, machine, verdict, error)
    call error%name_step(sim%step)
    call sim%release()
  end subroutine run_command

  !> On rank 0. Warns where --resume may not do what its user has in mind.
  subroutine say_what_is_resumed(world, arguments, problem, results)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(problem_t), intent(in) :: problem
    type(results_t), intent(in) :: results
    type(string_t), allocatable :: beside(:)
    integer :: i

    if (results%from_checkpoint) then
      if (results%leg /= results%earlier%leg .and. results%leg /= none .and. &
          results%last_step /= results%first_step + results%leg) then
        call world%say("warning: the run is unfinished, so this job ends at step "//str(results%last_step)// &
                       ", which was asked for before, whatever mstep is")
      end if
    else if (.not. arguments%has("--out")) then
      beside = [paths_matching(default_directory(problem%deck%path), "/history.h5"), &
                paths_matching(default_directory(problem%deck%path), "_*/history.h5")]
      do i = 1, size(beside)
        associate (other => beside(i)%text(:index(beside(i)%text, "/", back=.true.) - 1))
          if (is_finished(other) .or. other == results%directory) cycle
          call world%say("warning: --resume starts afresh in "//results%directory//", and "//other// &
                         " holds an unfinished run; to continue that one, name it with --out")
        end associate
      end do
    end if
  end subroutine say_what_is_resumed

  subroutine set_up(sim, results, began, error)
    type(simulation_t), intent(inout) :: sim
    type(results_t), intent(inout) :: results
    real(dp), intent(in) :: began
    type(error_t), intent(inout) :: error

    call sim%use_shifter(sim%settings%shifter, error)
    if (error%raised()) return
    if (results%from_checkpoint .or. sim%origin%is_branch()) then
      call results%restore(sim, error)
    else
      call sim%load(error)
    end if
    if (.not. error%raised()) call results%begin(sim, error)
    if (error%raised()) return
    associate (world => sim%layout%world, settings => sim%settings)
      call say_item(world, "shifter", settings%shifter//"; grid_transport "//settings%grid_transport// &
                    "; overlap "//merge("1", "0", settings%overlap)//"; kernels "//settings%kernels)
      call say_solver(sim)
      call say_item(world, "steps", str(results%first_step)//" to "//str(results%last_step)//", of "// &
                    rounded(sim%plasma%dt, 4)//" R0/v_ti each")
      if (results%converted) then
        call say_item(world, "precision", "the checkpoint is in "//merge("double", "single", is_single)// &
                      " precision, and the run goes on in "//precision_name)
      end if
      if (sim%origin%is_branch()) then
        call say_item(world, "branch", "from step "//str(sim%origin%step)//" of "//sim%origin%parent//", at t = "// &
                      rounded(sim%origin%clock%time_at(sim%origin%step), 4))
      end if
      call say_item(world, "output", results%directory)
      call world%say(newline//"    step       time    phi_rms      chi_i  M marker-steps/s  time left")
      call world%barrier()
      call sim%profile%clear()
      call sim%shifter%clear_counts()
      sim%profile%seconds(setup_phase) = now() - began
      if (settings%trace) call start_trace(world, settings%trace_events)
    end associate
  end subroutine set_up

  subroutine time_loop(sim, results, began, error)
    type(simulation_t), intent(inout) :: sim
    type(results_t), intent(inout) :: results
    real(dp), intent(in) :: began
    type(error_t), intent(inout) :: error
    real(dp) :: limit, loop_began, step_began, longest_step
    integer :: writes, shown_step

    limit = sim%settings%walltime_limit
    sim%profile%loop_began = time_of_day()
    loop_began = now()
    sim%agreed%began = loop_began
    longest_step = 0
    shown_step = -1
    do while (sim%step < results%last_step .and. sim%agreed%stop_request == 0)
      step_began = now()
      ! A step that starts now is the last if another, the files of both and a last checkpoint might not fit.
      writes = 1 + count([results%checkpoint_due(sim%step + 1), results%snapshot_due(sim%step + [1, 2])])
      if (limit > 0 .and. step_began - began + 3*longest_step + 1.5_dp*writes*results%write_seconds > limit) then
        sim%agreed%stop_request = by_walltime
      end if
      if (stop_signal() /= 0) sim%agreed%stop_request = by_signal
      call results%hold_room(sim)
      if (results%unwritten%raised()) sim%agreed%stop_request = by_disk
      call sim%advance(error)
      call results%note_row(sim)
      if (sim%halted) exit
      longest_step = max(longest_step, now() - step_began)
      call results%note_step(sim%agreed%seconds)
      call show_progress(sim, results, loop_began, shown_step)
      if (now() > results%history_due) call results%save_history(sim)
      if (results%snapshot_due(sim%step)) then
        call results%save_snapshot(sim, error)
        if (error%raised()) exit
      end if
      if (results%checkpoint_due(sim%step) .and. sim%agreed%stop_request == 0) then
        call results%save_checkpoint(sim, error)
        if (error%raised()) exit
      end if
    end do
    call sim%complete_row(error)
    sim%profile%loop_ended = time_of_day()
    if (.not. error%raised()) call show_progress(sim, results, loop_began, shown_step)
  end subroutine time_loop

  !> A state that fails its verdict does not take the place of the last checkpoint, and a damaged one is never stored.
  subroutine save_end(sim, results, verdict, error)
    type(simulation_t), intent(inout) :: sim
    type(results_t), intent(inout) :: results
    type(verdict_t), intent(out) :: verdict
    type(error_t), intent(inout) :: error
    character(:), allocatable :: shortfall

    call sim%profile%enter(io_phase)
    if (error%raised()) then
      call results%save_history(sim)
    else
      shortfall = ""
      if (results%from_checkpoint .or. sim%origin%is_branch()) shortfall = "this job went on from a checkpoint"
      if (sim%step < results%last_step) shortfall = "the run stopped early"
      verdict = new_verdict(sim, shortfall)
      call sim%layout%world%share_error(results%unwritten)
      if ((sim%step < results%last_step .or. results%last_checkpoint_due() .or. results%unwritten%raised()) .and. &
          (.not. verdict%failed() .or. (verdict%intact .and. results%checkpoint_step == none))) then
        call results%save_checkpoint(sim, error)
      else
        call results%save_history(sim)
      end if
      call sim%layout%world%share_error(results%unwritten)
      if (results%unwritten%raised() .and. .not. error%raised()) then
        call error%fail(results%unwritten%message//only_if(results%checkpoint_step /= none, "; --resume goes on "// &
                                                           "from the checkpoint of step "// &
                                                           str(results%checkpoint_step)))
      end if
    end if
    call sim%profile%enter(no_phase)
  end subroutine save_end

  !> A line for the newest row of the history; of many rows, about 50 and the last are shown.
  subroutine show_progress(sim, results, loop_began, shown_step)
    type(simulation_t), intent(in) :: sim
    type(results_t), intent(in) :: results
    real(dp), intent(in) :: loop_began
    integer, intent(inout) :: shown_step
    real(dp) :: steps_per_second
    integer :: gap

    associate (row => sim%diagnostics%row)
      gap = min(max((results%last_step - results%first_step)/50, 1), 100)
      if (shown_step < 0 .or. sim%step == results%last_step) gap = 1
      if (row%markers == 0 .or. row%step < shown_step + gap) return
      shown_step = row%step
      steps_per_second = max(sim%step - results%first_step, 1)/max(now() - loop_began, 1.0e-9_dp)
      call sim%layout%world%say(right(str(row%step), 8)//right(fixed(row%time, 3), 11)// &
                                right(rounded(row%phi_rms, 4), 11)//right(rounded(row%chi, 4), 11)// &
                                right(fixed(1.0e-6_dp*sim%species(ions)%count*steps_per_second, 2), 18)// &
                                right(duration_text((results%last_step - sim%step)/steps_per_second), 11))
    end associate
  end subroutine show_progress

  subroutine conclude(sim, results, machine, verdict, error)
    type(simulation_t), intent(in) :: sim
    type(results_t), intent(in) :: results
    type(machine_t), intent(in) :: machine
    type(verdict_t), intent(in) :: verdict
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: cautions(:)
    type(report_t) :: report
    type(json_t) :: json

    associate (world => sim%layout%world)
      if (sim%step < results%last_step) then
        report = new_report(sim, machine, results%first_step, trim(stop_reasons(sim%agreed%stop_request)))
      else
        report = new_report(sim, machine, results%first_step, "")
      end if
      call report%say(world, sim)
      allocate (cautions, source=cautions_of(sim))
      call say_warnings(world, cautions(size(sim%deck%warnings) + 1:))
      call say_item(world, "verdict", verdict%line())
      if (sim%settings%trace) then
        json = new_document("trace", machine)
        call add_trace(json, world)
        if (world%rank == 0) call json%save(results%path("trace.json"), error)
      end if
      if (world%rank == 0) then
        json = new_document("summary", machine, sim%solver_options%in_force(error))
        call report%add_to(json, sim)
        call verdict%add_to(json)
        call add_plan(json, sim%problem_t, cut_of(sim%settings, world%size))
        call save_summary(json, sim, results, machine, error)
      end if
      call world%share_error(error)
    end associate
    if (verdict%failed()) call error%fail("the run has "//verdict%line())
  end subroutine conclude

  !> A job that fails before it has taken the directory over leaves an earlier run's summary alone.
  subroutine report_failure(sim, results, machine, error)
    type(simulation_t), intent(in) :: sim
    type(results_t), intent(in) :: results
    type(machine_t), intent(in) :: machine
    type(error_t), intent(in) :: error
    type(error_t) :: lost  ! the first error is the one to tell
    type(json_t) :: json

    call say_item(sim%layout%world, "verdict", "failed: the run has stopped on an error")
    if (sim%layout%world%rank /= 0) return
    if (.not. results%begun) then
      if (len(results%earlier%evidence) > 0) return
      call results%claim_directory(lost)
      if (lost%raised()) return
    end if
    json = new_document("summary", machine)
    call json%put("completed", .false.)
    call json%put("stopped_by", "an error")
    call json%put("error", error%text())
    call json%put("deck", sim%deck%path)
    call json%put("first_step", results%first_step)
    call json%put("last_step", sim%step)
    call json%open_object("verification")
    call json%put("status", "failed")
    call json%put("reason", error%text())
    call json%close()
    call save_summary(json, sim, results, machine, lost)
  end subroutine report_failure

  subroutine save_summary(json, sim, results, machine, error)
    type(json_t), intent(inout) :: json
    type(simulation_t), intent(in) :: sim
    type(results_t), intent(in) :: results
    type(machine_t), intent(in) :: machine
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: of_physics(:), of_times(:)

    allocate (of_physics, source=cautions_of(sim))
    allocate (of_times, source=machine_cautions(machine))
    call json%put("cautions", [of_times, of_physics])
    if (results%checkpoint_step /= none) call json%put("checkpoint_step", results%checkpoint_step)
    if (results%origin%is_branch()) then
      call json%put("parent", results%origin%parent)
      call json%put("parent_step", results%origin%step)
    end if
    if (results%begun) call json%put("input", results%deck_text)
    call json%save(results%path("summary.json"), error)
  end subroutine save_summary
end module gs_run
