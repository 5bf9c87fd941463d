import os

# Left alone, ONNX Runtime reports its use to its makers as soon as it is imported.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
