!> What the hybrid scheme for electrons (Lin and Chen 2001) keeps beside the markers.
!>
!> Their response is the adiabatic one, which the Poisson operator has, and a small part that markers carry.
!> That part is driven by dphi/dt. So a stage solves with the ions alone, and then `nhybrid` times follows the
!> electrons from the start of the step in the latest dphi/dt, and solves again with their charge.
module gs_hybrid
  use gs_errors, only: error_t
  use gs_kinds, only: dp
  use gs_layout, only: layout_t
  use gs_patch, only: patch_t
  use gs_settings, only: settings_t
  use gs_stash, only: stash_t
  implicit none (type, external)
  private

  type, public :: hybrid_t
    integer :: iterations = 0                    !< 0 with adiabatic electrons, and then nothing is allocated
    integer :: cycles = 0                        !< the electrons' substeps in half a step
    type(stash_t) :: step_start                  !< of the electrons
    real(dp), allocatable :: saved(:, :, :)      !< (node, plane, slot): phi before each stage's iterations, a step ago
    real(dp), allocatable, private :: ion_density(:, :), ion_zonal_density(:)
  contains
    procedure :: prepare, slot, keep_ions, restore_ions
  end type hybrid_t

contains

  subroutine prepare(self, settings, patch, layout, error)
    class(hybrid_t), intent(out) :: self
    type(settings_t), intent(in) :: settings
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    type(error_t), intent(inout) :: error
    integer :: status

    self%iterations = settings%nhybrid
    allocate (self%saved(0:patch%size - 1, 0:layout%own_planes - 1, 2*self%iterations), source=0.0_dp, stat=status)
    if (status == 0 .and. self%iterations > 0) then
      self%cycles = settings%ncycle
      allocate (self%ion_density(0:patch%size - 1, 0:layout%own_planes - 1), stat=status)
    end if
    if (status /= 0) call error%fail("cannot allocate memory for the saved potentials; use more domains")
  end subroutine prepare

  pure integer function slot(self, stage, iteration)
    class(hybrid_t), intent(in) :: self
    integer, intent(in) :: stage, iteration

    slot = (stage - 1)*self%iterations + iteration
  end function slot

  subroutine keep_ions(self, density, zonal_density)
    class(hybrid_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: density(0:, -1:), zonal_density(:)

    self%ion_density(:, :) = density(:, 0:ubound(self%ion_density, 2))
    self%ion_zonal_density = zonal_density
  end subroutine keep_ions

  !> For the electrons to add theirs to.
  subroutine restore_ions(self, density, zonal_density)
    class(hybrid_t), intent(in) :: self
    real(dp), intent(inout), contiguous :: density(0:, -1:), zonal_density(:)
    integer :: k

    !$omp parallel do
    do k = 0, ubound(self%ion_density, 2)
      density(:, k) = self%ion_density(:, k)
    end do
    zonal_density = self%ion_zonal_density
  end subroutine restore_ions
end module gs_hybrid
