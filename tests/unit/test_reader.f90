!> Seeded properties of the deck reader. `test_reader CASES SEED` runs more cases, or others.
program test_reader
  use gs_deck, only: deck_t, new_deck
  use gs_errors, only: error_t, refusal
  use gs_key, only: choice, free_text, key_t, whole_list
  use gs_keys, only: deck_keys
  use gs_kinds, only: dp, i8
  use gs_problem, only: parse_problem, problem_t
  use gs_random, only: new_stream, stream_t
  use gs_reader, only: read_deck
  use gs_text, only: newline, split, str, string_t
  use gs_writer, only: namelist_text
  use test_checks, only: check, finish_tests, start_tests
  implicit none (type, external)

  character, parameter :: cr = achar(13), tab = achar(9)
  character(*), parameter :: path = "deck", byte_order_mark = char(239)//char(187)//char(191)
  type(deck_t) :: fresh
  type(stream_t) :: stream
  integer :: cases, seed, number, failures(3), accepted

  call start_tests()
  cases = argument(1, 1000)
  seed = argument(2, 1)
  fresh = new_deck(deck_keys())
  failures = 0
  accepted = 0
  do number = 1, cases
    stream = new_stream(int(seed, i8), int(number, i8))
    if (.not. style_is_immaterial()) failures(1) = failures(1) + 1
    if (.not. fault_is_placed()) failures(2) = failures(2) + 1
    if (.not. damage_is_survived()) failures(3) = failures(3) + 1
  end do
  call check("a deck in any style gives the values that were written", failures(1) == 0)
  call check("one fault gives one message, with its line", failures(2) == 0)
  call check("a damaged deck is refused, or reads back from its resolved text", failures(3) == 0)
  call check("damage leaves some decks sound ("//str(accepted)//")", accepted > cases/50 .and. accepted < cases/2)
  call finish_tests()

contains

  logical function style_is_immaterial() result(holds)
    type(deck_t) :: meant, deck
    type(error_t) :: error
    character(:), allocatable :: text, ending
    logical :: recognised
    integer :: i

    meant = fresh
    ending = one_of(newline//"|"//cr//newline//"|"//cr)
    text = one_of("||"//byte_order_mark)//one_of("||Bob's run 3/4, with mstep=7"//ending//"|! a / b"//ending)// &
           any_case(one_of("&input_parameters|  &input_parameters|$input_parameters"))
    do i = 1, pick(12)
      text = text//gap(ending)//assignment(meant, pick(size(fresh%values)))//one_of("||,| ,")
    end do
    text = text//gap(ending)//any_case(one_of("/|/|&end|$end"))// &
           one_of("||"//ending//"|"//ending//"Notes: it's 1/2 of x=3"//ending//"! mstep = 4")
    deck = fresh
    call read_deck(deck, path, text, error, recognised)
    holds = .not. error%raised() .and. same(deck, meant)
    if (.not. holds) call show(text, error)
  end function style_is_immaterial

  logical function fault_is_placed() result(holds)
    type(deck_t) :: deck
    type(error_t) :: error
    character(:), allocatable :: text
    logical :: recognised
    integer :: faulty, line

    deck = fresh
    faulty = 1 + pick(8)
    text = "&input_parameters"
    do line = 2, 10
      if (line == faulty) then
        text = text//newline//one_of("mstpe = 3|mstep = 2.5|tstep = 0,2|tstep = 1/3|q0 = 2*a|q0 = 1 + 2|a = NaN|"// &
                                     "rw = 1 / 3|a = 1e999|mpsi = 99999999999|ndiag = 0|a = 0.3 /|a =|ndiag 4|"// &
                                     "perturbation = 'noise|nmode(0) = 1|nmode = 1,,2|iload = 1|a(1) = 0.3")
      else
        text = text//newline//assignment(deck, pick(size(fresh%values)))//one_of("|,| ! a / b")
      end if
    end do
    deck = fresh
    call read_deck(deck, path, text//newline//"/", error, recognised)
    holds = error%kind == refusal .and. error%problems == 1
    if (holds) holds = index(error%message, path//":"//str(faulty)//": ") == 1
    if (.not. holds) call show(text, error)
  end function fault_is_placed

  !> In the debug build this also shows that nothing overflows or is read out of bounds.
  logical function damage_is_survived() result(holds)
    type(deck_t) :: meant
    type(problem_t) :: problem, again
    type(error_t) :: error
    type(string_t), allocatable :: lines(:)
    type(string_t) :: no_overrides(0)
    character(:), allocatable :: text
    integer :: i

    meant = fresh
    text = "&input_parameters"//newline
    do i = 1, pick(6)
      text = text//assignment(meant, pick(size(fresh%values)))//gap(newline)
    end do
    text = text//"/"//newline
    do i = 1, pick(3)
      text = damaged(text)
    end do
    call parse_problem(path, text, no_overrides, pick(9) - 1, problem, error)
    if (error%raised()) then
      lines = split(error%message, newline)
      holds = error%kind == refusal .and. all([(index(lines(i)%text, path//":") == 1, i=1, size(lines))])
    else
      accepted = accepted + 1
      call parse_problem(path, namelist_text(problem%deck, .false.), no_overrides, 0, again, error)
      holds = .not. error%raised() .and. same(again%deck, problem%deck)
    end if
    if (.not. holds) call show(text, error)
  end function damage_is_survived

  !> A few characters give way to a byte, a piece of syntax, a copy of other text, or nothing.
  function damaged(text)
    character(*), intent(in) :: text
    character(:), allocatable :: damaged, piece
    integer :: at, from

    at = pick(len(text) + 1) - 1
    from = pick(len(text) + 1)
    select case (pick(4))
    case (1)
      piece = char(pick(256) - 1)
    case (2)
      piece = text(from:min(from + 20, len(text)))
    case default
      piece = one_of("||/|,|=|'|""|!|&|(|)|(1)|(2:|:|*|99*|-|.|e|d-|e199|0|2147483648|nmode|"//newline)
    end select
    damaged = text(:at)//piece//text(min(at + pick(4), len(text) + 1):)
  end function damaged

  !> Gives the k-th key a random value in its range, and spells that in a random way.
  function assignment(deck, k) result(text)
    type(deck_t), intent(inout) :: deck
    integer, intent(in) :: k
    character(:), allocatable :: text
    type(key_t) :: key
    type(string_t), allocatable :: choices(:)
    character(:), allocatable :: quote
    integer :: i

    key = deck%table%keys(k)
    text = any_case(key%name)//one_of("=| = |"//tab//"="//tab//"| =")
    associate (value => deck%values(k))
      if (key%kind == choice) then
        choices = split(key%choices, " ")
        i = pick(size(choices))
        value%text = choices(i)%text
        quote = one_of("|'|""")
        text = text//quote//any_case(value%text)//quote
      else if (key%kind == free_text) then
        value%text = one_of("mpi-ms|-a b/c, d=1 ! e &end|it's")
        text = text//""""//value%text//""""
      else if (key%kind == whole_list) then
        text = text//list_text(key, value%numbers)
      else
        value%numbers = [in_range(key)]
        text = text//number_text(value%numbers(1), key%is_real())
      end if
    end associate
  end function assignment

  function list_text(key, numbers) result(text)
    type(key_t), intent(in) :: key
    real(dp), allocatable, intent(out) :: numbers(:)
    character(:), allocatable :: text
    integer :: i, repeats

    allocate (numbers(0))
    text = ""
    do i = 1, pick(4)
      repeats = pick(3)
      numbers = [numbers, spread(in_range(key), 1, repeats)]
      if (i > 1) text = text//one_of(",|, | ")
      if (repeats > 1) text = text//str(repeats)//"*"
      text = text//number_text(numbers(size(numbers)), .false.)
    end do
  end function list_text

  !> Either end of the range, or a value of any magnitude within it.
  real(dp) function in_range(key) result(value)
    type(key_t), intent(in) :: key
    real(dp) :: uniform

    call stream%draw(uniform)
    value = (uniform - 0.2_dp)*10.0_dp**(pick(6) - 2)
    if (pick(8) == 1) value = merge(key%low, key%high, uniform < 0.5_dp)
    if (.not. key%is_real()) value = nint(value)
    value = min(max(value, key%low), key%high)
  end function in_range

  function number_text(value, is_real) result(text)
    real(dp), intent(in) :: value
    logical, intent(in) :: is_real
    character(:), allocatable :: text
    character(30) :: buffer

    if (is_real) then
      write (buffer, "(es30.16e3)") value
      buffer(index(buffer, "E"):index(buffer, "E")) = one_of("e|E|d|D")
      text = trim(adjustl(buffer))
      if (pick(2) == 1) text = str(value)
    else
      text = str(nint(value))//one_of("|||.|.0|d0")
    end if
    if (value > 0) text = one_of("|||+")//text
  end function number_text

  function gap(ending)
    character(*), intent(in) :: ending
    character(:), allocatable :: gap

    gap = one_of(" |"//tab//"|"//ending//"|"//ending//ending//"  | ! don't set a=1/2 "//char(207)//char(129)//ending)
  end function gap

  function any_case(text) result(mixed)
    character(*), intent(in) :: text
    character(len(text)) :: mixed
    integer :: i

    mixed = text
    do i = 1, len(text)
      if (pick(3) == 1 .and. lge(text(i:i), "a") .and. lle(text(i:i), "z")) mixed(i:i) = achar(iachar(text(i:i)) - 32)
    end do
  end function any_case

  !> One of the texts between bars, which may be empty.
  function one_of(texts) result(text)
    character(*), intent(in) :: texts
    character(:), allocatable :: text
    integer :: i, chosen

    text = texts//"|"
    chosen = pick(1 + count([(texts(i:i) == "|", i=1, len(texts))]))
    do i = 2, chosen
      text = text(index(text, "|") + 1:)
    end do
    text = text(:index(text, "|") - 1)
  end function one_of

  !> From 1 to `most`.
  integer function pick(most)
    integer, intent(in) :: most
    real(dp) :: uniform

    call stream%draw(uniform)
    pick = 1 + int(most*uniform)
  end function pick

  pure logical function same(a, b)
    type(deck_t), intent(in) :: a, b
    integer :: k

    do k = 1, size(a%values)
      same = size(a%values(k)%numbers) == size(b%values(k)%numbers)
      if (same) same = all(abs(a%values(k)%numbers - b%values(k)%numbers) <= 0)
      if (same .and. a%table%keys(k)%is_text()) same = a%values(k)%text == b%values(k)%text
      if (.not. same) return
    end do
  end function same

  subroutine show(text, error)
    character(*), intent(in) :: text
    type(error_t), intent(in) :: error

    if (sum(failures) >= 5) return
    print "(a)", "case "//str(number)//":", text
    if (error%raised()) print "(a)", error%message
  end subroutine show

  integer function argument(place, default)
    integer, intent(in) :: place, default
    character(20) :: text

    argument = default
    call get_command_argument(place, text)
    if (text /= "") read (text, *) argument
  end function argument
end program test_reader
