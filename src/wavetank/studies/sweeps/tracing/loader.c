// For LD_AUDIT: the dynamic linker says which program starts, and every path at which it seeks a library.
#define _GNU_SOURCE
#include <link.h>

#include "log.h"

__attribute__((constructor)) static void start(int count, char** arguments, char** environment) {
  find_log(environment);
  // The kernel puts the auxiliary vector after the environment.
  while (*environment) environment++;
  while (!*environment) environment++;
  for (Elf64_auxv_t* entry = (Elf64_auxv_t*)environment; entry->a_type != AT_NULL; entry++) {
    if (entry->a_type == AT_EXECFN) note_path("start", AT_FDCWD, (const char*)entry->a_un.a_val);
  }
  // For a script, this is its interpreter.
  char program[PATH_MAX];
  long size = system_call(SYS_readlink, (long)"/proc/self/exe", (long)program, sizeof program - 1, 0);
  program[size < 0 ? 0 : size] = 0;
  note_path("read", AT_FDCWD, program);
}

EXPORTED unsigned la_version(unsigned version) { return version < LAV_CURRENT ? version : LAV_CURRENT; }

EXPORTED char* la_objsearch(const char* name, uintptr_t* cookie, unsigned flag) {
  if (flag == LA_SER_CONFIG) note_path("read", AT_FDCWD, "/etc/ld.so.cache");
  for (const char* letter = name; *letter; letter++) {
    if (*letter == '/') {
      note_path("read", AT_FDCWD, name);
      break;
    }
  }
  return (char*)name;
}

// A name with $ORIGIN in it is whole only now.
EXPORTED unsigned la_objopen(struct link_map* library, Lmid_t space, uintptr_t* cookie) {
  if (*library->l_name == '/') note_path("read", AT_FDCWD, library->l_name);
  return 0;
}
