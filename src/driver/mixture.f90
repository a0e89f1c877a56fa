!> Checks a deck's profiles and impurities against its other keys.
module gs_mixture
  use gs_background, only: most_impurities
  use gs_composition, only: impurity_count
  use gs_deck, only: deck_t
  use gs_discharge, only: discharge_t
  use gs_equilibrium, only: equilibrium_t
  use gs_errors, only: error_t
  use gs_kinds, only: dp
  use gs_plasma, only: plasma_t
  use gs_settings, only: settings_t
  use gs_text, only: append, counted, rounded, split, str, string_t
  implicit none (type, external)
  private
  public :: take_keys, lists_agree, check_mixture

  character(*), parameter :: lists = "impurity_mass impurity_charge impurity_density impurity_temperature "// &
                             "impurity_micell impurity_kappan impurity_kappat"

contains

  !> The keys that profiles replace get their values of the middle between the walls, so that all else may read them.
  subroutine take_keys(deck, discharge, error, table)
    type(deck_t), intent(inout) :: deck
    type(discharge_t), intent(in) :: discharge
    type(error_t), intent(inout) :: error
    type(equilibrium_t), intent(in), optional :: table
    real(dp) :: walls(2), a, x

    walls = [deck%number("a0"), deck%number("a1")]
    if (walls(1) < discharge%ends(1) - 1.0e-9_dp .or. walls(2) > discharge%ends(2) + 1.0e-9_dp) then
      call error%refuse(deck%quoted("a0 a1")//": a wall lies beyond the profiles, which reach from r/a = "// &
                        rounded(discharge%ends(1), 4)//" to "//rounded(discharge%ends(2), 4))
    end if
    a = deck%number("a")
    if (present(table)) a = table%minor_radius
    x = sum(walls)/2
    call take("aion", discharge%mass(1))
    call take("qion", discharge%charge(1))
    call take("temperature", discharge%temperature(1)%at(x))
    call take("tite", discharge%temperature(1)%at(x)/discharge%electron_temperature%at(x))
    call take("edensity0", 1.0e-6_dp*discharge%electron_density%at(x))
    call take("kappan", anint(1.0e9_dp*discharge%electron_density%steepness(x)/a)/1.0e9_dp)
    call take("kappati", anint(1.0e9_dp*discharge%temperature(1)%steepness(x)/a)/1.0e9_dp)
    call take("kappate", anint(1.0e9_dp*discharge%electron_temperature%steepness(x)/a)/1.0e9_dp)
    if (discharge%minor_radius <= 0) return
    if (.not. present(table)) then
      call append(deck%warnings, "the profiles belong to a shaped equilibrium, and the deck has circles")
    else if (any(abs([a/discharge%minor_radius, table%q(a*x)/discharge%q%at(x)] - 1) > 0.02_dp)) then
      call error%refuse(deck%place(deck%values(deck%find("profiles"))%line)//"the profiles are of another "// &
                        "equilibrium, with a = "//rounded(discharge%minor_radius, 4)//" R0 and q = "// &
                        rounded(discharge%q%at(x), 4)//" in the middle, where the deck's has "//rounded(a, 4)// &
                        " and "//rounded(table%q(a*x), 4)//"; `gyroshift-post shot` makes the two together")
    end if
  contains
    !> It is rounded, so that every build finds the same.
    subroutine take(name, exact)
      character(*), intent(in) :: name
      real(dp), intent(in) :: exact
      character(:), allocatable :: text
      real(dp) :: value

      text = rounded(exact, 8)
      read (text, *) value
      if (abs(value) <= 0) value = 0  ! not -0
      associate (key => deck%table%keys(deck%find(name)), given => deck%values(deck%find(name))%numbers(1))
        if (.not. (value >= key%low .and. value <= key%high)) then
          call error%refuse(deck%quoted("a0 a1")//": the profiles give "//name//" = "//text//" in the middle; "// &
                            "allowed: "//key%allowed())
          return
        end if
        if (deck%given(name) .and. abs(given - value) > 1.0e-3_dp*max(abs(value), 1.0_dp)) then
          call append(deck%warnings, deck%quoted(name)//" has no effect: the profiles give "//rounded(value, 4)// &
                      " in the middle between the walls")
        end if
        given = value
      end associate
    end subroutine take
  end subroutine take_keys

  !> Whether each of the impurities' keys has one entry for each, or may be left out.
  logical function lists_agree(deck, settings, error, discharge)
    type(deck_t), intent(in) :: deck
    type(settings_t), intent(in) :: settings
    type(error_t), intent(inout) :: error
    type(discharge_t), intent(in), optional :: discharge
    integer, parameter :: needed = 3, first_gradient = 6
    type(string_t), allocatable :: names(:)
    character(:), allocatable :: owner
    integer :: before, count, k

    lists_agree = deck%sound(lists)
    if (.not. lists_agree) return
    before = error%problems
    allocate (names, source=split(lists, " "))
    count = impurity_count(settings, discharge)
    owner = "impurity_mass names "
    if (present(discharge) .and. size(settings%impurity_mass) == 0) owner = "the profiles name "
    if (count > most_impurities) then
      call error%refuse(deck%quoted("impurity_mass")//": there may be at most "//str(most_impurities)//" impurities")
    end if
    do k = 2, size(names)
      associate (name => names(k)%text, entries => size(deck%numbers(names(k)%text)))
        if (entries == 0 .and. k <= needed .and. size(settings%impurity_mass) > 0) then
          call error%refuse(deck%quoted("impurity_mass")//" needs "//name//" too")
        else if (entries > 0 .and. size(settings%impurity_mass) == 0 .and. (k == 2 .or. .not. present(discharge))) then
          call error%refuse(deck%quoted(name)//" needs impurity_mass too")
        else if (entries > 0 .and. k >= first_gradient .and. present(discharge)) then
          call error%refuse(deck%quoted(name)//", but the profiles set all gradients; leave it out")
        else if (entries > 0 .and. entries /= count) then
          call error%refuse(deck%quoted(name)//" has "//counted(entries, "value")//", and needs one for each "// &
                            "impurity; "//owner//str(count))
        end if
      end associate
    end do
    lists_agree = error%problems == before
  end function lists_agree

  !> Of the plasma that they make.
  subroutine check_mixture(deck, plasma, error)
    type(deck_t), intent(in) :: deck
    type(plasma_t), intent(in) :: plasma
    type(error_t), intent(inout) :: error
    real(dp), parameter :: least_share = 1.0e-3_dp
    real(dp), allocatable :: share(:)
    character(:), allocatable :: cause
    integer :: k

    cause = deck%quoted(trim(merge("impurity_density", "profiles        ", deck%given("impurity_density"))))
    share = -plasma%ions(1)%nodes%charge_density/plasma%electrons%nodes%charge_density
    if (minval(share) < least_share) then
      call error%refuse(cause//": the impurities carry "//rounded(1 - minval(share), 4)//" times the electrons' "// &
                        "charge, so the plasma cannot be neutral with main ions in it")
    end if
    if (size(plasma%ions) > 1 .and. plasma%collision_rate > 0) then
      call error%refuse(deck%quoted("tauii")//", but collisions between unlike species are not modelled; leave out "// &
                        "tauii, or the impurities with an impurity_density of 0")
    end if
    do k = 1, size(plasma%ions)
      associate (ions => plasma%ions(k))
        if (plasma%rho > plasma%minor_radius) exit  ! which has a message of its own
        if (plasma%rho*ions%gyroradius()*sqrt(ions%hottest()) <= plasma%minor_radius) cycle
        call error%refuse(deck%quoted("r0 b0")//": where they are hottest, the orbits of the ions of charge "// &
                          rounded(ions%charge*deck%number("qion"), 3)//" do not fit in the plasma")
      end associate
    end do
  end subroutine check_mixture
end module gs_mixture
