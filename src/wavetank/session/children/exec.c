// Puts the run's variables back into the environment of each process that this one starts. inheritance.py writes the
// rules. These functions may be called between vfork and exec, so they take no lock and allocate only on the stack.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))
#define MAX_RULES 32

enum { LEADS = '^', IS_LISTED = '+', IS_DEFAULT = '?' };
typedef struct { char kind; const char *entry, *value; } Rule;  // The entry is NAME=value.
typedef char* const* Words;

static char rules_text[8 * PATH_MAX], session[PATH_MAX];
static Rule rules[MAX_RULES];
static int rule_count;

int execveat(int folder, const char* path, Words arguments, Words environment, int flags);

#define STARTERS(X) X(execve) X(execvpe) X(fexecve) X(execveat) X(posix_spawn) X(posix_spawnp) X(system) X(popen)
#define DECLARE(name) static __typeof__(&name) next_##name;
STARTERS(DECLARE)

// Before 2.15, posix_spawn ran a file that is no program as a script, and `dlsym` may give that one.
static void* look_up(const char* name) {
  return (strncmp(name, "posix_", 6) ? NULL : dlvsym(RTLD_NEXT, name, "GLIBC_2.15")) ?: dlsym(RTLD_NEXT, name);
}
#define NEXT(name) (next_##name ?: (next_##name = look_up(#name)))
#define FIND(name) NEXT(name);

