!> Injected imbalance: busy work, once in every stage, in one phase of this rank or of one of its threads.
!> And jitter: a sleep of random length after every push, on every rank.
module gs_imbalance
  use omp_lib, only: omp_get_thread_num
  use gs_kinds, only: dp, i8
  use gs_profile, only: no_phase, now
  use gs_random, only: hash, new_stream, stream_t
  use gs_system, only: pause_for
  implicit none (type, external)
  private

  integer, parameter, public :: whole_rank = -1

  type, public :: imbalance_t
    integer :: phase = no_phase
    integer :: thread = whole_rank
    real(dp) :: seconds = 0
    integer(i8) :: sleeps = 0  !< so far
    integer(i8), private :: key = 0
    real(dp), private :: mean_sleep = 0
    logical, private :: due_in_stage = .false., due_now = .false.
  contains
    procedure :: begin_stage, begin_phase, hold_up_thread, set_jitter, jitter
    procedure, private :: work
  end type imbalance_t

contains

  subroutine begin_stage(self)
    class(imbalance_t), intent(inout) :: self

    self%due_in_stage = .true.
  end subroutine begin_stage

  subroutine begin_phase(self, phase)
    class(imbalance_t), intent(inout) :: self
    integer, intent(in) :: phase

    self%due_now = self%due_in_stage .and. phase == self%phase
    if (self%thread == whole_rank) call self%work()
  end subroutine begin_phase

  !> Every thread calls this at the top of a phase's main parallel region, before it takes its first piece of work.
  subroutine hold_up_thread(self)
    class(imbalance_t), intent(inout) :: self

    if (omp_get_thread_num() == self%thread) call self%work()
  end subroutine hold_up_thread

  subroutine set_jitter(self, mean_seconds, seed, rank)
    class(imbalance_t), intent(inout) :: self
    real(dp), intent(in) :: mean_seconds
    integer, intent(in) :: seed, rank

    self%mean_sleep = mean_seconds
    self%key = hash(int(seed, i8), int(rank, i8))
  end subroutine set_jitter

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

  subroutine work(self)
    class(imbalance_t), intent(inout) :: self
    real(dp) :: until

    if (.not. self%due_now) return
    self%due_now = .false.
    self%due_in_stage = .false.
    until = now() + self%seconds
    do while (now() < until)
    end do
  end subroutine work
end module gs_imbalance
