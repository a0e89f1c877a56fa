!> `gyroshift capture`: runs a deck, and saves rank 0's first deposit and first two pushes of each species in the last
!> step, for gyroshift-kernels.
module gs_capture
  use gs_arguments, only: arguments_t
  use gs_capture_file, only: capture_file_t, capture_name
  use gs_charge, only: quanta_of
  use gs_errors, only: error_t
  use gs_files, only: draft, make_directories, publish
  use gs_group, only: group_t
  use gs_header, only: begin_job, say_item
  use gs_kernel_call, only: call_t, perform, task_t
  use gs_kinds, only: dp
  use gs_machine, only: machine_t
  use gs_markers, only: view_t
  use gs_precision, only: block_size
  use gs_problem, only: problem_t
  use gs_simulation, only: simulation_t
  use gs_text, only: hex, string_t
  implicit none (type, external)
  private
  public :: capture_command

  type, extends(simulation_t) :: capturing_t
    type(capture_file_t) :: file
    logical, allocatable :: saved(:, :)  !< (0 for the deposit or the push's stage, species)
  contains
    procedure :: push, deposit, save
  end type capturing_t

contains

  subroutine capture_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error
    character(:), allocatable :: path
    type(problem_t) :: problem
    type(machine_t) :: machine
    type(capturing_t) :: sim
    type(call_t) :: last

    call arguments%expect("a deck", "--out", .true., error)
    call begin_job(world, arguments, [string_t ::], problem, machine, error)
    if (error%raised()) return
    if (problem%settings%mstep == 0 .or. problem%settings%irun /= 0) then
      call error%refuse(problem%deck%quoted("irun mstep")//": a capture starts afresh, and needs at least one step")
      return
    end if
    path = arguments%directory(problem%deck%path)//"/"//capture_name
    call sim%prepare(problem, world, error)
    allocate (sim%saved(0:2, size(problem%species)), source=world%rank /= 0)
    if (world%rank == 0 .and. .not. error%raised()) then
      call make_directories(arguments%directory(problem%deck%path), error)
      call sim%file%open(draft(path), reading=.false.)
      call sim%file%pass_geometry(sim%kernels%tables%geometry_t)
      if (allocated(sim%file%problem) .and. .not. error%raised()) call error%fail(path//" "//sim%file%problem)
    end if
    call world%share_error(error)
    if (.not. error%raised()) call sim%use_shifter(sim%settings%shifter, error)
    if (.not. error%raised()) call sim%load(error)
    if (.not. error%raised()) call sim%advance_by(sim%settings%mstep, error)
    if (world%rank == 0) then
      if (.not. error%raised()) call sim%file%pass_call(sim%kernels%tables%mesh_t, last)
      call sim%file%close()
      if (allocated(sim%file%problem) .and. .not. error%raised()) call error%fail(path//" "//sim%file%problem)
      call publish(path, .false., error)
    end if
    call world%share_error(error)
    if (.not. error%raised()) call say_item(world, "checksum", hex(sim%checksum()))
    if (.not. error%raised()) call say_item(world, "output", path)
    call sim%release()
  end subroutine capture_command

  subroutine push(self, s, stage)
    class(capturing_t), intent(inout) :: self
    integer, intent(in) :: s, stage

    if (stage > 0) call self%save("push", s, stage)
    call self%simulation_t%push(s, stage)
  end subroutine push

  subroutine deposit(self, s, error)
    class(capturing_t), intent(inout), asynchronous :: self
    integer, intent(in) :: s
    type(error_t), intent(inout) :: error

    call self%save("deposit", s, 0)
    call self%simulation_t%deposit(s, error)
  end subroutine deposit

  !> The results come from the run's own kernels, on a copy of the markers.
  subroutine save(self, kernel, s, stage)
    class(capturing_t), intent(inout) :: self
    character(*), intent(in) :: kernel
    integer, intent(in) :: s, stage
    real(dp), allocatable :: results(:, :)
    real(dp) :: seconds
    type(view_t) :: view
    type(call_t) :: c

    if (self%step < self%settings%mstep .or. self%saved(stage, s)) return
    self%saved(stage, s) = .true.
    view = self%species(s)%markers%view()
    associate (species => self%species(s))
      c%task_t = task_t(kernel, species%name, stage, view%now, view%count, size(species%table, 2), quanta_of(species), &
                        species%motion(self%plasma))
      c%background = species%table
    end associate
    c%markers = view%columns(:view%blocks*block_size, :)
    c%field = self%field%gathered_field_t
    call perform(self%kernels, c, results, seconds)
    call move_alloc(results, c%results)
    call self%file%pass_call(self%kernels%tables%mesh_t, c)
  end subroutine save
end module gs_capture
