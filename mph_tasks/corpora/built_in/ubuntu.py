"""Ubuntu3/4/5/6: the items of the paper's release, with its defects corrected."""

import re
from collections.abc import Iterator, Mapping, Sequence

from mph_tasks.core.conversation import OUTSIDER, Conversation, Turn, infer_addressee, rename_people
from mph_tasks.core.corpus import Corpus, Subset
from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.corpora.built_in.nicknames import index_by_spelling
from mph_tasks.corpora.release import REPOSITORY, ReleaseSample, read_release_file
from mph_tasks.ingest.name_matching import ORDINARY_WORDS, NameMatcher, list_spellings, replace_names
from mph_tasks.prompts.grid import SCHEMES

# Sentinel values of an addressee's index in the release.
OUTSIDER_INDEX = 16
UNSTATED_INDEX = 17
# Llama 2 often wrote "Dana" for [DANA].
BARE_TAG_MATCHER = NameMatcher({tag.strip("[]"): tag for tag in SPEAKER_TAGS})
# Ubuntu6's notes were written from prompts in which these two tags are exchanged.
UBUNTU6_TAG_SWAP = {"[CAM]": "[DANA]", "[DANA]": "[CAM]"}


def load_subset(subset: Subset) -> Iterator[Conversation]:
    directory = f"diagnostic_datasets/{subset.name}"
    # Ubuntu4's files are named differently from the others', but they sort in the same order.
    data_paths = sorted(path for path in REPOSITORY.checksums if path.startswith(f"{directory}/data/"))
    samples, response_pairs, addressee_indices, response_indices = map(read_release_file, data_paths)
    tag_swap = UBUNTU6_TAG_SWAP if subset.speakers == 6 else {}
    summaries = _read_notes(directory, "summ", "SUMMARY", tag_swap)
    descriptions = _read_notes(directory, "desc", "DESCRIPTION", tag_swap)
    outsider_matcher = _create_outsider_matcher(samples)

    for index, sample in enumerate(samples):
        matchers = (_create_participant_matcher(sample), outsider_matcher)
        yield Conversation(
            id=f"{subset.name}-{index:04}",
            turns=_create_turns(sample, matchers),
            next_speaker=SPEAKER_TAGS[0],
            addressee=SPEAKER_TAGS[addressee_indices[index]],
            responses=tuple(replace_names(text, *matchers) for text in response_pairs[index]),
            response=response_indices[index],
            summary={scheme: replace_names(notes[index], *matchers) for scheme, notes in summaries.items()},
            description={
                scheme: replace_names(notes[index], *matchers) for scheme, notes in descriptions.items()
            },
        )


def _create_outsider_matcher(samples: Sequence[ReleaseSample]) -> NameMatcher:
    """Return a matcher that maps the nickname of any speaker in `samples` to OUTSIDER."""
    spellings = {
        spelling
        for sample in samples
        for nickname in sample.agent_index_dict
        for spelling in list_spellings(nickname)
    }
    return NameMatcher(dict.fromkeys(spellings - ORDINARY_WORDS, OUTSIDER))


def _create_participant_matcher(sample: ReleaseSample) -> NameMatcher:
    tags = {nickname: SPEAKER_TAGS[index] for nickname, index in sample.agent_index_dict.items()}
    return NameMatcher(index_by_spelling(tags))


def _create_turns(sample: ReleaseSample, matchers: Sequence[NameMatcher]) -> tuple[Turn, ...]:
    turns: list[Turn] = []
    for speaker_index, addressee_index, text in zip(
        sample.spk_agents, sample.adr_agents, sample.context, strict=True
    ):
        speaker = SPEAKER_TAGS[speaker_index]
        is_inferred = addressee_index == UNSTATED_INDEX
        if is_inferred:
            addressee = infer_addressee(speaker, turns)
        else:
            addressee = OUTSIDER if addressee_index == OUTSIDER_INDEX else SPEAKER_TAGS[addressee_index]
        turns.append(Turn(speaker, addressee, is_inferred, replace_names(text, *matchers)))
    return tuple(turns)


def _read_notes(
    directory: str, file_infix: str, section: str, tag_swap: Mapping[str, str]
) -> dict[str, list[str]]:
    """Return Llama 2's notes by scheme. The release holds them only inside its prompts."""
    notes_by_scheme = {}
    for index, scheme in enumerate(SCHEMES):
        path = f"{directory}/prompt/{index}-{scheme}/ar_struct_{file_infix}_prompts.pkl"
        if path not in REPOSITORY.checksums:  # Ubuntu3's verbose files could not be obtained for pinning
            path = path.replace("0-verbose", "1-medium")
        notes_by_scheme[scheme] = [
            rename_people(_extract_note(prompt, section), tag_swap) for prompt in read_release_file(path)
        ]
    return notes_by_scheme


def _extract_note(prompt: str, section: str) -> str:
    note = prompt.partition("<</SYS>>")[2].partition(f"[{section}]\n")[2].rpartition(f"[/{section}]")[0]
    # The release removed a fixed number of characters from the start of each note, whatever they were.
    note = re.sub(r"\A[YN]\]", "", note)
    note = re.sub(r"\A on the conversation", "Based on the conversation", note)
    # In a few notes, Llama 2 wrote a marker of its own chat format and started again.
    note = note.partition("[/SYS]")[0].replace(f"[{section}]", "")
    return replace_names(note, BARE_TAG_MATCHER).strip()


def _create_subset(speaker_count: int, data_hash: str, **facts_hashes: str) -> Subset:
    return Subset(
        f"ubuntu{speaker_count}",
        "ubuntu",
        speaker_count,
        tags=("mph_core",),
        grid_tags=("mph_paper",),
        standard_questions=("ar", "rs") if speaker_count == 5 else (),
        note_schemes=SCHEMES,
        data_hash=data_hash,
        facts_hashes=facts_hashes,
    )


CORPUS = Corpus(
    name="ubuntu",
    subsets=(
        _create_subset(
            3, "56723d8ee66eec26", ar="7980cf318035d8b6", ar_decoys="8de88c36e60f253e", rs="ca9880c40bae1674"
        ),
        _create_subset(
            4, "d3e590b82c668165", ar="7789f2154aa10c68", ar_decoys="bc42d608b7d0b720", rs="673b8d60bdf54559"
        ),
        _create_subset(
            5, "cb6439f668a2469b", ar="c760d5d15d36d32a", ar_decoys="0876fa713219dc9c", rs="0c463369fe5b0722"
        ),
        _create_subset(
            6, "a17437d8d13376b4", ar="622baaf983fe2995", ar_decoys="eaf3b38b3eda5b42", rs="c62829fe8a978168"
        ),
    ),
    load=load_subset,
    source="the Ubuntu IRC corpus, by way of github.com/dhfbk/MPH, with nicknames replaced",
    credit="Penzo, Sajedinia, Lepri, Tonelli and Guerini (2024); Ouchi and Tsuboi (2016)",
    bibtex="""
@inproceedings{ouchi2016addressee,
  title = {Addressee and Response Selection for Multi-Party Conversation},
  author = {Ouchi, Hiroki and Tsuboi, Yuta},
  booktitle = {Proceedings of the 2016 Conference on Empirical Methods in Natural Language Processing},
  pages = {2133--2143},
  year = {2016},
  doi = {10.18653/v1/D16-1231}
}""",
    notes_author="Llama-2-13b-chat, whose licence bars using them to improve other models",
)
