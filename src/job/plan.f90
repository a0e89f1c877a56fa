!> What a step does on a cut, for the performance model: its sizes, how far its markers go, and every exchange of the
!> grid. docs/output.md names the fields, and tests/model/test_traffic.py holds them to what real runs count.
module gs_plan
  use gs_charge, only: overlapped_parts
  use gs_collisions, only: kicks_a_step, strip_words
  use gs_cut, only: cut_t, patches_of
  use gs_distances, only: radial_shares, toroidal_shares
  use gs_estimates, only: steps_a_step
  use gs_exact_sum, only: wide_words
  use gs_grid, only: overlap, span_t, widened
  use gs_history, only: history_t, new_history
  use gs_json, only: json_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_mode_filter, only: deal_rings
  use gs_patch, only: filter_rings, new_patch, patch_t, rings_t
  use gs_plasma, only: shielding_t
  use gs_problem, only: problem_t
  use gs_profile, only: phase_names
  use gs_spectrum, only: nodes_at_once
  use gs_surface, only: stretch_t
  use gs_transport, only: words_per_get
  implicit none (type, external)
  private
  public :: add_plan

contains

  subroutine add_plan(json, problem, cut)
    type(json_t), intent(inout) :: json
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    type(rings_t) :: patches(cut%patches)
    integer :: steps(size(problem%species)), s

    patches = patches_of(problem%plasma, problem%grid, cut%patches)
    steps = nint(steps_a_step(problem))
    call json%open_object("plan")
    call json%put("ranks", cut%ranks())
    call json%put("planes", problem%grid%plane_count/cut%domains)
    call json%put("plane_nodes", problem%grid%node_count)
    call json%put("ring_nodes", maxval(problem%grid%nodes))
    call json%put("own_nodes", maxval(problem%grid%nodes_in(patches%own)))
    call json%put("held_nodes", maxval(problem%grid%nodes_in(patches%held)))
    call json%put("dt", problem%plasma%dt)
    call json%put("heat_bath", problem%plasma%heat_bath_rate > 0)
    call json%put("kicks", kicks_a_step(problem%plasma, problem%grid))
    call json%put("steered", problem%solver_options%steer_solver())
    call json%put("stiffness", stiffness(problem))
    call json%open_list("species")
    do s = 1, size(problem%species)
      associate (species => problem%species(s))
        call json%open_object("")
        call json%put("name", species%name)
        call json%put("markers", species%count)
        call json%put("steps", steps(s))
        call json%put("deposits", 2*merge(problem%settings%nhybrid, 1, species%hybrid))
        call json%put("sort_every", species%sort_every)
        call json%put("toroidal", toroidal_shares(problem%plasma, species, cut%domains))
        call json%put("radial", radial_shares(problem%plasma, species, cut%patches))
        call json%close()
      end associate
    end do
    call json%close()
    call json%open_list("exchanges")
    call add_exchanges(json, problem, cut, patches)
    call json%close()
    call json%close()
  end subroutine add_plan

  !> Of the Poisson operator: the largest ratio of a node's stiffness to its mass, on the outer wall.
  pure real(dp) function stiffness(problem)
    type(problem_t), intent(in) :: problem
    integer :: j
    real(dp), parameter :: angle(*) = [(two_pi*j/64, j=0, 63)]
    type(stretch_t) :: metric(size(angle))
    type(shielding_t) :: s

    associate (p => problem%plasma, r => problem%plasma%outer_wall)
      metric = p%equilibrium%stretch(r, angle)
      s = p%shielding(r)
      stiffness = 2*(s%temperature + s%mass/s%adiabatic) &
                  *maxval((p%rho*p%equilibrium%inverse_b(r, angle))**2 &
                          *((metric%across/problem%grid%spacing)**2 &
                            + (metric%along**2 + metric%skew**2)*(problem%settings%mthetamax/(two_pi*r))**2))
    end associate
  end function stiffness

  !> In the order of the phases. Each is one rank's part, as a mean where ranks differ.
  subroutine add_exchanges(json, problem, cut, patches)
    type(json_t), intent(inout) :: json
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    type(rings_t), intent(in) :: patches(:)
    character(:), allocatable :: phase, slot, method
    type(span_t), allocatable :: slices(:)
    type(history_t) :: history
    type(patch_t) :: whole
    real(dp) :: own, interior, held, reached, words
    integer :: planes, rings, times, every, solves, blocks, s, k

    whole = new_patch(problem%plasma, problem%grid, 0, 1)
    history = new_history(problem%settings, problem%plasma, problem%grid)
    own = mean_nodes(patches%own)
    interior = mean_nodes(patches%interior)
    held = mean_nodes(patches%held)
    reached = mean_nodes(overlap(patches%reached, whole%interior))
    planes = whole%plane_count/cut%domains
    rings = whole%last_ring + 1
    solves = 2*(1 + problem%settings%nhybrid)
    blocks = merge(overlapped_parts, 1, problem%settings%overlap)
    method = trim(merge("caf-put ", "mpi-send", problem%settings%grid_transport == "caf"))
    every = 1
    do s = 1, size(problem%species)
      call begin(trim(phase_names(problem%species(s)%charge_phase)), merge(solves - 2, 2, problem%species(s)%hybrid))
      call collective("allreduce", "world", 2.0_dp*rings)
      call ghosts(rings, whole%nodes*(planes + 1.0_dp), adding=.true.)
      call collective("reduce_scatter", "intradomain", own)
      call messages(method, "toroidal", [1], [own/cut%parts], size(slices_of(patches%own))/ranks())
      call collective("allreduce", "intradomain", own*planes/blocks, blocks)
    end do

    call begin("poisson", solves)
    if (cut%distributed) then
      call collective("allgather", "intradomain", interior, planes)
    else
      associate (turns => ((planes - [(k, k=1, min(cut%parts, planes))])/cut%parts)/cut%patches + 1)
        call collective("alltoall", "radial", interior*planes/sum(turns), 2*turns(1), &
                        real(sum(turns), dp)/cut%parts/turns(1))
      end associate
      call collective(merge("broadcast", "allgather", planes == 1), "intradomain", held*planes)
    end if

    slices = slices_of(patches%interior)
    call begin("smooth", solves, "filter")
    if (.not. problem%plasma%nonlinear) call mode_filter()
    call ghosts(rings, whole%nodes*real(planes, dp), adding=.false.)
    call begin("smooth", merge(2*solves, 0, problem%plasma%nonlinear))
    call ghosts(filter_rings, whole%nodes*real(planes, dp), adding=.false.)
    call halos([-1, 1], own, max(1 - 2.0_dp/planes, 0.0_dp))

    call begin("field", 2)
    call halos([-1, 1], held, 1.0_dp)
    call halos([-1], 3*reached, 0.0_dp)
    call begin("field", solves - 2, "rate")
    call halos([-1], reached, 0.0_dp)

    call begin("push", merge(1, 0, problem%plasma%heat_bath_rate > 0), "relax")
    call collective("allreduce", "world", 3.0_dp*rings*size(problem%species))
    call begin("collide", min(kicks_a_step(problem%plasma, problem%grid), 1))
    words = strip_words(problem%grid, problem%species(1)%count)
    call ghosts(2, spread(words, 1, rings), adding=.true.)
    call ghosts(2, spread(words, 1, rings), adding=.false.)
    call collective("allreduce", "shell", words*rings/cut%patches)

    every = problem%settings%ndiag
    call begin("diagnostics", 1)
    call collective("allreduce", "world", real(wide_words, dp))
    associate (rounds => (slices%last - slices%first)/max(nodes_at_once/planes/maxval(whole%nodes), 1) + 1)
      call collective("alltoall", "toroidal", planes*(interior*cut%patches + 2*(rings - 2))/sum(rounds), &
                      maxval(rounds), sum(rounds)/ranks()/maxval(rounds))
    end associate
    call collective("allreduce", "world", 4.0_dp*size(history%mode_n)*whole%plane_count + history%highest_n + 1 &
                    + 6*history%tracers + 2*(5*rings + 4)*size(problem%species))
  contains
    real(dp) function ranks()
      ranks = real(cut%patches, dp)*cut%parts
    end function ranks

    real(dp) function mean_nodes(spans)
      type(span_t), intent(in) :: spans(:)

      mean_nodes = sum(real(whole%nodes_in(spans), dp))/size(spans)
    end function mean_nodes

    !> Of the ranks of a domain that get any rings, if each patch's ranks share its span.
    function slices_of(spans) result(found)
      type(span_t), intent(in) :: spans(:)
      type(span_t), allocatable :: found(:)
      integer :: p, ring

      allocate (found(0))
      do p = 1, size(spans)
        ring = spans(p)%first
        do while (ring <= spans(p)%last)
          found = [found, whole%part_of(spans(p), int(whole%nodes_in(span_t(spans(p)%first, ring - 1)) &
                                                      *int(cut%parts, i8)/whole%nodes_in(spans(p))), cut%parts)]
          ring = found(size(found))%last + 1
        end do
      end do
    end function slices_of

    subroutine mode_filter()
      integer :: owner(rings), offset(rings), load(cut%domains), longest(size(slices)), d
      real(dp) :: gets

      do d = 1, size(slices)
        call deal_rings(whole%nodes(slices(d)%first:slices(d)%last)*planes, owner, offset, load)
        longest(d) = maxval(load)
      end do
      words = 1 + sum(longest - 1.0_dp)/ranks()
      gets = 1 + sum((longest - 1)/words_per_get)/ranks()
      call collective("allgather", "intradomain", interior, planes)
      times = 2*solves
      if (method == "mpi-send") call collective("alltoall", "toroidal", words*cut%domains)
      do d = 1, merge(cut%domains - 1, 0, method == "caf-put")
        call messages(method, "toroidal", [d], [words], gets, latencies=gets + 2)
      end do
      times = solves
    end subroutine mode_filter

    !> So many rings on each side of a patch come from their owners, or go to them to be added.
    subroutine ghosts(width, ring_words, adding)
      integer, intent(in) :: width
      real(dp), intent(in) :: ring_words(0:)
      logical, intent(in) :: adding
      real(dp) :: to(-size(patches):size(patches))
      type(span_t) :: passed
      integer :: holder, owner, count

      to = 0
      count = 0
      do holder = 1, size(patches)
        do owner = 1, size(patches)
          passed = overlap(overlap(widened(patches(holder)%own, width), patches(holder)%held), patches(owner)%own)
          if (owner == holder .or. passed%last < passed%first) cycle
          to(holder - owner) = to(holder - owner) + sum(ring_words(passed%first:passed%last))/size(patches)
          count = count + 1
        end do
      end do
      call messages("mpi-send", "radial", merge(-1, 1, adding)*pack([(k, k=-size(patches), size(patches))], to > 0), &
                    pack(to, to > 0), real(count, dp)/size(patches))
    end subroutine ghosts

    !> Each rank of a patch sends a slice, and those who receive the slices put them together.
    subroutine halos(sides, words, cover)
      integer, intent(in) :: sides(:)
      real(dp), intent(in) :: words, cover

      call messages(method, "toroidal", sides, spread(words/cut%parts, 1, size(sides)), real(size(sides), dp), &
                    cover=merge(cover, 0.0_dp, problem%settings%overlap))
      if (cut%domains > 1) call collective("allgather", "intradomain", words, size(sides))
    end subroutine halos

    subroutine begin(new_phase, new_times, new_slot)
      character(*), intent(in) :: new_phase
      integer, intent(in) :: new_times
      character(*), intent(in), optional :: new_slot

      phase = new_phase
      times = new_times
      slot = phase
      if (present(new_slot)) slot = new_slot
    end subroutine begin

    !> Returns false for an exchange that does not take place.
    logical function opens(group, repeats)
      character(*), intent(in) :: group
      integer, intent(in) :: repeats

      opens = times > 0 .and. cut%size_of(group) > 1
      if (.not. opens) return
      call json%open_object("")
      call json%put("phase", phase)
      call json%put("slot", slot)
      call json%put("group", group)
      call json%put("times", times*repeats)
      call json%put("every", every)
    end function opens

    subroutine collective(kind, group, words, repeats, share)
      character(*), intent(in) :: kind, group
      real(dp), intent(in) :: words
      integer, intent(in), optional :: repeats
      real(dp), intent(in), optional :: share
      integer :: count

      count = 1
      if (present(repeats)) count = repeats
      if (.not. opens(group, count)) return
      call json%put("kind", kind)
      call json%put("bytes", 8*words)
      if (present(share)) call json%put("share", share)
      call json%close()
    end subroutine collective

    subroutine messages(by, group, hops, words, count, latencies, cover)
      character(*), intent(in) :: by, group
      integer, intent(in) :: hops(:)
      real(dp), intent(in) :: words(:), count
      real(dp), intent(in), optional :: latencies, cover

      if (.not. opens(group, 1)) return
      call json%put("method", by)
      call json%put("hops", real(hops, dp))
      call json%put("bytes", 8*words)
      call json%put("count", count)
      if (present(latencies)) call json%put("latencies", latencies)
      if (present(cover)) call json%put("cover", cover)
      call json%close()
    end subroutine messages
  end subroutine add_exchanges
end module gs_plan
