!> checkpoint.h5: all that a restart needs, in a form that does not depend on the layout.
!>
!> The potential is stored because it was solved before the heat bath changed the weights: solving again would give
!> other bits. Hashes cover the numbers, and HDF5's own checksums cover the rest.
module gs_checkpoint
  use gs_errors, only: error_t
  use gs_files, only: publish, real_path
  use gs_grid, only: grid_t, span_t
  use gs_group, only: group_t
  use gs_h5, only: as_double, as_long, h5_file_t
  use gs_history, only: name_of, original_series, series
  use gs_history_file, only: fitted_to_parent, precision_of, restore_history, store_history
  use gs_keys, only: most_steps
  use gs_kinds, only: dp, i8
  use gs_layout, only: layout_t
  use gs_marker_file, only: bytes_a_marker, define_markers, largest_stored_weight, plane_starts, read_markers, &
                            write_markers
  use gs_origin, only: origin_t
  use gs_origin_file, only: stored_origin
  use gs_patch, only: patch_t
  use gs_precision, only: precision_name
  use gs_random, only: hash, hash_reals
  use gs_route, only: route_t
  use gs_rows, only: new_rows, rows_t
  use gs_species, only: ions, species_t
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: write_checkpoint, read_checkpoint_header, checkpoint_bytes

  character(*), parameter :: content = "gyroshift checkpoint"

  type, public :: checkpoint_header_t
    character(:), allocatable :: deck  !< the text of the one that wrote it
    integer :: step = -1
    type(origin_t) :: origin
    real(dp) :: phi_per_weight = 0     !< phi_rms over weight_rms in the first row of its history
  end type checkpoint_header_t

  !> A checkpoint that is open to be read. It stays the same one, even if the run that wrote it writes another.
  type, public :: checkpoint_t
    type(checkpoint_header_t) :: header  !< on rank 0
    type(h5_file_t), private :: alone    !< on rank 0, for the history
    type(h5_file_t), private :: together
  contains
    procedure :: open, read, close
  end type checkpoint_t

