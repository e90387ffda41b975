"""Other tools' runs and curves, as CSV files and DataFrames."""

import io
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib.figure import Figure

import fastqd
from fastqd.analysis.export import pieces_of
from fastqd.core.records import Record
from fastqd.core.spreadsheets import read_sheet
from tests.analysis.support import rebuilt
from tests.support import ROOT, small_elites, sweep

CLEAN = "condition,seed,coverage,solved\né,0,0.5,True\né,1,0.625,False\nb,0,0.25,False\nb,1,,True\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
SAVED = {
    "a byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "an old Mac's lines": CLEAN.replace("\n", "\r").encode(),
    "other letter case": CLEAN.replace("condition,seed,coverage", " Method, SEED ,Coverage").replace("True", "TRUE"),
    "blank lines and columns": "\n,,,,\n" + CLEAN.replace("\n", ",,\n\n"),
    "semicolons and decimal commas": EUROPEAN,
    "a hint to Excel": "sep=;\n" + EUROPEAN,
    "Unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "quotes": "".join('"' + line.replace(",", '","') + '"\n' for line in CLEAN.splitlines()),
    "percentages": EUROPEAN.replace("0,5", "50%").replace("0,625", "62,5 %").replace("0,25", "25%"),
    "yes and no": CLEAN.replace("True", "Yes").replace("False", "no"),
    "a missing value": CLEAN.replace(",,", ",#N/A,"),
    "a title": "Runs of May,,,\n\n" + CLEAN,
    "a title with a comma above semicolons": "Runs, May\n" + EUROPEAN,
    "no error": CLEAN.replace("\n", ",None\n").replace("solved,None", "solved,error"),
    "comments above semicolons": "# Source: a lab\n# Exported in May\n" + EUROPEAN,
    "a label in other letter case": CLEAN.replace("é,1", "É,1"),
    "an accent as a character of its own": CLEAN.replace("é", "e\u0301"),
    "a label with a full stop": CLEAN.replace("b,1", "b.,1"),
    "a terminal's colours and padding": CLEAN.replace("b,0", "\x1b[32mb\x1b[0m\0,0"),
    "the index of pandas": "".join(f"{i - 1 if i else ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
}


def saved(content, name="theirs.csv"):
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return name


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_spreadsheets_save_it(how):
    expected = fastqd.summary(saved(CLEAN, "clean.csv"))
    assert list(expected["mean"]) == [0.5625, 0.25, 0.5, 0.5]
    assert fastqd.summary(saved(SAVED[how], "THEIRS.CSV")).equals(expected)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "save it as UTF-8"),
        ("", "is empty"),
        ("condition,coverage\n", "no rows"),
        ("0,0.5\n1,0.6\n", "must name its columns"),
        (CLEAN.replace("0.625", "#DIV/0!"), "line 3, column 'coverage': '#DIV/0!' is not a number"),
        (CLEAN.replace("0.625", '"1,234.5"'), "without grouping"),
        (CLEAN.replace("0.625", "0,625"), "line 3, has 5 cells"),
        ("condition;time\na;1,234\n", "may be a fraction or mark thousands"),
        (EUROPEAN.replace("0,25", "0.25"), "decimal comma"),
        (CLEAN.replace("solved", "Coverage"), "2 columns named 'coverage'"),
        (CLEAN.replace("é,1", '"é,1'), "is not CSV"),
        (CLEAN.replace("é,1", ",1"), "theirs.csv: The column condition is empty in 1"),
        (CLEAN.replace("é,1", "é,0"), "a seed twice for one condition: 0 of é"),
        ("best;minimize\n1;FALSCH\n", "'FALSCH', which is neither true nor false"),
        ("Run,,Results,\n" + CLEAN, "line 2, seems to be the header"),
        ("Year,2027,,\n" + CLEAN, "line 2, 'condition', has no number and is no run; delete it, or the lines above"),
        ("method,best_found\na,1 ms\na,2 ms\n", "No column of theirs.csv holds only numbers"),
        (CLEAN + "* run in May\n", "line 6, '* run in May', has no number"),
        ("coverage,error\n0.5,0\n0.1,137\n", "may mark failed runs or hold a result"),
        (CLEAN + "Note: seeds 0-1, 1e6 evaluations\n", "line 6, 'Note: seeds 0-1', has no number"),
        ("method,Lauf,best\nA,1,1\nA,2,3\nA,Mean,2\nB,1,5\nB,Mean,5\n", "line 4, 'Mean', seems to sum up"),
        ("method,best\nA,1\nA,3\nTotal,4\nB,5\nTotal,5\n", "line 4, 'Total', seems to sum up"),
        ("run,best\n1,1\n2,3\nMax,3\n", "line 4, has no number as its run"),
        (CLEAN + "All,,0.46,\n", "line 6, 'All', seems to sum up"),
        (CLEAN + "Total,2,1.375,\n", "line 6, 'Total', seems to sum up"),
        (CLEAN.replace("b,0", "é Average,,0.56,\nb,0"), "line 4, 'é Average', seems to sum up"),
        (CLEAN + "b,Mittel,0.25,\n", "line 6, has no number as its seed"),
        ("seed,coverage\n0,0.5\n1,0.25\n,0.75\n", "line 4, has no number as its seed"),
        ("method,coverage\nME,0.5\nME,0.6\nme,0.7\n", "'ME' and 'me' may be one method or two"),
        ("evaluations,coverage\n10,0.1\n20,0.2\n", "may be curves"),
        ("seed,evaluations,coverage\n0,10,0.1\n0,20,0.2\n0,20,0.3\n", "two rows at evaluations 20"),
    ],
)
def test_a_message_names_the_cause(content, message, cli):
    assert message in cli("summary", saved(content), status=2).err


