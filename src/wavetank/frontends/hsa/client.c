// libhsa-runtime64: the calls that need more than forwarding. library.py appends a function for each of the others.
#define API 1
#include "wire.h"

typedef uint64_t Word;
enum { SUCCESS, INVALID_ARGUMENT = 0x1001, INVALID_ALLOCATION = 0x1003, OUT_OF_RESOURCES = 0x1008, RESOURCE_FREE = 0x100A, REFCOUNT_OVERFLOW = 0x100C };

// Every argument of HSA's is an integer, a pointer or a handle, so one list of words serves all its calls.
#define PARAMETERS Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, Word j, Word k, Word l
#define ASK(name, ...) (last_caller = (uintptr_t)__builtin_return_address(0), forward(&(Call){name, 0, {__VA_ARGS__}}, 0))
#define FORWARD(name) EXPORT int name(PARAMETERS) { return ASK(#name, a, b, c, d, e, f, g, h, i, j, k, l); }

static void before_call(int major, int is_first) {}

#include "signals.h"

#include "interposed.h"

// It grows whenever the program sends work. Other libraries of ours look for it.
EXPORT unsigned wavetank_hsa_submissions(void) { return round_of_polls; }

// Only the first user's start and the last one's end are calls.
static pthread_mutex_t starting = PTHREAD_MUTEX_INITIALIZER;
static int users;

EXPORT int hsa_init(void) {
  pthread_mutex_lock(&starting);
  int status = users == INT_MAX ? REFCOUNT_OVERFLOW : users ? SUCCESS : ASK("hsa_init", (Word)&arena, (Word)&environ);
  users += !status;
  pthread_mutex_unlock(&starting);
  return status;
}

EXPORT int hsa_shut_down(void) {
  pthread_mutex_lock(&starting);
  int status = users > 1 ? SUCCESS : ASK("hsa_shut_down");
  users -= !status;
  pthread_mutex_unlock(&starting);
  return status;
}

// A forked child has a device of its own.
static void forget_parent(void) { starting = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER, users = 0; }
__attribute__((constructor)) static void watch_forks(void) { __register_atfork(NULL, NULL, forget_parent, NULL); }

EXPORT int hsa_status_string(int status, const char** text) {
  static const struct { int status; const char* text; } known[] = {STATUSES};
  for (size_t i = 0; text && i < sizeof known / sizeof *known; ++i) {
    if (known[i].status == status) return *text = known[i].text, SUCCESS;
  }
  return INVALID_ARGUMENT;
}

