// Mistakes in calls, and memory that runs out.

#include <algorithm>
#include <array>
#include <cstring>
#include <functional>

#include "runtime/tests/harness.h"
#include "runtime/tests/meter.h"
#include "runtime/tests/models.h"

namespace quern::test {
namespace {

int32_t CodeOf(quern_error* error) {
  const int32_t code = quern_error_code(error);
  quern_error_release(error);
  return code;
}

// Expects a call to be refused with each of the pointers at those places made null in turn.
template <size_t... kPlaces, typename... Parameters, typename... Arguments>
void ExpectNullsRefused(const char* name, quern_error* (*call)(Parameters...),
                        Arguments... arguments) {
  const auto without = [&](auto place) {
    std::tuple<Parameters...> given(arguments...);
    std::get<place>(given) = nullptr;
    return CodeOf(std::apply(call, given)) == QUERN_INVALID_ARGUMENT;
  };
  EXPECT_TRUE((without(std::integral_constant<size_t, kPlaces>()) && ...)) << name;
}
#define CALL(function) #function, function

TEST(Misuse, NullPointersAreErrors) {
  const Options o;
  const Engine e;
  const Graph g = Load(FilterModel());
  const Program p(e, g);
  const Instance i(p);
  const Buffer buffer(e, 8);
  Builder b;
  b.Output("y", b.Scalar(1));
  float pair[2];
  const Tensor described(pair, {2});
  const quern_tensor t = described.get();
  quern_options* options = nullptr;
  quern_buffer* new_buffer = nullptr;
  quern_graph* graph = nullptr;
  quern_program* program = nullptr;
  quern_instance* instance = nullptr;
  quern_scratchpad* scratchpad = nullptr;
  const quern_tensor* tensor = nullptr;
  size_t size = 0;
  const auto done = [](void*, const quern_error*) {};

  ExpectNullsRefused<0>(CALL(quern_options_create), &options);
  ExpectNullsRefused<0, 1, 2>(CALL(quern_options_set), o.get(), "threads", "1");
  ExpectNullsRefused<0, 1>(CALL(quern_options_set_pointer), o.get(), "a.b", pair);
  ExpectNullsRefused<0>(CALL(quern_options_set_callbacks), o.get(), nullptr);
  ExpectNullsRefused<1>(CALL(quern_devices_list), nullptr, nullptr);
  ExpectNullsRefused<1>(CALL(quern_engine_create), nullptr, nullptr);
  ExpectNullsRefused<0, 2>(CALL(quern_buffer_create), e.get(), 8, &new_buffer);
  ExpectNullsRefused<0, 1, 3>(CALL(quern_buffer_wrap), e.get(), pair, 8, &new_buffer);
  ExpectNullsRefused<0, 2>(CALL(quern_buffer_write), buffer.get(), 0, pair, 8);
  ExpectNullsRefused<0, 2>(CALL(quern_buffer_read), buffer.get(), 0, pair, 8);
  ExpectNullsRefused<0, 2>(CALL(quern_graph_load), "model.onnx", nullptr, &graph);
  ExpectNullsRefused<0, 3>(CALL(quern_graph_load_memory), pair, 8, nullptr, &graph);
  ExpectNullsRefused<1>(CALL(quern_builder_create), nullptr, nullptr);
  ExpectNullsRefused<0, 1>(CALL(quern_builder_finish), b.get(), &graph);
  ExpectNullsRefused<0, 1, 3>(CALL(quern_program_compile), e.get(), g.get(), nullptr, &program);
  ExpectNullsRefused<0, 1>(CALL(quern_instance_create), p.get(), &instance);
  ExpectNullsRefused<0, 1, 2>(CALL(quern_primitive_create), e.get(), b.get(), &instance);
  ExpectNullsRefused<0, 1, 2>(CALL(quern_instance_set_input), i.get(), "x", &t);
  ExpectNullsRefused<0, 1>(CALL(quern_instance_set_output), i.get(), "y", &t);
  ExpectNullsRefused<0, 2>(CALL(quern_instance_get_output), i.get(), "y", &tensor);
  ExpectNullsRefused<0, 1>(CALL(quern_instance_run_async), i.get(), done, nullptr);
  ExpectNullsRefused<0, 1, 2>(CALL(quern_instance_tie), i.get(), "next", "state", nullptr);
  ExpectNullsRefused<0, 1>(CALL(quern_instance_set_state), i.get(), "state", nullptr);
  ExpectNullsRefused<0, 1, 2>(CALL(quern_instance_get_state), i.get(), "state", &tensor);
  ExpectNullsRefused<0, 1>(CALL(quern_instance_scratchpad_size), i.get(), &size);
  ExpectNullsRefused<0>(CALL(quern_instance_set_scratchpad), i.get(), nullptr);
  ExpectNullsRefused<0>(CALL(quern_instance_share_scratchpad), i.get(), nullptr);
  ExpectNullsRefused<0, 1>(CALL(quern_scratchpad_create), e.get(), &scratchpad);
  for (const auto call : {quern_instance_prepare, quern_instance_run, quern_instance_start,
                          quern_instance_wait, quern_instance_run_realtime}) {
    EXPECT_EQ(CodeOf(call(nullptr)), QUERN_INVALID_ARGUMENT);
  }
}

// Calls each function with zeros for all of its arguments, and returns whether each returned zero.
template <typename Result, typename... Parameters>
bool GivesNothing(Result (*call)(Parameters...)) {
  if constexpr (std::is_void_v<Result>) return call(Parameters()...), true;
  if constexpr (!std::is_void_v<Result>) return !call(Parameters()...);
}

TEST(Misuse, NullHandlesHaveNothingToTell) {
  const auto all = [](auto... calls) { return (GivesNothing(calls) && ...); };
  EXPECT_TRUE(
      all(quern_error_code, quern_error_release, quern_tensor_bytes, quern_options_release,
          quern_devices_release, quern_devices_at, quern_devices_skipped, quern_engine_release,
          quern_engine_device, quern_engine_extension, quern_buffer_release, quern_buffer_native,
          quern_graph_release, quern_graph_input_count, quern_graph_output_count, quern_graph_input,
          quern_graph_output, quern_graph_node, quern_graph_value_name, quern_graph_metadata_key,
          quern_graph_metadata, quern_builder_release, quern_builder_node, quern_builder_import,
          quern_builder_output, quern_program_release, quern_program_device, quern_instance_release,
          quern_instance_cancel, quern_instance_stream, quern_instance_step,
          quern_scratchpad_release, quern_scratchpad_size));
  EXPECT_STREQ(quern_error_message(nullptr), "");
  EXPECT_EQ(quern_builder_scalar(nullptr, 1), QUERN_NO_VALUE);

  const std::function<void(quern_builder*)> mistakes[] = {
      [](auto* b) { quern_builder_input(b, nullptr, QUERN_FLOAT32, 0, nullptr); },
      [](auto* b) { quern_builder_input(b, "x", QUERN_FLOAT32, 1, nullptr); },
      [](auto* b) { quern_builder_constant(b, nullptr); },
      [](auto* b) { quern_builder_ints(b, 2, nullptr); },
      [](auto* b) { quern_builder_op(b, nullptr, 0, nullptr, nullptr); },
      [](auto* b) { quern_builder_op(b, "Relu", 1, nullptr, nullptr); },
      [](auto* b) { quern_builder_node(b, nullptr, nullptr); },
      [](auto* b) { quern_builder_import(b, nullptr, nullptr, nullptr); },
      [](auto* b) { quern_builder_find(b, nullptr); },
      [](auto* b) { quern_builder_output(b, nullptr, 0); }};
  for (const auto& mistake : mistakes) {
    const Builder b;
    mistake(b.get());
    EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "", b.Finish());
  }
}

TEST(Misuse, StructsMayBeShorterOrLongerThanTheLibrarys) {
  Instance instance(Program(Engine(), Load(BranchModel())));
  const Floats x = {1, 2};
  const Tensor described(x, {2});
  const auto bind = [&](size_t size, char newer_fields) {
    std::vector<char> bytes(std::max(size, sizeof(size)), newer_fields);
    quern_tensor tensor = described.get();
    tensor.struct_size = size;
    std::memcpy(bytes.data(), &tensor, std::min(bytes.size(), sizeof(tensor)));
    Check(quern_instance_set_input(instance.get(), "x",
                                   reinterpret_cast<quern_tensor*>(bytes.data())));
    instance.Run();
    return FloatsOf(instance.Output());
  };
  EXPECT_EQ(bind(offsetof(quern_tensor, buffer), 0), (Floats{2, 4}));
  EXPECT_EQ(bind(sizeof(quern_tensor) + 16, 0), (Floats{2, 4}));
  EXPECT_FAILS(QUERN_UNSUPPORTED, "newer than this library", bind(sizeof(quern_tensor) + 16, 1));
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "its type, 0,", bind(8, 0));
  for (const size_t size : {0, 57, 4096}) {
    EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "must be its sizeof", bind(size, 0));
  }
}

