/* With ring_matrix.c, all that knows PETSc; petsc.f90 is its interface. PETSc's own Fortran interface clashes with
   mpi_f08 and changes between versions. Functions return 0 or a PETSc error code, which gs_petsc_message explains.
   PETSc is not thread-safe: call these outside parallel regions. */
#include <float.h>
#include <petscksp.h>

#include "ring_matrix.h"

/* Of a ring. The matrix is `adiabatic` times the nodes' mass, and a positive semidefinite part. With s the density,
   phi = `direct` s + y, where the matrix times y is `solved` s times the mass. */
typedef struct {
  double adiabatic, direct, solved;
} Factors;

/* One plane's system. Each rank of its communicator holds the rows of some rings. */
typedef struct {
  RingMatrix *by_rings; /* if it has this, it shares its other objects with all such planes, and `matrix` is a shell */
  Mat matrix;
  KSP solver;
  Vec right_side, solution, residual;
  double *source; /* by which each row's density gives its right side */
  double *direct; /* of each ring */
  int *before;    /* the rows before each ring, and after the last */
  PetscInt first_row, rows, rings;
  int ahead;     /* gs_plane_begin has applied the polynomial */
  int turn;      /* the solves since one was checked */
  int same_bits; /* distributed, and with no arithmetic that depends on the cut */
  double tolerance, matrix_norm, right_norm;
} Plane;

/* Of a solve; petsc.f90 has its twin. */
typedef struct {
  int iterations, converged;
  double residual, allowed; /* both relative to the right side */
} Outcome;

static char message[1024];
static const Plane *being_solved;

static PetscErrorCode keep_message(MPI_Comm comm, int line, const char *function, const char *file,
                                   PetscErrorCode code, PetscErrorType type, const char *text, void *context) {
  (void)comm, (void)line, (void)file, (void)context;
  if (type != PETSC_ERROR_INITIAL) return code;
  if (function && !strcmp(function, "PetscMallocAlign")) return PETSC_ERR_MEM; /* 3.18 gives a line number instead */
  if (!text || strlen(text) < 2) PetscErrorMessage(code, &text, NULL);
  snprintf(message, sizeof message, "%s", text ? text : "unknown error");
  return code;
}

void gs_petsc_message(char *text, int size) { snprintf(text, (size_t)size, "%s", message); }

void gs_petsc_version(int version[3]) {
  version[0] = PETSC_VERSION_MAJOR, version[1] = PETSC_VERSION_MINOR, version[2] = PETSC_VERSION_SUBMINOR;
}

/* With the options that are already in, and none from outside. */
static PetscErrorCode start_on(MPI_Comm comm) {
  static char *words[] = {"gyroshift", "-skip_petscrc", "-no_signal_handler", NULL}, **arguments = words;
  static int count = 3;
  const char *names[] = {"PETSC_OPTIONS", "PETSC_OPTIONS_YAML"}, *values[2];
  for (int i = 0; i < 2; i++) values[i] = getenv(names[i]), unsetenv(names[i]);
  MPI_Comm_dup(comm, &PETSC_COMM_WORLD); /* PETSc makes errors on its communicator pass unnoticed */
  const PetscErrorCode code = PetscInitialize(&count, &arguments, NULL, NULL);
  for (int i = 0; i < 2; i++)
    if (values[i]) setenv(names[i], values[i], 1);
  return code;
}

/* On one rank, which starts PETSc for this alone: the options of a text and of the files that it names or, without
   a text, those of the environment and the petscrc files. Each goes on a line of its own. */
