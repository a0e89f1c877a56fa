!> The room on the disk that a run's files need.
module gs_room
  use gs_checkpoint, only: checkpoint_bytes
  use gs_errors, only: error_t
  use gs_files, only: free_bytes
  use gs_kinds, only: dp
  use gs_rows, only: rows_t
  use gs_schedule, only: schedule_t
  use gs_simulation, only: simulation_t
  use gs_snapshot, only: snapshot_bytes
  use gs_text, only: bytes_text, counted, only_if
  implicit none (type, external)
  private
  public :: check_room, room_for_checkpoint

  real(dp), parameter :: file_overhead = 1.5e5_dp, snapshot_overhead = 4.0e4_dp  !< HDF5's own records
  real(dp), parameter :: event_bytes = 100, events_a_shift = 30                  !< of a trace

  !> A job that asks for more steps is meant to run until it is stopped, and needs room only for these.
  integer, parameter :: foreseen_steps = 100000

contains

  !> With so many rows of history; 0 if the run may never write one.
  real(dp) function room_for_checkpoint(sim, schedule, history, rows) result(bytes)
    type(simulation_t), intent(in) :: sim
    class(schedule_t), intent(in) :: schedule
    type(rows_t), intent(in) :: history
    integer, intent(in) :: rows

    bytes = 0
    if (.not. schedule%last_checkpoint_due() .and. sim%settings%walltime_limit <= 0) return
    bytes = checkpoint_bytes(sim%species, sim%grid, size(sim%hybrid%saved, 3)) + 8.0_dp*history%row_length()*rows &
            + file_overhead
  end function room_for_checkpoint

  !> On rank 0. Refuses a job whose files do not fit together. It will free `replaced` bytes of earlier ones.
  subroutine check_room(directory, replaced, sim, schedule, history, error)
    character(*), intent(in) :: directory
    real(dp), intent(in) :: replaced
    type(simulation_t), intent(in) :: sim
    class(schedule_t), intent(in) :: schedule
    type(rows_t), intent(in) :: history
    type(error_t), intent(inout) :: error
    real(dp) :: for_checkpoints, for_snapshots, for_history, for_trace, need
    integer :: steps, rows, checkpoints, snapshots

    steps = min(schedule%last_step - schedule%first_step, foreseen_steps)
    rows = history%count + steps/sim%settings%ndiag + 1
    checkpoints = merge(2, 1, schedule%replaces_checkpoint())
    for_checkpoints = checkpoints*room_for_checkpoint(sim, schedule, history, rows)
    snapshots = int(schedule%snapshots_until(schedule%first_step + steps) &
                    - schedule%snapshots_until(schedule%first_step))
    for_snapshots = snapshots*(snapshot_bytes(sim%grid) + snapshot_overhead)
    ! The files and their drafts; beyond one page also the scratch file, and the unused part of the last page.
    for_history = 2*(8.0_dp*history%row_length()*rows + file_overhead)
    if (rows >= history%rows_a_page) for_history = 24.0_dp*history%row_length()*(rows + history%rows_a_page)
    for_trace = merge(event_bytes, 0.0_dp, sim%settings%trace) &
                *min(real(sim%settings%trace_events, dp), events_a_shift*sim%layout%world%size*steps &
                     *(2 + 6.0_dp*sim%hybrid%cycles*sim%hybrid%iterations))
    need = for_checkpoints + for_snapshots + for_history + for_trace
    if (need <= free_bytes(directory) + replaced) return
    call error%refuse("the run needs "//bytes_text(need)//" of disk space in "//directory//", which has room for "// &
                      bytes_text(free_bytes(directory) + replaced)//": "// &
                      only_if(for_checkpoints > 0, bytes_text(for_checkpoints)//" for "// &
                              counted(checkpoints, "checkpoint")//", ")// &
                      only_if(snapshots > 0, bytes_text(for_snapshots)//" for "//counted(snapshots, "snapshot")// &
                              " (msnap), ")// &
                      only_if(for_trace > 0, bytes_text(for_trace)//" for the trace (trace_events), ")// &
                      bytes_text(for_history)//" for the history (mstep, ndiag"// &
                      only_if(history%tracers > 0, ", nptrack")//"); make room, lower those, or name another --out")
  end subroutine check_room
end module gs_room
