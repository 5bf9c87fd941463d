// Classifies the Fashion-MNIST test images with each of the given models, on each device. Without
// the images, it only times the models.
//
// Fashion-MNIST is by Han Xiao, Kashif Rasul and Roland Vollgraf of Zalando Research (MIT licence).

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <cstdio>
#include <fstream>
#include <map>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "quern/quern.hpp"

namespace {

constexpr int kImages = 10000;
constexpr int kImagesWhenEmulated = 500;
constexpr int kBatch = 100;
constexpr int kSide = 28;
constexpr int kPixels = kSide * kSide;
constexpr int kClasses = 10;

struct Dataset {
  std::vector<float> pixels;
  std::vector<uint8_t> labels;
  bool real;
};

std::vector<uint8_t> ReadIdx(const std::string& path, int header_bytes, int bytes) {
  std::ifstream file(path, std::ios::binary);
  std::vector<uint8_t> data(bytes);
  if (!file.seekg(header_bytes).read(reinterpret_cast<char*>(data.data()), bytes)) {
    throw std::runtime_error("cannot read " + path);
  }
  return data;
}

Dataset ReadDataset(const std::string& folder) {
  Dataset dataset{{}, ReadIdx(folder + "/t10k-labels-idx1-ubyte", 8, kImages), true};
  for (const uint8_t pixel : ReadIdx(folder + "/t10k-images-idx3-ubyte", 16, kImages * kPixels)) {
    dataset.pixels.push_back(pixel / 255.0f);
  }
  return dataset;
}

Dataset GreyImages() {
  std::puts("Fashion-MNIST is missing, so accuracy is left out. The times are for grey images.");
  return {std::vector<float>(size_t{kImages} * kPixels, 0.5f), std::vector<uint8_t>(kImages),
          false};
}

// Returns how many images of the batch that starts at `first` get their own label.
int ClassifyBatch(quern::Instance& instance, const Dataset& dataset, int first) {
  instance.SetInput("images",
                    {QUERN_FLOAT32, {kBatch, 1, kSide, kSide}, &dataset.pixels[first * kPixels]});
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
  std::printf("  %-28s ", path);
  if (dataset.real) std::printf("accuracy %.2f%% on %d images, ", 100.0 * right / images, images);
  std::printf("%.0f images a second\n", images / time.count());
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
bool EvaluateOnEachDevice(std::span<char*> models, const Dataset& dataset) {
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
  const std::span<char*> arguments(argv + 1, argv + argc);
  const bool has_images = arguments.size() >= 2 && arguments[0] == std::string_view("--images");
  const std::span<char*> models = arguments.subspan(has_images ? 2 : 0);
  if (models.empty()) {
    std::fputs("usage: demo [--images FOLDER] MODEL...\n", stderr);
    return 2;
  }
  std::setvbuf(stdout, nullptr, _IONBF, 0);
  try {
    return EvaluateOnEachDevice(models, has_images ? ReadDataset(arguments[1]) : GreyImages()) ? 0
                                                                                               : 1;
  } catch (const std::runtime_error& error) {
    std::fprintf(stderr, "demo: %s\n", error.what());
    return 1;
  }
}
