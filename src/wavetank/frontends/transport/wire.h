// A library's side of the wire. It sends each call to the simulator and obeys the orders that come back.
// wire.py is the other side. Its includer defines API, PROTOCOL and the function `before_call`, and
// OWN_SERVER if the library can start a simulator.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define PAGE 4096
#define BELLS 1024
#define FUNCTION_THREAD 0
#define INTERRUPTED -1  // In place of a call's result.
#define GLUE_NANOSECONDS 50000  // Less host work than this beside a call is only the way to it or back.

#include "watching.h"

enum {
  RETURN, READ, WRITE, GATHER, COPY, MAP, UNMAP, PRINT, CALL_BACK, ABORT, CONFIRM, START_AGENT, DROP_PAGES, COME_AGAIN,
  PATCH, DEVICE_TIME, GUARD_PAGES, GUARD_EDGE, GUARD_PASS, RESERVE, GIVE_FILE, TAKE_FILE
};
typedef struct { char name[64]; uint64_t thread, words[14], time, callers[CALLERS]; } Call;
typedef struct { uint64_t kind, a, b, c, d, e, f; } Order;

// Those of preload/clock.c, in a wrapped program.
__attribute__((weak, visibility("default"))) int64_t wavetank_clock_hold(int64_t glue, int reads_real_time);
__attribute__((weak, visibility("default"))) void wavetank_clock_release(int64_t until);
__attribute__((weak, visibility("default"))) void wavetank_clock_await(int64_t until, int goes_on);

// Threads take turns at the connection in the order in which they came, so that one that waits starves no other.
// Each sleeps on a word of its own, since a program may have thousands.
static _Atomic unsigned next_turn, turn, bells[BELLS];
static int connection = -1;
static int has_pending_work;
static pid_t owner;
static int served_major;

// With the turn, and before the call itself is sent.
static void before_call(int major, int is_first);

static __thread int is_agent, is_calling;
static __thread int64_t glue = GLUE_NANOSECONDS;
// A thread that sets this gives up its wait when that count changes.
static __thread const volatile int* interrupts;
static __thread uintptr_t last_caller;  // Where the thread's latest call returns to.
static __thread uintptr_t launch_caller;  // The `<<<>>>` whose stub is about to launch.

static void take_turn(void) {
  IF_GUARDED(enter, 1);
  is_calling = 1;
  for (unsigned mine = next_turn++, rung; rung = bells[mine % BELLS], turn != mine;)
    syscall(SYS_futex, bells + mine % BELLS, FUTEX_WAIT_PRIVATE, rung, NULL);
}

static int try_turn(void) {
  unsigned now = turn;
  IF_GUARDED(enter, 1);
  if (atomic_compare_exchange_strong(&next_turn, &now, now + 1)) return is_calling = 1;
  IF_GUARDED(leave, 1, !is_agent);
  return 0;
}

static void end_turn(void) {
  unsigned next = ++turn;
  if (next != next_turn) ++bells[next % BELLS], syscall(SYS_futex, bells + next % BELLS, FUTEX_WAKE_PRIVATE, INT_MAX);
  is_calling = 0;
  IF_GUARDED(leave, 1, !is_agent);
}

static _Noreturn void give_up(const char* cause) {
  if (is_agent && !is_calling) pthread_exit(NULL);  // The program's next call will say so, if it makes one.
  fflush(stdout);
  fprintf(stderr, "wavetank: %s (%s)\n", cause, errno ? strerror(errno) : "it has ended");
  _exit(2);
}

// Returns the bytes that are left at the first that cannot be read.
static size_t try_send(int wire, const char* data, size_t size) {
  while (size) {
    ssize_t sent = send(wire, data, size, MSG_NOSIGNAL);
    if (sent < 0 && errno == EFAULT) break;
    if (sent < 0 && errno != EINTR) give_up("the program lost its simulator");
    if (sent > 0) data += sent, size -= sent;
  }
  return size;
}

static void put(int wire, const void* data, size_t size) { try_send(wire, data, size); }

