!> A deck that has passed every check, with the plasma and the grid that it describes.
module gs_problem
  use gs_clock, only: clock_t
  use gs_collisions, only: markers_in_strip
  use gs_composition, only: compose
  use gs_cut, only: check_limits, check_patches, check_ranks, size_keys
  use gs_deck, only: by_default, deck_t, from_command_line, new_deck
  use gs_discharge, only: discharge_t
  use gs_equilibrium, only: circles, equilibrium_t, quadratic
  use gs_errors, only: error_t
  use gs_factory, only: check_shifter_name
  use gs_grid, only: grid_t, new_grid
  use gs_key, only: ignored
  use gs_keys, only: deck_keys, most_steps
  use gs_kinds, only: dp, i8
  use gs_mixture, only: check_mixture, lists_agree, take_keys
  use gs_origin, only: origin_t
  use gs_plasma, only: new_plasma, plasma_t
  use gs_reader, only: check_switched_keys, read_deck, read_override
  use gs_resolution, only: warn_if_coarse
  use gs_settings, only: settings_of, settings_t
  use gs_solver_options, only: solver_options_t
  use gs_species, only: ions, species_of, species_t
  use gs_text, only: append, joined, lower, rounded, split, str, string_t
  use gs_transports, only: check_transport_name
  implicit none (type, external)
  private
  public :: parse_problem

  character(*), parameter :: shape_keys = "a a0 a1 q0 q1 q2"

  !> One that a key names. A run keeps a copy, whose name then stands in its deck.
  type, public :: named_file_t
    character(:), allocatable :: key, path, bytes  !< its bytes are on rank 0
  end type named_file_t

  type, public :: problem_t
    type(deck_t) :: deck          !< the keys as they were given, for messages and for the record
    type(settings_t) :: settings  !< their values
    type(plasma_t) :: plasma
    type(grid_t) :: grid
    type(species_t), allocatable :: species(:)
    integer :: electrons = 0      !< their place among those, if they are kinetic
    type(solver_options_t) :: solver_options
    type(origin_t) :: origin
    type(discharge_t), allocatable :: discharge
    type(named_file_t), allocatable :: files(:)
  contains
    procedure :: parse_keys, derive, unused_keys, begin_at, path_of
    procedure, private :: check_shape, check_scales, pair_modes, check_modes
    procedure, private :: check_collisions, count_steps, check_tracers
  end type problem_t

