"""`kinegate run`: the configured sensors, model and broker joined together."""

from engines.failover import FailoverEngine
from engines.gpu.options import PlanOptions
from gateway.config import Config
from gateway.mqtt.publisher import Publisher
from gateway.recognition.models import Bundles
from gateway.sensors.drivers import DRIVERS
from gateway.sensors.link import Link
from gateway.sensors.radio import Radio, require_adapter
from gateway.sensors.stream import SensorStream
from gateway.station import Station


async def run_daemon(config: Config) -> None:
    radio, links = Radio(), []
    streams: dict[str, list[SensorStream]] = {name: [] for name in config.wearers}
    for name, wearer in config.wearers.items():
        for position, device in wearer.devices.items():
            stream = SensorStream(position, DRIVERS[device.driver]())
            streams[name].append(stream)
            links.append(Link(f"{name} {position}", device.address, stream, radio))
    model = config.model
    bundles = Bundles.load(model.path, model.falls)
    with bundles.engines(FailoverEngine) as engines:
        publisher = Publisher(config.broker, config.gateway)
        station = Station(streams, bundles, engines, publisher)
        await require_adapter()
        if model.backend != "cpu":
            for engine in engines:
                engine.start_gpu(PlanOptions(model.cache, model.precision, len(config.wearers)))
        await station.serve([radio.scan(), *(link.run() for link in links)])