TEST(Misuse, AnAllocatorMustBeWholeAndAlign) {
  alignas(64) static char memory[128];
  quern_callbacks callbacks = {};
  callbacks.allocate = [](void*, size_t, size_t) -> void* { return memory + 16; };
  Options options;
  EXPECT_FAILS(QUERN_INVALID_ARGUMENT, "or neither", options.SetCallbacks(callbacks));
  callbacks.deallocate = [](void*, void*, size_t) {};
  options.SetCallbacks(callbacks);
  EXPECT_FAILS(QUERN_OUT_OF_MEMORY, "cannot allocate 8 bytes", Buffer(Engine(options), 8));
  EXPECT_FAILS(QUERN_OUT_OF_MEMORY, "cannot allocate", Buffer(Engine(), SIZE_MAX));
}

class Handles : public OnTarget {};
INSTANTIATE_TEST_SUITE_P(, Handles, testing::Values("cpu", "split"));

TEST_P(Handles, MayBeReleasedInAnyOrder) {
  const Floats x = {1, 2};
  std::array order = {0, 1, 2, 3, 4};
  do {
    auto engine = std::make_shared<Engine>(OptionsFor(GetParam()));
    auto graph = std::make_shared<Graph>(Load(BranchModel()));
    auto program = std::make_shared<Program>(*engine, *graph);
    auto buffer = std::make_shared<Buffer>(*engine, 8);
    auto instance = std::make_shared<Instance>(*program);
    Instance& user = *instance;
    buffer->Write(std::as_bytes(std::span(x)));
    user.SetInput("x", {QUERN_FLOAT32, {2}, *buffer});
    user.ShareScratchpad(Scratchpad(*engine));
    std::shared_ptr<void> handles[] = {std::move(instance), std::move(engine), std::move(graph),
                                       std::move(program), std::move(buffer)};
    for (const int next : order) {
      if (next == 0) {
        user.Run();
        EXPECT_EQ(FloatsOf(user.Output()), (Floats{2, 4}));
      }
      handles[next].reset();
    }
  } while (std::ranges::next_permutation(order).found);
}

