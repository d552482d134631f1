// Page protection under `check`, by which the simulator learns what the host's own code touches. guards.c keeps it,
// and guarded_calls.c hides it from the C library's callers. The HIP runtime says which pages to guard.
#include "clock.h"

#include <signal.h>

// Whether the process has a runtime that guards pages. Until then, every call passes straight through.
extern _Atomic int is_guarding;

// The pages are open to all until as many `lower`s have followed.
EXPORT void wavetank_guard_lift(uintptr_t start, size_t size);
EXPORT void wavetank_guard_lower(uintptr_t start, size_t size);

// Tell the simulator of an access that is made with the guards lifted. `caller` is a return address.
void announce(uintptr_t start, size_t size, int is_write, uintptr_t caller);

// What the program has asked to happen on a signal that the guards take first, or null for any other.
struct sigaction* programs_action(int signal);
