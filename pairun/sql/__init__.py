"""MaxCompute's queries: parsed by sqlglot, rewritten here, and run by DuckDB."""
