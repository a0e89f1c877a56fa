!> From a deck, its overrides and the equilibrium file that it names, to a problem.
module gs_problem_files
  use gs_advice, only: best_of, cuts_of
  use gs_cut, only: cut_t
  use gs_deck, only: deck_t, from_command_line
  use gs_equilibrium, only: equilibrium_t
  use gs_equilibrium_file, only: read_equilibrium
  use gs_errors, only: error_t
  use gs_files, only: read_text
  use gs_group, only: group_t
  use gs_kinds, only: dp
  use gs_problem, only: problem_t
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
    character(:), allocatable :: text, copy_name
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
      problem%equilibrium_path = equilibrium_path(problem%deck)
      call read_equilibrium(world, problem%equilibrium_path, table, machine, copy_name, problem%equilibrium_bytes, &
                            unread)
      if (unread%raised()) then
        call error%refuse(problem%deck%quoted("equilibrium")//": "//unread%message)
        return
      end if
      ! So all that compares two decks compares their equilibria, and a run's own deck finds its copy.
      call problem%deck%set_text("equilibrium", copy_name)
      if (all(machine > 0)) then
        call problem%deck%default_to("r0", anint(1.0e6_dp*machine(1))/1.0e4_dp)
        call problem%deck%default_to("b0", anint(1.0e6_dp*machine(2))/1.0e2_dp)
      end if
    end if
    parsed = problem
    sound = .not. error%raised()
    call problem%derive(ranks, error, table)
    if (error%raised() .and. sound .and. ranks > 0) call recommend_cut(parsed, ranks, error, table)
    if (error%raised()) return
    problem%solver_options = read_solver_options(world, problem%settings%petsc_options, error)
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
  function equilibrium_path(deck) result(path)
    type(deck_t), intent(in) :: deck
    character(:), allocatable :: path

    path = deck%text("equilibrium")
    if (path(1:1) == "/" .or. deck%values(deck%find("equilibrium"))%line == from_command_line) return
    path = deck%path(:index(deck%path, "/", back=.true.))//path
  end function equilibrium_path
end module gs_problem_files
