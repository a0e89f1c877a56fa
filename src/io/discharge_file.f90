!> Reads a file of profiles, whose format is in docs/profiles.md, and refuses one that no run can use.
module gs_discharge_file
  use, intrinsic :: ieee_arithmetic, only: ieee_is_finite
  use gs_background, only: most_impurities
  use gs_discharge, only: discharge_t, new_curve
  use gs_errors, only: error_t
  use gs_group, only: group_t
  use gs_h5, only: h5_file_t
  use gs_kinds, only: dp, i8
  use gs_table_file, only: broadcast_numbers, read_bytes, read_dataset
  use gs_text, only: str
  implicit none (type, external)
  private
  public :: read_discharge

  integer, parameter :: least_radii = 8, most_radii = 4097

contains

  !> Collective. Rank 0 reads the file, and alone gets its bytes.
  subroutine read_discharge(world, path, discharge, copy_name, bytes, error)
    type(group_t), intent(in) :: world
    character(*), intent(in) :: path
    type(discharge_t), intent(out) :: discharge
    character(:), allocatable, intent(out) :: copy_name, bytes
    type(error_t), intent(inout) :: error
    real(dp), allocatable :: numbers(:), curves(:, :)
    integer :: ions, k

    call read_bytes(world, "profiles", path, bytes, error)
    if (world%rank == 0 .and. .not. error%raised()) call read_numbers(path, numbers, error)
    call broadcast_numbers(world, "profiles", numbers, copy_name, error)
    if (error%raised()) return
    ions = nint(numbers(2))
    discharge%ends = numbers(3:4)
    discharge%minor_radius = numbers(5)
    discharge%mass = numbers(6:5 + ions)
    discharge%charge = numbers(6 + ions:5 + 2*ions)
    curves = reshape(numbers(6 + 2*ions:), [nint(numbers(1)), 2 + 2*ions])
    discharge%q = new_curve(discharge%ends, curves(:, 1))
    discharge%electron_density = new_curve(discharge%ends, curves(:, 2))
    discharge%electron_temperature = new_curve(discharge%ends, curves(:, 3))
    allocate (discharge%temperature(ions), discharge%impurity_density(ions - 1))
    do k = 1, ions
      discharge%temperature(k) = new_curve(discharge%ends, curves(:, 3 + k))
      if (k > 1) discharge%impurity_density(k - 1) = new_curve(discharge%ends, curves(:, 2 + ions + k))
    end do
  end subroutine read_discharge

  !> The counts of radii and ions, the ends, the minor radius, the masses, the charges, and the curves.
  subroutine read_numbers(path, numbers, error)
    character(*), intent(in) :: path
    real(dp), allocatable, intent(out) :: numbers(:)
    type(error_t), intent(inout) :: error
    type(h5_file_t) :: file
    real(dp), allocatable :: radius(:)
    integer(i8) :: radii, ions, k

    call file%open(path, "gyroshift profiles")
    if (file%error%raised()) file%error%message = file%error%message//"; `gyroshift-post shot` makes such a file"
    radii = file%rows("/radius")
    ions = file%rows("/mass")
    if (.not. file%error%raised() .and. (radii < least_radii .or. radii > most_radii .or. ions < 1 .or. &
                                         ions > 1 + most_impurities)) then
      call file%error%refuse(path//" has "//str(ions)//" ions on "//str(radii)//" radii; it may have 1 to "// &
                             str(1 + most_impurities)//" on "//str(least_radii)//" to "//str(most_radii))
    end if
    if (.not. file%error%raised()) then
      radius = read_dataset(file, "radius", radii, 10.0_dp)
      associate (step => (radius(radii) - radius(1))/(radii - 1))
        if (step < 1.0e-7_dp .or. any(abs(radius - radius(1) - [(step*k, k=0, radii - 1)]) > 1.0e-3_dp*step)) then
          call file%damaged("radius does not rise in equal steps")
        end if
      end associate
      numbers = [real([radii, ions], dp), radius(1), radius(radii), 0.0_dp]
      call add("mass", ions, 1.0e4_dp)
      call add("charge", ions, 1.0e4_dp)
      if (file%has_attribute("minor_radius")) then
        numbers(5) = file%number("minor_radius")
        if (.not. ieee_is_finite(numbers(5))) call file%damaged("its minor_radius is not finite")
        call add("q", radii, 1.0e6_dp)
      else
        numbers = [numbers, spread(1.0_dp, 1, radii)]
      end if
      call add("electron_density", radii, 1.0e27_dp)
      call add("electron_temperature", radii, 1.0e9_dp)
      call add("ion_temperature", ions*radii, 1.0e9_dp)
      if (ions > 1) call add("impurity_density", (ions - 1)*radii, 1.0e27_dp)
    end if
    call file%close()
    call error%adopt(file%error)
  contains
    subroutine add(name, count, limit)
      character(*), intent(in) :: name
      integer(i8), intent(in) :: count
      real(dp), intent(in) :: limit

      numbers = [numbers, read_dataset(file, name, count, limit)]
      if (file%error%raised() .or. all(numbers(size(numbers) - count + 1:) > 1.0e-20_dp*limit)) return
      call file%error%refuse(path//": its "//name//" is not positive everywhere, or is in other units")
    end subroutine add
  end subroutine read_numbers
end module gs_discharge_file
