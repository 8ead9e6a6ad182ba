"""`mph run --prompt FILE.yaml` and `--repeats`."""

import json
import random
from pathlib import Path

import pytest
import yaml
from support.built_in import TASKS, load_task_items
from support.chats import build_dataset, run_mph, save_labelled_chat
from support.endpoints import Endpoint, read_saved_runs

import mph_tasks
from mph_tasks.core.reply import CUT_OFF, FINISHED, REFUSED, Reply
from mph_tasks.errors import MphError
from mph_tasks.prompts.bot_prompt import BotPromptFile, read_bot_prompt
from mph_tasks.prompts.speaker_names import NAME_POOLS
from mph_tasks.protocols.reply_parsing.bot_rule import parse_bot_reply

SYSTEM = 'You are {{ not a template }}.\n  Reply {"respond": true}.\n'
KEYS = {"assistant": "Robo", "system": SYSTEM, "turn": "{{ speaker }}: {{ text }}", "json_field": "respond"}
VALID_TEXT = "assistant: Robo\nturn: '{{ text }}'\n"


def save_prompt(name="bot.yaml", **keys):
    Path(name).write_text(yaml.safe_dump({key: value for key, value in (KEYS | keys).items() if value}))
    return name


def run_bot(url, dataset, *options):
    return " ".join(run_mph("run", "chatty", "--base-url", url, "--tasks", f"{dataset}/", *options).split())


@pytest.fixture(scope="module")
def small_dataset(tmp_path_factory):
    directory = tmp_path_factory.mktemp("small")
    rows = [
        ["Maya", "@Helper is {{ 7*7 }} ok?", ""],
        ["Helper", "it is", ""],
        ["Maya", "thanks, ask @Helper later", "no"],
        ["Maya", "why?", "yes"],
    ]
    options = ("--assistant", "Helper", "--column", "label=should_answer")
    return build_dataset(save_labelled_chat(directory / "chat.csv", rows), directory / "team", *options)


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        (
            {},
            [
                ("user", "NAME: @Robo is {{ 7*7 }} ok?"),
                ("assistant", "Robo: it is"),
                ("user", "NAME: thanks, ask @Robo later"),
            ],
        ),
        (
            {"history": "transcript", "question": "Well? ", "turn": "[{{ addressee }}] {{ text }}\n"},
            [
                ("user", "[Robo] @Robo is {{ 7*7 }} ok?\n[] it is\n[Robo] thanks, ask @Robo later"),
                ("user", "Well? "),
            ],
        ),
    ],
)
def test_request_has_only_words_of_file(keys, expected, small_dataset, start_server):
    """The replies are unreadable, and still get no follow-up."""
    requests = []
    with start_server(Endpoint, get_response=lambda body: "Hard to say.", log=requests) as url:
        run_bot(url, small_dataset, "--prompt", save_prompt(**keys))
    assert len(requests) == 2
    messages = min((request["messages"] for request in requests), key=lambda messages: len(str(messages)))
    name = messages[1]["content"].partition(":")[0]
    assert [(message["role"], message["content"]) for message in messages] == [
        ("system", SYSTEM),
        *((role, text.replace("NAME", name)) for role, text in expected),
    ]
    preview = run_mph("show", "mph_speak_team", "--data", small_dataset, "--prompt", "bot.yaml", "--json")
    assert json.loads(preview)["messages"] == messages


def test_removed_mention_returns_to_text(release):
    """A built-in subset stores a turn's addressee apart from its text."""
    (item, *_) = load_task_items(TASKS["mph_speak_channels"])
    messages = read_bot_prompt(Path(save_prompt())).render_request(item, "en").chat_messages[1:]
    has_mention = [message["content"].partition(": ")[2].startswith("@") for message in messages]
    assert any(has_mention)
    assert has_mention == [not turn.inferred for turn in item.conversation.turns]


