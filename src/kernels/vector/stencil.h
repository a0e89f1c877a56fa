/* The stencil of stencil.f90, as the inner loops in C see it. */
#include <stdint.h>

#include "../../numbers/vector_bytes.h"
#include "../precision.h"

#if REAL_BYTES == 4
typedef float real;
typedef int32_t word;
typedef uint32_t unsigned_word;
#define ROUNDER 0x1.8p23f
#else
typedef double real;
typedef int64_t word;
typedef uint64_t unsigned_word;
#define ROUNDER 0x1.8p52 /* x + ROUNDER - ROUNDER is x rounded, and x + ROUNDER has that number in its low bits */
#endif

/* The reals in the widest vector, and the list f(0), f(1), ... of as many. */
#define FOUR(f, i) f((i)), f((i + 1)), f((i + 2)), f((i + 3))
#if VECTOR_BYTES >= 16 * REAL_BYTES
#define LANES 16
#define EACH_LANE(f) FOUR(f, 0), FOUR(f, 4), FOUR(f, 8), FOUR(f, 12)
#elif VECTOR_BYTES >= 8 * REAL_BYTES
#define LANES 8
#define EACH_LANE(f) FOUR(f, 0), FOUR(f, 4)
#else
#define LANES 4
#define EACH_LANE(f) FOUR(f, 0)
#endif
typedef real Reals __attribute__((vector_size(LANES * REAL_BYTES), aligned(REAL_BYTES)));
typedef word Words __attribute__((vector_size(LANES * REAL_BYTES), aligned(REAL_BYTES)));

/* Lane i of the result is lane f(i) of a and b, side by side. */
#ifdef __clang__
#define SHUFFLE(a, b, f) __builtin_shufflevector(a, b, EACH_LANE(f))
#else
#define SHUFFLE(a, b, f) __builtin_shuffle(a, b, (Words){EACH_LANE(f)})
#endif

enum { pair_count = 8 };

typedef struct {
  real share[pair_count][BLOCK_SIZE][2];
  unsigned_word cell[pair_count][BLOCK_SIZE];
  real ahead[BLOCK_SIZE];
  int32_t pairs, strays, unused[14];
} Stencil;

/* A kernel is written once, and compiled for each number of pairs. */
#define KERNEL static inline __attribute__((always_inline)) void

static inline const void *cell_of(const Stencil *s, int pair, int marker, const void *cells) {
  return (const uint64_t *)cells + s->cell[pair][marker];
}

/* `cells` is moved on by the tables' lead. The outermost and the innermost pair are enough to reach every line. */
static inline void prefetch(const Stencil *s, int pairs, int marker, const void *cells) {
  enum { to_level_2 = 2 };
  __builtin_prefetch(cell_of(s, 1, marker, cells), 0, to_level_2);
  __builtin_prefetch(cell_of(s, 2 % pairs, marker, cells), 0, to_level_2);
}
