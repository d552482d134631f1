// Each case prints what it measured, in microseconds.
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <semaphore.h>
#include <unistd.h>

#include <atomic>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <future>
#include <mutex>
#include <thread>

#include "expect.h"

using namespace std::chrono;

__global__ void copy(const float* a, float* b) { b[blockIdx.x * 256 + threadIdx.x] = a[blockIdx.x * 256 + threadIdx.x]; }

static void launch() {
  const int n = 1 << 20;
  static float *a = on_device<float>(n), *b = on_device<float>(n);
  copy<<<n / 256, 256>>>(a, b);
}

static void work() {
  launch();
  OK(hipDeviceSynchronize());
}

template <class Clock> double of() { return duration<double, std::micro>(Clock::now() - time_point<Clock>()).count(); }
static double posix(clockid_t id) {
  timespec now;
  clock_gettime(id, &now);
  return now.tv_sec % 100000 * 1e6 + now.tv_nsec / 1e3;
}

static void measure(std::function<void()> action, std::function<double()> now = of<steady_clock>) {
  now();
  double start = now();
  action();
  printf("%.3f\n", now() - start);
}

static void compute(double microseconds) {
  rusage usage;
  auto used = [&] { return getrusage(RUSAGE_THREAD, &usage), usage.ru_utime.tv_sec * 1e6 + usage.ru_utime.tv_usec; };
  for (double start = used(); used() - start < microseconds;) {}
}

// Past the C library, which would give simulated time.
static void raw_thread_time(timespec* used) {
  long number = SYS_clock_gettime;
  asm volatile("syscall" : "+a"(number) : "D"(CLOCK_THREAD_CPUTIME_ID), "S"(used) : "rcx", "r11", "memory");
}

static void readers() {
  work();
  measure(work);
  measure(work, of<system_clock>);
  for (clockid_t id : {CLOCK_MONOTONIC_RAW, CLOCK_MONOTONIC_COARSE, CLOCK_BOOTTIME, CLOCK_THREAD_CPUTIME_ID})
    measure(work, [=] { return posix(id); });
  measure(work, [] { return clock() * 1e6 / CLOCKS_PER_SEC; });
  measure(work, [] { timeval now; return gettimeofday(&now, nullptr), now.tv_sec * 1e6 + now.tv_usec; });
  measure(work, [] { timespec now; return timespec_get(&now, TIME_UTC), now.tv_sec * 1e6 + now.tv_nsec / 1e3; });
  EXPECT(labs(time(nullptr) - system_clock::to_time_t(system_clock::now())) <= 1);
}

static void overlap() {
  work();
  measure(launch);
  OK(hipDeviceSynchronize());
  launch();
  usleep(1000);
  measure([] { OK(hipDeviceSynchronize()); });
  measure([] { launch(), launch(), work(); });
}

static void waits() {
  work();  // The program's clock is now far behind the real one.
  const auto length = milliseconds(20);
  std::mutex mutex;
  std::unique_lock<std::mutex> lock(mutex);
  measure([] { usleep(20000); });
  measure([] { compute(20000); });
  measure([&] { std::this_thread::sleep_until(system_clock::now() + length); });
  measure([&] { EXPECT(std::condition_variable().wait_for(lock, length) == std::cv_status::timeout); });
  measure([&] { EXPECT(std::condition_variable().wait_until(lock, system_clock::now() + length) == std::cv_status::timeout); });
  measure([&] { std::promise<int> never; EXPECT(never.get_future().wait_for(length) == std::future_status::timeout); });
  measure([] {
    sem_t none;
    timespec until;
    sem_init(&none, 0, 0), clock_gettime(CLOCK_REALTIME, &until);
    until.tv_nsec += 20000000, until.tv_sec += until.tv_nsec / 1000000000, until.tv_nsec %= 1000000000;
    EXPECT(sem_timedwait(&none, &until) && errno == ETIMEDOUT);
  });
}

// One thread keeps sleeping and reading the clock while the other times a kernel.
static void threads() {
  work();
  std::atomic<bool> is_over{false};
  std::atomic<double> latest{0};
  auto read = [&] {
    double seen = latest, now = of<steady_clock>();
    EXPECT(now >= seen);
    return latest = now;
  };
  std::thread sleeper([&] {
    while (!is_over) {
      double start = read();
      usleep(1000);
      EXPECT(read() - start >= 1000);
    }
  });
  for (int i = 0; i < 5; ++i) measure(work, read);
  is_over = true;
  sleeper.join();
}

// One thread times its own work while the other keeps the simulator busy.
static void beside() {
  work();
  std::atomic<bool> is_over{false};
  std::thread worker([&] {
    measure([] { for (timespec used = {}; used.tv_nsec < 50000000;) raw_thread_time(&used); });
    is_over = true;
  });
  while (!is_over) work();
  worker.join();
}

static void child() {
  measure([] {
    if (!fork()) work(), _exit(0);
    wait(nullptr);
  });
}

static void untimed() { work(); }

int main(int argc, char** argv) {
  CASE(readers) CASE(overlap) CASE(waits) CASE(threads) CASE(beside) CASE(child) CASE(untimed)
  return 1;
}
