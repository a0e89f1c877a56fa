!> caf-lock: caf-atom with a lock around a plain read and write of the counter, as Fortran 2008 allows.
module gs_caf_lock
  use, intrinsic :: iso_fortran_env, only: lock_type
  use gs_caf_atom, only: caf_atom_t, counter
  use gs_caf_images, only: image_at
  use gs_shifter, only: gets, largest_capacity, puts, synchronisations, traits_t
  implicit none (type, external)
  private

  type(lock_type), allocatable :: guard[:]  !< kept once made, since flang cannot deallocate a lock

  type, extends(caf_atom_t), public :: caf_lock_t
  contains
    procedure :: open, claim
    procedure, nopass :: traits
  end type caf_lock_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("caf-lock", one_sided=.true., mpi_windows=.true., batched=.true., threads_send=.true.)
  end function traits

  subroutine open(self)
    class(caf_lock_t), intent(inout) :: self

    if (.not. allocated(guard)) allocate (guard[*])
    call self%caf_atom_t%open()
  end subroutine open

  integer function claim(self, lane, count) result(before)
    class(caf_lock_t), intent(inout) :: self
    integer, intent(in) :: lane, count
    integer :: image, turn

    image = image_at(self%route, lane)
    turn = self%turn
    lock (guard[image])
    before = counter(turn)[image]
    counter(turn)[image] = min(before + count, 2*largest_capacity)
    unlock (guard[image])
    call self%count_calls(gets, 1)
    call self%count_calls(puts, 1)
    call self%count_calls(synchronisations, 2)
  end function claim
end module gs_caf_lock
