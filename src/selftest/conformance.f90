!> Checks a shifter against its promises, in seeded random cases.
!>
!> Every bit of a marker, and its zeta and psi before each shift, is a function of the case and the marker's identity.
!> So each rank can be its own serial oracle: it goes through the markers of its part to see which it must hold.
module gs_conformance
  use omp_lib, only: omp_get_max_threads, omp_set_num_threads
  use gs_agree, only: agreement_t
  use gs_errors, only: error_t
  use gs_factory, only: discard_shifter, make_shifter, shifter_options_t
  use gs_group, only: group_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, new_layout
  use gs_marker, only: hash_halves, marker_t
  use gs_markers, only: markers_t
  use gs_operands, only: at_midpoint => midpoint, start
  use gs_precision, only: block_size, wi, wp
  use gs_random, only: hash, new_stream, stream_t
  use gs_route, only: along_radius, along_zeta, routes_of
  use gs_shift, only: must_repeat, shift_freely, shift_until_placed
  use gs_shifter, only: outcome_t, shifter_t
  use gs_stash, only: stash_t
  use gs_system, only: pause_for
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: check_conformance

  integer, parameter :: shifts_a_case = 4
  integer, parameter :: few_move = 1, none_move = 2, all_move = 3, converge = 4, anywhere = 5, on_boundaries = 6, &
                        run_ahead = 7
  character(24), parameter :: pattern_names(7) = [character(24) :: "a few move", "none moves", "all move", &
    "all converge on one rank", "far jumps", "places on boundaries", "a rank runs ahead"]

  type :: case_t
    integer(i8) :: seed
    integer :: pattern, threads
    integer :: most                 !< markers that start on one rank
    type(shifter_options_t) :: options
    type(layout_t) :: layout
  contains
    procedure :: pick, count_from, marker_of, place_of, is_own
  end type case_t

