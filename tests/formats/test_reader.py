import gzip
import zipfile
from datetime import UTC, date, datetime, time, timedelta

import numpy as np
import polars as pl
import pytest
import xlsxwriter
from numpy.testing import assert_allclose, assert_array_equal

from thermotwin.core.errors import InputError
from thermotwin.formats import binary, delimited, reader
from thermotwin.formats.history import joined
from thermotwin.formats.reader import read, read_all, read_chunks

NAN = np.nan


def unix(*parts):
    return datetime(*parts, tzinfo=UTC).timestamp()


def table(stamps, header="time,t1", separator=","):
    return header + "\n" + "".join(f"{stamp}{separator}{20 + i}.5\n" for i, stamp in enumerate(stamps))


def hourly(layout, start, count):
    return [(start + timedelta(hours=i)).strftime(layout) for i in range(count)]


@pytest.mark.parametrize(
    "layout", ["%d/%m/%Y %H:%M", "%m/%d/%Y %H:%M", "%y/%m/%d %H:%M", "%d.%m.%y %H:%M", "%m-%d-%y %H:%M"]
)
def test_continuity_decides_the_order_of_day_and_month(layout, read_text, remarks):
    log = read_text(table(hourly(layout, datetime(2024, 3, 4), 60)))
    assert_array_equal(log.time, unix(2024, 3, 4) + 3600 * np.arange(60))
    assert not remarks


def test_the_order_is_decided_from_beyond_the_sample(read_text):
    moments = [datetime(2024, 3, 4, 20) + timedelta(seconds=2 * i) for i in range(8000)]
    assert read_text(table(f"{t:%d/%m/%Y %H:%M:%S}" for t in moments)).time[0] == unix(2024, 3, 4, 20)


def test_a_single_ambiguous_day_is_said_aloud_and_can_be_overridden(read_text, remarks):
    text = table(hourly("%d/%m/%Y %H:%M", datetime(2024, 3, 4), 5))
    assert read_text(text).time[0] == unix(2024, 4, 3)
    assert "--date-order" in remarks.pop()
    assert read_text(text, date_order="dmy").time[0] == unix(2024, 3, 4)
    assert not remarks


def test_daily_files_settle_each_others_dates_and_form_one_history(tmp_path, remarks):
    for day, name in ((4, "c"), (5, "a"), (6, "b")):
        (tmp_path / f"{name}.csv").write_text(table(hourly("%d/%m/%Y %H:%M", datetime(2024, 3, day), 24)))
    (tmp_path / "readme.txt").write_text("Logs of the oven.\n")
    log = read(tmp_path, remark=remarks.append)
    assert_array_equal(log.time, unix(2024, 3, 4) + 3600 * np.arange(72))
    assert len(remarks) == 1 and "readme.txt" in remarks[0]


def test_offsets_in_the_values_carry_a_log_through_daylight_saving(read_text):
    log = read_text(table(["2024-10-27T02:30:00+02:00", "2024-10-27T02:00:00+01:00", "2024-10-27T02:30:00+01:00"]))
    assert_array_equal(log.time, unix(2024, 10, 27, 0, 30) + 1800 * np.arange(3))
    assert log.clock.text(log.time[0]) == "2024-10-27 02:30:00+02:00"


def test_an_offset_can_be_given(read_text):
    log = read_text(table(["2024-01-20 10:00", "2024-01-20 11:00"]), utc_offset="-08:00")
    assert (log.time[0], log.clock.offset_s) == (unix(2024, 1, 20, 18), -8 * 3600)


def test_a_clock_that_steps_back_stays_as_written(read_text):
    assert list(read_text(table([0, 10, 20, 30, 10, 20, 30, 40])).time) == [0, 10, 20, 30, 10, 20, 30, 40]


def test_a_time_of_day_passes_midnight(read_text):
    assert list(read_text(table(["23:59:50", "00:00:00", "00:00:10"])).time) == [86390, 86400, 86410]


def test_midnight_may_be_written_as_a_bare_date(read_text):
    log = read_text(table(["3/24/2024 23:00", "3/25/2024", "3/25/2024 1:00"]))
    assert list(np.diff(log.time)) == [3600, 3600]


def test_newest_first_is_reversed_and_shuffled_is_sorted(read_text, remarks):
    assert list(read_text(table([30, 20, 10]))["t1"]) == [22.5, 21.5, 20.5]
    assert not remarks
    assert list(read_text(table(np.random.default_rng(0).permutation(50))).time) == list(range(50))
    assert "sorted" in remarks[0]


