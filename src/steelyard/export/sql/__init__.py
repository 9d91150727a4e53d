"""A knowledge base or a scorecard as one SELECT, for SQLite, PostgreSQL or DuckDB."""
