!> Checks that a shifter waits for no rank beyond those that it declares. Rank 0 begins its shift only when the ranks
!> beyond them have said that they have finished theirs, so the test goes by cause and not by time.
module gs_independence
  use mpi_f08, only: MPI_BYTE, MPI_Irecv, MPI_Request, MPI_Send, MPI_STATUSES_IGNORE, MPI_Testall, MPI_Waitall
  use gs_errors, only: error_t
  use gs_factory, only: discard_shifter, make_shifter, shifter_options_t, traits_of
  use gs_group, only: group_t
  use gs_kinds, only: byte, dp
  use gs_layout, only: layout_t, new_layout
  use gs_marker, only: marker_t
  use gs_markers, only: markers_t
  use gs_profile, only: now
  use gs_route, only: routes_of
  use gs_shift, only: shift_freely
  use gs_shifter, only: max_reach, outcome_t, shifter_t, traits_t
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: check_independence

  integer, parameter :: finished_tag = 400
  real(dp), parameter :: patience = 20  !< seconds after which the test fails rather than hangs

contains

  !> Collective. The ranks form one ring; if none is beyond the shifter's reach, there is nothing to check.
  subroutine check_independence(world, name, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: name
    type(error_t), intent(inout) :: error
    class(shifter_t), allocatable :: shifter
    type(traits_t) :: traits
    type(layout_t) :: layout
    type(markers_t) :: markers
    type(outcome_t) :: outcome
    type(MPI_Request), allocatable :: words(:)
    integer(byte), asynchronous :: nothing(1)
    real(dp) :: began
    logical :: finished
    integer :: i

    traits = traits_of(name)
    if (traits%waits_within >= world%size/2) return
    layout = new_layout(world, world%size, 1, 1, .false.)
    call make_shifter(name, layout, routes_of(layout, [0.0_dp, 1.0_dp]), shifter_options_t(64, 1), shifter, error)
    if (markers%extend(2*max_reach + 1)) then
      do i = 1, markers%count()
        call markers%set(i, marker_t(zeta=(layout%toroidal%rank_at(i - max_reach - 1) + 0.5_dp)/world%size))
      end do
    end if
    associate (first => traits%waits_within + 1, last => world%size - traits%waits_within - 1)
      allocate (words(first:merge(last, 0, world%rank == 0 .and. .not. error%raised())))
      do i = first, first + size(words) - 1
        call MPI_Irecv(nothing, 0, MPI_BYTE, i, finished_tag, world%comm, words(i))
      end do
      began = now()
      do
        call MPI_Testall(size(words), words, finished, MPI_STATUSES_IGNORE)
        if (now() - began > patience .or. finished) exit
      end do
      if (.not. error%raised()) then
        call shift_freely(shifter, markers, outcome)
        if (world%rank >= first .and. world%rank <= last) then
          call MPI_Send(nothing, 0, MPI_BYTE, 0, finished_tag, world%comm)
        end if
      end if
      call MPI_Waitall(size(words), words, MPI_STATUSES_IGNORE)
      if (.not. finished) call error%fail("a late rank holds up those "//str(first)//" or more domains away")
    end associate
    call world%share_error(error)
    call discard_shifter(shifter)
    call markers%release()
    call layout%release()
  end subroutine check_independence
end module gs_independence
