"""Runs libFuzzer targets, seeded from the fixtures. Usage: fuzz.py BUILD_FOLDER SECONDS TARGET..."""

import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

FIXTURES = Path(__file__).resolve().parents[1] / "tests/fixtures"
FATBIN_SIGNATURE = b"\x50\xed\x55\xba\x01\x00\x10\x00"
TEXT_SEEDS = [
    b"_ZN5image4blurILi1EEEvPi",
    b" GeForce RTX 3090",
    b" sm_86",
    b"31.0.15.5161",
    b"0,GPU-1a",
    b"libcudart.so.12",
]


def seeds(target: str) -> list[bytes]:
    """Each target passes over the files that are not in its format."""
    if target == "text":
        return TEXT_SEEDS
    files = [path.read_bytes() for folder in ("files", "programs") for path in sorted((FIXTURES / folder).iterdir())]
    fatbins = []
    for content in files:
        for match in re.finditer(re.escape(FATBIN_SIGNATURE), content):
            size = int.from_bytes(content[match.end() : match.end() + 8], "little")
            fatbins.append(content[match.start() : match.end() + 8 + size])
    return files + fatbins


def fuzz(build: Path, seconds: int, target: str) -> bool:
    corpus = build / "corpus" / target
    corpus.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(seeds(target)):
        (corpus / f"seed-{number}").write_bytes(seed)
    log = build / f"{target}.log"
    command = [
        str(build / f"tests/fuzz/fuzz_{target}"),
        str(corpus),
        f"-max_total_time={seconds}",
        f"-max_len={2048 if target == 'text' else 40000}",
        f"-artifact_prefix={build}/{target}-",
        "-timeout=25",
        "-malloc_limit_mb=256",  # a size that lies must allocate nothing
    ]
    with log.open("w") as output:
        is_clean = subprocess.run(command, stdout=output, stderr=output, check=False).returncode == 0
    last_line = log.read_text(errors="replace").splitlines()[-1]
    print(f"{target}: {last_line}" if is_clean else f"{target}: FAILED, see {log}", flush=True)
    return is_clean


def main() -> int:
    build, seconds = Path(sys.argv[1]), int(sys.argv[2])
    cores = sorted(os.sched_getaffinity(0))
    # Held to one core, a target starts no threads, which are slow under ASan.
    with ThreadPoolExecutor(len(cores), initializer=lambda: os.sched_setaffinity(0, [cores.pop()])) as pool:
        are_clean = list(pool.map(lambda target: fuzz(build, seconds, target), sys.argv[3:]))
    return 0 if all(are_clean) else 1


if __name__ == "__main__":
    sys.exit(main())
