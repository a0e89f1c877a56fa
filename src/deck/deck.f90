!> A deck: the value of every key in a table, and where each value came from.
module gs_deck
  use gs_key, only: key_t, key_table_t, number_text
  use gs_kinds, only: dp
  use gs_text, only: lower, split, str, string_t
  implicit none (type, external)
  private
  public :: new_deck

  !> Where a value came from, if not from a line of the file.
  integer, parameter, public :: by_default = 0, from_command_line = -1

  type, public :: value_t
    real(dp), allocatable :: numbers(:)  !< empty if the key is unset, or is text
    character(:), allocatable :: text
    integer :: line = by_default
    logical :: bad = .false.             !< it was given, but refused
    logical :: repeated = .false.
    logical :: overridden = .false.      !< the command line will replace it, so the file's value may be out of range
  end type value_t

  type, public :: deck_t
    character(:), allocatable :: path
    type(key_table_t) :: table
    type(value_t), allocatable :: values(:)
    type(string_t), allocatable :: warnings(:)
  contains
    procedure :: whole => whole_value, number, list, numbers, text, is_set, given, sound, quoted, spelled, set
    procedure :: set_text, default_to, unset, place, find, switched_off
  end type deck_t

contains

  !> Every key at its default.
  type(deck_t) function new_deck(table) result(deck)
    type(key_table_t), intent(in) :: table
    type(string_t), allocatable :: words(:)
    integer :: k, i

    deck%path = ""
    deck%table = table
    allocate (deck%values(size(table%keys)), deck%warnings(0))
    do k = 1, size(table%keys)
      deck%values(k)%text = table%keys(k)%default
      words = split(table%keys(k)%default, ", ")
      allocate (deck%values(k)%numbers(merge(0, size(words), table%keys(k)%is_text())))
      do i = 1, size(deck%values(k)%numbers)
        read (words(i)%text, *) deck%values(k)%numbers(i)
      end do
    end do
  end function new_deck

  !> The place of a key that the program itself names.
  pure integer function find(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name

    find = self%table%find(lower(name))
    if (find == 0) error stop "the table of keys lacks "//name
  end function find

  pure real(dp) function number(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name

    number = self%values(self%find(name))%numbers(1)
  end function number

  pure integer function whole_value(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name

    whole_value = nint(self%number(name))
  end function whole_value

  pure function list(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name
    integer, allocatable :: list(:)

    list = nint(self%values(self%find(name))%numbers)
  end function list

  pure function numbers(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name
    real(dp), allocatable :: numbers(:)

    numbers = self%values(self%find(name))%numbers
  end function numbers

  pure function text(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name
    character(:), allocatable :: text

    text = self%values(self%find(name))%text
  end function text

  !> Whether a numeric key has a value, given or by default.
  pure logical function is_set(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name

    is_set = size(self%values(self%find(name))%numbers) > 0
  end function is_set

  pure logical function given(self, name)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: name

    given = self%values(self%find(name))%line /= by_default
  end function given

  !> Whether the k-th key has no effect, because it belongs to physics that the deck does not ask for, or a file
  !> replaces it.
  pure logical function switched_off(self, k)
    class(deck_t), intent(in) :: self
    integer, intent(in) :: k

    associate (switch => self%table%keys(k)%switch)
      if (len(switch) == 0) then
        switched_off = .false.
      else if (self%table%keys(self%find(switch))%is_text()) then
        switched_off = len(self%text(switch)) > 0
      else
        switched_off = self%number(switch) <= 0
      end if
    end associate
  end function switched_off

  !> Whether none of these keys, separated by blanks, was refused; only then can they be checked against each other.
  pure logical function sound(self, names)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: names
    type(string_t), allocatable :: each(:)
    integer :: i

    allocate (each, source=split(names, " "))
    sound = .not. any([(self%values(self%find(each(i)%text))%bad, i=1, size(each))])
  end function sound

  subroutine set(self, name, numbers)
    class(deck_t), intent(inout) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: numbers(:)
    integer :: k

    k = self%find(name)
    self%values(k)%numbers = real(numbers, dp)
  end subroutine set

  !> For a key whose default depends on others.
  subroutine default_to(self, name, number)
    class(deck_t), intent(inout) :: self
    character(*), intent(in) :: name
    real(dp), intent(in) :: number

    if (.not. self%given(name)) self%values(self%find(name))%numbers(1) = number
  end subroutine default_to

  subroutine unset(self, name)
    class(deck_t), intent(inout) :: self
    character(*), intent(in) :: name

    call self%set(name, [integer ::])
  end subroutine unset

  subroutine set_text(self, name, text)
    class(deck_t), intent(inout) :: self
    character(*), intent(in) :: name, text
    integer :: k

    k = self%find(name)
    self%values(k)%text = text
  end subroutine set_text

  !> "file:line: ", to begin a message with.
  pure function place(self, line)
    class(deck_t), intent(in) :: self
    integer, intent(in) :: line
    character(:), allocatable :: place

    if (line == from_command_line .or. len(self%path) == 0) then
      place = "command line: "
    else if (line == by_default) then
      place = self%path//": "
    else
      place = self%path//":"//str(line)//": "
    end if
  end function place

  !> "file:line: a0 = 0.9, a1 = 0.5", to begin a message about keys. The place is that of the one given last.
  pure function quoted(self, names)
    class(deck_t), intent(in) :: self
    character(*), intent(in) :: names
    character(:), allocatable :: quoted
    type(string_t), allocatable :: each(:)
    integer, allocatable :: lines(:)
    integer :: i

    allocate (each, source=split(names, " "))
    lines = [(self%values(self%find(each(i)%text))%line, i=1, size(each))]
    quoted = self%place(merge(from_command_line, maxval(lines), any(lines == from_command_line)))
    do i = 1, size(each)
      if (i > 1) quoted = quoted//", "
      quoted = quoted//each(i)%text//" = "//self%spelled(self%find(each(i)%text))
    end do
  end function quoted

  !> The k-th key's value as a deck would spell it; empty if it is unset.
  pure function spelled(self, k) result(text)
    class(deck_t), intent(in) :: self
    integer, intent(in) :: k
    character(:), allocatable :: text
    type(key_t) :: key
    integer :: i

    key = self%table%keys(k)
    text = ""
    do i = 1, size(self%values(k)%numbers)
      if (i > 1) text = text//", "
      text = text//number_text(self%values(k)%numbers(i), key%kind)
    end do
    if (.not. key%is_text()) return
    do i = 1, len(self%values(k)%text)
      text = text//self%values(k)%text(i:i)
      if (self%values(k)%text(i:i) == "'") text = text//"'"
    end do
    text = "'"//text//"'"
  end function spelled
end module gs_deck
