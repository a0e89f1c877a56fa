!> The JSON file of a comparison or benchmark. It is rewritten after every trial, so that a crash loses none.
module gs_record
  use gs_errors, only: error_t
  use gs_files, only: make_directories, set_aside, try_file
  use gs_group, only: group_t
  use gs_header, only: say_item
  use gs_json, only: json_t
  use gs_lock, only: take_lock
  use gs_text, only: only_if
  implicit none (type, external)
  private

  type, public :: record_t
    type(json_t) :: head   !< what every version of the file starts with
    type(group_t), private :: world
    character(:), allocatable, private :: path
  contains
    procedure :: begin, save
  end type record_t

contains

  !> Collective, once the head is filled and nothing can refuse the command any more.
  !> An earlier file is kept under a numbered name.
  subroutine begin(self, world, directory, stem, error)
    class(record_t), intent(inout) :: self
    type(group_t), intent(in) :: world
    character(*), intent(in) :: directory, stem
    type(error_t), intent(inout) :: error
    character(:), allocatable :: kept_as

    self%world = world
    self%path = directory//"/"//stem//".json"
    if (world%rank == 0) then
      kept_as = ""
      call make_directories(directory, error)
      if (.not. error%raised()) call take_lock(directory, stem, error)
      call try_file(self%path, error)
      if (.not. error%raised()) kept_as = set_aside(directory//"/"//stem, ".json", error)
      call say_item(world, "output", self%path//only_if(len(kept_as) > 0, "; the earlier one is now "//kept_as))
    end if
    call self%save(self%head, .false., error)
  end subroutine begin

  !> Collective.
  subroutine save(self, json, completed, error)
    class(record_t), intent(in) :: self
    type(json_t), intent(in) :: json
    logical, intent(in) :: completed
    type(error_t), intent(inout) :: error
    type(json_t) :: whole

    if (self%world%rank == 0 .and. .not. error%raised()) then
      whole = json
      call whole%put("completed", completed)
      call whole%save(self%path, error)
    end if
    call self%world%share_error(error)
  end subroutine save
end module gs_record
