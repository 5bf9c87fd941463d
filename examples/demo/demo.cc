// Classifies the Fashion-MNIST test images with each of the given models, on each device.
//
// Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT licence).

#include <zlib.h>

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <map>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "quern/quern.hpp"

namespace {

constexpr std::string_view kFolder = "/usr/share/datasets/fashion-mnist/";
constexpr int kImages = 10000;
constexpr int kImagesWhenEmulated = 500;
constexpr int kBatch = 100;
constexpr int kSide = 28;
constexpr int kClasses = 10;

struct Dataset {
  std::vector<float> pixels;
  std::vector<uint8_t> labels;
};

std::vector<uint8_t> ReadIdx(std::string_view name, int header_bytes, int bytes) {
  const std::string path = std::string(kFolder).append(name);
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  std::vector<uint8_t> data(bytes);
  if (!file || gzseek(file.get(), header_bytes, SEEK_SET) != header_bytes ||
      gzread(file.get(), data.data(), bytes) != bytes) {
    throw std::runtime_error("cannot read " + path + "; install Debian's dataset-fashion-mnist");
  }
  return data;
}

Dataset ReadDataset() {
  Dataset dataset;
  for (const uint8_t pixel : ReadIdx("t10k-images-idx3-ubyte.gz", 16, kImages * kSide * kSide)) {
    dataset.pixels.push_back(pixel / 255.0f);
  }
  dataset.labels = ReadIdx("t10k-labels-idx1-ubyte.gz", 8, kImages);
  return dataset;
}

// Returns how many images of the batch that starts at `first` get their own label.
int ClassifyBatch(quern::Instance& instance, const Dataset& dataset, int first) {
  instance.SetInput(
      "images", {QUERN_FLOAT32, {kBatch, 1, kSide, kSide}, &dataset.pixels[first * kSide * kSide]});
  instance.Run();
  const std::span<const float> all_scores = instance.Output("scores").elements<float>();

  int right = 0;
  for (int i = 0; i < kBatch; ++i) {
    const std::span scores = all_scores.subspan(i * kClasses, kClasses);
    right += std::ranges::max_element(scores) - scores.begin() == dataset.labels[first + i];
  }
  return right;
}

void Evaluate(const quern::Engine& engine, const char* path, const Dataset& dataset, int images) {
  quern::Instance instance(quern::Program(engine, quern::Graph(path)));
  ClassifyBatch(instance, dataset, 0);  // Compiles, which is not timed.

  const auto start = std::chrono::steady_clock::now();
  int right = 0;
  for (int first = 0; first < images; first += kBatch) {
    right += ClassifyBatch(instance, dataset, first);
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("  %-28s accuracy %.2f%% on %d images, %.0f images a second\n", path,
              100.0 * right / images, images, images / time.count());
}

void EvaluateOn(const quern_device_info& device, int index, std::span<char*> models,
                const Dataset& dataset) {
  const quern::Engine engine({{"target", device.target}, {"device", std::to_string(index)}});
  const bool emulated = device.kind == QUERN_DEVICE_CPU && std::string_view(device.target) != "cpu";
  for (const char* model : models) {
    Evaluate(engine, model, dataset, emulated ? kImagesWhenEmulated : kImages);
  }
}

// Returns whether all went well. One device's failure does not keep the others from their turn.
bool EvaluateOnEachDevice(std::span<char*> models) {
  const Dataset dataset = ReadDataset();
  const quern::Devices devices;
  if (devices.usable().empty()) throw std::runtime_error("found no plugin");

  bool succeeded = true;
  std::map<std::string, int> seen;
  for (const quern_device_info* device : devices.usable()) {
    std::printf("%s: %s\n", device->target, device->name);
    try {
      EvaluateOn(*device, seen[device->target]++, models, dataset);
    } catch (const quern::Error& error) {
      std::fprintf(stderr, "  failed: %s\n", error.what());
      succeeded = false;
    }
  }
  return succeeded;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc < 2) {
    std::fputs("usage: demo MODEL...\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  try {
    return EvaluateOnEachDevice({argv + 1, argv + argc}) ? 0 : 1;
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    return 1;
  }
}
