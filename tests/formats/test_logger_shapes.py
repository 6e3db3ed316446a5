"""The same 40 readings, laid out in the ways that loggers and plant software lay them out."""

# ruff: noqa: E501

from datetime import UTC, datetime, timedelta

import numpy as np
import pytest

START = datetime(2024, 3, 25, 13, 58, tzinfo=UTC)
MOMENTS = [START + timedelta(seconds=10 * i) for i in range(40)]
A = [round(20.25 + 0.5 * i, 2) for i in range(40)]
B = [round(61.5 - 0.25 * i, 2) for i in range(40)]


def rows(template):
    return "".join(
        template.format(
            n=i + 1, t=t, a=a, b=b, s=10 * i, ac=f"{a:.2f}".replace(".", ","), bc=f"{b:.2f}".replace(".", ","),
            unix=int(t.timestamp()), serial=t.timestamp() / 86400 + 25569, once="4711" * (i == 0),
        ) + "\n"
        for i, (t, a, b) in enumerate(zip(MOMENTS, A, B, strict=True))
    )  # fmt: skip


ISO = "{t:%Y-%m-%d %H:%M:%S}"
# name: (text, the two channels' names, their unit)
DATED = {
    "settings table, milliseconds column and unit row": (
        'Vendor,"ACME"\nModel,"L840"\nSampling interval,10s\nTotal data points,40\nStart time,2024-03-25,13:58:00\n'
        "End time,2024-03-25,14:04:30\nAMP settings\nCH,Signal name,Input,Range,Filter,Span,,\n"
        'CH1,"In",TEMP,TC_K,Off,2000.0,-200.0,degC\nCH2,"Out",TEMP,TC_K,Off,2000.0,-200.0,degC\nData\n'
        "Number,Date&Time,ms,CH1,CH2,Alarm1-10,AlarmOut\nNO.,Time,ms,degC,degC,A1234567890,A1234\n"
        + rows("{n},{t:%Y/%m/%d %H:%M:%S},  0,+ {a},+ {b},LLLLLLLLLL,LLLL"),
        ("CH1", "CH2"), "°C",
    ),
    "a unit column after each value": (
        "Place,Date,Time,Value,Unit,Value,Unit\n" + rows("{n},{t:%Y/%m/%d},{t:%H:%M:%S},{a:08.2f},DEGREE C,{b:08.2f},DEGREE C"),
        ("Value", "Value #2"), "°C",
    ),
    "serial number on the first row only": (
        "Cellar,Time,Celsius(°C),Probe(°C),Serial Number\n" + rows("{n}," + ISO + ",{a},{b},{once}").replace(",\n", "\n"),
        ("Celsius(°C)", "Probe(°C)"), "°C",
    ),
    "summary above, date and time apart, decimal commas": (
        "Gerätename: Logger 7;;;\nStartzeit: 25.03.2024 13:58:00;;Minimum;Maximum;Mittelwert\n"
        "Endzeit: 25.03.2024 14:04:30;K1 °C;20,25;39,75;30,00\nMesspunkte: 40;K2 °C;51,75;61,50;56,6\n\n"
        "id;Datum;Uhrzeit;K1[°C];K2[°C];\n" + rows("{n};{t:%d.%m.%Y};{t:%H:%M:%S};{ac};{bc};"),
        ("K1[°C]", "K2[°C]"), "°C",
    ),
    "units after the numbers, and a footer": (
        "Reading,Start Time,Duration,Probe 1,Probe 2,Stop Time\n"
        + rows("{n},{t:%m/%d/%Y %I:%M:%S %p},0:00:10.0,{a} °F,{b} °F,{t:%m/%d/%Y %I:%M:%S %p}") + "\nLogging stopped\n",
        ("Probe 1", "Probe 2"), "°F",
    ),
    "quoted header rows with units and processing": (
        '"TOA5","Mast","CR6","1","OS9","CPU:a.cr6","7","Table1"\n"TIMESTAMP","RECORD","Air","Soil"\n'
        '"TS","RN","Deg C","Deg C"\n"","","Avg","Avg"\n' + rows('"' + ISO + '",{n},{a},{b}'),
        ("Air", "Soil"), "°C",
    ),
    "merged group cells above the names": (
        ",Motor,,Pump,\nTime,Temp,Current,Temp,Current\n,°C,A,°C,A\n" + rows(ISO + ",{a},1,{b},2"),
        ("Temp Motor", "Temp Pump"), "°C",
    ),
    "separator line and epoch milliseconds": (
        'sep=,\n"Time","in","out"\n' + rows("{unix}000,{a} °C,{b} °C"), ("in", "out"), "°C",
    ),
    "numbers as names": ("Time,101,102\n" + rows(ISO + ",{a},{b}"), ("101", "102"), None),
    "no header": (rows(ISO + ",{a},{b}"), ("column 2", "column 3"), None),
    "comment lines": (
        "# rig 4, 2024-03-25\n# gain 2\n# time,t_in,t_out\n" + rows("{unix}.0,{a},{b}"), ("t_in", "t_out"), None,
    ),
    "time last": ("t1|t2|when\n" + rows("{a}|{b}|{t:%Y%m%dT%H%M%S}"), ("t1", "t2"), None),
    "spreadsheet serials": ("Date\tt1\tt2\n" + rows("{serial:.9f}\t{a}\t{b}"), ("t1", "t2"), None),
    "calendar columns": (
        "Year,Month,Day,Hour,Minute,Second,t1,t2\n" + rows("{t:%Y,%m,%d,%H,%M,%S},{a},{b}"), ("t1", "t2"), None,
    ),
    "single spaces": ("Date Time t1 (C) t2 (C)\n" + rows(ISO + " {a} {b}"), ("t1 (C)", "t2 (C)"), "°C"),
    "fixed width": (
        "Time stamp            Inlet temp   Outlet temp\n-------------------   ----------   -----------\n"
        + rows(ISO + "   {a:10.2f}   {b:11.2f}"),
        ("Inlet temp", "Outlet temp"), None,
    ),
    "a time column for each channel": (
        '"In Time";"In ValueY";"Out Time";"Out ValueY"\n' + rows("{t:%d.%m.%Y %H:%M:%S};{ac};{t:%d.%m.%Y %H:%M:%S};{bc}"),
        ("In ValueY", "Out ValueY"), None,
    ),
    "long, interleaved, with units and quality": (
        "Timestamp,Tag,Value,Units,Quality\n" + rows(ISO + ",TT101.PV,{a},degC,Good\n" + ISO + ",TT102.PV,{b},degC,Good"),
        ("TT101.PV", "TT102.PV"), "°C",
    ),
    "long, one entity after another": (
        "entity_id,state,last_changed\n" + rows("sensor.a,{a},{t:%Y-%m-%dT%H:%M:%S}.000Z")
        + rows("sensor.b,{b},{t:%Y-%m-%dT%H:%M:%S}.000Z") + "switch.pump,on,2024-03-25T13:58:00.000Z\n",
        ("sensor.a", "sensor.b"), None,
    ),
    "long, annotated, with constant time columns": (
        "#group,false,false,true,true,false,false,true,true\n"
        "#datatype,string,long,dateTime:RFC3339,dateTime:RFC3339,dateTime:RFC3339,double,string,string\n"
        "#default,_result,,,,,,,\n,result,table,_start,_stop,_time,_value,_field,_measurement\n"
        + rows(",,0,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,{t:%Y-%m-%dT%H:%M:%SZ},{a},t_in,rig")
        + rows(",,1,2024-03-01T00:00:00Z,2024-04-01T00:00:00Z,{t:%Y-%m-%dT%H:%M:%SZ},{b},t_out,rig"),
        ("t_in", "t_out"), None,
    ),
    "long, with a validity flag and a second clock": (
        '"VarName";"TimeString";"VarValue";"Validity";"Time_ms"\n'
        + rows('"In";"{t:%d.%m.%Y %H:%M:%S}";{ac};1;45376{n:06},5\n"Out";"{t:%d.%m.%Y %H:%M:%S}";{bc};1;45376{n:06},5'),
        ("In", "Out"), None,
    ),
    "long, numbered sensors with two quantities": (
        "time,sensor_id,temp,rh\n" + rows(ISO + ",1,{a},40\n" + ISO + ",2,{b},41"), ("1 temp", "2 temp"), None,
    ),
    "long, under names that say nothing": (
        "when,what,x\n" + rows(ISO + ",left,{a}\n" + ISO + ",right,{b}"), ("left x", "right x"), None,
    ),
    "blanks where channels take turns": (
        "Time,a,b\n" + rows(ISO + ",{a},\n" + ISO + ",,{b}"), ("a", "b"), None,
    ),
    "historian with month names": (
        "Tag,TI-1,TI-2\nDescription,Feed temperature,Drain temperature\nUnits,DEG F,DEG F\n" + rows("{t:%d-%b-%y %H:%M:%S},{a},{b}"),
        ("TI-1", "TI-2"), "°F",
    ),
    "units on the time's row, names above them": (
        "Instrument,Name=,R61\n,Zone 1,Zone 2\n,0 - 100,0 - 100\nDate/Time,°C,°C\n" + rows(ISO + ",{a},{b}"),
        ("Zone 1", "Zone 2"), "°C",
    ),
    "a unit column before each value": (
        "Date/Time,Unit,a,b,Unit\n" + rows(ISO + ",F,{a},{b},F"), ("a", "b"), "°F",
    ),
    "long, with no header": (rows("p," + ISO + ",{a}") + rows("q," + ISO + ",{b}"), ("p", "q"), None),
    "AM and PM in a column of their own": (
        "Date,Time,AM/PM,t1,t2\n" + rows("{t:%m/%d/%Y,%I:%M:%S,%p},{a},{b}"), ("t1", "t2"), None,
    ),
}  # fmt: skip
ELAPSED = {
    "channel settings as header rows": (
        '"File name","AUTO0001.CSV","V 1.00"\n"Title comment",""\n"Trigger Time","\'24-03-25 13:58:00"\n'
        '"CH","CH-1-1","CH-1-2",\n"Mode","Tc","Tc",\n"Range","2000C","2000C",\n"Comment","","",\n'
        '"Scaling","Off","Off",\n"Ratio"," 1.00000E+00"," 1.00000E+00",\n"Offset"," 0.00000E+00"," 0.00000E+00",\n'
        '"Time","1-1[C]","1-2[C]","Event",\n' + rows("{s:.9E}, {a:.5E}, {b:.5E},0,"),
        ("1-1[C]", "1-2[C]"), "°C",
    ),
    "milliseconds": ("millis,t1,t2\n" + rows("{s}000,{a},{b}"), ("t1", "t2"), None),
    "unit row for the time": ("t,t1,t2\nms,K,K\n" + rows("{s}000,{a},{b}"), ("t1", "t2"), "K"),
    "a frame's index first": (",time_s,t1,t2\n" + rows("{n},{s},{a},{b}"), ("t1", "t2"), None),
    "serial monitor": (rows("{t:%H:%M:%S}.125 -> {a},{b}"), ("column 2", "column 3"), None),
    "time of day": ("Time,t1,t2\n" + rows("{t:%I:%M:%S %p},{a},{b}"), ("t1", "t2"), None),
    "minutes and seconds that wrap": ("Time,t1,t2\n" + rows("{t:%M:%S}.0,{a},{b}"), ("t1", "t2"), None),
    "interval in the preamble": ("Sample interval: 10 s\n\nNo,t1,t2\n" + rows("{n},{a},{b}"), ("t1", "t2"), None),
}  # fmt: skip


