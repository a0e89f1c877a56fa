!> Two short runs that use every term of the equations, and the values that they must give with any compiler and
!> instruction set. `gyroshift selftest print_values=1` prints the tables below, should the model ever change.
module gs_stored_values
  use gs_errors, only: error_t
  use gs_group, only: group_t
  use gs_kinds, only: dp
  use gs_precision, only: is_single
  use gs_problem, only: parse_problem, problem_t
  use gs_simulation, only: simulation_t
  use gs_text, only: rounded, str, string_t
  implicit none (type, external)
  private
  public :: check_stored_values

  integer, parameter :: planes = 12, steps = 10, value_count = 8
  real(dp), parameter :: tolerance = merge(1.0e-4_dp, 1.0e-6_dp, is_single)
  character(*), parameter :: common_keys = "&input_parameters r0=18 mpsi=16 mthetamax=96 micell=3 tstep=0.4 "// &
    "nbound=2 tite=0.8 flow0=0.1 flow1=-0.2 flow2=0.3 q1=0.1 nmode=3,2 ndiag=5 poisson_rtol=1e-12 "
  character(40), parameter :: run_keys(2) = [character(40) :: "nonlinear=1 paranl=1 amplitude=0.3", "nonlinear=0"]
  character(14), parameter :: value_names(value_count) = [character(14) :: "phi_rms", "weight_rms", "chi_i", &
    "mode_real", "mode_imag", "mode_real(2)", "zonal_gradient", "heat_flux"]

  real(dp), parameter :: stored(value_count, size(run_keys)) = reshape([ &
    0.0124643080420_dp, 0.240981506454_dp, 0.00917861831597_dp, 0.00257604303851_dp, &
    -4.76409945751e-4_dp, -0.00130166147448_dp, 0.138280275983_dp, 3.67183670559e-5_dp, &
    3.79682569339e-5_dp, 8.02359069561e-4_dp, 7.38329440863e-8_dp, 9.59926445085e-6_dp, &
    -1.54769692141e-6_dp, -7.56378630366e-6_dp, 0.00111551196241_dp, -6.36407557636e-11_dp], shape(stored))

contains

  !> Collective, on any number of ranks. The error names each value that is off.
  subroutine check_stored_values(world, shifter, kernels, show, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: shifter, kernels
    logical, intent(in) :: show
    type(error_t), intent(inout) :: error
    real(dp) :: values(value_count)
    integer :: run, i

    do run = 1, size(run_keys)
      call short_run(world, shifter, run_keys(run)//" kernels="//kernels, values, error)
      if (error%raised()) return
      if (show) then
        do i = 1, value_count, 4
          call world%say("    "//rounded(values(i), 12)//"_dp, "//rounded(values(i + 1), 12)//"_dp, "// &
                         rounded(values(i + 2), 12)//"_dp, "//rounded(values(i + 3), 12)//"_dp, &")
        end do
        cycle
      end if
      do i = 1, value_count
        if (abs(values(i) - stored(i, run)) <= tolerance*abs(stored(i, run))) cycle
        call error%fail("with "//trim(run_keys(run))//", "//trim(value_names(i))//" is "//rounded(values(i), 9)// &
                        " instead of "//rounded(stored(i, run), 9))
      end do
    end do
  end subroutine check_stored_values

  subroutine short_run(world, shifter, keys, values, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: shifter, keys
    real(dp), intent(out) :: values(value_count)
    type(error_t), intent(inout) :: error
    type(problem_t) :: problem
    type(simulation_t) :: sim
    type(string_t) :: no_overrides(0)
    integer :: domains, d

    values = 0
    domains = maxval([(d, d=1, planes)], [(mod(planes, d) + mod(world%size, d) == 0, d=1, planes)])
    call parse_problem("stored values", common_keys//keys//" mzetamax="//str(planes)//" npartdom="// &
                       str(world%size/domains)//" /", no_overrides, world%size, problem, error)
    if (error%raised()) return
    call sim%prepare(problem, world, error)
    if (.not. error%raised()) call sim%use_shifter(shifter, error)
    if (.not. error%raised()) call sim%load(error)
    if (.not. error%raised()) call sim%advance_by(steps, error)
    if (.not. error%raised()) then
      associate (row => sim%diagnostics%row)
        values = [row%phi_rms, row%weight_rms, row%chi, row%mode_real(1), row%mode_imag(1), row%mode_real(2), &
                  row%zonal_gradient(9), row%heat_flux(5)]
      end associate
    end if
    call sim%release()
  end subroutine short_run
end module gs_stored_values