int gs_petsc_list_options(const char *given, char *text, int size) {
  PetscOptions options;
  PetscInt count;
  char **names, **values;
  if (!PetscInitializeCalled) {
    PetscCall(PetscPushErrorHandler(keep_message, NULL));
    PetscCall(start_on(MPI_COMM_SELF));
  }
  PetscCall(PetscOptionsCreate(&options));
  PetscCall(*given ? PetscOptionsInsertString(options, given) : PetscOptionsInsert(options, NULL, NULL, NULL));
  PetscCall(PetscOptionsLeftGet(options, &count, &names, &values));
  text[0] = 0;
  for (int i = 0, at = 0; i < count && at < size; i++) {
    const char *value = values[i] ? values[i] : "", *quote = strchr(value, ' ') ? "\"" : "";
    at += snprintf(text + at, (size_t)(size - at), "-%s%s%s%s%s\n", names[i], *value ? " " : "", quote, value, quote);
  }
  PetscCall(PetscOptionsLeftRestore(options, &count, &names, &values));
  return PetscOptionsDestroy(&options);
}

/* Collective over all ranks. PETSc gets these options and no others. They go in first, since some, such as
   -log_view, are read at start-up. */
int gs_petsc_start(const char *options) {
  if (PetscInitializeCalled) return PetscOptionsInsertString(NULL, options);
  PetscCall(PetscPushErrorHandler(keep_message, NULL));
  PetscCall(PetscOptionsInsertString(NULL, options));
  return start_on(MPI_COMM_WORLD);
}

void gs_petsc_stop(void) {
  if (PetscInitializeCalled) PetscFinalize();
}

/* Whether anything has asked for this option, given without its dash. */
int gs_petsc_option_used(const char *name) {
  PetscBool used = PETSC_FALSE;
  PetscOptionsUsed(NULL, name, &used);
  return used;
}

