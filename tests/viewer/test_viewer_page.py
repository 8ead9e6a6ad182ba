"""The viewer, and the reports that lead to it, in real browsers."""

import re

import pytest
from generate_runs import generate_run
from support.browsers import open_checked_page
from support.built_in import TASKS
from support.chats import build_dataset, generate_chat, run_mph, save_csv
from support.runs import MARKUP_NAME

import mph_tasks
from mph_tasks.registry import TaskRegistry

TASK_NAMES = ("mph_ar_channels", "mph_rs_ubuntu5", "mph_speak_japanese", "mph_said_ladder_short")
MARKUP_TEXT = "</script><!--<script><img src=x onerror=alert(1)> &amp; {{ 7 }} ${alert(2)}"


@pytest.fixture(scope="module")
def directory(release, tmp_path_factory):
    directory = tmp_path_factory.mktemp("viewer")
    for seed, name in enumerate(["strong", "weak"]):
        generate_run(name, [TASKS[name] for name in TASK_NAMES], 2 - seed, seed).save(directory / "runs")
    run_mph("report", directory / "runs", "--out", directory / "my report.html")
    return directory


@pytest.fixture(scope="module")
def answers(directory):
    """By task and item, with a column for each model under each column of `mph_tasks.answers`."""
    answers = mph_tasks.answers(directory / "runs")
    answers["is_right"] = answers["correct_by_pmi"].fillna(answers["correct"]) == 1
    return answers.set_index(["task", "item", "label"]).unstack()


@pytest.fixture
def page(directory, browser):
    with open_checked_page(browser, directory / "my report-answers.html") as page:
        yield page


def count_matches(page):
    match = re.search(r"of ([\d,]+)$", page.get_by_role("status").inner_text())
    return int(match[1].replace(",", "")) if match else 0


def get_item_id(page):
    return page.locator("article h2").inner_text()


def test_filters_select_same_items_as_pandas(page, answers):
    assert count_matches(page) == len(answers)
    page.get_by_label("A is").select_option("right")
    page.get_by_label("B is").select_option("wrong")
    selected = answers[answers["is_right", "strong"] & ~answers["is_right", "weak"]]
    assert count_matches(page) == len(selected)
    page.get_by_label("Task").select_option("mph_ar_channels")
    page.get_by_label("Stratum").select_option(label="degree: 3")
    selected = selected.loc["mph_ar_channels"]
    selected = selected[selected["degree", "strong"] == 3]
    assert count_matches(page) == len(selected)
    page.get_by_label("A's confidence ≥").fill("60")
    assert 0 < count_matches(page) == (selected["gold_prob", "strong"].round(3) >= 0.6).sum() < len(selected)
    page.get_by_label("Order").select_option("confidence")
    assert get_item_id(page) == selected["gold_prob", "strong"].idxmax()


def test_search_finds_text_of_chat(page):
    page.get_by_label("Search").fill("XFCE-devel")
    assert 0 < count_matches(page) < 50
    assert "xfce-devel" in page.locator(".chat").inner_text()
    page.get_by_label("Search").fill("no chat says this")
    assert page.get_by_role("status").inner_text() == "No item matches these filters."
    assert page.locator("article").inner_text() == ""


def test_item_has_question_answers_and_graph(page):
    page.get_by_label("Task").select_option("mph_ar_channels")
    next_speaker = page.locator(".next-speaker").text_content()
    assert page.locator(".question").inner_text().startswith(f"{next_speaker} writes the next message.")
    assert page.get_by_text("right answer").count() == page.get_by_text("best rule's pick").count() == 1
    assert page.locator(".vote").count() == 2 * page.locator(".candidates > li").count()
    assert page.locator(".node").count() == page.locator(".candidates > li").count() + 1
    assert page.locator(".edge").count() > 0


def test_keyboard_moves_through_items_and_link_restores_one(page):
    item_ids = [get_item_id(page)]
    for key in "jjk":
        page.keyboard.press(key)
        item_ids.append(get_item_id(page))
    assert item_ids[3] == item_ids[1] and len(set(item_ids)) == 3
    page.keyboard.press("/")
    page.keyboard.type("jk")
    assert page.get_by_label("Search").input_value() == "jk"
    page.get_by_role("button", name="Clear").press("Enter")
    page.get_by_role("button", name="A's confident mistakes").press("Enter")
    page.locator("main nav a").nth(4).press("Enter")
    page.get_by_text("Item 5 of").wait_for()
    expected = page.locator("article").inner_text(), count_matches(page)
    assert "✗ strong" in expected[0]
    page.reload()
    assert (page.locator("article").inner_text(), count_matches(page)) == expected


def test_unknown_link_says_so(page):
    page.evaluate("location.hash = 'task=other&stratum=x&item=other/1'")
    page.get_by_text("other/1 is not among these items").wait_for()


@pytest.mark.parametrize("width", [375, 768, 1280])
def test_every_task_fits_width(width, page):
    page.set_viewport_size({"width": width, "height": 700})
    for name in TASK_NAMES:
        page.get_by_label("Task").select_option(name)
        assert (
            page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
        )


def test_rows_of_two_model_page_lead_to_their_items(page, directory):
    page.goto((directory / "my report.html").as_uri())
    section = page.locator("section", has=page.get_by_role("heading", name="By degree"))
    row = section.locator("tbody").first.locator("tr").last
    label, item_count, _, accuracy_a, *_ = row.locator("td").all_inner_texts()
    assert "–" in label  # pooled from several degrees
    row.get_by_role("link").click()
    page.get_by_text("Item 1 of").wait_for()
    assert count_matches(page) == int(item_count)
    page.get_by_label("A is").select_option("right")
    assert 100 * count_matches(page) / int(item_count) == pytest.approx(float(accuracy_a), abs=0.05)


def test_chat_and_model_name_stay_text(browser, tmp_path):
    rows = [(*row[:-1], f"{row[-1]} {MARKUP_TEXT}") for row in generate_chat(120)]
    dataset = build_dataset(save_csv(tmp_path / "chat.csv", rows), tmp_path / "team", "--window", 8)
    tasks = TaskRegistry([str(dataset)]).select_tasks(["mph_rs_team4"])
    run_path = generate_run(f"  {MARKUP_NAME}", tasks, 1).save(tmp_path)
    run_mph("view", run_path, "--data", dataset, "--out", tmp_path / "v.html")
    with open_checked_page(browser, tmp_path / "v.html") as page:
        page.get_by_label("A is").select_option("right")
        for selector in (".chat", ".candidates"):
            assert MARKUP_TEXT in page.locator(selector).inner_text()
        assert MARKUP_NAME in page.locator(".answers").inner_text()
        assert page.locator("img").count() == 0
