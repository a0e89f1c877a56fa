/* For vector.f90, since Fortran has no prefetch. */
#include "stencil.h"

void gs_prefetch_after(const real block[BLOCK_SIZE]) {
  for (int i = 0; i < BLOCK_SIZE; i += 64 / REAL_BYTES) __builtin_prefetch(block + BLOCK_SIZE + i, 0, 2);
}
