"""The log's past, as Parquet. Everything here needs Polars, so a serving process imports it only to catch up.

DATA/archive/archive.json                       the format, and how far erasures and retention have been applied
DATA/archive/PARTITION/AFTER-LAST.parquet       the entries with positions in (AFTER, LAST]
"""
