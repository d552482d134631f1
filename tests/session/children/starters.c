// Starts `printenv` in each of the C library's ways, with an environment that has only a PYTHONPATH of its own.
#define _GNU_SOURCE
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define PROGRAM "/usr/bin/printenv"
#define WAY(call) if (!fork()) { environ = own; call; _exit(0); } wait(NULL)

int main(void) {
  char *words[] = {"printenv", "PYTHONPATH", NULL}, *own[] = {"PYTHONPATH=theirs", NULL};
  pid_t child;
  WAY(execve(PROGRAM, words, own));
  WAY(execv(PROGRAM, words));
  WAY(execvp("printenv", words));
  WAY(execvpe("printenv", words, own));
  WAY(execl(PROGRAM, "printenv", "PYTHONPATH", NULL));
  WAY(execlp("printenv", "printenv", "PYTHONPATH", NULL));
  WAY(execle(PROGRAM, "printenv", "PYTHONPATH", NULL, own));
  WAY(fexecve(open(PROGRAM, O_RDONLY), words, own));
  WAY(posix_spawn(&child, PROGRAM, NULL, NULL, words, own); wait(NULL));
  WAY(posix_spawnp(&child, "printenv", NULL, NULL, words, own); wait(NULL));
  WAY(system("printenv PYTHONPATH"));
  WAY(pclose(popen("printenv PYTHONPATH", "w")));
}
