/* The calls of OpenSHMEM that shmem.f90 cannot make itself: their names may be macros, or they need the C library. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>

/* The symmetric heap cannot grow later. A size that the user has set is kept. */
void gs_shmem_start(size_t heap_bytes) {
  char size[32];
  int provided;
  snprintf(size, sizeof size, "%zuM", (heap_bytes >> 20) + 1);
  if (!getenv("SHMEM_SYMMETRIC_SIZE")) setenv("SHMEM_SYMMETRIC_HEAP_SIZE", size, 0);
  shmem_init_thread(SHMEM_THREAD_SERIALIZED, &provided);
  /* Open MPI 4 unloads this at the end while munmap still calls into it, and the process then crashes. */
  dlopen("libmca_common_ucx.so.40", RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE);
}

void gs_shmem_wait_for(long *word, long value) { shmem_long_wait_until(word, SHMEM_CMP_GE, value); }