def test_no_other_person_gets_name_of_bot(release):
    (item, *_) = load_task_items(TASKS["mph_speak_channels"])
    speaker_count = len({turn.speaker for turn in item.conversation.turns})
    for name in NAME_POOLS["en"].people:
        prompt = read_bot_prompt(Path(save_prompt(assistant=name))).render_request(item, "en")
        messages = prompt.chat_messages[1:]
        assert len({message["content"].partition(":")[0] for message in messages}) == speaker_count
        assert [message["role"] == "assistant" for message in messages] == [
            turn.speaker == item.details["member"] for turn in item.conversation.turns
        ]


def test_local_model_runs_prompt_on_built_in_subset(tiny_model, release):
    options = ["--prompt", save_prompt(), "--limit", 2, "--gen-kwargs", "max_gen_toks=4"]
    run_mph("run", tiny_model, *options)
    (run,) = read_saved_runs()
    assert set(run.tasks) == {f"mph_speak_{name}_generative" for name in ("channels", "japanese", "meetings")}
    assert "not a template" not in run.serialize()
    assert "will not be ranked: 2 of" in run_mph("leaderboard", "add", "runs")


def test_several_files_are_variants_labelled_by_name(labelled_dataset, start_server):
    def get_response(body):
        is_question = body["messages"][-1]["content"].endswith("?")
        return json.dumps({"respond": is_question}) if body["messages"][0]["content"] == SYSTEM else "PASS"

    options = ["--prompt", save_prompt("a.yaml")]
    options += [
        "--prompt",
        save_prompt("b.yaml", system="Be quiet.", json_field=None, silent_pattern="^PASS$"),
    ]
    with start_server(Endpoint, get_response=get_response) as url:
        output = run_bot(url, labelled_dataset, *options)
    assert "chatty, a.yaml beats chatty, b.yaml" in output
    answers = mph_tasks.answers("runs").groupby("label")
    assert answers.get_group("chatty, a.yaml")["correct"].all()
    assert set(answers.get_group("chatty, b.yaml")["pick_text"]) == {"no"}


