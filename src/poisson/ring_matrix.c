/* Neighbouring rings have nearly equal node counts, so a run of consecutive nodes on one ring has runs of consecutive
   neighbours on the others. The rows are therefore kept in chunks of 16, each as about nine diagonals: a vector of
   entries and the place where its columns start. A product needs no index for each entry, and no gather.

   The polynomial is Chebyshev's iteration with Jacobi's scaling, between bounds that the spectrum is sure to keep:

     x' = (1 - omega) x_before + omega (x + gamma D^-1 (b - A x)).

   It has no sums over nodes, so its bits depend on no order of work, and on no cut of the rings among ranks. A rank
   has a copy of the ring on each side of its own, which its neighbours send after every step. */
#include "ring_matrix.h"

#include <omp.h>

#include "../numbers/vector_bytes.h"

enum { lanes = 16, width = VECTOR_BYTES / 4, most_degree = 64 };
enum { usual = 8 }; /* every chunk has at least so many diagonals, so that the loop over the rest is seldom entered */
typedef float Floats __attribute__((vector_size(4 * width), aligned(4)));
typedef double Doubles __attribute__((vector_size(4 * width), aligned(8)));

/* In a padded vector each ring starts a chunk, and goes on past its end with its first nodes again. */
typedef struct {
  int nodes, first_row, first_chunk, chunks;
} Ring;

struct RingMatrix {
  int rings, chunks, degree, suffices, owns_scratch;
  Ring *ring; /* ring[-1] and ring[rings] are the neighbours', or have no nodes */
  Share share;
  MPI_Comm comm;
  int ranks, inner_rank, outer_rank;
  int *first_diagonal, *column; /* of each chunk; and where in a padded vector each diagonal starts */
  double *entries, *main_entries;
  float *iteration, *scaling; /* -gamma D^-1 A without its main diagonal, and gamma D^-1 */
  float keep, omega[most_degree]; /* keep is 1 - gamma */
  double *wide;
  float *source, *iterate[2];
};

#define WRAP(x, ring)                                                                                                  \
  for (int j = lanes * (ring).first_chunk, end = j + lanes - 1; j < end; j++) (x)[j + (ring).nodes] = (x)[j]

static void *vectors(size_t chunks, size_t number_bytes) {
  void *memory = aligned_alloc(64, (chunks + 1) * lanes * number_bytes);
  return memory ? memset(memory, 0, (chunks + 1) * lanes * number_bytes) : NULL;
}

/* Gives the neighbours' rings of a padded vector their values. All threads call it, and only the main one calls MPI. */
static void exchange(const RingMatrix *m, void *x, size_t number_bytes) {
  if (m->ranks == 1 || m->rings == 0) return;
  if (omp_get_thread_num() == 0) {
    const Ring ends[] = {m->ring[-1], m->ring[m->rings], m->ring[0], m->ring[m->rings - 1]};
    MPI_Request requests[4];
    for (int i = 0; i < 4; i++) {
      char *start = (char *)x + number_bytes * lanes * ends[i].first_chunk;
      const int bytes = (int)number_bytes * (ends[i].nodes + lanes - 1), rank = i % 2 ? m->outer_rank : m->inner_rank;
      if (i < 2) MPI_Irecv(start, bytes, MPI_BYTE, rank, 0, m->comm, requests + i);
      else MPI_Isend(start, bytes, MPI_BYTE, rank, 0, m->comm, requests + i);
    }
    MPI_Status statuses[4];
    MPI_Waitall(4, requests, statuses);
  }
#pragma omp barrier
}

static PetscErrorCode find_neighbours(RingMatrix *m, Mat assembled) {
  const PetscInt *edge;
  int rank;
  MPI_Comm_size(m->comm, &m->ranks), MPI_Comm_rank(m->comm, &rank);
  PetscCall(MatGetOwnershipRanges(assembled, &edge));
  m->inner_rank = m->outer_rank = MPI_PROC_NULL;
  for (int r = 0; r < rank; r++)
    if (edge[r + 1] > edge[r]) m->inner_rank = r;
  for (int r = m->ranks - 1; r > rank; r--)
    if (edge[r + 1] > edge[r]) m->outer_rank = r;
  return 0;
}

