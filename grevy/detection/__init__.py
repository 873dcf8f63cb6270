"""Where the animals are: boxes from a pretrained detector, and their tracks. Only `detector` needs torch."""
