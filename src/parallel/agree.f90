!> The one world reduction after every shift, which carries all that the ranks must decide together.
module gs_agree
  use gs_errors, only: error_t, no_error
  use gs_group, only: group_t
  use gs_kinds, only: dp
  use gs_profile, only: now
  implicit none (type, external)
  private
  public :: agree

  !> Each item goes in as this rank's value and comes back as the largest over all ranks.
  type, public :: agreement_t
    integer :: misplaced = 0          !< markers that are not yet on their owner
    integer :: capacity = 0           !< the queue length that would have moved them
    integer :: stop_request = 0       !< 0, or why the run should end early
    real(dp) :: largest_weight = 0
    real(dp) :: seconds = 0           !< since `began`: a clock that all ranks read alike
    real(dp) :: began = 0             !< by this rank's own clock
  end type agreement_t

contains

  !> Collective. Afterwards every rank has an error if any had.
  subroutine agree(world, agreement, error)
    type(group_t), intent(in) :: world
    type(agreement_t), intent(inout) :: agreement
    type(error_t), intent(inout) :: error
    integer, parameter :: misplaced = 1, capacity = 2, stop_request = 3, largest_weight = 4, seconds = 5, &
                          error_kind = 6
    real(dp) :: items(error_kind)

    items(misplaced) = agreement%misplaced
    items(capacity) = agreement%capacity
    items(stop_request) = agreement%stop_request
    items(largest_weight) = agreement%largest_weight
    items(seconds) = now() - agreement%began
    items(error_kind) = error%kind
    call world%maximum(items)
    agreement = agreement_t(nint(items(misplaced)), nint(items(capacity)), nint(items(stop_request)), &
                            items(largest_weight), items(seconds), agreement%began)
    if (nint(items(error_kind)) /= no_error) call world%share_error(error)
  end subroutine agree
end module gs_agree
