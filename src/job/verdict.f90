!> Whether a run was right: by what every run must keep, and for a benchmark class by its stored values.
module gs_verdict
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite
  use gs_cautions, only: failing_weight, rms_weight
  use gs_classes, only: class_line, class_of, class_t, value_names, value_tolerance, values_of
  use gs_group, only: group_t
  use gs_json, only: json_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: share_edge
  use gs_marker, only: checksum_of, halves_of, marker_t
  use gs_random, only: hash
  use gs_simulation, only: simulation_t
  use gs_species, only: species_t
  use gs_text, only: append, grouped, joined, rounded, string_t
  implicit none (type, external)
  private
  public :: new_verdict

  type :: check_t
    character(:), allocatable :: name
    real(dp) :: found = 0, limit = 0  !< a deviation, and the most that is allowed
    real(dp), allocatable :: value    !< if it was held against a stored one
    logical :: held = .true.
  end type check_t

  type, public :: verdict_t
    character(:), allocatable :: status  !< passed, invariants or failed
    character(:), allocatable :: reason
    logical :: intact = .true.           !< the invariants held, so the state is what the equations give
    type(class_t), private :: class
    type(check_t), allocatable, private :: checks(:)
  contains
    procedure :: failed, line, add_to, overrule
    procedure, private :: note, check_invariants, judge
  end type verdict_t

