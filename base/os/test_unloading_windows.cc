// For windows_test.cc: a DLL that calls back while it is unloaded, and so under the loader lock.

namespace {

void (*callback)() = nullptr;

[[gnu::destructor]] void Unload() {
  if (callback != nullptr) callback();
}

}  // namespace

extern "C" __declspec(dllexport) void CallWhenUnloaded(void (*function)()) { callback = function; }
