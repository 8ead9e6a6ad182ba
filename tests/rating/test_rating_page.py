"""The rating page records only the answers that a rater intends."""

import json
import re

import pytest
from support.browsers import capture_download

from mph_tasks.rating.criteria import PAIRWISE_CRITERIA, SINGLE_CRITERIA
from mph_tasks.rating.file_formats import ReplyFile, StoredReply, StoredTurn
from mph_tasks.rating.page import create_rating_page
from mph_tasks.rating.raters import normalize_rater_name

PHONE_VIEWPORT = {"width": 375, "height": 667}
# Width and height. 667x280 is a phone in landscape orientation, less its browser's toolbars.
VIEWPORT_SIZES = [
    (568, 320), (667, 280), (667, 375), (740, 360), (844, 390), (932, 430),
    (375, 667), (700, 540), (768, 1024), (1280, 720),
]  # fmt: skip
LONG_REPLY = "have you tried another port, and what does the log say when you plug it in? " * 3
# Whether the top and the bottom of an element are both inside the viewport, and not covered.
IS_UNOBSCURED_SCRIPT = """element => {
  const { left, width, top, bottom } = element.getBoundingClientRect();
  return [top + 2, bottom - 2].every(y => element.contains(document.elementFromPoint(left + width / 2, y)));
}"""


class RatingTab:
    def __init__(self, context, page_path, page_id):
        self.context = context
        self.page_path = page_path
        self.page_id = page_id
        self.storage_prefix = f"mph-{page_id}-"
        self.page = context.new_page()
        self.page.goto(page_path.as_uri())

    def open_duplicate(self):
        return RatingTab(self.context, self.page_path, self.page_id)

    def press_keys(self, keys):
        for key in keys.split():
            self.page.keyboard.press(key)

    def change_rater(self, name):
        self.page.click("#change-rater")
        self.page.fill("#rater-name", name)
        self.press_keys("Enter")

    def write_local_storage(self, values_by_name):
        for name, value in values_by_name.items():
            self.page.evaluate(
                "pair => localStorage.setItem(...pair)", [self.storage_prefix + name, json.dumps(value)]
            )

    def save_ratings(self, download_directory):
        return json.loads(capture_download(self.page, download_directory, lambda: self.press_keys("s")))

    def get_button(self, question_index, choice):
        return self.page.locator("fieldset").nth(question_index).locator("button").nth(choice)

    def read_answers(self):
        """Return Ann's stored choices by entry index, in the order of the questions."""
        answers = json.loads(
            self.page.evaluate(f"localStorage['{self.storage_prefix}answers-Ann'] ?? '{{}}'")
        )
        criteria = [*PAIRWISE_CRITERIA, *SINGLE_CRITERIA]
        return {
            int(entry_index): [choices[criterion] for criterion in criteria if criterion in choices]
            for entry_index, choices in answers.items()
        }

    def is_unobscured(self, selector):
        self.page.wait_for_function("!document.querySelector('#questions').style.pointerEvents")
        return self.page.locator(selector).evaluate(IS_UNOBSCURED_SCRIPT)


def create_reply_file(model_name):
    turns = [StoredTurn(speaker="[BENNY]", text=f"turn {index} of a long chat") for index in range(30)]
    replies = [
        StoredReply(
            task="t", id=item_id, turns=turns, reply=LONG_REPLY + model_name, cut_off=False, true_reply=""
        )
        for item_id in ("1", "2")
    ]
    return ReplyFile(model=model_name, replies=replies)


@pytest.fixture
def start_rating(browser, tmp_path):
    """A function that opens a page with two entries, and starts rating it as Ann."""

    def open_tab(*, is_pairwise, **context_options):
        model_names = ["a", "b"] if is_pairwise else ["a"]
        page = create_rating_page(
            list(map(create_reply_file, model_names)), model_names, is_pairwise=is_pairwise
        )
        page_path = tmp_path / "rate.html"
        page_path.write_text(page.html, encoding="utf-8")
        tab = RatingTab(browser.new_context(**context_options), page_path, page.key.page)
        tab.page.fill("#rater-name", "Ann")
        tab.press_keys("Enter")
        return tab

    return open_tab


def test_double_click_rates_one_entry(start_rating):
    tab = start_rating(is_pairwise=False)
    tab.get_button(0, 4).dblclick()
    assert tab.read_answers() == {0: [4]}
    tab.press_keys("6 6")
    assert tab.read_answers() == {0: [5]}


