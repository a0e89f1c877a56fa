!> What an output directory holds before a job writes to it.
module gs_earlier_run
  use gs_checkpoint, only: checkpoint_header_t, read_checkpoint_header
  use gs_deck, only: deck_t, new_deck
  use gs_errors, only: error_t
  use gs_files, only: exists, read_text
  use gs_history_file, only: read_history_deck
  use gs_json, only: quoted
  use gs_keys, only: deck_keys
  use gs_kinds, only: format_version, i8
  use gs_origin, only: origin_t
  use gs_reader, only: largest_deck_bytes, read_deck
  use gs_text, only: newline, str
  use gs_writer, only: namelist_text
  implicit none (type, external)
  private
  public :: survey, is_finished, recorded_text

  integer, parameter, public :: none = -1

  character(*), parameter :: leg_mark = "! The last leg was asked for with irun=1 mstep="
  integer, parameter :: largest_summary_bytes = 2**26

  type, public :: earlier_run_t
    character(:), allocatable :: directory
    character(:), allocatable :: evidence         !< one of the run's files; empty if there is no run
    logical :: finished = .false.
    logical :: failed = .false.                   !< by its verdict
    character(:), allocatable :: record           !< the file whose deck says what was asked for last
    character(:), allocatable :: deck             !< that deck's text
    type(origin_t) :: origin                      !< as that file has it
    integer :: last_step = none                   !< that was asked for
    integer :: leg = none                         !< the mstep of the irun=1 that asked for it
    integer(i8) :: rows = 0                       !< of the history
    logical :: has_checkpoint = .false.
    type(checkpoint_header_t) :: checkpoint
    logical :: foreign_input = .false.            !< input.nml is not as the run wrote it
    type(error_t) :: bad_record, bad_checkpoint   !< they matter only to a job that needs those files
  contains
    procedure :: same_as
  end type earlier_run_t

contains

  !> The text of input.nml, which the history and the checkpoint also keep.
  function recorded_text(resolved, origin, leg) result(text)
    type(deck_t), intent(in) :: resolved
    type(origin_t), intent(in) :: origin
    integer, intent(in) :: leg
    character(:), allocatable :: text

    text = "! gyroshift deck, format_version = "//str(format_version)//newline
    if (origin%is_branch()) then
      text = text//"! A branch from step "//str(origin%step)//" of "//quoted(origin%parent)//newline
    end if
    if (leg /= none) text = text//leg_mark//str(leg)//newline
    text = text//namelist_text(resolved, .false.)//newline
  end function recorded_text

  !> On one rank. It writes nothing.
  type(earlier_run_t) function survey(directory) result(self)
    character(*), intent(in) :: directory
    character(13), parameter :: signs(4) = [character(13) :: "trace.json", "history.h5", "checkpoint.h5", &
                                            "summary.json"]
    character(:), allocatable :: input
    type(error_t) :: bad_input
    integer :: i

    self%directory = directory
    self%evidence = ""
    do i = 1, size(signs)
      if (exists(directory//"/"//trim(signs(i)))) self%evidence = trim(signs(i))
    end do
    ! A job that failed while it was starting has left its summary, and no run.
    if (.not. any([(exists(directory//"/"//trim(signs(i))), i=1, size(signs) - 1)])) then
      if (summary_says(directory, '"stopped_by"', '"an error"')) self%evidence = ""
    end if
    self%finished = is_finished(directory)
    self%failed = summary_says(directory, '"status"', '"failed"')
    self%has_checkpoint = exists(directory//"/checkpoint.h5")
    if (self%has_checkpoint) self%checkpoint = read_checkpoint_header(directory//"/checkpoint.h5", self%bad_checkpoint)
    call read_text(directory//"/input.nml", largest_deck_bytes, input, bad_input)
    self%record = directory//"/history.h5"
    call read_history_deck(self%record, self%deck, self%origin, self%rows, self%bad_record)
    if (self%bad_record%raised() .and. self%has_checkpoint .and. .not. self%bad_checkpoint%raised()) then
      self%record = directory//"/checkpoint.h5"
      self%deck = self%checkpoint%deck
      self%origin = self%checkpoint%origin
      self%bad_record = error_t()
    end if
    self%foreign_input = exists(directory//"/input.nml") .and. (self%bad_record%raised() .or. input /= self%deck)
    if (.not. self%bad_record%raised()) call read_request(self)
  end function survey

  subroutine read_request(self)
    type(earlier_run_t), intent(inout) :: self
    type(deck_t) :: deck
    logical :: recognised
    integer :: at, status

    deck = new_deck(deck_keys())
    call read_deck(deck, self%record, self%deck, self%bad_record, recognised)
    self%last_step = deck%whole("mstep")
    at = index(self%deck, newline//leg_mark)
    if (at == 0) return
    associate (rest => self%deck(at + 1 + len(leg_mark):))
      read (rest(:index(rest, newline) - 1), *, iostat=status) self%leg
    end associate
    if (status /= 0 .or. self%leg < 0) self%leg = none
  end subroutine read_request

  logical function is_finished(directory)
    character(*), intent(in) :: directory

    is_finished = summary_says(directory, '"completed"', "true")
  end function is_finished

  logical function summary_says(directory, key, value) result(says)
    character(*), intent(in) :: directory, key, value
    character(:), allocatable :: text
    type(error_t) :: no_summary
    integer :: at

    call read_text(directory//"/summary.json", largest_summary_bytes, text, no_summary)
    at = index(text, key)
    says = at > 0
    if (.not. says) return
    associate (rest => text(at + len(key):))
      says = index(rest, value) == verify(rest, ": "//achar(9)//achar(13)//newline)
    end associate
  end function summary_says

  !> Whether no other job has been at work between two surveys.
  pure logical function same_as(self, other)
    class(earlier_run_t), intent(in) :: self
    type(earlier_run_t), intent(in) :: other

    same_as = self%evidence == other%evidence .and. (self%finished .eqv. other%finished) .and. &
              self%deck == other%deck .and. self%checkpoint%step == other%checkpoint%step
  end function same_as
end module gs_earlier_run
