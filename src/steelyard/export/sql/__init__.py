"""A knowledge base as one SELECT, for SQLite, PostgreSQL or DuckDB."""

from steelyard.export.sql.query import to_sql

__all__ = ["to_sql"]
