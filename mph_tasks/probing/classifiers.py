"""Trains the probes and their baselines. Layers and hyperparameters are selected on the validation set."""

import copy
from collections.abc import Iterable, Sequence
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import RidgeClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from mph_tasks.probing.cross_validation import Fold
from mph_tasks.probing.tasks import ProbeExample
from mph_tasks.stats.classification import compute_macro_f1, count_confusions

NO_PREDICTION = -1  # for an example that is in no fold's test set
RIDGE_PENALTIES = (1e2, 1e3, 1e4)
LAYER_SELECTION_PENALTY = 1e3
BAG_OF_WORDS_PENALTIES = (0.3, 3, 30)
TARGET_WORD_REPEATS = 5


class MlpConfig(NamedTuple):
    hidden_size: int
    learning_rate: float
    batch_size: int


# The hyperparameter grid of Nathan et al.
MLP_CONFIGS = [
    MlpConfig(*values) for values in product((50, 100, 150, 200), (1e-3, 1e-2, 5e-2), (4, 8, 16, 32, 64))
]
MAX_EPOCHS = 20
MAX_EPOCHS_WITHOUT_IMPROVEMENT = 3
DROPOUT_RATE = 0.3
WEIGHT_DECAY = 1e-5


class ProbePredictions(NamedTuple):
    """The predicted class of every example, from the fold that tested it."""

    best_layer: np.ndarray  # at the layer with that fold's best validation F1
    shuffled_control: np.ndarray  # of the same probe, trained on shuffled labels
    by_layer: np.ndarray  # [layer, example], of the linear probe with LAYER_SELECTION_PENALTY
    best_layer_indices: list[int]  # by fold


class _TrainedClassifier(NamedTuple):
    estimator: Any
    validation_f1: float
    mlp_config: MlpConfig | None = None


def cross_validate_probe(
    states: np.ndarray, labels: np.ndarray, folds: Sequence[Fold], *, use_mlp: bool, seed: int
) -> ProbePredictions:
    """`states` is [example, layer, unit]. The linear probe selects the layer, even with `use_mlp`."""
    layer_count = states.shape[1]
    predictions = ProbePredictions(
        best_layer=np.full(len(labels), NO_PREDICTION),
        shuffled_control=np.full(len(labels), NO_PREDICTION),
        by_layer=np.full((layer_count, len(labels)), NO_PREDICTION),
        best_layer_indices=[],
    )
    rng = np.random.default_rng(seed)
    for fold in folds:
        validation_f1s = []
        for layer_index in range(layer_count):
            features = _standardize_features(states[:, layer_index], fold)
            probe = _train_ridge(features, labels, fold, [LAYER_SELECTION_PENALTY])
            predictions.by_layer[layer_index, fold.test] = probe.estimator.predict(features[fold.test])
            validation_f1s.append(probe.validation_f1)
        best_layer_index = int(np.argmax(validation_f1s))
        predictions.best_layer_indices.append(best_layer_index)

        features = _standardize_features(states[:, best_layer_index], fold)
        shuffled_labels = labels.copy()
        for mask in (fold.train, fold.validation):
            shuffled_labels[mask] = rng.permutation(labels[mask])
        if use_mlp:
            probe = _select_best(_train_mlp(features, labels, fold, config, seed) for config in MLP_CONFIGS)
            assert probe.mlp_config
            control = _train_mlp(features, shuffled_labels, fold, probe.mlp_config, seed)
        else:
            probe = _train_ridge(features, labels, fold, RIDGE_PENALTIES)
            control = _train_ridge(features, shuffled_labels, fold, RIDGE_PENALTIES)
        predictions.best_layer[fold.test] = probe.estimator.predict(features[fold.test])
        predictions.shuffled_control[fold.test] = control.estimator.predict(features[fold.test])
    return predictions


def predict_majority_class(labels: np.ndarray, folds: Sequence[Fold]) -> np.ndarray:
    """Predict the same class in all folds.

    In balanced data, the majority class of a fold's training set would be the rarest one in its test set.
    """
    is_trained_on = np.any([fold.train for fold in folds], axis=0)
    return np.full(len(labels), np.bincount(labels[is_trained_on]).argmax())


def cross_validate_bag_of_words(
    examples: Sequence[ProbeExample], labels: np.ndarray, folds: Sequence[Fold]
) -> np.ndarray:
    """Return the predictions of a ridge classifier on TF-IDF features."""
    texts = np.array([_append_target_word(example) for example in examples], object)
    predictions = np.full(len(labels), NO_PREDICTION)
    for fold in folds:
        vectorizer = TfidfVectorizer(token_pattern=r"[\w']+|\S", ngram_range=(1, 2))
        features = vectorizer.fit(texts[fold.train]).transform(texts)
        classifier = _train_ridge(features, labels, fold, BAG_OF_WORDS_PENALTIES)
        predictions[fold.test] = classifier.estimator.predict(features[fold.test])
    return predictions


def _append_target_word(example: ProbeExample) -> str:
    """A bag of words has no positions, so the target word becomes a feature of its own."""
    if not example.word_span:
        return example.text
    start, end = example.word_span
    return example.text + f" target_{example.text[start:end]}" * TARGET_WORD_REPEATS


def _standardize_features(features: np.ndarray, fold: Fold) -> np.ndarray:
    return StandardScaler().fit(features[fold.train]).transform(features)


def _compute_validation_f1(estimator: Any, features: Any, labels: np.ndarray, fold: Fold) -> float:
    confusions = count_confusions(labels[fold.validation], estimator.predict(features[fold.validation]))
    return float(compute_macro_f1(confusions.sum(0)))


def _select_best(classifiers: Iterable[_TrainedClassifier]) -> _TrainedClassifier:
    return max(classifiers, key=lambda classifier: classifier.validation_f1)


def _train_ridge(
    features: Any, labels: np.ndarray, fold: Fold, penalties: Sequence[float]
) -> _TrainedClassifier:
    estimators = (
        RidgeClassifier(penalty, class_weight="balanced").fit(features[fold.train], labels[fold.train])
        for penalty in penalties
    )
    return _select_best(
        _TrainedClassifier(estimator, _compute_validation_f1(estimator, features, labels, fold))
        for estimator in estimators
    )


def _train_mlp(
    features: np.ndarray, labels: np.ndarray, fold: Fold, config: MlpConfig, seed: int
) -> _TrainedClassifier:
    """Train epoch by epoch: scikit-learn's early stopping would validate on the training conversations."""
    train_features = features[fold.train]
    rng = np.random.default_rng(seed)
    mlp = MLPClassifier(
        (config.hidden_size,),
        learning_rate_init=config.learning_rate,
        batch_size=min(config.batch_size, len(train_features)),
        alpha=WEIGHT_DECAY,
        random_state=np.random.RandomState(seed),
    )
    best = _TrainedClassifier(mlp, -1.0, config)
    epochs_without_improvement = 0
    for _ in range(MAX_EPOCHS):
        dropout_mask = rng.random(train_features.shape) >= DROPOUT_RATE
        inputs = train_features * dropout_mask / np.float32(1 - DROPOUT_RATE)
        mlp.partial_fit(inputs, labels[fold.train], classes=np.unique(labels))
        validation_f1 = _compute_validation_f1(mlp, features, labels, fold)
        if validation_f1 > best.validation_f1:
            best = _TrainedClassifier(copy.deepcopy(mlp), validation_f1, config)
            epochs_without_improvement = 0
        else:
            epochs_without_improvement += 1
        if epochs_without_improvement == MAX_EPOCHS_WITHOUT_IMPROVEMENT:
            break
    return best
