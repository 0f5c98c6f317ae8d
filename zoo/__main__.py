"""`python -m zoo`, which is how torchrun and `accelerate launch` start the command."""

from zoo.cli.main import main

if __name__ == "__main__":
    main()
