// A wrapped program's clock. The HIP runtime and clocks.py hold it while the simulator works, and release it at the
// time when the device would have finished. Under `run` and `check` it stays real, and only notes what it measured.
//
// The threads of a process share one clock. A child starts with its parent's, and passes on what it leaves out, so
// that a parent that waits for it measures the same. Siblings do not disturb each other.
#include "clock.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATIENCE (10 * SECOND)  // How long a thread waits for a held clock. A kernel may be waiting for that thread.
#define SHORTEST_CALL 1000      // Programs divide by what they measure, often in microseconds.
#define REACTION (SECOND / 50)  // A thread that reads the clock so soon after the device's work was waiting for it.
#define NOTICEABLE_WORK 2000000
#define ENOUGH_MEASUREMENTS 1000  // Counting more would only slow the program's threads.
#define CLOCK_IDS (CLOCK_TAI + 1)

typedef struct {
  _Atomic int64_t pid, parent_pid, parent, keeps_real_time;
  _Atomic int64_t lag, latest;           // Behind the real clock; and what it has reached, and must not go back from.
  _Atomic int64_t credit, credited_until;  // More lag, from descendants; and the real time up to which that counts.
} Process;

typedef struct {
  int64_t is_simulated;
  _Atomic int64_t measurements, calls, process_count;
  Process processes[];  // The first is unused.
} Table;

#define MAX_PROCESSES (int64_t)((TABLE_BYTES - sizeof(Table)) / sizeof(Process))

// Where a thread last read the clock or came back from the simulator.
typedef struct { int64_t real, running, time, cpu, switches, glue; } Mark;

static __thread __attribute__((tls_model("initial-exec"))) struct {
  int depth, reads_real_time, is_locked, has_just_measured;
  Mark mark;
  int64_t lead;  // Ahead of the process, because it could not wait for a held clock.
  int64_t last_read, held_cpu, cpu_lag, latest_cpu, awaited, awaited_since;
} self;

static Table* table;
static Process unlisted, *own = &unlisted;
static int (*real_gettime)(clockid_t, struct timespec*);
static int64_t bases[CLOCK_IDS];  // Of each clock, above CLOCK_MONOTONIC.
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static int64_t holds, held_since, held_total, held_cpu, cpu_lag, latest_cpu;
static int64_t awaited_time, awaited_until;  // What the device has reached, and the real time up to which that counts.
static _Atomic int64_t calls_at_first_read = -1;

static int read_real(clockid_t id, struct timespec* time) {
  return real_gettime ? real_gettime(id, time) : system_call(SYS_clock_gettime, id, (long)time, 0, 0, 0, 0);
}

static int64_t real_time(clockid_t id) {
  struct timespec time = {0};
  read_real(id, &time);
  return nanoseconds(time);
}

static int64_t later(int64_t a, int64_t b) { return a > b ? a : b; }

static void list_process(int64_t parent) {
  int64_t index = ++table->process_count;
  Process* earlier = parent ? &table->processes[parent] : own;
  own = index < MAX_PROCESSES ? &table->processes[index] : &unlisted;
  own->parent = parent, own->lag = earlier->lag + earlier->credit, own->latest = earlier->latest, own->credit = 0;
  if (earlier->keeps_real_time) own->lag = 0;
  // It compares its clock with the times of files, and would warn of those from the future.
  own->keeps_real_time = !strcmp(program_invocation_short_name, "make") || !strcmp(program_invocation_short_name, "gmake");
  own->parent_pid = getppid(), own->pid = getpid();
}

// This process before `exec`, or else its parent.
static int64_t find_parent(void) {
  int64_t index = table->process_count, pid = getpid(), parent_pid = getppid();
  for (index = index < MAX_PROCESSES ? index : 0; index > 0; --index) {
    Process* other = &table->processes[index];
    if (other->pid == parent_pid || (other->pid == pid && other->parent_pid == parent_pid)) break;
  }
  return index;
}

static void open_table(void) {
  static _Atomic int is_tried;
  const char* path = getenv(TABLE_VARIABLE);
  if (!path || atomic_exchange(&is_tried, 1)) return;
  int saved = errno, file = system_call(SYS_open, (long)path, O_RDWR | O_CLOEXEC | O_NOFOLLOW, 0, 0, 0, 0);
  struct stat found;
  long mapped = -1;
  if (!system_call(SYS_fstat, file, (long)&found, 0, 0, 0, 0) && found.st_uid == geteuid() && found.st_size == TABLE_BYTES)
    mapped = system_call(SYS_mmap, 0, TABLE_BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  system_call(SYS_close, file, 0, 0, 0, 0, 0);
  for (clockid_t id = 0; id < CLOCK_IDS; ++id) {
    clockid_t exact = id == CLOCK_REALTIME_COARSE ? CLOCK_REALTIME : id == CLOCK_MONOTONIC_COARSE ? CLOCK_MONOTONIC : id;
    bases[id] = exact == CLOCK_MONOTONIC ? 0 : real_time(exact) - real_time(CLOCK_MONOTONIC);
  }
  if (mapped != -1) table = (Table*)mapped;
  if (table && table->is_simulated) list_process(find_parent());
  errno = saved;
}

static void continue_in_child(void) {
  mutex = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
  if (!table || !table->is_simulated) return;
  list_process(own == &unlisted ? 0 : own - table->processes);
  holds = self.depth > 0;
  own->lag -= self.lead, own->latest += self.lead;
  held_cpu = cpu_lag = latest_cpu = self.held_cpu = self.cpu_lag = self.latest_cpu = self.lead = 0;
  self.mark = (Mark){0};
}

extern int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void* library);

