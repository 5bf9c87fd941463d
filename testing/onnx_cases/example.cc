#include "testing/onnx_cases/example.h"

#include <cstdlib>
#include <map>
#include <string_view>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "runtime/onnx/test_writer.h"
#include "tools/arrays/files.h"

namespace quern::onnx_cases {
namespace {

namespace write = onnx::write;
using tools::Array;
using tools::Number;
using Words = std::vector<std::string>;

constexpr int64_t kOpset = 27;

std::pair<std::string, std::string> Cut(std::string_view text, std::string_view separator) {
  return absl::StrSplit(text, absl::MaxSplits(separator, 1));
}

// The list that follows `open`, if there is one.
Words ListIn(std::string_view text, std::string_view open, std::string_view close) {
  return absl::StrSplit(Cut(Cut(text, open).second, close).first, ',', absl::SkipEmpty());
}

Number NumberOf(const std::string& text) { return std::strtold(text.c_str(), nullptr); }

std::string AttributeOf(const std::string& name, const std::string& value) {
  const bool is_list = value.starts_with('[');
  std::string fields;
  for (const std::string& item : is_list ? ListIn(value, "[", "]") : Words{value}) {
    if (absl::ascii_isalpha(item[0])) {
      fields += write::Text(is_list ? 9 : 4, item);
    } else if (absl::StrContains(item, '.')) {
      fields += write::Float(is_list ? 7 : 2, static_cast<float>(NumberOf(item)));
    } else {
      fields += write::Int(is_list ? 8 : 3, std::stoll(item));
    }
  }
  return write::Attribute(name, fields);
}

Array TensorOf(std::string word, size_t phase) {
  static const std::map<std::string, int32_t> kTypes = {
      {"f", QUERN_FLOAT32}, {"f16", QUERN_FLOAT16}, {"f64", QUERN_FLOAT64}, {"b", QUERN_BOOL},
      {"i", QUERN_INT64},   {"i32", QUERN_INT32},   {"i8", QUERN_INT8},     {"u8", QUERN_UINT8}};
  if (!absl::ascii_isalpha(word[0])) {
    const char* const type = absl::StrContains(word, '.') ? "f" : "i";
    word = word[0] == '{' ? absl::StrCat(type, "[", ListIn(word, "{", "}").size(), "]", word)
                          : absl::StrCat(type, "{", word, "}");
  }
  tools::Shape shape;
  for (const std::string& extent : ListIn(word, "[", "]")) shape.push_back(std::stoll(extent));
  Array array = Patterned(kTypes.at(word.substr(0, word.find_first_of("[{"))), shape, phase);
  const Words elements = ListIn(word, "{", "}");
  for (size_t i = 0; i < array.count() && !elements.empty(); ++i) {
    array.Set(i, NumberOf(elements[i % elements.size()]));
  }
  return array;
}

class Parser {
 public:
  explicit Parser(Example& example) : example_(example) {}

  void Parse(std::string_view line) {
    const auto [nodes, result] = Cut(line, " -> ");
    for (const std::string_view node : absl::StrSplit(nodes, " | ")) {
      AddNode(absl::StrSplit(node, ' ', absl::SkipEmpty()));
    }
    for (const std::string& output : outputs_) graph_ += write::Output(output);
    example_.model = write::File(graph_, opset_);

    example_.refusal = Cut(result, "refused: ").second;
    if (!example_.refusal.empty()) return;
    for (const std::string& sample : Words(absl::StrSplit(result, ' ', absl::SkipEmpty()))) {
      example_.samples.push_back(static_cast<double>(NumberOf(sample)));
    }
  }

 private:
  void AddNode(const Words& words) {
    const auto [versioned, output_count] = Cut(words[0], "*");
    const auto [op, opset] = Cut(versioned, "@");
    if (!opset.empty()) opset_ = std::stoll(opset);
    example_.operators.push_back(op);

    const auto [first, second] = Cut(op, "::");
    std::string fields;
    if (!second.empty()) fields = write::Domain(first == "qonnx" ? "onnx.brevitas" : first);
    Words inputs;
    for (const std::string& word : std::span(words).subspan(1)) {
      const auto [name, value] = Cut(word, "=");
      if (!name.empty() && !value.empty()) {
        fields += AttributeOf(name, value);
      } else {
        inputs.push_back(AddOperand(word));
      }
    }
    outputs_.resize(output_count.empty() ? 1 : std::stoul(output_count));
    for (std::string& output : outputs_) output = NewName();
    graph_ += write::Node(second.empty() ? first : second, inputs, outputs_, fields);
  }

  std::string AddOperand(std::string_view word) {
    if (word == "_") return "";
    if (word == "%") return outputs_.at(0);
    if (word.starts_with('%')) return std::string(word);

    const bool is_constant = absl::ConsumePrefix(&word, "=") || !absl::ascii_isalpha(word[0]);
    const Array array = TensorOf(std::string(word), value_count_);
    std::string name = NewName();
    if (is_constant) {
      graph_ += write::Initializer(write::Tensor(name, array.type(), array.shape()) +
                                   write::Text(9, std::string(array.bytes())));
      return name;
    }
    std::string shape;
    for (const int64_t extent : array.shape()) shape += write::Text(1, write::Int(1, extent));
    graph_ += write::Input(name, write::Int(1, array.type()) + write::Text(2, shape));
    example_.inputs.push_back(array);
    return name;
  }

  std::string NewName() { return absl::StrCat("%", value_count_++); }

  Example& example_;
  std::string graph_;
  Words outputs_;  // Of the last node.
  size_t value_count_ = 0;
  int64_t opset_ = kOpset;
};

}  // namespace

std::vector<Example> ReadExamples() {
  std::vector<Example> examples;
  std::string section;
  const std::string text = tools::ReadFile("testing/onnx_cases/examples.txt");
  for (std::string_view line : absl::StrSplit(text, '\n', absl::SkipEmpty())) {
    if (absl::ConsumePrefix(&line, "## ")) {
      section = line;
    } else if (!line.starts_with('#')) {
      Example& example = examples.emplace_back();
      example.line = line;
      example.section = section;
      Parser(example).Parse(line);
    }
  }
  return examples;
}

Array Patterned(int32_t type, const tools::Shape& shape, size_t phase) {
  const bool is_signed = type == QUERN_INT8 || type == QUERN_INT32 || type == QUERN_INT64;
  Array array(type, shape);
  for (size_t i = 0; i < array.count(); ++i) {
    const auto level = static_cast<Number>((7 * i + 3 * phase + 2) % (type == QUERN_BOOL ? 2 : 11));
    array.Set(i, tools::IsFloat(type) ? (level - 5) / 4 : is_signed ? level - 5 : level);
  }
  return array;
}

}  // namespace quern::onnx_cases
