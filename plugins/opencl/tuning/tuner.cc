#include "plugins/opencl/tuning/tuner.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <random>
#include <set>

#include "base/ir/float16.h"
#include "plugins/opencl/cache/kernel.h"
#include "plugins/opencl/driver/stream.h"
#include "plugins/opencl/kernels/bfloat.h"

namespace quern::opencl {
namespace {

constexpr double kNever = std::numeric_limits<double>::infinity();
// A variant must beat an earlier one by this factor, so that noise does not replace the default.
constexpr double kMargin = 0.98;

using Contents = std::vector<uint16_t>;  // Of a buffer, padded to a whole float.

// Noise that is of a moderate size whether it is read as float32 or as float16. Its period is a
// prime number of floats, which no tensor's rows share.
Contents Noise(size_t bytes, size_t seed) {
  constexpr size_t kPeriod = 2 * 8191;
  Contents noise(RoundUp(bytes, sizeof(float)) / sizeof(uint16_t));
  std::minstd_rand random(seed + 1);
  for (size_t i = 0; i < std::min(kPeriod, noise.size()); ++i) {
    noise[i] = 0x3E00 | ((random() >> 8) & 0x81FF);
  }
  for (size_t at = kPeriod; at < noise.size(); at += kPeriod) {
    std::copy_n(noise.begin(), std::min(kPeriod, noise.size() - at), noise.begin() + at);
  }
  return noise;
}

float Element(const Contents& contents, size_t index, Type type) {
  if (type == Type::kFloat32) {
    return std::bit_cast<float>(contents[2 * index] | uint32_t{contents[2 * index + 1]} << 16);
  }
  if (type == Type::kBfloat16) return static_cast<float>(std::bit_cast<Bfloat16>(contents[index]));
  return static_cast<float>(std::bit_cast<Float16>(contents[index]));
}

bool Agree(const Contents& expected, const Contents& actual, Type type, float tolerance) {
  if (expected == actual) return true;
  if (type != Type::kFloat32 && type != Type::kFloat16 && type != Type::kBfloat16) return false;
  float largest = 0, error = 0;
  for (size_t i = 0; i < expected.size() * sizeof(uint16_t) / ElementSize(type); ++i) {
    const float a = Element(expected, i, type), b = Element(actual, i, type);
    if (a == b || (std::isnan(a) && std::isnan(b))) {
      if (std::isfinite(a)) largest = std::max(largest, std::abs(a));
      continue;
    }
    if (!std::isfinite(a) || !std::isfinite(b)) return false;
    largest = std::max(largest, std::abs(a));
    error = std::max(error, std::abs(a - b));
  }
  return error <= tolerance * largest;
}

std::set<const Storage*> WrittenBy(const Candidate& candidate) {
  std::set<const Storage*> written;
  for (const Launch& launch : candidate.launches) {
    for (const Argument& argument : launch.arguments) {
      if (std::holds_alternative<Writes>(argument)) written.insert(StorageOf(argument));
    }
  }
  return written;
}

// Runs the variants of one step, on the real weights and made-up activations.
class VariantTimer {
 public:
  VariantTimer(const Context& context, Constants& constants, QueueStream& stream, const Step& step)
      : context_(context), constants_(constants), stream_(stream), step_(step) {}

  // The time of a run in microseconds. The first variant that runs says what the results must be.
  StatusOr<double> Try(const Candidate& candidate, double best_us) {
    QUERN_TRY(candidate.dispatches.status());
    QUERN_TRY(SetUp(candidate));
    QUERN_TRY(Time(*candidate.dispatches, 1).status());  // Caches and drivers warm up.
    QUERN_TRY(CheckResults(candidate));
    checked_ = true;

    constexpr double kBudgetUs = 1000, kMostRuns = 20, kTooSlow = 2;
    QUERN_ASSIGN(const double time_us, Time(*candidate.dispatches, 2));
    if (time_us > kTooSlow * best_us) return time_us;
    const int runs = static_cast<int>(std::clamp(kBudgetUs / (time_us + 1), 2.0, kMostRuns));
    return Time(*candidate.dispatches, runs);
  }

 private:
  // Of the first variant. What others share with it are the step's inputs and results.
  struct Memory {
    Buffer buffer;
    Buffer initial = {};  // If it is written.
    std::optional<Contents> expected = {};
  };

