"""Option parsing and printing for the commands that read chat exports."""

import codecs
from pathlib import Path
from typing import TYPE_CHECKING

from mph_tasks.cli.options import parse_word_list
from mph_tasks.errors import MphError

if TYPE_CHECKING:
    from mph_tasks.ingest.export import Export
    from mph_tasks.ingest.participants import Corrections
    from mph_tasks.ingest.readers.sources import ReaderOptions

MAX_PRINTED_NAMES = 12


def create_reader_options(
    columns: list[str] | None, encoding: str, day_first: bool | None = None
) -> ReaderOptions:
    """Parse --column, --encoding and --day-first."""
    from mph_tasks.ingest.readers.sources import ReaderOptions

    names_by_role: dict[str, list[str]] = {}
    for column in columns or ():
        role, separator, name = column.partition("=")
        if not separator:
            raise MphError(f"--column takes ROLE=NAME, such as speaker=Author, not {column!r}.")
        names = names_by_role.setdefault(role.strip().lower().replace("-", "_"), [])
        if name not in names:
            names.append(name)
    try:
        encoding = codecs.lookup(encoding).name
    except LookupError:
        raise MphError(f"There is no encoding {encoding!r}. Try cp1252, utf-16 or shift_jis.") from None
    first_columns = {role: names[0] for role, names in names_by_role.items()}
    extra_columns = {role: names[1:] for role, names in names_by_role.items() if len(names) > 1}
    return ReaderOptions(first_columns, encoding, day_first, extra_columns)


def create_corrections(
    bots: list[str] | None,
    keep: list[str] | None,
    hide: list[str] | None,
    humans: list[str] | None,
    assistant: str | None = None,
) -> Corrections:
    """Parse --bot, --keep, --hide, --human and --assistant."""
    from mph_tasks.ingest.participants import Corrections

    return Corrections(
        bots or (),
        humans or (),
        parse_word_list("--keep", keep),
        parse_word_list("--hide", hide),
        assistant or "",
    )


def read_and_summarize_export(
    paths: list[Path],
    options: ReaderOptions,
    bots: list[str] | None,
    keep: list[str] | None,
    hide: list[str] | None,
    humans: list[str] | None,
) -> Export:
    """Read the exports at `paths`, and print their summary."""
    from mph_tasks.ingest.export import read_export

    if "label" in options.columns:
        raise MphError("--column label= applies only to mph build.")
    export = read_export(paths, options, create_corrections(bots, keep, hide, humans))
    print_export_summary(export)
    return export


def print_export_summary(export: Export) -> None:
    """Print how many messages were read, why some were excluded, and which speakers are bots or nameless."""
    for remark in export.remarks:
        print(_remove_unprintable(remark))
    _print_message_counts(export)
    _print_label_counts(export)
    participants = export.participants
    bots = [participants.persons[bot_id] for bot_id in sorted(participants.bot_ids)]
    print_names("Taken for bots", [bot.names[-1] for bot in bots if bot.names])
    print_names("Skipped, in no known format", export.skipped_files)
    speakers = {post.speaker for posts in export.conversations for post in posts}
    if nameless_count := sum(map(participants.is_nameless, speakers)):
        print(
            f"Warning: the export gives an id but no name for {nameless_count:,} of {len(speakers):,} "
            "speakers, so their names stay in the texts. Add the export's list of users, or give the names "
            "to --hide."
        )


def _print_message_counts(export: Export) -> None:
    turn_count = export.addressee_source_counts.total()
    counts = [("read", turn_count + export.excluded_counts.total())]
    counts += [(f"  left out: {reason}", count) for reason, count in sorted(export.excluded_counts.items())]
    counts.append((f"turns, in {len(export.conversations):,} conversations", turn_count))
    counts += [
        (f"  addressed by {source}", count)
        for source, count in sorted(export.addressee_source_counts.items())
        if source
    ]
    print_counts("Messages", counts)


def _print_label_counts(export: Export) -> None:
    from mph_tasks.ingest.labels import count_labels

    label_counts = count_labels(export)
    counts = [("yes", label_counts[True]), ("no", label_counts[False])]
    counts += [
        (f"left out: {reason}", count)
        for reason, count in sorted(export.ignored_label_counts.items())
        if count
    ]
    if any(count for _, count in counts):
        print_counts("Labels", counts)


def print_counts(title: str, counts: list[tuple[str, int]]) -> None:
    print(title, *(f"  {label:<52}{count:>10,}" for label, count in counts), sep="\n")


def print_names(title: str, names: list[str]) -> None:
    """Print up to MAX_PRINTED_NAMES of `names` on one line, or nothing if there are none."""
    if names:
        omitted_count = len(names) - MAX_PRINTED_NAMES
        suffix = f", and {omitted_count:,} more" if omitted_count > 0 else ""
        print(f"{title}: {_remove_unprintable(', '.join(names[:MAX_PRINTED_NAMES]))}{suffix}.")


def _remove_unprintable(text: str) -> str:
    """Text from an export may hold terminal control sequences."""
    return "".join(filter(str.isprintable, text))
