!> mpi-shared: mpi-ss, in which a rank packs straight into the inbox of a partner on its node, through an MPI-3 shared
!> window, and then sends only the count. A partner on another node gets the markers as a message.
module gs_mpi_shared
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_ptr
  use mpi_f08, only: MPI_ADDRESS_KIND, MPI_BYTE, MPI_Comm, MPI_Comm_free, MPI_Comm_group, MPI_COMM_SELF, &
                     MPI_Comm_set_errhandler, MPI_Comm_split_type, MPI_COMM_TYPE_SHARED, MPI_ERRORS_RETURN, MPI_Group, &
                     MPI_Group_free, MPI_Group_translate_ranks, MPI_INFO_NULL, MPI_Isend, MPI_MODE_NOCHECK, &
                     MPI_SUCCESS, MPI_UNDEFINED, MPI_Win, MPI_Win_allocate_shared, MPI_Win_free, MPI_Win_lock_all, &
                     MPI_Win_shared_query, MPI_Win_sync, MPI_Win_unlock_all
  use gs_errors, only: error_t
  use gs_holes, only: holes_t
  use gs_kinds, only: byte, i8
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: longest_record, markers_t
  use gs_movers, only: movers_t
  use gs_route, only: direction_count
  use gs_shifter, only: max_reach, outcome_t, packing, shifter_t, traits_t, transferring, unpacking
  implicit none (type, external)
  private

  integer, parameter :: count_bytes = 4, piece = 1024  !< a thread packs so many markers at a time

  logical :: has_windows = .false.  !< whether MPI, as it is set up, makes shared ones

  type :: inbox_t
    integer(byte), pointer, contiguous :: bytes(:, :, :) => null()  !< (byte, the lane's number, turn + 1)
  end type inbox_t

  type, extends(shifter_t), public :: mpi_shared_t
    type(movers_t), private :: movers
    type(holes_t), private :: holes
    type(mailbox_t), private :: mail
    type(MPI_Win), allocatable, private :: window
    type(inbox_t), private :: inboxes(-max_reach:max_reach, direction_count)  !< (hops, route), of those on this node
  contains
    procedure :: start, reserve, release, shift
    procedure, nopass :: traits
    procedure, private :: open_window, send
  end type mpi_shared_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-shared")
  end function traits

  !> Open MPI makes none if its one-sided calls are confined to a network, as with `--mca osc pt2pt`.
  subroutine start(self)
    class(mpi_shared_t), intent(inout) :: self
    type(MPI_Comm) :: alone
    type(MPI_Win) :: window
    type(c_ptr) :: memory
    integer :: status

    call MPI_Comm_split_type(MPI_COMM_SELF, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, alone)
    call MPI_Comm_set_errhandler(alone, MPI_ERRORS_RETURN)
    call MPI_Win_allocate_shared(8_MPI_ADDRESS_KIND, 1, MPI_INFO_NULL, alone, memory, window, status)
    if (status == MPI_SUCCESS) call MPI_Win_free(window)
    call MPI_Comm_free(alone)
    has_windows = .not. self%layout%world%anywhere(status /= MPI_SUCCESS)
    if (has_windows) return
    call self%layout%world%say("warning: MPI's settings allow no shared window, so to mpi-shared every partner is "// &
                               "on another node")
  end subroutine start

  subroutine reserve(self, error)
    class(mpi_shared_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    call self%mail%reserve(self%route, max_reach, self%capacity, error)
    if (has_windows) call self%open_window()
  end subroutine reserve

  subroutine open_window(self)
    class(mpi_shared_t), intent(inout) :: self
    type(MPI_Comm) :: node
    type(MPI_Group) :: all_ranks, of_node
    type(c_ptr) :: memory
    integer(MPI_ADDRESS_KIND) :: extents(3), bytes
    integer :: on_node(1), unit, hops, r

    extents = [longest_record*self%capacity, size(self%mail%lanes), self%turn_count()]
    call MPI_Comm_split_type(self%layout%world%comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, node)
    allocate (self%window)
    call MPI_Win_allocate_shared(product(extents), 1, MPI_INFO_NULL, node, memory, self%window)
    call MPI_Win_lock_all(MPI_MODE_NOCHECK, self%window)
    call MPI_Comm_group(self%layout%world%comm, all_ranks)
    call MPI_Comm_group(node, of_node)
    do r = 1, size(self%routes)
      do hops = -max_reach, max_reach
        call MPI_Group_translate_ranks(all_ranks, 1, [self%routes(r)%world_rank_at(hops)], of_node, on_node)
        if (on_node(1) == MPI_UNDEFINED) cycle
        call MPI_Win_shared_query(self%window, on_node(1), bytes, unit, memory)
        call c_f_pointer(memory, self%inboxes(hops, r)%bytes, extents)
      end do
    end do
    call MPI_Group_free(all_ranks)
    call MPI_Group_free(of_node)
    call MPI_Comm_free(node)
  end subroutine open_window

  subroutine release(self)
    class(mpi_shared_t), intent(inout) :: self

    if (.not. allocated(self%window)) return
    call MPI_Win_unlock_all(self%window)
    call MPI_Win_free(self%window)
    deallocate (self%window)
  end subroutine release

  subroutine shift(self, markers, outcome)
    class(mpi_shared_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(out) :: outcome
    integer :: i, lane, bytes

    call self%next_turn()
    call self%mail%post_receives(self%route)
    call self%lap(transferring)
    call self%movers%find(self%layout, self%route, markers, 1, max_reach, self%capacity, self%holes, outcome)
    do i = 1, size(self%mail%lanes)
      call self%send(i, markers, self%movers%places_in(self%mail%lanes(i)))
    end do
    do while (self%mail%arrives(self, i, bytes))
      lane = self%mail%lanes(i)
      if (associated(self%inboxes(-lane, self%route_number)%bytes)) then
        call MPI_Win_sync(self%window)
        call self%holes%fill(markers, transfer(self%mail%inbox(:count_bytes, lane), 0), &
                             self%inboxes(0, self%route_number)%bytes(:, i, self%turn + 1))
      else
        call self%holes%fill(markers, bytes/markers%record_bytes(), self%mail%inbox(:, lane))
      end if
      call self%lap(unpacking)
    end do
    call self%holes%close_up(markers)
    call self%lap(unpacking)
    outcome%misplaced = outcome%misplaced + self%movers%forwarded
    self%markers_sent = self%markers_sent + self%holes%count
  end subroutine shift

  !> The i-th lane. The profile gets the markers' bytes, however they travel.
  subroutine send(self, i, markers, places)
    class(mpi_shared_t), intent(inout), asynchronous :: self
    integer, intent(in) :: i
    type(markers_t), intent(in) :: markers
    integer, intent(in), contiguous :: places(:)
    integer :: lane, bytes

    lane = self%mail%lanes(i)
    bytes = size(places)*markers%record_bytes()
    call self%layout%profile%count_message(int(bytes, i8))
    if (associated(self%inboxes(lane, self%route_number)%bytes)) then
      call pack(markers, places, self%inboxes(lane, self%route_number)%bytes(:, i, self%turn + 1))
      call MPI_Win_sync(self%window)
      self%mail%outbox(:count_bytes, lane) = transfer(size(places), 0_byte, count_bytes)
      bytes = count_bytes
    else
      call pack(markers, places, self%mail%outbox(:, lane))
    end if
    call self%lap(packing)
    call MPI_Isend(self%mail%outbox(:, lane), bytes, MPI_BYTE, self%route%rank_at(lane), i, self%route%comm, &
                   self%mail%sends(i))
    call self%lap(transferring)
  end subroutine send

  subroutine pack(markers, places, records)
    type(markers_t), intent(in) :: markers
    integer, intent(in), contiguous :: places(:)
    integer(byte), intent(inout), contiguous :: records(:)
    integer :: before

    !$omp parallel do if (size(places) > piece)
    do before = 0, size(places) - 1, piece
      call markers%pack(places(before + 1:min(before + piece, size(places))), &
                        records(before*markers%record_bytes() + 1:))
    end do
  end subroutine pack
end module gs_mpi_shared