// The simulator lists the items a page at a time, and the callbacks run between its calls.
#define ITERATE(name, parameters, subjects, ...)                                      \
  EXPORT int name parameters {                                                        \
    struct { Word count, items[ITEMS_AT_ONCE]; } page = {ITEMS_AT_ONCE};              \
    int status = SUCCESS;                                                             \
    for (Word first = 0; !status && page.count == ITEMS_AT_ONCE; first += page.count) { \
      status = ASK(#name, callback ? (Word)&page : 0, first, subjects);               \
      for (Word* item = page.items; !status && item < page.items + page.count; ++item) \
        status = callback(__VA_ARGS__, data);                                         \
    }                                                                                 \
    return status;                                                                    \
  }
#define OF_SYSTEM(name) ITERATE(name, (int (*callback)(Word, void*), void* data), 0, *item)
#define OF_OWNER(name) ITERATE(name, (Word owner, int (*callback)(Word, void*), void* data), owner, *item)
#define OF_EXECUTABLE(name) ITERATE(name, (Word owner, int (*callback)(Word, Word, void*), void* data), owner, owner, *item)
#define OWNER_AND_AGENT owner, agent

OF_SYSTEM(hsa_iterate_agents)
OF_SYSTEM(hsa_ven_amd_loader_iterate_executables)
OF_OWNER(hsa_agent_iterate_caches)
OF_OWNER(hsa_agent_iterate_isas)
OF_OWNER(hsa_agent_iterate_regions)
OF_OWNER(hsa_amd_agent_iterate_memory_pools)
OF_OWNER(hsa_isa_iterate_wavefronts)
OF_EXECUTABLE(hsa_code_object_iterate_symbols)
OF_EXECUTABLE(hsa_executable_iterate_symbols)
OF_EXECUTABLE(hsa_executable_iterate_program_symbols)
OF_EXECUTABLE(hsa_ven_amd_loader_executable_iterate_loaded_code_objects)
ITERATE(hsa_executable_iterate_agent_symbols, (Word owner, Word agent, int (*callback)(Word, Word, Word, void*), void* data),
        OWNER_AND_AGENT, owner, agent, *item)

// The program has loaded code at the addresses that kernels have.
EXPORT int hsa_ven_amd_loader_query_host_address(void* device, void** host) {
  return device && host ? (*host = device, SUCCESS) : INVALID_ARGUMENT;
}

EXPORT int hsa_executable_get_symbol_by_name(Word executable, Word name, const Word* agent, Word symbol) {
  return ASK("hsa_executable_get_symbol_by_name", executable, name, agent ? *agent : 0, symbol);
}

// AMD's HIP asks five times for each copy, so the size that starts `info` goes with the call.
EXPORT int hsa_amd_pointer_info(Word pointer, uint32_t* info, void* (*allocate)(size_t), uint32_t* count, Word** agents) {
  struct { Word count, items[MAX_AGENTS]; } found = {0};
  int status = ASK("hsa_amd_pointer_info", pointer, (Word)info, info ? *info : 0, (Word)&found);
  if (status || !allocate || !count || !agents) return status;
  if (!(*agents = allocate(found.count * sizeof(Word))) && found.count) return OUT_OF_RESOURCES;
  memcpy(*agents, found.items, (*count = found.count) * sizeof(Word));
  return SUCCESS;
}

// The callbacks may make calls of their own, so they run when this one has returned.
static int release(const char* name, Word pointer) {
  struct { void (*function)(Word pointer, Word data); Word pointer, data; } notice = {0};
  static __thread Word in_hand;
  if (pointer && pointer == in_hand) return INVALID_ALLOCATION;
  Word outer = in_hand;
  Call call = {.words = {pointer, (Word)&notice}};
  strcpy(call.name, name);
  for (int status;; notice.function = NULL) {
    if ((status = forward(&call, 0)) || !notice.function) return status;
    in_hand = pointer, notice.function(notice.pointer, notice.data), in_hand = outer;
  }
}
#define RELEASE(name) \
  EXPORT int name(Word pointer) { return last_caller = (uintptr_t)__builtin_return_address(0), release(#name, pointer); }
RELEASE(hsa_amd_memory_pool_free)
RELEASE(hsa_memory_free)

static int fill_table(void** table, size_t size, int extension, int status) {
  static const struct { int extension; const char* name; } members[] = {TABLE_MEMBERS};
  Dl_info own;
  if (status) return status;
  dladdr(fill_table, &own);
  void* library = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  for (size_t i = 0, filled = 0; i < sizeof members / sizeof *members && filled < size / sizeof *table; ++i) {
    if (members[i].extension == extension) table[filled++] = dlsym(library, members[i].name);
  }
  return SUCCESS;
}

EXPORT int hsa_system_get_major_extension_table(uint16_t extension, uint16_t major, size_t size, void** table) {
  return fill_table(table, size, extension, ASK("hsa_system_get_major_extension_table", extension, major, size, (Word)table));
}

EXPORT int hsa_system_get_extension_table(uint16_t extension, uint16_t major, uint16_t minor, void** table) {
  size_t size = 0;
  int status = ASK("hsa_system_get_extension_table", extension, major, minor, (Word)table, (Word)&size);
  return fill_table(table, size, extension, status);
}

EXPORT int hsa_amd_portable_close_dmabuf(int file) { return close(file) ? RESOURCE_FREE : SUCCESS; }

// librocm_smi64 is this library under another name.
EXPORT int rsmi_status_string(int status, const char** text) {
  return text ? (*text = status ? "wavetank does not simulate that, or an argument is wrong" : "success", 0) : 1;
}
