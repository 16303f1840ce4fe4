"""Every workload by name. A new group is a module with a list, named here."""

from bench.workloads import (
    append,
    change,
    export,
    ingest,
    plan,
    postgres,
    ray_data,
    read,
    s3,
    server,
    sync,
)

WORKLOADS = {
    workload.name: workload
    for group in (export, read, plan, append, change, s3, postgres, server, ingest, ray_data, sync)
    for workload in group.WORKLOADS
}
