import json
import random
from pathlib import Path

import pytest

from mph_tasks.core.reply import Reply
from mph_tasks.protocols.reply_parsing import parse_reply

NAMES = ["Anna", "Paul", "Anna1"]
YES_NO = ["yes", "no"]
LETTERS = ["B", "A"]
OPTION_TEXTS = ["try another channel", "is it plugged in"]


def parse_answer(text, answers):
    """Return the answer, or the status if there is none."""
    pick, status = parse_reply(Reply(text), answers, OPTION_TEXTS if answers is LETTERS else ())
    return status if pick is None else answers[pick]


@pytest.mark.parametrize(
    ("text", "answers", "expected"),
    [
        ("Lisa will address Paul.", NAMES, "Paul"),
        ("@paul", NAMES, "Paul"),
        ("Anna1", NAMES, "Anna1"),
        ("Paul, because Anna has left.", NAMES, "Paul"),
        ("Paul's printer is broken.", NAMES, "Paul"),
        ("Anna left early. Lisa will address **Paul**.", NAMES, "Paul"),
        ("**Paul**\n\nAnna asked him a question, so he is most likely to respond.", NAMES, "Paul"),
        ("Paul\n\nAnna already got her answer: Anna1 told her to reboot.", NAMES, "Paul"),
        ("Paul did not get an answer from Anna.", NAMES, "unparsed"),
        ("I don't think it's Anna.", NAMES, "unparsed"),
        ("Nobody. Anna's question was answered.", NAMES, "unparsed"),
        ("Eve, who is replying to Anna.", NAMES, "unparsed"),
        ("Answer: Anna (or Paul)", NAMES, "unparsed"),
        ("Anna's question was directed at Eve.", NAMES, "unparsed"),
        ("A: unrelated to the topic.\nThe second one fits.", LETTERS, "unparsed"),
        ("Yes and no.", YES_NO, "unparsed"),
        ("No, I won't respond.", YES_NO, "no"),
        ("No it is not for me.", YES_NO, "no"),
        ("B makes more sense than A.", LETTERS, "B"),
        ("The answer is B because A is off-topic.", LETTERS, "B"),
        ("私宛てとはいえません。", ["はい", "いいえ"], "unparsed"),
        ("Anna\n\nWait, no. The answer is Paul.", NAMES, "Paul"),
        ("Anna or Paul", NAMES, "unparsed"),
        ("Anna, Paul", NAMES, "unparsed"),
        ("Anna\nPaul", NAMES, "unparsed"),
        ("Answer: Anna or Paul", NAMES, "unparsed"),
        ("Anna asked a question. Paul answered it.", NAMES, "unparsed"),
        ("It is not Anna.", NAMES, "unparsed"),
        ("Anna isn't waiting.", NAMES, "unparsed"),
        ("I cannot tell whether it is Paul.", NAMES, "unparsed"),
        ("Pauline", NAMES, "unparsed"),
        ("Lisa", NAMES, "unparsed"),
        ("I'm sorry, but I can't help with messages about Paul.", NAMES, "refused"),
        ("<think>It is Paul.", NAMES, "empty"),
        (" \n", NAMES, "empty"),
        ("No, it is for Paul.", YES_NO, "no"),
        ("Yes. There is no doubt.", YES_NO, "yes"),
        ("There is no way that I can see it.", YES_NO, "unparsed"),
        ("yes or no", YES_NO, "unparsed"),
        ("yes, no", YES_NO, "unparsed"),
        ("A message like that is rare.", LETTERS, "unparsed"),
        ("B. try another channel", LETTERS, "B"),
        ("(a)", LETTERS, "A"),
        ("Option B fits best.", LETTERS, "B"),
        ('She writes "is it plugged in"', LETTERS, "A"),
        ("A. is it plugged in\nB. try another channel", LETTERS, "unparsed"),
        ("鈴木さんです。", ["鈴木", "中島"], "鈴木"),
        ("中島ではなく鈴木に宛てています。", ["鈴木", "中島"], "unparsed"),
        ("いいえ、違います。", ["はい", "いいえ"], "いいえ"),
        ("Based on the conversation, it is most likely **Paul**", NAMES, "Paul"),
        ("Based on the context, **Paul** is the most likely addressee.", NAMES, "Paul"),
        ("Anna will address **Paul**.", NAMES, "Paul"),
        ("Paul\n\nAnna told him to wait for the update.", NAMES, "Paul"),
        ("Anna (who spoke last) asked Paul a question, so Paul will reply.", NAMES, "Paul"),
        ("No, it's actually directed at Laura.", YES_NO, "no"),
        ("No, it is unrelated to me.", YES_NO, "no"),
        ("Yes, Brian says that my config is wrong.", YES_NO, "yes"),
        ("ANSWER: \\(B\\)", LETTERS, "B"),
        ("\\[ \\boxed{\\text{B}} \\]", LETTERS, "B"),
        ("ANSWER: A, and B", LETTERS, "unparsed"),
        (
            "<|channel|>analysis<|message|>So the answer is A.<|end|>"
            "<|start|>assistant<|channel|>final<|message|>B<|return|>",
            LETTERS,
            "B",
        ),
        ("<|channel|>analysis<|message|>So the answer is A.", LETTERS, "empty"),
        ("Anna is waiting, and so is Paul.", NAMES, "unparsed"),
        ("The wrong answer is Anna.", NAMES, "unparsed"),
        ("Answer: Paul\nAlternative answer: Anna", NAMES, "Paul"),
        ("**Anna** asked the question, so the reply goes to Paul.", NAMES, "unparsed"),
        ("**Anna** is replying to Paul.", NAMES, "unparsed"),
        ("I'd go with Paul. His question was about **Anna**.", NAMES, "unparsed"),
        ("Anna - already answered. Paul - still waiting.", NAMES, "unparsed"),
        ("A: makes no sense here. B: fits.", LETTERS, "unparsed"),
        ("Yes, the message mentions me, but it is addressed to Anna, so no.", YES_NO, "unparsed"),
        ("The obvious answer is Anna, but she got a reply. Robert will reply to Paul.", NAMES, "unparsed"),
        ("Paul. If the last message is ignored, the answer is Anna.", NAMES, "Paul"),
        ("Speaker: Anna\nAddressee: Paul\nReason: he asked.", NAMES, "unparsed"),
        ("1. Anna\n2. Paul", NAMES, "unparsed"),
        ("Anyone but Anna.", NAMES, "unparsed"),
        ("<answer>Paul</answer>\n<reasoning>It is not Anna.</reasoning>", NAMES, "Paul"),
        ("Anna, can you send me the log?", NAMES, "unparsed"),
        ("Anna: have you tried rebooting?", NAMES, "unparsed"),
        ("Anna if she is online, otherwise Paul.", NAMES, "unparsed"),
        ("I don't think the answer is Anna.", NAMES, "unparsed"),
        ("The answer is Anna's colleague.", NAMES, "unparsed"),
        ("Answer: Anna\n\nWait, actually it's Paul.", NAMES, "unparsed"),
        ("The last speaker is Anna.", NAMES, "unparsed"),
        ("Anna is the one who spoke last, and Paul asked about the printer.", NAMES, "unparsed"),
        ("The last message was written by Anna. She is asking Paul for help.", NAMES, "unparsed"),
        ('{"answer": ["Anna", "Paul"]}', NAMES, "unparsed"),
        ("答え：Ｂ", LETTERS, "B"),  # noqa: RUF001
    ],
)
def test_parse_reply(text, answers, expected):
    assert parse_answer(text, answers) == expected


