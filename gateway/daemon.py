"""`kinegate run`: the configured sensors, models and broker joined together."""

from engines.failover import FailoverEngine
from engines.gpu.options import PlanOptions
from gateway.config import Config
from gateway.mqtt.publisher import Publisher
from gateway.recognition.models import Bundles
from gateway.sensors.fleet import Fleet
from gateway.station import Station


async def run_daemon(config: Config) -> None:
    fleet, model = Fleet(config.wearers, config.bluetooth), config.model
    bundles = Bundles.load(model.path, model.falls)
    with fleet.claimed(), bundles.engines(FailoverEngine) as engines:
        station = Station(fleet.streams, bundles, engines, Publisher(config.broker, config.gateway))
        await fleet.radio.require_adapter()
        if model.backend != "cpu":
            for engine in engines:
                engine.start_gpu(PlanOptions(model.cache, model.precision, len(config.wearers)))
        await station.serve(fleet.work())
