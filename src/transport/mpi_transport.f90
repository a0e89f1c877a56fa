!> The grid's toroidal traffic by MPI messages.
module gs_mpi_transport
  use mpi_f08, only: MPI_Alltoall, MPI_Irecv, MPI_Isend, MPI_REAL8, MPI_Request, MPI_REQUEST_NULL, &
                     MPI_STATUSES_IGNORE, MPI_Waitall
  use gs_kinds, only: dp
  use gs_transport, only: hop_to, left, opposite, right, transport_t
  implicit none (type, external)
  private

  integer, parameter :: halo_tag = 100  !< plus the side; the shifters use smaller tags

  type, extends(transport_t), public :: mpi_transport_t
    type(MPI_Request), private :: requests(4) = MPI_REQUEST_NULL
    logical, private :: under_way = .false.
  contains
    procedure :: post, finish, transpose
  end type mpi_transport_t

contains

  subroutine post(self, words)
    class(mpi_transport_t), intent(inout), asynchronous :: self
    integer, intent(in) :: words(2)
    integer :: side

    do side = left, right
      if (words(side) == 0) cycle
      call MPI_Irecv(self%inbox(:, opposite(side)), words(side), MPI_REAL8, &
                     self%layout%toroidal%rank_at(-hop_to(side)), &
                     halo_tag + side, self%layout%toroidal%comm, self%requests(side))
      call MPI_Isend(self%outbox(:, side), words(side), MPI_REAL8, self%layout%toroidal%rank_at(hop_to(side)), &
                     halo_tag + side, self%layout%toroidal%comm, self%requests(2 + side))
    end do
    self%under_way = .true.
  end subroutine post

  subroutine finish(self)
    class(mpi_transport_t), intent(inout), asynchronous :: self

    if (.not. self%under_way) return
    call self%layout%profile%begin_wait()
    call MPI_Waitall(4, self%requests, MPI_STATUSES_IGNORE)
    call self%layout%profile%end_wait()
    self%under_way = .false.
  end subroutine finish

  subroutine transpose(self, sent, received)
    class(mpi_transport_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: sent(:, 0:)
    real(dp), intent(out), contiguous :: received(:, 0:)

    if (size(sent, 2) == 1) then
      received = sent
      return
    end if
    call self%layout%profile%count_collective(self%layout%toroidal%size, size(sent))
    call self%layout%profile%begin_wait()
    call MPI_Alltoall(sent, size(sent, 1), MPI_REAL8, received, size(sent, 1), MPI_REAL8, self%layout%toroidal%comm)
    call self%layout%profile%end_wait()
  end subroutine transpose
end module gs_mpi_transport
