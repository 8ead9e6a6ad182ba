import numpy as np
import pytest
from sklearn.metrics import f1_score

from mph_tasks.probing import classifiers
from mph_tasks.probing.cross_validation import create_folds
from mph_tasks.probing.experiment import ProbeExperiment
from mph_tasks.probing.scores import compute_mean_f1s, score_experiment
from mph_tasks.probing.tasks import MIN_EXAMPLES_PER_CLASS, ProbeExample, ProbeTask, sample_examples
from mph_tasks.stats.classification import count_confusions, estimate_macro_f1


def create_planted_experiment():
    """Return an experiment with three classes, and states in which only layer 2 encodes the class."""
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 3, 900)
    states = rng.normal(size=(900, 4, 64)).astype(np.float32)
    states[:, 2] += 0.6 * rng.normal(size=(3, 64))[labels]
    examples = [
        ProbeExample(f"w{rng.integers(50)}", str(label), conversation=str(index // 30))
        for index, label in enumerate(labels)
    ]
    return ProbeExperiment(ProbeTask("planted", "", examples), examples, seed=0), states


@pytest.mark.parametrize("use_mlp", [False, True])
def test_probe_finds_planted_feature(use_mlp, monkeypatch):
    monkeypatch.setattr(classifiers, "MLP_CONFIGS", classifiers.MLP_CONFIGS[3::29])
    experiment, states = create_planted_experiment()
    experiment.add_model(states, use_mlp=use_mlp)
    scores = score_experiment(experiment)
    (model_scores,) = scores.by_model
    assert experiment.predictions_by_model[0].best_layer_indices == [2] * 5
    assert model_scores.f1.low > 0.9
    for control_f1 in (model_scores.shuffled_f1, model_scores.f1_by_layer[1], scores.bag_of_words_f1):
        assert control_f1.value == pytest.approx(1 / 3, abs=0.12)
    assert scores.majority_f1.value == pytest.approx(1 / 6, abs=0.02)
    assert scores.f1_difference is None


def test_f1_difference_is_second_model_minus_first():
    experiment, states = create_planted_experiment()
    experiment.add_model(states[:, :2], use_mlp=False)
    experiment.add_model(states, use_mlp=False)
    scores = score_experiment(experiment)
    first_f1, second_f1 = (model_scores.f1.value for model_scores in scores.by_model)
    assert scores.f1_difference.value == pytest.approx(second_f1 - first_f1)
    assert scores.f1_difference.low > 0.5
    assert compute_mean_f1s([scores, scores]) == ([first_f1, second_f1], scores.bag_of_words_f1.value)


@pytest.mark.parametrize("seed", range(5))
def test_folds_partition_conversations(seed):
    rng = np.random.default_rng(seed)
    examples = [ProbeExample("", str(rng.integers(3)), str(rng.integers(5 + 9 * seed))) for _ in range(300)]
    conversations = np.array([example.conversation for example in examples])
    folds = create_folds(examples, seed)
    for fold in folds:
        assert sum(len(set(conversations[mask])) for mask in fold) == len(set(conversations))
    test_counts = np.sum([fold.test for fold in folds], axis=0)
    assert (test_counts == 1).all()


def test_macro_f1_interval_covers_clustered_errors():
    rng = np.random.default_rng(0)
    cluster_ids = np.repeat(np.arange(18), 40)
    covered_count = 0
    for _ in range(1000):
        labels = rng.integers(0, 2, len(cluster_ids))
        predictions = labels ^ (rng.random(len(cluster_ids)) < rng.uniform(0.1, 0.5, 18)[cluster_ids])
        estimate = estimate_macro_f1(count_confusions(labels, predictions, cluster_ids))
        covered_count += estimate.low < 0.7 < estimate.high
    assert estimate.value == pytest.approx(f1_score(labels, predictions, average="macro"))
    assert covered_count / 1000 == pytest.approx(0.95, abs=0.022)


def test_sampling_keeps_rare_class():
    examples = [ProbeExample("", "rare" if index < 12 else "common", str(index)) for index in range(5000)]
    sample = sample_examples(ProbeTask("t", "", examples), limit=100, seed=0)
    assert sum(example.label == "rare" for example in sample) >= MIN_EXAMPLES_PER_CLASS
