!> The trials of several shifters on the same work, as `compare` and `bench shift` print and store them.
module gs_contest
  use gs_errors, only: error_t
  use gs_group, only: group_t
  use gs_json, only: json_t
  use gs_kinds, only: dp, i8
  use gs_paired_test, only: error_rate, fewest_rounds, p_value
  use gs_profile, only: agree_phase, barrier_phase, push_impurity_phases, shift_electrons_phase, shift_phase
  use gs_random, only: new_stream, stream_t
  use gs_route, only: along_radius, along_zeta
  use gs_shifter, only: all_ranks, call_kinds, call_names, last_group, max_reach, part_count, part_names, shifter_t
  use gs_text, only: fixed, grouped, hex, newline, only_if, padded, right, rounded, str
  implicit none (type, external)
  private
  public :: begin_trial

  !> A trial's times: of the slowest rank, and then means over the ranks.
  integer, parameter :: shift_time = 1, loop_time = 2, free_time = 3, ion_time = 4, electron_time = 5, &
                        toroidal_time = 6, radial_time = 7, first_part = 8
  integer, parameter :: barrier_time = first_part + part_count, agree_time = barrier_time + 1, time_count = agree_time

  type, public :: entrant_t
    character(:), allocatable :: name
    character(:), allocatable :: label          !< the name, with any setting that is swept
    integer :: batch = 0                        !< 0 if it has none
    integer :: threads = 1
    real(dp), allocatable :: times(:, :)        !< (time, round)
    integer(i8), allocatable :: checksums(:)    !< (round)
    integer(i8) :: markers = 0, radially = 0, bytes = 0, messages = 0, collectives = 0  !< of a trial, over all ranks
    real(dp) :: calls(call_kinds) = 0, group_calls(all_ranks:last_group) = 0  !< for a rank and shift
    integer :: group_sizes(all_ranks:last_group) = 0
  contains
    procedure :: record, rounds, median
  end type entrant_t

  type, public :: contest_t
    type(entrant_t), allocatable :: entrants(:)
    logical :: whole_steps = .false.            !< whether the loop is the real time step
    logical :: two_species = .false., two_directions = .false.
  contains
    procedure :: enter, in_turn, say, add_to, check
    procedure, private :: baseline, within_noise, say_apart, say_calls
  end type contest_t

