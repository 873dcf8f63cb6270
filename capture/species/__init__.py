"""Species from the keypoints and masks of many individuals, and a shape space over them. See docs/species.md."""
