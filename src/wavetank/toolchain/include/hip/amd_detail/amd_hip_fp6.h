#pragma once
#include <hip/hip_fp6.h>
