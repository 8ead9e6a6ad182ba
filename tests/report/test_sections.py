"""One rendering test for each section. The numbers are tested in `tests/analysis`."""

import numpy as np
import pytest
from generate_runs import generate_run
from support.built_in import STANDARD_TASKS, TASKS, compare_models, merge_model_runs
from support.runs import (
    create_picks,
    evaluate_picks,
    find_section,
    generate_evaluation,
    read_fixture,
    read_table,
    replace_model_fields,
    set_picks,
)

from mph_tasks.core.pricing import Prices
from mph_tasks.questions import load_questions
from mph_tasks.report.formatting import format_percent
from mph_tasks.report.single_model import create_model_report

pytestmark = pytest.mark.usefixtures("release")
TWO_TASKS = [TASKS["mph_ar_ubuntu5"], TASKS["mph_rs_ubuntu5"]]
GRID_TASKS = [
    TASKS[f"mph_ar_ubuntu4_{name}"]
    for name in (
        "conv_struct_medium",
        "conv_struct_concise",
        "struct_summ_medium",
        "conv_struct_medium_renamed",
    )
]


@pytest.fixture(scope="module")
def grid_report(release):
    """The model is correct exactly where the degree is below 3. If the names rotate, it picks rank 1."""

    def get_picks(task, metadata):
        if task.form.rotates_names:
            return [[1, 1, 1]] * len(metadata.ids)
        return create_picks(np.array(metadata.measures["degree"]) < 3, metadata)

    return create_model_report(evaluate_picks(GRID_TASKS, get_picks))


@pytest.fixture(scope="module")
def suite_report(release):
    return create_model_report(generate_evaluation("perfect", STANDARD_TASKS, 15))


@pytest.fixture(scope="module")
def pair_report(release):
    return compare_models(
        generate_evaluation("perfect", TWO_TASKS, 15), generate_evaluation("wrong", TWO_TASKS, -15)
    )


@pytest.fixture(scope="module")
def group_report(release):
    return compare_models(
        generate_evaluation("x/low", TWO_TASKS, 0.9),
        generate_evaluation("y/high", TWO_TASKS, 2.5, seed=1),
        generate_evaluation("z/similar", TWO_TASKS, 0.9, seed=2),
        generate_evaluation("partial", TWO_TASKS, 1, size=30),
    )


def remove_scores(run):
    return run.model_copy(
        update={
            "tasks": {name: record.model_copy(update={"scores": None}) for name, record in run.tasks.items()}
        }
    )


def test_summary(suite_report):
    by_question, by_task = (read_table(suite_report, "mph_standard", index) for index in (0, 1))
    assert (len(by_question), len(by_task)) == (6, len(STANDARD_TASKS))
    assert {row["% right"].value for row in by_question + by_task} == {"100.0"}


def test_question_examples(suite_report):
    assert all("→" in question.example for question in load_questions().values())
    assert [quote.text for quote in find_section(suite_report, "The questions").quotes] == [
        load_questions()[name].example for name in ("ar", "rs", "next", "speak", "thread", "said")
    ]


def test_accuracy(grid_report):
    rows = {row["Input"]: row for row in read_table(grid_report, "Accuracy")}
    assert {name: row["Items × schemes"] for name, row in rows.items()} == {
        "conv_struct": "635 × 2",
        "struct_summ": "635 × 1",
    }
    assert rows["conv_struct"]["Chance"] == "33.3"


def test_baselines(grid_report):
    cells = {row[""]: row["ubuntu4 conv_struct"] for row in read_table(grid_report, "Baselines")}
    assert [name for name, cell in cells.items() if "*" in cell] == ["last stated partner"]
    assert (cells["chance"], cells["a guess that may pick an impossible answer"]) == ("33.3", "20.0")


def test_hangover(grid_report):
    assert {row["Hangover"] for row in read_table(grid_report, "The hangover")} == {"yes"}


def test_strata(grid_report):
    rows = {row.pop("Degree"): row for row in read_table(grid_report, "By degree")}
    accuracies = {degree: cell.value for degree, cell in rows["conv_struct"].items()}
    assert accuracies == {"1": "100.0", "2": "100.0", "3": "0.0"}
    assert sum(map(int, rows["items"].values())) == 635
    for title in ("By degree", "By average outgoing weight"):
        (chart,) = find_section(grid_report, title).all_charts
        assert [series.name for series in chart.series if not series.is_baseline] == [
            "conv_struct",
            "struct_summ",
        ]
        assert chart.is_for_papers


