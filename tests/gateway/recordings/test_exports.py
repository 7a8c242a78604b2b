import shlex
import tracemalloc
from datetime import datetime

import numpy as np
import pytest

from engines.errors import KinegateError
from gateway.recordings import csv_table
from gateway.recordings.exports import showcase
from gateway.recordings.exports.convert import convert
from gateway.recordings.reader import open_recording, read_recording
from tests.support import exports

TIMES = np.arange(200) / 50
RANDOM = np.random.default_rng(0)
MOTION = TIMES, RANDOM.normal((1, 9, 3), 0.5, (200, 3)), RANDOM.normal(0, 50, (200, 3))
LOCAL, UNIX, NEITHER = "2027-03-04T10:00:00", exports.UNIX, 0
# The app's name, whether it has a gyroscope, and what is known of the start.
FORMS = {
    "axivity": ("Axivity", True, LOCAL),
    "axivity_in_seconds": ("Axivity", False, UNIX),
    "axivity_with_header": ("Axivity", False, LOCAL),
    "empatica": ("Empatica E4", False, UNIX),
    "metabase": ("MetaBase", True, f"{LOCAL}-05:00"),
    "metabase_on_ios": ("MetaBase", True, f"{LOCAL}-05:00"),
    "movella_dot": ("Movella DOT", True, f"{LOCAL}-05:00"),
    "phyphox": ("phyphox", True, NEITHER),
    "phyphox_on_android": ("phyphox", True, NEITHER),
    "polar": ("Polar Sensor Logger", True, LOCAL),
    "sensor_logger": ("Sensor Logger", True, UNIX),
    "sensor_logger_with_names": ("Sensor Logger", True, UNIX),
    "showcase": ("Movesense Showcase", True, UNIX),
    "showcase_in_one_object": ("Movesense Showcase", True, UNIX),
}
SAVED_AS = {
    "exported": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "empty rows": lambda text: text.replace("\n", "\n\n"),
}


@pytest.fixture
def save(tmp_path):
    def in_folder(files, change=lambda text: text):
        (folder := tmp_path / "my export").mkdir(exist_ok=True)
        for name, text in files.items():
            (folder / name).write_bytes(change(text).encode())
        return [folder / name for name in files]

    return in_folder


@pytest.fixture
def converted(tmp_path):
    def to_file(paths):
        (tmp_path / "out.csv").write_text("".join(convert(paths, "ankle")))
        return tmp_path / "out.csv"

    return to_file


@pytest.fixture
def in_small_parts(monkeypatch):
    monkeypatch.setattr(csv_table, "_HEAD_BYTES", 1000)
    monkeypatch.setattr(csv_table, "_PART_BYTES", 2999)
    monkeypatch.setattr(showcase, "_PART_BYTES", 2999)


@pytest.mark.usefixtures("in_small_parts")
@pytest.mark.parametrize("saved", SAVED_AS)
@pytest.mark.parametrize("form", FORMS)
def test_an_export_gives_back_the_motion_and_its_start(save, converted, form, saved):
    _, has_gyroscope, start = FORMS[form]
    file = converted([save(getattr(exports, form)(*MOTION), SAVED_AS[saved])[0].parent])
    recording = read_recording(file).recording
    assert (
        list(recording) == [("ankle", "accelerometer"), ("ankle", "gyroscope")][: 1 + has_gyroscope]
    )
    for (times, values), expected in zip(recording.values(), MOTION[1:], strict=False):
        np.testing.assert_allclose(times, TIMES, atol=2e-6)
        np.testing.assert_allclose(values, expected, atol=1e-3)
    with open_recording(file) as (_, origin, zone):
        written = datetime.fromtimestamp(origin, zone).isoformat() if zone else origin
    assert written == (f"{LOCAL}+00:00" if start == LOCAL else start)


@pytest.mark.parametrize("form", FORMS)
def test_given_as_a_recording_it_is_named_with_the_command(save, form):
    path = save(getattr(exports, form)(*MOTION))[0]
    with pytest.raises(KinegateError, match=f"an export from {FORMS[form][0]}") as refusal:
        read_recording(path)
    command = shlex.split(str(refusal.value).rpartition(": ")[2])
    assert command[:5] == ["kinegate", "convert", "--position", "chest", str(path)]


@pytest.mark.usefixtures("in_small_parts")
def test_files_at_two_rates_keep_their_own_times(save, converted):
    slow = exports.metabase(*(column[:150:2] for column in MOTION))
    name = "a_Accelerometer_50Hz.csv"
    recording = read_recording(converted(save(exports.metabase(*MOTION) | {name: slow[name]})))[0]
    for (times, _), expected in zip(recording.values(), (TIMES[:150:2], TIMES), strict=True):
        np.testing.assert_allclose(times, expected, atol=2e-6)


