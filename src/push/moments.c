/* The loops of collisions.f90 between markers and their bins, of which gfortran 12 makes gathers and scatters. */
#include "../kernels/vector/stencil.h"

typedef real Four __attribute__((vector_size(4 * REAL_BYTES), aligned(REAL_BYTES)));
typedef double Terms __attribute__((vector_size(32), aligned(8)));
typedef int64_t Sums __attribute__((vector_size(32), aligned(8)));
typedef union {
  Four whole[BLOCK_SIZE];
  real part[BLOCK_SIZE][4];
} __attribute__((aligned(64))) ByMarker;

static inline Sums whole(Terms terms) {
  const Terms rounder = {0x1.8p52, 0x1.8p52, 0x1.8p52, 0x1.8p52};
  return (Sums)(terms + rounder) - (Sums)rounder;
}

/* With the shapes (1, momentum, energy, w) and the values (v_par, its change, v^2, its change), a bin gains

     shapes,   shapes (v_par, v_par, v_par, change),   shapes (v^2, v^2, v^2, change),   in whole quanta. */
void gs_add_moments(int count, const int *restrict bin, const Terms *restrict quanta, const real *restrict momentum,
                    const real *restrict energy, const real *restrict w, const real values[restrict 4][BLOCK_SIZE],
                    Sums *restrict sums) {
  ByMarker shapes, given;
  for (int i = 0; i < BLOCK_SIZE; i++) {
    shapes.part[i][0] = 1, shapes.part[i][1] = momentum[i], shapes.part[i][2] = energy[i], shapes.part[i][3] = w[i];
    for (int k = 0; k < 4; k++) given.part[i][k] = values[k][i];
  }
  for (int i = 0; i < count; i++) {
    const real *s = shapes.part[i], *v = given.part[i];
    const Terms shape = *quanta * (Terms){s[0], s[1], s[2], s[3]}, value = {v[0], v[1], v[2], v[3]};
    Sums *of_bin = sums + 3 * bin[i];
    of_bin[0] += whole(shape);
    of_bin[1] += whole(shape * (Terms){value[0], value[0], value[0], value[1]});
    of_bin[2] += whole(shape * (Terms){value[2], value[2], value[2], value[3]});
  }
}

/* w = w + alpha + beta momentum + gamma energy; the fourth factor is 0. */
void gs_restore(const Four *restrict factors, const int *restrict bin, const real *restrict momentum,
                const real *restrict energy, real *restrict w) {
  ByMarker own;
  for (int i = 0; i < BLOCK_SIZE; i++) own.whole[i] = factors[bin[i]];
  for (int i = 0; i < BLOCK_SIZE; i++)
    w[i] += (own.part[i][0] + own.part[i][3]) + own.part[i][1] * momentum[i] + own.part[i][2] * energy[i];
}
