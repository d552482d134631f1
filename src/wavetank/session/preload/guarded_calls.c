// The C library's calls that would notice the guards. The kernel fails a transfer to or from a guarded page, and it
// kills a thread that faults with the signal blocked.
#include "guards.h"

#include <string.h>
#include <sys/socket.h>
#include <sys/uio.h>

#define CALLER (uintptr_t)__builtin_return_address(0)
#define MAX_PARTS 1024  // IOV_MAX

typedef long (*Function)(long, long, long, long, long, long);

// `moved` bytes of the parts were used.
static void finish(const struct iovec* parts, long count, long moved, int is_write, uintptr_t caller) {
  for (long i = 0; i < count; ++i) wavetank_guard_lower((uintptr_t)parts[i].iov_base, parts[i].iov_len);
  for (long i = 0; i < count && moved > 0; moved -= parts[i++].iov_len)
    announce((uintptr_t)parts[i].iov_base, (size_t)moved < parts[i].iov_len ? moved : parts[i].iov_len, is_write, caller);
}

// Their arguments and results are all words, so one form serves every call.
#define IN_PARTS(name, is_write, given, given_count, moved)                                                     \
  EXPORT long guarded_##name(long a, long b, long c, long d, long e, long f) __asm__(#name);                    \
  long guarded_##name(long a, long b, long c, long d, long e, long f) {                                         \
    static Function next;                                                                                       \
    if (!next) next = dlsym(RTLD_NEXT, #name);                                                                  \
    if (!is_guarding) return next(a, b, c, d, e, f);                                                            \
    const struct iovec* parts = (const struct iovec*)(given);                                                   \
    long count = parts && (unsigned)(given_count) <= MAX_PARTS ? (unsigned)(given_count) : 0;                   \
    for (long i = 0; i < count; ++i) wavetank_guard_lift((uintptr_t)parts[i].iov_base, parts[i].iov_len);       \
    long result = next(a, b, c, d, e, f);                                                                       \
    finish(parts, count, moved, is_write, CALLER);                                                              \
    return result;                                                                                              \
  }
#define WHOLE(name, is_write, data, size, moved) IN_PARTS(name, is_write, (&(struct iovec){(void*)(data), size}), 1, moved)

#define BYTES(name, is_write) WHOLE(name, is_write, b, c, result)
BYTES(read, 1) BYTES(pread, 1) BYTES(pread64, 1) BYTES(recv, 1) BYTES(recvfrom, 1)
BYTES(__read_chk, 1) BYTES(__pread_chk, 1) BYTES(__pread64_chk, 1) BYTES(__recv_chk, 1) BYTES(__recvfrom_chk, 1)
BYTES(write, 0) BYTES(pwrite, 0) BYTES(pwrite64, 0) BYTES(send, 0) BYTES(sendto, 0)
WHOLE(getrandom, 1, a, b, result)
WHOLE(getentropy, 1, a, b, (int)result ? 0 : b)

#define VECTOR(name, is_write) IN_PARTS(name, is_write, b, c, result)
VECTOR(readv, 1) VECTOR(preadv, 1) VECTOR(preadv64, 1) VECTOR(preadv2, 1) VECTOR(preadv64v2, 1)
VECTOR(writev, 0) VECTOR(pwritev, 0) VECTOR(pwritev64, 0) VECTOR(pwritev2, 0) VECTOR(pwritev64v2, 0)

#define MESSAGE(name, is_write) \
  IN_PARTS(name, is_write, b ? ((struct msghdr*)b)->msg_iov : NULL, ((struct msghdr*)b)->msg_iovlen, result)
MESSAGE(recvmsg, 1) MESSAGE(sendmsg, 0)

// A stream passes what is larger than its buffer straight to the kernel.
#define ITEMS(name, is_write, size, count) WHOLE(name, is_write, a, size * count, size * result)
ITEMS(fread, 1, b, c) ITEMS(fread_unlocked, 1, b, c) ITEMS(__fread_chk, 1, c, d) ITEMS(__fread_unlocked_chk, 1, c, d)
ITEMS(fwrite, 0, b, c) ITEMS(fwrite_unlocked, 0, b, c)

#define TEXT(name) WHOLE(name, 0, a, strlen((char*)a), parts->iov_len)
TEXT(puts) TEXT(fputs) TEXT(fputs_unlocked)

static sigset_t* without_ours(const sigset_t* given, sigset_t* room) {
  if (!given) return NULL;
  *room = *given;
  sigdelset(room, SIGSEGV), sigdelset(room, SIGTRAP), sigdelset(room, SIGSYS);
  return room;
}

// A thread may block signals long before the runtime starts, so these do not wait for that.
#define MASKING(name)                                                                                    \
  EXPORT int name(int how, const sigset_t* given, sigset_t* old) {                                       \
    return NEXT(name)(how, how == SIG_UNBLOCK ? given : without_ours(given, &(sigset_t){0}), old);       \
  }
MASKING(sigprocmask) MASKING(pthread_sigmask)

EXPORT int sigaction(int number, const struct sigaction* given, struct sigaction* old) {
  struct sigaction copy, *kept = is_guarding ? programs_action(number) : NULL;
  if (given) copy = *given, without_ours(&given->sa_mask, &copy.sa_mask);
  if (!kept) return NEXT(sigaction)(number, given ? &copy : NULL, old);
  if (old) *old = *kept;
  if (given) *kept = copy;
  return 0;
}

#define SETTING(name, flags)                                                                        \
  EXPORT sighandler_t guarded_##name(int number, sighandler_t handler) __asm__(#name);              \
  sighandler_t guarded_##name(int number, sighandler_t handler) {                                   \
    static sighandler_t (*next)(int, sighandler_t);                                                 \
    struct sigaction old, given = {.sa_handler = handler, .sa_flags = flags};                       \
    if (is_guarding && programs_action(number)) return sigaction(number, &given, &old), old.sa_handler; \
    return (next ?: (next = dlsym(RTLD_NEXT, #name)))(number, handler);                             \
  }
SETTING(signal, SA_RESTART) SETTING(bsd_signal, SA_RESTART) SETTING(ssignal, SA_RESTART)
SETTING(sysv_signal, SA_RESETHAND | SA_NODEFER) SETTING(__sysv_signal, SA_RESETHAND | SA_NODEFER)
