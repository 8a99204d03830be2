"""Large lock files, in two real formats and an unknown one."""

import hashlib
import json


def digest(*words):
    return hashlib.sha256(repr(words).encode()).hexdigest()


def locks(version, moved=""):
    """Three lock files of over 80 kB, in which the package `moved` comes from elsewhere."""
    hosts = {f"pkg{n}": "elsewhere.example" if f"pkg{n}" == moved else "index.example" for n in range(600)}
    npm = {
        f"node_modules/{name}": {
            "version": version,
            "resolved": f"https://{host}/{name}/-/{name}-{version}.tgz",
            "integrity": f"sha512-{digest(name, version)}",
        }
        for name, host in hosts.items()
    }
    toml = "".join(
        f'[[package]]\nname = "{name}"\nversion = "{version}"\nsource = "registry+https://{host}/"\n'
        f'checksum = "{digest(name, version)}"\n\n'
        for name, host in hosts.items()
    )
    odd = "".join(f"{name} is {version} {digest(name, version) * 2}\n" for name in hosts)
    return {"a/package-lock.json": json.dumps({"packages": npm}, indent=2), "Cargo.lock": toml, "a.lock": odd}
