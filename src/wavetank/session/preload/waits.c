// Sleeps and timed waits under `profile`. A deadline is on the program's clock, so the kernel gets the real time that
// is as far ahead. If the simulator has held the clock meanwhile, the wait goes on.
#include "clock.h"

#include <linux/futex.h>
#include <mqueue.h>
#include <poll.h>
#include <semaphore.h>
#include <stdarg.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <threads.h>
#include <unistd.h>

#define FAR_SECONDS (1LL << 32)  // A later deadline stands for none.
#define SHORTEST_RETRY 200000

typedef const struct timespec* Time;

static int is_shifted(clockid_t id, Time time) {
  return time && time->tv_sec >= 0 && time->tv_sec < FAR_SECONDS && time->tv_nsec >= 0 && time->tv_nsec < SECOND &&
         is_simulated(id);
}

// Some objects keep their clock to themselves, but only CLOCK_REALTIME has reached the year 2001.
static clockid_t clock_of(Time time) { return time && time->tv_sec > 1000000000 ? CLOCK_REALTIME : CLOCK_MONOTONIC; }

// The result of `call`, which waits until `until`. If that comes early by the program's clock, `when_early` follows.
#define WAIT(id, call, has_timed_out, when_early)                                     \
  ({                                                                                  \
    clockid_t clock = (id);                                                           \
    long result;                                                                      \
    if (!is_shifted(clock, until)) result = (call);                                   \
    else                                                                              \
      for (int64_t deadline = nanoseconds(*until), slack = 0;; slack = SHORTEST_RETRY) { \
        Time until = (struct timespec[]){as_timespec(real_deadline(clock, deadline) + slack)}; \
        result = (call);                                                              \
        if (!(has_timed_out) || has_passed(clock, deadline)) break;                   \
        when_early;                                                                   \
      }                                                                               \
    result;                                                                           \
  })

#define RETURNING_ERROR(name, id, parameters, arguments) \
  EXPORT int name parameters { return WAIT(id, NEXT(name) arguments, result == ETIMEDOUT, continue); }
#define SETTING_ERRNO(type, name, id, parameters, arguments) \
  EXPORT type name parameters { return WAIT(id, NEXT(name) arguments, result < 0 && errno == ETIMEDOUT, continue); }

RETURNING_ERROR(pthread_mutex_timedlock, CLOCK_REALTIME, (pthread_mutex_t* lock, Time until), (lock, until))
RETURNING_ERROR(pthread_mutex_clocklock, id, (pthread_mutex_t* lock, clockid_t id, Time until), (lock, id, until))
RETURNING_ERROR(pthread_rwlock_timedrdlock, CLOCK_REALTIME, (pthread_rwlock_t* lock, Time until), (lock, until))
RETURNING_ERROR(pthread_rwlock_timedwrlock, CLOCK_REALTIME, (pthread_rwlock_t* lock, Time until), (lock, until))
RETURNING_ERROR(pthread_rwlock_clockrdlock, id, (pthread_rwlock_t* lock, clockid_t id, Time until), (lock, id, until))
RETURNING_ERROR(pthread_rwlock_clockwrlock, id, (pthread_rwlock_t* lock, clockid_t id, Time until), (lock, id, until))
RETURNING_ERROR(pthread_timedjoin_np, CLOCK_REALTIME, (pthread_t thread, void** out, Time until), (thread, out, until))
RETURNING_ERROR(pthread_clockjoin_np, id, (pthread_t thread, void** out, clockid_t id, Time until), (thread, out, id, until))
SETTING_ERRNO(int, sem_timedwait, CLOCK_REALTIME, (sem_t* count, Time until), (count, until))
SETTING_ERRNO(int, sem_clockwait, id, (sem_t* count, clockid_t id, Time until), (count, id, until))
SETTING_ERRNO(int, mq_timedsend, CLOCK_REALTIME, (mqd_t queue, const char* data, size_t size, unsigned rank, Time until),
              (queue, data, size, rank, until))
SETTING_ERRNO(ssize_t, mq_timedreceive, CLOCK_REALTIME, (mqd_t queue, char* data, size_t size, unsigned* rank, Time until),
              (queue, data, size, rank, until))

EXPORT int mtx_timedlock(mtx_t* lock, Time until) {
  return WAIT(CLOCK_REALTIME, NEXT(mtx_timedlock)(lock, until), result == thrd_timedout, continue);
}

// Waiting again could miss a signal, so these wake spuriously, which their callers must allow for.
EXPORT int pthread_cond_timedwait(pthread_cond_t* condition, pthread_mutex_t* lock, Time until) {
  __auto_type next = NEXT_OF(pthread_cond_timedwait, "GLIBC_2.3.2");
  return WAIT(clock_of(until), next(condition, lock, until), result == ETIMEDOUT, return 0);
}

