import re
from collections import Counter
from statistics import mean

from support.built_in import TASKS, load_conversations, load_task_items

from mph_tasks.corpora.built_in.ladder import CHAT_SIZES, LINE_TEMPLATES
from mph_tasks.questions import attribution

REQUEST_TEXTS = {question for question, _ in LINE_TEMPLATES["asks"]}


def compile_line_pattern(template):
    groups = {"THING": r"(?P<thing>\w+)", "OWNER": r"(?P<owner><@\d+>)", "OTHER": r"<@\d+>"}
    return re.compile(re.sub("THING|OWNER|OTHER", lambda match: groups[match[0]], re.escape(template)))


# The lines that state the true owner: the `owner` group, or else the speaker.
OWNERSHIP_PATTERNS = [
    compile_line_pattern(template)
    for kind in ("own", "report", "denial", "claim", "retraction", "resumed")
    for template in LINE_TEMPLATES[kind]
]


def test_chat_sizes():
    chats = load_conversations("ladder")
    size_counts = Counter((len({turn.speaker for turn in chat.turns}), len(chat.turns)) for chat in chats)
    assert set(size_counts) == set(CHAT_SIZES)
    assert min(size_counts) == (2, 4)
    assert max(size_counts) == (32, 500)
    assert min(size_counts.values()) >= 10
    assert load_conversations("ladder_short") == [chat for chat in chats if len(chat.turns) <= 40]


def test_text_determines_owner():
    for item in load_task_items(TASKS["mph_said_ladder"]):
        object_name = item.details["thing"]
        owners = {
            match.groupdict().get("owner") or turn.speaker
            for turn in item.conversation.turns
            if object_name in turn.text
            for pattern in OWNERSHIP_PATTERNS
            if (match := pattern.fullmatch(turn.text)) and match["thing"] == object_name
        }
        assert owners == {item.candidates[item.gold]}


def test_turns_determine_waiting_asker():
    for item in load_task_items(TASKS["mph_ar_ladder"]):
        open_request_counts = Counter()  # by asker and helper
        for turn in item.conversation.turns:
            if turn.inferred:
                continue
            if turn.text in REQUEST_TEXTS:
                open_request_counts[turn.speaker, turn.addressee] += 1
            elif turn.text in LINE_TEMPLATES["withdrawal"]:
                open_request_counts[turn.speaker, turn.addressee] -= 1
            else:
                open_request_counts[turn.addressee, turn.speaker] -= 1
        waiting_askers = [
            asker
            for (asker, helper), count in open_request_counts.items()
            if count > 0 and helper == item.conversation.next_speaker
        ]
        assert waiting_askers == [item.candidates[item.gold]]


def test_word_search_solves_only_shortest_chats():
    items = load_task_items(TASKS["mph_said_ladder"])
    shortest_items = [item for item in items if len(item.conversation.turns) == 4]
    long_items = [item for item in items if len(item.conversation.turns) >= 40 and len(item.candidates) > 2]
    assert all(attribution.pick_by_text_search(item) == item.gold for item in shortest_items)
    for rule in attribution.QUESTION.rules.values():
        assert mean(rule(item) == item.gold for item in long_items) < 0.5
