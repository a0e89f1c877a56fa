!> What a job goes on from: the origin of its run, and whether the stored state can follow its keys.
module gs_continuity
  use gs_checkpoint, only: checkpoint_header_t, read_checkpoint_header
  use gs_clock, only: clock_t
  use gs_deck, only: deck_t, new_deck
  use gs_earlier_run, only: earlier_run_t
  use gs_errors, only: error_t
  use gs_files, only: exists, last_name, real_path
  use gs_key, only: branch, plasma
  use gs_keys, only: deck_keys
  use gs_origin, only: origin_t
  use gs_plasma, only: new_plasma, plasma_t
  use gs_problem, only: problem_t
  use gs_reader, only: read_deck
  use gs_settings, only: settings_of, settings_t
  implicit none (type, external)
  private
  public :: origin_of, branch_from, check_same_run

contains

  !> On one rank. `from` is the directory that --from names, or is empty.
  type(origin_t) function origin_of(earlier, from, problem, resume, error) result(origin)
    type(earlier_run_t), intent(in) :: earlier
    character(*), intent(in) :: from
    type(problem_t), intent(in) :: problem
    logical, intent(in) :: resume
    type(error_t), intent(inout) :: error
    type(checkpoint_header_t) :: header
    logical :: of_that_parent

    origin = problem%origin
    if (len(from) == 0) then
      if (earlier%origin%is_branch() .and. (resume .or. problem%settings%irun /= 0)) origin = earlier%origin
      return
    end if
    of_that_parent = earlier%origin%is_branch()
    if (of_that_parent) of_that_parent = is_same_parent(earlier%origin%parent, from)
    if (real_path(from) == real_path(earlier%directory)) then
      call error%refuse("--from "//from//" is also the output directory, and a branch never writes to its parent; "// &
                        "name another with --out")
    else if (resume .and. len(earlier%evidence) > 0 .and. .not. of_that_parent) then
      call error%refuse("the run in "//earlier%directory//" is no branch of "//real_path(from)//"; --resume "// &
                        "without --from continues it up to step mstep, and --out names another directory")
    else if (resume .and. (earlier%has_checkpoint .or. earlier%finished)) then
      origin = earlier%origin
    else if (.not. exists(from//"/checkpoint.h5")) then
      call error%refuse("--from takes the directory of a run with a checkpoint, but there is no "//from// &
                        "/checkpoint.h5")
    else
      header = read_checkpoint_header(from//"/checkpoint.h5", error)
      if (.not. error%raised()) origin = branch_from(from, header, problem, error)
    end if
  end function origin_of

  !> One that has been moved or deleted is known by its name.
  logical function is_same_parent(recorded, given)
    character(*), intent(in) :: recorded, given

    if (exists(recorded//"/checkpoint.h5")) then
      is_same_parent = real_path(recorded) == real_path(given)
    else
      is_same_parent = last_name(recorded) == last_name(given)
    end if
  end function is_same_parent

  type(origin_t) function branch_from(directory, header, problem, error) result(origin)
    character(*), intent(in) :: directory
    type(checkpoint_header_t), intent(in) :: header  !< of the checkpoint there
    type(problem_t), intent(in) :: problem
    type(error_t), intent(inout) :: error
    type(deck_t) :: deck
    type(settings_t) :: stored
    type(plasma_t) :: parents

    deck = stored_deck(directory//"/checkpoint.h5", header%deck, error)
    if (.not. error%raised()) call check_keys(problem%deck, deck, directory//"/checkpoint.h5", .true., error)
    if (error%raised()) return
    stored = settings_of(deck)
    parents = new_plasma(stored, problem%plasma%equilibrium)
    origin = header%origin
    if (.not. origin%is_branch()) then
      origin%clock = clock_t(parents%dt)
      origin%phi_per_weight = header%phi_per_weight
    end if
    origin%parent = real_path(directory)
    origin%step = header%step
    origin%clock = origin%clock%changed(header%step, problem%plasma%dt)
    origin%collided = origin%collided .or. parents%collided
    if (parents%nonlinear .or. parents%zonal_start) return
    origin%other_filter = .not. same_members(abs(stored%nmode), abs(problem%settings%nmode))
    if (origin%other_filter) origin%phi_per_weight = 0
  end function branch_from

  pure logical function same_members(a, b)
    integer, intent(in) :: a(:), b(:)
    integer :: i

    same_members = all([(any(b == a(i)), i=1, size(a))]) .and. all([(any(a == b(i)), i=1, size(b))])
  end function same_members

  subroutine check_same_run(earlier, problem, error)
    type(earlier_run_t), intent(in) :: earlier
    type(problem_t), intent(in) :: problem
    type(error_t), intent(inout) :: error

    if (earlier%has_checkpoint) then
      call error%adopt(earlier%bad_checkpoint)
      if (.not. error%raised()) call compare(earlier%directory//"/checkpoint.h5", earlier%checkpoint%deck)
    end if
    if (.not. error%raised()) call error%adopt(earlier%bad_record)
    if (.not. error%raised()) call compare(earlier%record, earlier%deck)
  contains
    subroutine compare(path, text)
      character(*), intent(in) :: path, text
      type(deck_t) :: stored

      stored = stored_deck(path, text, error)
      if (.not. error%raised()) call check_keys(problem%deck, stored, path, .false., error)
    end subroutine compare
  end subroutine check_same_run

  type(deck_t) function stored_deck(path, text, error) result(deck)
    character(*), intent(in) :: path, text
    type(error_t), intent(inout) :: error
    logical :: recognised

    deck = new_deck(deck_keys())
    call read_deck(deck, path, text, error, recognised)
  end function stored_deck

  !> Refuses each key that has another value in the stored deck, and may not.
  subroutine check_keys(deck, stored, path, branching, error)
    type(deck_t), intent(in) :: deck, stored
    character(*), intent(in) :: path
    logical, intent(in) :: branching
    type(error_t), intent(inout) :: error
    character(:), allocatable :: why
    integer :: k

    do k = 1, size(stored%values)
      associate (key => stored%table%keys(k))
        if (stored%spelled(k) == deck%spelled(k)) cycle
        if (stored%switched_off(k) .and. deck%switched_off(k)) then
          ! A density that was given scales the flows in SI, and must not be forgotten.
          if (key%name /= "edensity0" .or. deck%given(key%name) .or. .not. stored%given(key%name)) cycle
          if (stored%number(key%name) < key%low .or. stored%number(key%name) > key%high) cycle
        end if
        if (key%name == "equilibrium") then
          call error%refuse(deck%place(deck%values(k)%line)//"the equilibrium differs from that of "//path//", "// &
                            "which is "//or_circles(stored%text(key%name))//"; a run cannot continue in another")
          return
        else if (key%name == "profiles") then
          call error%refuse(deck%place(deck%values(k)%line)//"the profiles differ from those of "//path//", which "// &
                            "has "//stored%spelled(k)//"; a run cannot continue with others")
          return
        else if (key%role == plasma) then
          why = "a run cannot continue with another grid or plasma"
        else if (key%role == branch .and. .not. branching) then
          why = "a run cannot continue with another value, but --from starts a branch with it"
        else
          cycle
        end if
        call error%refuse(deck%place(deck%values(k)%line)//key%name//" is "//or_unset(deck%spelled(k))// &
                          ", which differs from "//or_unset(stored%spelled(k))//" in "//path//"; "//why)
      end associate
    end do
  end subroutine check_keys

  pure function or_circles(copy) result(text)
    character(*), intent(in) :: copy
    character(:), allocatable :: text

    text = "kept beside it as "//copy
    if (len(copy) == 0) text = "circles, without a file"
  end function or_circles

  pure function or_unset(value) result(text)
    character(*), intent(in) :: value
    character(:), allocatable :: text

    text = value
    if (len(value) == 0) text = "unset"
  end function or_unset
end module gs_continuity
