"""Time every command, and then each part beside its peers. It takes over an hour."""

import subprocess
import sys
import tempfile

from benchmarks.measuring import get_reference_data_directory

if __name__ == "__main__":
    data_directory = get_reference_data_directory(__doc__)
    data_options = ["--data", str(data_directory)] if data_directory else []
    with tempfile.TemporaryDirectory() as temporary_directory:
        failed_names = []
        for name, *options in (
            ["commands"],
            ["acquisition"],
            ["detector", *data_options],
            ["alignment", *data_options],
            ["pupil_and_blinks", *data_options],
            *([["reading", *data_options]] if data_directory else []),
            ["datasets"],
            ["typesetting"],
            ["speed", "--keep", temporary_directory, *data_options],
            ["bglirt", *data_options],
        ):
            print(f"## {name}\n", flush=True)
            if subprocess.call([sys.executable, "-m", f"benchmarks.{name}", *options]):
                failed_names.append(name)
    if failed_names:
        sys.exit(f"Failed, perhaps because a peer is missing: {', '.join(failed_names)}")
