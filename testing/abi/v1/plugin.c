// A plugin as someone wrote it for version 1. It must not change.
//
// It poses as a device with memory and streams of its own, and takes Add and Neg without
// broadcasting. Every value has a place in the scratchpad.

#include <quern/ops.h>
#include <quern/plugin.h>
#include <stdlib.h>
#include <string.h>

static quern_error no_memory = {QUERN_OUT_OF_MEMORY, "v1 has no more memory", NULL};

typedef struct {
  size_t first, count;  // In floats.
} Span;

typedef struct {
  quern_plugin_step description;
  int32_t node;
  Span a, b, result;  // Neg has no b.
} Step;

typedef struct {
  size_t bytes;
  float* constants;  // The scratchpad as a run must find it.
  size_t input_count, output_count, step_count;
  Span* ports;  // Inputs, then outputs.
  Step* steps;
} Plan;

static void* At(quern_region region) { return (char*)region.memory + region.offset; }

static size_t Count(const quern_plugin_value* value) {
  size_t count = 1;
  for (int32_t i = value->rank; i-- > 0;) count *= (size_t)value->shape[i];
  return count;
}

static quern_error* ListDevices(const quern_host* host,
                                void (*found)(void*, const quern_device_info*), void* context) {
  const quern_device_info device = {
      sizeof device, "v1", "Old device", "v1", "1", QUERN_DEVICE_ACCELERATOR, 0, 0};
  (void)host;
  found(context, &device);
  return NULL;
}

static quern_error* Open(const quern_host* host, size_t device, void** out_backend) {
  (void)device;
  host->log(host, QUERN_LOG_INFO, "v1 is open");
  *out_backend = (void*)host;
  return NULL;
}

static void Keep(void* object) { (void)object; }

static int Takes(const quern_plugin_graph* graph, const quern_node* node) {
  if (strcmp(node->op, QUERN_OP_ADD) != 0 && strcmp(node->op, QUERN_OP_NEG) != 0) return 0;
  for (size_t i = 0; i < node->input_count; ++i) {
    const quern_plugin_value* input = graph->values[node->inputs[i]];
    if (input->type != QUERN_FLOAT32) return 0;
    if (Count(input) != Count(graph->values[node->outputs[0]])) return 0;
  }
  return node->attribute_count == 0;
}

static quern_error* Review(void* backend, const quern_plugin_graph* graph,
                           void (*decline)(void*, size_t, const char*), void* context) {
  (void)backend;
  for (size_t i = 0; i < graph->node_count; ++i) {
    if (!Takes(graph, graph->nodes[i])) decline(context, i, "v1 only adds and negates");
  }
  return NULL;
}

static void ReleasePlan(void* opaque) {
  Plan* plan = opaque;
  free(plan->constants);
  free(plan->ports);
  free(plan->steps);
  free(plan);
}

static Span SpanOf(const quern_plugin_graph* graph, int32_t value) {
  Span span = {0, Count(graph->values[value])};
  while (value-- > 0) span.first += Count(graph->values[value]);
  return span;
}

static quern_error* Fill(Plan* plan, const quern_plugin_graph* graph) {
  const Span last = SpanOf(graph, (int32_t)graph->value_count - 1);
  *plan = (Plan){(last.first + last.count) * sizeof(float),
                 calloc(last.first + last.count, sizeof(float)),
                 graph->input_count,
                 graph->output_count,
                 graph->node_count,
                 calloc(graph->input_count + graph->output_count, sizeof(Span)),
                 calloc(graph->node_count, sizeof(Step))};
  if (!plan->constants || !plan->ports || !plan->steps) return &no_memory;

  Span* port = plan->ports;
  for (size_t i = 0; i < graph->input_count; ++i) *port++ = SpanOf(graph, graph->inputs[i]);
  for (size_t i = 0; i < graph->output_count; ++i) *port++ = SpanOf(graph, graph->outputs[i]);
  for (size_t i = 0; i < graph->node_count; ++i) {
    const quern_node* node = graph->nodes[i];
    Step* step = &plan->steps[i];
    step->description = (quern_plugin_step){sizeof(quern_plugin_step), "v1:loop", 1, &step->node};
    step->node = (int32_t)i;
    step->a = SpanOf(graph, node->inputs[0]);
    if (node->input_count == 2) step->b = SpanOf(graph, node->inputs[1]);
    step->result = SpanOf(graph, node->outputs[0]);
  }
  quern_error* error = NULL;
  for (int32_t i = 0; !error && i < (int32_t)graph->value_count; ++i) {
    const quern_plugin_value* value = graph->values[i];
    if (value->constant_id) error = value->read(value, plan->constants + SpanOf(graph, i).first);
  }
  return error;
}

