"""Runs the commands of the README and the docs as they are written, on tiny models and a few items."""

import json
import os
import re
import shlex
import zipfile
from pathlib import Path

import openpyxl
import pytest
from support.chats import SPEAKER_NAMES, generate_chat, run_mph, save_csv
from support.tiny_models import run_command, save_model

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
ENDPOINT_PAGE_NAME = "testing-a-bot.md"  # tests/bot runs its commands, against a mock server
SIZE_OPTIONS = {
    "run": ["--limit", 2],
    "reply": ["--limit", 2, "--max-tokens", 4],
    "annotate": ["--max-tokens", 2],
    "tune": ["--steps", 3, "--window", 3, "--learning-rate", 0.1],
    "probe": ["--limit", 100, "--tasks", "question,word_error,*5_degree"],
}
# Installing is `.ci/run`'s own first step, and the launchers and the Hub have tests of their own.
SKIPPED_COMMAND = re.compile(r"(?:\w+=\w+ )*(?:python|pip|torchrun|accelerate|\.) |.*--repo ")


@pytest.fixture(scope="module")
def other_model(tmp_path_factory):
    return save_model(tmp_path_factory.mktemp("other"), embedding_offset=0.5)


@pytest.fixture
def working_directory(release, get_data_path, tmp_path, monkeypatch):
    """Create the files that the pages assume a reader has."""
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile("export.zip", "w") as archive:
        archive.write(save_csv(Path("chat.csv"), generate_chat(200, people=SPEAKER_NAMES[:4])))
    save_other_formats(generate_chat(300, people=["Marta Okafor", "Ilse Varga", "Deepak Rao", "Oskar"]))
    for name in ("ami", "earnings21"):
        Path(name).symlink_to(get_data_path(name))
    for split, log_count in {"dev": 3, "train": 1}.items():
        Path("irc", split).mkdir(parents=True)
        for log in sorted(get_data_path("irc").glob(f"{split}/*.raw.txt"))[:log_count]:
            Path("irc", split, log.name).symlink_to(log)


def save_other_formats(rows):
    messages = [(speaker, f"{rows[(parent or id) - 1][2]}, {text}") for id, _, speaker, parent, text in rows]
    with zipfile.ZipFile("WhatsApp Chat - Club.zip", "w") as archive:
        archive.writestr(
            "_chat.txt", "".join(f"[14/03/2024, 09:00:00] {speaker}: {text}\n" for speaker, text in messages)
        )
    Path("meetings").mkdir()
    cues = "".join(
        f"00:00:01.000 --> 00:00:02.000\n<v {speaker}>{text}</v>\n\n" for speaker, text in messages
    )
    Path("meetings/monday.vtt").write_text(f"WEBVTT\n\n{cues}", encoding="utf-8")
    workbook = openpyxl.Workbook()
    for row in [("Autor", "Nachricht"), *messages]:
        workbook.active.append(row)
    workbook.save("chat.xlsx")


def save_ratings():
    page = json.loads(Path("rating.key.json").read_text())["page"]
    ratings = {"page": page, "rater": "a test", "browser": "", "saved": 0, "answers": {0: {"relevance": 0}}}
    Path("ratings").mkdir()
    Path("ratings/ratings-a.json").write_text(json.dumps(ratings))


def run_line(line):
    arguments = shlex.split(line, comments=True)
    with pytest.MonkeyPatch.context() as patch:
        while "=" in arguments[0]:
            patch.setenv(*arguments.pop(0).split("=", 1))
        if arguments[0] == "lm_eval":
            process = run_command(*arguments, "--limit", 2, env=os.environ)
            assert "|acc " in process.stdout, process.stderr
            return
        assert arguments[0] == "mph", line
        if arguments[1:3] == ["rate", "score"]:
            save_ratings()
        run_mph(*arguments[1:], *SIZE_OPTIONS.get(arguments[1], []))


@pytest.mark.parametrize(
    "page",
    [page for page in PAGES if "```" in page.read_text() and page.name != ENDPOINT_PAGE_NAME],
    ids=lambda page: page.name,
)
def test_commands_run(page, working_directory, tiny_model, other_model):
    text = re.sub(
        r"(?:HuggingFaceTB|google|EleutherAI)/[\w.-]+|\bMODEL\b", tiny_model, page.read_text()
    ).replace("OTHER_MODEL", other_model)
    for language, file_name, block in re.findall(r"```(\w+) ?(\S*)\n(.*?)```", text, re.DOTALL):
        if file_name:  # the page tells the reader to save this block
            Path(file_name).parent.mkdir(exist_ok=True)
            Path(file_name).write_text(block)
        elif language == "python":
            exec(block, {})
        elif language != "text":
            for line in re.split(r"\n| && ", block.replace("\\\n", " ")):
                if line and not SKIPPED_COMMAND.match(line):
                    run_line(line)


def test_readme_has_first_leaderboard_table():
    first_table = re.search(
        r"^\|.*?\n\n", (ROOT / "leaderboard" / "table.md").read_text(), re.DOTALL | re.MULTILINE
    )
    assert first_table[0] in (ROOT / "README.md").read_text()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for target, heading in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        text = (page.parent / (target or page.name)).read_text()
        headings = [
            re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", text, re.MULTILINE)
        ]
        assert not heading or heading in headings, target