def test_tasks_and_methods_in_other_letter_case_are_the_same_across_files():
    first = saved("method,task,seed,coverage\nA,Sphere,0,0.1\nA,Sphere,1,0.2\nB,sphere,0,0.3\n", "first.csv")
    second = saved("method,task,seed,coverage\na,Ackley,0,0.4\nB,ACKLEY,0,0.5\n", "second.csv")
    table = fastqd.rank([first, second], "coverage").tasks
    assert sorted(table["task"] + " " + table["method"]) == ["Ackley A", "Ackley B", "Sphere A", "Sphere B"]


def test_a_row_of_a_curve_may_have_its_label_in_other_letter_case(curves):
    expected = fastqd.summary(curves)
    curves.loc[3, ["Method", "Task"]] = "Gaussian", "SPHERE"
    assert fastqd.summary(curves).equals(expected)


def test_labels_that_share_a_seed_are_two_methods_however_they_read():
    rows = "".join(f"{name},{seed},0.5\n" for name in ("mean", "Mean") for seed in (0, 1))
    assert list(fastqd.summary(saved("method,seed,coverage\n" + rows))["condition"]) == ["mean", "Mean"]


def test_output_is_utf_8_in_any_locale(monkeypatch, cli):
    monkeypatch.setattr(sys, "stdout", stdout := io.TextIOWrapper(io.BytesIO(), "ascii", write_through=True))
    cli("summary", saved(CLEAN))
    assert "é".encode() in stdout.buffer.getvalue()


@given(st.lists(st.floats(allow_nan=False), min_size=1, max_size=5), st.sampled_from([",.", ";,", "\t,", ";."]))
def test_numbers_read_back_exactly(tmp_path_factory, numbers, marks):
    path = tmp_path_factory.getbasetemp() / "numbers.csv"
    pd.DataFrame({"a": 0.5, "b": numbers}).to_csv(path, sep=marks[0], decimal=marks[1], index=False)
    sheet = read_sheet(path, "table")
    assert [sheet.number(row, 1) for row in range(len(numbers))] == numbers


