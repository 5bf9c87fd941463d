// Walks the table of products, and prints each kind's rate on one thread: on each instruction set
// that this processor has and on which it would be chosen. That includes AMX, if it is real.
// Given a folder, it also writes the kernels there, as for inner_loops.py.

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <iomanip>
#include <iostream>
#include <memory>
#include <random>
#include <string>

#include "plugins/cpu_jit/tests/layer_runner.h"
#include "plugins/cpu_jit/tests/samples.h"

namespace quern::cpu_jit {
namespace {

Geometry Convolution(int64_t side, int64_t channels) {
  const WindowAxis axis = Geometry::Axis(side, 3, 1, 1, 1, 1);
  return {{.depth = {},
           .height = axis,
           .width = axis,
           .input_channels = channels,
           .output_channels = channels}};
}

quern_callbacks PlainAllocator() {
  quern_callbacks callbacks = {};
  callbacks.allocate = [](void*, size_t size, size_t alignment) {
    return std::aligned_alloc(alignment, RoundUp(size, alignment));
  };
  callbacks.deallocate = [](void*, void* memory, size_t) { std::free(memory); };
  return callbacks;
}

// In billions of operations a second, by the fastest run; 0 if the kind does not take the layer.
double Rate(const ProductKind& kind, const Machine& machine, const Geometry& geometry,
            const std::string& dump_folder) {
  std::mt19937_64 random;
  const auto real = [&] { return std::uniform_real_distribution<float>(-1, 1)(random); };
  const auto sample = MakeSample(kind, geometry, {random, real, real, /*is_varied=*/false});
  if (!sample) return 0;
  const quern_callbacks memory = PlainAllocator();
  const LayerRunner runner(sample->graph, machine, kind, 1, memory, dump_folder);
  if (!runner.uses_kind()) return 0;
  const auto allocate = [&](size_t size) {
    return std::unique_ptr<void, void (*)(void*)>(memory.allocate(nullptr, size, 64), std::free);
  };
  const auto input = allocate(sample->input.size()), output = allocate(4 * geometry.results());
  std::memcpy(input.get(), sample->input.data(), sample->input.size());

  using Clock = std::chrono::steady_clock;
  std::chrono::duration<double, std::nano> fastest = std::chrono::hours(1);
  for (const auto end = Clock::now() + std::chrono::milliseconds(100); Clock::now() < end;) {
    const auto start = Clock::now();
    runner.Run(input.get(), output.get());
    fastest = std::min<decltype(fastest)>(fastest, Clock::now() - start);
  }
  return 2.0 * geometry.results() * geometry.terms() / fastest.count();
}

void PrintTable(const std::string& dump_folder) {
  const std::pair<const char*, Geometry> layers[] = {
      {"1x768x3072", Geometry::Matrix(1, 768, 3072)},
      {"2x768x3072", Geometry::Matrix(2, 768, 3072)},
      {"3x768x3072", Geometry::Matrix(3, 768, 3072)},
      {"128x384x1536", Geometry::Matrix(128, 384, 1536)},
      {"3136x64x256", Geometry::Matrix(3136, 64, 256)},
      {"3x3 56x56x64", Convolution(56, 64)},
      {"3x3 14x14x256", Convolution(14, 256)}};
  std::cout << ProcessorName()
            << ": GOP/s of rows x depth x columns, and of direct convolutions\n\n"
            << std::setw(42) << "" << std::fixed << std::setprecision(0);
  for (const auto& [name, geometry] : layers) std::cout << std::setw(15) << name;
  std::cout << '\n';

  for (const ProductKind& kind : ProductKinds()) {
    for (const Machine& machine : Machines()) {
      if (!machine.isa.Includes(kind.needs)) continue;
      std::vector<double> rates;
      for (const auto& [name, geometry] : layers)
        rates.push_back(Rate(kind, machine, geometry, dump_folder));
      if (std::ranges::max(rates) == 0) continue;
      std::cout << std::left << std::setw(20) << kind.name << std::setw(10)
                << TypeName(kind.weights) << std::setw(12) << IsaName(machine.isa) << std::right;
      for (const double rate : rates) {
        rate > 0 ? std::cout << std::setw(15) << rate : std::cout << std::setw(15) << "-";
      }
      std::cout << '\n' << std::flush;
    }
  }
}

}  // namespace
}  // namespace quern::cpu_jit

int main(int argc, char** argv) { quern::cpu_jit::PrintTable(argc > 1 ? argv[1] : ""); }
