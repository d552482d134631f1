// A failed assertion prints its place and then traps. Like any assert.h, this may be included again.
#include_next <assert.h>

#if defined(__HIP_DEVICE_COMPILE__) && defined(__WAVETANK__) && !defined(NDEBUG)
#undef assert
#define assert(...)                                                                                  \
  (__builtin_expect(static_cast<bool>(__VA_ARGS__), 1)                                               \
       ? (void)0                                                                                     \
       : (::printf("%s:%d: %s: Device-side assertion `%s' failed.\n", __FILE_NAME__, __LINE__, __func__, \
                   #__VA_ARGS__),                                                                    \
          __builtin_trap()))
#endif
