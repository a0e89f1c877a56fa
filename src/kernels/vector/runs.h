/* Reads a run of four words from a table for each marker, and turns the runs into four vectors across markers. That is
   faster than gather instructions. */
#include "stencil.h"

typedef word Run __attribute__((vector_size(4 * REAL_BYTES), aligned(REAL_BYTES)));

/* Two steps transpose four vectors in groups of four lanes, in the form that is cheap for this precision. */
#if REAL_BYTES == 4
#define FIRST(i) (i / 4 * 4 + i % 4 / 2 + i % 2 * LANES)
enum { apart = 2, second_word = 2, third_word = 1 };
#else
#define FIRST(i) (i / 2 * 2 + i % 2 * LANES)
enum { apart = 1, second_word = 1, third_word = 2 };
#endif
#define OTHERS(i) (FIRST(i) + apart)
#define FRONTS(i) (i / 4 * 4 + i % 2 + i % 4 / 2 * LANES)
#define BACKS(i) (FRONTS(i) + 2)

KERNEL transpose(const Words runs[4], Words words[4]) {
  const Words a = SHUFFLE(runs[0], runs[1], FIRST), b = SHUFFLE(runs[2], runs[3], FIRST);
  const Words c = SHUFFLE(runs[0], runs[1], OTHERS), d = SHUFFLE(runs[2], runs[3], OTHERS);
  words[0] = SHUFFLE(a, b, FRONTS), words[second_word] = SHUFFLE(c, d, FRONTS);
  words[third_word] = SHUFFLE(a, b, BACKS), words[3] = SHUFFLE(c, d, BACKS);
}

/* A vector of the runs of every fourth marker, which `transpose` brings to their lanes. It is joined in registers. */
static inline Words every_fourth(const word *restrict table, const int *words_before) {
#define RUN(i) (*(const Run *)(table + words_before[i]))
#define TWO(i) __builtin_shufflevector(RUN(i), RUN(i + 4), FOUR(, 0), FOUR(, 4))
#if LANES == 16
  return __builtin_shufflevector(TWO(0), TWO(8), EACH_LANE());
#elif LANES == 8
  return TWO(0);
#else
  return RUN(0);
#endif
}

KERNEL read_runs(const word *restrict table, const int words_before[LANES], Words words[4]) {
  Words runs[4];
#pragma GCC unroll 4
  for (int k = 0; k < 4; k++) runs[k] = every_fourth(table, words_before + k);
  transpose(runs, words);
}
