!> The choice between the two kinds of kernel. plain/plain.f90 explains the arguments. A call takes a run of markers on
!> one thread, and knows no layout, timer or deck.
module gs_kernels
  use gs_kinds, only: i8
  use gs_operands, only: gathered_field_t, motion_t, seen_t
  use gs_plain, only: plain_deposit, plain_push
  use gs_precision, only: block_size, is_single, wp
  use gs_tables, only: tables_t
  use gs_vector, only: vector_deposit, vector_push
  implicit none (type, external)
  private
  public :: most_weight_bits

  integer, parameter, public :: run_length = 16*block_size  !< markers that stay in the cache after a call

  character(*), parameter, public :: beyond_ghosts = "a marker's gyro-ring reaches beyond the ghost rings of its "// &
    "radial domain, so it is far hotter than any that this deck can have; continue with nradial_dom=1"

  type, public :: kernels_t
    type(tables_t) :: tables
    logical :: plain = .false.
  contains
    procedure, non_overridable :: deposit, push
  end type kernels_t

contains

  !> Of a weight in quanta. A term must fit the whole numbers that it is rounded to, and a gyro-ring's are quarters.
  pure integer function most_weight_bits(gyro_averaged)
    logical, intent(in) :: gyro_averaged

    most_weight_bits = merge(30, 48, is_single) + merge(2, 0, gyro_averaged)
  end function most_weight_bits

  subroutine deposit(self, m, now, first, last, markers, quanta, origin, charge, astray)
    class(kernels_t), intent(in) :: self
    type(motion_t), intent(in) :: m
    integer, intent(in) :: now, first, last, origin(2)
    real(wp), intent(in), contiguous :: markers(:, :)
    real(wp), intent(in) :: quanta
    integer(i8), intent(inout), contiguous :: charge(:, :, :, :)
    logical, intent(inout) :: astray

    if (self%plain) then
      call plain_deposit(self%tables%geometry_t, m, now, first, last, markers, quanta, origin, charge, astray)
    else
      call vector_deposit(self%tables, m, now, first, last, size(markers, 1)/block_size, markers, quanta, origin, &
                          charge, astray)
    end if
  end subroutine deposit

  subroutine push(self, m, background, stage, first, last, markers, field, largest, astray, seen)
    class(kernels_t), intent(in) :: self
    type(motion_t), intent(in) :: m
    real(wp), intent(in), contiguous :: background(:, :)
    integer, intent(in) :: stage, first, last
    real(wp), intent(inout), contiguous :: markers(:, :)
    type(gathered_field_t), intent(in) :: field
    real(wp), intent(inout) :: largest
    logical, intent(inout) :: astray
    type(seen_t), intent(out), optional :: seen(first:last)

    if (self%plain) then
      call plain_push(self%tables%geometry_t, m, background, stage, first, last, markers, field%values, field%zonal, &
                      largest, astray, seen)
    else
      call vector_push(self%tables, m, background, stage, first, last, size(markers, 1)/block_size, markers, &
                       field%values, field%zonal, largest, astray, seen)
    end if
  end subroutine push
end module gs_kernels
