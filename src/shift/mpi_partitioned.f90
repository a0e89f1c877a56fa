!> mpi-partitioned: a partitioned send to each partner, of which each thread packs a part and marks it ready.
!>
!> A partitioned message has a fixed length. So the partners first exchange their counts, and the requests last for one
!> shift; requests that lasted longer would send every lane's whole capacity.
module gs_mpi_partitioned
  use, intrinsic :: iso_c_binding, only: c_bool, c_int
  use mpi_f08, only: MPI_INTEGER, MPI_Irecv, MPI_Isend, MPI_Pready, MPI_Request, MPI_Request_free, MPI_REQUEST_NULL, &
                     MPI_STATUSES_IGNORE, MPI_Waitall, operator(/=)
  use omp_lib, only: omp_get_max_threads
  use gs_errors, only: error_t
  use gs_holes, only: holes_t
  use gs_kinds, only: byte, i8
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: markers_t
  use gs_movers, only: max_reach, movers_t
  use gs_shifter, only: outcome_t, packing, shifter_t, traits_t, transferring, unpacking, waiting
  implicit none (type, external)
  private

  integer, parameter :: most_parts = 256
  integer, parameter :: markers_in_all = 1, parts = 2, markers_a_part = 3  !< of a lane's message; the last is padded

  type, extends(shifter_t), public :: mpi_partitioned_t
    type(movers_t), private :: movers
    type(holes_t), private :: holes
    type(mailbox_t), private :: mail
    integer, private :: outgoing(3, 2*max_reach) = 0, incoming(3, 2*max_reach) = 0
    type(MPI_Request), private :: requests(4*max_reach) = MPI_REQUEST_NULL  !< each lane's send and receive
  contains
    procedure :: reserve, shift
    procedure, private :: exchange_counts, start, pack_parts, wait
    procedure, nopass :: traits
  end type mpi_partitioned_t

  interface
    integer(c_int) function gs_start_partitioned(sending, buffer, parts, bytes, partner, tag, comm) bind(c)
      import :: byte, c_bool, c_int
      implicit none (type, external)
      logical(c_bool), value :: sending
      integer(c_int), value :: parts, bytes, partner, tag, comm
      integer(byte), intent(inout) :: buffer(parts*bytes)
    end function gs_start_partitioned
  end interface

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-partitioned", threads_send=.true., waits_within=2*max_reach)
  end function traits

  !> A rank's first partitioned call in Open MPI 5 starts a collective over the world, which hangs unless every rank
  !> makes one. So each sends itself a byte.
  subroutine reserve(self, error)
    class(mpi_partitioned_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    integer(byte), asynchronous :: sent(1), received(1)

    sent = 0
    associate (rank => self%layout%world%rank, comm => self%layout%world%comm%MPI_VAL)
      self%requests(1)%MPI_VAL = gs_start_partitioned(.true._c_bool, sent, 1, 1, rank, 1, comm)
      self%requests(2)%MPI_VAL = gs_start_partitioned(.false._c_bool, received, 1, 1, rank, 1, comm)
    end associate
    call MPI_Pready(0, self%requests(1))
    call self%start_clock()
    call self%wait()
    call self%mail%reserve(self%route, max_reach, self%capacity + most_parts, error)
  end subroutine reserve

  subroutine shift(self, markers, outcome)
    class(mpi_partitioned_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(out) :: outcome
    integer :: i

    call self%mail%follow(self%route)
    call self%movers%find(self%layout, self%route, markers, 1, max_reach, self%capacity, self%holes, outcome)
    call self%lap(packing)
    call self%exchange_counts()
    call self%start(markers%record_bytes())
    do i = 1, size(self%mail%lanes)
      call self%pack_parts(i, markers, self%movers%places_in(self%mail%lanes(i)))
    end do
    call self%lap(packing)
    call self%wait()
    do i = 1, size(self%mail%lanes)
      call self%holes%fill(markers, self%incoming(markers_in_all, i), self%mail%inbox(:, self%mail%lanes(i)))
    end do
    call self%holes%close_up(markers)
    call self%lap(unpacking)
    outcome%misplaced = outcome%misplaced + self%movers%forwarded
    self%markers_sent = self%markers_sent + self%holes%count
  end subroutine shift

  subroutine exchange_counts(self)
    class(mpi_partitioned_t), intent(inout), asynchronous :: self
    integer :: i, each

    do i = 1, size(self%mail%lanes)
      associate (lane => self%mail%lanes(i), count => self%movers%count(self%mail%lanes(i)), route => self%route)
        each = max(count - 1, 0)/min(omp_get_max_threads(), most_parts) + 1
        self%outgoing(:, i) = [count, (count + each - 1)/each, each]
        call MPI_Irecv(self%incoming(:, i), 3, MPI_INTEGER, route%rank_at(-lane), 0, route%comm, self%requests(2*i))
        call MPI_Isend(self%outgoing(:, i), 3, MPI_INTEGER, route%rank_at(lane), 0, route%comm, self%requests(2*i - 1))
      end associate
      call self%layout%profile%count_message(0_i8)
    end do
    call self%wait()
  end subroutine exchange_counts

  subroutine start(self, width)
    class(mpi_partitioned_t), intent(inout), asynchronous :: self
    integer, intent(in) :: width
    integer :: i

    do i = 1, size(self%mail%lanes)
      associate (lane => self%mail%lanes(i), in => self%incoming(:, i), out => self%outgoing(:, i), route => self%route)
        if (in(parts) > 0) then
          self%requests(2*i)%MPI_VAL = gs_start_partitioned(.false._c_bool, self%mail%inbox(:, lane), in(parts), &
            in(markers_a_part)*width, route%rank_at(-lane), i, route%comm%MPI_VAL)
        end if
        if (out(parts) == 0) cycle
        self%requests(2*i - 1)%MPI_VAL = gs_start_partitioned(.true._c_bool, self%mail%outbox(:, lane), out(parts), &
          out(markers_a_part)*width, route%rank_at(lane), i, route%comm%MPI_VAL)
        call self%layout%profile%count_message(int(out(parts)*out(markers_a_part)*width, i8))
      end associate
    end do
    call self%lap(transferring)
  end subroutine start

  !> MPI takes one thread at a time.
  subroutine pack_parts(self, i, markers, places)
    class(mpi_partitioned_t), intent(inout), asynchronous :: self
    integer, intent(in) :: i
    type(markers_t), intent(in) :: markers
    integer, intent(in), contiguous :: places(:)
    integer :: part, before

    !$omp parallel do private(before) if (size(places) > 0)
    do part = 0, self%outgoing(parts, i) - 1
      before = part*self%outgoing(markers_a_part, i)
      call markers%pack(places(before + 1:min(before + self%outgoing(markers_a_part, i), size(places))), &
                        self%mail%outbox(before*markers%record_bytes() + 1:, self%mail%lanes(i)))
      !$omp critical (one_sender)
      call MPI_Pready(part, self%requests(2*i - 1))
      !$omp end critical (one_sender)
    end do
  end subroutine pack_parts

  subroutine wait(self)
    class(mpi_partitioned_t), intent(inout), asynchronous :: self
    integer :: i

    call self%layout%profile%begin_wait()
    call MPI_Waitall(size(self%requests), self%requests, MPI_STATUSES_IGNORE)
    call self%layout%profile%end_wait()
    do i = 1, size(self%requests)
      if (self%requests(i) /= MPI_REQUEST_NULL) call MPI_Request_free(self%requests(i))
    end do
    call self%lap(waiting)
  end subroutine wait
end module gs_mpi_partitioned
