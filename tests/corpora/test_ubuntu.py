import json
import re
from collections import Counter

import pytest
from support.built_in import UBUNTU, load_conversations

import mph_tasks
from mph_tasks.core.measures import OUT_WEIGHT
from mph_tasks.core.rows import deserialize_conversation
from mph_tasks.core.tags import SPEAKER_TAGS, TAG_PATTERN
from mph_tasks.corpora.release import REPOSITORY, read_release_file
from mph_tasks.questions import addressee_recognition

pytestmark = pytest.mark.usefixtures("release")


def read_release_samples(subset):
    return read_release_file(min(path for path in REPOSITORY.checksums if f"{subset}/data" in path))


def get_release_index(item):
    return int(item.id.rpartition("-")[2])


def list_notes(item):
    return [*item.summary.values(), *item.description.values()]


def count_values(values):
    return dict(Counter(map(str, values)))


def count_correct(rule, items):
    return sum(rule(item.turns, item.next_speaker) == item.addressee for item in items)


@pytest.mark.parametrize("subset", UBUNTU)
def test_counts_match_release(subset, shared_directory):
    rows = mph_tasks.load(subset).to_list()
    items = [deserialize_conversation(row) for row in rows]
    expected = json.loads((shared_directory / "expected" / "ubuntu.json").read_text())[subset]
    mentioning_item_count = sum(
        any(tag in turn.text for tag in SPEAKER_TAGS for turn in item.turns) for item in items
    )
    # The loader also finds short forms, and names inside paths.
    assert mentioning_item_count >= expected.pop("items_naming_a_participant_in_text")
    assert expected == {
        "items": len(rows),
        "gold_addressee_by_recency": count_values(SPEAKER_TAGS.index(item.addressee) for item in items),
        "gold_response_first": sum(item.response == 0 for item in items),
        "turns": sum(len(item.turns) for item in items),
        "turns_with_inferred_addressee": sum(turn.inferred for item in items for turn in item.turns),
        "degree": count_values(row["degree"] for row in rows),
        "avg_out_weight_rounded_capped_at_5": count_values(
            int(OUT_WEIGHT.compute_levels(row["avg_out_weight"])) for row in rows
        ),
        "last_speaker_correct": count_correct(addressee_recognition.find_last_speaker, items),
        "last_partner_correct": count_correct(addressee_recognition.find_last_partner, items),
        "last_stated_partner_correct": count_correct(addressee_recognition.find_last_stated_partner, items),
    }


@pytest.mark.parametrize("subset", UBUNTU)
def test_participant_nicknames_are_masked(subset):
    samples = read_release_samples(subset)
    for item in load_conversations(subset):
        nicknames = samples[get_release_index(item)].agent_index_dict  # each within angle brackets
        alternatives = "|".join(re.escape(nickname[1:-1]) for nickname in nicknames)
        text = "\n".join([*(turn.text for turn in item.turns), *item.responses, *list_notes(item)])
        assert not re.findall(rf"(?i)(?<![a-z0-9])(?:{alternatives})(?![a-z0-9])", text), item.id


def test_outsider_masking_skips_ordinary_words():
    masked_text = " ".join(turn.text for item in load_conversations("ubuntu3") for turn in item.turns)
    original_text = " ".join(text for sample in read_release_samples("ubuntu3") for text in sample.context)
    assert masked_text.count("[OTHER]") > 100
    assert masked_text.split().count("someone") == original_text.split().count("someone") > 0


@pytest.mark.parametrize("subset", UBUNTU)
def test_notes_have_no_prompt_artifacts(subset):
    for item in load_conversations(subset):
        for note in list_notes(item):
            assert note.startswith(("* ", "Based on the conversation")), (item.id, note[:40])
            assert not re.search(r"/SYS|\[/?(SUMMARY|DESCRIPTION)\]", note)
            assert not re.search(r"\b(Alex|Benny|Dana|Eli|Freddie)\b", TAG_PATTERN.sub("", note))


def test_ubuntu6_note_tags_match_turns():
    prompts = read_release_file("diagnostic_datasets/ubuntu6/prompt/1-medium/ar_struct_summ_prompts.pkl")
    checked_count = 0
    for item in load_conversations("ubuntu6"):
        user_message = prompts[get_release_index(item)].partition("<</SYS>>")[2]
        interactions, _, note = user_message.partition("[SUMMARY]")
        release_tags = re.findall(r"(?m)^\d+ : (\S+) to", interactions)
        tags_by_release_tag = dict(zip(release_tags, (turn.speaker for turn in item.turns), strict=True))
        for release_tag in ("[CAM]", "[DANA]"):
            if release_tag in note.partition("[/SYS]")[0]:
                assert tags_by_release_tag[release_tag] != release_tag
                assert tags_by_release_tag[release_tag] in item.summary["medium"]
                checked_count += 1
    assert checked_count > 30


def test_first_items_cover_all_addressees():
    addressee_counts = Counter(item.addressee for item in load_conversations("ubuntu5")[:100])
    assert len(addressee_counts) == 4
    assert min(addressee_counts.values()) >= 15
