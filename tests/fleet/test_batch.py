import os
from functools import partial
from operator import truediv
from pathlib import Path

import pytest
from fleet.works import Count

from thermotwin.core.errors import InputError
from thermotwin.fleet.batch import Done, Task, run
from thermotwin.fleet.ranking import need, ranked
from thermotwin.fleet.units import units_in


@pytest.fixture
def fleet(tmp_path):
    for name, text in {"a": "1", "b": "22", "c": "333"}.items():
        (tmp_path / "fleet" / name).mkdir(parents=True)
        (tmp_path / "fleet" / name / "log").write_text(text)
    return tmp_path / "fleet"


def tasks(fleet, factor=1):
    works = {name: Count(path, fleet.parent / f"{name}.out", factor) for name, path in units_in(fleet).items()}
    return [Task(name, work, (work.folder,), (work.output,)) for name, work in works.items()]


def redone(fleet, **options):
    return [unit.unit for unit in run(tasks(fleet, **options), workers=1) if not unit.reused]


def test_a_rerun_does_only_what_is_missing_or_changed(fleet):
    assert redone(fleet) == ["a", "b", "c"]
    assert [(unit.reused, unit.result["bytes"]) for unit in run(tasks(fleet))] == [(True, 1), (True, 2), (True, 3)]
    (fleet / "a" / "more").write_text("4444")
    (fleet.parent / "c.out").unlink()
    assert redone(fleet) == ["a", "c"]
    (fleet.parent / ".b.out.json").write_text("[damaged")
    assert redone(fleet) == ["b"]
    assert redone(fleet, factor=2) == ["a", "b", "c"]


def test_a_bad_unit_or_a_fault_in_the_work_stops_no_other_and_is_tried_again(fleet):
    (fleet / "a" / "log").write_text("")
    broken = Task("broken", partial(truediv, 1, 0), (), ())
    done = run([broken, *tasks(fleet)], workers=2)
    assert [unit.status for unit in done] == [3, 2, 0, 0]
    assert "ZeroDivisionError" in done[0].problem
    assert "is empty" in done[1].problem
    assert redone(fleet) == ["a"]


def test_a_worker_that_dies_costs_only_its_own_unit(fleet):
    done = run([Task("fatal", partial(os._exit, 1), (), ()), *tasks(fleet)], workers=2)
    assert [unit.status for unit in done] == [3, 0, 0, 0]


def test_a_fleet_is_a_folder_of_folders(fleet):
    (fleet / ".hidden").mkdir()
    (fleet / "notes.txt").touch()
    assert list(units_in(fleet)) == ["a", "b", "c"]
    with pytest.raises(InputError, match="no subfolders"):
        units_in(fleet / "a")
    with pytest.raises(InputError, match="Cannot read the fleet"):
        units_in(Path(fleet, "missing"))


def test_units_rank_by_verdict_then_by_whether_it_stands_then_by_how_long():
    def unit(name, *events):
        return Done(
            name, {"end": 100, "events": [{"verdict": v, "raised": raised, "end": end} for v, raised, end in events]}
        )

    order = [
        unit("hot", ("sensor", 0, 5), ("equipment", 90, None)),
        unit("was hot for long", ("equipment", 10, 60)),
        unit("was hot", ("equipment", 10, 20)),
        unit("broken sensor", ("sensor", 0, None)),
        Done("unreadable", {}, "It is empty.", 2),
        unit("glitch", ("sensor", 0, 1)),
        unit("well"),
    ]
    assert ranked(reversed(order)) == order
    assert [need(order[index])[0] for index in (0, 4, 6)] == ["equipment", "failed", "none"]