// Makes calls of which one runs out of memory, and must then work when it is made again.
class Ordeal {
 public:
  Ordeal(int64_t successes, bool and_later) : left_(successes), and_later_(and_later) {}

  template <typename Call, typename... Arguments>
  void operator()(Call call, Arguments... arguments) {
    FailAllocationAfter(left_ < 0 ? kNever : left_, and_later_);
    quern_error* error = call(arguments...);
    const int64_t left = FailAllocationAfter(kNever);
    const bool failed_now = left < 0;
    if (left_ >= 0) left_ = left;
    if (error == nullptr) return;
    if (!failed_now || quern_error_code(error) != QUERN_OUT_OF_MEMORY) return Check(error);
    quern_error_release(error);
    Check(call(arguments...));
  }

  bool has_failed() const { return left_ < 0; }

 private:
  int64_t left_;
  const bool and_later_;
};

// Fails each allocation of a story in turn: alone, and now and then with all that follow it.
void FailEachAllocation(const std::function<void(Ordeal&)>& story) {
  Ordeal untroubled(kNever, false);
  story(untroubled);  // Fills the tables that live as long as the process.
  const int64_t blocks = LiveBlocks(), stride = kSanitized ? 5 : 1;
  for (int64_t successes = 0;; successes += stride) {
    bool has_failed = false;
    for (int and_later = 0; and_later <= (successes % 4 == 0); ++and_later) {
      Ordeal ordeal(successes, and_later);
      ASSERT_NO_THROW(story(ordeal)) << "after " << successes << ", and later: " << and_later;
      ASSERT_FALSE(testing::Test::HasFailure()) << "after " << successes;
      ASSERT_EQ(LiveBlocks(), blocks) << "after " << successes;
      has_failed |= ordeal.has_failed();
    }
    if (has_failed) continue;
    EXPECT_GT(successes, 100);
    return testing::Test::RecordProperty("allocations", successes);
  }
}

