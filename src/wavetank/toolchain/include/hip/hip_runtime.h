// For HIP, nearly all of it is in the prelude, which comes before every source. Plain C and C++ get the host API.
#pragma once
#include <hip/library_types.h>
#ifdef __HIP__
#include <wavetank/prelude.h>
// The prelude is read before the program can define these.
#ifdef HIP_ENABLE_EXTRA_WARP_SYNC_TYPES
#include <wavetank/wide_reductions.h>
#endif
#ifdef OCML_BASIC_ROUNDED_OPERATIONS
#include <wavetank/directed_rounding.h>
#endif
#else
#include <assert.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <wavetank/host_api.h>
#endif