def test_categorical_strata_are_not_joined_by_lines(suite_report):
    section = find_section(suite_report, "By case")
    assert "for you, unnamed" in {row["Case"] for row in read_table(suite_report, "By case")}
    assert {chart.is_ordered for chart in section.all_charts} == {False}
    assert not section.is_collapsed


def test_prompt_schemes(grid_report):
    (row,) = read_table(grid_report, "Prompt schemes")
    assert (row["medium"], row["Sensitivity"]) == (row["concise"], "0.0")


def test_notes(grid_report):
    (row,) = read_table(grid_report, "Notes instead of messages")
    assert (row["Input"], row["Change"].value) == ("struct_summ", "+0.0")


def test_name_bias(grid_report):
    assert read_table(grid_report, "Name bias")[0]["Same person"].value == "100.0"
    assert [row["Name"] for row in read_table(grid_report, "Name bias", 1)] == [
        "[BENNY]",
        "[CAM]",
        "[DANA]",
        "[ALEX]",
        "[OTHER]",
    ]


def test_recency(grid_report):
    picked, gold = read_table(grid_report, "Whom the model picks")
    assert float(picked["[ALEX]"]) > 0
    assert gold["[ALEX]"] == gold["[OTHER]"] == "0.0"


def test_speaking_up(suite_report):
    rows = {row["Says yes"]: row for row in read_table(suite_report, "Speaking up")}
    assert list(rows)[:3] == ["the model", "the model, set for 1 in 100", "only when named"]
    assert rows["the model"]["Interruptions"].value == rows["always"]["Misses"].value == "0.0"


def test_ladder(suite_report):
    cells = {
        cell
        for row in read_table(suite_report, "The ladder")
        for name, cell in row.items()
        if name != "People"
    }
    assert cells - {""} == {"100.0 ✓"}


def test_secondary_metrics(grid_report):
    guesses = {row["Score"]: row["A guess"] for row in read_table(grid_report, "Further scores")}
    assert guesses == {"acc_possible": "33.3", "information": "0.000"}


def test_irrelevant_measures_are_left_out():
    report = create_model_report(generate_evaluation("a", [TASKS["mph_speak_channels"]], 2))
    assert [
        section.title for section in report.sections if section.title.startswith(("By ", "The hang"))
    ] == [
        "By case",
        "By speakers",
    ]


def test_plotted_strata_are_large_and_beside_their_table(suite_report):
    charts = [table.chart for section in suite_report.sections for table in section.tables if table.chart]
    assert len(charts) == len(list(suite_report.iter_charts())) > 20
    assert min(count for chart in charts if chart.is_ordered for count in chart.item_counts) >= 20
    assert max(len(chart.tick_labels) for chart in charts) <= 8


def test_rising_accuracy_is_no_hangover():
    """The rule rises faster than the model, so their difference falls."""
    run = generate_run("a", TWO_TASKS[:1], 0)
    ((key, metadata),) = run.facts.items()
    degrees = np.array(metadata.measures["degree"])
    run.facts[key] = metadata.model_copy(update={"rules": {metadata.rule: (degrees > 2).tolist()}})
    is_correct = np.random.default_rng(0).random(len(degrees)) < 0.5 + 0.1 * degrees
    set_picks(run, TWO_TASKS[0], lambda _, metadata: create_picks(is_correct, metadata))
    (row,) = read_table(create_model_report(merge_model_runs(run)), "The hangover")
    assert (row["Model's slope"][0], row["Difference"][0], row["Hangover"]) == ("+", "−", "none shown")


def test_totals_only_verdict_has_every_task():
    run = remove_scores(generate_run("a", STANDARD_TASKS, 1, size=10))
    verdict = " ".join(create_model_report(merge_model_runs(run)).verdict)
    assert [task.name for task in STANDARD_TASKS if f"{task.name}," not in verdict] == []


def test_usage():
    evaluation = merge_model_runs(read_fixture(5))
    (row,) = read_table(create_model_report(evaluation, prices=Prices(1000, 0)), "Replies and their cost")
    assert row["Asked again"] == format_percent(evaluation.answers["followed_up"].mean())
    assert float(row["Cost of 1,000"]) == pytest.approx(evaluation.answers["tokens_in"].mean(), rel=0.01)


