"""The checks that every estimator passes, and the examples in the docstrings."""

import doctest
import pkgutil
from importlib import import_module

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils import estimator_checks

from tests.methods.grids import grouped, same_groups
from topowatch_core import methods
from topowatch_core.methods.bar_classifier import BarClassifier
from topowatch_core.methods.bnn import BayesianNetwork
from topowatch_core.methods.features import voltage_features
from topowatch_core.methods.knn import MFPKNN, EuclideanKNN
from topowatch_core.methods.label_spreading import LabelSpreading
from topowatch_core.methods.mfp_hierarchical import MFPHierarchical
from topowatch_core.methods.phase_hierarchical import PhaseHierarchical
from topowatch_core.methods.self_training import SelfTraining

GROUPS = np.arange(60) % 3
SERIES = grouped(GROUPS).T
FEATURES = voltage_features(SERIES)
LABELS = np.where(np.arange(60) < 45, GROUPS, -1)
UNCERTAIN = [SelfTraining(), LabelSpreading(), BayesianNetwork()]
PARTLY_LABELLED = [(EuclideanKNN(), SERIES), (MFPKNN(), SERIES), *((e, FEATURES) for e in UNCERTAIN)]
ALL = [
    (MFPHierarchical(3), SERIES, None),
    (PhaseHierarchical(), SERIES, None),
    *((estimator, X, LABELS) for estimator, X in PARTLY_LABELLED),
    *(
        (BarClassifier(name), FEATURES, 1 - np.eye(3, dtype=int)[GROUPS])
        for name in ("random-forest", "svm", "naive-bayes")
    ),
]
every_estimator = pytest.mark.parametrize(("estimator", "X", "y"), ALL, ids=[repr(case[0]) for case in ALL])
every_classifier = pytest.mark.parametrize(
    ("estimator", "X", "y"), ALL[2:], ids=[repr(c[0]) for c in ALL[2:]]
)


def probabilities(estimator, X, y):
    fitted = clone(estimator).fit(X, y)
    return fitted.predict_proba(X) if is_classifier(fitted) else fitted.label_distributions_


@every_estimator
def test_settings_behave_as_in_scikit_learn(estimator, X, y):
    estimator_checks.check_no_attributes_set_in_init("", estimator)
    estimator_checks.check_parameters_default_constructible("", estimator)
    estimator_checks.check_get_params_invariance("", estimator)
    estimator_checks.check_set_params("", estimator)


@every_estimator
def test_clear_groups_are_found_with_repeatable_probabilities_and_untouched_input(estimator, X, y):
    before = X.copy()
    probability = probabilities(estimator, X, y)
    assert same_groups(probability.argmax(1), GROUPS)
    assert probability.min() >= 0
    np.testing.assert_allclose(probability.sum(1), 1, atol=1e-5)
    np.testing.assert_array_equal(probability, probabilities(estimator, X, y))
    np.testing.assert_array_equal(X, before)


@every_estimator
def test_infinite_input_is_refused(estimator, X, y):
    with pytest.raises(ValueError, match="infinity"):
        clone(estimator).fit(np.full_like(X, np.inf), y)


@every_classifier
def test_predicting_needs_a_fit_and_the_same_features(estimator, X, y):
    with pytest.raises(NotFittedError):
        clone(estimator).predict(X)
    with pytest.raises(ValueError, match="features"):
        clone(estimator).fit(X, y).predict(X[:, 1:])


@every_classifier
def test_rows_that_fit_never_saw_are_predicted_one_by_one_alike(estimator, X, y):
    fitted = clone(estimator).fit(X[:48], y[:48])
    np.testing.assert_array_equal(fitted.predict(X[48:]), y[:12])
    np.testing.assert_allclose(fitted.predict_proba(X[48:])[:1], fitted.predict_proba(X[48:49]), atol=1e-5)


@every_classifier
def test_a_single_class_is_refused(estimator, X, y):
    with pytest.raises(ValueError, match="at least two"):
        clone(estimator).fit(X, np.zeros_like(y))


@pytest.mark.parametrize(("estimator", "X"), PARTLY_LABELLED, ids=[repr(case[0]) for case in PARTLY_LABELLED])
def test_wrong_records_are_overruled_and_class_numbers_are_kept(estimator, X):
    labels = np.where(LABELS < 0, -1, 10 * LABELS)
    labels[:3] = 10, 20, 0
    np.testing.assert_array_equal(clone(estimator).fit(X, labels).transduction_, 10 * GROUPS)


@pytest.mark.parametrize("estimator", UNCERTAIN, ids=repr)
def test_the_two_uncertainties_add_up_to_the_entropy_and_rise_between_classes(estimator):
    X = np.linspace([-1.0], [1.0], 41)
    fitted = clone(estimator).fit(X, np.select([X[:, 0] < -0.5, X[:, 0] > 0.5], [0, 1], -1))
    epistemic, aleatoric = fitted.uncertainty(X)
    probability = fitted.predict_proba(X).clip(1e-30)
    np.testing.assert_allclose(epistemic + aleatoric, -(probability * np.log(probability)).sum(1), atol=1e-5)
    assert epistemic[15:26].max() > epistemic[0] >= 0
    assert aleatoric[15:26].max() > aleatoric[0] >= 0


def test_label_spreading_is_unsure_where_the_graph_says_nothing_of_the_labels():
    noise = np.random.default_rng(0).normal(size=(90, 3))
    assert LabelSpreading().fit(noise, np.arange(90) % 3).label_distributions_.max() < 0.6


def test_label_spreading_reaches_a_tight_group_that_has_no_label():
    X = np.repeat([[0.0], [1.0], [5.0]], 20, axis=0) + np.random.default_rng(0).normal(0, 0.01, (60, 1))
    fitted = LabelSpreading().fit(X, np.repeat([0, -1, 1], 20))
    assert fitted.label_distributions_[20:40, 0].min() > 0.95


def test_the_examples_in_the_docstrings_hold():
    modules = [import_module(f"{methods.__name__}.{m.name}") for m in pkgutil.iter_modules(methods.__path__)]
    results = [doctest.testmod(module) for module in modules]
    assert sum(result.attempted for result in results) >= 10
    assert sum(result.failed for result in results) == 0
