// OpenMP's runtimes run a target region on the host if they find no device. That would pass for a simulated run.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define GOMP_HOST_FALLBACK -2  // The device of a region whose `if` clause is false.

static void refuse_unless_disabled(void) {
  const char* offload = getenv("OMP_TARGET_OFFLOAD");
  if (offload && !strcasecmp(offload, "disabled")) return;
  fflush(stdout);
  fprintf(stderr, "wavetank: error: %s has an OpenMP target region, and offloading is not simulated; "
                  "set OMP_TARGET_OFFLOAD=disabled to run such regions on the host\n", program_invocation_short_name);
  _exit(2);
}

// The runtime may be known only to the library that calls it.
static void* callers_own(void* caller, const char* name) {
  Dl_info found;
  void* next = dlsym(RTLD_NEXT, name);
  return next || !dladdr(caller, &found) ? next : dlsym(dlopen(found.dli_fname, RTLD_LAZY | RTLD_NOLOAD), name);
}

// GCC's.
EXPORT void GOMP_target_ext(int device, void* region, size_t count, void* addresses, void* sizes, void* kinds,
                            unsigned flags, void* dependences, void* arguments) {
  if (device != GOMP_HOST_FALLBACK) refuse_unless_disabled();
  __typeof__(&GOMP_target_ext) next = callers_own(region, "GOMP_target_ext");
  next(device, region, count, addresses, sizes, kinds, flags, dependences, arguments);
}

// Those of clang's releases. When one fails, the caller runs the region itself.
#define LAUNCH(name) EXPORT int __tgt_target##name(void) { return refuse_unless_disabled(), -1; }
LAUNCH() LAUNCH(_nowait) LAUNCH(_mapper) LAUNCH(_nowait_mapper) LAUNCH(_kernel) LAUNCH(_kernel_nowait)
LAUNCH(_teams) LAUNCH(_teams_nowait) LAUNCH(_teams_mapper) LAUNCH(_teams_nowait_mapper)
