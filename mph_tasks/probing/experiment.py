"""One probe task's sample, with the predictions of the baselines and of every model's probe."""

import numpy as np

from mph_tasks.probing.classifiers import (
    ProbePredictions,
    cross_validate_bag_of_words,
    cross_validate_probe,
    predict_majority_class,
)
from mph_tasks.probing.cross_validation import create_folds
from mph_tasks.probing.tasks import ProbeExample, ProbeTask
from mph_tasks.stats.classification import count_confusions, estimate_macro_f1
from mph_tasks.stats.intervals import Estimate


class ProbeExperiment:
    def __init__(self, task: ProbeTask, examples: list[ProbeExample], seed: int) -> None:
        self.task = task
        self.examples = examples
        self.classes, self.labels = np.unique([example.label for example in examples], return_inverse=True)
        self._seed = seed
        self._folds = create_folds(examples, seed)
        self._is_tested = np.any([fold.test for fold in self._folds], axis=0)
        conversations = np.array([example.conversation for example in examples], object)
        _, self._cluster_ids = np.unique(conversations, return_inverse=True)
        self.majority_predictions = predict_majority_class(self.labels, self._folds)
        self.bag_of_words_predictions = cross_validate_bag_of_words(examples, self.labels, self._folds)
        self.predictions_by_model: list[ProbePredictions] = []

    def add_model(self, states: np.ndarray, *, use_mlp: bool) -> None:
        """Train probes on one model's `states`, which is [example, layer, unit]."""
        self.predictions_by_model.append(
            cross_validate_probe(states, self.labels, self._folds, use_mlp=use_mlp, seed=self._seed)
        )

    def estimate_f1(self, predictions: np.ndarray) -> Estimate:
        return estimate_macro_f1(self._count_confusions(predictions))

    def estimate_f1_difference(self, predictions: np.ndarray, baseline_predictions: np.ndarray) -> Estimate:
        return estimate_macro_f1(
            self._count_confusions(predictions), self._count_confusions(baseline_predictions)
        )

    def _count_confusions(self, predictions: np.ndarray) -> np.ndarray:
        is_tested = self._is_tested
        return count_confusions(self.labels[is_tested], predictions[is_tested], self._cluster_ids[is_tested])
