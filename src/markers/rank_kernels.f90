!> Gives the kernels a rank's grid and the equilibrium, in the markers' precision.
module gs_rank_kernels
  use gs_kernels, only: kernels_t
  use gs_kinds, only: dp, two_pi
  use gs_operands, only: geometry_t, mesh_t, ring_t
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_precision, only: wp
  use gs_surface, only: stretch_t
  use gs_table, only: table_t
  use gs_tables, only: new_tables
  implicit none (type, external)
  private
  public :: new_kernels

contains

  !> For so many planes, from the first on.
  pure type(kernels_t) function new_kernels(plasma, patch, first_plane, planes, plain) result(self)
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    integer, intent(in) :: first_plane, planes
    logical, intent(in) :: plain
    type(geometry_t) :: geometry
    integer :: i

    geometry%mesh_t = mesh_t(real(plasma%inner_wall, wp), real(1/patch%spacing, wp), patch%last_ring, &
                             patch%reached%first, patch%reached%last, patch%plane_count, first_plane, planes, &
                             patch%slots, real(plasma%equilibrium%q_powers, wp))
    allocate (geometry%rings(0:patch%last_ring))
    do i = 0, patch%last_ring
      geometry%rings(i) = ring_t(patch%nodes(i), patch%slot(min(max(i, patch%reached%first), patch%reached%last)), &
                                 real(patch%pitch(i), wp))
    end do
    if (allocated(plasma%equilibrium%table)) call add_table(plasma%equilibrium%table, geometry)
    self%tables = new_tables(geometry)
    self%plain = plain
  end function new_kernels

  pure subroutine add_table(table, geometry)
    type(table_t), intent(in) :: table
    type(geometry_t), intent(inout) :: geometry
    integer, parameter :: cells(2) = [512, 128]  !< in theta and in r
    type(stretch_t) :: metric
    integer :: j, k

    geometry%tabulated = .true.
    geometry%inverse_last_radius = real(1/table%last_radius, wp)
    geometry%b = table%b
    geometry%inverse_q = table%inverse_q
    geometry%g = table%g
    geometry%i = table%i
    allocate (geometry%shapes(4, cells(1), cells(2)))
    do k = 1, cells(2)
      do j = 1, cells(1)
        associate (r => table%last_radius*(k - 0.5_dp)/cells(2), theta => two_pi*(j - 0.5_dp)/cells(1))
          metric = table%stretch(r, theta)
          geometry%shapes(:, j, k) = real([table%inverse_b(r, theta), metric%across, metric%along, metric%skew], wp)
        end associate
      end do
    end do
  end subroutine add_table
end module gs_rank_kernels
