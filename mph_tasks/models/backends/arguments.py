"""Records and validates the --model_args of lm-eval's models, which silently discard many of them."""

import inspect
from collections.abc import Collection, Mapping
from typing import Any

from mph_tasks.errors import MphError

ARGUMENTS_ATTRIBUTE = "mph_arguments"
ATTRIBUTE_BY_ARGUMENT = {
    "num_concurrent": "_concurrent",
    "seed": "_seed",
    "header": "_header",
    "eos_string": "_eos_string",
}
ADDED_BY_LM_EVAL = {"batch_size", "max_batch_size", "device"}
SAMPLING_ARGUMENTS = {"temperature", "top_p", "top_k", "do_sample", "reasoning_effort", "max_new_tokens"}
REMEDIES = {
    "api_key": "Put the key in an environment variable: OPENAI_API_KEY, or one that --api-key-env names.",
    "system_instruction": "Pass it as --system-instruction (lm_eval: --system_instruction).",
}
DEFAULT_REMEDY = "Pass a generation setting in --gen-kwargs (lm_eval: --gen_kwargs)."


def install_recorder() -> None:
    """Make every lm-eval model that is created from now on record its plain keyword arguments."""
    from lm_eval.api.model import LM

    def create_instance(cls: type, *_: Any, **arguments: Any) -> Any:
        instance: Any = object.__new__(cls)
        plain_types = (str, int, float, dict, list, type(None))  # never a model, which would stay in memory
        recorded = {name: value for name, value in arguments.items() if isinstance(value, plain_types)}
        setattr(instance, ARGUMENTS_ATTRIBUTE, recorded)
        return instance

    LM.__new__ = staticmethod(create_instance)


def get_arguments(lm: Any) -> Mapping[str, Any]:
    """Return the keyword arguments that created `lm`."""
    return vars(lm).get(ARGUMENTS_ATTRIBUTE, {})


def get_setting(lm: Any, name: str) -> Any:
    """Return an API client's setting by its argument's name. Azure's client discards its arguments."""
    return get_arguments(lm).get(name, getattr(lm, ATTRIBUTE_BY_ARGUMENT.get(name, name), None))


def reject_arguments(lm: Any, names: Collection[str], remedy: str) -> None:
    """Raise if `lm` was created with one of `names`."""
    for name in get_arguments(lm):
        if name in names:
            raise _create_error(name, remedy)


def reject_unknown_arguments(lm: Any) -> None:
    """Raise if no constructor of this API client declares one of its arguments."""
    declared_names = {name for base in type(lm).__mro__ for name in _list_constructor_parameters(base)}
    for name in get_arguments(lm):
        if name not in declared_names | ADDED_BY_LM_EVAL:
            raise _create_error(name, REMEDIES.get(name, DEFAULT_REMEDY))


def reject_sampling_arguments(lm: Any) -> None:
    """Raise if a local model got a sampling setting, which transformers accepts and lm-eval overrides."""
    reject_arguments(lm, SAMPLING_ARGUMENTS, DEFAULT_REMEDY)


def _list_constructor_parameters(model_class: type) -> Collection[str]:
    constructor = vars(model_class).get("__init__")
    return inspect.signature(constructor).parameters if inspect.isfunction(constructor) else ()


def _create_error(name: str, remedy: str) -> MphError:
    return MphError(f"The model argument {name}= would be ignored. {remedy}")
