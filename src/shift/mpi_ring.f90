!> mpi-ring: GTC's original shifter. Each hop has an allreduce, and then blocking exchanges of the count and the
!> payload, to the right and then to the left.
module gs_mpi_ring
  use mpi_f08, only: MPI_BYTE, MPI_INTEGER, MPI_Sendrecv, MPI_STATUS_IGNORE
  use gs_errors, only: error_t
  use gs_kinds, only: i8
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: markers_t
  use gs_shifter, only: packing, traits_t, transferring, unpacking, waiting
  use gs_multihop, only: multihop_shifter_t
  implicit none (type, external)
  private

  type, extends(multihop_shifter_t), public :: mpi_ring_t
    type(mailbox_t), private :: mail
  contains
    procedure :: reserve, hop
    procedure, private :: pass_along
    procedure, nopass :: traits
  end type mpi_ring_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-ring", waits_within=huge(1))
  end function traits

  subroutine reserve(self, error)
    class(mpi_ring_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    call self%mail%reserve(self%route, 1, self%capacity, error)
  end subroutine reserve

  logical function hop(self, markers) result(moved)
    class(mpi_ring_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    integer :: arrived(2), i

    call self%mail%follow(self%route)
    moved = self%anyone_moves()
    call self%lap(waiting)
    if (.not. moved) return
    call self%movers%pack_all(markers, self%mail%outbox)
    call self%lap(packing)
    do i = size(self%mail%lanes), 1, -1
      arrived(i) = self%pass_along(self%mail%lanes(i), markers%record_bytes())
    end do
    call self%holes%close_up(markers)
    do i = size(self%mail%lanes), 1, -1
      call self%holes%fill(markers, arrived(i), self%mail%inbox(:, self%mail%lanes(i)))
    end do
    call self%lap(unpacking)
  end function hop

  integer function pass_along(self, lane, width) result(arrived)
    class(mpi_ring_t), intent(inout) :: self
    integer, intent(in) :: lane, width
    integer :: to, from

    to = self%route%rank_at(lane)
    from = self%route%rank_at(-lane)
    call self%layout%profile%begin_wait()
    call MPI_Sendrecv(self%movers%count(lane), 1, MPI_INTEGER, to, 0, arrived, 1, MPI_INTEGER, from, 0, &
                      self%route%comm, MPI_STATUS_IGNORE)
    call self%layout%profile%end_wait()
    call self%lap(waiting)
    call MPI_Sendrecv(self%mail%outbox(:, lane), self%movers%count(lane)*width, MPI_BYTE, to, 0, &
                      self%mail%inbox(:, lane), arrived*width, MPI_BYTE, from, 0, self%route%comm, &
                      MPI_STATUS_IGNORE)
    call self%lap(transferring)
    call self%layout%profile%count_message(0_i8)
    call self%layout%profile%count_message(int(self%movers%count(lane), i8)*width)
  end function pass_along
end module gs_mpi_ring
