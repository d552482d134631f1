// As much of Thrust's complex numbers as PyTorch's own headers use in device code.
#pragma once
#include <hip/hip_runtime.h>

#include <cmath>

namespace thrust {
template <class T> struct complex {
  T re, im;
  __host__ __device__ constexpr complex(T real = 0, T imaginary = 0) : re(real), im(imaginary) {}
  __host__ __device__ constexpr T real() const { return re; }
  __host__ __device__ constexpr T imag() const { return im; }
};

#define __WT_OF_COMPLEX template <class T> __host__ __device__
__WT_OF_COMPLEX complex<T> operator+(complex<T> a, complex<T> b) { return {a.re + b.re, a.im + b.im}; }
__WT_OF_COMPLEX complex<T> operator*(complex<T> a, complex<T> b) { return {a.re * b.re - a.im * b.im, a.re * b.im + a.im * b.re}; }
__WT_OF_COMPLEX T abs(complex<T> z) { return std::hypot(z.re, z.im); }
__WT_OF_COMPLEX T arg(complex<T> z) { return std::atan2(z.im, z.re); }
__WT_OF_COMPLEX complex<T> polar(T radius, T angle = 0) { return {radius * std::cos(angle), radius * std::sin(angle)}; }
__WT_OF_COMPLEX complex<T> exp(complex<T> z) { return polar(std::exp(z.re), z.im); }
__WT_OF_COMPLEX complex<T> log(complex<T> z) { return {std::log(abs(z)), arg(z)}; }
__WT_OF_COMPLEX complex<T> sqrt(complex<T> z) { return polar(std::sqrt(abs(z)), arg(z) / 2); }
__WT_OF_COMPLEX complex<T> sin(complex<T> z) { return {std::sin(z.re) * std::cosh(z.im), std::cos(z.re) * std::sinh(z.im)}; }
__WT_OF_COMPLEX complex<T> cos(complex<T> z) { return {std::cos(z.re) * std::cosh(z.im), -std::sin(z.re) * std::sinh(z.im)}; }
__WT_OF_COMPLEX complex<T> pow(complex<T> base, complex<T> exponent) { return exp(exponent * log(base)); }
__WT_OF_COMPLEX complex<T> pow(complex<T> base, T exponent) { return pow(base, complex<T>(exponent)); }
__WT_OF_COMPLEX complex<T> pow(T base, complex<T> exponent) { return pow(complex<T>(base), exponent); }
#undef __WT_OF_COMPLEX

// PyTorch's templates name these, so they must be declared. Code that calls one does not compile.
#define __WT_LACKING(name) template <class T> complex<T> name(complex<T>) = delete;
__WT_LACKING(log10) __WT_LACKING(tan) __WT_LACKING(asin) __WT_LACKING(acos) __WT_LACKING(atan) __WT_LACKING(proj)
__WT_LACKING(sinh) __WT_LACKING(cosh) __WT_LACKING(tanh) __WT_LACKING(asinh) __WT_LACKING(acosh) __WT_LACKING(atanh)
#undef __WT_LACKING
}  // namespace thrust
