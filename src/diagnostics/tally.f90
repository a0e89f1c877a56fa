!> Exact sums over one species' markers for a row of the history. The push fills them, since it has the gathered field.
module gs_tally
  use omp_lib, only: omp_get_max_threads, omp_get_thread_num
  use gs_exact_sum, only: add_lanes, carry, lanes, quanta_per_unit, total
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8
  use gs_operands, only: seen_t
  implicit none (type, external)
  private

  !> What is summed: 1, w v_r, w (E/T - 3/2) v_r, w, w (E/T - 3/2), w^2, w dw/dt and S. The first five are kept for
  !> each ring, the next two for the whole, and S with the heat flux for the central fifth between the walls.
  integer, parameter, public :: of_count = 1, of_particle_flux = 2, of_heat_flux = 3, of_density = 4, of_heat = 5, &
                                of_squares = 6, of_entropy_rate = 7, of_envelope = 8
  integer, parameter :: power_of_weight(lanes) = [0, 2, 2, 1, 1, 2, 2, 0]
  real(dp), parameter :: quanta = 2.0_dp**48  !< of a term whose weights are scaled to 1; 14 bits are to spare
  integer, parameter :: most_at_once = 64

  type, public :: tally_t
    logical :: open = .false.                    !< whether the next push adds to it
    integer(i8), allocatable :: words(:, :)      !< (word of an exact sum, bin), once it is closed
    !> (lane, word, bin, thread). A ring has one bin for the markers in the central fifth, and one for the others.
    integer(i8), allocatable, private :: of_thread(:, :, :, :)
    integer, private :: rings = 0
    real(dp), private :: inner_wall = 0, rings_per_radius = 0
    real(dp), private :: scale = 1               !< a power of two that keeps the weights' squares within range
  contains
    procedure, non_overridable :: begin, add, finish, by_ring, marker_count, central_flux, weight_rms
    procedure, non_overridable :: entropy_rate
    procedure, non_overridable, private :: bin_of, unscaled
  end type tally_t