@pytest.fixture(scope="module")
def ours(tmp_path_factory):
    names = {"=1+1": "polynomial", "gaussian": "gaussian"}
    conditions = [small_elites(problem=p, variation=v, name=n) for p in ("sphere", "ackley") for n, v in names.items()]
    return sweep(conditions, 5, tmp_path_factory.mktemp("ours") / "ours.h5")


@pytest.fixture
def curves():
    """Runs that were logged at different times, in no order."""
    return pd.DataFrame(
        {"Method": "gaussian", "Task": task, "Seed": seed, "Evaluations": step + seed, "Coverage": step / 1e4}
        for step in (600, 200, 400)
        for task in ("Sphere", "Ackley")
        for seed in range(5)
    )


def test_an_export_gives_what_its_file_gives(ours, cli):
    cli("export -o runs.csv", ours.path)
    cli("export --what curves -o curves.csv", ours.path)
    for command in ("summary", "compare --target best=20", "rank"):
        assert cli(f"{command} runs.csv curves.csv --format csv") == cli(f"{command} --format csv", ours.path)


def test_exported_curves_keep_their_tasks_and_their_failed_runs(ours, cli):
    def fails(description, seed, record):
        return Record.failure("boom") if description.name == "gaussian" and seed < 2 else record

    results = rebuilt(ours, record=fails)
    pd.concat(pieces_of(results, "curves")).to_csv("curves.csv", index=False)
    assert results.failed == 4
    for metric in ("best", "qd_score"):
        assert fastqd.rank("curves.csv", metric).text() == fastqd.rank(results, metric).text()


def test_a_run_with_nothing_feasible_never_reaches_a_target():
    curves = pd.DataFrame(
        {"condition": "a", "seed": [0, 0, 1, 1], "evaluations": [10, 20] * 2, "coverage": [0, 0.1, 0, 0]}
    ).assign(best=[np.nan, 3, np.nan, np.nan], minimize=True)
    assert list(fastqd.summary(curves, "reached_target", target="best=5")["mean"]) == [0.5]


def test_a_tables_own_word_for_condition_selects(curves, cli):
    pd.concat([curves, curves.assign(Method="other")]).to_csv("theirs.csv", index=False)
    out = cli("summary theirs.csv --where method=other").out
    assert ("other" in out, "gaussian" in out) == (True, False)


def test_an_export_of_unfinished_runs_is_not_tested(ours):
    runs = ours.table().assign(unfinished=lambda runs: np.where(runs["seed"] == 0, 100, np.nan))
    assert set(fastqd.compare(runs)["runs_a"]) == {4}


def test_a_task_is_selected_by_its_name_in_a_table_too(ours, cli):
    saved("problem,qd_score\nackley,1\nackley,2\n")
    assert cli("compare theirs.csv --metric qd_score --where ackley", ours.path).out.count("theirs") == 2
    assert "leaves out every run of the tables" in cli("summary theirs.csv --where sphere", ours.path).err


def test_curves_serve_as_runs_and_join_our_tasks(ours, curves):
    curves.to_csv("theirs.csv", index=False)
    for theirs in (curves, "theirs.csv"):
        table = fastqd.rank([ours, theirs], "coverage").tasks.query("method == 'gaussian (theirs)'")
        assert table[["task", "runs", "rank"]].to_numpy().tolist() == [["sphere", 5, 3], ["ackley", 5, 3]]
        assert list(table["mean"]) == pytest.approx([0.06, 0.06])
    assert list(fastqd.summary(curves, "evaluations_to_target", target="coverage=0.03")["mean"]) == [402, 402]
    line = fastqd.plot.curves([ours, curves], "coverage", ax=Figure().add_subplot()).lines[-1]
    assert (line.get_xdata()[0], line.get_xdata()[-1]) == (204, 604)
    assert line.get_ydata()[[0, 1, -1]] == pytest.approx([0.02, 0.024, 0.06])