static void get(int wire, void* place, size_t size) {
  for (char* at = place; size;) {
    errno = 0;
    ssize_t got = recv(wire, at, size, MSG_WAITALL);
    if (got > 0) at += got, size -= got;
    else if (errno == EFAULT) raise(SIGSEGV);  // As the write would have, in AMD's runtime.
    if (got <= 0 && errno != EINTR) give_up("the program lost its simulator");
  }
}

// Pages that cannot be read go as zeros, and a last word counts their bytes.
static void send_memory(int wire, const char* data, size_t size) {
  static const char zeros[PAGE];
  const char* end = data + size;
  uint64_t missing = 0;
  for (data = end - try_send(wire, data, size); data < end; data += size) {
    size = PAGE - (uintptr_t)data % PAGE;
    if (size > (size_t)(end - data)) size = end - data;
    size_t left = try_send(wire, data, size);
    put(wire, zeros, left);
    missing += left;
  }
  put(wire, &missing, sizeof missing);
}

static char* room(size_t size) {
  char* data = calloc(size + 1, 1);
  if (!data) give_up("the runtime is out of memory");
  return data;
}

// A kernel's arguments, from an array of pointers, and an offset and a size for each.
static void gather(int wire, char** arguments, size_t count, size_t size) {
  uint32_t(*slots)[2] = (void*)room(8 * count + size);
  char* segment = (char*)(slots + count);
  get(wire, slots, 8 * count);
  for (size_t i = 0; i < count; ++i) memcpy(segment + slots[i][0], arguments[i], slots[i][1]);
  put(wire, segment, size);
  free(slots);
}

// The program may be writing the other bytes, so they must not be stored again.
static void patch(int wire, volatile char* address, size_t size) {
  char* data = room(2 * size);
  get(wire, data, 2 * size);
  IF_GUARDED(lift, (uintptr_t)address, size);
  for (size_t i = 0; i < size; ++i) {
    if (data[size + i]) address[i] = data[i];
  }
  IF_GUARDED(lower, (uintptr_t)address, size);
  free(data);
}

static void copy_rows(uintptr_t to, size_t to_pitch, uintptr_t from, size_t pitch, size_t width, size_t height) {
  size_t written = (height - 1) * to_pitch + width, read = (height - 1) * pitch + width;
  IF_GUARDED(lift, to, written), IF_GUARDED(lift, from, read);
  for (size_t row = 0; row < height; ++row) memmove((char*)to + row * to_pitch, (char*)from + row * pitch, width);
  IF_GUARDED(lower, to, written), IF_GUARDED(lower, from, read);
}

// It comes with one byte.
static int receive_file(int wire) {
  char byte;
  union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } control = {0};
  struct iovec part = {&byte, 1};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  while (recvmsg(wire, &message, MSG_CMSG_CLOEXEC) < 0 && errno == EINTR) {}
  int file = -1;
  if (control.header.cmsg_type == SCM_RIGHTS) memcpy(&file, CMSG_DATA(&control.header), sizeof file);
  return file;
}