EXPORT int pthread_cond_clockwait(pthread_cond_t* condition, pthread_mutex_t* lock, clockid_t id, Time until) {
  return WAIT(id, NEXT(pthread_cond_clockwait)(condition, lock, id, until), result == ETIMEDOUT, return 0);
}

EXPORT int cnd_timedwait(cnd_t* condition, mtx_t* lock, Time until) {
  return WAIT(CLOCK_REALTIME, NEXT(cnd_timedwait)(condition, lock, until), result == thrd_timedout, return thrd_success);
}

// C++'s futures and semaphores, and Rust's locks, wait on a futex by themselves.
EXPORT long syscall(long number, ...) {
  long a[6];
  va_list given;
  va_start(given, number);
  for (int i = 0; i < 6; ++i) a[i] = va_arg(given, long);
  va_end(given);
  if (number == SYS_clock_gettime) return read_clock(a[0], (struct timespec*)a[1]);
  if (number != SYS_futex || ((int)a[1] & FUTEX_CMD_MASK) != FUTEX_WAIT_BITSET)
    return system_call(number, a[0], a[1], a[2], a[3], a[4], a[5]);
  Time until = (Time)a[3];
  return WAIT(a[1] & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC,
              system_call(number, a[0], a[1], a[2], (long)until, a[4], a[5]), result < 0 && errno == ETIMEDOUT, continue);
}

EXPORT int clock_nanosleep(clockid_t id, int flags, Time until, struct timespec* left) {
  if (flags & TIMER_ABSTIME) return WAIT(id, NEXT(clock_nanosleep)(id, flags, until, NULL), !result, continue);
  if (!is_shifted(id, until)) return NEXT(clock_nanosleep)(id, flags, until, left);
  int64_t end = clock_now(CLOCK_MONOTONIC) + nanoseconds(*until);
  int error = clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, (struct timespec[]){as_timespec(end)}, NULL);
  if (error == EINTR && left) {
    keep_waited_time();
    int64_t now = clock_now(CLOCK_MONOTONIC);
    *left = as_timespec(now < end ? end - now : 0);
  }
  return error;
}

EXPORT int nanosleep(Time length, struct timespec* left) {
  int error = clock_nanosleep(CLOCK_MONOTONIC, 0, length, left);
  return error ? errno = error, -1 : 0;
}

EXPORT int thrd_sleep(Time length, struct timespec* left) { return nanosleep(length, left) ? errno == EINTR ? -1 : -2 : 0; }
EXPORT int usleep(useconds_t length) { return nanosleep((struct timespec[]){as_timespec(length * 1000LL)}, NULL); }

EXPORT unsigned sleep(unsigned seconds) {
  struct timespec left = {seconds};
  return nanosleep(&left, &left) ? left.tv_sec : 0;
}

// The kernel counts these timeouts from now, so they need no shift.
#define POLLING(name, parameters, arguments, has_timeout) \
  EXPORT int name parameters {                            \
    int waits = (has_timeout), ready = NEXT(name) arguments; \
    if (waits && !ready) keep_waited_time();              \
    return ready;                                         \
  }

POLLING(poll, (struct pollfd* files, nfds_t count, int timeout), (files, count, timeout), timeout)
POLLING(epoll_wait, (int file, struct epoll_event* events, int count, int timeout), (file, events, count, timeout), timeout)
POLLING(select, (int count, fd_set* in, fd_set* out, fd_set* errors, struct timeval* timeout),
        (count, in, out, errors, timeout), timeout && (timeout->tv_sec || timeout->tv_usec))

static const struct itimerspec* shifted(const struct itimerspec* given, int is_absolute, struct itimerspec* room) {
  if (!given || !is_absolute || !is_shifted(CLOCK_MONOTONIC, &given->it_value) || !nanoseconds(given->it_value)) return given;
  int64_t real = real_deadline(clock_of(&given->it_value), nanoseconds(given->it_value));
  *room = (struct itimerspec){given->it_interval, as_timespec(real)};
  return room;
}

EXPORT int timerfd_settime(int file, int flags, const struct itimerspec* given, struct itimerspec* old) {
  return NEXT(timerfd_settime)(file, flags, shifted(given, flags & TFD_TIMER_ABSTIME, &(struct itimerspec){0}), old);
}

EXPORT int timer_settime(timer_t timer, int flags, const struct itimerspec* given, struct itimerspec* old) {
  __auto_type next = NEXT_OF(timer_settime, "GLIBC_2.3.3");
  return next(timer, flags, shifted(given, flags & TIMER_ABSTIME, &(struct itimerspec){0}), old);
}
