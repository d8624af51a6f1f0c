"""`python -m benchmarks [NAME]...`, where a name is `speed`, `results`, or like `speed.philly`."""

import pkgutil
import sys
from importlib import import_module
from pathlib import Path

from benchmarks.measure import Skipped
from emulator.support.compiled import engine


def main(wanted: list[str]) -> None:
    here = Path(__file__).parent
    known = [
        f"{group}.{module.name}"
        for group in ("speed", "results")
        for module in pkgutil.iter_modules([here / group])
    ]
    print(f"The engine is {engine()}.")
    for choice in wanted:
        chosen = [name for name in known if choice in (name, name.partition(".")[0])]
        if not chosen:
            sys.exit(f"no benchmark {choice}; there are {', '.join(known)}")
        for name in chosen:
            module = import_module(f"benchmarks.{name}")
            print(f"\n## {name}\n\n{(module.__doc__ or '').strip()}\n", flush=True)
            try:
                module.main()
            except Skipped as reason:
                print(f"Skipped: {reason}")


if __name__ == "__main__":
    main(sys.argv[1:] or ["speed"])