static PetscErrorCode assemble(Plane *plane, MPI_Comm comm, PetscInt size, int triangles, const int *corners,
                               const double *entries) {
  const PetscInt first = plane->first_row, rows = plane->rows;
  PetscInt *own, *other;
  PetscCall(PetscCalloc2(rows, &own, rows, &other));
  /* Going around a node, each of its triangles brings one more neighbour: the corner that follows it. */
  for (int t = 0; t < triangles; t++)
    for (int c = 0; c < 3; c++) {
      const PetscInt row = corners[3 * t + c] - first, column = corners[3 * t + (c + 1) % 3];
      if (row < 0 || row >= rows || column < 0) continue;
      (column >= first && column < first + rows ? own : other)[row]++;
    }
  for (PetscInt row = 0; row < rows; row++) {
    own[row] = PetscMin(own[row] + 1, rows);
    other[row] = PetscMin(other[row], size - rows);
  }
  PetscCall(MatCreate(comm, &plane->matrix));
  PetscCall(MatSetSizes(plane->matrix, rows, rows, size, size));
  PetscCall(MatSetType(plane->matrix, MATAIJ));
  PetscCall(MatXAIJSetPreallocation(plane->matrix, 1, own, other, own, other));
  PetscCall(PetscFree2(own, other));
  for (int t = 0; t < triangles; t++) {
    PetscInt row[3], column[3]; /* PETSc passes over negative indices: wall nodes, and other ranks' rows */
    for (int c = 0; c < 3; c++) {
      column[c] = corners[3 * t + c];
      row[c] = column[c] >= first && column[c] < first + rows ? column[c] : -1;
    }
    PetscCall(MatSetValues(plane->matrix, 3, row, 3, column, entries + 9 * (size_t)t, ADD_VALUES));
  }
  PetscCall(MatAssemblyBegin(plane->matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatAssemblyEnd(plane->matrix, MAT_FINAL_ASSEMBLY));
  PetscCall(MatSetOption(plane->matrix, MAT_SPD, PETSC_TRUE));
  PetscCall(MatNorm(plane->matrix, NORM_INFINITY, &plane->matrix_norm));
  /* Another format is made by conversion, since each has its own way to preallocate. */
  char format[64];
  PetscBool given;
  PetscCall(PetscOptionsGetString(NULL, NULL, "-mat_type", format, sizeof format, &given));
  return given ? MatConvert(plane->matrix, format, MAT_INPLACE_MATRIX, &plane->matrix) : 0;
}

static PetscErrorCode apply(Vec in, Vec out, int inverse) {
  const PetscScalar *given;
  PetscScalar *result;
  PetscCall(VecGetArrayRead(in, &given));
  PetscCall(VecGetArrayWrite(out, &result));
  if (inverse) ring_matrix_nearly_solve(being_solved->by_rings, given, being_solved->right_norm, result);
  if (!inverse) ring_matrix_multiply(being_solved->by_rings, given, result);
  PetscCall(VecRestoreArrayWrite(out, &result));
  return VecRestoreArrayRead(in, &given);
}

static PetscErrorCode apply_matrix(Mat shell, Vec in, Vec out) { return (void)shell, apply(in, out, 0); }

static PetscErrorCode apply_polynomial(PC shell, Vec in, Vec out) { return (void)shell, apply(in, out, 1); }

/* Replaces the assembled matrix by a shell. */
static PetscErrorCode convert(Plane *plane, MPI_Comm comm, const Share *share, const int *ring_nodes,
                              const double *floor, const Plane *sibling) {
  const PetscErrorCode code = ring_matrix_create(plane->matrix, share, ring_nodes, floor,
                                                 plane->tolerance / (plane->same_bits ? 2 : 1),
                                                 sibling ? sibling->by_rings : NULL, &plane->by_rings);
  if (code) return code;
  PetscCall(MatDestroy(&plane->matrix));
  if (sibling) return 0;
  PetscCall(MatCreateShell(comm, plane->rows, plane->rows, share->all_rows, share->all_rows, NULL, &plane->matrix));
  return MatShellSetOperation(plane->matrix, MATOP_MULT, (void (*)(void))apply_matrix);
}

static PetscErrorCode share_objects(Plane *plane, const Plane *sibling) {
  PetscCall(PetscObjectReference((PetscObject)(plane->matrix = sibling->matrix)));
  PetscCall(PetscObjectReference((PetscObject)(plane->solver = sibling->solver)));
  PetscCall(PetscObjectReference((PetscObject)(plane->right_side = sibling->right_side)));
  PetscCall(PetscObjectReference((PetscObject)(plane->solution = sibling->solution)));
  return PetscObjectReference((PetscObject)(plane->residual = sibling->residual));
}

static PetscErrorCode norm_of(const Plane *plane, Vec x, PetscReal *norm) {
  const PetscScalar *values;
  if (!plane->by_rings) return VecNorm(x, NORM_2, norm);
  PetscCall(VecGetArrayRead(x, &values));
  *norm = ring_matrix_norm(plane->by_rings, values);
  return VecRestoreArrayRead(x, &values);
}

/* The default solver knows the norm of the right side already. */
static PetscErrorCode test_their_norm(KSP solver, PetscInt iteration, PetscReal norm, KSPConvergedReason *reason,
                                      void *context) {
  (void)solver, (void)iteration, (void)context;
  *reason = PetscIsInfOrNanReal(norm) ? KSP_DIVERGED_NANORINF : KSP_CONVERGED_ITERATING;
  if (norm <= being_solved->tolerance * being_solved->right_norm) *reason = KSP_CONVERGED_RTOL;
  return 0;
}

/* For the methods that cannot follow the true residual by themselves. */
static PetscErrorCode test_true_residual(KSP solver, PetscInt iteration, PetscReal their_norm,
                                         KSPConvergedReason *reason, void *context) {
  const Plane *plane = ((void)context, being_solved);
  Vec residual;
  PetscReal norm, wanted;
  PetscCall(KSPGetTolerances(solver, &wanted, NULL, NULL, NULL));
  *reason = PetscIsInfOrNanReal(their_norm) ? KSP_DIVERGED_NANORINF : KSP_CONVERGED_ITERATING;
  if (iteration == 0 || *reason) return 0;
  PetscCall(KSPBuildResidual(solver, NULL, plane->residual, &residual));
  PetscCall(norm_of(plane, residual, &norm));
  if (norm <= PetscMax(wanted, 1e-14) * plane->right_norm) *reason = KSP_CONVERGED_RTOL;
  return 0;
}

static PetscErrorCode choose_solver(Plane *plane, MPI_Comm comm, double tolerance) {
  PC preconditioner;
  PetscBool direct, faulty, norm_given;
  PetscReal in_force;
  int ranks;
  MPI_Comm_size(comm, &ranks);
  PetscCall(KSPCreate(comm, &plane->solver));
  PetscCall(KSPSetOperators(plane->solver, plane->matrix, plane->matrix));
  PetscCall(KSPGetPC(plane->solver, &preconditioner));
  PetscCall(PCSetType(preconditioner, plane->by_rings ? PCSHELL : ranks == 1 ? PCICC : PCBJACOBI));
  PetscCall(PCShellSetApply(preconditioner, apply_polynomial)); /* each of these two suits one of the types */
  PetscCall(PCFactorSetLevels(preconditioner, 4));
  /* Richardson's method only adds and subtracts vectors, which no library can round in two ways. */
  PetscCall(KSPSetType(plane->solver, plane->same_bits ? KSPRICHARDSON : KSPCG));
  PetscCall(KSPSetTolerances(plane->solver, tolerance, 0.0, PETSC_DEFAULT, PETSC_DEFAULT));
  PetscCall(KSPSetNormType(plane->solver, KSP_NORM_UNPRECONDITIONED));
  PetscCall(KSPSetFromOptions(plane->solver));
  PetscCall(KSPGetTolerances(plane->solver, &in_force, NULL, NULL, NULL));
  plane->tolerance = PetscMax(tolerance, PetscMin(in_force, 0.25));
  PetscCall(PetscObjectTypeCompare((PetscObject)plane->solver, KSPPREONLY, &direct));
  PetscCall(PetscOptionsHasName(NULL, NULL, "-ksp_norm_type", &norm_given));
  PetscCall(PetscObjectTypeCompare((PetscObject)plane->solver, KSPCR, &faulty)); /* with this norm, in 3.18 */
  if (direct) PetscCall(KSPSetNormType(plane->solver, KSP_NORM_NONE));
  if (faulty && !norm_given) PetscCall(KSPSetNormType(plane->solver, KSP_NORM_DEFAULT));
  PetscErrorCode code = KSPSetUp(plane->solver);
  const int own_norm = code == PETSC_ERR_SUP && !direct && !norm_given;
  if (own_norm) PetscCall(KSPSetNormType(plane->solver, KSP_NORM_DEFAULT));
  if (own_norm) code = KSPSetUp(plane->solver);
  if (code) return code;
  KSPNormType norm;
  PetscCall(KSPGetNormType(plane->solver, &norm));
  if (plane->same_bits || norm == KSP_NORM_PRECONDITIONED || norm == KSP_NORM_NATURAL)
    PetscCall(KSPSetConvergenceTest(plane->solver, test_true_residual, NULL, NULL));
  else if (plane->by_rings) PetscCall(KSPSetConvergenceTest(plane->solver, test_their_norm, NULL, NULL));
  return KSPSetUpOnBlocks(plane->solver);
}

/* Collective over `fortran_comm`. `corners` holds three rows for each triangle, anticlockwise, and -1 for a wall
   node; `entries` its 3 by 3 part of the matrix; `mass` and `factors` those of this rank's rows and rings. `sibling`
   is any plane with the same share that was made before. */
int gs_plane_create(MPI_Fint fortran_comm, const Share *share, int triangles, const int *corners, const double *entries,
                    const double *mass, const Factors *factors, double tolerance, const int *ring_nodes,
                    const Plane *sibling, Plane **made) {
  MPI_Comm comm = MPI_Comm_f2c(fortran_comm);
  PetscCall(PetscNew(made));
  Plane *plane = *made;
  const int rows = share->rows;
  plane->same_bits = share->by_rings && share->distributed;
  plane->first_row = share->first_row, plane->rows = rows, plane->rings = share->rings, plane->tolerance = tolerance;
  PetscCall(assemble(plane, comm, share->all_rows, triangles, corners, entries));
  double *floor;
  PetscCall(PetscMalloc1(rows, &floor));
  PetscCall(PetscCalloc3(rows, &plane->source, share->rings, &plane->direct, share->rings + 1, &plane->before));
  for (int i = 0; i < share->rings; i++) {
    plane->before[i + 1] = plane->before[i] + ring_nodes[share->first_ring + i], plane->direct[i] = factors[i].direct;
    for (int row = plane->before[i]; row < plane->before[i + 1]; row++)
      floor[row] = factors[i].adiabatic * mass[row], plane->source[row] = factors[i].solved * mass[row];
  }
  const PetscErrorCode code = share->by_rings ? convert(plane, comm, share, ring_nodes, floor, sibling) : 0;
  PetscCall(PetscFree(floor));
  if (code) return code;
  if (share->by_rings && sibling) return share_objects(plane, sibling);
  PetscCall(MatCreateVecs(plane->matrix, &plane->solution, &plane->right_side));
  PetscCall(VecDuplicate(plane->solution, &plane->residual));
  return choose_solver(plane, comm, tolerance);
}

static int is_moderate(double norm) { return norm > 1e-100 && norm < 1e100; }

/* Norms square their terms, so a right side that is far from 1 is scaled by a power of two. */
static PetscErrorCode scale_right_side(Plane *plane, double *scale) {
  PetscReal largest;
  *scale = 1;
  PetscCall(norm_of(plane, plane->right_side, &plane->right_norm));
  if (is_moderate(plane->right_norm)) return 0;
  PetscCall(VecNorm(plane->right_side, NORM_INFINITY, &largest));
  if (largest < DBL_MIN) return 0;
  *scale = ldexp(1, -ilogb(largest));
  PetscCall(VecCopy(plane->right_side, plane->residual)); /* VecScale would scale the useless norm that PETSc keeps */
  PetscCall(VecAXPBY(plane->right_side, *scale, 0, plane->residual));
  return norm_of(plane, plane->right_side, &plane->right_norm);
}

/* Whatever the solver reports, its answer must meet the tolerance, within a factor 2 and rounding. */
static PetscErrorCode check_residual(Plane *plane, Outcome *outcome) {
  PetscReal norm, of_solution;
  PetscCall(MatMult(plane->matrix, plane->solution, plane->residual));
  PetscCall(VecAXPY(plane->residual, -1, plane->right_side));
  PetscCall(VecNorm(plane->residual, NORM_2, &norm));
  outcome->residual = norm / PetscMax(plane->right_norm, 1e-100), outcome->allowed = 2 * plane->tolerance;
  if (outcome->residual <= outcome->allowed) return 0;
  PetscCall(VecNorm(plane->solution, NORM_2, &of_solution));
  outcome->allowed += 100 * DBL_EPSILON * plane->matrix_norm * of_solution / PetscMax(plane->right_norm, 1e-100);
  outcome->converged = outcome->residual <= outcome->allowed;
  if (!outcome->converged) snprintf(message, sizeof message, "its true relative residual is %.2g", outcome->residual);
  return 0;
}

/* PETSc's work on vectors is not threaded. A polynomial that suffices is applied first, and leaves it only the test. */
static int is_guessed(const Plane *plane) {
  return plane->by_rings && !plane->same_bits && ring_matrix_suffices(plane->by_rings);
}

static void find_right_side(const Plane *plane, const double *density, double *right_side) {
#pragma omp parallel for
  for (PetscInt i = 0; i < plane->rows; i++) right_side[i] = plane->source[i] * density[i];
}

/* Threads may call this for different planes. It leaves that guess in phi, for the gs_plane_solve that must follow. */
void gs_plane_begin(Plane *plane, const double *density, double *phi) {
  if (!is_guessed(plane)) return;
  find_right_side(plane, density, phi);
  const double norm = ring_matrix_norm(plane->by_rings, phi);
  plane->ahead = is_moderate(norm) && ring_matrix_nearly_solve_apart(plane->by_rings, phi, norm, phi);
}

int gs_plane_solve(Plane *plane, const double *density, double *phi, Outcome *outcome) {
  PetscScalar *right_side;
  const PetscScalar *solution;
  KSPConvergedReason reason;
  PetscInt count;
  double scale;
  PetscCall(VecGetArrayWrite(plane->right_side, &right_side));
  find_right_side(plane, density, right_side);
  PetscCall(VecRestoreArrayWrite(plane->right_side, &right_side));
  PetscCall(scale_right_side(plane, &scale));

  being_solved = plane;
  const int guessed = is_guessed(plane), ahead = plane->ahead;
  plane->ahead = 0;
  if (ahead) PetscCall(VecPlaceArray(plane->solution, phi));
  else if (guessed) PetscCall(apply(plane->right_side, plane->solution, 1));
  if (plane->by_rings) PetscCall(KSPSetInitialGuessNonzero(plane->solver, guessed));
  PetscCall(KSPSolve(plane->solver, plane->right_side, plane->solution));
  PetscCall(KSPGetIterationNumber(plane->solver, &count));
  PetscCall(KSPGetConvergedReason(plane->solver, &reason));
  outcome->iterations = (int)count + (guessed && plane->right_norm > 0), outcome->converged = reason > 0;
  if (reason <= 0) snprintf(message, sizeof message, "%s", KSPConvergedReasons[reason]);
  if (reason > 0 && guessed && count == 0) { /* that test was of the true residual */
    PetscCall(KSPGetResidualNorm(plane->solver, &outcome->residual));
    outcome->residual /= PetscMax(plane->right_norm, 1e-100), outcome->allowed = 2 * plane->tolerance;
  } else if (reason > 0 && plane->turn == 0) PetscCall(check_residual(plane, outcome));
  /* The check is a tenth of the polynomial's time, so that one gets it on every seventh solve. */
  if (plane->by_rings && plane->right_norm > 0) plane->turn = (plane->turn + 1) % 7;
  if (scale != 1) PetscCall(VecScale(plane->solution, 1 / scale));
  PetscCall(VecGetArrayRead(plane->solution, &solution));
#pragma omp parallel for schedule(static, 4)
  for (PetscInt i = 0; i < plane->rings; i++) {
    const double direct = plane->direct[i];
    for (int j = plane->before[i]; j < plane->before[i + 1]; j++) phi[j] = direct * density[j] + solution[j];
  }
  PetscCall(VecRestoreArrayRead(plane->solution, &solution));
  return ahead ? VecResetArray(plane->solution) : 0;
}

void gs_plane_describe(Plane *plane, char *text, int size) {
  KSPType method;
  PCType preconditioning;
  PC preconditioner;
  KSPGetType(plane->solver, &method);
  KSPGetPC(plane->solver, &preconditioner);
  PCGetType(preconditioner, &preconditioning);
  snprintf(text, (size_t)size, "%s with %s", method, plane->by_rings ? "chebyshev" : preconditioning);
}

void gs_plane_destroy(Plane *plane) {
  if (!plane) return;
  KSPDestroy(&plane->solver);
  MatDestroy(&plane->matrix);
  VecDestroy(&plane->residual), VecDestroy(&plane->right_side), VecDestroy(&plane->solution);
  ring_matrix_destroy(plane->by_rings);
  PetscFree3(plane->source, plane->direct, plane->before);
  PetscFree(plane);
}
