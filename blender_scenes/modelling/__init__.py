"""What the built-in animals' build scripts share. Each models its left half."""
