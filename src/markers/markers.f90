!> The marker store: one column for each quantity, as kernels/operands.f90 lists them, and one for the identities.
!>
!> A loop over markers takes a `view`. Shifters get opaque records or columns of bytes. Everyone else gets and sets a
!> `marker_t`. The store itself keeps its count, which state is the present one, and its notes of who is leaving.
module gs_markers
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc, c_ptr
  use gs_errors, only: error_t
  use gs_group, only: group_t
  use gs_kinds, only: byte, dp, i8
  use gs_marker, only: checksum_of, hash_halves, marker_t
  use gs_operands, only: all_columns, midpoint, mu, pad, psi, start, state_after, state_before, theta, u, w, zeta
  use gs_precision, only: block_size, is_single, real_bytes, wi, wp
  use gs_system, only: keep_pages_small, map_pages, unmap_pages
  use gs_text, only: bytes_text, grouped
  implicit none (type, external)
  private
  public :: record_bytes

  integer, parameter :: identity_words = 8/real_bytes

  !> In bytes: between steps, and at the midpoint.
  integer, parameter, public :: shortest_record = 8 + mu*real_bytes, longest_record = 8 + all_columns*real_bytes
  integer, parameter, public :: most_markers = 2**30  !< on one rank; the charge's headroom counts on it

  !> A rank owns the markers that have this column from `low` to `high`.
  type, public :: bounds_t
    integer :: column = 0
    real(wp) :: low = 0, high = 0
  end type bounds_t

  !> The markers, with their last block padded. It holds until their count or their state changes.
  type, public :: view_t
    integer :: count, blocks, now
    real(wp), pointer, contiguous :: columns(:, :)  !< for the kernels
    !> The present state and the rest, as (place in a block, block).
    real(wp), pointer, contiguous :: psi(:, :), theta(:, :), zeta(:, :), u(:, :), weight(:, :), mu(:, :)
    integer(i8), pointer, contiguous :: identity(:, :)
    !> Between steps, the midpoint's memory is lent: two reals and an integer for every marker.
    real(wp), pointer, contiguous :: spare_reals(:, :, :)
    integer, pointer, contiguous :: spare_integers(:, :)
  contains
    procedure, non_overridable :: in_block
  end type view_t

  type, public :: markers_t
    private
    !> A weight of 1 in the columns stands for this power of two, which keeps single precision within its range.
    real(dp), public :: weight_unit = 1
    type(error_t), public :: error          !< set if the store could not grow or be pushed; the run cannot go on
    integer :: length = 0, now = start
    integer :: live = mu                    !< the real columns that hold something now
    real(wp), pointer, contiguous :: reals(:, :) => null()    !< (marker, column)
    integer(i8), pointer, contiguous :: numbers(:) => null()  !< the identities; the memory starts with them
    !> Each block's markers that are out of bounds, as bits. The push notes them while they are in the cache, which
    !> saves the shift a pass through memory.
    integer(i8), allocatable :: leaving(:)
    integer :: noted_column = 0             !< of those bounds; 0 once a marker has changed its place
  contains
    procedure, non_overridable, public :: count => marker_count, view, finish_stage, set_state, reserve, extend, shrink
    procedure, non_overridable, public :: release, note_leavers, note_all_leavers, leavers
    procedure, non_overridable, public :: get, set, value_of, largest_weight, fit_unit, checksum
    procedure, non_overridable, public :: record_bytes, pack, unpack, column_count, column, append_columns
    procedure, non_overridable, public :: move, swap, permute
  end type markers_t