def test_double_tap_ignores_scrolled_question(start_rating):
    tab = start_rating(is_pairwise=True, viewport=PHONE_VIEWPORT)
    tab.press_keys("1")
    tab.get_button(1, 1).hover()
    # Separate clicks at one position, as from a phone that reports a double tap as two single clicks.
    tab.get_button(1, 1).evaluate(
        """button => {
          const { left, top } = button.getBoundingClientRect();
          button.click();
          for (const y of [-20, 0, 20]) document.elementFromPoint(left + 9, top + 9 + y).click();
        }"""
    )
    assert tab.read_answers() == {0: [0, 1]}


def test_older_tab_keeps_newer_correction(start_rating, downloads):
    older_tab = start_rating(is_pairwise=True)
    older_tab.press_keys("1")
    older_tab.open_duplicate().get_button(0, 1).click()
    older_tab.page.bring_to_front()
    older_tab.page.wait_for_function(f"localStorage['{older_tab.storage_prefix}answers-Ann'].includes(':1')")
    older_tab.get_button(1, 0).click()
    assert older_tab.read_answers() == {0: [1, 0]}
    assert older_tab.get_button(0, 1).get_attribute("aria-pressed") == "true"
    ratings = json.loads(capture_download(older_tab.page, downloads, lambda: older_tab.press_keys("s")))
    assert ratings["answers"] == {"0": {"engagingness": 1, "interestingness": 0}}


def test_correction_survives_full_storage(start_rating):
    tab = start_rating(is_pairwise=True)
    tab.press_keys("1")
    tab.page.evaluate("() => { Storage.prototype.setItem = () => { throw Error('full') } }")
    tab.press_keys("ArrowUp 2")
    assert tab.page.is_visible("#storage-warning")
    tab.page.reload()
    assert tab.get_button(0, 1).get_attribute("aria-pressed") == "true"


def test_enter_presses_only_focused_button(start_rating):
    tab = start_rating(is_pairwise=True)
    tab.get_button(0, 0).focus()
    tab.press_keys("Tab Enter Tab Enter Enter")
    assert tab.read_answers() == {0: [1, 0]}
    tab.press_keys("ArrowUp 2 Enter")
    assert tab.read_answers() == {0: [1, 1]}


def test_number_keys_advance_through_completed_entry(start_rating):
    tab = start_rating(is_pairwise=True)
    tab.press_keys("1 1 1 1 1 ArrowRight ArrowLeft 2 1 2 2 1")
    assert tab.read_answers() == {0: [1, 0, 1, 1, 0]}
    tab.press_keys("Enter Enter")
    assert tab.page.inner_text("#position") == "Chat 2 of 2"
    assert list(tab.read_answers()) == [0]


def test_next_returns_to_skipped_entry(start_rating):
    tab = start_rating(is_pairwise=False)
    tab.press_keys("ArrowRight 3 Enter 4")
    assert tab.read_answers() == {0: [3], 1: [2]}


@pytest.mark.parametrize("is_pairwise", [True, False], ids=["pairwise", "single"])
def test_next_control_is_visible_on_phone(start_rating, is_pairwise, downloads):
    def answer_entry():
        assert tab.is_unobscured("#position")
        assert tab.is_unobscured("#turns p:last-child")
        for question_index in range(len(PAIRWISE_CRITERIA if is_pairwise else SINGLE_CRITERIA)):
            assert tab.is_unobscured("fieldset.current")
            tab.get_button(question_index, 1).click()

    tab = start_rating(is_pairwise=is_pairwise, viewport=PHONE_VIEWPORT)
    answer_entry()
    assert tab.is_unobscured("#next")
    tab.page.click("#next")
    answer_entry()
    assert tab.is_unobscured("#save")
    assert tab.page.evaluate("document.documentElement.scrollWidth") <= PHONE_VIEWPORT["width"]
    ratings = json.loads(capture_download(tab.page, downloads, lambda: tab.page.click("#save")))
    assert f"ratings-Ann-{ratings['browser']}-" in tab.page.inner_text("#status")
    assert tab.is_unobscured("#status")


def test_answers_without_timestamps_are_loaded(start_rating, downloads):
    """Never edit these keys and values: raters' browsers store data in the same format."""
    tab = start_rating(is_pairwise=True)
    answers = {"0": dict.fromkeys(PAIRWISE_CRITERIA, 1), "1": {"knowledge": 0}}
    tab.write_local_storage({"rater": "Bo", "browser": "abc123", "answers-Bo": answers})
    new_tab = tab.open_duplicate()
    ratings = json.loads(capture_download(new_tab.page, downloads, lambda: new_tab.page.click("#save")))
    assert (ratings["rater"], ratings["browser"], ratings["answers"]) == ("Bo", "abc123", answers)


