// Under `check --portable` each build must get the same inputs, so a seed that is the time of day becomes a constant.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdlib.h>
#include <time.h>

#define SLACK_SECONDS 60  // The program may have read the clock a while ago.
#define FIXED_SEED 1

static int is_time(unsigned seed) { return getenv(SEEDS_VARIABLE) && (unsigned)time(NULL) - seed <= SLACK_SECONDS; }

#define SEEDER(name, Seed)                                                               \
  __attribute__((visibility("default"))) void name(Seed seed) {                          \
    static void (*next)(Seed);                                                           \
    if (!next) next = dlsym(RTLD_NEXT, #name);                                           \
    next(is_time(seed) ? FIXED_SEED : seed);                                             \
  }
SEEDER(srand, unsigned)
SEEDER(srandom, unsigned)
SEEDER(srand48, long)
