import pytest
from lm_eval.models.huggingface import HFLM
from support.tiny_models import save_model

import mph_tasks
from mph_tasks.models.scoring import verification

SHORT = [("is the wifi", [" on"])]
LONG = [("is the wifi card on " * 9, ["or off"])]


@pytest.fixture
def verified_strategies(tmp_path, monkeypatch):
    """The strategy that each verification selected."""
    monkeypatch.setenv("MPH_CACHE", str(tmp_path / "cache"))
    strategies = []
    select_fastest_strategy = verification.select_fastest_strategy

    def record_selection(*args):
        selection = select_fastest_strategy(*args)
        strategies.append(selection.strategy)
        return selection

    monkeypatch.setattr(verification, "select_fastest_strategy", record_selection)
    return strategies


def test_selection_depends_on_weights_libraries_and_length(verified_strategies, tmp_path, monkeypatch):
    def count_verifications(pairs, **options):
        mph_tasks.score(HFLM(model_directory, device="cpu", **options), pairs)
        return len(verified_strategies)

    model_directory = save_model(tmp_path / "model")
    assert [count_verifications(pairs) for pairs in (SHORT, SHORT, LONG, LONG, SHORT)] == [1, 1, 2, 2, 2]
    assert count_verifications(SHORT, dtype="bfloat16") == 3
    save_model(model_directory, embedding_offset=0.1)
    assert count_verifications(SHORT) == 4
    monkeypatch.setattr("mph_tasks.models.strategy_selection.version", lambda _: "99.0")
    assert count_verifications(SHORT) == 5


def test_model_object_selection_is_not_stored(verified_strategies, tiny_model):
    for _ in range(2):
        loaded = HFLM(tiny_model, device="cpu")
        mph_tasks.score(HFLM(loaded.model, tokenizer=loaded.tokenizer), SHORT)
    assert verified_strategies == ["packed", "packed"]


def test_long_request_does_not_slow_shorter_request(verified_strategies, tmp_path):
    lm = HFLM(
        save_model(tmp_path, "dynamic rope, past its length", context_window=32), device="cpu", max_length=512
    )
    for pairs in (LONG, SHORT):
        mph_tasks.score(lm, pairs)
    assert verified_strategies == ["plain", "packed"]


def test_slower_strategy_is_logged_once_per_run(verified_strategies, tmp_path, caplog):
    model_directory = save_model(tmp_path / "model", "lfm2, convolution")
    for run_count in (1, 2):
        lm = HFLM(model_directory, device="cpu")
        for pairs in (SHORT, LONG):
            mph_tasks.score(lm, pairs)
        warnings = [record.message for record in caplog.records if record.name.startswith("mph_tasks")]
        assert len(warnings) == run_count
        assert "forked" in warnings[-1]
        assert "\n  packed: " in warnings[-1]
