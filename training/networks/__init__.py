"""Networks over the S × Q × R matrix, one per file."""
