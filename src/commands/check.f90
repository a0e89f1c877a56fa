!> `gyroshift check`: validates a deck and describes the run, without allocating or writing anything.
module gs_check
  use omp_lib, only: omp_get_max_threads, omp_get_thread_limit
  use gs_advice, only: best_of, cuts_of
  use gs_arguments, only: arguments_t
  use gs_cut, only: cut_of, cut_t, within_limits
  use gs_deck, only: deck_t
  use gs_errors, only: error_t
  use gs_estimates, only: farthest, &
                          bytes_a_rank, markers_a_rank, share_leaving, traffic_bytes
  use gs_files, only: real_path
  use gs_group, only: group_t
  use gs_header, only: say_item, say_problem, say_warnings
  use gs_json, only: json_t
  use gs_kinds, only: dp, format_version, i8
  use gs_plan, only: add_plan
  use gs_precision, only: precision_name
  use gs_problem, only: problem_t
  use gs_problem_files, only: read_problem
  use gs_sizing, only: bytes_named, sizing_t
  use gs_species, only: ions
  use gs_text, only: bytes_text, counted, fixed, grouped, newline, only_if, right, rounded, str
  use gs_writer, only: namelist_text
  implicit none (type, external)
  private
  public :: check_command

contains

  subroutine check_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error
    type(problem_t) :: problem
    type(deck_t) :: shown
    type(error_t) :: on_any_ranks
    type(sizing_t) :: sizing
    integer :: ranks, k

    call arguments%expect("a deck", "--ranks --threads --ranks-per-node --memory --json", .true., error)
    sizing%threads = arguments%count("--threads", usual_threads(), error)
    sizing%ranks_per_node = arguments%count("--ranks-per-node", 0, error)
    ranks = arguments%count("--ranks", merge(world%size, sizing%ranks_per_node, world%size > 1), error)
    if (len(arguments%option("--memory")) > 0) sizing%memory = bytes_named(arguments%option("--memory"), error)
    if (error%raised()) return
    call read_problem(world, arguments%words(1)%text, arguments%overrides, ranks, problem, error)
    if (error%raised()) then
      ! If only the deck's own cut is at fault, the others are still of use.
      call read_problem(world, arguments%words(1)%text, arguments%overrides, 0, problem, on_any_ranks)
      if (on_any_ranks%raised()) ranks = 0
      if (arguments%has("--json")) then
        call say_json(world, problem, sizing, ranks, error)
      else if (ranks > 0) then
        call say_cuts(world, problem, ranks, sizing%threads)
      end if
      return
    end if
    sizing%cut = cut_of(problem%settings, max(ranks, problem%settings%nradial_dom*problem%settings%npartdom))
    if (sizing%ranks_per_node == 0) sizing%ranks_per_node = huge(1)
    sizing%ranks_per_node = int(min(int(sizing%ranks_per_node, i8), sizing%cut%ranks()))
    if (arguments%has("--json")) then
      call say_json(world, problem, sizing, ranks, error)
      return
    end if
    shown = problem%deck
    do k = 1, size(problem%files)
      call shown%set_text(problem%files(k)%key, real_path(problem%files(k)%path))
    end do
    call world%say(namelist_text(shown, .false.)//newline)
    call say_problem(world, problem)
    call say_times(world, problem)
    call say_layouts(world, problem, ranks, sizing%threads)
    if (ranks > 0) call say_cuts(world, problem, ranks, sizing%threads)
    call say_modes(world, problem, problem%settings%nmode, problem%settings%mmode)
    if (arguments%has("--ranks-per-node") .or. arguments%has("--memory")) call world%say(newline//sizing%lines(problem))
    call say_warnings(world, problem%deck%warnings)
  end subroutine check_command

  subroutine say_json(world, problem, sizing, ranks, refusal)
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem
    type(sizing_t), intent(in) :: sizing
    integer, intent(in) :: ranks  !< for which to recommend a cut, or 0
    type(error_t), intent(in) :: refusal
    type(cut_t), allocatable :: cuts(:)
    type(cut_t) :: best
    type(json_t) :: json

    call json%put("content", "gyroshift check")
    call json%put("format_version", format_version)
    call json%put("precision", precision_name)
    if (refusal%raised()) then
      call json%put("error", refusal%text())
    else
      call sizing%add_to(json, problem)
      call json%put("warnings", problem%deck%warnings)
      call add_plan(json, problem, sizing%cut)
    end if
    allocate (cuts(0))
    if (ranks > 0) cuts = cuts_of(problem, ranks)
    if (size(cuts) > 0) then
      best = best_of(problem, cuts)
      call json%open_object("recommended")
      call json%put("ntoroidal", best%domains)
      call json%put("nradial_dom", best%patches)
      call json%put("npartdom", best%parts)
      call json%put("poisson_layout", best%poisson_layout())
      call json%put("bytes_per_rank", ceiling(bytes_a_rank(problem, best, sizing%threads), i8))
      call json%close()
    end if
    call world%say(json%document())
  end subroutine say_json

  subroutine say_times(world, problem)
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem

    call say_item(world, "time step", in_both_units(problem%plasma%dt))
    call say_item(world, "end time", in_both_units(problem%plasma%dt*problem%settings%mstep)//", after "// &
                  counted(problem%settings%mstep, "step"))
  contains
    function in_both_units(time) result(text)
      real(dp), intent(in) :: time
      character(:), allocatable :: text

      text = rounded(time, 4)//" R0/v_ti"
      associate (kappati => problem%settings%kappati)
        if (kappati > 0) text = text//" = "//rounded(time*kappati, 4)//" L_T/v_ti"
      end associate
    end function in_both_units
  end subroutine say_times

  integer function usual_threads() result(threads)
    integer :: length

    call get_environment_variable("OMP_NUM_THREADS", length=length)
    threads = merge(min(omp_get_max_threads(), omp_get_thread_limit()), 1, length > 0)
  end function usual_threads

  function memory_text(problem, cut, threads) result(text)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    integer, intent(in) :: threads
    character(:), allocatable :: text

    text = bytes_text(bytes_a_rank(problem, cut, threads))
  end function memory_text

  !> The rank counts that fit the deck's cut.
  subroutine say_layouts(world, problem, ranks, threads)
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: ranks, threads
    type(cut_t) :: cut
    integer :: domains
    logical :: fast

    fast = problem%electrons > 0
    cut = cut_of(problem%settings, 1)
    call world%say(newline//"Layouts that fit, with "//only_if(cut%patches > 1, "nradial_dom = "//str(cut%patches)// &
                                                               ", ")// &
                   "npartdom = "//str(cut%parts)//" and "//counted(threads, "thread")//" a rank, in "// &
                   precision_name//" precision:")
    call world%say("     ranks  domains  planes a domain  markers a rank  memory a rank  shift a step"// &
                   only_if(fast, "  farthest"))
    do domains = 1, problem%grid%plane_count
      cut%domains = domains
      if (mod(problem%grid%plane_count, domains) /= 0) cycle
      if (.not. within_limits(problem%settings, problem%plasma, problem%grid, cut)) cycle
      call world%say(right(str(cut%ranks()), 10)//right(str(domains), 9)// &
                     right(str(problem%grid%plane_count/domains), 17)// &
                     right(grouped(nint(sum(markers_a_rank(problem, cut)), i8)), 16)// &
                     right(memory_text(problem, cut, threads), 15)// &
                     right(fixed(100*share_leaving(problem%species(ions), domains, 1.0_dp), 1)//"%", 14)// &
                     only_if(fast, right(str(farthest(problem, domains)), 10))// &
                     only_if(cut%ranks() == ranks, "  <- asked for"))
    end do
    call world%say("The memory is that of the largest rank."// &
                   only_if(fast, " In one shift the fastest electron goes at most `farthest` domains."))
  end subroutine say_layouts

  subroutine say_cuts(world, problem, ranks, threads)
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: ranks, threads
    type(cut_t), allocatable :: cuts(:)
    type(cut_t) :: best
    integer :: i

    allocate (cuts, source=cuts_of(problem, ranks))
    if (size(cuts) == 0) return
    call world%say(newline//"Cuts of "//counted(ranks, "rank")//", with the memory of a rank for each poisson_layout:")
    call world%say("   domains  nradial_dom  npartdom       plane  distributed  traffic a rank and step")
    do i = 1, size(cuts), 2
      call world%say(right(str(cuts(i)%domains), 10)//right(str(cuts(i)%patches), 13)//right(str(cuts(i)%parts), 10)// &
                     right(memory_text(problem, cuts(i), threads), 12)// &
                     right(memory_text(problem, cuts(i + 1), threads), 13)// &
                     right(bytes_text(traffic_bytes(problem, cuts(i))), 25))
    end do
    best = best_of(problem, cuts)
    call world%say("Recommended, for the least work on the grid and traffic: "//best%keys()//", with "// &
                   memory_text(problem, best, threads)//" a rank")
  end subroutine say_cuts

  subroutine say_modes(world, problem, n, m)
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: n(:), m(:)
    real(dp) :: wavenumber  ! k_theta rho = n q rho/r, for n = 1
    integer :: ring, i

    ring = problem%grid%last_ring/2
    associate (grid => problem%grid)
      wavenumber = problem%plasma%equilibrium%q(grid%radius(ring))*problem%plasma%rho/grid%radius(ring)
      call world%say(newline//"Modes on the middle ring, at r/a = "// &
                     rounded(grid%radius(ring)/problem%plasma%minor_radius, 3)//":")
      call world%say("         n        m  k_theta rho  points per wavelength: on the ring  along the field")
      do i = 1, size(n)
        call world%say(right(str(n(i)), 10)//right(str(m(i)), 9)// &
                       right(fixed(n(i)*wavenumber, 3), 13)// &
                       right(points(grid%nodes(ring), real(m(i), dp)), 36)// &
                       right(points(grid%plane_count, m(i)*grid%pitch(ring) - n(i)), 17)// &
                       only_if(.not. grid%resolves(ring, n(i), m(i)), "  not resolved"))
      end do
    end associate
  end subroutine say_modes

  pure function points(count, waves) result(text)
    integer, intent(in) :: count
    real(dp), intent(in) :: waves
    character(:), allocatable :: text

    text = "> 1000"
    if (count <= 1000*abs(waves)) text = fixed(count/abs(waves), 1)
  end function points
end module gs_check