contains

  pure function group_of(species) result(name)
    type(species_t), intent(in) :: species
    character(:), allocatable :: name

    name = "/"//species%name
    if (len(species%prefix) == 0) name = "/markers"
  end function group_of

  pure function checksum_name(species) result(name)
    type(species_t), intent(in) :: species
    character(:), allocatable :: name

    name = species%prefix//"checksum"
    if (len(species%prefix) == 0) name = "marker_checksum"
  end function checksum_name

  !> Without the history.
  pure integer(i8) function checkpoint_bytes(species, grid, saved_count)
    type(species_t), intent(in) :: species(:)
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: saved_count

    checkpoint_bytes = bytes_a_marker*sum(species%count) + 8_i8*(1 + saved_count)*grid%node_count*grid%plane_count
  end function checkpoint_bytes

  !> Collective, between steps. The file takes the place of the last one only once it is whole and on the disk.
  subroutine write_checkpoint(path, deck, step, layout, patch, species, phi, saved, zonal_gradient, history, error)
    character(*), intent(in) :: path, deck
    integer, intent(in) :: step
    type(layout_t), intent(in) :: layout
    type(patch_t), intent(in) :: patch
    type(species_t), intent(inout) :: species(:)
    real(dp), intent(in), contiguous :: phi(0:, -1:), saved(0:, 0:, :), zonal_gradient(:)
    type(rows_t), intent(in) :: history
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file
    integer(i8) :: start(0:layout%plane_count, size(species)), of_markers(size(species)), of_grid
    type(span_t) :: rings
    integer :: s, k, slot

    do s = 1, size(species)
      start(:, s) = plane_starts(layout, species(s)%markers)
      of_markers(s) = species(s)%markers%checksum(layout%world)
    end do
    of_grid = digest(layout, patch, step, start, phi, saved, zonal_gradient, history)
    if (layout%world%rank == 0) then
      call file%create(path, content, guarded=.false.)
      call file%set("/", "deck", deck)
      call file%set("/", "step", int(step, i8))
      call file%set("/", "precision", precision_name)
      call file%set("/", "history_precision", precision_of(history))
      call file%set("/", "weight_exponent", int(exponent(species(ions)%markers%weight_unit) - 1, i8))
      do s = 1, size(species)
        call file%set("/", checksum_name(species(s)), of_markers(s))
      end do
      call file%set("/", "grid_checksum", of_grid)
      call define_state(file, species, start, patch%node_count, size(saved, 3), zonal_gradient, history)
    end if
    call file%join(path, layout%world)
    do s = 1, size(species)
      call write_markers(file, group_of(species(s)), layout, start(:, s), species(s)%markers)
    end do
    rings = patch%part_of(patch%own, layout%intradomain%rank, layout%intradomain%size)
    associate (first => patch%start(rings%first), last => patch%finish(rings%last), skipped => patch%first(rings%first))
      do k = 0, layout%own_planes - 1
        call file%write("/phi", row_of(layout, k, 1), phi(first:last, k), skipped)
        do slot = 1, size(saved, 3)
          call file%write("/saved_phi", row_of(layout, k, slot), saved(first:last, k, slot), skipped)
        end do
      end do
    end associate
    call file%sync()
    call file%close()
    call layout%world%share_error(file%error)
    if (layout%world%rank == 0) call publish(path, .true., file%error)
    call error%adopt(file%error)
    call layout%world%share_error(error)
  end subroutine write_checkpoint

  !> Of an own plane in a dataset of potentials, from 0.
  pure integer(i8) function row_of(layout, k, slot)
    type(layout_t), intent(in) :: layout
    integer, intent(in) :: k, slot

    row_of = int(slot - 1, i8)*layout%plane_count + layout%first_plane + k
  end function row_of

  !> Collective. On rank 0, a hash of everything but the markers. A plane's hash runs through its patches in order.
  integer(i8) function digest(layout, patch, step, start, phi, saved, zonal_gradient, history)
    type(layout_t), intent(in) :: layout
    type(patch_t), intent(in) :: patch
    integer, intent(in) :: step
    integer(i8), intent(in) :: start(:, :)
    real(dp), intent(in), contiguous :: phi(0:, -1:), saved(0:, 0:, :), zonal_gradient(:)
    type(rows_t), intent(in) :: history
    integer(i8) :: planes(1), running(0:size(saved, 3))
    integer :: k, slot

    planes = 0
    associate (first => patch%start(patch%own%first), last => patch%finish(patch%own%last), patches => layout%radial)
      do k = layout%intradomain%rank, layout%own_planes - 1, layout%intradomain%size
        running = layout%first_plane + k
        call patches%from_lower(running)
        running = [hash_reals(running(0), phi(first:last, k)), &
                   (hash_reals(running(slot), saved(first:last, k, slot)), slot=1, size(saved, 3))]
        call patches%to_higher(running)
        do slot = 1, size(saved, 3)
          running(0) = hash(running(0), running(slot))
        end do
        if (patches%rank == patches%size - 1) planes = planes + shiftr(running(0), 16)
      end do
    end associate
    call layout%world%add_up(planes)
    digest = hash_reals(hash(planes(1), history%digest(original_series)), &
                        [real(step, dp), real(start, dp), zonal_gradient])
  end function digest

  subroutine define_state(file, species, start, node_count, saved_count, zonal_gradient, history)
    type(h5_file_t), intent(inout) :: file
    type(species_t), intent(in) :: species(:)
    integer(i8), intent(in), contiguous :: start(:, :)
    integer, intent(in) :: node_count, saved_count
    real(dp), intent(in), contiguous :: zonal_gradient(:)
    type(rows_t), intent(in) :: history
    integer :: s

    call file%add_group("/history")
    call store_history(file, "/history/", history)
    do s = original_series + 1, size(series)
      if (history%width(s) > 0) call file%set("/", name_of(s)//"_checksum", history%digest(s))
    end do
    call file%put("/zonal_gradient", shape(zonal_gradient), zonal_gradient, "T_i/(Z e R0)", &
                  "radial gradient of the zonal potential")
    associate (planes => size(start, 1, i8) - 1)
      call file%define("/phi", [int(node_count, i8), planes], as_double, "T_i/(Z e)", "potential by plane")
      if (saved_count > 0) then
        call file%define("/saved_phi", [int(node_count, i8), planes*saved_count], as_double, "T_i/(Z e)", &
                         "potential by stage, iteration and plane, for the electrons' next dphi/dt")
      end if
      do s = 1, size(start, 2)
        call file%define("/"//species(s)%prefix//"plane_start", [planes + 1], as_long, "1", &
                         "markers before those of each plane")
        call file%write("/"//species(s)%prefix//"plane_start", 0_i8, start(:, s))
        call define_markers(file, group_of(species(s)), start(planes + 1, s))
      end do
    end associate
  end subroutine define_state

  !> On any rank.
  type(checkpoint_header_t) function read_checkpoint_header(path, error) result(header)
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file

    call file%open(path, content)
    header = header_in(file)
    call file%close()
    call error%adopt(file%error)
  end function read_checkpoint_header

  type(checkpoint_header_t) function header_in(file) result(header)
    type(h5_file_t), intent(inout) :: file
    real(dp) :: phi(1), weight(1)
    integer(i8) :: step

    header%deck = file%text("deck")
    header%origin = stored_origin(file)
    step = file%whole("step")
    if (step < header%origin%step .or. step > most_steps) call file%damaged("its step is "//str(step))
    call file%read("/history/phi_rms", 0_i8, phi)
    call file%read("/history/weight_rms", 0_i8, weight)
    if (file%error%raised()) return
    header%step = int(step)
    if (weight(1) > 0) header%phi_per_weight = phi(1)/weight(1)
  end function header_in

  !> Collective. The ranks open the file by its name, so all have the same one only if that name has the same step
  !> before and after. Until `close`, paths must be absolute.
  subroutine open(self, path, world, error)
    class(checkpoint_t), intent(inout) :: self
    character(*), intent(in) :: path
    type(group_t), intent(in) :: world
    type(error_t), intent(inout) :: error
    integer, parameter :: most_tries = 10000
    character(:), allocatable :: absolute
    type(checkpoint_header_t) :: after
    type(error_t) :: unread
    integer :: try

    absolute = real_path(path)
    do try = 1, most_tries
      if (world%rank == 0) then
        call self%alone%open(path, content)
        self%header = header_in(self%alone)
        call error%adopt(self%alone%error)
      end if
      call world%share_error(error)
      if (error%raised()) return
      call self%together%open_together(path, world)
      if (world%rank == 0) after = read_checkpoint_header(absolute, unread)
      if (.not. world%anywhere(after%step /= self%header%step)) return
      call self%close()
    end do
    call error%refuse(path//" is replaced faster than it can be opened; stop the job that writes it")
  end subroutine open

  subroutine close(self)
    class(checkpoint_t), intent(inout) :: self

    call self%together%close()
    call self%alone%close()
  end subroutine close

  !> Collective. Everything must have the sizes of the deck in the header. A shift must follow.
  subroutine read(self, of_parent, layout, patch, routes, species, phi, saved, zonal_gradient, history, converted, &
                  error)
    class(checkpoint_t), intent(inout) :: self
    logical, intent(in) :: of_parent  !< its history is then only verified
    type(layout_t), intent(in) :: layout
    type(patch_t), intent(in) :: patch
    type(route_t), intent(in) :: routes(:)
    type(species_t), intent(inout) :: species(:)
    real(dp), intent(inout), contiguous :: phi(:, -1:), saved(:, 0:, :), zonal_gradient(:)
    type(rows_t), intent(inout) :: history
    logical, intent(out) :: converted  !< from the other precision
    type(error_t), intent(inout) :: error
    integer(i8) :: start(0:layout%plane_count, size(species)), of_markers(size(species)), of_grid
    integer(i8) :: expected(size(species) + 1)
    integer :: s, k, slot

    associate (file => self%together)
      if (layout%world%rank == 0) then
        if (of_parent) history = new_rows(fitted_to_parent(self%alone, "/history/", history%history_t))
        call read_history(self%alone, history)
        call file%error%adopt(self%alone%error)
      end if
      call layout%world%share_error(file%error)
      expected = [(file%whole(checksum_name(species(s))), s=1, size(species)), file%whole("grid_checksum")]
      converted = precision_in(file, "precision") /= precision_name
      call choose_unit(file, layout, converted, species)
      do s = 1, size(species)
        start(:, s) = read_starts(file, "/"//species(s)%prefix//"plane_start", layout%plane_count, species(s)%count)
        of_markers(s) = read_markers(file, group_of(species(s)), layout, routes, start(:, s), species(s)%markers)
        if (species(s)%markers%error%raised()) file%error = species(s)%markers%error
      end do
      do k = 0, layout%own_planes - 1
        call file%read("/phi", row_of(layout, k, 1), phi(:, k), patch%first(patch%held%first))
        do slot = 1, size(saved, 3)
          call file%read("/saved_phi", row_of(layout, k, slot), saved(:, k, slot), patch%first(patch%held%first))
        end do
      end do
      call file%read("/zonal_gradient", 0_i8, zonal_gradient)
      call layout%world%share_error(file%error)
      if (.not. file%error%raised()) then
        of_grid = digest(layout, patch, self%header%step, start, phi, saved, zonal_gradient, history)
        do s = 1, size(species)
          if (of_markers(s) == expected(s)) cycle
          call file%damaged("its "//species(s)%noun//"s differ from their checksum")
        end do
        if (of_grid /= expected(size(expected))) then
          if (layout%world%rank == 0) call file%damaged("its field or its history differs from their checksum")
        end if
      end if
      call error%adopt(file%error)
    end associate
    call layout%world%share_error(error)
  end subroutine read

  !> Collective. Empties the stores, and gives them the unit of weight that the file's markers need.
  subroutine choose_unit(file, layout, converted, species)
    type(h5_file_t), intent(inout) :: file
    type(layout_t), intent(in) :: layout
    logical, intent(in) :: converted
    type(species_t), intent(inout) :: species(:)
    real(dp) :: largest
    integer :: s

    do s = 1, size(species)
      call species(s)%markers%shrink(0)
    end do
    species%markers%weight_unit = 1
    if (converted) then
      largest = 0
      do s = 1, size(species)
        largest = max(largest, largest_stored_weight(file, group_of(species(s)), layout%world))
      end do
      call species(ions)%markers%fit_unit(largest)
    else if (file%has_attribute("weight_exponent")) then
      species(ions)%markers%weight_unit = scale(1.0_dp, int(min(max(file%whole("weight_exponent"), -1000_i8), 1000_i8)))
    end if
    species(ions + 1:)%markers%weight_unit = species(ions)%markers%weight_unit
  end subroutine choose_unit

  function read_starts(file, name, planes, count) result(start)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: name
    integer, intent(in) :: planes
    integer(i8), intent(in) :: count
    integer(i8) :: start(0:planes)

    start = 0
    call file%read(name, 0_i8, start)
    if (start(0) == 0 .and. start(planes) == count .and. all(start(1:) >= start(:planes - 1))) return
    call file%damaged("its counts of markers do not add up")
    start = 0
  end function read_starts

  !> Files that do not say are in double precision.
  function precision_in(file, attribute) result(name)
    type(h5_file_t), intent(inout) :: file
    character(*), intent(in) :: attribute
    character(:), allocatable :: name

    name = "double"
    if (file%has_attribute(attribute)) name = file%text(attribute)
    if (all(name /= [character(6) :: "single", "double", "mixed"])) call file%damaged("its "//attribute//" is unknown")
  end function precision_in

  subroutine read_history(file, history)
    type(h5_file_t), intent(inout) :: file
    type(rows_t), intent(inout) :: history
    integer :: s

    history%mixed = precision_in(file, "history_precision") /= precision_name
    call restore_history(file, "/history/", int(file%whole("step")) + 1, history)
    do s = original_series + 1, size(series)
      if (.not. file%has("/history/"//name_of(s))) cycle
      if (history%digest(s) /= file%whole(name_of(s)//"_checksum")) then
        call file%damaged("its "//name_of(s)//" differs from its checksum")
      end if
    end do
  end subroutine read_history
end module gs_checkpoint