// A file that is not open sends the byte alone.
static void send_file(int wire, int file) {
  union { struct cmsghdr header; char bytes[CMSG_SPACE(sizeof(int))]; } control = {{CMSG_LEN(sizeof file), SOL_SOCKET, SCM_RIGHTS}};
  struct iovec part = {"", 1};
  struct msghdr message = {.msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  memcpy(CMSG_DATA(&control.header), &file, sizeof file);
  while (sendmsg(wire, &message, MSG_NOSIGNAL) < 0) {
    if (errno != EINTR) return put(wire, "", 1);
  }
}

// The address is only a wish, unless the mapping `replaces` one of ours.
static void map(int wire, void* address, size_t size, size_t offset, int replaces) {
  int file = receive_file(wire), flags = MAP_SHARED | MAP_NORESERVE | (replaces ? MAP_FIXED : 0);
  void* mapped = mmap(address, size, PROT_READ | PROT_WRITE, flags, file, offset);
  close(file);
  if (mapped == MAP_FAILED) mapped = NULL;
  put(wire, &mapped, sizeof mapped);
}

// Addresses with no memory behind them, as for `map`.
static void reserve(int wire, void* address, size_t size, int replaces) {
  if (replaces) IF_GUARDED(pages, (uintptr_t)address, size, 0);
  void* mapped = mmap(address, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | (replaces ? MAP_FIXED : 0), -1, 0);
  if (mapped == MAP_FAILED) mapped = NULL;
  put(wire, &mapped, sizeof mapped);
}

static void print(int wire, FILE* stream, size_t size) {
  char* text = room(size);
  get(wire, text, size);
  fwrite(text, 1, size, stream);
  fflush(stream);
  free(text);
}

static Order obey(int wire, int as_agent);

// The way to a thread's own variables leads through the heap, which may be guarded once this call has returned. An agent
// that faulted there would pass for one of the program's threads. So the call waits, and `obey` is told who runs it.
static sem_t agent_is_known;

static void* serve_as_agent(void* wire) {
  is_agent = 1;
  sem_post(&agent_is_known);
  obey((intptr_t)wire, 1);
  return NULL;
}

// The program's signals are for its own threads, but for those that an order may cause.
static void start_agent(int wire) {
  pthread_t thread;
  sigset_t blocked, earlier;
  sigfillset(&blocked);
  for (const int* own = (const int[]){SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, 0}; *own; ++own) sigdelset(&blocked, *own);
  pthread_sigmask(SIG_SETMASK, &blocked, &earlier);
  sem_init(&agent_is_known, 0, 0);
  errno = pthread_create(&thread, NULL, serve_as_agent, (void*)(intptr_t)receive_file(wire));
  if (errno) give_up("the runtime cannot start a thread");
  while (sem_wait(&agent_is_known)) {}
  pthread_sigmask(SIG_SETMASK, &earlier, NULL);
  pthread_detach(thread);
}

// Until an order ends the call, or has it come again.
static Order obey(int wire, int as_agent) {
  char result = 0;  // Of the last function called back.
  for (Order order;;) {
    get(wire, &order, sizeof order);
    char* address = (char*)order.a;
    if (order.kind == RETURN || order.kind == COME_AGAIN) return order;
    if (as_agent) IF_GUARDED(enter, order.kind != CALL_BACK);
    switch (order.kind) {
      case READ: send_memory(wire, address, order.b); break;
      case WRITE: get(wire, address, order.b); break;
      case PATCH: patch(wire, address, order.b); break;
      case DEVICE_TIME: if (wavetank_clock_await) wavetank_clock_await(order.a, order.b); break;
      case GATHER: gather(wire, (char**)address, order.b, order.c); break;
      case COPY: copy_rows(order.a, order.b, order.c, order.d, order.e, order.f); break;
      case MAP: map(wire, address, order.b, order.c, order.d); break;
      case RESERVE: reserve(wire, address, order.b, order.c); break;
      case GIVE_FILE: put(wire, &(int64_t){receive_file(wire)}, sizeof(int64_t)); break;
      case TAKE_FILE: send_file(wire, order.a); break;
      case UNMAP: IF_GUARDED(pages, order.a, order.b, 0), munmap(address, order.b); break;
      case DROP_PAGES: madvise(address, order.b, MADV_DONTNEED); break;
      case PRINT: print(wire, order.a ? stderr : stdout, order.b); break;
      case CALL_BACK: result = ((char (*)(uint64_t, uint64_t, uint64_t))order.a)(order.b, order.c, order.d); break;
      case CONFIRM: put(wire, &result, 1); break;
      case START_AGENT: start_agent(wire); break;
      case GUARD_PAGES: wavetank_guard_pages(order.a, order.b, order.c); break;
      case GUARD_EDGE: wavetank_guard_edge(order.a); break;
      case GUARD_PASS: wavetank_guard_pass(order.a, order.b, order.c, order.d, order.e); break;
      default: fflush(NULL), abort();
    }
    if (as_agent) IF_GUARDED(leave, order.kind != CALL_BACK, 0);
  }
}

static Order converse(const Call* call) {
  put(connection, call, sizeof *call);
  return obey(connection, is_agent);
}

// With no wavetank in front of it, a program gets a simulator of its own, which ends when the program does.
static void start_server(void) {
#ifndef OWN_SERVER
  errno = ENOTCONN;
  give_up("put `wavetank run` in front of this program");
#else
  static char* const own_server[] = {OWN_SERVER, NULL};
  int ends[2];
  pid_t child;
  posix_spawn_file_actions_t actions;
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)) give_up("cannot start the simulator");
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], 0);
  posix_spawn_file_actions_addopen(&actions, 1, "/dev/null", O_WRONLY, 0);
  if ((errno = posix_spawn(&child, own_server[0], &actions, NULL, own_server, environ))) give_up("cannot start the simulator");
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  while (waitpid(child, NULL, 0) < 0 && errno == EINTR) {}  // It forks, so that it is no child of the program.
  connection = ends[0];
