!> Where a rank's time goes: seconds, waiting and traffic by phase, and an optional timeline.
module gs_profile
  use omp_lib, only: omp_get_thread_num, omp_get_wtime
  use gs_kinds, only: dp, i8
  implicit none (type, external)
  private
  public :: now, time_of_day

  integer, parameter, public :: no_phase = 0, charge_phase = 1, poisson_phase = 2, smooth_phase = 3, field_phase = 4, &
                                push_phase = 5, shift_phase = 6, agree_phase = 7, sort_phase = 8, &
                                diagnostics_phase = 9, push_electrons_phase = 10, shift_electrons_phase = 11, &
                                charge_electrons_phase = 12, collide_phase = 25, barrier_phase = 26, io_phase = 27, &
                                setup_phase = 28
  integer, parameter, public :: phase_count = 28, whole_rank = -1
  integer, parameter, public :: push_impurity_phases(4) = [13, 16, 19, 22]  !< its shift and its charge follow each
  character(16), parameter, public :: phase_names(phase_count) = [character(16) :: "charge", "poisson", "smooth", &
    "field", "push", "shift", "agree", "sort", "diagnostics", "push_electrons", "shift_electrons", &
    "charge_electrons", "push_impurity1", "shift_impurity1", "charge_impurity1", "push_impurity2", "shift_impurity2", &
    "charge_impurity2", "push_impurity3", "shift_impurity3", "charge_impurity3", "push_impurity4", "shift_impurity4", &
    "charge_impurity4", "collide", "barrier", "io", "setup"]

  !> A stretch of the timeline.
  type, public :: event_t
    integer :: phase = no_phase
    logical :: is_wait = .false.
    real(dp) :: start = 0, seconds = 0
  end type event_t

  !> A tool that is told when the rank enters a phase, and when each thread starts on that phase's work.
  type, abstract, public :: watcher_t
  contains
    procedure(notice), deferred :: notice
  end type watcher_t

  abstract interface
    subroutine notice(self, phase, thread)
      import :: watcher_t
      implicit none (type, external)
      class(watcher_t), intent(inout) :: self
      integer, intent(in) :: phase, thread  !< the thread is `whole_rank` on entering
    end subroutine notice
  end interface

  type, public :: profile_t
    class(watcher_t), pointer :: watcher => null()
    real(dp) :: seconds(0:phase_count) = 0
    real(dp) :: waiting(0:phase_count) = 0              !< the part of `seconds` spent waiting for other ranks
    integer(i8) :: messages(0:phase_count) = 0          !< sends, puts and gets to other ranks
    integer(i8) :: bytes(0:phase_count) = 0
    integer(i8) :: collectives(0:phase_count) = 0       !< on groups of more than one rank
    integer(i8) :: collective_bytes(0:phase_count) = 0  !< the size of their buffers
    integer(i8) :: world_collectives(0:phase_count) = 0 !< those in which all `ranks` take part
    integer :: ranks = 1
    character(29) :: loop_began = "", loop_ended = ""   !< times of day
    type(event_t), allocatable :: events(:)
    integer :: event_count = 0
    logical :: events_dropped = .false.
    integer, private :: phase = no_phase
    real(dp), private :: entered = 0, wait_began = 0, origin = 0
  contains
    procedure :: enter, thread_starts, begin_wait, end_wait, count_message, count_collective, clear, start_trace
    procedure :: loop_seconds
    procedure, private :: record
  end type profile_t

contains

  !> Wall-clock seconds.
  real(dp) function now()
    now = omp_get_wtime()
  end function now

  !> In ISO 8601, to the millisecond and with the offset from UTC.
  character(29) function time_of_day() result(text)
    character(8) :: date
    character(10) :: time
    character(5) :: zone

    call date_and_time(date, time, zone)
    text = date(:4)//"-"//date(5:6)//"-"//date(7:)//"T"//time(:2)//":"//time(3:4)//":"//time(5:)// &
           zone(:3)//":"//zone(4:)
  end function time_of_day

  !> Ends the current phase and starts another.
  subroutine enter(self, phase)
    class(profile_t), intent(inout) :: self
    integer, intent(in) :: phase
    real(dp) :: time

    time = now()
    if (self%phase /= no_phase) then
      self%seconds(self%phase) = self%seconds(self%phase) + (time - self%entered)
      call self%record(.false., self%entered, time)
    end if
    self%phase = phase
    self%entered = time
    if (associated(self%watcher)) call self%watcher%notice(phase, whole_rank)
  end subroutine enter

  subroutine thread_starts(self)
    class(profile_t), intent(in) :: self

    if (associated(self%watcher)) call self%watcher%notice(self%phase, omp_get_thread_num())
  end subroutine thread_starts

  subroutine begin_wait(self)
    class(profile_t), intent(inout) :: self

    self%wait_began = now()
  end subroutine begin_wait

  subroutine end_wait(self)
    class(profile_t), intent(inout) :: self
    real(dp) :: time

    time = now()
    self%waiting(self%phase) = self%waiting(self%phase) + (time - self%wait_began)
    if (self%phase /= no_phase) call self%record(.true., self%wait_began, time)
  end subroutine end_wait

  subroutine count_message(self, bytes)
    class(profile_t), intent(inout) :: self
    integer(i8), intent(in) :: bytes

    self%messages(self%phase) = self%messages(self%phase) + 1
    self%bytes(self%phase) = self%bytes(self%phase) + bytes
  end subroutine count_message

  subroutine count_collective(self, ranks, words)
    class(profile_t), intent(inout) :: self
    integer, intent(in) :: ranks, words

    if (ranks == self%ranks) self%world_collectives(self%phase) = self%world_collectives(self%phase) + 1
    self%collectives(self%phase) = self%collectives(self%phase) + 1
    self%collective_bytes(self%phase) = self%collective_bytes(self%phase) + 8_i8*words
  end subroutine count_collective

  !> Forgets every time and count so far.
  subroutine clear(self)
    class(profile_t), intent(inout) :: self

    self%phase = no_phase
    self%seconds = 0
    self%waiting = 0
    self%messages = 0
    self%bytes = 0
    self%collectives = 0
    self%collective_bytes = 0
    self%world_collectives = 0
  end subroutine clear

  pure real(dp) function loop_seconds(self)
    class(profile_t), intent(in) :: self

    loop_seconds = sum(self%seconds(1:io_phase - 1))
  end function loop_seconds

  !> Keeps a timeline of the next `most` events, with now as time zero.
  subroutine start_trace(self, most)
    class(profile_t), intent(inout) :: self
    integer, intent(in) :: most

    allocate (self%events(most))
    self%origin = now()
  end subroutine start_trace

  subroutine record(self, is_wait, from, to)
    class(profile_t), intent(inout) :: self
    logical, intent(in) :: is_wait
    real(dp), intent(in) :: from, to

    if (.not. allocated(self%events)) return
    self%events_dropped = self%event_count == size(self%events)
    if (self%events_dropped) return
    self%event_count = self%event_count + 1
    self%events(self%event_count) = event_t(self%phase, is_wait, from - self%origin, to - from)
  end subroutine record
end module gs_profile
