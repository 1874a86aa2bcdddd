"""Data that has a row for each sample: CSV and Parquet files, frames, and data sets of other libraries."""
