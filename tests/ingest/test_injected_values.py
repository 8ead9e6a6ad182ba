import pytest
from measure_masking import LOOK_ALIKES, NAMES, SECRETS, compute_success_rate, evaluate_injections

from mph_tasks.ingest.participants import Participants


def test_injected_values_are_classified_correctly(get_data_path):
    results = evaluate_injections([get_data_path("irc") / "dev"], seed=0, half=0, chat_count=12)
    assert len(results) > 4000
    assert compute_success_rate(results, NAMES, SECRETS) >= 0.99
    assert compute_success_rate(results, LOOK_ALIKES) >= 0.99


@pytest.mark.parametrize(
    ("masks_everything", "private_rate", "look_alike_rate"), [(False, 0, 1), (True, 1, 0)]
)
def test_measurement_detects_faulty_masker(
    masks_everything, private_rate, look_alike_rate, get_data_path, monkeypatch
):
    monkeypatch.setattr(Participants, "mask_text", lambda self, text, tags: "" if masks_everything else text)
    paths = sorted((get_data_path("irc") / "dev").glob("*.raw.txt"))[:1]
    results = evaluate_injections(paths, seed=0, half=0, chat_count=1)
    assert compute_success_rate(results, NAMES, SECRETS) == private_rate
    assert compute_success_rate(results, LOOK_ALIKES) == look_alike_rate
