"""The timestamp-map noise filter."""
