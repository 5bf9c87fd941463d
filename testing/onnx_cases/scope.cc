#include "testing/onnx_cases/scope.h"

#include <algorithm>
#include <initializer_list>
#include <protozero/pbf_reader.hpp>

#include "absl/strings/match.h"
#include "base/onnx_fields.h"
#include "quern/quern.h"

namespace quern::onnx_cases {
namespace {

using protozero::pbf_reader;

bool Mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words, [&](auto word) { return absl::StrContains(name, word); });
}

// An empty message if there is no such field.
pbf_reader Field(pbf_reader message, protozero::pbf_tag_type tag) {
  return message.next(tag) ? message.get_message() : pbf_reader();
}

bool IsOrdinaryTensor(const pbf_reader& value_info) {
  constexpr int kString = 8;
  pbf_reader tensor_type =
      Field(Field(value_info, onnx::ValueField::kType), onnx::TypeField::kTensor);
  const int element = tensor_type.next(onnx::TensorTypeField::kElementType)
                          ? tensor_type.get_int32()
                          : QUERN_TYPE_UNKNOWN;
  return element >= QUERN_FLOAT32 && element <= QUERN_UINT64 && element != kString;
}

}  // namespace

bool InScope(std::string_view test_name, std::string_view model_bytes) {
  const bool loss = Mentions(test_name, {"_sce_", "_nllloss_"});
  const bool training = Mentions(test_name, {"_training", "_adagrad", "_adam", "_momentum"});
  const bool other = Mentions(test_name, {"_tfidf", "_image_decoder", "_optional_"});
  if (loss || training || other || IsRandom(test_name)) return false;

  pbf_reader graph = Field({model_bytes.data(), model_bytes.size()}, onnx::ModelField::kGraph);
  while (graph.next()) {
    if (graph.tag() != onnx::GraphField::kInput && graph.tag() != onnx::GraphField::kOutput) {
      graph.skip();
    } else if (!IsOrdinaryTensor(graph.get_message())) {
      return false;
    }
  }
  return true;
}

bool IsRandom(std::string_view test_name) {
  return Mentions(test_name, {"_bernoulli"}) ||
         (Mentions(test_name, {"_training_dropout"}) && !Mentions(test_name, {"_zero_ratio"}));
}

}  // namespace quern::onnx_cases
