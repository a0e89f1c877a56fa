!> The report at the end of a run: a table for people, and summary.json for programs.
module gs_report
  use omp_lib, only: omp_get_max_threads
  use gs_factory, only: algorithm_of
  use gs_group, only: group_t
  use gs_header, only: say_item
  use gs_json, only: json_t
  use gs_kinds, only: dp, i8
  use gs_machine, only: machine_t
  use gs_profile, only: barrier_phase, collide_phase, io_phase, phase_count, phase_names, push_electrons_phase, &
                        push_impurity_phases
  use gs_route, only: along_radius
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_system, only: peak_resident_bytes
  use gs_text, only: bytes_text, counted, fixed, grouped, hex, newline, padded, right, rounded, str
  implicit none (type, external)
  private
  public :: new_report

  type, public :: report_t
    integer :: first_step
    character(:), allocatable :: stop_reason          !< empty if the run is complete
    real(dp), dimension(phase_count) :: least, mean, most, waiting
    integer(i8), dimension(phase_count) :: messages, bytes, collectives, world_collectives, collective_bytes  !< of all
    integer(i8), allocatable :: markers(:)            !< of each species
    integer(i8) :: markers_sent, sent_radially, solves, iterations, checksum
    real(dp) :: loop_seconds, rate, peak_bytes, most_iterations
    real(dp) :: fullest                               !< the most markers on a rank, over the mean
    character(:), allocatable :: slowest_node         !< on rank 0; its ranks work longest, apart from waiting
    real(dp) :: slowness                              !< by how much longer than the mean of all ranks
    logical :: several_nodes
  contains
    procedure :: say, add_to
    procedure, private :: find_slowest, imbalance, say_phases, add_phases
  end type report_t

