// An operator of the application's own, on the CPU, without a plugin: example::Cube. The same
// arguments let quern_graph_load read a model that uses it.

#include "check.h"

// The shape rule: the output is like the input.
static quern_error* Infer(void* context, const quern_node* node, const quern_tensor_type* inputs,
                          quern_tensor_type* outputs) {
  (void)context;
  if (node->input_count != 1 || node->output_count != 1 || inputs[0].type != QUERN_FLOAT32) {
    return quern_error_create(QUERN_INVALID_ARGUMENT, "Cube maps one float32 tensor to one");
  }
  outputs[0] = inputs[0];
  return NULL;
}

static quern_error* Evaluate(void* context, const quern_node* node,
                             const quern_tensor* const* inputs,
                             const quern_tensor* const* outputs) {
  (void)context;
  (void)node;
  const float* const x = inputs[0]->data;
  float* const y = outputs[0]->data;
  const size_t count = quern_tensor_bytes(inputs[0]) / sizeof(float);
  for (size_t i = 0; i < count; ++i) y[i] = x[i] * x[i] * x[i];
  return NULL;
}

int main(void) {
  const quern_operator cube = {
      .struct_size = sizeof cube, .op = "example::Cube", .infer = Infer, .evaluate = Evaluate};
  const quern_operator* const operators[] = {&cube};
  const quern_load_args args = {
      .struct_size = sizeof args, .operator_count = 1, .operators = operators};

  float numbers[] = {-2, 1, 2, 3};
  const int64_t shape[] = {4};
  const quern_tensor x = {
      .struct_size = sizeof x, .type = QUERN_FLOAT32, .rank = 1, .shape = shape, .data = numbers};

  quern_builder* builder;
  Check(quern_builder_create(&args, &builder));
  int32_t value = quern_builder_input(builder, "x", x.type, x.rank, x.shape);
  value = quern_builder_op(builder, "example::Cube", 1, &value, NULL);
  quern_builder_output(builder, "y", quern_builder_op(builder, "Relu", 1, &value, NULL));

  quern_engine* engine;
  quern_instance* instance;
  const quern_tensor* y;
  Check(quern_engine_create(NULL, &engine));
  Check(quern_primitive_create(engine, builder, &instance));
  Check(quern_instance_set_input(instance, "x", &x));
  Check(quern_instance_run(instance));
  Check(quern_instance_get_output(instance, "y", &y));
  for (int i = 0; i < 4; ++i) printf("%g -> %g\n", numbers[i], ((float*)y->data)[i]);

  quern_instance_release(instance);
  quern_engine_release(engine);
  quern_builder_release(builder);
}
