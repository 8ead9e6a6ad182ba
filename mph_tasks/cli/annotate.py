from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Batch, Chat, Force, ModelArgs, ModelOption, parse_choices
from mph_tasks.prompts.grid import SCHEMES


def run_annotation(
    directory: Annotated[
        Path, typer.Argument(metavar="DIR", exists=True, file_okay=False, help="A dataset from `mph build`.")
    ],
    model_name: ModelOption,
    schemes: Annotated[str, typer.Option("--schemes", help="Separated by commas.")] = ",".join(SCHEMES),
    template: Annotated[
        int,
        typer.Option("--template", min=1, max=2, help="The output template: labelled lines, or numbered."),
    ] = 1,
    max_new_tokens: Annotated[
        int, typer.Option("--max-tokens", min=1, help="The token limit of a note.")
    ] = 256,
    batch_size: Batch = 16,
    use_chat_template: Chat = None,
    model_args: ModelArgs = "",
    force: Force = False,
) -> None:
    """Write summaries and descriptions with a model. If it is interrupted, the same command resumes."""
    from mph_tasks.annotation import annotate_dataset, count_notes, list_finished_schemes, validate_dataset
    from mph_tasks.corpora.dataset_directory import read_manifest

    manifest = read_manifest(directory)
    selected_schemes = parse_choices("--schemes", schemes, SCHEMES)
    validate_dataset(directory, manifest)

    # After validation, because importing torch takes seconds.
    from mph_tasks.models.generation.completion import CompletionGenerator
    from mph_tasks.models.loading import load_model

    lm, _ = load_model(model_name, model_args)
    generator = CompletionGenerator(lm, use_chat_template, max_new_tokens, batch_size)
    if not force:
        author = generator.backend.identity.name
        for scheme in list_finished_schemes(directory, selected_schemes, author, template):
            print(f"{scheme}: the notes exist already. --force writes them again.")
            selected_schemes.remove(scheme)
    note_count = count_notes(manifest)
    for scheme in selected_schemes:
        entry = annotate_dataset(directory, generator, scheme, template)
        print(
            f"{scheme}: {note_count:,} notes by {entry.author}; "
            f"{entry.empty_count} empty, {entry.cut_off_count} cut off"
        )
    if generator.truncated_count:
        print(f"{generator.truncated_count} prompts lost their oldest turns to fit the context window.")
    print(f"Next: mph run MODEL --data {directory} --tasks 'mph_*_{manifest.name}?_struct_*'")
