!> What a command checks about the machine and says about itself before it starts.
module gs_header
  use mpi_f08, only: MPI_Query_thread, MPI_THREAD_SERIALIZED
  use omp_lib, only: omp_get_max_threads, omp_get_thread_limit, omp_get_thread_num
  use gs_arguments, only: arguments_t
  use gs_cautions, only: machine_cautions
  use gs_classes, only: class_line, class_of, class_t
  use gs_cut, only: cut_of, cut_t
  use gs_errors, only: error_t
  use gs_estimates, only: bytes_a_node
  use gs_fairness, only: check_threads, fabric_for, fabric_line
  use gs_group, only: group_t
  use gs_kinds, only: dp, i8
  use gs_machine, only: machine_t, survey_machine
  use gs_memory, only: memory_limit, memory_limit_t
  use gs_problem, only: problem_t
  use gs_problem_files, only: read_problem
  use gs_provenance, only: library_line, version_line
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_system, only: stack_bytes
  use gs_text, only: bytes_text, counted, fixed, grouped, only_if, padded, rounded, split, str, string_t
  implicit none (type, external)
  private
  public :: begin_job, check_machine, check_problem_fits, say_item, say_layout, say_problem, say_solver
  public :: say_warnings

  integer, parameter :: least_stack_bytes = 2**16  !< of a thread; all that grows with the deck is on the heap