contains

  !> Collective, once the last row is complete. `shortfall` is why these steps are not the deck's whole run, or empty.
  type(verdict_t) function new_verdict(sim, shortfall) result(self)
    type(simulation_t), intent(in) :: sim
    character(*), intent(in) :: shortfall
    real(dp), allocatable :: values(:)
    integer :: i

    allocate (self%checks(0))
    call self%check_invariants(sim)
    self%intact = all(self%checks%held)
    if (sim%plasma%nonlinear) call self%note("weights", rms_weight(sim%diagnostics%row), failing_weight)
    self%class = class_of(sim%deck, sim%solver_options)
    if (len(self%class%departure) == 0) self%class%departure = shortfall
    if (len(self%class%departure) == 0 .and. size(self%class%stored) > 0) then
      values = values_of(sim%diagnostics%row)
      do i = 1, size(self%class%stored)
        call self%note(trim(value_names(i)), abs(values(i)/self%class%stored(i) - 1), value_tolerance)
        self%checks(size(self%checks))%value = values(i)
      end do
    end if
    call self%judge()
  end function new_verdict

  subroutine check_invariants(self, sim)
    class(verdict_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim
    integer(i8) :: miscounted, renamed, not_finite
    real(dp) :: found, limit
    integer :: s

    miscounted = 0
    renamed = 0
    not_finite = count(.not. ieee_is_finite(sim%phi(:, 0:sim%layout%own_planes - 1)), kind=i8) &
                 + count(.not. ieee_is_finite(sim%zonal_gradient))
    associate (world => sim%layout%world)
      do s = 1, size(sim%species)
        miscounted = miscounted + abs(world%total(int(sim%species(s)%markers%count(), i8)) - sim%species(s)%count)
        if (.not. identities_kept(sim%species(s), world, not_finite)) renamed = renamed + 1
      end do
      call self%note("markers", real(miscounted, dp), 0.0_dp)
      call self%note("identities", real(renamed, dp), 0.0_dp)
      call sim%charge%ledger%balance(world, found, limit)
      call self%note("charge", found, limit)
      call self%note("poisson_residual", world%largest(sim%poisson%largest_residual), &
                     world%largest(sim%poisson%allowed_residual))
      call self%note("finite", real(world%total(not_finite), dp), 0.0_dp)
    end associate
  end subroutine check_invariants

  !> Whether the identities are the numbers below the species' count, each once. It also counts what is not finite.
  logical function identities_kept(species, world, not_finite)
    type(species_t), intent(in) :: species
    type(group_t), intent(in) :: world
    integer(i8), intent(inout) :: not_finite
    integer(i8) :: found(2), expected(2), share(2), number
    type(marker_t) :: m
    integer :: i

    found = 0
    expected = 0
    share = share_edge(species%count, world%rank + [0, 1], world%size)
    !$omp parallel private(m) reduction(+:found, expected, not_finite)
    !$omp do
    do i = 1, species%markers%count()
      m = species%markers%get(i)
      found = found + halves_of(hash(0_i8, m%identity))
      if (.not. ieee_is_finite(m%psi + m%theta + m%zeta + m%u + m%weight + m%mu)) not_finite = not_finite + 1
    end do
    !$omp do
    do number = share(1), share(2) - 1
      expected = expected + halves_of(hash(0_i8, number))
    end do
    !$omp end parallel
    identities_kept = checksum_of(found - expected, world) == 0
  end function identities_kept

  subroutine note(self, name, found, limit)
    class(verdict_t), intent(inout) :: self
    character(*), intent(in) :: name
    real(dp), intent(in) :: found, limit
    type(check_t) :: check

    check%name = name
    check%found = found
    check%limit = limit
    check%held = ieee_is_finite(found)
    if (check%held) check%held = found <= limit
    self%checks = [self%checks, check]
  end subroutine note

  subroutine judge(self)
    class(verdict_t), intent(inout) :: self
    type(string_t), allocatable :: faults(:)
    integer :: i

    do i = 1, size(self%checks)
      if (.not. self%checks(i)%held) call append(faults, fault_of(self%checks(i)))
    end do
    if (allocated(faults)) then
      self%status = "failed"
      self%reason = joined(faults, "; ")
    else if (allocated(self%checks(size(self%checks))%value)) then
      self%status = "passed"
      self%reason = "the invariants held, and class "//self%class%name//" met its stored values"
    else
      self%status = "invariants"
      self%reason = "markers, identities and charge were kept, the solves met their tolerance, and all is finite"
      if (len(self%class%name) > 0) self%reason = self%reason//"; "//class_line(self%class)
    end if
  end subroutine judge

  function fault_of(check) result(text)
    type(check_t), intent(in) :: check
    character(:), allocatable :: text

    if (check%name == "weights") then
      text = "an rms of "//rounded(check%found, 3)//", and allows "//rounded(check%limit, 2)//": the fluxes are "// &
             "noise; end the run sooner, or lower tstep or amplitude"
    else if (check%limit > 0) then
      text = "a deviation of "//rounded(check%found, 3)//", and allows "//rounded(check%limit, 3)
    else
      text = grouped(nint(check%found, i8))//" wrong"
    end if
    text = "the check of "//check%name//" finds "//text
  end function fault_of

  !> For a fault that one run cannot show.
  subroutine overrule(self, reason)
    class(verdict_t), intent(inout) :: self
    character(*), intent(in) :: reason

    self%status = "failed"
    self%reason = reason
  end subroutine overrule

  pure logical function failed(self)
    class(verdict_t), intent(in) :: self

    failed = allocated(self%status)
    if (failed) failed = self%status == "failed"
  end function failed

  pure function line(self)
    class(verdict_t), intent(in) :: self
    character(:), allocatable :: line

    line = self%status//": "//self%reason
  end function line

  subroutine add_to(self, json)
    class(verdict_t), intent(in) :: self
    type(json_t), intent(inout) :: json
    integer :: i

    call json%open_object("verification")
    call json%put("status", self%status)
    call json%put("reason", self%reason)
    if (len(self%class%name) > 0 .and. len(self%class%departure) == 0) call json%put("class", self%class%name)
    call json%open_object("checks")
    do i = 1, size(self%checks)
      call json%open_object(self%checks(i)%name)
      call json%put("held", self%checks(i)%held)
      call json%put("found", self%checks(i)%found)
      call json%put("limit", self%checks(i)%limit)
      if (allocated(self%checks(i)%value)) call json%put("value", self%checks(i)%value)
      call json%close()
    end do
    call json%close()
    call json%close()
  end subroutine add_to
end module gs_verdict
