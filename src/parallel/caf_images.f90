!> Synchronisation of coarray images within a circle of ranks. An image's index is its world rank plus one.
module gs_caf_images
  use gs_circle, only: circle_t
  implicit none (type, external)
  private
  public :: image_at, images_within, sync_within

contains

  elemental integer function image_at(circle, hops)
    class(circle_t), intent(in) :: circle
    integer, intent(in) :: hops

    image_at = circle%world_rank_at(hops) + 1
  end function image_at

  !> The other images within `reach` hops, each once: a duplicate in SYNC IMAGES is fatal.
  pure function images_within(circle, reach) result(images)
    class(circle_t), intent(in) :: circle
    integer, intent(in) :: reach
    integer, allocatable :: images(:)

    images = image_at(circle, circle%lanes(reach))
  end function images_within

  !> Synchronises with the images within `reach` hops or, if `everyone`, with all images.
  subroutine sync_within(circle, reach, everyone)
    class(circle_t), intent(in) :: circle
    integer, intent(in) :: reach
    logical, intent(in) :: everyone
    integer, allocatable :: images(:)

    call circle%profile%begin_wait()
    if (everyone) then
      call circle%profile%count_collective(circle%profile%ranks, 0)
      sync all
    else
      allocate (images, source=images_within(circle, reach))
      sync images (images)
    end if
    call circle%profile%end_wait()
  end subroutine sync_within
end module gs_caf_images
