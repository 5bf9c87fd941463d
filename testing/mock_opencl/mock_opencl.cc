#include "testing/mock_opencl/mock_opencl.h"

#include <dlfcn.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <stdexcept>

#include "gtest/gtest.h"

namespace quern::testing {

std::string MockOpenCl::LibraryPath() {
  return std::filesystem::absolute("testing/mock_opencl/libmock_icd.so");
}

MockOpenCl& MockOpenCl::Install() {
  static MockOpenCl* const kMock = [] {
    const std::string vendors = ::testing::TempDir() + "/mock_vendors";
    std::filesystem::create_directories(vendors);
    std::ofstream(vendors + "/mock.icd") << LibraryPath() << "\n";
    setenv("OCL_ICD_VENDORS", vendors.c_str(), /*replace=*/0);
    setenv("OCL_ICD_PLATFORM_SORT", "none", 1);

    void* library = dlopen(LibraryPath().c_str(), RTLD_NOW | RTLD_LOCAL);
    if (library == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<MockOpenCl* (*)()>(dlsym(library, "quern_mock_opencl"))();
  }();
  return *kMock;
}

}  // namespace quern::testing