// By system calls, since a sweep traces the files that a program reads, and this is none of the program's.
static void read_rules(const char* folder) {
  char path[PATH_MAX];
  struct stat found;
  snprintf(path, sizeof path, "%s/" RULES_FILE, folder);
  long size = 0, file = syscall(SYS_open, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
  if (file < 0) return;
  // Once the run has ended, anyone could make a folder of its name.
  if (!syscall(SYS_fstat, file, &found) && found.st_uid == geteuid() && found.st_size < sizeof rules_text)
    size = syscall(SYS_read, file, rules_text, sizeof rules_text - 1);
  syscall(SYS_close, file);
  for (char* at = rules_text; at < rules_text + size && rule_count < MAX_RULES; at += strlen(at) + 1) {
    if (strchr(at, '=')) rules[rule_count++] = (Rule){*at, at + 1, strchr(at, '=') + 1};
  }
  snprintf(session, sizeof session, "%s", folder);
}

static const char* value_in(Words environment, const char* prefix, size_t size) {
  for (; environment && *environment; ++environment) {
    if (!strncmp(*environment, prefix, size)) return *environment + size;
  }
  return "";
}

static const char* session_in(Words environment) {
  return value_in(environment, SESSION_VARIABLE "=", sizeof SESSION_VARIABLE);
}

__attribute__((constructor)) static void start(void) {
  int saved = errno;
  STARTERS(FIND)
  dlerror();
  if (*session_in(environ)) read_rules(session_in(environ));
  errno = saved;
}

static const char* given_for(const Rule* rule, Words environment) {
  return value_in(environment, rule->entry, rule->value - rule->entry);
}

static int is_kept(const Rule* rule, const char* given) {
  if (rule->kind == IS_DEFAULT) return *given;
  const char* found = strstr(given, rule->value);
  return found && strchr(": ", found[strlen(rule->value)]) && (rule->kind == IS_LISTED || found == given);
}

// The bytes of the entries that must be made anew. A wavetank within the program has variables of its own.
static size_t lacking_bytes(Words environment) {
  size_t size = 0;
  const char* named = session_in(environment);
  for (const Rule* rule = rules; rule < rules + rule_count && (!*named || !strcmp(named, session)); ++rule) {
    const char* given = given_for(rule, environment);
    if (!is_kept(rule, given)) size += strlen(rule->entry) + strlen(given) + 2;
  }
  return size;
}

static size_t count_of(Words words) {
  size_t count = 0;
  while (words && words[count]) ++count;
  return count;
}

static int is_among(const char* entry, Words others, size_t count) {
  for (size_t i = 0; i < count; ++i) {
    if (!strncmp(entry, others[i], strchr(others[i], '=') - others[i] + 1)) return 1;
  }
  return 0;
}

// The new entries come first, and this returns their number.
static size_t mend(Words environment, char** mended, char* text) {
  size_t made = 0;
  for (const Rule* rule = rules; rule < rules + rule_count; ++rule) {
    const char* given = given_for(rule, environment);
    if (is_kept(rule, given)) continue;
    text = stpcpy(mended[made++] = text, rule->entry);
    if (*given) text = stpcpy(stpcpy(text, ":"), given);
    ++text;
  }
  size_t count = made;
  for (; environment && *environment; ++environment) {
    if (!is_among(*environment, mended, made)) mended[count++] = *environment;
  }
  mended[count] = NULL;
  return made;
}

// Declares what the caller's `environment` then points to, and `made`.
#define MEND(environment)                                              \
  size_t lacking = lacking_bytes(environment), made = 0;               \
  char text[lacking + 1], *mended[lacking ? count_of(environment) + MAX_RULES + 1 : 1]; \
  if (lacking) made = mend(environment, mended, text), environment = mended

EXPORT int execve(const char* path, Words arguments, Words environment) {
  MEND(environment);
  return NEXT(execve)(path, arguments, environment);
}

EXPORT int execvpe(const char* name, Words arguments, Words environment) {
  MEND(environment);
  return NEXT(execvpe)(name, arguments, environment);
}

EXPORT int fexecve(int file, Words arguments, Words environment) {
  MEND(environment);
  return NEXT(fexecve)(file, arguments, environment);
}

EXPORT int execveat(int folder, const char* path, Words arguments, Words environment, int flags) {
  MEND(environment);
  if (next_execveat) return next_execveat(folder, path, arguments, environment, flags);
  return syscall(SYS_execveat, folder, path, arguments, environment, flags);  // Before glibc 2.34.
}

EXPORT int execv(const char* path, Words arguments) { return execve(path, arguments, environ); }
EXPORT int execvp(const char* name, Words arguments) { return execvpe(name, arguments, environ); }

#define SPAWN(name)                                                                             \
  EXPORT int name(pid_t* child, const char* path, const posix_spawn_file_actions_t* actions,    \
                  const posix_spawnattr_t* attributes, Words arguments, Words environment) {    \
    MEND(environment);                                                                          \
    return NEXT(name)(child, path, actions, attributes, arguments, environment);                \
  }
SPAWN(posix_spawn)
SPAWN(posix_spawnp)

#define LISTED(name, starter, environment)                                        \
  EXPORT int name(const char* path, const char* first, ...) {                     \
    va_list rest;                                                                 \
    size_t count = 1;                                                             \
    va_start(rest, first);                                                        \
    while (va_arg(rest, char*)) ++count;                                          \
    va_end(rest);                                                                 \
    char* arguments[count + 1];                                                   \
    arguments[0] = (char*)first;                                                  \
    va_start(rest, first);                                                        \
    for (size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, char*);       \
    Words given = environment;                                                    \
    va_end(rest);                                                                 \
    return starter(path, arguments, given);                                       \
  }
LISTED(execl, execve, environ)
LISTED(execlp, execvpe, environ)
LISTED(execle, execve, va_arg(rest, Words))

// `system` and `popen` take no environment, and start their shell by a way that cannot be replaced.
static void mend_own(void) {
  Words environment = environ;
  MEND(environment);
  for (size_t i = 0; i < made; ++i) {
    char* entry = strdup(mended[i]);
    if (entry) putenv(entry);
  }
}

EXPORT int system(const char* command) { return mend_own(), NEXT(system)(command); }
EXPORT FILE* popen(const char* command, const char* mode) { return mend_own(), NEXT(popen)(command, mode); }
