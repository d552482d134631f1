// Signals and queue indices. They lie in pages that the simulator shares, so most operations need no call.
// arena.py has the same layouts.
#include <time.h>

#define POLLS_BEFORE_ASKING 6      // AMD's runtimes look at a signal a few times without meaning to wait for it.
#define BRIEF_WAIT 500000          // Nanoseconds. They also wait so briefly, before they make the GPU wait instead.
#define FIRST_SLEEP 20000
#define LONGEST_SLEEP 50000000     // A kernel that sets a signal wakes nobody.
#define LONGEST_BUSY_SLEEP 1000000

enum { EQUAL, NOT_EQUAL, LESS };
enum { STORE, ADD, AND, OR, XOR, SWAP_IF_EQUAL };
enum { USER = 1, DOORBELL = -1, QUEUE = 2 };

typedef struct {
  int64_t kind;
  _Atomic int64_t value;
  Word reserved[6];                            // So far it is AMD's amd_signal_t.
  _Atomic uint32_t pending, watchers, unseen;  // Commands that will count it down; barriers and handlers; for `check`.
  _Atomic uint32_t sleepers, polls, poll_round;
} Signal;

typedef struct {
  Word head[7];
  _Atomic Word write_index;
  Word middle[8];
  _Atomic Word read_index;
} Queue;

typedef struct { Signal* signal; Word condition; int64_t value; } Awaited;

static char* arena;  // Its first word is what sleepers sleep on.
static _Atomic uint32_t round_of_polls;  // It grows when the program sends work.
static __thread int has_sent_work;

static int lies_in_arena(const void* handle) {
  uintptr_t offset = (const char*)handle - arena;
  return arena && offset && offset < ARENA_BYTES && offset % CELL_BYTES == 0;
}

// These calls have no way to fail. AMD's runtime aborts.
static Signal* checked(Signal* signal) {
  if (!lies_in_arena(signal) || (signal->kind != USER && signal->kind != DOORBELL)) ASK("__staleHandle", (Word)signal);
  return signal;
}

static void note_work(void) { has_sent_work = 1, ++round_of_polls; }

static int is_polled(Signal* signal) {
  if (signal->poll_round != round_of_polls) signal->poll_round = round_of_polls, signal->polls = 0;
  return has_pending_work && (signal->pending || has_sent_work) && ++signal->polls >= POLLS_BEFORE_ASKING;
}

static int64_t seen(Signal* signal) {
  int64_t value = signal->value;
  if (signal->unseen) ASK("__signalSeen", (Word)signal);
  return value;
}

static int64_t load(Signal* signal) {
  if (is_polled(checked(signal))) ASK("__signalPoll", (Word)signal);
  return seen(signal);
}

static int64_t apply(_Atomic int64_t* place, int operation, int64_t operand, int64_t expected) {
  switch (operation) {
    case STORE: return atomic_exchange(place, operand);
    case ADD: return atomic_fetch_add(place, operand);
    case AND: return atomic_fetch_and(place, operand);
    case OR: return atomic_fetch_or(place, operand);
    case XOR: return atomic_fetch_xor(place, operand);
    default: return atomic_compare_exchange_strong(place, &expected, operand), expected;
  }
}

// The simulator's changes are not atomic, so it makes all of them while it has one to make. And it must know who has
// changed a signal before a barrier sees the value.
static int64_t change(Signal* signal, int operation, int64_t operand, int64_t expected) {
  int64_t old = 0;
  if (checked(signal)->kind == DOORBELL) return note_work(), ASK("__doorbell", (Word)signal, operand), 0;
  if (signal->pending || signal->watchers) return ASK("__signalChange", (Word)signal, operation, operand, expected, (Word)&old), old;
  old = apply(&signal->value, operation, operand, expected);
  if (signal->watchers) ASK("__signalChanged", (Word)signal);
  if (signal->sleepers) ++*(_Atomic uint32_t*)arena, syscall(SYS_futex, arena, FUTEX_WAKE, INT_MAX);
  return old;
}

static int holds(const Awaited* each) {
  int64_t value = each->signal->value;
  if (each->condition == EQUAL) return value == each->value;
  if (each->condition == NOT_EQUAL) return value != each->value;
  return each->condition == LESS ? value < each->value : value >= each->value;
}

static int first_that_holds(const Awaited* awaited, int count, int64_t* value) {
  for (int i = 0; i < count; ++i) {
    *value = awaited[i].signal->value;
    if (holds(awaited + i)) return *value = seen(awaited[i].signal), i;
  }
  return -1;
}

