"""The Parquet warehouse: schemas, slices, staged writes and the commit."""
