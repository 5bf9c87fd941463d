#include "runtime/compiler/lower/call.h"

namespace quern::ops {

int64_t Call::Int(std::string_view name, int64_t otherwise) const {
  return attributes.Int(name, otherwise);
}

bool Call::Flag(std::string_view name, bool otherwise) const { return Int(name, otherwise) != 0; }

float Call::Float(std::string_view name, float otherwise) const {
  return attributes.Float(name, otherwise);
}

std::string_view Call::Choice(std::string_view name,
                              std::initializer_list<const char*> choices) const {
  return CheckedChoice(attributes, name, choices);
}

int Call::Axis(int64_t otherwise) const {
  return CheckedAxis(Int("axis", otherwise), (*this)[0].rank());
}

}  // namespace quern::ops
