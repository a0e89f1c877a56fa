!> mpi-type: mpi-ss without packing. A datatype for each lane picks its movers out of the store, column after column.
module gs_mpi_type
  use mpi_f08, only: MPI_ADDRESS_KIND, MPI_BOTTOM, MPI_BYTE, MPI_Datatype, MPI_Get_address, MPI_Isend, &
                     MPI_Type_commit, MPI_Type_create_hindexed_block, MPI_Type_create_struct, MPI_Type_free
  use gs_errors, only: error_t
  use gs_holes, only: holes_t
  use gs_kinds, only: byte, i8
  use gs_mailbox, only: mailbox_t
  use gs_markers, only: markers_t
  use gs_movers, only: max_reach, movers_t
  use gs_shifter, only: outcome_t, packing, shifter_t, traits_t, transferring, unpacking
  implicit none (type, external)
  private

  type, extends(shifter_t), public :: mpi_type_t
    type(movers_t), private :: movers
    type(holes_t), private :: holes
    type(mailbox_t), private :: mail  !< its outbox is never touched
  contains
    procedure :: reserve, shift
    procedure, private :: send
    procedure, nopass :: traits
  end type mpi_type_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("mpi-type")
  end function traits

  subroutine reserve(self, error)
    class(mpi_type_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    call self%mail%reserve(self%route, max_reach, self%capacity, error)
  end subroutine reserve

  !> No hole may be filled until MPI has read the movers.
  subroutine shift(self, markers, outcome)
    class(mpi_type_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(out) :: outcome
    integer :: arrived(2*max_reach), i, bytes

    call self%mail%post_receives(self%route)
    call self%lap(transferring)
    call self%movers%find(self%layout, self%route, markers, 1, max_reach, self%capacity, self%holes, outcome)
    do i = 1, size(self%mail%lanes)
      call self%send(i, markers)
    end do
    do while (self%mail%arrives(self, i, bytes))
      arrived(i) = bytes/markers%record_bytes()
    end do
    call self%holes%close_up(markers)
    do i = 1, size(self%mail%lanes)
      call markers%append_columns(arrived(i), self%mail%inbox(:, self%mail%lanes(i)))
    end do
    call self%lap(unpacking)
    outcome%misplaced = outcome%misplaced + self%movers%forwarded
    self%markers_sent = self%markers_sent + self%holes%count
  end subroutine shift

  subroutine send(self, i, markers)
    class(mpi_type_t), intent(inout), asynchronous :: self
    integer, intent(in) :: i
    type(markers_t), intent(in) :: markers
    type(MPI_Datatype) :: movers

    associate (lane => self%mail%lanes(i))
      movers = picking(markers, self%movers%places_in(lane))
      call self%lap(packing)
      call MPI_Isend(MPI_BOTTOM, 1, movers, self%route%rank_at(lane), i, self%route%comm, self%mail%sends(i))
      call MPI_Type_free(movers)
      call self%layout%profile%count_message(int(self%movers%count(lane), i8)*markers%record_bytes())
      call self%lap(transferring)
    end associate
  end subroutine send

  !> Neighbouring columns of one width share the type that picks the places.
  type(MPI_Datatype) function picking(markers, places) result(whole)
    type(markers_t), intent(in) :: markers
    integer, intent(in) :: places(:)
    type(MPI_Datatype), allocatable :: picks(:)
    integer(MPI_ADDRESS_KIND), allocatable :: starts(:)
    integer(byte), pointer, contiguous :: first(:)
    integer, allocatable :: widths(:)
    integer :: columns, c

    columns = merge(markers%column_count(), 0, size(places) > 0)
    allocate (picks(columns), starts(columns), widths(0:columns))
    widths = 0
    do c = 1, columns
      first => markers%column(c, 1, 1)
      call MPI_Get_address(first, starts(c))
      widths(c) = size(first)
      picks(c) = picks(max(c - 1, 1))
      if (widths(c) == widths(c - 1)) cycle
      call MPI_Type_create_hindexed_block(size(places), widths(c), (places - 1_MPI_ADDRESS_KIND)*widths(c), MPI_BYTE, &
                                          picks(c))
    end do
    call MPI_Type_create_struct(columns, spread(1, 1, columns), starts, picks, whole)
    call MPI_Type_commit(whole)
    do c = 1, columns
      if (widths(c) /= widths(c - 1)) call MPI_Type_free(picks(c))
    end do
  end function picking
end module gs_mpi_type