def test_lost_packets_leave_a_gap_and_a_cut_one_is_named(save, converted, caplog):
    def damaged(text):
        lines = text.splitlines()
        return "\n".join(lines[:10] + lines[20:])[:-30]

    recording = read_recording(converted(save(exports.showcase(*MOTION), damaged))).recording
    for times, _ in recording.values():
        np.testing.assert_allclose(times, np.r_[TIMES[:40], TIMES[80:-4]], atol=2e-6)
    assert "left out 1 packets" in caplog.text


def test_a_last_row_cut_short_is_left_out(save, converted, caplog):
    paths = save(exports.polar(*MOTION), lambda text: text[:-30])
    assert [len(times) for times, _ in read_recording(converted(paths))[0].values()] == [199, 199]
    assert "line 201: left out the last row" in caplog.text


def only(name, files, renamed=None):
    return {renamed or name: files[name]}


LOGGER, POLAR = exports.sensor_logger(*MOTION), exports.polar(*MOTION)
LATER = exports.polar(TIMES + 3600, *MOTION[1:])
DOT = exports.movella_dot(*MOTION)
TILTING = exports.G * np.c_[np.sin(TIMES), 0 * TIMES, np.cos(TIMES)]
GRAVITY_ALONE = exports.sensor_logger(TIMES, TILTING, MOTION[2])


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (exports.movella_dot(*MOTION, name="FreeAcc"), "FreeAcc has no gravity"),
        (only("Accelerometer.csv", LOGGER), "Only TotalAcceleration.csv"),
        (only("Accelerometer.csv", LOGGER, "walk.csv"), "no acceleration with gravity"),
        (only("Gravity.csv", LOGGER), "no acceleration with gravity"),
        (only("TotalAcceleration.csv", GRAVITY_ALONE, "walk.csv"), "no acceleration with gravity"),
        ({"a.txt": POLAR["a_ACC.txt"] + "Total;9e18;900;900;900\n;;;;\n"}, "'Total', is no sample"),
        ({"a.csv": DOT["a.csv"] + "Mittelwert" + ",4294967295" * 10 + ",\n"}, "is no sample"),
        (only("a_GYRO.txt", POLAR), "ends in ACC.txt"),
        (exports.axivity(TIMES, MOTION[1] * 9.8, MOTION[2]), "no acceleration with gravity"),
        (POLAR | only("a_ACC.txt", LATER, "b_ACC.txt"), "one recording at a time"),
        (POLAR | only("a_GYRO.txt", LATER), "does not begin with"),
        (exports.polar(TIMES % 3, *MOTION[1:]), "line 152: time runs backwards"),
        (exports.polar(TIMES // 2, *MOTION[1:]), "If a spreadsheet has rounded"),
        ({"a.txt": POLAR["a_ACC.txt"].replace(";599616000020000000;", ";;")}, "line 3: the time"),
        ({"a.csv": "t,x,y,z\n" + exports.axivity_in_seconds(*MOTION)["ax3.csv"]}, "not an export"),
        ({"a.txt": POLAR["a_ACC.txt"].replace("2027-03-04T", "04/03/2027 ")}, "its first row"),
        ({"a.csv": "2027-03-04 10:00:00.000,high,0,0\n2027-03-04 10:00:00.020,1,0,0\n"}, "line 1"),
        ({"a.csv": "epoch (ms),time (01:00),x-axis (g),y-axis (g),z-axis (g)\n"}, "no rows"),
        ({"a.csv": ""}, "not an export"),
        ({"a.json": '{"Timestamp":1,"ArrayAcc":[{"x":1,"y":2}]}'}, "lacks"),
        ({"a.json": '{"Timestamp":1,"ArrayAcc":[{"x":high}]}'}, "damaged"),
    ],
)
def test_what_would_give_a_wrong_recording_is_refused(save, files, message):
    with pytest.raises(KinegateError, match=message):
        list(convert(save(files), "chest"))


@pytest.mark.parametrize("form", ["phyphox", "showcase_in_one_object"])
def test_a_long_export_is_never_held_in_memory(save, monkeypatch, form):
    monkeypatch.setattr(csv_table, "_PART_BYTES", 20_000)
    monkeypatch.setattr(showcase, "_PART_BYTES", 20_000)
    count = 30_000
    motion = np.arange(count) / 50, *(np.resize(values, (count, 3)) for values in MOTION[1:])
    paths = save(getattr(exports, form)(*motion))[:2]
    next(parts := convert(paths, "chest"))
    tracemalloc.start()
    assert sum(part.count("\n") for part in parts) >= count
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < paths[0].stat().st_size / 2
