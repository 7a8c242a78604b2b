"""Stands in for PyCUDA, in any process. It is as strict as the real one about threads and order.

Work on a stream happens only when the stream is synchronised. Faults are files in $GPU_FAULTS.
"""

import itertools
import os
import threading
import weakref
from pathlib import Path
from types import SimpleNamespace

import numpy as np

device_attribute = SimpleNamespace(INTEGRATED=18)
host_alloc_flags = SimpleNamespace(DEVICEMAP=2)

# What happened, in order, and what the real libraries would not have survived.
journal, violations = [], []
by_address = weakref.WeakValueDictionary()
_addresses = itertools.count(0x7000, 0x100)
_current = threading.local()


class Error(Exception):
    pass


def fault(name):
    return Path(os.environ["GPU_FAULTS"], name).exists()


def require_context(action):
    if not getattr(_current, "pushed", False):
        violations.append(f"{action} with no context on this thread")
        raise Error(violations[-1])


class Resource:
    def __init__(self, name):
        require_context(f"making {name}")
        self._name = name
        self.handle = next(_addresses)
        by_address[self.handle] = self
        journal.append(f"make {name}")

    def __del__(self):
        require_context(f"freeing {self._name}")
        journal.append(f"free {self._name}")


def init():
    # A process in which CUDA has failed to start stays so.
    if fault("no-cuda") or "init failed" in journal:
        journal.append("init failed")
        raise Error("cuInit failed: no CUDA-capable device is detected")


class Context:
    def push(self):
        _current.pushed = True
        journal.append("push")

    def pop(self):
        require_context("pop")
        _current.pushed = False
        journal.append("pop")


class Device:
    def __init__(self, number):
        assert number == 0

    def name(self):
        return "Orin double"

    def compute_capability(self):
        return 8, 7

    def get_attribute(self, attribute):
        return {device_attribute.INTEGRATED: int(not fault("discrete"))}[attribute]

    def retain_primary_context(self):
        return Context()


class Stream(Resource):
    def __init__(self):
        super().__init__("stream")
        self.work = []

    def synchronize(self):
        require_context("synchronize")
        work, self.work = self.work, []
        if fault("launch-error"):
            raise Error("cuStreamSynchronize failed: an illegal memory access was encountered")
        for step in work:
            step()


class _Memory(Resource):
    def __init__(self, name, size):
        super().__init__(name)
        self.floats = np.full(size, 1e30, np.float32)


class _DeviceMemory(_Memory):
    def __int__(self):
        return self.handle


class _HostMemory(_Memory):
    def get_device_pointer(self):
        if not self.mapped:
            raise Error("cuMemHostGetDevicePointer failed: invalid argument")
        return self.handle


def mem_alloc(size):
    return _DeviceMemory("device memory", size // 4)


def pagelocked_empty(shape, dtype, order="C", mem_flags=0):
    assert (dtype, order) == (np.float32, "C")
    memory = _HostMemory("host memory", np.prod(shape))
    memory.mapped = mem_flags == host_alloc_flags.DEVICEMAP
    memory.__array_interface__ = memory.floats.reshape(shape).__array_interface__
    return np.asarray(memory)


def memcpy_htod_async(dest, src, stream):
    journal.append("copy")
    stream.work.append(lambda: np.copyto(dest.floats[: src.size], src.ravel()))


def memcpy_dtoh_async(dest, src, stream):
    journal.append("copy")
    stream.work.append(lambda: np.copyto(dest, src.floats[: dest.size].reshape(dest.shape)))