__attribute__((constructor)) static void start(void) {
  open_table();
  real_gettime = NEXT(clock_gettime);
  __register_atfork(NULL, NULL, continue_in_child, NULL);
}

// A signal handler may read the clock while its thread has the lock.
static int lock(void) { return self.is_locked ? 0 : (self.is_locked = 1, pthread_mutex_lock(&mutex), 1); }
static void unlock(void) { pthread_mutex_unlock(&mutex), self.is_locked = 0; }

static int64_t process_time(int64_t real) {
  own->lag += atomic_exchange(&own->credit, 0);
  int64_t time = (holds ? held_since : real) - own->lag;
  if (time < own->latest) own->lag -= own->latest - time;
  return own->latest = later(time, own->latest);
}

static Mark mark_here(void) {
  struct rusage usage;
  system_call(SYS_getrusage, RUSAGE_THREAD, (long)&usage, 0, 0, 0, 0);
  Mark mark = {.cpu = real_time(CLOCK_THREAD_CPUTIME_ID), .switches = usage.ru_nvcsw, .real = real_time(CLOCK_MONOTONIC)};
  mark.running = (holds ? held_since : mark.real) - held_total;
  return mark;
}

// The way into the simulator and out of it has cold caches, and the simulator's threads may take the CPU there.
static void leave_out_glue(Mark now, int64_t glue) {
  int64_t cpu = now.cpu - self.mark.cpu;
  if (!self.mark.real || now.switches != self.mark.switches || cpu >= glue) return;
  own->lag += now.running - self.mark.running;
  cpu_lag += cpu, self.cpu_lag += cpu;
}

// A thread that waits for the device spins, so that is CPU time too.
static void advance(int64_t time) {
  own->lag -= time, own->latest += time;
  cpu_lag -= time, self.cpu_lag -= time;
  latest_cpu += time, self.latest_cpu += time;
}

// What a thread does beside a held clock still takes it time.
static void keep_own_time(Mark now) {
  if (!self.mark.real || self.depth) return;
  if (holds && self.mark.real > held_since) self.lead += later(now.real - later(self.mark.real, held_since + PATIENCE), 0);
  int64_t unseen = (now.cpu - self.mark.cpu) - (own->latest + self.lead - self.mark.time);
  if (unseen > NOTICEABLE_WORK) self.lead += unseen;
}

// A wait without a call has taken as long as the device did.
static int ends_wait(Mark now) {
  int64_t until = awaited_until;
  awaited_until = 0;
  if (holds || now.real >= until) return 0;
  own->latest = later(own->latest, awaited_time);
  own->lag = now.real - own->latest, own->credit = 0;
  return 1;
}

static Mark thread_time(int64_t glue) {
  Mark now = mark_here();
  if (!ends_wait(now)) {
    leave_out_glue(now, glue);
    process_time(now.real);
    keep_own_time(now);
  }
  now.time = own->latest + self.lead;
  return now;
}

static int is_cpu_clock(clockid_t id) { return id == CLOCK_PROCESS_CPUTIME_ID || id == CLOCK_THREAD_CPUTIME_ID; }

int is_simulated(clockid_t id) {
  if (!table && !real_gettime) open_table();
  if (!table || !table->is_simulated || own->keeps_real_time || self.reads_real_time) return 0;
  return id >= 0 && id < CLOCK_IDS && !is_cpu_clock(id);
}

int64_t clock_now(clockid_t id) {
  if (lock()) {
    int is_after_call = self.mark.glue > 0;
    self.mark = thread_time(self.mark.glue);
    int64_t missing = is_after_call ? later(self.last_read + SHORTEST_CALL - self.mark.time, 0) : 0;
    advance(missing);
    self.last_read = self.mark.time += missing;
    if (id == CLOCK_PROCESS_CPUTIME_ID) latest_cpu = later(latest_cpu, (holds ? held_cpu : real_time(id)) - cpu_lag);
    self.latest_cpu = later(self.latest_cpu, (self.depth ? self.held_cpu : self.mark.cpu) - self.cpu_lag);
    unlock();
  }
  if (is_cpu_clock(id)) return id == CLOCK_PROCESS_CPUTIME_ID ? latest_cpu : self.latest_cpu;
  return bases[id] + own->latest + self.lead;
}

