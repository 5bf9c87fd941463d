"""Each row of docs/python.md's table for those who come from ONNX Runtime, against the real one."""

import json
import queue
import re
import threading
from contextlib import nullcontext
from enum import EnumMeta
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from models import BINARIZER, NEGATIONS, parse, proto
from numpy.testing import assert_equal
from platforms import linux_only, needs_opencl

import quern

CPU, OPENCL = "CPUExecutionProvider", "OpenCLExecutionProvider"
TWO_OUTPUTS = (
    "(float[n, 3] x) => (float[n, 3] y, float[?, 3] z) { y = Neg(x) z = Concat<axis = 0>(x, x) }"
)
MODEL = parse(TWO_OUTPUTS)
WEIGHTED = "(float[n, 3] x) => (float[n, 3] y) <float[3] w = {1, 2, 3}> { y = Add(x, w) }"
X = np.arange(6, dtype=np.float32).reshape(2, 3)

TESTED_ROWS = set()


def row(start):
    """Marks a test of the row whose first cell starts so."""
    TESTED_ROWS.add(start)
    return lambda test: test


def same(observe):
    """Makes a test that `observe` finds the same of both runtimes."""

    def test():
        assert_equal(observe(quern), observe(onnxruntime))

    return test


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(params=[quern, onnxruntime], ids=lambda module: module.__name__)
def ort(request):
    return request.param


def options(ort, **fields):
    result = ort.SessionOptions()
    for name, value in fields.items():
        setattr(result, name, value)
    return result


def with_entry(ort, key, value):
    result = ort.SessionOptions()
    result.add_session_config_entry(key, value)
    return result


def described(ports):
    return [(port.name, port.type, port.shape) for port in ports]


def exceptions(ort):
    return ort.capi.onnxruntime_pybind11_state


def with_external_weights():
    model = proto(WEIGHTED)
    model.graph.initializer[0].CopyFrom(onnx.numpy_helper.from_array(X[1], "w"))
    onnx.save(model, "m.onnx", save_as_external_data=True, location="w.bin", size_threshold=0)
    weights = Path("w.bin").read_bytes()
    Path("w.bin").unlink()  # ONNX Runtime would look in the current folder.
    return Path("m.onnx").read_bytes(), weights


def test_every_row_has_a_test(root):
    table = (root / "docs/python.md").read_text().split("| ONNX Runtime | In quern |")[1]
    rows = re.findall(r"^\| (.*?) \|", table.split("\n\n")[0], re.M)
    assert [each for each in rows if not each.startswith(tuple(TESTED_ROWS))] == []
    assert len(rows) == len(TESTED_ROWS)


@row("`InferenceSession`")
@same
def test_run(ort):
    Path("m.onnx").write_bytes(MODEL)
    sessions = [ort.InferenceSession(model) for model in (MODEL, "m.onnx", Path("m.onnx"))]
    feeds = X, X.tolist(), np.asfortranarray(X), ort.OrtValue.ortvalue_from_numpy(X)
    return (
        [session._model_path for session in sessions],
        [session.run(names, {"x": X}) for session in sessions for names in (None, [], ["z", "y"])],
        [sessions[0].run(None, {"x": x, "unused": None}) for x in feeds],
    )


def test_only_quern_refuses_to_truncate_a_list():
    model = parse("(int64[1] x) => (int64[1] y) { y = Neg(x) }")
    assert onnxruntime.InferenceSession(model).run(None, {"x": [1.5]}) == [-1]
    with pytest.raises(quern.InvalidArgumentError):
        quern.InferenceSession(model).run(None, {"x": [1.5]})


@row("`run_async`")
@same
def test_run_async(ort):
    session, calls = (
        ort.InferenceSession(MODEL, options(ort, intra_op_num_threads=2)),
        queue.Queue(),
    )

    def report(outputs, data, error):
        calls.put(
            (outputs, data, bool(error), threading.current_thread() is threading.main_thread())
        )

    found = []
    for x in (X, X[0]):
        session.run_async(None, {"x": x}, report, "data")
        found.append(calls.get(timeout=60))
    with pytest.raises(ValueError, match="'x'"):
        session.run_async(None, {}, report, None)
    return found


