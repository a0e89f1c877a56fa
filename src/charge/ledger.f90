!> The charge that markers have given and the charge that nodes have got, in the quanta of each deposit. It only serves
!> the verdict, so its sums need not be exact. To cost next to nothing, it takes the first deposit and every seventh.
module gs_ledger
  use gs_group, only: group_t
  use gs_kinds, only: dp, i8
  use gs_precision, only: wp
  implicit none (type, external)
  private
  public :: rough_sum

  integer, parameter :: terms_a_marker = 32  !< each of which is rounded to a quantum
  integer, parameter :: period = 7           !< a prime, so that the stages and species take turns

  !> Of one rank. Only the sums over all ranks balance.
  type, public :: ledger_t
    logical :: open = .false.         !< to this deposit
    integer, private :: turn = 0
    real(dp), private :: surplus = 0, markers = 0
    real(dp), private :: fullest = 0  !< what they would have given if all had the largest weight
  contains
    procedure :: next_deposit, give, receive, balance
  end type ledger_t

contains

  subroutine next_deposit(self)
    class(ledger_t), intent(inout) :: self

    self%open = self%turn == 0
    self%turn = mod(self%turn + 1, period)
  end subroutine next_deposit

  pure real(dp) function rough_sum(weights) result(total)
    real(wp), intent(in), contiguous :: weights(:)
    integer :: i

    total = 0
    !$omp simd reduction(+:total)
    do i = 1, size(weights)
      total = total + weights(i)
    end do
  end function rough_sum

  !> So many markers have given this charge, and none over 2^bits.
  subroutine give(self, markers, charge, bits)
    class(ledger_t), intent(inout) :: self
    integer, intent(in) :: markers, bits
    real(dp), intent(in) :: charge

    self%surplus = self%surplus - charge
    self%markers = self%markers + markers
    self%fullest = self%fullest + scale(real(markers, dp), bits)
  end subroutine give

  subroutine receive(self, nodes)
    class(ledger_t), intent(inout) :: self
    integer(i8), intent(in), contiguous :: nodes(:)
    real(dp) :: total
    integer :: i

    total = 0
    !$omp parallel do simd reduction(+:total) if (parallel: size(nodes) > 2**16)
    do i = 1, size(nodes)
      total = total + real(nodes(i), dp)
    end do
    self%surplus = self%surplus + total
  end subroutine receive

  !> Collective. The charge that was made or lost, and what rounding can account for, as shares of the fullest.
  subroutine balance(self, world, found, limit)
    class(ledger_t), intent(in) :: self
    type(group_t), intent(in) :: world
    real(dp), intent(out) :: found, limit
    real(dp) :: fullest

    fullest = max(world%mean(self%fullest), 1.0_dp)
    found = abs(world%mean(self%surplus))/fullest
    limit = 2*epsilon(1.0_wp) + terms_a_marker*world%mean(self%markers)/fullest
  end subroutine balance
end module gs_ledger