@pytest.mark.parametrize("shape", [*DATED, *ELAPSED])
def test_the_readings_come_out_the_same(shape, read_text, remarks):
    text, names, unit = (DATED | ELAPSED)[shape]
    log = read_text(text)
    assert set(names) <= set(log.channels)
    np.testing.assert_array_equal([log[name] for name in names], [A, B])
    np.testing.assert_allclose(log.time - log.time[0], np.arange(40) * 10, atol=2e-3)
    assert [log.units.get(name) for name in names] == [unit, unit]
    assert log.clock.dated == (shape in DATED)
    assert shape in ELAPSED or log.time[0] == START.timestamp()
    assert not remarks


@pytest.mark.parametrize("line_end", ["\r\n", "\r", "\r\r\n"])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "utf-16-be", "cp1252"])
def test_encodings_and_line_ends(encoding, line_end, read_text):
    log = read_text(("Zeit;Kühler (°C);Außen (°C)\n" + rows("{s};{ac};{bc}")).replace("\n", line_end), encoding)
    assert log.channels == ["Kühler (°C)", "Außen (°C)"]
    assert list(log["Kühler"]) == A


def test_another_code_page_is_named_by_option(read_text):
    log = read_text("時刻,温度1(℃),温度2(℃)\n" + rows(ISO + ",{a},{b}"), "cp932", encoding="cp932")
    assert log.units == {"温度1(℃)": "°C", "温度2(℃)": "°C"}


def test_real_loggers(public_data):
    import json

    from thermotwin.formats.reader import read

    for name, right in json.loads((public_data / "loggers/expected.json").read_text(encoding="utf-8")).items():
        log = read(public_data / "loggers" / name)
        found = [values[np.isfinite(values)] for values in log.columns.values()]
        assert any(len(v) == right["readings"] and abs(v.mean() - right["mean"]) < 1e-4 for v in found), name
        assert log.time[-1] - log.time[0] == pytest.approx(right["duration_s"], abs=2 * right["step_s"]), name
