!> The values of a deck's keys, under the names that keys.f90 explains. All but the deck's own checks read these.
module gs_settings
  use gs_deck, only: deck_t
  use gs_kinds, only: dp
  implicit none (type, external)
  private
  public :: settings_of

  !> What is allocatable may be unset, and a list empty. A switch that is off leaves `nhybrid` and `nptrack` at 0.
  type, public :: settings_t
    integer :: irun, mstep, ndiag, msnap, trace_events, nptrack, micell, mpsi, mthetamax, mzetamax, nradial_dom, &
               npartdom, nbound, seed, radial_mode, nhybrid, mecell, etrap, ncycle, shift_batch, sort_every, &
               imbalance_rank, imbalance_thread
    real(dp) :: tstep, paranl, heat_bath_rate, walltime_limit, a, a0, a1, q(0:2), rc, rw, aion, qion, kappati, kappan, &
                tite, flow(0:2), umax, r0, b0, temperature, amplitude, aelectron, qelectron, kappate, tauii, &
                edensity0, poisson_rtol, imbalance_seconds, jitter_seconds
    logical :: nonlinear, mode00, fixed_tprofile, trace, track_particles, overlap
    integer, allocatable :: checkpoint_every, nmode(:), mmode(:), impurity_micell(:)
    real(dp), allocatable :: end_time, dt
    real(dp), allocatable, dimension(:) :: impurity_mass, impurity_charge, impurity_density, impurity_temperature, &
                                           impurity_kappan, impurity_kappat
    character(:), allocatable :: io_hints, perturbation, kernels, shifter, shift_sync, grid_transport, &
                                 poisson_layout, petsc_options, imbalance_phase
  end type settings_t

contains

  pure type(settings_t) function settings_of(deck) result(s)
    type(deck_t), intent(in) :: deck

    s = settings_t(irun=w("irun"), mstep=w("mstep"), tstep=x("tstep"), nonlinear=on("nonlinear"), paranl=x("paranl"), &
                   mode00=on("mode00"), fixed_tprofile=on("fixed_Tprofile"), heat_bath_rate=x("heat_bath_rate"), &
                   ndiag=w("ndiag"), msnap=w("msnap"), walltime_limit=x("walltime_limit"), trace=on("trace"), &
                   trace_events=w("trace_events"), track_particles=on("track_particles"), &
                   nptrack=merge(w("nptrack"), 0, on("track_particles")), micell=w("micell"), mpsi=w("mpsi"), &
                   mthetamax=w("mthetamax"), mzetamax=w("mzetamax"), nradial_dom=w("nradial_dom"), &
                   npartdom=w("npartdom"), a=x("a"), a0=x("a0"), a1=x("a1"), q=[x("q0"), x("q1"), x("q2")], &
                   rc=x("rc"), rw=x("rw"), nbound=w("nbound"), aion=x("aion"), qion=x("qion"), kappati=x("kappati"), &
                   kappan=x("kappan"), tite=x("tite"), flow=[x("flow0"), x("flow1"), x("flow2")], umax=x("umax"), &
                   r0=x("r0"), b0=x("b0"), temperature=x("temperature"), seed=w("seed"), amplitude=x("amplitude"), &
                   radial_mode=w("radial_mode"), nhybrid=max(w("nhybrid"), 0), mecell=w("mecell"), etrap=w("etrap"), &
                   ncycle=w("ncycle"), aelectron=x("aelectron"), qelectron=x("qelectron"), kappate=x("kappate"), &
                   tauii=x("tauii"), edensity0=x("edensity0"), shift_batch=w("shift_batch"), overlap=on("overlap"), &
                   sort_every=w("sort_every"), poisson_rtol=x("poisson_rtol"), jitter_seconds=x("jitter_seconds"), &
                   imbalance_seconds=x("imbalance_seconds"), imbalance_rank=w("imbalance_rank"), &
                   imbalance_thread=w("imbalance_thread"))
    if (deck%is_set("checkpoint_every")) s%checkpoint_every = w("checkpoint_every")
    if (deck%is_set("end_time")) s%end_time = x("end_time")
    if (deck%is_set("dt")) s%dt = x("dt")
    s%nmode = deck%list("nmode")
    s%mmode = deck%list("mmode")
    s%impurity_micell = deck%list("impurity_micell")
    s%impurity_mass = deck%numbers("impurity_mass")
    s%impurity_charge = deck%numbers("impurity_charge")
    s%impurity_density = deck%numbers("impurity_density")
    s%impurity_temperature = deck%numbers("impurity_temperature")
    s%impurity_kappan = deck%numbers("impurity_kappan")
    s%impurity_kappat = deck%numbers("impurity_kappat")
    s%io_hints = deck%text("io_hints")
    s%perturbation = deck%text("perturbation")
    s%kernels = deck%text("kernels")
    s%shifter = deck%text("shifter")
    s%shift_sync = deck%text("shift_sync")
    s%grid_transport = deck%text("grid_transport")
    s%poisson_layout = deck%text("poisson_layout")
    s%petsc_options = deck%text("petsc_options")
    s%imbalance_phase = deck%text("imbalance_phase")
  contains
    pure integer function w(name)
      character(*), intent(in) :: name

      w = deck%whole(name)
    end function w

    pure real(dp) function x(name)
      character(*), intent(in) :: name

      x = deck%number(name)
    end function x

    pure logical function on(name)
      character(*), intent(in) :: name

      on = deck%whole(name) > 0
    end function on
  end function settings_of
end module gs_settings
