/* The deposit's inner loop, of which gfortran 12 makes scalar code. For each marker and each pair of its stencil,

     cell += whole(quanta w (lower, upper, lower, upper) (1 - ahead, 1 - ahead, ahead, ahead)). */
#include "stencil.h"

typedef real Corners __attribute__((vector_size(4 * REAL_BYTES)));
typedef int64_t Cell __attribute__((vector_size(32), aligned(8)));

static inline Cell whole(Corners terms) {
#if REAL_BYTES == 4
  typedef int32_t Ints __attribute__((vector_size(16)));
  const Ints cut = __builtin_convertvector(terms, Ints);
  return (Cell){cut[0], cut[1], cut[2], cut[3]};
#else
  const Corners rounder = {ROUNDER, ROUNDER, ROUNDER, ROUNDER};
  return (Cell)(terms + rounder) - (Cell)rounder;
#endif
}

KERNEL deposit(int pairs, int count, const Stencil *restrict s, int lead, const real *restrict weight, real quanta,
               Cell *restrict cells) {
  const Corners level = quanta * (Corners){1, 1, 0, 0}, slope = quanta * (Corners){-1, -1, 1, 1};
  for (int i = 0; i < count; i++) {
    if (lead) prefetch(s, pairs, i, cells + lead);
    const Corners by_plane = weight[i] * (level + s->ahead[i] * slope);
#pragma GCC unroll 8
    for (int p = 0; p < pairs; p++) {
      const real *share = s->share[p][i];
      *(Cell *)cell_of(s, p, i, cells) += whole((Corners){share[0], share[1], share[0], share[1]} * by_plane);
    }
  }
}

void gs_deposit_block(int count, const Stencil *s, int lead, const real *weight, real quanta, int first_cell,
                      Cell *cells) {
  if (s->pairs == 2) deposit(2, count, s, lead, weight, quanta, cells - first_cell);
  else deposit(pair_count, count, s, lead, weight, quanta, cells - first_cell);
}
