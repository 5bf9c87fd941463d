// quern for C++20: each handle of quern/quern.h as an object that releases it, and each error as an
// exception. That header says what the calls do; get() gives the handle for any that is not here.
//
//   quern::Instance instance(quern::Program(quern::Engine(), quern::Graph("model.onnx")));
//   instance.SetInput("image", {pixels, {1, 3, 224, 224}});
//   instance.Run();
//   std::span<const float> scores = instance.Output("scores").elements<float>();

#ifndef QUERN_QUERN_HPP_
#define QUERN_QUERN_HPP_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "quern/quern.h"

namespace quern {
inline namespace v1 {

class Error : public std::runtime_error {
 public:
  Error(int32_t code, const std::string& message) : runtime_error(message), code_(code) {}

  int32_t code() const { return code_; }  // A quern_code.

 private:
  int32_t code_;
};

// Throws and releases what a C call returned, unless that is NULL.
inline void Check(quern_error* error) {
  if (error == nullptr) return;
  const std::unique_ptr<quern_error, void (*)(quern_error*)> owner(error, quern_error_release);
  throw Error(quern_error_code(error), quern_error_message(error));
}

// The quern_type of a C++ type.
template <typename T>
constexpr int32_t TypeOf() {
  static_assert(std::is_arithmetic_v<T> && sizeof(T) <= 8);
  if (std::is_same_v<T, bool>) return QUERN_BOOL;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? QUERN_FLOAT32 : QUERN_FLOAT64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? QUERN_INT8 : QUERN_UINT8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? QUERN_INT16 : QUERN_UINT16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? QUERN_INT32 : QUERN_UINT32;
  return std::is_signed_v<T> ? QUERN_INT64 : QUERN_UINT64;
}

namespace internal {

template <typename T, void (*Release)(T*)>
class Handle {
 public:
  T* get() const { return handle_.get(); }

 protected:
  // `create` is a C call whose last argument receives the handle.
  template <typename Create, typename... Arguments>
  explicit Handle(Create create, Arguments... arguments) {
    T* handle = nullptr;
    Check(create(arguments..., &handle));
    handle_.reset(handle);
  }

 private:
  struct Releaser {
    void operator()(T* handle) const { Release(handle); }
  };
  std::unique_ptr<T, Releaser> handle_;
};

// Collects what a C call gives for 0, 1, 2 and so on, until that is NULL.
template <typename At, typename... Arguments>
auto Collect(At at, Arguments... arguments) {
  std::vector<decltype(at(arguments..., 0))> items;
  while (const auto* item = at(arguments..., items.size())) items.push_back(item);
  return items;
}

}  // namespace internal

// A parameter that takes either kind of string, or nullptr.
class Text {
 public:
  Text(const char* text) : text_(text) {}
  Text(const std::string& text) : text_(text.c_str()) {}
  operator const char*() const { return text_; }

 private:
  const char* text_;
};

// A shape or strides, from braces or any container. It never allocates.
class Extents {
 public:
  Extents() = default;
  Extents(std::initializer_list<int64_t> extents) : Extents(std::span(extents)) {}
  template <typename Range>
    requires std::is_convertible_v<const Range&, std::span<const int64_t>>
  Extents(const Range& extents) : size_(std::size(extents)) {
    if (size_ > QUERN_MAX_RANK) throw Error(QUERN_INVALID_ARGUMENT, "a tensor has too many axes");
    std::copy(std::begin(extents), std::end(extents), extents_.begin());
  }

  const int64_t* data() const { return extents_.data(); }
  int32_t rank() const { return static_cast<int32_t>(size_); }
  std::span<const int64_t> span() const { return {data(), size_}; }

 private:
  std::array<int64_t, QUERN_MAX_RANK> extents_ = {};
  size_t size_ = 0;
};

class Options : public internal::Handle<quern_options, quern_options_release> {
 public:
  Options() : Handle(quern_options_create) {}
  Options(std::initializer_list<std::pair<Text, Text>> values) : Options() {
    for (const auto& [name, value] : values) Set(name, value);
  }

  static std::vector<const quern_option_info*> All() { return internal::Collect(quern_option_at); }

  void Set(Text name, Text value) { Check(quern_options_set(get(), name, value)); }
  void SetPointer(Text name, void* value) { Check(quern_options_set_pointer(get(), name, value)); }
  void SetCallbacks(quern_callbacks callbacks) {
    callbacks.struct_size = sizeof callbacks;
    Check(quern_options_set_callbacks(get(), &callbacks));
  }
};

class Devices : public internal::Handle<quern_devices, quern_devices_release> {
 public:
  explicit Devices(const Options& options = {}) : Handle(quern_devices_list, options.get()) {}

  std::vector<const quern_device_info*> usable() const {
    return internal::Collect(quern_devices_at, get());
  }
  std::vector<const char*> skipped() const {
    return internal::Collect(quern_devices_skipped, get());
  }
};

class Engine : public internal::Handle<quern_engine, quern_engine_release> {
 public:
  explicit Engine(const Options& options = {}) : Handle(quern_engine_create, options.get()) {}

  const quern_device_info& device() const { return *quern_engine_device(get()); }
};

class Buffer : public internal::Handle<quern_buffer, quern_buffer_release> {
 public:
  Buffer(const Engine& engine, size_t size) : Handle(quern_buffer_create, engine.get(), size) {}
  Buffer(const Engine& engine, void* native, size_t size)
      : Handle(quern_buffer_wrap, engine.get(), native, size) {}

  void* native() const { return quern_buffer_native(get()); }
  void Write(std::span<const std::byte> source, size_t offset = 0) {
    Check(quern_buffer_write(get(), offset, source.data(), source.size()));
  }
  void Read(std::span<std::byte> destination, size_t offset = 0) const {
    Check(quern_buffer_read(get(), offset, destination.data(), destination.size()));
  }
};

// Describes memory, and owns none.
class Tensor {
 public:
  Tensor(int32_t type, const Extents& shape, const void* data = nullptr)
      : type_(type), shape_(shape), data_(const_cast<void*>(data)) {}
  Tensor(int32_t type, const Extents& shape, const Buffer& buffer)
      : type_(type), shape_(shape), buffer_(buffer.get()) {}

  // Of a vector, array or span, which must have as many elements as the shape.
  template <typename Range,
            typename T = std::remove_cvref_t<decltype(*std::data(std::declval<Range&>()))>>
  Tensor(Range& elements, const Extents& shape) : Tensor(TypeOf<T>(), shape, std::data(elements)) {
    if (bytes() == std::size(elements) * sizeof(T)) return;
    throw Error(QUERN_INVALID_ARGUMENT, "a tensor has " + std::to_string(std::size(elements)) +
                                            " elements, and its shape needs " +
                                            std::to_string(bytes() / sizeof(T)));
  }

  explicit Tensor(const quern_tensor& tensor)
      : type_(tensor.type),
        shape_(std::span(tensor.shape, tensor.rank)),
        strides_(std::span(tensor.strides, tensor.strides != nullptr ? tensor.rank : 0)),
        data_(tensor.data),
        buffer_(tensor.buffer),
        offset_(tensor.offset) {}

  // The elements that start `offset` bytes into this memory and lie `strides` apart.
  Tensor At(size_t offset, const Extents& strides = {}) const {
    if (strides.rank() != 0 && strides.rank() != shape_.rank()) {
      throw Error(QUERN_INVALID_ARGUMENT, "a tensor needs one stride for each axis");
    }
    Tensor result = *this;
    result.offset_ = offset;
    result.strides_ = strides;
    return result;
  }

  int32_t type() const { return type_; }
  std::span<const int64_t> shape() const { return shape_.span(); }
  void* data() const { return data_ != nullptr ? static_cast<char*>(data_) + offset_ : nullptr; }
  size_t bytes() const {
    const quern_tensor tensor = get();
    return quern_tensor_bytes(&tensor);
  }

  template <typename T>
  std::span<T> elements() const {
    if (type_ != TypeOf<std::remove_const_t<T>>() || strides_.rank() != 0 ||
        (data_ == nullptr && bytes() != 0)) {
      throw Error(QUERN_INVALID_ARGUMENT, std::string("a tensor of ") + quern_type_name(type_) +
                                              " was read as dense host memory of " +
                                              quern_type_name(TypeOf<std::remove_const_t<T>>()));
    }
    return {static_cast<T*>(data()), bytes() / sizeof(T)};
  }

  // Points into this object.
  quern_tensor get() const {
    const int64_t* const strides = strides_.rank() != 0 ? strides_.data() : nullptr;
    return {sizeof(quern_tensor),
            type_,
            shape_.rank(),
            shape_.data(),
            data_,
            buffer_,
            offset_,
            strides};
  }

 private:
  int32_t type_;
  Extents shape_;
  Extents strides_;
  void* data_ = nullptr;
  quern_buffer* buffer_ = nullptr;
  size_t offset_ = 0;
};

class Graph : public internal::Handle<quern_graph, quern_graph_release> {
 public:
  explicit Graph(Text path, const quern_load_args* args = nullptr)
      : Handle(quern_graph_load, path, args) {}
  explicit Graph(std::span<const std::byte> model, const quern_load_args* args = nullptr)
      : Handle(quern_graph_load_memory, model.data(), model.size(), args) {}
  explicit Graph(const quern_builder* builder) : Handle(quern_builder_finish, builder) {}

  std::vector<const quern_port*> inputs() const {
    return internal::Collect(quern_graph_input, get());
  }
  std::vector<const quern_port*> outputs() const {
    return internal::Collect(quern_graph_output, get());
  }
  std::vector<const quern_node*> nodes() const {
    return internal::Collect(quern_graph_node, get());
  }
  std::vector<const char*> metadata_keys() const {
    return internal::Collect(quern_graph_metadata_key, get());
  }
  const char* Metadata(Text key) const { return quern_graph_metadata(get(), key); }
  const char* ValueName(int32_t value) const { return quern_graph_value_name(get(), value); }
};

// Values are numbers. A mistake is thrown when the graph is finished.
class Builder : public internal::Handle<quern_builder, quern_builder_release> {
 public:
  explicit Builder(const quern_load_args* args = nullptr) : Handle(quern_builder_create, args) {}

  int32_t Input(Text name, int32_t type, const Extents& shape) {
    return quern_builder_input(get(), name, type, shape.rank(), shape.data());
  }
  int32_t Constant(const Tensor& value) {
    const quern_tensor tensor = value.get();
    return quern_builder_constant(get(), &tensor);
  }
  int32_t Scalar(float value) { return quern_builder_scalar(get(), value); }
  int32_t Ints(const std::vector<int64_t>& values) {
    return quern_builder_ints(get(), values.size(), values.data());
  }
  int32_t Op(Text op, const std::vector<int32_t>& inputs, Text attributes = nullptr) {
    return quern_builder_op(get(), op, inputs.size(), inputs.data(), attributes);
  }

  // Returns the graph's outputs. Those of its inputs that get no value here stay inputs.
  std::vector<int32_t> Import(const Graph& graph, std::vector<int32_t> inputs = {}) {
    inputs.resize(quern_graph_input_count(graph.get()), QUERN_NO_VALUE);
    std::vector<int32_t> outputs(quern_graph_output_count(graph.get()));
    quern_builder_import(get(), graph.get(), inputs.data(), outputs.data());
    return outputs;
  }
  int32_t Find(Text name) { return quern_builder_find(get(), name); }
  void Output(Text name, int32_t value) { quern_builder_output(get(), name, value); }
  Graph Finish() const { return Graph(get()); }
};

class Program : public internal::Handle<quern_program, quern_program_release> {
 public:
  Program(const Engine& engine, const Graph& graph, const quern_compile_args* args = nullptr)
      : Handle(quern_program_compile, engine.get(), graph.get(), args) {}

  const quern_device_info& device() const { return *quern_program_device(get()); }
};

class Scratchpad : public internal::Handle<quern_scratchpad, quern_scratchpad_release> {
 public:
  explicit Scratchpad(const Engine& engine) : Handle(quern_scratchpad_create, engine.get()) {}

  size_t size() const { return quern_scratchpad_size(get()); }
};

class Instance : public internal::Handle<quern_instance, quern_instance_release> {
 public:
  explicit Instance(const Program& program) : Handle(quern_instance_create, program.get()) {}
  Instance(const Engine& engine, const Builder& primitive)
      : Handle(quern_primitive_create, engine.get(), primitive.get()) {}

  void SetInput(Text name, const Tensor& tensor) { Pass(quern_instance_set_input, tensor, name); }
  void SetOutput(Text name, const Tensor& tensor) { Pass(quern_instance_set_output, tensor, name); }
  Tensor Output(Text name = nullptr) const { return Fetch(quern_instance_get_output, name); }

  void Prepare() { Check(quern_instance_prepare(get())); }
  void InferShapes() { Check(quern_instance_infer_shapes(get())); }
  void Run() { Check(quern_instance_run(get())); }
  void RunRealtime() { Check(quern_instance_run_realtime(get())); }
  void RunAsync(void (*done)(void* context, const quern_error* error), void* context) {
    Check(quern_instance_run_async(get(), done, context));
  }
  void Start() { Check(quern_instance_start(get())); }
  void Wait() { Check(quern_instance_wait(get())); }
  void Cancel() { quern_instance_cancel(get()); }
  std::vector<const quern_step*> steps() const {
    return internal::Collect(quern_instance_step, get());
  }
  std::vector<const quern_axis*> Axes() {
    const quern_axis* const* axes = nullptr;
    size_t count = 0;
    Check(quern_instance_axes(get(), &axes, &count));
    return {axes, axes + count};
  }

  void Tie(Text output, Text input) { Check(quern_instance_tie(get(), output, input, nullptr)); }
  void Tie(Text output, Text input, const Tensor& initial) {
    Pass(quern_instance_tie, initial, output, input);
  }
  void SetState(Text input, const Tensor& tensor) { Pass(quern_instance_set_state, tensor, input); }
  void ResetState(Text input) { Check(quern_instance_set_state(get(), input, nullptr)); }
  Tensor State(Text input) const { return Fetch(quern_instance_get_state, input); }

  size_t ScratchpadSize() {
    size_t size = 0;
    Check(quern_instance_scratchpad_size(get(), &size));
    return size;
  }
  void SetScratchpad(const Tensor& memory) { Pass(quern_instance_set_scratchpad, memory); }
  void ShareScratchpad() { Check(quern_instance_share_scratchpad(get(), nullptr)); }
  void ShareScratchpad(const Scratchpad& scratchpad) {
    Check(quern_instance_share_scratchpad(get(), scratchpad.get()));
  }

 private:
  template <typename Call, typename... Names>
  void Pass(Call call, const Tensor& value, Names... names) {
    const quern_tensor tensor = value.get();
    Check(call(get(), names..., &tensor));
  }

  template <typename Call>
  Tensor Fetch(Call call, Text name) const {
    const quern_tensor* tensor = nullptr;
    Check(call(get(), name, &tensor));
    return Tensor(*tensor);
  }
};

}  // namespace v1
}  // namespace quern

#endif  // QUERN_QUERN_HPP_
