"""The three renderers, and the parts that they share."""
