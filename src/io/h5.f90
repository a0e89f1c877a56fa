!> An HDF5 file. Its first failure sets `error` and turns every later call but `close` into nothing, so a writer or
!> reader is a plain list of calls with one check at the end.
!>
!> One rank creates a file and defines all that is in it; then, if need be, all ranks `join` it to write their rows.
!> Once they have joined or opened a file together, every call on it is collective.
module gs_h5
  use, intrinsic :: iso_c_binding, only: c_char, c_int, c_loc, c_null_char, c_ptr
  ! allow(use-all)
  use hdf5
  use h5ds, only: h5dsattach_scale_f, h5dsset_scale_f
  use gs_errors, only: error_t
  use gs_files, only: claim_space, draft, enter_directory_of, leave_directory, read_text, remove_files
  use gs_group, only: group_t
  use gs_h5_attributes, only: read_attribute, read_text_attribute, write_attribute, write_text_attribute, wrong_form
  use gs_h5_transfer, only: address_of, create_with_hints, transfer_rows, use_mpi_io
  use gs_kinds, only: dp, format_version, i8
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: start_library, try_parallel_file

  !> How a dataset's numbers are stored.
  integer, parameter, public :: as_double = 1, as_single = 2, as_long = 3, as_integer = 4, as_byte = 5

  logical :: library_started = .false.

  interface
    subroutine gs_h5_watch_errors() bind(c)
      implicit none (type, external)
    end subroutine gs_h5_watch_errors

    subroutine gs_h5_cause(text, size) bind(c)
      import :: c_char, c_int
      implicit none (type, external)
      integer(c_int), value :: size
      character(kind=c_char), intent(out) :: text(size)
    end subroutine gs_h5_cause
  end interface

  type, public :: h5_file_t
    type(error_t) :: error
    character(:), allocatable, private :: path
    integer(hid_t), private :: id = -1
    logical, private :: reading = .false., guarded = .false., in_directory = .false.
    type(group_t), private :: ranks  !< that have it open together
  contains
    procedure :: create, join, open, close, add_group, define, put, make_scale, attach_scale, has, rows, text, whole
    procedure :: number, has_attribute, damaged, open_together, sync
    generic :: set => set_text, set_real, set_long, set_longs
    generic :: write => write_reals, write_longs
    generic :: read => read_reals, read_longs
    procedure, private :: set_text, set_real, set_long, set_longs, write_reals, write_longs, read_reals, read_longs
    procedure, private :: begin, enter, check, move_rows
  end type h5_file_t

