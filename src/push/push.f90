!> The push phase: gathers the field at the markers and advances them by one stage. kernels/rates.inc has the equations.
module gs_push
  use gs_kernels, only: beyond_ghosts, kernels_t, run_length
  use gs_kinds, only: dp
  use gs_layout, only: layout_t
  use gs_markers, only: bounds_t, view_t
  use gs_operands, only: gathered_field_t, motion_t, seen_t, state_after
  use gs_precision, only: wp
  use gs_species, only: species_t
  use gs_tally, only: tally_t
  implicit none (type, external)
  private
  public :: push_species

contains

  !> Notes which markers then lie beyond the bounds. If the tally is open, it gets the state before the push, and is
  !> closed; stage 0 does only that. The largest weight becomes the largest real if a marker is not finite.
  subroutine push_species(kernels, layout, motion, field, stage, bounds, species, tally)
    type(kernels_t), intent(in) :: kernels
    type(layout_t), intent(in) :: layout
    type(motion_t), intent(in) :: motion
    type(gathered_field_t), intent(in) :: field
    integer, intent(in) :: stage
    type(bounds_t), intent(in) :: bounds
    type(species_t), intent(inout) :: species
    type(tally_t), intent(inout) :: tally
    type(seen_t), allocatable :: seen(:)
    type(view_t) :: view
    real(wp) :: largest
    logical :: astray
    integer :: first, last

    view = species%markers%view()
    largest = 0
    astray = .false.
    !$omp parallel private(seen, last) reduction(max:largest) reduction(.or.:astray)
    call layout%profile%thread_starts()
    if (tally%open) allocate (seen(run_length))
    !$omp do schedule(dynamic, layout%piece_size(view%count/run_length))
    do first = 1, view%count, run_length
      last = min(first + run_length - 1, view%count)
      call kernels%push(motion, species%table, stage, first, last, view%columns, field, largest, astray, seen)
      if (tally%open) call tally%add(species%markers%weight_unit, seen(:last - first + 1))
      call species%markers%note_leavers(bounds, state_after(stage), first, last)
    end do
    !$omp end do nowait
    !$omp end parallel
    if (tally%open) call tally%finish()
    if (astray) call species%markers%error%fail(beyond_ghosts)
    call species%markers%finish_stage(stage, bounds)
    if (stage == 0) return
    species%own_largest = huge(1.0_dp)
    if (largest < huge(largest)) species%own_largest = largest*species%markers%weight_unit
  end subroutine push_species
end module gs_push
