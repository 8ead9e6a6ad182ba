"""The `mph` command. Each command imports what is heavy only when it runs."""

import gc
import io
import sys

import typer

from mph_tasks.cli import (
    annotate,
    build,
    compare,
    leaderboard,
    probe,
    publish,
    rate,
    reply,
    report,
    run,
    show,
    tune,
    view,
)
from mph_tasks.errors import MphError

app = typer.Typer(
    help="Does a language model follow a group conversation?",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
app.command("show")(show.show_item)
app.command("run")(run.run_evaluation)
app.command("report")(report.write_report)
app.command("compare")(compare.run_comparison)
app.command("view")(view.write_viewer)
app.add_typer(leaderboard.app, name="leaderboard")
app.command("build")(build.run_build)
app.command("annotate")(annotate.run_annotation)
app.command("publish")(publish.run_publish)
app.command("tune")(tune.tune_model)
app.command("reply")(reply.write_replies)
app.add_typer(rate.app, name="rate")
app.command("probe")(probe.probe_models)


def main() -> None:
    gc.set_threshold(200_000, 100)  # else it walks the commands' millions of records again and again
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # a terminal may not know every script
    try:
        app()
    except (MphError, OSError) as error:
        sys.exit(f"mph: {error}")