@row("`run_with_ort_values`")
@same
def test_values(ort):
    x = X.copy()
    value = ort.OrtValue.ortvalue_from_numpy(x)
    blank = ort.OrtValue.ortvalue_from_shape_and_type([2, 3], np.float32)
    blank.update_inplace(X + 1)
    value.update_inplace(blank)
    values = [
        value,
        blank,
        ort.OrtValue.from_dlpack(x),
        ort.OrtValue.from_dlpack(x.__dlpack__()),
        ort.OrtValue.ortvalue_from_numpy_with_onnx_type(np.ones(2, np.uint16), 10),
        *ort.InferenceSession(MODEL).run_with_ort_values(None, {"x": value}),
    ]
    questions = (
        "numpy shape data_type element_type device_name tensor_size_in_bytes is_tensor has_value"
    )
    return (
        x,
        [[getattr(each, name)() for name in questions.split()] for each in values],
        [each.data_ptr() == x.ctypes.data for each in values],
        np.asarray(value),
        ort.OrtValue.ortvalue_from_shape_and_type([2], onnx.TensorProto.BFLOAT16).data_type(),
    )


@row("`io_binding`")
@same
def test_binding(ort):
    session, x, y = ort.InferenceSession(MODEL), X.copy(), np.zeros_like(X)
    binding = session.io_binding()
    binding.bind_input("x", "cpu", 0, np.float32, x.shape, x.ctypes.data)
    binding.bind_output("z")
    binding.bind_output("y", "cpu", 0, onnx.TensorProto.FLOAT, y.shape, y.ctypes.data)
    session.run_with_iobinding(binding)
    values, copies = binding.get_outputs(), binding.copy_outputs_to_cpu()
    x += 1
    binding.synchronize_inputs()
    session.run_with_iobinding(binding)
    binding.synchronize_outputs()
    found = [copies, y.copy(), [value.numpy().copy() for value in values]]

    binding.bind_cpu_input("x", X[:1])
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    binding.clear_binding_outputs()
    with pytest.raises(RuntimeError):
        session.run_with_iobinding(binding)
    with pytest.raises(RuntimeError, match="unheard"):
        binding.bind_cpu_input("unheard", X)
    binding.bind_ortvalue_input("x", ort.OrtValue.ortvalue_from_numpy(X))
    binding.bind_ortvalue_output("y", ort.OrtValue.ortvalue_from_numpy(y))
    session.run_with_iobinding(binding)
    return found, y


def test_a_bound_output_may_change_its_shape_and_cudas_pointers_are_refused():
    session = quern.InferenceSession(MODEL)
    binding = session.io_binding()
    binding.bind_output("y")
    for x in (X, X[:1]):
        binding.bind_cpu_input("x", x)
        session.run_with_iobinding(binding)
        assert_equal(binding.copy_outputs_to_cpu(), [-x])
    with pytest.raises(quern.InvalidArgumentError, match="0x1000"):
        binding.bind_input("x", "cuda", 0, np.float32, X.shape, 0x1000)


@row("`get_inputs`")
@same
def test_inputs(ort):
    session = ort.InferenceSession(
        parse(
            "(double[n, ?, 2] x, float[] any, bool b, float[1] w) => (double[n, ?, 2] y)"
            "<float[1] w = {2}> { y = Neg(x) }"
        )
    )
    inputs = session.get_inputs()
    return described(inputs), str(inputs[0]), described(session.get_overridable_initializers())


@row("`get_outputs`")
@pytest.mark.parametrize(
    "graph",
    [
        "(float[2, 3] x) => (float[] y) { y = Transpose(x) }",
        "(float[n, 3] x) => (y) { y = ArgMax(x) }",
        "(float[n, m] x) => (float[?, ?] y) { y = Transpose(x) }",
        "(float[n, 3] x) => (float[a, b] y) { y = Relu(x) }",
        "(float[?, 3] x) => (float[] y) { y = Relu(x) }",
        "(float[n, 3] x) => (float[5, ?] y) { y = Relu(x) }",
        "(float[n, m, 3] x) => (float[] y) { y = Flatten(x) }",
        "(float[] x) => (float[] y) { y = Relu(x) }",
        "(float[n] x) => (float[] y) <int64[1] a = {0}, int64[1] b = {4}> { y = Slice(x, a, b) }",
        "(float[n] x) => (float[] y) <int64[1] a = {0}, int64[1] b = {999}> { y = Slice(x, a, b) }",
        "(float[b, 2, n] x) => (float[] y)"
        "{ y = MaxPool<kernel_shape = [1], strides = [48000]>(x) }",
        "(float[b, 2, h, w] x) => (float[] y) { y = GlobalMaxPool(x) }",
        "(float[2] s, float[n, 2] x) => (float[] t, float[] y) { t, y = Scan(s, x)"
        " <num_scan_inputs = 1, body = b(float[2] a, float[2] e) => (float[2] c, float[2] o)"
        " { c = Add(a, e) o = Neg(c) }> }",
    ],
)
def test_outputs(graph):
    ours, theirs = (ort.InferenceSession(parse(graph)) for ort in (quern, onnxruntime))
    assert described(ours.get_outputs()) == described(theirs.get_outputs())


