!> When a run writes its checkpoints and snapshots.
module gs_schedule
  use gs_kinds, only: dp, i8
  use gs_restart, only: plan_t
  use gs_settings, only: settings_t
  implicit none (type, external)
  private

  !> Writes by the clock take at most one part in so many of the time.
  real(dp), parameter, public :: write_ratio = 50
  real(dp), parameter :: most_lost_seconds = 60
  integer, parameter :: by_the_clock = -1

  type, extends(plan_t), public :: schedule_t
    integer, private :: checkpoint_every = by_the_clock
    integer(i8), private :: snapshots = 0
    !> By the clock that all ranks read alike: the last step and its length; the last checkpoint and its duration.
    real(dp), private :: stepped_at = 0, step_seconds = 0, saved_at = 0, save_seconds = 0
  contains
    procedure :: follow, note_step, note_checkpoint
    procedure :: checkpoint_due, last_checkpoint_due, replaces_checkpoint, snapshot_due, snapshots_until
  end type schedule_t

contains

  subroutine follow(self, settings)
    class(schedule_t), intent(inout) :: self
    type(settings_t), intent(in) :: settings

    if (allocated(settings%checkpoint_every)) self%checkpoint_every = settings%checkpoint_every
    self%snapshots = settings%msnap
  end subroutine follow

  subroutine note_step(self, clock)
    class(schedule_t), intent(inout) :: self
    real(dp), intent(in) :: clock

    self%step_seconds = clock - self%stepped_at
    self%stepped_at = clock
  end subroutine note_step

  subroutine note_checkpoint(self, clock, seconds)
    class(schedule_t), intent(inout) :: self
    real(dp), intent(in) :: clock, seconds

    self%saved_at = clock
    self%save_seconds = seconds
  end subroutine note_checkpoint

  !> Whether a periodic checkpoint follows this step; the last step's is not one of them. By the clock it does if the
  !> next chance might come too late: after the rest of this step, another, and the write, with a tenth to spare.
  elemental logical function checkpoint_due(self, step) result(due)
    class(schedule_t), intent(in) :: self
    integer, intent(in) :: step

    if (self%checkpoint_every == by_the_clock) then
      due = self%stepped_at + 2*self%step_seconds + self%save_seconds - self%saved_at &
            > 0.9_dp*max(most_lost_seconds, write_ratio*self%save_seconds)
    else
      due = self%checkpoint_every > 0 .and. mod(step, max(self%checkpoint_every, 1)) == 0
    end if
    due = due .and. step < self%last_step
  end function checkpoint_due

  !> A run that has a checkpoint renews it at its end, so that none is older than the finished run around it.
  pure logical function last_checkpoint_due(self)
    class(schedule_t), intent(in) :: self

    last_checkpoint_due = self%checkpoint_every /= 0 .or. self%from_checkpoint
  end function last_checkpoint_due

  !> Whether the disk may have to hold two at once.
  pure logical function replaces_checkpoint(self)
    class(schedule_t), intent(in) :: self

    replaces_checkpoint = self%from_checkpoint .or. &
                          (self%checkpoint_every /= 0 .and. self%checkpoint_every < self%last_step)
  end function replaces_checkpoint

  !> They are spread evenly over the steps that were asked for, with at most one in a step.
  elemental integer(i8) function snapshots_until(self, step)
    class(schedule_t), intent(in) :: self
    integer, intent(in) :: step

    associate (asked => int(max(self%asked_steps, 1), i8))
      snapshots_until = max(step - (self%last_step - asked), 0_i8)*min(self%snapshots, asked)/asked
    end associate
  end function snapshots_until

  elemental logical function snapshot_due(self, step)
    class(schedule_t), intent(in) :: self
    integer, intent(in) :: step

    snapshot_due = self%snapshots_until(step) > self%snapshots_until(step - 1)
  end function snapshot_due
end module gs_schedule
