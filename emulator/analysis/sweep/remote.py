"""Runs on a Dask cluster. Inputs and run folders travel as bytes, so no disk is shared."""

import io
import json
import multiprocessing
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from emulator.analysis.sweep.inputs import mirrored, rerooted
from emulator.analysis.sweep.pool import OPENED, Pool, Task
from emulator.outputs.folder import MANIFEST, PARAMS, SUMMARY
from emulator.support.errors import InputError, RunError
from emulator.version import VERSION

_CONNECT_SECONDS = 10


class DaskWorkers:
    def __init__(self, address: str) -> None:
        try:
            dask: Any = import_module("distributed")
        except ImportError:
            raise InputError('--dask: Dask is not installed; run pip install ".[dask]"') from None
        self._dask, self._address = dask, address
        if not address.strip():
            raise InputError("--dask: should be a scheduler's address, like tcp://127.0.0.1:8786")
        try:
            self._client = dask.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"--dask {address}: cannot reach a scheduler: {error}") from None
        self._bundles: dict[tuple[Path, ...], Any] = {}

    @property
    def size(self) -> int:
        return len(self._client.nthreads())

    def run(self, tasks: Sequence[Task]) -> Iterator[tuple[int, str]]:
        indexes = {}
        for index, task in enumerate(tasks):
            # As text, lest Dask take a part of the params for a task or a key.
            request = json.dumps([VERSION, str(Path.cwd()), task.tables])
            bundle = self._bundle(tuple(task.files))
            future = self._client.submit(run_bundled, request, bundle, task.policy, pure=False)
            indexes[future] = index
        for future in self._dask.as_completed(list(indexes), loop=self._client.loop):
            index = indexes.pop(future)
            try:
                error, archive = future.result()
            except CancelledError:
                raise RunError(f"--dask {self._address}: the scheduler was lost") from None
            except Exception as failure:
                error, archive = f"on Dask: {type(failure).__name__}: {failure}", b""
            future.release()
            if archive:
                with zipfile.ZipFile(io.BytesIO(archive)) as files:
                    files.extractall(tasks[index].out)
            yield index, error

    def close(self) -> None:
        with suppress(OSError):
            self._client.close()

    def _bundle(self, files: tuple[Path, ...]) -> Any:
        """A task, unlike scattered data, is made again when the worker that holds it dies."""
        if files not in self._bundles:
            packed = _zipped({str(mirrored(file, Path())): file.read_bytes() for file in files})
            self._bundles[files] = self._client.submit(bytes, packed, pure=False)
        return self._bundles[files]


def run_bundled(request: str, bundle: bytes, policy: bytes | None = None) -> tuple[str, bytes]:
    """On a worker. Returns why the run failed, if it did, and its folder as a zip file."""
    version, origin, tables = json.loads(request)
    if version != VERSION:
        return f"the worker has version {VERSION} of the emulator, not {version}", b""
    with tempfile.TemporaryDirectory(prefix="emulator-") as name:
        scratch = Path(name).resolve()
        root, out = scratch / "inputs", scratch / "run"
        with zipfile.ZipFile(io.BytesIO(bundle)) as files:
            files.extractall(root)
            copies = [root / name for name in files.namelist()]
        for copy in copies:
            copy.chmod(0o700)  # An input may be a program, such as an outside scheduler.
        folder = mirrored(origin, root)
        folder.mkdir(parents=True, exist_ok=True)
        # Dask's nanny makes its worker a daemon, and a daemon may start no process.
        multiprocessing.current_process().daemon = False
        with closing(Pool(1, folder, scratch)) as pool:
            [(_, error)] = pool.run([Task(rerooted(tables, root), out, copies, policy)])
        contents = {str(f.relative_to(out)): f.read_bytes() for f in out.rglob("*") if f.is_file()}
    for name in {PARAMS, MANIFEST, SUMMARY, OPENED} & set(contents):
        contents[name] = contents[name].replace(bytes(root), b"")
    return error.replace(str(root), ""), _zipped(contents) if contents else b""


def _zipped(contents: dict[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(
        packed, "w", zipfile.ZIP_DEFLATED, compresslevel=zlib.Z_BEST_SPEED
    ) as files:
        for name, content in contents.items():
            files.writestr(name, content)
    return packed.getvalue()