def test_rows_whose_seconds_were_dropped_are_spread(read_text):
    moments = [datetime(2024, 3, 25, 10, 0, 30) + timedelta(seconds=10 * i) for i in range(40)]
    log = read_text(table(f"{t:%Y-%m-%d %H:%M}" for t in moments))
    assert_allclose(log.time, unix(2024, 3, 25, 10, 0, 30) + 10 * np.arange(40), rtol=0, atol=1e-6)


def test_words_and_sentinels_are_missing_readings(read_text):
    cells = ["21.5", "OPEN", "+OVER", "-9999", "9.9E+37", "#N/A", "", "-127", "inf", "---", "85", "0"]
    text = "time,T1 (C),power\n" + "".join(f"{i},{cell},-127\n" for i, cell in enumerate(cells))
    log = read_text(text)
    assert_array_equal(log["T1"], [21.5, *[NAN] * 9, 85, 0])
    assert set(log["power"]) == {-127}
    assert np.isnan(read_text(text, missing=[85])["T1"][10])
    assert read_text(text, keep_sentinels=True)["T1"][7] == -127


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["999,5", "1.234,5", "1.235"], [999.5, 1234.5, 1235]),
        (["999.5", "1,234.5", "1,235"], [999.5, 1234.5, 1235]),
        (["1 234,5", "1'234,5", "−3,5"], [1234.5, 1234.5, -3.5]),
        (["7,870", "7,970", "8,045"], [7.87, 7.97, 8.045]),
        (["900 W", "1.2 kW", "950 W"], [900, 1200, 950]),
        (["(1.5)", "2.5-", "３.５"], [-1.5, -2.5, 3.5]),
        (["on", "OFF", "On"], [1, 0, 1]),
    ],
)
def test_numbers_as_people_write_them(cells, values, read_text):
    assert list(read_text("time;x\n" + "".join(f"{i};{cell}\n" for i, cell in enumerate(cells)))["x"]) == values


def test_a_thousands_point_far_down_a_decimal_comma_file(read_text):
    assert read_text("time;x\n" + "".join(f"{i};9,5\n" for i in range(3000)) + "3000;1.234\n")["x"][-1] == 1234


def test_a_comma_that_fits_both_meanings_is_said_aloud(read_text, remarks):
    text = 'time,x\n0,"1,234"\n1,"1,250"\n'
    read_text(text)
    assert "--decimal" in remarks[0]
    assert list(read_text(text, decimal=".")["x"]) == [1234, 1250]


def test_status_words_become_codes_and_are_no_tags(read_text):
    log = read_text("time,value,mode\n0,20,idle\n1,21,idle\n2,22,heat\n3,23,\n")
    assert log.states == {"mode": ("idle", "heat")}
    assert_array_equal(log["mode"], [0, 0, 1, NAN])


def test_blank_ragged_and_repeated_rows(read_text, remarks):
    log = read_text('time,a,b\n0,1,2\n\n1,3\n,,\npaused 5" valve\ntime,a,b\n2,5,6\n3,7,8\n4,9,10\nMean,5,6\n')
    assert_array_equal([log.time, log["b"]], [[0, 1, 2, 3, 4], [2, NAN, 6, 8, 10]])
    assert len(remarks) == 1 and "line 11" in remarks[0]


def test_a_row_with_no_readings_is_kept_even_with_a_remark(read_text):
    lines = [f"{i},,sensor fault" if 20 <= i < 23 else f"{i},20.5," for i in range(40)]
    assert np.isnan(read_text("time,t1,note\n" + "\n".join(lines) + "\n")["t1"]).sum() == 3


