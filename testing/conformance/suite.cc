#include "testing/conformance/suite.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cmath>
#include <deque>
#include <iostream>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "base/os/faults.h"
#include "testing/conformance/binding.h"
#include "testing/conformance/reviewer.h"
#include "tools/arrays/fail.h"

namespace quern::conformance {
namespace {

constexpr int kMostFailuresOfATest = 3;

// Each compilation reports some.
std::atomic<int64_t> progress_reports = 0;

// As in GoogleTest's filters, * stands for any text and ? for any letter.
bool Matches(std::string_view pattern, std::string_view name) {
  if (pattern.empty()) return name.empty();
  if (pattern[0] == '*') {
    return Matches(pattern.substr(1), name) || (!name.empty() && Matches(pattern, name.substr(1)));
  }
  return !name.empty() && (pattern[0] == '?' || pattern[0] == name[0]) &&
         Matches(pattern.substr(1), name.substr(1));
}

int FailureCount() {
  return ::testing::UnitTest::GetInstance()->current_test_info()->result()->total_part_count();
}

// Nothing if the case is one that must fail.
std::vector<Array> Evaluate(const Engine& engine, const Graph& graph, const Case& c) {
  Instance instance(Program(engine, graph));
  for (size_t i = 0; const quern_port* port : graph.inputs()) {
    instance.SetInput(port->name, c.inputs()[i++].tensor());
  }
  if (c.required_error() != QUERN_OK) {
    try {
      instance.Run();
      ADD_FAILURE() << "the run should have failed";
    } catch (const Error& error) {
      EXPECT_EQ(error.code(), c.required_error()) << error.what();
    }
    return {};
  }
  instance.Run();
  std::vector<Array> outputs;
  for (const quern_port* port : graph.outputs()) outputs.emplace_back(instance.Output(port->name));
  return outputs;
}

// What a case's rounds share.
struct Rounds {
  void Add(const Case& c) {
    Shape& all = extents.emplace_back();
    for (const Array& x : c.inputs()) all.insert(all.end(), x.shape().begin(), x.shape().end());
  }

  // Whether the plan from the second round is meant for the latest. The runtime takes an extent to
  // be fixed if it has not changed by then, and two to be one if they have been equal.
  bool NeedNoNewPlan() const {
    if (extents.size() < 3) return false;
    const Shape &first = extents[0], &second = extents[1], &now = extents.back();
    for (size_t i = 0; i < now.size(); ++i) {
      if (first[i] == second[i] && now[i] != first[i]) return false;
      for (size_t j = 0; j < i; ++j) {
        if (first[i] == first[j] && second[i] == second[j] && now[i] != now[j]) return false;
      }
    }
    return true;
  }

  std::optional<Instance> instance;
  std::vector<Shape> extents;  // Of all inputs, by round.
};

class Suite {
 public:
  explicit Suite(const Settings& settings) : settings_(settings), engine_(EngineOptions()) {
    std::cout << "Testing " << engine_.device().target << " on " << engine_.device().name << '\n';
    try {
      Options options = EngineOptions();
      options.Set("memory_pool", "false");
      unpooled_.emplace(options);
    } catch (const Error& error) {
      std::cout << "Not testing without the memory pool: " << error.what() << '\n';
    }
  }

  void RunCases(void (*make)(Case&), int count, int least) {
    const ::testing::TestInfo& info = *::testing::UnitTest::GetInstance()->current_test_info();
    test_ = absl::StrCat(info.test_suite_name(), ".", info.name());
    count = std::max(least, static_cast<int>(std::lround(count * settings_.scale)));
    if (settings_.only_case >= 0) return RunCase(make, settings_.only_case);
    for (int index = 0, failed = 0; index < count && failed < kMostFailuresOfATest; ++index) {
      const int before = FailureCount();
      RunCase(make, index);
      if (FailureCount() > before) ++failed;
    }
  }

  std::unique_ptr<Reviewer> OpenReviewer() const {
    if (settings_.plugin == nullptr) return nullptr;
    return std::make_unique<Reviewer>(*settings_.plugin, engine_.device().name,
                                      settings_.engine.values());
  }

  void PrintSummary() const {
    std::cout << "\nSteps by implementation:\n";
    for (const auto& [name, steps] : implementations_) {
      std::cout << "  " << name << ": " << steps << '\n';
    }
    std::cout << (declined_.empty() ? "Nothing was declined.\n" : "Declined:\n");
    for (const auto& [test, reasons] : declined_) {
      std::cout << "  " << test << ": " << absl::StrJoin(reasons, "\n    ") << '\n';
    }
  }

 private:
  Options EngineOptions() const {
    Options options = settings_.engine.EngineOptions();
    quern_callbacks callbacks = GuardedAllocator();
    callbacks.progress = [](void*, const char*, size_t, size_t) {
      ++progress_reports;
      return 0;
    };
    options.SetCallbacks(callbacks);
    return options;
  }

  void RunCase(void (*make)(Case&), int index) {
    Rounds rounds;
    const int failures = FailureCount();
    for (int round = 0; round < Case::kRounds && FailureCount() == failures; ++round) {
      if (!RunRound(make, index, round, rounds)) break;
    }
  }

