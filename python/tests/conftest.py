"""The kinds of array that tests loop over. A test skips if a package is missing, unless `NEARKIN_REQUIRE` names that.
`cuda` there stands for a GPU, PyTorch and CuPy."""

import importlib.util
import os

import numpy as np
import pytest

REQUIRED = os.environ.get("NEARKIN_REQUIRE", "").split(",")


def need(is_present, what):
    if not is_present:
        if what in REQUIRED or ("cuda" in REQUIRED and what in ("GPU", "torch", "cupy")):
            pytest.fail(f"there is no {what}")
        pytest.skip(f"there is no {what}")


def library(name):
    package = name.split(".")[0]
    need(importlib.util.find_spec(package), package)
    return importlib.import_module(name)


class Kind:
    """Makes arrays of one library on one device, and checks that results are of that kind."""

    def __init__(self, name):
        self.name, self.options, self.is_on_gpu = name, {}, name in ("torch-cuda", "cupy")
        if name == "numpy-cuda":
            need(os.path.exists("/dev/nvidiactl"), "GPU")
            self.options = {"device": "cuda"}
        elif name == "cupy":
            self.cupy = library("cupy")
            need(self.cupy.cuda.is_available(), "GPU")
        elif name != "numpy":
            self.torch, self.device = library("torch"), name.removeprefix("torch-")
            need(self.device == "cpu" or self.torch.cuda.is_available(), "GPU")

    def put(self, values):
        if values is None or self.name.startswith("numpy"):
            return values if values is None else np.array(values)
        if self.name == "cupy":
            return self.cupy.array(values)
        return self.torch.tensor(np.array(values), device=self.device)

    def get(self, result):
        if isinstance(result, tuple):
            return tuple(map(self.get, result))
        if self.name.startswith("numpy"):
            assert type(result) is np.ndarray
            return result
        if self.name == "cupy":
            assert type(result) is self.cupy.ndarray
            return result.get()
        assert type(result) is self.torch.Tensor and result.device.type == self.device
        return result.numpy(force=True)

    def call(self, function, *arguments, **keywords):
        """Calls with each NumPy array turned into this kind, and turns the results back."""

        def put(value):
            return self.put(value) if isinstance(value, np.ndarray) else value

        keywords = {name: put(value) for name, value in keywords.items()}
        return self.get(function(*map(put, arguments), **keywords, **self.options))


@pytest.fixture(params=["numpy", "numpy-cuda", "torch-cpu", "torch-cuda", "cupy"])
def kind(request):
    return Kind(request.param)


@pytest.fixture(params=["torch-cpu", "torch-cuda"])
def tensors(request):
    return Kind(request.param)


@pytest.fixture(params=["torch-cuda", "cupy"])
def on_gpu(request):
    return Kind(request.param)
