/* Preloaded into the server: a wall clock that gains a millisecond whenever it is read, so nothing waits for it. */
#include <stdatomic.h>
#include <sys/time.h>

#define START_S 1700000000

int gettimeofday(struct timeval *restrict now, void *restrict zone) {
    static atomic_long readings;
    long ms = ++readings;
    (void)zone;
    now->tv_sec = START_S + ms / 1000;
    now->tv_usec = ms % 1000 * 1000;
    return 0;
}
