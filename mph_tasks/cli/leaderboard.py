from pathlib import Path
from typing import Annotated

import typer

from mph_tasks.cli.options import Force, RunPaths

app = typer.Typer(help="Add runs to a leaderboard, and rank them.", no_args_is_help=True)
LeaderboardDirectory = Annotated[
    Path, typer.Option("--dir", file_okay=False, help="The leaderboard's directory.")
]


@app.command("add")
def add_runs(results: RunPaths, directory: LeaderboardDirectory = Path("leaderboard")) -> None:
    """Validate runs, and copy them to results/."""
    from mph_tasks.leaderboard.submission import submit_runs

    for path, unranked_results in submit_runs(results, directory).items():
        print(f"Added {path}")
        for result in unranked_results:
            print(f"  {result.task_name} will not be ranked: {result.reason}")


@app.command("build")
def build_site(directory: LeaderboardDirectory = Path("leaderboard"), force: Force = False) -> None:
    """Write table.md, table.csv, index.html and a report on each model."""
    from mph_tasks.leaderboard.site import build_leaderboard

    build_leaderboard(directory, force)
    print(f"Wrote {directory / 'index.html'}, table.md and table.csv")
