// Under `run` and `check`. Python reads a clock each time that it takes a lock, which measures nothing.
#include "clock.h"

#include <semaphore.h>

__attribute__((weak, visibility("default"))) int Py_IsInitialized(void);

#define LOCKING(name, next, parameters, arguments) \
  EXPORT int name parameters {                     \
    if (Py_IsInitialized) forget_last_read();      \
    return next arguments;                         \
  }

LOCKING(sem_trywait, NEXT(sem_trywait), (sem_t* count), (count))
LOCKING(sem_wait, NEXT(sem_wait), (sem_t* count), (count))
LOCKING(sem_clockwait, NEXT(sem_clockwait), (sem_t* count, clockid_t id, const struct timespec* until), (count, id, until))
LOCKING(pthread_cond_timedwait, NEXT_OF(pthread_cond_timedwait, "GLIBC_2.3.2"),
        (pthread_cond_t* condition, pthread_mutex_t* lock, const struct timespec* until), (condition, lock, until))
