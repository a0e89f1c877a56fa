!> Signals, memory and processors: the process's side of posix.c.
module gs_system
  use, intrinsic :: iso_c_binding, only: c_double, c_int, c_int64_t, c_ptr
  implicit none (type, external)
  private
  public :: catch_stop_signals, stop_signal, map_pages, unmap_pages, peak_resident_bytes
  public :: allowed_processors, pause_for, stack_bytes, keep_pages_small, trim_heap

  interface
    !> From now on the signals that ask a job to end only set `stop_signal`.
    subroutine catch_stop_signals() bind(c, name="gs_catch_stop_signals")
      implicit none (type, external)
    end subroutine catch_stop_signals

    integer(c_int) function stop_signal() bind(c, name="gs_stop_signal")
      import :: c_int
      implicit none (type, external)
    end function stop_signal

    !> Zeroed, page-aligned memory for the arrays that the marker kernels walk, or a null pointer. ALLOCATE would
    !> give neither the alignment nor the huge pages.
    type(c_ptr) function map_pages(bytes) bind(c, name="gs_map_pages")
      import :: c_int64_t, c_ptr
      implicit none (type, external)
      integer(c_int64_t), value :: bytes
    end function map_pages

    subroutine keep_pages_small(from, bytes) bind(c, name="gs_keep_pages_small")
      import :: c_int64_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: from
      integer(c_int64_t), value :: bytes
    end subroutine keep_pages_small

    !> Gives the memory that has been freed back to the system.
    subroutine trim_heap() bind(c, name="gs_trim_heap")
      implicit none (type, external)
    end subroutine trim_heap

    subroutine unmap_pages(pages, bytes) bind(c, name="gs_unmap_pages")
      import :: c_int64_t, c_ptr
      implicit none (type, external)
      type(c_ptr), value :: pages
      integer(c_int64_t), value :: bytes
    end subroutine unmap_pages

    integer(c_int64_t) function peak_resident_bytes() bind(c, name="gs_peak_resident_bytes")
      import :: c_int64_t
      implicit none (type, external)
    end function peak_resident_bytes

    integer(c_int64_t) function stack_bytes() bind(c, name="gs_stack_bytes")
      import :: c_int64_t
      implicit none (type, external)
    end function stack_bytes

    subroutine allowed_processors(count, allowed) bind(c, name="gs_allowed_processors")
      import :: c_int
      implicit none (type, external)
      integer(c_int), value :: count
      integer(c_int), intent(out) :: allowed(count)
    end subroutine allowed_processors

    subroutine pause_for(seconds) bind(c, name="gs_pause")
      import :: c_double
      implicit none (type, external)
      real(c_double), value :: seconds
    end subroutine pause_for
  end interface
end module gs_system