contains

  !> Of a deck that names no file.
  subroutine parse_problem(path, text, overrides, ranks, self, error)
    character(*), intent(in) :: path, text
    type(string_t), intent(in) :: overrides(:)
    integer, intent(in) :: ranks
    type(problem_t), intent(out) :: self
    type(error_t), intent(inout) :: error

    if (self%parse_keys(path, text, overrides, error)) call self%derive(ranks, error)
  end subroutine parse_problem

  !> Checks each key by itself. Returns whether the text is a deck at all.
  logical function parse_keys(self, path, text, overrides, error) result(recognised)
    class(problem_t), intent(inout) :: self
    character(*), intent(in) :: path, text
    type(string_t), intent(in) :: overrides(:)
    type(error_t), intent(inout) :: error
    integer :: i

    self%deck = new_deck(deck_keys())
    self%files = [named_file_t ::]
    self%deck%values%overridden = replaced_by(overrides, self%deck)
    call read_deck(self%deck, path, text, error, recognised)
    if (.not. recognised) return
    do i = 1, size(overrides)
      call read_override(self%deck, overrides(i)%text, error)
    end do
    call check_switched_keys(self%deck, error)
  end function parse_keys

  !> Makes the rest from the keys, and reports every problem that can be seen. Keys are checked against each other only
  !> if each is sound by itself.
  subroutine derive(self, ranks, error, table)
    class(problem_t), intent(inout) :: self
    integer, intent(in) :: ranks  !< 0 if any count that fits will do
    type(error_t), intent(inout) :: error
    type(equilibrium_t), intent(in), optional :: table
    logical :: shaped

    associate (deck => self%deck, s => self%settings, shifter => self%deck%values(self%deck%find("shifter")))
      shifter%text = lower(shifter%text)
      if (deck%text("perturbation") == "zonal") call deck%default_to("nbound", 0.0_dp)
      if (allocated(self%discharge) .and. deck%sound("a a0 a1")) call take_keys(deck, self%discharge, error, table)
      s = settings_of(deck)
      if (deck%sound("shifter")) call check_shifter_name(deck%place(shifter%line), shifter%text, error)
      call check_transport_name(deck%quoted("grid_transport"), s%grid_transport, error)
      if (deck%sound("kappati dt") .and. .not. allocated(s%dt) .and. s%kappati < 1.0e-6_dp) then
        call error%refuse(deck%quoted("kappati")//" needs dt: tstep counts in L_T/v_ti, which takes kappati > 0")
      end if
      if (allocated(s%dt) .and. deck%values(deck%find("tstep"))%line == from_command_line) then
        call append(deck%warnings, deck%quoted("tstep")//" has no effect, since dt is given too")
      end if
      call check_hints(deck, s, error)
      if (ranks > 0) call check_ranks(deck, s, ranks, error)
      call self%check_shape(shaped, error, table)
      if (.not. lists_agree(deck, s, error, self%discharge)) return
      if (.not. (shaped .and. deck%sound("qelectron edensity0"))) return
      if (present(table)) then
        self%plasma = new_plasma(s, table)
      else
        self%plasma = new_plasma(s, circles(s))
      end if
      call compose(self%plasma, s, self%discharge)
      call check_mixture(deck, self%plasma, error)
      self%grid = new_grid(self%plasma, s%mpsi, s%mthetamax, s%mzetamax)
      self%origin%clock = clock_t(self%plasma%dt)
      if (allocated(s%end_time)) call self%count_steps(error)
      call self%check_scales(error)
      if (s%tauii > 0) call self%check_collisions(error)
      if (deck%sound("nradial_dom")) call check_patches(deck, s, self%plasma, self%grid, error)
      if (deck%sound("micell mecell npartdom nradial_dom")) then
        call check_limits(deck, s, self%plasma, self%grid, ranks, error)
      end if
      if (deck%sound("nmode mmode nonlinear perturbation")) call self%pair_modes(error)
      if (error%raised()) return
      self%species = species_of(s, self%plasma, self%grid)
      self%electrons = findloc(self%species%hybrid, .true., dim=1)
      self%solver_options = solver_options_t(s%petsc_options)
      if (s%track_particles) call self%check_tracers(error)
      call warn_if_coarse(deck, s, self%plasma, self%grid, self%species)
    end associate
  end subroutine derive

  !> For each key of a fresh deck, whether the overrides replace the whole of its value.
  function replaced_by(overrides, fresh) result(replaced)
    type(string_t), intent(in) :: overrides(:)
    type(deck_t), intent(in) :: fresh
    logical :: replaced(size(fresh%values))
    type(deck_t) :: trial
    type(error_t) :: reported_later
    integer :: i

    trial = fresh
    do i = 1, size(overrides)
      call read_override(trial, overrides(i)%text, reported_later)
    end do
    replaced = trial%values%line /= by_default .and. .not. trial%table%keys%is_list()
  end function replaced_by

  !> Sets mstep by end_time, unless mstep alone is an override.
  subroutine count_steps(self, error)
    class(problem_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    logical :: overridden(2)
    integer(i8) :: steps

    associate (deck => self%deck, s => self%settings)
      overridden = deck%values([deck%find("mstep"), deck%find("end_time")])%line == from_command_line
      if (overridden(1) .and. .not. overridden(2)) then
        call deck%unset("end_time")
        deallocate (s%end_time)
        return
      end if
      if (deck%given("mstep") .and. (overridden(1) .eqv. overridden(2))) then
        call append(deck%warnings, deck%quoted("mstep")//" has no effect, since end_time is given too")
      end if
      steps = self%origin%clock%step_at(s%end_time)
      if (steps > most_steps) call error%refuse(deck%quoted("end_time")//" takes more than the limit of 10^9 steps")
      s%mstep = int(min(steps, int(most_steps, i8)))
      call deck%set("mstep", [s%mstep])
    end associate
  end subroutine count_steps

  subroutine begin_at(self, origin)
    class(problem_t), intent(inout) :: self
    type(origin_t), intent(in) :: origin

    self%origin = origin
    self%plasma%collided = self%plasma%collided .or. origin%collided
  end subroutine begin_at

  !> Of the file that a key names; empty if it names none.
  pure function path_of(self, key) result(path)
    class(problem_t), intent(in) :: self
    character(*), intent(in) :: key
    character(:), allocatable :: path
    integer :: k

    path = ""
    do k = 1, size(self%files)
      if (self%files(k)%key == key) path = self%files(k)%path
    end do
  end function path_of

  !> `shaped` says whether a grid can be made.
  subroutine check_shape(self, shaped, error, table)
    class(problem_t), intent(in) :: self
    logical, intent(out) :: shaped
    type(error_t), intent(inout) :: error
    type(equilibrium_t), intent(in), optional :: table
    real(dp) :: q(0:2), x(3), lowest(3)
    integer :: before, i

    before = error%problems
    associate (deck => self%deck, s => self%settings)
      if (deck%sound("mthetamax") .and. mod(s%mthetamax, 2) /= 0) then
        call error%refuse(deck%quoted("mthetamax")//" must be even, as the nodes of every ring are")
      end if
      x = [s%a0, s%a1, s%a0]
      q = s%q
      if (deck%sound("a0 a1") .and. x(2) - x(1) < 1.0e-6_dp) then
        call error%refuse(deck%quoted("a0 a1")//": the inner wall must lie inside the outer one")
      else if (present(table)) then
        x(3) = table%table%last_radius/table%minor_radius
        if (deck%sound("a1") .and. x(2) > x(3) + 1.0e-12_dp) then
          call error%refuse(deck%quoted("a1")//": the outer wall lies beyond the last closed surface that the "// &
                            "equilibrium file has, at r/a = "//rounded(x(3), 6))
        end if
      else if (deck%sound(shape_keys)) then
        if (q(2) > 1.0e-12_dp) x(3) = min(max(-q(1)/(2*q(2)), x(1)), x(2))
        lowest = [(quadratic(q, x(i)), i=1, 3)]
        i = minloc(lowest, dim=1)
        if (lowest(i) < 1.0e-3_dp) then
          call error%refuse(deck%quoted("q0 q1 q2")//": the safety factor q falls to "//rounded(lowest(i), 3)// &
                            " at r/a = "//rounded(x(i), 3)//"; it must be positive (at least 0.001) throughout")
        end if
      end if
      shaped = error%problems == before .and. deck%sound(shape_keys//" "//size_keys)
    end associate
  end subroutine check_shape

  !> A length in metres, a field in tesla or a temperature in keV shows in the size of the plasma in gyroradii.
  subroutine check_scales(self, error)
    class(problem_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    character(*), parameter :: units = "; r0 is in cm, b0 in gauss and temperature in eV"
    character(:), allocatable :: finding

    associate (deck => self%deck, s => self%settings, gyroradii => self%plasma%minor_radius/self%plasma%rho)
      if (.not. deck%sound("r0 b0 temperature aion qion")) return
      finding = deck%quoted("r0 b0 temperature")//" give a/rho = "//rounded(gyroradii, 3)
      if (gyroradii < 1) then
        call error%refuse(finding//", so an ion's orbit does not fit in the plasma"//units)
      else if (gyroradii < 15 .or. s%b0 < 100 .or. s%temperature < 50) then
        call append(deck%warnings, finding//", and are unlikely for a tokamak"//units)
      end if
    end associate
  end subroutine check_scales

  subroutine check_collisions(self, error)
    class(problem_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    character(:), allocatable :: finding
    real(dp) :: rates(0:self%grid%last_ring)

    rates = self%plasma%collision_rate_at(self%grid%radius)
    associate (deck => self%deck, s => self%settings, share => self%plasma%dt*maxval(rates))
      finding = deck%quoted("tauii edensity0 temperature")//": a time step is "//rounded(share, 3)//" collision times"
      if (minval(rates) <= 0) then
        call error%refuse(deck%quoted("edensity0 temperature")//": the Coulomb logarithm is not positive; the "// &
                          "density is in cm^-3 and the temperature in eV")
      else if (share > 1) then
        call error%refuse(finding//", and may be at most 1; raise tauii, or lower tstep or dt")
      end if
      if (share > 0 .and. markers_in_strip(self%grid, self%grid%marker_count(s%micell), 0) < 16) then
        call append(deck%warnings, "the innermost rings have too few markers for collisions to keep their momentum "// &
                    "and energy in every step; raise micell")
      end if
    end associate
  end subroutine check_collisions

  subroutine check_tracers(self, error)
    class(problem_t), intent(inout) :: self
    type(error_t), intent(inout) :: error

    associate (deck => self%deck, s => self%settings, markers => self%species(ions)%count)
      if (s%nptrack == 0) then
        call append(deck%warnings, deck%quoted("track_particles nptrack")//" tracks no marker; raise nptrack")
      else if (s%nptrack > markers) then
        call error%refuse(deck%quoted("nptrack")//", but there are only "//str(markers)//" markers")
      end if
    end associate
  end subroutine check_tracers

  subroutine check_hints(deck, s, error)
    type(deck_t), intent(in) :: deck
    type(settings_t), intent(in) :: s
    type(error_t), intent(inout) :: error
    integer, parameter :: longest_name = 32, longest_value = 200  ! which every MPI takes
    type(string_t), allocatable :: words(:)
    integer :: i

    allocate (words, source=split(s%io_hints, " "))
    do i = 1, size(words)
      associate (name => index(words(i)%text, "=") - 1, value => len(words(i)%text) - index(words(i)%text, "="))
        if (name >= 1 .and. name <= longest_name .and. value >= 1 .and. value <= longest_value) cycle
      end associate
      call error%refuse(deck%quoted("io_hints")//": each word must be name=value, with at most "//str(longest_name)// &
                        " and "//str(longest_value)//" characters")
      return
    end do
  end subroutine check_hints

  !> `nmode` without an `mmode` of the same standing gets the m that is resonant at mid-radius.
  subroutine pair_modes(self, error)
    class(problem_t), intent(inout) :: self
    type(error_t), intent(inout) :: error
    integer, allocatable :: resonant(:)
    logical :: paired

    associate (deck => self%deck, s => self%settings)
      paired = deck%given("mmode")
      if (deck%values(deck%find("nmode"))%line == from_command_line) then
        paired = deck%values(deck%find("mmode"))%line == from_command_line
      end if
      associate (q => self%plasma%equilibrium%q((self%plasma%inner_wall + self%plasma%outer_wall)/2))
        resonant = nint(min(max(s%nmode*q, -1.0e5_dp), 1.0e5_dp))
      end associate
      if (.not. paired) s%mmode = resonant
      call deck%set("mmode", s%mmode)
      if (size(s%nmode) == size(s%mmode)) then
        call self%check_modes(s%nmode, s%mmode, error)
        if (.not. self%plasma%nonlinear .and. any(abs(s%mmode - resonant) > 1 .and. resonant /= 0)) then
          call append(deck%warnings, deck%quoted("nmode mmode")//": a mode is weak away from m = n q; leave mmode out")
        end if
      else
        call error%refuse(deck%quoted("nmode mmode")//": they pair up, but their lengths are "// &
                          str(size(s%nmode))//" and "//str(size(s%mmode)))
      end if
    end associate
  end subroutine pair_modes

  subroutine check_modes(self, n, m, error)
    class(problem_t), intent(inout) :: self
    integer, intent(in) :: n(:), m(:)
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: pairs(:)
    character(:), allocatable :: cure
    logical :: resolved(size(n))
    integer :: middle, i

    middle = self%grid%last_ring/2
    resolved = self%grid%resolves(middle, n, m)
    if (all(resolved)) return
    do i = 1, size(n)
      if (.not. resolved(i)) call append(pairs, "("//str(n(i))//", "//str(m(i))//")")
    end do
    cure = "; there |m| must be below "//str(self%grid%nodes(middle)/2)//" (mthetamax), and |m/q - n| below mzetamax/2"
    if (self%plasma%nonlinear .or. self%plasma%zonal_start .or. any(resolved)) then
      call append(self%deck%warnings, "the middle ring does not resolve (nmode, mmode) = "//joined(pairs, ", ")//cure)
    else
      call error%refuse(self%deck%quoted("nmode mmode")//": a linear run keeps only these modes, and none is "// &
                        "resolved on the middle ring"//cure)
    end if
  end subroutine check_modes

  !> The keys that were given and have no effect, separated by blanks.
  function unused_keys(self) result(names)
    class(problem_t), intent(in) :: self
    character(:), allocatable :: names
    integer :: k

    names = ""
    do k = 1, size(self%deck%values)
      associate (key => self%deck%table%keys(k))
        if (.not. self%deck%given(key%name) .or. key%switch == key%name) cycle
        if (key%role == ignored .or. self%deck%switched_off(k)) names = names//" "//key%name
      end associate
    end do
  end function unused_keys
end module gs_problem
