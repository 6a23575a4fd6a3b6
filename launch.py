"""Run gazescore from a clone with nothing but Python: `python launch.py demo`.

Any gazescore command works, and `python launch.py test` runs the tests. The packages that a
command needs are installed first, into the directory .venv, at the versions in requirements.lock.
"""

import hashlib
import os
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
VENV_DIRECTORY = ROOT / ".venv"
VENV_PYTHON = VENV_DIRECTORY / ("Scripts/python.exe" if os.name == "nt" else "bin/python")
MIN_VERSION, MAX_VERSION = (3, 11), (3, 14)
MAX_LAB_VERSION = (3, 11) if os.name == "nt" else (3, 12)  # PsychoPy and its dependencies
EXTRAS = {"run": "[lab]", "doctor": "[lab]", "recovery": "[cluster]", "test": "[lab,dev]"}
DEBIAN_PACKAGES = (
    *("xvfb", "xauth", "xdotool", "libgl1", "libgl1-mesa-dri", "libglu1-mesa"),
    *("chromium", "fonts-wqy-microhei"),
)


def print_message(text: str) -> None:
    print(text, file=sys.stderr, flush=True)


def format_version(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))


def find_version_problem(command: str, version: tuple[int, ...]) -> str:
    """Return why `command` cannot run on this Python version, or the empty string."""
    supported = f"{format_version(MIN_VERSION)} to {format_version(MAX_VERSION)}"
    if not MIN_VERSION <= version <= MAX_VERSION:
        return f"gazescore needs Python {supported}, and this is {format_version(version)}."
    if "lab" in EXTRAS.get(command, "") and version > MAX_LAB_VERSION:
        return (
            f"`{command}` needs PsychoPy, which supports Python up to "
            f"{format_version(MAX_LAB_VERSION)}, and this is {format_version(version)}. Start it "
            f"with that version. The analysis commands run on Python {supported}."
        )
    return ""


def has_current_python(venv_directory: Path) -> bool:
    """Return whether the environment exists, and has the running Python's minor version."""
    config_path = venv_directory / "pyvenv.cfg"
    version_line = f"version = {format_version(sys.version_info[:2])}."
    return config_path.exists() and version_line in config_path.read_text("utf-8")


def install_python_packages(extras: str) -> None:
    """Install the project with `extras`, unless the environment has them at the locked versions."""
    requirements = b"".join(
        (ROOT / name).read_bytes() for name in ("pyproject.toml", "requirements.lock")
    )
    digest = hashlib.sha256(requirements + bytes(ROOT) + extras.encode()).hexdigest()
    marker_path = VENV_DIRECTORY / f"installed-{digest[:16]}"
    is_same_python = has_current_python(VENV_DIRECTORY)
    if is_same_python and marker_path.exists():
        return
    print_message(f"Installing gazescore{extras} into {VENV_DIRECTORY}. This takes minutes.")
    if not (is_same_python and any(VENV_DIRECTORY.glob("installed-*"))):
        venv.create(VENV_DIRECTORY, with_pip=True, clear=not is_same_python)
    pip = [str(VENV_PYTHON), "-m", "pip", "install", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "-c", "requirements.lock", "-e", f".{extras}"], cwd=ROOT, check=True)
    marker_path.touch()


def is_debian_package_installed(package: str) -> bool:
    query = ["dpkg-query", "--show", "--showformat=${Status}", package]
    return b"ok installed" in subprocess.run(query, capture_output=True).stdout


def install_debian_packages() -> None:
    if not shutil.which("apt-get"):
        return
    if missing := [name for name in DEBIAN_PACKAGES if not is_debian_package_installed(name)]:
        print_message(f"Installing the system packages that the tests need: {' '.join(missing)}")
        apt = ["env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq"]
        apt = apt if os.geteuid() == 0 else ["sudo", *apt]
        subprocess.run([*apt, "update"], check=True)
        subprocess.run([*apt, "install", "-y", "--no-install-recommends", *missing], check=True)


def main(arguments: list[str]) -> int:
    command = arguments[0] if arguments else ""
    if problem := find_version_problem(command, sys.version_info[:2]):
        print_message(problem)
        return 1
    try:
        if command == "test":
            install_debian_packages()
        install_python_packages(EXTRAS.get(command, ""))
    except (OSError, subprocess.CalledProcessError) as error:
        print_message(f"The installation failed: {error}")
        return 1
    signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for the command, which saves its data
    if command == "test":
        return subprocess.call([str(VENV_PYTHON), "-m", "pytest", *arguments[1:]], cwd=ROOT)
    environment = os.environ | {"GAZESCORE_PROGRAM": f"python {sys.argv[0]}"}
    return subprocess.call([str(VENV_PYTHON), "-m", "gazescore", *arguments], env=environment)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
