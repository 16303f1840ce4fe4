#!/usr/bin/env bash
# Exports a query, appends one batch twice under one key, and reads both tables back.
set -euo pipefail

examples=$(dirname "$(realpath "$0")")
mkdir -p "$1"
cd "$(mktemp -d -p "$1" run-XXXX)"
cp "$examples/orders.csv" "$examples/readings.jsonl" .
echo "Working in $PWD"

show() {
  printf '\n$ %s\n' "$1"
  bash -c "$1"
}

show "calve --catalog ./warehouse sql \"EXPORT TO PARQUET (table='shop.orders')
    OVER (PARTITION BY month(placed_at)) AS SELECT * FROM 'orders.csv'\""
append='calve --catalog ./warehouse append plant.readings readings.jsonl --write-key batch-1'
show "$append"
show "$append"
show "calve --catalog ./warehouse scan shop.orders --filter 'total > 50'"
show "calve --catalog ./warehouse scan plant.readings"
show "python -c \"import calve; print(calve.open_table('warehouse/shop/orders').scan().to_pandas())\""
printf '\nTo see these tables in a browser, run this and open the link that it prints:\n'
printf '  %q ui --catalog %q\n' "$(command -v calve)" "$PWD/warehouse"
