!> The state of a simulation, the operators that act on it, and the time step. Every procedure is collective.
module gs_simulation
  use gs_agree, only: agreement_t
  use gs_charge, only: charge_t
  use gs_collisions, only: collider_t, new_collider
  use gs_cut, only: cut_of
  use gs_diagnostics, only: diagnostics_t, new_diagnostics
  use gs_errors, only: error_t
  use gs_estimates, only: queue_capacity
  use gs_factory, only: discard_shifter, make_shifter, shifter_options_t
  use gs_field, only: field_t
  use gs_ghosts, only: all_ghosts, new_ghosts
  use gs_group, only: group_t
  use gs_heat_bath, only: apply_heat_bath
  use gs_history, only: new_history
  use gs_hybrid, only: hybrid_t
  use gs_imbalance, only: imbalance_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, new_layout
  use gs_loading, only: loading_t
  use gs_lookup, only: lookup_t, new_lookup
  use gs_mode_filter, only: mode_filter_t
  use gs_origin, only: origin_t
  use gs_patch, only: new_patch, patch_t
  use gs_poisson, only: poisson_t, zonal_gradient_of
  use gs_problem, only: problem_t
  use gs_profile, only: agree_phase, barrier_phase, collide_phase, diagnostics_phase, field_phase, phase_names, &
                        poisson_phase, profile_t, smooth_phase, sort_phase
  use gs_push, only: new_pusher, pusher_t
  use gs_random, only: hash
  use gs_route, only: routes_of
  use gs_shift, only: must_repeat, shift_freely, shift_until_placed
  use gs_shifter, only: outcome_t, shifter_t
  use gs_smooth, only: smooth_zonal, smoother_t
  use gs_sorting, only: sort_markers
  use gs_species, only: electrons, ions
  use gs_system, only: trim_heap
  use gs_text, only: grouped, only_if, rounded
  use gs_tracers, only: own_tracers
  use gs_transport, only: transport_t
  use gs_transports, only: make_transport
  implicit none (type, external)
  private

  !> The largest |w| of a nonlinear run; and of a linear one, whose squares must still fit a double.
  real(dp), parameter :: runaway_weight = 1000, largest_linear_weight = 1.0e140_dp

  type, extends(problem_t), public :: simulation_t
    type(layout_t) :: layout
    type(patch_t) :: patch
    type(lookup_t) :: lookup
    type(profile_t), pointer :: profile => null()
    integer :: step = 0
    real(dp), allocatable :: density(:, :), phi(:, :), zonal_density(:), zonal_gradient(:)
    type(agreement_t) :: agreed              !< by the last shift; set its stop_request to tell all ranks
    logical :: halted = .false.              !< all ranks know of an error, and no more steps can be taken
    logical :: barrier_before_shift = .false., reduce_after_shift = .false.
    class(shifter_t), allocatable :: shifter
    class(transport_t), allocatable :: transport
    type(charge_t) :: charge
    type(smoother_t) :: smoother
    type(poisson_t) :: poisson
    type(mode_filter_t) :: mode_filter
    type(field_t) :: field
    type(pusher_t) :: pusher
    type(hybrid_t) :: hybrid
    type(collider_t) :: collider
    type(diagnostics_t) :: diagnostics
    integer, private :: row_every = 1
  contains
    procedure :: prepare, use_shifter, load, take_up, advance, advance_by, complete_row, check_count, differentiate
    procedure :: push, deposit, checksum, release
    procedure, private :: follow_electrons, shift, solve, fit_unit, relax, begin_step, end_step, start_row, finish_row
    procedure, private :: begin_row, compare_counts, solve_afresh, take_substeps, begin_shift
    procedure, private :: weight_limit, judge_weights
  end type simulation_t