def test_a_slow_channel_is_held_but_dropouts_are_not(read_text):
    drops = np.random.default_rng(0).random(100) < 0.5
    lines = [f"{i},20,{'' if i % 10 else i},{'' if drops[i] else 5}" for i in range(100)]
    log = read_text("time,fast,slow,loose\n" + "\n".join(lines) + "\n")
    assert_array_equal(log["slow"], np.arange(100) // 10 * 10)
    assert_array_equal(np.isnan(log["loose"]), drops)


def test_in_a_long_table_a_tag_that_falls_silent_or_is_bad_has_no_reading(read_text):
    lines = [f"{i},a,1,{'Bad' if i == 5 else 'Good'}" for i in range(30)] + [f"{i}.2,b,2,Good" for i in range(10)]
    log = read_text("time,tag,value,quality\n" + "\n".join(lines) + "\n")
    assert list(np.flatnonzero(np.isnan(log["a"]))) == [5]
    assert_array_equal(log["b"], [2] * 13 + [NAN] * 17)


@pytest.mark.parametrize("end", ["9,4", "9,41.5,4", "9,41.5,42."])
def test_a_last_line_cut_short_is_left_out_aloud(end, read_text, remarks):
    assert len(read_text("time,a,b\n" + "".join(f"{i},41.5,42.5\n" for i in range(9)) + end)) == 9
    assert "cut short" in remarks[0]


def test_a_whole_last_line_needs_no_line_end(read_text):
    assert len(read_text(table(range(9)).rstrip())) == 9


def test_a_lone_column_is_read_with_a_remark(read_text, remarks):
    assert list(read_text("20,5\n21,5\n".replace(",", "."))["column 1"]) == [20.5, 21.5]
    assert "--row-interval" in remarks[0]
    assert list(read_text("temp\n20,5\n21,5\n22,5\n", interval=5).time) == [0, 5, 10]


def test_options_override_the_layout(read_text):
    text = "a!b!c\nx!y!z\n5!0!1\n6!2!1\n9!4!1\n"
    log = read_text(text, separator="!", header=1, time="b", time_unit="min", units={"a": "F"})
    assert (list(log.time), log.units) == ([0, 120, 240], {"a": "°F"})


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "empty"),
        ("time,t1\n", "no rows of readings"),
        ("time,t1\nnoon,5\nteatime,6\n", "'noon'"),
        ("time,t1\n5,1\n5,2\n5,3\n", "stays at"),
        ("time,a,b\n" + "".join(f"{i},1,2\n" for i in range(9)) + "time,b,a\n9,2,1\n", "columns change on line 11"),
        ("time,a,b\n0,1,2\n1,1,2\ntime,b,a\n" + "".join(f"{i},2,1\n" for i in range(2, 9)), "columns change on line 4"),
        ("1," * 6000 + "\n", "5,000 columns"),
        ("x" * 2_000_000, "1,000,000 characters"),
    ],
    ids=lambda value: value[:20],
)
def test_refusals_name_the_file_and_the_cause(text, cause, read_text):
    with pytest.raises(InputError, match=rf"log\.csv.*{cause}"):
        read_text(text)


@pytest.mark.parametrize("options", [{"colour": 1}, {"encoding": "klingon"}, {"date_order": "ydm"}, {"time": "z"}])
def test_bad_options_are_refused(options, read_text):
    with pytest.raises(InputError):
        read_text(table(range(3)), **options)


def test_archives(tmp_path):
    (tmp_path / "a.csv.gz").write_bytes(gzip.compress(table(range(5)).encode()))
    with zipfile.ZipFile(tmp_path / "b.zip", "w") as archive:
        archive.writestr("run10.csv", table(range(4)))
        archive.writestr("run2.csv", table(range(3)))
        archive.writestr("__MACOSX/._run2.csv", b"\0\5")
    assert list(map(len, read_all(tmp_path))) == [5, 3, 4]


