/* The operating-system calls that Fortran lacks; system.f90 is their interface. Functions that can fail return
   0 or an errno value. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <malloc.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <time.h>
#include <unistd.h>

static volatile sig_atomic_t caught_signal = 0;

static void note_signal(int number) { caught_signal = number; }

void gs_catch_stop_signals(void) {
  struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
  const int stops[] = {SIGTERM, SIGINT, SIGUSR1, SIGUSR2, SIGXCPU, SIGPIPE};
  for (size_t i = 0; i < sizeof stops / sizeof *stops; i++) sigaction(stops[i], &action, NULL);
  if (signal(SIGHUP, SIG_IGN) != SIG_IGN) sigaction(SIGHUP, &action, NULL); /* nohup stays in force */
  signal(SIGXFSZ, SIG_IGN); /* a file-size limit then fails a write, as a full disk does */
}

int gs_stop_signal(void) { return caught_signal; }

/* Zeroed pages that take no memory until touched; huge ones where the system offers them. NULL if refused. */
void *gs_map_pages(int64_t bytes) {
  void *pages = mmap(NULL, (size_t)bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) return NULL;
  madvise(pages, (size_t)bytes, MADV_HUGEPAGE);
  return pages;
}

/* For a part of such pages that may never be touched, and that a huge page would make resident. */
void gs_keep_pages_small(char *from, int64_t bytes) {
  const size_t page = (size_t)sysconf(_SC_PAGESIZE), into_page = (uintptr_t)from % page;
  madvise(from - into_page, (size_t)bytes, MADV_NOHUGEPAGE);
}

void gs_trim_heap(void) { malloc_trim(0); }

void gs_unmap_pages(void *pages, int64_t bytes) { munmap(pages, (size_t)bytes); }

int64_t gs_peak_resident_bytes(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return 1024 * (int64_t)usage.ru_maxrss;
}

/* Of the calling thread. */
int64_t gs_stack_bytes(void) {
  pthread_attr_t attributes;
  size_t bytes;
  pthread_getattr_np(pthread_self(), &attributes);
  pthread_attr_getstacksize(&attributes, &bytes);
  pthread_attr_destroy(&attributes);
  return (int64_t)bytes;
}

/* allowed[i] is 1 if this process may run on processor i, else 0. */
void gs_allowed_processors(int count, int *allowed) {
  cpu_set_t *set = CPU_ALLOC(count);
  size_t size = CPU_ALLOC_SIZE(count);
  CPU_ZERO_S(size, set);
  sched_getaffinity(0, size, set);
  for (int i = 0; i < count; i++) allowed[i] = CPU_ISSET_S(i, size, set) ? 1 : 0;
  CPU_FREE(set);
}

void gs_pause(double seconds) {
  struct timespec span = {(time_t)seconds, (long)(1e9 * (seconds - (double)(time_t)seconds))};
  nanosleep(&span, NULL);
}

void gs_error_text(int code, char *text, int size) { snprintf(text, (size_t)size, "%s", strerror(code)); }

static int is_directory(const char *path) {
  struct stat about;
  return stat(path, &about) == 0 && S_ISDIR(about.st_mode);
}

int gs_make_directory(const char *path) {
  if (mkdir(path, 0777) == 0) return 0;
  if (errno != EEXIST) return errno;
  return is_directory(path) ? 0 : ENOTDIR;
}

/* Whether a file could be renamed to this path. */
int gs_can_replace(const char *path) { return is_directory(path) ? EISDIR : 0; }

static int first_directory = -1;

int gs_enter_directory(const char *path) {
  first_directory = open(".", O_PATH);
  return first_directory < 0 || chdir(path) != 0 ? errno : 0;
}

void gs_leave_directory(void) {
  if (first_directory >= 0 && fchdir(first_directory) == 0) close(first_directory), first_directory = -1;
}

static glob_t found;