contains

  subroutine enter(self, name, label, batch, threads)
    class(contest_t), intent(inout) :: self
    character(*), intent(in) :: name, label
    integer, intent(in) :: batch, threads
    type(entrant_t) :: entrant

    entrant%name = name
    entrant%label = label
    entrant%batch = batch
    entrant%threads = threads
    allocate (entrant%times(time_count, 0), entrant%checksums(0))
    if (.not. allocated(self%entrants)) allocate (self%entrants(0))
    self%entrants = [self%entrants, entrant]
  end subroutine enter

  !> The entrants of a round, shuffled, so that what a place or a predecessor does to a time is noise and no bias.
  pure function order(self, round)
    class(contest_t), intent(in) :: self
    integer, intent(in) :: round
    integer :: order(size(self%entrants))
    type(stream_t) :: stream
    real(dp) :: x
    integer :: i, j

    order = [(i, i=1, size(order))]
    stream = new_stream(0_i8, int(round, i8))
    do i = size(order), 2, -1
      call stream%draw(x)
      j = 1 + int(x*i)
      order([i, j]) = [order(j), order(i)]
    end do
  end function order

  pure integer function in_turn(self, round, place)
    class(contest_t), intent(in) :: self
    integer, intent(in) :: round, place

    associate (entrants => order(self, round))
      in_turn = entrants(place)
    end associate
  end function in_turn

  !> Collective. Sets all clocks and counts to zero.
  subroutine begin_trial(shifter)
    class(shifter_t), intent(inout) :: shifter

    call shifter%layout%world%barrier()
    call shifter%layout%profile%clear()
    call shifter%clear_counts()
  end subroutine begin_trial

  !> Collective.
  subroutine record(self, shifter, checksum, free_seconds)
    class(entrant_t), intent(inout) :: self
    class(shifter_t), intent(in) :: shifter
    integer(i8), intent(in) :: checksum
    real(dp), intent(in) :: free_seconds  !< of this rank, for the same steps without barriers
    real(dp) :: times(time_count)
    integer, parameter :: ions_shifts(*) = [shift_phase, push_impurity_phases + 1], &
                          shifts(*) = [ions_shifts, shift_electrons_phase]
    integer :: part, k

    associate (world => shifter%layout%world, p => shifter%layout%profile)
      times(shift_time) = world%largest(sum(p%seconds(shifts)))
      times(ion_time) = world%largest(sum(p%seconds(ions_shifts)))
      times(electron_time) = world%largest(p%seconds(shift_electrons_phase))
      times(toroidal_time) = world%largest(shifter%route_seconds(along_zeta))
      times(radial_time) = world%largest(shifter%route_seconds(along_radius))
      self%radially = world%total(shifter%route_markers(along_radius))
      times(loop_time) = world%largest(p%loop_seconds())
      times(free_time) = world%largest(free_seconds)
      do k = 1, call_kinds
        self%calls(k) = real(world%total(shifter%calls(k)), dp)/(world%size*max(shifter%shifts, 1_i8))
      end do
      do k = all_ranks, last_group
        self%group_calls(k) = real(world%total(shifter%collectives(k)), dp)/(world%size*max(shifter%shifts, 1_i8))
      end do
      associate (routes => [shifter%layout%toroidal%size, shifter%layout%radial%size])
        self%group_sizes = [world%size, routes, min(routes, 2*max_reach + 1)]
      end associate
      do part = 1, part_count
        times(first_part + part - 1) = world%mean(shifter%seconds(part))
      end do
      times(barrier_time) = world%mean(p%seconds(barrier_phase))
      times(agree_time) = world%mean(p%seconds(agree_phase))
      self%markers = world%total(shifter%markers_sent)
      self%bytes = world%total(sum(p%bytes(shifts)))
      self%messages = world%total(sum(p%messages(shifts)))
      self%collectives = world%total(sum(p%collectives(shifts)))
    end associate
    self%times = reshape([self%times, times], [time_count, self%rounds() + 1])
    self%checksums = [self%checksums, checksum]
  end subroutine record

  pure integer function rounds(self)
    class(entrant_t), intent(in) :: self

    rounds = size(self%checksums)
  end function rounds

  pure real(dp) function median(self, time)
    class(entrant_t), intent(in) :: self
    integer, intent(in) :: time
    integer :: at_most(self%rounds()), i

    associate (values => self%times(time, :), n => self%rounds())
      at_most = [(count(values <= values(i)), i=1, n)]
      median = (minval(values, at_most >= (n + 1)/2) + minval(values, at_most >= n/2 + 1))/2
    end associate
  end function median

  !> What an entrant is measured against: mpi-ms with as many threads or, if that has not run, the first that has.
  pure integer function baseline(self, e)
    class(contest_t), intent(in) :: self
    integer, intent(in) :: e
    logical :: alike(size(self%entrants)), named(size(self%entrants))
    integer :: i

    alike = [(self%entrants(i)%threads == self%entrants(e)%threads .and. self%entrants(i)%rounds() > 0, &
              i=1, size(alike))]
    named = [(self%entrants(i)%name == "mpi-ms", i=1, size(alike))]
    baseline = findloc(alike .and. (named .or. .not. any(alike .and. named)), .true., dim=1)
  end function baseline

  !> Of the difference between an entrant's shift times and its baseline's.
  pure real(dp) function chance(self, e)
    class(contest_t), intent(in) :: self
    integer, intent(in) :: e
    integer :: i

    chance = p_value(self%entrants(e)%times(shift_time, :), self%entrants(baseline(self, e))%times(shift_time, :), &
                     max(count([(baseline(self, i) /= i, i=1, size(self%entrants))]), 1))
  end function chance

  pure logical function within_noise(self, e)
    class(contest_t), intent(in) :: self
    integer, intent(in) :: e

    within_noise = chance(self, e) > error_rate
  end function within_noise

  pure real(dp) function ratio(self, e)
    type(contest_t), intent(in) :: self
    integer, intent(in) :: e

    ratio = self%entrants(e)%median(shift_time)/max(self%entrants(self%baseline(e))%median(shift_time), 1.0e-9_dp)
  end function ratio

  subroutine say(self, world)
    class(contest_t), intent(in) :: self
    type(group_t), intent(in) :: world
    character(:), allocatable :: line
    integer :: width, e, t

    width = maxval([(len(self%entrants(e)%label), e=1, size(self%entrants)), 9])
    line = padded("shifter", width)//right("shift ms: median (range)", 32)
    if (self%whole_steps) line = line//right("loop ms: median (range)", 32)//right("running free", 32)
    call world%say(newline//line//"  shift time against "//self%entrants(self%baseline(1))%name)
    do e = 1, size(self%entrants)
      line = padded(self%entrants(e)%label, width)//right(spread_text(self%entrants(e), shift_time), 32)
      if (self%whole_steps) line = line//right(spread_text(self%entrants(e), loop_time), 32)// &
                                   right(spread_text(self%entrants(e), free_time), 32)
      line = line//"  "//fixed(ratio(self, e), 2)
      if (self%baseline(e) /= e .and. self%within_noise(e)) line = line//" (within the noise)"
      call world%say(line)
    end do
    if (self%two_species) call self%say_apart(world, width, ion_time, ["ions'     ", "electrons'"])
    if (self%two_directions) call self%say_apart(world, width, toroidal_time, ["toroidal", "radial  "])
    call world%say(newline//"Milliseconds, mean over ranks; the barrier is the wait for a slower "// &
                   trim(merge("push", "rank", self%whole_steps))//", and like agree is no part of the shift:")
    call world%say(padded("shifter", width)//" find+pack  transfer      wait    unpack   barrier     agree"// &
                   "        markers            bytes   messages  checksum")
    do e = 1, size(self%entrants)
      associate (entrant => self%entrants(e))
        line = padded(entrant%label, width)
        do t = first_part, time_count
          line = line//right(fixed(1000*entrant%median(t), 2), 10)
        end do
        call world%say(line//right(grouped(entrant%markers), 15)//right(grouped(entrant%bytes), 17)// &
                       right(grouped(entrant%messages), 11)//"  "//hex(entrant%checksums(1)))
      end associate
    end do
    call self%say_calls(world, width)
    if (self%entrants(1)%rounds() < fewest_rounds) then
      call world%say("With fewer than "//str(fewest_rounds)// &
                     " rounds no difference can be told from the noise.")
    else
      call world%say("The noise is judged by a paired t-test: of entrants that do not differ, any is told from its "// &
                     "baseline in "//str(nint(100*error_rate))//"% of runs.")
    end if
  end subroutine say

  subroutine say_calls(self, world, width)
    class(contest_t), intent(in) :: self
    type(group_t), intent(in) :: world
    integer, intent(in) :: width
    character(:), allocatable :: line
    integer :: e, k

    call world%say(newline//"Calls of a rank in one shift:")
    call world%say(padded("shifter", width)//"     sends      puts      gets   atomics     syncs  collectives")
    do e = 1, size(self%entrants)
      associate (entrant => self%entrants(e))
        line = padded(entrant%label, width)
        do k = 1, call_kinds
          line = line//right(fixed(entrant%calls(k), 1), 10)
        end do
        do k = all_ranks, last_group
          if (entrant%group_calls(k) <= 0) cycle
          line = line//"  "//fixed(entrant%group_calls(k), 1)//" of "//str(entrant%group_sizes(k))//" ranks"
        end do
        call world%say(line)
      end associate
    end do
  end subroutine say_calls

  !> The shift's time in two parts, of which `first` is the one.
  subroutine say_apart(self, world, width, first, titles)
    class(contest_t), intent(in) :: self
    type(group_t), intent(in) :: world
    integer, intent(in) :: width, first
    character(*), intent(in) :: titles(2)
    character(:), allocatable :: line
    integer :: e

    call world%say(newline//padded("shifter", width)//right(trim(titles(1))//" shift ms", 32)// &
                   right(trim(titles(2))//" shift ms", 32)//only_if(self%whole_steps, "  both, of the loop"))
    do e = 1, size(self%entrants)
      associate (entrant => self%entrants(e))
        line = padded(entrant%label, width)//right(spread_text(entrant, first), 32)// &
               right(spread_text(entrant, first + 1), 32)
        if (self%whole_steps) line = line//"  "//fixed(100*entrant%median(shift_time)/entrant%median(loop_time), 1)//"%"
        call world%say(line)
      end associate
    end do
  end subroutine say_apart

  pure function spread_text(entrant, time) result(text)
    type(entrant_t), intent(in) :: entrant
    integer, intent(in) :: time
    character(:), allocatable :: text

    text = rounded(1000*entrant%median(time), 4)//" ("//rounded(1000*minval(entrant%times(time, :)), 4)//" to "// &
           rounded(1000*maxval(entrant%times(time, :)), 4)//")"
  end function spread_text

  !> The list `shifters`, of the entrants that have had a trial.
  subroutine add_to(self, json)
    class(contest_t), intent(in) :: self
    type(json_t), intent(inout) :: json
    integer :: e, part

    call json%put("error_rate", error_rate)
    call json%open_list("shifters")
    do e = 1, size(self%entrants)
      associate (entrant => self%entrants(e))
        if (entrant%rounds() == 0) cycle
        call json%open_object("")
        call json%put("name", entrant%name)
        if (entrant%batch > 0) call json%put("shift_batch", entrant%batch)
        call json%put("threads", entrant%threads)
        call json%put("rounds", entrant%rounds())
        call json%put("checksum", hex(entrant%checksums(1)))
        call add_spread(json, "shift_seconds", entrant, shift_time)
        if (self%whole_steps) call add_spread(json, "loop_seconds", entrant, loop_time)
        if (self%whole_steps) call add_spread(json, "free_loop_seconds", entrant, free_time)
        if (self%two_species) then
          call add_spread(json, "ion_shift_seconds", entrant, ion_time)
          call add_spread(json, "electron_shift_seconds", entrant, electron_time)
        end if
        if (self%two_directions) then
          call add_spread(json, "toroidal_shift_seconds", entrant, toroidal_time)
          call add_spread(json, "radial_shift_seconds", entrant, radial_time)
          call json%put("markers_moved_radially", entrant%radially)
        end if
        call json%put("baseline", self%entrants(self%baseline(e))%name)
        call json%put("ratio", ratio(self, e))
        call json%put("p_value", chance(self, e))
        call json%put("within_noise", self%within_noise(e))
        do part = 1, part_count
          call add_spread(json, trim(part_names(part))//"_seconds", entrant, first_part + part - 1)
        end do
        call add_spread(json, "barrier_seconds", entrant, barrier_time)
        call add_spread(json, "agree_seconds", entrant, agree_time)
        call json%put("markers_moved", entrant%markers)
        call json%put("bytes_moved", entrant%bytes)
        call json%put("messages", entrant%messages)
        call json%put("collectives", entrant%collectives)
        call add_calls(json, entrant)
        call json%close()
      end associate
    end do
    call json%close()
  end subroutine add_to

  subroutine add_calls(json, entrant)
    type(json_t), intent(inout) :: json
    type(entrant_t), intent(in) :: entrant
    integer :: k

    call json%open_object("calls")
    do k = 1, call_kinds
      call json%put(trim(call_names(k)), entrant%calls(k))
    end do
    call json%put("collectives", sum(entrant%group_calls))
    call json%close()
    call json%open_object("collectives_by_ranks")
    do k = all_ranks, last_group
      associate (alike => entrant%group_sizes == entrant%group_sizes(k))
        if (findloc(alike, .true., dim=1) /= k + 1 .or. sum(entrant%group_calls, alike) <= 0) cycle
        call json%put(str(entrant%group_sizes(k)), sum(entrant%group_calls, alike))
      end associate
    end do
    call json%close()
  end subroutine add_calls

  subroutine add_spread(json, key, entrant, time)
    type(json_t), intent(inout) :: json
    character(*), intent(in) :: key
    type(entrant_t), intent(in) :: entrant
    integer, intent(in) :: time
    integer :: round

    call json%open_object(key)
    call json%put("median", entrant%median(time))
    call json%put("min", minval(entrant%times(time, :)))
    call json%put("max", maxval(entrant%times(time, :)))
    if (time <= free_time) then
      call json%open_list("rounds")
      do round = 1, entrant%rounds()
        call json%put("", entrant%times(time, round))
      end do
      call json%close()
    end if
    call json%close()
  end subroutine add_spread

  !> Fails unless every trial so far gave the same checksum.
  subroutine check(self, error)
    class(contest_t), intent(in) :: self
    type(error_t), intent(inout) :: error
    integer :: e, round

    associate (first => self%entrants(findloc([(self%entrants(e)%rounds() > 0, e=1, size(self%entrants))], .true., 1)))
      do e = 1, size(self%entrants)
        round = findloc(self%entrants(e)%checksums /= first%checksums(1), .true., dim=1)
        if (round == 0) cycle
        call error%fail("the checksums differ: "//self%entrants(e)%label//" gave "// &
                        hex(self%entrants(e)%checksums(round))//" in round "//str(round)//", and "// &
                        first%label//" gave "//hex(first%checksums(1))//" in round 1")
      end do
    end associate
  end subroutine check
end module gs_contest
