"""What setup.cfg cannot express: shipping `params/` and `traces/`, and compiling the engine."""

import json
import os
import sys
from contextlib import suppress
from pathlib import Path
from runpy import run_path
from types import SimpleNamespace

from setuptools import Extension, find_packages, setup
from setuptools.command.build_ext import build_ext

SOURCE = Path("emulator")
SHIPPED = {"emulator.shipped.params": "params", "emulator.shipped.traces": "traces"}
DIRECTIVES = {
    "language_level": 3,
    "annotation_typing": False,  # the .pxd files give the C types
    "nonecheck": True,  # a policy that passes None gets an exception, not a crash
}
# Fusing a multiplication with an addition would round differently from the interpreter.
FLAGS = [] if sys.platform == "win32" else ["-O2", "-g0", "-w", "-ffp-contract=off"]

# Importing it would load the very modules that are about to be replaced.
compiled = SimpleNamespace(**run_path(str(SOURCE / "support" / "compiled.py")))


def engine_modules() -> list[Extension]:
    """Each module with a .pxd file."""
    sources = [declarations.with_suffix(".py") for declarations in sorted(SOURCE.rglob("*.pxd"))]
    return [Extension(".".join(path.with_suffix("").parts), [str(path)]) for path in sources]


class BuildEngine(build_ext):
    """Compiles the modules whose sources have changed. An install goes on without a compiler."""

    def run(self) -> None:
        self._package = SOURCE if self.inplace else Path(self.build_lib, SOURCE)
        self.inplace, self.force, self.parallel = False, True, os.cpu_count()
        if compiled.switched_off():
            return
        try:
            self._compile()
        except Exception as error:
            if not self._installing():
                raise
            self._say(f"The engine was not compiled, and will run at half the speed: {error}")

    def get_ext_fullpath(self, ext_name: str) -> str:
        return str(compiled.binary(getattr(self, "_package", SOURCE), ext_name))

    def _installing(self) -> bool:
        """False under `make compile`."""
        return self.editable_mode or self._package != SOURCE

    def _say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)
        # pip hides a build's output unless it is given -v, so tell the terminal directly.
        if self._installing() and not sys.stderr.isatty():
            with suppress(OSError), open("/dev/tty", "w") as terminal:
                print(f"\n  {message}", file=terminal)

    def _compile(self) -> None:
        from Cython.Build import cythonize
        from Cython.Build.Dependencies import create_dependency_tree

        manifest = self._package / compiled.FOLDER / compiled.MANIFEST
        built = json.loads(manifest.read_bytes())["sources"] if manifest.exists() else {}
        modules, sources, stale = engine_modules(), {}, []
        for module in modules:
            inputs = map(Path, create_dependency_tree().all_dependencies(module.sources[0]))
            digests = {
                os.path.relpath(path, SOURCE): compiled.digest(path)
                for path in inputs
                if path.resolve().is_relative_to(SOURCE.resolve())
            }
            sources |= digests
            if digests.items() - built.items() or not Path(self._binary(module)).exists():
                module.extra_compile_args = FLAGS
                stale.append(module)
        if stale:
            self._say(
                f"Compiling {len(stale)} of the engine's {len(modules)} modules. All of them take"
                " a few minutes; EMULATOR_ENGINE=interpreted skips this."
            )
            options = {"build_dir": self.build_temp, "nthreads": self.parallel, "force": True}
            self.extensions = cythonize(stale, compiler_directives=DIRECTIVES, **options)
            for module in self.extensions:
                module._needs_stub = False  # setuptools sets this only on those it was given
            manifest.unlink(missing_ok=True)
            manifest.parent.mkdir(parents=True, exist_ok=True)
            super().run()
        manifest.write_text(json.dumps({"modules": [m.name for m in modules], "sources": sources}))

    def _binary(self, module: Extension) -> str:
        return self.get_ext_fullpath(module.name)


if __name__ == "__main__":
    setup(
        packages=[*find_packages(include=["emulator*"]), *SHIPPED],
        package_dir=SHIPPED,
        ext_modules=engine_modules(),
        cmdclass={"build_ext": BuildEngine},
    )
