import pytest
from hypothesis import given
from hypothesis import strategies as st

from thermotwin.core.names import distinct, is_temperature, match, units_of

UNITS = {
    "T1 (degC)": "°C", "Oil [°F]": "°F", "INV(℃)": "°C", "Temp, °F (LGR S/N: 1)": "°F", "Ch1_Min_°C": "°C",
    "temp_f": "°F", "oil/°C": "°C", "T1 (Â°C)": "°C", "Inlet deg C": "°C", "power_w": "W", "Time (min)": "min",
    "Thermocouple (mV)": "mV", "Phase C": None, "Temp Min": None, "Temp (A)": None, "Temp Zone C": None, "T (K)": "K",
}  # fmt: skip


@pytest.mark.parametrize("name", UNITS)
def test_units_in_names(name):
    assert units_of([name]).get(name) == UNITS[name]


def test_letters_in_a_series_are_labels():
    assert units_of(["Temp_A", "Temp_B", "Temp_C", "Temp_F"]) == {}


@pytest.mark.parametrize("name", ["T1", "tc_3", "t_in", "ModTemp1", "Öltemperatur", "Température", "温度1", "PT100_2"])
def test_temperatures_by_name(name):
    assert is_temperature(name)


@pytest.mark.parametrize("name", ["time", "attempts", "torque", "temp_alarm", "Thermistor_ID", "Temps", "thermostat"])
def test_other_names(name):
    assert not is_temperature(name)


def test_names_match_despite_case_spaces_and_temperature_unit():
    found = match(["t_in (°C)", "Oil Temp", "gone"], [" OILTEMP", "T in [°F]"])
    assert found == {"t_in (°C)": "T in [°F]", "Oil Temp": " OILTEMP"}


@pytest.mark.parametrize(
    ("wanted", "available"), [("Power (W)", ["Power (kW)"]), ("t1", ["T1 (C)", "T1 (F)"]), ("+BUS", ["-BUS"])]
)
def test_a_doubtful_counterpart_is_none(wanted, available):
    assert match([wanted], available) == {}


@given(st.lists(st.text("aA #2(C)", max_size=5)), st.lists(st.text("aA #2(C)", max_size=5)))
def test_no_name_is_used_twice(wanted, available):
    found = match(wanted, available)
    assert len(set(found.values())) == len(found) and set(found.values()) <= set(available)
    assert len(set(distinct(wanted))) == len(wanted)


def test_a_name_that_ends_in_its_unit_matches_itself_with_the_unit_added():
    assert match(["output_kw"], ["output_kw (kW)"]) == {"output_kw": "output_kw (kW)"}
