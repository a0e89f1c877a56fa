!> Each check of the verdict fails on its own fault, and on no other.
program test_verdict
  use, intrinsic :: ieee_arithmetic, only: ieee_quiet_nan, ieee_value
  use gs_kinds, only: dp
  use gs_marker, only: marker_t
  use gs_simulation, only: simulation_t
  use gs_species, only: ions
  use gs_verdict, only: new_verdict, verdict_t
  use plain_model, only: model_t
  use test_checks, only: check, finish_tests, start_tests
  use test_fixtures, only: advance, electrons, start
  implicit none (type, external)

  call start_tests()
  call expect("no fault", "")
  call expect("a lost ion", "markers identities")
  call expect("an electron twice", "identities")
  call expect("charge from nowhere", "charge")
  call expect("a poor solve", "poisson_residual")
  call expect("a weight that is NaN", "finite")
  call expect("a potential that is NaN", "finite")
  call finish_tests()

contains

  subroutine expect(fault, failing)
    character(*), intent(in) :: fault, failing
    character(16), parameter :: checks(5) = [character(16) :: "markers", "identities", "charge", "poisson_residual", &
                                             "finite"]
    type(simulation_t) :: sim
    type(model_t) :: model
    type(verdict_t) :: verdict
    integer :: i

    call start("nhybrid=1 ncycle=1 aelectron=0.05", sim, model)
    call advance(sim, 2)
    call commit(fault, sim)
    verdict = new_verdict(sim, "")
    call check(fault//": "//verdict%line(), &
               verdict%status == merge("failed    ", "invariants", len(failing) > 0) .and. &
               all([((index(verdict%reason, "check of "//trim(checks(i))) > 0) .eqv. &
                     (index(failing, trim(checks(i))) > 0), i=1, size(checks))]))
    call sim%release()
  end subroutine expect

  subroutine commit(fault, sim)
    character(*), intent(in) :: fault
    type(simulation_t), intent(inout) :: sim
    type(marker_t) :: m

    select case (fault)
    case ("a lost ion")
      call sim%species(ions)%markers%shrink(sim%species(ions)%markers%count() - 1)
    case ("an electron twice")
      call sim%species(electrons)%markers%set(2, sim%species(electrons)%markers%get(1))
    case ("charge from nowhere")
      call sim%charge%ledger%give(0, -2.0_dp**30, 0)  ! a millionth of one large weight
    case ("a poor solve")
      sim%poisson%largest_residual = 2*sim%poisson%allowed_residual
    case ("a weight that is NaN")
      m = sim%species(ions)%markers%get(3)
      m%weight = ieee_value(m%weight, ieee_quiet_nan)
      call sim%species(ions)%markers%set(3, m)
    case ("a potential that is NaN")
      sim%phi(50, 1) = ieee_value(1.0_dp, ieee_quiet_nan)
    case default
    end select
  end subroutine commit
end program test_verdict
