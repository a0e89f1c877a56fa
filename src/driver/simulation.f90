!> The time step, and the two ways to its first state. It only calls and times the phases. All is collective.
module gs_simulation
  use gs_agree, only: agreement_t
  use gs_errors, only: error_t
  use gs_ghosts, only: all_ghosts
  use gs_heat_bath, only: apply_heat_bath
  use gs_kinds, only: dp
  use gs_loading, only: loading_t
  use gs_markers, only: bounds_t
  use gs_origin, only: origin_t
  use gs_parts, only: parts_t
  use gs_poisson, only: zonal_gradient_of
  use gs_profile, only: agree_phase, barrier_phase, collide_phase, diagnostics_phase, field_phase, poisson_phase, &
                        smooth_phase, sort_phase
  use gs_push, only: push_species
  use gs_shift, only: must_repeat, shift_freely, shift_until_placed
  use gs_shifter, only: outcome_t
  use gs_smooth, only: smooth_zonal
  use gs_sorting, only: sort_markers
  use gs_species, only: ions, weight_limit
  implicit none (type, external)
  private

  type, extends(parts_t), public :: simulation_t
    type(agreement_t) :: agreed   !< by the last shift; set its stop_request to tell all ranks
    logical :: halted = .false.   !< all ranks know of an error, and no more steps can be taken
    logical :: barrier_before_shift = .false.
  contains
    procedure :: load, take_up, advance, advance_by, complete_row, push, deposit, differentiate
    procedure, private :: follow_electrons, take_substeps, shift, begin_shift, solve, solve_afresh, fit_unit, relax
    procedure, private :: end_step, start_row, finish_row, judge_weights
  end type simulation_t

