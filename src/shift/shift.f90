!> The loops around a shifter, which the time step, the benchmarks and the tests all use.
module gs_shift
  use gs_agree, only: agree, agreement_t
  use gs_errors, only: error_t
  use gs_kinds, only: dp, i8
  use gs_markers, only: markers_t
  use gs_profile, only: agree_phase, now
  use gs_shifter, only: all_ranks, largest_capacity, outcome_t, puts, sends, shifter_t, traits_t
  use gs_text, only: grouped
  use gs_windows, only: begin_windows, end_windows
  implicit none (type, external)
  private
  public :: shift_until_placed, shift_freely, must_repeat, set_capacity

contains

  !> Collective. Shifts along each route, agrees, and makes further passes with longer queues until every marker is
  !> on its owner.
  subroutine shift_until_placed(shifter, markers, agreement, error)
    class(shifter_t), intent(inout) :: shifter
    type(markers_t), intent(inout) :: markers
    type(agreement_t), intent(inout) :: agreement
    type(error_t), intent(inout) :: error
    type(outcome_t) :: outcome
    integer :: r

    shifter%shifts = shifter%shifts + 1
    do
      call shifter%layout%profile%enter(shifter%phase)
      outcome = outcome_t()
      do r = 1, size(shifter%routes)
        call add(outcome, follow_route(shifter, r, .false., markers))
      end do
      if (is_settled(shifter, markers, outcome, agreement, error)) return
    end do
  end subroutine shift_until_placed

  !> Waits only for the ranks that the shifter itself waits for. Afterwards this rank holds none but its own markers:
  !> if it could not place one, or has an error, it drops them all and goes on with those that arrive. So a series of
  !> these shifts must start from a copy of the markers, and end with `must_repeat`.
  subroutine shift_freely(shifter, markers, so_far)
    class(shifter_t), intent(inout) :: shifter
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(inout) :: so_far
    type(outcome_t) :: outcome
    integer :: r, pass

    shifter%shifts = shifter%shifts + 1
    call shifter%layout%profile%enter(shifter%phase)
    do r = 1, size(shifter%routes)
      do pass = 1, shifter%passes
        outcome = follow_route(shifter, r, pass == shifter%passes, markers)
      end do
      if (outcome%misplaced > 0) call markers%shrink(0)
      call add(so_far, outcome)
    end do
    if (markers%error%raised()) call markers%shrink(0)
  end subroutine shift_freely

  !> Collective. If any rank dropped markers in its free shifts, the shifter has been given longer queues or, if those
  !> were long enough, one more pass.
  logical function must_repeat(shifter, markers, so_far, agreement, error)
    class(shifter_t), intent(inout) :: shifter
    type(markers_t), intent(in) :: markers
    type(outcome_t), intent(in) :: so_far
    type(agreement_t), intent(inout) :: agreement
    type(error_t), intent(inout) :: error
    integer :: capacity

    capacity = shifter%capacity
    must_repeat = .not. is_settled(shifter, markers, so_far, agreement, error)
    if (must_repeat .and. shifter%capacity == capacity) shifter%passes = shifter%passes + 1
  end function must_repeat

  !> Collective. Whether all markers are placed, or all ranks have an error. If not, the queues grow as is wanted.
  logical function is_settled(shifter, markers, outcome, agreement, error)
    class(shifter_t), intent(inout) :: shifter
    type(markers_t), intent(in) :: markers
    type(outcome_t), intent(in) :: outcome
    type(agreement_t), intent(inout) :: agreement
    type(error_t), intent(inout) :: error

    if (markers%error%raised()) call error%adopt(markers%error)
    agreement%misplaced = outcome%misplaced
    agreement%capacity = min(outcome%capacity, largest_capacity)
    call shifter%layout%profile%enter(agree_phase)
    call agree(shifter%layout%world, agreement, error)
    if (agreement%misplaced > 0 .and. agreement%capacity > shifter%capacity .and. .not. error%raised()) then
      call shifter%layout%profile%enter(shifter%phase)
      call set_capacity(shifter, agreement%capacity + agreement%capacity/4, error)
    end if
    is_settled = agreement%misplaced == 0 .or. error%raised()
  end function is_settled

  pure subroutine add(so_far, outcome)
    type(outcome_t), intent(inout) :: so_far
    type(outcome_t), intent(in) :: outcome

    so_far = outcome_t(max(so_far%misplaced, outcome%misplaced), max(so_far%capacity, outcome%capacity))
  end subroutine add

  !> One pass, with its time and calls booked.
  type(outcome_t) function follow_route(shifter, r, keeps_far, markers) result(outcome)
    class(shifter_t), intent(inout) :: shifter
    integer, intent(in) :: r
    logical, intent(in) :: keeps_far
    type(markers_t), intent(inout) :: markers
    type(traits_t) :: traits
    integer(i8) :: before(4), made(4)
    real(dp) :: began

    began = now()
    before = counts()
    if (size(shifter%routes) > 1) shifter%route = shifter%routes(r)
    shifter%route_number = r
    shifter%route%keeps_far = keeps_far
    call shifter%start_clock()
    call shifter%shift(markers, outcome)
    made = counts() - before
    traits = shifter%traits()
    associate (d => shifter%route%direction)
      shifter%route_seconds(d) = shifter%route_seconds(d) + (now() - began)
      shifter%route_markers(d) = shifter%route_markers(d) + made(1)
      call shifter%count_calls(merge(puts, sends, traits%one_sided), int(made(2)))
      shifter%collectives([all_ranks, d]) = shifter%collectives([all_ranks, d]) + [made(3), made(4) - made(3)]
    end associate
  contains
    function counts()
      integer(i8) :: counts(4)

      associate (p => shifter%layout%profile)
        counts = [shifter%markers_sent, p%messages(shifter%phase), p%world_collectives(shifter%phase), &
                  p%collectives(shifter%phase)]
      end associate
    end function counts
  end function follow_route

  !> Collective, with the same capacity on all ranks.
  subroutine set_capacity(shifter, capacity, error)
    class(shifter_t), intent(inout) :: shifter
    integer, intent(in) :: capacity
    type(error_t), intent(inout) :: error

    call shifter%release()
    if (size(shifter%routes) == 0) return
    shifter%route = shifter%routes(maxloc(shifter%routes%size, dim=1))
    shifter%capacity = min(max(capacity, 1), largest_capacity)
    call begin_windows("shift queues of "//grouped(int(shifter%capacity, i8))//" markers")
    call shifter%reserve(error)
    call end_windows()
    call shifter%layout%world%share_error(error)
  end subroutine set_capacity
end module gs_shift
