"""Every workload by name. A new group is a module with a list, named here."""

from bench.workloads import append, export, plan, read

WORKLOADS = {
    workload.name: workload
    for workload in [*export.WORKLOADS, *read.WORKLOADS, *plan.WORKLOADS, *append.WORKLOADS]
}
