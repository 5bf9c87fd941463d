// Runs an ONNX model whose operator example::Posterize is the application's own OpenCL kernel.
//
//   custom_operator posterize.onnx [opencl|clvk]

#define CL_TARGET_OPENCL_VERSION 300

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "quern/opencl.h"

// A pointer for each input, one for each output, then the scalars.
static const char kSource[] =
    "kernel void posterize(global const float* x, global float* y, int levels) {\n"
    "  const size_t i = get_global_id(0);\n"
    "  y[i] = floor(x[i] * levels) / levels;\n"
    "}\n";

// The shape rule: the output is like the input.
static quern_error* Infer(void* context, const quern_node* node, const quern_tensor_type* inputs,
                          quern_tensor_type* outputs) {
  (void)context;
  if (node->input_count != 1 || node->output_count != 1 || inputs[0].type != QUERN_FLOAT32) {
    return quern_error_create(QUERN_INVALID_ARGUMENT, "Posterize maps one float32 tensor to one");
  }
  outputs[0] = inputs[0];
  return NULL;
}

// The launch size: a work-item for each element. The node's attribute becomes the scalar.
static quern_error* Launch(void* context, const quern_node* node, const quern_tensor_type* inputs,
                           const quern_tensor_type* outputs, quern_opencl_launch* launch) {
  (void)context;
  (void)inputs;
  for (int32_t axis = 0; axis < outputs[0].rank; ++axis)
    launch->global[0] *= outputs[0].shape[axis];
  for (size_t i = 0; i < node->attribute_count; ++i) {
    const quern_attribute* attribute = node->attributes[i];
    if (strcmp(attribute->name, "levels") != 0 || attribute->kind != QUERN_ATTRIBUTE_INT) continue;
    launch->scalars[launch->scalar_count++].as_int = (cl_int)(*(const int64_t*)attribute->values);
    return NULL;
  }
  return quern_error_create(QUERN_INVALID_ARGUMENT, "Posterize needs the integer \"levels\"");
}

static void Check(quern_error* error) {
  if (error == NULL) return;
  fprintf(stderr, "%s\n", quern_error_message(error));
  quern_error_release(error);
  exit(1);
}

int main(int argc, char** argv) {
  if (argc < 2 || argc > 3) {
    fprintf(stderr, "usage: %s posterize.onnx [opencl|clvk]\n", argv[0]);
    return 2;
  }
  quern_options* options;
  quern_engine* engine;
  Check(quern_options_create(&options));
  Check(quern_options_set(options, "target", argc == 3 ? argv[2] : "opencl"));
  Check(quern_engine_create(options, &engine));

  // The engine gets the kernel, and the loader the shape rule.
  const quern_operator definition = {
      .struct_size = sizeof definition, .op = "example::Posterize", .infer = Infer};
  const quern_opencl_kernel_args kernel = {
      .struct_size = sizeof kernel, .name = "posterize", .source = kSource};
  const quern_opencl_operator posterize = {.struct_size = sizeof posterize,
                                           .definition = &definition,
                                           .kernel = &kernel,
                                           .launch = Launch};
  const quern_opencl* cl;
  Check(quern_opencl_get(engine, &cl));
  Check(quern_opencl_register_operator(cl, &posterize));

  const quern_operator* operators[] = {&definition};
  const quern_load_args load = {
      .struct_size = sizeof load, .operator_count = 1, .operators = operators};
  quern_graph* graph;
  quern_program* program;
  quern_instance* instance;
  Check(quern_graph_load(argv[1], &load, &graph));
  Check(quern_program_compile(engine, graph, NULL, &program));
  Check(quern_instance_create(program, &instance));

  float x[] = {-3, -0.5f, 0.5f, 3};
  const int64_t count = sizeof x / sizeof x[0];
  const quern_tensor input = {
      .struct_size = sizeof input, .type = QUERN_FLOAT32, .rank = 1, .shape = &count, .data = x};
  const quern_tensor* output;
  Check(quern_instance_set_input(instance, "x", &input));
  Check(quern_instance_run(instance));
  Check(quern_instance_get_output(instance, "y", &output));

  int wrong = 0;
  for (int i = 0; i < count; ++i) {
    const float y = ((const float*)output->data)[i];
    printf("%g -> %g\n", x[i], y);
    wrong |= y != -0.25f * (float)i;
  }

  quern_instance_release(instance);
  quern_program_release(program);
  quern_graph_release(graph);
  quern_engine_release(engine);
  quern_options_release(options);
  return wrong;
}