def test_text_prediction():
    run = read_fixture(2)
    perplexities = {
        row["View"]: row["Perplexity"].value
        for row in read_table(create_model_report(merge_model_runs(run)), "Replies")
    }
    assert perplexities == {
        record.combination: f"{record.get_total('perplexity'):.1f}"
        for record in run.tasks.values()
        if not record.is_choice
    }


def test_totals_only():
    run = generate_run("a", TWO_TASKS[:1], 15, size=20)
    evaluation = merge_model_runs(remove_scores(run))
    assert {
        row["Metric"]: row["Value"] for row in read_table(create_model_report(evaluation), "Totals only")
    }["acc"] == "100.0"
    (row,) = read_table(
        compare_models(evaluation, merge_model_runs(replace_model_fields(run, name="b"))), "Totals only"
    )
    assert row["a"].value == row["b"].value == "100.0"


def test_totals_only_of_three_models():
    runs = [remove_scores(generate_run(name, STANDARD_TASKS, 1, size=5)) for name in "abc"]
    table = compare_models(*map(merge_model_runs, runs)).verdict_table
    assert (table.header, len(table.rows)) == (["Task", "a", "b", "c"], len(STANDARD_TASKS))


@pytest.mark.parametrize(
    ("skill", "size", "expected"), [(12, 20, "cannot tell"), (-12, None, "does not even")]
)
def test_ladder_failure_needs_enough_items(skill, size, expected):
    report = create_model_report(generate_evaluation("a", [TASKS["mph_ar_ladder_short"]], skill, size=size))
    assert expected in find_section(report, "The ladder").tables[0].title


def test_provenance(grid_report):
    hashes = {row["Task"]: row["Prompt"] for row in read_table(grid_report, "What was run")}
    assert hashes == {task.name: task.template_hash for task in GRID_TASKS}


def test_differences(pair_report):
    for title in ("The difference", "By prompt", "By degree"):
        cells = {(row["A"], row["B"], row["A − B"].value) for row in read_table(pair_report, title)}
        assert cells == {("100.0", "0.0", "+100.0")}
    assert {row["Score"] for row in read_table(pair_report, "The difference in further scores")} == {
        "acc",
        "information",
    }


def test_ranking_tables(group_report):
    rows = {row["Model"]: row for row in read_table(group_report, "Models by tasks")}
    ranks = {label: row["Rank"] for label, row in rows.items()}
    assert ranks == {"high": "1", "low": "2–3", "similar": "2–3", "best rule": "–", "chance": "–"}
    assert rows["high"]["ar_ubuntu5"].remark == "rank 1"
    assert rows["chance"]["Mean of 2"] == "0.0"


def test_every_pair(group_report):
    rows = read_table(group_report, "Every pair")
    assert {(frozenset([row["First"], row["Second"]]), row["Better"]) for row in rows} == {
        (frozenset(["high", "low"]), "high"),
        (frozenset(["high", "similar"]), "high"),
        (frozenset(["low", "similar"]), "cannot tell"),
    }


def test_unranked_models(group_report):
    assert [(row["Model"], row["Items"]) for row in read_table(group_report, "Not ranked")] == [
        ("partial", "30")
    ] * 2


def test_graph_plots(group_report):
    charts = find_section(group_report, "By degree").all_charts
    assert [(sum(chart.item_counts), len(chart.series)) for chart in charts] == [(520, 3 + 2)] * 2


def test_model_list(group_report):
    assert {row["Model"]: row["Full name"] for row in read_table(group_report, "The models")}[
        "high"
    ] == "y/high"


@pytest.mark.parametrize(
    ("name", "revision"), [("checkpoint-{}", ""), ("x/m", "step{} 0a1")], ids=["name", "revision"]
)
def test_checkpoints(name, revision):
    evaluations = [
        generate_evaluation(
            name.format(step), TWO_TASKS, skill, seed=step, revision=revision.format(step) or None
        )
        for step, skill in {1000: 2, 10: 0, 100: 1}.items()
    ]
    report = compare_models(*evaluations, generate_evaluation("gpt2", TWO_TASKS, 1))
    chart = find_section(report, "Checkpoints").all_charts[0]
    (curve,) = (series for series in chart.series if not series.is_baseline)
    assert list(chart.tick_positions) == [10, 100, 1000]
    assert curve.points[0].value < curve.points[1].value < curve.points[2].value
