!> Builds a JSON document. Any bytes may be given as text: they come out as a valid string.
module gs_json
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite
  use gs_errors, only: error_t
  use gs_files, only: write_text
  use gs_kinds, only: dp, i8
  use gs_text, only: hex, newline, str, string_t
  implicit none (type, external)
  private
  public :: quoted

  character, parameter :: backslash = achar(92)

  !> It starts inside the top object. The items of a list have an empty key.
  type, public :: json_t
    character(:), allocatable, private :: buffer
    integer(i8), private :: length = 0
    character(16), private :: closers = "}"
    integer, private :: depth = 1
    logical, private :: empty = .true.   !< the innermost object or list has no item yet
  contains
    procedure :: open_object, open_list, close, put_raw, document, save
    generic :: put => put_text, put_integer, put_long, put_real, put_reals, put_logical, put_texts
    procedure, private :: put_text, put_integer, put_long, put_real, put_reals, put_logical, put_texts, emit, open
  end type json_t

contains

  subroutine emit(self, text)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: text

    if (.not. allocated(self%buffer)) self%buffer = ""
    if (self%length + len(text) > len(self%buffer, i8)) self%buffer = self%buffer//repeat(" ", self%length + len(text))
    self%buffer(self%length + 1:self%length + len(text)) = text
    self%length = self%length + len(text)
  end subroutine emit

  !> `value` is JSON already.
  subroutine put_raw(self, key, value)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key, value

    if (.not. self%empty) call self%emit(",")
    call self%emit(newline//repeat("  ", self%depth))
    if (len(key) > 0) call self%emit(quoted(key)//": ")
    call self%emit(value)
    self%empty = .false.
  end subroutine put_raw

  subroutine open(self, key, brackets)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    character(2), intent(in) :: brackets

    call self%put_raw(key, brackets(1:1))
    self%depth = self%depth + 1
    self%closers(self%depth:self%depth) = brackets(2:2)
    self%empty = .true.
  end subroutine open

  subroutine open_object(self, key)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key

    call self%open(key, "{}")
  end subroutine open_object

  subroutine open_list(self, key)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key

    call self%open(key, "[]")
  end subroutine open_list

  subroutine close(self)
    class(json_t), intent(inout) :: self

    if (.not. self%empty) call self%emit(newline//repeat("  ", self%depth - 1))
    call self%emit(self%closers(self%depth:self%depth))
    self%depth = self%depth - 1
    self%empty = .false.
  end subroutine close

  function document(self)
    class(json_t), intent(in) :: self
    character(:), allocatable :: document

    document = "{"//self%buffer(:self%length)//newline//"}"
  end function document

  subroutine save(self, path, error)
    class(json_t), intent(in) :: self
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error

    call write_text(path, self%document()//newline, error)
  end subroutine save

  subroutine put_text(self, key, value)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key, value

    call self%put_raw(key, quoted(value))
  end subroutine put_text

  subroutine put_texts(self, key, values)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    type(string_t), intent(in) :: values(:)
    integer :: i

    call self%open_list(key)
    do i = 1, size(values)
      call self%put_text("", values(i)%text)
    end do
    call self%close()
  end subroutine put_texts

  subroutine put_integer(self, key, value)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    integer, intent(in) :: value

    call self%put_raw(key, str(value))
  end subroutine put_integer

  subroutine put_long(self, key, value)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    integer(i8), intent(in) :: value

    call self%put_raw(key, str(value))
  end subroutine put_long

  subroutine put_real(self, key, value)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    real(dp), intent(in) :: value

    if (ieee_is_finite(value)) then
      call self%put_raw(key, str(value))
    else
      call self%put_raw(key, "null")
    end if
  end subroutine put_real

  !> On one line. They must be finite.
  subroutine put_reals(self, key, values)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    real(dp), intent(in) :: values(:)
    integer :: i

    call self%put_raw(key, "[")
    do i = 1, size(values)
      call self%emit(repeat(", ", min(i - 1, 1))//str(values(i)))
    end do
    call self%emit("]")
  end subroutine put_reals

  subroutine put_logical(self, key, value)
    class(json_t), intent(inout) :: self
    character(*), intent(in) :: key
    logical, intent(in) :: value

    call self%put_raw(key, trim(merge("true ", "false", value)))
  end subroutine put_logical

  !> A byte that is no part of a UTF-8 character is taken as Latin-1.
  pure function quoted(text)
    character(*), intent(in) :: text
    character(:), allocatable :: quoted
    character(16) :: digits
    integer :: i, length

    quoted = """"
    i = 1
    do while (i <= len(text))
      length = character_length(text(i:min(i + 3, len(text)))//"   ")
      if (length == 0) then
        digits = hex(int(ichar(text(i:i)), i8))
        quoted = quoted//backslash//"u"//digits(13:)
      else
        quoted = quoted//repeat(backslash, scan(text(i:i), """"//backslash))//text(i:i + length - 1)
      end if
      i = i + max(length, 1)
    end do
    quoted = quoted//""""
  end function quoted

  !> The bytes of the printable UTF-8 character at the start of a text, or 0.
  pure integer function character_length(text) result(length)
    character(*), intent(in) :: text
    integer :: byte(4), i

    byte = [(ichar(text(i:i)), i=1, 4)]
    length = count(byte(1) >= [32, 194, 224, 240])
    if (byte(1) > 244 .or. (byte(1) > 127 .and. byte(1) < 194)) length = 0
    if (any(byte(2:length)/64 /= 2)) length = 0
    ! Overlong forms, surrogates, and numbers past the end of Unicode.
    if (any(byte(1) == [224, 240] .and. byte(2) < [160, 144])) length = 0
    if (any(byte(1) == [237, 244] .and. byte(2) >= [160, 144])) length = 0
  end function character_length
end module gs_json
