/* The second half of `locate`: from a block's points to their pairs of nodes, a vector of markers at a time. Written in
   Fortran, it gets gather instructions or a scalar remainder loop from gfortran 12. */
#include "runs.h"

typedef unsigned_word Unsigned __attribute__((vector_size(LANES * REAL_BYTES)));
typedef uint32_t Ints __attribute__((vector_size(4 * LANES), aligned(4)));

/* A ring next to one point of each marker. Angles are in turns, less a half. */
typedef struct {
  Reals alpha, half_nodes, share;
  Words first_cell;
} Ring;

#define LOW_HALVES(i) (i / 2 + i % 2 * LANES)
#define HIGH_HALVES(i) (LOW_HALVES(i) + LANES / 2)

/* Divides a ring's share between the node at or before an angle, and the next. */
static inline void find_pair(const Ring *ring, Reals alpha, int cell_shift, unsigned_word *cell, real *shares) {
  const real nearly_two = 2 - 12 / ROUNDER, half = 0.5; /* so that the ends of a turn stay on the ring */
  const Reals centred = alpha - ((alpha + ROUNDER) - ROUNDER);
  const Reals x = centred * (nearly_two * ring->half_nodes) + (ring->half_nodes - half), node = x + ROUNDER;
  const Reals upper = half * ring->share + ring->share * (x - (node - ROUNDER)), lower = ring->share - upper;
  *(Words *)cell = (Words)(((Unsigned)ring->first_cell + (Unsigned)node) << cell_shift);
  ((Reals *)shares)[0] = SHUFFLE(lower, upper, LOW_HALVES);
  ((Reals *)shares)[1] = SHUFFLE(lower, upper, HIGH_HALVES);
}

KERNEL read_strips(const Words strips[4], real share, Reals outward, Reals theta, Reals zeta, Words plane, Ring on[2]) {
  const Words rounder = (Words)((Reals){0} + ROUNDER);
  Words words[4];
  transpose(strips, words);
  const Words inner_half = words[3] & 65535, outer_half = (Words)((Unsigned)words[3] >> 16);
  on[0].alpha = theta - zeta * (Reals)words[0], on[1].alpha = theta - zeta * (Reals)words[1];
  on[0].half_nodes = (Reals)(inner_half | rounder) - ROUNDER;
  on[1].half_nodes = (Reals)(outer_half | rounder) - ROUNDER;
  on[0].first_cell = words[2] + plane - rounder, on[1].first_cell = on[0].first_cell + 2 * inner_half + 1;
  on[1].share = share * outward, on[0].share = share - on[1].share;
}

/* Of a gyro-ring's four points, the last two have one radius. */
KERNEL find_pairs(int radii, const word *restrict table, const int words_before[3][BLOCK_SIZE],
                  const real outward[3][BLOCK_SIZE], const real *theta, const real arc[2][BLOCK_SIZE],
                  const real *zeta, const int *plane, int cell_shift, Stencil *restrict s) {
  Runs strips[3];
  for (int point = 0; point < radii; point++) read_runs(table, words_before[point], strips + point);
  for (int i = 0; i < BLOCK_SIZE; i += LANES) {
    const Reals angle = *(Reals *)(theta + i) - (real)0.5, along = *(Reals *)(zeta + i);
    const Reals sideways = *(Reals *)(arc[0] + i), skew = *(Reals *)(arc[1] + i);
    const Words of_plane = __builtin_convertvector(*(Ints *)(plane + i), Words);
#pragma GCC unroll 3
    for (int point = 0; point < radii; point++) {
      Ring on[2];
      read_strips(strips[point].four[i / LANES], radii == 1 ? 1 : 0.25f, *(Reals *)(outward[point] + i), angle, along,
                  of_plane, on);
#pragma GCC unroll 2
      for (int side = 0, p = 2 * point; side < 2; side++, p++) {
        const Ring *ring = on + side;
        const Reals alpha = radii == 1 ? ring->alpha : ring->alpha + (point == 0 ? skew : point == 1 ? -skew : sideways);
        find_pair(ring, alpha, cell_shift, s->cell[p] + i, s->share[p][i]);
        if (point == 2) find_pair(ring, ring->alpha - sideways, cell_shift, s->cell[p + 2] + i, s->share[p + 2][i]);
      }
    }
  }
}

void gs_find_pairs(const word *table, const int words_before[3][BLOCK_SIZE], const real outward[3][BLOCK_SIZE],
                   const real *theta, const real arc[2][BLOCK_SIZE], const real *zeta, const int *plane, int cell_shift,
                   Stencil *s) {
  if (s->pairs == 2) find_pairs(1, table, words_before, outward, theta, arc, zeta, plane, cell_shift, s);
  else find_pairs(3, table, words_before, outward, theta, arc, zeta, plane, cell_shift, s);
}
