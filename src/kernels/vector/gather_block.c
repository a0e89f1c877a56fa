/* The gather's inner loop, which gfortran 12 fills with index arithmetic in vector registers. For each marker,

     field = sum over the stencil's pairs of (lower field[node] + upper field[next node]),

   on the planes behind and ahead, which lie side by side; and then linear between those two. */
#include <string.h>

#include "stencil.h"

/* A pair's two cells are sixteen reals in a row: one vector in single precision with AVX-512, else two or four. */
enum { words = 4, vectors = 4 * words / LANES };
typedef real Node __attribute__((vector_size(REAL_BYTES * words), aligned(REAL_BYTES)));
typedef real Cell __attribute__((vector_size(REAL_BYTES * 2 * words), aligned(REAL_BYTES)));

#define BY_NODE(i) (i / 8)
#define LOWER(i) share[0]
#define UPPER(i) share[1]

static inline Reals spread_shares(const real *share, int v) {
#if LANES == 16
  typedef double Pairs __attribute__((vector_size(64)));
  double both;
  memcpy(&both, share, sizeof both);
  return (void)v, SHUFFLE((Reals)((Pairs){both, both, both, both, both, both, both, both}), (Reals){0}, BY_NODE);
#else
  return v < vectors / 2 ? (Reals){EACH_LANE(LOWER)} : (Reals){EACH_LANE(UPPER)};
#endif
}

KERNEL gather(int pairs, int count, const Stencil *restrict s, int lead, const Cell *restrict field,
              Node *restrict at_marker) {
  for (int i = 0; i < count; i++) {
    if (lead) prefetch(s, pairs, i, field + lead);
    union { Reals vector[vectors]; Cell cell[2]; Node plane[4]; } sum = {0}, both;
#pragma GCC unroll 8
    for (int p = 0; p < pairs; p++) {
      const Reals *cells = cell_of(s, p, i, field);
#pragma GCC unroll 4
      for (int v = 0; v < vectors; v++) sum.vector[v] += spread_shares(s->share[p][i], v) * cells[v];
    }
#if LANES >= 8
    both.cell[0] = sum.cell[0] + sum.cell[1];
#else
    both.plane[0] = sum.plane[0] + sum.plane[2], both.plane[1] = sum.plane[1] + sum.plane[3];
#endif
    at_marker[i] = both.plane[0] + s->ahead[i] * (both.plane[1] - both.plane[0]);
  }
  memset(at_marker + count, 0, (size_t)(BLOCK_SIZE - count) * sizeof(Node));
}

void gs_gather_block(int count, const Stencil *s, int lead, const Cell *field, Node *at_marker) {
  s->pairs == 2 ? gather(2, count, s, lead, field, at_marker) : gather(pair_count, count, s, lead, field, at_marker);
}
