/* The size of the processor's widest vector. __BIGGEST_ALIGNMENT__ would give it in GCC, but is always 16 in clang. */
#if defined(__AVX512F__)
#define VECTOR_BYTES 64
#elif defined(__AVX__)
#define VECTOR_BYTES 32
#else
#define VECTOR_BYTES 16
#endif