/* Counts the paths that match a shell pattern; gs_found_path then gives each. */
int gs_find_paths(const char *pattern) {
  globfree(&found);
  return glob(pattern, 0, NULL, &found) == 0 ? (int)found.gl_pathc : 0;
}

void gs_found_path(int i, char *text, int size) { snprintf(text, (size_t)size, "%s", found.gl_pathv[i]); }

void gs_real_path(const char *path, char *text, int size) {
  char resolved[PATH_MAX];
  snprintf(text, (size_t)size, "%s", realpath(path, resolved) ? resolved : path);
}

void gs_remove_file(const char *path) { unlink(path); }

static int close_with(int file, int code) { return close(file) != 0 && code == 0 ? errno : code; }

int gs_write_file(const char *path, const char *text, int64_t length) {
  FILE *file = fopen(path, "w");
  if (!file) return errno;
  int code = fwrite(text, 1, (size_t)length, file) == (size_t)length ? 0 : errno;
  return fclose(file) != 0 && code == 0 ? errno : code;
}

/* Reads at most `room` bytes, from a pipe too. */
int gs_read_file(const char *path, char *text, int64_t room, int64_t *length) {
  FILE *file = fopen(path, "r");
  if (!file) return errno;
  *length = (int64_t)fread(text, 1, (size_t)room, file);
  int code = ferror(file) ? errno : 0;
  fclose(file);
  return code;
}

/* Claims disk blocks, so that later writes cannot find the disk full. Only a lack of room is an error: file systems
   without this call refuse it with various numbers, and posix_fallocate would then write every block. */
int gs_claim_blocks(int file, int64_t bytes) {
  const int code = fallocate(file, 0, 0, bytes) == 0 ? 0 : errno;
  return code == ENOSPC || code == EDQUOT || code == EFBIG ? code : 0;
}

int64_t gs_file_bytes(const char *path) {
  struct stat about;
  return stat(path, &about) == 0 ? about.st_size : 0;
}

/* For the whole length of a file. */
int gs_claim_space(const char *path) {
  int file = open(path, O_RDWR);
  return file < 0 ? errno : close_with(file, gs_claim_blocks(file, gs_file_bytes(path)));
}

/* A file system that does not know its size has no limit here. */
double gs_free_bytes(const char *path) {
  struct statvfs disk;
  return statvfs(path, &disk) == 0 && disk.f_blocks > 0 ? (double)disk.f_bavail * (double)disk.f_frsize : 1e300;
}

/* A file without a name, so that no end of the job leaves it behind. The pattern ends in XXXXXX. */
int gs_open_scratch(char *pattern, int *file) {
  *file = mkostemp(pattern, O_CLOEXEC);
  return *file < 0 || unlink(pattern) != 0 ? errno : 0;
}

/* Some file systems free the blocks of a closed file only later, so it is emptied first. */
void gs_close_scratch(int file) { close_with(file, ftruncate(file, 0)); }

int gs_move_bytes(int file, int writing, char *bytes, int64_t count, int64_t before) {
  for (int64_t done = 0, moved; done < count; done += moved) {
    const size_t left = (size_t)(count - done);
    moved = writing ? pwrite(file, bytes + done, left, before + done) : pread(file, bytes + done, left, before + done);
    if (moved <= 0) return moved < 0 ? errno : EIO;
  }
  return 0;
}

static int sync_path(const char *path) {
  int file = open(path, O_RDONLY);
  if (file < 0) return errno;
  return close_with(file, fsync(file) != 0 && errno != EINVAL ? errno : 0); /* some cannot sync a directory */
}

/* Gives a finished file its final name, in one step. With `durable`, its data reach the disk first, and the name
   after it. */
int gs_publish_file(const char *from, const char *to, int durable) {
  char directory[PATH_MAX];
  const int code = durable ? sync_path(from) : 0;
  if (code != 0) return code;
  if (rename(from, to) != 0) return errno;
  snprintf(directory, sizeof directory, "%s", to);
  return durable ? sync_path(dirname(directory)) : 0;
}
