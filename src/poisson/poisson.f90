!> The Poisson phase. On each plane, with phi = 0 on the walls and s the markers' charge density,
!>
!>   A phi - div (A t + M) (rho/B)^2 grad phi = s - div t (rho/B)^2 grad s.
!>
!> That is quasi-neutrality with the electrons' adiabatic response A, and the Pade form of the polarisation of ions of
!> mass density M, the main ones at the temperature t. Electrons do not respond to the flux-surface average, so the
!> zonal part is a radial integral.
module gs_poisson
  use, intrinsic :: iso_c_binding, only: c_null_ptr, c_ptr
  use mpi_f08, only: MPI_COMM_SELF
  use omp_lib, only: omp_get_max_threads
  use gs_elements, only: elements_t
  use gs_errors, only: error_t
  use gs_grid, only: grid_t, span_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  use gs_patch, only: patch_t, rings_of, rings_t
  use gs_petsc, only: begin_plane, create_plane, describe_plane, destroy_plane, petsc_message, rows_t, &
                      solve_outcome_t, solve_plane, start_petsc
  use gs_plasma, only: plasma_t, shielding_t
  use gs_solver_options, only: solver_options_t
  use gs_surface, only: surface_t
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: zonal_gradient_of

  !> Either one rank solves a whole plane, for which the patches send it their rings; or the solve is distributed, and
  !> all ranks of a domain solve each plane together, each with its part of its patch.
  type, public :: poisson_t
    integer(i8) :: solves = 0, iterations = 0   !< of this rank
    integer :: most_iterations = 0
    real(dp) :: largest_residual = 0, allowed_residual = 0  !< computed from the solutions, and not by the solver
    character(:), allocatable :: method         !< on the ranks that solve
    type(layout_t), private :: layout
    logical, private :: distributed = .false.
    integer, private :: first_node = 0          !< of the patch's interior rings, in its arrays
    integer, allocatable, private :: edge(:)    !< each part's share: of those nodes if distributed, else of planes
    integer, allocatable, private :: patch_rows(:)  !< the unknowns of each patch
    type(c_ptr), allocatable, private :: planes(:)  !< by own plane; null unless this rank takes part in its solve
    real(dp), allocatable, private :: whole(:, :)   !< the density and phi of a plane that the patches have sent
  contains
    procedure :: prepare, solve, check_options, release
    procedure, private :: set_up, solve_plane_of, solve_in_turn
  end type poisson_t

