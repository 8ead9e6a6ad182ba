"""The leaderboard and the reports, in real browsers."""

import http.server
import re
from itertools import combinations

import pytest
from generate_runs import generate_run
from support.browsers import open_checked_page
from support.built_in import STANDARD_TASKS, TASKS
from support.chats import run_mph
from support.runs import MARKUP_NAME

from mph_tasks.leaderboard.site import build_leaderboard

GRID_TASKS = [
    TASKS[f"mph_ar_ubuntu5_{name}"]
    for name in ("conv_struct_medium", "conv_struct_concise", "struct_summ_medium")
]
TERMS = ["lift", "degree", "conv_struct", "rule", "acc_pmi", "information", "gold_prob", "hangover", "CPPL"]


@pytest.fixture(scope="module")
def site_directory(release, tmp_path_factory):
    """A leaderboard, and beside it reports on one, two and three models."""
    directory = tmp_path_factory.mktemp("site")
    other_tasks = [*GRID_TASKS, TASKS["mph_ar_ubuntu5_conv_struct_medium_renamed"]]
    runs = [
        generate_run("strong", STANDARD_TASKS + other_tasks, 3),
        generate_run(MARKUP_NAME, STANDARD_TASKS, 1, seed=1),
        generate_run("able", STANDARD_TASKS, 2, seed=2),
    ]
    paths = [run.save(directory / "results") for run in runs]
    generate_run("limited", GRID_TASKS, 1, size=50).save(directory / "results")
    build_leaderboard(directory)
    for count in (1, 2, 3):
        run_mph("report", *paths[:count], "--out", directory / f"{count}.html")
    return directory


@pytest.fixture
def page(site_directory, browser):
    with open_checked_page(browser, site_directory / "index.html") as page:
        yield page


def list_suite_models(page):
    return page.locator(".suite tbody tr:visible .name a").all_inner_texts()


def test_suite_table_sorts_best_first(page):
    table = page.locator("table").first
    assert table.locator("th").all_inner_texts() == [
        *("Rank", "Model", "Overall", "Addressee", "Response"),
        *("Next speaker", "For me?", "Thread", "Who said it"),
    ]
    assert table.locator("td:first-child").all_inner_texts()[:3] == ["1", "2", "3"]
    assert table.locator("tfoot .name").all_inner_texts() == ["best rule", "chance"]
    assert list_suite_models(page) == ["strong", "able", MARKUP_NAME]
    table.get_by_role("button", name="Model").click()
    assert list_suite_models(page) == [MARKUP_NAME, "able", "strong"]
    table.get_by_role("button", name="Thread").click()
    assert list_suite_models(page) == ["strong", "able", MARKUP_NAME]
    page.keyboard.press("Enter")
    assert list_suite_models(page) == [MARKUP_NAME, "able", "strong"]


def test_filters_hide_empty_tables(page):
    def list_visible_tasks():
        return page.locator(".board:visible").evaluate_all(
            "elements => elements.map(element => element.dataset.task ?? '')"
        )

    page.locator("#model").fill("LIMIT")
    assert list_visible_tasks() == [""]  # the results that are not ranked
    assert not page.locator("#nothing").is_visible()
    page.locator("#task").select_option("mph_rs_ubuntu5")
    assert list_visible_tasks() == []
    assert page.get_by_role("status").inner_text().startswith("No result matches")
    page.locator("#model").fill("")
    assert list_visible_tasks() == ["mph_rs_ubuntu5"]
    assert page.get_by_role("cell", name="TF-IDF overlap").is_visible()
    page.locator("#chat").select_option("no")
    page.get_by_role("button", name="Clear them").click()
    assert len(list_visible_tasks()) == 2 + len(STANDARD_TASKS) + len(GRID_TASKS) + 1


@pytest.mark.parametrize("navigation", ["its link", "back"])
def test_filters_and_sorting_persist(navigation, page):
    page.locator("#model").fill("r")
    page.locator("table").first.get_by_role("button", name="Overall").click()
    assert list_suite_models(page) == [MARKUP_NAME, "strong"]
    page.get_by_role("link", name=MARKUP_NAME).first.click()
    page.get_by_role("link", name="← Leaderboard").wait_for()
    assert page.locator("h1").inner_text() == MARKUP_NAME
    if navigation == "back":
        page.evaluate("setTimeout(() => history.back())")
    else:
        page.get_by_role("link", name="← Leaderboard").click()
    page.wait_for_function("document.readyState == 'complete' && document.querySelector('#model')")
    assert page.locator("#model").input_value() == "r"
    assert list_suite_models(page) == [MARKUP_NAME, "strong"]


