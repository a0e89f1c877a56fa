/* The gather's inner loop, which gfortran 12 fills with index arithmetic in vector registers. For each marker,

     field = sum over the stencil's pairs of (lower field[node] + upper field[next node]),

   on the planes behind and ahead, which lie side by side; and then linear between those two. */
#include <string.h>

#include "stencil.h"

/* A pair's two cells are sixteen reals in a row: one vector in single precision with AVX-512, else two or four. Loads
   are the limit, so one vector brings the shares of the markers that are taken together, and one word two cells. */
enum { words = 4, vectors = 4 * words / LANES, together = LANES / 2 };
typedef real Node __attribute__((vector_size(REAL_BYTES * words), aligned(REAL_BYTES)));
typedef real Cell __attribute__((vector_size(REAL_BYTES * 2 * words), aligned(REAL_BYTES)));

/* Lane l of a marker's vector v has this word of the shares. */
#define OF_NODE(l) (2 * i + (v * LANES + l) / 8)
#ifdef __clang__ /* its shuffle takes only constants, but it makes one of a list */
#define SHARE(l) shares[OF_NODE(l)]
#define SPREAD ((Reals){EACH_LANE(SHARE)})
#else
#define SPREAD SHUFFLE(shares, shares, OF_NODE)
#endif

static inline const void *cell_of_two(const Stencil *s, int pair, int first, int which, const void *cells) {
  if (REAL_BYTES == 8 || __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__) return cell_of(s, pair, first + which, cells);
  uint64_t both;
  memcpy(&both, s->cell[pair] + first, sizeof both);
  return (const uint64_t *)cells + (which ? both >> 32 : (uint32_t)both);
}

KERNEL gather(int pairs, int count, const Stencil *restrict s, int lead, const Cell *restrict field,
              Node *restrict at_marker) {
  for (int first = 0; first < count; first += together) {
    union { Reals vector[vectors]; Cell cell[2]; Node plane[4]; } sum[together] = {0}, both;
    for (int i = 0; lead && i < together; i++) prefetch(s, pairs, first + i, field + lead);
#pragma GCC unroll 8
    for (int p = 0; p < pairs; p++) {
      const Reals shares = *(const Reals *)s->share[p][first];
#pragma GCC unroll 8
      for (int i = 0; i < together; i++) {
        const Reals *cells = cell_of_two(s, p, first + i - i % 2, i % 2, field);
#pragma GCC unroll 4
        for (int v = 0; v < vectors; v++) sum[i].vector[v] += SPREAD * cells[v];
      }
    }
#pragma GCC unroll 8
    for (int i = 0; i < together; i++) {
#if LANES >= 8
      both.cell[0] = sum[i].cell[0] + sum[i].cell[1];
#else
      both.plane[0] = sum[i].plane[0] + sum[i].plane[2], both.plane[1] = sum[i].plane[1] + sum[i].plane[3];
#endif
      at_marker[first + i] = both.plane[0] + s->ahead[first + i] * (both.plane[1] - both.plane[0]);
    }
  }
  memset(at_marker + count, 0, (size_t)(BLOCK_SIZE - count) * sizeof(Node));
}

void gs_gather_block(int count, const Stencil *s, int lead, const Cell *field, Node *at_marker) {
  s->pairs == 2 ? gather(2, count, s, lead, field, at_marker) : gather(pair_count, count, s, lead, field, at_marker);
}