contains

  !> One step of the midpoint rule. An error that only some ranks have reaches the others before the next deposit, or
  !> in `complete_row`; so a loop over steps ends on `halted`, never on the error.
  subroutine advance(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error
    integer :: stage, iteration, s

    self%step = self%step + 1
    call self%profile%enter(diagnostics_phase)
    call self%diagnostics%begin_step(self%step, self%phi)
    do stage = 1, 2
      do s = 1, size(self%plasma%ions)
        call self%push(s, stage)
      end do
      call self%start_row()
      do s = 1, size(self%plasma%ions)
        if (.not. self%halted) call self%shift(s, error)
      end do
      call self%finish_row(error)
      if (self%halted) return
      do s = 1, size(self%plasma%ions)
        call self%deposit(s, error)
      end do
      call self%solve(error)
      do iteration = 1, self%hybrid%iterations
        call self%follow_electrons(stage, iteration, error)
        if (self%halted) return
        call self%deposit(self%electrons, error)
        call self%solve(error)
      end do
      if (stage == 2) call self%fit_unit()
      call self%differentiate()
    end do
    call self%relax()
    call self%end_step()
  end subroutine advance

  !> Stage 0 moves nothing, and only fills the species' tally.
  subroutine push(self, s, stage)
    class(simulation_t), intent(inout) :: self
    integer, intent(in) :: s, stage
    type(bounds_t) :: bounds

    if (s == ions) self%imbalance%due = stage > 0
    if (stage > 0) call self%profile%enter(self%species(s)%push_phase)
    if (stage > 0 .and. size(self%shifter%routes) > 0) bounds = self%shifter%routes(1)%bounds
    call push_species(self%kernels, self%layout, self%species(s)%motion(self%plasma), self%field%gathered_field_t, &
                      stage, bounds, self%species(s), self%diagnostics%tallies(s))
    if (stage > 0) call self%imbalance%jitter()
  end subroutine push

  !> Afterwards all ranks have the same error, if there is one.
  subroutine shift(self, s, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    call self%begin_shift(s)
    self%agreed%largest_weight = self%species(s)%own_largest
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

  subroutine judge_weights(self, s, error)
    class(simulation_t), intent(inout) :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    call self%species(s)%judge_weights(self%plasma, self%agreed%largest_weight, error)
    call error%name_step(self%step)
    self%halted = error%raised()
  end subroutine judge_weights

  !> Makes the source of the Poisson equation, species by species. The electrons add theirs afresh in
  !> each iteration.
  subroutine deposit(self, s, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    call self%profile%enter(self%species(s)%charge_phase)
    if (s == self%electrons) call self%hybrid%restore_ions(self%density, self%zonal_density)
    call self%charge%compute(self%kernels, self%species(s)%motion(self%plasma), self%species(s), self%transport, &
                             self%density, self%zonal_density, error)
    if (s == self%electrons - 1) call self%hybrid%keep_ions(self%density, self%zonal_density)
  end subroutine deposit

  !> From that source to the filtered potential.
  subroutine solve(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error

    call self%profile%enter(smooth_phase)
    if (self%plasma%nonlinear) call self%smoother%smooth(self%transport, self%density)
    call smooth_zonal(self%plasma, self%grid, self%zonal_density)
    call self%profile%enter(poisson_phase)
    call self%poisson%solve(self%density, self%phi, error)
    self%zonal_gradient(:) = zonal_gradient_of(self%plasma, self%grid, self%zonal_density)
    call self%profile%enter(smooth_phase)
    if (self%plasma%nonlinear) then
      call self%smoother%smooth(self%transport, self%phi)
    else
      call self%mode_filter%filter(self%transport, self%phi)
    end if
    call self%transport%ghosts%fill(self%phi(:, 0:self%layout%own_planes - 1), all_ghosts)
    call error%name_step(self%step)
  end subroutine solve

  subroutine differentiate(self)
    class(simulation_t), intent(inout) :: self

    call self%profile%enter(field_phase)
    call self%field%compute(self%transport, self%phi, merge(self%zonal_gradient, 0.0_dp, self%plasma%zonal_flow_acts), &
                            self%species(ions)%markers%weight_unit)
  end subroutine differentiate

  !> Takes the electrons from the start of the step to the end of a stage, in the gradients that the ions have felt
  !> and the change of the latest phi since the same stage of the step before.
  subroutine follow_electrons(self, stage, iteration, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: stage, iteration
    type(error_t), intent(inout) :: error
    real(dp) :: elapsed

    elapsed = self%plasma%dt
    if (stage == 1) elapsed = (self%origin%clock%length_of(self%step - 1) + elapsed)/2
    call self%profile%enter(field_phase)
    call self%field%set_rate(self%transport, self%phi, self%hybrid%saved(:, :, self%hybrid%slot(stage, iteration)), &
                             elapsed, self%species(self%electrons)%markers%weight_unit)
    call self%profile%enter(self%species(self%electrons)%push_phase)
    if (self%hybrid%slot(stage, iteration) == 1) then
      call self%hybrid%step_start%keep(self%species(self%electrons)%markers)
    else
      call self%hybrid%step_start%put_back(self%species(self%electrons)%markers)
    end if
    do while (.not. self%take_substeps(stage*self%hybrid%cycles, error))
      call self%hybrid%step_start%put_back(self%species(self%electrons)%markers)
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
    associate (species => self%species(self%electrons))
      do half = 1, 2*count
        call self%push(self%electrons, 2 - mod(half, 2))
        if (self%settings%shift_sync == "reduce") then
          call self%shift(self%electrons, error)
          if (self%halted .or. half == 2*count) return
          cycle
        end if
        if (species%own_largest > weight_limit(self%plasma)) then  ! such markers must not be pushed again
          runaway = max(runaway, species%own_largest)
          call species%markers%shrink(0)
        end if
        call self%begin_shift(self%electrons)
        call shift_freely(self%shifter, species%markers, outcome)
      end do
      self%agreed%largest_weight = max(species%own_largest, runaway)
      done = .not. must_repeat(self%shifter, species%markers, outcome, self%agreed, error)
    end associate
    call self%judge_weights(self%electrons, error)
    done = done .or. self%halted
  end function take_substeps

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
      call self%collider%collide(self%kernels%tables, self%step, self%species(ions))
    end if
    if (self%plasma%heat_bath_rate <= 0) return
    call apply_heat_bath(self%plasma, self%kernels%tables, self%grid, self%layout, self%species)
  end subroutine relax

  !> What is periodic counts global steps, so that a restart changes nothing.
  subroutine end_step(self)
    class(simulation_t), intent(inout) :: self
    integer :: s

    call self%profile%enter(sort_phase)
    do s = 1, size(self%species)
      if (self%species(s)%sort_every == 0) cycle
      if (mod(self%step, self%species(s)%sort_every) /= 0) cycle
      call sort_markers(self%patch, self%layout%own_planes, self%species(s))
    end do
    call self%profile%enter(diagnostics_phase)
    if (.not. self%diagnostics%is_due(self%step)) return
    call self%diagnostics%begin_row(self%step, self%plasma, self%phi, self%zonal_gradient, self%species)
  end subroutine end_step

  !> If a row has been begun: fills the tallies that no push has filled, and starts the row's reduction.
  subroutine start_row(self)
    class(simulation_t), intent(inout), asynchronous :: self
    integer :: s

    call self%profile%enter(diagnostics_phase)
    do s = 1, size(self%species)
      if (self%diagnostics%tallies(s)%open) call self%push(s, 0)
    end do
    call self%diagnostics%start_reduction()
  end subroutine start_row

  subroutine finish_row(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error

    call self%profile%enter(diagnostics_phase)
    call self%diagnostics%finish_row(self%species, error)
    call error%name_step(self%step)
    self%halted = error%raised()
  end subroutine finish_row

  !> Finishes the step's row, which the next push would otherwise do, and gives all ranks any error so far.
  subroutine complete_row(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error

    call self%profile%enter(agree_phase)
    call self%layout%world%share_error(error)
    if (error%raised()) return
    call self%start_row()
    call self%finish_row(error)
  end subroutine complete_row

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

  !> Makes the state of step 0: the markers from their identities, and their field.
  subroutine load(self, error)
    class(simulation_t), intent(inout), asynchronous :: self
    type(error_t), intent(inout) :: error
    type(loading_t) :: loading
    integer :: s

    self%step = 0
    self%agreed = agreement_t()
    self%imbalance%sleeps = 0
    loading = loading_t(self%settings%seed, self%settings%amplitude, self%settings%radial_mode)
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
  !> iteration sees that of the ions alone, and the others that of all species.
  subroutine solve_afresh(self, s, error)
    class(simulation_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error
    integer :: stage, iteration

    call self%deposit(s, error)
    if (s < size(self%plasma%ions)) return
    call self%solve(error)
    do concurrent(stage=1:2, iteration=merge(2, 1, s == self%electrons):self%hybrid%iterations)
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
      if (self%species(s)%sort_every > 0) call sort_markers(self%patch, self%layout%own_planes, self%species(s))
      if (from_parent .and. self%origin%other_filter) call self%solve_afresh(s, error)
    end do
    call self%differentiate()
    if (.not. from_parent) return
    call self%diagnostics%begin_row(self%step, self%plasma, self%phi, self%zonal_gradient, self%species)
    call self%complete_row(error)
  end subroutine take_up
end module gs_simulation
