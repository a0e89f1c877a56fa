/* A plane's matrix in a form that vectorises, and a polynomial that nearly inverts it. See ring_matrix.c. */
#include <petscmat.h>

typedef struct RingMatrix RingMatrix;

/* A rank's share of a plane's unknowns: the nodes of some rings, which may be none. rows_t is its twin in Fortran. */
typedef struct {
  int all_rows, first_row, rows, all_rings, first_ring, rings, by_rings, distributed;
} Share;

/* Converts an assembled matrix; `nodes` are those of all the plane's rings. The matrix less the diagonal `floor` must
   be positive semidefinite. The polynomial is to cut a residual by the factor `tolerance`. A `sibling` has the same
   rings, and lends its scratch space. All functions are collective over the matrix's ranks. */
PetscErrorCode ring_matrix_create(Mat assembled, const Share *share, const int *nodes, const double *floor,
                                  double tolerance, const RingMatrix *sibling, RingMatrix **made);

/* Summed ring by ring, so that its bits do not depend on the ranks. */
double ring_matrix_norm(const RingMatrix *matrix, const double *x);
void ring_matrix_multiply(const RingMatrix *matrix, const double *x, double *product);

/* The polynomial works in single precision, so `size` must be about the norm of `right_side`. */
void ring_matrix_nearly_solve(const RingMatrix *matrix, const double *right_side, double size, double *solution);
/* The same on one rank, with scratch space of its own, so that threads can take a plane each. 0 without memory. */
int ring_matrix_nearly_solve_apart(const RingMatrix *matrix, const double *right_side, double size, double *solution);
int ring_matrix_suffices(const RingMatrix *m); /* whether one polynomial should meet the tolerance */
void ring_matrix_destroy(RingMatrix *matrix);
