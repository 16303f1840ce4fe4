"""What hosted REST catalogs add to Iceberg's reference server, as a proxy in front of it."""
