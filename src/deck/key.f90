!> What a key is: its kind, its default, the values it allows, and its line of help.
module gs_key
  use gs_kinds, only: dp, i8
  use gs_text, only: joined, lower, split, str
  implicit none (type, external)
  private
  public :: number_text

  integer, parameter, public :: whole = 1, real_number = 2, whole_list = 3, free_text = 4, choice = 5, real_list = 6
  integer, parameter, public :: longest_list = 256

  !> A `plasma` key defines the grid or the markers, and a run's state cannot follow a change of it. A `branch` key
  !> can change in a branch, but not at a restart. An `ignored` key has no effect. A `lacking` key asks, outside its
  !> range, for physics that the program does not have.
  integer, parameter, public :: ordinary = 0, plasma = 1, ignored = 2, lacking = 3, branch = 4

  real(dp), parameter :: unbounded = 1.0e100_dp

  type, public :: key_t
    character(:), allocatable :: name, group, help
    character(:), allocatable :: folded    !< the name in lower case
    character(:), allocatable :: default   !< as typed in a deck; empty if the key is unset by default
    character(:), allocatable :: choices   !< separated by blanks
    !> A key that must be above 0 for this one to have an effect, or empty if it is a text. The range holds only then.
    character(:), allocatable :: switch
    integer :: kind = real_number, role = ordinary
    real(dp) :: low = -unbounded, high = unbounded
  contains
    procedure :: allowed, is_text, is_list, is_real
  end type key_t

  type, public :: key_table_t
    type(key_t), allocatable :: keys(:)
    character(:), allocatable :: group     !< of the keys added next
  contains
    procedure :: add, find, nearest_name
  end type key_table_t

contains

  subroutine add(self, name, kind, default, help, low, high, role, choices, switch)
    class(key_table_t), intent(inout) :: self
    character(*), intent(in) :: name, default, help
    integer, intent(in) :: kind
    class(*), intent(in), optional :: low, high
    integer, intent(in), optional :: role
    character(*), intent(in), optional :: choices, switch
    type(key_t) :: key

    key%name = name
    key%folded = lower(name)
    key%group = self%group
    key%kind = kind
    key%default = default
    key%help = help
    if (.not. key%is_real()) key%low = -huge(1)
    if (.not. key%is_real()) key%high = huge(1)
    if (present(low)) key%low = as_real(low)
    if (present(high)) key%high = as_real(high)
    if (present(role)) key%role = role
    if (present(choices)) key%choices = choices
    key%switch = ""
    if (present(switch)) key%switch = switch
    if (.not. allocated(self%keys)) allocate (self%keys(0))
    self%keys = [self%keys, key]
  end subroutine add

  real(dp) function as_real(number)
    class(*), intent(in) :: number

    select type (number)
    type is (integer)
      as_real = number
    type is (real(dp))
      as_real = number
    class default
      error stop "a key's limit must be an integer or a real"
    end select
  end function as_real

  !> The place in the table of a key named in lower case, or 0.
  pure integer function find(self, name)
    class(key_table_t), intent(in) :: self
    character(*), intent(in) :: name

    do find = size(self%keys), 1, -1
      if (self%keys(find)%folded == name) return
      if (name == "rng_control" .and. self%keys(find)%name == "seed") return
    end do
  end function find

  !> The key that takes the fewest edits to reach from a mistyped name.
  pure function nearest_name(self, name) result(nearest)
    class(key_table_t), intent(in) :: self
    character(*), intent(in) :: name
    character(:), allocatable :: nearest
    integer :: k

    nearest = self%keys(minloc([(edits(name, self%keys(k)%folded), k=1, size(self%keys))], dim=1))%name
  end function nearest_name

  !> Insertions, deletions, changes and swaps of neighbours.
  pure integer function edits(a, b)
    character(*), intent(in) :: a, b
    integer :: cost(-1:len(a), -1:len(b)), i, j

    cost(0:, 0) = [(i, i=0, len(a))]
    cost(0, 0:) = [(j, j=0, len(b))]
    do j = 1, len(b)
      do i = 1, len(a)
        cost(i, j) = min(cost(i - 1, j) + 1, cost(i, j - 1) + 1, cost(i - 1, j - 1) + merge(0, 1, a(i:i) == b(j:j)))
        if (min(i, j) == 1) cycle
        if (a(i - 1:i) == b(j:j)//b(j - 1:j - 1)) cost(i, j) = min(cost(i, j), cost(i - 2, j - 2) + 1)
      end do
    end do
    edits = cost(len(a), len(b))
  end function edits

  pure logical function is_text(self)
    class(key_t), intent(in) :: self

    is_text = self%kind == free_text .or. self%kind == choice
  end function is_text

  elemental logical function is_list(self)
    class(key_t), intent(in) :: self

    is_list = self%kind == whole_list .or. self%kind == real_list
  end function is_list

  pure logical function is_real(self)
    class(key_t), intent(in) :: self

    is_real = self%kind == real_number .or. self%kind == real_list
  end function is_real

  !> The allowed values in words.
  pure function allowed(self) result(text)
    class(key_t), intent(in) :: self
    character(:), allocatable :: text

    if (self%kind == choice) then
      text = joined(split(self%choices, " "), ", ")
    else if (self%kind == free_text) then
      text = "text"
    else if (self%high <= self%low) then
      text = number_text(self%low, self%kind)
    else if (self%low <= -huge(1) .and. self%high < huge(1)) then
      text = "at most "//number_text(self%high, self%kind)
    else
      text = number_text(self%low, self%kind)//" to "//number_text(self%high, self%kind)
    end if
  end function allowed

  pure function number_text(number, kind) result(text)
    real(dp), intent(in) :: number
    integer, intent(in) :: kind
    character(:), allocatable :: text

    if (kind == real_number .or. kind == real_list) then
      text = str(number)
    else
      text = str(nint(number, i8))
    end if
  end function number_text
end module gs_key
