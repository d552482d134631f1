// Appends to the log that log.py reads. It needs no C library: the linker's hook has none, and the others may be
// called before it is ready, or from a signal handler, and must leave errno alone.
#include <fcntl.h>
#include <linux/limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>

static char log_path[PATH_MAX];

static long system_call(long number, long a, long b, long c, long d) {
  register long r10 __asm__("r10") = d;
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c), "r"(r10) : "rcx", "r11", "memory");
  return number;
}

#define EXPORTED __attribute__((visibility("default")))

__attribute__((no_builtin)) static unsigned long length(const char* text) {
  unsigned long count = 0;
  while (text[count]) count++;
  return count;
}

// Copies as much as fits before `limit`, ends it with a zero, and returns the place of that.
static char* put_text(char* place, const char* limit, const char* text) {
  while (*text && place < limit - 1) *place++ = *text++;
  *place = 0;
  return place;
}

static char* put_number(char* place, unsigned long number, unsigned base) {
  if (number >= base) place = put_number(place, number / base, base);
  *place++ = "0123456789abcdef"[number % base];
  *place = 0;
  return place;
}

static char* variable(char* const* environment, const char* name) {
  for (; environment && *environment; environment++) {
    unsigned long same = 0;
    while (name[same] && name[same] == (*environment)[same]) same++;
    if (!name[same] && (*environment)[same] == '=') return *environment + same + 1;
  }
  return 0;
}

static void find_log(char* const* environment) {
  const char* path = variable(environment, "WAVETANK_TRACE");
  if (path) put_text(log_path, log_path + sizeof log_path, path);
}

// The log is opened each time, since a program may close or reuse any descriptor.
static void append(const char* kind, const char* stamp, const char* folder, const char* subject) {
  char process[24];
  put_number(process, system_call(SYS_getpid, 0, 0, 0, 0), 10);
  struct iovec parts[] = {
      {(void*)kind, length(kind) + 1}, {process, length(process) + 1},        {(void*)stamp, length(stamp) + 1},
      {(void*)folder, length(folder)}, {(void*)subject, length(subject) + 1},
  };
  long file = system_call(SYS_open, (long)log_path, O_WRONLY | O_APPEND | O_CLOEXEC, 0, 0);
  if (file < 0) return;
  system_call(SYS_writev, file, (long)parts, sizeof parts / sizeof *parts, 0);
  system_call(SYS_close, file, 0, 0, 0);
}

static void note(const char* kind, const char* subject) { append(kind, "", "", subject); }

// Notes the whole path, with a stamp of what is there before the call goes ahead. Returns its mode, or 0.
static unsigned note_path(const char* kind, int start, const char* path) {
  if (!path || !*path) return 0;  // The call is about a file that is open already.
  char folder[PATH_MAX + 2], stamp[5 * 17 + 1], *end = stamp;
  long size = 0;
  if (*path != '/' && start == AT_FDCWD) {
    size = system_call(SYS_getcwd, (long)folder, PATH_MAX, 0, 0) - 1;
  } else if (*path != '/') {
    char link[40];
    put_number(put_text(link, link + sizeof link, "/proc/self/fd/"), (unsigned)start, 10);
    size = system_call(SYS_readlink, (long)link, (long)folder, PATH_MAX, 0);
  }
  if (size < 0) {
    note("unseen", "it used a folder that has no name");
    return 0;
  }
  if (size > 1) folder[size++] = '/';
  folder[size] = *stamp = 0;
  struct stat status;
  if (system_call(SYS_newfstatat, start, (long)path, (long)&status, 0) < 0) {
    status.st_mode = 0;
  } else {
    unsigned long fields[] = {status.st_mode, status.st_ino, status.st_size,
                              status.st_mtim.tv_sec * 1000000000ul + status.st_mtim.tv_nsec,
                              status.st_ctim.tv_sec * 1000000000ul + status.st_ctim.tv_nsec};
    for (int field = 0; field < 5; field++) {
      if (field) *end++ = ' ';
      end = put_number(end, fields[field], 16);
    }
  }
  append(kind, stamp, folder, path);
  return status.st_mode;
}
