!> How numbers travel between memory and an HDF5 dataset, and the settings of MPI-IO.
module gs_h5_transfer
  use, intrinsic :: iso_c_binding, only: c_f_pointer, c_loc, c_ptr
  ! allow(use-all)
  use hdf5
  use mpi_f08, only: MPI_COMM_SELF, MPI_File, MPI_File_close, MPI_File_open, MPI_Info, MPI_Info_create, MPI_INFO_NULL, &
                     MPI_Info_set, MPI_MODE_CREATE, MPI_MODE_WRONLY, MPI_SUCCESS
  use gs_errors, only: error_t
  use gs_files, only: enter_directory_of, leave_directory
  use gs_group, only: group_t
  use gs_kinds, only: i8
  use gs_text, only: split, string_t
  implicit none (type, external)
  private
  public :: set_hints, create_with_hints, use_mpi_io, transfer_rows, address_of

  !> ROMIO's data sieving locks the file, and aborts on a file system without locks. No write here has holes to sieve.
  character(*), parameter :: usual_hints = "romio_ds_write=disable romio_lustre_ds_in_coll=disable "

  type(MPI_Info) :: hints = MPI_INFO_NULL
  logical :: hinted_by_user = .false.
  integer(i8), target :: nothing = 0

contains

  !> For every file from now on. They are words of the form name=value.
  subroutine set_hints(text)
    character(*), intent(in) :: text
    type(string_t), allocatable :: words(:)
    integer :: i

    hinted_by_user = len_trim(text) > 0
    allocate (words, source=split(usual_hints//text, " "))
    call MPI_Info_create(hints)
    do i = 1, size(words)
      associate (word => words(i)%text, equals => index(words(i)%text, "="))
        call MPI_Info_set(hints, word(:equals - 1), word(equals + 1:))
      end associate
    end do
  end subroutine set_hints

  !> On one rank. A file's striping is fixed when it is made, and HDF5 keeps the file that it finds. If it cannot be
  !> made, HDF5 will name the cause.
  subroutine create_with_hints(path)
    character(*), intent(in) :: path
    type(MPI_File) :: file
    type(error_t) :: problem
    integer :: code

    if (.not. hinted_by_user) return
    call enter_directory_of(path, problem)
    if (.not. problem%raised()) then
      call MPI_File_open(MPI_COMM_SELF, path(index(path, "/", back=.true.) + 1:), MPI_MODE_CREATE + MPI_MODE_WRONLY, &
                         hints, file, code)
      if (code == MPI_SUCCESS) call MPI_File_close(file, code)
    end if
    call leave_directory()
  end subroutine create_with_hints

  subroutine use_mpi_io(access, world)
    integer(hid_t), intent(in) :: access
    type(group_t), intent(in) :: world
    integer :: status

    call h5pset_fapl_mpio_f(access, world%comm%MPI_VAL, hints%MPI_VAL, status)
    call h5pset_all_coll_metadata_ops_f(access, .true., status)
  end subroutine use_mpi_io

  !> Of numbers of 8 bytes, even if there are none.
  type(c_ptr) function address_of(values)
    type(*), intent(in), contiguous, target :: values(:)

    address_of = c_loc(nothing)
    if (size(values) > 0) address_of = c_loc(values)
  end function address_of

  !> Moves `count` numbers of 8 bytes to or from whole rows after the first `before`; or, with `skipped`, to or from
  !> the next row, after so many of its numbers. Returns a negative status if that fails.
  !>
  !> HDF5 silently makes a transfer independent if it must convert the numbers. So they are converted here.
  integer function transfer_rows(file, name, before, skipped, count, memory_type, address, reading, together) &
    result(outcome)
    integer(hid_t), intent(in) :: file, memory_type
    character(*), intent(in) :: name
    integer(i8), intent(in) :: before
    integer, intent(in), optional :: skipped
    integer, intent(in) :: count
    type(c_ptr), intent(in) :: address
    logical, intent(in) :: reading, together
    integer(hid_t) :: dataset, stored_type, in_file, in_memory, how
    integer(i8), pointer, contiguous :: given(:)
    integer(i8), allocatable, target :: copy(:)
    integer(size_t) :: bytes
    type(c_ptr) :: buffer
    integer :: status

    call h5dopen_f(file, name, dataset, outcome)
    if (outcome < 0) return
    call h5dget_type_f(dataset, stored_type, status)
    call h5tget_size_f(stored_type, bytes, status)
    call h5dget_space_f(dataset, in_file, status)
    call h5screate_simple_f(1, [int(count, hsize_t)], in_memory, status)
    call h5pcreate_f(H5P_DATASET_XFER_F, how, status)
    if (together) call h5pset_dxpl_mpio_f(how, H5FD_MPIO_COLLECTIVE_F, status)
    outcome = select_rows(in_file, before, skipped, count)
    if (bytes > 8) outcome = -1
    buffer = address
    if (outcome >= 0 .and. reading) then
      call h5dread_f(dataset, stored_type, buffer, outcome, in_memory, in_file, how)
      if (outcome >= 0) call h5tconvert_f(stored_type, memory_type, int(count, size_t), buffer, outcome)
    else if (outcome >= 0) then
      call c_f_pointer(address, given, [max(count, 1)])
      copy = given
      buffer = c_loc(copy)
      call h5tconvert_f(memory_type, stored_type, int(count, size_t), buffer, status)
      call h5dwrite_f(dataset, stored_type, buffer, outcome, in_memory, in_file, how)
    end if
    call h5pclose_f(how, status)
    call h5sclose_f(in_memory, status)
    call h5sclose_f(in_file, status)
    call h5tclose_f(stored_type, status)
    call h5dclose_f(dataset, status)
    outcome = min(outcome, status)
  end function transfer_rows

  integer function select_rows(space, before, skipped, count) result(status)
    integer(hid_t), intent(in) :: space
    integer(i8), intent(in) :: before
    integer, intent(in), optional :: skipped
    integer, intent(in) :: count
    integer(hsize_t) :: extent(2), most(2), start(2)
    integer :: rank

    call h5sget_simple_extent_ndims_f(space, rank, status)
    if (rank /= 2 .and. (rank /= 1 .or. present(skipped))) status = -1
    if (status < 0) return
    call h5sget_simple_extent_dims_f(space, extent, most, status)
    start = 0
    start(rank) = before
    if (present(skipped)) then
      start(1) = skipped
      extent = [count, 1]
    else
      extent(rank) = count/max(product(extent(:rank - 1)), 1_hsize_t)
    end if
    if (count == 0) then
      call h5sselect_none_f(space, status)
    else
      call h5sselect_hyperslab_f(space, H5S_SELECT_SET_F, start, extent, status)
    end if
  end function select_rows
end module gs_h5_transfer
