"""The kinds of array that tests loop over. A test skips if a package is missing, unless `NEARKIN_REQUIRE` names that.
`cuda` there stands for a GPU, PyTorch, JAX and CuPy."""

import importlib.util
import os
import pickle
from contextlib import nullcontext

import numpy as np
import pytest

REQUIRED = os.environ.get("NEARKIN_REQUIRE", "").split(",")
# JAX would take three quarters of a GPU's memory at once.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
# The tests take the second of two CPUs, so that an array which strays to the default device shows.
os.environ.setdefault("JAX_NUM_CPU_DEVICES", "2")


def need(is_present, what):
    if not is_present:
        if what in REQUIRED or ("cuda" in REQUIRED and what in ("GPU", "torch", "jax", "cupy")):
            pytest.fail(f"there is no {what}")
        pytest.skip(f"there is no {what}")


def library(name):
    package = name.split(".")[0]
    need(importlib.util.find_spec(package), package)
    return importlib.import_module(name)


class Kind:
    """Makes arrays of one library on one device, and checks that results are of that kind."""

    def __init__(self, name):
        self.name, self.options, self.is_on_gpu = name, {}, name in ("torch-cuda", "cupy", "jax-cuda")
        if name == "numpy-cuda":
            need(os.path.exists("/dev/nvidiactl"), "GPU")
            self.options = {"device": "cuda"}
        elif name == "cupy":
            self.cupy = library("cupy")
            need(self.cupy.cuda.is_available(), "GPU")
        elif name.startswith("jax"):
            self.jax = library("jax")
            need(name == "jax-cpu" or self.jax.default_backend() == "gpu", "GPU")
            self.device = self.jax.devices(name.removeprefix("jax-"))[-1]
        elif name != "numpy":
            self.torch, self.device = library("torch"), name.removeprefix("torch-")
            need(self.device == "cpu" or self.torch.cuda.is_available(), "GPU")

    def put(self, values):
        if values is None or self.name.startswith("numpy"):
            return values if values is None else np.array(values)
        if self.name == "cupy":
            return self.cupy.array(values)
        if self.name.startswith("jax"):
            return self.jax.device_put(np.array(values), self.device)
        return self.torch.tensor(np.array(values), device=self.device)

    def pickled(self, value):
        """JAX unpickles an array on its default device."""
        with self.jax.default_device(self.device) if self.name.startswith("jax") else nullcontext():
            return pickle.loads(pickle.dumps(value))

    def get(self, result):
        if isinstance(result, tuple):
            return tuple(map(self.get, result))
        if self.name.startswith("numpy"):
            assert type(result) is np.ndarray
            return result
        if self.name == "cupy":
            assert type(result) is self.cupy.ndarray
            return result.get()
        if self.name.startswith("jax"):
            assert isinstance(result, self.jax.Array) and result.devices() == {self.device}
            return np.array(result)
        assert type(result) is self.torch.Tensor and result.device.type == self.device
        return result.numpy(force=True)

    def call(self, function, *arguments, **keywords):
        """Calls with each NumPy array turned into this kind, and turns the results back."""

        def put(value):
            return self.put(value) if isinstance(value, np.ndarray) else value

        keywords = {name: put(value) for name, value in keywords.items()}
        return self.get(function(*map(put, arguments), **keywords, **self.options))


@pytest.fixture(params=["numpy", "numpy-cuda", "torch-cpu", "torch-cuda", "cupy", "jax-cpu", "jax-cuda"])
def kind(request):
    kind = Kind(request.param)
    with kind.jax.enable_x64(True) if request.param.startswith("jax") else nullcontext():
        yield kind


@pytest.fixture(params=["jax-cpu", "jax-cuda"])
def jax_arrays(request):
    """With JAX's default types, of 32 bits."""
    return Kind(request.param)


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def tensors(request):
    return Kind(request.param)


@pytest.fixture(params=["torch-cuda", "cupy"])
def on_gpu(request):
    return Kind(request.param)
