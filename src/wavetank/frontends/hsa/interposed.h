// What a preloaded library must catch besides HSA's own calls: other copies of it, the driver's files, and timers.
#define NEXT(name) ({ static void* _Atomic next; next ?: (next = dlsym(RTLD_NEXT, name)); })
#define TAIL __attribute__((musttail)) return  // The next function goes by who calls it.

static __typeof__(&dlsym) real_dlsym(void) {
  static void* _Atomic found;
  return found ?: (found = dlvsym(RTLD_NEXT, "dlsym", "GLIBC_2.2.5"));
}

static int starts_with(const char* text, const char* start) { return !strncmp(text, start, strlen(start)); }

// A wheel opens its own copy by path, which may have a hash in its name.
EXPORT void* dlopen(const char* path, int mode) {
  static Dl_info own;
  const char* name = path ? (strrchr(path, '/') ?: path - 1) + 1 : "";
  if ((starts_with(name, "libhsa-runtime64") || starts_with(name, "librocm_smi64")) && dladdr(starts_with, &own)) path = own.dli_fname;
  TAIL ((__typeof__(&dlopen))NEXT("dlopen"))(path, mode);
}

static int is_among(const char* path, const char* const* starts) {
  while (*starts && !starts_with(path, *starts)) ++starts;
  return *starts != NULL;
}

static char driver_files[PATH_MAX];
static void ask_for_driver_files(void) { ASK("__driverFiles", (Word)driver_files); }

// sysfs.py writes these files when the first is asked for.
static const char* in_place_of(const char* path, char moved[PATH_MAX]) {
  static const char *const drivers[] = {DRIVER_PATHS, NULL}, *const buses[] = {BUS_PATHS, NULL};
  static pthread_once_t asked = PTHREAD_ONCE_INIT;
  if (!path || path[0] != '/') return path;
  int is_drivers = is_among(path, drivers);
  if (!(is_drivers || (arena && is_among(path, buses))) || !getenv("WAVETANK_HIP_SOCKET") || is_calling) return path;
  pthread_once(&asked, ask_for_driver_files);
  if (snprintf(moved, PATH_MAX, "%s%s", driver_files, path) >= PATH_MAX) return path;
  return is_drivers || !syscall(SYS_access, moved, F_OK) ? moved : path;
}

// Older releases of rocminfo ask this way whether the driver is loaded.
EXPORT FILE* popen(const char* command, const char* mode) {
  return ((__typeof__(&popen))NEXT("popen"))(strcmp(command, "lsmod | grep amdgpu") ? command : "echo amdgpu", mode);
}

// Each takes a path first, and at most two more arguments.
#define BY_PATH(name)                                                                       \
  EXPORT Word moved_##name(const char* path, Word b, Word c) __asm__(#name);                \
  Word moved_##name(const char* path, Word b, Word c) {                                     \
    char moved[PATH_MAX];                                                                   \
    return ((Word (*)(const char*, ...))NEXT(#name))(in_place_of(path, moved), b, c);       \
  }
BY_PATH(open) BY_PATH(open64) BY_PATH(__open_2) BY_PATH(__open64_2) BY_PATH(fopen) BY_PATH(fopen64) BY_PATH(opendir)
BY_PATH(access) BY_PATH(stat) BY_PATH(stat64) BY_PATH(realpath) BY_PATH(__realpath_chk)

// HSA sees a marker, and cannot tell one that is for timing from one that only orders streams.
// A tail call leaves any further arguments where they are, on the stack.
#define IN_REGISTERS Word a, Word b, Word c, Word d, Word e, Word f
typedef int (*Recorder)(IN_REGISTERS);

static Recorder after_this(const char* name, void* caller) {
  Dl_info found;
  void* next = dlsym(RTLD_NEXT, name);
  if (next || !dladdr(caller, &found)) return next;
  return real_dlsym()(dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);  // Only that library may know the runtime.
}

static void note_event(void) {
  static _Atomic int has_told;
  if (arena && !has_told) has_told = 1, ASK("__eventRecorded");
}

#define EACH_RECORDER(apply)                                                                   \
  apply(hipEventRecord) apply(hipEventRecord_spt) apply(hipEventRecordWithFlags)               \
  apply(hipGraphAddEventRecordNode) apply(hipGraphAddNode) apply(hipExtLaunchKernel)           \
  apply(hipExtModuleLaunchKernel) apply(hipHccModuleLaunchKernel)                              \
  apply(_Z24hipExtModuleLaunchKernelP18ihipModuleSymbol_tjjjjjjmP12ihipStream_tPPvS4_P11ihipEvent_tS6_j)

#define RECORDING(name)                                                               \
  static _Atomic Recorder bound_##name, looked_up_##name;                             \
  EXPORT int name(IN_REGISTERS) {                                                     \
    if (!bound_##name) bound_##name = after_this(#name, __builtin_return_address(0)); \
    note_event();                                                                     \
    TAIL ((Recorder)bound_##name)(a, b, c, d, e, f);                                  \
  }                                                                                   \
  static int stand_in_##name(IN_REGISTERS) {                                          \
    note_event();                                                                     \
    TAIL ((Recorder)looked_up_##name)(a, b, c, d, e, f);                              \
  }
EACH_RECORDER(RECORDING)

// A sanitizer looks up the next functions before it can serve `strcmp`.
EXPORT void* dlsym(void* library, const char* name) {
#define STAND_IN(call) if (!strcmp(name, #call)) return (looked_up_##call = real_dlsym()(library, name)) ? stand_in_##call : NULL;
  if (library != RTLD_NEXT && library != RTLD_DEFAULT) {
    EACH_RECORDER(STAND_IN)
  }
  TAIL real_dlsym()(library, name);
}

// Our compiler's printf and assert use a buffer, and AMD's runtime waits after every kernel of a module that has one. That
// would hide races and block launches. So it gets a copy of the bundle whose formats only the simulator can find.
typedef struct { uint32_t magic, version; char* bundle; void* unused; } FatBinary;

EXPORT FatBinary* wavetank_with_own_printf(FatBinary* wrapper) {
  static const char magic[] = "__CLANG_OFFLOAD_BUNDLE__", key[] = "\xad" "amdhsa.printf", own[] = "\xad" "wavetank.text";
  if (!starts_with(wrapper->bundle, magic)) return wrapper;
  Word count, row[3], size = 0;  // A member's offset and size, and the length of its name.
  const char* at = wrapper->bundle + strlen(magic) + sizeof count;
  for (memcpy(&count, at - sizeof count, sizeof count); count--; at += sizeof row + row[2]) {
    memcpy(row, at, sizeof row);
    if (row[0] + row[1] > size) size = row[0] + row[1];
  }
  if (!memmem(wrapper->bundle, size, key, strlen(key))) return wrapper;
  FatBinary* copy = memcpy(room(sizeof *copy), wrapper, sizeof *copy);
  char* bundle = copy->bundle = memcpy(room(size), wrapper->bundle, size);
  for (char* found; (found = memmem(bundle, size, key, strlen(key)));) memcpy(found, own, strlen(own));
  return copy;
}
