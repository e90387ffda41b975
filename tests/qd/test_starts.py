"""Starting points that the user gives."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fastqd
from fastqd import Choice, InputError
from tests.qd.test_designs import SMALL, beam
from tests.support import contents, sweep

STARTS = [[4.5, 6, 1, 3], [10, 2, 0, 3], [2.25, 8, 2, 3]]
CLEAN = "width,ribs,material,length\n4.5,6,oak,3\n10,2,steel,3\n2.25,8,glass,3\n"
SAVED = "\ufeffBeams;;;\r\n\r\nNote;Material; LENGTH;Ribs;Width;\r\na;Oak;3;6;4,5;\r\n;;;;;\r\n\r\n"
SAVED += ";STEEL ;3;2;10\r\nc;2;3,0;8;2,25;\r\n"


def test_starting_points_from_anywhere_are_one_condition(cli):
    Path("clean.csv").write_text(CLEAN)
    Path("saved.csv").write_text(SAVED, "utf-8", newline="")
    conditions = [
        fastqd.MapElites(problem=beam, initial_solutions=each, **SMALL)
        for each in (STARTS, np.array(STARTS), "clean.csv", Path("saved.csv"), pd.read_csv("clean.csv"))
    ]
    results = sweep(conditions, 2, "s.h5")
    assert len(results) == 2
    assert contents(results) != contents(
        sweep(fastqd.MapElites(problem=beam, initial_solutions=STARTS[:2], **SMALL), 2)
    )
    assert fastqd.replay(fastqd.load("s.h5", problem=beam), progress=False) == []
    for variation in ("iso-line", "cma-me", "random"):
        first = fastqd.Search(fastqd.MapElites(problem=beam, initial_solutions=STARTS, variation=variation)).ask()
        assert first[:3].tolist() == STARTS
    search = fastqd.Search(fastqd.MapElites(problem=beam, initial_solutions=STARTS[0], variation="cma-me", sigma=0.01))
    search.tell([0] * len(search.ask()), [(1, 1)], {"overload": [0]})
    assert np.abs(search.ask()[:, 0] - 4.5).max() < 0.1
    run = results.run(seed=0)
    Path("elites.csv").write_text(cli("export s.h5 --what elites --where seed=0").out)
    for elites in (run, run.elites, run.elites.table(), results.where(seed=0), "elites.csv"):
        again = fastqd.MapElites(problem=beam, initial_solutions=elites, bins="10x8", evaluations=len(run.elites.bins))
        np.testing.assert_array_equal(fastqd.run(again).grid, run.grid)
    both = fastqd.run(fastqd.MapElites(problem=beam, initial_solutions="s.h5", bins="10x8", evaluations=80))
    assert (np.nan_to_num(both.grid) >= np.nan_to_num(np.fmax(*(each.grid for each in results)))).all()


def test_a_workbook_is_named_as_the_cause():
    with pytest.raises(InputError, match="save its sheet as CSV"):
        fastqd.MapElites(problem=beam, initial_solutions="designs.XLSX")


def test_one_design_may_be_given_by_name():
    design = {"material": "oak", "length": 3, "ribs": 6, "width": 4.5}
    elite = fastqd.run(fastqd.MapElites(problem=beam, initial_solutions=design, evaluations=1)).elites.nearest([0, 0])
    for starts in (design, [design], pd.Series(design), pd.DataFrame([design]).to_dict("list"), elite, [elite]):
        assert fastqd.Search(fastqd.MapElites(problem=beam, initial_solutions=starts)).ask()[0].tolist() == STARTS[0]


@pytest.mark.parametrize(
    ("options", "cell", "index"),
    [
        (("1", "2"), 1.0, 0),
        (("08", "10"), 8, 0),
        (("a", "é"), "E\u0301", 1),
        ((True, False), "TRUE", 0),
        (("a", "-b"), "'-b", 1),
        ("ab", 1, 1),
    ],
)
def test_a_table_names_an_option_as_a_spreadsheet_leaves_it(options, cell, index):
    domain = fastqd.Domain(bounds={"kind": Choice(*options), "on": Choice(True, False)}, measures=[(0, 1)])
    for starts in ({"kind": cell, "on": True}, [[index, True]]):
        assert fastqd.MapElites(problem=domain, initial_solutions=starts).recipe().starts.tolist() == [[index, 0]]


@pytest.mark.parametrize(
    ("starts", "message"),
    [
        ([STARTS[0], [1, 2, 3]], "row 1 has 3 genes, not 4"),
        ([STARTS[0], [11, 2, 0, 3]], "row 1, column 'width', is 11; it must be a finite number from 2 to 10"),
        ([[4, 2.5, 0, 3]], "row 0, column 'ribs', is 2.5; it must be a whole number"),
        ([[4, 2, 3, 3]], "column 'material', is 3; it must be one of steel, oak, glass, as an index from 0 to 2"),
        ([], "from 1 to"),
        (["oak", 2, 0, 3], "row 0, column 'width', is oak"),
        (np.zeros((1, 2, 2)), r"row 0 has shape \(2, 2\)"),
        (STARTS * 1000, "evaluations must be at least 3,000"),
        (CLEAN.replace("oak", "ash"), "line 2, column 'material', is ash"),
        (CLEAN.replace("10,", ","), "line 3, column 'width', is empty"),
        (CLEAN.replace("10,", "ten,"), "line 3, column 'width': 'ten' is not a number"),
        (CLEAN.replace("ribs", "rib"), "needs a header with a column 'ribs'; it has width, rib"),
        ("name,width,ribs,material,length\na,2,1,oak,3\nTotal,2,1,oak,3", "line 3, 'Total', seems to sum up"),
        ("4,2,0,3\n5,2,0,3.0", "its first row holds numbers"),
    ],
)
def test_bad_starting_points_are_refused_by_row_and_column(starts, message):
    if isinstance(starts, str):
        Path("bad.csv").write_text(starts)
    with pytest.raises(InputError, match=message):
        fastqd.MapElites(problem=beam, initial_solutions="bad.csv" if isinstance(starts, str) else starts, **SMALL)
