"""`python -m train.shipping RUN` makes a run's best weights the network that comes with Grevy."""

import sys

from grevy.networks.storage import SHIPPED, read_network, save_network

if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    stored = read_network(sys.argv[1])
    save_network(SHIPPED, stored.network(), stored.notes, borrow=stored.design.transformer is not None)
    print(f"{SHIPPED}: {SHIPPED.stat().st_size / 1e6:.1f} MB")
