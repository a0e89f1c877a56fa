!> What a problem will need, known before anything is allocated.
module gs_estimates
  use gs_cells, only: needs_tiles
  use gs_cut, only: cut_t, patches_of
  use gs_history, only: history_t, new_history
  use gs_kinds, only: dp, two_pi
  use gs_markers, only: longest_record, shortest_record
  use gs_operands, only: field_words
  use gs_patch, only: rings_t
  use gs_precision, only: real_bytes
  use gs_problem, only: problem_t
  use gs_shifter, only: largest_capacity
  use gs_species, only: species_t
  use gs_tiles, only: bands_for
  implicit none (type, external)
  private
  public :: markers_a_rank, share_leaving, farthest, queue_capacity, bytes_a_rank, bytes_a_node
  public :: traffic_bytes, overhead_seconds, steps_a_step

  !> Measured: the libraries at rest; for a row, a matrix by rings, PETSc's matrix with its factor, the vectors, and
  !> the assembly; and of a tabulated equilibrium, all copies of a node, and the gyro-rings' shapes.
  real(dp), parameter :: base_bytes = 5.0e7_dp, by_rings_bytes = 130, assembled_bytes = 290, vector_bytes = 80, &
                         assembly_bytes = 300, table_bytes = 160, ring_table_bytes = 4.0e6_dp

  !> Of a row of the history, on its way to a file. Only with tracers is it large.
  real(dp), parameter :: row_copies = 10

  !> The spread of the parallel velocity of trapped markers, over that of all.
  real(dp), parameter :: trapped_spread = 0.5_dp

  !> The most that a rank has of the grid.
  type :: grid_share_t
    real(dp) :: planes, own, ghosts, held  !< the last three are nodes of a plane
    real(dp) :: rows, solves               !< of a plane's matrix; and the planes that it has such rows of
  end type grid_share_t

