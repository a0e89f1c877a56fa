!> MPI messages of packed markers, one for each lane. A message's length is its count.
module gs_mailbox
  use mpi_f08, only: MPI_BYTE, MPI_Get_count, MPI_Irecv, MPI_Isend, MPI_Request, MPI_REQUEST_NULL, MPI_Status, &
                     MPI_STATUSES_IGNORE, MPI_Waitall, MPI_Waitany, operator(/=)
  use gs_errors, only: error_t
  use gs_holes, only: holes_t
  use gs_kinds, only: byte, i8
  use gs_markers, only: longest_record, markers_t
  use gs_movers, only: max_reach
  use gs_route, only: route_t
  use gs_shifter, only: check_queues, shifter_t, transferring, unpacking, waiting
  implicit none (type, external)
  private

  type, public :: mailbox_t
    integer :: reach = 1
    integer, allocatable :: lanes(:)  !< of the route that `follow` was given
    integer(byte), allocatable :: outbox(:, :), inbox(:, :)  !< (byte, lane); a lane's arrivals come from the other side
    type(MPI_Request) :: sends(2*max_reach) = MPI_REQUEST_NULL, receives(2*max_reach) = MPI_REQUEST_NULL
  contains
    procedure :: reserve, follow, post_receives, post_receive, arrives, exchange
  end type mailbox_t

contains

  subroutine reserve(self, route, reach, capacity, error)
    class(mailbox_t), intent(out) :: self
    type(route_t), intent(in) :: route
    integer, intent(in) :: reach, capacity
    type(error_t), intent(inout) :: error
    integer :: status

    self%reach = reach
    call self%follow(route)
    allocate (self%outbox(longest_record*capacity, minval(self%lanes):maxval(self%lanes)), stat=status)
    if (status == 0) allocate (self%inbox, mold=self%outbox, stat=status)
    call check_queues(status, capacity, error)
  end subroutine reserve

  subroutine follow(self, route)
    class(mailbox_t), intent(inout) :: self
    type(route_t), intent(in) :: route

    self%lanes = route%lanes(self%reach)
  end subroutine follow

  subroutine post_receives(self, route)
    class(mailbox_t), intent(inout), asynchronous :: self
    type(route_t), intent(in) :: route
    integer :: i

    call self%follow(route)
    do i = 1, size(self%lanes)
      call self%post_receive(route, i)
    end do
  end subroutine post_receives

  !> For the i-th lane, whose messages have the tag i.
  subroutine post_receive(self, route, i)
    class(mailbox_t), intent(inout), asynchronous :: self
    type(route_t), intent(in) :: route
    integer, intent(in) :: i

    call MPI_Irecv(self%inbox(:, self%lanes(i)), size(self%inbox, 1), MPI_BYTE, route%rank_at(-self%lanes(i)), i, &
                   route%comm, self%receives(i))
  end subroutine post_receive

  !> Waits for a message in any lane, the i-th. If none is due any more, waits for the sends, and returns false.
  logical function arrives(self, shifter, i, bytes)
    class(mailbox_t), intent(inout), asynchronous :: self
    class(shifter_t), intent(inout) :: shifter
    integer, intent(out) :: i, bytes
    type(MPI_Status) :: status

    call shifter%layout%profile%begin_wait()
    arrives = any([(self%receives(i) /= MPI_REQUEST_NULL, i=1, size(self%lanes))])
    if (arrives) then
      call MPI_Waitany(size(self%lanes), self%receives, i, status)
      i = status%MPI_TAG  ! in MPICH 4.0 to 4.2.1, mpi_f08 gives an index that is off by one
      call MPI_Get_count(status, MPI_BYTE, bytes)
    else
      call MPI_Waitall(size(self%lanes), self%sends, MPI_STATUSES_IGNORE)
    end if
    call shifter%layout%profile%end_wait()
    call shifter%lap(waiting)
  end function arrives

  !> Sends every lane, and unpacks each message as it arrives.
  subroutine exchange(self, shifter, count, holes, markers)
    class(mailbox_t), intent(inout), asynchronous :: self
    class(shifter_t), intent(inout) :: shifter
    integer, intent(in) :: count(-max_reach:max_reach)
    type(holes_t), intent(inout) :: holes
    type(markers_t), intent(inout) :: markers
    integer :: i, bytes

    do i = 1, size(self%lanes)
      bytes = count(self%lanes(i))*markers%record_bytes()
      call MPI_Isend(self%outbox(:, self%lanes(i)), bytes, MPI_BYTE, shifter%route%rank_at(self%lanes(i)), i, &
                     shifter%route%comm, self%sends(i))
      call shifter%layout%profile%count_message(int(bytes, i8))
    end do
    call shifter%lap(transferring)
    do while (self%arrives(shifter, i, bytes))
      call holes%fill(markers, bytes/markers%record_bytes(), self%inbox(:, self%lanes(i)))
      call shifter%lap(unpacking)
    end do
  end subroutine exchange
end module gs_mailbox
