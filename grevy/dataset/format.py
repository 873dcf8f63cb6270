"""The dataset format: which files a dataset has, and what a shard holds. docs/format.md describes it for users."""

import re
from pathlib import Path
from typing import NamedTuple

FORMAT_VERSION = 1

MANIFEST = "dataset.json"
MODEL = "model.npz"
POSE_PRIOR = "pose_prior.npz"
BACKGROUNDS = "backgrounds.json"
PREVIEW = "preview.png"
CHECKED = ".checked"
SHARDS = "shards"
SUBJECTS = "subjects"

FLOW_SIZE = 256
FLOW_STEPS = 8
"""uv-flow is stored in whole steps of one pixel / FLOW_STEPS."""


class Field(NamedTuple):
    """One array of a shard. Its first axis runs over images, or over animals."""

    dtype: str
    description: str
    packed: bool = False
    """Whether each row is compressed, as a chunk of its own."""


IMAGE_FIELDS = {
    "image": Field("bytes", "The JPEG or PNG file, sRGB."),
    "image_crc32": Field("u4", "CRC-32 of that file."),
    "index": Field("i4", "Its number among its subject's samples."),
    "animal_count": Field("i4", "How many rows of /animals it has. They follow in order, its subject first."),
    "K": Field("f4", "Intrinsics in pixels. Pixel centres lie at whole numbers."),
    "R": Field("f4", "A world point X is R X + t in the camera frame. The world's ground is z = 0, with z up."),
    "t": Field("f4", "Metres; see R."),
    "light_direction": Field("f4", "Unit vector towards the sun, world frame. NaN under a stage's own light or none."),
    "light_sun": Field("f4", "Linear RGB of a white surface that faces the sun, from the sun alone."),
    "light_sky": Field("f4", "Linear RGB of a white surface that faces up, from the sky alone."),
    "light_ground": Field("f4", "Linear RGB albedo of the ground."),
    "background_id": Field("i4", "Position in backgrounds.json, or -1 if none shows."),
}

ANIMAL_FIELDS = {
    "subject": Field("i4", "Which file in subjects/ has its vertex offsets and textures."),
    "betas": Field("f4", "Shape coefficients, in the order of shape_names."),
    "pose": Field("f4", "Rodrigues vectors in the order of joint_names. The root's turns it into the camera frame."),
    "translation": Field("f4", "Metres, camera frame, added after posing."),
    "texture_id": Field("u1", "Its subject's texture: 0 as it is, 1 white-balanced."),
    "colour_change": Field("f4", "Brightness factor, hue turn in radians and saturation factor, on linear RGB."),
    "pose_source": Field("str", "'prior' for a draw from the Gaussians, 'key' for noise round a key pose."),
    "activity": Field("str", "The gait or posture that the pose was drawn from."),
    "box": Field("i4", "Left column, top row, width and height of the silhouette's pixels."),
    "occlusion": Field("f4", "The share of the whole silhouette that other animals or scenery hide."),
    "truncation": Field("f4", "The share of the skin's area that lies outside the image."),
    "keypoints": Field("f4", "x and y in pixels, and 1 if seen, else 0, in the order of keypoint_names."),
    "keypoints_3d": Field("f4", "Metres, camera frame."),
    "silhouette": Field("u1", "1 where the animal is seen at the pixel's centre.", packed=True),
    "whole_silhouette": Field("u1", "The silhouette if nothing hid it, as far as the image goes.", packed=True),
    "uv_flow": Field("i2", "x plane and y plane: times scale_factor, each seen texel's pixel; else 0.", packed=True),
    "uv_visible": Field("u1", "1 where the texel is seen.", packed=True),
}

CAMERA_FRAME = "OpenCV: x right, y down, z forward; metres"


class Span(NamedTuple):
    """The samples of one shard: numbers `start` to `stop` - 1 of one subject."""

    subject: int
    start: int
    stop: int

    @property
    def size(self) -> int:
        """How many samples that is."""
        return self.stop - self.start

    def path(self, root: Path) -> Path:
        """Its shard in the dataset at `root`."""
        return root / SHARDS / f"{self.subject:06}_{self.start:08}-{self.stop - 1:08}.h5"


def finished_spans(root: Path) -> list[Span]:
    """The shards that the dataset at `root` has so far, in order."""
    names = (re.fullmatch(r"(\d{6})_(\d{8})-(\d{8})\.h5", path.name) for path in (root / SHARDS).glob("*.h5"))
    return sorted(Span(int(name[1]), int(name[2]), int(name[3]) + 1) for name in names if name)


def missing_spans(spans: list[Span], subjects: int, per_subject: int) -> list[Span]:
    """The runs of samples that `spans`, in order, leave out."""
    gaps, reached = [], [0] * subjects
    for span in [*spans, *(Span(subject, per_subject, per_subject) for subject in range(subjects))]:
        if span.subject < subjects:
            if span.start > reached[span.subject]:
                gaps.append(Span(span.subject, reached[span.subject], span.start))
            reached[span.subject] = max(reached[span.subject], span.stop)
    return sorted(gaps)


def subject_path(root: Path, subject: int) -> Path:
    """The file with a subject's shape and textures."""
    return root / SUBJECTS / f"{subject:06}.h5"


def split_of(subject: int) -> str:
    """One subject in ten is held out, starting with the second, so that even a small dataset has both sides."""
    return "val" if subject % 10 == 1 else "train"


def held_out_subject(rank: int) -> int:
    """The subject that has `rank` others before it on the "val" side."""
    return 10 * rank + 1


def training_subject(rank: int) -> int:
    """The subject that has `rank` others before it on the "train" side."""
    return rank + (rank + 8) // 9
