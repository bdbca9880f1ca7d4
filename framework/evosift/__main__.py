"""`python -m evosift` is the `evosift` command."""

from evosift.cli import main

if __name__ == "__main__":
    main()
