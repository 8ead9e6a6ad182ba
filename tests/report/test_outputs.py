"""The files that `mph report --out` writes, and the answers in pandas."""

import json
import re
import shutil
import subprocess
import xml.etree.ElementTree as ET
from pathlib import Path

import pandas as pd
import pytest
import yaml
from generate_runs import generate_run
from markdown_it import MarkdownIt
from support.built_in import TASKS
from support.chats import run_mph
from support.runs import get_fixture_path, read_fixture

import mph_tasks
from mph_tasks.errors import MphError
from mph_tasks.report.document import Chart, Series
from mph_tasks.report.renderers.figures import create_figure
from mph_tasks.report.renderers.svg import render_chart
from mph_tasks.results.run_files import read_runs
from mph_tasks.results.schema import FORMAT
from mph_tasks.stats.intervals import Estimate

LATEX_MARKUP_NAME = r"=a_b & \input{x} 5% $e$ #1 <i>"


@pytest.fixture(scope="module")
def runs_directory(release, tmp_path_factory):
    directory = tmp_path_factory.mktemp("runs")
    for seed, name in enumerate(["x/one", "_two", LATEX_MARKUP_NAME]):
        generate_run(name, [TASKS["mph_ar_ubuntu5"], TASKS["mph_speak_channels"]], 1 + seed, seed).save(
            directory
        )
    return directory


@pytest.fixture(scope="module")
def output_directory(runs_directory, tmp_path_factory):
    directory = tmp_path_factory.mktemp("out")
    run_mph(
        "report",
        runs_directory,
        *(f"--out={directory}/r.{suffix}" for suffix in ("html", "tex", "csv", "parquet", "json", "md")),
    )
    return directory


def test_answers_agree_in_pandas_csv_and_parquet(runs_directory, output_directory):
    answers = mph_tasks.answers(runs_directory)
    accuracies = answers.groupby(["model", "task"])["correct"].mean()
    for run in read_runs([runs_directory]):
        for name, record in run.tasks.items():
            assert accuracies[run.model.name, name] == pytest.approx(record.get_total("acc"))
    assert ((answers["pick"] == answers["gold"]) == answers["correct"]).all()
    pd.testing.assert_frame_equal(pd.read_parquet(output_directory / "r.parquet"), answers, check_dtype=False)
    csv_answers = pd.read_csv(output_directory / "r.csv")
    assert set(csv_answers["model"]) == {"x/one", "_two", f"'{LATEX_MARKUP_NAME}"}
    for column in ("correct", "degree", "log_odds"):
        pd.testing.assert_series_equal(csv_answers[column], answers[column], check_dtype=False)


@pytest.mark.parametrize("format_number", range(1, FORMAT + 1))
def test_every_format_exports_all_answers(format_number):
    expected_count = sum(
        len(record.scores.ids) for record in read_fixture(format_number).tasks.values() if record.scores
    )
    assert len(mph_tasks.answers([get_fixture_path(format_number)])) == expected_count


def test_measure_does_not_replace_exported_column(tmp_path):
    run = generate_run("a", [TASKS["mph_ar_synth3"]], 1, size=10)
    ((key, metadata),) = run.facts.items()
    run.facts[key] = metadata.model_copy(update={"measures": metadata.measures | {"gold": [9] * 10}})
    answers = mph_tasks.answers(run.save(tmp_path))
    assert answers["gold"].tolist() == metadata.gold
    assert answers["measure_gold"].tolist() == [9] * 10


def test_speak_answers_and_cases_are_in_words(runs_directory):
    answers = mph_tasks.answers(runs_directory)
    rows = answers[answers["question"] == "speak"]
    assert set(zip(rows["pick"], rows["pick_text"], strict=True)) == {(0, "yes"), (1, "no")}
    assert set(rows.loc[rows["case_text"].str.startswith("for you"), "gold_text"]) == {"yes"}
    assert answers.loc[answers["question"] == "ar", ["gold_text", "case_text"]].isna().all(axis=None)


def test_json_has_every_pair(output_directory, runs_directory):
    ranking = json.loads((output_directory / "r.json").read_text())["ranking"]
    scores = {label: score["value"] for label, score in ranking["mean"]["scores"].items()}
    assert ranking["suite"] is None
    assert len(ranking["differences"]) == 3
    for difference in ranking["differences"]:
        assert difference["score"]["value"] == pytest.approx(
            scores[difference["first"]] - scores[difference["second"]]
        )
        assert difference["better"] == difference["first"]
    accuracies = mph_tasks.answers(runs_directory).groupby(["task", "label"])["correct"].mean()
    for (task_name, label), accuracy in accuracies.items():
        assert ranking["tasks"][task_name]["scores"][label]["value"] == pytest.approx(accuracy)


def test_markdown_has_summary_as_text(output_directory):
    tokens = MarkdownIt("commonmark").enable("table").parse((output_directory / "r.md").read_text())
    parts = [part for token in tokens for part in token.children or ()]
    assert {part.type for part in parts} <= {"text", "strong_open", "strong_close"}
    assert {LATEX_MARKUP_NAME, "Every pair", "Speaking up"} <= {part.content for part in parts}