  Status SetUp(const Candidate& candidate) {
    const bool is_first = !checked_;
    if (is_first) common_.clear();
    const std::set<const Storage*> written = WrittenBy(candidate);
    std::map<const Storage*, cl_mem> provided;
    kernels_.clear();
    private_.clear();
    for (size_t i = 0; i < candidate.launches.size(); ++i) {
      QUERN_ASSIGN(kernels_.emplace_back(),
                   (*candidate.dispatches)[i].kernel.NewObject(context_.cl()));
      const std::vector<Argument>& arguments = candidate.launches[i].arguments;
      for (size_t j = 0; j < arguments.size(); ++j) {
        const Storage* storage = StorageOf(arguments[j]);
        if (storage != nullptr && !provided.contains(storage)) {
          QUERN_ASSIGN(provided[storage], Provide(*storage, written.contains(storage), is_first));
        }
        QUERN_TRY(
            SetArgument(context_.cl(), kernels_.back().get(), j, arguments[j], provided[storage]));
      }
    }
    return OkStatus();
  }

  StatusOr<cl_mem> Provide(const Storage& storage, bool written, bool is_first) {
    if (storage.kind == Storage::Kind::kConstant) {
      QUERN_ASSIGN(weights_.emplace_back(), constants_.Get(storage));
      return weights_.back()->get();
    }
    if (storage.kind == Storage::Kind::kCounters || !(is_first || common_.contains(&storage))) {
      QUERN_ASSIGN(private_.emplace_back(), storage.kind == Storage::Kind::kCounters
                                                ? context_.NewZeros(storage.bytes)
                                                : context_.NewBuffer(storage.bytes));
      return private_.back().get();
    }
    if (is_first) {
      const Contents noise = Noise(storage.bytes, common_.size());
      QUERN_ASSIGN(Buffer buffer, context_.NewBuffer(storage.bytes, noise.data()));
      common_[&storage] = {std::move(buffer)};
      if (written) {
        common_[&storage].initial = common_[&storage].buffer;
        QUERN_ASSIGN(common_[&storage].buffer, context_.NewBuffer(storage.bytes));
      }
    }
    // What is written starts afresh, so that no variant passes on the results of another.
    const Memory& memory = common_[&storage];
    if (memory.initial && storage.bytes > 0) {
      QUERN_TRY(stream_.Copy({memory.buffer.get(), 0}, {memory.initial.get(), 0}, storage.bytes));
    }
    return memory.buffer.get();
  }

  // All of a small buffer; of a large one, windows from its beginning to its end.
  StatusOr<Contents> Sample(cl_mem buffer, size_t bytes) {
    constexpr size_t kWindows = 32, kWindowBytes = 64 << 10;
    const size_t windows = bytes <= kWindows * kWindowBytes ? 1 : kWindows;
    const size_t window = windows == 1 ? bytes : kWindowBytes;
    Contents sample(RoundUp(windows * window, sizeof(float)) / sizeof(uint16_t));
    const std::span<std::byte> into = std::as_writable_bytes(std::span(sample));
    Status status;
    for (size_t i = 0; i < windows; ++i) {
      const size_t offset = (bytes - window) / sizeof(float) * i / (kWindows - 1) * sizeof(float);
      status.Update(stream_.Read({buffer, offset}, into.subspan(i * window).data(), window));
    }
    status.Update(stream_.Wait());
    QUERN_TRY(status);
    return sample;
  }

  Status CheckResults(const Candidate& candidate) {
    const float tolerance = context_.settings().precision == "f32" ? 1e-3f : 2e-2f;
    for (const Storage* storage : WrittenBy(candidate)) {
      if (!common_.contains(storage)) continue;
      Memory& memory = common_[storage];
      const Type type = storage == step_.float_result.get() ? Type::kFloat32 : step_.result_type;
      QUERN_ASSIGN(Contents sample, Sample(memory.buffer.get(), storage->bytes));
      if (!memory.expected) {
        memory.expected = std::move(sample);
      } else if (!Agree(*memory.expected, sample, type, tolerance)) {
        return Error(QUERN_INTERNAL, "its results differ from the default variant's");
      }
    }
    return OkStatus();
  }

  // The least time from the first kernel's start to the last one's end.
  StatusOr<double> Time(const std::vector<Dispatch>& dispatches, int runs) {
    const Driver& cl = context_.cl();
    std::vector<Event> events;
    for (size_t i = 0; i < runs * dispatches.size(); ++i) {
      const size_t launch = i % dispatches.size();
      cl_event event = nullptr;
      QUERN_TRY(dispatches[launch].Enqueue(cl, stream_.get(), kernels_[launch].get(), &event));
      events.emplace_back(cl, event);
    }
    QUERN_TRY(stream_.Wait());
    double least_us = kNever;
    for (size_t i = 0; i < events.size(); i += dispatches.size()) {
      QUERN_ASSIGN(const Interval first, IntervalOf(cl, events[i].get()));
      QUERN_ASSIGN(const Interval last, IntervalOf(cl, events[i + dispatches.size() - 1].get()));
      least_us = std::min(least_us, 1e-3 * static_cast<double>(last.end_ns - first.start_ns));
    }
    return least_us;
  }

