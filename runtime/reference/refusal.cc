#include "runtime/reference/refusal.h"

#include <utility>

#include "absl/strings/str_cat.h"

namespace quern::ops {
namespace {

struct Refusal {
  Status status;
};

struct PhraseText {
  std::string operator()(std::string_view text) const { return std::string(text); }
  std::string operator()(int64_t number) const { return absl::StrCat(number); }
  std::string operator()(Type type) const { return TypeName(type); }
  std::string operator()(const char* text) const { return text; }
  std::string operator()(const Shape* list) const { return Extents(*list).Text(); }
  std::string operator()(const auto* described) const { return described->Text(); }
};

}  // namespace

void Refuse(quern_code code, std::initializer_list<Phrase> message) {
  std::string text;
  for (const Phrase& phrase : message) text += std::visit(PhraseText(), phrase.value);
  throw Refusal{Error(code, text)};
}

void RequireOk(const Status& status) {
  if (!status.ok()) throw Refusal{status};
}

Status CatchRefusal(absl::FunctionRef<void()> body) {
  try {
    body();
    return OkStatus();
  } catch (Refusal& refusal) {
    return std::move(refusal.status);
  }
}

std::string_view CheckedChoice(const Attributes& attributes, std::string_view name,
                               std::initializer_list<const char*> choices) {
  const std::string_view text = attributes.Text(name, *choices.begin());
  for (const char* choice : choices) {
    if (text == choice || text.empty()) return choice;
  }
  Unsupported(name, " \"", text, "\"");
}

int CheckedAxis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "axis ", axis, " is out of range for rank ", rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t CheckedCount(std::string_view name, int64_t count, int64_t least) {
  return CheckedExtent(name, count, least);
}

Extent CheckedExtent(std::string_view name, Extent count, int64_t least) {
  constexpr int64_t kMost = int64_t{1} << 30;
  Require(count >= least && count <= kMost, name, " is ", count, ", but must be from ", least,
          " to ", kMost);
  return count;
}

}  // namespace quern::ops
