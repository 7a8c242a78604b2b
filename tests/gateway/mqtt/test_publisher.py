import subprocess
import time

import pytest

from gateway.config import BrokerConfig
from gateway.events import Event
from gateway.mqtt.publisher import Publisher
from tests.support.servers import wait_until


def publisher_for(broker, **settings):
    return Publisher(BrokerConfig(host="127.0.0.1", port=broker.port, **settings), "hall")


@pytest.fixture
def certificate(tmp_path):
    key, cert = tmp_path / "key.pem", tmp_path / "cert.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    names = ["-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", cert]
    subprocess.run([*request.split(), *names], check=True, capture_output=True)
    return cert, f"certfile {cert}\nkeyfile {key}\n"


def test_events_wait_for_the_broker_and_arrive_in_order(stopped_broker, subscribe):
    publisher = publisher_for(stopped_broker)
    events = [Event("a", "activity", time.monotonic(), {"n": n}) for n in range(50)]
    for event in events:
        publisher.publish(event)
    stopped_broker.start()
    subscriber = subscribe()
    with publisher:
        wait_until(lambda: len(subscriber.payloads("wearer/a/event")) == len(events))
    assert [e["id"] for e in subscriber.objects("wearer/a/event")] == [e.id for e in events]
    assert {message.qos for message in subscriber.messages} == {1}


def test_a_restarted_broker_gets_the_latest_state_back(broker, subscribe):
    with publisher_for(broker) as publisher:
        publisher.retain("kinegate/wearer/a/activity", "walking")
        first = subscribe()
        wait_until(lambda: publisher.keep_up() or first.latest("wearer/a/activity"))
        broker.stop()
        publisher.retain("kinegate/wearer/a/activity", "sitting")
        publisher.retain("kinegate/wearer/a/activity", "lying")
        broker.start()
        second = subscribe()
        wait_until(lambda: publisher.keep_up() or second.latest("wearer/a/activity") == "lying")
        assert subscribe().retained() == {
            "kinegate/gateway/hall/status": "online",
            "kinegate/wearer/a/activity": "lying",
        }


def test_tls_and_a_password_file(stopped_broker, subscribe, certificate, tmp_path, caplog):
    cert, tls = certificate
    users, secret = tmp_path / "users", tmp_path / "secret"
    subprocess.run(["mosquitto_passwd", "-c", "-b", users, "nurse", "hünter2"], check=True)
    stopped_broker.start(f"{tls}password_file {users}")
    subscriber = subscribe(lambda c: (c.tls_set(cert), c.username_pw_set("nurse", "hünter2")))
    login = {"ca_file": cert, "username": "nurse", "password_file": secret}

    secret.write_text("wrong-secret\n")
    with publisher_for(stopped_broker, **login):
        wait_until(lambda: "check username and password" in caplog.text)
    secret.write_text("hünter2\r\n")
    with publisher_for(stopped_broker, **login):
        wait_until(lambda: subscriber.latest("gateway/hall/status") == "online")
    assert "wrong-secret" not in caplog.text


def test_an_untrusted_certificate_is_refused(stopped_broker, certificate, caplog):
    stopped_broker.start(certificate[1] + "allow_anonymous true")
    with publisher_for(stopped_broker, tls=True):
        wait_until(lambda: "CERTIFICATE_VERIFY_FAILED" in caplog.text)


def test_tls_against_a_plain_broker_names_the_setting(broker, caplog):
    with publisher_for(broker, tls=True):
        wait_until(lambda: "set tls = false" in caplog.text)