contains

  !> Collective.
  subroutine check_machine(world, machine, bytes, threads, error)
    type(group_t), intent(in) :: world
    type(machine_t), intent(in) :: machine
    real(dp), intent(in) :: bytes  !< that each rank needs
    integer, intent(in) :: threads
    type(error_t), intent(inout) :: error
    type(memory_limit_t) :: limit
    real(dp) :: fullness, fullest
    integer(i8) :: stack
    integer :: level

    limit = memory_limit()
    fullness = bytes*machine%node%size/max(limit%bytes, 1.0_dp)
    fullest = world%largest(fullness)
    if (fullness > 1 .and. fullness >= fullest) then
      call error%refuse("a node with "//counted(machine%node%size, "rank")//" needs "// &
                        bytes_text(bytes*machine%node%size)//" of memory, and "//trim(limit%source)//" "// &
                        bytes_text(limit%bytes)//"; use more nodes, or fewer markers")
    end if
    if (threads > omp_get_thread_limit()) then
      call error%refuse(counted(threads, "thread")//" are asked for, but OMP_THREAD_LIMIT is "// &
                        str(omp_get_thread_limit()))
    end if
    stack = huge(stack)
    !$omp parallel num_threads(min(threads, 2)) reduction(min:stack)
    if (omp_get_thread_num() > 0) stack = stack_bytes()
    !$omp end parallel
    if (stack < least_stack_bytes) then
      call error%refuse("a thread's stack has "//str(stack/1024)//"K, and needs 64K; raise OMP_STACKSIZE")
    end if
    call MPI_Query_thread(level)
    if (threads > 1 .and. level < MPI_THREAD_SERIALIZED) then
      call error%refuse("threads need MPI_THREAD_SERIALIZED, which this MPI does not provide; set OMP_NUM_THREADS=1")
    end if
    call world%share_error(error)
  end subroutine check_machine

  !> Collective. Also surveys the fabric.
  subroutine check_problem_fits(world, machine, problem, shifters, error)
    type(group_t), intent(in) :: world
    type(machine_t), intent(inout) :: machine
    type(problem_t), intent(in) :: problem
    type(string_t), intent(in) :: shifters(:)
    type(error_t), intent(inout) :: error

    associate (deck => problem%deck, settings => problem%settings, threads => omp_get_max_threads())
      if (settings%imbalance_thread >= threads) then
        call error%refuse(deck%quoted("imbalance_thread")//", but the threads count from 0 to "//str(threads - 1))
      end if
      call check_machine(world, machine, bytes_a_node(problem, cut_of(settings, world%size), threads, 1), threads, &
                         error)
      machine%fabric = fabric_for(world, shifters, settings%grid_transport)
      call check_threads(world, machine%fabric, shifters, threads, error)
    end associate
  end subroutine check_problem_fits

  !> Collective. Reads a command's deck, checks that it fits the machine with these shifters or else its own, and says
  !> what it is.
  subroutine begin_job(world, arguments, shifters, problem, machine, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(string_t), intent(in) :: shifters(:)
    type(problem_t), intent(out) :: problem
    type(machine_t), intent(out) :: machine
    type(error_t), intent(inout) :: error

    if (error%raised()) return
    call read_problem(world, arguments%words(1)%text, arguments%overrides, world%size, problem, error)
    if (error%raised()) return
    machine = survey_machine(world)
    if (size(shifters) > 0) call check_problem_fits(world, machine, problem, shifters, error)
    if (size(shifters) == 0) then
      call check_problem_fits(world, machine, problem, split(problem%settings%shifter, " "), error)
    end if
    if (error%raised()) return
    call say_layout(world, machine, cut_of(problem%settings, world%size))
    call say_problem(world, problem)
    call say_warnings(world, problem%deck%warnings)
  end subroutine begin_job

  subroutine say_item(world, label, text)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: label, text

    call world%say(padded(label, 10)//" "//text)
  end subroutine say_item

  subroutine say_layout(world, machine, cut)
    type(group_t), intent(in) :: world
    type(machine_t), intent(in) :: machine
    type(cut_t), intent(in) :: cut

    call world%say(version_line())
    call say_item(world, "build", library_line())
    call say_item(world, "layout", counted(world%size, "rank")//" = "// &
                  counted(cut%domains, "domain")//only_if(cut%patches > 1, " x nradial_dom "//str(cut%patches))// &
                  " x npartdom "//str(cut%parts)//"; "// &
                  counted(omp_get_max_threads(), "thread")//" a rank; "//counted(machine%node_count, "node"))
    if (len(fabric_line(machine%fabric)) > 0) call say_item(world, "fabric", fabric_line(machine%fabric))
    call say_warnings(world, machine_cautions(machine))
  end subroutine say_layout

  subroutine say_problem(world, problem)
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem
    type(class_t) :: class
    integer :: k

    associate (grid => problem%grid, plasma => problem%plasma)
      call say_item(world, "deck", problem%deck%path//": "//trim(merge("nonlinear", "linear   ", plasma%nonlinear))// &
                    ", a/rho = "//rounded(plasma%minor_radius/plasma%rho, 4))
      if (allocated(plasma%equilibrium%table)) then
        call say_item(world, "shape", "the equilibrium in "//problem%path_of("equilibrium")//" replaces the "// &
                      "keys a, q0, q1 and q2: a = "//rounded(plasma%minor_radius, 4)//" R0, and q is "// &
                      rounded(plasma%equilibrium%q(plasma%inner_wall), 3)//" and "// &
                      rounded(plasma%equilibrium%q(plasma%outer_wall), 3)//" on the walls")
      end if
      if (allocated(problem%discharge)) then
        associate (s => problem%settings)
          call say_item(world, "profiles", problem%path_of("profiles")//" gives, in the middle, temperature = "// &
                        rounded(s%temperature, 4)//", tite = "//rounded(s%tite, 3)//", kappati = "// &
                        rounded(s%kappati, 3)//" and kappan = "//rounded(s%kappan, 3))
        end associate
      end if
      call say_item(world, "grid", "mgrid "//grouped(int(grid%mgrid(), i8))//" on "// &
                    counted(grid%last_ring + 1, "ring")//"; "//counted(grid%plane_count, "plane"))
      call say_item(world, "markers", grouped(problem%species(ions)%count))
      do k = ions + 1, size(plasma%ions)
        associate (one => problem%species(k))
          call say_item(world, one%name, grouped(one%count)//" of mass "//rounded(one%mass*problem%settings%aion, 4)// &
                        " and charge "//rounded(one%charge*problem%settings%qion, 4)//", which carry "// &
                        rounded(100*one%charge_density, 3)//"% of the ions' charge")
        end associate
      end do
      if (problem%electrons > 0) then
        associate (electrons => problem%species(problem%electrons))
          call say_item(world, "electrons", grouped(electrons%count)// &
                        only_if(electrons%trapped, ", the trapped "//fixed(100*electrons%share, 1)//"%")// &
                        "; pushed and shifted "//str(6*problem%settings%ncycle*problem%settings%nhybrid)// &
                        " times a step")
        end associate
      end if
      if (plasma%collision_rate > 0) then
        associate (r => grid%radius(grid%last_ring/2))
          call say_item(world, "collisions", "tau_ii = "//rounded(1/plasma%collision_rate, 4)//" R0/v_ti; nu* = "// &
                        rounded(plasma%equilibrium%q(r)*plasma%collision_rate/r**1.5_dp, 3)//" on the middle ring")
        end associate
      end if
    end associate
    class = class_of(problem%deck, problem%solver_options)
    if (len(class%name) > 0) call say_item(world, "benchmark", class_line(class))
    if (len(problem%unused_keys()) == 0) return
    call say_item(world, "ignored", "(no effect in this run)"//problem%unused_keys())
  end subroutine say_problem

  !> After the first solve, which shows what PETSc has made use of.
  subroutine say_solver(sim)
    type(simulation_t), intent(in) :: sim
    character(:), allocatable :: outside

    associate (world => sim%layout%world, options => sim%solver_options)
      if (world%rank /= 0) return
      call say_item(world, "poisson", sim%poisson%method//"; poisson_layout "//sim%settings%poisson_layout)
      outside = options%outside_in_force()
      if (len(outside) > 0) call say_item(world, "petsc", "from PETSC_OPTIONS or a petscrc file: "//outside)
      if (len(options%overruled) > 0) call say_item(world, "petsc", "the deck overrules: "//options%overruled)
    end associate
  end subroutine say_solver

  subroutine say_warnings(world, warnings)
    type(group_t), intent(in) :: world
    type(string_t), intent(in) :: warnings(:)
    integer :: i

    do i = 1, size(warnings)
      call world%say("warning: "//warnings(i)%text)
    end do
  end subroutine say_warnings
end module gs_header
