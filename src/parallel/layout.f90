!> The decomposition. The torus is cut along zeta into equal domains of whole planes, and each domain along the radius
!> into patches. Consecutive ranks share a patch: each of them holds its grid, and a part of its markers.
module gs_layout
  use omp_lib, only: omp_get_max_threads
  use gs_circle, only: circle_t, new_circle
  use gs_group, only: group_t
  use gs_kinds, only: i8
  use gs_profile, only: profile_t
  implicit none (type, external)
  private
  public :: new_layout, share_edge

  !> With overlap, marker work is dealt out in this many pieces a thread, so that a slow thread is made up for.
  integer, parameter :: pieces_per_thread = 64

  type, public :: layout_t
    type(group_t) :: world
    type(circle_t) :: toroidal     !< the ranks with one patch and one part; a rank's number here is its domain
    type(circle_t) :: radial       !< those with one domain and one part; its number here is its patch
    type(group_t) :: intradomain   !< those that share this patch of this domain; its number here is its part
    type(group_t) :: section       !< all those of this domain, patch after patch
    type(group_t) :: shell         !< all those of this patch, around the torus
    integer :: plane_count = 1     !< of the whole torus
    integer :: own_planes = 1      !< of a domain
    integer :: first_plane = 0     !< of this domain, counting from 0
    type(profile_t), pointer :: profile => null()
  contains
    procedure, non_overridable :: piece_size, release
  end type layout_t

contains

  !> Collective. The world's size is a multiple of `patches` times `parts`, and the quotient divides `plane_count`.
  type(layout_t) function new_layout(world, plane_count, patches, parts, overlap) result(layout)
    type(group_t), intent(in) :: world
    integer, intent(in) :: plane_count, patches, parts
    logical, intent(in) :: overlap

    layout%world = world
    layout%world%overlap = overlap
    layout%profile => world%profile
    layout%toroidal = new_circle(layout%world, world%size/(patches*parts), patches*parts)
    layout%radial = new_circle(layout%world, patches, parts)
    layout%intradomain = layout%world%subgroup(world%rank/parts)
    layout%section = layout%world%subgroup(layout%toroidal%rank)
    layout%shell = layout%world%subgroup(layout%radial%rank)
    layout%plane_count = plane_count
    layout%own_planes = plane_count/layout%toroidal%size
    layout%first_plane = layout%toroidal%rank*layout%own_planes
  end function new_layout

  subroutine release(self)
    class(layout_t), intent(inout) :: self

    call self%toroidal%release()
    call self%radial%release()
    call self%intradomain%release()
    call self%section%release()
    call self%shell%release()
  end subroutine release

  !> How many of `count` items of marker work a thread takes at a time.
  integer function piece_size(self, count)
    class(layout_t), intent(in) :: self
    integer, intent(in) :: count

    piece_size = count/(omp_get_max_threads()*merge(pieces_per_thread, 1, self%world%overlap)) + 1
  end function piece_size

  !> How many of `count` items lie before share number `share` (from 0) of `shares`; the first shares are the larger.
  elemental integer(i8) function share_edge(count, share, shares)
    integer(i8), intent(in) :: count
    integer, intent(in) :: share, shares

    share_edge = share*(count/shares) + min(int(share, i8), mod(count, int(shares, i8)))
  end function share_edge
end module gs_layout
