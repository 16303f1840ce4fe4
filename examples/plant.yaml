# Readings from a plant's broker and gateways. Paths start at this file's directory.
catalog: ./warehouse
spool: ./spool
listen: 127.0.0.1:8080
token: ${INGEST_TOKEN}

defaults:
  timeout: 30
  on_error: continue

routes:
  - name: readings
    description: One row for each sample of each sensor
    table: plant_ops.sensor_readings
    columns: ts timestamptz not null, sensor string, value double, topic string
    partition_column: ts
    topic_column: topic
    buffer: {max_rows: 100000, max_seconds: 5}
    mqtt:
      url: ${MQTT_URL}
      topic: "plant/#"

  - name: events
    description: A table for each kind of event, which grows with its fields
    table: plant_ops.events_{row.kind}
    max_tables: 20
    evolve: true
    time_column: received_at
