// The C library's ways to read a clock. C++, Python, Fortran and OpenMP's runtimes all come through these.
#include "clock.h"

#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/times.h>

#define TICK (SECOND / 100)  // USER_HZ

static struct timespec now(clockid_t id) {
  struct timespec time = {0};
  read_clock(id, &time);
  return time;
}

static struct timeval as_timeval(struct timespec time) { return (struct timeval){time.tv_sec, time.tv_nsec / 1000}; }

EXPORT int clock_gettime(clockid_t id, struct timespec* time) { return read_clock(id, time); }
EXPORT clock_t clock(void) { return nanoseconds(now(CLOCK_PROCESS_CPUTIME_ID)) / (SECOND / CLOCKS_PER_SEC); }
EXPORT int timespec_get(struct timespec* time, int base) { return base == TIME_UTC ? *time = now(CLOCK_REALTIME), base : 0; }

EXPORT time_t time(time_t* copy) {
  time_t seconds = now(CLOCK_REALTIME).tv_sec;
  return copy ? *copy = seconds : seconds;
}

// Under a name of its own, since the header promises that `time` is not null.
EXPORT int get_time_of_day(struct timeval* time, void* zone) __asm__("gettimeofday");
int get_time_of_day(struct timeval* time, void* zone) {
  if (time) *time = as_timeval(now(CLOCK_REALTIME));
  return zone ? system_call(SYS_gettimeofday, 0, (long)zone, 0, 0, 0, 0) : 0;
}

// In these two, simulated CPU time is all the user's.
EXPORT int getrusage(__rusage_who_t who, struct rusage* usage) {
  int failed = system_call(SYS_getrusage, who, (long)usage, 0, 0, 0, 0);
  if (!failed && who != RUSAGE_CHILDREN && is_simulated(CLOCK_MONOTONIC)) {
    usage->ru_utime = as_timeval(now(who == RUSAGE_SELF ? CLOCK_PROCESS_CPUTIME_ID : CLOCK_THREAD_CPUTIME_ID));
    usage->ru_stime = (struct timeval){0};
  }
  return failed;
}

EXPORT clock_t times(struct tms* usage) {
  clock_t ticks = system_call(SYS_times, (long)usage, 0, 0, 0, 0, 0);
  if (!is_simulated(CLOCK_MONOTONIC)) return ticks;
  if (usage) usage->tms_utime = nanoseconds(now(CLOCK_PROCESS_CPUTIME_ID)) / TICK, usage->tms_stime = 0;
  return nanoseconds(now(CLOCK_MONOTONIC)) / TICK;
}
