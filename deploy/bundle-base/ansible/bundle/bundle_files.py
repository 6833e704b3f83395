"""The files through which a bundle and the broker talk."""

import os
import shutil
from pathlib import Path


def output_path(name: str) -> Path:
    return Path(os.environ["BUNDLE_OUTPUT"], name)


def write_output(name: str, text: str) -> None:
    """Replaces the file in one step, because it may be read at any moment."""
    unfinished = output_path(f".unfinished-{os.getpid()}")
    unfinished.write_bytes(text.encode())
    output_path(name).parent.mkdir(parents=True, exist_ok=True)
    unfinished.replace(output_path(name))


def state_name(key: str, of_binding: bool) -> str:
    if not key.isprintable() or any(name in ("", ".", "..") for name in key.split("/")):
        raise ValueError("a state key is a path of printable names, none of them '.' or '..'")
    return f"{'binding_state' if of_binding else 'state'}/{key}"


def removed_state() -> list[str]:
    listing = output_path("remove")
    return listing.read_text(encoding="utf-8").splitlines() if listing.exists() else []


def remove_state(name: str) -> None:
    if output_path(name).is_dir():
        shutil.rmtree(output_path(name))
    output_path(name).unlink(missing_ok=True)
    write_output("remove", "".join(f"{line}\n" for line in [*removed_state(), name]))


def read_state(key: str, of_binding: bool) -> str | None:
    """What this run has set, or else what earlier runs saved and this one has not removed."""
    name = state_name(key, of_binding)
    candidates = [output_path(name)]
    if any(f"{name}/".startswith(f"{removed}/") for removed in removed_state()):
        pass
    elif "BUNDLE_INPUT" in os.environ:
        candidates.append(Path(os.environ["BUNDLE_INPUT"], name))
    elif "BUNDLE_STATE_LOCATION" in os.environ and not of_binding:
        candidates.append(Path(os.environ["BUNDLE_STATE_LOCATION"], key))
    return next((path.read_bytes().decode() for path in candidates if path.is_file()), None)


def associated_secrets() -> dict[str, str]:
    """The keys of the mounted Secrets. A binary value is no use as a variable and stays a file."""
    values = {}
    for path in sorted(Path("/etc/apb-secrets").glob("*/*")):
        if path.is_file():
            try:
                values[path.name] = path.read_bytes().decode()
            except UnicodeDecodeError:
                continue
    return values
