!> How the grid's toroidal traffic travels. Every procedure is collective over all ranks.
module gs_transport
  use gs_errors, only: error_t
  use gs_ghosts, only: ghosts_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  implicit none (type, external)
  private

  !> The sides of a domain, towards smaller and larger zeta.
  integer, parameter, public :: left = 1, right = 2
  integer, parameter, public :: hop_to(2) = [-1, 1], opposite(2) = [right, left]
  integer, parameter, public :: words_per_get = 32768  !< of a transpose by coarrays

  type, abstract, public :: transport_t
    type(layout_t) :: layout
    type(ghosts_t) :: ghosts               !< the radial traffic, which is the same with every transport
    real(dp), allocatable :: outbox(:, :)  !< (word, side it goes to)
    real(dp), allocatable :: inbox(:, :)   !< (word, side it came from)
    integer, private :: sliced(2) = 0      !< the words to each side of an exchange that travels in slices
  contains
    procedure :: connect, start, start_in_slices, complete, release
    procedure, non_overridable, private :: slice_edges
    procedure(post_words), deferred :: post
    procedure(finish_exchange), deferred :: finish
    procedure(transpose_blocks), deferred :: transpose
  end type transport_t

  abstract interface
    subroutine post_words(self, words)
      import :: transport_t
      implicit none (type, external)
      class(transport_t), intent(inout), asynchronous :: self
      integer, intent(in) :: words(2)
    end subroutine post_words

    !> Waits until the inbox is full and the outbox is free. It returns at once if they already are.
    subroutine finish_exchange(self)
      import :: transport_t
      implicit none (type, external)
      class(transport_t), intent(inout), asynchronous :: self
    end subroutine finish_exchange

    !> Column d of `sent` goes to domain d, and column d of `received` comes from it.
    subroutine transpose_blocks(self, sent, received)
      import :: dp, transport_t
      implicit none (type, external)
      class(transport_t), intent(inout) :: self
      real(dp), intent(in), contiguous :: sent(:, 0:)
      real(dp), intent(out), contiguous :: received(:, 0:)
    end subroutine transpose_blocks
  end interface

contains

  subroutine connect(self, layout, ghosts, most_words, error)
    class(transport_t), intent(inout) :: self
    type(layout_t), intent(in) :: layout
    type(ghosts_t), intent(in) :: ghosts
    integer, intent(in) :: most_words  !< to one side in one exchange
    type(error_t), intent(inout) :: error
    integer :: status

    self%layout = layout
    self%ghosts = ghosts
    allocate (self%outbox(most_words, 2), stat=status)
    if (status == 0) allocate (self%inbox, mold=self%outbox, stat=status)
    if (status /= 0) call error%fail("cannot allocate memory for the halo planes")
  end subroutine connect

  !> Starts to send the first words(side) of each side's outbox. A toroidal group gives the same counts.
  subroutine start(self, words)
    class(transport_t), intent(inout), asynchronous :: self
    integer, intent(in) :: words(2)
    integer :: side

    do side = left, right
      if (self%layout%toroidal%size == 1) then
        self%inbox(:words(side), opposite(side)) = self%outbox(:words(side), side)
      else if (words(side) > 0) then
        call self%layout%profile%count_message(8_i8*words(side))
      end if
    end do
    if (self%layout%toroidal%size == 1) return
    call self%post(words)
    if (.not. self%layout%toroidal%overlap) call self%finish()
  end subroutine start

  !> As `start`, for an outbox that is the same on all ranks of a domain. Each sends one slice of it, so the load on
  !> the network between two domains does not grow with their ranks. It spoils the outbox.
  subroutine start_in_slices(self, words)
    class(transport_t), intent(inout), asynchronous :: self
    integer, intent(in) :: words(2)
    integer :: edge(0:self%layout%intradomain%size), own(2), part, side

    own = words
    if (self%layout%toroidal%size > 1 .and. self%layout%intradomain%size > 1) then
      self%sliced = words
      part = self%layout%intradomain%rank
      do side = left, right
        edge = self%slice_edges(side)
        own(side) = edge(part + 1) - edge(part)
        self%outbox(:own(side), side) = self%outbox(edge(part) + 1:edge(part + 1), side)
      end do
    end if
    call self%start(own)
  end subroutine start_in_slices

  !> Finishes an exchange, and puts its slices together if it has any.
  subroutine complete(self)
    class(transport_t), intent(inout), asynchronous :: self
    integer :: edge(0:self%layout%intradomain%size), part, side, from

    call self%finish()
    part = self%layout%intradomain%rank
    do side = left, right
      if (self%sliced(side) == 0) cycle
      edge = self%slice_edges(side)
      from = opposite(side)
      self%inbox(edge(part) + 1:edge(part + 1), from) = self%inbox(:edge(part + 1) - edge(part), from)
      call self%layout%intradomain%share_slices(edge, self%inbox(:, from))
    end do
    self%sliced = 0
  end subroutine complete

  pure function slice_edges(self, side) result(edge)
    class(transport_t), intent(in) :: self
    integer, intent(in) :: side
    integer :: edge(0:self%layout%intradomain%size), part

    edge = int(share_edge(int(self%sliced(side), i8), [(part, part=0, ubound(edge, 1))], ubound(edge, 1)))
  end function slice_edges

  subroutine release(self)
    class(transport_t), intent(inout) :: self

    if (allocated(self%inbox)) deallocate (self%outbox, self%inbox)
  end subroutine release
end module gs_transport
