"""`grevy morphometrics` and `analyse`, on files as users have them."""

import csv
import json
import re
from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest
from phylogenies import dense_ancestors, dense_likelihood, evolved, random_newick, tree_from, write_traits
from PIL import Image

from capture.morphometrics import analyse
from capture.morphometrics.commands import morphometrics
from capture.morphometrics.embedding import embeddings, principal
from capture.morphometrics.newick import read_tree
from capture.morphometrics.options import Options
from capture.morphometrics.pagel import signal
from grevy import GrevyError

TREE = "(((Aa_a:1,Bb_b:1):1,Cc_c:2):2,((Dd_d:2,Ee_e:2):1,Ff_f:3):1);"
ROWS = ["Aa a,1.5,10", "Aa a,2.5,12", "Bb b,2.25,15", "Cc c,3,11", "Dd d,7,30", "Ee e,6.5,22", "Ff f,5,41"]
TABLE = "\n".join(["species,wing,mass", *ROWS]) + "\n"
MEANS = [[2, 11], [2.25, 15], [3, 11], [7, 30], [6.5, 22], [5, 41]]


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def study(table=TABLE, tree=TREE, names=None, **options):
        for name, text in (("traits.csv", table), ("tree.nwk", tree), ("names.csv", names or "")):
            (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return analyse("traits.csv", "tree.nwk", names=names and "names.csv", **options)

    return study


def means(found):
    return found.means[0].tolist()


def rows(path):
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


@pytest.mark.parametrize(
    "table",
    [
        TABLE,
        "\ufeff" + TABLE.replace("\n", "\r\n"),
        TABLE.replace("\n", "\r"),
        TABLE.replace(",", "\t").encode("utf-16"),
        "sep=;\n" + TABLE.replace(",", ";").replace(".", ","),
        TABLE.replace(" ", "_").replace(",", " "),
        "Birds, measured in 2020,\n,,\n# by us\n" + TABLE.upper().replace(",", " , ") + ",,\n\n",
        TABLE.replace("\n", ",,\n"),
        TABLE.replace("species", '""'),
        TABLE.replace("species,", "").replace(",", "\t"),
        TABLE.replace("Aa a,1.5", "\"'aa_A'\",1.5") + "Bb b,NA,\n",
        "\n".join(["ID,year,on,Taxon,wing,mass", *(f"#a{k},{k},2020-01-02,{row}" for k, row in enumerate(ROWS))]),
        "\n".join([",Species,wing,mass", *(f"{k},{row}" for k, row in enumerate(ROWS[::-1]))]),
    ],
)
def test_tables_as_people_save_them_give_the_same_means(study, table):
    assert means(study(table)) == MEANS


def test_pooled_spellings_are_named_and_numbers_in_brackets_are_not_passed_over(study):
    assert study().notes == []
    assert study(TABLE.replace("Aa a,2.5", "aa_a,2.5")).notes == [
        "Other spellings of a species' name were pooled with it: 'Aa a'."
    ]
    with pytest.raises(GrevyError, match=r"'\(10\)' on line 2"):
        study(re.sub(r"(\d+)\n", r"(\1)\n", TABLE))


def test_columns_are_chosen_joined_and_transformed(study):
    table = TABLE.replace(" ", ",").replace("species", "genus,species")
    found = study(table, species_column=["Genus", "species"], columns=["MASS", "wing"], log=True, standardise=True)
    logs = np.log([[float(cell) for cell in row.split(",")[:0:-1]] for row in ROWS])
    assert found.individuals.names == ["log mass", "log wing"]
    np.testing.assert_allclose(found.individuals.values, (logs - logs.mean(axis=0)) / logs.std(axis=0))


@pytest.mark.parametrize("names", ["species,tip\n017.Red,Aa_a\nelse,Zz", "aa a;a remark;017.red\n"])
def test_a_table_of_names_pairs_species_with_tips(study, names):
    assert means(study(TABLE.replace("Aa a", "017.Red"), names=names)) == MEANS


def test_what_is_left_out_is_said(study):
    table = TABLE.replace("\n", ",1,x\n").replace("mass,1,x", "mass,legs,site").replace("Cc c", "Zz z")
    found = study(table, skip_unmatched=True)
    assert means(found) == MEANS[:2] + MEANS[3:]
    assert [note.split(": ")[-1] for note in found.notes] == ["'site'.", "'Zz z'.", "'legs'.", "'Cc_c'."]


def test_each_lambda_is_from_the_species_that_have_its_traits(study):
    whole, without = study(), study(TABLE.replace("Ff f,5,41\n", ""))
    gap = study(TABLE.replace("5,41", "5,?"))
    assert gap.signals == {"wing": whole.signals["wing"], "mass": without.signals["mass"]}
    assert gap.shared == without.shared != whole.shared
    assert "'Ff_f'" in gap.notes[0]
    drawn = {one.get_label(): len(one.get_offsets()) for one in gap.figure().axes[-1].collections}
    assert (drawn["species mean"], drawn["trait estimated"]) == (5, 1)


def test_reml_reaches_every_lambda(study):
    found = study(reml=True)
    assert found.shared == [signal(found.tree, found.means[0], reml=True)] != study().shared
    assert found.signals["wing"] == [signal(found.tree, found.means[0][:, :1], reml=True)]


def test_too_many_or_dependent_traits_get_no_shared_lambda(study):
    for third in (lambda wing, mass: wing * mass, lambda wing, mass: wing + mass):
        lines = [f"{row},{third(*map(float, row.split(',')[1:]))}" for row in [*ROWS, "Gg g,1,2"]]
        tree = f"({TREE[:-1]}:1,Gg_g:5);" if third(1, 1) == 2 else TREE
        found = study("\n".join(["species,wing,mass,third", *lines]), tree, skip_unmatched=True)
        assert (found.shared, len(found.signals)) == ([], 3)
        assert "no shared lambda" in found.notes[-1]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"tree": ""}, "tree.nwk is empty"),
        ({"tree": TABLE}, "is not Newick or NEXUS"),
        ({"tree": TREE[1:]}, "line 1, column .* opens 4 brackets and closes 5"),
        ({"tree": TREE[:-9]}, "opens 5 brackets and closes 3"),
        ({"tree": TREE.replace("Cc_c", "Cc c")}, "need single quotes"),
        ({"tree": TREE.replace("c:2", "c:two")}, "line 1, column .*two"),
        ({"tree": re.sub(r":\d", "", TREE)}, "has no branch lengths"),
        ({"tree": TREE.replace("c:2", "c")}, "no length on the branch to 'Cc_c'"),
        ({"tree": TREE.replace("1):1", "1):-1")}, "negative length, -1, on the branch to the ancestor of 'Aa_a', 'Bb"),
        ({"tree": TREE.replace("c:2", "c:nan")}, "the length, nan, on the branch to 'Cc_c'"),
        ({"tree": re.sub(r":\d", ":0", TREE)}, "only branches of length 0"),
        ({"tree": TREE.replace("Cc_c", "'aa a'")}, "more than one tip called 'Aa_a', 'aa a'"),
        ({"tree": f"#NEXUS\nbegin trees; tree t = {TREE.replace('Cc_c', 'Aa_a')} end;"}, "one tip called 'Aa_a'"),
        ({"tree": TREE.replace("Cc_c", "")}, "tip without a name"),
        ({"tree": TREE.replace("c:2", "c:2:3")}, "two lengths on one branch, ':2:3'"),
        ({"tree": TREE.replace("c:2", "c:2,5")}, "decimal comma"),
        ({"tree": TREE * 2}, "several trees"),
        ({"tree": TREE.replace("a:1", "a:0").replace("b:1", "b:0")}, "no distance between 'Aa_a' and 'Bb_b'"),
        ({"tree": TREE.replace("f:3):1", "f:0):0")}, "no distance between 'Ff_f' and the root"),
        ({"tree": "(Aa_a:1,Bb_b:1,Cc_c:1,Dd_d:1,Ee_e:1,Ff_f:1);"}, "is a star"),
        ({"tree": "((Aa_a:1,Bb_b:1):1,Cc_c:2);", "skip_unmatched": True}, "Too few species .*: 3. At least 4"),
        ({"tree": TREE.replace("_", "_x")}, "No tip of tree.nwk matches .* tips are 'Aa_xa'.* species are 'Aa a'"),
        ({"tree": TREE.replace("Cc_c", "Cc_cc")}, "no tip for 1 of the 6 .* Is 'Cc c' the tip 'Cc_cc'"),
        ({"names": "Aa a,Bb b\nAa a,Cc c"}, "gives 'Aa a' several tips"),
        ({"table": TABLE.replace("Aa a,1.5", "Red,1.5"), "names": "Red,Bb b"}, "gives two species"),
        ({"table": b"PK\3\4\0\0\xff"}, "not text"),
        ({"table": TABLE.replace("wing", "aile à").encode("cp1252")}, "not text in UTF-8"),
        ({"table": "species,wing\n"}, "no rows below"),
        ({"table": "\n".join(ROWS)}, "numbers on line 1, in place of a header"),
        ({"table": "species,site\nAa a,north\n"}, "no column of numbers"),
        ({"table": TABLE.replace("2.25", "2.25 mm")}, "'2.25 mm' on line 4, under 'wing'"),
        ({"table": TABLE.replace("2.25", "1e999")}, "beyond 1e\\+100 on line 4"),
        ({"table": TABLE.replace("2.25", "2,25")}, r"3 headings, but 4 cell\(s\) on line 4"),
        ({"table": TABLE.replace("41", '"410,000"')}, "may stand for thousands"),
        ({"table": TABLE.replace("41", '"41')}, "Check its quotes"),
        ({"table": TABLE.replace("Cc c", "")}, "names no species on line 5"),
        ({"table": TABLE.replace("mass", "Wing")}, "no heading of its own for column 2"),
        ({"table": re.sub(r",[\d.]+", ",1", TABLE)}, "do not differ between species"),
        ({"table": TABLE.replace("41", "0"), "log": True}, "has 0 under 'mass' for 'Ff_f'"),
        ({"columns": "beak"}, "no columns called 'beak'. It has 'species', 'wing', 'mass'"),
        ({"dims": 2}, "--neighbours 16 needs more rows than the 7"),
        ({"dims": 3, "neighbours": 3}, "--dims 3 is too many for the 2 traits"),
        ({"min_dist": float("nan")}, "--min-dist cannot be nan"),
    ],
)
def test_bad_input_is_refused_with_its_cause(study, given, message):
    with pytest.raises(GrevyError, match=message):
        study(**given)


