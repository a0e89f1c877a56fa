!> What must be said wherever a run's numbers are shown. The files keep it.
module gs_cautions
  use gs_history, only: row_t
  use gs_kinds, only: dp
  use gs_machine, only: machine_t
  use gs_simulation, only: simulation_t
  use gs_text, only: append, rounded, string_t
  implicit none (type, external)
  private
  public :: cautions_of, machine_cautions, rms_weight

  !> Of the rms weight of a nonlinear run: from the first, noise shows in the heat flux, and past the second it is all
  !> that is left. docs/resolution.md has the measurement.
  real(dp), parameter, public :: doubtful_weight = 1, failing_weight = 3

contains

  !> Of the species that has the largest.
  pure real(dp) function rms_weight(row)
    type(row_t), intent(in) :: row

    rms_weight = row%weight_rms
    if (allocated(row%others)) rms_weight = maxval([rms_weight, row%others%weight_rms])
  end function rms_weight

  !> Those about the physics: the warnings of its deck, and then any that the run has earned.
  function cautions_of(sim) result(cautions)
    type(simulation_t), intent(in) :: sim
    type(string_t), allocatable :: cautions(:)

    cautions = sim%deck%warnings
    if (.not. sim%plasma%nonlinear .or. rms_weight(sim%diagnostics%row) <= doubtful_weight) return
    call append(cautions, "the rms weight has reached "//rounded(rms_weight(sim%diagnostics%row), 3)//", so delta "// &
                "f is as large as f and noise shows in the fluxes; end the run sooner, or lower tstep or amplitude")
  end function cautions_of

  !> Those about the times.
  function machine_cautions(machine) result(cautions)
    type(machine_t), intent(in) :: machine
    type(string_t), allocatable :: cautions(:)

    allocate (cautions(0))
    if (machine%threads_share_core) then
      call append(cautions, "a rank's threads share a core; bind each rank to more cores (Open MPI: "// &
                  "--bind-to none, or --map-by slot:PE=<threads>), or lower OMP_NUM_THREADS")
    end if
    if (machine%oversubscribed) then
      call append(cautions, "ranks and their threads outnumber the cores of a node (oversubscribed), "// &
                  "so times say little")
    end if
  end function machine_cautions
end module gs_cautions
