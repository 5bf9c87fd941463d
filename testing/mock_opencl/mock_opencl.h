// An OpenCL driver for tests. The system's ICD loader loads it like any other; it forwards to PoCL,
// so kernels really run, while it poses as other platforms, records calls and makes them fail.

#ifndef QUERN_TESTING_MOCK_OPENCL_MOCK_OPENCL_H_
#define QUERN_TESTING_MOCK_OPENCL_MOCK_OPENCL_H_

#include <CL/cl.h>

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace quern::testing {

// A platform with one device.
struct MockPlatform {
  std::string name = "Mock";
  std::string device_name = "Mock GPU";
  cl_device_type device_type = CL_DEVICE_TYPE_GPU;
  std::string version = "OpenCL 3.0";  // A 1.x platform has no functions of later versions.
  std::string driver_version = "1.0";
  std::vector<std::string> added_extensions = {};
  std::vector<std::string> hidden_extensions = {};
  bool out_of_order_queues = true;
  cl_ulong max_buffer_bytes = cl_ulong{1} << 30;
  cl_ulong local_memory_bytes = 1024;  // Too little for the kernels that PoCL is slow to build.
  size_t kernel_group_size = 4096;     // The most work-items that any kernel allows in a group.
  // Miscompiles by replacing the first text with the second in each source.
  std::pair<std::string, std::string> miscompilation = {};
  std::map<std::string, cl_int, std::less<>> failures = {};  // Functions that always fail, and how.
  cl_uint vendor_id = 0;
  std::string built_ins = {};  // Goes before each source: what the added extensions define.
};

struct MockCall {
  std::string function;
  std::string text = {};                         // A build's options or a kernel's name.
  std::map<uint64_t, uint64_t> properties = {};  // A queue's properties.
  size_t bytes = 0;                              // A buffer's size.
  cl_mem_flags flags = 0;                        // And its flags.
};

class MockOpenCl {
 public:
  // Makes the mock this process's only registered driver, unless OCL_ICD_VENDORS names others.
  // Call it before any use of OpenCL.
  static MockOpenCl& Install();
  static std::string LibraryPath();

  // Lists these platforms, at most four, in this order. Forgets calls and a pending failure.
  virtual void Reset(std::vector<MockPlatform> platforms) = 0;
  // Changes a platform under the objects that live on it.
  virtual void Replace(size_t index, MockPlatform platform) = 0;
  // Makes the `n`th call from now fail, once or along with all that follow, as on a lost device.
  // Retaining and releasing are not counted.
  enum class Lasting { kOnce, kForever };
  virtual void FailNthCall(int n, cl_int code, Lasting lasting) = 0;
  virtual bool FailurePending() const = 0;

  // The calls of `function` since they were last forgotten.
  virtual std::vector<MockCall> Calls(std::string_view function) const = 0;
  virtual void ForgetCalls() = 0;
  // References to OpenCL objects that have been handed out and not released.
  virtual int LiveReferences() const = 0;
  // Acts as if a kernel printed `text` in the newest context. False if it has no callback for that.
  virtual bool Print(std::string_view text) = 0;

 protected:
  ~MockOpenCl() = default;
};

}  // namespace quern::testing

#endif  // QUERN_TESTING_MOCK_OPENCL_MOCK_OPENCL_H_