def test_each_chart_of_page_has_svg_file(output_directory):
    paths = list((output_directory / "r-plots").iterdir())
    assert len(paths) == (output_directory / "r.html").read_text().count("<svg") == 4
    assert all(ET.parse(path).findall(".//{*}circle") for path in paths)


def test_bibtex_cites_data_of_run(output_directory):
    assert re.findall(r"@\w+\{(.*),", (output_directory / "r.bib").read_text()) == [
        *("mph-tasks", "gao2024harness", "penzo2024hangover"),
        *("ouchi2016addressee", "kummerfeld2019disentanglement"),
    ]
    citation = yaml.safe_load((Path(__file__).parents[2] / "CITATION.cff").read_text())
    assert citation["version"] == mph_tasks.__version__


def test_bibtex_cites_question(tmp_path):
    run_mph("report", get_fixture_path(2), "--out", tmp_path / "r.html")
    assert "@misc{bevers-response," in (tmp_path / "r.html").read_text()


def test_latex_escapes_model_name(output_directory):
    assert (
        r"=a\_b \& \textbackslash{}input\{x\} 5\% \$e\$ \#1 \textless{}i"
        in (output_directory / "r.tex").read_text()
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX, with booktabs and adjustbox")
def test_latex_compiles(output_directory):
    figures = "".join(rf"\includegraphics{{{path}}}" for path in output_directory.glob("r-figures/*.pdf"))
    (output_directory / "paper.tex").write_text(
        r"\documentclass{article}\usepackage{booktabs,adjustbox}\begin{document}\input{r.tex}"
        rf"{figures}\nocite{{*}}\bibliographystyle{{plain}}\bibliography{{r}}\end{{document}}"
    )
    latex_command = ["pdflatex", "-interaction=nonstopmode", "-halt-on-error", "paper"]
    for command in (latex_command, ["bibtex", "paper"], latex_command):
        process = subprocess.run(command, cwd=output_directory, capture_output=True, text=True)
        assert process.returncode == 0, process.stdout


def test_figures_have_models_and_baselines(output_directory):
    directory = output_directory / "r-figures"
    assert {path.stem for path in directory.glob("*.pdf")} == {path.stem for path in directory.glob("*.svg")}
    elements = ET.parse(directory / "ar-ubuntu5-accuracy-by-degree.svg").iterfind(".//{*}text")
    assert {"one", "_two", "chance", "best rule: last stated partner"} < {
        element.text.strip() for element in elements
    }
    assert (directory / "ar-ubuntu5-accuracy-by-average-outgoing-weight.pdf").read_bytes().startswith(b"%PDF")


def test_numeric_ticks_are_spaced_by_value():
    chart = Chart(
        "t", "turns", ["1", "2", "5"], [Series("m", [Estimate(0.5, 0.4, 0.6)] * 3)], tick_positions=[1, 2, 5]
    )
    circles = ET.fromstring(render_chart(chart)).iterfind(".//{*}circle")
    svg_positions = [float(circle.get("cx")) for circle in circles]
    for first, second, third in (svg_positions, create_figure(chart).axes[0].lines[0].get_xdata()):
        assert third - second == pytest.approx(3 * (second - first), rel=0.01)


@pytest.mark.parametrize(
    ("output_name", "user_file_name"),
    [
        ("r.tex", "r.tex"),
        ("r.tex", "r.bib"),
        ("r.tex", "r-figures/accuracy-by-question.pdf"),
        ("r.tex", "r-figures/accuracy-by-question.svg"),
        ("r.csv", "r.csv"),
        ("r.json", "r.json"),
        ("r.md", "r.md"),
        ("r.html", "r-answers.html"),
        ("r.parquet", "r.parquet"),
    ],
)
def test_user_file_is_not_replaced(output_name, user_file_name, tmp_path):
    run_path = generate_run("a", [TASKS["mph_said_ladder_short"]], 1, size=20).save(tmp_path)
    arguments = ["report", run_path, "--out", tmp_path / output_name]
    run_mph(*arguments)
    run_mph(*arguments)
    (tmp_path / user_file_name).write_text("mine")
    with pytest.raises(MphError, match=f"{user_file_name} exists"):
        run_mph(*arguments)
    assert (tmp_path / user_file_name).read_text() == "mine"


@pytest.mark.parametrize("file_name", ["my.html", "my-plots/ar-synth3-log-accuracy-by-degree.svg"])
def test_user_page_that_embeds_ours_needs_force(file_name, tmp_path):
    arguments = [
        "report",
        generate_run("a", [TASKS["mph_ar_synth3"]], 1).save(tmp_path),
        "--out",
        tmp_path / "my.html",
    ]
    run_mph(*arguments)
    run_mph(*arguments)
    generated_text = (tmp_path / file_name).read_text()
    user_text = f"<h1>Mine</h1>{generated_text}"
    (tmp_path / file_name).write_text(user_text)
    with pytest.raises(MphError, match=f"{file_name} exists.*--force"):
        run_mph(*arguments)
    assert (tmp_path / file_name).read_text() == user_text
    run_mph(*arguments, "--force")
    assert (tmp_path / file_name).read_text() == generated_text


def test_unknown_suffix_is_refused(runs_directory):
    with pytest.raises(MphError, match=r"--out.*r\.xlsx"):
        run_mph("report", runs_directory, "--out", "r.xlsx")
