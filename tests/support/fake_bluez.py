"""As much of `org.bluez` as bleak needs, with simulated Movesense sensors in range."""

import asyncio
import threading
import time
from dataclasses import dataclass, field

from dbus_fast import Message, MessageType, Variant
from dbus_fast.aio import MessageBus

from gateway.sensors.drivers.movesense import COMMAND_UUID, DATA_UUID, SERVICE_UUID
from gateway.simulation.link import LossyLink, play
from gateway.simulation.movesense import SimulatedMovesense

ADAPTER_PATH = "/org/bluez/hci0"
ADAPTER, DEVICE = "org.bluez.Adapter1", "org.bluez.Device1"
SERVICE, CHARACTERISTIC = "org.bluez.GattService1", "org.bluez.GattCharacteristic1"
MANAGER = "org.freedesktop.DBus.ObjectManager"
SIGNATURES = {str: "s", bool: "b", int: "n", bytes: "ay", list: "as"}


def variants(properties):
    return {
        name: Variant("o" if name in ("Adapter", "Device", "Service") else SIGNATURES[type(v)], v)
        for name, v in properties.items()
    }


@dataclass
class Peripheral:
    address: str
    sensor: SimulatedMovesense
    link: LossyLink = field(default_factory=LossyLink)
    in_range: bool = True
    connected: bool = False
    notifying: bool = False
    connections: int = 0
    commands: list = field(default_factory=list)
    streaming: asyncio.Task | None = None

    @property
    def path(self):
        return f"{ADAPTER_PATH}/dev_{self.address.replace(':', '_')}"

    @property
    def data_path(self):
        return f"{self.path}/service0010/char0013"

    def gatt_objects(self):
        service = f"{self.path}/service0010"
        command = {"UUID": COMMAND_UUID, "Service": service, "Flags": ["write"], "MTU": 161}
        data = command | {"UUID": DATA_UUID, "Flags": ["notify"]}
        return {
            service: {SERVICE: {"UUID": SERVICE_UUID, "Device": self.path, "Primary": True}},
            f"{service}/char0011": {CHARACTERISTIC: command},
            self.data_path: {CHARACTERISTIC: data},
        }


class FakeBluez:
    """Runs on a thread of its own. The recordings start when the first sensor is subscribed to."""

    def __init__(self, bus_address, peripherals, *, adapter=True, powered=True):
        self.peripherals = peripherals
        self.scanning = False
        self.most_connects_at_once = 0
        self.origin = None
        self._connecting = 0
        self._objects = {}
        if adapter:
            properties = {"Address": "00:11:22:33:44:55", "Powered": powered, "Roles": ["central"]}
            self._objects[ADAPTER_PATH] = {ADAPTER: properties}
        self._tasks = set()
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._wait_for(self._start(bus_address))

    def stop(self):
        self._wait_for(self._stop())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def drop(self, peripheral):
        self._loop.call_soon_threadsafe(self._disconnect, peripheral)

    def go_silent(self, peripheral):
        """Data stops, and nothing says so."""
        self._loop.call_soon_threadsafe(peripheral.streaming.cancel)

    def _wait_for(self, work):
        return asyncio.run_coroutine_threadsafe(work, self._loop).result(10)

    def _spawn(self, work):
        task = self._loop.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def _start(self, bus_address):
        self._bus = await MessageBus(bus_address).connect()
        self._bus.add_message_handler(self._on_message)
        await self._bus.request_name("org.bluez")
        self._spawn(self._advertise())

    async def _stop(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._bus.disconnect()
        await self._bus.wait_for_disconnect()

    def _on_message(self, call):
        if call.message_type != MessageType.METHOD_CALL:
            return None
        peripheral = next((p for p in self.peripherals if call.path.startswith(p.path)), None)
        match call.member:
            case "GetManagedObjects":
                tree = {
                    path: {name: variants(properties) for name, properties in interfaces.items()}
                    for path, interfaces in self._objects.items()
                }
                return Message.new_method_return(call, "a{oa{sa{sv}}}", [tree])
            case "StartDiscovery" if self.scanning:
                return Message.new_error(call, "org.bluez.Error.InProgress", "Already scanning")
            case "StartDiscovery" | "StopDiscovery":
                self.scanning = call.member == "StartDiscovery"
            case "Connect":
                self._spawn(self._connect(peripheral, call))
                return True
            case "Disconnect":
                self._disconnect(peripheral)
            case "StartNotify" | "StopNotify":
                peripheral.notifying = call.member == "StartNotify"
            case "WriteValue":
                self._command(peripheral, bytes(call.body[0]))
            case "SetDiscoveryFilter":
                pass
            case _:
                return None
        return Message.new_method_return(call)

    async def _advertise(self):
        while True:
            for p in self.peripherals:
                if self.scanning and p.in_range and not p.connected:
                    if p.path not in self._objects:
                        name = "Movesense 000000000001"
                        identity = {"Address": p.address, "Alias": name, "Name": name, "UUIDs": []}
                        state = {"Connected": False, "ServicesResolved": False, "Paired": False}
                        self._add(p.path, {DEVICE: {"Adapter": ADAPTER_PATH} | identity | state})
                    self._change(p.path, DEVICE, RSSI=-60)
            await asyncio.sleep(0.05)

    async def _connect(self, peripheral, call):
        self._connecting += 1
        self.most_connects_at_once = max(self.most_connects_at_once, self._connecting)
        await asyncio.sleep(0.03)
        self._connecting -= 1
        if not peripheral.in_range:
            self._bus.send(Message.new_error(call, "org.bluez.Error.Failed", "Host is down"))
            return
        peripheral.connected = True
        peripheral.connections += 1
        self._change(peripheral.path, DEVICE, Connected=True)
        self._bus.send(Message.new_method_return(call))
        for path, interfaces in peripheral.gatt_objects().items():
            self._add(path, interfaces)
        self._change(peripheral.path, DEVICE, ServicesResolved=True)

    def _disconnect(self, peripheral):
        if peripheral.connected:
            peripheral.connected = peripheral.notifying = False
            peripheral.sensor.subscription = None
            if peripheral.streaming:
                peripheral.streaming.cancel()
            self._change(peripheral.path, DEVICE, ServicesResolved=False, Connected=False)
            for path in reversed(peripheral.gatt_objects()):
                body = [path, list(self._objects.pop(path))]
                self._signal("/", MANAGER, "InterfacesRemoved", "oas", body)

    def _command(self, peripheral, data):
        def notify(value):
            if peripheral.notifying:
                self._change(peripheral.data_path, CHARACTERISTIC, Value=value)

        peripheral.commands.append(data)
        notify(peripheral.sensor.command(data))
        if peripheral.streaming:
            peripheral.streaming.cancel()
        self.origin = self.origin or time.monotonic()
        packets = peripheral.sensor.notifications(time.monotonic() - self.origin)
        peripheral.streaming = self._spawn(
            play(peripheral.link.deliver(packets), self.origin, notify)
        )

    def _add(self, path, interfaces):
        self._objects[path] = interfaces
        body = [path, {name: variants(properties) for name, properties in interfaces.items()}]
        self._signal("/", MANAGER, "InterfacesAdded", "oa{sa{sv}}", body)

    def _change(self, path, interface, **changes):
        self._objects[path][interface].update(changes)
        body = [interface, variants(changes), []]
        self._signal(path, "org.freedesktop.DBus.Properties", "PropertiesChanged", "sa{sv}as", body)

    def _signal(self, *parts):
        self._bus.send(Message.new_signal(*parts))
