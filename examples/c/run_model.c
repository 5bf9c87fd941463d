// Runs any model on made-up input, and describes its outputs. Strict C99, in one file.
//
//   cc -std=c99 run_model.c $(pkg-config --cflags --libs quern) -o run_model
//   ./run_model model.onnx

#include <inttypes.h>
#include <quern/quern.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void Describe(const char* role, const char* name, const quern_tensor* tensor) {
  printf("%s %s: %s [", role, name, quern_type_name(tensor->type));
  for (int32_t axis = 0; axis < tensor->rank; ++axis) {
    printf("%s%" PRId64, axis > 0 ? ", " : "", tensor->shape[axis]);
  }
  printf("]");
  if (tensor->type == QUERN_FLOAT32 && quern_tensor_bytes(tensor) > 0) {
    printf(", starting with %g", *(const float*)tensor->data);
  }
  printf("\n");
}

// Where the model leaves an extent open: a batch of one, and a size that any network can halve.
static int64_t Extent(const quern_port* port, int32_t axis) {
  if (port->shape[axis] >= 0) return port->shape[axis];
  const char* const name = port->dim_names[axis];
  const int in_recurrent_state = port->rank == 3 && axis == 1 && *name == '\0';
  return axis == 0 || in_recurrent_state || strstr(name, "batch") ? 1 : 128;
}

// Floats get a ramp, and other types zeros. The instance borrows *out_memory; the caller frees it.
static quern_error* MakeUpInput(quern_instance* instance, const quern_port* port,
                                void** out_memory) {
  int64_t shape[QUERN_MAX_RANK];
  for (int32_t axis = 0; axis < port->rank; ++axis) shape[axis] = Extent(port, axis);
  quern_tensor tensor = {.struct_size = sizeof tensor,
                         .type = port->type,
                         .rank = port->rank > 0 ? port->rank : 0,
                         .shape = shape};
  const size_t bytes = quern_tensor_bytes(&tensor);
  tensor.data = *out_memory = calloc(bytes > 0 ? bytes : 1, 1);
  if (tensor.data == NULL) return quern_error_create(QUERN_OUT_OF_MEMORY, "an input is too large");
  for (size_t i = 0; port->type == QUERN_FLOAT32 && i < bytes / sizeof(float); ++i) {
    ((float*)tensor.data)[i] = (float)(i % 256) / 255;
  }
  Describe("input", port->name, &tensor);
  return quern_instance_set_input(instance, port->name, &tensor);
}

static quern_error* Run(const quern_graph* graph, quern_instance* instance) {
  const size_t input_count = quern_graph_input_count(graph);
  void** const memory = (void**)calloc(input_count + 1, sizeof *memory);
  if (memory == NULL) return quern_error_create(QUERN_OUT_OF_MEMORY, "out of memory");

  quern_error* error = NULL;
  for (size_t i = 0; !error && i < input_count; ++i) {
    error = MakeUpInput(instance, quern_graph_input(graph, i), &memory[i]);
  }
  if (!error) error = quern_instance_run(instance);
  for (size_t i = 0; !error && i < quern_graph_output_count(graph); ++i) {
    const char* const name = quern_graph_output(graph, i)->name;
    const quern_tensor* output = NULL;
    error = quern_instance_get_output(instance, name, &output);
    if (!error) Describe("output", name, output);
  }

  for (size_t i = 0; i < input_count; ++i) free(memory[i]);
  free((void*)memory);
  return error;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: run_model MODEL.onnx\n");
    return 2;
  }
  quern_engine* engine = NULL;
  quern_graph* graph = NULL;
  quern_program* program = NULL;
  quern_instance* instance = NULL;
  quern_error* error = quern_engine_create(NULL, &engine);
  if (!error) error = quern_graph_load(argv[1], NULL, &graph);
  if (!error) error = quern_program_compile(engine, graph, NULL, &program);
  if (!error) error = quern_instance_create(program, &instance);
  if (!error) error = Run(graph, instance);

  const int status = error ? 1 : 0;
  if (error) fprintf(stderr, "run_model: %s\n", quern_error_message(error));
  quern_error_release(error);
  quern_instance_release(instance);
  quern_program_release(program);
  quern_graph_release(graph);
  quern_engine_release(engine);
  return status;
}
