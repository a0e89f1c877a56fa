/* The two functions of elementary.f90 that work on a number's bits. Fortran's way to those, TRANSFER, is a call to a
   library in flang, which then takes seven times as long over the whole loop. */
#include "stencil.h"

enum { single = REAL_BYTES == 4, fraction_bits = single ? 23 : 52 };

typedef union {
  real number;
  unsigned_word bits;
} Both;

/* 1/sqrt(x), by Newton's method from a guess that halves the exponent's bits; it is finite at 0. The processor's own
   root and division take five times as long. */
void gs_inverse_root(const real *restrict x, real *restrict y) {
  const Both guess = {(real)1.4324 * (real)(single ? 0x1p63 : 0x1p511)};
  for (int i = 0; i < BLOCK_SIZE; i++) {
    real root = (Both){.bits = guess.bits - ((Both){x[i]}.bits >> 1)}.number;
    for (int step = 0; step < (single ? 3 : 4); step++) root += root * ((real)0.5 - ((real)0.5 * x[i] * root) * root);
    y[i] = root;
  }
}

/* exp(-x) for x >= 0, as 2^k exp(f) with |f| <= ln(2)/2. It stops falling at 1e-100, or in single precision 1e-15. */
void gs_exp_negative(const real *restrict x, real *restrict decay) {
  static const real factorial[] = {1, 1, 2, 6, 24, 120, 720, 5040, 40320, 362880, 3628800, 39916800};
  const real ln2 = (real)0.6931471805599453, largest = single ? 35 : 230;
  enum { degree = single ? 6 : 11 };
  for (int i = 0; i < BLOCK_SIZE; i++) {
    const real y = -(x[i] < largest ? x[i] : largest);
    const Both k = {y * (1 / ln2) + ROUNDER};
    const real f = y - (k.number - ROUNDER) * ln2;
    real sum = 1 / factorial[degree];
    for (int n = degree - 1; n >= 0; n--) sum = 1 / factorial[n] + f * sum;
    decay[i] = (Both){.bits = (Both){sum}.bits + (k.bits << fraction_bits)}.number;
  }
}