static quern_error* Compile(void* backend, const quern_plugin_graph* graph, void** out_plan) {
  (void)backend;
  Plan* plan = malloc(sizeof(Plan));
  if (!plan) return &no_memory;
  quern_error* error = Fill(plan, graph);
  if (error) {
    ReleasePlan(plan);
  } else {
    *out_plan = plan;
  }
  return error;
}

static const size_t* Scratchpad(void* plan, size_t* out_count) {
  *out_count = 1;
  return &((Plan*)plan)->bytes;
}

static const quern_plugin_step* StepAt(void* opaque, size_t index) {
  const Plan* plan = opaque;
  return index >= plan->step_count ? NULL : &plan->steps[index].description;
}

static quern_error* CreateExecution(void* plan, void* stream, void** out_execution) {
  (void)stream;
  *out_execution = plan;
  return NULL;
}

static quern_error* Run(void* execution, const quern_run_args* args) {
  const Plan* plan = execution;
  float* values = memcpy(At(args->scratchpad[0]), plan->constants, plan->bytes);
  const Span* port = plan->ports;
  for (size_t i = 0; i < plan->input_count; ++i, ++port) {
    memcpy(values + port->first, At(args->inputs[i]), port->count * sizeof(float));
  }
  for (size_t i = 0; i < plan->step_count; ++i) {
    const Step step = plan->steps[i];
    for (size_t j = 0; j < step.result.count; ++j) {
      const float a = values[step.a.first + j];
      values[step.result.first + j] = step.b.count ? a + values[step.b.first + j] : -a;
    }
  }
  for (size_t i = 0; i < plan->output_count; ++i, ++port) {
    memcpy(At(args->outputs[i]), values + port->first, port->count * sizeof(float));
  }
  return NULL;
}

static quern_error* CreateStream(void* backend, void** out_stream) {
  *out_stream = backend;
  return NULL;
}

static quern_error* Wait(void* stream) {
  (void)stream;
  return NULL;
}

static quern_error* Allocate(void* backend, size_t size, void** out_memory) {
  (void)backend;
  *out_memory = malloc(size);
  return *out_memory ? NULL : &no_memory;
}

static quern_error* Wrap(void* backend, void* native, size_t size, void** out_memory) {
  static quern_error refusal = {QUERN_UNSUPPORTED, "v1 takes no foreign memory", NULL};
  (void)backend, (void)native, (void)size, (void)out_memory;
  return &refusal;
}

static void ReleaseMemory(void* backend, void* memory) {
  (void)backend;
  free(memory);
}

static quern_error* Write(void* stream, quern_region destination, const void* source, size_t size) {
  memcpy(At(destination), source, size);
  return Wait(stream);
}

static quern_error* Read(void* stream, quern_region source, void* destination, size_t size) {
  memcpy(destination, At(source), size);
  return Wait(stream);
}

const quern_plugin* quern_plugin_get(uint32_t abi_major, uint32_t abi_minor) {
  static const char* const kNoOptions[] = {NULL};
  static const quern_plugin kTable = {
      .struct_size = sizeof(quern_plugin),
      .abi_major = 1,
      .abi_minor = 0,
      .target = "v1",
      .options = kNoOptions,
      .list_devices = ListDevices,
      .open = Open,
      .close = Keep,
      .review = Review,
      .compile = Compile,
      .release_plan = ReleasePlan,
      .scratchpad = Scratchpad,
      .step = StepAt,
      .create_execution = CreateExecution,
      .release_execution = Keep,
      .run = Run,
      .create_stream = CreateStream,
      .release_stream = Keep,
      .wait = Wait,
      .allocate = Allocate,
      .wrap = Wrap,
      .release_memory = ReleaseMemory,
      .write = Write,
      .read = Read,
  };
  (void)abi_major, (void)abi_minor;
  return &kTable;
}