contains

  !> Collective. The error names the first case that fails.
  subroutine check_conformance(world, name, cases, seed, most_threads, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: name
    integer, intent(in) :: cases, seed, most_threads
    type(error_t), intent(inout) :: error
    type(case_t) :: c
    integer :: number, usual_threads

    usual_threads = omp_get_max_threads()
    do number = 1, cases
      c = new_case(world, seed, number)
      c%threads = min(c%threads, most_threads)
      call omp_set_num_threads(c%threads)
      call run_case(c, name, error)
      call world%share_error(error)
      call error%name_source("case "//str(number)//" ("//trim(pattern_names(c%pattern))//"; npartdom "// &
                             str(c%layout%intradomain%size)//", nradial_dom "//str(c%layout%radial%size)// &
                             ", threads "//str(c%threads)//", batch "//str(c%options%batch)//", capacity "// &
                             str(c%options%capacity)//")")
      call c%layout%release()
      if (error%raised()) exit
    end do
    call omp_set_num_threads(usual_threads)
  end subroutine check_conformance

  type(case_t) function new_case(world, seed, number) result(c)
    type(group_t), intent(in) :: world
    integer, intent(in) :: seed, number
    integer, parameter :: batches(4) = [1, 3, 64, 512], sizes(4) = [2, 70, 700, 9000]
    integer, allocatable :: parts(:), patches(:)
    integer :: p, n, owners

    c%seed = hash(int(seed, i8), int(number, i8))
    c%pattern = mod(number - 1, size(pattern_names)) + 1
    c%threads = c%pick(1, 3)
    parts = [1, pack([(p, p=1, 4)], [(mod(world%size, p) == 0 .and. p < world%size, p=1, 4)])]
    p = parts(c%pick(2, size(parts)))
    owners = world%size/p
    patches = pack([(n, n=1, owners)], [(mod(owners, n) == 0, n=1, owners)])
    n = patches(c%pick(19, size(patches)))
    c%layout = new_layout(world, owners/n*c%pick(3, 3), n, p, c%pick(4, 2) == 1)
    c%options%batch = batches(c%pick(5, size(batches)))
    c%most = max(min(sizes(c%pick(6, size(sizes))), 40*c%options%batch, 100000/owners), 2)
    c%options%sync_all = c%pick(7, 4) == 1
    c%options%capacity = c%most*owners
    if (c%pattern /= run_ahead .and. c%pick(8, 2) == 1) c%options%capacity = c%pick(9, c%most/8 + 1)  ! overflows
  end function new_case

  !> The case's choice number `which`, from 1 to `choices`.
  pure integer function pick(self, which, choices)
    class(case_t), intent(in) :: self
    integer, intent(in) :: which, choices

    pick = int(modulo(hash(self%seed, int(which, i8)), int(choices, i8))) + 1
  end function pick

  !> The markers that start on a world rank. One rank in five starts empty.
  pure integer function count_from(self, rank)
    class(case_t), intent(in) :: self
    integer, intent(in) :: rank

    count_from = merge(0, self%most - self%pick(100 + 2*rank, self%most/2), self%pick(101 + 2*rank, 5) == 1)
  end function count_from

  !> A state of a marker before a shift, at the start of the step or at its midpoint. Its reals take any bits that are
  !> a normal number.
  pure type(marker_t) function marker_of(self, number, shift, midpoint) result(m)
    class(case_t), intent(in) :: self
    integer(i8), intent(in) :: number
    integer, intent(in) :: shift
    logical, intent(in) :: midpoint
    real(wp) :: x(0:5)
    integer :: i

    do i = 0, 5
      associate (bits => hash(hash(self%seed, number), 16_i8*shift + merge(i + 8, i, midpoint .and. i > 0)))
        x(i) = transfer(ibset(ibclr(transfer(bits, 0_wi), digits(x) - 1), digits(x)), x(i))
      end associate
    end do
    m = marker_t(x(1), x(2), x(3), x(4), x(5), x(0), number)
    if (midpoint .neqv. ends_at_midpoint(shift)) return
    m%zeta = self%place_of(along_zeta, number, shift)
    if (self%layout%radial%size > 1) m%psi = self%place_of(along_radius, number, shift)
  end function marker_of

  pure logical function ends_at_midpoint(shift)
    integer, intent(in) :: shift

    ends_at_midpoint = mod(shift, 2) == 1
  end function ends_at_midpoint

  !> Gives each marker the state that its identity calls for.
  subroutine set_states(c, shift, midpoint, markers)
    type(case_t), intent(in) :: c
    integer, intent(in) :: shift
    logical, intent(in) :: midpoint
    type(markers_t), intent(inout) :: markers
    integer :: i

    call markers%set_state(merge(at_midpoint, start, midpoint))
    do i = 1, markers%count()
      call markers%set(i, c%marker_of(identity_of(markers, i), shift, midpoint))
    end do
  end subroutine set_states

  logical function states_intact(c, shift, midpoint, markers) result(intact)
    type(case_t), intent(in) :: c
    integer, intent(in) :: shift
    logical, intent(in) :: midpoint
    type(markers_t), intent(inout) :: markers
    integer :: i

    call markers%set_state(merge(at_midpoint, start, midpoint))
    intact = all([(all(hash_halves(markers%get(i)) == &
                       hash_halves(c%marker_of(identity_of(markers, i), shift, midpoint))), i=1, markers%count())])
  end function states_intact

  pure integer(i8) function identity_of(markers, i)
    type(markers_t), intent(in) :: markers
    integer, intent(in) :: i
    type(marker_t) :: m

    m = markers%get(i)
    identity_of = m%identity
  end function identity_of

  !> Zeta, or psi between walls at 0 and 1.
  pure real(wp) function place_of(self, direction, number, shift) result(turns)
    class(case_t), intent(in) :: self
    integer(i8), intent(in) :: number
    integer, intent(in) :: direction, shift
    type(stream_t) :: stream
    real(dp) :: x, y
    integer :: domains, domain, edges, s

    domains = merge(self%layout%toroidal%size, self%layout%radial%size, direction == along_zeta)
    edges = merge(self%layout%plane_count, domains, direction == along_zeta)
    domain = int(shiftr(number, 32))/merge(self%layout%section%size, self%layout%intradomain%size, &
                                           direction == along_zeta)
    stream = new_stream(self%seed + direction, number)
    do s = 1, shift
      call stream%draw(x)
      call stream%draw(y)
      select case (self%pattern)
      case (few_move, run_ahead)
        if (x < 0.3_dp) domain = domain + int(x/0.3_dp*7) - 3
      case (all_move)
        domain = domain + 1 - 2*mod(s, 2)
      case (converge)
        domain = self%pick(10 + s, domains)
      case (anywhere, on_boundaries)
        domain = int(x*domains)
      case default
      end select
    end do
    turns = real((modulo(domain, domains) + 0.01_dp + 0.98_dp*y)/domains, wp)
    if (self%pattern /= on_boundaries) return
    turns = real(int(x*(edges + 1)), wp)/real(edges, wp)
    if (y < 0.3_dp .and. turns > 0) turns = nearest(turns, -1.0_wp)
    if (y > 0.7_dp .and. turns > 0 .and. turns < 1) turns = nearest(turns, 1.0_wp)
  end function place_of

  !> The domain is that of the plane at or behind zeta, and the last also has zeta = 1. An edge belongs to the patch
  !> outside it.
  pure logical function is_own(self, number, shift)
    class(case_t), intent(in) :: self
    integer(i8), intent(in) :: number
    integer, intent(in) :: shift
    integer :: k

    associate (zeta => self%place_of(along_zeta, number, shift), psi => self%place_of(along_radius, number, shift), &
               domains => self%layout%toroidal, patches => self%layout%radial)
      is_own = min(floor(zeta*self%layout%plane_count)/self%layout%own_planes, domains%size - 1) == domains%rank .and. &
               count([(psi >= real(real(k, dp)/patches%size, wp), k=1, patches%size - 1)]) == patches%rank
    end associate
  end function is_own

  subroutine run_case(c, name, error)
    type(case_t), intent(in) :: c
    character(*), intent(in) :: name
    type(error_t), intent(inout) :: error
    class(shifter_t), allocatable :: shifter
    type(markers_t) :: markers
    type(agreement_t) :: agreement
    type(outcome_t) :: outcome
    type(error_t) :: broken
    integer :: shift, i

    call make_shifter(name, c%layout, routes_of(c%layout, [0.0_dp, 1.0_dp]), c%options, shifter, error)
    if (markers%extend(c%count_from(c%layout%world%rank))) then
      do i = 1, markers%count()
        call markers%set(i, marker_t(identity=number_of(c%layout%world%rank, i)))
      end do
    end if
    do shift = 1, shifts_a_case
      if (error%raised()) exit
      call set_states(c, shift, .false., markers)
      if (ends_at_midpoint(shift)) call set_states(c, shift, .true., markers)
      if (c%pick(20 + shift, c%layout%world%size) == c%layout%world%rank + 1) then
        call pause_for(1.0e-4_dp*c%pick(30 + shift, 10))
      end if
      if (c%pattern == run_ahead) then
        call shift_freely(shifter, markers, outcome)  ! with no agreement to keep the ranks in step
      else if (shift == shifts_a_case) then
        call shift_and_repeat(c, shifter, markers, broken, error)
      else
        call shift_until_placed(shifter, markers, agreement, error)
      end if
      if (.not. broken%raised()) call ask_oracle(c, shift, markers, broken)
    end do
    call error%adopt(broken)
    call discard_shifter(shifter)
    call markers%release()
  end subroutine run_case

  !> The last shift of a case, as the electrons take theirs. Even a try that fails must leave no rank a foreign marker.
  subroutine shift_and_repeat(c, shifter, markers, broken, error)
    type(case_t), intent(in) :: c
    class(shifter_t), intent(inout) :: shifter
    type(markers_t), intent(inout) :: markers
    type(error_t), intent(inout) :: broken, error
    type(stash_t) :: before
    type(agreement_t) :: agreement
    type(outcome_t) :: outcome
    integer :: i

    call before%keep(markers)
    do
      outcome = outcome_t()
      call shift_freely(shifter, markers, outcome)
      if (.not. all([(c%is_own(identity_of(markers, i), shifts_a_case), i=1, markers%count())])) then
        call broken%fail("after a free shift, rank "//str(c%layout%world%rank)//" has a marker that is not its own")
      end if
      if (.not. must_repeat(shifter, markers, outcome, agreement, error)) return
      call before%put_back(markers)
    end do
  end subroutine shift_and_repeat

  pure integer(i8) function number_of(rank, i)
    integer, intent(in) :: rank, i

    number_of = shiftl(int(rank, i8), 32) + i
  end function number_of

  subroutine ask_oracle(c, shift, markers, error)
    type(case_t), intent(in) :: c
    integer, intent(in) :: shift
    type(markers_t), intent(inout) :: markers
    type(error_t), intent(inout) :: error
    logical, allocatable :: due(:, :)  ! (marker, rank of its part that it started on)
    character(:), allocatable :: start
    logical :: intact
    integer(i8) :: number, rank, place
    integer :: parts, origin, i

    parts = c%layout%intradomain%size
    allocate (due(c%most, 0:c%layout%world%size/parts - 1), source=.false.)
    do origin = c%layout%intradomain%rank, c%layout%world%size - 1, parts
      do i = 1, c%count_from(origin)
        due(i, origin/parts) = c%is_own(number_of(origin, i), shift)
      end do
    end do
    start = "after shift "//str(shift)//", rank "//str(c%layout%world%rank)
    if (count(due) /= markers%count()) then
      call error%fail(start//" has "//str(markers%count())//" markers instead of "//str(count(due)))
      return
    end if
    intact = states_intact(c, shift, .false., markers)
    if (intact .and. ends_at_midpoint(shift)) intact = states_intact(c, shift, .true., markers)
    do i = 1, markers%count()
      number = identity_of(markers, i)
      rank = shiftr(number, 32)
      place = ibits(number, 0, 32)
      if (rank >= c%layout%world%size .or. place < 1 .or. place > c%most .or. .not. intact) then
        call error%fail(start//" has a marker whose bits have changed")
      else if (mod(int(rank), parts) /= c%layout%intradomain%rank .or. .not. due(place, rank/parts)) then
        call error%fail(start//" has a marker twice, or one that is not its own")
      end if
      if (error%raised()) return
      due(place, rank/parts) = .false.
    end do
  end subroutine ask_oracle
end module gs_conformance
