!> Finds the markers that must move, and packs them. The search reads the push's notes, or else one column.
!>
!> A mover's lane is the number of ranks that its next message takes it to the right: its way to its owner, cut
!> to the shifter's reach.
module gs_movers
  use, intrinsic :: iso_fortran_env, only: int16, int8
  use gs_holes, only: holes_t
  use gs_kinds, only: byte, i8
  use gs_layout, only: layout_t
  use gs_markers, only: markers_t
  use gs_precision, only: block_size
  use gs_route, only: route_t
  use gs_shifter, only: check_queues, max_reach, outcome_t
  implicit none (type, external)
  private
  public :: scan_chunk, chunks_in, max_reach

  integer, parameter, public :: chunk_size = 4096  !< a chunk's markers stay in the L2 cache from lane to lane

  type, public :: movers_t
    integer :: chunks = 0
    integer :: count(-max_reach:max_reach) = 0   !< in each lane, of those that fit
    integer :: forwarded = 0                     !< bound beyond the reach, whether sent on or kept
    integer, allocatable, private :: place(:)      !< of the movers, chunk after chunk, and in each lane after lane
    integer, allocatable, private :: start(:)      !< (chunk): the places before its own
    integer, allocatable, private :: found(:, :)   !< (lane, chunk)
    integer, allocatable, private :: before(:, :)  !< (lane, chunk): found in earlier chunks
  contains
    procedure, non_overridable :: find, places_in, pack_chunks, pack_all
    procedure, non_overridable, private :: make_room, fitting
  end type movers_t

