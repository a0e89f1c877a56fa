!> shmem: caf-atom on OpenSHMEM, whose processing elements are the world's ranks. Slots are claimed by a true
!> fetch-and-add, and an atomic to each partner ends the epoch.
module gs_shmem
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_int, c_int8_t, c_loc, c_long, c_null_ptr, &
                                         c_ptr, c_size_t
  use gs_errors, only: error_t
  use gs_kinds, only: byte
  use gs_markers, only: longest_record
  use gs_queued, only: queued_shifter_t
  use gs_shifter, only: atomics, max_reach, synchronisations, traits_t
  implicit none (type, external)
  private

  !> A queue starts with two words on a cache line of their own: its slots claimed, and the partners that have finished.
  integer, parameter :: header_bytes = 64, slots = 1, finished = 2

  !> Of the symmetric heap: the least, and its room for queues longer than the first.
  integer(c_size_t), parameter :: least_heap = 2**28, growth = 8

  type, extends(queued_shifter_t), public :: shmem_t
    type(c_ptr), private :: memory = c_null_ptr
    integer(byte), pointer, contiguous, private :: queues(:, :) => null()   !< (byte, turn + 1)
    integer(c_long), pointer, contiguous, private :: words(:, :) => null()  !< the same memory
  contains
    procedure :: start, reserve, open, release, claim, put, end_epoch, take
    procedure, nopass :: traits, finish
    procedure, private :: queue_bytes, add
  end type shmem_t

  interface
    subroutine gs_shmem_start(heap_bytes) bind(c)
      import :: c_size_t
      implicit none (type, external)
      integer(c_size_t), value :: heap_bytes
    end subroutine gs_shmem_start

    subroutine gs_shmem_wait_for(word, least) bind(c)
      import :: c_long, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: word
      integer(c_long), value :: least
    end subroutine gs_shmem_wait_for

    type(c_ptr) function shmem_malloc(bytes) bind(c)
      import :: c_ptr, c_size_t
      implicit none (type, external)
      integer(c_size_t), value :: bytes
    end function shmem_malloc

    subroutine shmem_free(memory) bind(c)
      import :: c_ptr
      implicit none (type, external)
      type(c_ptr), value :: memory
    end subroutine shmem_free

    integer(c_long) function shmem_long_atomic_fetch_add(word, term, rank) bind(c)
      import :: c_int, c_long, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: word
      integer(c_long), value :: term
      integer(c_int), value :: rank
    end function shmem_long_atomic_fetch_add

    subroutine shmem_putmem(to, bytes, count, rank) bind(c)
      import :: c_int, c_int8_t, c_ptr, c_size_t
      implicit none (type, external)
      type(c_ptr), value :: to
      integer(c_size_t), value :: count
      integer(c_int8_t), intent(in) :: bytes(count)
      integer(c_int), value :: rank
    end subroutine shmem_putmem

    subroutine shmem_quiet() bind(c)
      implicit none (type, external)
    end subroutine shmem_quiet

    subroutine shmem_finalize() bind(c)
      implicit none (type, external)
    end subroutine shmem_finalize
  end interface

contains

  pure type(traits_t) function traits()
    traits = traits_t("shmem", one_sided=.true., batched=.true., threads_send=.true.)
  end function traits

  subroutine start(self)
    class(shmem_t), intent(inout) :: self

    call gs_shmem_start(max(least_heap, growth*self%turn_count()*self%queue_bytes()))
  end subroutine start

  !> In Open MPI it ends MPI too.
  subroutine finish()
    call shmem_finalize()
  end subroutine finish

  pure integer(c_size_t) function queue_bytes(self)
    class(shmem_t), intent(in) :: self

    queue_bytes = header_bytes*(2 + longest_record*self%capacity/header_bytes)
  end function queue_bytes

  subroutine reserve(self, error)
    class(shmem_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    call self%reserve_batches(error)
    if (error%raised()) return
    call self%open()
    if (c_associated(self%memory)) return
    call error%fail("cannot allocate memory for shift queues in OpenSHMEM's heap; raise SHMEM_SYMMETRIC_HEAP_SIZE")
  end subroutine reserve

  subroutine open(self)
    class(shmem_t), intent(inout) :: self

    self%memory = shmem_malloc(self%turn_count()*self%queue_bytes())
    if (.not. c_associated(self%memory)) return
    call c_f_pointer(self%memory, self%queues, [self%queue_bytes(), int(self%turn_count(), c_size_t)])
    call c_f_pointer(self%memory, self%words, [self%queue_bytes()/8, int(self%turn_count(), c_size_t)])
    self%words(:finished, :) = 0
    call self%layout%world%barrier()
  end subroutine open

  subroutine release(self)
    class(shmem_t), intent(inout) :: self

    if (c_associated(self%memory)) call shmem_free(self%memory)
    self%memory = c_null_ptr
  end subroutine release

  integer(c_long) function add(self, lane, word, term) result(before)
    class(shmem_t), intent(inout) :: self
    integer, intent(in) :: lane, word, term

    before = shmem_long_atomic_fetch_add(c_loc(self%words(word, self%turn + 1)), int(term, c_long), &
                                         self%route%world_rank_at(lane))
    call self%count_calls(atomics, 1)
  end function add

  integer function claim(self, lane, count) result(before)
    class(shmem_t), intent(inout) :: self
    integer, intent(in) :: lane, count

    before = int(min(self%add(lane, slots, count), int(huge(1), c_long)))
  end function claim

  subroutine put(self, lane, offset, bytes)
    class(shmem_t), intent(inout) :: self
    integer, intent(in) :: lane, offset
    integer(byte), intent(in), contiguous :: bytes(:)

    call shmem_putmem(c_loc(self%queues(header_bytes + offset + 1, self%turn + 1)), bytes, size(bytes, kind=c_size_t), &
                      self%route%world_rank_at(lane))
  end subroutine put

  subroutine end_epoch(self)
    class(shmem_t), intent(inout) :: self
    integer, allocatable :: lanes(:)
    integer(c_long) :: before
    integer :: i

    allocate (lanes, source=self%route%lanes(max_reach))
    call self%layout%profile%begin_wait()
    call shmem_quiet()
    call self%count_calls(synchronisations, merge(1, 2, self%sync_all))
    if (.not. self%sync_all) then
      do i = 1, size(lanes)
        before = self%add(lanes(i), finished, 1)
      end do
      call gs_shmem_wait_for(c_loc(self%words(finished, self%turn + 1)), size(lanes, kind=c_long))
    end if
    call self%layout%profile%end_wait()
    if (self%sync_all) call self%layout%world%barrier()
  end subroutine end_epoch

  !> No partner touches this queue again before the route's next epoch has ended.
  subroutine take(self, bytes, claimed)
    class(shmem_t), intent(inout) :: self
    integer(byte), pointer, contiguous, intent(out) :: bytes(:)
    integer, intent(out) :: claimed

    claimed = int(min(self%words(slots, self%turn + 1), int(huge(1), c_long)))
    self%words(:finished, self%turn + 1) = 0
    bytes => self%queues(header_bytes + 1:, self%turn + 1)
  end subroutine take
end module gs_shmem
