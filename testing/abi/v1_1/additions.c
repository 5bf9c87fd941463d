// What version 1.1 added. It compiles only while that holds, and never changes.

#include <quern/quern.h>

// NOLINTBEGIN(bugprone-sizeof-expression, bugprone-macro-parentheses)
#define HAS_TYPE(expression, type) _Generic(expression, type: 1, default: 0)
#define FIELD(owner, field, offset, type) \
  _Static_assert(offsetof(owner, field) == (offset) && HAS_TYPE(((owner*)0)->field, type), #field)
#define FUNCTION(name, type) _Static_assert(HAS_TYPE(&name, type), #name)

_Static_assert(QUERN_ABI_MAJOR == 1 && QUERN_ABI_MINOR >= 1, "version");

FIELD(quern_compile_args, overridden_count, 48, size_t);
FIELD(quern_compile_args, overridden_names, 56, const char* const*);

FUNCTION(quern_graph_optional_input, const quern_port* (*)(const quern_graph*, size_t));
// NOLINTEND(bugprone-sizeof-expression, bugprone-macro-parentheses)
