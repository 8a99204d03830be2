"""A package registry on loopback, for Python, Node, Cargo and Go. Call `serve` in a network of one's own."""

import hashlib
import io
import json
import os
import tarfile
import threading
import zipfile
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.support.repos import write

PORT = 8700
URL = f"http://127.0.0.1:{PORT}"
NAMES = ("one", "two", "three")
"""Each is there in version 1.0.0, and holds its own name as `NAME` or `Name`."""
SETTINGS = {
    "UV_DEFAULT_INDEX": f"{URL}/simple",
    "PIP_INDEX_URL": f"{URL}/simple",
    "npm_config_registry": f"{URL}/npm/",
    "YARN_NPM_REGISTRY_SERVER": f"{URL}/npm",
    "YARN_UNSAFE_HTTP_WHITELIST": "127.0.0.1",
    "YARN_ENABLE_TELEMETRY": "0",
    "FAKEROOTKEY": "1",  # Or root's Yarn 1 keeps its cache outside the home folder.
    "GOPROXY": f"{URL}/go",
    "GOSUMDB": "off",
    "GOFLAGS": "-modcacherw",
}
CARGO_CONFIG = f'[source.crates-io]\nreplace-with = "own"\n[source.own]\nregistry = "sparse+{URL}/cargo/"\n'


def _zip(files):
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return packed.getvalue()


def _tar(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, text in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(text)
            archive.addfile(entry, io.BytesIO(text.encode()))
    return packed.getvalue()


def _python(name):
    wheel, info = f"{name}-1.0.0-py3-none-any.whl", f"{name}-1.0.0.dist-info"
    files = {
        f"{name}.py": f"NAME = '{name}'\n",
        f"{info}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0.0\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{info}/RECORD": "",
    }
    link = f"{wheel}#sha256={hashlib.sha256(packed := _zip(files)).hexdigest()}"
    return {f"simple/{name}/index.html": f'<a href="{link}">{wheel}</a>', f"simple/{name}/{wheel}": packed}


def _node(name):
    manifest = {"name": name, "version": "1.0.0"}
    packed = _tar(
        {"package/package.json": json.dumps(manifest), "package/index.js": f"exports.NAME = '{name}'"}
    )
    dist = {"tarball": f"{URL}/tarballs/{name}.tgz", "shasum": hashlib.sha1(packed).hexdigest()}
    listing = {
        "name": name,
        "dist-tags": {"latest": "1.0.0"},
        "versions": {"1.0.0": manifest | {"dist": dist}},
        "time": {"1.0.0": "2020-01-01T00:00:00.000Z"},
    }
    return {f"npm/{name}": json.dumps(listing), f"tarballs/{name}.tgz": packed}


def _cargo(name):
    packed = _tar(
        {
            f"{name}-1.0.0/Cargo.toml": f'[package]\nname = "{name}"\nversion = "1.0.0"\n',
            f"{name}-1.0.0/src/lib.rs": f'pub const NAME: &str = "{name}";\n',
        }
    )
    line = {
        "name": name,
        "vers": "1.0.0",
        "deps": [],
        "features": {},
        "cksum": hashlib.sha256(packed).hexdigest(),
    }
    folder = f"3/{name[0]}" if len(name) == 3 else f"{name[:2]}/{name[2:4]}"
    return {
        "cargo/config.json": json.dumps({"dl": f"{URL}/crates"}),
        f"cargo/{folder}/{name}": json.dumps(line),
        f"crates/{name}/1.0.0/download": packed,
    }


def _go(name):
    module = f"example.test/{name}"
    files = {"go.mod": f"module {module}\n", "a.go": f'package {name}\nconst Name = "{name}"\n'}
    return {
        f"go/{module}/@v/list": "v1.0.0\n",
        f"go/{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"go/{module}/@v/v1.0.0.mod": files["go.mod"],
        f"go/{module}/@v/v1.0.0.zip": _zip({f"{module}@v1.0.0/{path}": text for path, text in files.items()}),
    }


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


def serve():
    """Until the process ends. Every package manager that it starts is pointed here."""
    folder = Path.home() / "registry"
    for name in NAMES:
        write(folder, _python(name) | _node(name) | _cargo(name) | _go(name))
    server = ThreadingHTTPServer(("127.0.0.1", PORT), partial(_Quiet, directory=folder))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    write(Path.home(), {".cargo/config.toml": CARGO_CONFIG, ".yarnrc": f'registry "{URL}/npm/"\n'})
    (Path.home() / ".cache/uv").mkdir(parents=True, exist_ok=True)
    os.environ.update(SETTINGS)
