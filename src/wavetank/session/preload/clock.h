// The program's clock, which clock.c keeps. All times are in nanoseconds.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdint.h>
#include <time.h>

#define EXPORT __attribute__((visibility("default")))
#define SECOND 1000000000LL

// The C library's function of this name.
#define NEXT(name) ({ static void* found; (__typeof__(&name))(found ?: (found = dlsym(RTLD_NEXT, #name))); })
// For one whose older version takes another layout, which `dlsym` may give.
#define NEXT_OF(name, version) \
  ({ static void* found; (__typeof__(&name))(found ?: (found = dlvsym(RTLD_NEXT, #name, version))); })

static inline int64_t nanoseconds(struct timespec time) { return time.tv_sec * SECOND + time.tv_nsec; }
static inline struct timespec as_timespec(int64_t time) { return (struct timespec){time / SECOND, time % SECOND}; }

// It needs no look-up, so it works while another library, such as an allocator, starts.
static inline long system_call(long number, long a, long b, long c, long d, long e, long f) {
  register long r10 __asm__("r10") = d, r8 __asm__("r8") = e, r9 __asm__("r9") = f;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10), "r"(r8), "r"(r9) : "rcx", "r11", "memory");
  return (unsigned long)number < -4095UL ? number : (errno = -number, -1);
}

// As clock_gettime, for the program.
int read_clock(clockid_t id, struct timespec* time);
// This thread's last read of a real clock was no measurement.
void forget_last_read(void);

// Whether this thread sees this clock in simulated time, and if so, what that makes of a deadline on it.
int is_simulated(clockid_t id);
int64_t clock_now(clockid_t id);
int64_t real_deadline(clockid_t id, int64_t deadline);

// For when a wait has run out in real time. The first says whether the program's clock has got there too.
int has_passed(clockid_t id, int64_t deadline);
void keep_waited_time(void);
