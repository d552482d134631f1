// GCC's library asks glibc 2.32 whether a process has only one thread. This answers in its place, for any glibc.
#pragma once
static const char __libc_single_threaded = 0;
