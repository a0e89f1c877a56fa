!> What the files that a deck names have in common. Rank 0 reads one, all ranks get its numbers, and a run keeps a copy
!> that is named by them.
module gs_table_file
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite
  use gs_errors, only: error_t
  use gs_files, only: read_text
  use gs_group, only: group_t
  use gs_h5, only: h5_file_t
  use gs_kinds, only: dp, i8
  use gs_random, only: hash_reals
  use gs_text, only: hex, rounded
  implicit none (type, external)
  private
  public :: read_bytes, broadcast_numbers, read_dataset

  !> A copy is one of these keys, a dash, 16 hexadecimal digits of a hash of the numbers, and ".h5".
  character(11), parameter, public :: file_keys(2) = [character(11) :: "equilibrium", "profiles"]

contains

  !> They are empty on all ranks but 0.
  subroutine read_bytes(world, key, path, bytes, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: key, path
    character(:), allocatable, intent(out) :: bytes
    type(error_t), intent(inout) :: error
    integer, parameter :: largest_bytes = 2**22

    bytes = ""
    if (world%rank == 0) call read_text(path, largest_bytes + 1, bytes, error)
    if (len(bytes) > largest_bytes) call error%refuse(path//" is no "//key//" file, which has at most 4 MB")
  end subroutine read_bytes

  !> Collective. Gives all ranks the numbers of rank 0, or its error.
  subroutine broadcast_numbers(world, key, numbers, copy_name, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: key
    real(dp), allocatable, intent(inout) :: numbers(:)
    character(:), allocatable, intent(out) :: copy_name
    type(error_t), intent(inout) :: error
    character(:), allocatable :: message

    call world%share_error(error)
    if (error%raised()) return
    if (world%rank == 0) message = transfer(numbers, repeat(" ", 8*size(numbers)))
    call world%broadcast(message, 0)
    numbers = transfer(message, [0.0_dp])
    copy_name = key//"-"//hex(hash_reals(0_i8, numbers))//".h5"
  end subroutine broadcast_numbers

  !> It must have so many numbers, all smaller than the limit.
  function read_dataset(file, name, count, limit) result(values)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: name
    integer(i8), intent(in) :: count
    real(dp), intent(in) :: limit
    real(dp), allocatable :: values(:)

    allocate (values(count), source=0.0_dp)
    if (file%rows("/"//trim(name)) /= count) call file%damaged(trim(name)//" does not fit the file's axes")
    call file%read("/"//trim(name), 0_i8, values)
    where (.not. ieee_is_finite(values)) values = huge(values)
    if (all(abs(values) < limit)) return
    call file%damaged(trim(name)//" has a value that is not finite, or above "//rounded(limit, 1))
    values = 0
  end function read_dataset
end module gs_table_file
