"""`mph rate page` and `mph rate score`, with a browser as the rater between them."""

import json
import re

import pytest
from support.browsers import capture_download
from support.chats import run_mph

from mph_tasks.errors import MphError
from mph_tasks.rating.criteria import PAIRWISE_CRITERIA
from mph_tasks.rating.file_formats import RatingKey, ReplyFile, StoredReply, StoredTurn
from mph_tasks.rating.raters import load_rating_study
from mph_tasks.rating.scores import score_preferences, score_quality

MARKUP_TEXT = "</script><img src=x onerror=document.title='run'> {{ 1 }}"
ITEM_COUNT = 4
QUESTION_COUNT = len(PAIRWISE_CRITERIA)


def write_reply_file(directory, model_name, first_word, item_count=ITEM_COUNT):
    turns = [StoredTurn(speaker="[BENNY]", text=MARKUP_TEXT), StoredTurn(speaker="[ALEX]", text="hello")]
    replies = [
        StoredReply(
            task="secret_task",
            id=f"item-{index}",
            turns=turns,
            reply=f"{first_word} {index} <b>, as Quokka2",
            cut_off=False,
            true_reply="truth",
        )
        for index in range(item_count)
    ]
    path = directory / f"{first_word}.json"
    ReplyFile(model=model_name, replies=replies).write_file(path)
    return path


@pytest.fixture
def reply_paths(tmp_path):
    return [
        write_reply_file(tmp_path, "acme/Quokka2-7B", "good"),
        write_reply_file(tmp_path, "acme/Wombat", "poor"),
    ]


@pytest.fixture
def page_path(tmp_path):
    return tmp_path / "rate.html"


@pytest.fixture
def key_path(tmp_path):
    return tmp_path / "rate.key.json"


@pytest.fixture
def download_ratings(downloads, tmp_path):
    """A function that saves a page's download in `tmp_path / "ratings"`, and returns its path."""

    def save_download(page, start_download):
        content = capture_download(page, downloads, start_download)
        path = tmp_path / "ratings" / f"{json.loads(content)['rater'][:5]}.json"
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
        return path

    return save_download


def test_pairwise_study(reply_paths, page_path, key_path, browser, download_ratings):
    run_mph("rate", "page", *reply_paths, "--out", page_path)
    assert not re.search("acme|quokka|wombat|secret_task|item-|truth", page_path.read_text(), re.IGNORECASE)
    page = browser.new_page()
    page_errors = []
    request_urls = []
    page.on("pageerror", lambda error: page_errors.append(error))
    page.on("request", lambda request: request_urls.append(request.url))
    page.goto(page_path.as_uri())

    def find_good_side():
        return int(page.locator("#replies p").nth(1).inner_text().startswith("good"))

    # The first rater uses the mouse, and always prefers the good reply.
    page.fill("#rater-name", "First <i>")
    page.click("text=Start")
    assert MARKUP_TEXT in page.inner_text("#turns")
    assert "<b>, as [NAME]" in page.inner_text("#replies")
    good_sides = []
    for _ in range(ITEM_COUNT):
        good_sides.append(find_good_side())
        for question_index in range(QUESTION_COUNT):
            page.locator("fieldset").nth(question_index).locator("button").nth(good_sides[-1]).click()
        page.keyboard.press("ArrowRight")
    assert sorted(good_sides) == [0, 0, 1, 1]
    first_path = download_ratings(page, lambda: page.click("#save"))

    # The second uses the keyboard, disagrees on the last question, and reloads after every fourth answer.
    page.click("#change-rater")
    page.fill("#rater-name", "Second")
    page.keyboard.press("Enter")
    for answer_index in range(ITEM_COUNT * QUESTION_COUNT):
        is_last_question = answer_index % QUESTION_COUNT == QUESTION_COUNT - 1
        side = 1 - find_good_side() if is_last_question else find_good_side()
        page.keyboard.press(str(side + 1))
        if answer_index % 4 == 3:
            page.reload()
        elif is_last_question:
            page.keyboard.press("Enter")
    assert "All done, Second" in page.inner_text("#status")
    download_ratings(page, lambda: page.keyboard.press("s"))
    assert page.title() == "Rate the replies"
    assert not page_errors
    assert all(url.startswith(("file:", "blob:")) for url in request_urls)

    rating_paths = [first_path.parent, first_path]  # a file that is named twice counts once
    study = load_rating_study(key_path, rating_paths)
    assert [len(rater.paths) for rater in study.raters] == [1, 1]
    scores = {scores.criterion: scores for scores in score_preferences(study)}
    assert (scores["humanness"].win_rate.value, scores["humanness"].win_count) == (1, ITEM_COUNT)
    assert (scores["relevance"].win_rate.value, scores["relevance"].tie_count) == (0.5, ITEM_COUNT)
    output = run_mph("rate", "score", key_path, *rating_paths)
    for expected in ("2 raters, 4 entries", "100.0 (51.0, 100.0)", "4 : 0 : 0", "0.125", "0 : 4 : 0"):
        assert expected in output


