!> Where a job starts and ends, from what its directory holds and what it is asked. Finished work is never lost
!> without --force, a run is complete only at the step asked for, and a directory describes one run.
module gs_restart
  use gs_continuity, only: check_same_run
  use gs_earlier_run, only: earlier_run_t, none
  use gs_errors, only: error_t
  use gs_keys, only: most_steps
  use gs_kinds, only: i8
  use gs_origin, only: origin_t
  use gs_problem, only: problem_t
  use gs_settings, only: settings_t
  use gs_text, only: rounded, str
  implicit none (type, external)
  private
  public :: decide

  !> What the directory holds.
  integer, parameter :: no_run = 1
  integer, parameter :: killed = 2       !< an unfinished run without a checkpoint
  integer, parameter :: stopped = 3      !< an unfinished run with one
  integer, parameter :: finished = 4     !< with the checkpoint of its last step
  integer, parameter :: sealed = 5       !< finished, without that checkpoint

  !> What is asked.
  integer, parameter :: new_run = 1, new_leg = 2, resumed_run = 3, resumed_leg = 4

  !> What is done.
  integer, parameter :: afresh = 1       !< from step 0, or from the parent's checkpoint, mstep steps
  integer, parameter :: extend = 2       !< from the checkpoint, mstep steps
  integer, parameter :: reach = 3        !< from the checkpoint to step mstep
  integer, parameter :: close_leg = 4    !< from the checkpoint to the step that was asked for last
  integer, parameter :: occupied = 5     !< refused; afresh with --force
  integer, parameter :: cannot = 6       !< refused for want of a checkpoint; with --force an older one will do

  !> A finished run that already is what --resume asks for never gets here.
  integer, parameter :: table(new_run:resumed_leg, no_run:sealed) = reshape([ &
    ! irun=0  irun=1  --resume  irun=1 --resume
    afresh,   cannot, afresh,   afresh, &      ! no run
    occupied, cannot, afresh,   afresh, &      ! killed
    occupied, extend, reach,    close_leg, &   ! stopped
    occupied, extend, reach,    extend, &      ! finished
    occupied, cannot, cannot,   cannot], &     ! sealed
    shape(table))

  !> What the command line asks for, beside the keys.
  type, public :: request_t
    character(:), allocatable :: from     !< the directory that --from names, or empty
    logical :: force = .false., resume = .false.
  end type request_t

  type, public :: plan_t
    logical :: nothing_to_do = .false.
    type(origin_t) :: origin
    logical :: from_checkpoint = .false.  !< the run's own
    logical :: again = .false.            !< it repeats a run that was killed before its first checkpoint
    integer :: first_step = 0, last_step = 0
    integer :: asked_steps = 0            !< of the leg or the run, over which the snapshots are spread
    integer :: leg = none                 !< the mstep of the irun=1 that asks for last_step
  end type plan_t

