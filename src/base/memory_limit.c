/* How much memory a node has, and how much of it this job may use. memory.f90 is the interface. */
#define _GNU_SOURCE
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int64_t gs_node_memory_bytes(void) { return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE); }

/* The least limit of a control group and of those above it. A container sees only its own part of the tree. */
static int64_t least_above(const char *mount, char *group, const char *name) {
  int64_t least = INT64_MAX;
  for (char *end = group + strlen(group); end; end = strrchr(group, '/')) {
    char path[2 * PATH_MAX];
    long long bytes;
    *end = 0;
    snprintf(path, sizeof path, "%s%s/%s", mount, group, name);
    FILE *file = fopen(path, "r");
    if (file && fscanf(file, "%lld", &bytes) == 1 && bytes < least) least = bytes;
    if (file) fclose(file);
  }
  return least;
}

/* In either version of control groups; INT64_MAX if there is none. */
int64_t gs_control_group_bytes(void) {
  int64_t least = INT64_MAX;
  char line[PATH_MAX], group[PATH_MAX];
  FILE *file = fopen("/proc/self/cgroup", "r");
  while (file && fgets(line, sizeof line, file)) {
    int64_t bytes = INT64_MAX;
    if (sscanf(line, "0::%[^\n]", group) == 1) bytes = least_above("/sys/fs/cgroup", group, "memory.max");
    if (sscanf(line, "%*d:memory:%[^\n]", group) == 1)
      bytes = least_above("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes");
    if (bytes < least) least = bytes;
  }
  if (file) fclose(file);
  return least;
}

static int64_t setting(const char *name) { return getenv(name) ? atoll(getenv(name)) : 0; }

/* Slurm lists the processors of all the job's nodes, as in "1,64(x3)". A node knows its place in the list only if the
   job step spans them all; otherwise it takes the most, so that no job that fits is refused. */
static int64_t slurm_processors(void) {
  int64_t nodes = 0, most = 0, own = 0;
  for (char *item = getenv("SLURM_JOB_CPUS_PER_NODE"); item; item = strchr(item, ',') ? strchr(item, ',') + 1 : NULL) {
    int processors = 0, repeats = 1;
    sscanf(item, "%9d(x%9d)", &processors, &repeats);
    if (nodes <= setting("SLURM_NODEID")) own = processors;
    if (processors > most) most = processors;
    nodes += repeats;
  }
  return getenv("SLURM_NODEID") && setting("SLURM_STEP_NUM_NODES") == nodes ? own : most;
}

/* What a Slurm job has asked for on this node, which the site may enforce without control groups; or INT64_MAX. */
int64_t gs_slurm_bytes(void) {
  int64_t mebibytes = setting("SLURM_MEM_PER_NODE");
  if (mebibytes <= 0) mebibytes = setting("SLURM_MEM_PER_CPU") * slurm_processors();
  return mebibytes > 0 && mebibytes < INT64_MAX >> 20 ? mebibytes << 20 : INT64_MAX;
}
