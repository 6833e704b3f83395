"""Runs one part of the benchmark inside a fresh lab: measure.py FOLDER_OF_PROGRAMS PART [PEER_COMMAND]"""

import os
import sys
import tempfile

import bench_brokers
import bench_controller
import bench_growth
import bench_pressure
import bench_templates
from bench_tools import namespace

PARTS = {
    "brokers": lambda: bench_brokers.run(sys.argv[3] if len(sys.argv) > 3 else None),
    "templates": bench_templates.run,
    "instances": bench_growth.instances,
    "bundles": bench_growth.bundles,
    "controller": bench_controller.run,
    "catalog": bench_controller.huge_catalog,
    "overload": bench_pressure.overload,
    "soak": bench_pressure.soak,
}

assert "LAB_HOME" in os.environ, "run this inside the lab"
os.environ["PATH"] = f"{os.path.abspath(sys.argv[1])}:{os.environ['PATH']}"
with tempfile.TemporaryDirectory() as folder:
    os.chdir(folder)
    for name in ("bench", "team"):
        namespace(name)
    PARTS[sys.argv[2]]()
