!> Injected imbalance: busy work, once in every stage, in one phase of this rank or of one of its threads.
!> And jitter: a sleep of random length after every push, on every rank.
module gs_imbalance
  use gs_kinds, only: dp, i8
  use gs_profile, only: now, phase_names, poisson_phase, watcher_t, whole_rank
  use gs_random, only: hash, new_stream, stream_t
  use gs_settings, only: settings_t
  use gs_system, only: pause_for
  implicit none (type, external)
  private
  public :: new_imbalance

  type, extends(watcher_t), public :: imbalance_t
    integer :: phase, thread
    real(dp) :: seconds, mean_sleep
    integer(i8) :: key, sleeps = 0
    logical :: due = .false.  !< set at the start of each stage
  contains
    procedure :: notice, jitter
  end type imbalance_t

contains

  pure type(imbalance_t) function new_imbalance(settings, rank) result(self)
    type(settings_t), intent(in) :: settings
    integer, intent(in) :: rank

    self = imbalance_t(findloc(phase_names == settings%imbalance_phase, .true., dim=1), settings%imbalance_thread, &
                       merge(settings%imbalance_seconds, 0.0_dp, rank == settings%imbalance_rank), &
                       settings%jitter_seconds, hash(int(settings%seed, i8), int(rank, i8)))
    if (self%phase == poisson_phase) self%thread = whole_rank  ! there no thread can take over another's work
  end function new_imbalance

  subroutine notice(self, phase, thread)
    class(imbalance_t), intent(inout) :: self
    integer, intent(in) :: phase, thread
    real(dp) :: until

    if (phase /= self%phase .or. thread /= self%thread) return
    until = now() + merge(self%seconds, 0.0_dp, self%due)
    self%due = .false.
    do while (now() < until)
    end do
  end subroutine notice

  !> The lengths are distributed exponentially.
  subroutine jitter(self)
    class(imbalance_t), intent(inout) :: self
    type(stream_t) :: stream
    real(dp) :: x

    if (self%mean_sleep <= 0) return
    self%sleeps = self%sleeps + 1
    stream = new_stream(self%key, self%sleeps)
    call stream%draw(x)
    call pause_for(-self%mean_sleep*log(max(1 - x, tiny(x))))
  end subroutine jitter
end module gs_imbalance
