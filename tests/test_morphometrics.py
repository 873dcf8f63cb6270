"""Trees, likelihoods, lambda and ancestors, against dense formulas and laws."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from phylogenies import (
    FORMS,
    covariance,
    dense_ancestors,
    dense_likelihood,
    dense_restricted,
    evolved,
    random_newick,
    tree_from,
)
from scipy.stats import chi2

from capture.morphometrics.brownian import ancestors
from capture.morphometrics.embedding import principal
from capture.morphometrics.labels import placed
from capture.morphometrics.newick import newick
from capture.morphometrics.pagel import largest_lambda, likelihood_at, signal

cases = given(seed=st.integers(0, 10**6), count=st.integers(7, 25), form=st.sampled_from(FORMS))


@pytest.fixture(scope="module")
def grown(tmp_path_factory):
    folder = tmp_path_factory.mktemp("trees")

    def grown(seed, count, form):
        rng = np.random.default_rng(seed)
        return rng, tree_from(random_newick(rng, count, form), folder)

    return grown


@cases
def test_pruning_gives_the_dense_likelihood(grown, seed, count, form):
    rng, tree = grown(seed, count, form)
    values = evolved(rng, tree, rng.integers(1, 4))
    for lambda_ in (0, 1, rng.uniform(), (1 + largest_lambda(tree)) / 2):
        assert likelihood_at(tree, values, lambda_) == pytest.approx(dense_likelihood(tree, values, lambda_), abs=1e-6)


@pytest.mark.parametrize(("reml", "dense"), [(False, dense_likelihood), (True, dense_restricted)])
@settings(max_examples=15)
@cases
def test_no_lambda_is_likelier_than_the_one_found(grown, reml, dense, seed, count, form):
    rng, tree = grown(seed, count, form)
    values = evolved(rng, tree, rng.integers(1, 3), rng.uniform())
    found = signal(tree, values, reml)
    others = [likelihood_at(tree, values, lambda_, reml) for lambda_ in np.linspace(0, found.lambda_max, 400)]
    assert found.log_likelihood == pytest.approx(dense(tree, values, found.lambda_), abs=1e-6)
    assert found.log_likelihood >= max(others) - 1e-6
    assert found.log_likelihood_star == pytest.approx(dense(tree, values, 0))
    assert found.p == pytest.approx(chi2.sf(2 * (found.log_likelihood - found.log_likelihood_star), 1), abs=1e-6)


@settings(max_examples=15)
@cases
def test_the_shared_lambda_ignores_units_and_axes(grown, seed, count, form):
    rng, tree = grown(seed, count, form)
    values = evolved(rng, tree, 3, 0.7)
    plain, mixed = signal(tree, values), signal(tree, (values @ rng.normal(size=(3, 3)) + 100) * [1e-60, 1, 1e60])
    assert (mixed.lambda_, mixed.p) == pytest.approx((plain.lambda_, plain.p), abs=1e-4)


@cases
def test_ancestors_are_the_kriged_ones_also_with_gaps(grown, seed, count, form):
    rng, tree = grown(seed, count, form)
    values = evolved(rng, tree, 2)
    values[rng.choice(count, 3, replace=False), 1] = np.nan
    found = ancestors(tree, values)
    for k, trait in enumerate(values.T):
        np.testing.assert_allclose(np.array(found)[..., k], dense_ancestors(tree, trait), atol=1e-8)


@cases
def test_pruning_tips_keeps_what_the_rest_share(grown, seed, count, form):
    rng, tree = grown(seed, count, form)
    kept = rng.permutation(count) < rng.integers(2, count + 1)
    part, among = tree.pruned(kept), covariance(tree)[np.ix_(kept, kept)]
    assert part.names == np.array(tree.names)[kept].tolist()
    np.testing.assert_allclose(covariance(part), among - among.min(), atol=1e-12)
    assert np.bincount(part.parents[1:])[part.ancestors].min() >= 2


def test_a_tree_is_read_as_written(tmp_path):
    text = "[&R] ((A_a:1,'B (b), o''x':2e0)0.98:3[&rate={1,2}],\r\n (\"C\":1,Dé:0,E:2)F:0.5):7;"
    for _ in range(2):
        tree = tree_from(text, tmp_path)
        assert tree.names == ["A_a", "B (b), o'x", "C", "Dé", "E"]
        assert tree.parents.tolist() == [-1, 0, 1, 1, 0, 4, 4, 4]
        assert tree.heights.tolist() == [0, 3, 4, 5, 0.5, 1.5, 0.5, 2.5]
        assert tree.numbers.tolist() == [6, 7, 1, 2, 8, 3, 4, 5]
        text = newick(tree)


def test_nexus_with_a_translation_is_read(tmp_path):
    text = "#NEXUS\nbegin trees;\ntranslate 1 A_a, 2 B, 3 C;\ntree one = [&R] ((2:1,1:1):1,3:2);\nend;"
    assert tree_from(text, tmp_path).names == ["B", "A_a", "C"]


def test_lambda_is_recovered_on_a_deep_tree(tmp_path):
    count, rng = 3000, np.random.default_rng(0)
    tree = tree_from("(" * (count - 1) + "t0:1" + "".join(f",t{k}:{k}):1" for k in range(1, count)) + ";", tmp_path)
    walk = np.zeros((len(tree.parents), 20))
    for node in range(1, len(walk)):
        walk[node] = walk[tree.parents[node]] + rng.normal(size=20) * tree.lengths[node] ** 0.5
    values = 0.6**0.5 * walk[tree.tips] + (0.4 * (count - 1)) ** 0.5 * rng.normal(size=(count, 20))
    assert signal(tree, values).lambda_ == pytest.approx(0.6, abs=0.03)
    assert newick(tree).count("(") == count - 1


def test_lambda_passes_1_only_on_an_ultrametric_tree_and_not_for_equal_sisters(tmp_path):
    text, close = "((A:1,B:1):3,(C:2,D:2):2,E:4);", np.array([[1], [1.1], [5], [6], [3]])
    tree = tree_from(text, tmp_path)
    assert largest_lambda(tree) == pytest.approx(4 / 3)
    assert 1 < signal(tree, close).lambda_ < 4 / 3
    assert signal(tree, close.round())[1:3] == (1, 1)
    assert signal(tree_from(text.replace("E:4", "E:4.0001"), tmp_path), close)[1:3] == (1, 1)


def test_principal_axes_do_not_depend_on_how_an_embedding_lies():
    rng = np.random.default_rng(0)
    points = rng.exponential(size=(50, 3)) * [1, 5, 2]
    turned = principal(points @ np.linalg.qr(rng.normal(size=(3, 3)))[0] + 9)
    np.testing.assert_allclose(turned, principal(points), atol=1e-9)
    assert (np.diff(turned.var(axis=0)) < 0).all()
    assert turned.var(axis=0).sum() == pytest.approx(points.var(axis=0).sum())


@settings(max_examples=10)
@given(seed=st.integers(0, 10**6), spread=st.sampled_from([0, 10, 100]))
def test_labels_stay_apart_inside_the_frame_and_off_the_marks(seed, spread):
    rng = np.random.default_rng(seed)
    points, sizes = 300 + spread * rng.uniform(-2, 2, (12, 2)), np.c_[rng.uniform(40, 120, 12), np.full(12, 11)]
    boxes = placed(points, sizes, np.array([0, 0, 600, 600]), points, points)
    assert ((boxes >= 0) & (boxes <= 600)).all()
    np.testing.assert_allclose(boxes[:, 2:] - boxes[:, :2], sizes)
    low, high = boxes[:, None, :2], boxes[:, None, 2:]
    assert (((low < boxes[:, 2:]) & (high > boxes[:, :2])).all(axis=2) == np.eye(12)).all()
    assert not ((low < points) & (high > points)).all(axis=2).any()
