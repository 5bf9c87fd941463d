"""SGEMM by CLBlast, on the OpenCL device of a given name."""

import ctypes
from ctypes import byref, c_float, c_size_t, c_uint32, c_uint64, c_void_p

import numpy as np

from testing.bench.timing import median_ms

CL_DEVICE_TYPE_ALL = c_uint64(0xFFFFFFFF)
CL_DEVICE_NAME = 0x102B
CL_MEM_COPY_HOST_PTR = c_uint64(1 << 5)
ROW_MAJOR, NOT_TRANSPOSED = 101, 111


class Handle(c_void_p):
    """ctypes would turn a plain c_void_p result into an int, and pass that on as 32 bits."""


def _find_device(cl: ctypes.CDLL, name: str) -> Handle:
    platforms, platform_count = (Handle * 16)(), c_uint32()
    cl.clGetPlatformIDs(len(platforms), platforms, byref(platform_count))
    for platform in platforms[: platform_count.value]:
        devices, count = (Handle * 16)(), c_uint32()
        cl.clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, len(devices), devices, byref(count))
        for device in devices[: count.value]:
            text = ctypes.create_string_buffer(1024)
            cl.clGetDeviceInfo(device, CL_DEVICE_NAME, c_size_t(len(text)), text, None)
            if text.value.decode().strip() == name:
                return device
    raise LookupError(f"no OpenCL device is named {name!r}")


def measure(device_name: str, a: np.ndarray, b: np.ndarray) -> tuple[np.ndarray, float]:
    """Returns the product of two square matrices, and its time."""
    cl, clblast = ctypes.CDLL("libOpenCL.so.1"), ctypes.CDLL("libclblast.so.1")
    for create in (cl.clCreateContext, cl.clCreateCommandQueue, cl.clCreateBuffer):
        create.restype = Handle
    device = _find_device(cl, device_name)
    context = cl.clCreateContext(None, 1, byref(device), None, None, None)
    queue = cl.clCreateCommandQueue(context, device, c_uint64(0), None)

    c = np.zeros_like(a)
    zero, side, size = c_size_t(0), c_size_t(len(a)), c_size_t(a.nbytes)
    buffers = [
        cl.clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, x.ctypes, None) for x in (a, b, c)
    ]
    left, right, result = ((buffer, zero, side) for buffer in buffers)
    shape = (ROW_MAJOR, NOT_TRANSPOSED, NOT_TRANSPOSED, side, side, side)

    def multiply() -> None:
        status = clblast.CLBlastSgemm(
            *shape, c_float(1), *left, *right, c_float(0), *result, byref(queue), None
        )
        if status := status or cl.clFinish(queue):
            raise RuntimeError(f"CLBlastSgemm failed with status {status}")

    time = median_ms(multiply)
    cl.clEnqueueReadBuffer(queue, buffers[-1], 1, zero, size, c.ctypes, 0, None, None)
    for buffer in buffers:
        cl.clReleaseMemObject(buffer)
    cl.clReleaseCommandQueue(queue)
    cl.clReleaseContext(context)
    return c, time