contains

  !> Collective.
  type(report_t) function new_report(sim, machine, first_step, stop_reason) result(self)
    type(simulation_t), intent(in) :: sim
    type(machine_t), intent(in) :: machine
    integer, intent(in) :: first_step
    character(*), intent(in) :: stop_reason
    integer :: phase, s

    associate (p => sim%profile, world => sim%layout%world)
      do phase = 1, phase_count
        self%most(phase) = world%largest(p%seconds(phase))
        self%least(phase) = -world%largest(-p%seconds(phase))
        self%mean(phase) = min(max(world%mean(p%seconds(phase)), self%least(phase)), self%most(phase))
        self%waiting(phase) = world%mean(p%waiting(phase))
        self%messages(phase) = world%total(p%messages(phase))
        self%bytes(phase) = world%total(p%bytes(phase))
        self%collectives(phase) = world%total(p%collectives(phase))
        self%world_collectives(phase) = world%total(p%world_collectives(phase))
        self%collective_bytes(phase) = world%total(p%collective_bytes(phase))
      end do
      self%loop_seconds = world%largest(p%loop_seconds())
      self%peak_bytes = world%largest(real(peak_resident_bytes(), dp))
      self%most_iterations = world%largest(real(sim%poisson%most_iterations, dp))
      self%markers = [(world%total(int(sim%species(s)%markers%count(), i8)), s=1, size(sim%species))]
      self%markers_sent = world%total(sim%shifter%markers_sent)
      self%sent_radially = world%total(sim%shifter%route_markers(along_radius))
      self%fullest = world%largest(real(sim%species(ions)%markers%count(), dp))*world%size/self%markers(ions)
      self%solves = world%total(sim%poisson%solves)
      self%iterations = world%total(sim%poisson%iterations)
      self%checksum = sim%checksum()
      call self%find_slowest(world, machine, p%loop_seconds() - sum(p%waiting(:io_phase - 1)))
    end associate
    self%first_step = first_step
    self%stop_reason = stop_reason
    self%rate = real(self%markers(ions), dp)*(sim%step - first_step)/max(self%loop_seconds, 1.0e-9_dp)
  end function new_report

  !> Collective. All ranks take equally long over the loop, since they wait for one another.
  subroutine find_slowest(self, world, machine, working_seconds)
    class(report_t), intent(inout) :: self
    type(group_t), intent(in) :: world
    type(machine_t), intent(in) :: machine
    real(dp), intent(in) :: working_seconds
    real(dp) :: of_node, longest
    integer :: node

    of_node = machine%node%mean(working_seconds)
    longest = world%largest(of_node)
    self%slowness = max(longest/max(world%mean(working_seconds), 1.0e-9_dp) - 1, 0.0_dp)
    node = nint(world%largest(real(merge(machine%node_index, 0, of_node >= longest), dp)))
    self%slowest_node = ""
    if (world%rank == 0) self%slowest_node = machine%hosts(node + 1)%text
    self%several_nodes = machine%node_count > 1
  end subroutine find_slowest

  !> By how much the slowest rank's time passes the mean.
  pure real(dp) function imbalance(self, phase)
    class(report_t), intent(in) :: self
    integer, intent(in) :: phase

    imbalance = (self%most(phase) - self%mean(phase))/max(self%mean(phase), 1.0e-9_dp)
  end function imbalance

  subroutine say(self, world, sim)
    class(report_t), intent(in) :: self
    type(group_t), intent(in) :: world
    type(simulation_t), intent(in) :: sim
    integer :: s

    call self%say_phases(world)
    call world%say("")
    if (len(self%stop_reason) > 0) then
      call say_item(world, "stopped", "at step "//str(sim%step)//" by "//self%stop_reason// &
                    "; --resume continues the run")
    end if
    do s = 1, size(sim%species)
      call say_item(world, merge("markers  ", padded(sim%species(s)%name, 9), s == ions), &
                    grouped(sim%species(s)%count)//" before, "//grouped(self%markers(s))//" after")
    end do
    call say_item(world, "poisson", fixed(real(self%iterations, dp)/max(self%solves, 1_i8), 1)// &
                  " iterations a solve, at most "//str(nint(self%most_iterations)))
    call say_item(world, "memory", bytes_text(self%peak_bytes)//" on the largest rank")
    if (self%several_nodes) then
      call say_item(world, "slowest", "node "//self%slowest_node//", whose ranks work "//fixed(100*self%slowness, 1)// &
                    "% longer than the mean")
    end if
    call say_item(world, "loop", rounded(self%loop_seconds, 4)//" s for "//counted(sim%step - self%first_step, "step"))
    call say_item(world, "merit", rounded(self%rate/1.0e6_dp, 4)//" million marker-steps/s")
    call say_item(world, "checksum", hex(self%checksum))
  end subroutine say

  subroutine say_phases(self, world)
    class(report_t), intent(in) :: self
    type(group_t), intent(in) :: world
    character(:), allocatable :: share
    integer :: phase

    call world%say(newline//"phase                min s    mean s     max s  of loop  imbalance  waiting s")
    do phase = 1, phase_count
      if (phase >= push_electrons_phase .and. phase < io_phase .and. self%most(phase) <= 0) cycle  ! not in this run
      share = ""
      if (phase < io_phase) share = fixed(100*self%mean(phase)/max(self%loop_seconds, 1.0e-9_dp), 1)//"%"
      call world%say(padded(phase_names(phase), 16)//right(fixed(self%least(phase), 3), 10)// &
                     right(fixed(self%mean(phase), 3), 10)//right(fixed(self%most(phase), 3), 10)//right(share, 9)// &
                     right(fixed(100*self%imbalance(phase), 1)//"%", 11)//right(fixed(self%waiting(phase), 3), 11))
    end do
  end subroutine say_phases

  subroutine add_to(self, json, sim)
    class(report_t), intent(in) :: self
    type(json_t), intent(inout) :: json
    type(simulation_t), intent(in) :: sim

    call json%put("completed", len(self%stop_reason) == 0)
    if (len(self%stop_reason) > 0) call json%put("stopped_by", self%stop_reason)
    call json%put("deck", sim%deck%path)
    call json%put("markers", self%markers(ions))
    call json%put("impurities", sum(self%markers(ions + 1:size(sim%plasma%ions))))
    call json%put("electrons", sum(self%markers, sim%species%hybrid))
    call json%put("steps", sim%step - self%first_step)
    call json%put("first_step", self%first_step)
    call json%put("last_step", sim%step)
    call json%put("mgrid", sim%grid%mgrid())
    call json%put("planes", sim%grid%plane_count)
    call json%put("ranks", sim%layout%world%size)
    call json%put("threads", omp_get_max_threads())
    call json%put("ntoroidal", sim%layout%toroidal%size)
    call json%put("nradial_dom", sim%layout%radial%size)
    call json%put("npartdom", sim%layout%intradomain%size)
    call json%put("shifter", sim%settings%shifter)
    call json%put("shifter_algorithm", algorithm_of(sim%settings%shifter))
    call json%put("grid_transport", sim%settings%grid_transport)
    call json%put("overlap", merge(1, 0, sim%settings%overlap))
    call json%put("kernels", sim%settings%kernels)
    call json%put("checksum", hex(self%checksum))
    call json%put("loop_began", sim%profile%loop_began)
    call json%put("loop_ended", sim%profile%loop_ended)
    call json%put("loop_seconds", self%loop_seconds)
    call json%put("marker_steps_per_second", self%rate)
    call json%put("peak_rss_bytes", nint(self%peak_bytes, i8))
    call json%put("markers_sent", self%markers_sent)
    call json%put("markers_sent_radially", self%sent_radially)
    call json%put("fullest_rank", self%fullest)
    call json%put("slowest_node", self%slowest_node)
    call json%put("slowest_node_excess", self%slowness)
    call json%open_object("poisson")
    call json%put("solver", sim%poisson%method)
    call json%put("solves", self%solves)
    call json%put("mean_iterations", real(self%iterations, dp)/max(self%solves, 1_i8))
    call json%put("max_iterations", nint(self%most_iterations))
    call json%close()
    call self%add_phases(json)
  end subroutine add_to

  subroutine add_phases(self, json)
    class(report_t), intent(in) :: self
    type(json_t), intent(inout) :: json
    integer :: phase

    call json%open_object("phases")
    do phase = 1, phase_count
      if (phase == barrier_phase) cycle
      if (phase >= push_impurity_phases(1) .and. phase < collide_phase .and. self%most(phase) <= 0) cycle
      call json%open_object(trim(phase_names(phase)))
      call json%put("min", self%least(phase))
      call json%put("mean", self%mean(phase))
      call json%put("max", self%most(phase))
      call json%put("imbalance", self%imbalance(phase))
      call json%put("waiting", self%waiting(phase))
      call json%put("messages", self%messages(phase))
      call json%put("bytes", self%bytes(phase))
      call json%put("collectives", self%collectives(phase))
      call json%put("world_collectives", self%world_collectives(phase))
      call json%put("collective_bytes", self%collective_bytes(phase))
      call json%close()
    end do
    call json%close()
  end subroutine add_phases
end module gs_report
