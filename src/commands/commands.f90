!> Picks the command, and does those that only print.
module gs_commands
  use gs_arguments, only: arguments_t, read_arguments
  use gs_bench_rate, only: bench_rate_command
  use gs_bench_shift, only: bench_shift_command
  use gs_capture, only: capture_command
  use gs_check, only: check_command
  use gs_compare, only: compare_command
  use gs_deck, only: new_deck
  use gs_errors, only: error_t
  use gs_factory, only: algorithm_of, catalogue, catalogue_t
  use gs_group, only: group_t
  use gs_keys, only: deck_keys, rate_bench_keys, selftest_keys, shift_bench_keys
  use gs_lock, only: drop_lock
  use gs_petsc, only: stop_petsc
  use gs_provenance, only: library_line, version_line
  use gs_run, only: run_command
  use gs_selftest, only: selftest_command
  use gs_mpi_settings, only: check_launcher
  use gs_text, only: newline, only_if, padded
  use gs_writer, only: markdown_table, namelist_text
  implicit none (type, external)
  private
  public :: obey_command_line

  character(*), parameter :: help = &
    "gyroshift: a gyrokinetic particle-in-cell mini-app. Start it with mpirun, with srun, or alone."//newline// &
    newline// &
    "  gyroshift run DECK [key=value ...] [--out DIR] [--from RUN] [--force | --resume]"//newline// &
    "      run a deck; --force replaces an earlier run, and --resume continues it up to step mstep;"//newline// &
    "      irun=1 takes mstep further steps, and irun=1 --resume finishes those in as many jobs as needed;"//newline// &
    "      --from starts a new run at the checkpoint of another, for mstep further steps"//newline// &
    "  gyroshift check DECK [key=value ...] [--ranks N] [--threads N] [--ranks-per-node N]"// &
    " [--memory 256GB] [--json]"//newline// &
    "      validate a deck and describe its run; give a node's need, and the largest micell that fits"//newline// &
    "  gyroshift compare DECK [key=value ...] [--shifters a,b,...] [--steps 10] [--rounds 5] [--out DIR]"//newline// &
    "      time each shifter inside the real time step"//newline// &
    "  gyroshift capture DECK [key=value ...] [--out DIR]"//newline// &
    "      save the kernels' inputs and results at the last step, for gyroshift-kernels DIR"//newline// &
    "  gyroshift bench shift [markers=1500000 steps=100 near=0.1 far=0.01 shifters=a,b ...] [--out DIR]"//newline// &
    "      time the shifters alone; shift_batch=64,512 and threads=1,2 sweep"//newline// &
    "  gyroshift bench rate [pairs=within|across ...] [--out DIR]"//newline// &
    "      message rates and latencies of MPI and coarrays"//newline// &
    "  gyroshift selftest [--shifters a,b,...]"//newline// &
    "      check this build on this machine"//newline// &
    "  gyroshift defaults      a complete, commented deck"//newline// &
    "  gyroshift keys          the keys of all commands, with their ranges"//newline// &
    "  gyroshift shifters      the shifters of this build"//newline// &
    "  gyroshift --help | --version"//newline// &
    newline// &
    "key=value overrides the deck, as in nmode=8,14 or shifter=caf-atom. Results go to runs/<deck name>."//newline// &
    "Exit status: 0 done; 2 a bad command line, deck or checkpoint; 1 a failure, or a failed verdict."

contains

  !> Collective. All ranks return with the same error.
  subroutine obey_command_line(world, error)
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    type(arguments_t) :: arguments

    arguments = read_arguments()
    if (arguments%has("--help") .or. arguments%has("-h")) arguments%command = "help"
    if (any(arguments%command == [character(8) :: "run", "compare", "capture", "bench", "selftest"])) then
      call check_launcher(world, error)
    end if
    if (error%raised()) return
    select case (arguments%command)
    case ("run")
      call run_command(world, arguments, error)
    case ("check")
      call check_command(world, arguments, error)
    case ("compare")
      call compare_command(world, arguments, error)
    case ("capture")
      call capture_command(world, arguments, error)
    case ("bench")
      call bench_command(world, arguments, error)
    case ("selftest")
      call selftest_command(world, arguments, error)
    case ("defaults", "keys", "shifters", "--version")
      call arguments%expect("", "", .false., error)
      if (.not. error%raised()) call world%say(listing(arguments%command))
    case ("help", "--help", "-h")
      call world%say(help)
    case ("")
      call error%refuse("no command was given; `gyroshift --help` lists them")
    case default
      call error%refuse("unknown command '"//arguments%command//"'; the commands are run, check, compare, "// &
                        "capture, bench, selftest, defaults, keys and shifters")
    end select
    call drop_lock()
    call stop_petsc()
  end subroutine obey_command_line

  subroutine bench_command(world, arguments, error)
    type(group_t), intent(in) :: world
    type(arguments_t), intent(in) :: arguments
    type(error_t), intent(inout) :: error

    call arguments%expect("shift or rate", "--out", .true., error)
    if (error%raised()) return
    select case (arguments%words(1)%text)
    case ("shift")
      call bench_shift_command(world, arguments, error)
    case ("rate")
      call bench_rate_command(world, arguments, error)
    case default
      call error%refuse("unknown benchmark '"//arguments%words(1)%text//"'; the benchmarks are shift and rate")
    end select
  end subroutine bench_command

  function listing(command) result(text)
    character(*), intent(in) :: command
    character(:), allocatable :: text
    type(catalogue_t) :: known
    integer :: i

    select case (command)
    case ("defaults")
      text = "! Every key of gyroshift at its default: Cyclone turbulence at a/rho = 125."//newline// &
             namelist_text(new_deck(deck_keys()), .true.)
    case ("keys")
      text = "## Keys of a deck"//newline//newline//"A key with † or ‡ cannot change at a restart; "// &
             "one with ‡ can in a branch."//newline// &
             markdown_table(deck_keys())//newline//"## Keys of other commands"//newline// &
             markdown_table(shift_bench_keys())//markdown_table(rate_bench_keys())//markdown_table(selftest_keys())
      text = text(:len(text) - 1)
    case ("shifters")
      known = catalogue()
      text = ""
      do i = 1, size(known%names)
        text = text//only_if(i > 1, newline)//padded(known%names(i)%text, 15)//" "//known%descriptions(i)%text
        if (algorithm_of(known%names(i)%text) == known%names(i)%text) cycle
        text = text//" (modelled as "//algorithm_of(known%names(i)%text)//")"
      end do
    case default
      text = version_line()//newline//library_line()
    end select
  end function listing
end module gs_commands
