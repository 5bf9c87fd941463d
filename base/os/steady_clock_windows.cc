// MinGW's libstdc++ takes its steady clock from the time of day, which steps, and counts only whole
// microseconds. The linker's --wrap sends the calls of steady_clock::now here.

#include <windows.h>

#include <chrono>

extern "C" std::chrono::steady_clock::time_point __wrap__ZNSt6chrono3_V212steady_clock3nowEv() {
  LARGE_INTEGER count, frequency;
  QueryPerformanceCounter(&count);
  QueryPerformanceFrequency(&frequency);
  const std::chrono::seconds whole(count.QuadPart / frequency.QuadPart);
  const std::chrono::seconds scaled_rest(count.QuadPart % frequency.QuadPart);
  return std::chrono::steady_clock::time_point(whole + std::chrono::nanoseconds(scaled_rest) /
                                                           frequency.QuadPart);
}
