/* Starting and ending MPI, by its ordinary calls, so that a PMPI profiler sees both. */
#define _POSIX_C_SOURCE 200809L
#include <mpi.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void gs_start_hdf5(void); /* in src/io/h5.f90 */
void gs_catch_mpi_errors(void), gs_ignore_mpi_errors(void); /* in src/parallel/mpi_errors.c */

static char settings[512];

/* The lines "name=value" of the settings that the program chose, as against the user. */
const char *gs_mpi_settings(void) { return settings; }

#ifdef OPEN_MPI
static void prefer(const char *name, const char *value) {
  if (getenv(name)) return;
  setenv(name, value, 0);
  snprintf(settings + strlen(settings), sizeof settings - strlen(settings), "%s=%s\n", name, value);
}

#if OMPI_MAJOR_VERSION < 5
/* The site's and the user's choice of one-sided components, from wherever Open MPI takes it. */
static void read_choice(char text[static 2048]) {
  const char *const path = "OMPI_MCA_mca_base_component_path";
  char *const own_path = getenv(path) ? strdup(getenv(path)) : NULL;
  int provided, index, length;
  MPI_T_cvar_handle handle;
  setenv(path, "/dev/null", 1); /* loading every component would take 0.2 s */
  MPI_T_init_thread(MPI_THREAD_SINGLE, &provided);
  if (MPI_T_cvar_get_index("osc", &index) == MPI_SUCCESS) {
    MPI_T_cvar_handle_alloc(index, NULL, &handle, &length);
    if (length <= 2048) MPI_T_cvar_read(handle, text);
    MPI_T_cvar_handle_free(&handle);
  }
  MPI_T_finalize();
  own_path ? setenv(path, own_path, 1) : unsetenv(path);
  free(own_path);
}

/* Debian's configuration turns osc/pt2pt off, and then no job with coarrays starts over TCP. It is let in again: it
   comes last, so it runs only where nothing that the site allows can. */
static void allow_last_resort(void) {
  char choice[2048] = "", others[2048] = "";
  if (getenv("OMPI_MCA_osc")) return;
  read_choice(choice);
  if (choice[0] != '^' || !strstr(choice, "pt2pt")) return;
  for (const char *name = strtok(choice, "^, "); name; name = strtok(NULL, "^, "))
    if (strcmp(name, "pt2pt")) strcat(strcat(others, others[0] ? "," : "^"), name);
  prefer("OMPI_MCA_osc", others[0] ? others : "^none");
}

static int on_one_node(void) {
  const char *all = getenv("OMPI_COMM_WORLD_SIZE"), *here = getenv("OMPI_COMM_WORLD_LOCAL_SIZE");
  const char *nodes = getenv("SLURM_STEP_NUM_NODES");
  return all && here ? !strcmp(all, here) : !nodes || atoi(nodes) == 1;
}
#endif
#endif

/* OpenCoarrays would start MPI before the first Fortran statement, unless it has been started. */
#ifdef GYROSHIFT_OPENCOARRAYS
__attribute__((constructor(1000)))
#endif
void gs_start_mpi(void) {
  int started, provided;
  MPI_Initialized(&started);
  if (started) return;
#ifdef OPEN_MPI
  /* OMPIO sets up a shared file pointer for every file, though HDF5 uses none, and refuses to go without. So ROMIO
     comes first. If there is only OMPIO, it is to make two scratch files a rank: its other ways take a lock, sm's
     being a semaphore that all jobs on the node share, and that outlives a kill. */
  prefer("OMPI_MCA_io_ompio_priority", "1");
  prefer("OMPI_MCA_sharedfp", "^lockedfile,sm");
  if (!getenv("OMPI_COMM_WORLD_SIZE") && !getenv("PMIX_RANK") && !getenv("PMI_RANK")) {
    /* Without a launcher there is one rank, which needs neither a daemon nor a network. */
    prefer("OMPI_MCA_ess_singleton_isolated", "1");
    prefer("OMPI_MCA_pml", "ob1");
    /* All such runs would have one session directory, and each that ends would remove it under those that start. */
    prefer("OMPI_MCA_orte_create_session_dirs", "0");
  }
#if OMPI_MAJOR_VERSION < 5
  /* osc/rdma, which would be chosen first, crashes on one node; this puts osc/sm before it. */
  if (on_one_node()) prefer("OMPI_MCA_osc_rdma_priority", "90");
  allow_last_resort(); /* last, since it makes Open MPI read most of its settings for good */
#endif
#endif
  gs_start_hdf5();
  /* Any thread of a one-sided shifter may send, one at a time. */
  MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &provided);
  gs_catch_mpi_errors();
}

/* Collective. Fortran's STOP would become MPI_Abort, with its banner, under OpenCoarrays. */
void gs_exit(int status, void (*last)(void)) {
  int ended;
#ifdef GYROSHIFT_OPENCOARRAYS
  extern void _gfortran_caf_finalize(void);
  gs_ignore_mpi_errors();
  _gfortran_caf_finalize();
#endif
  if (last) last();
  MPI_Finalized(&ended);
  if (!ended) MPI_Finalize();
  exit(status);
}
