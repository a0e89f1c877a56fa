/* The lock of lock.f90: a file that its holder has created. A killed job leaves it behind, so a job that finds one must
   tell whether its holder lives. A lock of the system shows that at once, but only if it is held: some file systems
   have none, and some keep each node's to itself. So the holder also writes a heartbeat into the file. */
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { held_by_another = -1, note_size = 128, beat_microseconds = 1000000, looks = 25 };

static int held_file = -1;
static char *held_path;
static pthread_t heart;

static void this_host(char name[65]) { name[64] = 0, gethostname(name, 64); }

/* Closing a copy of the descriptor sends the note to an NFS server, and keeps the lock. */
static void write_note(long beat) {
  char host[65], note[note_size];
  this_host(host);
  const int length = snprintf(note, sizeof note, "%ld %s %ld\n", (long)getpid(), host, beat);
  if (pwrite(held_file, note, (size_t)length, 0) == length) close(dup(held_file));
}

static void *beat_on(void *unused) {
  for (long beat = 1;; beat++) usleep(beat_microseconds), write_note(beat);
  return unused;
}

/* Empty if there is no file. */
static void read_note(const char *path, char note[note_size]) {
  FILE *file = fopen(path, "re");
  if (!file || !fgets(note, note_size, file)) note[0] = 0;
  if (file) fclose(file);
}

static int holder_lives(const char *path) {
  char note[note_size], later[note_size], host[65], holders_host[65];
  long process;
  this_host(host), read_note(path, note);
  if (sscanf(note, "%ld %64s", &process, holders_host) == 2 && !strcmp(host, holders_host) &&
      kill((pid_t)process, 0) != 0 && errno == ESRCH)
    return 0;
  for (int look = 0; look < looks; look++) {
    usleep(beat_microseconds / 5), read_note(path, later);
    if (strcmp(note, later)) return 1;
  }
  return 0;
}

static int locked_by_another(int file) {
  struct flock whole = {.l_type = F_WRLCK};
  return fcntl(file, F_OFD_SETLK, &whole) != 0 && (errno == EAGAIN || errno == EACCES);
}

/* 0, held_by_another or an errno value. */
int gs_take_lock(const char *path) {
  if (held_file >= 0) return 0;
  const int left = open(path, O_RDWR | O_CLOEXEC);
  if (left >= 0) {
    const int in_use = locked_by_another(left) || holder_lives(path);
    if (!in_use) unlink(path);
    close(left);
    if (in_use) return held_by_another;
  }
  held_file = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
  if (held_file < 0) return errno == EEXIST ? held_by_another : errno;
  held_path = strdup(path);
  locked_by_another(held_file), write_note(0); /* a job that has locked it meanwhile sees the note, and leaves */
  pthread_create(&heart, NULL, beat_on, NULL);
  return 0;
}

/* As far as that can be told at once. */
int gs_lock_is_held(const char *path) {
  struct flock whole = {.l_type = F_WRLCK};
  int file = open(path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return 0;
  int held = fcntl(file, F_OFD_GETLK, &whole) == 0 && whole.l_type != F_UNLCK;
  return close(file), held;
}

void gs_drop_lock(void) {
  if (held_file < 0) return;
  pthread_cancel(heart), pthread_join(heart, NULL);
  unlink(held_path), free(held_path), close(held_file);
  held_file = -1;
}
