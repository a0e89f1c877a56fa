!> The multi-hop family: markers move one rank a hop, until no rank of the route has any left to move.
module gs_multihop
  use gs_holes, only: holes_t
  use gs_markers, only: markers_t
  use gs_movers, only: movers_t
  use gs_shifter, only: outcome_t, packing, shifter_t
  implicit none (type, external)
  private

  type, abstract, extends(shifter_t), public :: multihop_shifter_t
    type(movers_t) :: movers
    type(holes_t) :: holes
    integer :: hop_number = 0  !< from 1
    integer :: staying = 0     !< markers before this hop's arrivals
  contains
    procedure :: shift, anyone_moves
    procedure(move_one_hop), deferred :: hop
  end type multihop_shifter_t

  abstract interface
    !> Sends the movers found, closes their holes and appends the arrivals; or returns false if the shift is over.
    logical function move_one_hop(self, markers)
      import :: markers_t, multihop_shifter_t
      implicit none (type, external)
      class(multihop_shifter_t), intent(inout), asynchronous :: self
      type(markers_t), intent(inout) :: markers
    end function move_one_hop
  end interface

contains

  !> The first hop searches all markers, and the later ones only the arrivals.
  subroutine shift(self, markers, outcome)
    class(multihop_shifter_t), intent(inout), asynchronous :: self
    type(markers_t), intent(inout) :: markers
    type(outcome_t), intent(out) :: outcome

    self%hop_number = 0
    self%staying = 0
    do
      self%hop_number = self%hop_number + 1
      call self%movers%find(self%layout, self%route, markers, self%staying + 1, 1, self%capacity, self%holes, &
                            outcome)
      self%staying = markers%count() - self%holes%count
      self%markers_sent = self%markers_sent + self%holes%count
      call self%lap(packing)
      if (.not. self%hop(markers)) return
    end do
  end subroutine shift

  !> Collective over the route: the reduction that ends the loop.
  logical function anyone_moves(self)
    class(multihop_shifter_t), intent(inout) :: self

    anyone_moves = self%route%anywhere(self%holes%count > 0)
  end function anyone_moves
end module gs_multihop