/* Lists each chunk's diagonals, and fills them in once there is room for their entries. */
static PetscErrorCode find_diagonals(RingMatrix *m, Mat assembled) {
  int count = 0;
  for (int i = 0; i < m->rings; i++) {
    const Ring own = m->ring[i];
    for (int j = 0; j < own.nodes; j++) {
      const int chunk = own.first_chunk + j / lanes, lane = j % lanes;
      const PetscInt *columns;
      const PetscScalar *values;
      PetscInt length;
      PetscCall(MatGetRow(assembled, m->share.first_row + own.first_row + j, &length, &columns, &values));
      if (lane == 0) m->first_diagonal[chunk] = count;
      for (int e = 0; e < length; e++) {
        const int column = (int)columns[e] - m->share.first_row;
        if (column == own.first_row + j) {
          m->main_entries[lanes * chunk + lane] = values[e];
          continue;
        }
        const Ring other = m->ring[i + (column >= own.first_row + own.nodes) - (column < own.first_row)];
        int start = column - other.first_row - lane, d = m->first_diagonal[chunk];
        while (start < 0) start += other.nodes;
        start += lanes * other.first_chunk;
        while (d < count && m->column[d] != start) d++;
        if (d == count) m->column[count++] = start;
        if (m->entries) m->entries[(size_t)lanes * d + lane] = values[e];
      }
      PetscCall(MatRestoreRow(assembled, m->share.first_row + own.first_row + j, &length, &columns, &values));
      if (lane < lanes - 1 && j < own.nodes - 1) continue;
      while (count < m->first_diagonal[chunk] + usual) m->column[count++] = lanes * chunk;
    }
    m->first_diagonal[own.first_chunk + own.chunks] = count;
  }
  for (int chunk = m->ring[m->rings].first_chunk; chunk <= m->chunks; chunk++) m->first_diagonal[chunk] = count;
  return 0;
}

/* The spectrum of D^-1 A lies above the least of floor/D, and below the largest sum of a row's sizes. If that takes
   too high a degree, the polynomial leaves the low end to the method around it. */
static void choose_polynomial(RingMatrix *m, const double *floor, double tolerance) {
  double low = 1, high = 1;
  for (int i = 0; i < m->rings; i++)
    for (int j = 0; j < m->ring[i].nodes; j++) {
      const int chunk = m->ring[i].first_chunk + j / lanes;
      const double main = m->main_entries[lanes * chunk + j % lanes];
      double sum = main;
      for (size_t d = m->first_diagonal[chunk]; d < (size_t)m->first_diagonal[chunk + 1]; d++)
        sum += fabs(m->entries[lanes * d + j % lanes]);
      low = fmin(low, floor[m->ring[i].first_row + j] / main), high = fmax(high, sum / main);
    }
  MPI_Allreduce(MPI_IN_PLACE, &low, 1, MPI_DOUBLE, MPI_MIN, m->comm);
  MPI_Allreduce(MPI_IN_PLACE, &high, 1, MPI_DOUBLE, MPI_MAX, m->comm);
  high *= 1.001, low = fmax(low, high / 1000);
  const double gamma = 2 / (high + low), radius = (high - low) / (high + low);
  m->degree = (int)fmin(ceil(acosh(1 / fmax(tolerance, 1e-5)) / acosh(1 / radius)), most_degree);
  m->suffices = tolerance >= 1e-5 && m->degree < most_degree && low > high / 1000;
  m->keep = (float)(1 - gamma);
  double omega = 2;
  for (int k = 1; k < m->degree; k++) m->omega[k] = (float)(omega = 1 / (1 - radius * radius * omega / 4));
  for (size_t at = 0; at < (size_t)lanes * m->chunks; at++) {
    if (m->main_entries[at] == 0) continue;
    const double scaling = gamma / m->main_entries[at];
    m->scaling[at] = (float)scaling;
    for (size_t d = m->first_diagonal[at / lanes]; d < (size_t)m->first_diagonal[at / lanes + 1]; d++)
      m->iteration[lanes * d + at % lanes] = (float)(-scaling * m->entries[lanes * d + at % lanes]);
  }
}