static Word nanoseconds_now(void) {
  struct timespec now;
  syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
  return now.tv_sec * 1000000000ull + now.tv_nsec;
}

static void sleep_on(const Awaited* awaited, int count, Word length) {
  int64_t unused;
  uint32_t changes = *(_Atomic uint32_t*)arena;
  for (int i = 0; i < count; ++i) ++awaited[i].signal->sleepers;
  if (first_that_holds(awaited, count, &unused) < 0) syscall(SYS_futex, arena, FUTEX_WAIT, changes, &(struct timespec){0, length});
  for (int i = 0; i < count; ++i) --awaited[i].signal->sleepers;
}

// A thread that sends no work, and waits for a signal that no command completes, only listens: the host is not waiting.
static int waits_for_device(const Awaited* awaited, int count) {
  int is_pending = 0;
  for (int i = 0; i < count; ++i) is_pending |= awaited[i].signal->pending != 0;
  return is_pending || (has_pending_work && has_sent_work);
}

// Returns the index of one that holds, or -1 after the timeout.
static int wait_for_any(const Awaited* awaited, int count, Word timeout, int64_t* value) {
  for (int i = 0; i < count; ++i) checked(awaited[i].signal);
  Word start = 0, sleep = FIRST_SLEEP;
  for (int found;; sleep = sleep < LONGEST_SLEEP ? 2 * sleep : sleep) {
    if ((found = first_that_holds(awaited, count, value)) >= 0) return found;
    Word now = timeout == UINT64_MAX ? 1 : nanoseconds_now(), waited = now - (start = start ?: now);
    if (waits_for_device(awaited, count)) {
      for (int i = 0; i < count && timeout <= BRIEF_WAIT; ++i) load(awaited[i].signal);
      if (timeout <= BRIEF_WAIT || waited >= timeout) return first_that_holds(awaited, count, value);
      if (ASK("__signalWait", (Word)awaited, count, timeout - waited)) fflush(NULL), abort();  // It has said why.
      if ((found = first_that_holds(awaited, count, value)) >= 0) return found;
    } else if (waited >= timeout) {
      return -1;
    }
    if (has_pending_work && sleep > LONGEST_BUSY_SLEEP) sleep = LONGEST_BUSY_SLEEP;
    sleep_on(awaited, count, sleep < timeout - waited ? sleep : timeout - waited);
  }
}

static int wait_for_listed(uint32_t count, Signal** signals, const int* conditions, const int64_t* values, Word timeout, int64_t* value) {
  Awaited* awaited = (Awaited*)room(count * sizeof *awaited);
  uint32_t valid = 0, *places = (uint32_t*)room(count * sizeof *places);
  for (uint32_t i = 0; i < count; ++i) {
    if (signals[i]) places[valid] = i, awaited[valid++] = (Awaited){signals[i], conditions[i], values[i]};
  }
  int found = valid ? wait_for_any(awaited, valid, timeout, value) : -1;
  if (found >= 0) found = places[found];
  free(awaited), free(places);
  return found;
}

EXPORT uint32_t hsa_amd_signal_wait_any(uint32_t count, Signal** signals, const int* conditions, const int64_t* values, Word timeout,
                                        int hint, int64_t* value) {
  int64_t unwanted;
  return wait_for_listed(count, signals, conditions, values, timeout, value ?: &unwanted);
}

EXPORT uint32_t hsa_amd_signal_wait_all(uint32_t count, Signal** signals, const int* conditions, const int64_t* values, Word timeout,
                                        int hint, int64_t* found) {
  for (uint32_t i = 0; i < count; ++i) {
    int64_t value = 0;
    if (signals[i] && wait_for_listed(1, signals + i, conditions + i, values + i, timeout, &value) < 0) return UINT32_MAX;
    if (found) found[i] = value;
  }
  return 0;
}

static int wait_for_group(Word group, const int* conditions, const int64_t* values, Signal** signal, int64_t* value) {
  Word count = 0;
  if (!conditions || !values || !signal || !value) return INVALID_ARGUMENT;
  int status = ASK("__signalGroup", group, (Word)&count, 0);
  if (status) return status;
  Signal** members = (Signal**)room(count * sizeof *members);
  if (!(status = ASK("__signalGroup", group, (Word)&count, (Word)members)))
    *signal = members[wait_for_listed(count, members, conditions, values, UINT64_MAX, value)];
  free(members);
  return status;
}