contains

  !> One step of the midpoint rule. An error that only some ranks have reaches the others before the next deposit, or
  !> in `complete_row`; so a loop over steps ends on `halted`, never on the error.
  subroutine advance(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error
    integer :: stage, iteration

    call self%begin_step()
    do stage = 1, 2
      call self%layout%imbalance%begin_stage()
      call self%push(ions)
      call self%start_row()
      call self%shift(ions, error)
      call self%finish_row(error)
      if (self%halted) return
      call self%deposit(ions, error)
      call self%solve(error)
      do iteration = 1, self%hybrid%iterations
        call self%follow_electrons(stage, iteration, error)
        if (self%halted) return
        call self%deposit(electrons, error)
        call self%solve(error)
      end do
      if (stage == 2) call self%fit_unit()
      call self%differentiate()
    end do
    call self%relax()
    call self%end_step()
  end subroutine advance

  !> Takes the electrons from the start of the step to the end of a stage, in the gradients that the ions have felt
  !> and the change of the latest phi since the same stage of the step before.
  subroutine follow_electrons(self, stage, iteration, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: stage, iteration
    type(error_t), intent(inout) :: error
    real(dp) :: elapsed

    elapsed = self%plasma%dt
    if (stage == 1) elapsed = (self%origin%clock%length_of(self%step - 1) + elapsed)/2
    call self%layout%begin_phase(field_phase)
    call self%field%set_rate(self%transport, self%phi, self%hybrid%saved(:, :, self%hybrid%slot(stage, iteration)), &
                             elapsed, self%species(electrons)%markers%weight_unit)
    call self%profile%enter(self%species(electrons)%push_phase)
    if (self%hybrid%slot(stage, iteration) == 1) then
      call self%hybrid%step_start%keep(self%species(electrons)%markers)
    else
      call self%hybrid%step_start%put_back(self%species(electrons)%markers)
    end if
    do while (.not. self%take_substeps(stage*self%hybrid%cycles, error))
      call self%hybrid%step_start%put_back(self%species(electrons)%markers)
    end do
  end subroutine follow_electrons

  !> The ranks agree only at the end. False if a queue was too short or a marker too fast for the shifter, which has
  !> then been mended for another try.
  logical function take_substeps(self, count, error) result(done)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: count
    type(error_t), intent(inout) :: error
    type(outcome_t) :: outcome
    real(dp) :: runaway
    integer :: half

    done = .true.
    runaway = 0
    associate (species => self%species(electrons))
      do half = 1, 2*count
        call self%push(electrons)
        if (self%reduce_after_shift) then
          call self%shift(electrons, error)
          if (self%halted .or. half == 2*count) return
          cycle
        end if
        if (species%largest_weight > self%weight_limit()) then  ! such markers must not be pushed again
          runaway = max(runaway, species%largest_weight)
          species%markers%count = 0
        end if
        call self%begin_shift(electrons)
        call shift_freely(self%shifter, species%markers, outcome)
      end do
      self%agreed%largest_weight = max(species%largest_weight, runaway)
      done = .not. must_repeat(self%shifter, species%markers, outcome, self%agreed, error)
    end associate
    call self%judge_weights(electrons, error)
    done = done .or. self%halted
  end function take_substeps

  !> So many steps, with their rows complete. Afterwards all ranks have the same error, if there is one.
  subroutine advance_by(self, steps, error)
    class(simulation_t), intent(inout) :: self
    integer, intent(in) :: steps
    type(error_t), intent(inout) :: error
    integer :: i

    do i = 1, steps
      if (.not. self%halted) call self%advance(error)
    end do
    call self%complete_row(error)
  end subroutine advance_by

  subroutine push(self, s)
    class(simulation_t), intent(inout) :: self
    integer, intent(in) :: s

    call self%layout%begin_phase(self%species(s)%push_phase)
    call self%pusher%push(self%lookup, self%field%gathered_field_t, self%species(s), self%diagnostics%tallies(s))
    call self%layout%imbalance%jitter()
  end subroutine push

  !> Makes the source of the Poisson equation, from the ions or from them and the electrons.
  subroutine deposit(self, s, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    call self%layout%begin_phase(self%species(s)%charge_phase)
    call self%charge%compute(self%lookup, self%species(s), self%transport, self%density, self%zonal_density, error)
    if (s == electrons) then
      call self%hybrid%add_ions(self%density, self%zonal_density)
    else if (self%hybrid%iterations > 0) then
      call self%hybrid%keep_ions(self%density, self%zonal_density)
    end if
  end subroutine deposit

  !> From that source to the filtered potential.
  subroutine solve(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error

    call self%layout%begin_phase(smooth_phase)
    if (self%plasma%nonlinear) call self%smoother%smooth(self%transport, self%density)
    call smooth_zonal(self%grid, self%zonal_density)
    call self%layout%begin_phase(poisson_phase)
    call self%poisson%solve(self%density, self%phi, error)
    self%zonal_gradient(:) = zonal_gradient_of(self%plasma, self%grid, self%zonal_density)
    call self%layout%begin_phase(smooth_phase)
    if (self%plasma%nonlinear) then
      call self%smoother%smooth(self%transport, self%phi)
    else
      call self%mode_filter%filter(self%transport, self%phi)
    end if
    call self%transport%ghosts%fill(self%phi(:, 0:self%layout%own_planes - 1), all_ghosts)
    call error%name_step(self%step)
  end subroutine solve

  !> All species and the field have one unit of weight.
  subroutine fit_unit(self)
    class(simulation_t), intent(inout) :: self
    integer :: s

    do s = 1, size(self%species)
      call self%species(s)%markers%fit_unit(maxval(self%species%largest_weight))
    end do
  end subroutine fit_unit

  !> What acts on the markers once a step. The field is not solved again.
  subroutine relax(self)
    class(simulation_t), intent(inout) :: self

    if (self%plasma%collision_rate > 0) then
      call self%profile%enter(collide_phase)
      call self%collider%collide(self%lookup, self%step, self%species(ions))
    end if
    if (self%plasma%heat_bath_rate <= 0) return
    call apply_heat_bath(self%plasma, self%lookup, self%grid, self%layout, self%species)
  end subroutine relax

  subroutine differentiate(self)
    class(simulation_t), intent(inout) :: self

    call self%layout%begin_phase(field_phase)
    call self%field%compute(self%transport, self%phi, merge(self%zonal_gradient, 0.0_dp, self%plasma%zonal_flow_acts), &
                            self%species(ions)%markers%weight_unit)
  end subroutine differentiate

  !> Afterwards all ranks have the same error, if there is one.
  subroutine shift(self, s, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    call self%begin_shift(s)
    self%agreed%largest_weight = self%species(s)%largest_weight
    call shift_until_placed(self%shifter, self%species(s)%markers, self%agreed, error)
    call self%judge_weights(s, error)
  end subroutine shift

  subroutine begin_shift(self, s)
    class(simulation_t), intent(inout) :: self
    integer, intent(in) :: s

    if (self%barrier_before_shift) then
      call self%profile%enter(barrier_phase)
      call self%layout%world%barrier()
    end if
    self%shifter%phase = self%species(s)%shift_phase
  end subroutine begin_shift

  pure real(dp) function weight_limit(self)
    class(simulation_t), intent(in) :: self

    weight_limit = merge(runaway_weight, largest_linear_weight, self%plasma%nonlinear)
  end function weight_limit

  !> After the ranks have agreed on the largest.
  subroutine judge_weights(self, s, error)
    class(simulation_t), intent(inout) :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    self%species(s)%largest_weight = self%agreed%largest_weight
    associate (largest => self%species(s)%largest_weight)
      if (error%raised()) then
        continue
      else if (largest >= huge(largest)) then
        call error%fail("a marker is NaN or infinite, or has left the torus; the likely cause is a time step too "// &
                        "long for the field: lower tstep, dt or amplitude"// &
                          only_if(s == electrons, ", or raise ncycle"))
      else if (self%plasma%nonlinear .and. largest > runaway_weight) then
        call error%fail("the weights have run away to "//rounded(largest, 3)//"; the likely cause is too long a "// &
                        "time step, too large an amplitude or too few markers: lower tstep or amplitude, "// &
                        "or raise micell")
      else if (largest > largest_linear_weight) then
        call error%fail("the weights have grown to "//rounded(largest, 3)//", where double precision soon "// &
                        "overflows; start from a smaller amplitude, or lower tstep if the growth is numerical")
      end if
    end associate
    call error%name_step(self%step)
    self%halted = error%raised()
  end subroutine judge_weights

  subroutine begin_step(self)
    class(simulation_t), intent(inout) :: self

    self%step = self%step + 1
    call self%profile%enter(diagnostics_phase)
    if (mod(self%step, self%row_every) == 0) call self%diagnostics%note_modes(self%phi)
  end subroutine begin_step

  !> What is periodic counts global steps, so that a restart changes nothing.
  subroutine end_step(self)
    class(simulation_t), intent(inout) :: self
    integer :: s

    call self%profile%enter(sort_phase)
    do s = 1, size(self%species)
      if (self%species(s)%sort_every == 0) cycle
      if (mod(self%step, self%species(s)%sort_every) == 0) call sort_markers(self%patch, self%species(s)%markers)
    end do
    call self%profile%enter(diagnostics_phase)
    if (mod(self%step, self%row_every) == 0) call self%begin_row()
  end subroutine end_step

  subroutine begin_row(self)
    class(simulation_t), intent(inout) :: self

    call self%diagnostics%begin_row(self%step, self%phi, self%zonal_gradient, maxval(self%species%largest_weight), &
                                    own_tracers(self%plasma, self%species(ions)%markers, &
                                                self%diagnostics%history%tracers))
  end subroutine begin_row

  !> Once the ions are in the tally of a row that has been begun, adds the other species and starts its reduction.
  subroutine start_row(self)
    class(simulation_t), intent(inout), asynchronous :: self
    integer :: s

    call self%profile%enter(diagnostics_phase)
    if (.not. self%diagnostics%tallies(ions)%open) return
    do s = ions + 1, size(self%species)
      call self%pusher%tally_only(self%lookup, self%field%gathered_field_t, self%species(s), &
                                  self%diagnostics%tallies(s))
    end do
    call self%diagnostics%start_reduction()
  end subroutine start_row

  subroutine finish_row(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error
    integer :: s

    call self%profile%enter(diagnostics_phase)
    if (self%diagnostics%finish_row()) then
      call self%compare_counts([(nint(self%diagnostics%tallies(s)%marker_count(), i8), s=1, size(self%species))], error)
    end if
    self%halted = error%raised()
  end subroutine finish_row

  subroutine check_count(self, error)
    class(simulation_t), intent(in) :: self
    type(error_t), intent(inout) :: error
    integer(i8) :: counts(size(self%species))

    counts = self%species%markers%count
    call self%layout%world%add_up(counts)
    call self%compare_counts(counts, error)
  end subroutine check_count

  subroutine compare_counts(self, counts, error)
    class(simulation_t), intent(in) :: self
    integer(i8), intent(in) :: counts(:)
    type(error_t), intent(inout) :: error
    integer :: s

    s = findloc(counts /= self%species%count, .true., dim=1)
    if (s == 0 .or. error%raised()) return
    call error%fail("the "//self%species(s)%noun//" count has changed from "//grouped(self%species(s)%count)//" to "// &
                    grouped(counts(s))//"; the likely cause is the shifter or the network under it: "// &
                    "try `gyroshift selftest`")
    call error%name_step(self%step)
  end subroutine compare_counts

  !> Finishes the step's row, which the next push would otherwise do, and gives all ranks any error so far.
  subroutine complete_row(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error

    call self%profile%enter(agree_phase)
    call self%layout%world%share_error(error)
    if (error%raised() .or. .not. self%diagnostics%tallies(ions)%open) return
    call self%profile%enter(diagnostics_phase)
    call self%pusher%tally_only(self%lookup, self%field%gathered_field_t, self%species(ions), &
                                self%diagnostics%tallies(ions))
    call self%start_row()
    call self%finish_row(error)
  end subroutine complete_row

  !> A hash of all markers of all species that depends on neither their order nor their ranks.
  integer(i8) function checksum(self)
    class(simulation_t), intent(in) :: self
    integer :: s

    checksum = self%species(ions)%markers%checksum(self%layout%world)
    do s = ions + 1, size(self%species)
      checksum = hash(checksum, self%species(s)%markers%checksum(self%layout%world))
    end do
  end function checksum

  !> Makes everything but the shifter and the markers.
  subroutine prepare(self, problem, world, error)
    class(simulation_t), intent(out) :: self
    type(problem_t), intent(in) :: problem
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    integer :: status

    self%problem_t = problem
    self%profile => world%profile
    associate (deck => problem%deck, plasma => problem%plasma, grid => problem%grid, layout => self%layout, &
               patch => self%patch)
      self%row_every = deck%whole("ndiag")
      layout = new_layout(world, grid%plane_count, deck%whole("nradial_dom"), deck%whole("npartdom"), &
                          deck%whole("overlap") == 1)
      patch = new_patch(plasma, grid, layout%radial%rank, layout%radial%size)
      if (world%rank == deck%whole("imbalance_rank") .and. deck%number("imbalance_seconds") > 0) then
        layout%imbalance = imbalance_t(findloc(phase_names == deck%text("imbalance_phase"), .true., dim=1), &
                                       deck%whole("imbalance_thread"), deck%number("imbalance_seconds"))
      end if
      call layout%imbalance%set_jitter(deck%number("jitter_seconds"), deck%whole("seed"), world%rank)
      self%reduce_after_shift = deck%text("shift_sync") == "reduce"
      call make_transport(deck%text("grid_transport"), self%transport)
      call self%transport%connect(layout, new_ghosts(plasma, grid, layout), 3*patch%size, error)
      call self%poisson%prepare(plasma, patch, layout, deck%text("poisson_layout") == "distributed", &
                                deck%number("poisson_rtol"), problem%solver_options, error)
      call trim_heap()  ! of the assembly
      allocate (self%zonal_density(0:grid%last_ring), self%zonal_gradient(0:grid%last_ring), source=0.0_dp)
      allocate (self%density(0:patch%size - 1, -1:layout%own_planes), source=0.0_dp, stat=status)
      if (status == 0) allocate (self%phi, source=self%density, stat=status)
      if (status /= 0) call error%fail("cannot allocate memory for the grid; use more domains")
      call self%charge%prepare(plasma, patch, layout, self%species(ions)%count, deck%whole("nbound"), error)
      call self%field%prepare(plasma, patch, layout, error)
      if (plasma%nonlinear) then
        call self%smoother%prepare(patch, layout, error)
      else if (plasma%zonal_start) then
        call self%mode_filter%prepare(patch, layout, [0], error)
      else
        call self%mode_filter%prepare(patch, layout, deck%list("nmode"), error)
      end if
      call self%hybrid%prepare(deck, patch, layout, error)
      if (plasma%collision_rate > 0) then
        self%collider = new_collider(plasma, patch, layout, self%species(ions)%count, deck%whole("seed"))
      end if
      self%lookup = new_lookup(plasma%equilibrium)
      self%pusher = new_pusher(plasma, patch, layout)
      self%diagnostics = new_diagnostics(plasma, patch, layout, new_history(deck, plasma, grid), &
                                         self%species%temperature_gradient, self%species%count/self%species%share)
      self%diagnostics%history%origin = problem%origin
    end associate
    call error%name_step(self%step)
    call world%share_error(error)
  end subroutine prepare

  !> The shifter before it is freed first.
  subroutine use_shifter(self, name, error)
    class(simulation_t), intent(inout) :: self
    character(*), intent(in) :: name
    type(error_t), intent(inout) :: error
    type(shifter_options_t) :: options

    options = shifter_options_t(queue_capacity(self%problem_t, cut_of(self%deck, self%layout%world%size)), &
                                self%deck%whole("shift_batch"), self%deck%text("shift_sync") == "all")
    call discard_shifter(self%shifter)
    call make_shifter(name, self%layout, routes_of(self%layout, self%plasma%wall_psi()), options, self%shifter, error)
    call error%name_step(self%step)
  end subroutine use_shifter

  !> Makes the state of step 0: the markers from their identities, and their field.
  subroutine load(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error
    type(loading_t) :: loading
    integer :: s

    self%step = 0
    self%agreed = agreement_t()
    self%layout%imbalance%sleeps = 0
    loading = loading_t(self%deck%whole("seed"), self%deck%number("amplitude"), self%deck%whole("radial_mode"))
    do s = 1, size(self%species)
      call loading%load(self%plasma, self%layout, self%species(s))
      call self%shift(s, error)
      if (error%raised()) return
      call self%solve_afresh(s, error)
    end do
    call self%differentiate()
    if (.not. error%raised()) call self%poisson%check_options(self%solver_options, error)
    call self%end_step()
    call self%complete_row(error)
  end subroutine load

  !> The potential of the species up to this one, as if it had not changed in the step before. The electrons' first
  !> iteration sees that of the ions alone, and the others that of both species.
  subroutine solve_afresh(self, s, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error
    integer :: stage, iteration

    call self%deposit(s, error)
    call self%solve(error)
    do concurrent(stage=1:2, iteration=s:self%hybrid%iterations)
      self%hybrid%saved(:, :, self%hybrid%slot(stage, iteration)) = self%phi(:, 0:self%layout%own_planes - 1)
    end do
  end subroutine solve_afresh

  !> Goes on from the markers and the potentials that a checkpoint has given. A parent's has given no history.
  subroutine take_up(self, step, origin, from_parent, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: step
    type(origin_t), intent(in) :: origin
    logical, intent(in) :: from_parent
    type(error_t), intent(inout) :: error
    integer :: s

    self%step = step
    self%origin = origin
    self%diagnostics%history%origin = origin
    self%agreed = agreement_t()
    do s = 1, size(self%species)
      call self%shift(s, error)
      if (error%raised()) return
      ! For a branch's first row. The next step judges the weights, as it would have without the checkpoint.
      self%species(s)%largest_weight = self%layout%world%largest(self%species(s)%markers%largest_weight())
      if (self%species(s)%sort_every > 0) call sort_markers(self%patch, self%species(s)%markers)
      if (from_parent .and. self%origin%other_filter) call self%solve_afresh(s, error)
    end do
    call self%differentiate()
    if (.not. from_parent) return
    call self%begin_row()
    call self%complete_row(error)
  end subroutine take_up

  subroutine release(self)
    class(simulation_t), intent(inout) :: self
    integer :: s

    call discard_shifter(self%shifter)
    call self%transport%release()
    do s = 1, size(self%species)
      call self%species(s)%markers%release()
    end do
    call self%charge%release()
    call self%poisson%release()
    call self%mode_filter%release()
    call self%field%release()
    call self%diagnostics%release()
    call self%layout%release()
  end subroutine release
end module gs_simulation
