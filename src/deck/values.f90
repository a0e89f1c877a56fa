!> Turns the words after "key =" into the key's value, or says what is wrong with them.
module gs_values
  use gs_key, only: choice, key_t, lacking, longest_list
  use gs_kinds, only: dp
  use gs_scanner, only: comma_token, digits, string_token, token_t, unclosed_token
  use gs_text, only: lower, str
  implicit none (type, external)
  private
  public :: read_numbers, check_range, read_words, shown

  integer, parameter, public :: longest_text = 4096

contains

  !> `problem` is allocated if there is one. The tokens end with a value, not a comma.
  pure subroutine read_numbers(key, tokens, numbers, problem)
    type(key_t), intent(in) :: key
    type(token_t), intent(in) :: tokens(:)
    real(dp), allocatable, intent(out) :: numbers(:)
    character(:), allocatable, intent(out) :: problem
    real(dp) :: number
    integer :: i, star, repeats

    allocate (numbers(0))
    if (.not. key%is_list() .and. size(tokens) > 1) problem = why_several(tokens)
    do i = 1, size(tokens)
      if (allocated(problem)) return
      associate (word => tokens(i)%text)
        if (tokens(i)%kind == comma_token) then
          if (tokens(max(i - 1, 1))%kind == comma_token) problem = "has an empty place in its list"
          cycle
        end if
        star = index(word, "*")
        if (star < 2 .or. star > 9 .or. verify(word(:max(star - 1, 0)), digits) > 0) star = 0
        repeats = 1
        if (star > 0) read (word(:star - 1), *) repeats
        if (repeats == 0 .or. (repeats > 1 .and. .not. key%is_list())) star = 0
        call read_number(key, word(star + 1:), number, problem)
        if (size(numbers) + repeats > longest_list .and. .not. allocated(problem)) then
          problem = "has more than "//str(longest_list)//" values"
        end if
        if (.not. allocated(problem)) numbers = [numbers, spread(number, 1, repeats)]
      end associate
    end do
  end subroutine read_numbers

  pure function why_several(tokens) result(problem)
    type(token_t), intent(in) :: tokens(:)
    character(:), allocatable :: problem
    integer :: i

    problem = "takes one value; is an '=' or a '!' missing?"
    if (tokens(1)%kind == comma_token) return
    if (any([(scan(tokens(i)%text, "*/^()") > 0 .or. tokens(i)%text == "+" .or. tokens(i)%text == "-", &
              i=1, size(tokens))])) then
      problem = "is arithmetic, which a deck cannot hold; write the result"
    else if (size(tokens) > 2 .and. tokens(2)%kind == comma_token) then
      if (scan(tokens(3)%text, digits) == 1 .and. tokens(3)%line == tokens(1)%line) then
        problem = "takes one value; if that is a decimal comma write a point, and write no commas between thousands"
      end if
    end if
  end function why_several

  pure subroutine read_number(key, word, number, problem)
    type(key_t), intent(in) :: key
    character(*), intent(in) :: word
    real(dp), intent(out) :: number
    character(:), allocatable, intent(inout) :: problem
    integer :: power

    number = 0
    if (.not. is_number(lower(word))) then
      problem = why_no_number(lower(word))
      return
    end if
    power = 0
    if (scan(word, "eEdD") > 0) read (word(scan(word, "eEdD") + 1:), *) power
    if (abs(power) > 200) then
      problem = "is out of range: its exponent is beyond 200"
      return
    end if
    read (word, *) number
    if (.not. key%is_real() .and. abs(number - aint(number)) > 0) then
      problem = "is a fraction, but must be a whole number (an integer)"
    else if (.not. key%is_real() .and. index(word, ".000") == max(len(word) - 3, 1)) then
      if (number > 0 .and. 1000*number <= key%high) problem = "could be thousands or decimals; write a plain integer"
    end if
  end subroutine read_number

  pure subroutine check_range(key, numbers, problem)
    type(key_t), intent(in) :: key
    real(dp), intent(in) :: numbers(:)
    character(:), allocatable, intent(inout) :: problem

    if (all(numbers >= key%low .and. numbers <= key%high)) return
    problem = "is out of range; allowed: "//key%allowed()
    if (key%role == lacking) problem = "asks for "//key%help//", which gyroshift lacks; allowed: "//key%allowed()
  end subroutine check_range

  !> [sign] digits [. digits] [e or d [sign] digits], of a sane length.
  pure logical function is_number(word)
    character(*), intent(in) :: word
    character(:), allocatable :: mantissa, power
    integer :: mark

    mark = scan(word//"e", "ed")
    mantissa = unsigned(word(:mark - 1))
    is_number = len(word) <= 64 .and. scan(mantissa, digits) > 0 .and. verify(mantissa, digits//".") == 0 .and. &
                index(mantissa, ".") == index(mantissa, ".", back=.true.)
    if (mark > len(word)) return
    power = unsigned(word(mark + 1:))
    is_number = is_number .and. len(power) > 0 .and. len(power) < 9 .and. verify(power, digits) == 0
  end function is_number

  pure function unsigned(word)
    character(*), intent(in) :: word
    character(:), allocatable :: unsigned

    unsigned = word(merge(2, 1, scan(word, "+-") == 1):)
  end function unsigned

  pure function why_no_number(word) result(problem)
    character(*), intent(in) :: word
    character(:), allocatable :: problem
    integer :: i

    if (any(unsigned(word) == [character(8) :: "nan", "inf", "infinity"])) then
      problem = "is not a finite number (NaN and infinity are not allowed)"
    else if (any([(ichar(word(i:i)) > 126, i=1, len(word))])) then
      problem = "is not a number: it has a character outside ASCII, such as a typographic minus sign"
    else if (scan(unsigned(word), "*/+-^(") > 0 .and. index(word, "=") == 0) then
      problem = "is arithmetic, which a deck cannot hold; write the result"
    else
      problem = "is not a number"
    end if
  end function why_no_number

  !> The value of a text key. Its quotes may be left out if it is one word.
  pure subroutine read_words(key, tokens, text, problem)
    type(key_t), intent(in) :: key
    type(token_t), intent(in) :: tokens(:)
    character(:), allocatable, intent(out) :: text, problem
    integer :: i

    text = trim(adjustl(tokens(1)%text))
    if (key%kind == choice) text = lower(text)
    if (tokens(1)%kind == unclosed_token) then
      problem = "has no closing quote on its line"
    else if (size(tokens) > 1) then
      problem = "takes one value; put text with blanks or commas in straight quotes"
    else if (len(text) > longest_text) then
      problem = "is longer than "//str(longest_text)//" characters"
    else if (any([(ichar(text(i:i)) < 32, i=1, len(text))])) then
      problem = "has a control character in it"
    else if (tokens(1)%kind /= string_token .and. any([(ichar(text(i:i)) > 126, i=1, len(text))])) then
      problem = "has a character outside ASCII; if it is a typographic quote, write ' instead"
    else if (key%kind == choice) then
      if (index(text, " ") > 0 .or. index(" "//key%choices//" ", " "//text//" ") == 0) then
        problem = "is not one of "//key%allowed()
      end if
    end if
  end subroutine read_words

  !> Tokens as a message quotes them: short, and without control characters.
  pure function shown(tokens) result(text)
    type(token_t), intent(in) :: tokens(:)
    character(:), allocatable :: text
    integer, parameter :: most = 60
    integer :: i

    text = ""
    do i = 1, size(tokens)
      if (tokens(i)%kind == comma_token) text = text//","
      if (i > 1 .and. tokens(i)%kind /= comma_token .and. tokens(max(i - 1, 1))%kind /= comma_token) text = text//" "
      text = text//tokens(i)%text(:min(len(tokens(i)%text), most + 1))
      if (len(text) > most) exit
    end do
    if (len(text) > most) text = text(:most)//"..."
    do i = 1, len(text)
      if (ichar(text(i:i)) < 32) text(i:i) = "?"
    end do
  end function shown
end module gs_values
