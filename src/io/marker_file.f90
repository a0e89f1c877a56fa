!> The markers in a checkpoint. They are stored plane by plane, so each rank of any later layout reads a share of its
!> own planes and no more. They travel in pieces, so no buffer grows with the run and no call nears MPI's 2 GB.
module gs_marker_file
  use gs_delivery, only: deliver
  use gs_group, only: group_t
  use gs_h5, only: as_double, as_long, as_single, h5_file_t
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t, share_edge
  use gs_marker, only: checksum_of, hash_halves, marker_t
  use gs_markers, only: markers_t, view_t
  use gs_operands, only: zeta
  use gs_pieces, only: in_pieces, piece_t
  use gs_precision, only: is_single, real_bytes
  use gs_route, only: plane_of, route_t
  implicit none (type, external)
  private
  public :: plane_starts, define_markers, write_markers, largest_stored_weight, read_markers

  !> The weights are stored in double precision and true units, whatever the store holds.
  integer, parameter, public :: bytes_a_marker = 5*real_bytes + 16
  integer, parameter :: markers_at_once = 2**16

contains

  !> This rank's markers on each of its planes.
  function count_by_plane(layout, markers) result(own)
    type(layout_t), intent(in) :: layout
    type(markers_t), intent(in) :: markers
    integer(i8) :: own(0:layout%own_planes - 1)
    integer :: i, k

    own = 0
    do i = 1, markers%count()
      k = plane_of(layout, markers%value_of(zeta, i)) - layout%first_plane
      own(k) = own(k) + 1
    end do
  end function count_by_plane

  !> Collective. The markers of all ranks that come before those of each plane.
  function plane_starts(layout, markers) result(start)
    type(layout_t), intent(in) :: layout
    type(markers_t), intent(in) :: markers
    integer(i8) :: start(0:layout%plane_count)
    integer :: k

    start = 0
    start(layout%first_plane + 1:layout%first_plane + layout%own_planes) = count_by_plane(layout, markers)
    call layout%world%add_up(start)
    do k = 1, layout%plane_count
      start(k) = start(k - 1) + start(k)
    end do
  end function plane_starts

  subroutine define_markers(file, group, count)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    integer(i8), intent(in) :: count
    integer, parameter :: as_stored = merge(as_single, as_double, is_single)

    call file%add_group(group)
    call file%define(group//"/psi", [count], as_stored, "R0^2")
    call file%define(group//"/theta", [count], as_stored, "turn")
    call file%define(group//"/zeta", [count], as_stored, "turn")
    call file%define(group//"/u", [count], as_stored, "v_ti/B0")
    call file%define(group//"/weight", [count], as_double, "1")
    call file%define(group//"/mu", [count], as_stored, "T_i/B0")
    call file%define(group//"/identity", [count], as_long, "1")
  end subroutine define_markers

  !> Collective, between steps.
  subroutine write_markers(file, group, layout, start, markers)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    type(layout_t), intent(in) :: layout
    integer(i8), intent(in) :: start(0:)
    type(markers_t), intent(inout) :: markers
    integer(i8), dimension(0:layout%own_planes - 1) :: own, before
    integer :: next(0:layout%own_planes - 1), done, i, k
    type(piece_t), allocatable :: pieces(:)
    integer, pointer, contiguous :: order(:)
    type(view_t) :: view

    own = count_by_plane(layout, markers)
    before = layout%section%sum_before(own) + start(layout%first_plane:layout%first_plane + size(own) - 1)
    next = [(int(sum(own(:k - 1))), k=0, size(own) - 1)]
    view = markers%view()
    order(1:size(view%spare_integers)) => view%spare_integers
    do i = 1, markers%count()
      k = plane_of(layout, markers%value_of(zeta, i)) - layout%first_plane
      next(k) = next(k) + 1
      order(next(k)) = i
    end do
    pieces = in_pieces(layout%world, before, own, markers_at_once)
    done = 0
    do k = 1, size(pieces)
      call write_some(file, group, pieces(k)%before, [(markers%get(order(done + i)), i=1, pieces(k)%count)])
      done = done + pieces(k)%count
    end do
  end subroutine write_markers

  subroutine write_some(file, group, before, some)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    integer(i8), intent(in) :: before
    type(marker_t), intent(in) :: some(:)

    call file%write(group//"/psi", before, some%psi)
    call file%write(group//"/theta", before, some%theta)
    call file%write(group//"/zeta", before, some%zeta)
    call file%write(group//"/u", before, some%u)
    call file%write(group//"/weight", before, some%weight)
    call file%write(group//"/mu", before, some%mu)
    call file%write(group//"/identity", before, some%identity)
  end subroutine write_some

  function read_some(file, group, before, count) result(some)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    integer(i8), intent(in) :: before
    integer, intent(in) :: count
    type(marker_t) :: some(count)
    integer(i8) :: numbers(count)

    some%psi = reals("/psi")
    some%theta = reals("/theta")
    some%zeta = reals("/zeta")
    some%u = reals("/u")
    some%weight = reals("/weight")
    some%mu = reals("/mu")
    numbers = 0
    call file%read(group//"/identity", before, numbers)
    some%identity = numbers
  contains
    function reals(name)
      character(*), intent(in) :: name
      real(dp) :: reals(count)

      reals = 0
      call file%read(group//name, before, reals)
    end function reals
  end function read_some

  !> Collective.
  real(dp) function largest_stored_weight(file, group, world) result(largest)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    type(group_t), intent(in) :: world
    real(dp), allocatable :: weights(:)
    type(piece_t), allocatable :: pieces(:)
    integer(i8) :: edge(2)
    integer :: k

    edge = share_edge(file%rows(group//"/weight"), world%rank + [0, 1], world%size)
    largest = 0
    pieces = in_pieces(world, edge(1:1), edge(2:2) - edge(1), markers_at_once)
    do k = 1, size(pieces)
      weights = spread(0.0_dp, 1, pieces(k)%count)
      call file%read(group//"/weight", pieces(k)%before, weights)
      largest = max(largest, maxval(abs(weights)))
    end do
    largest = world%largest(largest)
  end function largest_stored_weight

  !> Collective. Returns the checksum of the markers as the file has them. Rounded to this program's precision, one
  !> may belong to the next domain, so a shift must follow.
  integer(i8) function read_markers(file, group, layout, routes, start, markers) result(checksum)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    type(layout_t), intent(in) :: layout
    type(route_t), intent(in) :: routes(:)
    integer(i8), intent(in) :: start(0:)
    type(markers_t), intent(inout) :: markers
    integer(i8), dimension(layout%own_planes) :: before, share
    type(marker_t), allocatable :: some(:)
    type(piece_t), allocatable :: pieces(:)
    integer(i8) :: sums(2)
    integer :: k, i

    associate (edge => start(layout%first_plane:layout%first_plane + layout%own_planes), parts => layout%section)
      before = share_edge(edge(2:) - edge(:size(share)), parts%rank, parts%size)
      share = share_edge(edge(2:) - edge(:size(share)), parts%rank + 1, parts%size) - before
      before = before + edge(:size(share))
    end associate
    call markers%shrink(0)
    call markers%reserve(sum(share))
    sums = 0
    pieces = in_pieces(layout%world, before, share, markers_at_once)
    do k = 1, size(pieces)
      some = read_some(file, group, pieces(k)%before, pieces(k)%count)
      do i = 1, size(some)
        sums = sums + hash_halves(some(i))
      end do
      call deliver(layout, routes, some, markers)
    end do
    checksum = checksum_of(sums, layout%world)
  end function read_markers
end module gs_marker_file
