!> The file of `gyroshift capture`, which docs/kernels.md describes. The same procedures write and read it. After its
!> first problem they do nothing.
module gs_capture_file
  use gs_kernel_call, only: call_t, task_t
  use gs_kinds, only: dp, format_version, i8
  use gs_operands, only: all_columns, background_words, field_words, geometry_t, mesh_t, midpoint, mu, pad, w
  use gs_precision, only: block_size, real_bytes, wp
  use gs_spline, only: spline_t
  implicit none (type, external)
  private

  character(*), parameter, public :: capture_name = "kernels.capture"
  integer, parameter :: text_bytes = 4096

  type, public :: capture_file_t
    character(:), allocatable :: problem  !< unallocated while there is none
    integer :: real_bytes = real_bytes    !< of the program that wrote it
    integer, private :: unit = -1
    logical, private :: reading = .false.
    integer(i8), private :: checksum = 1
  contains
    procedure :: open, pass_geometry, pass_call, close
    procedure, private :: pass, pass_text, pass_reals, pass_spline, note
  end type capture_file_t

contains

  subroutine open(self, path, reading)
    class(capture_file_t), intent(out) :: self
    character(*), intent(in) :: path
    logical, intent(in) :: reading
    character(text_bytes) :: text, expected
    integer :: status

    self%reading = reading
    open (newunit=self%unit, file=path, access="stream", action=merge("read ", "write", reading), &
          status=merge("old    ", "replace", reading), iostat=status, iomsg=text)
    if (status /= 0) self%problem = "cannot be opened: "//trim(text)
    write (expected, "(a, i0)") "gyroshift capture, format_version = ", format_version
    text = expected
    call self%pass_text(text)
    if (text /= expected .and. .not. allocated(self%problem)) self%problem = "is of a newer gyroshift: "//trim(text)
  end subroutine open

  subroutine pass_geometry(self, geometry)
    class(capture_file_t), intent(inout) :: self
    type(geometry_t), intent(inout) :: geometry
    character(text_bytes) :: text
    real(dp), allocatable :: rings(:)
    type(mesh_t) :: mesh
    integer :: bytes, angles, last, cells(3), status
    namelist /grid/ bytes, mesh, angles, last, cells

    cells = 0
    if (allocated(geometry%shapes)) cells = shape(geometry%shapes)
    bytes = real_bytes
    angles = geometry%b%angles
    last = geometry%b%last
    if (.not. self%reading) mesh = geometry%mesh_t
    if (.not. self%reading) write (text, nml=grid)
    call self%pass_text(text)
    if (allocated(self%problem)) return
    read (text, nml=grid, iostat=status)
    call self%note(status, "its grid cannot be read")
    if (allocated(self%problem)) return
    self%real_bytes = bytes
    if (self%reading) then
      geometry%mesh_t = mesh
      allocate (geometry%rings(0:mesh%last_ring), geometry%shapes(cells(1), cells(2), cells(3)))
      allocate (rings(3*size(geometry%rings)))
    else
      rings = [real(dp) :: geometry%rings%nodes, geometry%rings%slot, geometry%rings%pitch]
    end if
    call self%pass(size(rings), rings)
    if (allocated(self%problem)) return
    geometry%rings%nodes = nint(rings(:mesh%last_ring + 1))
    geometry%rings%slot = nint(rings(mesh%last_ring + 2:2*mesh%last_ring + 2))
    geometry%rings%pitch = real(rings(2*mesh%last_ring + 3:), wp)
    if (.not. mesh%tabulated) return
    call self%pass_reals(product(cells), geometry%shapes)
    call self%pass_spline(angles, last, geometry%b)
    call self%pass_spline(1, last, geometry%inverse_q)
    call self%pass_spline(1, last, geometry%g)
    call self%pass_spline(1, last, geometry%i)
  end subroutine pass_geometry

  subroutine pass_spline(self, angles, last, spline)
    class(capture_file_t), intent(inout) :: self
    integer, intent(in) :: angles, last
    type(spline_t), intent(inout) :: spline

    spline%angles = angles
    spline%last = last
    if (self%reading) allocate (spline%coefficient(-1:angles + 1, -1:last + 1))
    call self%pass(size(spline%coefficient), spline%coefficient)
  end subroutine pass_spline

  !> The file ends with a call of the kernel "end".
  subroutine pass_call(self, mesh, c)
    class(capture_file_t), intent(inout) :: self
    type(mesh_t), intent(in) :: mesh
    type(call_t), intent(inout) :: c
    character(text_bytes) :: text
    type(task_t) :: task
    integer :: k, status
    namelist /kernel/ task

    if (.not. self%reading) task = c%task_t
    if (.not. self%reading) write (text, nml=kernel, delim="quote")
    call self%pass_text(text)
    if (allocated(self%problem)) return
    read (text, nml=kernel, iostat=status)
    call self%note(status, "a call cannot be read")
    c%task_t = task
    if (allocated(self%problem) .or. c%kernel == "end") return
    if (self%reading) call make_room(mesh, c)
    do k = 1, merge(all_columns, mu, c%now == midpoint)
      call self%pass_reals(c%count, c%markers(:, k))
    end do
    do k = 1, merge(mesh%planes, 0, c%kernel == "push")
      call self%pass_reals(2*field_words*mesh%slots, c%field%values(:, :, :, k))
    end do
    if (c%kernel == "push") call self%pass_reals(size(c%field%zonal), c%field%zonal)
    call self%pass_reals(size(c%background), c%background)
    do k = 1, size(c%results, 2)
      call self%pass(size(c%results, 1), c%results(:, k))
    end do
  end subroutine pass_call

  subroutine make_room(mesh, c)
    type(mesh_t), intent(in) :: mesh
    type(call_t), intent(inout) :: c

    if (allocated(c%markers)) deallocate (c%markers, c%results, c%background)
    allocate (c%background(background_words, c%nodes))
    allocate (c%markers(block_size*(c%count/block_size + 1), all_columns), source=0.0_wp)
    call pad(c%markers, c%count)
    allocate (c%results(merge(c%count, mesh%slots, c%kernel == "push"), merge(w, mesh%planes + 1, c%kernel == "push")))
    if (allocated(c%field%zonal)) return
    allocate (c%field%values(field_words, 2, mesh%slots, mesh%planes), c%field%zonal(mesh%last_ring + 3))
  end subroutine make_room

  subroutine pass_text(self, text)
    class(capture_file_t), intent(inout) :: self
    character(text_bytes), intent(inout) :: text
    real(dp) :: words(text_bytes/8)

    words = transfer(text, words)
    call self%pass(size(words), words)
    text = transfer(words, text)
  end subroutine pass_text

  !> They are stored in double precision, so that a program of either precision can replay them.
  subroutine pass_reals(self, count, values)
    class(capture_file_t), intent(inout) :: self
    integer, intent(in) :: count
    real(wp), intent(inout) :: values(count)
    real(dp), allocatable :: words(:)

    allocate (words(count), source=0.0_dp)
    if (.not. self%reading) words = values
    call self%pass(count, words)
    if (self%reading .and. .not. allocated(self%problem)) values = real(words, wp)
  end subroutine pass_reals

  !> So many words, and the checksum of all words so far.
  subroutine pass(self, count, words)
    class(capture_file_t), intent(inout) :: self
    integer, intent(in) :: count
    real(dp), intent(inout) :: words(count)
    character(256) :: message
    integer(i8) :: stored
    integer :: status, i

    if (allocated(self%problem)) return
    if (self%reading) then
      read (self%unit, iostat=status, iomsg=message) words, stored
      call self%note(status, message)
    end if
    associate (x => self%checksum)
      do i = 1, count
        x = ieor(x, transfer(words(i), x))
        x = ieor(x, shiftl(x, 13))
        x = ieor(x, shiftr(x, 7))
        x = ieor(x, shiftl(x, 17))
      end do
      if (self%reading) then
        call self%note(merge(0, 1, stored == x), "it differs from its checksum")
      else
        write (self%unit, iostat=status, iomsg=message) words, x
        call self%note(status, message)
      end if
    end associate
  end subroutine pass

  subroutine close(self)
    class(capture_file_t), intent(inout) :: self
    character(256) :: message
    integer(i8) :: bytes, next
    integer :: status

    if (self%unit == -1) return
    inquire (self%unit, size=bytes, pos=next)
    if (self%reading) call self%note(merge(1, 0, next <= bytes), "it goes on after its end")
    close (self%unit, iostat=status, iomsg=message)
    call self%note(status, message)
  end subroutine close

  subroutine note(self, status, why)
    class(capture_file_t), intent(inout) :: self
    integer, intent(in) :: status
    character(*), intent(in) :: why

    if (status == 0 .or. allocated(self%problem)) return
    self%problem = trim(merge("is damaged or truncated:", "cannot be written:      ", self%reading))//" "//trim(why)
  end subroutine note
end module gs_capture_file