contains

  !> app/mpi_start.c calls this before MPI starts, since HDF5 would otherwise close itself in MPI_Finalize. There, as
  !> in its exit handler, it crashes on a file that a full disk kept from closing.
  subroutine start_library() bind(c, name="gs_start_hdf5")
    integer :: status

    if (library_started) return
    call h5dont_atexit_f(status)
    call h5open_f(status)
    library_started = .true.
  end subroutine start_library

  !> Returns the access properties of every file: 1.8's format, whose metadata have checksums, and no file locks,
  !> which many parallel file systems lack.
  integer(hid_t) function begin(self, path) result(access)
    class(h5_file_t), intent(out) :: self
    character(*), intent(in) :: path
    integer :: status

    self%path = path
    call start_library()
    call gs_h5_watch_errors()
    call h5pcreate_f(H5P_FILE_ACCESS_F, access, status)
    call h5pset_libver_bounds_f(access, H5F_LIBVER_V18_F, H5F_LIBVER_V18_F, status)
    call h5pset_file_locking_f(access, .false., .true., status)
  end function begin

  !> On one rank: starts the draft of a file.
  subroutine create(self, path, content, guarded)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: path, content
    logical, intent(in) :: guarded  !< what this rank alone writes gets HDF5's checksums, which every reader verifies
    integer(hid_t) :: access
    integer :: status

    access = self%begin(path)
    self%guarded = guarded
    call create_with_hints(draft(path))
    call h5fcreate_f(draft(path), H5F_ACC_TRUNC_F, self%id, status, access_prp=access)
    call self%check(status, "the file")
    call h5pclose_f(access, status)
    call self%set("/", "content", content)
    call self%set("/", "format_version", int(format_version, i8))
  end subroutine create

  !> Collective. Rank 0 closes the draft that it created and claims its disk space, so that no rank finds the disk
  !> full in the middle of a parallel write. Then all ranks open it, through MPI-IO if they are several.
  subroutine join(self, path, world)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: path
    type(group_t), intent(in) :: world

    call self%close()
    if (world%rank == 0 .and. .not. self%error%raised()) call claim_space(path, self%error)
    call world%share_error(self%error)
    if (.not. self%error%raised()) call self%enter(path, .false., world)
  end subroutine join

  !> Collective, to read a file that rank 0 has found sound. That rank reads the metadata for all.
  subroutine open_together(self, path, world)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: path
    type(group_t), intent(in) :: world

    call self%enter(path, .true., world)
  end subroutine open_together

  subroutine enter(self, path, reading, world)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: path
    logical, intent(in) :: reading
    type(group_t), intent(in) :: world
    character(:), allocatable :: name
    integer(hid_t) :: access
    integer :: status

    access = self%begin(path)
    self%reading = reading
    self%ranks = world
    if (world%size > 1) call use_mpi_io(access, world)
    ! ROMIO takes whatever stands before a colon in a path for the name of a driver, so it gets the bare file name.
    name = path(index(path, "/", back=.true.) + 1:)
    if (.not. reading) name = draft(name)
    call enter_directory_of(path, self%error)
    self%in_directory = .true.
    call world%share_error(self%error)
    if (.not. self%error%raised()) then
      call h5fopen_f(name, merge(H5F_ACC_RDONLY_F, H5F_ACC_RDWR_F, reading), self%id, status, access)
      call self%check(status, "the file")
    end if
    call h5pclose_f(access, status)
    call world%share_error(self%error)
  end subroutine enter

  !> Every rank that has joined the file brings what it wrote to the disk.
  subroutine sync(self)
    class(h5_file_t), intent(inout) :: self
    integer :: status

    if (self%ranks%size > 1) call self%ranks%share_error(self%error)
    if (self%error%raised()) return
    call h5fflush_f(self%id, H5F_SCOPE_LOCAL_F, status)
    call self%check(status, "the file")
  end subroutine sync

  !> Collective. Shows whether all ranks can write a file of this size together, and leaves nothing behind.
  subroutine try_parallel_file(path, bytes, world, error)
    character(*), intent(in) :: path
    integer(i8), intent(in) :: bytes
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file

    if (world%rank == 0) then
      call file%create(path, "gyroshift trial", guarded=.false.)
      call file%define("/room", [max(bytes/8, int(world%size, i8))], as_long)
    end if
    call file%join(path, world)
    call file%write("/room", int(world%rank, i8), [0_i8])
    call file%close()
    call world%share_error(file%error)
    if (world%rank == 0) call remove_files(draft(path), "")
    call error%adopt(file%error)
  end subroutine try_parallel_file

  !> To read, on any rank. Refuses a file with other content, or of a newer format.
  subroutine open(self, path, content)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: path, content
    integer(hid_t) :: access
    character(:), allocatable :: start
    integer(i8) :: version
    integer :: status

    access = self%begin(path)
    self%reading = .true.
    call h5fopen_f(path, H5F_ACC_RDONLY_F, self%id, status, access)
    if (status < 0) call read_text(path, 1, start, self%error)  ! the system may know a better cause
    if (status < 0) call self%damaged("HDF5 cannot open it: "//cause())
    call h5pclose_f(access, status)
    version = self%whole("format_version")
    if (version > format_version) then
      call self%error%refuse(path//" has format_version "//str(version)//", which is newer than this program's "// &
                             str(format_version)//"; use a newer gyroshift")
    else if (version < 1) then
      call self%damaged("its format_version is "//str(version))
    else if (self%text("content") /= content) then
      if (.not. self%error%raised()) call self%error%refuse(path//" is not a "//content)
    end if
  end subroutine open

  subroutine close(self)
    class(h5_file_t), intent(inout) :: self
    integer :: status

    status = 0
    if (self%id >= 0) call h5fclose_f(self%id, status)
    call self%check(status, "the file")
    self%id = -1
    if (self%in_directory) call leave_directory()
    self%in_directory = .false.
  end subroutine close

  subroutine check(self, status, what)
    class(h5_file_t), intent(inout) :: self
    integer, intent(in) :: status
    character(*), intent(in) :: what

    if (status >= 0 .or. self%error%raised()) return
    if (status == wrong_form) then
      call self%damaged("its attribute "//what//" has the wrong type or shape")
    else if (self%reading) then
      call self%damaged("cannot read "//what)
    else
      call self%error%fail("cannot write "//self%path//": "//cause()//" (HDF5, on "//what//")")
    end if
  end subroutine check

  function cause() result(text)
    character(:), allocatable :: text
    character(256) :: buffer

    call gs_h5_cause(buffer, len(buffer))
    text = buffer(:index(buffer, c_null_char) - 1)
  end function cause

  subroutine damaged(self, why)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: why

    if (.not. self%error%raised()) call self%error%refuse(self%path//" is damaged or truncated: "//why)
  end subroutine damaged

  subroutine add_group(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(hid_t) :: group
    integer :: status

    if (self%error%raised()) return
    call h5gcreate_f(self%id, name, group, status)
    call self%check(status, name)
    call h5gclose_f(group, status)
  end subroutine add_group

  !> A dataset that is never filled. `extent` is in Fortran's order: rows come last. Unless it is guarded, its space is
  !> set aside at once, so that all ranks can write to it.
  subroutine define(self, name, extent, storage, units, long_name, guarded_rows)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), intent(in) :: extent(:)
    integer, intent(in) :: storage
    character(*), intent(in), optional :: units, long_name
    integer, intent(in), optional :: guarded_rows  !< under one checksum, if the file is guarded
    integer(hid_t) :: types(5), properties, space, dataset
    integer(hsize_t) :: chunk(size(extent))
    integer :: status

    if (self%error%raised()) return
    types = [H5T_IEEE_F64LE, H5T_IEEE_F32LE, H5T_STD_I64LE, H5T_STD_I32LE, H5T_STD_U8LE]
    call h5pcreate_f(H5P_DATASET_CREATE_F, properties, status)
    if (self%guarded .and. present(guarded_rows) .and. all(extent > 0)) then
      chunk = [extent(:size(extent) - 1), min(extent(size(extent)), int(guarded_rows, i8))]
      call h5pset_chunk_f(properties, size(chunk), chunk, status)
      call h5pset_fletcher32_f(properties, status)
    else
      call h5pset_alloc_time_f(properties, H5D_ALLOC_TIME_EARLY_F, status)
    end if
    call h5pset_fill_time_f(properties, H5D_FILL_TIME_NEVER_F, status)
    call h5screate_simple_f(size(extent), int(extent, hsize_t), space, status)
    call h5dcreate_f(self%id, name, types(storage), space, dataset, status, dcpl_id=properties)
    call self%check(status, name)
    call h5dclose_f(dataset, status)
    call h5sclose_f(space, status)
    call h5pclose_f(properties, status)
    if (present(units)) call self%set(name, "units", units)
    if (present(long_name)) call self%set(name, "long_name", long_name)
  end subroutine define

  !> Defines and writes a small dataset.
  subroutine put(self, name, extent, values, units, long_name, whole)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name, units, long_name
    integer, intent(in) :: extent(:)
    real(dp), intent(in), contiguous :: values(:)
    logical, intent(in), optional :: whole  !< store them as integers
    integer :: storage

    storage = as_double
    if (present(whole)) storage = merge(as_long, as_double, whole)
    call self%define(name, int(extent, i8), storage, units, long_name, guarded_rows=huge(1))
    call self%write(name, 0_i8, values)
  end subroutine put

  !> Writes or reads so many numbers, which are whole rows, after the first `before` rows.
  subroutine move_rows(self, name, before, skipped, count, memory_type, address)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), intent(in) :: before
    integer, intent(in), optional :: skipped
    integer, intent(in) :: count
    integer(hid_t), intent(in) :: memory_type
    type(c_ptr), intent(in) :: address

    if (self%ranks%size > 1) call self%ranks%share_error(self%error)
    if (self%error%raised() .or. (count == 0 .and. self%ranks%size == 1)) return
    call self%check(transfer_rows(self%id, name, before, skipped, count, memory_type, address, self%reading, &
                                  self%ranks%size > 1), name)
  end subroutine move_rows

  subroutine write_reals(self, name, before, values, skipped)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), intent(in) :: before
    real(dp), intent(in), contiguous, target :: values(:)
    integer, intent(in), optional :: skipped

    call self%move_rows(name, before, skipped, size(values), H5T_NATIVE_DOUBLE, address_of(values))
  end subroutine write_reals

  subroutine write_longs(self, name, before, values, skipped)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), intent(in) :: before
    integer(i8), intent(in), contiguous, target :: values(:)
    integer, intent(in), optional :: skipped

    call self%move_rows(name, before, skipped, size(values), long_type(), address_of(values))
  end subroutine write_longs

  subroutine read_reals(self, name, before, values, skipped)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), intent(in) :: before
    real(dp), intent(inout), contiguous, target :: values(:)
    integer, intent(in), optional :: skipped

    call self%move_rows(name, before, skipped, size(values), H5T_NATIVE_DOUBLE, address_of(values))
  end subroutine read_reals

  subroutine read_longs(self, name, before, values, skipped)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), intent(in) :: before
    integer(i8), intent(inout), contiguous, target :: values(:)
    integer, intent(in), optional :: skipped

    call self%move_rows(name, before, skipped, size(values), long_type(), address_of(values))
  end subroutine read_longs

  integer(hid_t) function long_type()
    long_type = h5kind_to_type(i8, H5_INTEGER_KIND)
  end function long_type

  logical function has(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer :: status

    has = .false.
    if (self%error%raised()) return
    call h5lexists_f(self%id, name, has, status)
    call self%check(status, name)
  end function has

  !> Of the root.
  logical function has_attribute(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer :: status

    has_attribute = .false.
    if (self%error%raised()) return
    call h5aexists_f(self%id, name, has_attribute, status)
    call self%check(status, name)
  end function has_attribute

  !> Of a dataset of one dimension.
  integer(i8) function rows(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(hid_t) :: dataset, space
    integer(hsize_t) :: points
    integer :: status

    rows = 0
    if (self%error%raised()) return
    call h5dopen_f(self%id, name, dataset, status)
    call h5dget_space_f(dataset, space, status)
    call self%check(status, name)
    call h5sget_simple_extent_npoints_f(space, points, status)
    if (.not. self%error%raised()) rows = points
    call h5sclose_f(space, status)
    call h5dclose_f(dataset, status)
  end function rows

  subroutine make_scale(self, group, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: group, name
    integer(hid_t) :: dataset
    integer :: status

    if (self%error%raised()) return
    call h5dopen_f(self%id, group//name, dataset, status)
    call h5dsset_scale_f(dataset, status, name)
    call self%check(status, name)
    call h5dclose_f(dataset, status)
  end subroutine make_scale

  subroutine attach_scale(self, name, dimension, scale_name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name, scale_name
    integer, intent(in) :: dimension  !< from 1, slowest first
    integer(hid_t) :: dataset, scale
    integer :: status

    if (self%error%raised()) return
    call h5dopen_f(self%id, name, dataset, status)
    call h5dopen_f(self%id, scale_name, scale, status)
    call h5dsattach_scale_f(dataset, scale, dimension, status)
    call self%check(status, name)
    call h5dclose_f(scale, status)
    call h5dclose_f(dataset, status)
  end subroutine attach_scale

  subroutine set_text(self, object, name, value)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: object, name, value

    if (.not. self%error%raised()) call self%check(write_text_attribute(self%id, object, name, value), name)
  end subroutine set_text

  subroutine set_real(self, object, name, value)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: object, name
    real(dp), intent(in), target :: value

    if (self%error%raised()) return
    call self%check(write_attribute(self%id, object, name, H5T_NATIVE_DOUBLE, [integer ::], c_loc(value)), name)
  end subroutine set_real

  subroutine set_long(self, object, name, value)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: object, name
    integer(i8), intent(in), target :: value

    if (self%error%raised()) return
    call self%check(write_attribute(self%id, object, name, long_type(), [integer ::], c_loc(value)), name)
  end subroutine set_long

  subroutine set_longs(self, object, name, values)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: object, name
    integer(i8), intent(in), contiguous, target :: values(:)

    if (self%error%raised()) return
    call self%check(write_attribute(self%id, object, name, long_type(), shape(values), c_loc(values)), name)
  end subroutine set_longs

  !> This and the next two are attributes of the root.
  function text(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    character(:), allocatable :: text

    text = ""
    if (.not. self%error%raised()) call self%check(read_text_attribute(self%id, name, text), name)
  end function text

  integer(i8) function whole(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer(i8), target :: value

    value = 0
    if (.not. self%error%raised()) then
      call self%check(read_attribute(self%id, name, H5T_INTEGER_F, long_type(), c_loc(value)), name)
    end if
    whole = value
  end function whole

  real(dp) function number(self, name)
    class(h5_file_t), intent(inout) :: self
    character(*), intent(in) :: name
    real(dp), target :: value

    value = 0
    if (.not. self%error%raised()) then
      call self%check(read_attribute(self%id, name, H5T_FLOAT_F, H5T_NATIVE_DOUBLE, c_loc(value)), name)
    end if
    number = value
  end function number
end module gs_h5
