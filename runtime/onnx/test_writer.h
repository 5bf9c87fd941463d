// Writes ONNX messages field by field, so that tests can make good files and bad ones.

#ifndef QUERN_RUNTIME_ONNX_TEST_WRITER_H_
#define QUERN_RUNTIME_ONNX_TEST_WRITER_H_

#include <cstdint>
#include <protozero/pbf_writer.hpp>
#include <string>
#include <vector>

#include "quern/quern.h"

// A message is its fields, one after another, so that `+` adds to one.
namespace quern::onnx::write {

using Names = std::vector<std::string>;
using Shape = std::vector<int64_t>;

inline std::string Int(uint32_t field, int64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_int64(field, value);
  return bytes;
}

inline std::string Float(uint32_t field, float value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_float(field, value);
  return bytes;
}

inline std::string Text(uint32_t field, const std::string& value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_string(field, value);
  return bytes;
}

inline std::string Ints(uint32_t field, const Shape& values) {
  std::string bytes;
  for (const int64_t value : values) bytes += Int(field, value);
  return bytes;
}

inline std::string PackedInts(uint32_t field, const Shape& values) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_packed_int64(field, values.begin(), values.end());
  return bytes;
}

inline std::string Texts(uint32_t field, const Names& values) {
  std::string bytes;
  for (const std::string& value : values) bytes += Text(field, value);
  return bytes;
}

template <typename T>
std::string Raw(const std::vector<T>& elements) {
  return {reinterpret_cast<const char*>(elements.data()), elements.size() * sizeof(T)};
}

// ---- Of a tensor

inline std::string Tensor(const std::string& name, int type, const Shape& shape) {
  return Ints(1, shape) + Int(2, type) + Text(8, name);
}

inline std::string Floats(const std::string& name, const std::vector<float>& elements) {
  return Tensor(name, QUERN_FLOAT32, {std::ssize(elements)}) + Text(9, Raw(elements));
}

inline std::string External(const std::string& key, const std::string& value) {
  return Int(14, 1) + Text(13, Text(1, key) + Text(2, value));
}

// ---- Of a node

inline std::string Attribute(const std::string& name, const std::string& value) {
  return Text(5, Text(1, name) + value);
}
inline std::string IntAttribute(const std::string& name, int64_t value) {
  return Attribute(name, Int(3, value));
}
inline std::string FloatAttribute(const std::string& name, float value) {
  return Attribute(name, Float(2, value));
}
inline std::string IntsAttribute(const std::string& name, const Shape& values) {
  return Attribute(name, Ints(8, values) + Int(20, 7));
}
inline std::string GraphAttribute(const std::string& name, const std::string& graph) {
  return Attribute(name, Text(6, graph));
}
inline std::string Name(const std::string& name) { return Text(3, name); }
inline std::string Domain(const std::string& domain) { return Text(7, domain); }

// ---- Of a graph

inline std::string Node(const std::string& op, const Names& inputs, const Names& outputs,
                        const std::string& more = "", uint32_t field = 1) {
  return Text(field, Texts(1, inputs) + Texts(2, outputs) + Text(4, op) + more);
}
inline std::string Initializer(const std::string& tensor) { return Text(5, tensor); }
inline std::string Input(const std::string& name, const std::string& tensor_type = Int(1, 1)) {
  return Text(11, Text(1, name) + Text(2, Text(1, tensor_type)));
}
inline std::string Output(const std::string& name) { return Text(12, Text(1, name)); }

// ---- Of a model

inline std::string File(const std::string& graph, int64_t opset = 17, int64_t ir_version = 8) {
  return Int(1, ir_version) + Text(7, graph) + Text(8, Text(1, "") + Int(2, opset));
}

// In the domain "local".
inline std::string Function(const std::string& name, const Names& inputs, const Names& outputs,
                            const std::string& more) {
  return Text(25, Text(1, name) + Text(10, "local") + Texts(4, inputs) + Texts(5, outputs) + more);
}
inline std::string FunctionNode(const std::string& op, const Names& inputs, const Names& outputs,
                                const std::string& more = "") {
  return Node(op, inputs, outputs, more, 7);
}

}  // namespace quern::onnx::write

#endif  // QUERN_RUNTIME_ONNX_TEST_WRITER_H_
