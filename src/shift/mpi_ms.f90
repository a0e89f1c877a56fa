!> mpi-ms: multi-hop, with OpenMP tasks that pack while the master thread runs the reduction, receives posted
!> before the holes are closed, and the count travelling with the payload.
module gs_mpi_ms
  use gs_errors, only: error_t
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: markers_t
  use gs_profile, only: now
  use gs_kinds, only: dp
  use gs_shifter, only: packing, traits_t, transferring, unpacking, waiting
  use gs_multihop, only: multihop_shifter_t
  implicit none (type, external)
  private

  !> Few enough for the runtime to queue them all; past its limit it would run them at once, on the master.
  integer, parameter :: task_count = 48

  type, extends(multihop_shifter_t), public :: mpi_ms_t
    type(mailbox_t) :: mail
  contains
    procedure :: reserve, hop, post_receives, exchange
    procedure, non_overridable, private :: pack_during_reduction
    procedure, nopass :: traits
  end type mpi_ms_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-ms", waits_within=huge(1))
  end function traits

  subroutine reserve(self, error)
    class(mpi_ms_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    call self%mail%reserve(self%route, 1, self%capacity, error)
  end subroutine reserve

  logical function hop(self, markers) result(moved)
    class(mpi_ms_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers

    call self%pack_during_reduction(markers, moved)
    if (.not. moved) return
    call self%post_receives()
    call self%holes%close_up(markers)
    call self%lap(unpacking)
    call self%exchange(markers)
  end function hop

  !> The first hop skips the reduction, since some marker always moves in a real run.
  subroutine pack_during_reduction(self, markers, anyone_moves)
    class(mpi_ms_t), intent(inout) :: self
    type(markers_t), intent(in) :: markers
    logical, intent(out) :: anyone_moves
    real(dp) :: reducing
    integer :: first, chunks_per_task

    anyone_moves = .true.
    chunks_per_task = self%movers%chunks/task_count + 1
    !$omp parallel
    !$omp masked
    do first = 1, self%movers%chunks, chunks_per_task
      !$omp task firstprivate(first)
      call self%movers%pack_chunks(markers, first, min(first + chunks_per_task - 1, self%movers%chunks), &
                                   self%mail%outbox)
      !$omp end task
    end do
    reducing = now()
    if (self%hop_number > 1) anyone_moves = self%anyone_moves()
    reducing = now() - reducing
    !$omp end masked
    !$omp end parallel
    call self%lap(packing)
    self%seconds([packing, waiting]) = self%seconds([packing, waiting]) + [-reducing, reducing]
  end subroutine pack_during_reduction

  subroutine post_receives(self)
    class(mpi_ms_t), intent(inout), asynchronous :: self

    call self%mail%post_receives(self%route)
    call self%lap(transferring)
  end subroutine post_receives

  subroutine exchange(self, markers)
    class(mpi_ms_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers

    call self%mail%exchange(self, self%movers%count, self%holes, markers)
  end subroutine exchange
end module gs_mpi_ms
