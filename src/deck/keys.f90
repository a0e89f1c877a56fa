!> The table of keys. It gives the defaults, the checks, the output of `defaults` and docs/keys.md.
module gs_keys
  use gs_key, only: branch, choice, free_text, ignored, key_table_t, lacking, plasma, real_list, real_number, whole, &
                    whole_list
  use gs_kinds, only: dp
  implicit none (type, external)
  private
  public :: deck_keys, shift_bench_keys, rate_bench_keys, selftest_keys

  integer, parameter, public :: most_steps = 1000000000, most_tracers = 100000

contains

  type(key_table_t) function deck_keys() result(t)
    call add_run_keys(t)
    call add_size_keys(t)
    call add_physics_keys(t)
    call add_optional_physics_keys(t)
    call add_algorithm_keys(t)
    call add_foreign_keys(t)
  end function deck_keys

  subroutine add_run_keys(t)
    type(key_table_t), intent(inout) :: t

    t%group = "Run"
    call t%add("irun", whole, "0", "0 starts afresh; else continue from the checkpoint for mstep more steps")
    call t%add("mstep", whole, "1500", "time steps", 0, most_steps)
    call t%add("end_time", real_number, "", "time at which to end, in R0/v_ti; if given, it replaces mstep", &
               0, 1.0e12_dp)
    call t%add("tstep", real_number, "0.2", "time step in L_T/v_ti", 1.0e-12_dp, 1000, branch)
    call t%add("dt", real_number, "", "time step in R0/v_ti; if given, it replaces tstep", 1.0e-12_dp, 1000, branch)
    call t%add("nonlinear", whole, "1", "1: nonlinear; 0: linear, keeping only the modes in nmode", 0, 1, plasma)
    call t%add("paranl", real_number, "0.0", "1 keeps the parallel nonlinearity", 0, 1, branch)
    call t%add("mode00", whole, "1", "1 lets the zonal flow act in a nonlinear run", 0, 1, branch)
    call t%add("fixed_Tprofile", whole, "1", "above 0, a heat bath holds the temperature in a nonlinear run", &
               0, role=branch)
    call t%add("heat_bath_rate", real_number, "0.5", "the heat bath's rate in v_ti/R0", 0, 1000, branch)
    call t%add("benchmark", choice, "none", "the class whose work and stored values the run is held to", choices= &
               "none small medium large machine small-electrons medium-electrons large-electrons machine-electrons")
    t%group = "Output"
    call t%add("ndiag", whole, "4", "steps between rows of history.h5", 1, most_steps)
    call t%add("msnap", whole, "1", "snapshots, spread evenly over the run", 0, most_steps)
    call t%add("checkpoint_every", whole, "", &
               "steps between checkpoints (unset: by the clock); 0: only if the run is interrupted", 0, most_steps)
    call t%add("walltime_limit", real_number, "0.0", "seconds within which to stop with a checkpoint; 0: no limit", &
               0, 1.0e9_dp)
    call t%add("io_hints", free_text, "", "MPI-IO hints, such as 'striping_factor=16 striping_unit=4194304'")
    call t%add("trace", whole, "0", "1 writes the timeline of phases to trace.json", 0, 1)
    call t%add("trace_events", whole, "500000", "the most events in trace.json, over all ranks", 100, 10000000)
    call t%add("nmode", whole_list, "5, 7, 9, 11, 13, 15, 18, 20", "toroidal numbers of the diagnosed modes", &
               -100000, 100000, branch)
    call t%add("mmode", whole_list, "", "their poloidal numbers (unset: n*q at mid-radius)", -100000, 100000, branch)
    call t%add("track_particles", whole, "0", "1 writes the orbits of tracers to tracers.h5", 0, 1, branch)
    call t%add("nptrack", whole, "0", "ions that are tracers", 0, most_tracers, branch, switch="track_particles")
  end subroutine add_run_keys

  subroutine add_size_keys(t)
    type(key_table_t), intent(inout) :: t

    t%group = "Size"
    call t%add("micell", whole, "2", "markers a cell", 1, 10000000, plasma)
    call t%add("mpsi", whole, "90", "radial intervals", 2, 16384, plasma)
    call t%add("mthetamax", whole, "640", "nodes on the outermost ring; even", 4, 65536, plasma)
    call t%add("mzetamax", whole, "64", "poloidal planes", 1, 16384, plasma)
    call add_cut_keys(t)
  end subroutine add_size_keys

  subroutine add_cut_keys(t)
    type(key_table_t), intent(inout) :: t

    call t%add("nradial_dom", whole, "1", "radial domains, or patches, of a toroidal domain", 1, 16384)
    call t%add("npartdom", whole, "1", "ranks that share a patch", 1, 1000000)
  end subroutine add_cut_keys

  subroutine add_physics_keys(t)
    type(key_table_t), intent(inout) :: t

    t%group = "Geometry"
    call t%add("equilibrium", free_text, "", "a file of `gyroshift-post equilibrium`, in place of circles with "// &
               "a, q0, q1 and q2", role=plasma)
    call t%add("a", real_number, "0.358", "minor radius in R0", 1.0e-4_dp, 0.9_dp, plasma, switch="equilibrium")
    call t%add("a0", real_number, "0.1", "inner wall in a", 1.0e-4_dp, 1, plasma)
    call t%add("a1", real_number, "0.9", "outer wall in a", 1.0e-4_dp, 1, plasma)
    call t%add("q0", real_number, "0.854", "safety factor: q = q0 + q1 (r/a) + q2 (r/a)^2", -1000, 1000, plasma, &
               switch="equilibrium")
    call t%add("q1", real_number, "0.0", "see q0", -1000, 1000, plasma, switch="equilibrium")
    call t%add("q2", real_number, "2.184", "see q0", -1000, 1000, plasma, switch="equilibrium")
    call t%add("rc", real_number, "0.5", "centre of the gradients, in units of r_in + r_out", 0, 1, branch)
    call t%add("rw", real_number, "0.35", "their half-width, in units of r_out - r_in", 1.0e-4_dp, 1000, branch)
    call t%add("nbound", whole, "4", "rings over which charge tapers at each wall; 0, the default of a zonal "// &
               "perturbation, also makes gradients uniform", 0, 16384, plasma)
    t%group = "Plasma"
    call t%add("profiles", free_text, "", "a file of `gyroshift-post shot`, which sets the species, their "// &
               "densities, temperatures and gradients", role=plasma)
    call t%add("aion", real_number, "1.0", "ion mass in proton masses", 1.0e-4_dp, 1000, plasma)
    call t%add("qion", real_number, "1.0", "ion charge in proton charges", 1.0e-4_dp, 1000, plasma)
    call t%add("kappati", real_number, "6.9", "R0/L_T, the ion temperature gradient", -1000, 1000, branch)
    call t%add("kappan", real_number, "2.2011", "R0/L_n, the electrons' density gradient", -1000, 1000, branch)
    call t%add("tite", real_number, "1.0", "T_i/T_e", 1.0e-6_dp, 1.0e6_dp, plasma)
    call t%add("flow0", real_number, "0.0", "poloidal rotation in v_ti/R0: flow0 + flow1 (r/a) + flow2 (r/a)^2", &
               -1000, 1000, branch)
    call t%add("flow1", real_number, "0.0", "see flow0", -1000, 1000, branch)
    call t%add("flow2", real_number, "0.0", "see flow0", -1000, 1000, branch)
    call t%add("umax", real_number, "4.0", "cut-off of the loaded velocities, in v_ti", 0.1_dp, 100, plasma)
    call t%add("r0", real_number, "93.4", "major radius in cm; a table from G-EQDSK has a default of its own", &
               1.0e-3_dp, 1.0e9_dp, plasma)
    call t%add("b0", real_number, "19100.0", "field on axis in gauss; likewise", 1.0e-3_dp, 1.0e9_dp, plasma)
    call t%add("temperature", real_number, "2500.0", "ion temperature in eV", 1.0e-3_dp, 1.0e9_dp, plasma)
    t%group = "Initial state"
    call t%add("seed", whole, "1", "seed of the marker loading; GTC's name for it is rng_control", role=plasma)
    call t%add("perturbation", choice, "noise", "the initial weights", role=plasma, choices="noise zonal")
    call t%add("amplitude", real_number, "0.001", "their size", 0, 1.0e100_dp, plasma)
    call t%add("radial_mode", whole, "1", "radial periods of the zonal perturbation", 1, 16384, plasma)
  end subroutine add_physics_keys

  subroutine add_optional_physics_keys(t)
    type(key_table_t), intent(inout) :: t

    t%group = "Impurities"
    call t%add("impurity_mass", real_list, "", "of up to four more ion species, in proton masses", 1.0e-4_dp, 1000, &
               plasma)
    call t%add("impurity_charge", real_list, "", "in proton charges", 1.0e-4_dp, 1000, plasma)
    call t%add("impurity_density", real_list, "", "over the electrons'; 0 leaves one out", 0, 1, plasma)
    call t%add("impurity_temperature", real_list, "", "over the main ions' (unset: 1)", 1.0e-4_dp, 1000, plasma)
    call t%add("impurity_kappan", real_list, "", "their density gradients (unset: kappan)", -1000, 1000, branch)
    call t%add("impurity_kappat", real_list, "", "their temperature gradients (unset: kappati)", -1000, 1000, branch)
    call t%add("impurity_micell", whole_list, "", "their markers a cell (unset: micell)", 1, 10000000, plasma)
    t%group = "Kinetic electrons"
    call t%add("nhybrid", whole, "0", "iterations of the hybrid scheme in a stage; 0: adiabatic electrons", &
               high=16, role=plasma, switch="nhybrid")
    call t%add("mecell", whole, "2", "electrons a cell, of which `etrap` says which are loaded", 1, 10000000, plasma, &
               switch="nhybrid")
    call t%add("etrap", whole, "1", "1 loads the trapped electrons, and 2 all", 1, 2, plasma, switch="nhybrid")
    call t%add("ncycle", whole, "5", "their substeps in half a step", 1, 10000, branch, switch="nhybrid")
    call t%add("aelectron", real_number, "5.443658138268917e-4", "their mass in proton masses: 1/1837", 1.0e-8_dp, &
               1000, plasma, switch="nhybrid")
    call t%add("qelectron", real_number, "-1.0", "their charge in proton charges", -1000, -1.0e-4_dp, plasma, &
               switch="nhybrid")
    call t%add("kappate", real_number, "6.9", "R0/L_Te, their temperature gradient", -1000, 1000, branch, &
               switch="nhybrid")
    t%group = "Collisions"
    call t%add("tauii", real_number, "-1.0", "above 0, ions collide, and this is a factor on their collision time", &
               role=branch, switch="tauii")
    call t%add("edensity0", real_number, "0.46e14", "electron density in cm^-3; also for flows in SI", 1.0e6_dp, &
               1.0e20_dp, branch, switch="tauii")
  end subroutine add_optional_physics_keys

  subroutine add_algorithm_keys(t)
    type(key_table_t), intent(inout) :: t

    t%group = "Algorithms"
    call t%add("kernels", choice, "vector", "the deposit and the push: tuned, or as they are defined", &
               choices="vector plain")
    call t%add("shifter", free_text, "mpi-ss", "how markers change rank; `gyroshift shifters` lists the names")
    call t%add("shift_batch", whole, "4096", "markers in one put or send of a batched shifter", 1, 1000000)
    call t%add("shift_sync", choice, "neighbours", "with whom a one-sided shifter synchronises; or a reduction "// &
               "after every shift", choices="neighbours all reduce")
    call t%add("grid_transport", choice, "mpi", "how halo planes and the mode filter's rings travel", choices="mpi caf")
    call t%add("overlap", whole, "1", "1 works during exchanges, and deals marker work out in small pieces", 0, 1)
    call t%add("sort_every", whole, "20", "steps between sorts of the markers for the cache; 0: never", 0, most_steps)
    call t%add("poisson_rtol", real_number, "0.0001", "relative residual of the Poisson solve", 1.0e-15_dp, 0.5_dp)
    call t%add("poisson_layout", choice, "plane", "one rank solves a plane, or a domain's ranks solve it together", &
               choices="plane distributed")
    call t%add("petsc_options", free_text, "", "any PETSc options, such as '-pc_type gamg'")
    t%group = "Injected imbalance"
    call t%add("imbalance_seconds", real_number, "0.0", "extra work in each Runge-Kutta stage, in seconds", 0, 3600)
    call t%add("imbalance_phase", choice, "push", "the phase that gets it", &
               choices="charge poisson smooth field push shift")
    call t%add("imbalance_rank", whole, "0", "the rank that gets it", 0)
    call t%add("imbalance_thread", whole, "-1", "the thread that gets it; -1 holds up the whole rank", -1)
    call t%add("jitter_seconds", real_number, "0.0", "mean of the random sleep of every rank after every push", 0, 3600)
  end subroutine add_algorithm_keys

  subroutine add_foreign_keys(t)
    type(key_table_t), intent(inout) :: t

    t%group = "Physics that gyroshift lacks"
    call t%add("iload", whole, "0", "non-uniform loading", 0, 0, lacking)
    t%group = "Accepted from GTC decks, without effect"
    call t%add("stdout", whole, "", "unit of the log", role=ignored)
  end subroutine add_foreign_keys

  type(key_table_t) function shift_bench_keys() result(t)
    t%group = "bench shift"
    call t%add("markers", whole, "1500000", "markers a rank", 1, 500000000)
    call t%add("steps", whole, "100", "shifts in a trial", 1, most_steps)
    call t%add("near", real_number, "0.1", "share that moves one domain in a step, half each way", 0, 1)
    call t%add("far", real_number, "0.01", "share that moves two domains", 0, 1)
    call t%add("radial", real_number, "0.02", "share that moves one patch, half each way", 0, 1)
    call t%add("shifters", free_text, "", "names, separated by commas (unset: all)")
    call t%add("rounds", whole, "3", "trials of each setting, interleaved", 1, 10000)
    call t%add("shift_batch", whole_list, "4096", "batch sizes to sweep, for the shifters that have one", 1, 1000000)
    call t%add("threads", whole_list, "", "thread counts to sweep (unset: the usual one)", 1, 4096)
    call add_cut_keys(t)
    call t%add("shift_sync", choice, "neighbours", "with whom a one-sided shifter synchronises", &
               choices="neighbours all")
  end function shift_bench_keys

  type(key_table_t) function rate_bench_keys() result(t)
    t%group = "bench rate"
    call t%add("pairs", choice, "within", "whether partners are on one node or on two", choices="within across")
    call t%add("window", whole, "64", "messages between synchronisations", 1, 1024)
    call t%add("max_bytes", whole, "1048576", "the largest message; sizes double from 8 bytes", 8, 8388608)
    call t%add("seconds", real_number, "0.05", "time spent on each method and size", 0, 100)
  end function rate_bench_keys

  type(key_table_t) function selftest_keys() result(t)
    t%group = "selftest"
    call t%add("cases", whole, "30", "random conformance cases for each shifter, of four shifts each", 0, most_steps)
    call t%add("seed", whole, "1", "seed of those cases")
    call t%add("kernels", choice, "vector", "of the physics runs", choices="vector plain")
    call t%add("print_values", whole, "0", "1 prints the physics runs' values as they are stored", 0, 1)
  end function selftest_keys
end module gs_keys
