"""Trees from Newick and NEXUS files, and back to Newick."""

import io
import re
import sys
from collections import Counter
from itertools import islice
from pathlib import Path
from typing import Any

import dendropy
import numpy as np
from dendropy.dataio.newickreader import NewickReader
from dendropy.utility.error import DataParseError

from capture.morphometrics.text import listed, name_key, read_text
from capture.morphometrics.tree import Tree
from grevy.errors import GrevyError

MOST_TIPS = 200_000
LENGTHS = 1e-100, 1e100


def read_tree(path: Path) -> Tree:
    """The file's one tree. A length above the root, and ancestors' labels, are ignored."""
    text = read_text(path, "Newick").strip()
    try:
        nodes = list(_parsed(text).preorder_node_iter())
        names = [_label(node) for node in nodes if node.is_leaf()]
        if not all(map(name_key, names)):
            raise GrevyError("has a tip without a name. Look for a comma too many.")
        counts = Counter(map(name_key, names))
        if twice := [name for name in dict.fromkeys(names) if counts[name_key(name)] > 1]:
            raise GrevyError(f"has more than one tip called {listed(twice)}. Keep one for each species.")
        place = {node: k for k, node in enumerate(nodes)}
        return Tree(np.array([place.get(node.parent_node, -1) for node in nodes]), _lengths(nodes), names)
    except GrevyError as error:
        raise GrevyError(f"{path} {error}") from error


def newick(tree: Tree) -> str:
    """With each ancestor labelled by its number."""
    names = dict(zip(tree.tips.tolist(), tree.names, strict=True))
    parts: list[str] = []
    opened: list[int] = []
    for node, parent in enumerate([*tree.parents.tolist(), -1]):
        while opened and opened[-1] != parent:
            done = opened.pop()
            parts.append(f"){tree.numbers[done]}" + f":{float(tree.lengths[done])!r}" * (done > 0))
        if node == len(tree.parents):
            break
        parts.append("," * (parent != node - 1))
        if name := names.get(node):
            label = name if re.fullmatch(r"[\w.-]+", name) else "'" + name.replace("'", "''") + "'"
            parts.append(f"{label}:{float(tree.lengths[node])!r}")
        else:
            parts.append("(")
            opened.append(node)
    return "".join(parts) + ";\n"


def _parsed(text: str) -> Any:
    nexus = text[:6].casefold() == "#nexus"
    if not nexus and not text.startswith(("(", "[")):
        raise GrevyError(f"is not Newick or NEXUS: it starts with {text[:30]!r}, and not with a bracket.")
    if not nexus:
        text = re.sub(r"""(?<=[(,])\s*"([^"']*)"(?=\s*:)""", r"'\1'", text)  # DendroPy knows single quotes only
        _check(re.sub(r"'[^']*'|\[[^][]*\]", "", text).partition(";")[0])
    settings = {"preserve_underscores": True, "extract_comment_metadata": False, "suppress_leaf_node_taxa": not nexus}
    depth = sys.getrecursionlimit()
    sys.setrecursionlimit(depth + MOST_TIPS)  # DendroPy recurses once for each level
    try:
        file = io.StringIO(text if nexus or text.endswith(";") else text + ";")
        trees = list(islice(dendropy.Tree.yield_from_files([file], "nexus" if nexus else "newick", **settings), 2))
    except NewickReader.NewickReaderDuplicateTaxonError as error:
        twice = error.message.rpartition("labels:")[2].strip()
        raise GrevyError(f"has more than one tip called {twice!r}. Keep one for each species.") from error
    except Exception as error:  # DendroPy raises many kinds
        cause = f"({error!r})"
        if isinstance(error, DataParseError):
            cause = f"at line {error.line_num}, column {error.col_num}: {error.message}"
        opening, closing = text.count("("), text.count(")")
        hint = "Names with spaces, commas or brackets need single quotes."
        hint = hint if opening == closing else f"It opens {opening} brackets and closes {closing}."
        raise GrevyError(f"is broken {cause[:200].rstrip('.')}. {hint}") from error
    finally:
        sys.setrecursionlimit(depth)
    if len(trees) != 1:
        found = "several trees, or text after its tree" if trees else "no tree"
        raise GrevyError(f"holds {found}. Give exactly one, such as a consensus tree.")
    return trees[0]


def _check(bare: str) -> None:
    """What DendroPy would misread, in a tree without its quoted names and comments."""
    if bare.count(",") >= MOST_TIPS:
        raise GrevyError(f"has more than {MOST_TIPS:,} tips. Prune it first.")
    if found := re.search(r":[^,():]*:[^,():]*", bare):
        raise GrevyError(f"has two lengths on one branch, {found[0][:40]!r}. Keep one, or add the missing comma.")
    if found := re.search(r":\d+,\d+(?=[,)])", bare):
        raise GrevyError(f"has a decimal comma, in {found[0][:40]!r}. Write the lengths with decimal points.")


def _lengths(nodes: list[Any]) -> np.ndarray:
    lengths = [0.0] + [node.edge.length for node in nodes[1:]]
    if all(length is None for length in lengths[1:]):
        raise GrevyError("has no branch lengths. Give a dated tree, or one with lengths of another kind.")
    for node, length in zip(nodes, lengths, strict=True):
        if length is None or not 0 <= length <= LENGTHS[1]:
            below = [_label(tip) for tip in node.preorder_iter() if tip.is_leaf()]
            end = listed(below) if node.is_leaf() else f"the ancestor of {listed(below, 2)}"
            found = "no length" if length is None else f"{'a negative' if length < 0 else 'the'} length, {length:g},"
            raise GrevyError(f"has {found} on the branch to {end}. Give every branch a length of 0 or more.")
    if max(lengths) < LENGTHS[0]:
        raise GrevyError("has only branches of length 0. Give a dated tree, or one with lengths of another kind.")
    return np.array(lengths)


def _label(node: Any) -> str:
    return (node.taxon.label if node.taxon else node.label) or ""
