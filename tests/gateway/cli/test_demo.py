from rich.console import Console

from gateway.demo.view import DemoPanel
from tests.support.commands import activities, json_lines, recording_text, refusal, run
from tests.support.motion import thinned
from tests.support.servers import free_port


def test_the_embedded_broker_carries_a_wearer_who_is_said_to_be_simulated():
    result = run("demo", "--seconds", 5, "--json")
    events = json_lines(result)
    assert activities(events) == ["walking"]
    assert (events[0]["wearer"], events[0]["simulated"]) == ("demo", True)
    assert "The wearer is simulated" in result.stderr
    assert "WARNING" not in result.stderr


def test_a_recording_plays_to_a_real_broker_and_leaves_nothing_retained(
    day, broker, subscribe, tmp_path
):
    no_gyroscope = {s: v for s, v in thinned(day, end=5).items() if s.kind == "accelerometer"}
    (tmp_path / "walk.csv").write_text(recording_text(no_gyroscope))
    subscriber = subscribe()
    result = run(
        "demo", "--broker", f"127.0.0.1:{broker.port}", "--recording", tmp_path / "walk.csv"
    )
    assert (result.returncode, result.stdout.split()[1]) == (0, "walking")
    assert activities(subscriber.objects("wearer/demo/event")) == ["walking"]
    assert subscribe().retained() == {}


def test_a_bad_or_absent_broker_is_named():
    assert "HOST:PORT" in refusal(run("demo", "--broker", "127.0.0.1:mqtt"))
    result = run("demo", "--broker", f"127.0.0.1:{free_port()}")
    assert result.returncode == 2
    assert "no broker answers" in result.stderr


def test_the_panel_shows_what_came_and_keeps_text_as_text():
    panel, console = DemoPanel("[bold]day.csv"), Console(width=80, record=True)
    panel.show("activity", "lying")
    panel.show("status", '{"monitored": false, "cause": "no_data", "positions": []}')
    panel.show("alerts", '[{"kind": "fall"}]')
    console.print(panel)
    screen = console.export_text()
    assert "[bold]day.csv" in screen
    assert "LYING   not monitored: no_data" in screen
    assert "Open until acknowledged: fall" in screen
