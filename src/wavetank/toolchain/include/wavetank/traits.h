// Tests of types that the other headers share.
#pragma once

#include <type_traits>

#include "dialect.h"

namespace __wavetank {
template <class T, class... Choices>
constexpr bool is_one_of = (std::is_same<T, Choices>::value || ...);

template <class T>
using if_integer = std::enable_if_t<std::is_integral<T>::value, int>;
template <class... Ts>
using if_numbers = std::enable_if_t<((std::is_integral<Ts>::value || is_one_of<Ts, float, double>) && ...), int>;
}  // namespace __wavetank