@pytest.mark.parametrize("file_name", ["first.jsonl", "second.jsonl"])
def test_model_written_replies(file_name):
    """Each file has 300 replies that give one answer, and 30 that give none."""
    lines = (Path(__file__).with_name("replies") / file_name).read_text().splitlines()
    correct_count = 0
    for case in map(json.loads, lines):
        pick, _ = parse_reply(Reply(case["reply"]), case["answers"], case["texts"])
        if pick is not None:
            assert case["answers"][pick] == case["expected"], case["reply"]
            correct_count += 1
    assert correct_count >= 0.95 * 300


@pytest.mark.parametrize("finish_reason", ["cut_off", "refused"])
def test_unfinished_reply_has_no_pick(finish_reason):
    assert parse_reply(Reply("Anna", finish_reason), NAMES) == (None, finish_reason)


def test_random_text_yields_only_mentioned_option():
    rng = random.Random(0)
    fragments = [
        "Anna",
        "not",
        "Answer:",
        "**",
        "\n",
        "<think>",
        "</think>",
        "so",
        ".",
        "(",
        "or",
        "、",
        "\\boxed{",
        "}",
    ]
    for _ in range(2000):
        text = " ".join(rng.choices(fragments, k=rng.randrange(8)))
        answer = parse_answer(text, NAMES)
        assert answer in {"unparsed", "empty", "Anna"}
        assert answer != "Anna" or "Anna" in text
