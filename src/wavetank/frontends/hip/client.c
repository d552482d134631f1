// libamdhip64: the calls that need more than forwarding. stubs.py writes a function for each of the others.
#define API 0
#include "wire.h"

#include "exported.h"

#define NESTED_LAUNCHES 64
#define PYTHON_GLUE_NANOSECONDS 300000  // As in clocks.py.
#define PER_THREAD_LOOKUP 2

#include "majors.h"

typedef struct { dim3 grid, block; size_t lds; hipStream_t stream; uintptr_t caller; } Shape;

// Registrations wait for the first real call. They are kept, since a forked child starts afresh.
static Call* notes;
static size_t note_count, notes_sent;

static __thread hipError_t last_error;
static __thread Shape shapes[NESTED_LAUNCHES];
static __thread unsigned shape_count;

static void before_call(int major, int is_first) {
  extern char** environ;
  if (is_first) notes_sent = 0, converse(&(Call){"__hipEnvironment", 0, {(uint64_t)&environ}});
  if (major != served_major) converse(&(Call){"__hipServeMajor", 0, {served_major = major}});
  while (notes_sent < note_count) converse(&notes[notes_sent++]);
}

// Before HIP 7, a call that succeeds clears the last error.
static hipError_t remember(hipError_t error, int major) {
  if (major % OWN_CODE < 7 || (error && error != hipErrorNotReady)) last_error = error;
  return error;
}

// These four are for PyTorch's backend. It is told of an extension's work, to say where in the script that is.
EXPORT void (*wavetank_before_work)(void);
EXPORT volatile int wavetank_interrupts;
EXPORT int wavetank_has_pending_work(void) { return has_pending_work; }
EXPORT int wavetank_call(const char* name, const uint64_t* words, size_t count) {
  Call call = {0};
  strncpy(call.name, name, sizeof call.name - 1);
  memcpy(call.words, words, count * sizeof *words);
  glue = PYTHON_GLUE_NANOSECONDS;
  interrupts = &wavetank_interrupts;
  int result = forward(&call, OWN_MAJOR + OWN_CODE);
  return interrupts = NULL, result;
}

static hipError_t make_call(Call* call, int major) {
  if (wavetank_before_work && (strstr(call->name, "Launch") || strstr(call->name, "Mem") || strstr(call->name, "alloc"))) wavetank_before_work();
  hipError_t error = forward(call, major);
  launch_caller = 0;
  return remember(error, major);
}

// It is the one call that returns something other than an error.
int hipGetStreamDeviceId(hipStream_t stream) {
  int device;
  return forward(&(Call){"hipStreamGetDevice", 0, {(uint64_t)stream, (uint64_t)&device}}, CALLERS_MAJOR) ? -1 : device;
}

static hipError_t find_function(const char* name, void** out, int version, int is_per_thread, int* status) {
  Dl_info own;
  char full[sizeof ((Call*)0)->name + 8];
  if (!name || !*name || !out) return hipErrorInvalidValue;
  int is_revised = version >= 600 && (!strcmp(name, "hipGetDeviceProperties") || !strcmp(name, "hipChooseDevice"));
  snprintf(full, sizeof full, "%s%s", name, is_revised ? "R0600" : is_per_thread ? "_spt" : "");
  dladdr(find_function, &own);
  void* library = dlopen(own.dli_fname, RTLD_LAZY | RTLD_NOLOAD);
  *out = dlsym(library, full) ?: dlsym(library, name);
  if (status) *status = !*out;
  return *out ? hipSuccess : hipErrorInvalidValue;
}

hipError_t hipGetProcAddress(const char* name, void** out, int version, uint64_t flags, hipDriverProcAddressQueryResult* status) {
  return remember(find_function(name, out, version, flags == PER_THREAD_LOOKUP, (int*)status), CALLERS_MAJOR);
}

EXPORT hipError_t hipGetDriverEntryPoint(const char* name, void** out, uint64_t flags, int* status) {
  return remember(find_function(name, out, 700, flags == PER_THREAD_LOOKUP, status), CALLERS_MAJOR);
}

EXPORT hipError_t hipGetDriverEntryPoint_spt(const char* name, void** out, uint64_t flags, int* status) {
  return remember(find_function(name, out, 700, !flags || flags == PER_THREAD_LOOKUP, status), CALLERS_MAJOR);
}

// For the functions that stubs.py writes.
int wavetank_forward(const char* name, const void* words, size_t size, void* caller) {
  Call call = {0};
  strncpy(call.name, name, sizeof call.name - 1);
  memcpy(call.words, words, size);
  return make_call(&call, major_of(caller));
}

static void note(Call call) {
  take_turn();
  if (note_count % 1024 == 0 && !(notes = realloc(notes, (note_count + 1024) * sizeof call))) give_up("the HIP runtime is out of memory");
  notes[note_count++] = call;
  end_turn();
}

