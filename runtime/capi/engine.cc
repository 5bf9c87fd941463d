// Errors, tensors, options, devices, engines, and the memory that engines give out.

#include <algorithm>
#include <cstring>
#include <utility>

#include "runtime/capi/handles.h"

struct quern_options {
  quern::Options options;
};

struct quern_devices {
  quern::DeviceList list;
};

using quern::Block;
using quern::Create;
using quern::Error;
using quern::Guard;
using quern::OkStatus;
using quern::StatusOr;

namespace {

quern::Options OrDefaults(const quern_options* options) {
  return options != nullptr ? options->options : quern::Options();
}

quern_buffer* NewBuffer(const quern_engine& engine, Block block, size_t size) {
  return new quern_buffer{
      std::make_shared<quern::Buffer>(engine.engine->device(), std::move(block), size)};
}

}  // namespace

const char* quern_version() { return QUERN_VERSION; }

int32_t quern_error_code(const quern_error* error) {
  return error != nullptr ? error->code : QUERN_OK;
}

const char* quern_error_message(const quern_error* error) {
  return error != nullptr && error->message != nullptr ? error->message : "";
}

void quern_error_release(quern_error* error) {
  if (error != nullptr && error->release != nullptr) error->release(error);
}

quern_error* quern_error_create(int32_t code, const char* message) {
  return Guard([&] {
    return quern::Status(static_cast<absl::StatusCode>(code != QUERN_OK ? code : QUERN_INTERNAL),
                         message != nullptr ? message : "");
  });
}

const char* quern_type_name(int32_t type) { return TypeName(static_cast<quern::Type>(type)); }

size_t quern_tensor_bytes(const quern_tensor* tensor) {
  if (tensor == nullptr || tensor->rank < 0 || (tensor->rank > 0 && tensor->shape == nullptr)) {
    return 0;
  }
  const std::span shape(tensor->shape, tensor->rank);
  if (std::ranges::any_of(shape, [](int64_t extent) { return extent < 0; })) return 0;
  const auto type = static_cast<quern::Type>(tensor->type);
  const int64_t last = shape.empty() ? 1 : shape.back();
  const int64_t factors[] = {quern::Product(shape.first(shape.size() - !shape.empty())),
                             type == quern::Type::kBits ? last / 8 + (last % 8 != 0) : last,
                             static_cast<int64_t>(ElementSize(type))};
  return quern::Product(factors);
}

const quern_option_info* quern_option_at(size_t index) { return quern::OptionAt(index); }

quern_error* quern_options_create(quern_options** out_options) {
  return Create(out_options, [] { return new quern_options; });
}

void quern_options_release(quern_options* options) { delete options; }

quern_error* quern_options_set(quern_options* options, const char* name, const char* value) {
  return Guard([&] {
    QUERN_REQUIRE(options);
    QUERN_REQUIRE(name);
    QUERN_REQUIRE(value);
    return options->options.Set(name, value);
  });
}

quern_error* quern_options_set_pointer(quern_options* options, const char* name, void* value) {
  return Guard([&] {
    QUERN_REQUIRE(options);
    QUERN_REQUIRE(name);
    return options->options.SetPointer(name, value);
  });
}

quern_error* quern_options_set_callbacks(quern_options* options, const quern_callbacks* callbacks) {
  return Guard([&] {
    QUERN_REQUIRE(options);
    QUERN_ASSIGN(const quern_callbacks copy, quern::ReadStruct(callbacks, "quern_callbacks"));
    if ((copy.allocate == nullptr) != (copy.deallocate == nullptr)) {
      return Error(QUERN_INVALID_ARGUMENT,
                   "the callbacks need both allocate and deallocate, or neither");
    }
    options->options.callbacks = copy;
    return OkStatus();
  });
}

quern_error* quern_devices_list(const quern_options* options, quern_devices** out_devices) {
  return Create(out_devices, [&]() -> StatusOr<quern_devices*> {
    QUERN_ASSIGN(quern::DeviceList list, quern::Engine::ListDevices(OrDefaults(options)));
    return new quern_devices{std::move(list)};
  });
}

