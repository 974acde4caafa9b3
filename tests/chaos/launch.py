"""Real nodes and real clients under real faults, and then the checker. See docs/testing.md."""

import argparse
import os
import random
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).resolve().parent


def run_in_namespaces(*words: object) -> int:
    """With process ids of its own too, so that nothing outlives the run however that ends."""
    unshare = ["unshare", "--net", "--pid", "--mount-proc", "--fork", "--kill-child"]
    if os.geteuid() != 0:
        unshare.append("--map-root-user")
    search = {
        "PYTHONPATH": str(HERE.parent / "support"),
        "PATH": os.environ["PATH"] + ":/usr/sbin:/sbin",
    }
    command = ["setpriv", "--pdeathsig", "KILL", *unshare, sys.executable, *map(str, words)]
    return subprocess.run(command, env=os.environ | search, check=False).returncode


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=int, default=1800, help="how long the faults go on")
    parser.add_argument("--seed", type=int, default=random.randrange(1 << 30))
    parser.add_argument("--nodes", type=int, default=3, choices=range(3, 8))
    parser.add_argument("--keep", action="store_true", help="keep the files of a run that passes")
    options = parser.parse_args()

    folder = Path(tempfile.mkdtemp(prefix="leat-chaos-"))
    print(
        f"seed {options.seed}, {options.nodes} nodes, {options.seconds} s, in {folder}", flush=True
    )
    failed = run_in_namespaces(
        HERE / "run.py", folder, options.seconds, options.seed, options.nodes
    )
    if not failed:
        checker = [sys.executable, str(HERE / "checker.py"), str(folder / "history")]
        failed = subprocess.run(checker, check=False).returncode
    if failed or options.keep:
        print(f"the history, the faults and each node's logs and data are in {folder}")
    else:
        shutil.rmtree(folder)
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
