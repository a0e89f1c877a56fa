!> history.h5 and tracers.h5, and the copy of both that a checkpoint keeps in a group of its own.
module gs_history_file
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use gs_background, only: background_t, main_ion, maxwellian_t
  use gs_errors, only: error_t
  use gs_grid, only: grid_t
  use gs_h5, only: as_double, as_long, h5_file_t
  use gs_history, only: history_t, name_of, original_series, series
  use gs_key, only: longest_list
  use gs_keys, only: most_tracers
  use gs_kinds, only: dp, i8
  use gs_origin, only: origin_t
  use gs_origin_file, only: store_origin, stored_origin
  use gs_plasma, only: plasma_t
  use gs_precision, only: precision_name
  use gs_rows, only: rows_t
  use gs_text, only: joined, newline, only_if, str, string_t
  implicit none (type, external)
  private
  public :: draft_history, draft_tracers, read_history_deck, store_history, restore_history, precision_of
  public :: fitted_to_parent

  character(*), parameter :: content = "gyroshift history"
  logical, parameter :: of_tracers(size(series)) = series%across == "tracer"

contains

  !> On one rank: writes the file's draft. `deck` is the text of input.nml.
  subroutine draft_history(path, deck, cautions, plasma, grid, history, error)
    character(*), intent(in) :: path, deck
    type(string_t), intent(in) :: cautions(:)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(rows_t), intent(in) :: history
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file
    integer :: s

    call file%create(path, content, guarded=.true.)
    call describe(file, deck, plasma, history)
    if (size(cautions) > 0) call file%set("/", "cautions", joined(cautions, newline))
    call file%set("/", "q_middle", plasma%equilibrium%q(grid%radius(grid%last_ring/2)))
    call store_axes(file, "/", history)
    if (allocated(plasma%equilibrium%table)) then
      call file%put("/ring_q", shape(grid%radius), plasma%equilibrium%q(grid%radius), "1", "safety factor")
      call file%attach_scale("/ring_q", 1, "/radius")
    end if
    if (size(plasma%ions) > 1 .or. size(plasma%electrons%nodes) > 1) then
      call file%set("/", "edensity0", plasma%electron_density)
      call store_background(file, "electron_", plasma%electrons, grid)
      do s = 1, size(plasma%ions)
        associate (ions => plasma%ions(s))
          call store_background(file, only_if(ions%number /= main_ion, "impurity"//str(ions%number)//"_"), ions, grid)
        end associate
      end do
    end if
    call store_series(file, "/", history, .not. of_tracers)
    call file%close()
    call error%adopt(file%error)
  end subroutine draft_history

  subroutine store_background(file, prefix, background, grid)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: prefix
    type(background_t), intent(in) :: background
    type(grid_t), intent(in) :: grid
    type(maxwellian_t) :: ring(size(grid%radius))

    ring = background%at(grid%radius)
    call file%set("/", prefix//"charge", background%charge)
    call file%set("/", prefix//"mass", background%mass)
    call store("density", ring%charge_density/background%charge, "n0", "density of the background")
    call store("temperature", [ring%temperature], "T_i", "temperature of the background")
    call store("kappan", [ring%density_gradient], "1/R0", "density gradient of the background")
    call store("kappat", [ring%temperature_gradient], "1/R0", "temperature gradient of the background")
  contains
    subroutine store(name, values, units, long_name)
      character(*), intent(in) :: name, units, long_name
      real(dp), intent(in), contiguous :: values(:)

      call file%put("/"//prefix//"ring_"//name, shape(values), values, units, long_name)
      call file%attach_scale("/"//prefix//"ring_"//name, 1, "/radius")
    end subroutine store
  end subroutine store_background

  !> Likewise.
  subroutine draft_tracers(path, deck, plasma, history, error)
    character(*), intent(in) :: path, deck
    type(plasma_t), intent(in) :: plasma
    type(rows_t), intent(in) :: history
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file

    call file%create(path, "gyroshift tracers", guarded=.true.)
    call describe(file, deck, plasma, history)
    call store_counting(file, "/", "tracer", history%tracers, history%tracer_stride, "identity of the marker")
    call store_series(file, "/", history, of_tracers .or. series%name == "time" .or. series%name == "step")
    call file%close()
    call error%adopt(file%error)
  end subroutine draft_tracers

  subroutine describe(file, deck, plasma, history)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: deck
    type(plasma_t), intent(in) :: plasma
    type(rows_t), intent(in) :: history

    call file%set("/", "deck", deck)
    call file%set("/", "precision", precision_of(history))
    call file%set("/", "gyroradius", plasma%rho)
    call file%set("/", "minor_radius", plasma%minor_radius)
    call store_origin(file, history%origin)
  end subroutine describe

  pure function precision_of(history) result(name)
    type(rows_t), intent(in) :: history
    character(:), allocatable :: name

    name = precision_name
    if (history%mixed) name = "mixed"
  end function precision_of

  subroutine read_history_deck(path, deck, origin, rows, error)
    character(*), intent(in) :: path
    character(:), allocatable, intent(out) :: deck
    type(origin_t), intent(out) :: origin
    integer(i8), intent(out) :: rows
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file

    call file%open(path, content)
    deck = file%text("deck")
    origin = stored_origin(file)
    rows = file%rows("/time")
    call file%close()
    call error%adopt(file%error)
  end subroutine read_history_deck

  !> In a checkpoint.
  subroutine store_history(file, group, history)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group  !< ends with a slash
    type(rows_t), intent(in) :: history

    call store_origin(file, history%origin)
    call store_axes(file, group, history)
    if (history%tracers > 0) then
      call store_counting(file, group, "tracer", history%tracers, history%tracer_stride, "identity of the marker")
    end if
    call store_series(file, group, history, spread(.true., 1, size(series)))
  end subroutine store_history

  subroutine store_series(file, group, history, wanted)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    type(rows_t), intent(in) :: history
    logical, intent(in) :: wanted(size(series))
    character(:), allocatable :: name
    real(dp), allocatable :: numbers(:, :)
    integer :: s, page

    do s = 1, size(series)
      if (history%width(s) == 0 .or. .not. wanted(s)) cycle
      name = group//name_of(s)
      call file%define(name, int(pack([history%width(s), history%count], [series(s)%across /= "", .true.]), i8), &
                       merge(as_long, as_double, series(s)%whole), trim(series(s)%units), trim(series(s)%long_name), &
                       history%rows_a_page)
      if (s == 1) call file%make_scale(group, "time")
      if (s > 1) call file%attach_scale(name, 1, group//"time")
      if (series(s)%across /= "") call file%attach_scale(name, 2, group//trim(series(s)%across))
    end do
    do page = 1, history%page_count()
      if (file%error%raised()) return
      call history%read_page(page, numbers, file%error)
      do s = 1, size(series)
        if (.not. wanted(s)) cycle
        call file%write(group//name_of(s), (page - 1_i8)*history%rows_a_page, &
                        pack(numbers(history%numbers_before(s) + 1:history%numbers_before(s + 1), :), .true.))
      end do
    end do
  end subroutine store_series

  subroutine store_axes(file, group, history)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    type(rows_t), intent(in) :: history

    call store_counting(file, group, "mode", size(history%mode_n), 1_i8, "index of the diagnosed mode")
    call store_counting(file, group, "spectrum_n", history%highest_n + 1, 1_i8, "toroidal mode number")
    associate (n => history%mode_n, m => history%mode_m)
      call file%put(group//"radius", shape(history%radius), history%radius, "a", "minor radius of the ring")
      call file%put(group//"mode_n", shape(n), real(n, dp), "1", "toroidal mode number", whole=.true.)
      call file%put(group//"mode_m", shape(m), real(m, dp), "1", "poloidal mode number", whole=.true.)
    end associate
    call file%make_scale(group, "radius")
    call file%attach_scale(group//"mode_n", 1, group//"mode")
    call file%attach_scale(group//"mode_m", 1, group//"mode")
  end subroutine store_axes

  !> An axis that counts from 0.
  subroutine store_counting(file, group, name, count, stride, long_name)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group, name, long_name
    integer, intent(in) :: count
    integer(i8), intent(in) :: stride
    integer :: i

    call file%put(group//name, [count], [(real(i*stride, dp), i=0, count - 1)], "1", long_name, whole=.true.)
    call file%make_scale(group, name)
  end subroutine store_counting

  !> A parent's history is read only to verify its checkpoint, and may have other modes and tracers than the branch.
  type(history_t) function fitted_to_parent(file, group, own) result(history)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    type(history_t), intent(in) :: own

    history = own
    history%mode_n = spread(0, 1, min(file%rows(group//"mode"), int(longest_list, i8)))
    history%tracers = 0
    if (file%has(group//"tracer")) history%tracers = int(min(file%rows(group//"tracer"), int(most_tracers, i8)))
  end function fitted_to_parent

  subroutine restore_history(file, group, most_rows, history)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: group
    integer, intent(in) :: most_rows
    type(rows_t), intent(inout) :: history
    real(dp), allocatable :: numbers(:, :), values(:)
    integer(i8) :: rows, before, second(1)
    integer :: s, count, row

    second = 0
    if (history%tracers > 1) call file%read(group//"tracer", 1_i8, second)
    if (second(1) == 1) history%tracer_stride = 1  ! a run of the first release keeps its tracers
    rows = file%rows(group//"time")
    if (rows > most_rows) call file%damaged("its history has more rows than steps")
    allocate (numbers(history%row_length(), history%rows_a_page))
    do before = 0, rows - 1, history%rows_a_page
      count = int(min(rows - before, int(history%rows_a_page, i8)))
      do s = 1, size(series)
        values = spread(ieee_value(0.0_dp, ieee_quiet_nan), 1, history%width(s)*count)
        if (file%has(group//name_of(s)) .or. s <= original_series) then
          call file%read(group//name_of(s), before, values)
        end if
        numbers(history%numbers_before(s) + 1:history%numbers_before(s + 1), :count) = &
          reshape(values, [history%width(s), count])
      end do
      if (file%error%raised()) return
      do row = 1, count
        call history%add(numbers(:, row), file%error)
      end do
    end do
  end subroutine restore_history
end module gs_history_file
