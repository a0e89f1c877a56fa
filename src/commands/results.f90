!> The files that a run leaves in its output directory. Every subroutine is collective, unless it says otherwise.
module gs_results
  use gs_cautions, only: cautions_of
  use gs_checkpoint, only: checkpoint_t, write_checkpoint
  use gs_continuity, only: branch_from, origin_of
  use gs_deck, only: deck_t
  use gs_earlier_run, only: earlier_run_t, none, recorded_text, survey
  use gs_errors, only: error_t
  use gs_files, only: file_bytes, make_directories, paths_matching, publish, real_path, remove_files, set_aside, &
                      try_file, write_draft, write_text
  use gs_group, only: group_t
  use gs_h5, only: try_parallel_file
  use gs_h5_transfer, only: set_hints
  use gs_history, only: numbers_of
  use gs_history_file, only: draft_history, draft_tracers
  use gs_kinds, only: dp, i8
  use gs_lock, only: check_lock, take_lock
  use gs_origin, only: origin_t
  use gs_problem, only: problem_t
  use gs_profile, only: io_phase, now
  use gs_restart, only: decide, request_t
  use gs_room, only: check_room, room_for_checkpoint
  use gs_rows, only: new_rows, rows_t, spare_rows
  use gs_schedule, only: schedule_t, write_ratio
  use gs_scratch_file, only: scratch_file_t
  use gs_simulation, only: simulation_t
  use gs_snapshot, only: snapshot_bytes, write_snapshot
  use gs_table_file, only: file_keys
  use gs_text, only: only_if, str, string_t
  implicit none (type, external)
  private

  character(*), parameter :: snapshot_stem = "snapshots/step_", snapshot_ending = ".vtkhdf"
  character(13), parameter :: names(6) = [character(13) :: "input.nml", "history.h5", "checkpoint.h5", "summary.json", &
                                          "trace.json", "tracers.h5"]
  real(dp), parameter :: history_seconds = 3

  type, extends(schedule_t), public :: results_t
    character(:), allocatable :: directory
    type(earlier_run_t) :: earlier           !< on rank 0
    logical :: begun = .false.               !< the directory is this job's
    logical :: converted = .false.           !< the checkpoint that was read is in the other precision
    integer :: checkpoint_step = none        !< of the one in the directory
    real(dp) :: history_due = 0              !< the time at which to write the history again
    real(dp) :: write_seconds = 0            !< that a checkpoint or a snapshot is expected to take
    character(:), allocatable :: deck_text   !< on rank 0: that of input.nml
    !> The first file that could not be written. The state is still sound, so the run stops with a checkpoint.
    type(error_t) :: unwritten
    type(request_t), private :: asked
    type(rows_t), private :: history
    type(scratch_file_t), private :: reserve  !< holds the room for the next checkpoint
  contains
    procedure :: plan, restore, begin, note_row, save_history, save_snapshot, save_checkpoint, release, path
    procedure :: claim_directory, hold_room
    procedure, private :: share_plan, resolve_deck, try_files, try_large_files, take_over, set_killed_run_aside
    procedure, private :: save_tracers, remove_copies_but, later_snapshots, note_unwritten
  end type results_t

