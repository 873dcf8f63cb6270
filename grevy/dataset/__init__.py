"""Datasets on disk: the manifest, subjects and shards."""
