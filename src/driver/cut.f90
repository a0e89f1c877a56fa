!> How a problem is cut among ranks, and which cuts fit it.
module gs_cut
  use gs_deck, only: deck_t
  use gs_errors, only: error_t
  use gs_grid, only: grid_t
  use gs_kinds, only: dp, i8
  use gs_markers, only: most_markers
  use gs_patch, only: rings_of, rings_t
  use gs_plasma, only: plasma_t
  use gs_settings, only: settings_t
  use gs_text, only: append, grouped, joined, only_if, rounded, str, string_t
  implicit none (type, external)
  private
  public :: cut_of, divisors, patches_of, patches_fit, within_limits, check_ranks, check_patches, check_limits

  integer, parameter :: most_plane_nodes = 2**27   !< so that PETSc's 32-bit indices can count a matrix's entries
  integer, parameter :: most_domain_nodes = 2**30  !< with two halo planes; a stencil's offsets may have 32 bits
  character(*), parameter, public :: size_keys = "mpsi mthetamax mzetamax"

  type, public :: cut_t
    integer :: domains = 1, patches = 1, parts = 1
    logical :: distributed = .false.  !< poisson_layout
  contains
    procedure :: ranks, size_of, keys, poisson_layout
  end type cut_t

contains

  !> The deck's, on so many ranks.
  pure type(cut_t) function cut_of(settings, ranks) result(cut)
    type(settings_t), intent(in) :: settings
    integer, intent(in) :: ranks

    cut = cut_t(max(ranks/settings%nradial_dom/settings%npartdom, 1), settings%nradial_dom, settings%npartdom, &
                settings%poisson_layout == "distributed")
  end function cut_of

  elemental integer(i8) function ranks(self)
    class(cut_t), intent(in) :: self

    ranks = int(self%domains, i8)*self%patches*self%parts
  end function ranks

  !> Of a group, by its name in `layout_t`.
  pure integer(i8) function size_of(self, group)
    class(cut_t), intent(in) :: self
    character(*), intent(in) :: group

    size_of = product(int([self%domains, self%patches, self%parts], i8), &
                      [group == "toroidal" .or. group == "shell", group == "radial", &
                       group == "intradomain" .or. group == "shell"] .or. group == "world")
  end function size_of

  !> The overrides that ask for it.
  pure function keys(self)
    class(cut_t), intent(in) :: self
    character(:), allocatable :: keys

    keys = "nradial_dom="//str(self%patches)//" npartdom="//str(self%parts)//" poisson_layout="//self%poisson_layout()
  end function keys

  pure function poisson_layout(self)
    class(cut_t), intent(in) :: self
    character(:), allocatable :: poisson_layout

    poisson_layout = trim(merge("distributed", "plane      ", self%distributed))
  end function poisson_layout

  pure function divisors(number)
    integer, intent(in) :: number
    integer, allocatable :: divisors(:)
    integer :: i

    divisors = pack([(i, i=1, number)], [(mod(number, i) == 0, i=1, number)])
  end function divisors

  pure function patches_of(plasma, grid, count) result(patches)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: count
    type(rings_t) :: patches(count)
    integer :: p

    patches = [(rings_of(plasma, grid, p, count), p=0, count - 1)]
  end function patches_of

  !> Every patch must own a ring that is no wall. The outermost are the narrowest.
  pure logical function patches_fit(plasma, grid, count)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: count
    type(rings_t) :: rings
    integer :: p

    patches_fit = .false.
    do p = count - 1, 0, -1
      rings = rings_of(plasma, grid, p, count)
      if (rings%interior%last < rings%interior%first) return
    end do
    patches_fit = .true.
  end function patches_fit

  subroutine check_patches(deck, settings, plasma, grid, error)
    type(deck_t), intent(in) :: deck
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(error_t), intent(inout) :: error
    integer :: count

    do count = settings%nradial_dom, 2, -1
      if (patches_fit(plasma, grid, count)) exit
    end do
    if (count == settings%nradial_dom) return
    call error%refuse(deck%quoted("mpsi nradial_dom")// &
                      ": the cut does not fit, since a radial domain would have no "// &
                      "ring of its own; the nearest that fits: nradial_dom="//str(count))
  end subroutine check_patches

  subroutine check_ranks(deck, settings, ranks, error)
    type(deck_t), intent(in) :: deck
    type(settings_t), intent(in) :: settings
    integer, intent(in) :: ranks
    type(error_t), intent(inout) :: error
    integer(i8), allocatable :: fitting(:)
    type(string_t), allocatable :: nearest(:)
    character(:), allocatable :: radial
    integer, allocatable :: domains(:)
    integer :: patches

    if (deck%sound("imbalance_rank") .and. settings%imbalance_rank >= ranks) then
      call error%refuse(deck%quoted("imbalance_rank")//", but the ranks count from 0 to "//str(ranks - 1))
    end if
    if (.not. deck%sound("mzetamax npartdom nradial_dom")) return
    patches = settings%nradial_dom
    domains = divisors(settings%mzetamax)
    fitting = int(domains, i8)*settings%npartdom*patches
    if (any(fitting == ranks)) return
    if (any(fitting < ranks)) call append(nearest, str(maxval(fitting, fitting < ranks)))
    if (any(fitting > ranks)) call append(nearest, str(minval(fitting, fitting > ranks)))
    radial = only_if(patches > 1, "nradial_dom ")
    call error%refuse(deck%quoted("mzetamax "//radial//"npartdom")//": a rank count of "//str(ranks)// &
                      " does not fit. "// &
                      "It must be "//radial//only_if(len(radial) > 0, "times ")//"npartdom times a divisor of "// &
                      "mzetamax; the nearest that fit: "//joined(nearest, " and "))
  end subroutine check_ranks

  !> Whether a rank's grid and markers stay within the limits.
  pure logical function within_limits(settings, plasma, grid, cut)
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(cut_t), intent(in) :: cut

    within_limits = domain_nodes(plasma, grid, cut) <= most_domain_nodes .and. &
                    most_of_a_species(settings, grid)/cut%ranks() <= most_markers
  end function within_limits

  pure real(dp) function domain_nodes(plasma, grid, cut)
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    type(cut_t), intent(in) :: cut
    type(rings_t) :: patches(cut%patches)

    patches = patches_of(plasma, grid, cut%patches)
    domain_nodes = maxval(grid%nodes_in(patches%held) + patches%held%last - patches%held%first + 1.0_dp) &
                   *(grid%plane_count/cut%domains + 2)
  end function domain_nodes

  pure real(dp) function most_of_a_species(settings, grid) result(markers)
    type(settings_t), intent(in) :: settings
    type(grid_t), intent(in) :: grid

    markers = maxval([settings%micell, settings%impurity_micell, merge(settings%mecell, 1, settings%nhybrid > 0)])
    markers = markers*(grid%node_count + 1)*grid%plane_count
  end function most_of_a_species

  subroutine check_limits(deck, settings, plasma, grid, ranks, error)
    type(deck_t), intent(in) :: deck
    type(settings_t), intent(in) :: settings
    type(plasma_t), intent(in) :: plasma
    type(grid_t), intent(in) :: grid
    integer, intent(in) :: ranks  !< 0 if any count that fits will do
    type(error_t), intent(inout) :: error
    character(:), allocatable :: per_cell
    type(cut_t) :: cut

    cut = cut_of(settings, ranks)
    if (ranks == 0 .or. cut%domains > grid%plane_count) cut%domains = grid%plane_count
    per_cell = "micell "//only_if(settings%nhybrid > 0, "mecell ")// &
               only_if(size(settings%impurity_micell) > 0, "impurity_micell ")
    if (grid%mgrid() > most_plane_nodes) then
      call error%refuse(deck%quoted("mpsi mthetamax")//": a plane of "//grouped(int(grid%mgrid(), i8))// &
                        " nodes is past the limit of 2^27")
    else if (domain_nodes(plasma, grid, cut) > most_domain_nodes) then
      call error%refuse(deck%quoted(size_keys)//": a domain's grid of "//rounded(domain_nodes(plasma, grid, cut), 3)// &
                        " nodes is past the limit of 2^30; use more domains")
    else if (most_of_a_species(settings, grid)/cut%ranks() > most_markers) then
      call error%refuse(deck%quoted(per_cell//"npartdom")//": "//&
                        rounded(most_of_a_species(settings, grid)/cut%ranks(), 3)// &
                        " markers a rank are past the limit of 2^30; use more ranks, if need be through npartdom")
    else if (most_of_a_species(settings, grid) > 2.0_dp**52) then
      call error%refuse(deck%quoted(per_cell//size_keys)//": the markers are past the limit of 2^52 in all")
    end if
  end subroutine check_limits
end module gs_cut