contains

  pure function path(self, name)
    class(results_t), intent(in) :: self
    character(*), intent(in) :: name
    character(:), allocatable :: path

    path = self%directory//"/"//trim(name)
  end function path

  !> Decides between a new run and a restart, and refuses one that would lose or mix results. It writes nothing.
  subroutine plan(self, world, problem, directory, asked, error)
    class(results_t), intent(out) :: self
    type(group_t), intent(in) :: world
    type(problem_t), intent(in) :: problem
    character(*), intent(in) :: directory
    type(request_t), intent(in) :: asked
    type(error_t), intent(inout) :: error

    self%directory = directory
    self%asked = asked
    self%origin = problem%origin
    self%reserve%serves = self%path("checkpoint.h5")
    call self%follow(problem%settings)
    call set_hints(problem%settings%io_hints)
    if (world%rank == 0) then
      call check_lock(directory, "run", error)
      self%earlier = survey(directory)
      if (.not. error%raised()) self%origin = origin_of(self%earlier, asked%from, problem, asked%resume, error)
      self%plan_t = decide(self%earlier, problem, (self%origin), asked, error)
    end if
    call self%share_plan(world, error)
  end subroutine plan

  subroutine share_plan(self, world, error)
    class(results_t), intent(inout) :: self
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error

    call world%share_error(error)
    if (error%raised()) return
    call self%origin%share(world)
    call world%broadcast(self%asked_steps, 0)
    self%nothing_to_do = world%anywhere(self%nothing_to_do)
    self%from_checkpoint = world%anywhere(self%from_checkpoint)
    call world%broadcast(self%first_step, 0)
    call world%broadcast(self%last_step, 0)
    if (self%from_checkpoint) self%checkpoint_step = self%first_step
  end subroutine share_plan

  !> From the run's own checkpoint, or else from its parent's. A parent that is still running may have got further.
  subroutine restore(self, sim, error)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(inout) :: sim
    type(error_t), intent(inout) :: error
    character(:), allocatable :: source
    type(checkpoint_t) :: checkpoint
    type(origin_t) :: origin

    ! Only a solve shows which of petsc_options have no use. The density is still zero, so this one costs nothing.
    call sim%poisson%solve(sim%density, sim%phi, error)
    if (.not. error%raised()) call sim%poisson%check_options(sim%solver_options, error)
    call sim%layout%world%share_error(error)
    sim%poisson%solves = 0
    sim%step = self%first_step
    if (error%raised()) return
    source = self%path("checkpoint.h5")
    if (.not. self%from_checkpoint) source = self%origin%parent//"/checkpoint.h5"
    self%history = new_rows(sim%diagnostics%history, real_path(self%directory)//"/history.h5")
    call checkpoint%open(source, sim%layout%world, error)
    if (sim%layout%world%rank == 0 .and. .not. error%raised()) then
      if (.not. self%from_checkpoint) then
        origin = branch_from(self%origin%parent, checkpoint%header, sim%problem_t, error)
        self%plan_t = decide(self%earlier, sim%problem_t, origin, self%asked, error)
      end if
      if (checkpoint%header%step /= self%first_step .or. (self%origin%collided .neqv. sim%origin%collided)) then
        if (.not. error%raised()) call error%refuse("another job has replaced "//source//" while this one was starting")
      end if
    end if
    call self%share_plan(sim%layout%world, error)
    if (.not. error%raised()) then
      call checkpoint%read(.not. self%from_checkpoint, sim%layout, sim%patch, sim%shifter%routes, sim%species, &
                           sim%phi, sim%hybrid%saved, sim%zonal_gradient, self%history, self%converted, error)
    end if
    call checkpoint%close()
    if (sim%layout%world%anywhere(self%from_checkpoint .and. self%history%tracer_stride == 1)) then
      sim%diagnostics%history%tracer_stride = 1
    end if
    if (.not. error%raised()) call sim%take_up(self%first_step, self%origin, .not. self%from_checkpoint, error)
  end subroutine restore

  !> The first writing, once nothing else can refuse the run. It changes no file until it has shown that every one
  !> can be written.
  subroutine begin(self, sim, error)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t), intent(inout) :: error

    associate (world => sim%layout%world)
      self%deck_text = ""
      if (.not. self%from_checkpoint) self%history = new_rows(sim%diagnostics%history, self%path("history.h5"))
      if (world%rank == 0) call self%resolve_deck(sim, error)
      if (world%rank == 0 .and. .not. error%raised()) call self%claim_directory(error)
      if (world%rank == 0 .and. .not. error%raised()) call self%try_files(sim, error)
      call world%share_error(error)
      if (.not. error%raised()) call self%try_large_files(sim, error)
      if (world%rank == 0 .and. .not. error%raised()) call self%take_over(sim, error)
      call world%share_error(error)
      self%begun = world%anywhere(self%begun)
    end associate
  end subroutine begin

  !> On rank 0: the deck that repeats the whole run.
  subroutine resolve_deck(self, sim, error)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t), intent(inout) :: error
    type(deck_t) :: resolved

    resolved = sim%deck
    call resolved%set("irun", [0])
    call resolved%set("mstep", [self%last_step])
    call resolved%unset("end_time")
    call resolved%set_text("petsc_options", sim%solver_options%in_force(error))
    self%deck_text = recorded_text(resolved, self%origin, self%leg)
  end subroutine resolve_deck

  !> On rank 0.
  subroutine claim_directory(self, error)
    class(results_t), intent(in) :: self
    type(error_t), intent(inout) :: error

    call make_directories(self%directory, error)
    if (.not. error%raised()) call take_lock(self%directory, "run", error)
    if (error%raised()) return
    if (.not. self%earlier%same_as(survey(self%directory))) then
      call error%refuse("another job has written to "//self%directory//" while this one was starting")
    end if
  end subroutine claim_directory

  !> On rank 0.
  subroutine try_files(self, sim, error)
    class(results_t), intent(in) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: snapshots(:)
    real(dp) :: replaced
    integer :: i

    call remove_files(self%path("checkpoint.h5.part"), "*")  ! with what MPI-IO leaves beside it after a kill
    call remove_files(self%path(snapshot_stem), "*"//snapshot_ending//".part*")
    do i = 1, size(names)
      call try_file(self%path(names(i)), error)
    end do
    if (error%raised()) return
    allocate (snapshots, source=self%later_snapshots())
    replaced = sum([(file_bytes(self%path(names(i))), i=1, size(names)), &
                    (file_bytes(snapshots(i)%text), i=1, size(snapshots))])
    call check_room(self%directory, merge(0.0_dp, replaced, self%again), sim, self, self%history, error)
    if (sim%settings%msnap > 0 .and. .not. error%raised()) call make_directories(self%path("snapshots"), error)
  end subroutine try_files

  !> The free space does not show a quota, or a limit on the size of a file.
  subroutine try_large_files(self, sim, error)
    class(results_t), intent(in) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t), intent(inout) :: error

    call try_parallel_file(self%path("checkpoint.h5"), nint(room_for_checkpoint(sim, self, self%history, 0), i8), &
                           sim%layout%world, error)
    if (error%raised() .or. sim%settings%msnap == 0) return
    call try_parallel_file(self%path(snapshot_name(self%last_step)), snapshot_bytes(sim%grid), sim%layout%world, error)
  end subroutine try_large_files

  !> On rank 0. In this order, a kill at any moment leaves the files of one run.
  subroutine take_over(self, sim, error)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: snapshots(:)
    integer :: i

    call self%note_row(sim)
    do i = 1, size(sim%files)
      if (.not. error%raised()) call write_text(self%path(sim%deck%text(sim%files(i)%key)), sim%files(i)%bytes, error)
    end do
    if (.not. error%raised()) call write_draft(self%path("input.nml"), self%deck_text, error)
    if (.not. error%raised()) then
      call draft_history(self%path("history.h5"), self%deck_text, cautions_of(sim), sim%plasma, sim%grid, &
                         self%history, error)
    end if
    if (self%earlier%foreign_input .and. .not. error%raised()) then
      call sim%layout%world%say("warning: "//self%path("input.nml")//" was not as the run left it, and is kept as "// &
                                set_aside(self%path("input"), ".nml", error))
    end if
    if (self%again .and. .not. error%raised()) call self%set_killed_run_aside(sim%layout%world, error)
    if (.not. error%raised()) then
      self%begun = .true.
      call remove_files(self%path("summary.json"), "")
      call remove_files(self%path("trace.json"), "")
      call remove_files(self%path("tracers.h5"), "")
      allocate (snapshots, source=self%later_snapshots())
      do i = 1, size(snapshots)
        call remove_files(snapshots(i)%text, "")
      end do
      if (.not. self%from_checkpoint) call remove_files(self%path("checkpoint.h5"), "")
      call remove_files(self%path("input.nml"), "")
    end if
    call publish(self%path("history.h5"), .false., error)
    call publish(self%path("input.nml"), .false., error)
    call self%save_tracers(sim, error)
    do i = 1, size(file_keys)
      if (.not. error%raised()) call self%remove_copies_but(trim(file_keys(i)), sim%deck%text(trim(file_keys(i))))
    end do
    if (.not. error%raised()) call self%hold_room(sim)
    self%history_due = now() + history_seconds
  end subroutine take_over

  !> On rank 0. This job may not get as far as the killed one did.
  subroutine set_killed_run_aside(self, world, error)
    class(results_t), intent(in) :: self
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    character(:), allocatable :: kept

    kept = ""
    if (self%earlier%rows > 1) then
      kept = " "//set_aside(self%path("history"), ".h5", error)
      kept = trim(kept//" "//set_aside(self%path("tracers"), ".h5", error))
    end if
    if (size(self%later_snapshots()) > 0) then
      kept = kept//" "//set_aside(self%path("snapshots"), "", error)
      call make_directories(self%path("snapshots"), error)
    end if
    call world%say("warning: the run in "//self%directory//" has left no checkpoint, so it starts again from step "// &
                   str(self%first_step)//only_if(len(kept) > 0, "; what it wrote is kept as"//kept))
  end subroutine set_killed_run_aside

  !> The copy of a key's file goes with the run that is replaced.
  subroutine remove_copies_but(self, key, own)
    class(results_t), intent(in) :: self
    character(*), intent(in) :: key, own
    type(string_t), allocatable :: paths(:)
    integer :: i

    allocate (paths, source=paths_matching(self%path(key//"-"), repeat("[0-9a-f]", 16)//".h5"))
    do i = 1, size(paths)
      associate (name => paths(i)%text(index(paths(i)%text, "/", back=.true.) + 1:))
        if (name /= own .and. index(self%earlier%deck, "'"//name//"'") > 0) call remove_files(paths(i)%text, "")
      end associate
    end do
  end subroutine remove_copies_but

  !> Those in the directory that are no part of the run up to this job's start.
  function later_snapshots(self) result(later)
    class(results_t), intent(in) :: self
    type(string_t), allocatable :: later(:), paths(:)
    logical, allocatable :: is_later(:)
    integer(i8) :: taken_at
    integer :: i, status

    allocate (paths, source=paths_matching(self%path(snapshot_stem), "*"//snapshot_ending))
    allocate (is_later(size(paths)), source=.false.)
    do i = 1, size(paths)
      associate (number => paths(i)%text(index(paths(i)%text, "_", back=.true.) + 1: &
                                         len(paths(i)%text) - len(snapshot_ending)))
        read (number, "(i18)", iostat=status) taken_at
        if (status /= 0 .or. len(number) == 0) cycle
      end associate
      is_later(i) = taken_at > self%first_step .or. .not. self%from_checkpoint
    end do
    later = paths(pack([(i, i=1, size(paths))], is_later))
  end function later_snapshots

  pure function snapshot_name(step) result(name)
    integer, intent(in) :: step
    character(:), allocatable :: name
    character(10) :: number

    write (number, "(i0.6)") step
    name = snapshot_stem//trim(number)//snapshot_ending
  end function snapshot_name

  !> On rank 0 alone, after each call that may finish a row.
  subroutine note_row(self, sim)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim

    associate (row => sim%diagnostics%row)
      if (sim%layout%world%rank /= 0 .or. row%markers == 0 .or. row%step == self%history%last_step) return
      self%history%last_step = row%step
      call self%history%add(numbers_of(row), self%unwritten)
    end associate
  end subroutine note_row

  subroutine note_unwritten(self, problem)
    class(results_t), intent(inout) :: self
    type(error_t), intent(in) :: problem

    if (.not. self%unwritten%raised()) call self%unwritten%adopt(problem)
  end subroutine note_unwritten

  !> On rank 0 alone. The run goes on only while it holds the room for its next checkpoint.
  subroutine hold_room(self, sim)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim
    real(dp) :: bytes

    if (sim%layout%world%rank /= 0 .or. self%unwritten%raised()) return
    bytes = room_for_checkpoint(sim, self, self%history, self%history%count + spare_rows)
    if (bytes > 0) call self%reserve%claim(bytes, self%unwritten)
  end subroutine hold_room

  !> On rank 0 alone. The next is due in a few seconds, or later if it has taken long.
  subroutine save_history(self, sim)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t) :: problem
    real(dp) :: began

    if (sim%layout%world%rank /= 0) return
    began = now()
    call self%note_row(sim)
    call draft_history(self%path("history.h5"), self%deck_text, cautions_of(sim), sim%plasma, sim%grid, self%history, &
                       problem)
    call publish(self%path("history.h5"), .false., problem)
    call self%save_tracers(sim, problem)
    call self%note_unwritten(problem)
    self%history_due = now() + max(history_seconds, write_ratio*(now() - began))
  end subroutine save_history

  !> On rank 0.
  subroutine save_tracers(self, sim, error)
    class(results_t), intent(in) :: self
    type(simulation_t), intent(in) :: sim
    type(error_t), intent(inout) :: error

    if (self%history%tracers == 0 .or. error%raised()) return
    call draft_tracers(self%path("tracers.h5"), self%deck_text, sim%plasma, self%history, error)
    call publish(self%path("tracers.h5"), .false., error)
  end subroutine save_tracers

  subroutine save_snapshot(self, sim, error)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(inout) :: sim
    type(error_t), intent(inout) :: error
    type(error_t) :: problem
    real(dp) :: began

    call sim%complete_row(error)
    call self%note_row(sim)
    if (error%raised()) return
    call sim%profile%enter(io_phase)
    began = now()
    call write_snapshot(self%path(snapshot_name(sim%step)), sim%plasma, sim%patch, sim%layout, sim%step, &
                        sim%origin%clock%time_at(sim%step), sim%phi, sim%density, sim%zonal_gradient, problem)
    call self%note_unwritten(problem)
    self%write_seconds = max(self%write_seconds, now() - began)
  end subroutine save_snapshot

  !> It is written even if the history could not be.
  subroutine save_checkpoint(self, sim, error)
    class(results_t), intent(inout) :: self
    type(simulation_t), intent(inout) :: sim
    type(error_t), intent(inout) :: error
    type(error_t) :: problem
    real(dp) :: began, seconds

    call sim%complete_row(error)
    if (error%raised()) return
    call sim%profile%enter(io_phase)
    began = now()
    call sim%check_count(error)
    if (error%raised()) return
    call self%save_history(sim)
    call self%reserve%close()
    call write_checkpoint(self%path("checkpoint.h5"), self%deck_text, sim%step, sim%layout, sim%patch, sim%species, &
                          sim%phi, sim%hybrid%saved, sim%zonal_gradient, self%history, problem)
    call self%note_unwritten(problem)
    if (.not. problem%raised()) self%checkpoint_step = sim%step
    seconds = sim%layout%world%largest(now() - began)
    call self%note_checkpoint(sim%agreed%seconds, seconds)
    self%write_seconds = max(self%write_seconds, seconds)
  end subroutine save_checkpoint

  !> Frees the room of the scratch files, so that a full disk still takes the summary.
  subroutine release(self)
    class(results_t), intent(inout) :: self

    call self%reserve%close()
    call self%history%release()
  end subroutine release
end module gs_results
