// The bundled compiler has no OpenMP runtime, so host code runs on one thread. These answer for that case.
#pragma once
#include <time.h>

static inline int omp_get_thread_num(void) { return 0; }
static inline int omp_get_num_threads(void) { return 1; }
static inline int omp_get_max_threads(void) { return 1; }
static inline int omp_get_num_procs(void) { return 1; }
static inline int omp_in_parallel(void) { return 0; }
static inline int omp_get_num_devices(void) { return 0; }
static inline int omp_is_initial_device(void) { return 1; }
static inline double omp_get_wtick(void) { return 1e-9; }
static inline void omp_set_num_threads(int count) { (void)count; }
static inline void omp_set_dynamic(int allowed) { (void)allowed; }

static inline double omp_get_wtime(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return now.tv_sec + now.tv_nsec * 1e-9;
}