#endif
}

static int forward(Call* call, int major);

// The program has touched a guarded page. guards.c has the layout, whose fourth word is the instruction's address.
static void ask_about_access(const uint64_t* question) {
  Call call = {"__hostAccess", .callers = {question[3] + 1}};
  memcpy(call.words, question, 7 * sizeof *question);
  forward(&call, served_major);
}

// AMD's runtime destroys a thread's own stream when the thread ends.
static void end_thread(void* unused) {
  if (owner == getpid()) forward(&(Call){"__threadExit"}, served_major);
}

static void note_thread(void) {
  static pthread_key_t key;
  static int has_key;
  if (has_key || (has_key = !pthread_key_create(&key, end_thread))) pthread_setspecific(key, &key);
}

static void connect_to_server(int major) {
  const char* path = getenv("WAVETANK_HIP_SOCKET");
  if (connection >= 0) close(connection);
  if (path && *path) {
    struct sockaddr_un address = {AF_UNIX};
    strncpy(address.sun_path, path, sizeof address.sun_path - 1);
    connection = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (connect(connection, (struct sockaddr*)&address, sizeof address)) give_up("cannot reach the simulator");
  } else {
    start_server();
  }
  owner = getpid();
  uint64_t greeting[] = {PROTOCOL, (uint64_t)API << 32 | (served_major = major), owner};
  put(connection, greeting, sizeof greeting);
  if (wavetank_guard_start) converse(&(Call){"__offerGuards", 0, {wavetank_guard_start(ask_about_access)}});
}

static void start_in_child(void) { next_turn = turn = is_agent = has_pending_work = 0; }
extern int __register_atfork(void (*before)(void), void (*in_parent)(void), void (*in_child)(void), void* library);
__attribute__((constructor)) static void start(void) { __register_atfork(NULL, NULL, start_in_child, NULL); }

static Order take_one_turn(Call* call, int major) {
  call->thread = is_agent ? FUNCTION_THREAD : pthread_self();
  if (wavetank_clock_hold) call->time = wavetank_clock_hold(glue, 0);
  take_turn();
  int is_first = owner != getpid();
  if (is_first) connect_to_server(major);
  before_call(major, is_first);
  if (!is_agent && strncmp(call->name, "__", 2)) note_thread();
  Order result = converse(call);
  has_pending_work = result.c;
  end_turn();
  if (wavetank_clock_release) wavetank_clock_release(result.b);
  return result;
}

static int forward(Call* call, int major) {
  int saved = errno;
  IF_GUARDED(enter, 1);
  uint64_t innermost = call->callers[0] ?: last_caller;
  call->callers[0] = call->callers[0] ?: launch_caller ?: last_caller;
  if (wavetank_guard_start) add_callers(call->callers, innermost);
  int known_interrupts = interrupts ? *interrupts : 0;
  Order result = take_one_turn(call, major);
  while (result.kind == COME_AGAIN) {
    if (interrupts && *interrupts != known_interrupts) {
      result.a = INTERRUPTED;
      break;
    }
    if (result.a) syscall(SYS_nanosleep, &(struct timespec){0, result.a}, NULL);
    result = take_one_turn(&(Call){"__resume"}, major);
  }
  IF_GUARDED(leave, 1, !is_agent);
  errno = saved;
  return (int)result.a;
}

// As in AMD's runtime, a program's work ends before it does. Not so if it exits from within a call or a host function.
__attribute__((destructor)) static void finish(void) {
  if (has_pending_work && owner == getpid() && !is_calling && !is_agent) forward(&(Call){"__exit"}, served_major);
}