contains

  !> It looks at no file.
  type(plan_t) function decide(earlier, problem, origin, asked, error) result(plan)
    type(earlier_run_t), intent(in) :: earlier
    type(problem_t), intent(in) :: problem
    type(origin_t), intent(in) :: origin
    type(request_t), intent(in) :: asked
    type(error_t), intent(inout) :: error
    integer :: state, request, action
    integer(i8) :: steps

    state = state_of(earlier)
    request = request_of(problem%settings, len(asked%from) > 0, asked%resume)
    plan%origin = origin
    if (error%raised()) return
    if (state == no_run .and. earlier%foreign_input) then
      call error%refuse(earlier%directory//"/input.nml belongs to no run, and this one would write over it; "// &
                        "rename that deck, or name another directory with --out")
    else if (state /= no_run .and. request /= new_run) then
      call check_same_run(earlier, problem, error)
    end if
    if (error%raised()) return

    steps = steps_asked(request, earlier, problem, plan%origin, len(asked%from) > 0)
    if (request == resumed_run) plan%nothing_to_do = earlier%finished .and. steps <= earlier%last_step
    if (request == resumed_leg) plan%nothing_to_do = earlier%finished .and. steps == earlier%leg
    if (plan%nothing_to_do .and. earlier%failed) then
      call error%fail("the run in "//earlier%directory//" has failed its verdict, for the reason in its "// &
                      "summary.json; --force in place of --resume replaces it")
    end if
    if (plan%nothing_to_do) return
    action = table(request, state)
    plan%again = state == killed .and. action == afresh
    if (asked%force .and. action == occupied) action = afresh
    if (asked%force .and. action == cannot .and. earlier%has_checkpoint) action = extend
    ! A job that was killed after its last checkpoint has left no leg open but its own.
    if (action == close_leg .and. earlier%checkpoint%step >= earlier%last_step .and. steps /= earlier%leg) then
      action = extend
    end if
    if (action == afresh .and. plan%origin%is_branch() .and. len(asked%from) == 0) then
      call error%refuse("the branch in "//earlier%directory//" has no checkpoint of its own yet; --from "// &
                        plan%origin%parent//" --resume starts it again")
      return
    end if
    call carry_out(action, steps, earlier, problem, plan, error)
    if (error%raised()) return
    plan%asked_steps = plan%last_step - plan%origin%step
    if (request == new_leg .or. request == resumed_leg) then
      plan%leg = int(steps)
      plan%asked_steps = plan%leg
    end if
    if (action == reach .and. plan%last_step == earlier%last_step) plan%leg = earlier%leg
  end function decide

  !> A branch is no leg of its parent, and end_time says by itself where a resumed run ends.
  pure integer function request_of(settings, branching, resume) result(request)
    type(settings_t), intent(in) :: settings
    logical, intent(in) :: branching, resume

    request = merge(resumed_run, new_run, resume)
    if (settings%irun == 0 .or. branching .or. (resume .and. allocated(settings%end_time))) return
    request = merge(resumed_leg, new_leg, resume)
  end function request_of

  pure integer function state_of(earlier) result(state)
    type(earlier_run_t), intent(in) :: earlier

    if (len(earlier%evidence) == 0) then
      state = no_run
    else if (earlier%finished) then
      state = merge(finished, sealed, earlier%checkpoint%step >= max(earlier%last_step, 0))
    else
      state = merge(stopped, killed, earlier%has_checkpoint)
    end if
  end function state_of

  !> The steps of a leg; or, for any other request, the step at which the run is to end.
  integer(i8) function steps_asked(request, earlier, problem, origin, branching) result(steps)
    integer, intent(in) :: request
    type(earlier_run_t), intent(in) :: earlier
    type(problem_t), intent(in) :: problem
    type(origin_t), intent(in) :: origin
    logical, intent(in) :: branching

    steps = problem%settings%mstep + merge(origin%step, 0, branching)
    if (.not. allocated(problem%settings%end_time)) return
    steps = origin%clock%step_at(problem%settings%end_time)
    if (request == new_leg) steps = steps - earlier%checkpoint%step
  end function steps_asked

  subroutine carry_out(action, steps, earlier, problem, plan, error)
    integer, intent(in) :: action
    integer(i8), intent(in) :: steps
    type(earlier_run_t), intent(in) :: earlier
    type(problem_t), intent(in) :: problem
    type(plan_t), intent(inout) :: plan
    type(error_t), intent(inout) :: error
    character(:), allocatable :: asked
    integer(i8) :: last_step

    plan%from_checkpoint = any(action == [extend, reach, close_leg])
    plan%first_step = merge(earlier%checkpoint%step, plan%origin%step, plan%from_checkpoint)
    last_step = steps
    if (action == extend) last_step = plan%first_step + steps
    if (action == close_leg) last_step = max(earlier%last_step, plan%first_step)
    asked = problem%deck%quoted(trim(merge("end_time", "mstep   ", allocated(problem%settings%end_time))))
    if (action == occupied) then
      call error%refuse(earlier%directory//" already holds a run ("//earlier%evidence//"); --force replaces it, "// &
                        "--resume continues it, and --out names another directory")
    else if (action == cannot) then
      call error%refuse(why_not(earlier, problem))
    else if (last_step > most_steps) then
      call error%refuse(asked//" takes the run past the limit of 10^9 steps")
    else if (last_step >= plan%first_step) then
      plan%last_step = int(last_step)
    else if (allocated(problem%settings%end_time)) then
      call error%refuse(asked//", but the checkpoint is already at t = "// &
                        rounded(plan%origin%clock%time_at(plan%first_step), 6)//"; end_time counts from the loading")
    else
      call error%refuse(asked//", but the run in "//earlier%directory//" is already at step "//str(plan%first_step)// &
                        "; --resume mstep="//str(problem%settings%mstep + earlier%last_step - last_step)// &
                        " finishes it")
    end if
  end subroutine carry_out

  function why_not(earlier, problem) result(text)
    type(earlier_run_t), intent(in) :: earlier
    type(problem_t), intent(in) :: problem
    character(:), allocatable :: text

    if (.not. earlier%finished) then
      text = problem%deck%quoted("irun")//" continues a run, but there is no "//earlier%directory//"/checkpoint.h5"
      return
    end if
    text = "the run in "//earlier%directory//" finished at step "//str(earlier%last_step)
    if (earlier%has_checkpoint) then
      text = text//", but its checkpoint is of step "//str(earlier%checkpoint%step)// &
             "; irun=1 --force goes on from there, and drops all that is later"
    else
      text = text//", and there is no "//earlier%directory//"/checkpoint.h5 to continue from; irun=0 --force "// &
             "replaces it, and --out names another directory"
    end if
  end function why_not
end module gs_restart