@pytest.mark.parametrize(
    ("rule", "text", "finish_reason", "expected"),
    [
        ("respond", '{"respond": false}', FINISHED, (1, "answered")),
        ("respond", 'Sure {x}:\n```json\n{"why": "a {b}", "respond": "Yes"}\n```', FINISHED, (0, "answered")),
        ("respond", '<think>{"respond": true}</think>{"respond": 0}', FINISHED, (1, "answered")),
        ("respond", '{"respond": true} or {"respond": false}', FINISHED, (None, "unparsed")),
        ("respond", '{"respond": null}', FINISHED, (None, "unparsed")),
        ("respond", '{"other": {"respond": true}}', FINISHED, (None, "unparsed")),
        ("respond", "yes", FINISHED, (None, "unparsed")),
        ("respond", '{"respond": tr', CUT_OFF, (None, "cut_off")),
        ("respond", '{"a":' * 5000, FINISHED, (None, "unparsed")),
        ("a.b", '{"a": {"b": true}}', FINISHED, (0, "answered")),
        ("^NO$", " NO\n", FINISHED, (1, "answered")),
        ("^NO$", "NO, try this", FINISHED, (0, "answered")),
        ("^NO$", "First, open", CUT_OFF, (0, "answered")),
        ("^NO$", "<think>NO", CUT_OFF, (None, "cut_off")),
        ("^NO$", "", FINISHED, (None, "empty")),
        ("^NO$", "", REFUSED, (None, "refused")),
        ("^$", "", FINISHED, (1, "answered")),
    ],
    ids=lambda value: str(value)[:20],
)
def test_reply_is_read_by_rule_of_file(rule, text, finish_reason, expected):
    key = "silent_pattern" if rule.startswith("^") else "json_field"
    prompt = BotPromptFile(assistant="Robo", turn="{{ text }}", **{key: rule})
    assert parse_bot_reply(Reply(text, finish_reason), prompt) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "must be a YAML mapping"),
        (VALID_TEXT, "exactly one of silent_pattern and json_field"),
        (VALID_TEXT + "json_field: a\nsytem: b", "sytem is not one of the keys"),
        (VALID_TEXT + "json_field: a\njson_field: b", "json_field is given twice"),
        (VALID_TEXT + "json_field: a\nhistory: xml", "history: .*'messages' or 'transcript'"),
        (VALID_TEXT + "json_field:", "json_field is empty"),
        (VALID_TEXT + "silent_pattern: '(a'", "silent_pattern: it is not a regular expression"),
        (VALID_TEXT + "silent_pattern: [SILENT]", "silent_pattern must be a text"),
        (VALID_TEXT + "silent_pattern: '[SILENT]'", r"silent_pattern: .*a single character"),
        (VALID_TEXT + "silent_pattern: '^[NO_REPLY]$'", r"silent_pattern: .*a single character"),
        (VALID_TEXT + "silent_pattern: '[no reply]'", r"silent_pattern: .*Write '\\\[no reply\\\]'"),
        (VALID_TEXT + "silent_pattern: <|silent|>", "silent_pattern: .*a single character"),
        (VALID_TEXT + "json_field: a # fine\nsystem: You are in #general", "system would end at its #"),
        (VALID_TEXT + "json_field: null", "exactly one of"),
        ("turn: '{{ text }}'\njson_field: a", "the key assistant is missing"),
        ("assistant: a\nturn: {{ speaker }}: {{ text }}\njson_field: a", "line 2, in turn: .*quotes"),
        ("assistant: a\nturn: '{{ name }} {{ text }}'\njson_field: a", "turn: name is not one of speaker"),
        ("assistant: a\nturn: '{{ text'\njson_field: a", "turn: line 1"),
        ("assistant: a\nturn: '{speaker}: {text}'\njson_field: a", "turn: it must contain"),
        ("assistant: a\nturn: '{{ text | absent }}'\njson_field: a", "turn: .*absent"),
        ("assistant: a\nturn: '{{ text.__class__.__mro__ }}'\njson_field: a", "turn: .*unsafe"),
        ("assistant: a\nturn: '{% include \"bot.yaml\" %}{{ text }}'\njson_field: a", "turn: no loader"),
    ],
)
def test_wrong_file_gets_message_that_names_key(text, message):
    Path("bot.yaml").write_text(text)
    with pytest.raises(MphError, match=f"bot.yaml: .*{message}"):
        read_bot_prompt(Path("bot.yaml"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_file_as_windows_saves_it(encoding):
    text = f"{VALID_TEXT}system: |\n  é\n  b\nsilent_pattern: NO\n"
    Path("bot.yaml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    content = read_bot_prompt(Path("bot.yaml")).content
    assert (content.system, content.silent_pattern) == ("é\nb\n", "NO")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--prompt", "bot.yaml", "--tasks", "mph_ar_synth3"], "applies to the question speak"),
        (["--prompt", "bot.yaml", "--system-instruction", "a"], "system key"),
        (["--repeats", 2], "applies to generative tasks"),
    ],
)
def test_options_that_would_have_no_effect_are_refused(options, message):
    save_prompt()
    with pytest.raises(MphError, match=message):
        run_mph("run", "absent", *options)


def test_repeats_measure_how_often_decision_changes(labelled_dataset, start_server):
    """A request says yes with probability 0.2, so two differ with probability 0.32."""
    requests = []

    def get_response(body):
        return json.dumps({"respond": random.Random(str(body)).random() < 0.2})

    options = ["--prompt", save_prompt(), "--repeats", 3]
    with start_server(Endpoint, get_response=get_response, log=requests) as url:
        output = run_bot(url, labelled_dataset, *options)
        estimate = run_bot(url, labelled_dataset, *options, "--dry-run")
    answers = mph_tasks.answers("runs")
    assert len(requests) == 3 * len(answers)
    assert f"{len(requests)} prompts" in estimate
    assert len({request["seed"] for request in requests}) == 3
    assert answers["disagreement"].mean() == pytest.approx(0.32, abs=0.06)
    assert f"its decision changes {100 * answers['disagreement'].mean():.1f}% of the time" in output
    run_mph("report", "runs", "--out", "report.md")
    assert f"{len(answers)} × 3" in Path("report.md").read_text()