def test_every_command_takes_them_alone_or_beside_ours(ours, curves, cli):
    curves.to_csv("theirs.csv", index=False)
    for command in ("summary", "compare", "rank", "power --difference 0.5"):
        out = cli(f"{command} theirs.csv --metric coverage --where problem=sphere", ours.path).out
        assert "gaussian (theirs)" in out
        assert "ckley" not in out
    assert cli("plot theirs.csv").out.split() == [
        str(Path("theirs-figures", f"{kind}.png")) for kind in ("curves", "box")
    ]
    assert cli("plot theirs.csv --metric coverage -o folder").out.split() == [str(Path("folder", "box.png"))]
    cli("plot theirs.csv heatmap", status=2)
    cli("report theirs.csv --where problem=sphere", ours.path)
    assert "15 runs of 3 conditions" in Path("theirs.html").read_text()


def test_a_selection_settles_which_task_a_table_means(ours, cli):
    saved("QD Score\n1\n2\n3\n")
    assert "share the task: theirs" in cli("compare theirs.csv --metric qd_score", ours.path).err
    assert cli("compare theirs.csv --metric qd_score --where problem=ackley", ours.path).out.count("theirs") == 2


def test_rows_with_other_settings_are_not_pooled():
    path = ROOT / "data" / "reference" / "qdpy-runs.csv"
    expected = pd.read_csv(path).groupby(["variation", "dimension", "evaluations", "eta"], sort=False, dropna=False)
    assert list(fastqd.summary(path, "reliability")["mean"]) == pytest.approx(list(expected["reliability"].mean()))


@pytest.mark.parametrize(("values", "is_named"), [("xxyy", True), ("1122", True), ("1234", False)])
def test_pooling_by_an_unknown_column_is_named(values, is_named, capsys):
    fastqd.summary(saved("reward,env\n" + "".join(f"{row},{value}\n" for row, value in enumerate(values))))
    assert ("Rows that differ in env count" in capsys.readouterr().err) == is_named


def test_text_or_true_marks_a_failed_run_beside_other_tables():
    errors = {"text": ["boom", None], "flags": [True, False], "numbers": [0.1, 0.2]}
    tables = [pd.DataFrame({"condition": name, "coverage": 0.5, "error": own}) for name, own in errors.items()]
    assert list(fastqd.summary(tables)["failed"]) == [1, 1, 0]


def test_a_result_that_is_named_like_a_setting_splits_nothing():
    for header in ("seed,evaluations,coverage,steps", "seed,time,cells,steps"):
        table = fastqd.summary(saved(f"{header}\n0,97,0.5,8\n1,99,1,4\n2,98,1,4\n3,96,1,4\n"), "steps")
        assert table[["condition", "runs"]].to_numpy().tolist() == [["theirs", 4]]


def test_curves_that_end_early_are_named(curves, capsys):
    fastqd.summary(curves.query("Seed > 0 or Evaluations < 600"))
    assert "The curves of gaussian, Sphere end between evaluations 400 and 604" in capsys.readouterr().err


def test_percent_beside_shares_is_refused(ours):
    with pytest.raises(fastqd.InputError, match="divide it by 100"):
        fastqd.compare([ours, saved("coverage\n93\n95\n")])


def test_several_results_files_are_labelled_together():
    for name in ("polynomial", "gaussian"):
        sweep(small_elites(variation=name), 3, f"{name}.h5")
    some = fastqd.load("gaussian.h5").where(seed=[0, 1])
    row = fastqd.compare(["polynomial.h5", some, "polynomial.h5"]).iloc[0]
    assert list(row[["a", "b", "runs_a", "runs_b"]]) == ["polynomial", "gaussian", 3, 2]
    theirs = pd.DataFrame({"condition": "theirs", "qd_score": np.arange(3.0)})
    assert fastqd.compare([some, theirs])["a"][0] == "gaussian, rastrigin"
