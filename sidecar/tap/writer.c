/* Only this file's thread touches the disk. The game's thread copies into the ring and takes no lock.
 *
 * What cannot be written stays in the ring and is tried again, so a line that a full disk cut short is
 * completed later. The thread outlives map changes, because waiting for it to end could stall the server.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "tap.h"

/* A module with a missing function would still link, and fail only when the server loads it. */
#if !defined __GLIBC__ || __GLIBC__ * 100 + __GLIBC_MINOR__ < 230
#error "the tap needs glibc 2.30 or later. Follow games.log instead"
#endif

enum { RING_BYTES = 2 << 20, PERIOD_MS = 200, PATIENCE_AT_EXIT_MS = 2000 };
static const char NEXT_FILE = '\f'; /* In the ring, between two lines. JSON never holds one. */

static char ring[RING_BYTES];
static atomic_size_t pushed, written, bytes_in_file;
static atomic_int files_kept, last_error;
static atomic_bool replaced;
static size_t file_limit;
static bool started, waits_for_disk;
static sem_t wake;
static const char *path;
static int file = -1;

static size_t backlog(void) { return pushed - written; }

static void close_file(void) {
    if (file >= 0) close(file);
    file = -1;
}

static bool is_locked_by_another(int descriptor) { /* Some file systems have no locks. */
    return flock(descriptor, LOCK_EX | LOCK_NB) && errno == EWOULDBLOCK;
}

/* The file's own lock lapses at each rotation. This one is held until the process ends. */
static bool claim_folder(void) {
    static bool claimed;
    if (claimed) return true;
    char name[2100];
    snprintf(name, sizeof name, "%.*s", (int)(strrchr(path, '/') - path), path);
    int folder = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder < 0) return false;
    claimed = !is_locked_by_another(folder);
    if (!claimed) close(folder);
    return claimed;
}

static bool open_file(void) {
    static bool measured;
    struct stat opened, named;
    if (file >= 0 && !fstat(file, &opened) && !stat(path, &named) && opened.st_ino == named.st_ino) return true;
    if (file >= 0) { /* Someone has moved or deleted it. */
        close_file();
        bytes_in_file = backlog();
        replaced = true;
    }
    if (!claim_folder()) return false;
    file = open(path, O_RDWR | O_APPEND | O_CREAT | O_CLOEXEC, 0666);
    if (file < 0) return false;
    if (is_locked_by_another(file) || fstat(file, &opened)) {
        close_file();
        return false;
    }
    char last = '\n';
    bool cut_short = opened.st_size && pread(file, &last, 1, opened.st_size - 1) == 1 && last != '\n';
    if (!measured && cut_short && write(file, "\n", 1) != 1) {
        close_file();
        return false;
    }
    if (!measured) bytes_in_file += (size_t)opened.st_size;
    return measured = true;
}

static bool rotate(void) {
    char older[2100], newer[2100];
    int kept = files_kept, gap = 1;
    close_file();
    /* Files move up only as far as the first gap, so trying again after a failure costs none of them. */
    for (; gap < kept; gap++) {
        snprintf(older, sizeof older, "%s.%d", path, gap);
        if (access(older, F_OK)) break;
    }
    for (int age = kept + 1;; age++) { /* Left from when more were kept. */
        snprintf(older, sizeof older, "%s.%d", path, age);
        if (unlink(older)) break;
    }
    for (int age = gap; age > 1; age--) {
        snprintf(older, sizeof older, "%s.%d", path, age);
        snprintf(newer, sizeof newer, "%s.%d", path, age - 1);
        if (rename(newer, older) && errno != ENOENT) return false;
    }
    snprintf(older, sizeof older, "%s.1", path);
    return !(kept ? rename(path, older) : unlink(path)) || errno == ENOENT;
}

static bool write_some(void) {
    size_t start = written % RING_BYTES, length = backlog();
    if (length > RING_BYTES - start) length = RING_BYTES - start;
    const char *mark = memchr(ring + start, NEXT_FILE, length);
    ssize_t done;
    if (mark == ring + start)
        done = rotate() ? 1 : -1;
    else
        done = open_file() ? write(file, ring + start, mark ? (size_t)(mark - ring) - start : length) : -1;
    if (done > 0) written += (size_t)done;
    return done > 0;
}

static void *keep_writing(void *unused) {
    for (;;) {
        bool healthy = open_file();
        while (healthy && backlog()) healthy = write_some();
        last_error = healthy ? 0 : errno;

        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += PERIOD_MS * 1000000L;
        until.tv_sec += until.tv_nsec / 1000000000L;
        until.tv_nsec %= 1000000000L;
        sem_clockwait(&wake, CLOCK_MONOTONIC, &until);
    }
    return unused;
}

bool writer_start(const char *log_path) {
    if (started) return true;
    Dl_info self;
    if (!dladdr(ring, &self) || !dlopen(self.dli_fname, RTLD_NOW | RTLD_NOLOAD | RTLD_NODELETE)) return false;
    path = log_path;
    sem_init(&wake, 0, 0);

    /* The engine's signal handlers must run on the engine's thread. */
    sigset_t all, before;
    pthread_t thread;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    started = !pthread_create(&thread, NULL, keep_writing, NULL);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (started) pthread_detach(thread);
    return started;
}

void writer_configure(size_t file_bytes, int kept, bool waits) {
    file_limit = file_bytes;
    files_kept = kept;
    waits_for_disk = waits;
}

static void wait_a_millisecond(void) {
    sem_post(&wake);
    nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

bool writer_push(const char *lines, size_t length) {
    while (length > RING_BYTES - backlog()) {
        if (!waits_for_disk || last_error) return false;
        wait_a_millisecond();
    }
    size_t start = pushed % RING_BYTES, first = length < RING_BYTES - start ? length : RING_BYTES - start;
    memcpy(ring + start, lines, first);
    memcpy(ring, lines + first, length - first);
    bool was_calm = writer_has_caught_up();
    pushed += length;
    bytes_in_file += length;
    if (was_calm && !writer_has_caught_up()) sem_post(&wake);
    return true;
}

bool writer_file_is_full(void) { return bytes_in_file >= file_limit; }

bool writer_next_file(void) {
    if (!writer_push(&NEXT_FILE, 1)) return false;
    bytes_in_file = 0;
    return true;
}

bool writer_file_was_replaced(void) { return atomic_exchange(&replaced, false); }

bool writer_has_caught_up(void) { return backlog() < RING_BYTES / 4; }

int writer_error(void) { return last_error; }

__attribute__((destructor)) static void finish_writing(void) {
    for (int waited = 0; backlog() && waited < PATIENCE_AT_EXIT_MS; waited += !waits_for_disk || last_error)
        wait_a_millisecond();
}
