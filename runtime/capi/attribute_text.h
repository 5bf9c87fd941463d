// Attributes as a C caller writes them: "group=2 alpha=0.5 mode=linear strides=[2, 2]".

#ifndef QUERN_RUNTIME_CAPI_ATTRIBUTE_TEXT_H_
#define QUERN_RUNTIME_CAPI_ATTRIBUTE_TEXT_H_

#include <string_view>

#include "base/error.h"
#include "base/ir/graph.h"

namespace quern {

// Each value gets the narrowest kind that holds it: integer, float or text, or a list of one.
StatusOr<Attributes> ParseAttributes(std::string_view text);

}  // namespace quern

#endif  // QUERN_RUNTIME_CAPI_ATTRIBUTE_TEXT_H_
