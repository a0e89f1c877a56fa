!> The parts of a simulation: its state, and an operator for each phase. Every procedure is collective.
module gs_parts
  use gs_charge, only: charge_t
  use gs_collisions, only: collider_t, new_collider
  use gs_cut, only: cut_of
  use gs_diagnostics, only: diagnostics_t, new_diagnostics
  use gs_errors, only: error_t
  use gs_estimates, only: queue_capacity
  use gs_factory, only: discard_shifter, make_shifter, shifter_options_t
  use gs_field, only: field_t
  use gs_ghosts, only: new_ghosts
  use gs_group, only: group_t
  use gs_history, only: new_history
  use gs_hybrid, only: hybrid_t
  use gs_imbalance, only: imbalance_t, new_imbalance
  use gs_kernels, only: kernels_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, new_layout
  use gs_mode_filter, only: mode_filter_t
  use gs_patch, only: new_patch, patch_t
  use gs_poisson, only: poisson_t
  use gs_problem, only: problem_t
  use gs_profile, only: profile_t
  use gs_random, only: hash
  use gs_rank_kernels, only: new_kernels
  use gs_route, only: routes_of
  use gs_shifter, only: shifter_t
  use gs_smooth, only: smoother_t
  use gs_species, only: ions
  use gs_system, only: trim_heap
  use gs_transport, only: transport_t
  use gs_transports, only: make_transport
  implicit none (type, external)
  private

  type, extends(problem_t), public :: parts_t
    type(layout_t) :: layout
    type(patch_t) :: patch
    type(profile_t), pointer :: profile => null()
    type(imbalance_t), pointer :: imbalance => null()
    integer :: step = 0
    real(dp), allocatable :: density(:, :), phi(:, :), zonal_density(:), zonal_gradient(:)
    type(kernels_t) :: kernels
    class(shifter_t), allocatable :: shifter
    class(transport_t), allocatable :: transport
    type(charge_t) :: charge
    type(smoother_t) :: smoother
    type(poisson_t) :: poisson
    type(mode_filter_t) :: mode_filter
    type(field_t) :: field
    type(hybrid_t) :: hybrid
    type(collider_t) :: collider
    type(diagnostics_t) :: diagnostics
  contains
    procedure :: prepare, use_shifter, check_count, checksum, release
  end type parts_t

contains

  !> Makes everything but the shifter and the markers.
  subroutine prepare(self, problem, world, error)
    class(parts_t), intent(out) :: self
    type(problem_t), intent(in) :: problem
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    integer :: status

    self%problem_t = problem
    self%profile => world%profile
    allocate (self%imbalance, source=new_imbalance(problem%settings, world%rank))
    if (self%imbalance%seconds > 0) self%profile%watcher => self%imbalance
    associate (settings => problem%settings, plasma => problem%plasma, grid => problem%grid, layout => self%layout, &
               patch => self%patch)
      layout = new_layout(world, grid%plane_count, settings%nradial_dom, settings%npartdom, settings%overlap)
      patch = new_patch(plasma, grid, layout%radial%rank, layout%radial%size)
      call make_transport(settings%grid_transport, self%transport)
      call self%transport%connect(layout, new_ghosts(plasma, grid, layout), 3*patch%size, error)
      call self%poisson%prepare(plasma, patch, layout, settings%poisson_layout == "distributed", &
                                settings%poisson_rtol, problem%solver_options, error)
      call trim_heap()  ! of the assembly
      allocate (self%zonal_density(0:grid%last_ring), self%zonal_gradient(0:grid%last_ring), source=0.0_dp)
      allocate (self%density(0:patch%size - 1, -1:layout%own_planes), source=0.0_dp, stat=status)
      if (status == 0) allocate (self%phi, source=self%density, stat=status)
      if (status /= 0) call error%fail("cannot allocate memory for the grid; use more domains")
      call self%charge%prepare(plasma, patch, layout, self%species(ions)%count, settings%micell, settings%nbound, error)
      call self%field%prepare(plasma, patch, layout, error)
      if (plasma%nonlinear) then
        call self%smoother%prepare(patch, layout, error)
      else if (plasma%zonal_start) then
        call self%mode_filter%prepare(patch, layout, [0], error)
      else
        call self%mode_filter%prepare(patch, layout, settings%nmode, error)
      end if
      call self%hybrid%prepare(settings, patch, layout, error)
      if (plasma%collision_rate > 0) then
        self%collider = new_collider(plasma, patch, layout, self%species(ions)%count, settings%seed)
      end if
      self%kernels = new_kernels(plasma, patch, layout%first_plane, layout%own_planes, settings%kernels == "plain")
      self%diagnostics = new_diagnostics(settings%ndiag, plasma, patch, layout, new_history(settings, plasma, grid), &
                                         self%species)
      self%diagnostics%history%origin = problem%origin
    end associate
    call error%name_step(self%step)
    call world%share_error(error)
  end subroutine prepare

  !> The shifter before it is freed first.
  subroutine use_shifter(self, name, error)
    class(parts_t), intent(inout) :: self
    character(*), intent(in) :: name
    type(error_t), intent(inout) :: error
    type(shifter_options_t) :: options

    options = shifter_options_t(queue_capacity(self%problem_t, cut_of(self%settings, self%layout%world%size)), &
                                self%settings%shift_batch, self%settings%shift_sync == "all")
    call discard_shifter(self%shifter)
    call make_shifter(name, self%layout, routes_of(self%layout, self%plasma%wall_psi()), options, self%shifter, error)
    call error%name_step(self%step)
  end subroutine use_shifter

  subroutine check_count(self, error)
    class(parts_t), intent(in) :: self
    type(error_t), intent(inout) :: error
    integer :: s

    do s = 1, size(self%species)
      call self%species(s)%check_count(self%layout%world%total(int(self%species(s)%markers%count(), i8)), error)
    end do
    call error%name_step(self%step)
  end subroutine check_count

  !> A hash of all markers of all species that depends on neither their order nor their ranks.
  integer(i8) function checksum(self)
    class(parts_t), intent(in) :: self
    integer :: s

    checksum = self%species(ions)%markers%checksum(self%layout%world)
    do s = ions + 1, size(self%species)
      checksum = hash(checksum, self%species(s)%markers%checksum(self%layout%world))
    end do
  end function checksum

  subroutine release(self)
    class(parts_t), intent(inout) :: self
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
    nullify (self%profile%watcher)
    deallocate (self%imbalance)
  end subroutine release
end module gs_parts