def test_filter_survives_round_trip_from_directory_address(site_directory, browser, start_server):
    with start_server(http.server.SimpleHTTPRequestHandler, directory=site_directory.parent) as url:
        page = browser.new_page()
        page.goto(f"{url}/{site_directory.name}/")
        page.locator("#model").fill("able")
        page.get_by_role("link", name="able", exact=True).first.click()
        page.get_by_role("link", name="← Leaderboard").click()
        page.wait_for_function("document.readyState == 'complete' && document.querySelector('#model')")
        assert list_suite_models(page) == ["able"]


@pytest.mark.parametrize("link_name", ["The questions", "Link"])
def test_filter_survives_reload_after_link(link_name, page):
    page.locator("details.board summary").first.click()
    page.get_by_role("link", name=link_name, exact=True).first.click()
    page.locator("#task").select_option("mph_standard")
    page.reload()
    assert page.locator("#task").input_value() == "mph_standard"
    page.get_by_role("link", name="The questions").click()
    page.reload()
    assert page.locator("#task").input_value() == "mph_standard"


def test_filtered_result_precedes_glossary(page):
    page.locator("#task").select_option("mph_rs_ubuntu5")
    assert (
        page.locator("table:visible, dl:visible, pre:visible").first.evaluate("element => element.tagName")
        == "TABLE"
    )


def test_leaderboard_opens_with_verdict_and_chart(page):
    assert page.locator(".verdict").inner_text().startswith("strong beats every other model")
    assert page.locator(".overview circle").count() == 3


@pytest.mark.parametrize("width", [375, 641, 768, 820, 900, 1280])
def test_names_do_not_break_inside_words(width, page):
    page.set_viewport_size({"width": width, "height": 700})
    link = page.locator(".suite .name a").first
    link.evaluate("element => element.textContent = 'HuggingFaceTB'")
    assert link.evaluate("element => element.getClientRects().length") == 1


@pytest.mark.parametrize("name", ["index.html", "1.html", "2.html", "3.html"])
def test_chart_labels_do_not_overlap(name, page, site_directory):
    page.goto((site_directory / name).as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    charts = page.locator("svg[role=img]").evaluate_all(
        """charts => charts.map(chart => [...chart.querySelectorAll('text')].map(text => {
          const { x, y, width, height } = text.getBBox();
          return [text.textContent, x, x + width, y + 2, y + height - 2];
        }))"""
    )
    assert charts
    for boxes in charts:
        assert [text for text, left, right, _, _ in boxes if left < -1 or right > 361] == []
        for first, second in combinations(boxes, 2):
            assert not all(first[i] < second[i + 1] and second[i] < first[i + 1] for i in (1, 3)), (
                first,
                second,
            )


def test_link_expands_collapsed_section(page, site_directory):
    page.goto((site_directory / "1.html").as_uri())
    collapsed_section = page.locator("details", has_text="By closeness")
    for _ in range(2):  # the second time, the address holds the section already
        assert not collapsed_section.locator("table").first.is_visible()
        page.get_by_role("link", name="By closeness").click()
        assert collapsed_section.locator("table").first.is_visible()
        collapsed_section.locator("summary").click()
    page.goto((site_directory / "index.html").as_uri() + "#mph_thread_channels")
    assert page.locator("details[open]").evaluate_all("elements => elements.map(element => element.id)") == [
        "mph_thread_channels"
    ]


@pytest.mark.parametrize("name", ["index.html", "1.html", "2.html", "3.html"])
def test_sections_fit_phone_and_explain_terms(name, page, site_directory):
    page.goto((site_directory / name).as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(element => element.open = true)")
    for width in (375, 768, 1280):
        page.set_viewport_size({"width": width, "height": 700})
        assert (
            page.evaluate("document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0
        )
    sections = page.locator("body > section, body > details").evaluate_all(
        """elements => elements.map(element => ({
          text: element.innerText,
          terms: [...element.querySelectorAll('dt')].map(term => term.innerText.toLowerCase()),
          contentCount: element.querySelectorAll('tbody tr, svg circle, pre').length,
        }))"""
    )
    assert len(sections) > 4 and all(section["contentCount"] for section in sections)
    assert not any(re.search(r"\bnan\b|\bNone\b", section["text"]) for section in sections)
    for term in TERMS:
        using_sections = [
            section for section in sections if re.search(rf"\b{term}\b", section["text"], re.IGNORECASE)
        ]
        assert not using_sections or term in using_sections[0]["terms"], term


def test_heat_map_cells_are_shaded(page, site_directory):
    page.goto((site_directory / "1.html").as_uri())
    colors = page.locator("td[style]").evaluate_all(
        "cells => cells.map(cell => getComputedStyle(cell).backgroundColor)"
    )
    assert len(set(colors)) > 1
    assert all(color.startswith("rgba(31, 95, 191, ") for color in colors)
