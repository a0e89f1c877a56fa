!> caf-atom: the queues are a coarray, slots are claimed by a remote atomic, and SYNC IMAGES ends the epoch.
!>
!> The coarrays belong to the module because a type extension may hold one only if its parent does; so one such
!> shifter exists at a time.
module gs_caf_atom
  use, intrinsic :: iso_fortran_env, only: atomic_int_kind
  use gs_caf_images, only: image_at, sync_within
  use gs_kinds, only: byte
  use gs_markers, only: longest_record
  use gs_movers, only: max_reach
  use gs_queued, only: queued_shifter_t
  use gs_shifter, only: atomics, largest_capacity, synchronisations, traits_t
  implicit none (type, external)
  private

  integer(byte), allocatable, target :: queue(:, :)[:]                 !< (byte, turn)
  integer(atomic_int_kind), allocatable, public :: counter(:)[:]       !< (turn)

  type, extends(queued_shifter_t), public :: caf_atom_t
    integer, private :: last_seen(-max_reach:max_reach) = 0  !< each lane's counter after this rank's last claim
  contains
    procedure :: open, release, claim, put, end_epoch, take
    procedure, nopass :: traits
  end type caf_atom_t

contains

  pure type(traits_t) function traits()
    traits = traits_t("caf-atom", one_sided=.true., mpi_windows=.true., batched=.true., threads_send=.true.)
  end function traits

  subroutine open(self)
    class(caf_atom_t), intent(inout) :: self

    allocate (counter(0:self%turn_count() - 1)[*])
    counter = 0
    allocate (queue(8*(longest_record*self%capacity/8 + 1), 0:self%turn_count() - 1)[*])
    sync all
  end subroutine open

  subroutine release(self)
    class(caf_atom_t), intent(inout) :: self

    self%capacity = 0
    if (allocated(queue)) deallocate (queue)
    if (allocated(counter)) deallocate (counter)
  end subroutine release

  !> By compare-and-swap, because OpenCoarrays' ATOMIC_FETCH_ADD never returns the old value (its issue 772).
  !> The first guess is the value that this rank left, which is right unless another sender came between.
  integer function claim(self, lane, count) result(before)
    class(caf_atom_t), intent(inout) :: self
    integer, intent(in) :: lane, count
    integer(atomic_int_kind) :: guess, seen, after
    integer :: image

    image = image_at(self%route, lane)
    seen = self%last_seen(lane)
    do
      guess = seen
      after = min(guess + count, 2_atomic_int_kind*largest_capacity)
      call atomic_cas(counter(self%turn)[image], seen, guess, after)
      call self%count_calls(atomics, 1)
      if (seen == guess) exit
    end do
    before = guess
    self%last_seen(lane) = after
  end function claim

  !> One contiguous put; strided ones are hundreds of times slower in OpenCoarrays.
  subroutine put(self, lane, offset, bytes)
    class(caf_atom_t), intent(inout) :: self
    integer, intent(in) :: lane, offset
    integer(byte), intent(in), contiguous :: bytes(:)
    integer :: image, turn

    image = image_at(self%route, lane)
    turn = self%turn
    queue(offset + 1:offset + size(bytes), turn)[image] = bytes
  end subroutine put

  subroutine end_epoch(self)
    class(caf_atom_t), intent(inout) :: self

    call sync_within(self%route, max_reach, self%sync_all)
    if (.not. self%sync_all) call self%count_calls(synchronisations, 1)
  end subroutine end_epoch

  subroutine take(self, bytes, claimed)
    class(caf_atom_t), intent(inout) :: self
    integer(byte), pointer, contiguous, intent(out) :: bytes(:)
    integer, intent(out) :: claimed

    bytes => queue(:, self%turn)
    claimed = counter(self%turn)
    counter(self%turn) = 0
    self%last_seen = 0
  end subroutine take
end module gs_caf_atom
