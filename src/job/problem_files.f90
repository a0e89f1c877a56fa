!> From a deck, its overrides and the files that it names, to a problem.
module gs_problem_files
  use gs_advice, only: best_of, cuts_of
  use gs_cut, only: cut_t
  use gs_deck, only: deck_t, from_command_line
  use gs_discharge_file, only: read_discharge
  use gs_equilibrium, only: equilibrium_t
  use gs_equilibrium_file, only: read_equilibrium
  use gs_errors, only: error_t
  use gs_files, only: read_text
  use gs_group, only: group_t
  use gs_kinds, only: dp
  use gs_problem, only: named_file_t, problem_t
  use gs_reader, only: largest_deck_bytes
  use gs_solver_options, only: read_solver_options
  use gs_text, only: counted, string_t
  implicit none (type, external)
  private
  public :: read_problem

contains

  !> Collective. Rank 0 reads the files, and all ranks parse them.
  subroutine read_problem(world, path, overrides, ranks, problem, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: path
    type(string_t), intent(in) :: overrides(:)
    integer, intent(in) :: ranks
    type(problem_t), intent(out) :: problem
    type(error_t), intent(inout) :: error
    type(equilibrium_t), allocatable :: table
    character(:), allocatable :: text, copy_name, bytes
    type(error_t) :: unread
    type(problem_t) :: parsed
    real(dp) :: machine(2)
    logical :: sound

    if (world%rank == 0) call read_text(path, largest_deck_bytes + 1, text, error)
    call world%share_error(error)
    if (error%raised()) return
    call world%broadcast(text, 0)
    if (.not. problem%parse_keys(path, text, overrides, error)) return
    if (len(problem%deck%text("equilibrium")) > 0) then
      allocate (table)
      call read_equilibrium(world, path_in(problem%deck, "equilibrium"), table, machine, copy_name, bytes, unread)
      if (.not. noted("equilibrium")) return
      if (all(machine > 0)) then
        call problem%deck%default_to("r0", anint(1.0e6_dp*machine(1))/1.0e4_dp)
        call problem%deck%default_to("b0", anint(1.0e6_dp*machine(2))/1.0e2_dp)
      end if
    end if
    if (len(problem%deck%text("profiles")) > 0) then
      allocate (problem%discharge)
      call read_discharge(world, path_in(problem%deck, "profiles"), problem%discharge, copy_name, bytes, unread)
      if (.not. noted("profiles")) return
    end if
    parsed = problem
    sound = .not. error%raised()
    call problem%derive(ranks, error, table)
    if (error%raised() .and. sound .and. ranks > 0) call recommend_cut(parsed, ranks, error, table)
    if (error%raised()) return
    problem%solver_options = read_solver_options(world, problem%settings%petsc_options, error)
  contains
    !> The deck then names the copy. So to compare two decks is to compare their files, and a run's own finds its copy.
    logical function noted(key)
      character(*), intent(in) :: key
      type(named_file_t) :: file

      noted = .not. unread%raised()
      if (.not. noted) then
        call error%refuse(problem%deck%quoted(key)//": "//unread%message)
        return
      end if
      file%key = key
      file%path = path_in(problem%deck, key)
      file%bytes = bytes
      problem%files = [problem%files, file]
      call problem%deck%set_text(key, copy_name)
    end function noted
  end subroutine read_problem

  !> Adds to the error, if only the cut is at fault.
  subroutine recommend_cut(problem, ranks, error, table)
    type(problem_t), intent(inout) :: problem
    integer, intent(in) :: ranks
    type(error_t), intent(inout) :: error
    type(equilibrium_t), intent(in), optional :: table
    type(error_t) :: on_any_ranks
    type(cut_t), allocatable :: cuts(:)
    type(cut_t) :: best

    call problem%derive(0, on_any_ranks, table)
    if (on_any_ranks%raised()) return
    allocate (cuts, source=cuts_of(problem, ranks))
    if (size(cuts) == 0) return
    best = best_of(problem, cuts)
    error%message = error%message//"; or keep "//counted(ranks, "rank")//" and set "//best%keys()
  end subroutine recommend_cut

  !> A deck's is relative to the deck, and an override to the working directory.
  function path_in(deck, key) result(path)
    type(deck_t), intent(in) :: deck
    character(*), intent(in) :: key
    character(:), allocatable :: path

    path = deck%text(key)
    if (path(1:1) == "/" .or. deck%values(deck%find(key))%line == from_command_line) return
    path = deck%path(:index(deck%path, "/", back=.true.))//path
  end function path_in
end module gs_problem_files