// The cell before a queue is its doorbell.
static Queue* checked_queue(Queue* queue) {
  if (!lies_in_arena(queue) || ((Signal*)((char*)queue - CELL_BYTES))->kind != DOORBELL) ASK("__staleHandle", (Word)queue);
  return queue;
}

static Word load_read_index(Queue* queue) {
  Signal* doorbell = (Signal*)((char*)checked_queue(queue) - CELL_BYTES);
  if (queue->read_index < queue->write_index && is_polled(doorbell)) ASK("__signalPoll", (Word)doorbell);
  seen(doorbell);
  return queue->read_index;
}

// A producer that loses tries again at once, and the one whose turn it is may need its core.
static Word swap_index(Queue* queue, Word expected, Word index) {
  if (!atomic_compare_exchange_strong(&checked_queue(queue)->write_index, &expected, index)) syscall(SYS_sched_yield);
  return expected;
}

// Every operation here is sequentially consistent, whichever order its name asks for.
#define LOADS(order)                                                                                                       \
  EXPORT int64_t hsa_signal_load_##order(Signal* signal) { return load(signal); }                                          \
  EXPORT int64_t hsa_signal_wait_##order(Signal* signal, int condition, int64_t value, Word timeout) {                     \
    return wait_for_any(&(Awaited){signal, condition, value}, 1, timeout, &value), value;                                  \
  }                                                                                                                        \
  EXPORT int hsa_signal_group_wait_any_##order(Word group, int* conditions, int64_t* values, int hint, Signal** signal, int64_t* value) { \
    return wait_for_group(group, conditions, values, signal, value);                                                       \
  }                                                                                                                        \
  EXPORT Word hsa_queue_load_read_index_##order(Queue* queue) { return load_read_index(queue); }                           \
  EXPORT Word hsa_queue_load_write_index_##order(Queue* queue) { return checked_queue(queue)->write_index; }
#define STORES(order)                                                                                                      \
  EXPORT void hsa_signal_store_##order(Signal* signal, int64_t value) { change(signal, STORE, value, 0); }                 \
  EXPORT void hsa_signal_silent_store_##order(Signal* signal, int64_t value) { change(signal, STORE, value, 0); }          \
  EXPORT void hsa_queue_store_read_index_##order(Queue* queue, Word index) { checked_queue(queue)->read_index = index; }   \
  EXPORT void hsa_queue_store_write_index_##order(Queue* queue, Word index) { checked_queue(queue)->write_index = index; }
#define UPDATES(order)                                                                                                     \
  EXPORT int64_t hsa_signal_exchange_##order(Signal* signal, int64_t value) { return change(signal, STORE, value, 0); }    \
  EXPORT int64_t hsa_signal_cas_##order(Signal* signal, int64_t expected, int64_t value) {                                 \
    return change(signal, SWAP_IF_EQUAL, value, expected);                                                                 \
  }                                                                                                                        \
  EXPORT void hsa_signal_add_##order(Signal* signal, int64_t value) { change(signal, ADD, value, 0); }                     \
  EXPORT void hsa_signal_subtract_##order(Signal* signal, Word value) { change(signal, ADD, -value, 0); }                  \
  EXPORT void hsa_signal_and_##order(Signal* signal, int64_t value) { change(signal, AND, value, 0); }                     \
  EXPORT void hsa_signal_or_##order(Signal* signal, int64_t value) { change(signal, OR, value, 0); }                       \
  EXPORT void hsa_signal_xor_##order(Signal* signal, int64_t value) { change(signal, XOR, value, 0); }                     \
  EXPORT Word hsa_queue_add_write_index_##order(Queue* queue, Word count) {                                                \
    return atomic_fetch_add(&checked_queue(queue)->write_index, count);                                                    \
  }                                                                                                                        \
  EXPORT Word hsa_queue_cas_write_index_##order(Queue* queue, Word expected, Word index) { return swap_index(queue, expected, index); }

LOADS(relaxed) LOADS(acquire) LOADS(scacquire)
STORES(relaxed) STORES(release) STORES(screlease)
UPDATES(relaxed) UPDATES(acquire) UPDATES(scacquire) UPDATES(release) UPDATES(screlease) UPDATES(acq_rel) UPDATES(scacq_screl)

#define SENDING(name) EXPORT int name(PARAMETERS) { return note_work(), ASK(#name, a, b, c, d, e, f, g, h, i, j, k, l); }
SENDING(hsa_amd_memory_async_copy)
SENDING(hsa_amd_memory_async_copy_on_engine)
SENDING(hsa_amd_memory_async_copy_rect)
