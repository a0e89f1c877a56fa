/* For lookup.f90: each marker's run of four words of a table, as four columns. */
#include "runs.h"

void gs_fetch(const word *table, const int words_before[BLOCK_SIZE], word columns[restrict 4][BLOCK_SIZE]) {
  for (int i = 0; i < BLOCK_SIZE; i += LANES) {
    Words words[4];
    read_runs(table, words_before + i, words);
#pragma GCC unroll 4
    for (int k = 0; k < 4; k++) *(Words *)(columns[k] + i) = words[k];
  }
}
