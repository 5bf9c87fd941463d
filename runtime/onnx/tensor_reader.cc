#include "runtime/onnx/tensor_reader.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <functional>
#include <limits>

#include "absl/strings/numbers.h"

namespace quern::onnx {
namespace {

static_assert(std::endian::native == std::endian::little);

using Reader = std::function<Status(std::byte* destination)>;

class DeferredConstant : public Constant {
 public:
  DeferredConstant(size_t size, Reader reader)
      : Constant(NewConstantId(), size), reader_(std::move(reader)) {}

  Status Read(void* destination) const override {
    return reader_(static_cast<std::byte*>(destination));
  }

 private:
  Reader reader_;
};

StatusOr<ConstantPtr> ReadWhenNeeded(size_t size, Reader reader) {
  if (size > kMaxResidentBytes) return std::make_shared<DeferredConstant>(size, std::move(reader));
  std::vector<std::byte> bytes(size);
  if (size != 0) QUERN_TRY(reader(bytes.data()));
  return MakeConstant(std::move(bytes));
}

StatusOr<ConstantPtr> FileRange(std::shared_ptr<File> file, size_t offset, size_t size) {
  const bool deferred = size > kMaxResidentBytes;
  if (deferred) QUERN_TRY(file->HashBlocks(offset, size));
  return ReadWhenNeeded(size, [=, file = std::move(file)](std::byte* destination) {
    return deferred ? file->Read(offset, size, destination)
                    : file->ReadWhileLoading(offset, size, destination);
  });
}

StatusOr<ConstantPtr> MemoryRange(const void* data, size_t size) {
  return ReadWhenNeeded(size, [=](std::byte* destination) {
    std::memcpy(destination, data, size);
    return OkStatus();
  });
}

StatusOr<ConstantPtr> Borrow(const BorrowedTensor& given, const TensorType& type) {
  if (given.type != type) {
    return Error(QUERN_INVALID_ARGUMENT, "it is stored as ", type.Text(),
                 ", but the value given for it is ", given.type.Text());
  }
  return MemoryRange(given.data, type.bytes());
}

constexpr NarrowType kNarrowTypes[] = {
    {21, 4, Type::kUint8}, {22, 4, Type::kInt8}, {25, 2, Type::kUint8}, {26, 2, Type::kInt8}};

StatusOr<ConstantPtr> Widen(const ConstantPtr& packed, NarrowType type, int64_t count) {
  return ReadWhenNeeded(count, [=](std::byte* destination) {
    QUERN_ASSIGN(const std::vector<uint8_t> bytes, packed->ReadAs<uint8_t>());
    const int sign = type.wide == Type::kInt8 ? 1 << (type.bits - 1) : 0;
    for (int64_t i = 0, bit = 0; i < count; ++i, bit += type.bits) {
      const int field = (bytes[bit / 8] >> (bit % 8)) & ((1 << type.bits) - 1);
      destination[i] = static_cast<std::byte>((field ^ sign) - sign);
    }
    return OkStatus();
  });
}

// Any byte but 0 is true in a file; in quern, only 1 is.
StatusOr<ConstantPtr> NormaliseBools(const ConstantPtr& stored) {
  return ReadWhenNeeded(stored->size(), [=](std::byte* destination) {
    QUERN_TRY(stored->Read(destination));
    for (std::byte& flag : std::span(destination, stored->size())) {
      flag = std::min(flag, std::byte{1});
    }
    return OkStatus();
  });
}

using IndexReader = StatusOr<std::vector<int64_t>> (*)(const Constant& indices);

template <typename Index>
StatusOr<std::vector<int64_t>> ReadIndices(const Constant& indices) {
  QUERN_ASSIGN(const std::vector<Index> stored, indices.ReadAs<Index>());
  return std::vector<int64_t>(stored.begin(), stored.end());
}

// ONNX asks for int64, but ONNX Runtime writes the smallest signed type that will do.
IndexReader IndexReaderFor(Type type) {
  if (type == Type::kInt8) return ReadIndices<int8_t>;
  if (type == Type::kInt16) return ReadIndices<int16_t>;
  if (type == Type::kInt32) return ReadIndices<int32_t>;
  return type == Type::kInt64 ? ReadIndices<int64_t> : nullptr;
}

Status CheckShape(const TensorType& type) {
  if (type.rank() > QUERN_MAX_RANK) {
    return Error(QUERN_OUT_OF_MEMORY, "it has ", type.rank(), " axes, and the limit is ",
                 QUERN_MAX_RANK);
  }
  const bool negative = std::ranges::any_of(type.shape, [](int64_t extent) { return extent < 0; });
  if (negative || type.bytes() == std::numeric_limits<int64_t>::max()) {
    return Error(QUERN_BAD_FILE, "its shape ", ShapeText(type.shape), " is impossible");
  }
  return OkStatus();
}

Status WrongLength(const TensorType& type, size_t found) {
  return Error(QUERN_BAD_FILE, "its data is ", found < type.bytes() ? "shorter" : "longer",
               " than its shape: it has ", found, " bytes, but ", type.Text(), " needs ",
               type.bytes());
}

}  // namespace

Status CheckElementType(int64_t number) {
  static constexpr std::pair<int64_t, const char*> kOthers[] = {
      {8, "string"},          {14, "complex64"},  {15, "complex128"},     {17, "float8e4m3fn"},
      {18, "float8e4m3fnuz"}, {19, "float8e5m2"}, {20, "float8e5m2fnuz"}, {21, "uint4"},
      {22, "int4"},           {23, "float4e2m1"}, {24, "float8e8m0"},     {25, "uint2"},
      {26, "int2"},           {27, "float6e2m3"}, {28, "float6e3m2"}};
  if (number > 0 && number < QUERN_BITS && ElementSize(static_cast<Type>(number)) != 0) {
    return OkStatus();
  }
  for (const auto& [other, name] : kOthers) {
    if (other == number) return Error(QUERN_UNSUPPORTED, "the type ", name, " is not supported");
  }
  return Error(QUERN_UNSUPPORTED, "the type number ", number, " is unknown");
}

const NarrowType* FindNarrowType(int64_t number) {
  const NarrowType* found = std::ranges::find(kNarrowTypes, number, &NarrowType::number);
  return found != std::end(kNarrowTypes) ? found : nullptr;
}

const NarrowType* TensorReader::NarrowTypeOf(const ConstantPtr& constant) const {
  const auto found = widened_.find(constant);
  return found != widened_.end() ? found->second : nullptr;
}

StatusOr<Value> TensorReader::Read(Bytes tensor, const BorrowedTensor* given) {
  if (const auto known = known_.find(tensor.data()); known != known_.end()) return known->second;
  QUERN_ASSIGN(Value value, ReadTensor(TensorProto(tensor), given));
  return known_[tensor.data()] = std::move(value);
}

StatusOr<Value> TensorReader::ReadTensor(const TensorProto& tensor, const BorrowedTensor* given) {
  StatusOr<Value> value = Decode(tensor, given);
  if (!value.ok()) return InContext(value.status(), absl::StrCat("tensor \"", tensor.name, "\""));
  return value;
}

StatusOr<Value> TensorReader::Decode(const TensorProto& tensor, const BorrowedTensor* given) {
  const NarrowType* narrow = FindNarrowType(tensor.data_type);
  const bool is_narrow = narrow != nullptr;
  if (!is_narrow) QUERN_TRY(CheckElementType(tensor.data_type));
  const TensorType type = {is_narrow ? narrow->wide : static_cast<Type>(tensor.data_type),
                           tensor.dims};
  QUERN_TRY(CheckShape(type));

  TensorType stored = type;
  if (is_narrow) {
    const int per_byte = 8 / narrow->bits;
    stored.shape = {type.count() / per_byte + (type.count() % per_byte != 0)};
  }
  QUERN_ASSIGN(ConstantPtr constant, given != nullptr  ? Borrow(*given, stored)
                                     : tensor.external ? External(tensor, stored)
                                                       : Inline(tensor, stored));
  if (is_narrow) {
    QUERN_ASSIGN(constant, Widen(constant, *narrow, type.count()));
    widened_.emplace(constant, narrow);
  } else if (type.element == Type::kBool) {
    QUERN_ASSIGN(constant, NormaliseBools(constant));
  }
  return Value{std::string(tensor.name), type, constant};
}

StatusOr<ConstantPtr> TensorReader::Inline(const TensorProto& tensor,
                                           const TensorType& type) const {
  const size_t size = type.bytes();
  const size_t element_size = ElementSize(type.element);
  size_t found = tensor.integers.size() * element_size;
  for (const Bytes run : tensor.runs) found += run.size();
  if (found != size) return WrongLength(type, found);
  if (!tensor.integers.empty() &&
      (type.element == Type::kFloat32 || type.element == Type::kFloat64)) {
    return Error(QUERN_BAD_FILE, "it is ", TypeName(type.element), ", but holds integers");
  }

  if (tensor.runs.size() == 1 && tensor.integers.empty() && size > kMaxResidentBytes) {
    const Bytes run = tensor.runs[0];
    if (source_.file) return FileRange(source_.file, run.data() - source_.bytes.data(), size);
    if (source_.borrowed) return MemoryRange(run.data(), size);
  }
  std::vector<std::byte> bytes;
  bytes.reserve(size);
  const auto append = [&](const void* data, size_t count) {
    const auto* first = static_cast<const std::byte*>(data);
    bytes.insert(bytes.end(), first, first + count);
  };
  for (const Bytes run : tensor.runs) {
    append(run.data(), run.size());
    if (source_.file == nullptr || run.size() <= kMaxResidentBytes) continue;
    QUERN_TRY(source_.file->ReadWhileLoading(run.data() - source_.bytes.data(), run.size(),
                                             &bytes[bytes.size() - run.size()]));
  }
  // The low bytes are the element, also of float16, whose bit patterns are stored so.
  for (const int64_t& integer : tensor.integers) append(&integer, element_size);
  return MakeConstant(std::move(bytes));
}

StatusOr<ConstantPtr> TensorReader::External(const TensorProto& tensor, const TensorType& type) {
  std::string_view location;
  uint64_t offset = 0, length = type.bytes();
  for (const auto& [key, text] : tensor.external_data) {
    if (key == "location") location = text;
    uint64_t* number = key == "offset" ? &offset : key == "length" ? &length : nullptr;
    if (number != nullptr && !absl::SimpleAtoi(text, number)) {
      return Error(QUERN_BAD_FILE, "the ", key, " of its external data is \"", text,
                   "\", which is no count of bytes");
    }
  }
  if (location.empty()) return Error(QUERN_BAD_FILE, "its external data has no location");
  // Some writers give a length of 0 for "as long as the shape says".
  if (length != 0 && length != type.bytes()) return WrongLength(type, length);
  length = type.bytes();

  QUERN_ASSIGN(std::shared_ptr<File> file, folder_.Open(location));
  const bool fits = offset <= file->size() && length <= file->size() - offset;
  if (!fits || file->size() < 1024) {
    std::string start(std::min<size_t>(file->size(), 1024), '\0');
    QUERN_TRY(file->ReadWhileLoading(0, start.size(), start.data()));
    if (IsLfsPointer(start)) {
      return Error(QUERN_BAD_FILE, "its external data \"", location, "\" is ",
                   RecogniseForeignFile(start));
    }
  }
  if (!fits) {
    return Error(QUERN_BAD_FILE, "its external data \"", location, "\" is cut short: it has ",
                 file->size(), " bytes, but ", length, " are needed from offset ", offset);
  }
  return FileRange(std::move(file), offset, length);
}

StatusOr<Value> TensorReader::ReadSparse(Bytes sparse_tensor, const BorrowedTensor* given) {
  const SparseTensorProto sparse(sparse_tensor);
  if (given != nullptr) {
    TensorProto dense(sparse.values);
    dense.dims = sparse.dims;
    return ReadTensor(dense, given);
  }
  QUERN_ASSIGN(const Value values, Read(sparse.values));
  QUERN_ASSIGN(const Value indices, Read(sparse.indices));
  const std::string context = absl::StrCat("sparse tensor \"", values.name, "\"");
  const TensorType type = {values.type.element, sparse.dims};
  QUERN_TRY(InContext(CheckShape(type), context));

  // An index is a position in row-major order, or a row of coordinates.
  const int64_t count = values.type.count();
  const bool flat = indices.type.shape == Shape{count};
  const auto read_indices = IndexReaderFor(indices.type.element);
  if (read_indices == nullptr || NarrowTypeOf(values.constant) != nullptr ||
      (!flat && indices.type.shape != Shape{count, type.rank()})) {
    return Error(QUERN_BAD_FILE, context, " has the indices ", indices.type.Text(),
                 " for the values ", values.type.Text());
  }
  const Shape extents = flat ? Shape{type.count()} : type.shape;
  QUERN_ASSIGN(const std::vector<int64_t> coordinates, read_indices(*indices.constant));
  std::vector<int64_t> positions(count);
  for (size_t i = 0; i < coordinates.size(); ++i) {
    const int64_t extent = extents[i % extents.size()];
    if (coordinates[i] < 0 || coordinates[i] >= extent) {
      return Error(QUERN_BAD_FILE, context, " has the index ", coordinates[i],
                   ", which is out of range for ", type.Text());
    }
    int64_t& position = positions[i / extents.size()];
    position = position * extent + coordinates[i];
  }

  const auto scatter = [=](std::byte* destination) {
    QUERN_ASSIGN(const std::vector<std::byte> bytes, values.constant->ReadAs<std::byte>());
    const size_t size = ElementSize(type.element);
    std::memset(destination, 0, type.bytes());
    for (int64_t i = 0; i < count; ++i) {
      std::memcpy(destination + positions[i] * size, &bytes[i * size], size);
    }
    return OkStatus();
  };
  QUERN_ASSIGN(const ConstantPtr dense, ReadWhenNeeded(type.bytes(), scatter));
  return Value{values.name, type, dense};
}

}  // namespace quern::onnx
