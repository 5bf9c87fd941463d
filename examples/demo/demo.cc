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

#include "quern/quern.h"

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

void Check(quern_error* error) {
  const std::unique_ptr<quern_error, void (*)(quern_error*)> owned(error, quern_error_release);
  if (error) throw std::runtime_error(quern_error_message(error));
}

// Calls one of the API's constructors, and owns what it makes.
template <typename T, typename Constructor, typename... Arguments>
std::unique_ptr<T, void (*)(T*)> Make(void (*release)(T*), Constructor create,
                                      Arguments... arguments) {
  T* handle = nullptr;
  Check(create(arguments..., &handle));
  return {handle, release};
}

// Returns how many images of the batch that starts at `first` get their own label.
int ClassifyBatch(quern_instance* instance, Dataset& dataset, int first) {
  const int64_t shape[] = {kBatch, 1, kSide, kSide};
  quern_tensor images = {};
  images.struct_size = sizeof(images);
  images.type = QUERN_FLOAT32;
  images.rank = 4;
  images.shape = shape;
  images.data = &dataset.pixels[first * kSide * kSide];
  const quern_tensor* output = nullptr;
  Check(quern_instance_set_input(instance, "images", &images));
  Check(quern_instance_run(instance));
  Check(quern_instance_get_output(instance, "scores", &output));

  int right = 0;
  for (int i = 0; i < kBatch; ++i) {
    const std::span scores(static_cast<const float*>(output->data) + i * kClasses, kClasses);
    right += std::ranges::max_element(scores) - scores.begin() == dataset.labels[first + i];
  }
  return right;
}

void Evaluate(quern_engine* engine, const char* path, Dataset& dataset, int images) {
  const auto graph = Make(quern_graph_release, quern_graph_load, path, nullptr);
  const auto program =
      Make(quern_program_release, quern_program_compile, engine, graph.get(), nullptr);
  const auto instance = Make(quern_instance_release, quern_instance_create, program.get());
  ClassifyBatch(instance.get(), dataset, 0);  // Compiles, which is not timed.

  const auto start = std::chrono::steady_clock::now();
  int right = 0;
  for (int first = 0; first < images; first += kBatch) {
    right += ClassifyBatch(instance.get(), dataset, first);
  }
  const std::chrono::duration<double> time = std::chrono::steady_clock::now() - start;
  std::printf("  %-28s accuracy %.2f%% on %d images, %.0f images a second\n", path,
              100.0 * right / images, images, images / time.count());
}

void EvaluateOn(const quern_device_info& device, int index, std::span<char*> models,
                Dataset& dataset) {
  const auto options = Make(quern_options_release, quern_options_create);
  Check(quern_options_set(options.get(), "target", device.target));
  Check(quern_options_set(options.get(), "device", std::to_string(index).c_str()));
  const auto engine = Make(quern_engine_release, quern_engine_create, options.get());
  const bool emulated = device.kind == QUERN_DEVICE_CPU && std::string_view(device.target) != "cpu";
  for (const char* model : models) {
    Evaluate(engine.get(), model, dataset, emulated ? kImagesWhenEmulated : kImages);
  }
}

// Returns whether all went well. One device's failure does not keep the others from their turn.
bool EvaluateOnEachDevice(std::span<char*> models) {
  Dataset dataset = ReadDataset();
  const auto devices = Make(quern_devices_release, quern_devices_list, nullptr);
  if (!quern_devices_at(devices.get(), 0)) throw std::runtime_error("found no plugin");

  bool succeeded = true;
  std::map<std::string, int> seen;
  for (size_t i = 0; const quern_device_info* device = quern_devices_at(devices.get(), i); ++i) {
    std::printf("%s: %s\n", device->target, device->name);
    try {
      EvaluateOn(*device, seen[device->target]++, models, dataset);
    } catch (const std::runtime_error& error) {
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