def test_without_the_extra_the_command_says_what_to_install(run):
    code = "import sys, grevy.cli as c; sys.modules['dendropy'] = None; c.main()"
    result = run("python", "-c", code, "morphometrics", "traits.csv", "--tree", "tree.nwk")
    assert result.returncode == 1 and 'pip install "grevy[morphometrics]"' in result.stderr


def test_the_command_writes_its_findings_and_keeps_names_as_text(study, tmp_path, capsys, monkeypatch):
    monkeypatch.setattr("signal.signal", lambda *_: None)
    odd = "=$x^$<b>鳥"
    found = study(TABLE.replace("Cc c", odd), TREE.replace("Cc_c", f"'{odd}'"))
    morphometrics("grevy morphometrics", ["traits.csv", "--tree", "tree.nwk", "--out", "out"])
    out, values = tmp_path / "out", np.array(MEANS)
    tree, (shared, *_) = read_tree(out / "tree.nwk"), rows(out / "signal.csv")
    assert float(shared["log_likelihood"]) == pytest.approx(dense_likelihood(tree, values, float(shared["lambda"])))
    assert json.loads((out / "results.json").read_text())["shared"]["p"] == float(shared["p"]) == found.shared[0].p
    assert (out / "summary.txt").read_text("utf-8") in capsys.readouterr().out
    mass = [row for row in rows(out / "ancestors.csv") if row["trait"] == "mass"]
    assert [(row["node"], row["parent"]) for row in mass[:4]] == [("7", ""), ("8", "7"), ("9", "8"), ("10", "7")]
    states, variances = np.array(dense_ancestors(tree, values[:, 1]))[:, tree.ancestors]
    written = [[float(row[key]) for row in mass] for key in ("state", "variance", "upper_95")]
    np.testing.assert_allclose(written, [states, variances, states + 1.96 * variances**0.5])
    assert rows(out / "species.csv")[2] == {"species": f"'{odd}", "individuals": "1", "wing": "3.0", "mass": "11.0"}
    assert len(rows(out / "individuals.csv")) == len(ROWS)
    assert odd in ElementTree.parse(out / "plot.svg").getroot().itertext()
    assert Image.open(out / "plot.png").width > 2000 and (out / "plot.pdf").read_bytes().startswith(b"%PDF")
    with pytest.raises(GrevyError, match="out is not empty"):
        found.save("out")
    with pytest.raises(GrevyError, match=r"none\.nwk cannot be read"):
        morphometrics("grevy morphometrics", ["traits.csv", "--tree", "none.nwk", "--out", "other"])
    assert not (tmp_path / "other").exists()


