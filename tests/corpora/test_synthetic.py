import re
from collections import Counter
from functools import cache

import pytest
from support.built_in import SYNTH, load_conversations, load_subset_rows

from mph_tasks.core.graph import compute_graph_statistics
from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.core.tags import SPEAKER_TAGS, TAG_PATTERN
from mph_tasks.corpora.built_in.synth import NEXT_SPEAKER, TOPICS
from mph_tasks.questions import addressee_recognition

pytestmark = pytest.mark.parametrize("subset", SYNTH)

ADDRESSEE_RULES = (
    addressee_recognition.find_last_speaker,
    addressee_recognition.find_last_partner,
    addressee_recognition.find_most_frequent_partner,
    addressee_recognition.find_last_mentioner,
)


def compile_line_pattern(template):
    """Return a pattern for every wording of `template`, in which `{a|b}` is a choice."""
    segments = re.split(r"\{(.*?)\}", template)
    choices = (segment.split("|") if index % 2 else [segment] for index, segment in enumerate(segments))
    return re.compile("".join(f"(?:{'|'.join(map(re.escape, options))})" for options in choices))


LINE_PATTERNS = {
    (topic_index, line_index): compile_line_pattern(template)
    for topic_index, templates in enumerate(TOPICS)
    for line_index, template in enumerate(templates)
}


@cache
def identify_line(text):
    """Return the topic index and line index of `text`. Lines 0 and 2 are questions, 1 and 3 answers."""
    (indices,) = (indices for indices, pattern in LINE_PATTERNS.items() if pattern.search(text))
    return indices


def test_conversation_structure(subset):
    conversations = load_conversations(subset)
    speaker_count = int(subset[-1])
    assert len({conversation.turns for conversation in conversations}) == len(conversations) >= 400
    for conversation in conversations:
        turns = conversation.turns
        recent_speakers = [turn.speaker for turn in reversed(turns) if turn.speaker != NEXT_SPEAKER]
        assert len(turns) == 15
        assert {turn.speaker for turn in turns} == set(SPEAKER_TAGS[:speaker_count])
        assert tuple(dict.fromkeys(recent_speakers)) == SPEAKER_TAGS[1:speaker_count]
        assert compute_graph_statistics(turns, NEXT_SPEAKER).is_connected
    texts = {TAG_PATTERN.sub("", turn.text) for conversation in conversations for turn in conversation.turns}
    assert len(texts) > 3000


def test_interactions_determine_addressee(subset):
    for conversation in load_conversations(subset):
        waiting_askers = set()
        for turn in conversation.turns:
            if turn.addressee == NEXT_SPEAKER:
                waiting_askers.add(turn.speaker)
            elif turn.speaker == NEXT_SPEAKER:
                waiting_askers.remove(turn.addressee)
        assert waiting_askers == {conversation.addressee}


def test_text_determines_addressee_and_response(subset):
    for conversation in load_conversations(subset):
        open_questions = {}  # by the indices of the line that would answer them
        for turn in conversation.turns:
            topic_index, line_index = identify_line(turn.text)
            if line_index % 2:
                del open_questions[topic_index, line_index]
            else:
                open_questions[topic_index, line_index + 1] = turn
        waiting_askers = [turn.speaker for turn in open_questions.values() if NEXT_SPEAKER in turn.text]
        assert waiting_askers == [conversation.addressee]
        for index, response in enumerate(conversation.responses):
            question = open_questions[identify_line(response)]
            assert (NEXT_SPEAKER in question.text) == (index == conversation.response)


def test_heuristics_are_at_chance(subset):
    rows = load_subset_rows(subset)
    candidate_count = int(subset[-1]) - 1
    for degree in range(1, candidate_count + 1):
        stratum = [deserialize_conversation(row) for row in rows if row["degree"] == degree]
        item_count = len(stratum)
        assert item_count == len(rows) / candidate_count
        assert set(Counter(item.addressee for item in stratum).values()) == {item_count / candidate_count}
        for rule in ADDRESSEE_RULES:
            correct_count = sum(rule(item.turns, NEXT_SPEAKER) == item.addressee for item in stratum)
            assert correct_count <= item_count / degree
        longer_gold_count = sum(
            item.responses.index(max(item.responses, key=len)) == item.response for item in stratum
        )
        assert longer_gold_count == item_count / 2
        assert sum(item.response for item in stratum) == item_count / 2
