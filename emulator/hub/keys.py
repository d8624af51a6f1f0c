"""CURVE keys, which encrypt the link to an external scheduler and say who may attach.

A folder of keys holds `server.key_secret`, and `NAME.key` for each client that is let in. A client
needs `server.key` and its own `NAME.key_secret`.
"""

import os
from pathlib import Path

import zmq
from zmq.auth import create_certificates, load_certificate
from zmq.auth.thread import ThreadAuthenticator

from emulator.support.errors import InputError, excerpt

SERVER, CLIENT = "server", "client"
_KEY_LENGTH = 40
_DOMAIN = "emulator"


def make_keys(folder: Path, client: str = CLIENT) -> list[Path]:
    """Add a client's pair to the folder, and the server's if it has none. Overwrites nothing."""
    if client == SERVER or not client.replace("-", "").replace("_", "").isalnum():
        raise InputError(f"--client {excerpt(client)}: should be letters and digits, not {SERVER}")
    if any(folder.glob(f"{client}.key*")):
        raise InputError(f"{folder}: there are keys for {client} already; choose another --client")
    names = [client] if any(folder.glob(f"{SERVER}.key*")) else [SERVER, client]
    mask = os.umask(0o077)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return [Path(file) for name in names for file in create_certificates(folder, name)]
    except OSError as error:
        raise InputError(f"{folder}: cannot write keys: {error.strerror}") from None
    finally:
        os.umask(mask)


class Doorkeeper:
    """Makes a socket a CURVE server that lets in only the folder's clients."""

    def __init__(self, socket: zmq.Socket[bytes], folder: Path) -> None:
        socket.curve_publickey, socket.curve_secretkey = _pair(folder / f"{SERVER}.key_secret")
        socket.curve_server = True
        socket.zap_domain = _DOMAIN.encode()
        files = [path for path in folder.glob("*.key") if path.stem != SERVER]
        self._clients = {_load(path)[0] for path in files}
        if not self._clients:
            raise InputError(f"{folder}: holds no client's key; `emulator keys` makes one")
        self._authenticator = ThreadAuthenticator(socket.context)
        self._authenticator.start()
        self._authenticator.configure_curve_callback(_DOMAIN, self)

    def callback(self, domain: str, key: bytes) -> bool:
        return key in self._clients

    def stop(self) -> None:
        self._authenticator.stop()


def use_client_keys(socket: zmq.Socket[bytes], folder: Path, client: str) -> None:
    socket.curve_publickey, socket.curve_secretkey = _pair(folder / f"{client}.key_secret")
    socket.curve_serverkey = _load(folder / f"{SERVER}.key")[0]


def _pair(path: Path) -> tuple[bytes, bytes]:
    public, secret = _load(path)
    if secret is None:
        raise InputError(f"{path}: holds no secret key")
    return public, secret


def _load(path: Path) -> tuple[bytes, bytes | None]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; `emulator keys` makes a folder of keys")
    try:
        keys = load_certificate(path)
    except (OSError, ValueError, IndexError):
        raise InputError(f"{path}: this is not a key file") from None
    if any(key is not None and len(key) != _KEY_LENGTH for key in keys):
        raise InputError(f"{path}: the key is damaged")
    return keys