  const Context& context_;
  Constants& constants_;
  QueueStream& stream_;
  const Step& step_;
  bool checked_ = false;  // Some variant has run, and set what is expected.
  std::map<const Storage*, Memory> common_;
  std::vector<Buffer> private_;                         // The current variant's.
  std::vector<std::shared_ptr<const Buffer>> weights_;  // Held, so that each format is packed once.
  std::vector<KernelObject> kernels_;
};

}  // namespace

Tuner::Tuner(const Context& context, ProgramCache& programs, Constants& constants)
    : context_(context),
      programs_(programs),
      constants_(constants),
      device_key_(absl::StrCat(context.device().Identity(),
                               context.settings().compiler_options.empty() ? "" : " | ",
                               context.settings().compiler_options)) {}

Status Tuner::Load() {
  const Settings& settings = context_.settings();
  if (settings.tuning_cache.empty()) return OkStatus();
  const StatusOr<Winners> winners = ReadWinners(settings.tuning_cache, device_key_);
  if (!winners.ok() && settings.tune) return winners.status();
  if (!winners.ok()) context_.host().Log(QUERN_LOG_WARNING, winners.status().message());
  winners_ = winners.value_or(Winners());
  return OkStatus();
}

StatusOr<Winners> Tuner::WinnersFor(const std::vector<Step>& steps) {
  const std::lock_guard lock(mutex_);
  Winners known;
  std::vector<const Step*> unknown;
  std::set<std::string_view> seen;
  for (const Step& step : steps) {
    if (step.tuning_key.empty() || !seen.insert(step.tuning_key).second) continue;
    const auto winner = winners_.find(step.tuning_key);
    if (winner != winners_.end() && std::ranges::count(step.variants, winner->second) > 0) {
      known.insert(*winner);
    } else if (context_.settings().tune && step.variants.size() > 1) {
      unknown.push_back(&step);
    }
  }
  if (unknown.empty()) return known;

  // A search that is cancelled keeps what it found, and the next goes on from there.
  Winners found;
  Status status = Tune(unknown, found);
  for (const auto& [key, variant] : found) known[key] = winners_[key] = variant;
  if (const std::string& path = context_.settings().tuning_cache; !path.empty() && !found.empty()) {
    status.Update(AddWinners(path, device_key_, found));
  }
  QUERN_TRY(status);
  return known;
}

Status Tuner::Tune(const std::vector<const Step*>& steps, Winners& found) {
  std::vector<std::vector<Candidate>> candidates(steps.size());
  std::vector<Candidate*> all;
  for (size_t i = 0; i < steps.size(); ++i) {
    for (size_t variant = 0; variant < steps[i]->variants.size(); ++variant) {
      candidates[i].push_back(MakeCandidate(*steps[i], variant, ""));
    }
    for (Candidate& candidate : candidates[i]) all.push_back(&candidate);
  }
  QUERN_TRY(BuildCandidates(context_, programs_, all, /*trial=*/true));

  const Host& host = context_.host();
  QUERN_ASSIGN(Queue queue, context_.NewQueue(CL_QUEUE_PROFILING_ENABLE));
  QueueStream stream(context_, std::move(queue));
  for (size_t i = 0; i < steps.size(); ++i) {
    const Step& step = *steps[i];
    VariantTimer timer(context_, constants_, stream, step);
    double best_us = kNever;
    std::optional<size_t> best;
    for (size_t variant = 0; variant < step.variants.size(); ++variant) {
      QUERN_TRY(host.Progress("tuning", i, steps.size()));
      const StatusOr<double> time_us = timer.Try(candidates[i][variant], best_us);
      const std::string name = absl::StrCat(step.tuning_key, " as ", step.variants[variant]);
      if (time_us.status().raw_code() == QUERN_DEVICE_LOST)
        return InContext(time_us.status(), name);
      if (!time_us.ok()) {
        const bool too_large = time_us.status().raw_code() == QUERN_UNSUPPORTED;
        host.Log(too_large ? QUERN_LOG_DEBUG : QUERN_LOG_WARNING, "rejected ", name, ": ",
                 time_us.status().message());
        continue;
      }
      host.Log(QUERN_LOG_DEBUG, name, " takes ", *time_us, " us");
      if (*time_us < kMargin * best_us) {
        best_us = *time_us;
        best = variant;
      }
    }
    if (!best) continue;
    found[step.tuning_key] = step.variants[*best];
    host.Log(QUERN_LOG_INFO, "tuned ", step.tuning_key, ": ", step.variants[*best], ", ", best_us,
             " us");
  }
  return host.Progress("tuning", steps.size(), steps.size());
}

}  // namespace quern::opencl
