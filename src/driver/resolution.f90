!> Whether a deck's grid and time step can give the answers of its model. docs/resolution.md has the measurements.
!>
!> gyroshift-post holds a measured growth rate to the same rule, in resolution.py; a test keeps the two equal.
module gs_resolution
  use gs_background, only: main_ion, maxwellian_t
  use gs_deck, only: deck_t
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_plasma, only: plasma_t
  use gs_settings, only: settings_t
  use gs_species, only: species_t
  use gs_surface, only: stretch_t
  use gs_text, only: append, only_if, rounded, str
  implicit none (type, external)
  private
  public :: warn_if_coarse

  !> Of a converged growth rate: the error that is allowed, and that at which advice aims.
  real(dp), parameter :: allowed = 0.1_dp, advised = 0.08_dp

  integer, parameter :: rings = 1, nodes = 2, planes = 3, step = 4, passes = 5, ion_markers = 6, electron_markers = 7, &
                        impurity_markers = 8
  character(15), parameter :: key_names(*) = [character(15) :: "mpsi", "mthetamax", "mzetamax", "dt", "nhybrid", &
                                              "micell", "mecell", "impurity_micell"]

contains

  subroutine warn_if_coarse(deck, settings, plasma, grid, species)
    type(deck_t), intent(inout) :: deck
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(species_t), intent(in) :: species(:)
    real(dp) :: steepest, envelope(size(grid%radius))
    integer :: s

    steepest = maxval(drive(species, species%maxwellian_t))
    envelope = exp(-min(abs(grid%radius - plasma%envelope_centre)*plasma%envelope_sharpness, 2.0_dp)**6)
    call check_step(deck, plasma, max(steepest, maxval([(envelope*drive(species(s), species(s)%at(grid%radius)), &
                                                         s=1, size(species))])))
    if (settings%nhybrid > 0) call check_substep(deck, settings, plasma, grid, species(size(species)))
    if (plasma%zonal_start) then
      call check_zonal_wave(deck, settings, grid)
      return
    end if
    call check_cells(deck, plasma, grid)
    if (.not. plasma%nonlinear) then
      call check_modes(deck, settings, plasma, grid, species, steepest)
    else if (settings%nhybrid == 1) then
      call append(deck%warnings, "with nhybrid = 1 the electrons' modes grow about a third too slowly; set nhybrid=2")
    end if
  end subroutine warn_if_coarse

  !> The steeper gradient at one radius. A trace drives nothing.
  elemental real(dp) function drive(species, there)
    type(species_t), intent(in) :: species
    type(maxwellian_t), intent(in) :: there

    drive = max(abs(there%temperature_gradient), abs(there%density_gradient)) &
            *merge(1.0_dp, min(2*abs(species%charge_density), 1.0_dp), species%number == main_ion)
  end function drive

  !> The midpoint rule must follow the geodesic acoustic mode and the drift waves, which hot electrons make faster.
  subroutine check_step(deck, plasma, steepest)
    type(deck_t), intent(inout) :: deck
    type(plasma_t), intent(in) :: plasma
    real(dp), intent(in) :: steepest
    real(dp) :: longest

    longest = 1/max(5.0_dp, 2*sqrt(3.5_dp + 2/plasma%tau), steepest*max(1.0_dp, 0.5_dp/sqrt(plasma%tau))) &
              /maxval(plasma%ions%speed()*sqrt(plasma%ions%hottest()))
    if (plasma%dt <= longest) return
    call append(deck%warnings, "the time step, "//rounded(plasma%dt, 3)//" R0/v_ti, is too coarse for the physics"// &
                only_if(plasma%tau < 0.7_dp, " at this tite")//"; lower tstep or dt to bring it below "// &
                rounded(longest, 3))
  end subroutine check_step

  !> A substep must be short beside the bounce of a thermal electron, whose frequency is about c sqrt(r)/q.
  subroutine check_substep(deck, settings, plasma, grid, species)
    type(deck_t), intent(inout) :: deck
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(species_t), intent(in) :: species
    real(dp), parameter :: most_phase = 0.1_dp
    real(dp) :: phase

    phase = species%speed()*species%dt*maxval(sqrt(grid%radius*species%hotness(grid%radius)) &
                                              /plasma%equilibrium%q(grid%radius))
    if (phase <= most_phase) return
    call append(deck%warnings, "ncycle = "//str(settings%ncycle)//" is too small for the electrons' "// &
                "orbits: a substep is "//rounded(phase, 2)//" radians of a bounce; raise it to "// &
                str(ceiling(settings%ncycle*phase/most_phase, i8)))
  end subroutine check_substep

  subroutine check_zonal_wave(deck, settings, grid)
    type(deck_t), intent(inout) :: deck
    type(settings_t), intent(in) :: settings
    type(grid_t), intent(in) :: grid

    if (grid%last_ring < 8*settings%radial_mode) then
      call append(deck%warnings, "the grid is too coarse for the zonal wave; raise mpsi to 8 times radial_mode")
    end if
    if (settings%nbound > 0) then
      call append(deck%warnings, deck%quoted("nbound")//" tapers the zonal wave and moves its residual; leave it out")
    end if
  end subroutine check_zonal_wave

  subroutine check_cells(deck, plasma, grid)
    type(deck_t), intent(inout) :: deck
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, parameter :: angles = 32
    type(stretch_t) :: metric(angles)
    real(dp) :: cell
    integer :: j

    associate (r => grid%radius(grid%last_ring/2), nodes => grid%nodes(grid%last_ring/2))
      metric = plasma%equilibrium%stretch(r, [(j*two_pi/angles, j=1, angles)])
      cell = maxval(max(grid%spacing/metric%across, two_pi*r/(nodes*metric%along)))/plasma%rho
    end associate
    if (cell <= 2) return
    call append(deck%warnings, "the grid is too coarse for the physics: a cell is "//rounded(cell, 3)// &
                " gyroradii across, and turbulence needs at most 2; raise mpsi and mthetamax, or lower r0")
  end subroutine check_cells

  !> Before the run, the growth rate is taken to be that of the Cyclone case, in proportion to the gradient.
  subroutine check_modes(deck, settings, plasma, grid, species, steepest)
    type(deck_t), intent(inout) :: deck
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(species_t), intent(in) :: species(:)
    real(dp), intent(in) :: steepest
    integer, allocatable :: n(:)
    character(:), allocatable :: advice
    real(dp) :: given(size(key_names)), keys(size(key_names)), gamma, error, fastest, noise(2)
    integer :: i, k

    allocate (n, source=abs(settings%nmode))
    if (any(n /= n(1))) then
      call append(deck%warnings, "with several n in a linear run, the noise of the strongest swamps the others; "// &
                  "run each nmode alone")
    end if
    given = [real(dp) :: settings%mpsi, settings%mthetamax, settings%mzetamax, plasma%dt, settings%nhybrid, &
             settings%micell, merge(settings%mecell, 1, settings%nhybrid > 0), 1]
    fastest = maxval(plasma%ions%speed())
    noise = [sum(plasma%ions%charge_density**2), 0.0_dp]  ! of the markers that follow micell, and of the others
    if (size(settings%impurity_micell) > 0) then
      given(impurity_markers) = minval(settings%impurity_micell)
      noise = [plasma%ions(1)%charge_density**2, sum(plasma%ions(2:)%charge_density**2)]
    end if
    gamma = merge(0.06_dp, 0.035_dp, given(passes) > 0)*steepest
    do i = 1, size(n)
      error = combined(errors(given, n(i)))
      if (gamma <= 0 .or. error <= allowed*(gamma + error) .or. any(n(:i - 1) == n(i))) cycle
      keys = given
      do while (combined(errors(keys, n(i))) > advised*(gamma + min(error, gamma)))
        call refine(keys, maxloc(errors(keys, n(i)), dim=1))
      end do
      advice = ""
      do k = 1, size(keys)
        if (k == step .and. keys(k) < given(k)) advice = advice//" dt="//rounded(keys(k), 3)
        if (k /= step .and. keys(k) > given(k)) then
          advice = advice//" "//trim(key_names(k))//"="//str(nint(min(keys(k), 1.0e9_dp)))
          if (k == impurity_markers) then
            advice = advice//repeat(","//str(nint(min(keys(k), 1.0e9_dp))), size(settings%impurity_micell) - 1)
          end if
        end if
      end do
      call append(deck%warnings, "n = "//str(n(i))//" is not resolved: a growth rate near "//rounded(gamma, 2)// &
                  " would be off by about "//str(nint(100*error/(gamma + error)))//"%; set"//advice)
    end do
  contains
    !> What each key takes from the growth rate, in v_ti/R0.
    pure function errors(keys, n)
      real(dp), intent(in) :: keys(:)
      integer, intent(in) :: n
      real(dp) :: errors(size(keys)), q, k, cells

      q = plasma%equilibrium%q(grid%radius(grid%last_ring/2))
      k = n*q/grid%radius(grid%last_ring/2)
      errors(rings) = (0.005_dp + 0.06_dp*gamma)*(k*(plasma%outer_wall - plasma%inner_wall)/keys(rings))**2
      errors(nodes) = (0.1_dp + 0.15_dp*k*plasma%rho)*(k*two_pi*plasma%outer_wall/keys(nodes))**2
      errors(planes) = 0.04_dp*gamma*(two_pi/(q*keys(planes)))**2
      errors(step) = 0.07_dp*(keys(step)*fastest)**2 + 0.2_dp*keys(step)**5/plasma%tau**3
      associate (last => species(size(species)))
        if (last%hybrid .and. .not. last%trapped) then
          errors(step) = errors(step) + 3*gamma*(last%speed()*last%dt*keys(step)/(q*given(step)))**3
        end if
      end associate
      errors(passes) = merge(0.45_dp*gamma*0.05_dp**(max(keys(passes), 1.0_dp) - 1), 0.0_dp, keys(passes) > 0)
      cells = grid%marker_count(1)*product(keys(:planes)/given(:planes))
      errors(ion_markers) = 8*gamma*sqrt(noise(1)/(cells*keys(ion_markers)))
      errors(impurity_markers) = 8*gamma*sqrt(noise(2)/(cells*keys(impurity_markers)))
      errors(electron_markers) = merge(27*gamma/sqrt(cells*keys(electron_markers)), 0.0_dp, keys(passes) > 0)
    end function errors
  end subroutine check_modes

  !> The markers' errors are random, and the others all lower the rate.
  pure real(dp) function combined(errors)
    real(dp), intent(in) :: errors(:)

    combined = norm2([sum(errors(:passes)), errors(ion_markers:)])
  end function combined

  !> The planes double, so that the same ranks fit, and the nodes stay even.
  pure subroutine refine(keys, k)
    real(dp), intent(inout) :: keys(:)
    integer, intent(in) :: k
    real(dp) :: finer(size(keys))

    finer = [aint(1.25_dp*keys(rings)) + 1, 2*aint(0.625_dp*keys(nodes)) + 2, 2*keys(planes), keys(step)/2, &
             keys(passes) + 1, 2*keys(ion_markers:)]
    keys(k) = finer(k)
  end subroutine refine
end module gs_resolution
