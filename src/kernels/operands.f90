!> All that the kernels are given. Angles are in turns, from 0 to 1.
module gs_operands
  use gs_kinds, only: dp, two_pi
  use gs_precision, only: block_size, wp
  use gs_spline, only: spline_t
  implicit none (type, external)
  private
  public :: pad

  real(wp), parameter, public :: turns_per_radian = real(1/two_pi, wp)

  !> The markers are an array (marker, column). Each of the first five columns comes again, `midpoint` further on.
  integer, parameter, public :: psi = 1, theta = 2, zeta = 3, u = 4, w = 5, mu = 6, all_columns = 11
  integer, parameter, public :: start = 0, midpoint = 6

  !> Stage 1 of a step writes the midpoint, and stage 2 writes over the start. Stage 0 only looks at the start.
  integer, parameter, public :: state_before(0:2) = [start, start, midpoint]
  integer, parameter, public :: state_after(0:2) = [start, midpoint, start]

  !> The field is an array (word, behind or ahead, slot, plane): at each node, on a plane and on the next.
  integer, parameter, public :: by_psi = 1, by_theta = 2, along_line = 3, by_time = 4, field_words = 4
  type, public :: gathered_field_t
    real(wp), pointer, contiguous :: values(:, :, :, :) => null()
    real(wp), allocatable :: zonal(:)  !< dphi00/dpsi on each ring, and two to spare
  end type gathered_field_t

  !> A ring's nodes have consecutive slots, and then its first node has one more.
  type, public :: ring_t
    integer :: nodes, slot   !< slots count from 0
    real(wp) :: pitch        !< of its grid lines: dtheta/dzeta
  end type ring_t

  !> A rank's grid, and the equilibrium: circles, or a table.
  type, public :: mesh_t
    real(wp) :: inner_wall, rings_per_radius
    integer :: last_ring, first_reached, last_reached   !< only the rings that markers reach have slots
    integer :: plane_count, first_plane, planes, slots  !< of the torus; and of the rank
    real(wp) :: q(0:2)                                  !< of circles: the coefficients of powers of r
    logical :: tabulated = .false.
    real(wp) :: inverse_last_radius = 0                 !< of the table
  end type mesh_t

  type, extends(mesh_t), public :: geometry_t
    type(ring_t), allocatable :: rings(:)               !< from 0
    type(spline_t) :: b, inverse_q, g, i
    real(wp), allocatable :: shapes(:, :, :)            !< (1/B, across, along or skew; small cell in theta; in r)
  end type geometry_t

  !> The constants of a species' equations, which rates.inc has.
  type, public :: motion_t
    logical :: gyro_averaged = .true., hybrid = .false.
    real(wp) :: rho = 0, flow(0:2) = 0, envelope_centre = 0, envelope_sharpness = 0
    real(wp) :: gyroradius = 0                   !< the species' own, where rho is the main ion's
    real(wp) :: n = 0, p = 0                     !< N and P, times the unit in which the weights and the field count
    real(wp) :: dt = 0, inner_psi = 0, outer_psi = 0, farthest_psi = 0
    real(wp) :: speed = 0, drift = 0, force = 0  !< c, t/z and c P z/t
    real(wp) :: rho_per_u = 0                    !< the parallel gyroradius over u: rho t/(z c)
    real(wp) :: work(3) = 0                      !< the factors of its two terms, and of the hybrid form
  end type motion_t

  !> The equilibrium at a marker, which follows B + curl(rho_par B). With the currents g and I, and ' for d/dpsi:
  !>   D = g + I/q + rho_par (g I' - I g'),   line_theta = (1/q - rho_par g')/D,   line_zeta = (1 + rho_par I')/D
  type, public :: local_t
    real(wp) :: radius, inverse_radius, b, db_dpsi, db_dtheta, inverse_q, line_theta, line_zeta, g_over_d, i_over_d
  end type local_t

  !> A species' background is an array (word, node), with nodes in equal steps from wall to wall, of which a marker
  !> takes the nearest. A uniform plasma has one. Temperatures are over the species' own in the middle.
  integer, parameter, public :: of_inverse_temperature = 1, of_density_gradient = 2, of_temperature_gradient = 3
  integer, parameter, public :: background_words = 4

  !> That at a marker, with the envelope S of the gradients.
  type, public :: drive_t
    real(wp) :: inverse_temperature, density_gradient, temperature_gradient, envelope
  end type drive_t

  type, public :: rates_t
    real(wp) :: psi, theta, zeta, u, w
    real(wp) :: radial_velocity, excess_energy  !< v_r and E/T - 3/2
  end type rates_t

  !> What the push has seen of a marker before moving it, for the diagnostics.
  type, public :: seen_t
    real(dp) :: radius, weight, weight_rate, radial_velocity, excess_energy, envelope
  end type seen_t

contains

  !> The vector kernels work on whole blocks. This fills the last one with weightless markers at rest.
  pure subroutine pad(markers, count)
    real(wp), intent(inout) :: markers(:, :)
    integer, intent(in) :: count

    markers(count + 1:count + modulo(-count, block_size), :) = 0
    markers(count + 1:count + modulo(-count, block_size), psi::midpoint) = 0.01_wp
  end subroutine pad
end module gs_operands
