# The servers that tests and benchmarks start, and the tools that install the rest of them.
name: calve-services
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server
  - postgresql>=16
  - psqlodbc
  - mosquitto
  - moto=5
  - flask
  - flask-cors
  - nodejs>=20
  - go-nocgo
