!> Reads an equilibrium file, whose format is in docs/equilibrium.md, and refuses one that no run can use.
module gs_equilibrium_file
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite
  use gs_equilibrium, only: equilibrium_t, tabulated
  use gs_errors, only: error_t
  use gs_group, only: group_t
  use gs_h5, only: h5_file_t
  use gs_kinds, only: dp, i8, two_pi
  use gs_table, only: nodes_t
  use gs_table_file, only: broadcast_numbers, read_bytes, read_dataset
  use gs_text, only: grouped, rounded, str
  implicit none (type, external)
  private
  public :: read_equilibrium

  integer, parameter :: least_nodes = 8, most_nodes = 257*256
  character(12), parameter :: profiles(4) = [character(12) :: "q", "g", "I", "polarisation"]
  character(2), parameter :: maps(4) = [character(2) :: "B", "R", "Z", "nu"]

contains

  !> Collective. Rank 0 reads the file, and alone gets its bytes.
  subroutine read_equilibrium(world, path, equilibrium, machine, copy_name, bytes, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: path
    type(equilibrium_t), intent(out) :: equilibrium
    real(dp), intent(out) :: machine(2)  !< R0 in m and B0 in T; 0 if the table is of no real one
    character(:), allocatable, intent(out) :: copy_name, bytes
    type(error_t), intent(inout) :: error
    type(error_t) :: problem
    real(dp), allocatable :: numbers(:)
    type(nodes_t) :: nodes

    machine = 0
    call read_bytes(world, "equilibrium", path, bytes, problem)
    if (world%rank == 0 .and. .not. problem%raised()) call read_numbers(path, numbers, machine, problem)
    call broadcast_numbers(world, "equilibrium", numbers, copy_name, problem)
    call world%maximum(machine)
    if (.not. problem%raised()) then
      nodes = nodes_of(numbers)
      call check_nodes(nodes, path, problem)
    end if
    if (.not. problem%raised()) equilibrium = tabulated(nodes)
    if (.not. problem%raised()) call check_nested(equilibrium, path, problem)
    call error%adopt(problem)
  end subroutine read_equilibrium

  !> The counts of angles and surfaces, the minor radius, the last surface in a, the profiles and the maps.
  subroutine read_numbers(path, numbers, machine, error)
    character(*), intent(in) :: path
    real(dp), allocatable, intent(out) :: numbers(:)
    real(dp), intent(inout) :: machine(2)
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file
    real(dp), allocatable :: radius(:), theta(:)
    integer(i8) :: angles, surfaces
    integer :: k

    call file%open(path, "gyroshift equilibrium")
    if (file%error%raised()) then
      file%error%message = file%error%message//"; `gyroshift-post equilibrium` makes such a file, also from G-EQDSK"
    end if
    angles = file%rows("/theta")
    surfaces = file%rows("/radius")
    if (.not. file%error%raised() .and. (min(angles, surfaces) < least_nodes .or. &
                                         real(angles, dp)*surfaces > most_nodes)) then
      call file%error%refuse(path//" has "//str(surfaces)//" surfaces of "//str(angles)//" angles; it needs "// &
                             str(least_nodes)//" of each, and may have "//grouped(int(most_nodes, i8))//" nodes")
    end if
    if (.not. file%error%raised()) then
      theta = read_dataset(file, "theta", angles, 1.0e6_dp)
      radius = read_dataset(file, "radius", surfaces, 1.0e6_dp)
      numbers = [real([angles, surfaces], dp), file%number("minor_radius"), radius(surfaces)]
      do k = 1, size(profiles)
        numbers = [numbers, read_dataset(file, profiles(k), surfaces, 1.0e6_dp)]
      end do
      do k = 1, size(maps)
        numbers = [numbers, read_dataset(file, maps(k), angles*surfaces, 1.0e6_dp)]
      end do
      if (.not. ieee_is_finite(numbers(3))) call file%damaged("its minor_radius is not finite")
      if (any(abs(theta - [(two_pi*k/angles, k=0, size(theta) - 1)]) > 1.0e-5_dp)) then
        call file%damaged("theta does not go round in equal steps from 0, without 2 pi")
      else if (any(abs(radius - [(radius(surfaces)*k/(surfaces - 1), k=0, size(radius) - 1)]) > 1.0e-6_dp)) then
        call file%damaged("radius does not go in equal steps from 0")
      end if
    end if
    if (file%has_attribute("R0_m")) then
      machine = [file%number("R0_m"), file%number("B0_T")]
      where (.not. ieee_is_finite(machine)) machine = 0
      if (any(machine < 1.0e-5_dp .or. machine > 1.0e5_dp)) call file%damaged("its R0_m or B0_T is impossible")
    end if
    call file%close()
    call error%adopt(file%error)
  end subroutine read_numbers

  pure type(nodes_t) function nodes_of(numbers) result(nodes)
    real(dp), intent(in) :: numbers(:)
    real(dp), allocatable :: profile(:, :), map(:, :, :)

    associate (angles => nint(numbers(1)), surfaces => nint(numbers(2)))
      profile = reshape(numbers(5:), [surfaces, size(profiles)])
      map = reshape(numbers(5 + size(profile):), [angles, surfaces, size(maps)])
    end associate
    nodes = nodes_t(numbers(3), numbers(3)*numbers(4), profile(:, 1), profile(:, 2), profile(:, 3), profile(:, 4), &
                    map(:, :, 1), map(:, :, 2), map(:, :, 3), map(:, :, 4))
  end function nodes_of

  subroutine check_nodes(nodes, path, error)
    type(nodes_t), intent(in) :: nodes
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error
    real(dp), parameter :: least = 1.0e-3_dp

    call require(nodes%minor_radius >= 1.0e-4_dp .and. nodes%minor_radius <= 10, "minor_radius from 0.0001 to 10")
    call require(nodes%last_radius >= least*nodes%minor_radius .and. nodes%last_radius <= nodes%minor_radius, &
                 "a radius that ends above 0 and at most at 1")
    call require(all(abs([nodes%b(:, 1), nodes%major_radius(:, 1)] - 1) < least), &
                 "B and R of 1 on the axis, which is the first row of a map")
    call require(all(nodes%q >= least), "q of at least 0.001; the sense of theta says which way the field goes")
    call require(all(nodes%g >= least .and. nodes%g*nodes%q + nodes%i >= least**2), "positive g and g q + I")
    call require(all(nodes%polarisation >= least), "a positive polarisation")
    call require(all(nodes%b >= least .and. nodes%major_radius > 0), "positive B and R")
  contains
    subroutine require(met, what)
      logical, intent(in) :: met
      character(*), intent(in) :: what

      if (.not. (met .or. error%raised())) call error%refuse(path//": an equilibrium must have "//what)
    end subroutine require
  end subroutine check_nodes

  !> At the nodes and halfway between them.
  subroutine check_nested(equilibrium, path, error)
    type(equilibrium_t), intent(in) :: equilibrium
    character(*), intent(in) :: path
    type(error_t), intent(inout) :: error
    real(dp) :: theta(2*equilibrium%table%b%angles), area(size(theta)), r
    integer :: j, k

    theta = [(two_pi*j/size(theta), j=0, size(theta) - 1)]
    do k = 0, 2*equilibrium%table%b%last
      r = k*equilibrium%table%spacing/2
      area = equilibrium%table%area(r, theta)
      if (all(area > 1.0e-3_dp)) cycle
      call error%refuse(path//": its surfaces are not nested; they cross at r/a = "// &
                        rounded(r/equilibrium%minor_radius, 3)//", theta = "//rounded(theta(minloc(area, dim=1)), 3))
      return
    end do
  end subroutine check_nested
end module gs_equilibrium_file