contains

  elemental integer function marker_count(self)
    class(markers_t), intent(in) :: self

    marker_count = self%length
  end function marker_count

  type(view_t) function view(self)
    class(markers_t), intent(inout) :: self

    view%count = self%length
    view%blocks = (self%length + block_size - 1)/block_size
    view%now = self%now
    self%noted_column = 0
    if (.not. associated(self%reals)) return
    call pad(self%reals(:, :self%live), self%length)
    view%columns => self%reals
    associate (room => size(self%numbers)/block_size)
      view%psi(1:block_size, 1:room) => self%reals(:, self%now + psi)
      view%theta(1:block_size, 1:room) => self%reals(:, self%now + theta)
      view%zeta(1:block_size, 1:room) => self%reals(:, self%now + zeta)
      view%u(1:block_size, 1:room) => self%reals(:, self%now + u)
      view%weight(1:block_size, 1:room) => self%reals(:, self%now + w)
      view%mu(1:block_size, 1:room) => self%reals(:, mu)
      view%identity(1:block_size, 1:room) => self%numbers
      call c_f_pointer(c_loc(self%reals(1, midpoint + psi)), view%spare_integers, [block_size, room])
      call c_f_pointer(c_loc(self%reals(1, midpoint + theta)), view%spare_reals, [block_size, room, 2])
    end associate
  end function view

  !> The markers of block b. Any places after them are padding.
  pure integer function in_block(self, b)
    class(view_t), intent(in) :: self
    integer, intent(in) :: b

    in_block = min(self%count - (b - 1)*block_size, block_size)
  end function in_block

  !> After a push, which has noted all leavers of these bounds.
  subroutine finish_stage(self, stage, bounds)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: stage
    type(bounds_t), intent(in) :: bounds

    if (self%now /= state_before(stage)) error stop "the stages of a step must take turns"
    call self%set_state(state_after(stage))
    self%noted_column = bounds%column
  end subroutine finish_stage

  !> Makes `start` or `midpoint` the present state, for those who make markers up.
  subroutine set_state(self, now)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: now

    self%now = now
    self%live = merge(all_columns, mu, now == midpoint)
    self%noted_column = 0
  end subroutine set_state

  !> Of the blocks with these markers, in a state. Threads may note different blocks at the same time.
  subroutine note_leavers(self, bounds, state, first, last)
    class(markers_t), intent(inout) :: self
    type(bounds_t), intent(in) :: bounds
    integer, intent(in) :: state, first, last
    integer :: b

    if (bounds%column == 0) return
    do b = (first - 1)/block_size + 1, (last - 1)/block_size + 1
      self%leaving(b) = outside(self%reals((b - 1)*block_size + 1:, state + bounds%column), bounds%low, bounds%high)
    end do
  end subroutine note_leavers

  !> From marker `first` on, unless the push has noted them. Threaded.
  subroutine note_all_leavers(self, bounds, first)
    class(markers_t), intent(inout) :: self
    type(bounds_t), intent(in) :: bounds
    integer, intent(in) :: first
    integer, parameter :: piece = 4096
    integer :: i

    if (self%noted_column == bounds%column) return
    !$omp parallel do if (self%length - first > piece)
    do i = first - mod(first - 1, block_size), self%length, piece
      call self%note_leavers(bounds, self%now, i, min(i + piece - 1, self%length))
    end do
    self%noted_column = bounds%column
  end subroutine note_all_leavers

  !> Of block b: bit i - 1 stands for its marker i.
  pure integer(i8) function leavers(self, bounds, b)
    class(markers_t), intent(in) :: self
    type(bounds_t), intent(in) :: bounds
    integer, intent(in) :: b

    if (self%noted_column == bounds%column) then
      leavers = self%leaving(b)
    else
      leavers = outside(self%reals((b - 1)*block_size + 1:, self%now + bounds%column), bounds%low, bounds%high)
    end if
    leavers = iand(leavers, maskr(min(self%length - (b - 1)*block_size, block_size), i8))
  end function leavers

  pure integer(i8) function outside(place, low, high)
    real(wp), intent(in) :: place(block_size)
    real(wp), value :: low, high
    integer, parameter :: lanes = min(bit_size(0_wi), block_size)
    integer :: i, before
    integer(wi), parameter :: bit(lanes) = [(shiftl(1_wi, i), i=0, lanes - 1)]
    integer(wi) :: bits

    outside = 0
    do before = 0, block_size - 1, lanes
      bits = 0
      do i = 1, lanes
        bits = ior(bits, iand(bit(i), ior(merge(-1_wi, 0_wi, place(before + i) < low), &
                                          merge(-1_wi, 0_wi, place(before + i) > high))))
      end do
      outside = ior(outside, shiftl(iand(int(bits, i8), maskr(lanes, i8)), before))
    end do
  end function outside

  !> Makes room for at least so many markers, or sets the error. The slack costs nothing until it is touched.
  subroutine reserve(self, needed)
    class(markers_t), intent(inout) :: self
    integer(i8), intent(in) :: needed
    type(markers_t) :: larger
    type(c_ptr) :: pages
    integer(i8) :: rows, row
    integer(i8), pointer, contiguous :: memory(:)
    integer :: c

    if (associated(self%reals)) then
      if (needed <= min(size(self%numbers) - block_size, most_markers)) return
    end if
    if (self%error%raised()) return
    if (needed > most_markers) then
      call self%error%fail(grouped(needed)//" markers are on one rank, past the limit of 2^30; use more ranks")
      return
    end if
    ! Columns start at different places within a page, so that they do not compete for the same cache sets.
    rows = 1024*((needed + needed/8)/1024 + 4) + block_size
    pages = map_pages(rows*longest_record)
    if (.not. c_associated(pages)) then
      call self%error%fail("cannot allocate "//bytes_text(real(rows*longest_record, dp))//" of memory for "// &
                           grouped(needed)//" markers; use more nodes, or a smaller micell")
      return
    end if
    call c_f_pointer(pages, memory, [rows + 1])
    larger%numbers => memory(:rows)
    call c_f_pointer(c_loc(memory(rows + 1)), larger%reals, [rows, int(all_columns, i8)])
    call keep_pages_small(c_loc(larger%numbers(needed + 1)), 8*(rows - needed))
    do c = 1, all_columns
      call keep_pages_small(c_loc(larger%reals(needed + 1, c)), real_bytes*(rows - needed))
    end do
    ! Touching the pages now keeps their faults out of the first step, and puts them near the threads that use them.
    !$omp parallel do
    do row = 1, needed, 512
      larger%reals(row, :) = 0
    end do
    if (associated(self%reals)) then
      do c = 1, self%column_count()
        call copy(self%column(c, 1, self%length), larger%column(c, 1, self%length))
      end do
      call unmap_pages(c_loc(self%numbers), size(self%numbers, kind=i8)*longest_record)
    end if
    self%numbers => larger%numbers
    self%reals => larger%reals
    self%leaving = spread(0_i8, 1, rows/block_size)
    self%noted_column = 0
  contains
    subroutine copy(from, to)
      integer(byte), intent(in), contiguous :: from(:)
      integer(byte), pointer, contiguous, intent(in) :: to(:)

      to = from
    end subroutine copy
  end subroutine reserve

  !> Adds places for more markers at the end. Returns false, with the error set, if there is no memory for them.
  logical function extend(self, more) result(done)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: more

    call self%reserve(int(self%length, i8) + more)
    done = .not. self%error%raised()
    if (done) self%length = self%length + more
    self%noted_column = 0
  end function extend

  !> Keeps the first so many.
  subroutine shrink(self, count)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: count

    self%length = min(count, self%length)
    self%noted_column = 0
  end subroutine shrink

  subroutine release(self)
    class(markers_t), intent(inout) :: self

    if (associated(self%reals)) call unmap_pages(c_loc(self%numbers), size(self%numbers, kind=i8)*longest_record)
    nullify (self%reals, self%numbers)
    self%length = 0
  end subroutine release

  !> Marker i as it is now.
  pure type(marker_t) function get(self, i) result(m)
    class(markers_t), intent(in) :: self
    integer, intent(in) :: i

    associate (x => self%reals(i, self%now + 1:))
      m = marker_t(x(psi), x(theta), x(zeta), x(u), x(w)*self%weight_unit, self%reals(i, mu), self%numbers(i))
    end associate
  end function get

  !> Threads may set different markers at the same time.
  subroutine set(self, i, m)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: i
    type(marker_t), intent(in) :: m

    self%reals(i, self%now + psi:self%now + w) = real([m%psi, m%theta, m%zeta, m%u, m%weight/self%weight_unit], wp)
    self%reals(i, mu) = real(m%mu, wp)
    self%numbers(i) = m%identity
  end subroutine set

  !> Of psi, theta, zeta, u or w, as the store has it now.
  pure real(wp) function value_of(self, column, i)
    class(markers_t), intent(in) :: self
    integer, intent(in) :: column, i

    value_of = self%reals(i, self%now + column)
  end function value_of

  !> On this rank, between steps.
  real(dp) function largest_weight(self)
    class(markers_t), intent(in) :: self

    largest_weight = 0
    if (self%length > 0) largest_weight = maxval(abs(self%reals(:self%length, w)))*self%weight_unit
  end function largest_weight

  !> Between steps. In single precision, changes the unit if the largest weight of all ranks has come far from it.
  subroutine fit_unit(self, largest)
    class(markers_t), intent(inout) :: self
    real(dp), intent(in) :: largest
    integer, parameter :: leeway_bits = 16
    integer :: bits, i

    bits = exponent(largest/self%weight_unit)
    if (.not. is_single .or. abs(bits) <= leeway_bits) return
    self%weight_unit = scale(self%weight_unit, bits)
    !$omp parallel do
    do i = 1, self%length
      self%reals(i, w) = real(self%reals(i, w)*scale(1.0_dp, -bits), wp)
    end do
  end subroutine fit_unit

  !> Collective. A hash of all markers that depends on neither their order nor their ranks.
  integer(i8) function checksum(self, world)
    class(markers_t), intent(in) :: self
    type(group_t), intent(in) :: world
    integer(i8) :: sums(2)
    integer :: i

    sums = 0
    !$omp parallel do reduction(+:sums)
    do i = 1, self%length
      sums = sums + hash_halves(self%get(i))
    end do
    checksum = checksum_of(sums, world)
  end function checksum

  !> All that must travel with a marker now.
  pure integer function record_bytes(self)
    class(markers_t), intent(in) :: self

    record_bytes = 8 + self%live*real_bytes
  end function record_bytes

  !> The records must start at a multiple of their length within an allocation.
  subroutine pack(self, places, records)
    class(markers_t), intent(in) :: self
    integer, intent(in), contiguous :: places(:)
    integer(byte), intent(inout), target :: records(record_bytes(self), size(places))
    integer(wi), pointer, contiguous :: words(:, :), numbers(:, :), reals(:, :)

    if (size(places) == 0) return
    call c_f_pointer(c_loc(records), words, [identity_words + self%live, size(places)])
    call as_words(self, numbers, reals)
    call gather_rows(size(self%numbers), numbers, reals, places, words)
  end subroutine pack

  subroutine unpack(self, places, records)
    class(markers_t), intent(inout) :: self
    integer, intent(in), contiguous :: places(:)
    integer(byte), intent(in), target :: records(record_bytes(self), size(places))
    integer(wi), pointer, contiguous :: words(:, :), numbers(:, :), reals(:, :)

    if (size(places) == 0) return
    call c_f_pointer(c_loc(records), words, [identity_words + self%live, size(places)])
    call as_words(self, numbers, reals)
    call scatter_rows(size(self%numbers), words, places, numbers, reals)
  end subroutine unpack

  !> The columns as a record has them.
  subroutine as_words(self, numbers, reals)
    type(markers_t), intent(in) :: self
    integer(wi), pointer, contiguous, intent(out) :: numbers(:, :), reals(:, :)

    call c_f_pointer(c_loc(self%numbers), numbers, [identity_words, size(self%numbers)])
    call c_f_pointer(c_loc(self%reals), reals, shape(self%reals))
  end subroutine as_words

  pure subroutine gather_rows(rows, numbers, reals, places, words)
    integer, intent(in) :: rows
    integer(wi), intent(in) :: numbers(identity_words, rows), reals(rows, all_columns)
    integer, intent(in), contiguous :: places(:)
    integer(wi), intent(out), contiguous :: words(1 - identity_words:, :)
    integer :: i, c

    do i = 1, size(places)
      words(:0, i) = numbers(:, places(i))
      do c = 1, mu
        words(c, i) = reals(places(i), c)
      end do
      if (ubound(words, 1) == mu) cycle
      do c = mu + 1, all_columns
        words(c, i) = reals(places(i), c)
      end do
    end do
  end subroutine gather_rows

  pure subroutine scatter_rows(rows, words, places, numbers, reals)
    integer, intent(in) :: rows
    integer(wi), intent(in), contiguous :: words(1 - identity_words:, :)
    integer, intent(in), contiguous :: places(:)
    integer(wi), intent(inout) :: numbers(identity_words, rows), reals(rows, all_columns)
    integer :: i, c

    do i = 1, size(places)
      numbers(:, places(i)) = words(:0, i)
      do c = 1, mu
        reals(places(i), c) = words(c, i)
      end do
      if (ubound(words, 1) == mu) cycle
      do c = mu + 1, all_columns
        reals(places(i), c) = words(c, i)
      end do
    end do
  end subroutine scatter_rows

  !> Those that must travel now. Their bytes for one marker add up to a record's.
  pure integer function column_count(self)
    class(markers_t), intent(in) :: self

    column_count = self%live + 1
  end function column_count

  !> The memory of so many markers in column c.
  function column(self, c, first, count) result(bytes)
    class(markers_t), intent(in) :: self
    integer, intent(in) :: c, first, count
    integer(byte), pointer, contiguous :: bytes(:)

    if (c == 1) then
      call c_f_pointer(c_loc(self%numbers(first)), bytes, [8_i8*count])
    else
      call c_f_pointer(c_loc(self%reals(first, c - 1)), bytes, [int(real_bytes, i8)*count])
    end if
  end function column

  !> Adds markers that come column after column, or sets the error.
  subroutine append_columns(self, count, columns)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: count
    integer(byte), intent(in), contiguous :: columns(:)
    integer(byte), pointer, contiguous :: bytes(:)
    integer :: c, taken

    if (.not. self%extend(count)) return
    taken = 0
    do c = 1, self%column_count()
      bytes => self%column(c, self%length - count + 1, count)
      bytes = columns(taken + 1:taken + size(bytes))
      taken = taken + size(bytes)
    end do
  end subroutine append_columns

  !> Copies markers to other places, of which none is among the first. Threaded.
  subroutine move(self, from, to)
    class(markers_t), intent(inout) :: self
    integer, intent(in), contiguous :: from(:), to(:)
    integer :: i, c

    !$omp parallel do private(c) if (size(from) > 512)
    do i = 1, size(from)
      self%numbers(to(i)) = self%numbers(from(i))
      do c = 1, self%live
        self%reals(to(i), c) = self%reals(from(i), c)
      end do
    end do
  end subroutine move

  !> No place may be named twice. Threaded.
  subroutine swap(self, these, those)
    class(markers_t), intent(inout) :: self
    integer, intent(in), contiguous :: these(:), those(:)
    integer(i8) :: number
    real(wp) :: held
    integer :: i, c

    self%noted_column = 0
    !$omp parallel do private(c, number, held) if (size(these) > 512)
    do i = 1, size(these)
      number = self%numbers(these(i))
      self%numbers(these(i)) = self%numbers(those(i))
      self%numbers(those(i)) = number
      do c = 1, self%live
        held = self%reals(these(i), c)
        self%reals(these(i), c) = self%reals(those(i), c)
        self%reals(those(i), c) = held
      end do
    end do
  end subroutine swap

  !> Between steps: marker i goes to place goal(i), which may be the lent integers. Threaded.
  subroutine permute(self, goal)
    class(markers_t), intent(inout) :: self
    integer, intent(in) :: goal(self%length)
    integer(i8), pointer, contiguous :: numbers(:)
    integer :: c, i

    call c_f_pointer(c_loc(self%reals(1, midpoint + u)), numbers, [self%length])  ! two columns in single precision
    !$omp parallel private(c)
    !$omp do
    do i = 1, self%length
      numbers(goal(i)) = self%numbers(i)
    end do
    !$omp do
    do i = 1, self%length
      self%numbers(i) = numbers(i)
    end do
    do c = 1, mu
      !$omp do
      do i = 1, self%length
        self%reals(goal(i), all_columns) = self%reals(i, c)
      end do
      !$omp do simd
      do i = 1, self%length
        self%reals(i, c) = self%reals(i, all_columns)
      end do
    end do
    !$omp end parallel
  end subroutine permute
end module gs_markers
