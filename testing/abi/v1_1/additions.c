// What version 1.1 added. It compiles only while that holds, and never changes.

#include <quern/plugin.h>
#include <quern/quern.h>

// NOLINTBEGIN(bugprone-sizeof-expression, bugprone-macro-parentheses)
#define HAS_TYPE(expression, type) _Generic(expression, type: 1, default: 0)
#define FIELD(owner, field, offset, type) \
  _Static_assert(offsetof(owner, field) == (offset) && HAS_TYPE(((owner*)0)->field, type), #field)
#define FUNCTION(name, type) _Static_assert(HAS_TYPE(&name, type), #name)

_Static_assert(QUERN_ABI_MAJOR == 1 && QUERN_ABI_MINOR >= 1, "version");

FIELD(quern_load_args, initializer_count, 40, size_t);
FIELD(quern_load_args, initializer_names, 48, const char* const*);
FIELD(quern_load_args, initializer_values, 56, const quern_tensor* const*);
FIELD(quern_compile_args, overridden_count, 48, size_t);
FIELD(quern_compile_args, overridden_names, 56, const char* const*);

FIELD(quern_term, coefficient, 0, int64_t);
FIELD(quern_term, degree, 8, size_t);
FIELD(quern_term, variables, 16, const uint8_t*);
FIELD(quern_variation, owner, 8, int32_t);
FIELD(quern_variation, attribute, 16, const char*);
FIELD(quern_variation, index, 24, size_t);
FIELD(quern_variation, term_count, 32, size_t);
FIELD(quern_variation, terms, 40, const quern_term*);
FIELD(quern_plugin_graph, variable_count, 72, size_t);
FIELD(quern_plugin_graph, variables, 80, const int64_t*);
FIELD(quern_plugin_graph, variation_count, 88, size_t);
FIELD(quern_plugin_graph, variations, 96, const quern_variation* const*);
FIELD(quern_plugin, check_extents, 208, const char* (*)(void*, const int64_t*));
FIELD(quern_plugin, resize, 216,
      quern_error* (*)(void*, void*, const int64_t*, const size_t**, size_t*));
_Static_assert(QUERN_PLUGIN_TAKES_EXTENTS == 2, "flag");

FIELD(quern_axis, input, 8, const char*);
FIELD(quern_axis, axis, 16, int32_t);
FIELD(quern_axis, extent, 24, int64_t);
FIELD(quern_axis, fixed_by, 32, const char*);

FUNCTION(quern_instance_axes,
         quern_error* (*)(quern_instance*, const quern_axis* const**, size_t*));
FUNCTION(quern_instance_infer_shapes, quern_error* (*)(quern_instance*));
FUNCTION(quern_graph_optional_input, const quern_port* (*)(const quern_graph*, size_t));
// NOLINTEND(bugprone-sizeof-expression, bugprone-macro-parentheses)
