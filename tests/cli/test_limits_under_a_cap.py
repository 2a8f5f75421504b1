"""Past a limit, a refusal needs neither the memory nor the time that the input asks for."""

import gzip
import json
import subprocess
import sys
import zipfile

import pytest

LINE = b"a" * (2**20 - 1) + b"\n"  # a megabyte

UNDER_A_CAP = """
import json, resource, sys
from pathlib import Path
from click.testing import CliRunner
import msvdtr_tf.presets
from msvdtr_tf.corpus import *  # load the libraries now, so that the cap is on the work alone
from msvdtr_tf.scoring import *
from msvdtr_cli.main import main

def run(line):
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 100 * 2**20, ceiling))
    result = CliRunner().invoke(main, line.split(), catch_exceptions=False)
    return result.exit_code, result.stderr

_, ceiling = resource.getrlimit(resource.RLIMIT_AS)
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
print(json.dumps(list(map(run, sys.argv[1:]))))
"""

REFUSALS = {
    "data check bomb.tsv.gz --max-unpacked-mb 100": "yourself, or raise --max-unpacked-mb.",
    "data check bomb.zip --max-unpacked-mb 100": "more than 100 MB",
    "data check bomb.xlsx --max-unpacked-mb 100": "more than 100 MB",
    "data check long.tsv": "long.tsv:1 holds 1,000,002 characters",
    "data check deep.json": "raise --max-json-depth.",
    "score --hyp bomb.tsv.gz --ref long.tsv": "more than 1,024 MB. Unpack it yourself.",
    "score --hyp deep.json --ref deep.json": "nested too deeply",
    "score --hyp long.tsv --ref long.tsv": "the limit is 100,000",
    "compare --ref long.tsv long.tsv --max-line-length 99": "the limit is 99",
    "presets caption-small --set search.beam=1000000000": "raise search.max_beam",
    "presets caption-small --set search.batch_size=1000000000": "raise search.max_rows",
}


@pytest.mark.skipif(sys.platform != "linux", reason="reads the size of the process from /proc")
@pytest.mark.slow
def test_each_refusal_fits_in_100_megabytes_and_all_in_a_minute(tmp_path):
    (tmp_path / "bomb.tsv.gz").write_bytes(gzip.compress(LINE * 4) * 2500)
    with (
        zipfile.ZipFile(tmp_path / "bomb.zip", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as bomb,
        bomb.open("train.tsv", "w") as member,
    ):
        member.writelines([LINE] * 120)
    (tmp_path / "bomb.xlsx").write_bytes((tmp_path / "bomb.zip").read_bytes())
    (tmp_path / "long.tsv").write_text("7\t" + "kedi " * 200_000)
    (tmp_path / "deep.json").write_text("[" * 10**6)

    command = [sys.executable, "-c", UNDER_A_CAP, *REFUSALS]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stderr
    for (line, cause), (code, said) in zip(REFUSALS.items(), json.loads(done.stdout), strict=True):
        assert (code, cause in said) == (2, True), (line, said)
