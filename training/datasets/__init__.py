"""Dataset readers. Each reads its publisher's layout into trials."""
