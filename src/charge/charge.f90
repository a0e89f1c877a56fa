!> The charge phase: from marker weights to the density on the grid.
!>
!>   n00(ring) = taper * (the ring's deposit)/(its expected markers)
!>   dn(node)  = taper * (the node's deposit)/(its expected markers) - n00,   and 0 on the walls
!>
!> Each thread deposits on cells of its own, so there are no atomics. All sums are of integers.
module gs_charge
  use, intrinsic :: iso_c_binding, only: c_associated, c_f_pointer, c_loc, c_ptr
  use omp_lib, only: omp_get_max_threads, omp_get_thread_num
  use gs_errors, only: error_t
  use gs_exact_sum, only: quanta_per_unit, split_word, total
  use gs_grid, only: span_t
  use gs_group, only: pending_t
  use gs_halo, only: finish_planes
  use gs_kernels, only: beyond_ghosts, kernels_t, most_weight_bits, run_length
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  use gs_ledger, only: ledger_t, rough_sum
  use gs_markers, only: most_markers, view_t
  use gs_operands, only: motion_t, w
  use gs_patch, only: patch_t
  use gs_plasma, only: plasma_t
  use gs_precision, only: wp
  use gs_species, only: species_t
  use gs_system, only: map_pages, unmap_pages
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
    integer(i8), pointer, contiguous :: cells(:, :, :, :, :) => null()  !< (node, side, slot, plane, thread)
    integer(i8), allocatable :: node_sum(:, :)            !< (node, plane), with the next domain's first plane
    integer(i8), allocatable :: ring_sum(:, :)            !< (word of an exact sum, ring)
    real(dp), allocatable :: node_scale(:, :)             !< (own node, plane): taper over expected markers
    real(dp), allocatable :: ring_scale(:)
  contains
    procedure, public :: prepare, compute, release
    procedure :: deposit, collect, pass_far_plane, reduce_and_scale, scale_rings
  end type charge_t

contains

  subroutine prepare(self, plasma, patch, layout, marker_count, taper_rings, error)
    class(charge_t), intent(out) :: self
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    integer(i8), intent(in) :: marker_count
    integer, intent(in) :: taper_rings
    type(error_t), intent(inout) :: error
    type(c_ptr) :: pages
    integer :: i, k, extent(5), status
    real(dp) :: taper, shell(2)

    self%patch = patch
    self%layout = layout
    self%marker_count = real(marker_count, dp)
    extent = [2, 2, patch%slots, layout%own_planes, omp_get_max_threads()]
    pages = map_pages(8*product(int(extent, i8)))
    allocate (self%node_sum(0:patch%size - 1, 0:layout%own_planes), stat=status)
    if (status == 0) allocate (self%node_scale(patch%start(patch%own%first):patch%finish(patch%own%last), &
                                               0:layout%own_planes - 1), stat=status)
    if (status /= 0 .or. .not. c_associated(pages)) then
      call error%fail("cannot allocate memory for the charge grid; use more domains or fewer threads")
      return
    end if
    call c_f_pointer(pages, self%cells, extent)
    allocate (self%ring_sum(2, 0:patch%last_ring), self%ring_scale(0:patch%last_ring))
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

    if (associated(self%cells)) call unmap_pages(c_loc(self%cells), 8*size(self%cells, kind=i8))
    nullify (self%cells)
  end subroutine release

  !> Collective. Fills the own rings and planes of `density`, but for the walls, which stay zero.
  subroutine compute(self, kernels, motion, species, transport, density, zonal_density, error)
    class(charge_t), intent(inout), asynchronous, target :: self
    type(kernels_t), intent(in) :: kernels
    type(motion_t), intent(in) :: motion
    type(species_t), intent(inout) :: species
    class(transport_t), intent(inout) :: transport
    real(dp), intent(inout), contiguous :: density(0:, -1:)
    real(dp), intent(out) :: zonal_density(0:)
    type(error_t), intent(inout) :: error
    type(pending_t) :: ring_sums
    real(dp) :: quanta

    quanta = quanta_per_unit(species%largest_weight, weight_bits(species))
    call self%ledger%next_deposit()
    call self%deposit(kernels, motion, species, error)
    call self%collect()
    call self%layout%world%start_sum(size(self%ring_sum), self%ring_sum, ring_sums)
    call transport%ghosts%add(self%node_sum)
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

  subroutine deposit(self, kernels, motion, species, error)
    class(charge_t), intent(inout) :: self
    type(kernels_t), intent(in) :: kernels
    type(motion_t), intent(in) :: motion
    type(species_t), intent(inout) :: species
    type(error_t), intent(inout) :: error
    type(view_t) :: view
    real(wp) :: quanta
    real(dp) :: weights
    logical :: astray
    integer :: first, last

    view = species%markers%view()
    quanta = quanta_of(species)
    weights = 0
    astray = .false.
    !$omp parallel private(last) reduction(.or.:astray) reduction(+:weights)
    call self%layout%profile%thread_starts()
    !$omp do schedule(dynamic, self%layout%piece_size(view%count/run_length))
    do first = 1, view%count, run_length
      last = min(first + run_length - 1, view%count)
      call kernels%deposit(motion, view%now, first, last, view%columns, quanta, &
                           self%cells(:, :, :, :, omp_get_thread_num() + 1), astray)
      if (self%ledger%open) weights = weights + rough_sum(view%columns(first:last, view%now + w))
    end do
    !$omp end do nowait
    !$omp end parallel
    if (self%ledger%open) call self%ledger%give(view%count, weights*quanta, weight_bits(species))
    if (astray) call error%fail(beyond_ghosts)
  end subroutine deposit

  !> Sums the threads' cells onto the nodes, and the nodes over each ring.
  subroutine collect(self)
    class(charge_t), intent(inout) :: self
    integer(i8) :: of_ring
    integer :: i, k, thread

    self%ring_sum = 0
    !$omp parallel do private(of_ring, k, thread) schedule(dynamic)
    do i = self%patch%held%last, self%patch%held%first, -1
      associate (sums => self%node_sum(self%patch%start(i):self%patch%finish(i), :), nodes => self%patch%nodes(i))
        sums(:, 1) = 0
        of_ring = 0
        do k = 1, self%layout%own_planes
          sums(:, k + 1) = 0
          do thread = 1, size(self%cells, 5)
            call collect_ring(nodes, self%cells(:, :, self%patch%slot(i) + 1:self%patch%slot(i) + nodes, k, thread), &
                              self%node_sum(self%patch%start(i):self%patch%finish(i), k - 1), &
                              self%node_sum(self%patch%start(i):self%patch%finish(i), k))
          end do
          of_ring = of_ring + sum(sums(:, k))
        end do
        self%ring_sum(:, i) = split_word(of_ring + sum(sums(:, self%layout%own_planes + 1)))
      end associate
    end do
  end subroutine collect

  !> Adds the cells of a ring between two planes to the nodes at their corners, and empties the cells.
  pure subroutine collect_ring(nodes, cells, behind, ahead)
    integer, intent(in) :: nodes
    integer(i8), intent(inout) :: cells(2, 2, nodes), behind(nodes), ahead(nodes)
    integer :: j

    behind(1) = behind(1) + cells(1, 1, 1) + cells(2, 1, nodes)
    ahead(1) = ahead(1) + cells(1, 2, 1) + cells(2, 2, nodes)
    do j = 2, nodes
      behind(j) = behind(j) + cells(1, 1, j) + cells(2, 1, j - 1)
      ahead(j) = ahead(j) + cells(1, 2, j) + cells(2, 2, j - 1)
    end do
    cells = 0
  end subroutine collect_ring

  !> The plane at the domain's far end is the next domain's first. The patch's ranks sum it in slices, and each sends
  !> its slice to be added before the sum of the other planes.
  subroutine pass_far_plane(self, transport)
    class(charge_t), intent(inout) :: self
    class(transport_t), intent(inout) :: transport
    type(span_t) :: slice
    integer :: first, i

    associate (patch => self%patch, parts => self%layout%intradomain, far => self%layout%own_planes)
      slice = patch%part_of(patch%own, parts%rank, parts%size)
      first = patch%start(patch%own%first)
      call parts%sum_slices(patch%part_edges(patch%own, parts%size), self%node_sum(first:, far))
      do i = 1, patch%nodes_in(slice)
        transport%outbox(i, right) = transfer(self%node_sum(first + i - 1, far), 1.0_dp)
      end do
      call transport%start([0, patch%nodes_in(slice)])
      call finish_planes(transport, patch, slice, [1, 0])
      first = patch%start(slice%first)
      do i = 1, patch%nodes_in(slice)
        self%node_sum(first + i - 1, 0) = self%node_sum(first + i - 1, 0) + transfer(transport%inbox(i, left), 0_i8)
      end do
    end associate
  end subroutine pass_far_plane

  !> Sums the own nodes over the patch's ranks, one part of them while the part before it is scaled.
  subroutine reduce_and_scale(self, ring_sums, quanta, density, zonal_density, error)
    class(charge_t), intent(inout), asynchronous, target :: self
    type(pending_t), intent(inout) :: ring_sums
    real(dp), intent(in) :: quanta
    real(dp), intent(inout), contiguous :: density(0:, -1:)
    real(dp), intent(out) :: zonal_density(0:)
    type(error_t), intent(inout) :: error
    type(pending_t) :: node_sums(overlapped_parts)
    integer(i8), pointer, contiguous :: all_nodes(:)
    integer :: edge(0:overlapped_parts), parts, part, own, i, k

    parts = merge(overlapped_parts, 1, self%layout%intradomain%overlap .and. self%layout%intradomain%size > 1)
    all_nodes(1:size(self%node_sum)) => self%node_sum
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
    zonal_density = [(total(self%ring_sum(:, i), quanta), i=0, self%patch%last_ring)]*self%ring_scale
    do part = 1, parts
      if (part < parts) call start_part(part + 1)
      call self%layout%intradomain%finish(node_sums(part))
      call self%scale_rings(all_nodes, edge(part - 1), edge(part), 1/quanta, zonal_density, density, error)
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
  subroutine scale_rings(self, sums, before, done, quantum, zonal_density, density, error)
    class(charge_t), intent(in) :: self
    integer(i8), intent(in) :: sums(lbound(self%node_scale, 1):ubound(self%node_scale, 1), 0:self%layout%own_planes - 1)
    integer, intent(in) :: before, done
    real(dp), intent(in) :: quantum, zonal_density(0:)
    real(dp), intent(inout), contiguous :: density(0:, -1:)
    type(error_t), intent(inout) :: error
    integer(i8) :: bits
    integer :: i, j, k, ring_end

    bits = 0
    !$omp parallel do collapse(2) private(j, ring_end) reduction(ior:bits) schedule(dynamic, 8)
    do k = 0, self%layout%own_planes - 1
      do i = self%patch%interior%first, self%patch%interior%last
        ring_end = k*size(sums, 1) + self%patch%start(i + 1) - lbound(sums, 1)
        if (ring_end <= before .or. ring_end > done) cycle
        do j = self%patch%start(i), self%patch%finish(i)
          bits = ior(bits, abs(sums(j, k)))
          density(j, k) = (real(sums(j, k), dp)*quantum)*self%node_scale(j, k) - zonal_density(i)
        end do
      end do
    end do
    if (shiftr(bits, 62) /= 0) call error%fail("the charge on one node passed the headroom of its exact sum")
  end subroutine scale_rings
end module gs_charge
