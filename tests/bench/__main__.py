"""Runs the benchmarks that are named, or all of them. Start it with ./dev bench."""

import sys
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import backlogs
import debezium
import distance
import features
import first_copy
import growth
import live
import mariadb_replica
from chart import draw
from workloads import WORKLOADS

# Each prints what it measures. Those that race a peer return their ratios, by label.
BENCHMARKS = {
    **{name: partial(backlogs.race, name) for name in WORKLOADS},
    "copy": first_copy.race,
    "mariadb": mariadb_replica.race,
    "kafka": debezium.race,
    "distance": distance.measure,
    "latency": live.measure_latency,
    "idle": live.measure_idle,
    "tenfold": growth.measure_tenfold,
    "tables": growth.measure_many_tables,
    "objects": growth.measure_many_objects,
    "ddl": growth.measure_ddl,
    "schemas": growth.measure_schema_comparison,
    "pinned": growth.measure_pinned_slot,
    "rules": features.measure_rules,
    "compare": features.measure_compare,
    "fence": features.measure_fence,
    "validate": features.measure_validation,
}


def main(names):
    if unknown := [name for name in names if name not in BENCHMARKS]:
        sys.exit(f"There is no benchmark named {unknown[0]}. Choose from: {' '.join(BENCHMARKS)}")
    ratios = {}
    for name in names or BENCHMARKS:
        with ExitStack() as stack:
            ratios |= BENCHMARKS[name](stack) or {}
    if ratios:
        Path("build/performance.svg").write_text(draw(ratios))
        print("The chart is in build/performance.svg")


main(sys.argv[1:])