@pytest.mark.parametrize(
    ("graph", "ours", "theirs"),
    [
        (
            "(float[n, 3] x) => (float[a, b] y) { s = Shape(x) y = Reshape(x, s) }",
            ["a", 3],
            ["a", "b"],
        ),
        ("(float[2, 3] x) => (int64[?, ?] y) { y = NonZero(x) }", [None, None], [2, None]),
    ],
)
def test_where_inferred_shapes_differ(graph, ours, theirs):
    assert quern.InferenceSession(parse(graph)).get_outputs()[0].shape == ours
    assert onnxruntime.InferenceSession(parse(graph)).get_outputs()[0].shape == theirs


@row("`get_modelmeta`")
@same
def test_metadata(ort):
    header = ', producer_name: "p", domain: "d", doc_string: "s", model_version: 7'
    model = proto(TWO_OUTPUTS, f'{header}, metadata_props: ["author": "Zoë"]')
    model.graph.doc_string = "of the graph"
    metadata = ort.InferenceSession(model.SerializeToString()).get_modelmeta()
    return [getattr(metadata, name) for name in dir(onnxruntime.ModelMetadata) if name[0] != "_"]


def test_a_missing_version():
    assert quern.InferenceSession(MODEL).get_modelmeta().version == 0
    assert onnxruntime.InferenceSession(MODEL).get_modelmeta().version != 0


@row("`get_providers`")
@same
def test_providers(ort):
    session = ort.InferenceSession(MODEL, providers=[(CPU, {"arena_extend_strategy": "1"})])
    before = session.get_providers(), session.get_provider_options()
    session.set_providers([CPU], [{}])
    with pytest.raises(ValueError, match="length"):
        ort.InferenceSession(MODEL, None, [CPU], [{}, {}], enable_fallback=False)
    return before, session.get_providers(), session.run(None, {"x": X})


@row("`get_available_providers`")
@needs_opencl
def test_available_providers(ort):
    assert CPU in ort.get_available_providers()
    assert {*ort.get_available_providers(), "CUDAExecutionProvider"} <= {*ort.get_all_providers()}
    assert ort.get_device() in ("CPU", "GPU")
    assert quern.InferenceSession(MODEL, providers=[OPENCL]).device.target == "opencl"


@row("`CUDAExecutionProvider`")
@pytest.mark.parametrize("name", ["CUDA", "Tensorrt", "ROCM", "MIGraphX", "Dml", "WebGpu"])
@needs_opencl
def test_a_gpus_provider(name, monkeypatch):
    providers = [(f"{name}ExecutionProvider", {"cudnn_conv_algo_search": "DEFAULT"}), CPU]
    for kind, expected in (("gpu", [OPENCL, CPU]), ("cpu", [CPU])):
        found = [quern.Device("opencl", "", "", "", kind)]
        monkeypatch.setattr(quern.providers, "devices", found.copy)
        with pytest.warns(match=name) if kind == "cpu" else nullcontext():
            assert quern.InferenceSession(MODEL, providers=providers).get_providers() == expected
    with pytest.warns(match=name):
        assert onnxruntime.InferenceSession(MODEL, providers=providers).get_providers() == [CPU]


@row("`add_provider`")
def test_providers_in_the_options(ort):
    for policy in ("PREFER_CPU", "PREFER_GPU"):
        settings = ort.SessionOptions()
        assert not settings.has_providers()
        settings.set_provider_selection_policy(
            getattr(ort.OrtExecutionProviderDevicePolicy, policy)
        )
        assert settings.has_providers()
        assert CPU in ort.InferenceSession(MODEL, settings).get_providers()


@needs_opencl
def test_the_options_choose_the_target(engine_options):
    settings = quern.SessionOptions()
    settings.add_provider(OPENCL, {})
    assert engine_options(settings)["target"] == "opencl"
    settings = quern.SessionOptions()
    settings.set_provider_selection_policy(quern.OrtExecutionProviderDevicePolicy.MAX_PERFORMANCE)
    assert engine_options(settings)["target"] == "auto"


