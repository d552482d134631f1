// One warning for a source whose shuffles rely on our help in wave64 on RDNA.
#pragma once

#include "coordinates.h"

// The marker ends the system header, whose warnings the compiler would hide.
# 8 "wavetank/wave64_warning.h"
namespace __wavetank {
// The assembler sees the text only if the optimiser could not show that the shuffle stays in its half.
__WT_DEVICE int warn_if_crossing(int source, int width) {
#if __WAVETANK_WAVE__ == 64 && (defined(__GFX10__) || defined(__GFX11__))
  bool crosses = width > 32 && (source ^ __lane_id()) & 32;
  if (!__builtin_constant_p(crosses) || crosses)
    asm(".ifndef .Lwarned\n.set .Lwarned, 1\n"
        ".warning \"a shuffle may cross the halves of a wave64; on RDNA, hipcc's would not\"\n.endif");
#endif
  return (void)width, source;
}
}  // namespace __wavetank
