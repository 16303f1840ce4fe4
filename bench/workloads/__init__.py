"""Every workload by name. A new group is a module with a list, named here."""

from bench.workloads import append, export, plan, postgres, read, s3

WORKLOADS = {
    workload.name: workload
    for group in (export, read, plan, append, s3, postgres)
    for workload in group.WORKLOADS
}
