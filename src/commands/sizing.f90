!> What a run needs of a node, and the largest run of its kind that a node's memory holds.
module gs_sizing
  use gs_cut, only: cut_t, within_limits
  use gs_errors, only: error_t
  use gs_estimates, only: bytes_a_node, bytes_a_rank
  use gs_json, only: json_t
  use gs_kinds, only: dp, i8
  use gs_problem, only: problem_t
  use gs_species, only: ions, markers_a_cell
  use gs_text, only: bytes_text, counted, grouped, lower, newline, only_if, str
  implicit none (type, external)
  private
  public :: bytes_named

  type, public :: sizing_t
    type(cut_t) :: cut
    integer :: threads = 1, ranks_per_node = 1
    real(dp) :: memory = 0  !< of a node; 0 if it is not given
  contains
    procedure :: lines, add_to
    procedure, private :: need, largest_micell
  end type sizing_t

contains

  !> From a number and a unit. GB is 10^9 bytes; GiB is 2^30, and so is G, as in Slurm.
  real(dp) function bytes_named(text, error) result(bytes)
    character(*), intent(in) :: text
    type(error_t), intent(inout) :: error
    character(:), allocatable :: unit
    integer :: length, power, status

    length = verify(text//"x", "0123456789.") - 1
    unit = trim(adjustl(lower(text(length + 1:))))
    power = 0
    if (len(unit) > 0) power = index("kmgtp", unit(1:1))
    status = 1
    if (length <= 20) read (text(:length), *, iostat=status) bytes
    if (status /= 0) bytes = 0
    if (power > 0) then
      if (unit(2:) == "b") bytes = bytes*1000.0_dp**power
      if (unit(2:) /= "b") bytes = bytes*merge(1024.0_dp**power, 0.0_dp, unit(2:) == "" .or. unit(2:) == "ib")
    else if (unit /= "b") then
      bytes = 0
    end if
    if (bytes >= 1 .and. bytes <= 1.0e18_dp) return
    bytes = 0
    call error%refuse("--memory "//text//": it must be a size with its unit, such as 256GB or 1.5TiB, up to 1000PB")
  end function bytes_named

  real(dp) function need(self, problem)
    class(sizing_t), intent(in) :: self
    type(problem_t), intent(in) :: problem

    need = bytes_a_node(problem, self%cut, self%threads, self%ranks_per_node)
  end function need

  !> With all other keys as they are; 0 if none fits.
  integer function largest_micell(self, problem) result(fits)
    class(sizing_t), intent(in) :: self
    type(problem_t), intent(in) :: problem
    type(problem_t) :: trial
    integer :: too_large, middle

    trial = problem
    fits = 0
    too_large = nint(problem%deck%table%keys(problem%deck%find("micell"))%high) + 1
    do while (too_large - fits > 1)
      middle = (fits + too_large)/2
      trial%settings%micell = middle
      associate (each => trial%species(:size(trial%plasma%ions)))
        each%count = trial%grid%marker_count(1)*markers_a_cell(trial%settings, each%number)
      end associate
      if (within_limits(trial%settings, trial%plasma, trial%grid, self%cut)) then
        if (self%need(trial) <= self%memory) fits = middle
      end if
      if (fits < middle) too_large = middle
    end do
  end function largest_micell

  function lines(self, problem) result(text)
    class(sizing_t), intent(in) :: self
    type(problem_t), intent(in) :: problem
    character(:), allocatable :: text
    integer :: micell

    text = "On "//counted(int(self%cut%ranks()), "rank")//", a node with "//counted(self%ranks_per_node, "rank")// &
           " of "//counted(self%threads, "thread")//" needs "//bytes_text(self%need(problem))//"."
    if (self%memory <= 0) return
    micell = self%largest_micell(problem)
    text = text//newline//"That "//trim(merge("fits        ", "does not fit", self%need(problem) <= self%memory))// &
           " in "//bytes_text(self%memory)//". "// &
           only_if(micell == 0, "No micell does: use more nodes, fewer ranks a node or a smaller grid.")// &
           only_if(micell > 0, "The largest that does: micell="//str(micell)//", with "// &
                   grouped(problem%grid%marker_count(micell))//" markers.")
  end function lines

  subroutine add_to(self, json, problem)
    class(sizing_t), intent(in) :: self
    type(json_t), intent(inout) :: json
    type(problem_t), intent(in) :: problem

    call json%put("markers", problem%species(ions)%count)
    call json%put("impurities", sum(problem%species(ions + 1:size(problem%plasma%ions))%count))
    call json%put("electrons", sum(problem%species%count, problem%species%hybrid))
    call json%put("micell", problem%settings%micell)
    call json%put("ranks", self%cut%ranks())
    call json%put("threads", self%threads)
    call json%put("ranks_per_node", self%ranks_per_node)
    call json%put("bytes_per_rank", ceiling(bytes_a_rank(problem, self%cut, self%threads), i8))
    call json%put("bytes_per_node", ceiling(self%need(problem), i8))
    if (self%memory <= 0) return
    call json%put("memory_bytes", nint(self%memory, i8))
    call json%put("fits", self%need(problem) <= self%memory)
    call json%put("largest_micell", self%largest_micell(problem))
  end subroutine add_to
end module gs_sizing