contains

  subroutine begin(self, grid, largest_weight)
    class(tally_t), intent(inout) :: self
    type(grid_t), intent(in) :: grid
    real(dp), intent(in) :: largest_weight  !< of all species, over all ranks

    self%rings = grid%last_ring + 1
    self%inner_wall = grid%radius(0)
    self%rings_per_radius = 1/grid%spacing
    self%scale = quanta_per_unit(largest_weight, 0)
    if (.not. allocated(self%words)) then
      allocate (self%words(2, 0:self%bin_of(of_envelope) + 1))
      allocate (self%of_thread(lanes, 2, 0:2*self%rings, 0:omp_get_max_threads() - 1))  ! a spare bin parts the threads
    end if
    self%of_thread = 0
    self%open = .true.
  end subroutine begin

  !> The first of a kind. The central heat flux follows the last.
  pure integer function bin_of(self, kind)
    class(tally_t), intent(in) :: self
    integer, intent(in) :: kind

    bin_of = min(kind - 1, of_heat)*self%rings + max(kind - of_squares, 0)
  end function bin_of

  !> Any thread may call this. The weight, its rate and v_r count in `unit`.
  subroutine add(self, unit, seen)
    class(tally_t), intent(inout) :: self
    real(dp), intent(in) :: unit
    type(seen_t), intent(in), contiguous :: seen(:)
    integer :: first

    do first = 1, size(seen), most_at_once
      call add_some(self, unit*self%scale, seen(first:min(first + most_at_once - 1, size(seen))))
    end do
  end subroutine add

  subroutine add_some(self, factor, seen)
    type(tally_t), intent(inout) :: self
    real(dp), intent(in) :: factor
    type(seen_t), intent(in), contiguous :: seen(:)
    real(dp) :: terms(lanes, most_at_once), place, w, flux
    integer :: bin(most_at_once), i

    do i = 1, size(seen)
      place = (seen(i)%radius - self%inner_wall)*self%rings_per_radius
      bin(i) = min(max(int(place + 0.5_dp), 0), self%rings - 1) &
               + merge(self%rings, 0, abs(place - 0.5_dp*(self%rings - 1)) <= 0.1_dp*(self%rings - 1))
      w = factor*seen(i)%weight
      flux = w*(factor*seen(i)%radial_velocity)
      terms(of_count, i) = 1/quanta
      terms(of_particle_flux, i) = flux
      terms(of_heat_flux, i) = flux*seen(i)%excess_energy
      terms(of_density, i) = w
      terms(of_heat, i) = w*seen(i)%excess_energy
      terms(of_squares, i) = w*w
      terms(of_entropy_rate, i) = w*(factor*seen(i)%weight_rate)
      terms(of_envelope, i) = seen(i)%envelope
    end do
    call add_lanes(self%of_thread(:, :, :, omp_get_thread_num()), bin(:size(seen)), terms, quanta)
  end subroutine add_some

  !> Closes the tally, and leaves this rank's sums in `words`, to be summed over all ranks.
  subroutine finish(self)
    class(tally_t), intent(inout) :: self
    integer(i8) :: sums(lanes, 2, 0:2*self%rings)
    integer :: kind, i

    sums = sum(self%of_thread, dim=4)
    do concurrent(kind=1:of_heat, i=0:self%rings - 1)
      self%words(:, self%bin_of(kind) + i) = carry(sums(kind, :, i) + sums(kind, :, self%rings + i))
    end do
    do kind = of_squares, of_entropy_rate
      self%words(:, self%bin_of(kind)) = carry(sum(sums(kind, :, :), dim=2))
    end do
    self%words(:, self%bin_of(of_envelope)) = carry(sum(sums(of_envelope, :, self%rings:), dim=2))
    self%words(:, self%bin_of(of_envelope) + 1) = carry(sum(sums(of_heat_flux, :, self%rings:), dim=2))
    self%open = .false.
  end subroutine finish

  !> From a mean of scaled terms.
  elemental real(dp) function unscaled(self, kind, mean)
    class(tally_t), intent(in) :: self
    integer, intent(in) :: kind
    real(dp), intent(in) :: mean

    unscaled = scale(mean, power_of_weight(kind)*(1 - exponent(self%scale)))
  end function unscaled

  pure real(dp) function marker_count(self)
    class(tally_t), intent(in) :: self

    marker_count = total(sum(self%words(:, :self%rings - 1), dim=2), 1.0_dp)
  end function marker_count

  !> A sum over the markers nearest each ring, over the number of `counted` that are nearest to it.
  pure function by_ring(self, kind, counted)
    class(tally_t), intent(in) :: self
    integer, intent(in) :: kind
    type(tally_t), intent(in) :: counted
    real(dp) :: by_ring(self%rings)
    integer :: i

    by_ring = self%unscaled(kind, [(total(self%words(:, self%bin_of(kind) + i), quanta) &
                                    /max(total(counted%words(:, i), 1.0_dp), 1.0_dp), i=0, self%rings - 1)])
  end function by_ring

  !> In the central fifth: the heat flux, over the sum of S at the markers of `counted`.
  pure real(dp) function central_flux(self, counted)
    class(tally_t), intent(in) :: self
    type(tally_t), intent(in) :: counted
    real(dp) :: envelope

    envelope = total(counted%words(:, self%bin_of(of_envelope)), quanta)
    central_flux = 0
    if (envelope <= 0) return
    central_flux = self%unscaled(of_heat_flux, total(self%words(:, self%bin_of(of_envelope) + 1), quanta)/envelope)
  end function central_flux

  pure real(dp) function weight_rms(self)
    class(tally_t), intent(in) :: self

    weight_rms = sqrt(total(self%words(:, self%bin_of(of_squares)), quanta)/self%marker_count())/self%scale
  end function weight_rms

  pure real(dp) function entropy_rate(self)
    class(tally_t), intent(in) :: self

    entropy_rate = self%unscaled(of_entropy_rate, &
                                 total(self%words(:, self%bin_of(of_entropy_rate)), quanta)/self%marker_count())
  end function entropy_rate
end module gs_tally
