/* Reads a run of four words from a table for each marker, and turns the runs into four vectors across markers. That is
   faster than gather instructions. */
#include "stencil.h"

typedef word Run __attribute__((vector_size(4 * REAL_BYTES), aligned(REAL_BYTES)));

typedef union {
  Run one[BLOCK_SIZE];
  Words four[BLOCK_SIZE / LANES][4];
} __attribute__((aligned(64))) Runs;

/* They go to the places from which `transpose` brings them to their lanes. */
KERNEL read_runs(const word *restrict table, const int words_before[BLOCK_SIZE], Runs *restrict runs) {
  for (int first = 0; first < BLOCK_SIZE; first += LANES)
#pragma GCC unroll 16
    for (int i = 0; i < LANES; i++)
      runs->one[first + i % 4 * (LANES / 4) + i / 4] = *(const Run *)(table + words_before[first + i]);
}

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
