!> `gyroshift bench shift`: the skeleton benchmark of Preissl et al. (SC11). The shifters run alone, on the product's
!> own marker store and with its long record, while a random share of the markers changes domain in every step.
module gs_bench_shift
  use omp_lib, only: omp_get_max_threads, omp_set_num_threads
  use gs_agree, only: agreement_t
  use gs_arguments, only: arguments_t, shifters_named
  use gs_circle, only: circle_t
  use gs_contest, only: begin_trial, contest_t, entrant_t
  use gs_cut, only: cut_t
  use gs_deck, only: deck_t
  use gs_errors, only: error_t
  use gs_factory, only: discard_shifter, is_batched, make_shifter, shifter_options_t
  use gs_fairness, only: check_threads, fabric_for, warn_of_emulation
  use gs_group, only: group_t
  use gs_header, only: check_machine, say_item, say_layout
  use gs_json, only: json_t
  use gs_keys, only: shift_bench_keys
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, new_layout
  use gs_machine, only: machine_t, survey_machine
  use gs_marker, only: marker_t
  use gs_markers, only: longest_record, markers_t, view_t
  use gs_operands, only: midpoint, start
  use gs_precision, only: wp
  use gs_profile, only: barrier_phase, no_phase
  use gs_provenance, only: new_document
  use gs_random, only: hash, new_stream, stream_t
  use gs_record, only: record_t
  use gs_route, only: routes_of
  use gs_shift, only: shift_until_placed
  use gs_shifter, only: shifter_t
  use gs_text, only: counted, fixed, grouped, only_if, str, string_t
  implicit none (type, external)
  private
  public :: bench_shift_command

  !> The command's keys.
  type :: task_t
    integer :: markers, steps, rounds
    real(dp) :: near, far, radial
    logical :: sync_all
    type(cut_t) :: cut
  end type task_t