contains

  pure integer function chunks_in(marker_count)
    integer, intent(in) :: marker_count

    chunks_in = (marker_count + chunk_size - 1)/chunk_size
  end function chunks_in

  !> The movers of the chunk that starts at marker `first`, sorted by lane.
  pure subroutine scan_chunk(route, markers, first, reach, places, found, forwarded)
    type(route_t), intent(in) :: route
    type(markers_t), intent(in) :: markers
    integer, intent(in) :: first, reach
    integer, intent(inout), contiguous :: places(:)
    integer, intent(out) :: found(-max_reach:max_reach)
    integer, intent(inout) :: forwarded
    integer :: next(-max_reach:max_reach), count, last, b, start, hops, i
    integer(int16) :: outside(chunk_size)  ! from `first`; these two are short since a thread's stack may be small
    integer(int8) :: lane(chunk_size)
    integer(i8) :: bits

    count = 0
    last = min(first + chunk_size - 1, markers%count())
    do b = (first - 1)/block_size + 1, (last - 1)/block_size + 1
      start = (b - 1)*block_size + 1
      bits = iand(markers%leavers(route%bounds, b), maskr(min(last - start + 1, block_size), i8))
      if (start < first) bits = iand(bits, not(maskr(first - start, i8)))
      do while (bits /= 0)
        count = count + 1
        outside(count) = int(start + trailz(bits) - first, int16)
        bits = iand(bits, bits - 1)
      end do
    end do
    found = 0
    do i = 1, count
      hops = route%hops_to(markers, first + outside(i))
      lane(i) = int(min(max(hops, -reach), reach), int8)
      if (lane(i) /= hops) then
        forwarded = forwarded + 1
        if (route%keeps_far .and. reach == max_reach) lane(i) = 0
      end if
      found(lane(i)) = found(lane(i)) + 1
    end do
    found(0) = 0
    next = [(sum(found(:i - 1)) + 1, i=-max_reach, max_reach)]
    do i = 1, count
      if (lane(i) == 0) cycle
      places(next(lane(i))) = first + outside(i)
      next(lane(i)) = next(lane(i)) + 1
    end do
  end subroutine scan_chunk

  !> Searches from marker `first` on, with threads. Of each lane's movers, the first `capacity` become holes; the
  !> others stay, and are added to the outcome.
  subroutine find(self, layout, route, markers, first, reach, capacity, holes, outcome)
    class(movers_t), intent(inout) :: self
    type(layout_t), intent(in) :: layout
    type(route_t), intent(in) :: route
    type(markers_t), intent(inout) :: markers
    integer, intent(in) :: first, reach, capacity
    type(holes_t), intent(inout) :: holes
    type(outcome_t), intent(inout) :: outcome
    integer :: forwarded, piece, c, lane, start

    call holes%clear(markers)
    call markers%note_all_leavers(route%bounds, first)
    call self%make_room(route, markers, first)
    forwarded = 0
    piece = layout%piece_size(self%chunks)
    !$omp parallel reduction(+:forwarded)
    call layout%profile%thread_starts()
    !$omp do schedule(dynamic, piece)
    do c = 1, self%chunks
      call scan_chunk(route, markers, first + (c - 1)*chunk_size, reach, self%place(self%start(c) + 1:), &
                      self%found(:, c), forwarded)
    end do
    !$omp end parallel
    self%forwarded = forwarded
    self%before(:, 1) = 0
    do c = 1, self%chunks
      self%before(:, c + 1) = self%before(:, c) + self%found(:, c)
    end do
    self%count = min(self%before(:, self%chunks + 1), capacity)
    outcome%misplaced = outcome%misplaced + sum(self%before(:, self%chunks + 1) - self%count)
    outcome%capacity = max(outcome%capacity, maxval(self%before(:, self%chunks + 1)))
    do c = 1, self%chunks
      start = self%start(c)
      do lane = -reach, reach
        call holes%add(self%place(start + 1:start + self%fitting(lane, c)))
        start = start + self%found(lane, c)
      end do
    end do
  end subroutine find

  !> After an error no chunk is searched, so the shift goes through with empty messages.
  subroutine make_room(self, route, markers, first)
    class(movers_t), intent(inout) :: self
    type(route_t), intent(in) :: route
    type(markers_t), intent(inout) :: markers
    integer, intent(in) :: first
    integer :: most, status, c, b

    self%chunks = merge(0, chunks_in(markers%count() - first + 1), markers%error%raised())
    if (allocated(self%found)) then
      if (size(self%found, 2) < self%chunks) deallocate (self%start, self%found, self%before)
    end if
    if (.not. allocated(self%found)) then
      most = self%chunks + self%chunks/8
      allocate (self%found(-max_reach:max_reach, most), self%before(-max_reach:max_reach, most + 1), &
                self%start(most + 1))
    end if
    self%start(:self%chunks + 1) = 0
    !$omp parallel do private(b) if (self%chunks > 16)
    do c = 1, self%chunks
      do b = (first + (c - 1)*chunk_size - 1)/block_size + 1, &
        (min(first + c*chunk_size - 1, markers%count()) - 1)/block_size + 1
        self%start(c + 1) = self%start(c + 1) + popcnt(markers%leavers(route%bounds, b))
      end do
    end do
    do c = 1, self%chunks
      self%start(c + 1) = self%start(c + 1) + self%start(c)
    end do
    most = self%start(self%chunks + 1)
    if (allocated(self%place)) then
      if (size(self%place) >= most) return
      deallocate (self%place)
    end if
    allocate (self%place(most + most/4), stat=status)
    call check_queues(status, most, markers%error)
    if (status /= 0) self%chunks = 0
  end subroutine make_room

  pure integer function fitting(self, lane, chunk)
    class(movers_t), intent(in) :: self
    integer, intent(in) :: lane, chunk

    fitting = min(self%found(lane, chunk), max(self%count(lane) - self%before(lane, chunk), 0))
  end function fitting

  !> Of a lane's movers that fit, in the order in which they are packed.
  pure function places_in(self, lane) result(places)
    class(movers_t), intent(in) :: self
    integer, intent(in) :: lane
    integer, allocatable :: places(:)
    integer :: c

    allocate (places(self%count(lane)))
    do c = 1, self%chunks
      associate (start => self%start(c) + sum(self%found(:lane - 1, c)), before => self%before(lane, c), &
                 count => fitting(self, lane, c))
        places(before + 1:before + count) = self%place(start + 1:start + count)
      end associate
    end do
  end function places_in

  !> Threads may pack different chunks at the same time.
  subroutine pack_chunks(self, markers, first_chunk, last_chunk, outbox)
    class(movers_t), intent(in) :: self
    type(markers_t), intent(in) :: markers
    integer, intent(in) :: first_chunk, last_chunk
    integer(byte), allocatable, intent(inout) :: outbox(:, :)  !< (byte, lane); the records start at byte 1
    integer :: c, lane, start, count

    do c = first_chunk, last_chunk
      start = self%start(c)
      do lane = -max_reach, max_reach
        count = self%fitting(lane, c)
        if (count > 0) then
          call markers%pack(self%place(start + 1:start + count), &
                            outbox(self%before(lane, c)*markers%record_bytes() + 1:, lane))
        end if
        start = start + self%found(lane, c)
      end do
    end do
  end subroutine pack_chunks

  subroutine pack_all(self, markers, outbox)
    class(movers_t), intent(in) :: self
    type(markers_t), intent(in) :: markers
    integer(byte), allocatable, intent(inout) :: outbox(:, :)
    integer :: c

    !$omp parallel do schedule(dynamic, 8)
    do c = 1, self%chunks
      call self%pack_chunks(markers, c, c, outbox)
    end do
  end subroutine pack_all
end module gs_movers