@pytest.fixture
def engine_options(monkeypatch):
    """Gives those that a session's engine is created with."""
    seen, create = [], quern._compiled.engine_for
    monkeypatch.setattr(quern._compiled, "engine_for", lambda o: seen.append(o) or create(o))
    monkeypatch.setattr(quern.environment, "defaults", type(quern.environment.defaults)())
    return lambda settings: quern.InferenceSession(MODEL, settings) and seen[-1]


@row("`enable_fallback`")
@pytest.mark.filterwarnings("ignore::UserWarning")
@needs_opencl
def test_a_provider_that_fails_at_first(ort):
    failing = [(OPENCL, {"device_id": 99})]  # ONNX Runtime fails on its name.
    assert ort.InferenceSession(MODEL, providers=failing).get_providers() == [CPU]
    with pytest.raises(RuntimeError):
        ort.InferenceSession(MODEL, providers=failing, enable_fallback=0)


@needs_opencl
def test_a_provider_that_fails_later(monkeypatch):
    def fail(*_):
        raise quern.UnavailableError("the device errs")

    session = quern.InferenceSession(MODEL, providers=[OPENCL])
    monkeypatch.setattr(session._backend, "run", fail)
    session.disable_fallback()
    with pytest.raises(quern.UnavailableError):
        session.run(None, {"x": X})
    session.enable_fallback()
    with pytest.warns(match="the device errs"):
        assert_equal(session.run(["y"], {"x": X}), [-X])
    assert session.get_providers() == [CPU]


@row("`intra_op_num_threads`")
@pytest.mark.parametrize(("asked", "given"), [(3, 3), (0, None), (-1, None)])
def test_threads(asked, given, engine_options):
    onnxruntime.InferenceSession(MODEL, options(onnxruntime, intra_op_num_threads=asked))
    assert engine_options(options(quern, intra_op_num_threads=asked))["threads"] == given
    quern.set_global_thread_pool_sizes(asked, 1)
    assert engine_options(options(quern, use_per_session_threads=False))["threads"] == given


@row("Free dimension overrides")
@same
def test_overrides(ort):
    model = proto(TWO_OUTPUTS)
    for axis, denotation in enumerate(["DATA_BATCH", "DATA_CHANNEL"]):
        model.graph.input[0].type.tensor_type.shape.dim[axis].denotation = denotation
    model = model.SerializeToString()
    by_name, by_denotation, conflicting = (ort.SessionOptions() for _ in range(3))
    by_name.add_free_dimension_override_by_name("n", 2)
    by_name.add_free_dimension_override_by_name("unused", 5)
    by_denotation.add_free_dimension_override_by_denotation("Data_Batch", 2)
    conflicting.add_free_dimension_override_by_denotation("DATA_CHANNEL", 2)

    found = []
    for settings in (by_name, by_denotation):
        session = ort.InferenceSession(model, settings)
        found += (
            described(session.get_inputs() + session.get_outputs()),
            session.run(None, {"x": X}),
        )
        with pytest.raises(exceptions(ort).InvalidArgument):
            session.run(None, {"x": X[:1]})
    with pytest.raises(exceptions(ort).InvalidArgument):
        ort.InferenceSession(model, conflicting)
    disabled = ["FreeDimensionOverrideTransformer"]
    session = ort.InferenceSession(model, by_name, disabled_optimizers=disabled)
    return found, described(session.get_inputs())


@row("`add_initializer`")
@same
def test_initializers(ort):
    value = ort.OrtValue.ortvalue_from_numpy(X[0] * 10)
    shared, external = ort.SessionOptions(), ort.SessionOptions()
    shared.add_initializer("w", value)
    shared.add_initializer("of another model", value)
    external.add_external_initializers(["w"], [value])
    with pytest.raises(RuntimeError):
        shared.add_initializer("w", value)
    cases = (parse(WEIGHTED), shared), (with_external_weights()[0], external)
    return [ort.InferenceSession(*case).run(None, {"x": X}) for case in cases]


def test_an_initializer_of_another_type_is_refused():
    settings = quern.SessionOptions()
    settings.add_initializer("w", quern.OrtValue.ortvalue_from_numpy(np.ones(3)))
    with pytest.raises(quern.InvalidArgumentError, match="float64"):
        quern.InferenceSession(parse(WEIGHTED), settings)