int read_clock(clockid_t id, struct timespec* time) {
  if (is_simulated(is_cpu_clock(id) ? CLOCK_MONOTONIC : id)) return *time = as_timespec(clock_now(id)), 0;
  if (table && !table->is_simulated && !self.depth && table->measurements < ENOUGH_MEASUREMENTS) {
    if (calls_at_first_read < 0) calls_at_first_read = table->calls;
    self.has_just_measured = calls_at_first_read != table->calls;
    if (self.has_just_measured) ++table->measurements;
  } else {
    self.has_just_measured = 0;
  }
  return read_real(id, time);
}

void forget_last_read(void) {
  if (self.has_just_measured && !self.depth) --table->measurements;
  self.has_just_measured = 0;
}

int64_t real_deadline(clockid_t id, int64_t deadline) {
  int64_t left = deadline - clock_now(id);
  return later(real_time(id) + left, 1);
}

// A timeout must come, however much of the wait a child spent in the simulator.
void keep_waited_time(void) { own->credit = 0; }

int has_passed(clockid_t id, int64_t deadline) {
  keep_waited_time();
  int64_t left = deadline - clock_now(id), real = real_time(CLOCK_MONOTONIC);
  if (left <= 0) return 1;
  if (self.awaited != deadline) self.awaited = deadline, self.awaited_since = real;
  if (real - self.awaited_since < PATIENCE) return 0;
  self.lead += left, self.mark.time += left;
  return 1;
}

static void credit_ancestors(int64_t from, int64_t to, int64_t device_time) {
  int64_t index = own == &unlisted ? MAX_PROCESSES : own - table->processes;
  for (int64_t parent = own->parent; parent > 0 && parent < index; index = parent, parent = table->processes[parent].parent) {
    Process* ancestor = &table->processes[parent];
    int64_t counted = atomic_exchange(&ancestor->credited_until, to);  // Its children may work at the same time.
    ancestor->credit += later(to - later(from, counted), 0) - device_time;
  }
}

// Returns the time. With `reads_real_time`, the simulator runs in this thread, and needs real time for its progress
// and its limits. Less CPU time than `glue` before or after the hold does not count.
EXPORT int64_t wavetank_clock_hold(int64_t glue, int reads_real_time) {
  if (self.depth) return ++self.depth, own->latest;
  if (table) ++table->calls;
  if (is_simulated(CLOCK_MONOTONIC) && lock()) {
    self.mark = thread_time(glue);
    self.mark.glue = glue, self.held_cpu = self.mark.cpu;
    if (!holds++) held_since = self.mark.real, held_cpu = real_time(CLOCK_PROCESS_CPUTIME_ID);
    unlock();
  }
  self.depth = 1, self.reads_real_time = reads_real_time;
  return self.mark.time - self.lead;
}

EXPORT void wavetank_clock_release(int64_t until) {
  if (--self.depth) return;
  self.reads_real_time = 0;
  if (!is_simulated(CLOCK_MONOTONIC) || !lock()) return;
  int64_t from = self.mark.real, device_time = later(until - process_time(0), 0), glue = self.mark.glue ?: 1;
  advance(device_time);
  self.mark = mark_here();
  self.mark.time = own->latest + self.lead, self.mark.glue = glue;
  self.cpu_lag += self.mark.cpu - self.held_cpu;
  if (!--holds) {
    own->lag += self.mark.real - held_since, held_total += self.mark.real - held_since;
    cpu_lag += real_time(CLOCK_PROCESS_CPUTIME_ID) - held_cpu;
  }
  credit_ancestors(from, self.mark.real, device_time);
  unlock();
}

// The program seems to wait for the device, without a call.
EXPORT void wavetank_clock_await(int64_t until, int goes_on) {
  if (!is_simulated(CLOCK_MONOTONIC) || !lock()) return;
  awaited_time = until, awaited_until = goes_on ? INT64_MAX : real_time(CLOCK_MONOTONIC) + REACTION;
  unlock();
}

typedef struct { void* (*run)(void*); void* argument; } Start;

static void* run_in_real_time(void* given) {
  Start start = *(Start*)given;
  free(given);
  self.depth = self.reads_real_time = 1;
  return start.run(start.argument);
}

// A thread that the simulator starts is the simulator's.
EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*run)(void*), void* argument) {
  if (!self.reads_real_time) return NEXT(pthread_create)(thread, attributes, run, argument);
  Start* start = malloc(sizeof *start);
  if (!start) return EAGAIN;
  *start = (Start){run, argument};
  int error = NEXT(pthread_create)(thread, attributes, run_in_real_time, start);
  if (error) free(start);
  return error;
}
