!> The command line: a command, then words, `key=value` overrides and options in any order.
module gs_arguments
  use gs_deck, only: deck_t, new_deck
  use gs_errors, only: error_t
  use gs_factory, only: catalogue, catalogue_t, check_shifter_name
  use gs_files, only: exists, last_name
  use gs_key, only: key_table_t
  use gs_kinds, only: i8
  use gs_random, only: hash
  use gs_reader, only: read_override
  use gs_scanner, only: digits, letters
  use gs_text, only: append, hex, lower, only_if, split, string_t
  implicit none (type, external)
  private
  public :: read_arguments, shifters_named, default_directory

  character(*), parameter :: with_value = &
    " --out --from --ranks --shifters --steps --rounds --threads --ranks-per-node --memory "
  integer, parameter :: longest_name = 120

  type, public :: arguments_t
    character(:), allocatable :: command
    type(string_t), allocatable :: words(:), overrides(:)
    type(string_t), allocatable, private :: options(:), values(:)
  contains
    procedure :: expect, has, option, count => count_option, settings, directory
  end type arguments_t

contains

  type(arguments_t) function read_arguments() result(self)
    character(:), allocatable :: text, next
    integer :: i, sign

    allocate (self%words(0), self%overrides(0), self%options(0), self%values(0))
    self%command = argument(1)
    i = 2
    do while (i <= command_argument_count())
      text = argument(i)
      sign = index(text//"=", "=")
      if (index(text, "-") == 1) then
        call append(self%options, text(:sign - 1))
        next = argument(i + 1)
        if (sign > len(text) .and. index(with_value, " "//text//" ") > 0 .and. index(next, "--") /= 1) then
          i = i + 1
          text = text//"="//next
        end if
        call append(self%values, text(sign + 1:))
      else if (sign <= len(text) .and. verify(lower(text(:sign - 1)), letters//digits//"_(:) ") == 0) then
        call append(self%overrides, text)
      else
        call append(self%words, text)
      end if
      i = i + 1
    end do
    if (size(self%words) > 0 .or. all(self%command /= [character(7) :: "run", "check", "compare", "capture"])) return
    ! The path of a deck may look like an override, as n=6/deck.nml does.
    do i = 1, size(self%overrides)
      if (.not. exists(self%overrides(i)%text)) cycle
      if (exists(self%overrides(i)%text//"/.")) cycle
      self%words = self%overrides(i:i)
      self%overrides = [self%overrides(:i - 1), self%overrides(i + 1:)]
      return
    end do
  end function read_arguments

  function argument(i) result(text)
    integer, intent(in) :: i
    character(:), allocatable :: text
    integer :: length

    call get_command_argument(i, length=length)
    allocate (character(length) :: text)
    call get_command_argument(i, text)
  end function argument

  !> Refuses whatever the command does not take.
  subroutine expect(self, word, options, overrides, error)
    class(arguments_t), intent(in) :: self
    character(*), intent(in) :: word     !< what its one word is; empty if it takes none
    character(*), intent(in) :: options  !< separated by blanks
    logical, intent(in) :: overrides
    type(error_t), intent(inout) :: error
    character(:), allocatable :: start
    integer :: i

    start = "`gyroshift "//self%command//"` "
    if (len(word) > 0 .and. size(self%words) == 0) call error%refuse(start//"needs "//word//"; see `gyroshift --help`")
    do i = 1, size(self%words)
      if (i == 1 .and. len(word) > 0) cycle
      call error%refuse(start//"does not take '"//self%words(i)%text//"'"// &
                        only_if(overrides, "; write key=value without blanks"))
    end do
    do i = 1, size(self%overrides)
      if (.not. overrides) call error%refuse(start//"does not take '"//self%overrides(i)%text//"'")
    end do
    do i = 1, size(self%options)
      associate (name => self%options(i)%text)
        if (index(" "//options//" ", " "//name//" ") == 0) then
          call error%refuse(start//"has no option "//name//"; see `gyroshift --help`")
        else if (index(with_value, " "//name//" ") > 0 .and. len(self%values(i)%text) == 0) then
          call error%refuse("the option "//name//" needs a value")
        else if (index(with_value, " "//name//" ") == 0 .and. len(self%values(i)%text) > 0) then
          call error%refuse("the option "//name//" takes no value")
        end if
      end associate
    end do
  end subroutine expect

  pure logical function has(self, name)
    class(arguments_t), intent(in) :: self
    character(*), intent(in) :: name
    integer :: i

    has = any([(self%options(i)%text == name, i=1, size(self%options))])
  end function has

  !> An option's last value; empty if it is not given.
  pure function option(self, name) result(text)
    class(arguments_t), intent(in) :: self
    character(*), intent(in) :: name
    character(:), allocatable :: text
    integer :: i

    text = ""
    do i = 1, size(self%options)
      if (self%options(i)%text == name) text = self%values(i)%text
    end do
  end function option

  !> An option that counts something.
  integer function count_option(self, name, default, error) result(count)
    class(arguments_t), intent(in) :: self
    character(*), intent(in) :: name
    integer, intent(in) :: default
    type(error_t), intent(inout) :: error
    character(:), allocatable :: text

    count = default
    text = self%option(name)
    if (len(text) == 0) return
    if (verify(text, digits) == 0 .and. verify(text, "0") > 0 .and. len(text) <= 9) then
      read (text, *) count
    else
      call error%refuse(name//" "//text//": it must be a whole number from 1 to 999999999")
    end if
  end function count_option

  !> The overrides, for a command that has keys of its own and no deck.
  type(deck_t) function settings(self, table, error) result(deck)
    class(arguments_t), intent(in) :: self
    type(key_table_t), intent(in) :: table
    type(error_t), intent(inout) :: error
    integer :: i

    deck = new_deck(table)
    do i = 1, size(self%overrides)
      call read_override(deck, self%overrides(i)%text, error)
    end do
  end function settings

  !> runs/ and the last part of `path` without its ending.
  pure function default_directory(path) result(name)
    character(*), intent(in) :: path
    character(:), allocatable :: name

    name = path(index(path, "/", back=.true.) + 1:)
    if (index(name, ".", back=.true.) > verify(name, ".")) name = name(:index(name, ".", back=.true.) - 1)
    name = "runs/"//name
  end function default_directory

  !> The output directory: --out, or the default one with the overrides that a restart does not change, and
  !> with a branch's parent.
  function directory(self, path)
    class(arguments_t), intent(in) :: self
    character(*), intent(in) :: path
    character(:), allocatable :: directory
    integer :: i, sign

    directory = self%option("--out")
    if (len(directory) > 0) return
    do i = 1, size(self%overrides)
      associate (text => self%overrides(i)%text)
        sign = index(text, "=")
        if (any(lower(text(:sign - 1)) == [character(14) :: "irun", "mstep", "end_time", "walltime_limit"])) cycle
        directory = directory//"_"//lower(text(:sign - 1))//"-"//text(sign + 1:)
      end associate
    end do
    if (self%has("--from")) directory = directory//"_from-"//last_name(self%option("--from"))
    directory = default_directory(path)//safe(directory)
  end function directory

  !> Letters, digits and a few signs. If more than commas had to change, a hash keeps different texts apart.
  pure function safe(text) result(name)
    character(*), intent(in) :: text
    character(:), allocatable :: name
    character(*), parameter :: kept = letters//digits//"._+-"
    character(16) :: tag
    integer(i8) :: whole
    integer :: i

    name = text(:min(len(text), longest_name))
    do i = 1, len(name)
      if (scan(lower(name(i:i)), kept) == 0) name(i:i) = "_"
    end do
    if (len(text) <= longest_name .and. verify(lower(text), kept//",") == 0) return
    whole = 0
    do i = 1, len(text)
      whole = hash(whole, int(ichar(text(i:i)), i8))
    end do
    tag = hex(whole)
    name = name//"_"//tag(:8)
  end function safe

  !> The shifters in a list with commas, or all if it is empty.
  function shifters_named(list, error) result(names)
    character(*), intent(in) :: list
    type(error_t), intent(inout) :: error
    type(string_t), allocatable :: names(:)
    type(catalogue_t) :: known
    integer :: i, j

    known = catalogue()
    names = split(lower(list), ", ")
    if (size(names) == 0) names = known%names
    do i = 1, size(names)
      call check_shifter_name("command line: ", names(i)%text, error)
      if (any([(names(j)%text == names(i)%text, j=1, i - 1)])) then
        call error%refuse("command line: the shifter "//names(i)%text//" is named twice")
      end if
    end do
  end function shifters_named
end module gs_arguments