@row("`add_external_initializers_from_files_in_memory`")
@same
def test_external_weights_of_a_model_in_memory(ort):
    model, weights = with_external_weights()
    in_memory = ort.SessionOptions()
    in_memory.add_external_initializers_from_files_in_memory(["w.bin"], [weights], [len(weights)])
    found = ort.InferenceSession(model, in_memory).run(None, {"x": X})
    Path("folder").mkdir(exist_ok=True)
    Path("folder/w.bin").write_bytes(weights)
    in_folder = with_entry(ort, "session.model_external_initializers_file_folder_path", "folder")
    return found, ort.InferenceSession(model, in_folder).run(None, {"x": X})


@row("`session.disable_cpu_ep_fallback`")
def test_no_fallback(engine_options):
    key = "session.disable_cpu_ep_fallback"
    assert engine_options(with_entry(quern, key, "1"))["fallback"] is False
    with pytest.raises(exceptions(onnxruntime).Fail, match="fallback to CPU"):
        onnxruntime.InferenceSession(MODEL, with_entry(onnxruntime, key, "1"))


@row("`set_seed`")
@pytest.mark.usefixtures("engine_options")
def test_seed(ort):
    def draw(seed):
        ort.set_seed(seed)
        model = parse("(float[n, 3] x) => (float[n, 3] y) { y = RandomUniformLike(x) }")
        return ort.InferenceSession(model).run(None, {"x": X})[0].tolist()

    assert draw(1) == draw(1) != draw(2)


@row("`RunOptions.terminate`")
def test_terminate(ort):
    session, settings = ort.InferenceSession(NEGATIONS), ort.RunOptions()
    threading.Timer(0.05, setattr, (settings, "terminate", True)).start()
    with pytest.raises(exceptions(ort).Fail):
        session.run(None, {"n": np.array(2**62), "x": np.array(1, np.float32)}, settings)


@row("`enable_profiling`")
def test_profiling(ort):
    settings = options(ort, enable_profiling=True, profile_file_prefix="prefix")
    session = ort.InferenceSession(MODEL, settings)
    session.run(None, {"x": X})
    assert session.get_profiling_start_time_ns() > 0
    path = Path(session.end_profiling())
    assert re.fullmatch(r"prefix_.*\.json", path.name)
    nodes = [event for event in json.loads(path.read_text()) if event["cat"] == "Node"]
    assert any("Neg" in event["args"]["op_name"] and event["dur"] >= 0 for event in nodes)


@row("`optimized_model_filepath`")
@same
def test_optimized_model(ort):
    path = f"{ort.__name__}.onnx"
    ort.InferenceSession(MODEL, options(ort, optimized_model_filepath=path))
    return onnxruntime.InferenceSession(path).run(None, {"x": X})


def test_optimized_models_that_are_refused():
    Path("w.bin").write_bytes(with_external_weights()[1])
    for model, path in ((MODEL, "out.ort"), ("m.onnx", "out.onnx")):
        with pytest.raises(quern.UnsupportedError, match="optimized_model_filepath"):
            quern.InferenceSession(model, options(quern, optimized_model_filepath=path))
        assert not Path(path).exists()


@linux_only
def test_a_failed_write_of_the_optimized_model_leaves_the_old_one():
    import resource

    Path("out.onnx").write_bytes(b"the old model")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (8, limits[1]))
    try:
        with pytest.raises(OSError, match="too large"):
            quern.InferenceSession(MODEL, options(quern, optimized_model_filepath="out.onnx"))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("out.onnx").read_bytes() == b"the old model"


@row("Optimisation level")
@same
def test_settings_without_effect(ort):
    ort.disable_telemetry_events()
    ort.set_default_logger_severity(3)
    ort.set_default_logger_verbosity(0)
    arena = ort.OrtAllocatorType.ORT_ARENA_ALLOCATOR
    memory = ort.OrtMemoryInfo("Cpu", arena, 0, ort.OrtMemType.DEFAULT)
    ort.create_and_register_allocator(memory, ort.OrtArenaCfg(0, -1, -1, -1))
    settings = options(
        ort,
        graph_optimization_level=ort.GraphOptimizationLevel.ORT_DISABLE_ALL,
        execution_mode=ort.ExecutionMode.ORT_PARALLEL,
        execution_order=ort.ExecutionOrder.PRIORITY_BASED,
        inter_op_num_threads=-1,
        enable_mem_pattern=False,
    )
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    for_run = ort.RunOptions()
    for_run.only_execute_path_to_fetches = True
    for_run.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    with pytest.raises(RuntimeError):
        for_run.get_run_config_entry("missing")
    session = ort.InferenceSession(MODEL, settings, disabled_optimizers=["ConstantFolding"])
    return (
        session.run(["y"], {"x": X}, for_run),
        session.get_session_options().get_session_config_entry("session.intra_op.allow_spinning"),
        for_run.get_run_config_entry("memory.enable_memory_arena_shrinkage"),
    )


