// A backend that takes Relu and Sigmoid on float32, and leaves the rest to the CPU plugin.
// docs/plugins.md walks through it.
//
//   cc -shared -fPIC $(pkg-config --cflags quern) example_plugin.c -lm -o libquern_example.so
//   QUERN_PLUGIN_PATH=$PWD quern inspect model.onnx --target example

#include <math.h>
#include <quern/ops.h>
#include <quern/plugin.h>
#include <stdlib.h>
#include <string.h>

static quern_error out_of_memory = {QUERN_OUT_OF_MEMORY, "the example plugin is out of memory",
                                    NULL};

// ---- Kernels

typedef void Kernel(const float* x, float* y, size_t count);

static void Relu(const float* x, float* y, size_t count) {
  for (size_t i = 0; i < count; ++i) y[i] = x[i] < 0 ? 0 : x[i];  // Keeps NaN.
}

static void Sigmoid(const float* x, float* y, size_t count) {
  for (size_t i = 0; i < count; ++i) y[i] = 1 / (1 + expf(-x[i]));
}

static Kernel* KernelFor(const quern_node* node) {
  if (strcmp(node->op, QUERN_OP_RELU) == 0) return Relu;
  if (strcmp(node->op, QUERN_OP_SIGMOID) == 0) return Sigmoid;
  return NULL;
}

// ---- The device

static quern_error* ListDevices(const quern_host* host,
                                void (*found)(void* context, const quern_device_info* device),
                                void* context) {
  static const quern_device_info kDevice = {
      .struct_size = sizeof(quern_device_info),
      .target = "example",
      .name = "Two loops in C",
      .platform = "example",
      .driver = "1.0",
      .kind = QUERN_DEVICE_CPU,
  };
  (void)host;
  found(context, &kDevice);
  return NULL;
}

// A real backend keeps its context and caches in this object.
static quern_error* Open(const quern_host* host, size_t device, void** out_backend) {
  (void)device;
  *out_backend = (void*)host;
  return NULL;
}

static void ReleaseNothing(void* object) { (void)object; }

static quern_error* Review(void* backend, const quern_plugin_graph* graph,
                           void (*decline)(void* context, size_t node, const char* reason),
                           void* context) {
  (void)backend;
  for (size_t i = 0; i < graph->node_count; ++i) {
    const quern_node* node = graph->nodes[i];
    if (!KernelFor(node) || node->attribute_count != 0) {
      decline(context, i, "it has only Relu and Sigmoid");
    } else if (graph->values[node->inputs[0]]->type != QUERN_FLOAT32) {
      decline(context, i, "it has only float32");
    } else if (graph->values[node->inputs[0]]->constant_id != 0) {
      decline(context, i, "it keeps no constants");
    }
  }
  return NULL;
}

// ---- Plans

// Where a value lies during a run: in an input, an output, or at an offset in the scratchpad.
typedef struct {
  enum { kInScratchpad, kInInput, kInOutput } area;
  size_t index;
} Place;

typedef struct {
  quern_plugin_step description;
  int32_t node;
  Kernel* kernel;
  Place x, y;
  size_t count;
} Step;

typedef struct {
  size_t scratchpad_bytes;
  size_t step_count;
  Step steps[];
} Plan;

static size_t ElementCount(const quern_plugin_value* value) {
  size_t count = 1;
  for (int32_t axis = 0; axis < value->rank; ++axis) count *= (size_t)value->shape[axis];
  return count;
}

// The graph is only borrowed, so the plan copies what it needs.
static quern_error* Compile(void* backend, const quern_plugin_graph* graph, void** out_plan) {
  (void)backend;
  Plan* plan = calloc(1, sizeof(Plan) + graph->node_count * sizeof(Step));
  Place* places = calloc(graph->value_count, sizeof(Place));
  if (!plan || !places) {
    free(plan);
    free(places);
    return &out_of_memory;
  }
  for (size_t i = 0; i < graph->input_count; ++i) places[graph->inputs[i]] = (Place){kInInput, i};
  for (size_t i = 0; i < graph->output_count; ++i) {
    places[graph->outputs[i]] = (Place){kInOutput, i};
  }

  for (size_t i = 0; i < graph->node_count; ++i) {
    const quern_node* node = graph->nodes[i];
    const size_t count = ElementCount(graph->values[node->outputs[0]]);
    Place* result = &places[node->outputs[0]];
    if (result->area == kInScratchpad) {
      result->index = plan->scratchpad_bytes;
      plan->scratchpad_bytes += count * sizeof(float);
    }
    Step* step = &plan->steps[plan->step_count++];
    *step = (Step){
        .description = {sizeof(quern_plugin_step), "example:loop", 1, &step->node},
        .node = (int32_t)i,
        .kernel = KernelFor(node),
        .x = places[node->inputs[0]],
        .y = *result,
        .count = count,
    };
  }
  free(places);
  *out_plan = plan;
  return NULL;
}

static const size_t* Scratchpad(void* opaque, size_t* out_count) {
  const Plan* plan = opaque;
  *out_count = plan->scratchpad_bytes > 0;
  return &plan->scratchpad_bytes;
}

static const quern_plugin_step* DescribeStep(void* opaque, size_t index) {
  const Plan* plan = opaque;
  return index < plan->step_count ? &plan->steps[index].description : NULL;
}

// ---- Runs

// A run changes nothing in the plan, so every instance can use the plan itself.
static quern_error* CreateExecution(void* plan, void* stream, void** out_execution) {
  (void)stream;
  *out_execution = plan;
  return NULL;
}

static float* Address(Place place, const quern_run_args* args) {
  if (place.area == kInScratchpad) {
    return (float*)((char*)args->scratchpad->memory + args->scratchpad->offset + place.index);
  }
  const quern_region region = (place.area == kInInput ? args->inputs : args->outputs)[place.index];
  return (float*)((char*)region.memory + region.offset);
}

static quern_error* Run(void* execution, const quern_run_args* args) {
  const Plan* plan = execution;
  for (const Step* step = plan->steps; step < plan->steps + plan->step_count; ++step) {
    step->kernel(Address(step->x, args), Address(step->y, args), step->count);
  }
  return NULL;
}

const quern_plugin* quern_plugin_get(uint32_t abi_major, uint32_t abi_minor) {
  static const char* const kOptions[] = {NULL};
  static const quern_plugin kPlugin = {
      .struct_size = sizeof(quern_plugin),
      .abi_major = QUERN_ABI_MAJOR,
      .abi_minor = QUERN_ABI_MINOR,
      .target = "example",
      .flags = QUERN_PLUGIN_ON_HOST,
      .options = kOptions,
      .list_devices = ListDevices,
      .open = Open,
      .close = ReleaseNothing,
      .review = Review,
      .compile = Compile,
      .release_plan = free,
      .scratchpad = Scratchpad,
      .step = DescribeStep,
      .create_execution = CreateExecution,
      .release_execution = ReleaseNothing,
      .run = Run,
  };
  (void)abi_major;
  (void)abi_minor;
  return &kPlugin;
}