TEST(OutOfMemory, WhileChoosingADevice) {
  FailEachAllocation([](Ordeal& call) {
    quern_options* options = nullptr;
    quern_devices* devices = nullptr;
    quern_engine* engine = nullptr;
    call(quern_options_create, &options);
    call(quern_options_set, options, "plugin_path", kRemotePlugin);
    call(quern_options_set, options, "target", "remote");
    call(quern_devices_list, options, &devices);
    call(quern_engine_create, options, &engine);
    EXPECT_TRUE(quern_devices_at(devices, 1) || quern_devices_skipped(devices, 0));
    EXPECT_STREQ(quern_engine_device(engine)->target, "remote");
    quern_engine_release(engine);
    quern_devices_release(devices);
    quern_options_release(options);
  });
}

TEST(OutOfMemory, WhileBuildingAndRunningAConvolution) {
  const Floats x = Random({4, 6, 6}), w = Random({4, 4, 3, 3});
  const Tensor image(x, {1, 4, 6, 6}), filters(w, {4, 4, 3, 3});
  const quern_tensor input = image.get();
  const auto build = [&](quern_graph** out_graph) {
    quern_builder* b = nullptr;
    if (quern_error* error = quern_builder_create(nullptr, &b)) return error;
    const quern_tensor weights = filters.get();
    const int32_t in[] = {quern_builder_input(b, "x", QUERN_FLOAT32, 4, input.shape),
                          quern_builder_constant(b, &weights)};
    const int32_t sums = quern_builder_op(b, "Conv", 2, in, "pads=[1,1,1,1]");
    quern_builder_output(b, "y", quern_builder_op(b, "Relu", 1, &sums, nullptr));
    quern_error* error = quern_builder_finish(b, out_graph);
    quern_builder_release(b);
    return error;
  };
  const Options options = {{"threads", "2"}};
  Floats expected;
  FailEachAllocation([&](Ordeal& call) {
    quern_engine* engine = nullptr;
    quern_graph* graph = nullptr;
    quern_program* program = nullptr;
    quern_instance* instance = nullptr;
    const quern_tensor* y = nullptr;
    call(quern_engine_create, options.get(), &engine);
    call(build, &graph);
    call(quern_program_compile, engine, graph, nullptr, &program);
    call(quern_instance_create, program, &instance);
    call(quern_instance_set_input, instance, "x", &input);
    call(quern_instance_run, instance);
    call(quern_instance_get_output, instance, "y", &y);
    if (expected.empty()) expected = FloatsOf(Tensor(*y));
    EXPECT_EQ(FloatsOf(Tensor(*y)), expected);
    quern_instance_release(instance);
    quern_program_release(program);
    quern_graph_release(graph);
    quern_engine_release(engine);
  });
}

