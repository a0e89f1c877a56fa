!> The constants and the grid of docs/model.md, taken straight from the deck. With plain_grid and plain_markers, this
!> is a slow implementation of the whole model, which has nothing of src/ but the plain kernels. Angles are in radians.
!>
!> A grid quantity is values(0:nodes - 1, 0:planes - 1), ring after ring.
module plain_model
  use gs_deck, only: deck_t
  use gs_kinds, only: dp, two_pi
  implicit none (type, external)
  private
  public :: new_model, for_electrons

  type, public :: model_t
    real(dp) :: rho, tau, a, r_in, r_out, r_c, r_w, dr, dt, kappan, kappati, q_terms(0:2), flow_terms(0:2)
    real(dp) :: n, p                                !< the switches N and P
    real(dp) :: z_over_t = 1, c = 1                 !< of the species that is moved
    logical :: electrons = .false.
    integer :: mpsi, planes, nodes, nbound
    real(dp), allocatable :: r(:)
    integer, allocatable :: m(:), s(:), first(:)    !< of each ring: its nodes, its twist and the index of its node 0
  contains
    procedure :: q, flow, envelope, theta, zeta, nearest_ring, place, at, at_theta, ring_of_nodes, node_angles
  end type model_t

contains

  type(model_t) function new_model(deck) result(self)
    type(deck_t), intent(in) :: deck

    self%rho = 102*sqrt(deck%number("aion")*deck%number("temperature"))
    self%rho = self%rho/deck%number("qion")/deck%number("b0")/deck%number("r0")
    self%tau = deck%number("tite")/deck%number("qion")
    self%a = deck%number("a")
    self%r_in = deck%number("a0")*self%a
    self%r_out = deck%number("a1")*self%a
    self%r_c = deck%number("rc")*(self%r_in + self%r_out)
    self%r_w = deck%number("rw")*(self%r_out - self%r_in)
    self%kappan = deck%number("kappan")
    self%kappati = deck%number("kappati")
    self%q_terms = [deck%number("q0"), deck%number("q1"), deck%number("q2")]
    self%flow_terms = [deck%number("flow0"), deck%number("flow1"), deck%number("flow2")]
    self%n = deck%whole("nonlinear")
    self%p = self%n*deck%number("paranl")
    self%nbound = deck%whole("nbound")
    if (deck%is_set("dt")) then
      self%dt = deck%number("dt")
    else
      self%dt = deck%number("tstep")/self%kappati
    end if
    call lay_out_rings(self, deck%whole("mpsi"), deck%whole("mthetamax"))
    self%planes = deck%whole("mzetamax")
  end function new_model

  !> The same plasma, for the electrons' markers in one of their substeps.
  type(model_t) function for_electrons(model, deck) result(self)
    type(model_t), intent(in) :: model
    type(deck_t), intent(in) :: deck

    self = model
    self%electrons = .true.
    self%z_over_t = deck%number("qelectron")*deck%number("tite")/deck%number("qion")
    self%c = sqrt(deck%number("aion")/deck%number("aelectron")/deck%number("tite"))
    self%kappati = deck%number("kappate")
    self%dt = model%dt/2/deck%whole("ncycle")
  end function for_electrons

  subroutine lay_out_rings(self, mpsi, mthetamax)
    type(model_t), intent(inout) :: self
    integer, intent(in) :: mpsi, mthetamax
    real(dp), parameter :: halves_go_up = 1.0e-10_dp
    integer :: i

    self%mpsi = mpsi
    self%dr = (self%r_out - self%r_in)/mpsi
    self%nodes = 0
    allocate (self%r(0:mpsi), self%m(0:mpsi), self%s(0:mpsi), self%first(0:mpsi))
    do i = 0, mpsi
      self%r(i) = self%r_in + i*self%dr
      self%m(i) = 2*max(1, nint(self%r(i)*mthetamax/(2*self%r_out) + halves_go_up))
      self%s(i) = nint(self%m(i)/self%q(self%r(i)) + halves_go_up)
      self%first(i) = self%nodes
      self%nodes = self%nodes + self%m(i)
    end do
  end subroutine lay_out_rings

  elemental real(dp) function q(self, r)
    class(model_t), intent(in) :: self
    real(dp), intent(in) :: r

    q = sum(self%q_terms*(r/self%a)**[0, 1, 2])
  end function q

  elemental real(dp) function flow(self, r)
    class(model_t), intent(in) :: self
    real(dp), intent(in) :: r

    flow = sum(self%flow_terms*(r/self%a)**[0, 1, 2])
  end function flow

  elemental real(dp) function envelope(self, r)
    class(model_t), intent(in) :: self
    real(dp), intent(in) :: r

    envelope = 1
    if (self%nbound > 0) envelope = exp(-((r - self%r_c)/self%r_w)**6)
  end function envelope

  !> Of plane k.
  elemental real(dp) function zeta(self, k)
    class(model_t), intent(in) :: self
    integer, intent(in) :: k

    zeta = two_pi*k/self%planes
  end function zeta

  !> Of node j of ring i on plane k.
  elemental real(dp) function theta(self, i, j, k)
    class(model_t), intent(in) :: self
    integer, intent(in) :: i, j, k

    theta = (two_pi*j + self%zeta(k)*self%s(i))/self%m(i)
  end function theta

  elemental integer function nearest_ring(self, r)
    class(model_t), intent(in) :: self
    real(dp), intent(in) :: r

    nearest_ring = min(max(nint((r - self%r_in)/self%dr), 0), self%mpsi)
  end function nearest_ring

  !> The two subscripts of node j of ring i on plane k, for any j and k. Each lap round the torus twists j by s_i.
  pure function place(self, i, j, k)
    class(model_t), intent(in) :: self
    integer, intent(in) :: i, j, k
    integer :: place(2), laps

    place(2) = modulo(k, self%planes)
    laps = (k - place(2))/self%planes
    place(1) = self%first(i) + modulo(j + laps*self%s(i), self%m(i))
  end function place

  pure real(dp) function at(self, values, i, j, k)
    class(model_t), intent(in) :: self
    real(dp), intent(in) :: values(0:, 0:)
    integer, intent(in) :: i, j, k
    integer :: subscripts(2)

    subscripts = self%place(i, j, k)
    at = values(subscripts(1), subscripts(2))
  end function at

  !> Linear between the two nodes of ring i on plane k that lie either side of an angle.
  pure real(dp) function at_theta(self, values, i, angle, k)
    class(model_t), intent(in) :: self
    real(dp), intent(in) :: values(0:, 0:), angle
    integer, intent(in) :: i, k
    real(dp) :: x
    integer :: j

    x = (angle - self%theta(i, 0, k))*self%m(i)/two_pi
    j = floor(x)
    at_theta = (j + 1 - x)*self%at(values, i, j, k) + (x - j)*self%at(values, i, j + 1, k)
  end function at_theta

  !> The ring of every node, as a grid quantity.
  pure function ring_of_nodes(self) result(ring)
    class(model_t), intent(in) :: self
    integer :: ring(self%nodes, self%planes), i

    do i = 0, self%mpsi
      ring(self%first(i) + 1:self%first(i) + self%m(i), :) = i
    end do
  end function ring_of_nodes

  !> m theta - n zeta of every node, as a grid quantity.
  pure function node_angles(self, m, n) result(angle)
    class(model_t), intent(in) :: self
    integer, intent(in) :: m, n
    real(dp) :: angle(self%nodes, self%planes)
    integer :: i, j, k

    do k = 0, self%planes - 1
      angle(:, k + 1) = [((m*self%theta(i, j, k) - n*self%zeta(k), j=0, self%m(i) - 1), i=0, self%mpsi)]
    end do
  end function node_angles
end module plain_model
