from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.exports import create_reader_options
from mph_tasks.cli.options import Chat, Columns, Data, Encoding, Force, ModelArgs, Seed, validate_page_path
from mph_tasks.errors import MphError

MAX_MODELS = 6  # limited by the colours of a chart
DEFAULT_SOURCE = "ubuntu5"


def probe_models(
    models: Annotated[
        list[str], typer.Argument(help="Hugging Face models. The second is compared with the first.")
    ],
    source_names: Annotated[
        list[str] | None,
        typer.Option(
            "--on",
            help="A subset, a dataset, AMI, Earnings-21, SentEval files or a table.",
            show_default=DEFAULT_SOURCE,
        ),
    ] = None,
    task_selection: Annotated[
        str, typer.Option("--tasks", help="Names or wildcards of the probe tasks, separated by commas.")
    ] = "*",
    run_paths: Annotated[
        list[Path] | None, typer.Option("--runs", exists=True, help="Run files of the same models.")
    ] = None,
    output_path: Annotated[
        Path, typer.Option("--out", dir_okay=False, callback=validate_page_path, help="The HTML report.")
    ] = Path("probes.html"),
    use_mlp: Annotated[
        bool, typer.Option("--mlp", help="Use the paper's network and hyperparameter sweep: far slower.")
    ] = False,
    max_examples: Annotated[int, typer.Option("--limit", min=10, help="Maximum examples per task.")] = 2000,
    batch_size: Annotated[
        int | None,
        typer.Option(
            "--batch-size",
            min=1,
            help="Limit a forward pass to the tokens of this many of the longest texts.",
        ),
    ] = None,
    seed: Seed = 0,
    datasets: Data = None,
    use_chat_template: Chat = None,
    model_args: ModelArgs = "",
    columns: Columns = None,
    encoding: Encoding = "utf-8",
    force: Force = False,
) -> None:
    """Test what models' hidden states encode about a conversation."""
    from mph_tasks.probing.pipeline import ProbingConfig, run_probing
    from mph_tasks.report.renderers.html import write_html_report
    from mph_tasks.report.renderers.terminal import print_document
    from mph_tasks.utils.generated_files import check_replaceable

    if len(models) > MAX_MODELS:
        raise MphError(f"A report takes up to {MAX_MODELS} models, not {len(models)}.")
    output_path.parent.mkdir(parents=True, exist_ok=True)
    check_replaceable([output_path], force)
    config = ProbingConfig(
        models=models,
        source_names=source_names or [DEFAULT_SOURCE],
        task_selection=task_selection,
        run_paths=run_paths or [],
        datasets=datasets,
        reader_options=create_reader_options(columns, encoding),
        max_examples=max_examples,
        use_mlp=use_mlp,
        seed=seed,
        model_args=model_args,
        use_chat_template=use_chat_template,
        batch_size=batch_size,
    )
    report = run_probing(config)
    plots_directory = write_html_report(report, output_path, force)
    print_document(report)
    print(f"Wrote {output_path}, and its plots to {plots_directory}")