def test_single_study_without_local_storage(reply_paths, page_path, key_path, browser, download_ratings):
    run_mph("rate", "page", *reply_paths, "--single", "--out", page_path)
    page = browser.new_page(viewport={"width": 375, "height": 700})
    page.add_init_script("Object.defineProperty(window, 'localStorage', {get() { throw Error('blocked') }})")
    page.goto(page_path.as_uri())
    page.focus("#rater-name")
    page.keyboard.type("Only\n")
    page.keyboard.press("1")  # the next key press corrects it
    for _ in range(2 * ITEM_COUNT):
        page.keyboard.press("6" if page.inner_text("#replies").startswith("good") else "3")
        page.keyboard.press("ArrowRight")
    page.reload()
    assert page.evaluate("document.documentElement.scrollWidth") <= 375
    ratings_path = download_ratings(page, lambda: page.keyboard.press("s"))

    scores = score_quality(load_rating_study(key_path, [ratings_path]))
    assert {model.model_name: model.level_counts for model in scores.by_model} == {
        "acme/Quokka2-7B": [0, 0, 0, 0, 0, 4, 0],
        "acme/Wombat": [0, 0, 4, 0, 0, 0, 0],
    }
    report_path = page_path.with_name("report.html")
    assert "0.0 (0.0, 49.0)" in run_mph("rate", "score", key_path, ratings_path, "--out", report_path)
    assert "acme/Wombat" in report_path.read_text()


def test_masked_replies_are_printed(tmp_path, page_path):
    reply_path = write_reply_file(tmp_path, "acme/Quokka2", "good", item_count=1)
    output = run_mph("rate", "page", reply_path, "--out", page_path)
    for expected in ("acme/Quokka2", "item-0", "'good 0 <b>, as Quokka2'", "'good 0 <b>, as [NAME]'"):
        assert expected in output


def test_existing_output_requires_force(reply_paths, page_path, key_path, tmp_path):
    run_mph("rate", "page", *reply_paths, "--out", page_path)
    with pytest.raises(MphError, match="--force"):
        run_mph("rate", "page", *reply_paths, "--out", page_path)
    with pytest.raises(MphError, match="--force"):
        run_mph("rate", "score", key_path, tmp_path, "--out", page_path)


def test_force_archives_old_key(reply_paths, page_path, key_path, tmp_path):
    run_mph("rate", "page", *reply_paths, "--out", page_path)
    old_key = RatingKey.read_file(key_path)
    run_mph("rate", "page", *reply_paths, "--out", page_path, "--force")
    assert RatingKey.read_file(tmp_path / f"rate.{old_key.page}.key.json") == old_key
    assert RatingKey.read_file(key_path) != old_key


def test_identical_replies_are_rejected(reply_paths, page_path):
    with pytest.raises(MphError, match="identical"):
        run_mph("rate", "page", reply_paths[0], reply_paths[0], "--out", page_path)


def test_reply_file_is_rejected_as_ratings(reply_paths, page_path, key_path):
    run_mph("rate", "page", *reply_paths, "--out", page_path)
    with pytest.raises(MphError, match=r"good\.json as ratings: page"):
        run_mph("rate", "score", key_path, reply_paths[0])