void quern_devices_release(quern_devices* devices) { delete devices; }

const quern_device_info* quern_devices_at(const quern_devices* devices, size_t index) {
  if (devices == nullptr || index >= devices->list.devices.size()) return nullptr;
  return &devices->list.devices[index]->info();
}

const char* quern_devices_skipped(const quern_devices* devices, size_t index) {
  if (devices == nullptr || index >= devices->list.skipped.size()) return nullptr;
  return devices->list.skipped[index].c_str();
}

quern_error* quern_engine_create(const quern_options* options, quern_engine** out_engine) {
  return Create(out_engine, [&]() -> StatusOr<quern_engine*> {
    QUERN_ASSIGN(const auto engine, quern::Engine::Create(OrDefaults(options)));
    return new quern_engine{engine, std::make_shared<quern::Scratchpad>(engine->device())};
  });
}

void quern_engine_release(quern_engine* engine) { delete engine; }

const quern_device_info* quern_engine_device(const quern_engine* engine) {
  return engine != nullptr ? &engine->engine->device()->info() : nullptr;
}

const void* quern_engine_extension(const quern_engine* engine, const char* name) {
  if (engine == nullptr || name == nullptr) return nullptr;
  const quern::Device& device = *engine->engine->device();
  const auto extension = device.plugin().extension;
  return extension != nullptr ? extension(device.backend(), name) : nullptr;
}

quern_error* quern_buffer_create(quern_engine* engine, size_t size, quern_buffer** out_buffer) {
  return Create(out_buffer, [&]() -> StatusOr<quern_buffer*> {
    QUERN_REQUIRE(engine);
    const quern::Device& device = *engine->engine->device();
    QUERN_ASSIGN(Block block, Block::Allocate(device, SideOf(device), size));
    return NewBuffer(*engine, std::move(block), size);
  });
}

quern_error* quern_buffer_wrap(quern_engine* engine, void* native, size_t size,
                               quern_buffer** out_buffer) {
  return Create(out_buffer, [&]() -> StatusOr<quern_buffer*> {
    QUERN_REQUIRE(engine);
    QUERN_REQUIRE(native);
    QUERN_ASSIGN(Block block,
                 Block::Wrap(*engine->engine->device(), native, std::max<size_t>(size, 1)));
    return NewBuffer(*engine, std::move(block), size);
  });
}

void quern_buffer_release(quern_buffer* buffer) { delete buffer; }

void* quern_buffer_native(const quern_buffer* buffer) {
  return buffer != nullptr ? buffer->buffer->memory() : nullptr;
}

quern_error* quern_buffer_write(quern_buffer* buffer, size_t offset, const void* source,
                                size_t size) {
  return Guard([&] {
    QUERN_REQUIRE(buffer);
    if (size != 0) QUERN_REQUIRE(source);
    return buffer->buffer->Write(offset, source, size);
  });
}

quern_error* quern_buffer_read(const quern_buffer* buffer, size_t offset, void* destination,
                               size_t size) {
  return Guard([&] {
    QUERN_REQUIRE(buffer);
    if (size != 0) QUERN_REQUIRE(destination);
    return buffer->buffer->Read(offset, destination, size);
  });
}

quern_error* quern_scratchpad_create(quern_engine* engine, quern_scratchpad** out_scratchpad) {
  return Create(out_scratchpad, [&]() -> StatusOr<quern_scratchpad*> {
    QUERN_REQUIRE(engine);
    return new quern_scratchpad{std::make_shared<quern::Scratchpad>(engine->engine->device())};
  });
}

void quern_scratchpad_release(quern_scratchpad* scratchpad) { delete scratchpad; }

size_t quern_scratchpad_size(const quern_scratchpad* scratchpad) {
  return scratchpad != nullptr ? scratchpad->scratchpad->size() : 0;
}
