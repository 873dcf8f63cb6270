"""What an animal's name tells: its COCO class, and about how large it is."""

from importing.figure import words

CLASSES = {
    "zebra": (2.4, ""),
    "horse": (2.5, "pony foal stallion mare donkey mule unicorn"),
    "cow": (2.4, "bull calf ox cattle bison buffalo yak"),
    "sheep": (1.3, "lamb ram goat"),
    "dog": (1.1, "fox wolf husky puppy coyote jackal hound"),
    "cat": (0.75, "kitten"),
    "bear": (2.0, "panda grizzly"),
    "elephant": (5.5, "mammoth"),
    "giraffe": (3.8, ""),
    "bird": (0.4, "chicken hen rooster duck goose crow raven pigeon eagle owl parrot gull sparrow penguin"),
}
"""COCO's animals: a usual length in metres from nose to tail, and the kin that a detector takes for each."""

PLAUSIBLE, DEFAULT_LENGTH = (0.02, 4.0), 1.5
"""Metres, for an animal that is none of those. One of them may be half to twice its usual length."""


def guess_class(name: str) -> str:
    """The COCO class that a word of `name` stands for, or nothing. The last such word counts."""
    classes = {word: coco for coco, (_, kin) in CLASSES.items() for word in (coco, *kin.split())}
    return next((classes[word] for word in reversed(words(name)) if word in classes), "")


def settle_length(length: float, coco_class: str) -> tuple[float, str]:
    """In metres, with the reason, for an animal that its file makes `length` metres long."""
    usual = CLASSES[coco_class][0] if coco_class in CLASSES else None
    least, most = (usual / 2, usual * 2) if usual else PLAUSIBLE
    if least <= length <= most:
        return length, "as in the file"
    default = f"usual for the class {coco_class}" if usual else "the default"
    return usual or DEFAULT_LENGTH, f"{default}, as the file's {length:.3g} m is not plausible; --length overrides it"
