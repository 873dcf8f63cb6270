"""How zebras and horses stand, move and lie. Angles are in degrees until a clip is finished."""
