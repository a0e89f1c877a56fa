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

/* The rings inside and outside one point of each marker. */
typedef struct {
  Words pitch, half_nodes, first_cell; /* the first two are reals */
} Side, Strip[2];

KERNEL unpack(const Words words[4], Strip strip) {
  const Words rounder = (Words)((Reals){0} + ROUNDER), half[2] = {words[3] & 65535, (Words)((Unsigned)words[3] >> 16)};
  for (int side = 0; side < 2; side++) {
    strip[side].pitch = words[side];
    strip[side].half_nodes = (Words)((Reals)(half[side] | rounder) - ROUNDER);
    strip[side].first_cell = words[2] - rounder + side * (2 * half[0] + 1);
  }
}

/* Sorted markers lie in a few strips. With 16 lanes a window of 32 fits in registers, and one instruction picks a word
   from it for every marker. That saves a third of this file's time. */
#if LANES == 16 && !defined(__clang__)
enum { window_strips = 32 };
#define PICK(part) __builtin_shuffle(window[0][side].part, window[1][side].part, which)
#else
enum { window_strips = 0 };
#define PICK(part) which
#endif
#define IN_ORDER(i) (i % (LANES / 4) * 4 + i / (LANES / 4))

KERNEL read_window(const Words *strips, Strip window[2]) {
  for (int half = 0; half < 2; half++) {
    Words words[4];
    transpose(strips + 4 * half, words);
    for (int k = 0; k < 4; k++) words[k] = SHUFFLE(words[k], words[k], IN_ORDER);
    unpack(words, window[half]);
  }
}

/* Of a gyro-ring's four points, the last two have one radius. The window starts after so many words, if any. */
KERNEL find_pairs(int radii, int windowed, int before_window, const word *restrict table,
                  const int words_before[3][BLOCK_SIZE], const real outward[3][BLOCK_SIZE], const real *theta,
                  const real arc[2][BLOCK_SIZE], const real *zeta, const int *plane, int cell_shift,
                  Stencil *restrict s) {
  const real of_point = radii == 1 ? 1 : 0.25f;
  Strip window[2], strip;
  if (windowed) read_window((const Words *)(table + before_window), window);
  for (int i = 0; i < BLOCK_SIZE; i += LANES) {
    const Reals angle = *(Reals *)(theta + i) - (real)0.5, along = *(Reals *)(zeta + i);
    const Reals sideways = *(Reals *)(arc[0] + i), skew = *(Reals *)(arc[1] + i);
    const Words of_plane = __builtin_convertvector(*(Ints *)(plane + i), Words);
#pragma GCC unroll 3
    for (int point = 0; point < radii; point++) {
      Words words[4], which = __builtin_convertvector((*(Ints *)(words_before[point] + i) - before_window) >> 2, Words);
      if (!windowed) read_runs(table, words_before[point] + i, words), unpack(words, strip);
      const Reals outer = of_point * *(Reals *)(outward[point] + i);
#pragma GCC unroll 2
      for (int side = 0, p = 2 * point; side < 2; side++, p++) {
        if (windowed) strip[side] = (Side){PICK(pitch), PICK(half_nodes), PICK(first_cell)};
        const Ring ring = {angle - along * (Reals)strip[side].pitch, (Reals)strip[side].half_nodes,
                           side ? outer : of_point - outer, strip[side].first_cell + of_plane};
        const Reals alpha = radii == 1 ? ring.alpha : ring.alpha + (point == 0 ? skew : point == 1 ? -skew : sideways);
        find_pair(&ring, alpha, cell_shift, s->cell[p] + i, s->share[p][i]);
        if (point == 2) find_pair(&ring, ring.alpha - sideways, cell_shift, s->cell[p + 2] + i, s->share[p + 2][i]);
      }
    }
  }
}

void gs_find_pairs(const word *table, const int words_before[3][BLOCK_SIZE], const real outward[3][BLOCK_SIZE],
                   const real *theta, const real arc[2][BLOCK_SIZE], const real *zeta, const int *plane, int cell_shift,
                   Stencil *s) {
#define FIND(...) find_pairs(__VA_ARGS__, table, words_before, outward, theta, arc, zeta, plane, cell_shift, s)
  if (s->pairs == 2) {
    FIND(1, 0, 0);
    return;
  }
  const int before_window = words_before[2][0] > 2 * window_strips ? words_before[2][0] - 2 * window_strips : 0;
  unsigned places = 0;
  for (int i = 0; i < BLOCK_SIZE; i++)
    for (int point = 0; point < 3; point++) places |= (unsigned)(words_before[point][i] - before_window);
  if (window_strips > 0 && places / 4 < 32) FIND(3, 1, before_window);
  else FIND(3, 0, 0);
}
