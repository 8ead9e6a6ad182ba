"""Times `mph run` against a mock server on loopback that has a fixed latency.

python scripts/benchmark_endpoint.py [--delay 0.2] [--tasks NAMES] [--limit N]
"""

import asyncio
import os
import sys
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Annotated

import typer
from aiohttp import web

from mph_tasks.models.loading import ENDPOINT_DEFAULTS

DEFAULT_TASKS = "mph_ar_synth?"  # 2,100 items, which need no download


@asynccontextmanager
async def serve_mock_endpoint(latency: float, arrival_times: list[float]) -> AsyncIterator[str]:
    """Yield the base URL of a chat endpoint that picks each prompt's last option after `latency` seconds.

    The time of each request is appended to `arrival_times`.
    """

    async def handle_request(request: web.Request) -> web.Response:
        arrival_times.append(time.perf_counter())
        prompt = (await request.json())["messages"][-1]["content"]
        await asyncio.sleep(latency)
        last_option = prompt.split()[-1]
        usage = {"prompt_tokens": len(prompt) // 3, "completion_tokens": 1}
        choice = {"index": 0, "message": {"content": last_option}, "finish_reason": "stop"}
        return web.json_response({"choices": [choice], "usage": usage})

    app = web.Application()
    app.router.add_post("/v1/chat/completions", handle_request)
    runner = web.AppRunner(app)
    await runner.setup()
    try:
        await web.TCPSite(runner, "127.0.0.1", 0).start()
        _, port = runner.addresses[0]
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        await runner.cleanup()


async def time_run(run_options: list[str], latency: float, directory: str) -> tuple[int, float, list[float]]:
    """Return the exit status and the duration of `mph run`, and the arrival times of its requests.

    `directory` receives its cache and its run file.
    """
    arrival_times: list[float] = []
    async with serve_mock_endpoint(latency, arrival_times) as base_url:
        arguments = ["run", "mock", "--base-url", base_url, "--out", directory, *run_options]
        start_time = time.perf_counter()
        process = await asyncio.create_subprocess_exec(
            Path(sys.executable).with_name("mph"),
            *arguments,
            env=os.environ | {"MPH_CACHE": directory},
            stdout=asyncio.subprocess.DEVNULL,
        )
        exit_status = await process.wait()
        return exit_status, time.perf_counter() - start_time, arrival_times


def main(
    latency: Annotated[float, typer.Option("--delay", min=0.001, help="Seconds per reply.")] = 0.2,
    tasks: str = DEFAULT_TASKS,
    limit: Annotated[int | None, typer.Option("--limit", min=1, help="Items per task.")] = None,
) -> None:
    run_options = ["--tasks", tasks]
    if limit:
        run_options += ["--limit", str(limit)]
    with tempfile.TemporaryDirectory() as directory:
        exit_status, total_seconds, arrival_times = asyncio.run(time_run(run_options, latency, directory))
    if exit_status:
        sys.exit(f"`mph run` failed with exit status {exit_status}.")
    request_seconds = arrival_times[-1] + latency - arrival_times[0]
    ideal_seconds = len(arrival_times) * latency / ENDPOINT_DEFAULTS["num_concurrent"]
    print(
        f"{len(arrival_times):,} requests in {request_seconds:.1f} s, "
        f"{ideal_seconds / request_seconds:.0%} of the ideal rate; {total_seconds:.1f} s in total"
    )


if __name__ == "__main__":
    typer.run(main)