  // Returns whether the case has more rounds.
  bool RunRound(void (*make)(Case&), int index, int round, Rounds& rounds) {
    std::vector<uint32_t> words(test_.begin(), test_.end());
    words.insert(words.end(), {settings_.seed, static_cast<uint32_t>(index)});
    std::seed_seq seed(words.begin(), words.end());
    const auto precision_is = [&](const char* name) {
      return settings_.engine.Is("precision", name);
    };
    Case c(seed, index,
           {.half = precision_is("f16") || precision_is("tf32") || precision_is("bf16"),
            .bfloat = precision_is("bf16"),
            .winograd = !settings_.engine.Is("winograd", "false")},
           round);
    make(c);
    rounds.Add(c);
    const bool pooled = !c.OneIn(4) || !unpooled_;
    const Place place = c.OneOf({Place::kBeforeGuardPage, Place::kBeforeGuardPage,
                                 Place::kAfterGuardPage, Place::kInDeviceBuffer});

    std::string description = absl::StrCat(
        "The case --gtest_filter=", test_, " --seed=", settings_.seed, " --case=", index,
        c.varies() ? absl::StrCat(", in round ", round) : "",
        pooled ? "" : ", without the memory pool",
        place == Place::kInDeviceBuffer ? ", in device buffers" : "", ":\n", c.listing());
    if (settings_.verbose) std::cout << description << std::flush;
    const int failures = FailureCount();
    try {
      const os::CrashNote note(description);
      const int64_t reports = progress_reports;
      Check(c, pooled ? engine_ : *unpooled_, place, rounds.instance, description);
      if (rounds.NeedNoNewPlan() && TakesExtents() && !c.allows_guards()) {
        EXPECT_EQ(progress_reports, reports) << "it was compiled again for other extents";
      }
    } catch (const Error& error) {
      ADD_FAILURE() << error.what();
    }
    if (FailureCount() > failures) ADD_FAILURE() << description;
    return c.varies() && (settings_.plugin == nullptr || TakesExtents());
  }

  bool TakesExtents() const {
    return settings_.plugin != nullptr &&
           (settings_.plugin->flags & QUERN_PLUGIN_TAKES_EXTENTS) != 0;
  }

  void Check(const Case& c, const Engine& engine, Place place, std::optional<Instance>& kept,
             std::string& description) {
    const Graph graph = c.Finish();
    const std::vector<Array> expected =
        tools::InContext("the reference", [&] { return Evaluate(reference_, graph, c); });
    if (c.required_error() != QUERN_OK) {
      Evaluate(engine, graph, c);
      return;
    }

    std::deque<Binding> inputs;
    std::deque<Binding> outputs;
    Instance& instance = kept ? *kept : kept.emplace(Program(engine, graph));
    for (const quern_port* port : graph.inputs()) {
      const Array& input = c.inputs()[inputs.size()];
      instance.SetInput(port->name, inputs.emplace_back(engine, place, input, true).tensor());
    }
    for (const quern_port* port : graph.outputs()) {
      Array blank = expected[outputs.size()];
      std::ranges::fill(blank.bytes(), kUnwritten);
      instance.SetOutput(port->name, outputs.emplace_back(engine, place, blank, false).tensor());
    }
    // Preparing would compile for these extents alone.
    c.varies() ? instance.Run() : instance.Prepare();
    ReviewSteps(instance, description);

    instance.Run();
    std::vector<Array> results;
    for (size_t i = 0; i < outputs.size(); ++i) {
      const tools::Comparison comparison =
          tools::Compare(results.emplace_back(outputs[i].Read()), expected[i], c.tolerance());
      EXPECT_TRUE(comparison.ok()) << "out" << i << ": " << comparison.mismatch << " (the error is "
                                   << comparison.error << " of the largest magnitude)";
    }
    instance.Run();
    for (size_t i = 0; i < outputs.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(outputs[i].Read().bytes(), results[i].bytes()))
          << "out" << i << " has other bits after a second run";
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      EXPECT_TRUE(std::ranges::equal(inputs[i].Read().bytes(), c.inputs()[i].bytes()))
          << "in" << i << " was overwritten";
    }
  }

  void ReviewSteps(const Instance& instance, std::string& description) {
    const bool may_decline =
        !settings_.strict || std::ranges::any_of(settings_.may_decline, [&](const auto& pattern) {
          return Matches(pattern, test_);
        });
    for (const quern_step* step : instance.steps()) {
      const std::string line =
          absl::StrCat("  ", step->ops, " runs as ", step->implementation, "\n");
      if (settings_.verbose) std::cout << line << std::flush;
      description += line;
      if (*step->fallback == '\0') {
        ++implementations_[step->implementation];
        continue;
      }
      declined_[test_].insert(step->fallback);
      EXPECT_TRUE(may_decline) << step->ops << " was declined: " << step->fallback;
    }
  }

  const Settings& settings_;
  Engine reference_{Options{{"target", "reference"}}};
  Engine engine_;
  std::optional<Engine> unpooled_;
  std::string test_;
  std::map<std::string, int> implementations_;
  std::map<std::string, std::set<std::string>> declined_;
};

Suite* current_suite = nullptr;
const Settings* current_settings = nullptr;

}  // namespace

int RunSuite(const Settings& settings) {
  current_settings = &settings;
  if (!settings.skip_reason.empty() || GTEST_FLAG_GET(list_tests)) return RUN_ALL_TESTS();
  Suite suite(settings);
  current_suite = &suite;
  const int status = RUN_ALL_TESTS();
  current_suite = nullptr;
  suite.PrintSummary();
  return status;
}

std::unique_ptr<Reviewer> OpenReviewer() {
  return current_suite != nullptr ? current_suite->OpenReviewer() : nullptr;
}

void RunCases(void (*make)(Case&), int count, int least) {
  if (current_suite == nullptr) GTEST_SKIP() << current_settings->skip_reason;
  current_suite->RunCases(make, count, least);
}

}  // namespace quern::conformance
