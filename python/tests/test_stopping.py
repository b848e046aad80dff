"""Ctrl-C during a call, the cap on scratch, and the current GPU."""

import signal
import sys
from contextlib import contextmanager
from types import SimpleNamespace

import numpy as np
import pytest

import nearkin
from nearkin import _devices

pytestmark = pytest.mark.skipif(not hasattr(signal, "setitimer"), reason="there is no timer signal")


@contextmanager
def once_within_a_call(action):
    """Signals arrive all the time, and `action` is done for the first whose handler the compiled half runs.

    Python runs handlers between instructions, so only a call that runs them itself is seen at one instruction twice.
    """
    seen = SimpleNamespace(at=None, has_acted=False)

    def handler(_, frame):
        at = frame.f_globals["__name__"].startswith("nearkin") and (frame, frame.f_lasti)
        earlier, seen.at = seen.at, at
        if at and at == earlier and not seen.has_acted:
            seen.has_acted = True
            action()

    # The handler stays, since a last signal may still be on its way.
    signal.signal(signal.SIGALRM, handler)
    signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
    try:
        yield seen
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        seen.at = None


def ctrl_c():
    raise KeyboardInterrupt


def cloud(count):
    return np.random.default_rng(count).random((count, 3))


# Each of these would run for minutes or more. The few points stay on the calling thread.
@pytest.mark.parametrize("count, reach", [(400, 100.0), (300_000, 4.0)])
def test_ctrl_c_stops_a_search_and_leaves_it_usable(kind, count, reach):
    search = nearkin.Search(kind.put(cloud(count)), 1.0, **kind.options)
    expected = kind.get(search.histogram([0, 0.02])).tolist()
    with pytest.raises(KeyboardInterrupt), once_within_a_call(ctrl_c):
        search.histogram(np.linspace(0, reach, 1000))
    assert kind.get(search.histogram([0, 0.02])).tolist() == expected


def test_ctrl_c_stops_gravity(kind):
    def pair():
        return kind.call(nearkin.gravity, np.eye(3)[:2] * 2**0.5, 1, 0, method="direct", quantities="p")

    stars = kind.put(cloud(4_000_000))
    pair()
    with pytest.raises(KeyboardInterrupt), once_within_a_call(ctrl_c):
        nearkin.gravity(stars, 1, 0, method="direct", **kind.options)
    assert pair() == pytest.approx(-0.5)


def test_a_handler_that_raises_nothing_lets_the_call_go_on():
    # The calls grow until one is long enough for this machine.
    for count in (5000 << doublings for doublings in range(10)):
        with once_within_a_call(lambda: None) as seen:
            counts = nearkin.histogram(cloud(count), np.linspace(0, 2, 1000))
        assert counts.sum() == count * (count - 1) // 2
        if seen.has_acted:
            break
    assert seen.has_acted


def test_the_scratch_that_is_kept_stays_within_its_cap(kind, monkeypatch):
    def kept():
        return sum(cached.bytes for cached in _devices._cache.values())

    nearkin.release_memory()
    monkeypatch.setattr(_devices, "_MOST_HOST_BYTES", 1 << 22)
    monkeypatch.setattr(_devices, "_MOST_OF_A_GPU", 1e-4)
    kind.call(nearkin.neighbor_list, cloud(1000), 0.1)
    assert kept() > 0
    kind.call(nearkin.neighbor_list, cloud(100_000), 0.05)
    assert kept() == 0
    nearkin.release_memory()


def test_cuda_means_the_frameworks_current_gpu(monkeypatch):
    cuda = SimpleNamespace(is_initialized=lambda: True, current_device=lambda: 3)
    monkeypatch.setitem(sys.modules, "torch", SimpleNamespace(cuda=cuda, version=SimpleNamespace(hip=None)))
    assert [_devices.choose_gpu(device, np.zeros((1, 3))) for device in ("cuda", "cuda:1", "cpu")] == [3, 1, None]
    cuda.is_initialized = lambda: False
    cupy = SimpleNamespace(is_available=lambda: True, runtime=SimpleNamespace(getDevice=lambda: 2))
    monkeypatch.setitem(sys.modules, "cupy", SimpleNamespace(cuda=cupy))
    assert _devices.choose_gpu("cuda", np.zeros((1, 3))) == 2
