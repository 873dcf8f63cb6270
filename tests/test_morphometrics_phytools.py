"""Lambda, likelihoods and ancestors against R's phytools, which `make test-full` installs."""

import os
import shutil
import subprocess

import numpy as np
import pytest
from phylogenies import FORMS, evolved, random_newick, tree_from, write_traits

from capture.morphometrics import analyse
from capture.morphometrics.pagel import likelihood_at

pytestmark = pytest.mark.full

PHYTOOLS = """
if (!suppressMessages(require(phytools))) quit(status = 77)
for (folder in commandArgs(TRUE)) {
  at <- function(name) file.path(folder, name)
  keep <- function(name, numbers) write.table(numbers, at(name), row.names = FALSE, col.names = FALSE)
  table <- read.csv(at("traits.csv"), row.names = "species")
  tree <- keep.tip(read.tree(at("tree.nwk")), rownames(table))
  X <- as.matrix(table[tree$tip.label, -1])
  ours <- scan(at("ours"), quiet = TRUE)
  keep("signal", t(sapply(1:ncol(X), function(k) {
    found <- phylosig(tree, X[, k], method = "lambda", test = TRUE)
    top <- phytools:::maxLambda(tree)
    peaks <- sapply(0:9, function(i) unlist(optimize(found$lik, top * (i + 0:1) / 10, maximum = TRUE, tol = 1e-9)))
    c(found$lambda, top, found$logL, found$logL0, found$P, peaks[, which.max(peaks[2, ])])
  })))
  found <- fastAnc(tree, X[, 1], vars = TRUE, CI = TRUE)
  keep("ancestors", cbind(as.numeric(names(found$ace)), found$ace, found$var, found$CI95))
  joint <- function(lambda) likMlambda(lambda, X, vcv(tree))
  keep("shared", c(phyl.pca(tree, X, method = "lambda")$lambda, joint(ours) - joint(0)))
}
"""


@pytest.fixture(scope="module")
def refereed(tmp_path_factory):
    """Our analysis of each study, and a folder with phytools'. Each tree has three tips that have no traits."""
    studies = []
    for seed in range(24):
        rng, folder = np.random.default_rng(seed), tmp_path_factory.mktemp("study")
        tree = tree_from(random_newick(rng, rng.integers(15, 50), FORMS[seed % 3]), folder)
        values = np.hstack([evolved(rng, tree, 1, lambda_) for lambda_ in (1, 0.7, seed % 2)])
        kept = rng.permutation(len(values))[3:]
        found = analyse(
            write_traits(folder / "traits.csv", np.array(tree.names)[kept], values[kept]), folder / "tree.nwk"
        )
        np.savetxt(folder / "ours", [found.shared[0].lambda_])
        studies.append((found, folder))
    (script := folder / "referee.R").write_text(PHYTOOLS)
    command = ["Rscript", script, *(folder for _, folder in studies)]
    done = shutil.which("Rscript") and subprocess.run(command, capture_output=True, text=True, timeout=300)
    if not done or done.returncode == 77:
        (pytest.fail if "CI" in os.environ else pytest.skip)("R's phytools is not installed: run `make test-full`.")
    assert done.returncode == 0, done.stderr
    return studies


def test_lambda_its_bound_and_its_test_are_those_of_phylosig(refereed):
    """phylosig searches to 1e-4 and for one peak, so its own likelihood is also searched finely, in ten parts."""
    ours = np.array([one[1:] for found, _ in refereed for (one,) in found.signals.values()])
    theirs = np.vstack([np.loadtxt(folder / "signal") for _, folder in refereed])
    (lambdas, bounds, likelihoods, stars, p), (plain, finely) = ours.T, np.hsplit(theirs, [5])
    assert (lambdas > 1).any() and (lambdas == 0).any() and (lambdas == bounds).any()
    np.testing.assert_allclose(np.c_[lambdas, likelihoods], finely, atol=1e-3)
    np.testing.assert_allclose(np.c_[bounds, stars, p], plain[:, [1, 3, 4]], atol=1e-3)
    assert (likelihoods >= plain[:, 2] - 1e-9).all()
    assert (abs(lambdas - plain[:, 0]) < 1e-3).mean() > 0.95  # but for where phylosig stops on a lower peak


def test_the_likelihood_is_that_of_phylosig_at_its_lambda(refereed):
    for found, folder in refereed:
        for trait, row in zip(found.means[0].T, np.loadtxt(folder / "signal"), strict=True):
            assert likelihood_at(found.tree, trait[:, None].copy(), row[0]) == pytest.approx(row[2], abs=1e-8)


def test_the_shared_lambda_is_that_of_phyl_pca(refereed):
    for found, folder in refereed:
        (ours,) = found.shared
        gain = ours.log_likelihood - ours.log_likelihood_star
        np.testing.assert_allclose([ours.lambda_, gain], np.loadtxt(folder / "shared"), atol=1e-3)


def test_ancestors_and_their_numbers_are_those_of_fastanc(refereed):
    for found, folder in refereed:
        ours = np.c_[found.tree.numbers, np.array([*found.ancestors, *found.ancestors.intervals])[..., 0].T]
        np.testing.assert_allclose(ours[found.tree.ancestors], np.loadtxt(folder / "ancestors"), atol=1e-9)
