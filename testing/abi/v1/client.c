// client TARGET MODEL: an application as someone wrote it for version 1. It must not change.
//
// It passes or reads each of quern.h's structs, and prints the implementation of each step of the
// graph that it builds. MODEL is the demo's float network.

#include <quern/quern.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition) Expect(condition, #condition)

static void Expect(int holds, const char* what) {
  if (holds) return;
  fprintf(stderr, "failed: %s\n", what);
  exit(1);
}

static void Try(const quern_error* error) {
  if (error) Expect(0, quern_error_message(error));
}

static quern_tensor Floats(float* data, int32_t rank, const int64_t* shape) {
  return (quern_tensor){sizeof(quern_tensor), QUERN_FLOAT32, rank, shape, data, NULL, 0, NULL};
}

static void CountLine(void* lines, int32_t level, const char* message) {
  *(int*)lines += level >= QUERN_LOG_DEBUG && message[0] != '\0';
}

static quern_engine* OpenEngine(const char* target) {
  static int lines = 0;
  const quern_callbacks callbacks = {sizeof callbacks, &lines, CountLine, NULL, NULL, NULL, NULL};
  quern_options* options;
  quern_engine* engine;
  Try(quern_options_create(&options));
  Try(quern_options_set(options, "target", target));
  Try(quern_options_set(options, "threads", "1"));
  Try(quern_options_set_callbacks(options, &callbacks));
  Try(quern_engine_create(options, &engine));
  quern_options_release(options);
  EXPECT(strcmp(quern_engine_device(engine)->target, target) == 0);
  EXPECT(lines > 0);
  return engine;
}

static void KnowsItsOptions(void) {
  static const char* const kNames[] = {"target",
                                       "device",
                                       "threads",
                                       "precision",
                                       "fallback",
                                       "profile",
                                       "log",
                                       "memory_limit",
                                       "plan_limit",
                                       "plugin_path",
                                       "memory_pool",
                                       "dump_sources",
                                       "dump_custom_programs",
                                       "compiler_options",
                                       "priority",
                                       "throttle",
                                       "cache_dir",
                                       "tuning_cache",
                                       "disk_cache",
                                       "disk_cache_limit",
                                       "tune",
                                       "meaningful_kernel_names",
                                       "single_kernel",
                                       "parallel_branches",
                                       "kernel_dir",
                                       "clvk_library",
                                       "winograd",
                                       "max_cpu_isa"};
  for (size_t i = 0; i < sizeof kNames / sizeof *kNames; ++i) {
    size_t place = 0;
    while (quern_option_at(place) && strcmp(quern_option_at(place)->name, kNames[i]) != 0) ++place;
    Expect(quern_option_at(place) != NULL, kNames[i]);
  }
}

static void RunsAModel(quern_engine* engine, const char* path) {
  quern_graph* graph;
  quern_error* error = quern_graph_load("/", NULL, &graph);
  EXPECT(error && quern_error_code(error) != QUERN_OK);
  quern_error_release(error);
  Try(quern_graph_load(path, NULL, &graph));
  const quern_port* port = quern_graph_input(graph, 0);
  EXPECT(strcmp(port->name, "images") == 0 && port->rank == 4 && port->shape[3] == 28);

  const char* const outputs[] = {"scores"};
  const quern_compile_args args = {sizeof args, 1, outputs, 0, NULL, NULL};
  quern_program* program;
  quern_instance* instance;
  Try(quern_program_compile(engine, graph, &args, &program));
  Try(quern_instance_create(program, &instance));

  // Two legs, joined at the top.
  enum { kTrousers = 1 };
  float pixels[28][28] = {{0}};
  for (int y = 0; y < 28; ++y) {
    for (int x = 9; x < 19; ++x) pixels[y][x] = y < 9 || x < 13 || x > 14 ? 0.8F : 0;
  }
  const quern_tensor image = Floats(pixels[0], 4, (int64_t[]){1, 1, 28, 28});
  const quern_tensor* result;
  Try(quern_instance_set_input(instance, "images", &image));
  Try(quern_instance_run(instance));
  Try(quern_instance_get_output(instance, "scores", &result));
  EXPECT(quern_tensor_bytes(result) == 10 * sizeof(float));
  const float* scores = result->data;
  for (int i = 0; i < 10; ++i) EXPECT(i == kTrousers || scores[i] < scores[kTrousers]);

  quern_graph_release(graph);
  quern_program_release(program);
  quern_instance_release(instance);
}

static quern_error* InferScale(void* context, const quern_node* node,
                               const quern_tensor_type* inputs, quern_tensor_type* outputs) {
  (void)context, (void)node;
  outputs[0] = inputs[0];
  return NULL;
}

static quern_error* Scale(void* context, const quern_node* node, const quern_tensor* const* inputs,
                          const quern_tensor* const* outputs) {
  (void)context;
  const quern_attribute* by = node->attributes[0];
  EXPECT(by->kind == QUERN_ATTRIBUTE_FLOAT && by->count == 1);
  for (int64_t i = 0; i < inputs[0]->shape[0]; ++i) {
    ((float*)outputs[0]->data)[i] = ((float*)inputs[0]->data)[i] * *(const float*)by->values;
  }
  return NULL;
}

// next = sum + scale(x + bias), with next tied to sum.
static void StreamsThroughItsOwnGraph(quern_engine* engine) {
  const quern_operator scale = {sizeof scale, "old::Scale", NULL, InferScale, Scale};
  const quern_operator* const operators[] = {&scale};
  const quern_load_args args = {sizeof args, 1, operators, NULL, 0};
  const int64_t shape[] = {2};
  const quern_tensor bias = Floats((float[]){10, 20}, 1, shape);

  quern_builder* b;
  Try(quern_builder_create(&args, &b));
  int32_t pair[] = {quern_builder_input(b, "x", QUERN_FLOAT32, 1, shape),
                    quern_builder_constant(b, &bias)};
  pair[0] = quern_builder_op(b, "Add", 2, pair, NULL);
  pair[0] = quern_builder_op(b, "old::Scale", 1, pair, "by=0.5");
  pair[1] = quern_builder_input(b, "sum", QUERN_FLOAT32, 1, shape);
  quern_builder_output(b, "next", quern_builder_op(b, "Add", 2, pair, NULL));
  quern_instance* instance;
  Try(quern_primitive_create(engine, b, &instance));
  quern_builder_release(b);

  const float elements[] = {2, 4};
  quern_tensor x = Floats(NULL, 1, shape);
  Try(quern_buffer_create(engine, sizeof elements, &x.buffer));
  Try(quern_buffer_write(x.buffer, 0, elements, sizeof elements));
  Try(quern_instance_set_input(instance, "x", &x));
  Try(quern_instance_tie(instance, "next", "sum", NULL));
  for (int i = 0; i < 3; ++i) Try(quern_instance_run(instance));
  const quern_tensor* sum;
  Try(quern_instance_get_state(instance, "sum", &sum));
  EXPECT(((float*)sum->data)[0] == 18 && ((float*)sum->data)[1] == 36);

  for (size_t i = 0; quern_instance_step(instance, i); ++i) {
    puts(quern_instance_step(instance, i)->implementation);
  }
  quern_buffer_release(x.buffer);
  quern_instance_release(instance);
}

int main(int argc, char** argv) {
  EXPECT(argc == 3);
  quern_engine* engine = OpenEngine(argv[1]);
  KnowsItsOptions();
  RunsAModel(engine, argv[2]);
  StreamsThroughItsOwnGraph(engine);
  quern_engine_release(engine);
  return 0;
}
