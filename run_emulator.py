#!/usr/bin/env python3
"""`python run_emulator.py PARAMS ...` is `emulator run PARAMS ...`."""

import os
import sys
from importlib.util import find_spec
from pathlib import Path

if __name__ == "__main__":
    if not all(map(find_spec, ("msgpack", "pydantic", "tomli_w", "typer", "zmq"))):
        environment = Path(__file__).resolve().parent / ".venv"
        python = environment / "bin" / "python"
        if not python.exists() or Path(sys.prefix).resolve() == environment.resolve():
            sys.exit("error: the emulator's dependencies are not installed; run `make setup`")
        os.execv(python, [str(python), *sys.argv])

    from emulator.cli.main import main

    main(["run", *sys.argv[1:]])
