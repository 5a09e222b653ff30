"""`python -m hepfit` is the `hepfit` command."""

from hepfit.cli.main import main

if __name__ == "__main__":
    main()
