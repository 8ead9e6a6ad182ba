"""Evaluates a model through lm-eval, resumably, without indexing lm-eval's own tasks."""

from typing import Any

from lm_eval import evaluator
from lm_eval.tasks import TaskManager

from mph_tasks.harness.ranks import use_global_ranks
from mph_tasks.harness.request import use_backend
from mph_tasks.harness.run_config import RunConfig
from mph_tasks.harness.run_description import describe_run_config
from mph_tasks.harness.task import ChoiceTask
from mph_tasks.models import cache, chat_template, loading
from mph_tasks.models.backends.factory import create_backend
from mph_tasks.models.generation.budget import Budget
from mph_tasks.utils.overrides import override_attribute


class Runner:
    """Evaluates the models of one command. Until `mark_finished` is called, the same command resumes."""

    def __init__(self, config: RunConfig, budget: Budget | None = None) -> None:
        self._config = config
        self._budget = budget
        self._completed_tables: list[cache.RunCacheTable] = []

    def evaluate_model(self, model_name: str, model_args: str) -> dict[str, Any] | None:
        """Return lm-eval's results with their samples, or None in every process but rank 0."""
        config = self._config
        # Before the model loads, so that missing data fails at once.
        tasks = [ChoiceTask({}, task, self._budget) for task in config.tasks]
        for task in tasks:
            task.set_config("generation_kwargs", dict(config.gen_kwargs))
        lm, arguments = loading.load_model(
            model_name, model_args, config.backend, config.batch_size, config.base_url, config.api_key_env
        )
        backend = create_backend(lm)  # rejects a model that can neither count tokens nor chat
        use_global_ranks(lm)
        cache_table = backend.open_run_cache(describe_run_config(config), reuse_all=config.use_cache)
        lm.cache_hook.dbdict = cache_table
        use_chat_template = not backend.gives_scores or chat_template.should_use_chat_template(
            backend.tokenizer, config.use_chat_template
        )

        with (
            use_backend(backend),
            # These two call git and pip, which print warnings and take seconds. A run file needs neither.
            override_attribute(evaluator, "get_git_commit_hash", lambda: None),
            override_attribute(evaluator, "add_env_info", lambda _: None),
        ):
            results = evaluator.simple_evaluate(
                lm,
                tasks=tasks,
                task_manager=TaskManager(include_defaults=False),
                limit=config.limit,
                num_fewshot=config.num_fewshot or None,
                system_instruction=config.system_instruction,
                apply_chat_template=use_chat_template,
                log_samples=False,
            )
        self._completed_tables.append(cache_table)
        samples = {task.task.name: list(task.iter_samples()) for task in tasks}
        samples_by_rank = lm.gather_object(samples, dst=0) if lm.world_size > 1 else [samples]
        if results:
            results["config"].update(model=config.backend, model_args=arguments)
            results["samples"] = {
                name: [sample for rank_samples in samples_by_rank for sample in rank_samples[name]]
                for name in samples
            }
        return results

    def mark_finished(self) -> None:
        """Mark the evaluations that returned as finished. Call this once their run files are saved."""
        for table in self._completed_tables:
            table.mark_finished()
