// For LD_PRELOAD: notes each call by which a process learns of the world, and passes it on unchanged.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "log.h"

// dlsym alone misses symbols that are kept for old programs, and before glibc 2.36 takes the oldest of several.
static void* original(const char* name, const char* version) {
  void* found = version ? dlvsym(RTLD_NEXT, name, version) : 0;
  return found ? found : dlsym(RTLD_NEXT, name);
}

// The function keeps its arguments and jumps to the original, so it fits any signature, variadic ones too.
// `action` sees the first four arguments as a, b, c and d.
#define HOOK_VERSION(name, version, action)                                                        \
  __attribute__((used)) static void* before_##name(char* a, char* b, char* c, char* d) {           \
    static void* next;                                                                             \
    if (!*log_path) find_log(environ);                                                             \
    action;                                                                                        \
    return next ? next : (next = original(#name, version));                                        \
  }                                                                                                \
  __asm__(".text\n.globl " #name "\n.type " #name ", @function\n" #name ":\n"                      \
          "push %rdi; push %rsi; push %rdx; push %rcx; push %r8; push %r9; push %rax\n"            \
          "call before_" #name "; mov %rax, %r11\n"                                                \
          "pop %rax; pop %r9; pop %r8; pop %rcx; pop %rdx; pop %rsi; pop %rdi; jmp *%r11\n");
#define HOOK(name, action) HOOK_VERSION(name, 0, action)
#define HOOK_64(name, action) HOOK(name, action) HOOK(name##64, action)

#define INT(argument) ((int)(long)(argument))
#define PATH(kind, path) note_path(kind, AT_FDCWD, path)
#define PATH_AT(kind, start, path) note_path(kind, INT(start), path)

static const char* by_flags(int flags) {
  if (flags & (O_DIRECTORY | O_PATH)) return "look";
  if (flags & O_EXCL) return "create";
  if (flags & O_TRUNC) return "write";
  return (flags & O_ACCMODE) == O_WRONLY ? "append" : "read";
}

static const char* by_mode(const char* mode) {
  if (*mode == 'w') return "write";
  return *mode == 'a' && mode[1] != '+' && !(mode[1] && mode[2] == '+') ? "append" : "read";
}

HOOK_64(open, PATH(by_flags(INT(b)), a))
HOOK(__open_2, PATH(by_flags(INT(b)), a))
HOOK(__open64_2, PATH(by_flags(INT(b)), a))
HOOK_64(openat, PATH_AT(by_flags(INT(c)), a, b))
HOOK(__openat_2, PATH_AT(by_flags(INT(c)), a, b))
HOOK(__openat64_2, PATH_AT(by_flags(INT(c)), a, b))
HOOK_64(fopen, PATH(by_mode(b), a))
HOOK_64(freopen, PATH(by_mode(b), a))
HOOK_64(creat, PATH("write", a))

HOOK_64(stat, PATH("look", a))
HOOK_64(lstat, PATH("look", a))
HOOK_64(fstatat, PATH_AT("look", a, b))
HOOK(statx, PATH_AT("look", a, b))
HOOK_VERSION(__xstat, "GLIBC_2.2.5", PATH("look", b))
HOOK_VERSION(__xstat64, "GLIBC_2.2.5", PATH("look", b))
HOOK_VERSION(__lxstat, "GLIBC_2.2.5", PATH("look", b))
HOOK_VERSION(__lxstat64, "GLIBC_2.2.5", PATH("look", b))
HOOK_VERSION(__fxstatat, "GLIBC_2.4", PATH_AT("look", b, c))
HOOK_VERSION(__fxstatat64, "GLIBC_2.4", PATH_AT("look", b, c))
HOOK(access, PATH("look", a))
HOOK(eaccess, PATH("look", a))
HOOK(euidaccess, PATH("look", a))
HOOK(faccessat, PATH_AT("look", a, b))
HOOK(readlink, PATH("look", a))
HOOK(readlinkat, PATH_AT("look", a, b))
HOOK_VERSION(realpath, "GLIBC_2.3", PATH("look", a))
HOOK(__realpath_chk, PATH("look", a))
HOOK(canonicalize_file_name, PATH("look", a))
HOOK(chdir, PATH("look", a))

HOOK(opendir, PATH("list", a))
HOOK(fdopendir, PATH_AT("list", a, "."))
HOOK(getdents64, PATH_AT("list", a, "."))
HOOK_64(scandir, PATH("list", a))
HOOK_64(scandirat, PATH_AT("list", a, b))

// A pattern for the names in one folder, whose listing then stands for the matches.
static void note_pattern(const char* pattern) {
  char folder[PATH_MAX], *end = put_text(folder, folder + sizeof folder, pattern);
  while (end > folder && end[-1] != '/') end--;
  put_text(end, folder + sizeof folder, ".");
  for (const char* letter = folder; *letter; letter++) {
    for (const char* wild = "*?[{~\\"; *wild; wild++) {
      if (*letter == *wild) return note("unseen", "it called glob on several folders");
    }
  }
  PATH("list", folder);
}

HOOK_VERSION(glob, "GLIBC_2.27", note_pattern(a))
HOOK_VERSION(glob64, "GLIBC_2.27", note_pattern(a))

HOOK(mkdir, PATH("create", a))
HOOK(mkdirat, PATH_AT("create", a, b))
HOOK(mkfifo, PATH("create", a))
HOOK(symlink, PATH("symlink", b))
HOOK(symlinkat, PATH_AT("symlink", b, c))
HOOK(link, (PATH("read", a), PATH("create", b)))
HOOK(linkat, (PATH_AT("read", a, b), PATH_AT("create", c, d)))
HOOK(rename, (PATH("move", a), PATH("write", b)))
HOOK(renameat, (PATH_AT("move", a, b), PATH_AT("write", c, d)))
HOOK(renameat2, (PATH_AT("move", a, b), PATH_AT("write", c, d)))
HOOK(mkdtemp, PATH("template", a))
HOOK_64(mkstemp, PATH("template", a))
HOOK_64(mkstemps, PATH("template", a))
HOOK_64(mkostemp, PATH("template", a))
HOOK_64(mkostemps, PATH("template", a))

// Some libraries ask for a variable in their inner loops, so a name is noted once. A clash only repeats it.
static char* noted_variable(const char* name) {
  static unsigned long noted[1024];
  unsigned long hash = 0xcbf29ce484222325;  // FNV-1a
  for (const char* letter = name; *letter; letter++) hash = (hash ^ *letter) * 0x100000001b3;
  if (!*log_path) find_log(environ);
  if (noted[hash % 1024] != hash) note("variable", name);
  noted[hash % 1024] = hash;
  return variable(environ, name);
}

// These two do the work themselves: allocators call them as they start, when dlsym cannot run yet.
EXPORTED char* getenv(const char* name) { return noted_variable(name); }
EXPORTED char* secure_getenv(const char* name) { return noted_variable(name); }

// The C library searches PATH with calls of its own, which no hook sees.
static void note_search(const char* name) {
  for (const char* letter = name; *letter; letter++) {
    if (*letter == '/') return (void)PATH("spawn", name);
  }
  const char* folders = noted_variable("PATH");
  for (folders = folders ? folders : "/bin:/usr/bin";; folders++) {
    char path[PATH_MAX], *end = path;
    while (*folders && *folders != ':' && end < path + sizeof path - 2) *end++ = *folders++;
    if (end > path) *end++ = '/';
    put_text(end, path + sizeof path, name);
    unsigned mode = PATH("spawn", path);
    if (!*folders || (S_ISREG(mode) && mode & 0111)) return;
  }
}

HOOK(execl, PATH("spawn", a))
HOOK(execle, PATH("spawn", a))
HOOK(execv, PATH("spawn", a))
HOOK(execve, PATH("spawn", a))
HOOK(execlp, note_search(a))
HOOK(execvp, note_search(a))
HOOK(execvpe, note_search(a))
HOOK_VERSION(posix_spawn, "GLIBC_2.15", PATH("spawn", b))
HOOK_VERSION(posix_spawnp, "GLIBC_2.15", note_search(b))
HOOK(posix_spawn_file_actions_addopen, PATH(by_flags(INT(d)), c))
HOOK(system, PATH("spawn", "/bin/sh"))
HOOK(popen, PATH("spawn", "/bin/sh"))

static void note_peer(const struct sockaddr_un* address) {
  if (!address) return;
  if (address->sun_family == AF_UNIX && *address->sun_path) {
    PATH("read", address->sun_path);
  } else {
    note("unseen", "it used the network");
  }
}

HOOK(connect, note_peer((struct sockaddr_un*)b))

// Runtimes such as libuv and Rust's make the newer calls by number.
static void note_number(int number, char* first, char* second, char* third) {
  if (number == SYS_open) PATH(by_flags(INT(second)), first);
  if (number == SYS_openat) PATH_AT(by_flags(INT(third)), first, second);
  if (number == SYS_openat2) PATH_AT(by_flags(*(int*)third), first, second);
  if (number == SYS_statx || number == SYS_newfstatat) PATH_AT("look", first, second);
  if (number == SYS_getdents64) PATH_AT("list", first, ".");
  if (number == SYS_io_uring_setup) note("unseen", "it used io_uring");
}

HOOK(syscall, note_number(INT(a), b, c, d))

// What these read cannot be told from their arguments.
#define UNSEEN(name, version) HOOK_VERSION(name, version, note("unseen", "it called " #name))
UNSEEN(execveat, 0)
UNSEEN(fexecve, 0)
UNSEEN(fts_open, 0)
UNSEEN(fts64_open, 0)
UNSEEN(ftw, 0)
UNSEEN(ftw64, 0)
UNSEEN(nftw, "GLIBC_2.3.3")
UNSEEN(nftw64, "GLIBC_2.3.3")
UNSEEN(wordexp, 0)
HOOK(shm_open, if (!(INT(b) & O_CREAT)) note("unseen", "it used shared memory"))

// A process that kept the linker's hook and lost these would otherwise pass for one that is traced.
__attribute__((constructor)) static void start(void) {
  if (!*log_path) find_log(environ);
  note("hooked", "");
}
