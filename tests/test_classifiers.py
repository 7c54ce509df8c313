import random

import numpy as np
import pytest
from sklearn.datasets import make_circles, make_classification
from sklearn.metrics import log_loss
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import parametrize_with_checks

from spanwatch.classifiers import GeneticSVC, svm
from spanwatch.classifiers.adaptation import adapted
from spanwatch.classifiers.genetic import GENE_BITS, decode, genetic_search


def rings(count, seed):
    return make_circles(count, noise=0.15, factor=0.5, random_state=seed)


@parametrize_with_checks([GeneticSVC(population_size=4, generations=1, random_state=0)])
def test_scikit_learn_conventions(estimator, check):
    check(estimator)


def test_genes_decode_on_a_log_scale():
    bits = [0] * GENE_BITS + [1] + [0] * (GENE_BITS - 1) + [1] * GENE_BITS
    assert decode(bits, [(0.01, 100)] * 3) == pytest.approx((0.01, 1, 100), rel=1e-4)


def test_the_search_climbs_keeps_its_elite_and_tries_nothing_twice():
    asked = []

    def evaluate(points):
        asked.extend(points)
        return [-np.hypot(*np.log(np.divide(point, (5, 0.2)))) for point in points]

    state, result = random.getstate(), genetic_search(evaluate, [(0.01, 100)] * 2, 20, 30, seed=1)
    best = [value for value, _ in result.history]
    assert result.best == pytest.approx((5, 0.2), rel=0.25)
    assert (best == sorted(best), len(asked) == len(set(asked)) < 20 * 31) == (True, True)
    assert random.getstate() == state
    early = genetic_search(evaluate, [(0.01, 100)] * 2, 20, 30, seed=1, fitness_threshold=-0.5)
    assert len(early.history) < len(result.history)


def test_workers_do_not_change_the_result_and_scores_are_the_svms_calibrated():
    (X, y), (test, truth) = rings(300, 0), rings(2000, 1)
    one, two = (GeneticSVC(n_jobs=jobs, random_state=3).fit(X, y) for jobs in (1, 2))
    assert one.search_.tried == two.search_.tried
    plain = SVC(**one.best_params_).fit(X, y).decision_function(test)
    assert np.corrcoef(plain, one.decision_function(test))[0, 1] > 0.9999
    assert log_loss(truth, one.predict_proba(test)) < 0.18


def test_groups_keep_copies_from_flattering_the_fitness():
    rng = np.random.default_rng(0)
    X, y = np.repeat(rng.normal(size=(60, 5)), 4, 0), np.repeat(rng.integers(2, size=60), 4)
    assert GeneticSVC(random_state=0).fit(X, y).best_score_ > 0.9
    assert GeneticSVC(random_state=0).fit(X, y, groups=np.arange(240) // 4).best_score_ < 0.75


def test_large_sets_change_method_and_keep_their_accuracy(monkeypatch):
    X, y = make_classification(1500, 10, n_informative=6, n_classes=3, random_state=0)
    model = GeneticSVC(6, 2, search_samples=400, random_state=0)
    exact = model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:])
    monkeypatch.setattr(svm, "EXACT_SAMPLES", 500)
    monkeypatch.setattr(svm, "_LANDMARKS", 300)
    assert model.fit(X[:1000], y[:1000]).score(X[1000:], y[1000:]) > exact - 0.04
    assert len(model.expansion_.centres) <= 300


def test_adapting_learns_the_new_and_keeps_the_old():
    (X, y), (test, truth) = rings(400, 0), rings(1000, 1)
    old = GeneticSVC(random_state=0).fit(X, y).expansion_
    island = np.random.default_rng(0).normal((2.2, 0), 0.1, (40, 2))
    lesson = old(island) < 0
    new = adapted(old, island, lesson)
    assert ((new(island) > 0) == lesson).mean() > 0.9
    before, after = (((model(test)[:, 0] > 0) == truth).mean() for model in (old, new))
    assert after > before - 0.02
