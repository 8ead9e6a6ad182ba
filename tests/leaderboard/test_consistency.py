"""Walks every page made from the published runs. A model has one figure for each task and metric."""

import csv
import json
import re
import shutil
from collections import defaultdict
from pathlib import Path

import lxml.html
import pytest
from support.built_in import TASK_INDEX
from support.chats import run_mph

from mph_tasks.analysis.evaluation import load_evaluations
from mph_tasks.leaderboard.site import build_leaderboard
from mph_tasks.report.formatting import format_percent
from mph_tasks.results.model_labels import create_model_labels

RESULTS_DIRECTORY = Path(__file__).parents[2] / "leaderboard" / "results"
FILE_PREFIXES = ("HuggingFaceTB-SmolLM2-135M-64", "openai-community-gpt2", "EleutherAI-pythia-160m")
METRIC_NAMES = ("acc", "acc_pmi", "acc_possible")


@pytest.fixture(scope="module")
def site_directory(release, tmp_path_factory):
    """A leaderboard, and beside it the reports on the first two models and on all three."""
    directory = tmp_path_factory.mktemp("site")
    (directory / "results").mkdir()
    paths_by_model = [sorted(RESULTS_DIRECTORY.glob(f"{prefix}*")) for prefix in FILE_PREFIXES]
    for paths in paths_by_model:
        for path in paths:
            shutil.copy(path, directory / "results")
    build_leaderboard(directory)
    run_mph("report", *paths_by_model[0], *paths_by_model[1], "--out", directory / "two.html")
    run_mph("report", directory / "results", "--out", directory / "all.html", "--out", directory / "all.json")
    return directory


def iter_rows(page):
    """Yield each table's title, and each of its rows as a dict. A row that heads a group gives "Task"."""
    for table in page.iter("table"):
        title = "".join(table.xpath("preceding::*[self::h2 or self::h3][1]//text()"))
        header = [cell.text_content().strip() for cell in table.xpath("thead//th")]
        group = {}
        for row in table.xpath("tbody/tr"):
            cells = [" ".join(cell.text_content().split()) for cell in row]
            if len(cells) == 1:
                group = {"Task": cells[0]}
            else:
                yield title, group | dict(zip(header, cells, strict=True))


def parse_task_name(heading, prompt="log"):
    """Return the default task of a heading such as "RS meetings", or None for any other task."""
    match = re.fullmatch(r"([A-Z]+) (\w+)", heading)
    return f"mph_{match[1].lower()}_{match[2]}" if match and prompt == "log" else None


def iter_model_page_figures(page, question_names):
    """Yield the task, the metric if the page names it, and the cell."""
    for _, row in iter_rows(page):
        if "Chats" in row:
            yield f"mph_{question_names[row['Question']]}_{row['Chats']}", None, row["% right"]
        elif "Against the rule" in row:
            task_name = parse_task_name(row["Task"], row["Input"])
            yield task_name, row["Metric"], row["Accuracy"]
            yield task_name, None, row["Accuracy"]
            yield task_name, "lift", row["Lift"]
            yield task_name, "chance", row["Chance"]
        elif row.get("Score") in METRIC_NAMES:
            yield parse_task_name(row["Task"], row["Input"]), row["Score"], row["Value"]
    for title, row in iter_rows(page):
        if row.get("") == "model":
            for heading in filter(None, row):
                subset, prompt = heading.split()
                yield parse_task_name(f"{question_names[title].upper()} {subset}", prompt), None, row[heading]


