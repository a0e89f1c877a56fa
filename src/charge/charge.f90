!> The charge phase: from marker weights to the charge density on the grid. With z n of its background, a species gives
!>
!>   n00(ring) = z n taper (the ring's deposit)/(its expected markers)
!>   dn(node)  = z n taper (the node's deposit)/(its expected markers) - n00,   and 0 on the walls
!>
!> All sums are of integers, so their order is free.
module gs_charge
  use gs_background, only: main_ion, maxwellian_t
  use gs_cells, only: cells_t
  use gs_errors, only: error_t
  use gs_exact_sum, only: quanta_per_unit, split_word, total
  use gs_grid, only: span_t
  use gs_group, only: pending_t
  use gs_halo, only: finish_planes
  use gs_kernels, only: kernels_t, most_weight_bits
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  use gs_ledger, only: ledger_t
  use gs_markers, only: most_markers
  use gs_operands, only: motion_t
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_precision, only: wp
  use gs_species, only: species_t
  use gs_transport, only: left, right, transport_t
  implicit none (type, external)
  private
  public :: quanta_of

  !> With overlap, the sum over a domain's ranks goes in this many parts.
  integer, parameter, public :: overlapped_parts = 4

  type, public :: charge_t
    private
    type(ledger_t), public :: ledger
    type(patch_t) :: patch
    type(layout_t) :: layout
    real(dp) :: marker_count                              !< for which the scales are
    type(cells_t) :: cells
    integer(i8), allocatable :: ring_sum(:, :)            !< (word of an exact sum, ring)
    real(dp), allocatable :: node_scale(:, :)             !< (own node, plane): taper over expected markers
    real(dp), allocatable :: ring_scale(:)
    type(maxwellian_t), allocatable :: background(:)      !< on each ring, of the species at hand
    logical :: adding = .false.                           !< it to the species before
  contains
    procedure, public :: prepare, compute, release
    procedure :: pass_far_plane, reduce_and_scale, scale_rings
  end type charge_t

contains

  subroutine prepare(self, plasma, patch, layout, marker_count, micell, taper_rings, error)
    class(charge_t), intent(out) :: self
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    integer(i8), intent(in) :: marker_count
    integer, intent(in) :: micell, taper_rings
    type(error_t), intent(inout) :: error
    integer :: i, k, status
    real(dp) :: taper, shell(2)

    self%patch = patch
    self%layout = layout
    self%marker_count = real(marker_count, dp)
    call self%cells%prepare(plasma, patch, layout, real(micell, dp)/layout%intradomain%size, error)
    allocate (self%node_scale(patch%start(patch%own%first):patch%finish(patch%own%last), 0:layout%own_planes - 1), &
              stat=status)
    if (status /= 0) call error%fail("cannot allocate memory for the charge grid; use more domains")
    if (error%raised()) return
    allocate (self%ring_sum(2, 0:patch%last_ring), self%ring_scale(0:patch%last_ring), &
              self%background(0:patch%last_ring))
    !$omp parallel do private(taper, shell, k) schedule(dynamic)
    do i = 0, patch%last_ring
      taper = 1
      if (taper_rings > 0) taper = real(min(taper_rings, i, patch%last_ring - i), dp)/taper_rings
      shell = min(max(patch%radius(i) + [-0.5_dp, 0.5_dp]*patch%spacing, plasma%inner_wall), plasma%outer_wall)
      self%ring_scale(i) = taper*(plasma%outer_wall**2 - plasma%inner_wall**2) &
                           /((shell(2)**2 - shell(1)**2)*marker_count)
      if (i < patch%own%first .or. i > patch%own%last) cycle
      do k = 0, layout%own_planes - 1
        self%node_scale(patch%start(i):patch%finish(i), k) = &
          self%ring_scale(i)*patch%plane_count/patch%volume_weights(plasma%equilibrium, i, layout%first_plane + k)
      end do
    end do
  end subroutine prepare

  subroutine release(self)
    class(charge_t), intent(inout) :: self

    call self%cells%release()
  end subroutine release

  !> Collective. Fills the own rings and planes of `density`, but for the walls, which stay zero. All species but the
  !> main ions add to what is there.
  subroutine compute(self, kernels, motion, species, transport, density, zonal_density, error)
    class(charge_t), intent(inout), asynchronous, target :: self
    type(kernels_t), intent(in) :: kernels
    type(motion_t), intent(in) :: motion
    type(species_t), intent(inout) :: species
    class(transport_t), intent(inout) :: transport
    real(dp), intent(inout), contiguous :: density(0:, -1:)
    real(dp), intent(inout) :: zonal_density(0:)
    type(error_t), intent(inout) :: error
    type(pending_t) :: ring_sums
    real(dp) :: quanta, weights
    integer :: i

    quanta = quanta_per_unit(species%largest_weight, weight_bits(species))
    self%background(:) = species%at(self%patch%radius)
    self%adding = species%number /= main_ion
    call self%ledger%next_deposit()
    call self%cells%deposit(kernels, motion, species%markers%view(), quanta_of(species), self%ledger%open, weights, &
                            error)
    if (self%ledger%open) then
      call self%ledger%give(species%markers%count(), weights*quanta_of(species), weight_bits(species))
    end if
    do i = 0, self%patch%last_ring
      self%ring_sum(:, i) = split_word(self%cells%ring_sum(i))
    end do
    call self%layout%world%start_sum(size(self%ring_sum), self%ring_sum, ring_sums)
    call transport%ghosts%add(self%cells%node_sum)
    call self%pass_far_plane(transport)
    call self%reduce_and_scale(ring_sums, quanta*(species%count/species%share/self%marker_count), density, &
                               zonal_density, error)
  end subroutine compute

  !> Of the largest weight, in quanta. With this headroom no sum on one rank can overflow, whatever the markers do.
  pure integer function weight_bits(species) result(bits)
    type(species_t), intent(in) :: species

    bits = 62 - exponent(real(min(species%count, int(most_markers, i8)) - 1, dp))
    bits = min(bits, most_weight_bits(species%gyro_averaged))
  end function weight_bits

  !> In the store's unit of weight.
  pure real(wp) function quanta_of(species)
    type(species_t), intent(in) :: species

    quanta_of = real(min(quanta_per_unit(species%largest_weight, weight_bits(species))*species%markers%weight_unit, &
                         2.0_dp**(maxexponent(1.0_wp) - 1)), wp)
  end function quanta_of

  !> The plane at the domain's far end is the next domain's first. The patch's ranks sum it in slices, and each sends
  !> its slice to be added before the sum of the other planes.
  subroutine pass_far_plane(self, transport)
    class(charge_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    type(span_t) :: slice
    integer :: first, i

    associate (patch => self%patch, parts => self%layout%intradomain, far => self%layout%own_planes, &
               sums => self%cells%node_sum)
      slice = patch%part_of(patch%own, parts%rank, parts%size)
      first = patch%start(patch%own%first)
      call parts%sum_slices(patch%part_edges(patch%own, parts%size), sums(first:, far))
      do i = 1, patch%nodes_in(slice)
        transport%outbox(i, right) = transfer(sums(first + i - 1, far), 1.0_dp)
      end do
      call transport%start([0, patch%nodes_in(slice)])
      call finish_planes(transport, patch, slice, [1, 0])
      first = patch%start(slice%first)
      do i = 1, patch%nodes_in(slice)
        sums(first + i - 1, 0) = sums(first + i - 1, 0) + transfer(transport%inbox(i, left), 0_i8)
      end do
    end associate
  end subroutine pass_far_plane

  !> Sums the own nodes over the patch's ranks, one part of them while the part before it is scaled.
  subroutine reduce_and_scale(self, ring_sums, quanta, density, zonal_density, error)
    class(charge_t), intent(inout), asynchronous, target :: self
    type(pending_t), intent(inout) :: ring_sums
    real(dp), intent(in) :: quanta
    real(dp), intent(inout), contiguous :: density(0:, -1:)
    real(dp), intent(inout) :: zonal_density(0:)
    type(error_t), intent(inout) :: error
    type(pending_t) :: node_sums(overlapped_parts)
    integer(i8), pointer, contiguous :: all_nodes(:)
    real(dp) :: ring_mean(0:self%patch%last_ring)
    integer :: edge(0:overlapped_parts), parts, part, own, i, k

    parts = merge(overlapped_parts, 1, self%layout%intradomain%overlap .and. self%layout%intradomain%size > 1)
    all_nodes(1:size(self%cells%node_sum)) => self%cells%node_sum
    own = size(self%node_scale, 1)
    if (own < self%patch%size) then  ! close up over the ghosts
      do k = 0, self%layout%own_planes - 1
        do i = 1, own
          all_nodes(k*own + i) = all_nodes(k*self%patch%size + lbound(self%node_scale, 1) + i)
        end do
      end do
    end if
    edge(:parts) = int(share_edge(size(self%node_scale, kind=i8), [(part, part=0, parts)], parts))
    call start_part(1)
    call self%layout%world%finish(ring_sums)
    ring_mean = [(total(self%ring_sum(:, i), quanta), i=0, self%patch%last_ring)]*self%ring_scale
    zonal_density = merge(zonal_density, 0.0_dp, self%adding) + self%background%charge_density*ring_mean
    do part = 1, parts
      if (part < parts) call start_part(part + 1)
      call self%layout%intradomain%finish(node_sums(part))
      call self%scale_rings(all_nodes, edge(part - 1), edge(part), 1/quanta, ring_mean, density, error)
    end do
    associate (ranks => self%layout%intradomain)
      edge(:1) = int(share_edge(size(self%node_scale, kind=i8), ranks%rank + [0, 1], ranks%size))
    end associate
    if (self%ledger%open) call self%ledger%receive(all_nodes(edge(0) + 1:edge(1)))
  contains
    subroutine start_part(which)
      integer, intent(in) :: which

      call self%layout%intradomain%start_sum(edge(which) - edge(which - 1), all_nodes(edge(which - 1) + 1:), &
                                             node_sums(which))
    end subroutine start_part
  end subroutine reduce_and_scale

  !> Scales the rings that become complete when the nodes summed, over all planes, go from `before` to `done`.
  subroutine scale_rings(self, sums, before, done, quantum, ring_mean, density, error)
    class(charge_t), intent(in) :: self
    integer(i8), intent(in) :: sums(lbound(self%node_scale, 1):ubound(self%node_scale, 1), 0:self%layout%own_planes - 1)
    integer, intent(in) :: before, done
    real(dp), intent(in) :: quantum, ring_mean(0:)
    real(dp), intent(inout), contiguous :: density(0:, -1:)
    type(error_t), intent(inout) :: error
    real(dp) :: charge_density, mean_weight
    integer(i8) :: bits
    integer :: i, j, k, ring_end

    bits = 0
    !$omp parallel do collapse(2) private(j, ring_end, charge_density, mean_weight) reduction(ior:bits) &
    !$omp schedule(dynamic, 8)
    do k = 0, self%layout%own_planes - 1
      do i = self%patch%interior%first, self%patch%interior%last
        ring_end = k*size(sums, 1) + self%patch%start(i + 1) - lbound(sums, 1)
        if (ring_end <= before .or. ring_end > done) cycle
        charge_density = self%background(i)%charge_density
        if (.not. self%adding) density(self%patch%start(i):self%patch%finish(i), k) = 0
        do j = self%patch%start(i), self%patch%finish(i)
          bits = ior(bits, abs(sums(j, k)))
          mean_weight = (real(sums(j, k), dp)*quantum)*self%node_scale(j, k) - ring_mean(i)
          density(j, k) = density(j, k) + charge_density*mean_weight
        end do
      end do
    end do
    if (shiftr(bits, 62) /= 0) call error%fail("the charge on one node passed the headroom of its exact sum")
  end subroutine scale_rings
end module gs_charge
