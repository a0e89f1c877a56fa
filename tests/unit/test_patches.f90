!> The radial cut: every ring has one owner, and the ghosts reach as far as any marker's gyro-ring.
program test_patches
  use gs_cut, only: patches_fit, patches_of
  use gs_exact_sum, only: add_wide, wide_total, wide_words
  use gs_kernels, only: kernels_t
  use gs_kinds, only: dp, i8
  use gs_operands, only: all_columns, mu, psi, start, theta
  use gs_patch, only: new_patch, rings_t
  use gs_precision, only: block_size, wp
  use gs_problem, only: problem_t
  use gs_rank_kernels, only: new_kernels
  use gs_species, only: ions
  use test_checks, only: check, check_close, finish_tests, start_tests
  use test_fixtures, only: noise, problem_of
  implicit none (type, external)

  call start_tests()
  call cuts("mpsi=37 mthetamax=200 r0=80")
  call cuts("mpsi=101 mthetamax=64 r0=60 a0=0.02 umax=5")
  call cuts("mpsi=720 mthetamax=5120 r0=745.6 aion=1 qion=1")
  call wide_sums()
  call finish_tests()

contains

  subroutine cuts(keys)
    character(*), intent(in) :: keys
    integer, parameter :: counts(*) = [1, 2, 3, 7, 16, 64]
    type(problem_t) :: problem
    type(rings_t), allocatable :: rings(:)
    logical :: tiled, covered, noticed
    integer :: c, p

    problem = problem_of(keys)
    tiled = .true.
    covered = .true.
    noticed = .true.
    do c = 1, size(counts)
      if (.not. patches_fit(problem%plasma, problem%grid, counts(c))) cycle
      rings = patches_of(problem%plasma, problem%grid, counts(c))
      tiled = tiled .and. all([rings%own%first, problem%grid%last_ring + 1] == [0, rings%own%last + 1])
      do p = 0, counts(c) - 1
        if (strays(problem, p, counts(c), 1.0_dp)) covered = .false.
        if (p == 0 .or. rings(p + 1)%reached%first == 0) cycle
        if (.not. strays(problem, p, counts(c), 4.0_dp)) noticed = .false.
      end do
    end do
    call check(keys//": every ring has one owner", tiled)
    call check("the hottest markers on a patch's edges stay within its ghosts", covered)
    call check("and one that is four times as hot is noticed", noticed)
  end subroutine cuts

  logical function strays(problem, index, count, heat)
    type(problem_t), intent(in) :: problem
    integer, intent(in) :: index, count
    real(dp), intent(in) :: heat  !< over that of the hottest marker that can be loaded
    type(kernels_t) :: kernels
    real(wp) :: markers(block_size, all_columns)
    integer(i8), allocatable :: cells(:, :, :, :)
    real(dp) :: edge(2)
    integer :: i

    associate (walls => problem%plasma%wall_psi(), p => problem%plasma)
      edge = walls(1) + (walls(2) - walls(1))*[index, index + 1]/count
      if (index == 0) edge(1) = walls(1)/4
      markers = 0
      markers(:, psi) = real([(edge, i=1, block_size/2)], wp)
      markers(:, theta) = [([2, 2]*real(i, wp)/block_size, i=0, block_size/2 - 1)]
      markers(:, mu) = real(heat*p%velocity_cutoff**2*(1 + p%outer_wall), wp)
      kernels = new_kernels(p, new_patch(p, problem%grid, index, count), 0, 1, command_argument_count() > 0)
      allocate (cells(2, 2, kernels%tables%slots, 1), source=0_i8)
      strays = .false.
      call kernels%deposit(problem%species(ions)%motion(p), start, 1, block_size, markers, 1.0_wp, [0, 0], cells, &
                           strays)
    end associate
  end function strays

  subroutine wide_sums()
    integer(i8), dimension(wide_words) :: forward, backward
    real(dp) :: terms(300)
    integer :: power, i

    do power = -280, 280, 140
      terms = 10**(power + 8*noise(size(terms)))
      forward = 0
      backward = 0
      do i = 1, size(terms)
        call add_wide(forward, terms(i))
        call add_wide(backward, terms(size(terms) + 1 - i))
      end do
      call check("a wide sum is the same in any order", all(forward == backward))
      call check_close("and is the sum", wide_total(forward), sum(terms), 1.0e-14_dp)
    end do
  end subroutine wide_sums
end program test_patches
