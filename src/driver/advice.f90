!> The cuts of a problem that fit a number of ranks, and the one that every message recommends.
module gs_advice
  use gs_cut, only: cut_t, divisors, patches_fit, within_limits
  use gs_estimates, only: overhead_seconds
  use gs_problem, only: problem_t
  implicit none (type, external)
  private
  public :: cuts_of, best_of

contains

  !> All that fit so many ranks, with both values of poisson_layout.
  function cuts_of(problem, ranks) result(cuts)
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: ranks
    type(cut_t), allocatable :: cuts(:)
    integer, allocatable :: domains(:)
    integer :: d, patches

    allocate (domains, source=divisors(problem%grid%plane_count))
    allocate (cuts(0))
    do d = 1, size(domains)
      if (mod(ranks, domains(d)) /= 0) cycle
      do patches = 1, min(ranks/domains(d), problem%grid%last_ring)
        if (mod(ranks/domains(d), patches) /= 0) cycle
        if (.not. patches_fit(problem%plasma, problem%grid, patches)) cycle
        associate (cut => cut_t(domains(d), patches, ranks/domains(d)/patches))
          if (cut%parts > problem%deck%table%keys(problem%deck%find("npartdom"))%high) cycle
          if (.not. within_limits(problem%settings, problem%plasma, problem%grid, cut)) cycle
          cuts = [cuts, cut, cut_t(cut%domains, cut%patches, cut%parts, distributed=.true.)]
        end associate
      end do
    end do
  end function cuts_of

  !> The one with the least work on the grid and traffic.
  type(cut_t) function best_of(problem, cuts) result(best)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cuts(:)
    integer :: i

    best = cuts(minloc([(overhead_seconds(problem, cuts(i)), i=1, size(cuts))], dim=1))
  end function best_of
end module gs_advice