def collect_figures(site_directory, evaluations):
    """Return the cells by model label, task and metric. The metric None is the unlabelled accuracy."""
    labels = create_model_labels([evaluation.model for evaluation in evaluations])
    labels_by_name = {
        evaluation.model.name: label for evaluation, label in zip(evaluations, labels, strict=True)
    }
    questions = {TASK_INDEX.find_task(result.record).question for result in evaluations[0].results}
    question_names = {
        text: question.name for question in questions for text in (question.title, question.description)
    }
    figures = defaultdict(list)
    for evaluation, label in zip(evaluations, labels, strict=True):
        page = lxml.html.parse(site_directory / "models" / f"{evaluation.model.slug}.html")
        for task_name, metric, cell in iter_model_page_figures(page, question_names):
            figures[label, task_name, metric].append(cell)
    for title, row in iter_rows(lxml.html.parse(site_directory / "index.html")):
        if "Lift" in row and (label := labels_by_name.get(row["Model"].split()[0])):
            figures[label, title, None].append(row["Accuracy"])
            figures[label, title, "lift"].append(row["Lift"])
            for metric in row.keys() & METRIC_NAMES:
                figures[label, title, metric].append(row[metric])
    for name in ("two.html", "all.html"):
        page = lxml.html.parse(site_directory / name)
        sides = dict(text.split(": ") for text in page.xpath("//p/text()") if re.match("[AB]: ", text))
        for title, row in iter_rows(page):
            if title == "Models by tasks":
                for heading in (heading for heading in row if "_" in heading):
                    figures[row["Model"], f"mph_{heading}", None].append(row[heading].partition(" rank")[0])
            elif title.startswith(("The difference", "By prompt")) and row.get("Score") != "information":
                for side, label in sides.items():
                    task_name = parse_task_name(row["Task"], row.get("Input", "log"))
                    figures[label, task_name, row.get("Score")].append(row[side])
    with (site_directory / "table.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            if row["rank_best"]:
                value = float(row[row["primary_metric"]])
                figures[labels_by_name[row["model"]], row["task"], "csv"].append(value)
    for task_name, column in json.loads((site_directory / "all.json").read_text())["ranking"][
        "tasks"
    ].items():
        for label, score in column["scores"].items():
            figures[label, task_name, None].append(format_percent(score["value"]))
    return dict(zip(labels, evaluations, strict=True)), figures


def test_each_task_and_metric_has_one_figure(site_directory):
    models, figures = collect_figures(
        site_directory, load_evaluations([site_directory / "results"], TASK_INDEX)
    )
    for label, evaluation in models.items():
        suite_records = {
            name: record for name, record, _ in evaluation.results if record.suite == "mph_standard"
        }
        assert len(suite_records) == 14
        for name, record in suite_records.items():
            accuracy = record.get_total("acc_pmi" if record.kind == "rs" else "acc")
            rule_accuracy = record.get_total("acc") - record.get_total("lift")
            expected_values = {
                None: format_percent(accuracy),
                "acc": format_percent(record.get_total("acc")),
                "lift": format_percent(accuracy - rule_accuracy, signed=True),
            }
            assert len(figures[label, name, None]) >= 6
            for metric, expected in expected_values.items():
                cells = figures[label, name, metric]
                assert {cell.split()[0] for cell in cells} == {expected}, (label, name, metric)
                assert len({cell for cell in cells if "(" in cell}) == 1, (label, name, metric, cells)
            assert figures[label, name, "csv"] == [pytest.approx(accuracy, abs=1e-4)]


def test_strata_add_up_to_figure_of_their_task(site_directory):
    """The plots are of these tables."""
    (path,) = site_directory.glob(f"models/{FILE_PREFIXES[0]}*")
    rows = list(iter_rows(lxml.html.parse(path)))
    expected = {
        row["Task"]: float(row["Accuracy"].split()[0])
        for _, row in rows
        if row.get("Input") == "log" and "Lift" in row
    }
    strata = defaultdict(list)
    for title, row in rows:
        if "gold_prob" in row:
            strata[title.removesuffix(" log"), next(iter(row))].append(
                (int(row["Items"]), float(row["Accuracy"].split()[0]))
            )
    assert ("RS meetings", "Degree") in strata
    for (heading, _), pairs in strata.items():
        mean = sum(count * accuracy for count, accuracy in pairs) / sum(count for count, _ in pairs)
        assert mean == pytest.approx(expected[heading], abs=0.1), heading


def test_no_interval_is_zero_width(site_directory):
    for path in site_directory.rglob("*.html"):
        assert not re.findall(r"<small>\((\S+), \1\)", path.read_text())