PetscErrorCode ring_matrix_create(Mat assembled, const Share *share, const int *nodes, const double *floor,
                                  double tolerance, const RingMatrix *sibling, RingMatrix **made) {
  MatInfo about;
  RingMatrix *m = *made = calloc(1, sizeof *m);
  if (!m) return PETSC_ERR_MEM;
  m->share = *share, m->rings = share->rings, m->owns_scratch = !sibling;
  if (sibling) m->comm = sibling->comm;
  else MPI_Comm_dup(PetscObjectComm((PetscObject)assembled), &m->comm);
  if (!(m->ring = calloc(m->rings + 2, sizeof(Ring)))) return PETSC_ERR_MEM;
  m->ring++;
  for (int i = -1, row = 0; i <= m->rings; row += m->ring[i++].nodes) {
    const int in_plane = share->first_ring + i;
    const int count = in_plane < 0 || in_plane >= share->all_rings ? 0 : nodes[in_plane];
    if (i < 0) row = -count;
    m->ring[i] = (Ring){count, row, m->chunks, (count + lanes - 1) / lanes};
    m->chunks += m->ring[i].chunks + 1;
  }
  PetscCall(find_neighbours(m, assembled));
  PetscCall(MatGetInfo(assembled, MAT_LOCAL, &about));
  m->first_diagonal = calloc(m->chunks + 1, sizeof(int));
  m->column = malloc(((size_t)about.nz_used + (size_t)usual * m->chunks) * sizeof(int));
  m->main_entries = vectors(m->chunks, 8), m->scaling = vectors(m->chunks, 4);
  if (!m->first_diagonal || !m->column || !m->main_entries || !m->scaling) return PETSC_ERR_MEM;
  PetscCall(find_diagonals(m, assembled));
  const size_t diagonals = m->first_diagonal[m->chunks];
  m->column = realloc(m->column, (diagonals + 1) * sizeof(int));
  m->entries = vectors(diagonals, 8), m->iteration = vectors(diagonals, 4);
  m->wide = sibling ? sibling->wide : vectors(m->chunks, 8);
  m->source = sibling ? sibling->source : vectors(m->chunks, 4);
  for (int k = 0; k < 2; k++) m->iterate[k] = sibling ? sibling->iterate[k] : vectors(m->chunks, 4);
  if (!m->entries || !m->iteration || !m->wide || !m->source || !m->iterate[0] || !m->iterate[1]) return PETSC_ERR_MEM;
  PetscCall(find_diagonals(m, assembled));
  choose_polynomial(m, floor, tolerance);
  return 0;
}

int ring_matrix_suffices(const RingMatrix *m) { return m->suffices; }

void ring_matrix_destroy(RingMatrix *m) {
  if (!m) return;
  if (m->owns_scratch) free(m->wide), free(m->source), free(m->iterate[0]), free(m->iterate[1]);
  if (m->owns_scratch && m->comm != MPI_COMM_NULL) MPI_Comm_free(&m->comm);
  free(m->ring ? m->ring - 1 : NULL), free(m->first_diagonal), free(m->column);
  free(m->entries), free(m->main_entries), free(m->iteration), free(m->scaling), free(m);
}

void ring_matrix_multiply(const RingMatrix *m, const double *x, double *product) {
#pragma omp parallel
  {
#pragma omp for schedule(static, 1)
    for (int i = 0; i < m->rings; i++) {
      memcpy(m->wide + lanes * m->ring[i].first_chunk, x + m->ring[i].first_row, m->ring[i].nodes * sizeof *x);
      WRAP(m->wide, m->ring[i]);
    }
    exchange(m, m->wide, sizeof *x);
#pragma omp for schedule(dynamic, 4)
    for (int i = 0; i < m->rings; i++)
      for (int c = 0; c < m->ring[i].chunks; c++) {
        const size_t chunk = m->ring[i].first_chunk + c;
        enum { parts = 2 * lanes / width };
        Doubles sum[parts];
        for (int v = 0; v < parts; v++)
          sum[v] = ((Doubles *)m->main_entries)[parts * chunk + v] * ((Doubles *)m->wide)[parts * chunk + v];
        for (size_t d = m->first_diagonal[chunk]; d < (size_t)m->first_diagonal[chunk + 1]; d++)
          for (int v = 0; v < parts; v++)
            sum[v] += ((Doubles *)m->entries)[parts * d + v] * ((Doubles *)(m->wide + m->column[d]))[v];
        double *out = product + m->ring[i].first_row + lanes * c;
        const int left = m->ring[i].nodes - lanes * c;
        if (left >= lanes)
          for (int v = 0; v < parts; v++) ((Doubles *)out)[v] = sum[v];
        else
          for (int j = 0; j < left; j++) out[j] = sum[j / (width / 2)][j % (width / 2)];
      }
  }
}

