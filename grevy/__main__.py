"""`python -m grevy` and `torchrun -m grevy`, the same as `grevy`."""

from grevy.cli import main

if __name__ == "__main__":
    main()