def test_archives_that_are_cut_short_or_swell_are_refused(tmp_path):
    swelling = b"0,0\n" * 8_000_000
    (tmp_path / "cut.gz").write_bytes(gzip.compress(table(range(500)).encode())[:-40])
    (tmp_path / "big.gz").write_bytes(gzip.compress(b"time,a\n1,1\n" + b"\n" * 30_000_000))
    with zipfile.ZipFile(tmp_path / "big.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("a.csv", swelling)
    for name, cause in (("cut.gz", "cut short"), ("big.gz", "300 times"), ("big.zip", "300 times")):
        with pytest.raises(InputError, match=cause):
            read(tmp_path / name)


def test_a_workbook_with_a_cover_sheet_and_typed_dates_and_times(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        book.add_worksheet("Cover").write_row(0, 0, ["Rig", 4])
        sheet = book.add_worksheet("Data")
        sheet.write_row(2, 1, ["Date", "Time", "T1 (°F)"])
        for i in range(6):
            sheet.write_datetime(3 + i, 1, date(2024, 3, 4), book.add_format({"num_format": "dd/mm/yyyy"}))
            sheet.write_datetime(3 + i, 2, time(10, i), book.add_format({"num_format": "hh:mm"}))
            sheet.write(3 + i, 3, "OPEN" if i == 2 else 70.125 + i)
    log = read(tmp_path / "a.xlsx")
    assert_array_equal(log.time, unix(2024, 3, 4, 10) + 60 * np.arange(6))
    assert_array_equal(log["T1"], [70.125, 71.125, NAN, 73.125, 74.125, 75.125])
    with pytest.raises(InputError, match="Cover, Data"):
        read(tmp_path / "a.xlsx", sheet="Other")


def test_a_workbook_with_a_far_stray_cell_is_refused(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "a.xlsx") as book:
        sheet = book.add_worksheet()
        sheet.write(0, 0, 1)
        sheet.write(1_000_000, 16_000, 1)
    with pytest.raises(InputError, match="stray cells"):
        read(tmp_path / "a.xlsx")


def test_a_history_converts_units_and_reads_an_overlap_once(tmp_path, remarks):
    stamps = hourly("%Y-%m-%d %H:%M", datetime(2024, 3, 4), 6)
    (tmp_path / "1.csv").write_text(f"time,T1 (C),p\n{stamps[0]},0,1\n{stamps[1]},10,1\n")
    (tmp_path / "2.csv").write_text(f"time,p,t1 (C)\n{stamps[1]},1,10\n{stamps[2]},1,20\n{stamps[3]},1,30\n")
    (tmp_path / "3.csv").write_text(f"time,T1 (F)\n{stamps[4]},104\n{stamps[5]},122\n")
    log = read(tmp_path, remark=remarks.append)
    assert_allclose([log["T1 (C)"], log["p"]], [[0, 10, 20, 30, 40, 50], [1, 1, 1, 1, NAN, NAN]])
    assert "read once" in remarks[0]


def test_one_file_for_each_sensor(tmp_path, remarks):
    for name, minute in (("inlet", 0), ("outlet", 1)):
        (tmp_path / f"{name}.csv").write_text(table(hourly("%Y-%m-%d %H:%M", datetime(2024, 3, 4, 0, minute), 9)))
    log = read(tmp_path, remark=remarks.append)
    assert (log.channels, len(log)) == (["inlet t1", "outlet t1"], 9)


@pytest.mark.parametrize("form", ["csv", "parquet", "newest first", "coarse", "several"])
def test_chunks_give_the_rows_of_the_whole(form, tmp_path, monkeypatch):
    moments = [datetime(2024, 3, 4, 23) + timedelta(seconds=i) for i in range(5000)]
    layout = "%d/%m/%Y %H:%M" + ":%S" * (form != "coarse")
    frame = pl.DataFrame({
        "time": [moment.strftime(layout) for moment in moments],
        "t1": [str(i) if i % 997 else "OPEN" for i in range(5000)],
        "mode": [f'"step"\n{"abcde"[i // 1000]}' for i in range(5000)],
    })  # fmt: skip
    frame = frame.reverse() if form == "newest first" else frame
    if form == "several":
        frame[:3000].write_csv(tmp_path / "b.csv")
        frame[3000:].write_csv(tmp_path / "a.csv")
    else:
        (frame.write_parquet if form == "parquet" else frame.write_csv)(tmp_path / "log.dat")
    whole = read(tmp_path)
    monkeypatch.setattr(delimited, "BLOCK", 10_000)
    monkeypatch.setattr(binary, "BLOCK_VALUES", 1000)
    monkeypatch.setattr(reader, "SMALL_HISTORY_BYTES", 0)
    chunks = list(read_chunks(tmp_path, rows=200))
    assert max(map(len, chunks)) == 200
    log = joined(chunks)
    assert_array_equal(whole.time, unix(2024, 3, 4, 23) + np.arange(5000))
    assert_array_equal([log.time, log["t1"], log["mode"]], [whole.time, whole["t1"], whole["mode"]])
    assert log.states == whole.states


def test_a_first_row_with_a_damaged_time_is_left_out_aloud(read_text, remarks):
    assert len(read_text(table(["#REF!", 1, 2, 3]))) == 3
    assert "line 2" in remarks[0]


def test_the_end_of_a_day_may_be_hour_24(read_text):
    stamps = [f"2024-03-{day} {hour:02}:00" for day in (24, 25) for hour in range(1, 25)]
    assert_array_equal(read_text(table(stamps)).time, unix(2024, 3, 24, 1) + 3600 * np.arange(48))


def test_seconds_that_run_beat_a_date_that_stands_still(read_text):
    assert list(read_text(table((f"2024-03-24,{i}" for i in range(5)), "date,seconds,t1")).time) == [0, 1, 2, 3, 4]


def test_a_channel_that_begins_with_an_unknown_word_is_said_aloud(read_text, remarks):
    text = "time,a,CH1\n" + "".join(f"{i},1,{'Bruch' if i < 700 else i}\n" for i in range(800))
    read_text(text)
    assert "--unit" in remarks[0]
    assert read_text(text, units={"CH1": "C"})["CH1"][-1] == 799


def test_a_lone_quote_is_no_reading(read_text, capfd):
    assert np.isnan(read_text(table(range(700)) + '700,"\n701,"\n')["t1"][-1])
    assert not capfd.readouterr().err
