/* Marker kernels work on blocks of this many markers, which stay in the L1 cache. Every vector loop runs over a
   whole block, so no marker goes through a scalar remainder loop, which could round differently.
   It is at most 64, since a block's movers are the bits of one word. */
#define BLOCK_SIZE 64

/* Of a marker's reals, and of the field that it gathers. */
#ifdef GYROSHIFT_SINGLE
#define REAL_BYTES 4
#else
#define REAL_BYTES 8
#endif
