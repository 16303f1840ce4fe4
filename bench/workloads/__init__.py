"""Every workload by name. A new group is a module with a list, named here."""

from bench.workloads import (
    add_files,
    append,
    bloom,
    change,
    export,
    ingest,
    kafka,
    overhead,
    plan,
    postgres,
    ray_data,
    read,
    s3,
    server,
    sync,
    variant,
)

GROUPS = (
    export,
    read,
    plan,
    overhead,
    add_files,
    append,
    bloom,
    variant,
    change,
    s3,
    postgres,
    server,
    ingest,
    kafka,
    ray_data,
    sync,
)
WORKLOADS = {workload.name: workload for group in GROUPS for workload in group.WORKLOADS}
