// Whether a program is CUDA's. The host API needs this too, so it is C++11.
#pragma once

#include <type_traits>

namespace __wavetank {
// True once one of CUDA's headers is included. `T` is any template parameter, which puts off the question
// until a use: these headers are read before the program's own includes.
template <class T, class = void>
struct cuda_dialect : std::false_type {};
}  // namespace __wavetank