@pytest.mark.parametrize("name", ["SessionOptions", "RunOptions"])
def test_options_have_every_field_with_its_default(name):
    ours, theirs = getattr(quern, name)(), getattr(onnxruntime, name)()
    names = {key for key, value in vars(type(theirs)).items() if isinstance(value, property)}
    for key in names - {"profile_file_prefix"}:
        default = getattr(theirs, key)
        assert getattr(ours, key) == getattr(default, "value", default), key


def test_enumerations_have_the_same_members():
    ours = [each for each in vars(quern).values() if isinstance(each, EnumMeta)]
    assert len(ours) > 3
    for each in ours:
        theirs = getattr(onnxruntime, each.__name__).__members__
        assert each.__members__ == {name: int(value) for name, value in theirs.items()}


@row("`register_custom_ops_library`")
def test_a_library_of_operators():
    settings = quern.SessionOptions()
    settings.register_custom_ops_library("missing.so")
    assert_equal(quern.InferenceSession(MODEL, settings).run(["y"], {"x": X}), [-X])
    with pytest.raises(quern.UnsupportedError, match="Custom"):
        quern.InferenceSession(parse("(float x) => (float y) { y = Custom(x) }"), settings)


@row("`add_provider_for_devices`")
def test_settings_that_are_refused():
    for_devices = quern.SessionOptions()
    for_devices.add_provider_for_devices(onnxruntime.get_ep_devices(), {})
    for settings in (for_devices, with_entry(quern, "ep.context_enable", "1")):
        with pytest.raises(quern.UnsupportedError):
            quern.InferenceSession(MODEL, settings)
    for_run = quern.RunOptions()
    for_run.add_active_adapter(onnxruntime.LoraAdapter())
    with pytest.raises(quern.UnsupportedError, match="LoRA"):
        quern.InferenceSession(MODEL).run(None, {"x": X}, for_run)


@row("The exceptions")
@pytest.mark.parametrize(
    ("name", "model", "feed"),
    [
        ("NoSuchFile", "missing.onnx", {}),
        ("InvalidProtobuf", MODEL[:-9], {}),
        ("InvalidGraph", parse("(float x) => (float y) { y = Unheard(x) }"), {}),
        ("InvalidArgument", MODEL, {"x": X[0]}),
        ("InvalidArgument", MODEL, {"x": X.astype(float)}),
        ("InvalidArgument", MODEL, {"x": X, "unheard": X}),
        (
            "Fail",
            parse("(float[n] a, float[m] b) => (y) { y = Add(a, b) }"),
            {"a": X[0], "b": X[:, 0]},
        ),
    ],
    ids=range(7),
)
def test_exceptions(ort, name, model, feed):
    with pytest.raises(getattr(exceptions(ort), name)):
        ort.InferenceSession(model).run(None, feed)


def test_every_exception_has_its_name():
    for name, value in vars(exceptions(onnxruntime)).items():
        if isinstance(value, type) and issubclass(value, Exception):
            assert issubclass(getattr(quern.capi._pybind_state, name), exceptions(quern).Fail)


@row("Strings")
@pytest.mark.parametrize(
    "model",
    [
        parse("(string[1] x) => (string[1] y) { y = Identity(x) }"),
        parse("(float[1] x) => (seq(float[1]) y) { y = SequenceConstruct(x) }"),
        parse(
            "(map(int64, float) x) => (float[1, 1] y)"
            "{ y = ai.onnx.ml.DictVectorizer<int64_vocabulary = [1]>(x) }"
        ),
        BINARIZER,
    ],
    ids=range(4),
)
def test_models_that_are_refused(model):
    onnxruntime.InferenceSession(model)
    with pytest.raises(quern.UnsupportedError):
        quern.InferenceSession(model)