void* __hipRegisterFatBinary(void* binary) {
  note((Call){"__hipRegisterFatBinary", 0, {(uint64_t)binary}});
  return binary;
}

void __hipRegisterFunction(void* binary, void* kernel, char* name) {
  note((Call){"__hipRegisterFunction", 0, {(uint64_t)binary, (uint64_t)kernel, (uint64_t)name}});
}

void __hipRegisterVar(void* binary, void* variable, char* name) {
  note((Call){"__hipRegisterVar", 0, {(uint64_t)binary, (uint64_t)variable, (uint64_t)name}});
}

// Host code may use the variable before any call, so this cannot wait.
void __hipRegisterManagedVar(void* binary, void** pointer, void* initial, char* name, size_t size) {
  forward(&(Call){"__hipRegisterManagedVar", 0, {(uint64_t)binary, (uint64_t)pointer, (uint64_t)initial, (uint64_t)name, size}},
          CALLERS_MAJOR);
}

// This runs at exit, perhaps while another thread waits for a kernel, so it must not wait.
void __hipUnregisterFatBinary(void* binary) {
  if (!try_turn()) return;
  size_t kept = 0, sent = notes_sent;
  for (size_t i = 0; i < note_count; ++i) {
    int is_farewell = !strcmp(notes[i].name, __func__);
    if (notes[i].words[0] != (uint64_t)binary || is_farewell) notes[kept++] = notes[i];
    else if (i < sent) --notes_sent;
  }
  note_count = kept;
  end_turn();
  if (notes_sent != sent) note((Call){"__hipUnregisterFatBinary", 0, {(uint64_t)binary}});
}

hipError_t __hipPushCallConfiguration(dim3 grid, dim3 block, size_t lds, hipStream_t stream) {
  shapes[shape_count++ % NESTED_LAUNCHES] = (Shape){grid, block, lds, stream, (uintptr_t)__builtin_return_address(0)};
  return hipSuccess;
}

hipError_t __hipPopCallConfiguration(dim3* grid, dim3* block, size_t* lds, hipStream_t* stream) {
  Shape shape = shapes[--shape_count % NESTED_LAUNCHES];
  *grid = shape.grid, *block = shape.block, *lds = shape.lds, *stream = shape.stream, launch_caller = shape.caller;
  return hipSuccess;
}

hipError_t hipPeekAtLastError(void) { return last_error; }
hipError_t hipExtGetLastError(void) { return hipGetLastError(); }
hipError_t hipGetLastError(void) {
  hipError_t error = last_error;
  last_error = hipSuccess;
  return error;
}

static const struct { hipError_t code; const char *name, *text; } errors[] = {ERRORS};

static hipError_t describe(hipError_t error, int as_text, const char** found) {
  for (size_t i = 0; found && i < sizeof errors / sizeof *errors; ++i) {
    if (errors[i].code == error) return *found = as_text ? errors[i].text : errors[i].name, hipSuccess;
  }
  return hipErrorInvalidValue;
}

hipError_t hipDrvGetErrorName(hipError_t error, const char** name) { return describe(error, 0, name); }
hipError_t hipDrvGetErrorString(hipError_t error, const char** text) { return describe(error, CALLERS_MAJOR > 5, text); }

const char* hipGetErrorName(hipError_t error) {
  const char* name = "hipErrorUnknown";
  hipDrvGetErrorName(error, &name);
  return name;
}

const char* hipGetErrorString(hipError_t error) {
  int as_text = CALLERS_MAJOR > 5;
  const char* text = as_text ? "unknown error" : "hipErrorUnknown";
  describe(error, as_text, &text);
  return text;
}

// Host code from clang 14 and earlier calls these for _Float16.
EXPORT float __gnu_h2f_ieee(unsigned short half) {
  union { uint32_t bits; float value; } wide = {(half & 0x7fffu) << 13};
  if ((half & 0x7c00) == 0x7c00) wide.bits |= 0x7f800000;
  else wide.value *= 0x1p112f;
  return half >> 15 ? -wide.value : wide.value;
}

EXPORT unsigned short __gnu_f2h_ieee(float value) {
  union { float value; uint32_t bits; } wide = {value};
  unsigned sign = wide.bits >> 16 & 0x8000;
  wide.bits &= 0x7fffffff;
  if (wide.bits >= 0x47800000) return sign | (wide.bits > 0x7f800000 ? 0x7e00 : 0x7c00);
  if (wide.bits < 0x38800000) return wide.value += 0.5f, sign | (wide.bits - 0x3f000000);
  return sign | (wide.bits - 0x38000000 + 0xfff + (wide.bits >> 13 & 1)) >> 13;
}

#include "client_rtc.h"
#include "client_launches.h"
#include "client_textures.h"
#include "client_libraries.h"
