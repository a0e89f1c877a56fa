!> A snapshot of the grid as a VTKHDF file that stands alone: the nodes as points of a torus, joined by wedges that
!> follow the grid lines from each plane's triangles to the next plane. One or two planes enclose no volume, and are
!> written as triangles.
module gs_snapshot
  use gs_errors, only: error_t
  use gs_files, only: publish
  use gs_grid, only: grid_t, span_t
  use gs_h5, only: as_byte, as_double, as_integer, as_long, as_single, h5_file_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_layout, only: layout_t
  use gs_patch, only: patch_t
  use gs_pieces, only: in_pieces, piece_t
  use gs_plasma, only: plasma_t
  use gs_surface, only: place_t
  use gs_triangles, only: triangle_t, triangulate_strip
  implicit none (type, external)
  private
  public :: write_snapshot, snapshot_bytes

  integer(i8), parameter :: vtk_triangle = 5, vtk_wedge = 13
  integer, parameter :: nodes_at_once = 2**16  !< at least a ring's; their cells take 7 MB

contains

  !> At least: a point has three coordinates and two values, and a cell its corners, offset and type.
  pure integer(i8) function snapshot_bytes(grid)
    type(grid_t), intent(in) :: grid

    snapshot_bytes = grid%plane_count*(28_i8*grid%node_count + (4*corners_of(grid) + 5)*triangles_of(grid))
  end function snapshot_bytes

  !> Collective. Each rank writes its part of its patch, a few rings at a time.
  subroutine write_snapshot(path, plasma, patch, layout, step, time, phi, density, zonal_gradient, error)
    character(*), intent(in) :: path
    type(plasma_t), intent(in) :: plasma
    type(patch_t), intent(in) :: patch
    type(layout_t), intent(in) :: layout
    integer, intent(in) :: step
    real(dp), intent(in) :: time
    real(dp), intent(in), contiguous :: phi(0:, -1:), density(0:, -1:), zonal_gradient(:)
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file
    type(piece_t), allocatable :: pieces(:)
    type(span_t) :: own, rings
    integer :: k, plane, p

    if (layout%world%rank == 0) then
      call file%create(path, "gyroshift snapshot", guarded=.true.)
      call describe(file, plasma, patch%grid_t, step, time, zonal_gradient)
      call define_mesh(file, patch%grid_t)
    end if
    call file%join(path, layout%world)
    own = patch%part_of(patch%own, layout%intradomain%rank, layout%intradomain%size)
    pieces = in_pieces(layout%world, [int(own%first, i8)], [own%last - own%first + 1_i8], &
                       nodes_at_once/maxval(patch%nodes))
    do k = 0, layout%own_planes - 1
      plane = layout%first_plane + k
      do p = 1, size(pieces)
        rings%first = max(int(pieces(p)%before), patch%own%first)
        rings%last = rings%first + pieces(p)%count - 1
        associate (before => int(plane, i8)*patch%node_count + patch%first(rings%first), &
                   first => patch%start(rings%first), last => patch%finish(rings%last))
          call file%write("/VTKHDF/PointData/phi", before, phi(first:last, k))
          call file%write("/VTKHDF/PointData/density", before, density(first:last, k))
        end associate
        call write_points(file, plasma, patch%grid_t, rings, plane)
        call write_cells(file, patch%grid_t, rings, plane)
      end do
    end do
    call file%close()
    call layout%world%share_error(file%error)
    if (layout%world%rank == 0) call publish(path, .false., file%error)
    call error%adopt(file%error)
    call layout%world%share_error(error)
  end subroutine write_snapshot

  subroutine describe(file, plasma, grid, step, time, zonal_gradient)
    type(h5_file_t), intent(inout) :: file
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: step
    real(dp), intent(in) :: time
    real(dp), intent(in), contiguous :: zonal_gradient(:)

    call file%set("/", "step", int(step, i8))
    call file%set("/", "time", time)
    call file%set("/", "planes", int(grid%plane_count, i8))
    call file%set("/", "minor_radius", plasma%minor_radius)
    call file%put("/radius", shape(grid%radius), grid%radius/plasma%minor_radius, "a", "minor radius of the ring")
    call file%put("/ring_nodes", shape(grid%radius), real(grid%nodes, dp), "1", "nodes of the ring", whole=.true.)
    call file%put("/ring_twist", shape(grid%radius), real(grid%twist, dp), "1", &
                  "nodes by which the ring turns in one lap of the torus", whole=.true.)
    call file%put("/zonal_gradient", shape(grid%radius), zonal_gradient, "T_i/(Z e R0)", &
                  "radial gradient of the zonal potential")
  end subroutine describe

  subroutine define_mesh(file, grid)
    type(h5_file_t), intent(inout) :: file
    type(grid_t), intent(in) :: grid
    character(23), parameter :: count_names(3) = [character(23) :: "NumberOfPoints", "NumberOfCells", &
                                                  "NumberOfConnectivityIds"]
    integer(i8) :: points, cells, counts(3)
    integer :: indices, i

    points = int(grid%node_count, i8)*grid%plane_count
    cells = triangles_of(grid)*grid%plane_count
    counts = [points, cells, cells*corners_of(grid)]
    indices = merge(as_long, as_integer, counts(3) > huge(1))
    call file%add_group("/VTKHDF")
    call file%set("/VTKHDF", "Version", [1_i8, 0_i8])
    call file%set("/VTKHDF", "Type", "UnstructuredGrid")
    do i = 1, size(counts)
      call file%define("/VTKHDF/"//trim(count_names(i)), [1_i8], as_long)
      call file%write("/VTKHDF/"//trim(count_names(i)), 0_i8, counts(i:i))
    end do
    call file%define("/VTKHDF/Points", [3_i8, points], as_single, "R0", "x, y and z of the node")
    call file%define("/VTKHDF/Connectivity", counts(3:3), indices)
    call file%define("/VTKHDF/Types", [cells], as_byte)
    call file%define("/VTKHDF/Offsets", [cells + 1], indices)
    call file%write("/VTKHDF/Offsets", 0_i8, [0_i8])
    call file%add_group("/VTKHDF/PointData")
    call file%define("/VTKHDF/PointData/phi", [points], as_double, "T_i/(Z e)", "potential, without its zonal part")
    call file%define("/VTKHDF/PointData/density", [points], as_double, "n0", "ion density, without its zonal part")
  end subroutine define_mesh

  pure integer(i8) function triangles_of(grid)
    type(grid_t), intent(in) :: grid

    triangles_of = triangles_inside(grid, grid%last_ring)
  end function triangles_of

  pure integer(i8) function triangles_inside(grid, ring)
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: ring

    associate (i => min(ring, grid%last_ring))
      triangles_inside = int(grid%first(i), i8) + grid%first(i + 1) - grid%nodes(0)
    end associate
  end function triangles_inside

  pure integer function corners_of(grid)
    type(grid_t), intent(in) :: grid

    corners_of = merge(6, 3, grid%plane_count > 2)
  end function corners_of

  subroutine write_points(file, plasma, grid, rings, plane)
    type(h5_file_t), intent(inout) :: file
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(span_t), intent(in) :: rings
    integer, intent(in) :: plane
    real(dp), allocatable :: points(:)
    type(place_t) :: p
    integer :: i, j, at

    allocate (points(3*grid%nodes_in(rings)))
    do i = rings%first, rings%last
      do j = 0, grid%nodes(i) - 1
        p = plasma%equilibrium%place(grid%radius(i), two_pi*grid%theta(i, j, plane), two_pi*plane/grid%plane_count)
        at = 3*(grid%first(i) - grid%first(rings%first) + j)
        points(at + 1:at + 3) = [p%major_radius*cos(p%azimuth), p%major_radius*sin(p%azimuth), p%height]
      end do
    end do
    call file%write("/VTKHDF/Points", int(plane, i8)*grid%node_count + grid%first(rings%first), points)
  end subroutine write_points

  !> Those between each of the rings and the next.
  subroutine write_cells(file, grid, rings, plane)
    type(h5_file_t), intent(inout) :: file
    type(grid_t), intent(in) :: grid
    type(span_t), intent(in) :: rings
    integer, intent(in) :: plane
    type(triangle_t), allocatable :: strip(:)
    integer(i8), allocatable :: ids(:)
    integer(i8) :: wedge(6), before, count, c
    integer :: corners, next, laps, i, t, at

    corners = corners_of(grid)
    next = mod(plane + 1, grid%plane_count)
    laps = (plane + 1)/grid%plane_count
    before = triangles_inside(grid, rings%first)
    count = triangles_inside(grid, rings%last + 1) - before
    allocate (ids(corners*count))
    at = 0
    do i = rings%first, min(rings%last, grid%last_ring - 1)
      strip = triangulate_strip(grid, i, plane)
      do t = 1, size(strip)
        ! The base's normal points away from the next plane: a positive volume up to VTK 9.6, and a negative one from
        ! 9.7 on. VTK integrates over tetrahedra, which fill a twisted wedge best if its first edge is along a ring.
        associate (node => cshift(strip(t)%node, merge(2, 1, strip(t)%ring(3) == i)), &
                   ring => cshift(strip(t)%ring, merge(2, 1, strip(t)%ring(3) == i)))
          wedge(1:3) = int(plane, i8)*grid%node_count + node
          wedge(4:6) = int(next, i8)*grid%node_count + grid%first(ring) &
                       + modulo(node - grid%first(ring) + laps*grid%twist(ring), grid%nodes(ring))
        end associate
        ids(at + 1:at + corners) = wedge(:corners)
        at = at + corners
      end do
    end do
    before = before + plane*triangles_of(grid)
    call file%write("/VTKHDF/Connectivity", corners*before, ids)
    call file%write("/VTKHDF/Offsets", before + 1, [(corners*(before + c), c=1, count)])
    call file%write("/VTKHDF/Types", before, spread(merge(vtk_wedge, vtk_triangle, corners == 6), 1, count))
  end subroutine write_cells
end module gs_snapshot