double ring_matrix_norm(const RingMatrix *m, const double *x) {
  double of_ring[m->share.all_rings], sum = 0;
  memset(of_ring, 0, sizeof of_ring);
#pragma omp parallel for schedule(static, 4)
  for (int i = 0; i < m->rings; i++) {
    const double *own = x + m->ring[i].first_row;
    double part[lanes] = {0}, all = 0;
    int j = 0;
    for (; j + lanes <= m->ring[i].nodes; j += lanes)
      for (int l = 0; l < lanes; l++) part[l] += own[j + l] * own[j + l];
    for (; j < m->ring[i].nodes; j++) all += own[j] * own[j];
    for (int l = 0; l < lanes; l++) all += part[l];
    of_ring[m->share.first_ring + i] = all;
  }
  if (m->ranks > 1) MPI_Allreduce(MPI_IN_PLACE, of_ring, m->share.all_rings, MPI_DOUBLE, MPI_SUM, m->comm);
  for (int i = 0; i < m->share.all_rings; i++) sum += of_ring[i];
  return sqrt(sum);
}

/* Step k on one ring, which needs step k - 1 on it and its two neighbours, and writes over step k - 2. */
static void iterate(const RingMatrix *m, int k, const Ring ring, const double *right_side, double scale) {
  enum { parts = lanes / width };
  const float *restrict x = m->iterate[(k + 1) % 2];
  float *restrict next = m->iterate[k % 2];
  if (k == 0) {
    const size_t first = (size_t)lanes * ring.first_chunk;
    for (int j = 0; j < ring.nodes; j++)
      next[first + j] = m->source[first + j] = m->scaling[first + j] * (float)(scale * right_side[ring.first_row + j]);
  }
  const float omega = k ? m->omega[k] : 0, from_before = k > 1 ? 1 - omega : 0, keep = m->keep;
  const Floats *restrict entries = (const Floats *)m->iteration, *restrict source = (const Floats *)m->source;
  const int *restrict column = m->column, *restrict first_diagonal = m->first_diagonal;
  for (size_t chunk = ring.first_chunk; k > 0 && chunk < (size_t)ring.first_chunk + ring.chunks; chunk++) {
    const size_t first = first_diagonal[chunk];
    Floats sum[parts];
    for (int v = 0; v < parts; v++) sum[v] = source[parts * chunk + v] + keep * ((Floats *)x)[parts * chunk + v];
#pragma GCC unroll 8
    for (size_t d = first; d < first + usual; d++)
      for (int v = 0; v < parts; v++) sum[v] += entries[parts * d + v] * ((Floats *)(x + column[d]))[v];
    for (size_t d = first + usual; d < (size_t)first_diagonal[chunk + 1]; d++)
      for (int v = 0; v < parts; v++) sum[v] += entries[parts * d + v] * ((Floats *)(x + column[d]))[v];
    for (int v = 0; v < parts; v++) {
      Floats *out = (Floats *)next + parts * chunk + v;
      *out = k > 1 ? omega * sum[v] + from_before * *out : omega * sum[v];
    }
  }
  WRAP(next, ring);
}

void ring_matrix_nearly_solve(const RingMatrix *m, const double *right_side, double size, double *solution) {
  const double unit = size > 0 ? ldexp(1, ilogb(size)) : 1;
#pragma omp parallel
  {
    if (omp_get_num_threads() == 1 && m->ranks == 1) {
      /* Each step follows a ring behind the one before it, so a ring's entries stay in the cache for all steps. */
      for (int front = 0; front < m->rings + m->degree - 1; front++)
        for (int k = PetscMax(front - m->rings + 1, 0); k < m->degree && k <= front; k++)
          iterate(m, k, m->ring[front - k], right_side, 1 / unit);
    } else {
      for (int k = 0; k < m->degree; k++) {
#pragma omp for schedule(static, 4)
        for (int i = 0; i < m->rings; i++) iterate(m, k, m->ring[i], right_side, 1 / unit);
        if (m->ranks == 1 || k == m->degree - 1) continue;
        exchange(m, m->iterate[k % 2], sizeof(float));
      }
    }
#pragma omp for schedule(static, 4)
    for (int i = 0; i < m->rings; i++) {
      const float *last = m->iterate[(m->degree - 1) % 2] + (size_t)lanes * m->ring[i].first_chunk;
      for (int j = 0; j < m->ring[i].nodes; j++) solution[m->ring[i].first_row + j] = unit * last[j];
    }
  }
}

int ring_matrix_nearly_solve_apart(const RingMatrix *m, const double *right_side, double size, double *solution) {
  const size_t length = (size_t)lanes * (m->chunks + 1);
  RingMatrix own = *m;
  if (!(own.source = vectors(3 * ((size_t)m->chunks + 1), sizeof(float)))) return 0;
  own.iterate[0] = own.source + length, own.iterate[1] = own.source + 2 * length;
  ring_matrix_nearly_solve(&own, right_side, size, solution);
  free(own.source);
  return 1;
}
