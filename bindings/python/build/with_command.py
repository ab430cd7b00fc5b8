"""Maturin's build backend, with the `fragconv` command added: maturin packs a module or a program, but not both."""

import json
import os
import shutil
import subprocess
from pathlib import Path
from typing import Any

import maturin
from maturin import build_editable, build_sdist

__all__ = ["build_editable", "build_sdist", "build_wheel"]


def build_wheel(folder: str, config_settings: dict[str, Any] | None = None, metadata_directory: str | None = None) -> str:
    flags = maturin.get_maturin_pep517_args(config_settings)
    profile = flags[flags.index("--profile") + 1] if "--profile" in flags else "release"
    command = ["cargo", "build", "--bin", "fragconv", "--profile", profile, "--message-format", "json-render-diagnostics"]
    messages = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout.splitlines()
    [program] = filter(None, (json.loads(message).get("executable") for message in messages))
    copy = shutil.copy(program, Path(__file__).parent / "data" / "scripts")
    try:
        return str(maturin.build_wheel(folder, config_settings, metadata_directory))
    finally:
        os.remove(copy)