contains

  !> Of each species.
  pure function markers_a_rank(problem, cut)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    real(dp) :: markers_a_rank(size(problem%species))

    markers_a_rank = real(problem%species%count, dp)/cut%ranks()
  end function markers_a_rank

  !> The share of markers that leave their domain in so many of their steps: the mean of min(1, |v| t/L) over a
  !> Gaussian v, for a domain of length L.
  elemental real(dp) function share_leaving(species, domains, steps) result(share)
    type(species_t), intent(in) :: species
    integer, intent(in) :: domains
    real(dp), intent(in) :: steps
    real(dp) :: x

    x = steps*species%dt*species%speed()*merge(trapped_spread, 1.0_dp, species%trapped)*domains/two_pi
    share = 2*x/sqrt(two_pi)*(1 - exp(-min(0.5_dp/x**2, 100.0_dp))) + erfc(min(1/(sqrt(2.0_dp)*x), 10.0_dp))
    share = min(share, 1 - 1.0_dp/domains)
  end function share_leaving

  !> The most domains by which a shift moves a marker as it is loaded. A trapped one is slower by the mirror's depth.
  pure integer function farthest(problem, domains)
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: domains

    associate (s => problem%species, r => problem%plasma%outer_wall, cutoff => problem%plasma%velocity_cutoff)
      associate (speed => cutoff*merge(min(2*sqrt(r/(1 - r)), 1.0_dp), 1.0_dp, s%trapped)*s%speed() &
                 *sqrt(s%hottest())/(1 - r))
        farthest = ceiling(min(maxval(speed*s%dt/2)*domains/two_pi, real(domains/2, dp)))
      end associate
    end associate
  end function farthest

  !> The share that leave the narrowest patch, by their drifts, at about rho T/|z| in the mean.
  pure function share_leaving_patch(problem, patches, steps) result(share)
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: patches
    real(dp), intent(in) :: steps
    real(dp) :: share(size(problem%species))

    associate (p => problem%plasma, s => problem%species)
      associate (width => p%outer_wall - sqrt(p%outer_wall**2 - (p%outer_wall**2 - p%inner_wall**2)/patches))
        share = min(1.5_dp*p%rho*s%temperature/abs(s%charge)*steps*s%dt/width, 1 - 1.0_dp/patches)
      end associate
    end associate
  end function share_leaving_patch

  !> Room for all of any species that arrive in one stage, and some to spare. A shift that needs more gets it.
  pure integer function queue_capacity(problem, cut)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut

    associate (share => max(share_leaving(problem%species, cut%domains, 0.5_dp), &
                            share_leaving_patch(problem, cut%patches, 0.5_dp)))
      queue_capacity = int(min(1.25_dp*maxval(share*markers_a_rank(problem, cut)) + 1024, real(largest_capacity, dp)))
    end associate
  end function queue_capacity

  pure type(grid_share_t) function grid_share(problem, cut) result(share)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    type(rings_t) :: patches(cut%patches)

    patches = patches_of(problem%plasma, problem%grid, cut%patches)
    associate (grid => problem%grid)
      share%planes = grid%plane_count/cut%domains
      share%own = maxval(grid%nodes_in(patches%own))
      share%held = maxval(grid%nodes_in(patches%held))
      share%ghosts = maxval(grid%nodes_in(patches%held) - grid%nodes_in(patches%own))
      if (cut%distributed) then
        share%rows = min(share%own, share%own/cut%parts + maxval(grid%nodes))
        share%solves = share%planes
      else
        share%rows = grid%node_count
        share%solves = ceiling(real(ceiling(share%planes/cut%parts), dp)/cut%patches)
      end if
    end associate
  end function grid_share

  !> On the largest rank.
  real(dp) function bytes_a_rank(problem, cut, threads) result(bytes)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    integer, intent(in) :: threads
    type(grid_share_t) :: share
    type(history_t) :: history
    real(dp) :: for_node, for_markers, grids
    logical :: tiled

    share = grid_share(problem, cut)
    tiled = needs_tiles(threads, real(problem%settings%micell, dp)*cut%domains*cut%patches/cut%ranks())
    grids = threads
    if (tiled) then  ! an outer band has long rings, and its gyro-rings reach some 20 more
      grids = threads*min(1.5_dp/bands_for(threads, nint(real(share%planes, dp))) &
                          + 20.0_dp*problem%settings%mthetamax/share%held, 1.0_dp)/share%planes
    end if
    ! The threads' charge cells and their sums; the field; three grid quantities; the halo buffers.
    for_node = (32*grids + 8 + 2*field_words*real_bytes)*share%planes + 24*(share%planes + 2) + 72
    ! The saved potentials and the ions' density; the electrons at the start of the step.
    if (problem%electrons > 0) for_node = for_node + 8*share%planes*(2*problem%settings%nhybrid + 1)
    for_markers = sum((longest_record + 1 + merge(shortest_record, 0, problem%species%hybrid)) &
                      *markers_a_rank(problem, cut)) + 2.0_dp*longest_record*queue_capacity(problem, cut)
    if (tiled) for_markers = for_markers + 5*real_bytes*maxval(markers_a_rank(problem, cut))
    bytes = base_bytes + share%rows*(vector_bytes + share%solves &
                                     *merge(assembled_bytes, by_rings_bytes, problem%solver_options%steer_solver())) &
            + max(assembly_bytes*share%rows, for_node*share%held + share%planes*(8*share%own + 16*share%ghosts) &
                  + for_markers)
    history = new_history(problem%settings, problem%plasma, problem%grid)
    bytes = bytes + row_copies*8*history%row_length()
    if (allocated(problem%plasma%equilibrium%table)) then
      bytes = bytes + ring_table_bytes + table_bytes*size(problem%plasma%equilibrium%table%b%coefficient)
    end if
  end function bytes_a_rank

  !> With a margin for what the estimate leaves out, so that a run which fits by this figure does fit.
  real(dp) function bytes_a_node(problem, cut, threads, ranks)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    integer, intent(in) :: threads, ranks
    real(dp), parameter :: margin = 1.1_dp

    bytes_a_node = margin*ranks*bytes_a_rank(problem, cut, threads)
  end function bytes_a_node

  !> That the busiest rank sends in a step, in messages and collectives; but for a distributed solve's own.
  pure real(dp) function traffic_bytes(problem, cut) result(bytes)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    type(grid_share_t) :: share
    real(dp) :: words

    share = grid_share(problem, cut)
    words = share%ghosts*(2*share%planes + 1)
    if (cut%patches > 1) words = words + share%planes*8*maxval(problem%grid%nodes)
    if (cut%patches > 1 .and. .not. cut%distributed) words = words + share%planes*2*share%own
    if (cut%domains > 1) words = words + 5*(share%own + share%held)/cut%parts
    if (cut%parts > 1) words = words + share%own*(2*share%planes + 1)
    if (cut%parts > 1 .and. cut%domains > 1) words = words + 4*share%own + 5*share%held
    bytes = 8*words*solves_a_step(problem) &
            + sum(markers_a_rank(problem, cut)*(longest_record + shortest_record)*steps_a_step(problem) &
                  *(share_leaving(problem%species, cut%domains, 0.5_dp) + share_leaving_patch(problem, cut%patches, &
                                                                                              0.5_dp)))
  end function traffic_bytes

  !> What a step spends on the grid and on traffic, for a core and a network of today. It is only to compare cuts.
  pure real(dp) function overhead_seconds(problem, cut) result(seconds)
    type(problem_t), intent(in) :: problem
    type(cut_t), intent(in) :: cut
    real(dp), parameter :: for_node = 30.0e-9_dp, for_row = 30.0e-9_dp, for_exchanges = 200.0e-6_dp, for_byte = &
                           1.0e-9_dp
    type(grid_share_t) :: share

    share = grid_share(problem, cut)
    seconds = share%rows*for_row
    if (cut%distributed) seconds = 1.5_dp*seconds + for_exchanges
    seconds = solves_a_step(problem)*(share%solves*seconds + share%planes*share%held*for_node) &
              + for_byte*traffic_bytes(problem, cut)
  end function overhead_seconds

  pure integer function solves_a_step(problem)
    type(problem_t), intent(in) :: problem

    solves_a_step = 2*(1 + problem%settings%nhybrid)
  end function solves_a_step

  !> Of each species' midpoint rule.
  pure function steps_a_step(problem) result(steps)
    type(problem_t), intent(in) :: problem
    real(dp) :: steps(size(problem%species))

    steps = merge(3.0_dp*problem%settings%ncycle*problem%settings%nhybrid, 1.0_dp, problem%species%hybrid)
  end function steps_a_step
end module gs_estimates