contains

  subroutine bench_shift_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: names(:)
    type(deck_t) :: keys
    type(task_t) :: task
    type(machine_t) :: machine
    type(contest_t) :: contest
    type(record_t) :: record
    type(cut_t) :: cut
    real(dp) :: moving

    keys = arguments%settings(shift_bench_keys(), error)
    names = shifters_named(keys%text("shifters"), error)
    cut = cut_t(patches=keys%whole("nradial_dom"), parts=keys%whole("npartdom"))
    cut%domains = max(world%size/cut%patches/cut%parts, 1)
    task = task_t(keys%whole("markers"), keys%whole("steps"), keys%whole("rounds"), keys%number("near"), &
                  keys%number("far"), keys%number("radial"), keys%text("shift_sync") == "all", cut)
    moving = task%near + task%far
    if (moving > 1) call error%refuse(keys%quoted("near far")//": together they are more than all the markers")
    if (cut%ranks() /= world%size) then
      call error%refuse(keys%quoted(only_if(cut%patches > 1, "nradial_dom ")//"npartdom")// &
                        " does not divide the rank count, "//str(world%size))
    end if
    if (error%raised()) return
    machine = survey_machine(world)
    if (.not. keys%is_set("threads")) call keys%set("threads", [omp_get_max_threads()])
    call check_machine(world, machine, (1 + 3*moving)*task%markers*(longest_record + 8), &
                       maxval(keys%list("threads")), error)
    machine%fabric = fabric_for(world, names, "mpi")
    call check_threads(world, machine%fabric, names, maxval(keys%list("threads")), error)
    if (error%raised()) return
    call say_layout(world, machine, cut)
    call say_item(world, "markers", grouped(int(task%markers, i8))//" a rank; in a step "// &
                  fixed(100*task%near, 1)//"% move one domain and "// &
                  fixed(100*task%far, 1)//"% two"// &
                  only_if(cut%patches > 1, "; "//fixed(100*task%radial, 1)//"% move one patch"))
    call say_item(world, "trials", counted(task%rounds, "round")//" of "//counted(task%steps, "step"))
    if (world%size == cut%parts) call world%say("warning: with one domain no marker is ever shifted")
    if (maxval(keys%list("threads")) > omp_get_max_threads()) then
      call world%say("warning: the sweep goes past "//counted(omp_get_max_threads(), "thread")// &
                     "; they may share cores")
    end if

    contest = sweep(names, keys%list("shift_batch"), keys%list("threads"))
    contest%two_directions = cut%patches > 1
    record%head = new_document("bench shift", machine)
    call record%head%put("markers", task%markers)
    call record%head%put("steps", task%steps)
    call record%head%put("near", task%near)
    call record%head%put("far", task%far)
    call record%head%put("radial", task%radial)
    call record%head%put("nradial_dom", cut%patches)
    call record%head%put("ranks", world%size)
    call record%head%put("npartdom", cut%parts)
    call record%head%put("shift_sync", keys%text("shift_sync"))
    call record%begin(world, arguments%directory("bench-shift"), "bench", error)
    if (.not. error%raised()) call hold_rounds(world, task, contest, record, error)
    if (error%raised()) return
    call contest%say(world)
    call warn_of_emulation(world, machine%fabric)
    call contest%check(error)
  end subroutine bench_shift_command

  type(contest_t) function sweep(names, batches, threads) result(contest)
    type(string_t), intent(in) :: names(:)
    integer, intent(in) :: batches(:), threads(:)
    character(:), allocatable :: label
    logical :: batched
    integer :: t, i, b

    do t = 1, size(threads)
      do i = 1, size(names)
        batched = is_batched(names(i)%text)
        do b = 1, size(batches)
          if (b > 1 .and. .not. batched) exit
          label = names(i)%text
          if (batched .and. size(batches) > 1) label = label//", batch "//str(batches(b))
          if (size(threads) > 1) label = label//", "//counted(threads(t), "thread")
          call contest%enter(names(i)%text, label, merge(batches(b), 0, batched), threads(t))
        end do
      end do
    end do
  end function sweep

  subroutine hold_rounds(world, task, contest, record, error)
    type(group_t), intent(in) :: world
    type(task_t), intent(in) :: task
    type(contest_t), intent(inout) :: contest
    type(record_t), intent(in) :: record
    type(error_t), intent(inout) :: error
    type(layout_t) :: layout
    type(markers_t) :: markers
    type(json_t) :: json
    integer :: round, place

    layout = new_layout(world, task%cut%domains, task%cut%patches, task%cut%parts, .false.)
    rounds: do round = 1, task%rounds
      do place = 1, size(contest%entrants)
        associate (entrant => contest%entrants(contest%in_turn(round, place)))
          call world%say("round "//str(round)//" of "//str(task%rounds)//": "//entrant%label)
          call trial(layout, task, markers, entrant, error)
        end associate
        json = record%head
        call contest%add_to(json)
        call record%save(json, round == task%rounds .and. place == size(contest%entrants), error)
        if (error%raised()) exit rounds
      end do
    end do rounds
    call markers%release()
    call layout%release()
  end subroutine hold_rounds

  !> Step 0 is the warm-up.
  subroutine trial(layout, task, markers, entrant, error)
    type(layout_t), intent(in) :: layout
    type(task_t), intent(in) :: task
    type(markers_t), intent(inout) :: markers
    type(entrant_t), intent(inout) :: entrant
    type(error_t), intent(inout) :: error
    class(shifter_t), allocatable :: shifter
    type(agreement_t) :: agreement
    real(dp) :: radial
    integer :: step

    radial = merge(task%radial, 0.0_dp, layout%radial%size > 1)
    call omp_set_num_threads(entrant%threads)
    call make_shifter(entrant%name, layout, routes_of(layout, [0.0_dp, 1.0_dp]), &
                      shifter_options_t(int(1.1_dp*max(task%near + task%far, radial)*task%markers) + 1024, &
                      max(entrant%batch, 1), task%sync_all), shifter, error)
    call fill(layout, task%markers, markers)
    do step = 0, task%steps
      if (error%raised()) exit
      if (step == 1) call begin_trial(shifter)
      call scatter(layout, step, task%near, task%far, radial, markers)
      call layout%profile%enter(barrier_phase)
      call layout%world%barrier()
      call shift_until_placed(shifter, markers, agreement, error)
      call layout%profile%enter(no_phase)
    end do
    if (.not. error%raised()) call entrant%record(shifter, placed_checksum(layout, markers), 0.0_dp)
    call discard_shifter(shifter)
  end subroutine trial

  subroutine fill(layout, count, markers)
    type(layout_t), intent(in) :: layout
    integer, intent(in) :: count
    type(markers_t), intent(inout) :: markers

    call markers%shrink(0)
    if (.not. markers%extend(count)) return
    call markers%set_state(start)
    call set_all(1)
    call markers%set_state(midpoint)
    call set_all(2)
  contains
    subroutine set_all(state)
      integer, intent(in) :: state
      integer(i8) :: number
      integer :: i

      !$omp parallel do private(number)
      do i = 1, count
        number = int(layout%world%rank, i8)*count + i - 1
        associate (x => real(number, dp) + state/4.0_dp)
          call markers%set(i, marker_t(middle_of(layout%radial, 0), 2*x, middle_of(layout%toroidal, 0), 3*x, 4*x, 5*x, &
                                       number))
        end associate
      end do
    end subroutine set_all
  end subroutine fill

  !> A place that the rank so many hops away owns.
  pure real(dp) function middle_of(circle, hops)
    type(circle_t), intent(in) :: circle
    integer, intent(in) :: hops

    middle_of = (circle%rank_at(hops) + 0.5_dp)/circle%size
  end function middle_of

  !> Where a marker goes depends on its identity and the step alone, so all shifters get the same work.
  subroutine scatter(layout, step, near, far, radial, markers)
    type(layout_t), intent(in) :: layout
    integer, intent(in) :: step
    real(dp), intent(in) :: near, far, radial
    type(markers_t), intent(inout) :: markers
    type(stream_t) :: stream
    type(view_t) :: view
    real(dp) :: x, y
    integer :: b, i, hops

    view = markers%view()
    !$omp parallel do private(stream, x, y, i, hops)
    do b = 1, view%blocks
      do i = 1, view%in_block(b)
        stream = new_stream(int(step, i8), view%identity(i, b))
        call stream%draw(x)
        call stream%draw(y)
        if (y < radial) view%psi(i, b) = real(middle_of(layout%radial, merge(-1, 1, y < radial/2)), wp)
        if (x >= near + far) cycle
        hops = merge(merge(-1, 1, x < near/2), merge(-2, 2, x < near + far/2), x < near)
        view%zeta(i, b) = real(middle_of(layout%toroidal, hops), wp)
      end do
    end do
  end subroutine scatter

  !> Collective. A checksum of both states of every marker, and of the domain and the patch that it is in.
  integer(i8) function placed_checksum(layout, markers)
    type(layout_t), intent(in) :: layout
    type(markers_t), intent(inout) :: markers
    type(view_t) :: view

    placed_checksum = markers%checksum(layout%world)
    call markers%set_state(start)
    view = markers%view()
    view%zeta(:, :view%blocks) = view%zeta(:, :view%blocks) + real(layout%world%rank/layout%intradomain%size, wp)
    placed_checksum = hash(placed_checksum, markers%checksum(layout%world))
  end function placed_checksum
end module gs_bench_shift
