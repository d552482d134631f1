// Which release of HIP a caller expects. The runtime is one file under every name, so that is told from the names.
#include <link.h>

#define MAX_ADOPTED 256
#define OWN_CODE 0x100  // Added to the major of code that wavetank linked. library.py has it too.

typedef struct { uintptr_t start, end; int major; } Object;

// The members that glibc's `struct link_map` has after those of <link.h>, as they have been since glibc 2.3.4.
typedef struct Name { const char* text; struct Name* next; } Name;
typedef struct { struct link_map known, *real; long space; Name* names; } LinkMap;

static _Atomic uintptr_t adopted[MAX_ADOPTED];
static _Atomic unsigned adopted_count;
static const LinkMap* own_map;

// The object at this address was linked by wavetank, and has our loader in place of a library's name.
EXPORT void wavetank_adopt(void* address) { adopted[adopted_count++ % MAX_ADOPTED] = (uintptr_t)address; }

__attribute__((constructor)) static void find_own_map(void) {
  for (const struct link_map* map = _r_debug.r_map; map; map = map->l_next) {
    if (map->l_ld == _DYNAMIC && ((const LinkMap*)map)->real == map) own_map = (const LinkMap*)map;
  }
}

static int major_in(const char* name) {
  static const char stem[] = "libamdhip64.so.";
  const char* found = strstr(name, stem);
  return found ? atoi(found + strlen(stem)) : 0;
}

static int needed_major(const ElfW(Dyn)* dynamic, uintptr_t base) {
  uintptr_t strings = 0;
  int major = 0;
  for (const ElfW(Dyn)* each = dynamic; each->d_tag; ++each) {
    if (each->d_tag == DT_STRTAB) strings = each->d_un.d_ptr + (each->d_un.d_ptr < base ? base : 0);
  }
  for (; dynamic->d_tag && !major; ++dynamic) {
    if (dynamic->d_tag == DT_NEEDED) major = major_in((const char*)strings + dynamic->d_un.d_val);
  }
  return major;
}

// `wanted` comes with an address as its start, and leaves as the object around that.
static int find_object(struct dl_phdr_info* info, size_t size, void* wanted) {
  Object found = {UINTPTR_MAX}, *object = wanted;
  const ElfW(Dyn)* dynamic = NULL;
  for (const ElfW(Phdr)* part = info->dlpi_phdr; part < info->dlpi_phdr + info->dlpi_phnum; ++part) {
    uintptr_t start = info->dlpi_addr + part->p_vaddr;
    if (part->p_type == PT_DYNAMIC) dynamic = (const void*)start;
    if (part->p_type == PT_LOAD && start < found.start) found.start = start;
    if (part->p_type == PT_LOAD) found.end = start + part->p_memsz;
  }
  if (object->start < found.start || object->start >= found.end) return 0;
  found.major = dynamic ? needed_major(dynamic, info->dlpi_addr) : 0;
  *object = found;
  return 1;
}

// The one that the caller was linked for; or else, as after `dlopen`, the latest that the process has asked for.
static int major_of(void* caller) {
  static __thread Object object;
  last_caller = (uintptr_t)caller;
  if ((uintptr_t)caller < object.start || (uintptr_t)caller >= object.end) {
    object = (Object){(uintptr_t)caller, (uintptr_t)caller + 1};
    dl_iterate_phdr(find_object, &object);
  }
  for (unsigned i = 0; i < adopted_count && i < MAX_ADOPTED; ++i) {
    if (adopted[i] >= object.start && adopted[i] < object.end) return OWN_MAJOR + OWN_CODE;
  }
  if (object.major) return object.major;
  int major = OWN_MAJOR;
  for (const Name* name = own_map ? own_map->names : NULL; name; name = name->next) major = major_in(name->text) ?: major;
  return major;
}

#define CALLERS_MAJOR major_of(__builtin_return_address(0))