// Loads a model from a file, binds "x" to (4, 8) in a buffer, and leaves the rest to `use`.
void FailEachAllocationOf(const std::string& model, const char* target,
                          const std::function<void(Ordeal&, quern_instance*)>& use) {
  const std::string path = testing::TempDir() + "model.onnx";
  WriteFile(path, model);
  const Options options = OptionsFor(target, {{"threads", "1"}});
  FailEachAllocation([&](Ordeal& call) {
    quern_engine* engine = nullptr;
    quern_graph* graph = nullptr;
    quern_program* program = nullptr;
    quern_instance* instance = nullptr;
    const float x[] = {4, 8};
    const int64_t length = 2;
    quern_tensor input = {sizeof(input), QUERN_FLOAT32, 1, &length, nullptr, nullptr, 0, nullptr};
    call(quern_engine_create, options.get(), &engine);
    call(quern_graph_load, path.c_str(), nullptr, &graph);
    call(quern_program_compile, engine, graph, nullptr, &program);
    call(quern_instance_create, program, &instance);
    call(quern_buffer_create, engine, sizeof(x), &input.buffer);
    call(quern_buffer_write, input.buffer, 0, x, sizeof(x));
    call(quern_instance_set_input, instance, "x", &input);
    use(call, instance);
    quern_buffer_release(input.buffer);
    quern_instance_release(instance);
    quern_program_release(program);
    quern_graph_release(graph);
    quern_engine_release(engine);
  });
}

TEST(OutOfMemory, WhileStreamingThroughABranchOnADevice) {
  FailEachAllocationOf(FilterModel(), "split", [](Ordeal& call, quern_instance* instance) {
    const quern_tensor* y = nullptr;
    call(quern_instance_share_scratchpad, instance, nullptr);
    call(quern_instance_tie, instance, "next", "state", nullptr);
    call(quern_instance_run, instance);
    call(quern_instance_get_state, instance, "state", &y);
    call(quern_instance_set_state, instance, "state", y);
    call(quern_instance_run, instance);
    call(quern_instance_get_output, instance, "y", &y);
    EXPECT_EQ(FloatsOf(Tensor(*y)), (Floats{6, 12}));
  });
}

TEST(OutOfMemory, WhileALoopRunsOnTheInstancesThread) {
  FailEachAllocationOf(LoopModel(), "cpu", [](Ordeal& call, quern_instance* instance) {
    const int64_t trips = 3;
    const float limit = 99;
    const Tensor given[] = {{QUERN_INT64, {}, &trips}, {QUERN_FLOAT32, {}, &limit}};
    const quern_tensor inputs[] = {given[0].get(), given[1].get()};
    const quern_tensor* sums = nullptr;
    call(quern_instance_set_input, instance, "trips", &inputs[0]);
    call(quern_instance_set_input, instance, "limit", &inputs[1]);
    call([&] {
      int32_t code = QUERN_OK;
      const auto done = [](void* context, const quern_error* error) {
        *static_cast<int32_t*>(context) = quern_error_code(error);
      };
      quern_error* error = quern_instance_run_async(instance, done, &code);
      if (error == nullptr) error = quern_instance_wait(instance);
      return error == nullptr && code != QUERN_OK ? quern_error_create(code, "") : error;
    });
    call(quern_instance_get_output, instance, "sums", &sums);
    EXPECT_EQ(FloatsOf(Tensor(*sums)), (Floats{8, 16, 12, 24, 16, 32}));
  });
}

}  // namespace
}  // namespace quern::test
