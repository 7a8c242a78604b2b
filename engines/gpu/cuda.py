"""The PyCUDA layer: the primary context, one stream, and page-locked buffers."""

from typing import Any

import numpy as np

from engines.gpu.libraries import CudaUnavailableError, cuda_driver
from engines.layout import Float32


class Cuda:
    """Belongs to the thread that made it. It must be closed there, or PyCUDA aborts the process.

    Where the GPU shares memory with the CPU, as on a Jetson, buffers are mapped and never copied.
    """

    def __init__(self, *, mapped: bool | None = None) -> None:
        self._driver = driver = cuda_driver()
        try:
            driver.init()
            device = driver.Device(0)
            major, minor = device.compute_capability()
            self.gpu = f"{device.name()} (sm_{major}{minor})"
            shares_memory = bool(device.get_attribute(driver.device_attribute.INTEGRATED))
            self._context = device.retain_primary_context()
            self._context.push()
        except driver.Error as error:
            raise CudaUnavailableError(
                f"CUDA does not start ({error}). Check that this user is in the groups video "
                "and render."
            ) from error
        self.mapped = shares_memory if mapped is None else mapped
        self.host: dict[str, Float32] = {}
        self._device_memory: dict[str, Any] = {}
        self._stream: Any = None

    @property
    def stream(self) -> Any:
        self._stream = self._stream or self._driver.Stream()
        return self._stream

    def allocate(self, name: str, shape: tuple[int, ...]) -> int:
        """Make `host[name]`, and return the address at which the GPU finds it."""
        flags = self._driver.host_alloc_flags.DEVICEMAP if self.mapped else 0
        self.host[name] = host = self._driver.pagelocked_empty(shape, np.float32, mem_flags=flags)
        if self.mapped:
            return int(host.base.get_device_pointer())
        self._device_memory[name] = self._driver.mem_alloc(host.nbytes)
        return int(self._device_memory[name])

    def upload(self, name: str, rows: Float32) -> None:
        self.host[name][: len(rows)] = rows
        if not self.mapped:
            memory = self._device_memory[name]
            self._driver.memcpy_htod_async(memory, self.host[name][: len(rows)], self.stream)

    def download(self, name: str, count: int) -> Float32:
        """Wait for the stream, and return a copy of the first rows."""
        if not self.mapped:
            memory = self._device_memory[name]
            self._driver.memcpy_dtoh_async(self.host[name][:count], memory, self.stream)
        self.stream.synchronize()
        return np.array(self.host[name][:count])

    def close(self) -> None:
        # PyCUDA frees each of these with its last reference, and needs the context for that.
        self._device_memory.clear()
        self.host.clear()
        self._stream = None
        self._context.pop()
