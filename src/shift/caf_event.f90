!> caf-event: caf-atom with Fortran 2018 events in place of SYNC IMAGES.
module gs_caf_event
  use, intrinsic :: iso_fortran_env, only: event_type
  use gs_caf_atom, only: caf_atom_t
  use gs_caf_images, only: images_within
  use gs_movers, only: max_reach
  use gs_route, only: direction_count
  use gs_shifter, only: synchronisations, traits_t
  implicit none (type, external)
  private

  !> One for each queue, so that the post of a neighbour that runs ahead is not taken for a slow one's. They are
  !> kept once made, since flang cannot deallocate an event; every epoch leaves them at zero.
  type(event_type), allocatable :: all_sent(:)[:]

  type, extends(caf_atom_t), public :: caf_event_t
  contains
    procedure :: open, end_epoch
    procedure, nopass :: traits
  end type caf_event_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("caf-event", one_sided=.true., mpi_windows=.true., batched=.true., threads_send=.true.)
  end function traits

  subroutine open(self)
    class(caf_event_t), intent(inout) :: self

    if (.not. allocated(all_sent)) allocate (all_sent(2*direction_count)[*])
    call self%caf_atom_t%open()
  end subroutine open

  subroutine end_epoch(self)
    class(caf_event_t), intent(inout) :: self
    integer, allocatable :: neighbours(:)
    integer :: i, which, image

    allocate (neighbours, source=images_within(self%route, max_reach))
    which = self%turn + 1
    call self%layout%profile%begin_wait()
    do i = 1, size(neighbours)
      image = neighbours(i)
      event post (all_sent(which)[image])
    end do
    event wait (all_sent(which), until_count=size(neighbours))
    call self%layout%profile%end_wait()
    call self%count_calls(synchronisations, size(neighbours) + 1)
  end subroutine end_epoch
end module gs_caf_event
