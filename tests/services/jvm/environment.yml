# The engines that judge calve's tables. Their other jars are named in jars/.
name: calve-engines
channels:
  - conda-forge
  - nodefaults
dependencies:
  - openjdk=17
  - maven=3.9
  - python=3.13
  - pyspark=4.1.2  # Also holds the Hive Metastore.
  - trino-server=434