def test_each_save_has_distinct_file_name(start_rating, downloads):
    """A browser renames a download whose name is taken, so the status would name the older file."""
    tab = start_rating(is_pairwise=False)
    status_names, save_times = [], []
    for clock_ms in (1_800_000_000_000, 1_800_000_000_000, 1_700_000_000_000):  # stopped, then set back
        tab.page.reload()
        tab.page.evaluate(
            """time => {
              Date.now = () => time;
              const click = HTMLAnchorElement.prototype.click;
              HTMLAnchorElement.prototype.click = function () {
                window.downloadName = this.download;
                click.call(this);
              };
            }""",
            clock_ms,
        )
        save_times.append(tab.save_ratings(downloads)["saved"])
        status_names.append(re.search(r"\S+\.json", tab.page.inner_text("#status"))[0])
        assert status_names[-1] == tab.page.evaluate("downloadName")
    assert status_names == sorted(set(status_names))
    assert save_times == sorted(set(save_times))


def test_page_and_scorer_agree_on_equal_names(start_rating):
    tab = start_rating(is_pairwise=False)
    name_pairs = [
        ("Tia", "tia"),
        ("Mary  Lou", "mary\u00a0lou"),
        ("Zo\u00eb", "ZOE\u0308"),
        ("Weiß", "WEISS"),
        ("ΝΊΚΟΣ", "νίκος"),
        ("\uff22\uff4f", "bo"),
        ("Rene", "René"),
        ("Aki", "Ak\u0131"),
    ]
    for first_name, second_name in name_pairs:
        tab.change_rater(first_name)
        tab.press_keys("3")
        tab.change_rater(second_name)
        is_same_rater = normalize_rater_name(first_name) == normalize_rater_name(second_name)
        assert ("1 of 2 done" in tab.page.inner_text("#status")) == is_same_rater, second_name


def test_stored_answers_of_all_spellings_are_merged(start_rating, downloads):
    """Never edit these keys and values: raters' browsers store data in the same format."""
    tab = start_rating(is_pairwise=True)
    tab.write_local_storage(
        {
            "answers-Tia": {"0": {"knowledge": 0, "humanness": 0, "relevance": 0}},
            "times-Tia": {"0": {"knowledge": 9, "humanness": 1, "relevance": 1}},
            "answers-tia": {"0": {"knowledge": 1, "humanness": 1}},
            "times-tia": {"0": {"knowledge": 5, "humanness": 5}},
            "answers-TIA": {"1": {"knowledge": 1}},
            "answers-Tiago": {"1": {"relevance": 1}},
        }
    )
    expected = {"0": {"knowledge": 0, "humanness": 1, "relevance": 0}, "1": {"knowledge": 1}}
    tab.change_rater("tia")
    assert tab.save_ratings(downloads)["answers"] == expected
    tab.get_button(2, 1).click()
    expected["0"]["knowledge"] = 1
    tab.change_rater("Tia")
    assert tab.save_ratings(downloads)["answers"] == expected


def test_spellings_are_merged_without_local_storage(start_rating):
    tab = start_rating(is_pairwise=False)
    tab.page.evaluate(
        "() => { Object.defineProperty(window, 'localStorage', { get() { throw Error('denied') } }) }"
    )
    tab.press_keys("3")
    tab.change_rater("ANN")
    assert "1 of 2 done" in tab.page.inner_text("#status")


@pytest.mark.parametrize("is_pairwise", [True, False], ids=["pairwise", "single"])
def test_all_choices_are_visible_in_every_viewport(start_rating, is_pairwise):
    tab = start_rating(is_pairwise=is_pairwise)
    for width, height in VIEWPORT_SIZES:
        tab.page.set_viewport_size({"width": width, "height": height})
        tab.press_keys("ArrowRight ArrowLeft s")  # the status is longest after a save
        assert tab.is_unobscured("#save"), (width, height)
        for element in tab.page.locator("fieldset.current :is(legend, button)").all():
            assert element.evaluate(IS_UNOBSCURED_SCRIPT), (width, height, element.inner_text())
        assert tab.page.locator("#reply-pane").bounding_box()["height"] >= 80, (width, height)
        assert tab.page.evaluate("document.documentElement.scrollWidth") <= width