@pytest.mark.parametrize(("count", "traits", "named"), [(17, 2, 17), (9, 1, 9), (80, 2, 25)])
def test_the_plot_shows_the_ancestors_and_names_that_do_not_collide(tmp_path, count, traits, named):
    rng = np.random.default_rng(0)
    tree = tree_from(random_newick(rng, count), tmp_path)
    found = analyse(write_traits(tmp_path / "t.csv", tree.names, evolved(rng, tree, traits)), tmp_path / "tree.nwk")
    space = found.figure().axes[-1]
    (drawn,) = (one.get_offsets() for one in space.collections if one.get_label() == "ancestor")
    np.testing.assert_allclose(drawn[:, -traits:], found.ancestors.states[tree.ancestors])
    boxes = [text.get_window_extent() for text in space.texts]
    assert len(boxes) == named
    assert not any(one.overlaps(other) for one, other in combinations(boxes, 2))


@pytest.mark.full
def test_replicates_repeat_and_find_signal_only_where_there_is_some(tmp_path):
    rng = np.random.default_rng(0)
    tree = tree_from(random_newick(rng, 20), tmp_path)
    species, shapes = np.repeat(tree.names, 5), np.repeat(evolved(rng, tree, 12), 5, axis=0)
    shapes += 0.3 * rng.normal(size=shapes.shape)

    def shared(species, shapes, **options):
        write_traits(tmp_path / "traits.csv", species, shapes)
        found = analyse(tmp_path, tmp_path / "tree.nwk", replicates=3, **options)
        assert [len(one) for one in found.signals.values()] == [3, 3]
        return np.array([(one.lambda_, one.p) for one in found.shared])

    found = shared(species, shapes)
    assert len(np.unique(found[:, 1])) == 3 and (found[:, 0] > 0.8).all() and (found[:, 1] < 1e-3).all()
    np.testing.assert_allclose(shared(species[::-1], shapes[::-1]), found, rtol=1e-4)
    assert not np.isin(shared(species, shapes, seed=1)[:, 1], found[:, 1]).any()
    assert (shared(np.repeat(rng.permutation(tree.names), 5), shapes)[:, 1] > 0.05).all()


@pytest.mark.full
@pytest.mark.filterwarnings("ignore:n_jobs value")
def test_neighbours_found_once_give_the_graph_that_umap_would_make(tmp_path, monkeypatch):
    import umap

    made, fit = [], umap.UMAP.fit
    monkeypatch.setattr(umap.UMAP, "fit", lambda self, *args, **more: made.append(self) or fit(self, *args, **more))
    points = np.random.default_rng(0).normal(size=(60, 5))
    points = points[np.lexsort(points.T)]
    options, notes = Options(traits=tmp_path, tree=tmp_path, dims=3, replicates=2), []
    *_, last = embeddings(points, options, notes)
    plain = umap.UMAP(16, transform_mode="graph").fit(points)
    np.testing.assert_allclose(made[1].graph_.toarray(), plain.graph_.toarray(), atol=1e-3)
    np.testing.assert_allclose(last, principal(made[1].embedding_.astype(float)))
    assert (made[1].min_dist, last.shape, notes) == (0.9, (60, 3), [])
    next(embeddings(points + 100 * (np.arange(60) // 20)[:, None], options, notes))
    assert "3 groups that share no neighbours" in notes[0]
