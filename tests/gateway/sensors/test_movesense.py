import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from gateway.sensors.drivers.movesense import DATA_UUID, Movesense, encode_data
from gateway.sensors.stream import SensorStream
from gateway.simulation.movesense import SimulatedMovesense

STILL = np.ones((4, 3), np.float32)


def decode(driver, payloads):
    return driver.decode([(0.0, DATA_UUID, payload) for payload in payloads])


def still_packets(*clocks_ms):
    return [encode_data(99, clock_ms, STILL, STILL)[0] for clock_ms in clocks_ms]


def test_values_from_a_real_capture():
    frame = bytes.fromhex(
        "0263159E01005C6E61BD56D29CBD8C2A1DC1EE54E6BDCCD5FEBC8C2A1DC1"
        "48E1FA3F8FC225C0C3F5683F66660640CDCC1CC03E0A573F"
    )
    (burst,) = decode(Movesense(), [frame])
    assert burst.times == pytest.approx([106.005, 106.005 + 1 / 52])
    acceleration = [[-0.05504, -0.07657, -9.82289], [-0.11247, -0.03111, -9.82289]]
    np.testing.assert_allclose(burst.readings["accelerometer"], acceleration, atol=1e-5)
    rate = [[1.96, -2.59, 0.91], [2.10, -2.45, 0.84]]
    np.testing.assert_allclose(burst.readings["gyroscope"], rate, atol=1e-5)


@given(st.sampled_from([1, 2, 4, 8]), st.integers(0, 2**32 - 1), st.data())
def test_encode_then_decode_is_the_identity_also_when_split(count, clock_ms, data):
    values = data.draw(arrays("f4", (2, count, 3), elements=st.floats(-2000, 2000, width=32)))
    driver = Movesense(13 * count)
    parts = encode_data(99, clock_ms, *values)
    assert [len(part) for part in parts] == ([152, 48] if count == 8 else [6 + 24 * count])
    (burst,) = (burst for part in parts for burst in decode(driver, [part]))
    assert burst.times[0] == clock_ms / 1000
    np.testing.assert_array_equal(list(burst.readings.values()), values)


@given(
    st.lists(
        st.binary(max_size=160)
        | st.sampled_from([28, 100, 150]).flatmap(
            lambda size: st.binary(min_size=size, max_size=size).map(b"\x02\x63".__add__)
        )
    )
)
def test_arbitrary_bytes_give_only_finite_samples(payloads):
    stream = SensorStream("wrist", Movesense())
    for arrival, payload in enumerate(payloads):
        stream.receive(DATA_UUID, payload, float(arrival))
    for _, (times, values) in stream.drain():
        assert np.isfinite(times).all()
        assert np.isfinite(values).all()


def test_damaged_packets_are_counted_and_the_rest_kept():
    first, second, third = still_packets(0, 77, 231)
    (not_a_number,) = encode_data(99, 154, STILL * np.nan, STILL)
    driver = Movesense()
    (burst,) = decode(driver, [first, b"", second[:-1], second, second, not_a_number, third])
    assert burst.times[::4] == pytest.approx([0, 0.077, 0.231])
    assert driver.malformed == 3


def test_the_clock_runs_on_through_a_wrap_but_not_a_reboot():
    (burst,) = decode(Movesense(), still_packets(2**32 - 40, 2**32 + 37))
    assert burst.times[4] - burst.times[0] == pytest.approx(0.077)
    before, after = decode(Movesense(), still_packets(9_000_000, 1500))
    assert (before.times[0], after.times[0]) == (9000, 1.5)


def test_the_true_rate_is_taken_from_the_stamps(day):
    sensor = SimulatedMovesense(day, "chest", rate_error=0.04, subscription=(99, 52))
    payloads = [data for n, (_, data) in enumerate(sensor.notifications()) if n % 10]
    (burst,) = decode(Movesense(), payloads)
    assert burst.times[-1] - burst.times[-4] == pytest.approx(3 / 52 / 1.04, rel=1e-3)
