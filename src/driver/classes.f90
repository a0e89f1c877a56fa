!> The benchmark classes, whose decks are in inputs/benchmark: the work that each stands for, and what it must give.
module gs_classes
  use gs_deck, only: deck_t, new_deck
  use gs_errors, only: error_t
  use gs_history, only: row_t
  use gs_key, only: ignored
  use gs_keys, only: deck_keys
  use gs_kinds, only: dp
  use gs_reader, only: read_deck
  use gs_solver_options, only: solver_options_t
  use gs_text, only: only_if
  implicit none (type, external)
  private
  public :: class_of, class_line, values_of

  !> Of the last row of the history. A run without electrons has no chi_e.
  character(14), parameter, public :: value_names(6) = [character(14) :: "phi_rms", "weight_rms", "chi_i", &
                                                        "zonal_rms", "mode_amplitude", "chi_e"]
  real(dp), parameter, public :: value_tolerance = 1.0e-3_dp

  !> These may differ from a class's: they share its work out, add to it, or act outside the timed loop.
  character(*), parameter :: free_keys = " benchmark nradial_dom npartdom kernels shifter shift_batch shift_sync "// &
    "overlap grid_transport poisson_layout msnap checkpoint_every walltime_limit io_hints trace trace_events "// &
    "petsc_options imbalance_seconds imbalance_phase imbalance_rank imbalance_thread jitter_seconds end_time "// &
    "track_particles nptrack "

  type, public :: class_t
    character(:), allocatable :: name       !< empty if the deck names no class
    character(:), allocatable :: departure  !< how the deck's work differs from the class's, or empty
    real(dp), allocatable :: stored(:)      !< none if the class is too large to have been run
  end type class_t

contains

  type(class_t) function class_of(deck, solver_options) result(self)
    type(deck_t), intent(in) :: deck
    type(solver_options_t), intent(in) :: solver_options
    character(*), parameter :: small = "r0=46.6 mpsi=46 mthetamax=320 mzetamax=24 nmode=7 mmode=10 ", &
                               medium = "r0=93.2 mpsi=90 mthetamax=640 nmode=14 mmode=20 ", &
                               large = "r0=186.4 mpsi=180 mthetamax=1280 nmode=28 mmode=39 micell=100 mstep=100 ", &
                               machine = "r0=745.6 mpsi=720 mthetamax=5120 nmode=112 mmode=157 micell=100 mstep=100 "

    self%name = deck%text("benchmark")
    self%departure = ""
    allocate (self%stored(0))
    select case (self%name)
    case ("small")
      call define(small//"micell=8 mstep=40", &
                  [4.266609e-3_dp, 1.603862e-1_dp, 8.593902e-3_dp, 1.452216e-1_dp, 3.467147e-4_dp])
    case ("small-electrons")
      call define(small//"micell=4 mstep=12 nhybrid=2 mecell=4 tauii=1", &
                  [9.699109e-3_dp, 1.602289e-1_dp, 2.005501e-2_dp, 8.445357e-1_dp, 5.444168e-4_dp, 5.287672e-3_dp])
    case ("medium")
      call define(medium//"micell=10 mstep=40", &
                  [3.864856e-3_dp, 1.603999e-1_dp, 1.301446e-2_dp, 1.546159e-1_dp, 9.097241e-5_dp])
    case ("medium-electrons")
      call define(medium//"micell=4 mstep=12 nhybrid=2 mecell=4 tauii=1", &
                  [9.448909e-3_dp, 1.604257e-1_dp, 3.153339e-2_dp, 8.402644e-1_dp, 1.812587e-4_dp, 1.686291e-2_dp])
    case ("large")
      call define(large)
    case ("large-electrons")
      call define(large//"nhybrid=2 mecell=100 tauii=1")
    case ("machine")
      call define(machine)
    case ("machine-electrons")
      call define(machine//"nhybrid=2 mecell=100 tauii=1")
    case default
      self%name = ""
    end select
  contains
    subroutine define(keys, stored)
      character(*), intent(in) :: keys
      real(dp), intent(in), optional :: stored(:)

      if (present(stored)) self%stored = stored
      self%departure = first_difference(deck, "&input_parameters amplitude=0.2 "//keys//" /")
      if (solver_options%steer_solver()) self%departure = "PETSc's options change the solver"
    end subroutine define
  end function class_of

  function first_difference(deck, definition) result(text)
    type(deck_t), intent(in) :: deck
    character(*), intent(in) :: definition
    character(:), allocatable :: text
    type(deck_t) :: defined
    type(error_t) :: error
    logical :: recognised
    integer :: k

    defined = new_deck(deck_keys())
    call read_deck(defined, "the class", definition, error, recognised)
    text = ""
    do k = 1, size(deck%values)
      associate (key => deck%table%keys(k))
        if (key%role == ignored .or. index(free_keys, " "//key%name//" ") > 0) cycle
        if (deck%spelled(k) == defined%spelled(k) .or. (deck%switched_off(k) .and. defined%switched_off(k))) cycle
        text = key%name//" is "//deck%spelled(k)//", where the class has "//defined%spelled(k)// &
               only_if(len(defined%spelled(k)) == 0, "none")
        return
      end associate
    end do
  end function first_difference

  pure function class_line(class) result(text)
    type(class_t), intent(in) :: class
    character(:), allocatable :: text
    character(*), parameter :: only_invariants = "only its invariants are checked"

    if (len(class%departure) > 0) then
      text = "this is not class "//class%name//", since "//class%departure//", so "//only_invariants
    else if (size(class%stored) == 0) then
      text = "class "//class%name//" has no stored values, so "//only_invariants
    else
      text = "class "//class%name//", which has stored values"
    end if
  end function class_line

  !> In the order of their names.
  pure function values_of(row) result(values)
    type(row_t), intent(in) :: row
    real(dp), allocatable :: values(:)

    associate (zonal_rms => norm2(row%zonal_gradient)/sqrt(real(size(row%zonal_gradient), dp)))
      values = [row%phi_rms, row%weight_rms, row%chi, zonal_rms, hypot(row%mode_real(1), row%mode_imag(1)), &
                row%others%chi]
    end associate
  end function values_of
end module gs_classes