contains

  !> Collective. Assembles each plane's matrix and sets its solver up, once for the whole run.
  subroutine prepare(self, plasma, patch, layout, distributed, tolerance, options, error)
    class(poisson_t), intent(out) :: self
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    logical, intent(in) :: distributed
    real(dp), intent(in) :: tolerance
    type(solver_options_t), intent(in) :: options
    type(error_t), intent(inout) :: error
    type(rings_t) :: of_patch(layout%radial%size)
    integer, allocatable :: planes(:)
    type(span_t) :: rings
    integer :: k

    self%layout = layout
    self%distributed = distributed
    self%first_node = patch%start(patch%interior%first)
    associate (parts => layout%intradomain, patches => layout%radial)
      allocate (self%edge(0:parts%size))
      if (distributed) then
        self%edge = patch%part_edges(patch%interior, parts%size)
        rings = patch%part_of(patch%interior, parts%rank, parts%size)
        planes = [(k, k=0, layout%own_planes - 1)]
      else
        self%edge = int(share_edge(int(layout%own_planes, i8), [(k, k=0, parts%size)], parts%size))
        planes = [(k, k=self%edge(parts%rank) + patches%rank, self%edge(parts%rank + 1) - 1, patches%size)]
        rings = span_t(1, merge(patch%last_ring - 1, 0, size(planes) > 0))
        of_patch = [(rings_of(plasma, patch%grid_t, k, patches%size), k=0, patches%size - 1)]
        self%patch_rows = patch%nodes_in(of_patch%interior)
        if (patches%size > 1) allocate (self%whole(patch%nodes_in(rings), 2))
      end if
    end associate
    call self%set_up(plasma, patch%grid_t, rings, planes, tolerance, options, error)
  end subroutine prepare

  subroutine set_up(self, plasma, grid, rings, planes, tolerance, options, error)
    class(poisson_t), intent(inout) :: self
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(span_t), intent(in) :: rings
    integer, intent(in) :: planes(:)
    real(dp), intent(in) :: tolerance
    type(solver_options_t), intent(in) :: options
    type(error_t), intent(inout) :: error
    integer, parameter :: petsc_out_of_memory = 55
    type(elements_t) :: elements
    type(rows_t) :: share
    type(shielding_t) :: on_ring(rings%first:rings%last)
    real(dp) :: factors(3, rings%first:rings%last)
    integer :: code, comm, i

    allocate (self%planes(0:self%layout%own_planes - 1))
    self%planes(:) = c_null_ptr
    share = rows_t(all_rows=grid%nodes_in(span_t(1, grid%last_ring - 1)), rows=grid%nodes_in(rings), &
                   first_row=grid%nodes_in(span_t(1, rings%first - 1)), all_rings=grid%last_ring - 1, &
                   first_ring=rings%first - 1, rings=rings%last - rings%first + 1, &
                   by_rings=merge(0, 1, options%steer_solver()), distributed=merge(1, 0, self%distributed))
    comm = merge(self%layout%section%comm%MPI_VAL, MPI_COMM_SELF%MPI_VAL, self%distributed)
    ! To lowest order in rho over the profiles' lengths, phi = t s/(A t + M) + y, where the left side of y is
    ! M s/(A t + M). That has the same residual, and needs neither a second matrix nor an earlier solve.
    on_ring = plasma%shielding(grid%radius(rings%first:rings%last))
    associate (a => on_ring%adiabatic, m => on_ring%mass, t => on_ring%temperature)
      factors = transpose(reshape([a, t/(a*t + m), m/(a*t + m)], [size(on_ring), 3]))
    end associate
    code = start_petsc(options%for_petsc())
    if (.not. elements%reserve(grid, rings)) call error%fail("cannot allocate memory for the Poisson matrices")
    call self%layout%world%share_error(error)
    if (error%raised()) return
    do i = 1, size(planes)
      if (code /= 0) exit
      call elements%build(plasma, grid, self%layout%first_plane + planes(i))
      code = create_plane(comm, share, size(elements%corners, 2), elements%corners, elements%entries, elements%mass, &
                          factors, tolerance, grid%nodes(1:), (self%planes(planes(1))), self%planes(planes(i)))
      if (code == 0) self%method = describe_plane(self%planes(planes(i)))
    end do
    if (code == petsc_out_of_memory) then
      call error%fail("PETSc cannot allocate memory for the Poisson solvers; use more domains")
    else if (code /= 0) then
      call error%refuse("PETSc cannot set up the solver with the options '"//options%for_petsc()// &
                        "' of petsc_options, PETSC_OPTIONS or a petscrc file: "//petsc_message())
    end if
  end subroutine set_up

  !> Only a solve shows which options PETSc has a use for.
  subroutine check_options(self, options, error)
    class(poisson_t), intent(in) :: self
    type(solver_options_t), intent(in) :: options
    type(error_t), intent(inout) :: error

    if (self%solves > 0) call options%check_used(error)
  end subroutine check_options

  !> Collective over the domain. It fills the own rings of phi.
  subroutine solve(self, density, phi, error)
    class(poisson_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: density(0:, -1:)
    real(dp), intent(inout), contiguous :: phi(0:, -1:)
    type(error_t), intent(inout) :: error
    integer :: threads, k

    associate (parts => self%layout%intradomain, first => self%first_node)
      if (self%distributed) then
        do k = 0, self%layout%own_planes - 1
          associate (from => first + self%edge(parts%rank), to => first + self%edge(parts%rank + 1) - 1)
            call self%solve_plane_of(k, density(from:to, k), phi(from:to, k), error)
          end associate
          call parts%share_slices(self%edge, phi(first:, k))
        end do
        return
      end if
      ! Threads take whole planes, which needs no barriers, as long as there is one for each.
      threads = omp_get_max_threads()
      if (self%layout%radial%size == 1 .and. threads > 1) then
        associate (planes => self%edge(parts%rank + 1) - self%edge(parts%rank))
          !$omp parallel do schedule(dynamic)
          do k = self%edge(parts%rank), self%edge(parts%rank + 1) - 1 - mod(planes, threads)
            call begin_plane(self%planes(k), density(first:, k), phi(first:, k))
          end do
        end associate
      end if
      do k = self%edge(parts%rank), self%edge(parts%rank + 1) - 1, self%layout%radial%size
        if (self%layout%radial%size == 1) then
          call self%solve_plane_of(k, density(first:, k), phi(first:, k), error)
        else
          call self%solve_in_turn(k, density, phi, error)
        end if
      end do
      call parts%share_slices(self%edge*size(phi, 1), phi(:, 0:))
    end associate
  end subroutine solve

  !> Each patch's rank solves one whole plane, from plane k on, as long as this part has planes.
  subroutine solve_in_turn(self, k, density, phi, error)
    class(poisson_t), intent(inout) :: self
    integer, intent(in) :: k
    real(dp), intent(in), contiguous :: density(0:, -1:)
    real(dp), intent(inout), contiguous :: phi(0:, -1:)
    type(error_t), intent(inout) :: error
    integer, dimension(0:self%layout%radial%size - 1) :: own_count, own_before, whole_count, whole_before
    integer :: solvers, p

    associate (patches => self%layout%radial)
      solvers = min(self%edge(self%layout%intradomain%rank + 1) - k, patches%size)
      own_count = [(merge(self%patch_rows(patches%rank + 1), 0, p < solvers), p=0, patches%size - 1)]
      own_before = [(self%first_node + min(p, solvers - 1)*size(phi, 1), p=0, patches%size - 1)]
      whole_count = merge(self%patch_rows, 0, patches%rank < solvers)
      whole_before = [(sum(whole_count(:p - 1)), p=0, patches%size - 1)]
      call patches%deal(density(:, k:), own_count, own_before, self%whole(:, 1), whole_count, whole_before)
      if (patches%rank < solvers) call self%solve_plane_of(k + patches%rank, self%whole(:, 1), self%whole(:, 2), error)
      call patches%deal(self%whole(:, 2), whole_count, whole_before, phi(:, k:), own_count, own_before)
    end associate
  end subroutine solve_in_turn

  !> A plane that fails sets the error on the ranks that solve it, and is left zero.
  subroutine solve_plane_of(self, k, density, phi, error)
    class(poisson_t), intent(inout) :: self
    integer, intent(in) :: k
    real(dp), intent(in), contiguous :: density(:)
    real(dp), intent(inout), contiguous :: phi(:)
    type(error_t), intent(inout) :: error
    type(solve_outcome_t) :: outcome
    integer :: code

    code = solve_plane(self%planes(k), density, phi, outcome)
    self%solves = self%solves + 1
    self%iterations = self%iterations + outcome%iterations
    self%most_iterations = max(self%most_iterations, outcome%iterations)
    if (code == 0 .and. outcome%converged /= 0) then
      self%largest_residual = max(self%largest_residual, outcome%residual)
      self%allowed_residual = max(self%allowed_residual, outcome%allowed)
      return
    end if
    phi = 0
    if (error%raised()) return
    call error%fail("the Poisson solve of plane "//str(self%layout%first_plane + k)//" did not converge in "// &
                    str(outcome%iterations)//" iterations ("//petsc_message()// &
                    "); check poisson_rtol and petsc_options")
  end subroutine solve_plane_of

  subroutine release(self)
    class(poisson_t), intent(inout) :: self
    integer :: k

    if (.not. allocated(self%planes)) return
    do k = lbound(self%planes, 1), ubound(self%planes, 1)
      call destroy_plane(self%planes(k))
    end do
    deallocate (self%planes)
  end subroutine release

  !> M dphi00/dr = t dn00/dr - (integral of r n00 from the inner wall)/(rho^2 r polarisation), by the trapezoid rule and
  !> centred differences. With the end values mirrored, dn00/dr is zero on the walls.
  pure function zonal_gradient_of(plasma, grid, zonal_density) result(gradient)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    real(dp), intent(in) :: zonal_density(0:grid%last_ring)
    real(dp) :: gradient(0:grid%last_ring)
    type(surface_t) :: surface
    type(shielding_t) :: shielding
    real(dp) :: enclosed
    integer :: i

    enclosed = 0
    gradient(0) = 0
    do i = 1, grid%last_ring
      enclosed = enclosed + grid%spacing*sum(grid%radius(i - 1:i)*zonal_density(i - 1:i))/2
      surface = plasma%equilibrium%surface(grid%radius(i))
      gradient(i) = -enclosed/(plasma%rho**2*grid%radius(i)*surface%polarisation)
      shielding = plasma%shielding(grid%radius(i))
      if (i < grid%last_ring) then
        gradient(i) = gradient(i) + shielding%temperature*(zonal_density(i + 1) - zonal_density(i - 1))/(2*grid%spacing)
      end if
      gradient(i) = gradient(i)/shielding%mass
    end do
  end function zonal_gradient_of
end module gs_poisson
