!> The grid's toroidal traffic by coarrays: halos by puts with pairwise synchronisation, transposes by gets.
!>
!> Halos land in two halves of a coarray in turn. An image writes to a half again only after the next exchange's
!> synchronisation, which its neighbours reach after they have read that half; so one synchronisation is enough.
module gs_caf_transport
  use gs_caf_images, only: image_at, sync_within
  use gs_kinds, only: dp, i8
  use gs_transport, only: hop_to, left, opposite, right, transport_t, words_per_get
  use gs_windows, only: begin_windows, end_windows
  implicit none (type, external)
  private


  real(dp), allocatable :: landing(:, :, :)[:]  !< (word, side it came from, half)
  real(dp), allocatable :: offered(:, :)[:]     !< (word, domain it is for)

  type, extends(transport_t), public :: caf_transport_t
    integer, private :: half = 0, words(2) = 0
  contains
    procedure :: post, finish, transpose, release
  end type caf_transport_t

contains

  subroutine post(self, words)
    class(caf_transport_t), intent(inout), asynchronous :: self
    integer, intent(in) :: words(2)
    integer :: side, most

    if (.not. allocated(landing)) then
      most = nint(self%layout%world%largest(real(size(self%outbox, 1), dp)))
      call begin_windows("the coarray of halo planes")
      allocate (landing(most, 2, 0:1)[*])
      call end_windows()
    end if
    self%words = words
    if (any(words > 0)) self%half = 1 - self%half
    do side = left, right
      if (words(side) == 0) cycle
      call put(self%outbox(:words(side), side), opposite(side), self%half, image_at(self%layout%toroidal, hop_to(side)))
    end do
  end subroutine post

  subroutine put(values, side, half, image)
    real(dp), intent(in), contiguous :: values(:)
    integer, intent(in) :: side, half, image

    landing(1:size(values), side, half)[image] = values
  end subroutine put

  subroutine finish(self)
    class(caf_transport_t), intent(inout), asynchronous :: self
    integer :: side

    if (all(self%words == 0)) return
    call sync_within(self%layout%toroidal, 1, .false.)
    do side = left, right
      associate (words => self%words(opposite(side)))
        self%inbox(:words, side) = landing(:words, side, self%half)
      end associate
    end do
    self%words = 0
  end subroutine finish

  !> Each image starts at its right neighbour, so that no image is asked by all at once, and gets in blocks.
  subroutine transpose(self, sent, received)
    class(caf_transport_t), intent(inout) :: self
    real(dp), intent(in), contiguous :: sent(:, 0:)
    real(dp), intent(out), contiguous :: received(:, 0:)
    integer :: hops, domain, first, last, most

    associate (layout => self%layout, words => size(sent, 1), own => self%layout%toroidal%rank)
      if (.not. allocated(offered)) then
        most = nint(layout%world%largest(real(words, dp)))
        call begin_windows("the coarray of the mode filter")
        allocate (offered(most, 0:layout%toroidal%size - 1)[*])
        call end_windows()
      end if
      offered(:words, :) = sent
      call sync_within(layout%toroidal, layout%toroidal%size, .false.)
      received(:, own) = sent(:, own)
      do hops = 1, layout%toroidal%size - 1
        domain = layout%toroidal%rank_at(hops)
        do first = 1, words, words_per_get
          last = min(first + words_per_get - 1, words)
          call get(received(first:last, domain), first, own, image_at(layout%toroidal, hops))
          call layout%profile%count_message(8_i8*(last - first + 1))
        end do
      end do
      ! This frees `offered`, and keeps the image inside the runtime, where some networks need it to answer a get.
      call sync_within(layout%toroidal, layout%toroidal%size, .false.)
    end associate
  end subroutine transpose

  subroutine get(values, first, column, image)
    real(dp), intent(out), contiguous :: values(:)
    integer, intent(in) :: first, column, image

    values = offered(first:first + size(values) - 1, column)[image]
  end subroutine get

  subroutine release(self)
    class(caf_transport_t), intent(inout) :: self

    if (allocated(self%inbox)) deallocate (self%outbox, self%inbox)
    if (allocated(landing)) deallocate (landing)
    if (allocated(offered)) deallocate (offered)
  end subroutine release
end module gs_caf_transport
