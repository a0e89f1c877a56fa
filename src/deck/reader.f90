!> Reads a namelist and `key=value` overrides into a deck, and reports every problem with its file and line.
!> Fortran's own namelist read cannot name a line, and stops silently at a stray slash.
module gs_reader
  use gs_deck, only: by_default, deck_t, from_command_line
  use gs_errors, only: error_t
  use gs_key, only: longest_list, whole
  use gs_kinds, only: dp
  use gs_scanner, only: comma_token, digits, end_of_group, end_of_text, group_names, name_token, new_scanner, &
                        scanner_t, string_token, token_t, word_token
  use gs_text, only: append, joined, newline, str, string_t
  use gs_values, only: check_range, read_numbers, read_words, shown
  implicit none (type, external)
  private
  public :: read_deck, read_override, check_switched_keys

  integer, parameter, public :: largest_deck_bytes = 2**20
  character(*), parameter, public :: group_name = "input_parameters"
  integer, parameter :: most_problems = 50

contains

  !> Once the deck and its overrides have been read, since only then are the switches known.
  subroutine check_switched_keys(deck, error)
    type(deck_t), intent(inout) :: deck
    type(error_t), intent(inout) :: error
    character(:), allocatable :: problem
    integer :: k

    do k = 1, size(deck%values)
      associate (key => deck%table%keys(k))
        if (len(key%switch) == 0 .or. deck%switched_off(k) .or. deck%values(k)%bad) cycle
        call check_range(key, deck%values(k)%numbers, problem)
        if (.not. allocated(problem)) cycle
        call error%refuse(deck%quoted(key%name)//" "//problem)
      end associate
      deck%values(k)%bad = .true.
      deallocate (problem)
    end do
  end subroutine check_switched_keys

  !> `recognised` is false if the text is no GTC deck at all, so that its values mean nothing.
  subroutine read_deck(deck, path, text, error, recognised)
    type(deck_t), intent(inout) :: deck
    character(*), intent(in) :: path, text
    type(error_t), intent(inout) :: error
    logical, intent(out) :: recognised
    type(scanner_t) :: scanner
    type(token_t) :: closing
    character(:), allocatable :: problem

    deck%path = path
    scanner = new_scanner(text)
    call recognise(scanner, text, problem)
    recognised = .not. allocated(problem)
    if (.not. recognised) then
      call error%refuse(path//": "//problem)
      return
    end if
    do
      call read_assignments(deck, scanner, .false., closing, error)
      if (error%problems >= most_problems) then
        call error%refuse(path//": too many problems; the rest of the file was not read")
      else if (closing%kind == end_of_text) then
        call error%refuse(deck%place(scanner%line - 1)//"the group has no closing '/'; is the file cut short?")
      else if (cuts_off_keys(deck, scanner, closing, error)) then
        if (scanner%group_ends_later()) cycle
        deck%values%bad = .true.
      end if
      exit
    end do
  end subroutine read_deck

  !> Leaves the scanner at the start of the group, or says what the text is instead.
  subroutine recognise(scanner, text, problem)
    type(scanner_t), intent(inout) :: scanner
    character(*), intent(in) :: text
    character(:), allocatable, intent(out) :: problem
    type(scanner_t) :: probe
    type(string_t), allocatable :: groups(:)

    probe = scanner
    if (len(text) > largest_deck_bytes) then
      problem = "the file is too large for a deck; the limit is 1 MiB"
    else if (index(text, achar(0)) > 0) then
      problem = "the file is binary, or UTF-16 text; save the deck as UTF-8 or ASCII"
    else if (verify(scanner%text, " "//newline) == 0) then
      problem = "the file is empty; `gyroshift defaults` prints a deck to start from"
    else if (is_gtc3(probe)) then
      problem = "this is a deck of GTC 3, whose keys and units differ; gyroshift reads the decks of the NERSC-6 GTC " &
                //"benchmark, such as `gyroshift defaults` prints"
    else if (.not. scanner%find_group(group_name)) then
      groups = group_names(new_scanner(text))
      if (size(groups) == 0) then
        problem = "not a namelist deck: no line starts with &"//group_name
      else
        problem = "the deck has no group &"//group_name//", only "//joined(groups, ", ")//whose(groups)
      end if
      if (index(newline//scanner%folded, newline//"mthetamax ") > 0 .and. index(scanner%text, "npe_radiald") > 0) then
        problem = problem//". It looks like GTC-P's input; its sizes A to D are inputs/gtcp-a.nml to inputs/gtcp-d.nml"
      end if
    end if
  end subroutine recognise

  !> Names the code that has these namelist groups, if it is one that we know.
  function whose(groups) result(text)
    type(string_t), intent(in) :: groups(:)
    character(:), allocatable :: text, names

    names = " "//joined(groups, " ")//" "
    text = ""
    if (index(names, " &read1 ") + index(names, " &read2 ") > 0) text = "GTS"
    if (index(names, " &box ") > 0 .and. index(names, " &species ") > 0) text = "GENE"
    if (index(names, " &kt_grids_knobs ") > 0) text = "GS2 or stella"
    if (len(text) > 0) text = ". It is a deck of "//text//", whose keys and units differ"
    text = text//"; gyroshift reads the decks of the NERSC-6 GTC benchmark, such as `gyroshift defaults` prints"
  end function whose

  logical function is_gtc3(scanner)
    type(scanner_t), intent(inout) :: scanner
    type(token_t) :: token
    integer :: hallmarks

    hallmarks = 0
    do
      token = scanner%next_name_in_notes()
      if (token%kind == end_of_text) exit
      if (any(token%text == [character(9) :: "mtoroidal", "psi0", "psi1", "numereq", "n_modes", "etemp0"])) then
        hallmarks = hallmarks + 1
      end if
    end do
    is_gtc3 = hallmarks >= 3
  end function is_gtc3

  !> One command-line argument. The shell has taken its quotes, so a text value is all that follows the "=".
  subroutine read_override(deck, argument, error)
    type(deck_t), intent(inout) :: deck
    character(*), intent(in) :: argument
    type(error_t), intent(inout) :: error
    type(scanner_t) :: scanner
    type(token_t) :: name, value(1), closing
    integer :: k

    scanner = new_scanner(argument)
    name = scanner%next()
    name%line = from_command_line
    k = 0
    if (name%kind == name_token) k = deck%table%find(name%text)
    if (k > 0) then
      if (deck%table%keys(k)%is_text()) then
        value(1) = scanner%next()
        closing = scanner%next()
        if (value(1)%kind /= string_token .or. closing%kind /= end_of_text) then
          value(1)%text = argument(index(argument, "=") + 1:)
        end if
        value(1)%kind = string_token
        call assign(deck, name, value, error)
        return
      end if
    end if
    scanner = new_scanner(argument)
    call read_assignments(deck, scanner, .true., closing, error)
    if (closing%kind /= end_of_text) call error%refuse("command line: "//argument//" has a stray '"//closing%text//"'")
  end subroutine read_override

  !> Reads up to the end of the group or the text, and returns the token that ended it.
  subroutine read_assignments(deck, scanner, override, token, error)
    type(deck_t), intent(inout) :: deck
    type(scanner_t), intent(inout) :: scanner
    logical, intent(in) :: override
    type(token_t), intent(out) :: token
    type(error_t), intent(inout) :: error
    type(token_t) :: name, tokens(2*longest_list + 2)
    integer :: count, last_value

    do
      count = 0
      last_value = 0
      do
        token = scanner%next()
        if (any(token%kind == [name_token, end_of_group, end_of_text])) exit
        if (count == size(tokens) .and. token%kind == comma_token) cycle
        count = min(count + 1, size(tokens))
        tokens(count) = token
        if (token%kind /= comma_token) last_value = count
      end do
      if (name%kind == name_token) then
        call assign(deck, name, tokens(:last_value), error)
      else if (last_value > 0) then
        call error%refuse(deck%place(merge(from_command_line, tokens(1)%line, override))//"'"// &
                          shown(tokens(:last_value))//"' is not of the form key = value")
      end if
      if (token%kind /= name_token .or. error%problems >= most_problems) return
      name = token
      if (override) name%line = from_command_line
    end do
  end subroutine read_assignments

  subroutine assign(deck, name, tokens, error)
    type(deck_t), intent(inout) :: deck
    type(token_t), intent(in) :: name, tokens(:)
    type(error_t), intent(inout) :: error
    character(:), allocatable :: problem, text
    real(dp), allocatable :: numbers(:)
    integer :: k, count

    count = own_tokens(deck, name, tokens, error)
    k = deck%table%find(name%text)
    if (k == 0) then
      call error%refuse(deck%place(name%line)//"unknown key '"//shown([name])//"'; the nearest is '"// &
                        deck%table%nearest_name(shown([name]))//"'")
      return
    end if
    associate (key => deck%table%keys(k), value => deck%values(k))
      if (count == 0) then
        problem = "has no value"
      else if (allocated(name%subscript) .and. .not. key%is_list()) then
        problem = "is not a list, and takes no subscript"
      else if (key%is_text()) then
        call read_words(key, tokens(:count), text, problem)
        if (.not. allocated(problem)) value%text = text
      else
        call read_numbers(key, tokens(:count), numbers, problem)
        if (.not. allocated(problem)) then
          if (len(key%switch) == 0 .or. (key%kind == whole .and. any(abs(numbers) > huge(1)))) then
            call check_range(key, numbers, problem)
          end if
          if (allocated(problem) .and. value%overridden .and. name%line > 0) return
        end if
        if (allocated(name%subscript) .and. .not. allocated(problem)) then
          call splice(name%subscript, value%numbers, numbers, problem)
        end if
        if (.not. allocated(problem)) value%numbers = numbers
      end if
      if (allocated(problem)) then
        call error%refuse(deck%place(name%line)//name%text//" = "//shown(tokens(:count))//" "//problem)
      else if (.not. allocated(name%subscript)) then
        call warn_if_repeated(deck, k, name%line)
      end if
      value%bad = value%bad .or. allocated(problem)
      value%line = name%line
    end associate
  end subroutine assign

  !> How many of the tokens belong to this key. A later line that starts with a word instead of a number is a key
  !> without its "=" or a comment without its "!", and is reported on its own line.
  integer function own_tokens(deck, name, tokens, error) result(count)
    type(deck_t), intent(in) :: deck
    type(token_t), intent(in) :: name, tokens(:)
    type(error_t), intent(inout) :: error
    integer :: i

    count = size(tokens)
    if (name%line == from_command_line) return
    do i = 2, size(tokens)
      if (tokens(i)%kind /= word_token .or. tokens(i)%line == tokens(i - 1)%line) cycle
      if (scan(tokens(i)%text, digits//"+-.") == 1) cycle
      call error%refuse(deck%place(tokens(i)%line)//"'"//shown(tokens(i:))//"' is not of the form key = value; "// &
                        "a comment starts with '!'")
      count = findloc(tokens(:i - 1)%kind /= comma_token, .true., dim=1, back=.true.)
      return
    end do
  end function own_tokens

  !> Makes `numbers` the whole list, with them in the place that the subscript, "i" or "i:j", names.
  pure subroutine splice(subscript, list, numbers, problem)
    character(*), intent(in) :: subscript
    real(dp), intent(in) :: list(:)
    real(dp), allocatable, intent(inout) :: numbers(:)
    character(:), allocatable, intent(inout) :: problem
    integer :: colon, first, last, status

    colon = index(subscript//":", ":")
    first = 1
    status = merge(1, 0, subscript == "" .or. index(subscript(min(colon, len(subscript)) + 1:), ":") > 0)
    if (subscript(:colon - 1) /= "" .and. status == 0) read (subscript(:colon - 1), *, iostat=status) first
    if (status /= 0 .or. first < 1 .or. first > size(list) + 1) then
      problem = "has a subscript outside 1 to "//str(size(list) + 1)//" (the list has "//str(size(list))//" values)"
      return
    end if
    last = first + size(numbers) - 1
    if (subscript(min(colon, len(subscript)) + 1:) /= "") read (subscript(colon + 1:), *, iostat=status) last
    if (status /= 0 .or. last /= first + size(numbers) - 1) then
      problem = "has another number of values than its subscript asks for"
    else if (last > longest_list) then
      problem = "makes the list longer than "//str(longest_list)//" values"
    else
      numbers = [list(:first - 1), numbers, list(last + 1:)]
    end if
  end subroutine splice

  subroutine warn_if_repeated(deck, k, line)
    type(deck_t), intent(inout) :: deck
    integer, intent(in) :: k, line

    associate (value => deck%values(k))
      if (value%line == by_default .or. value%repeated .or. (value%line > 0 .neqv. line > 0)) return
      call append(deck%warnings, deck%place(line)//deck%table%keys(k)%name//" is given twice; the last value wins")
      value%repeated = .true.
    end associate
  end subroutine warn_if_repeated

  !> Text after the end of the group is notes, unless it sets a key. Then the scanner is left at that key.
  logical function cuts_off_keys(deck, scanner, closing, error) result(cuts)
    type(deck_t), intent(in) :: deck
    type(scanner_t), intent(inout) :: scanner
    type(token_t), intent(in) :: closing
    type(error_t), intent(inout) :: error
    type(token_t) :: token

    cuts = .false.
    do while (.not. cuts)
      token = scanner%next_name_in_notes()
      if (token%kind == end_of_text) return
      cuts = deck%table%find(token%text) > 0
    end do
    call error%refuse(deck%place(closing%line)//"the '"//closing%text//"' here ends the group and cuts off later "// &
                      "keys, from "//token%text//" on line "//str(token%line)// &
                      "; move it, or comment them out with '!'")
    call scanner%go_back_to(token)
  end function cuts_off_keys
end module gs_reader
