"""The stages of `mph rate page`: match the replies, mask them, draw the key, and render the page."""

import random
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from mph_tasks.core.tags import SPEAKER_TAGS
from mph_tasks.errors import MphError
from mph_tasks.rating.criteria import CHOICES_BY_MODE, CRITERIA_BY_MODE
from mph_tasks.rating.file_formats import RatingKey, RatingKeyEntry, ReplyFile, StoredReply
from mph_tasks.rating.model_name_masking import ModelNameMasker
from mph_tasks.utils.files import write_text
from mph_tasks.utils.page_templates import render_page


class MaskedReply(NamedTuple):
    """A reply that masking changed."""

    model_name: str
    item_id: str
    original_text: str
    masked_text: str


class RatingPage(NamedTuple):
    html: str
    key: RatingKey
    excluded_item_count: int  # items whose two replies are identical after masking
    masked_replies: list[MaskedReply]


def load_rating_page(reply_paths: Sequence[Path], *, is_single: bool) -> RatingPage:
    """Create the page for the files at `reply_paths`. Two files are rated pairwise, unless `is_single`."""
    if len(reply_paths) > 2 and not is_single:
        raise MphError(
            f"A pairwise page takes two files, not {len(reply_paths)}. Pass --single to rate replies alone."
        )
    reply_files = [ReplyFile.read_file(path) for path in reply_paths]
    model_names = [reply_file.model for reply_file in reply_files]
    if len(set(model_names)) < len(model_names):
        model_names = [f"{name} ({path.name})" for name, path in zip(model_names, reply_paths, strict=True)]
    return create_rating_page(reply_files, model_names, is_pairwise=len(reply_files) == 2 and not is_single)


def create_rating_page(
    reply_files: Sequence[ReplyFile], model_names: list[str], *, is_pairwise: bool
) -> RatingPage:
    replies_by_item = _match_replies(reply_files)
    texts_by_item = _mask_replies(reply_files, replies_by_item)
    item_ids = [
        item_id for item_id, texts in texts_by_item.items() if not is_pairwise or texts[0] != texts[1]
    ]
    if not item_ids:
        raise MphError("The two files have identical replies to every item, so there is nothing to compare.")
    key = _draw_key(item_ids, model_names, is_pairwise=is_pairwise)
    masked_replies = [
        MaskedReply(model_name, item_id, record.reply, text)
        for item_id in item_ids
        for model_name, record, text in zip(
            model_names, replies_by_item[item_id], texts_by_item[item_id], strict=True
        )
        if text != record.reply
    ]
    html = _render_html(key, replies_by_item, texts_by_item)
    return RatingPage(html, key, len(replies_by_item) - len(item_ids), masked_replies)


def get_key_path(page_path: Path) -> Path:
    return page_path.with_suffix(".key.json")


def write_rating_page(page: RatingPage, page_path: Path) -> Path | None:
    """Write `page` and its key. Return the path to which an existing key was moved, if there was one."""
    key_path = get_key_path(page_path)
    archived_key_path = None
    if key_path.exists():  # raters may still send ratings of the old page
        old_page_id = RatingKey.read_file(key_path).page
        archived_key_path = key_path.rename(page_path.with_suffix(f".{old_page_id}.key.json"))
    page.key.write_file(key_path)
    write_text(page_path, page.html)
    return archived_key_path


def _match_replies(reply_files: Sequence[ReplyFile]) -> dict[str, list[StoredReply]]:
    """Return every model's reply, by the id of each item that all files have with the same turns."""
    replies_by_file = [{reply.id: reply for reply in reply_file.replies} for reply_file in reply_files]
    replies_by_item = {
        item_id: [replies[item_id] for replies in replies_by_file]
        for item_id, first_reply in replies_by_file[0].items()
        if all(
            item_id in replies and replies[item_id].turns == first_reply.turns for replies in replies_by_file
        )
    }
    if not replies_by_item:
        raise MphError("The files share no item. Run `mph reply` with the same --tasks for every model.")
    return replies_by_item


def _mask_replies(
    reply_files: Sequence[ReplyFile], replies_by_item: dict[str, list[StoredReply]]
) -> dict[str, list[str]]:
    model_names = [reply_file.model for reply_file in reply_files]
    base_model_names = [
        reply_file.tuned.removeprefix("from ").partition(" ")[0]
        for reply_file in reply_files
        if reply_file.tuned
    ]
    masker = ModelNameMasker(model_names + base_model_names)
    return {
        item_id: [
            masker.mask_reply(record.reply, "\n".join(turn.text for turn in record.turns))
            for record in replies
        ]
        for item_id, replies in replies_by_item.items()
    }


def _draw_key(item_ids: list[str], model_names: list[str], *, is_pairwise: bool) -> RatingKey:
    rng = random.SystemRandom()  # with a seed, anyone could reconstruct the key
    if is_pairwise:  # alternating the sides puts each model on the left in half of the entries
        entries = [
            RatingKeyEntry(id=item_id, models=[index % 2, (index + 1) % 2])
            for index, item_id in enumerate(rng.sample(item_ids, len(item_ids)), start=rng.randrange(2))
        ]
    else:
        entries = [
            RatingKeyEntry(id=item_id, models=[model_index])
            for item_id in item_ids
            for model_index in range(len(model_names))
        ]
    rng.shuffle(entries)
    return RatingKey(
        page=rng.randbytes(6).hex(),
        mode="pairwise" if is_pairwise else "single",
        models=model_names,
        entries=entries,
    )


def _render_html(
    key: RatingKey, replies_by_item: dict[str, list[StoredReply]], texts_by_item: dict[str, list[str]]
) -> str:
    study = {
        "pageId": key.page,
        "nextSpeaker": SPEAKER_TAGS[0],
        "questions": list(CRITERIA_BY_MODE[key.mode].items()),
        "choices": CHOICES_BY_MODE[key.mode],
        "entries": [
            {
                "turns": [[turn.speaker, turn.text] for turn in replies_by_item[entry.id][0].turns],
                "replies": [texts_by_item[entry.id][model_index] for model_index in entry.models],
            }
            for entry in key.entries
        ],
    }
    return render_page("rating.html", study=study)
